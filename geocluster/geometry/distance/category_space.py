"""The space of rows of categories."""

from typing import Any

import numpy as np
import pandas as pd

from geocluster.arrays import Floats
from geocluster.errors import InputError
from geocluster.geometry.distance.metric_space import ScipySpace


class CategorySpace(ScipySpace):
    """The share of columns in which two rows differ. Values may be of any type; missing ones match."""

    def __init__(self, n_axes: int) -> None:
        super().__init__("hamming", n_axes)
        self.categories = [pd.Index([], dtype=object)] * n_axes

    def read(self, rows: Any, order: str | None = None, *, learn: bool = False) -> Floats:
        """With `learn`, each new value gets a code. One that was never learnt differs from all that were."""
        columns = read_categories(rows).T
        if len(columns) != self.n_axes:
            raise InputError(f"These rows have {len(columns)} columns, but the data has {self.n_axes}.")
        if learn:
            pairs = zip(self.categories, columns, strict=True)
            self.categories = [known.append(_as_index(column)).unique() for known, column in pairs]
        return self.embed(*columns)

    def embed(self, *columns: Any) -> Floats:
        pairs = zip(self.categories, columns, strict=True)
        return np.array([known.get_indexer(_as_index(column)) for known, column in pairs], dtype=np.float64)

    def coordinates(self, points: Floats) -> np.ndarray:
        pairs = zip(self.categories, points.astype(np.intp), strict=True)
        rows = np.column_stack([known.to_numpy()[codes] for known, codes in pairs])
        kind = pd.api.types.infer_dtype(rows.ravel(), skipna=False)
        return np.array(rows.tolist()) if kind in ("integer", "floating", "boolean") else rows


def read_categories(data: Any) -> np.ndarray:
    """A table of values of any type."""
    rows = np.asarray(data, dtype=object)
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"Categories must be a table with a row per item, but their shape is {rows.shape}.")
    return rows


def _as_index(column: Any) -> pd.Index:
    values = np.array(column, dtype=object)
    values[pd.isna(values)] = np.nan
    return pd.Index(values, dtype=object)
