"""From fitted estimators to labels, centres and distances that line up with the input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.clustering.fitting import Part, in_model_order
from geocluster.clustering.rows import Kind, Rows
from geocluster.geometry.ellipsoid import Ellipsoid, read_ellipsoid
from geocluster.geometry.groups import Groups
from geocluster.geometry.measures import group_centers
from geocluster.geometry.space import Space

METRES, OWN_UNITS = "dist_m", "dist"


@dataclass(frozen=True, eq=False)
class Outcome:
    """Each row's label (-1 for none) and `measures` (NaN for none), and each cluster's centre, if any."""

    labels: Ints
    centers: np.ndarray | None
    measures: dict[str, Floats]

    def columns(self, clustered: np.ndarray) -> dict[str, np.ndarray]:
        """What the layer gains. The cluster is null wherever a row wasn't `clustered` at all."""
        labels = self.labels if clustered.all() else np.ma.masked_array(self.labels, ~clustered)
        return {"cluster": labels, **self.measures}


def earth_space(model: Any) -> Ellipsoid:
    """The space in which `dist_m` is measured, whatever other distance the model minimises."""
    geod = read_ellipsoid(model.ellipsoid)
    return Ellipsoid.sphere(geod) if model.metric == "haversine" else Ellipsoid(geod)


def gather(rows: Rows, parts: list[Part], weights: Floats | None) -> Outcome:
    """Number the parts' clusters one after another, and measure each row's distance from its centre."""
    labels = np.full(len(rows), -1, dtype=np.int64)
    measures: dict[str, Floats] = {}
    first = 0
    for part in parts:
        own = part.model.labels_
        labels[part.members] = np.where(own < 0, -1, own + first) if first else own
        first += part.n_clusters
        membership = getattr(part.model, "membership_", None)
        for name, values in measure(rows, part, own, membership).items():
            if name not in measures:
                measures[name] = np.full(len(rows), np.nan)
            measures[name][part.members] = values
    if rows.kind is not Kind.MATRIX:
        return Outcome(labels, np.vstack([center_rows(rows, part.model) for part in parts]), measures)
    if rows.layer.crs is None:
        return Outcome(labels, None, measures)
    # The matrix made the clusters, but the rows are places, and so are their centres.
    model, places = parts[0].model, rows.layer.coordinates
    medoids, space = getattr(model, "medoid_indices_", None), earth_space(model)
    centers = mean_places(space, places, labels, first, weights) if medoids is None else places[medoids]
    return Outcome(labels, centers, {METRES: lengths(space, places, centers, labels), **measures})


def center_rows(rows: Rows, model: Any) -> np.ndarray:
    """A model's centres, with the columns of `rows.values`."""
    return (
        in_model_order(model.cluster_centers_, model) if rows.kind is Kind.PLACE else model.cluster_centers_
    )


def measure(rows: Rows, part: Part, labels: Ints, membership: Floats | None) -> dict[str, Floats]:
    """The columns that follow `cluster`, for the rows of one part."""
    model, values = part.model, rows.take(part.members)
    if rows.kind is Kind.MATRIX:
        medoids = getattr(model, "medoid_indices_", None)
        if medoids is None:
            return {}
        return {OWN_UNITS: np.asarray(values)[np.arange(len(labels)), medoids[labels]]}
    centers, measures = center_rows(rows, model), {}
    if rows.kind is Kind.PLACE:
        measures[METRES] = lengths(earth_space(model), values, centers, labels)
    if rows.kind is not Kind.PLACE or callable(model.metric):
        measures[OWN_UNITS] = lengths(model.space_, values, centers, labels)
    if membership is not None:
        measures["membership"] = membership[np.arange(len(labels)), labels]
    return measures


def lengths(space: Space, values: Floats, centers: Floats, labels: Ints) -> Floats:
    """Each row's distance from its centre; NaN for noise."""
    found = np.full(len(labels), np.nan)
    if (clustered := labels >= 0).any():
        members = slice(None) if clustered.all() else clustered
        found[members] = space.lengths(
            space.embed(*values[members].T), space.embed(*centers.T), labels[members]
        )
    return found


def mean_places(space: Space, places: Floats, labels: Ints, k: int, weights: Floats | None = None) -> Floats:
    """Each cluster's mean; NaN for one with no located member that has weight."""
    weights = np.ones(len(labels)) if weights is None else weights
    members = np.flatnonzero((labels >= 0) & ~np.isnan(places[:, 0]) & (weights > 0))
    centers = np.full((k, places.shape[1]), np.nan)
    if len(members):
        sizes = np.bincount(labels[members], minlength=k)
        filled = np.flatnonzero(sizes)
        groups = Groups.of_clusters(labels[members].astype(np.int32), sizes, filled)
        points = space.embed(*places[members].T)
        centers[filled] = space.coordinates(group_centers(space, points, weights[members], groups, power=2))
    return centers
