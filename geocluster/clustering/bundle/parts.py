"""The centres and sites of a bundle's clusters: as they were stored, or found again after an edit."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.algorithms.estimator import Fit, estimate
from geocluster.algorithms.fuzzy import share_points
from geocluster.algorithms.profiles import Scores
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Bools, Floats, Ints
from geocluster.clustering.bundle.record import Cluster, Record
from geocluster.clustering.grouping import spelling
from geocluster.clustering.result.outcome import Part
from geocluster.clustering.rows import Rows
from geocluster.clustering.sites import SiteList, Sites
from geocluster.coordinates.crs import WGS84
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.geometry.groups import Groups
from geocluster.geometry.measures import group_centers
from geocluster.geometry.metrics import earth_space, read_points
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Space
from geocluster.layers import Layer
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.methods import KMedoidsMethod, Method


@dataclass(frozen=True, eq=False)
class _StoredSites(Sites):
    """Sites whose layer holds only the chosen and the rejected. `first_rows` were their rows at the fit."""

    first_rows: Ints = field(kw_only=True)

    @property
    def candidate_rows(self) -> Ints:
        return self.first_rows[np.concatenate([each.members for each in self.lists])]


@dataclass(frozen=True, eq=False)
class Found:
    """A bundle's rows as they are now. `labels` are positions in `clusters`, some of which have `changed`."""

    record: Record
    method: Method
    rows: Rows
    clusters: list[Cluster]
    labels: Ints
    changed: Bools
    is_edited: bool
    labelled: Bools  # These rows are in a cluster, or are noise.

    def facts(self, name: str, clusters: Ints) -> list[Any]:
        """One fact of each of some clusters."""
        return [self.clusters[at].get(name) for at in clusters]

    @cached_property
    def sites(self) -> Rows:
        """A row for each cluster's site, with its own columns, and then one for each rejected candidate."""
        rejected = self.record["rejected"]
        own = [each["site"] for each in self.clusters] + [{}] * len(rejected)
        names = dict.fromkeys(name for each in own for name in each)
        columns = {name: Column.from_objects([each.get(name) for each in own]) for name in names}
        return Rows(Layer.holding(Contents(columns, len(own))), {})


def group_of_rows(record: Record, rows: Rows) -> Ints:
    """Each row's position among the groups. It is the first if the layer doesn't say."""
    if record["by"] is None or not matching_columns(rows.layer.column_names, record["by"]):
        return np.zeros(len(rows), dtype=np.intp)
    positions = {spelling(group["key"]): at for at, group in enumerate(record["groups"])}
    return np.array([positions.get(spelling(key), 0) for key in rows.layer.values(record["by"]).tolist()])


def restore_parts(found: Found) -> tuple[list[Part], Bools]:
    """A part for each group, and which clusters' centres were found again."""
    record, parts = found.record, []
    groups = np.array([each["group"] for each in found.clusters], dtype=np.intp)
    # A row that was moved into another group's cluster goes with that cluster.
    row_groups = np.where(
        found.labels < 0, group_of_rows(record, found.rows), np.append(groups, 0)[found.labels]
    )
    order = np.flatnonzero(found.labelled)
    order = order[np.argsort(row_groups[order], kind="stable")]
    sizes = np.bincount(row_groups[order], minlength=len(record["groups"]))
    stays = [each["existing"] or (record["has_sites"] and each["fingerprint"]) for each in found.clusters]
    moved = found.changed & ~np.array([*map(bool, stays)], dtype=bool)
    for at, (group, members) in enumerate(
        zip(record["groups"], np.split(order, sizes.cumsum()[:-1]), strict=True)
    ):
        clusters = np.flatnonzero(groups == at)
        if len(members) or len(clusters):
            fit = _fit(found, members, clusters, moved[clusters])
            fit = replace(fit, details={**fit.details, **({} if found.is_edited else group["claims"])})
            parts.append(Part(found.method, fit, members, group["key"]))
    return _with_sites(found, parts), moved


