"""Read and check the figures that a test is made on: values, cases, controls and populations."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.arrays import Floats
from geocluster.columns.values import read_values, without_codes
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.tables.locating import Columns
from geocluster.coordinates.tables.text import is_text
from geocluster.errors import ROWS, InputError, concerning, name_rows, option
from geocluster.geometry.weights import aligned, as_weights
from geocluster.methods.base import Method
from geocluster.notices import notice


def read_tested(
    method: Method, data: Any, table: Columns | None, decimal_mark: str | None
) -> dict[str, Floats]:
    """A number for each row, by keyword. It is NaN for a row that can't be tested."""
    found = {}
    for keyword, given in method.tested().items():
        with concerning(keyword):
            if isinstance(given, str) and table is not None:
                name = find_column(table.names, given)
                values = read_values(_counted(table.column(name)), name, decimal_mark, method.nodata)
            else:
                values = as_weights(aligned(given, data, keyword), len(data if table is None else table))
                values = without_codes(values, option(keyword), method.nodata)
            is_count = keyword != "value" or "population" in method.tested()
            if len(faulty := np.flatnonzero(np.isinf(values) | (is_count & (values < 0)))):
                raise InputError(
                    f"the number is {'negative or ' * is_count}infinite in {ROWS}. "
                    f"If that is a code for no data, name it with {option('nodata')}.",
                    rows=faulty,
                )
        found[keyword] = np.array(values)
    if "population" in found:
        counts = found["cases" if "cases" in found else "value"]
        if len(faulty := np.flatnonzero((counts > 0) & (found["population"] == 0))):
            notice(f"There are cases but no population, and so no rate, in {name_rows(faulty)}.")
            found["population"][faulty] = np.nan
    return found


def _counted(column: pa.Array) -> pa.Array:
    """The column, with 1 for the words true and yes, and 0 for false and no."""
    if is_text(column):
        for pattern, digit in (("true|yes", "1"), ("false|no", "0")):
            column = pc.replace_substring_regex(column, rf"(?i)^\s*({pattern})\s*$", digit)
    return column
