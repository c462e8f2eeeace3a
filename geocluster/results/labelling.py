"""The one way from labels to an outcome with no fitting: for bundles, plain layers, centres and edits."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, structs
from msgspec import field as renamed

from geocluster.algorithms.density.stops import mend_durations
from geocluster.algorithms.estimator import Fit, columns_beside, estimate, member_weights, with_profiles
from geocluster.algorithms.profiles import Scores
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.geometry.groups import Groups
from geocluster.geometry.measures import group_centers
from geocluster.geometry.metrics import earth_space, read_points
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Space
from geocluster.inputs.grouping import spelling
from geocluster.inputs.layer_rows import LayerRows
from geocluster.methods.base import Method
from geocluster.methods.centers import KMedoidsMethod
from geocluster.results.columns import Table, narrowed
from geocluster.results.kept_colors import with_free_colors
from geocluster.results.outcome import LASTING_COLUMNS, NO_ROUTE, CenterSites, Outcome, Part, describe
from geocluster.results.stored import follow_names
from geocluster.results.totals import METRES, OWN_UNITS

if TYPE_CHECKING:
    from geocluster.inputs.costing import Costs

_SAME_LENGTH_M = 1e-3


class KnownCluster(Struct):
    """What is known of a cluster beside its rows. A bundle stores it under these very names."""

    number: Annotated[int, Meta(ge=0, lt=2**53)]
    group: Annotated[int, Meta(ge=0)] | None = None  # It is a position; by default, its first row's group.
    name: str | None = None
    color: Annotated[str, Meta(pattern="^#[0-9a-f]{6}$")] | None = None
    center: list[Any] | None = None  # It is in the columns that were compared, or else (lon, lat).
    scores: list[float] | None = None  # These are the centre's z-scores, if the fit had attributes.
    row: int | None = None  # The centre is this row of the input, or of the candidates.
    existing: bool = False
    site: dict[str, Any] = {}  # These are the chosen site's own columns.
    columns: dict[str, Any] = {}  # These are the method's own.


class KnownGroup(Struct):
    """One group of `by=`, or all the rows. `quality` has its objective, and any bound and gap."""

    key: Any = None
    quality: dict[Literal["objective", "bound", "gap"], float] = renamed(default={}, name="claims")
    test: dict[str, Any] = {}  # These are the facts of a test against chance.


@dataclass(frozen=True, eq=False)
class Labelling:
    """Rows with cluster numbers, and whatever else is known. What isn't known is worked out from the rows."""

    rows: LayerRows
    method: Method
    numbers: Floats  # A row's number is -1 for noise, and NaN if it has none.
    known: list[KnownCluster] = field(default_factory=list)
    by: str | None = None
    groups: list[KnownGroup] = field(default_factory=lambda: [KnownGroup()])
    row_columns: Table = field(default_factory=dict)  # These were stored, and are still true where filled.
    keeps_costs: bool = False  # The stored `dist` can't be worked out from the rows.
    name_column: str | None = None
    has_no_route: Bools | bool = False
    are_sites: bool = False  # The centres were chosen among candidates, or by costs.
    rejected: Floats | None = None
    rejected_columns: Table = field(default_factory=dict)
    costs: "Costs | None" = None

    def outcome(self) -> Outcome:
        """Find the centres that aren't known, as the method would, and measure the rows against them."""
        rows, is_null = self.rows, self.rows.located & np.isnan(self.numbers)
        left_out = {reason: is_null & each for reason, each in rows.left_out.items()}
        left_out[NO_ROUTE] = is_null & rows.complete & self.has_no_route
        left_out["no label"] = is_null & rows.complete & ~left_out[NO_ROUTE]
        clusters, labels, row_groups = self._clusters()
        # As in a fit, a row with no route stays in its group, so that `assign` treats it in the same way.
        order = np.flatnonzero(rows.located & ~is_null | left_out[NO_ROUTE])
        order = order[np.argsort(row_groups[order], kind="stable")]
        row_ends = np.searchsorted(row_groups[order], np.arange(len(self.groups) + 1))
        ends = np.searchsorted([each.group or 0 for each in clusters], np.arange(len(self.groups) + 1))
        parts = []
        for at, group in enumerate(self.groups):
            members, own = order[row_ends[at] : row_ends[at + 1]], clusters[ends[at] : ends[at + 1]]
            if len(members) or own:
                fit = self._fit(members, (labels[members] - ends[at]).clip(-1), own)
                quality: Any = group.quality
                parts.append(Part(self.method, replace(fit, test=group.test, **quality), members, group.key))
        outcome = describe(rows, parts, self.by, self.costs, self._sites(clusters, parts))
        numbers = np.array([each.number for each in clusters], dtype=np.int64)
        names = [each.name for each in clusters]
        is_named = self.name_column is not None or any(names)
        return replace(
            outcome,
            row_columns=self._row_columns(outcome),
            numbers=None if np.array_equal(numbers, np.arange(len(numbers))) else numbers,
            left_out={reason: each for reason, each in left_out.items() if each.any()},
            names=follow_names(rows.layer, self.name_column, labels, numbers, names) if is_named else None,
            colors=with_free_colors([each.color for each in clusters]),
            keeps_costs=self.keeps_costs,
        )

    def _clusters(self) -> tuple[list[KnownCluster], Ints, Ints]:
        """The clusters, group by group; and each row's position among them, and among the groups."""
        rows, row_groups = self.rows, np.zeros(len(self.rows), dtype=np.intp)
        if self.by is not None and matching_columns(rows.layer.column_names, self.by):
            positions = {spelling(group.key): at for at, group in enumerate(self.groups)}
            row_groups[:] = [positions.get(spelling(key), 0) for key in rows.layer.values(self.by).tolist()]
        given = np.where(rows.located & (self.numbers >= 0), self.numbers, -1).astype(np.int64)
        numbers, first_rows, inverse = np.unique(given, return_index=True, return_inverse=True)
        known = {each.number: each for each in self.known}
        for number, row in zip(numbers.tolist(), first_rows, strict=True):
            if number >= 0 and (cluster := known.get(number, KnownCluster(number))).group is None:
                known[number] = structs.replace(cluster, group=int(row_groups[row]))
        clusters = sorted(known.values(), key=lambda each: (each.group or 0, each.number))
        places = {each.number: at for at, each in enumerate(clusters)}
        labels = np.array([places.get(number, -1) for number in numbers.tolist()])[inverse]
        # A row that was moved into another group's cluster goes with that cluster.
        groups = np.array([*(each.group or 0 for each in clusters), 0])
        return clusters, labels, np.where(labels < 0, row_groups, groups[labels])

    def _fit(self, members: Ints, labels: Ints, clusters: list[KnownCluster]) -> Fit:
        """What the method would have given for one group, had it found these labels."""
        method, rows, k = self.method, self.rows, len(clusters)
        place, points = self._points(members)
        weights = np.ones(len(members)) if rows.weights is None else rows.weights[members]
        is_known = np.array([each.center is not None for each in clusters], dtype=bool)
        centers = np.zeros((len(points), k))
        if is_known.any():
            values = np.array([each.center for each in clusters if each.center], dtype=rows.compared().dtype)
            centers[:, is_known] = place.read(values, "lonlat", learn=values.dtype == object)

        space, scores, complete = place, None, rows.complete[members]
        if (attributes := rows.take(members).attributes) is not None and (labels[complete] >= 0).any():
            whole = {name: values[complete] for name, values in attributes.items()}
            # Allowing a cluster for each row stops attributes that an edit made constant from being refused.
            scores = Scores.fit(method, place, points[:, complete], weights[complete], whole, len(members))
            # A row that was labelled by hand may lack an attribute, and then counts as average in it.
            space, zeros = scores.space, [0.0] * scores.space.n_scores
            own = scores.scaler.encode(attributes)
            points = scores.space.join(
                points, np.nan_to_num(scores.donors.fill(points, own) if scores.donors else own)
            )
            z_scores = [each.scores if len(each.scores or ()) == len(zeros) else zeros for each in clusters]
            centers = scores.space.join(centers, np.array(z_scores, dtype=float).reshape(k, len(zeros)).T)
        are_medoids = isinstance(method, KMedoidsMethod) and not self.are_sites
        if len(lacking := np.flatnonzero(~is_known & np.isin(np.arange(k), labels))):
            power = 0 if are_medoids else method.power or 2
            centers[:, lacking] = _centers(space, points, weights, labels, lacking, power)

        fit = Fit(place, labels, centers, cluster_columns=self._cluster_columns(members, labels, clusters))
        if are_medoids:
            fit = replace(fit, center_rows=_medoid_rows(space, points, fit, members, clusters))
        elif self.are_sites:
            fit = replace(fit, center_rows=_center_rows(clusters))
        if self.row_columns.keys() - LASTING_COLUMNS and k:
            fit = replace(fit, row_columns=columns_beside(method, space, points, centers))
        if scores is None:
            return fit
        described = with_profiles(replace(fit, labels=labels[complete]), scores, weights[complete])
        return replace(described, labels=labels)

    def _points(self, members: Ints) -> tuple[Space, Floats]:
        """The rows as points. A table of costs isn't stored, so the rows' places stand in for it."""
        method, rows = self.method, self.rows
        if not method.by_table:
            some = members if len(members) else np.flatnonzero(rows.located)[:1]
            space, points = points_of(rows, method, some)
            return space, points[:, : len(members)]
        if rows.places is None:
            return Plane(1), np.zeros((1, len(members)))
        return (earth := earth_space("geodesic", method.ellipsoid)), earth.embed(*rows.places[members].T)

    def _cluster_columns(self, members: Ints, labels: Ints, clusters: list[KnownCluster]) -> Table:
        """The method's own columns, as far as they are known. Pieces are counted again where they can be."""
        columns, rule = _table([each.columns for each in clusters]), self.method.adjacency
        if self.method.finds_stops and (times := self.rows.take(members).times) is not None:
            known = np.array(columns.get("duration", [None] * len(clusters)), dtype=float)
            return {"duration": mend_durations(self.method, times, labels, known)}
        places, on_earth, shapes, _ = self.rows.footprints.take(members)
        if (
            "pieces" in columns
            or places is None
            or rule == "given"
            or not len(members)
            or self.method.tests_chance
        ):
            return columns
        from geocluster.algorithms.contiguity.pieces import find_pieces
        from geocluster.geometry.adjacency.graph import find_adjacency

        graph = find_adjacency(places, on_earth, shapes, rule).graph
        owners = find_pieces(graph, (labels + 1).astype(np.int32))[1]
        return {"pieces": np.bincount(owners, minlength=len(clusters) + 1)[1:], **columns}

    def _sites(self, clusters: list[KnownCluster], parts: list[Part]) -> CenterSites:
        existing = np.flatnonzero([each.existing for each in clusters])
        if not self.are_sites:
            return replace(CenterSites.of(self.rows, parts), existing=existing)
        places = None
        if self.method.by_table and any(each.center for each in clusters):
            places = Outcome(parts, np.empty(0, dtype=np.intp), {}).centers
        columns = _table([each.site for each in clusters])
        rejected = self.rejected, self.rejected_columns
        return CenterSites(existing, _center_rows(clusters), columns, True, places, *rejected)

    def _row_columns(self, outcome: Outcome) -> Table:
        """The stored columns, but for those that have been worked out again."""
        columns = {**outcome.row_columns, **self.row_columns}
        for name, new in outcome.row_columns.items():
            if name in self.row_columns and not (name == OWN_UNITS and self.keeps_costs):
                old = self.row_columns[name]
                if old.dtype.kind == new.dtype.kind == "f":
                    # A centre that went through text is off by rounding, which mustn't show in the layer.
                    is_same = np.isclose(old, new, rtol=1e-9, atol=_SAME_LENGTH_M * (name == METRES))
                    new = np.where(is_same, old, new)
                columns[name] = new
        return columns


