"""Columns with gaps, and joining those of several groups of rows or of clusters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from geocluster.arrays import Bools, Ints
from geocluster.layers.frames import plain_array

Table = dict[str, np.ndarray]


def blanked(values: np.ndarray, gaps: Bools) -> np.ndarray:
    """`values`, with the usual mark of their type at the `gaps`: NaN, NaT, None or a mask."""
    if not gaps.any():
        return values
    if values.dtype.kind in "biu":
        return np.ma.masked_where(gaps, values)
    return np.where(gaps, np.array(None, values.dtype if values.dtype.kind in "fmM" else object), values)


def placed(n_rows: int, pieces: Iterable[tuple[Ints | Bools | slice, Mapping[str, np.ndarray]]]) -> Table:
    """Whole columns, from tables that each fill some of the rows."""
    columns, gaps = Table(), dict[str, Bools]()
    for members, table in pieces:
        for name, values in table.items():
            if name not in columns:
                columns[name] = np.zeros(n_rows, object if values.dtype.kind == "U" else values.dtype)
                gaps[name] = np.ones(n_rows, dtype=bool)
            columns[name][members], gaps[name][members] = values, np.ma.getmask(values)
    return {name: blanked(values, gaps[name]) for name, values in columns.items()}


def stacked(tables: Sequence[Mapping[str, np.ndarray]], lengths: Sequence[int]) -> Table:
    """The tables, one below another. A column that one of them lacks is empty there."""
    pairs, names = [*zip(tables, lengths, strict=True)], [name for table in tables for name in table]
    return {
        name: narrowed([value for table, n in pairs for value in table.get(name, [None] * n)])
        for name in dict.fromkeys(names)
    }


def narrowed(values: Any) -> np.ndarray:
    """Values as an array of numbers or times where they are all such, which prints and saves as those.

    >>> narrowed([1.5, None]).tolist(), narrowed(["a", None]).tolist()
    ([1.5, nan], ['a', None])
    """
    import pandas as pd

    series = pd.Series(values, dtype=object)
    # Whole numbers with gaps stay objects, since floats would round long ids.
    if not series.hasnans or pd.api.types.infer_dtype(series) != "integer":
        series = series.infer_objects()
    return series.to_numpy() if series.dtype.kind in "biufM" else plain_array(series)


def by_cluster(values: Any, labels: Ints, k: int) -> Any:
    """The values as pandas' groups, one for each of the `k` clusters. Noise is in none."""
    import pandas as pd

    return pd.Series(values).groupby(pd.Categorical.from_codes(labels, pd.RangeIndex(k)), observed=False)
