"""Clusters as plain data that lines up with the input: labels, distances, centres and totals."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.measures import cluster_means
from geocluster.geometry.metrics import earth_space
from geocluster.geometry.space import Space
from geocluster.inputs.call import Call
from geocluster.inputs.grouping import spelling
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.sites import SiteList, Sites
from geocluster.methods.base import Method
from geocluster.results.columns import Table, blanked, placed, stacked
from geocluster.results.totals import METRES, OWN_UNITS, Totals

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

    from geocluster.inputs.costing import Costs

NAME = "cluster_name"
PREVIOUS = "previous"  # This column has each row's cluster in the plan that a fit started from.
LASTING_COLUMNS = {METRES, OWN_UNITS, PREVIOUS}  # An edit to a row leaves these, and empties its others.
NO_ROUTE = "no route"
_AT_POLE_DEG = 1e-10  # Within ten micrometres of a pole, longitude is only rounding.


@dataclass(frozen=True, eq=False)
class Part:
    """The clusters of one group, whose `key` is its value. `members` are its rows of the input."""

    method: Method
    fit: Fit
    members: Ints | slice
    key: Any = None
    sites: Sites = field(default_factory=Sites)  # The first clusters are those of its fixed sites.

    @property
    def site_numbers(self) -> Ints:
        """The number among `sites` of each centre that is one: the fixed ones, and any that were chosen."""
        if not self.method.chooses_sites or self.fit.center_rows is None or not self.sites.lists:
            return np.arange(self.sites.n_fixed)
        is_fixed = self.fit.center_rows < 0
        return np.where(is_fixed, np.arange(len(is_fixed)), self.sites.n_fixed + self.fit.center_rows)


@dataclass(frozen=True, eq=False)
class CenterSites:
    """What is known of the centres that are sites or rows of the input, and not averages."""

    existing: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))  # These clusters are fixed.
    rows: Ints | None = None  # Each centre is this row of the candidates or of the input; -1 for none.
    columns: Table = field(default_factory=dict)  # These are the sites' own.
    are_chosen: bool = False  # They were chosen among candidates or by costs, so an edit doesn't move them.
    places: Floats | None = None  # These are the (lon, lat) of chosen centres, if they have any.
    rejected: Floats | None = None  # These are the places of the candidates that no group chose.
    rejected_columns: Table = field(default_factory=dict)

    @classmethod
    def of(cls, rows: LayerRows, parts: list[Part]) -> Self:
        """Look up the sites of fitted parts."""
        method, counts = parts[0].method, [part.fit.n_clusters for part in parts]
        fixed = [np.arange(part.fit.n_clusters) < part.sites.n_fixed for part in parts]
        own = [part.sites.own_columns(part.site_numbers) for part in parts]
        tables = [
            {name: np.append(values, [None] * (k - len(values))) for name, values in table.items()}
            for table, k in zip(own, counts, strict=True)
        ]
        sites = cls(np.flatnonzero(np.concatenate(fixed)), columns=stacked(tables, counts))
        if method.chooses_sites and parts[0].sites.lists:
            found = np.concatenate([part.sites.candidate_rows[part.site_numbers] for part in parts])
            chosen = [each[part.site_numbers] for part in parts if (each := part.sites.places) is not None]
            sites = replace(sites, rows=found, are_chosen=True, **_rejected(rows, parts, found))
            return replace(sites, places=np.vstack(chosen) if chosen else None)
        medoids = [(part.members, part.fit.center_rows) for part in parts if part.fit.center_rows is not None]
        if not medoids:
            return sites
        every = np.arange(len(rows))
        found = np.concatenate([np.append(every[members], -1)[each] for members, each in medoids])
        by_costs = method.by_table
        places = rows.places[found] if by_costs and rows.places is not None else None
        return replace(sites, rows=found, are_chosen=by_costs, places=places)


def _rejected(rows: LayerRows, parts: list[Part], chosen: Ints) -> dict[str, Any]:
    """What is known of the candidates that weren't `chosen`, unless they are the rows themselves."""
    candidates = [part.sites.candidates for part in parts if part.sites.candidates]
    if not candidates or (places := candidates[0].rows.places) is None:
        return {}
    if rows.places is not None and np.array_equal(places, rows.places, equal_nan=True):
        return {}
    members = np.setdiff1d(np.concatenate([each.members for each in candidates]), chosen)
    columns = Sites(None, SiteList(candidates[0].rows, members)).own_columns(np.arange(len(members)))
    return {"rejected": places[members], "rejected_columns": columns}


