"""Work from files that an earlier run wrote, with no fitting: assign rows to centres, or redraw a map."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.clustering.assignment import assign_rows
from geocluster.clustering.cluster_map import ClusterMap
from geocluster.clustering.fitting import Part
from geocluster.clustering.grouping import read_grouping
from geocluster.clustering.opening import leave_out, open_rows
from geocluster.clustering.outcome import earth_space, mean_places
from geocluster.clustering.rows import Kind, Reading, Rows
from geocluster.clustering.stored import Stored, find_stored, read_labels, require_stored
from geocluster.clustering.task import open_sites, read_weight
from geocluster.clustering.trilateration import recover_centers
from geocluster.errors import InputError, option
from geocluster.geometry.metrics import flat_space
from geocluster.geometry.space import Space
from geocluster.layers import Layer
from geocluster.notices import notice

_SUMMARY_COLUMNS = ["n", "weight"]


@dataclass(frozen=True)
class Centers:
    """Centres from a file, standing in for the estimator that found them."""

    metric: str = "geodesic"
    ellipsoid: Any = "WGS84"
    cluster_centers_: Any = None
    order: None = None

    @property
    def space_(self) -> Space:
        if self.metric in ("geodesic", "haversine"):
            return earth_space(self)
        return flat_space(self.metric, self.cluster_centers_.shape[1])


def assign_to(rows: Rows, path: Any, model: Centers, *, by: str | None, column: str) -> Layer:
    """Assign `rows` to a table of centres, to any layer of sites, or to the centres of a clustered layer."""
    sites = open_sites(rows, path, "to", allow_missing=True)
    model = replace(model, cluster_centers_=sites.values)
    stored = find_stored(sites.layer)
    labels = _stored_numbers(sites, stored)
    if labels is None:
        notice("The centres have no cluster numbers of their own, so each is numbered by its row, from 0.")
        labels = np.arange(len(sites))
    labels = np.where(sites.located, labels, -1)
    numbers, labels = _compact(labels)
    if stored is not None and len(numbers) < np.count_nonzero(labels >= 0):
        notice(f"That is a clustered layer, so rows go to the centres of its {len(numbers):,} clusters.")
    centers = _centers_of(sites, labels, len(numbers), stored, model, None)
    if (by := by or _group_column(sites.layer)) is None:
        groups: list[tuple[Any, Ints]] = [(None, np.arange(len(numbers)))]
    else:
        grouping = read_grouping(sites, by)
        groups = [
            (key, np.setdiff1d(labels[members], [-1]))
            for key, members in zip(grouping.keys, grouping.members, strict=True)
        ]
    parts = [Part(replace(model, cluster_centers_=centers[own]), slice(None), key) for key, own in groups]
    return assign_rows(rows, parts, by, column, numbers[np.concatenate([own for _, own in groups])])


def read_cluster_map(
    path: Any,
    reading: Reading,
    model: Centers,
    *,
    column: str | None = None,
    centers: Any = None,
    weight: str | None = None,
) -> ClusterMap:
    """The map of a saved layer. `centers` is the file of its centres, if there is one."""
    # The stored clusters say which rows the fit took for places, those at (0, 0) among them.
    rows = open_rows(path, replace(reading, keep_zeros=True), model.metric)
    stored = require_stored(rows.layer, column)
    if rows.kind is Kind.PLACE and not reading.keep_zeros:
        placeholders = np.isnan(rows.layer.numbers(stored.cluster)) & ~rows.values.any(axis=1)
        places = np.where(placeholders[:, None], np.nan, rows.values)
        rows = replace(rows, layer=replace(rows.layer, coordinates=places), values=places)
    rows = leave_out(rows, path, [name for name in (*stored, "membership", weight) if name is not None])
    weights = read_weight(rows, weight)
    labels = np.where(rows.located, read_labels(rows.layer, stored.cluster), -1)
    model = replace(model, cluster_centers_=rows.values)
    if centers is None:
        numbers, labels = _compact(labels)
        places = _centers_of(rows, labels, len(numbers), stored, model, weights)
    else:
        sites = open_sites(rows, centers, "centers", allow_missing=True)
        given = _stored_numbers(sites, find_stored(sites.layer))
        given = np.arange(len(sites)) if given is None else given
        numbers, both = _compact(np.concatenate([labels, given]))
        labels, places = both[: len(rows)], np.full((len(numbers), rows.values.shape[1]), np.nan)
        places[both[len(rows) :][given >= 0]] = sites.values[given >= 0]
    earth = earth_space(model)
    if rows.kind is Kind.NUMBERS and rows.lonlat is not None:
        own = rows.layer.to_lonlat(places)
        places = mean_places(earth, rows.lonlat, labels, len(numbers), weights) if own is None else own
    return ClusterMap(rows, labels, places, earth.geod, weights, weight, list(map(str, numbers)))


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


def _centers_of(
    rows: Rows, labels: Ints, k: int, stored: Stored | None, model: Centers, weights: Floats | None
) -> Floats:
    """The centres that the stored distances point to, or else the clusters' means."""
    if k == np.count_nonzero(labels >= 0):
        return rows.values[np.argsort(labels)[len(labels) - k :]]
    space = model.space_
    centers = mean_places(space, rows.values, labels, k)
    found = np.zeros(k, dtype=bool)
    if stored is not None and stored.distance is not None:
        centers, found = recover_centers(
            space, rows.values, labels, rows.layer.numbers(stored.distance), centers
        )
    if not found.all():
        notice(
            f"The layer doesn't tell where the centres were, so the mean stands in for {(~found).sum():,} of "
            f"them. The file that {option('centers')} wrote has them all."
        )
        if weights is not None:
            weighted = mean_places(space, rows.values, labels, k, weights)
            centers = np.where(found[:, None] | np.isnan(weighted), centers, weighted)
    return centers


def _group_column(centers: Layer) -> str | None:
    """A table of centres from `by=` has the group between its cluster numbers and their sizes."""
    names = centers.column_names
    after = names[names.index("cluster") + 1 :] if "cluster" in names else []
    return after[0] if after[1:3] == _SUMMARY_COLUMNS else None
