"""Clusters as plain data that lines up with the input: labels, distances, centres and totals."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Bools, Floats, Ints
from geocluster.clustering.call import Call
from geocluster.clustering.result.totals import METRES, OWN_UNITS, Totals
from geocluster.clustering.rows import Rows
from geocluster.clustering.sites import SiteList, Sites
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.measures import cluster_means
from geocluster.geometry.metrics import earth_space
from geocluster.geometry.space import Space
from geocluster.methods import Method

if TYPE_CHECKING:
    from geocluster.clustering.costing import Costs

NAME = "cluster_name"
_AT_POLE_DEG = 1e-10  # Within ten micrometres of a pole, longitude is only rounding.


@dataclass(frozen=True, eq=False)
class Part:
    """The clusters of one group, whose `key` is its value. `members` are its rows of the input."""

    method: Method
    fit: Fit
    members: Ints | slice
    key: Any = None
    sites: Sites | None = None  # If centres were chosen among candidates, these are all the sites.
    fixed: SiteList | None = None  # The first clusters are those of these existing sites.
    costs: Floats | None = None  # If the fit was given costs, these are the members' to their centres.

    @property
    def chosen_sites(self) -> Ints:
        """The number among `sites` of each cluster's centre."""
        assert self.sites is not None and self.fit.center_rows is not None
        is_fixed = self.fit.center_rows < 0
        return np.where(is_fixed, np.arange(len(is_fixed)), self.sites.n_fixed + self.fit.center_rows)

    def center_rows(self, n_rows: int) -> Ints | None:
        """Each centre's row among the candidates or in the input, if centres are rows; else -1."""
        if self.sites is not None:
            return self.sites.candidate_rows[self.chosen_sites]
        own = self.fit.center_rows
        return None if own is None else np.where(own < 0, -1, np.arange(n_rows)[self.members][own])


@dataclass(frozen=True, eq=False)
class Outcome:
    """The clusters of all the parts, numbered one part after another."""

    parts: list[Part]
    labels: Ints  # It is -1 for noise and for a row with no location.
    measures: dict[str, Floats]  # These stored columns follow the cluster, and are NaN where there is none.
    by: str | None = None
    numbers: Ints | None = None  # A saved file may call its clusters something other than 0, 1, 2 and so on.
    totals: Totals | None = None  # On Dask the labels are those of a sample, and these count all the rows.
    left_out: dict[str, Bools] = field(default_factory=dict)  # These located rows have no cluster, by reason.
    costs: "Costs | None" = None
    names: list[str] | None = None
    stats: Mapping[str, Any] = field(default_factory=dict)  # The table has these aggregations of columns.
    call: Call | None = None
    colors: list[str] | None = None  # A bundle keeps the colours that it was saved with.
    keeps_costs: bool = False  # Costs came from a bundle, which can't work them out again.
    edited: bool = False  # The rows were changed by hand after the fit.

    @property
    def method(self) -> Method:
        """The parts' method. Their options differ only in k and the fixed centres."""
        return self.parts[0].method

    @property
    def n_clusters(self) -> int:
        return sum(part.fit.n_clusters for part in self.parts)

    @property
    def cluster_numbers(self) -> Ints:
        """The number that users know each cluster by."""
        return np.arange(self.n_clusters) if self.numbers is None else self.numbers

    @property
    def titles(self) -> list[str]:
        """Each cluster's name, or else its number."""
        return self.names or [str(number) for number in self.cluster_numbers]

    @property
    def is_existing(self) -> Bools:
        """Which clusters are those of fixed centres."""
        counts = [0 if part.fixed is None else len(part.fixed.members) for part in self.parts]
        return np.concatenate(
            [np.arange(part.fit.n_clusters) < n for part, n in zip(self.parts, counts, strict=True)]
        )

    @cached_property
    def pieces(self) -> Ints | None:
        """How many separate pieces each cluster is in, if the fit knew which rows touch."""
        known = [own["pieces"] for part in self.parts if "pieces" in (own := part.fit.cluster_columns)]
        return np.concatenate(known) if len(known) == len(self.parts) else None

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
        by_costs, first = self.method.metric == "precomputed", self.parts[0]
        if first.sites is not None and first.sites.places is not None:
            places = np.vstack([part.sites.places[part.chosen_sites] for part in self.parts])  # type: ignore[union-attr, index]
        elif by_costs and first.sites is None and first.fit.center_rows is not None:
            places = rows.places[np.concatenate([part.center_rows(len(rows)) for part in self.parts])]
        elif not by_costs and rows.layer.crs is not None:
            places = np.array(rows.layer.to_lonlat(self.centers))
        else:
            places = mean_rows(self.earth, rows.places, self.labels, self.n_clusters, rows.weights)
        places[np.abs(places[:, 1]) > 90 - _AT_POLE_DEG, 0] = 0
        return places

    def fitted(self, located: Bools) -> Bools:
        """Which of the `located` rows are in a cluster or are noise."""
        return np.logical_and.reduce([located, *(~rows for rows in self.left_out.values())])

    def columns(self, located: Bools) -> dict[str, np.ndarray]:
        """What the layer gains. The cluster is null for a row that isn't `located` or was left out."""
        clustered = self.fitted(located)
        labels = self.labels if self.numbers is None else np.append(self.numbers, -1)[self.labels]
        return {
            "cluster": labels if clustered.all() else np.ma.masked_array(labels, ~clustered),
            **self.measures,
            **({} if self.names is None else {NAME: np.array([*self.names, None])[self.labels]}),
        }