@dataclass(frozen=True, eq=False)
class Outcome:
    """The clusters of all the parts, numbered one part after another."""

    parts: list[Part]
    labels: Ints  # It is -1 for noise and for a row with no location.
    row_columns: Table  # The distances and the method's own columns follow the cluster in the layer.
    by: str | None = None
    sites: CenterSites = field(default_factory=CenterSites)
    numbers: Ints | None = None  # A saved file may call its clusters something other than 0, 1, 2 and so on.
    totals: Totals | None = None  # On Dask the labels are those of a sample, and these count all the rows.
    left_out: dict[str, Bools] = field(default_factory=dict)  # These located rows have no cluster, by reason.
    costs: "Costs | None" = None
    names: list[str] | None = None
    stats: Mapping[str, Any] = field(default_factory=dict)  # The table has these aggregations of columns.
    call: Call | None = None
    words: Mapping[str, Any] = field(default_factory=dict)
    ids: tuple[str, ...] = ()  # These columns name the rows, and then the sites.
    earlier_names: Mapping[int, str] = field(default_factory=dict)  # They are those of `current` or `like`.
    colors: list[str] | None = None  # A bundle keeps the colours that it was saved with.
    annotations: Mapping[str, "DataFrame"] = field(default_factory=dict)  # See bundle/annotations.py.
    cells: "GeoDataFrame | None" = None  # Events were counted in these. Their `cluster` is a position.
    keeps_costs: bool = False  # `dist` was read from a file, and can't be worked out again.
    edited: bool = False  # The rows were changed by hand after the fit.
    is_early: bool = False  # Release 0.2.0 made the fit, and its rows are read by that release's rules.

    @property
    def method(self) -> Method:
        """The parts' method. Their options differ only in k and the fixed centres."""
        return self.parts[0].method

    @property
    def counts(self) -> list[int]:
        """How many clusters each part has."""
        return [part.fit.n_clusters for part in self.parts]

    @property
    def n_clusters(self) -> int:
        return sum(self.counts)

    @property
    def groups(self) -> Ints:
        """The position in `parts` of each cluster's group."""
        return np.repeat(np.arange(len(self.parts)), self.counts)

    @property
    def keys(self) -> np.ndarray:
        """Each cluster's value of `by`."""
        return np.array([part.key for part in self.parts], dtype=object)[self.groups]

    @property
    def cluster_numbers(self) -> Ints:
        """The number that users know each cluster by."""
        return np.arange(self.n_clusters) if self.numbers is None else self.numbers

    @property
    def titles(self) -> list[str]:
        """Each cluster's name, or else its number."""
        return self.names or [str(number) for number in self.cluster_numbers]

    @property
    def site_name_columns(self) -> list[str]:
        """The column of the sites that the clusters are named by, and then any that `id` names."""
        columns = self.sites.columns
        # The call doesn't tell of names that were given later, or that `names=True` found.
        names, chosen = {*(self.names or ())}, ~self.is_existing
        used = [
            name
            for name, values in columns.items()
            if 2 * sum(spelling(each) in names for each in values[chosen].tolist()) > chosen.sum()
        ]
        asked = matching_columns([*columns], self.ids[-1]) if self.ids else []
        return [*dict.fromkeys(used[:1] + asked)]

    @cached_property
    def previous(self) -> Ints | None:
        """Each row's cluster in the plan that the fit started from, or -1."""
        if (column := self.row_columns.get(PREVIOUS)) is None:
            return None
        return np.nan_to_num(np.ma.filled(column, -1), nan=-1).astype(np.int64)

    @property
    def is_existing(self) -> Bools:
        """Which clusters are those of fixed centres."""
        return np.isin(np.arange(self.n_clusters), self.sites.existing)

    @cached_property
    def cluster_columns(self) -> Table:
        """The method's own columns for the table of clusters."""
        return stacked([part.fit.cluster_columns for part in self.parts], self.counts)

    @property
    def pieces(self) -> Ints | None:
        """How many separate pieces each cluster is in, if the fit knew which rows touch."""
        return self.cluster_columns.get("pieces")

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

    def center_places(self, rows: LayerRows) -> Floats | None:
        """The centres' (lon, lat). A centre that is no place stands at the mean of its members' places."""
        if rows.places is None:
            return None
        if self.sites.places is not None:
            places = self.sites.places.copy()
        elif not self.method.by_table and rows.layer.crs is not None:
            places = np.array(rows.layer.to_lonlat(self.centers))
        else:
            places = mean_rows(self.earth, rows.places, self.labels, self.n_clusters, rows.weights)
        places[np.abs(places[:, 1]) > 90 - _AT_POLE_DEG, 0] = 0
        return places

    def straight_space(self, rows: LayerRows) -> Space:
        """Where new rows are measured. Among places, that is along geodesics, whatever the fit's costs."""
        return self.earth if rows.compares_places else self.parts[0].fit.space

    def straight_centers(self, rows: LayerRows) -> Floats:
        """The centres as points of `straight_space`."""
        centers = self.center_places(rows) if rows.compares_places else self.centers
        assert centers is not None
        return self.straight_space(rows).embed(*centers.T)

    def fitted(self, located: Bools) -> Bools:
        """Which of the `located` rows are in a cluster or are noise."""
        return np.logical_and.reduce([located, *(~rows for rows in self.left_out.values())])

    def columns(self, located: Bools) -> Table:
        """What the layer gains. The cluster is null for a row that isn't `located` or was left out."""
        labels = self.labels if self.numbers is None else np.append(self.numbers, -1)[self.labels]
        return {
            "cluster": blanked(labels, ~self.fitted(located)),
            **self.row_columns,
            **({} if self.names is None else {NAME: np.array([*self.names, None])[self.labels]}),
        }


