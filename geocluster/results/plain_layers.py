"""Clusters from a layer that has no record of its fit: a clustered layer, or a file of centres."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from geocluster.algorithms.rows import is_category
from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, concerning, option
from geocluster.geometry.weights import aligned
from geocluster.inputs.grouping import read_grouping
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.opening import leave_out, open_sites, with_weights
from geocluster.keywords import Reading
from geocluster.layers import Layer
from geocluster.layers.arrow_tables import rereadable
from geocluster.methods.base import Method
from geocluster.notices import notice
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.columns import blanked
from geocluster.results.display import count
from geocluster.results.labelling import KnownCluster, KnownGroup, Labelling, points_of
from geocluster.results.outcome import NAME, Outcome, mean_rows
from geocluster.results.stored import (
    Stored,
    columns_after,
    find_stored,
    open_clustered,
    read_names,
    read_numbers,
)
from geocluster.results.totals import METRES, OWN_UNITS
from geocluster.results.trilateration import find_edits, number_places, recover_centers


def read_clustered(
    source: Any, reading: Reading, method: Method, column: str | None, centers: Any, weight: Any
) -> ClusterMap:
    """The clusters of a plain layer. `centers` is the layer of its centres, if there is one."""
    rows, stored = open_clustered(source := rereadable(source), reading, method, column)
    is_text = is_category(rows.layer.table, stored.cluster) and not _are_numbers(rows.layer, stored.cluster)
    ours = {} if is_text else columns_after(rows.layer, stored)
    rows = leave_out(rows, source, [stored.cluster, *ours.values(), *[weight] * isinstance(weight, str)])
    rows = with_weights(replace(rows, nodata=method.nodata), aligned(weight, source, "weights"))
    if is_text:
        codes, names = read_names(rows.layer, stored.cluster)
        numbers = np.where(codes < 0, np.nan, codes)
    else:
        numbers, names = read_numbers(rows.layer, stored.cluster), None
    given = {} if centers is None else _given_centers(rows, centers, names)
    known, is_edited = _known_clusters(
        rows, method, numbers, None if is_text else stored, given, ours.get(NAME)
    )
    if names is not None:
        known = [structs.replace(each, name=names[each.number]) for each in known]
    # The layer doesn't say how its other columns were worked out, so an edited cluster loses them.
    columns = {
        kind: blanked(rows.layer.numbers(name), is_edited & (kind != METRES))
        for kind, name in ours.items()
        if kind != NAME
    }
    keeps_costs = OWN_UNITS in ours and rows.compares_places and method.metric in ("geodesic", "haversine")
    labelling = Labelling(rows, method, numbers, known, row_columns=columns, keeps_costs=keeps_costs)
    outcome = replace(labelling, name_column=ours.get(NAME)).outcome()
    if is_text:
        return ClusterMap.with_columns(rows, outcome, "cluster")
    # A shapefile cuts names short, so each column but the first is named afresh.
    rows = replace(rows, layer=rows.layer.without([*ours.values()]))
    return ClusterMap.in_place_of(rows, outcome, {"cluster": stored.cluster})


def read_centers(rows: LayerRows, path: Any, method: Method, by: str | None) -> tuple[LayerRows, Outcome]:
    """The clusters to assign `rows` to: centres, territories, any layer of sites, or a clustered layer."""
    sites = open_sites(rows, path, "to", allow_missing=True)
    if (numbers := _own_numbers(sites, stored := find_stored(sites.layer))) is None:
        notice("The centres have no cluster numbers of their own, so each is numbered by its row, from 0.")
        numbers = np.arange(len(sites), dtype=np.float64)
    known = _known_clusters(sites, method, numbers, stored, {}, None)[0]
    if stored is not None and len(known) < np.count_nonzero(sites.located & (numbers >= 0)):
        notice(f"That is a clustered layer, so rows go to its {len(known):,} clusters.")
    if not (by := by or _group_column(sites.layer)):
        return sites, Labelling(sites, method, numbers, known).outcome()
    # A cluster with rows in several groups is open to each of them, so each group gets a copy of it.
    grouping, centers = read_grouping(sites, by), {each.number: each.center for each in known}
    copies, originals, positions = list[KnownCluster](), list[int](), numbers.copy()
    for group, members in enumerate(grouping.members):
        members = members[numbers[members] >= 0]
        own, inverse = np.unique(numbers[members].astype(np.int64), return_inverse=True)
        positions[members] = len(copies) + inverse
        copies += [KnownCluster(len(copies) + at, group, center=centers[each]) for at, each in enumerate(own)]
        originals += own.tolist()
    groups = [KnownGroup(key) for key in grouping.keys]
    outcome = Labelling(sites, method, positions, copies, by, groups).outcome()
    return sites, replace(outcome, numbers=np.array(originals, dtype=np.int64))


def _known_clusters(
    rows: LayerRows,
    method: Method,
    numbers: Floats,
    stored: Stored | None,
    given: dict[int, list[float]],
    name_column: str | None,
) -> tuple[list[KnownCluster], Bools]:
    """What the layer tells of each cluster's centre and name, and which rows are in edited clusters."""
    in_use = np.unique(numbers[is_member := rows.located & (numbers >= 0)]).astype(np.int64)
    labels, k = np.where(is_member, np.searchsorted(in_use, numbers), -1), len(in_use)
    centers, found, edited = _stored_centers(rows, method, labels, k, stored)
    known = {number: KnownCluster(number, center=center) for number, center in given.items()}
    for number, center, is_found in zip(in_use.tolist(), centers.tolist(), found, strict=True):
        known.setdefault(number, KnownCluster(number, center=center if is_found else None))
    n_lacking = sum(each.center is None for each in known.values())
    if n_lacking and stored is not None:
        cause = "The layer doesn't tell where the centres were"
        if found.any() or edited.any():
            cause = f"The stored distances don't fit {count(n_lacking, 'cluster')}, as after an edit"
        notice(f"{cause}, so the mean stands in. If you have the centres, set {option('centers')}.")
    if name_column is not None:
        codes, texts = read_names(rows.layer, name_column)
        codes, is_pure = _common_codes(codes, labels, k)
        for at in np.flatnonzero(is_pure & ~edited & (codes >= 0)):
            known[in_use[at]].name = texts[codes[at]]
    return [*known.values()], np.append(edited, False)[labels]


