"""Clusters from the files that an earlier run wrote, with no fitting."""

from contextlib import suppress
from typing import Any

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Bools, Floats, Ints
from geocluster.clustering.grouping import read_grouping
from geocluster.clustering.opening import open_sites
from geocluster.clustering.result.display import count
from geocluster.clustering.result.outcome import Outcome, Part, mean_rows
from geocluster.clustering.result.stored import (
    Stored,
    find_stored,
    read_labels,
    read_names,
)
from geocluster.clustering.result.trilateration import find_edits, number_places, recover_centers
from geocluster.clustering.rows import Rows
from geocluster.errors import InputError, option
from geocluster.geometry.metrics import read_points
from geocluster.geometry.space import Space
from geocluster.layers import Layer
from geocluster.methods import Method
from geocluster.notices import notice


def read_centers(rows: Rows, path: Any, method: Method, by: str | None) -> tuple[Rows, Outcome]:
    """The clusters to assign `rows` to: centres, territories, any layer of sites, or a clustered layer."""
    sites = open_sites(rows, path, "to", allow_missing=True)
    stored, space = find_stored(sites.layer), space_of(sites, method)
    if (labels := stored_numbers(sites, stored)) is None:
        notice("The centres have no cluster numbers of their own, so each is numbered by its row, from 0.")
        labels = np.arange(len(sites))
    is_known = sites.located & ~_is_null(sites, stored, labels)
    numbers, labels = compact(np.where(is_known, labels, -1))
    if stored is not None and len(numbers) < np.count_nonzero(labels >= 0):
        notice(f"That is a clustered layer, so rows go to its {len(numbers):,} clusters.")
    centers = centers_of(sites, labels, len(numbers), stored, space)[0]
    groups: list[tuple[Any, Ints]] = [(None, np.flatnonzero(is_known))]
    if by := by or _group_column(sites.layer):
        grouping = read_grouping(sites, by)
        groups = [
            (key, members[is_known[members]])
            for key, members in zip(grouping.keys, grouping.members, strict=True)
        ]
    parts, order, renumbered = [], list[int](), np.full(len(sites), -1)
    for key, members in groups:
        own, local = compact(labels[members])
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


def space_of(rows: Rows, method: Method) -> Space:
    return read_points(
        rows.compared(np.flatnonzero(rows.located)), method.metric, "lonlat", method.ellipsoid
    )[0]


def stored_numbers(sites: Rows, stored: Stored | None) -> Ints | None:
    """The sites' cluster numbers. A column of the user's that only shares the name isn't that."""
    if stored is None:
        return None
    try:
        labels = read_labels(sites.layer, stored.cluster)
    except InputError:
        return None
    is_clustered_layer = stored.distance is not None
    return labels if is_clustered_layer or len(np.unique(labels[labels >= 0])) == len(labels) else None


def compact(labels: Ints) -> tuple[Ints, Ints]:
    """The cluster numbers in use, and each row's position among them."""
    numbers = np.unique(labels[labels >= 0])
    return numbers, np.where(labels < 0, -1, np.searchsorted(numbers, labels))


def centers_of(rows: Rows, labels: Ints, k: int, stored: Stored | None, space: Space) -> tuple[Floats, Bools]:
    """The centres that the stored distances point to, or else the means, and which clusters were edited."""
    values, names, edited = rows.compared(), rows.layer.column_names, np.zeros(k, dtype=bool)
    are_territories = rows.compares_places and names[-2:] == ["lat", "lon"] and "area_km2" in names
    if are_territories:
        values = np.column_stack([rows.layer.numbers("lon"), rows.layer.numbers("lat")])
    if k == len(np.unique(labels[labels >= 0])) == np.count_nonzero(labels >= 0):
        return values[np.argsort(labels)[len(labels) - k :]], edited
    centers, found = mean_rows(space, values, labels, k), np.zeros(k, dtype=bool)
    if stored is not None and stored.distance is not None and space.follows_chords:
        lengths = rows.layer.numbers(stored.distance)
        centers, found = recover_centers(space.ground, values, labels, lengths, centers)
        edited = find_edits(space.ground, values, labels, lengths, centers, found)
        places = np.arange(k, 2 * k)
        places[found] = number_places(space.ground, centers[found], lengths)
        found &= ~(edited := edited | _were_split(rows.layer, stored.cluster, labels, places))
        if not found.all():
            notice(
                f"The stored distances don't fit {count(int((~found).sum()), 'cluster')}, as after an edit, "
                f"so the mean stands in for each centre. To keep the old ones, set {option('centers')}."
            )
    elif stored is not None:
        notice(
            f"The layer doesn't tell where the centres were, so the mean stands in. "
            f"If you have them, set {option('centers')}."
        )
    if not found.all():
        means = mean_rows(space, values, labels, k, rows.weights)
        means = (
            np.where(np.isnan(means), mean_rows(space, values, labels, k), means)
            if np.isnan(means).any()
            else means
        )
        centers = np.where(found[:, None], centers, means)
    return centers, edited


def _were_split(layer: Layer, column: str, labels: Ints, places: Ints) -> Bools:
    """Which clusters share their centre's place, as the halves of one do. Groups may share a site."""
    shared, names = np.bincount(places)[places] > 1, layer.column_names
    for name in names[: names.index(column)] if shared.any() else ():
        with suppress(InputError):  # A column of lists can't be one of groups.
            codes, is_pure = common_codes(read_names(layer, name)[0], labels, len(places))
            if is_pure.all() and len({*zip(places, codes, strict=True)}) == len(places):
                return np.zeros_like(shared)
    return shared


def common_codes(codes: Ints, labels: Ints, k: int) -> tuple[Ints, Bools]:
    """The code of one row of each cluster, and whether all its rows have that one."""
    some = np.full(k + 1, -1)
    some[labels] = codes
    return some[:k], np.bincount(labels + 1, codes != some[labels], k + 1)[1:] == 0


def _group_column(centers: Layer) -> str | None:
    """A table of centres from `by=` has the group between its cluster numbers and their sizes."""
    names = centers.column_names
    after = names[names.index("cluster") + 1 :] if "cluster" in names else []
    return after[0] if after[1:3] == ["n", "weight"] and after[0] != "area_km2" else None
