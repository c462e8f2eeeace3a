"""Clusters from the files that an earlier run wrote, with no fitting."""

from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.extras import Extras
from geocluster.arrays import Bools, Floats, Ints
from geocluster.clustering.grouping import read_grouping
from geocluster.clustering.opening import leave_out, open_rows, open_sites, with_weights
from geocluster.clustering.result.display import count
from geocluster.clustering.result.outcome import NAME, Outcome, Part, describe, mean_rows
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.result.stored import (
    Stored,
    columns_after,
    find_stored,
    read_labels,
    read_names,
    require_stored,
)
from geocluster.clustering.result.trilateration import find_edits, recover_centers
from geocluster.clustering.rows import Rows
from geocluster.coordinates.tables.columns import find_column
from geocluster.coordinates.tables.locating import is_category
from geocluster.errors import InputError, concerning, name_rows, option
from geocluster.geometry.metrics import read_points
from geocluster.geometry.space import Space
from geocluster.geometry.weights import aligned
from geocluster.keywords import Reading
from geocluster.layers import Layer
from geocluster.layers.arrow_tables import rereadable
from geocluster.methods import Method
from geocluster.notices import notice

_SAME_LENGTH_M = 1e-3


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
    centers = _centers_of(sites, labels, len(numbers), stored, space)[0]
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
    rows, space = with_stored_weights(rows, aligned(weight, source, "weights")), _space(rows, method)
    given, names = (
        read_names(rows.layer, stored.cluster) if is_text else (read_labels(rows.layer, stored.cluster), None)
    )
    is_null = rows.located & (given < 0 if is_text else np.isnan(rows.layer.numbers(stored.cluster)))
    sites, site_numbers = _given_centers(rows, centers, names)
    numbers, labels = _compact(np.concatenate([np.where(rows.located, given, -1), site_numbers]))
    labels, site_labels, k = labels[: len(rows)], labels[len(rows) :], len(numbers)
    found, changed = np.full((k, sites.shape[1]), np.nan), np.zeros(k, dtype=bool)
    found[site_labels] = sites
    if len(site_labels) < k:
        own, changed = _centers_of(rows, labels, k, None if is_text else stored, space)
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


def open_clustered(source: Any, reading: Reading, method: Method, column: str | None) -> tuple[Rows, Stored]:
    """Open a clustered layer. Its clusters say which rows were taken for places, those at (0, 0) too."""
    rows = open_rows(source, {**reading, "keep_zeros": True}, method)
    stored = require_stored(rows.layer, column)
    if rows.compares_places and not reading.get("keep_zeros"):
        placeholders = ~rows.compared().any(axis=1) & (read_names(rows.layer, stored.cluster)[0] < 0)
        places = np.where(placeholders[:, None], np.nan, rows.compared())
        rows = replace(rows, layer=replace(rows.layer, coordinates=places))
    return replace(rows, reading=reading), stored


def with_stored_weights(rows: Rows, weight: Any) -> Rows:
    """Weigh the rows. One that was added by hand may have no weight yet, and counts for nothing."""
    if not isinstance(weight, str):
        return with_weights(rows, weight)
    values = rows.layer.numbers(name := find_column(rows.layer.column_names, weight))
    if len(lacking := np.flatnonzero(np.isnan(values) & rows.complete)):
        notice(f"{name!r} is empty, and counts as 0, in {name_rows(lacking)}.")
    weighed = with_weights(replace(rows, extras=Extras()), np.where(np.isnan(values), 0, values))
    return replace(weighed, weight_name=name, extras=rows.extras)


def rebuilt(rows: Rows, outcome: Outcome, stored: list[str]) -> ClusterResult:
    """The result whose columns take the place of the layer's `stored` ones, the first of which has labels."""
    numbers = rows.layer.numbers(stored[0])
    result = ClusterResult.with_columns(replace(rows, layer=rows.layer.without(stored)), outcome, stored[0])
    if (
        ~rows.located & ~np.isnan(numbers)
    ).any():  # A row with no location keeps the label that it was given.
        labels = np.ma.masked_array(np.nan_to_num(numbers).astype(np.int64), np.isnan(numbers))
        result._rows = replace(result._rows, layer=result._rows.layer.with_values(result.column, labels))
    return result


def follow_names(
    layer: Layer, column: str | None, labels: Ints, numbers: Ints, known: list[str | None]
) -> list[str]:
    """Each cluster's name, after rows have carried their old names into other clusters.

    It keeps its `known` name while one of its rows has it. Otherwise it takes the commonest name among its
    rows that no other cluster has.
    """
    names = list(known)
    if column is not None:
        codes, texts = read_names(layer, column)
        named = (labels >= 0) & (codes >= 0)
        pairs, counts = np.unique(labels[named] * len(texts) + codes[named], return_counts=True)
        held = [divmod(int(pair), len(texts)) for pair in pairs[np.argsort(-counts, kind="stable")]]
        settled, taken = {cluster for cluster, code in held if texts[code] == known[cluster]}, set(known)
        for cluster, code in held:
            if cluster not in settled and texts[code] not in taken:
                names[cluster] = texts[code]
                settled.add(cluster)
                taken.add(texts[code])
    return [name or str(number) for name, number in zip(names, numbers, strict=True)]


def _agreed_names(rows: Rows, column: str, labels: Ints, changed: Bools) -> list[str | None]:
    """The name that all of a cluster's rows have, unless it has changed."""
    codes, texts = read_names(rows.layer, column)
    least, most = np.full(len(changed) + 1, len(texts)), np.full(len(changed) + 1, -1)
    np.minimum.at(least, labels, codes)
    np.maximum.at(most, labels, codes)
    agreed = (least == most)[:-1] & (most[:-1] >= 0) & ~changed
    return [texts[code] if is_agreed else None for code, is_agreed in zip(most, agreed, strict=False)]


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
    elif (own := _stored_numbers(sites, find_stored(sites.layer))) is not None:
        given = own
    else:
        given = np.arange(len(sites))
    return sites.compared()[given >= 0], given[given >= 0]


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


def _centers_of(
    rows: Rows, labels: Ints, k: int, stored: Stored | None, space: Space
) -> tuple[Floats, Bools]:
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
        found &= ~(edited := find_edits(space.ground, values, labels, lengths, centers, found))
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


def _group_column(centers: Layer) -> str | None:
    """A table of centres from `by=` has the group between its cluster numbers and their sizes."""
    names = centers.column_names
    after = names[names.index("cluster") + 1 :] if "cluster" in names else []
    return after[0] if after[1:3] == ["n", "weight"] else None