def _stored_centers(
    rows: LayerRows, method: Method, labels: Ints, k: int, stored: Stored | None
) -> tuple[Floats, Bools, Bools]:
    """The centres that the layer holds or points to, which of them were found, and which were edited."""
    values, names, none = rows.compared(), rows.layer.column_names, np.zeros(k, dtype=bool)
    if k == np.count_nonzero(labels >= 0):  # Each row is a centre, or a territory that lists its centre.
        if rows.compares_places and "area_km2" in names and {"lat", "lon"} <= {*names}:
            values = np.column_stack([rows.layer.numbers("lon"), rows.layer.numbers("lat")])
        return values[np.argsort(labels)[len(labels) - k :]], ~none, none
    space = points_of(rows, method, np.flatnonzero(rows.located))[0]
    if stored is None or stored.distance is None or not space.follows_chords:
        return np.zeros((k, 0)), none, none
    lengths, means = rows.layer.numbers(stored.distance), mean_rows(space, values, labels, k)
    centers, found = recover_centers(space.builtin, values, labels, lengths, means)
    edited = find_edits(space.builtin, values, labels, lengths, centers, found)
    places = np.arange(k, 2 * k)
    places[found] = number_places(space.builtin, centers[found], lengths)
    edited |= _were_split(rows.layer, stored.cluster, labels, places)
    return centers, found & ~edited, edited


def _were_split(layer: Layer, column: str, labels: Ints, places: Ints) -> Bools:
    """Which clusters share their centre's place, as the halves of one do. Groups may share a site."""
    shared, names = np.bincount(places)[places] > 1, layer.column_names
    for name in names[: names.index(column)] if shared.any() else ():
        with suppress(InputError):  # A column of lists can't be one of groups.
            codes, is_pure = _common_codes(read_names(layer, name)[0], labels, len(places))
            if is_pure.all() and len({*zip(places, codes, strict=True)}) == len(places):
                return np.zeros_like(shared)
    return shared


def _common_codes(codes: Ints, labels: Ints, k: int) -> tuple[Ints, Bools]:
    """The code of one row of each cluster, and whether all its rows have that one."""
    some = np.full(k + 1, -1)
    some[labels] = codes
    return some[:k], np.bincount(labels + 1, codes != some[labels], k + 1)[1:] == 0


def _given_centers(rows: LayerRows, centers: Any, names: list[str] | None) -> dict[int, list[float]]:
    """The place of each given centre, by its cluster. It is matched by name, by number or else by row."""
    sites = open_sites(rows, centers, "centers", allow_missing=True)
    if names is not None:
        with concerning("centers"):
            codes, texts = read_names(sites.layer, "name")
        positions = {name: at for at, name in enumerate(names)}
        numbers = np.array([*(positions.get(text, -1) for text in texts), -1])[codes]
    elif (numbers := _own_numbers(sites, find_stored(sites.layer))) is None:
        numbers = np.arange(len(sites))
    listed = sites.located & (numbers >= 0)
    return dict(zip(map(int, numbers[listed]), sites.compared()[listed].tolist(), strict=True))


def _own_numbers(sites: LayerRows, stored: Stored | None) -> Any:
    """The sites' cluster numbers, or None. A column of the user's that only shares the name isn't that."""
    with suppress(InputError):
        if stored is not None:
            numbers = read_numbers(sites.layer, stored.cluster)
            are_distinct = len(np.unique(numbers[numbers >= 0])) == len(numbers)
            return numbers if are_distinct or stored.distance is not None else None
    return None


def _are_numbers(layer: Layer, column: str) -> bool:
    """Whether a column of categories holds cluster numbers."""
    return {type(each) for each in {*layer.values(column).tolist()} - {None}} <= {int}


def _group_column(centers: Layer) -> str | None:
    """A table of centres from `by=` has the group between its cluster numbers and their sizes."""
    names = centers.column_names
    after = names[names.index("cluster") + 1 :] if "cluster" in names else []
    return after[0] if after[1:3] == ["n", "weight"] and after[0] != "area_km2" else None
