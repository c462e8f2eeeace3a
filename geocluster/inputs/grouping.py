"""The groups of `by=`, each of which is clustered on its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.arrays import Bools, Ints
from geocluster.coordinates.tables.columns import find_column
from geocluster.errors import InputError, name_rows, option
from geocluster.inputs.layer_rows import LayerRows
from geocluster.notices import notice
from geocluster.sphere.vectors import to_vectors


@dataclass(frozen=True, eq=False)
class Grouping:
    """The column's name, its distinct values in order (None last), and the located rows of each."""

    name: str
    keys: list[Any]
    members: list[Ints]

    def members_of(self, key: Any) -> Ints:
        """The rows of the group that `key`, which may come from a file of another format, stands for."""
        return self._by_spelling.get(spelling(key), np.empty(0, dtype=np.intp))

    @cached_property
    def _by_spelling(self) -> dict[str | None, Ints]:
        return {spelling(key): members for key, members in zip(self.keys, self.members, strict=True)}


def read_grouping(rows: LayerRows, by: Any) -> Grouping:
    """Group by a column's name, or by one value for each row. Rows with no value are one more group."""
    import pandas as pd

    is_added = rows.layer.added_rows
    if np.ndim(by) == 0:
        name = find_column(rows.layer.column_names, by)
        values = rows.layer.values(name)
    else:
        name, values = str(getattr(by, "name", None) or "group"), np.asarray(by, dtype=object)
        if values.shape != (len(rows) - is_added.sum(),):
            raise InputError(f"{option('by')} must be one column's name, or one value for each row.")
    if is_added.any():  # A boundary with no row joins the group of the nearest that has one.
        values = values[_nearest_own_rows(rows, is_added)]
    located = np.flatnonzero(rows.complete)
    try:
        codes, distinct = pd.factorize(values[located], sort=True)
    except TypeError:
        raise InputError(f"Column {name!r} holds lists or objects, which can't be groups.") from None
    keys = pd.Series(distinct).tolist()
    if (codes < 0).any():
        notice(f"{name!r} is empty in {name_rows(located[codes < 0])}. They are a group of their own.")
        codes = np.where(codes < 0, len(keys), codes)
        keys.append(None)
    members = np.split(located[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])
    return Grouping(name, keys, members)


def _nearest_own_rows(rows: LayerRows, is_added: Bools) -> Ints:
    from scipy.spatial import KDTree

    axes = rows.layer.coordinates if rows.places is None else to_vectors(*rows.places.T)
    own, found = np.flatnonzero(rows.located & ~is_added), np.arange(len(rows))
    found[is_added] = own[KDTree(axes[own]).query(axes[is_added])[1]]
    return found


def spelling(key: Any) -> str | None:
    """A group's value as text, the same whichever type a format gave it.

    >>> spelling(7.0), spelling("7"), spelling(None)
    ('7', '7', None)
    """
    return None if key is None else str(int(key) if isinstance(key, float) and key.is_integer() else key)
