"""Make clusters again from a record and its layer of rows, which may have been edited since."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import UNSET, structs
from pyproj import Geod

from geocluster.algorithms.rows import read_attributes
from geocluster.arrays import Bools
from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import InputError
from geocluster.inputs.call import Call
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.opening import with_parts, with_weights
from geocluster.layers import Layer
from geocluster.layers.contents import Join
from geocluster.methods import METHODS
from geocluster.methods.base import Method
from geocluster.notices import notice
from geocluster.results.bundle.fingerprints import NO_ROWS, are_among, hash_clusters, hash_rows
from geocluster.results.bundle.record import AGGREGATIONS, UNSTORED_OPTIONS, Record, StoredCluster
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.columns import blanked, placed
from geocluster.results.labelling import KnownCluster, KnownGroup, Labelling
from geocluster.results.outcome import LASTING_COLUMNS, NAME, NO_ROUTE
from geocluster.results.stored import open_clustered, read_numbers
from geocluster.results.totals import METRES, OWN_UNITS


def restore(
    source: Any, record: Record, layer: str | None = None, *, hashes_costs: bool = True
) -> ClusterMap:
    """The clusters that `record` describes, for the rows of `source` as they are now."""
    rows, method = _open(source, record, layer)
    columns = {kind: name for kind, name in record.columns.items() if name in rows.layer.column_names}
    numbers = read_numbers(rows.layer, record.columns["cluster"])
    if np.isnan(numbers[rows.located]).all():
        raise InputError(f"Column {columns['cluster']!r} is empty, so there are no clusters to load.")
    kept = {
        kind: _stored_column(rows.layer, kind, columns.get(kind))
        for kind in record.columns
        if kind not in ("cluster", NAME)
    }
    keeps_costs = record.trips is not None if record.keeps_costs is None else record.keeps_costs
    costs = kept.get(OWN_UNITS) if keeps_costs else None
    hashes = hash_rows(rows, rows.layer.features, numbers, costs if hashes_costs else None)
    fingerprints, whole = hash_clusters(rows, hashes, numbers)
    is_edited, is_as_fitted = whole != record.fingerprint, are_among(hashes, record.trips or "")

    # A cluster that has lost all its rows goes, unless its site is fixed or it never had any.
    known = [
        _still_known(each, fingerprints.get(each.number, NO_ROWS), record.has_sites, is_edited)
        for each in record.clusters
        if each.number in fingerprints or each.existing or each.fingerprint == NO_ROWS
    ]
    kept |= {kind: blanked(kept[kind], ~is_as_fitted) for kind in kept.keys() - LASTING_COLUMNS}
    if costs is not None:  # A cost holds only while both the row and its centre are where they were.
        old = {each.number: each.center for each in record.clusters}
        unmoved = [each.number for each in known if each.center == old[each.number]]
        kept[OWN_UNITS] = blanked(costs, ~(is_as_fitted & np.isin(numbers, unmoved)))
    outcome = Labelling(
        rows,
        method,
        numbers,
        known,
        by=record.by,
        groups=[KnownGroup(each.key) for each in record.groups] if is_edited else record.groups,
        row_columns=kept,
        keeps_costs=keeps_costs,
        name_column=columns.get(NAME),
        has_no_route=is_as_fitted & (NO_ROUTE in record.left_out),
        are_sites=record.has_sites,
        rejected=np.array(record.rejected) if record.rejected else None,
        rejected_columns={name: np.array(each, dtype=object) for name, each in record.rejected_names.items()},
        costs=_costs(record.cost_unit),
    ).outcome()
    outcome = replace(
        outcome,
        row_columns={kind: outcome.row_columns[kind] for kind in kept},
        stats={
            name: [way for way in ways if way in AGGREGATIONS]
            for name, ways in record.stats.items()
            if matching_columns(rows.layer.column_names, name)
        },
        call=None if record.source is None else Call(record.source, record.call),
        words=record.words,
        ids=(*record.ids,),
        earlier_names=dict(record.earlier_names),
        edited=is_edited or record.edited,
        is_early=record.nodata is UNSET,
    )
    if is_edited:
        has_no_cost = None if costs is None else np.isnan(kept[OWN_UNITS]) & (outcome.labels >= 0)
        _notice_edits(record, fingerprints, outcome.cluster_numbers.tolist(), has_no_cost)
    return ClusterMap.in_place_of(rows, outcome, columns)


def _open(source: Any, record: Record, layer: str | None) -> tuple[LayerRows, Method]:
    """Read the rows as the fit did. No option that could name a file is taken, so none is ever opened."""
    options = {name: value for name, value in record.options.items() if name not in UNSTORED_OPTIONS}
    # Release 0.2.0 knew no no-data codes and took any date for a time, and its rows must read as they did.
    is_early, (semi_major_m, flattening) = record.nodata is UNSET, record.ellipsoid
    kind = Method if record.method is None else METHODS[record.method]
    method = kind(
        **options, nodata=False if is_early else record.nodata, ellipsoid=Geod(a=semi_major_m, f=flattening)
    )
    reading: Any = {name: record.reading.get(name) for name in ("lat", "lon", "crs")} | {"layer": layer}
    if record.compared and not record.compares_geometry:
        reading["columns"] = record.compared
    rows = open_clustered(source, reading, method, record.columns["cluster"])[0]
    if record.location_columns:
        rows = replace(rows, layer=rows.layer.placed_by(record.location_columns))
    if record.join:
        rows = replace(rows, layer=rows.layer.joined_by(Join(*record.join)))
    categories = [name for name in record.categories if name in rows.layer.column_names]
    rows = replace(
        rows, layer=rows.layer.with_categories(categories), reading={}, value_names=record.compared
    )
    try:
        rows = with_parts(
            rows, source, method.with_options(eps_time=None) if is_early and method.time else method
        )
    except InputError as error:
        if not (is_early and "time" in options):
            raise
        notice(f"The clusters have no start or end, since their times can't be read. {error}")
        rows = with_parts(rows, source, method := method.with_options(time=None, eps_time=None))
    if is_early and (names := method.attribute_names()):
        attributes = read_attributes(rows.layer.table, names, rows.layer.decimal_mark, False)
        rows = replace(rows, attributes=attributes)
    is_null = rows.located & np.isnan(rows.layer.numbers(record.columns["cluster"]))
    if "covers others" in record.left_out:
        covers = np.isin(np.arange(len(rows)), rows.footprints.covering(np.flatnonzero(rows.complete)))
        rows = replace(rows, covers_others=covers & is_null)
    if record.weight is None:
        return rows, method
    # As in a fit, a row that was left out has no weight, unless it has since been labelled by hand.
    weighed = with_weights(replace(rows, attributes=None, times=None, covers_others=None), record.weight)
    assert weighed.weights is not None
    weights = weighed.weights * (rows.complete | ~is_null)
    return replace(rows, weights=weights, weight_name=weighed.weight_name), method


def _stored_column(layer: Layer, kind: str, name: str | None) -> np.ndarray:
    """One of our columns with the type that it had, or an empty one if it was deleted."""
    if name is None or kind in (METRES, OWN_UNITS):
        return np.full(len(layer), np.nan) if name is None else layer.numbers(name)
    values = layer.values(name)
    is_filled = values != None  # noqa: E711
    return placed(len(layer), [(is_filled, {name: np.array(values[is_filled].tolist())})])[name]


def _still_known(stored: StoredCluster, fingerprint: str, are_sites: bool, is_edited: bool) -> KnownCluster:
    """What is still true of a cluster whose rows now have `fingerprint`. Any edit can change its pieces."""
    if fingerprint == stored.fingerprint:
        pieces = {} if is_edited or stored.pieces is None else {"pieces": stored.pieces}
        return structs.replace(stored, columns=pieces | stored.columns)
    emptied = structs.replace(stored, columns=dict.fromkeys(stored.columns))
    return emptied if stored.existing or are_sites else structs.replace(emptied, center=None, row=None)


def _costs(unit: str | None) -> Any:
    if unit is None:
        return None
    from geocluster.inputs.costing import Costs  # It loads much of SciPy.

    return Costs(unit=unit)


def _notice_edits(
    record: Record, fingerprints: dict[int, str], numbers: list[int], has_no_cost: Bools | None
) -> None:
    old = {each.number: each.fingerprint for each in record.clusters}
    changed = [number for number in numbers if fingerprints.get(number, NO_ROWS) != old.get(number)]
    told = {"Changed or new": changed, "Gone": sorted(old.keys() - {*numbers})}
    message = "The rows were edited after the fit, and the result follows them."
    message += "".join(f" {what}: {list_names([*map(str, each)])}." for what, each in told.items() if each)
    if dropped := [*record.groups[0].quality]:
        message += f" These no longer hold, and are dropped: {', '.join(dropped)}."
    if has_no_cost is not None and has_no_cost.any():
        message += f" Rows whose cost to their centre is now unknown: {has_no_cost.sum():,}."
    notice(message)
