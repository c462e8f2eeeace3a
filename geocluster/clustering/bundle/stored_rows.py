"""The rows of a clustered layer that may have been edited: their places, weights, names and our columns."""

from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.algorithms.extras import Extras
from geocluster.arrays import Ints
from geocluster.clustering.opening import open_rows, with_weights
from geocluster.clustering.result.outcome import Outcome
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.result.stored import (
    Stored,
    read_names,
    require_stored,
)
from geocluster.clustering.rows import Rows
from geocluster.coordinates.tables.columns import find_column
from geocluster.errors import name_rows
from geocluster.keywords import Reading
from geocluster.layers import Layer
from geocluster.methods import Method
from geocluster.notices import notice


def open_clustered(source: Any, reading: Reading, method: Method, column: str | None) -> tuple[Rows, Stored]:
    """Open a clustered layer. Its clusters say which rows were taken for places, those at (0, 0) too."""
    rows = open_rows(source, {**reading, "keep_zeros": True}, method)
    stored = require_stored(rows.layer, column)
    if rows.compares_places and not reading.get("keep_zeros"):
        placeholders = ~rows.compared().any(axis=1) & (read_names(rows.layer, stored.cluster)[0] < 0)
        places = np.where(placeholders[:, None], np.nan, rows.compared())
        rows = replace(rows, layer=replace(rows.layer, coordinates=places))
    return replace(rows, reading=reading), stored


def with_stored_weights(rows: Rows, weight: Any) -> Rows:
    """Weigh the rows. One that was added by hand may have no weight yet, and counts for nothing."""
    if not isinstance(weight, str):
        return with_weights(rows, weight)
    values = rows.layer.numbers(name := find_column(rows.layer.column_names, weight))
    if len(lacking := np.flatnonzero(np.isnan(values) & rows.complete)):
        notice(f"{name!r} is empty, and counts as 0, in {name_rows(lacking)}.")
    weighed = with_weights(replace(rows, extras=Extras()), np.where(np.isnan(values), 0, values))
    return replace(weighed, weight_name=name, extras=rows.extras)


def rebuilt(rows: Rows, outcome: Outcome, stored: list[str]) -> ClusterResult:
    """The result whose columns take the place of the layer's `stored` ones, the first of which has labels."""
    numbers = rows.layer.numbers(stored[0])
    result = ClusterResult.with_columns(replace(rows, layer=rows.layer.without(stored)), outcome, stored[0])
    if (
        ~rows.located & ~np.isnan(numbers)
    ).any():  # A row with no location keeps the label that it was given.
        labels = np.ma.masked_array(np.nan_to_num(numbers).astype(np.int64), np.isnan(numbers))
        result._rows = replace(result._rows, layer=result._rows.layer.with_values(result.column, labels))
    return result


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
