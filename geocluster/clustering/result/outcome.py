"""Clusters as plain data that lines up with the input: labels, distances, centres and totals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Floats, Ints
from geocluster.clustering.result.totals import METRES, OWN_UNITS, Totals
from geocluster.clustering.rows import Rows
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.measures import cluster_means
from geocluster.geometry.metrics import earth_space
from geocluster.geometry.space import Space
from geocluster.methods import Method

_AT_POLE_DEG = 1e-10  # Within ten micrometres of a pole, longitude is only rounding.


@dataclass(frozen=True, eq=False)
class Part:
    """The clusters of one group, whose `key` is its value. `members` are its rows of the input."""

    method: Method
    fit: Fit
    members: Ints | slice
    key: Any = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """The clusters of all the parts, numbered one part after another."""

    parts: list[Part]
    labels: Ints  # It is -1 for noise and for a row with no location.
    measures: dict[
        str, Floats
    ]  # These are the stored columns that follow the cluster; NaN where there is none.
    by: str | None = None
    numbers: Ints | None = None  # A saved file may call its clusters something other than 0, 1, 2 and so on.
    totals: Totals | None = None  # On Dask the labels are those of a sample, and these count all the rows.

    @property
    def method(self) -> Method:
        """The parts' method. Their options differ only in k and the fixed centres."""
        return self.parts[0].method

    @property
    def n_clusters(self) -> int:
        return sum(part.fit.n_clusters for part in self.parts)

    @cached_property
    def earth(self) -> Ellipsoid:
        """The surface on which `dist_m` is measured."""
        return earth_space(self.method.metric, self.method.ellipsoid)

    @cached_property
    def centers(self) -> np.ndarray:
        """Each cluster's centre, in the columns that were compared. Places are (lon, lat)."""
        fits = [part.fit for part in self.parts]
        return np.vstack(
            [np.empty((0, 2)) if fit.centers is None else fit.space.rows(fit.centers) for fit in fits]
        )

    def center_places(self, rows: Rows) -> Floats | None:
        """The centres' (lon, lat). A centre that is no place stands at the mean of its members' places."""
        if rows.places is None:
            return None
        if rows.costs is not None and (center_rows := self.parts[0].fit.center_rows) is not None:
            places = rows.places[center_rows]
        elif rows.costs is None and rows.layer.crs is not None:
            places = np.array(rows.layer.to_lonlat(self.centers))
        else:
            places = mean_rows(self.earth, rows.places, self.labels, self.n_clusters, rows.weights)
        places[np.abs(places[:, 1]) > 90 - _AT_POLE_DEG, 0] = 0
        return places

    def columns(self, clustered: np.ndarray) -> dict[str, np.ndarray]:
        """What the layer gains. The cluster is null wherever a row wasn't `clustered` at all."""
        labels = self.labels if self.numbers is None else self.numbers[self.labels]
        return {
            "cluster": labels if clustered.all() else np.ma.masked_array(labels, ~clustered),
            **self.measures,
        }


def describe(rows: Rows, parts: list[Part], by: str | None = None) -> Outcome:
    """Line the parts' labels up with the input, and measure each row's distance from its centre."""
    labels, first = np.full(len(rows), -1, dtype=np.int64), 0
    measures: dict[str, Floats] = {}
    for part in parts:
        own = part.fit.labels
        labels[part.members] = np.where(own < 0, -1, own + first) if first else own
        first += part.fit.n_clusters
        for name, values in measure(rows, part).items():
            if name not in measures:
                measures[name] = np.full(len(rows), np.nan)
            measures[name][part.members] = values
    outcome = Outcome(parts, labels, measures, by)
    if rows.costs is None or rows.places is None or (centers := outcome.center_places(rows)) is None:
        return outcome
    # The matrix made the clusters, but the rows are places, and so are their centres.
    lengths_m = _lengths(outcome.earth, rows.places, outcome.earth.embed(*centers.T), labels)
    return Outcome(parts, labels, {METRES: lengths_m, **measures})


def measure(rows: Rows, part: Part) -> dict[str, Floats]:
    """The columns that follow `cluster`, for the rows of one part."""
    fit, values, measures = part.fit, rows.compared(part.members), {}
    if fit.centers is None:
        return {}
    if rows.costs is not None and fit.center_rows is not None:
        return {OWN_UNITS: np.asarray(values)[np.arange(len(rows)), fit.center_rows[fit.labels]]}
    if rows.compares_places:
        measures[METRES] = _lengths(fit.space.ground, values, fit.centers, fit.labels)
    if not fit.space.in_metres:
        measures[OWN_UNITS] = _lengths(fit.space, values, fit.centers, fit.labels)
    if fit.membership is not None:
        measures["membership"] = fit.membership[np.arange(len(fit.labels)), fit.labels]
    return measures


def mean_rows(space: Space, values: Floats, labels: Ints, k: int, weights: Floats | None = None) -> Floats:
    """Each cluster's mean; NaN for one with no located member that has weight."""
    known = ~np.isnan(values[:, 0])
    weights = np.ones(known.sum()) if weights is None else weights[known]
    return space.rows(cluster_means(space, space.embed(*values[known].T), weights, labels[known], k))


def _lengths(space: Space, values: Floats, centers: Floats, labels: Ints) -> Floats:
    """Each row's distance from its centre; NaN for noise."""
    found = np.full(len(labels), np.nan)
    if (clustered := labels >= 0).any():
        members = slice(None) if clustered.all() else clustered
        found[members] = space.lengths(space.embed(*values[members].T), centers, labels[members])
    return found
