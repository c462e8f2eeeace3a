"""Clusters from the files that an earlier run wrote, with no fitting."""

from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Bools, Floats, Ints
from geocluster.clustering.grouping import read_grouping
from geocluster.clustering.opening import leave_out, open_rows, open_sites, with_weights
from geocluster.clustering.result.outcome import Outcome, Part, mean_rows
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.result.stored import Stored, find_stored, read_labels, require_stored
from geocluster.clustering.result.trilateration import recover_centers
from geocluster.clustering.rows import Rows
from geocluster.errors import InputError, option
from geocluster.geometry.metrics import read_points
from geocluster.geometry.space import Space
from geocluster.keywords import Reading
from geocluster.layers import Layer
from geocluster.methods import Method
from geocluster.notices import notice


def read_centers(rows: Rows, path: Any, method: Method, by: str | None) -> tuple[Rows, Outcome]:
    """The clusters to assign `rows` to: centres, territories, any layer of sites, or a clustered layer."""
    sites = open_sites(rows, path, "to", allow_missing=True)
    stored, space = find_stored(sites.layer), _space(sites, method)
    if (labels := _stored_numbers(sites, stored)) is None:
        notice("The centres have no cluster numbers of their own, so each is numbered by its row, from 0.")
        labels = np.arange(len(sites))
    is_known = sites.located & ~_is_null(sites, stored, labels)
    numbers, labels = _compact(np.where(is_known, labels, -1))
    if stored is not None and len(numbers) < np.count_nonzero(labels >= 0):
        notice(f"That is a clustered layer, so rows go to its {len(numbers):,} clusters.")
    centers = _centers_of(sites, labels, len(numbers), stored, space)
    groups: list[tuple[Any, Ints]] = [(None, np.flatnonzero(is_known))]
    if by := by or _group_column(sites.layer):
        grouping = read_grouping(sites, by)
        groups = [
            (key, members[is_known[members]])
            for key, members in zip(grouping.keys, grouping.members, strict=True)
        ]
    parts, order, renumbered = [], list[int](), np.full(len(sites), -1)
    for key, members in groups:
        own, local = _compact(labels[members])
        parts.append(Part(method, Fit(space, local, space.embed(*centers[own].T)), members, key))
        renumbered[members] = np.where(local < 0, -1, local + len(order))
        order += own.tolist()
    return sites, Outcome(parts, renumbered, {}, by, numbers[order])


def _is_null(sites: Rows, stored: Stored | None, labels: Ints) -> Bools:
    """Which rows were left out of the fit. Noise wasn't."""
    is_missing = labels < 0
    return (
        is_missing & np.isnan(sites.layer.numbers(stored.cluster))
        if stored and is_missing.any()
        else is_missing
    )


def read_result(
    path: Any,
    reading: Reading,
    method: Method,
    *,
    column: str | None = None,
    centers: Any = None,
    weight: str | None = None,
) -> ClusterResult:
    """The result that a saved layer holds. `centers` is the file of its centres, if there is one."""
    # The stored clusters say which rows the fit took for places, those at (0, 0) among them.
    rows = open_rows(path, {**reading, "keep_zeros": True}, method)
    stored = require_stored(rows.layer, column)
    if rows.compares_places and not reading.get("keep_zeros"):
        placeholders = np.isnan(rows.layer.numbers(stored.cluster)) & ~rows.compared().any(axis=1)
        places = np.where(placeholders[:, None], np.nan, rows.compared())
        rows = replace(rows, layer=replace(rows.layer, coordinates=places))
    rows = leave_out(rows, path, [name for name in (*stored, "membership", weight) if name is not None])
    rows, space = with_weights(rows, weight), _space(rows, method)
    labels = np.where(rows.located, read_labels(rows.layer, stored.cluster), -1)
    if centers is None:
        numbers, labels = _compact(labels)
        found = _centers_of(rows, labels, len(numbers), stored, space)
    else:
        sites = open_sites(rows, centers, "centers", allow_missing=True)
        given = _stored_numbers(sites, find_stored(sites.layer))
        given = np.arange(len(sites)) if given is None else given
        numbers, both = _compact(np.concatenate([labels, given]))
        labels, found = both[: len(rows)], np.full((len(numbers), rows.compared().shape[1]), np.nan)
        found[both[len(rows) :][given >= 0]] = sites.compared()[given >= 0]
    part = Part(method, Fit(space, labels, space.embed(*found.T)), slice(None))
    return ClusterResult(
        rows, Outcome([part], labels, {}, numbers=numbers), [name for name in stored if name]
    )


def _space(rows: Rows, method: Method) -> Space:
    return read_points(
        rows.compared(np.flatnonzero(rows.located)), method.metric, "lonlat", method.ellipsoid
    )[0]


def _stored_numbers(sites: Rows, stored: Stored | None) -> Ints | None:
    """The sites' cluster numbers. A column of the user's that only shares the name isn't that."""
    if stored is None:
        return None
    try:
        labels = read_labels(sites.layer, stored.cluster)
    except InputError:
        return None
    is_clustered_layer = stored.distance is not None
    return labels if is_clustered_layer or len(np.unique(labels[labels >= 0])) == len(labels) else None


def _compact(labels: Ints) -> tuple[Ints, Ints]:
    """The cluster numbers in use, and each row's position among them."""
    numbers = np.unique(labels[labels >= 0])
    return numbers, np.where(labels < 0, -1, np.searchsorted(numbers, labels))


def _centers_of(rows: Rows, labels: Ints, k: int, stored: Stored | None, space: Space) -> Floats:
    """The centres that the stored distances point to, or else the clusters' means."""
    values, names = rows.compared(), rows.layer.column_names
    if (
        rows.compares_places and names[-2:] == ["lat", "lon"] and "area_km2" in names
    ):  # These are territories.
        values = np.column_stack([rows.layer.numbers("lon"), rows.layer.numbers("lat")])
    if k == np.count_nonzero(labels >= 0):
        return values[np.argsort(labels)[len(labels) - k :]]
    centers, found = mean_rows(space, values, labels, k), np.zeros(k, dtype=bool)
    if stored is not None and stored.distance is not None and space.follows_chords:
        centers, found = recover_centers(
            space.ground, values, labels, rows.layer.numbers(stored.distance), centers
        )
    if not found.all():
        notice(
            f"The layer doesn't tell where the centres were, so the mean stands in for {(~found).sum():,} of "
            f"them. The file that {option('centers')} wrote has them all."
        )
        if rows.weights is not None:
            weighted = mean_rows(space, values, labels, k, rows.weights)
            centers = np.where(found[:, None] | np.isnan(weighted), centers, weighted)
    return centers


def _group_column(centers: Layer) -> str | None:
    """A table of centres from `by=` has the group between its cluster numbers and their sizes."""
    names = centers.column_names
    after = names[names.index("cluster") + 1 :] if "cluster" in names else []
    return after[0] if after[1:3] == ["n", "weight"] else None