def _fit(found: Found, members: Ints, clusters: Ints, moved: Bools) -> Fit:
    method, rows, k = found.method, found.rows, len(clusters)
    labels = np.where(found.labels[members] < 0, -1, found.labels[members] - clusters[:1].sum())
    place, points = _points(found, members)
    weights = np.ones(len(members)) if rows.weights is None else rows.weights[members]
    stored, centers = found.facts("center", clusters), np.zeros((len(points), k))
    is_kept = ~moved & np.array([each is not None for each in stored], dtype=bool)
    if is_kept.any():
        values = np.array([stored[at] for at in np.flatnonzero(is_kept)], dtype=rows.compared().dtype)
        centers[:, is_kept] = place.read(values, "lonlat", learn=values.dtype == object)

    space, scores, complete = place, None, rows.complete[members]
    if (attributes := rows.extras.take(members).attributes) is not None and (labels[complete] >= 0).any():
        known = {name: values[complete] for name, values in attributes.items()}
        # The clusters exist already, so it is no fault if an edit has left nothing to tell them apart.
        scores = Scores.fit(method, place, points[:, complete], weights[complete], known, len(members))
        # A row that was labelled by hand may lack an attribute, and then counts as average in it.
        space, points = (
            scores.space,
            scores.space.join(points, np.nan_to_num(scores.scaler.encode(attributes))),
        )
        blank = [0.0] * scores.space.n_scores
        z_scores = [
            each if each and len(each) == len(blank) else blank for each in found.facts("scores", clusters)
        ]
        centers = scores.space.join(centers, np.reshape(z_scores, (k, len(blank))).T)
    are_medoids = not found.record["has_sites"] and isinstance(method, KMedoidsMethod)
    lacking = np.flatnonzero(~is_kept & (np.bincount(labels + 1, minlength=k + 1)[1:] > 0))
    if len(lacking):
        counted = weights if method.weighs_rows else np.ones(len(weights))
        centers[:, lacking] = _centers(
            space, points, counted, labels, lacking, 0 if are_medoids else method.power or 2
        )

    fit = Fit(place, labels, centers, cluster_columns=_pieces(found, members, labels, clusters))
    if are_medoids:
        first_rows = np.array(found.facts("row", clusters), dtype=np.intp)
        fit = replace(fit, center_rows=_medoid_rows(space, points, fit, members, first_rows, moved))
    if fuzziness := method.options().get("fuzziness"):
        fit = replace(fit, membership=share_points(space, points, centers, fuzziness)[0])
    if scores is None:
        return fit
    is_counted = labels[complete] >= 0
    scores = replace(scores, values=scores.values[:, is_counted], weights=scores.weights[is_counted])
    profiles = scores.profile(labels[complete][is_counted], centers)
    return replace(fit, centers=scores.space.split(centers)[0], profiles=profiles)


def _points(found: Found, members: Ints) -> tuple[Space, Floats]:
    """The rows as points. A table of costs isn't stored, so the rows' places stand in for it."""
    method, rows = found.method, found.rows
    some = members if len(members) else np.flatnonzero(rows.located)[:1]
    if method.metric != "precomputed":
        any_rows = method.matrix_of == "distances"
        order = "lonlat" if rows.compares_places else None
        space, points = read_points(
            rows.compared(some), method.metric, order, method.ellipsoid, any_rows=any_rows
        )
        return space, points[:, : len(members)]
    if rows.places is None:
        return Plane(1), np.zeros((1, len(members)))
    return (earth := earth_space("geodesic", method.ellipsoid)), earth.embed(*rows.places[members].T)


