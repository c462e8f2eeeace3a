"""A result from a layer that has a column of clusters, and no record of how they were made."""

from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Bools, Floats, Ints
from geocluster.clustering.bundle.stored_rows import (
    follow_names,
    open_clustered,
    rebuilt,
    with_stored_weights,
)
from geocluster.clustering.opening import leave_out, open_sites
from geocluster.clustering.result.outcome import NAME, Part, describe
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.result.saved import centers_of, common_codes, compact, space_of, stored_numbers
from geocluster.clustering.result.stored import (
    columns_after,
    find_stored,
    read_labels,
    read_names,
)
from geocluster.clustering.rows import Rows
from geocluster.coordinates.tables.locating import is_category
from geocluster.errors import concerning
from geocluster.geometry.weights import aligned
from geocluster.keywords import Reading
from geocluster.layers import Layer
from geocluster.layers.arrow_tables import rereadable
from geocluster.methods import Method

_SAME_LENGTH_M = 1e-3


def read_result(
    source: Any,
    reading: Reading,
    method: Method,
    *,
    column: str | None = None,
    centers: Any = None,
    weight: Any = None,
) -> ClusterResult:
    """The result that a plain layer holds. `centers` is the layer of its centres, if there is one."""
    rows, stored = open_clustered(source := rereadable(source), reading, method, column)
    is_text = is_category(rows.layer.table, stored.cluster) and not _are_numbers(rows.layer, stored.cluster)
    ours = {} if is_text else columns_after(rows.layer, stored.cluster)
    if stored.distance is None and NAME not in ours:
        ours = {}
    rows = leave_out(rows, source, [stored.cluster, *ours.values(), *[weight] * isinstance(weight, str)])
    rows, space = with_stored_weights(rows, aligned(weight, source, "weights")), space_of(rows, method)
    given, names = (
        read_names(rows.layer, stored.cluster) if is_text else (read_labels(rows.layer, stored.cluster), None)
    )
    is_null = rows.located & (given < 0 if is_text else np.isnan(rows.layer.numbers(stored.cluster)))
    sites, site_numbers = _given_centers(rows, centers, names)
    numbers, labels = compact(np.concatenate([np.where(rows.located, given, -1), site_numbers]))
    labels, site_labels, k = labels[: len(rows)], labels[len(rows) :], len(numbers)
    found, changed = np.full((k, sites.shape[1]), np.nan), np.zeros(k, dtype=bool)
    found[site_labels] = sites
    if len(site_labels) < k:
        own, changed = centers_of(rows, labels, k, None if is_text else stored, space)
        found = np.where(np.isnan(found), own, found)

    members = np.flatnonzero(rows.located & ~is_null)
    outcome = describe(rows, [Part(method, Fit(space, labels[members], space.embed(*found.T)), members)])
    measures = dict(outcome.measures)
    for kind in (each for each in ours if each != NAME):
        old = rows.layer.numbers(ours[kind])
        if kind in measures:
            is_same = np.isclose(old, measures[kind], rtol=1e-9, atol=_SAME_LENGTH_M * space.in_metres)
            changed[labels[~is_same & (labels >= 0)]] = True
            measures[kind] = np.where(is_same, old, measures[kind])
        else:  # The layer doesn't say how these were worked out.
            measures[kind] = np.where(np.append(changed, True)[labels], np.nan, old)
    if names is not None:
        names = [names[number] for number in numbers]
    elif NAME in ours:
        names = follow_names(
            rows.layer, ours[NAME], labels, numbers, _agreed_names(rows, ours[NAME], labels, changed)
        )
    outcome = replace(
        outcome,
        measures=measures,
        numbers=None if np.array_equal(numbers, np.arange(k)) else numbers,
        left_out={"no label": is_null} if is_null.any() else {},
        names=names,
        keeps_costs=len(measures) > len(outcome.measures),
    )
    if is_text:
        return ClusterResult.with_columns(rows, outcome, "cluster")
    return rebuilt(rows, outcome, [stored.cluster, *ours.values()])


def _agreed_names(rows: Rows, column: str, labels: Ints, changed: Bools) -> list[str | None]:
    """The name that all of a cluster's rows have, unless it has changed."""
    codes, texts = read_names(rows.layer, column)
    codes, is_pure = common_codes(codes, labels, len(changed))
    return [texts[code] if code >= 0 else None for code in np.where(is_pure & ~changed, codes, -1)]


def _are_numbers(layer: Layer, column: str) -> bool:
    """Whether a column that pandas calls a category holds cluster numbers."""
    return {type(each) for each in {*layer.values(column).tolist()} - {None}} <= {int}


def _given_centers(rows: Rows, centers: Any, names: list[str] | None) -> tuple[Floats, Ints]:
    """The places of the given centres, and the cluster of each: by its name, its number or else its row."""
    if centers is None:
        return rows.compared()[:0], np.empty(0, dtype=np.int64)
    sites = open_sites(rows, centers, "centers", allow_missing=True)
    if names is not None:
        with concerning("centers"):
            codes, texts = read_names(sites.layer, "name")
        positions = {name: at for at, name in enumerate(names)}
        given = np.array([*(positions.get(text, -1) for text in texts), -1])[codes]
    elif (own := stored_numbers(sites, find_stored(sites.layer))) is not None:
        given = own
    else:
        given = np.arange(len(sites))
    return sites.compared()[given >= 0], given[given >= 0]
