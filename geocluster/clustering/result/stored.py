"""The columns that clustering adds to a layer: naming them, and finding them again in a saved one."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.clustering.grouping import spelling
from geocluster.coordinates.tables.columns import find_column, list_names
from geocluster.errors import ROWS, InputError, option
from geocluster.layers import Layer
from geocluster.notices import notice

_CLUSTER = re.compile(r"cluster(_\d+)?", re.IGNORECASE)
_METRES = re.compile(r"dist_m(_\d+)?")
_OWN_UNITS = re.compile(r"dist(_\d+)?")


class Stored(NamedTuple):
    """The names of our columns in a saved layer. It may have no distances."""

    cluster: str
    distance: str | None


def add_columns(layer: Layer, column: str, columns: Mapping[str, np.ndarray]) -> tuple[Layer, list[str]]:
    """Append `columns`, the first one as `column`, under names that are free. Return those names too."""
    names = name_columns(layer.free_name, column, list(columns)[1:])
    return layer.with_columns(dict(zip(names, columns.values(), strict=True))), names


def name_columns(free_name: Callable[[str, list[str]], str], column: str, others: Iterable[str]) -> list[str]:
    """Free names for the column of clusters and the `others`. A notice tells of any that had to change."""
    if not isinstance(column, str) or not column.strip():
        raise InputError(f"{option('column')} must be a name for the column of clusters; got {column!r}.")
    names: list[str] = []
    for wanted in (column.strip(), *others):
        names.append(free_name(wanted, names))
        if names[-1] != wanted:
            notice(f"The layer has its own {wanted!r}, which is kept. The new column is {names[-1]!r}.")
    return names


def find_stored(layer: Layer, column: str | None = None) -> Stored | None:
    """Ours is the last column that is called `cluster` or stands just before a `dist_m`, with any suffix."""
    names = layer.column_names
    followed = {
        name: after
        for name, after in pairwise(names)
        if _METRES.fullmatch(after) or (_OWN_UNITS.fullmatch(after) and (_CLUSTER.fullmatch(name) or column))
    }
    if column is not None:
        name = find_column(names, column)
        return Stored(name, followed.get(name))
    found = [name for name in names if name in followed or _CLUSTER.fullmatch(name)]
    return Stored(found[-1], followed.get(found[-1])) if found else None


def columns_after(layer: Layer, column: str) -> dict[str, str]:
    """Those of our columns that follow `column`, by their usual names."""
    names, found = layer.column_names, dict[str, str]()
    rest = names[names.index(column) + 1 :]
    for usual in ("dist_m", "dist", "membership", "cluster_name"):
        # A shapefile cuts a name to ten bytes, suffix and all.
        spellings = rf"{usual}(_\d+)?|{usual[:10]}|{usual[:8].rstrip('_')}_\d"
        if rest and re.fullmatch(spellings, rest[0]) and (found or usual != "membership"):
            found[usual] = rest.pop(0)
    return found


def require_stored(layer: Layer, column: str | None) -> Stored:
    """`find_stored`, for a layer that has to be a clustered one."""
    if (stored := find_stored(layer, column)) is None:
        raise InputError(
            f"The layer has no column of clusters among {list_names(layer.column_names)}. "
            f"Cluster it first, or name one with {option('column')}."
        )
    return stored


def read_names(layer: Layer, column: str) -> tuple[Ints, list[str]]:
    """Each row's position among a column's distinct names, or -1 if it is blank, and those names in order."""
    import pandas as pd

    try:
        codes, values = pd.factorize(layer.values(column))
    except TypeError:
        raise InputError(f"Column {column!r} holds lists or objects, which can't name clusters.") from None
    texts = [(spelling(each) or "").strip() for each in values.tolist()]
    positions = {text: at for at, text in enumerate(sorted({*texts} - {""}))}
    return np.array([*(positions.get(text, -1) for text in texts), -1])[codes], [*positions]


def read_labels(layer: Layer, column: str) -> Ints:
    """A stored column of cluster numbers, with -1 for noise and for nulls."""
    values: Floats = np.nan_to_num(layer.numbers(column), nan=-1, posinf=0.5, neginf=0.5)
    if (faulty := (values != values.round()) | (values < -1) | (values >= 2**53)).any():
        raise InputError(f"Column {column!r} isn't a cluster number in {ROWS}.", rows=np.flatnonzero(faulty))
    return values.astype(np.int64)