def _centers(
    space: Space, points: Floats, weights: Floats, labels: Ints, clusters: Ints, power: int
) -> Floats:
    """The centres of `clusters` with the least Σ w·d^power, or their medoids for the power 0."""
    slots = (labels + 1).astype(np.int32)
    weights = np.where(np.bincount(slots, weights)[slots] > 0, weights, 1)
    slots[weights == 0] = 0
    groups = Groups.of_clusters(slots, np.bincount(slots), clusters + 1)
    if power:
        return group_centers(space, points, weights, groups, power)
    single = KMedoidsMethod(1)
    samples = (
        Sample.of(single, space, points.take(rows, axis=1), weights[rows])
        for rows in np.split(groups.rows, groups.bounds[1:-1])
    )
    return np.column_stack([np.ravel(estimate(single, sample).centers) for sample in samples])  # type: ignore[arg-type]


def _medoid_rows(
    space: Space, points: Floats, fit: Fit, members: Ints, first_rows: Ints, moved: Bools
) -> Ints:
    """Which member each centre is, now that rows may have moved. Of several at one place, it is the same."""
    assert fit.centers is not None
    own = np.flatnonzero(fit.labels >= 0)
    labels = fit.labels[own]
    lengths = space.lengths(points[:, own], fit.centers, labels)
    best = own[np.lexsort((members[own] != first_rows[labels], lengths, labels))]
    filled, firsts = np.unique(fit.labels[best], return_index=True)
    found = np.full(fit.n_clusters, -1)
    found[filled] = best[firsts]
    return np.where((first_rows < 0) & ~moved, -1, found)


def _pieces(found: Found, members: Ints, labels: Ints, clusters: Ints) -> dict[str, Ints]:
    """How many pieces each cluster is in. After an edit they are counted again, unless a graph was given."""
    extras, rule = found.rows.extras.take(members), found.method.options().get("adjacency")
    if all(each["pieces"] is None for each in found.record["clusters"]):
        return {}
    if not found.is_edited:
        return {"pieces": np.array(found.facts("pieces", clusters), dtype=np.int64)}
    if extras.places is None or rule == "given" or not len(members):
        return {}
    from geocluster.algorithms.contiguity.pieces import find_pieces
    from geocluster.geometry.adjacency.graph import adjacency_of

    graph = adjacency_of(extras.places, extras.on_earth, extras.shapes, rule)
    owners = find_pieces(graph, (labels + 1).astype(np.int32))[1]
    return {"pieces": np.bincount(owners, minlength=len(clusters) + 1)[1:]}


def _with_sites(found: Found, parts: list[Part]) -> list[Part]:
    """Tell each part which of its centres are fixed and, if they were chosen, from which sites."""
    rows, rejected, k = found.sites, found.record["rejected"], len(found.clusters)
    has_sites = found.record["has_sites"]
    first_rows = np.array(
        [each["row"] if has_sites else -1 for each in found.clusters] + [-1] * len(rejected)
    )
    if (
        has_sites
        and found.rows.layer.crs is not None
        and any(each["center"] for each in found.record["clusters"])
    ):
        centers = np.vstack([part.fit.space.rows(part.fit.centers) for part in parts])  # type: ignore[arg-type]
        places = centers if found.method.metric == "precomputed" else found.rows.layer.to_lonlat(centers)
        coordinates = np.vstack([places, np.reshape(rejected, (-1, 2))])  # type: ignore[list-item]
        rows = replace(rows, layer=replace(rows.layer, coordinates=coordinates, planar=False, crs=WGS84))
    first, told = 0, []
    for part in parts:
        clusters, first = first + np.arange(part.fit.n_clusters), first + part.fit.n_clusters
        n_fixed = sum(found.facts("existing", clusters))
        part = replace(part, fixed=SiteList(rows, clusters[:n_fixed]) if n_fixed else None)
        if has_sites:
            others = SiteList(rows, np.append(clusters[n_fixed:], k + np.arange(len(rejected))))
            center_rows = (np.arange(len(clusters)) - n_fixed).clip(-1)
            sites = _StoredSites(part.fixed, others, first_rows=first_rows)
            part = replace(part, sites=sites, fit=replace(part.fit, center_rows=center_rows))
        told.append(part)
    return told