def points_of(rows: LayerRows, method: Method, members: Ints) -> tuple[Space, Floats]:
    """The space that `method` measures in, and some located rows as its points."""
    order, any_rows = "lonlat" if rows.compares_places else None, method.centers_are_rows
    return read_points(rows.compared(members), method.metric, order, method.ellipsoid, any_rows=any_rows)


def _table(records: list[dict[str, Any]]) -> Table:
    names = dict.fromkeys(name for each in records for name in each)
    return {name: narrowed([each.get(name) for each in records]) for name in names}


def _center_rows(clusters: list[KnownCluster]) -> Ints:
    return np.array([-1 if each.row is None else each.row for each in clusters], dtype=np.intp)


def _centers(
    space: Space, points: Floats, weights: Floats, labels: Ints, clusters: Ints, power: int
) -> Floats:
    """The centres of `clusters` with the least Σ w·d^power, or their medoids for the power 0."""
    weights = member_weights(weights, labels)
    slots = np.where(weights > 0, labels + 1, 0).astype(np.int32)
    groups = Groups.of_clusters(slots, np.bincount(slots), clusters + 1)
    if power:
        return group_centers(space, points, weights, groups, power)
    single = KMedoidsMethod(1)
    samples = (
        Sample.of(single, space, points.take(rows, axis=1), weights[rows])
        for rows in np.split(groups.rows, groups.bounds[1:-1])
    )
    return np.column_stack([np.ravel(estimate(single, sample).centers) for sample in samples])  # type: ignore[arg-type]


def _medoid_rows(space: Space, points: Floats, fit: Fit, members: Ints, clusters: list[KnownCluster]) -> Ints:
    """Which member each medoid is now. Among rows at one place, the one that it was before is preferred."""
    assert fit.centers is not None
    own = np.flatnonzero(fit.labels >= 0)
    labels = fit.labels[own]
    lengths = space.lengths(points[:, own], fit.centers, labels)
    best = own[np.lexsort((members[own] != _center_rows(clusters)[labels], lengths, labels))]
    filled, firsts = np.unique(fit.labels[best], return_index=True)
    found = np.full(fit.n_clusters, -1)
    found[filled] = best[firsts]
    return np.where([each.row == -1 for each in clusters], -1, found)  # A fixed centre may be on no row.