def describe(rows: Rows, parts: list[Part], by: str | None = None, costs: "Costs | None" = None) -> Outcome:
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
    # Coverage leaves rows out by design, so those are noise. For other goals, they have no route.
    needs_route = parts[0].costs is not None and parts[0].method.options().get("goal") != "coverage"
    left_out = {
        "missing values": rows.located & ~rows.complete,
        "no route": rows.complete & (labels < 0) & needs_route,
    }
    outcome = Outcome(
        parts,
        labels,
        measures,
        by,
        costs=costs,
        left_out={why: each for why, each in left_out.items() if each.any()},
    )
    has_places = rows.places is not None and (parts[0].sites is None or parts[0].sites.places is not None)
    if outcome.method.metric != "precomputed" or not has_places:
        return outcome
    # Costs made the clusters, but the rows are places, and so are their centres.
    centers = outcome.center_places(rows)
    assert rows.places is not None and centers is not None
    lengths_m = lengths_to(outcome.earth, rows.places, outcome.earth.embed(*centers.T), labels)
    return replace(outcome, measures={METRES: lengths_m, **measures})


def measure(rows: Rows, part: Part) -> dict[str, Floats]:
    """The columns that follow `cluster`, for the rows of one part."""
    fit, values, measures = part.fit, rows.compared(part.members), {}
    if fit.centers is not None and part.method.metric != "precomputed":
        if rows.compares_places:
            measures[METRES] = lengths_to(fit.space.ground, values, fit.centers, fit.labels)
        if not fit.space.in_metres:
            measures[OWN_UNITS] = lengths_to(fit.space, values, fit.centers, fit.labels)
    if part.costs is not None and (part.method.metric == "precomputed" or not measures):
        measures[OWN_UNITS] = np.where(fit.labels < 0, np.nan, part.costs)
    if fit.membership is not None:
        measures["membership"] = fit.membership[np.arange(len(fit.labels)), fit.labels]
    return measures


def mean_rows(space: Space, values: Floats, labels: Ints, k: int, weights: Floats | None = None) -> Floats:
    """Each cluster's mean; NaN for one with no located member that has weight."""
    known = ~np.isnan(values[:, 0])
    weights = np.ones(known.sum()) if weights is None else weights[known]
    return space.rows(cluster_means(space, space.embed(*values[known].T), weights, labels[known], k))


def lengths_to(space: Space, values: Floats, centers: Floats, labels: Ints) -> Floats:
    """Each row's distance from its centre; NaN for noise."""
    found = np.full(len(labels), np.nan)
    if (clustered := labels >= 0).any():
        members = slice(None) if clustered.all() else clustered
        found[members] = space.lengths(space.embed(*values[members].T), centers, labels[members])
    return found
