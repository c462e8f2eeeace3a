"""The columns that clustering adds to a layer: naming them, and finding them again in a saved one."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.screening import placeholder_rows
from geocluster.coordinates.tables.columns import find_column, list_names
from geocluster.coordinates.tables.text import is_text
from geocluster.errors import ROWS, InputError, option
from geocluster.inputs.grouping import spelling
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.opening import open_rows
from geocluster.keywords import Reading
from geocluster.layers import Layer
from geocluster.methods.base import Method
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


def columns_after(layer: Layer, stored: Stored) -> dict[str, str]:
    """Those of our columns that follow the column of clusters in a plain layer, by their usual names."""
    names, found = layer.column_names, dict[str, str]()
    rest = names[names.index(stored.cluster) + 1 :]
    for usual in ("dist_m", "dist", "membership", "cluster_name"):
        # A shapefile cuts a name to ten bytes, suffix and all.
        spellings = rf"{usual}(_\d+)?|{usual[:10]}|{usual[:8].rstrip('_')}_\d"
        if rest and re.fullmatch(spellings, rest[0]) and (found or usual != "membership"):
            found[usual] = rest.pop(0)
    # A method's own columns stand between the distances and the names.
    if found and "cluster_name" in rest:
        found.setdefault("cluster_name", "cluster_name")
    return found if stored.distance is not None or "cluster_name" in found else {}


def open_clustered(
    source: Any, reading: Reading, method: Method, column: str | None
) -> tuple[LayerRows, Stored]:
    """Open a clustered layer. A row at a placeholder such as (0, 0) is a place only if it has a cluster."""
    rows = open_rows(source, {**reading, "keep_zeros": True}, method)
    if (stored := find_stored(rows.layer, column)) is None:
        raise InputError(
            f"The layer has no column of clusters among {list_names(rows.layer.column_names)}. "
            f"Cluster it first, or name one with {option('column')}."
        )
    layer = rows.layer
    if layer.features is not None and not layer.compared_columns and not reading.get("keep_zeros"):
        unplaced = rows.located & (read_names(layer, stored.cluster)[0] < 0)
        if unplaced.any():
            unplaced &= placeholder_rows(layer.features, planar=layer.planar)
            layer = replace(layer, coordinates=np.where(unplaced[:, None], np.nan, layer.coordinates))
            rows = replace(rows, layer=layer, values=None if rows.values is None else layer.coordinates)
    return replace(rows, reading=reading), stored


def read_names(layer: Layer, column: str) -> tuple[Ints, list[str]]:
    """Each row's position among a column's distinct names, or -1 if it is blank, and those names in order."""
    import pandas as pd

    # The text is taken as it was typed, so that 1.0 and 2.50 stay names.
    typed = layer.column(find_column(layer.column_names, column))
    try:
        codes, values = pd.factorize(typed.to_pandas() if is_text(typed) else layer.values(column))
    except TypeError:
        raise InputError(f"Column {column!r} holds lists or objects, which can't name clusters.") from None
    texts = [(spelling(each) or "").strip() for each in values.tolist()]
    positions = {text: at for at, text in enumerate(sorted({*texts} - {""}))}
    return np.array([*(positions.get(text, -1) for text in texts), -1])[codes], [*positions]


def read_numbers(layer: Layer, column: str) -> Floats:
    """A stored column of cluster numbers, with -1 for noise and NaN for nulls."""
    numbers = layer.numbers(column)
    if (faulty := (numbers > np.floor(numbers)) | (numbers < -1) | (numbers >= 2**53)).any():
        raise InputError(f"Column {column!r} isn't a cluster number in {ROWS}.", rows=np.flatnonzero(faulty))
    return numbers


def follow_names(
    layer: Layer, column: str | None, labels: Ints, numbers: Ints, known: list[str | None]
) -> list[str]:
    """Each cluster's name, after rows have carried their old names into other clusters.

    It keeps its `known` name while one of its rows has it. Otherwise it takes the commonest name among its
    rows that no other cluster has.
    """
    names = list(known)
    if column is not None:
        codes, texts = read_names(layer, column)
        named = (labels >= 0) & (codes >= 0)
        pairs, counts = np.unique(labels[named] * len(texts) + codes[named], return_counts=True)
        held = [divmod(int(pair), len(texts)) for pair in pairs[np.argsort(-counts, kind="stable")]]
        settled, taken = {cluster for cluster, code in held if texts[code] == known[cluster]}, set(known)
        for cluster, code in held:
            if cluster not in settled and texts[code] not in taken:
                names[cluster] = texts[code]
                settled.add(cluster)
                taken.add(texts[code])
    return [name or str(number) for name, number in zip(names, numbers, strict=True)]
