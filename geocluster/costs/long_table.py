"""Costs as routing tools export them: a line for each pair, with the row's id, the site's id and the cost."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from geocluster.arrays import Floats, Ints
from geocluster.columns.ids import LayerIds, fit_better_swapped, id_text
from geocluster.columns.values import read_values
from geocluster.coordinates.inputs import is_arrow_table, is_frame, is_path
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.tables.locating import Columns
from geocluster.costs.pairs import sparse_table
from geocluster.costs.tables import is_array_file
from geocluster.errors import ROWS, InputError, concerning, option
from geocluster.layers.contents import ReadRequest
from geocluster.layers.loading import load


def read_long_table(
    source: Any,
    columns: Sequence[str],
    row_ids: Iterable[Any],
    site_ids: Iterable[Any],
    *,
    encoding: str | None = None,
    nodata: Any = None,
) -> Floats | sparse.csr_array:
    """The costs, rows × sites. `columns` name the row's id, the site's id and the cost.

    If most pairs have a route, the table is dense, with infinity for the others. Otherwise it is sparse.
    """
    if isinstance(columns, str) or len(columns) != 3 or len(set(columns)) != 3:
        raise InputError(
            f"{option('matrix_columns')} names three columns: the row's id, the site's id and the cost. "
            f"Got {columns!r}.",
            keyword="matrix_columns",
        )
    rows, sites = LayerIds(row_ids, "row"), LayerIds(site_ids, "site")
    with concerning("matrix"):
        if not (
            is_frame(source) or is_arrow_table(source) or (is_path(source) and not is_array_file(source))
        ):
            raise InputError(f"{option('matrix_columns')} needs a table with named columns, not an array.")
        request = ReadRequest(encoding=encoding, columns=tuple(map(str, columns)))
        contents, frame = load(source, request, None, None, True)
        if not len(contents):
            raise InputError("The table has no rows.")
        table: Columns = contents if frame is None else frame
        row_column, site_column, cost_column = (find_column(table.names, name) for name in columns)
        costs = read_values(table.column(cost_column), cost_column, contents.decimal_mark, nodata)
        if (negative := costs < 0).any():
            raise InputError(
                f"The cost is negative in {ROWS}, such as {costs[negative][0]:g}. "
                "Where there is no route, leave the cost empty.",
                rows=np.flatnonzero(negative),
            )
        row_names, row_codes = _distinct_ids(table.column(row_column), row_column, costs)
        site_names, site_codes = _distinct_ids(table.column(site_column), site_column, costs)
        if fit_better_swapped(rows, sites, row_names, site_names):
            raise InputError(
                f"Column {row_column!r} holds the sites' ids, and {site_column!r} the rows'. "
                f"Swap them in {option('matrix_columns')}."
            )
        row_of_line, site_of_line = _match(rows, row_names, row_codes), _match(sites, site_names, site_codes)
        return _tabulate(row_of_line, site_of_line, np.where(np.isnan(costs), np.inf, costs), rows, sites)


def _distinct_ids(values: pa.Array, column: str, costs: Floats) -> tuple[list[str], Ints]:
    """The distinct ids of a column, and which one each line has. A line with no id and no cost has -1."""
    try:
        encoded = pc.dictionary_encode(values.cast(pa.large_string()), null_encoding="encode")
    except pa.ArrowException:
        raise InputError(f"Column {column!r} holds {values.type}, not ids.") from None
    names = [id_text(value) for value in encoded.dictionary.to_pylist()]
    is_given = np.array([bool(name) for name in names])
    codes = np.where(is_given, is_given.cumsum() - 1, -1)[encoded.indices.to_numpy()]
    if (nameless := (codes < 0) & (~np.isnan(costs) | ~is_given.any())).any():
        raise InputError(f"Column {column!r} has no id in {ROWS}.", rows=np.flatnonzero(nameless))
    return list(filter(None, names)), codes


def _match(ids: LayerIds, names: list[str], codes: Ints) -> Ints:
    positions = ids.find(names)
    ids.report(names, positions)
    return np.append(positions, -1)[codes]


def _tabulate(
    row_of_line: Ints, site_of_line: Ints, costs: Floats, rows: LayerIds, sites: LayerIds
) -> Floats | sparse.csr_array:
    shape = len(rows), len(sites)
    lines = np.flatnonzero((row_of_line >= 0) & (site_of_line >= 0))
    cells = row_of_line[lines] * len(sites) + site_of_line[lines]
    order = np.argsort(cells, kind="stable")
    lines, cells, costs = lines[order], cells[order], costs[lines[order]]
    is_repeat = np.diff(cells, prepend=-1) == 0
    if (differs := is_repeat & (costs != np.roll(costs, 1))).any():
        at = differs.argmax()
        row, site = divmod(cells[at], len(sites))
        raise InputError(
            f"The pair of {rows.texts[row][:60]!r} and {sites.texts[site][:60]!r} has different costs in "
            f"{ROWS}: {costs[at - 1]} and {costs[at]}. Keep one line for each pair.",
            rows=lines[cells == cells[at]],
        )
    cells, costs = cells[~is_repeat], costs[~is_repeat]
    if 2 * np.isfinite(costs).sum() <= len(rows) * len(sites):
        return sparse_table(cells // len(sites), cells % len(sites), costs, shape)
    table = np.full(shape, np.inf)
    table.ravel()[cells] = costs
    return table
