"""The user's own figures for each cluster, such as the sum of one column and the mean of another."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from geocluster.algorithms.rows import is_category
from geocluster.arrays import Ints
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.tables.text import is_text
from geocluster.errors import InputError, concerning, option
from geocluster.inputs.layer_rows import LayerRows
from geocluster.layers.contents import free_name
from geocluster.results.columns import Table, by_cluster, narrowed

_TRIAL_ROWS = 3
_USUAL = "The usual ones are sum, mean, median, min, max, count and nunique."


def check_stats(stats: Any, rows: LayerRows) -> None:
    """Refuse, before the fit, a column or an aggregation that won't do."""
    if not isinstance(stats, Mapping | None):
        example = "{'sales': 'sum', 'age': ['min', 'max']}"
        raise InputError(
            f"{option('stats')} maps columns to aggregations, as in {example}; got {stats!r:.60}."
        )
    if stats:
        cluster_stats(stats, rows, np.where(np.arange(len(rows)) < _TRIAL_ROWS, 0, -1), 1)


def cluster_stats(stats: Mapping[str, Any], rows: LayerRows, labels: Ints, k: int) -> Table:
    """A column such as `sales_sum` for each aggregation. Missing values and noise don't count."""
    table = Table()
    for wanted, ways in stats.items():
        with concerning("stats"):
            values = _values(rows, name := find_column(rows.layer.column_names, wanted))
            for way in aggregations(ways):
                word = way if isinstance(way, str) else getattr(way, "__name__", "value").strip("<>")
                table[free_name(f"{name}_{word}", table)] = _aggregate(values, labels, k, way)
    return table


def aggregations(ways: Any) -> list[Any]:
    """The aggregations in one value of `stats`, each as a function or a name in lower case."""
    listed = ways if isinstance(ways, list | tuple) else [ways]
    return [way.strip().lower() if isinstance(way, str) else way for way in listed]


def _values(rows: LayerRows, name: str) -> Any:
    """A column of quantities by the rule for missing values, and any other column as it is."""
    import pandas as pd

    values, column = rows.layer.values(name), rows.layer.column(name)
    if name in rows.layer.table.names and is_category(rows.layer.table, name):
        return column.to_numpy(zero_copy_only=False) if is_text(column) else values
    if not (is_text(column) or pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return values
    quantities = rows.quantities(name)
    if not pa.types.is_integer(column.type):
        return quantities
    # Whole numbers stay whole, since floats would round those of 16 digits or more, such as ids.
    gaps = np.isnan(quantities)
    return pd.array(np.where(gaps, np.array(None), values)) if gaps.any() else values


def _aggregate(values: Any, labels: Ints, k: int, way: Any) -> np.ndarray:
    import pandas as pd

    kind = pd.api.types.infer_dtype(values := pd.Series(values).infer_objects())
    if way == "sum" and kind in ("string", "mixed"):  # pandas would join the words into one.
        raise InputError("A column of text has no sum. Try count or nunique.")
    grouped = by_cluster(values, labels, k)
    if isinstance(way, str) and not hasattr(grouped, way):
        raise InputError(f"There is no aggregation {way!r}. {_USUAL}")
    try:
        found = grouped.agg(way)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{way!r} can't be taken of a column of {kind} values. {_USUAL}") from error
    if not (isinstance(found, pd.Series) and isinstance(found.index, pd.CategoricalIndex)):
        raise InputError(f"{way!r} doesn't give one value for each cluster.")
    return narrowed(found)