def describe(
    rows: LayerRows,
    parts: list[Part],
    by: str | None = None,
    costs: "Costs | None" = None,
    sites: CenterSites | None = None,
) -> Outcome:
    """Line the parts' labels up with the input, and measure each row's distance from its centre."""
    labels, first, method = np.full(len(rows), -1, dtype=np.int64), 0, parts[0].method
    for part in parts:
        own = part.fit.labels
        labels[part.members] = np.where(own < 0, -1, own + first) if first else own
        first += part.fit.n_clusters
    columns = placed(len(rows), ((part.members, measure(rows, part)) for part in parts))
    left_out, by_costs = dict(rows.left_out), method.by_table
    # Coverage and density leave rows out by design, so those are noise. Otherwise they have no route.
    if (
        by_costs
        and method.goal != "coverage"
        and not method.finds_density
        and (labels[rows.complete] < 0).any()
    ):
        left_out[NO_ROUTE] = rows.complete & (labels < 0)
    sites = sites or CenterSites.of(rows, parts)
    outcome = Outcome(parts, labels, columns, by, sites, costs=costs, left_out=left_out)
    if not by_costs or rows.places is None or (sites.are_chosen and sites.places is None):
        return outcome
    # Costs made the clusters, but the rows are places, and so are their centres.
    lengths_m = lengths_to(outcome.earth, rows.places, outcome.straight_centers(rows), labels)
    return replace(outcome, row_columns={METRES: lengths_m, **columns})


def measure(rows: LayerRows, part: Part) -> Table:
    """The columns that follow `cluster`, for the rows of one part."""
    fit, values, columns = part.fit, rows.compared(part.members), Table()
    if fit.centers is not None and not part.method.by_table:
        if rows.compares_places:
            columns[METRES] = lengths_to(fit.space.builtin, values, fit.centers, fit.labels)
        if not fit.space.in_metres:
            columns[OWN_UNITS] = lengths_to(fit.space, values, fit.centers, fit.labels)
    for name, own in fit.row_columns.items():
        is_table = own.ndim == 2  # It has a value for each cluster.
        columns[name] = blanked(own[np.arange(len(own)), fit.labels], fit.labels < 0) if is_table else own
    return columns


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
