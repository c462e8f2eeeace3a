"""Make a result again from a record and its layer of clusters, which may have been edited since."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from pyproj import Geod

from geocluster.arrays import Bools, Ints
from geocluster.clustering.bundle.fingerprints import are_among, hash_clusters, hash_trips
from geocluster.clustering.bundle.parts import Found, group_of_rows, restore_parts
from geocluster.clustering.bundle.record import AGGREGATIONS, UNSTORED_OPTIONS, Cluster, Record
from geocluster.clustering.bundle.stored_rows import (
    follow_names,
    open_clustered,
    rebuilt,
    with_stored_weights,
)
from geocluster.clustering.call import Call
from geocluster.clustering.costing import Costs
from geocluster.clustering.opening import with_extras
from geocluster.clustering.result.outcome import NAME, describe
from geocluster.clustering.result.result import ClusterResult
from geocluster.clustering.result.stored import read_labels
from geocluster.clustering.result.totals import METRES, OWN_UNITS
from geocluster.clustering.rows import Rows
from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import InputError
from geocluster.methods import METHODS, Method
from geocluster.notices import notice

_NEW_CLUSTER = dict.fromkeys(Cluster.__annotations__) | {
    "existing": False,
    "site": {},
    "row": -1,
    "fingerprint": "",
}


def restore(source: Any, record: Record, layer: str | None = None) -> ClusterResult:
    """The result that `record` describes, for the rows of `source` as they are now."""
    method = _method(record)
    rows = _rows(source, record, method, layer)
    columns = {kind: name for kind, name in record["columns"].items() if name in rows.layer.column_names} | {
        "cluster": record["columns"]["cluster"]
    }
    kept = {kind: rows.layer.numbers(name) for kind, name in columns.items() if kind != NAME}
    given = np.where(rows.located, read_labels(rows.layer, columns["cluster"]), -1)
    if np.isnan(kept["cluster"][rows.located]).all():
        raise InputError(f"Column {columns['cluster']!r} is empty, so there are no clusters to load.")
    if rows.weights is not None:  # As in a fit, a row that was left out has no weight.
        rows = replace(rows, weights=rows.weights * (rows.complete | (given >= 0)))
    has_costs = record["trips"] is not None
    trips = hash_trips(rows, rows.layer.features, kept["cluster"], kept.get(OWN_UNITS) if has_costs else None)

    clusters, labels = _clusters(record, rows, given)
    fingerprints, whole = hash_clusters(rows, trips, labels, len(clusters))
    changed = np.array([each["fingerprint"] for each in clusters]) != np.array(fingerprints, dtype=str)
    is_edited, is_null = whole != record["fingerprint"], rows.located & np.isnan(kept["cluster"])
    found = Found(record, method, rows, clusters, labels, changed, is_edited, rows.located & ~is_null)
    parts, moved = restore_parts(found)
    is_as_fitted = are_among(trips, record["trips"] or "")
    if record["has_sites"]:
        costs = kept.get(OWN_UNITS, np.full(len(rows), np.nan))
        parts = [replace(part, costs=costs[part.members]) for part in parts]
    unit = record["cost_unit"]
    outcome = describe(rows, parts, record["by"], None if unit is None else Costs(unit=unit))

    is_stale = (labels >= 0) & (~is_as_fitted | np.append(moved, False)[labels])
    measures = {}
    for kind in (each for each in record["columns"] if each not in ("cluster", NAME)):
        old = kept.get(kind, np.full(len(rows), np.nan))
        if has_costs and kind != METRES:
            measures[kind] = np.where(is_stale | (labels < 0), np.nan, old)
        else:  # A centre that went through text is off by rounding, which mustn't show in the layer.
            new = outcome.measures.get(kind, np.full(len(rows), np.nan))
            measures[kind] = np.where(np.isclose(old, new, rtol=1e-9, atol=1e-6 * (kind == METRES)), old, new)
    left_out = {
        "missing values": is_null & ~rows.complete,
        "no route": is_null & rows.complete & is_as_fitted & ("no route" in record["left_out"]),
    }
    left_out["no label"] = is_null & ~left_out["missing values"] & ~left_out["no route"]
    numbers, names = np.array([each["number"] for each in clusters], dtype=np.int64), None
    if NAME in record["columns"]:
        known = [each["name"] for each in clusters]
        names = follow_names(rows.layer, columns.get(NAME), labels, numbers, known)
    outcome = replace(
        outcome,
        measures=measures,
        numbers=None if np.array_equal(numbers, np.arange(len(numbers))) else numbers,
        left_out={why: each for why, each in left_out.items() if each.any()},
        names=names,
        colors=_colors([each["color"] for each in clusters]),
        stats={
            name: [way for way in ways if way in AGGREGATIONS]
            for name, ways in record["stats"].items()
            if matching_columns(rows.layer.column_names, name)
        },
        call=None if record["source"] is None else Call(record["source"], record["call"]),
        keeps_costs=has_costs,
        edited=is_edited or record["edited"],
    )
    if is_edited:
        _notice_edits(record, numbers, changed, int(is_stale.sum()) * (has_costs and OWN_UNITS in measures))
    return rebuilt(rows, outcome, [*columns.values()])


def _method(record: Record) -> Method:
    """No option that could name a file is taken, and none of these is ever opened."""
    options = {name: value for name, value in record["options"].items() if name not in UNSTORED_OPTIONS}
    semi_major_m, flattening = record["ellipsoid"]
    row = Method if record["method"] is None else METHODS[record["method"]]
    return row(**options, ellipsoid=Geod(a=semi_major_m, f=flattening))


def _rows(source: Any, record: Record, method: Method, layer: str | None) -> Rows:
    reading: Any = {name: record["reading"].get(name) for name in ("lat", "lon", "crs")} | {"layer": layer}
    if record["compared"] and not record["compares_geometry"]:
        reading["columns"] = record["compared"]
    rows = open_clustered(source, reading, method, record["columns"]["cluster"])[0]
    rows = with_extras(replace(rows, reading={}, value_names=record["compared"]), source, method)
    if (extras := rows.extras).amounts is not None:
        rows = replace(rows, extras=replace(extras, amounts=np.nan_to_num(extras.amounts)))
    return with_stored_weights(rows, record["weight"])


def _clusters(record: Record, rows: Rows, given: Ints) -> tuple[list[Any], Ints]:
    """The clusters that there are now, group by group, and each row's position among them.

    One that has lost all its rows goes, unless its site is fixed or it never had any.
    """
    numbers, first_rows = np.unique(given, return_index=True)
    firsts = {number: row for number, row in zip(numbers.tolist(), first_rows, strict=True) if number >= 0}
    clusters: dict[int, Any] = {
        each["number"]: each
        for each in record["clusters"]
        if each["number"] in firsts or each["existing"] or not int(each["fingerprint"], 16)
    }
    groups = group_of_rows(record, rows)
    for number in firsts.keys() - clusters.keys():
        clusters[number] = _NEW_CLUSTER | {"number": number, "group": int(groups[firsts[number]])}
    ordered = sorted(
        clusters.values(), key=lambda each: (each["group"], not each["existing"], each["number"])
    )
    positions = {each["number"]: at for at, each in enumerate(ordered)}
    return ordered, np.array([positions.get(each, -1) for each in numbers])[np.searchsorted(numbers, given)]


def _colors(kept: list[str | None]) -> list[str] | None:
    """The stored colours. Each new cluster takes the one that is least in use."""
    if all(kept) or not any(kept):
        return [each for each in kept if each] or None
    from geocluster.maps.colors import PALETTE

    uses = Counter(kept)
    colors = []
    for color in kept:
        colors.append(color or min(PALETTE, key=uses.__getitem__))
        uses[colors[-1]] += color is None
    return colors


def _notice_edits(record: Record, numbers: Ints, changed: Bools, n_without_cost: int) -> None:
    gone = sorted({each["number"] for each in record["clusters"]} - {*numbers.tolist()})
    told = {"Changed or new": numbers[changed].tolist(), "Gone": gone}
    message = "The rows were edited after the fit, and the result follows them."
    message += "".join(f" {what}: {list_names([*map(str, each)])}." for what, each in told.items() if each)
    if claims := [*record["groups"][0]["claims"]]:
        message += f" These no longer hold, and are dropped: {', '.join(claims)}."
    if n_without_cost:
        message += f" Rows whose cost to their centre is now unknown: {n_without_cost:,}."
    notice(message)
