"""Open an input as the `LayerRows` that a method needs, or so that it compares with other rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.algorithms.current_plan import Pins
from geocluster.arrays import Floats
from geocluster.columns.values import without_codes
from geocluster.coordinates.crs import from_lonlat
from geocluster.coordinates.inputs import is_bare, is_path, refuse_partitioned
from geocluster.coordinates.tables.columns import find_column, list_names, matching_columns
from geocluster.coordinates.tables.locating import NoLocationsError
from geocluster.errors import ROWS, InputError, concerning, name_rows, option, prefixed
from geocluster.geometry.attributes.scores import missing_rows
from geocluster.geometry.metrics import is_geographic
from geocluster.geometry.weights import as_weights, read_weights
from geocluster.inputs.layer_rows import LayerRows
from geocluster.keywords import Reading
from geocluster.layers.arrow_tables import rereadable
from geocluster.layers.opening import open_layer, open_table
from geocluster.methods.base import Method
from geocluster.notices import notice


def open_rows(data: Any, reading: Reading, method: Method) -> LayerRows:
    """Open the input. A function as the metric gets places if the input has them, else plain numbers."""
    refuse_partitioned(data, "cluster()")
    metric = method.metric
    if method.by_table:
        return open_described(data, reading)
    if metric == "hamming" and method.centers_are_rows:
        return _open_categories(data, reading)
    if is_geographic(metric, data, reading.get("order")) and not (
        callable(metric) and reading.get("columns")
    ):
        return LayerRows(open_layer(data, **reading), reading)
    numbers = _open_numbers(data, reading)
    is_placed = callable(metric) and numbers.layer.crs is not None
    return LayerRows(open_layer(data, **reading), reading) if is_placed else numbers


def open_described(data: Any, reading: Reading) -> LayerRows:
    """Open rows that a table of costs describes. They needn't have places."""
    try:
        return LayerRows(open_layer(data, **reading), reading)
    except NoLocationsError:
        return LayerRows(open_table(data, locate=False, **reading), reading)


def with_parts(rows: LayerRows, data: Any, method: Method) -> LayerRows:
    """Read the attributes, times, loads and footprints that the method's options call for."""
    if rows.layer.join is not None and "together" in method.options():  # Rows with one code are one place.
        rows = replace(
            rows,
            pins=Pins(together=(np.unique(rows.layer.coordinates, axis=0, return_inverse=True)[1].ravel(),)),
        )
    parts = rows.with_parts(method, data, rows.layer.table, rows.layer.decimal_mark, rows.located)
    loads = parts.loads and {name: _zero_if_missing(rows, each, name) for name, each in parts.loads.items()}
    footprints = parts.footprints
    if method.uses_adjacency() and rows.compares_geometry:
        footprints = footprints.with_shapes(rows.layer.features, on_earth=False)
    elif method.uses_adjacency() and (
        rows.compares_places or (rows.places is not None and method.is_contiguous())
    ):
        footprints = footprints._replace(places=rows.places, on_earth=True, shapes=rows.shapes)
    if method.measures_shapes() and (rows.compares_places or rows.compares_geometry):
        parts = parts.with_outlines(rows.layer.features)
    return replace(parts, loads=loads, footprints=footprints, nodata=method.nodata)


def leave_out(rows: LayerRows, data: Any, names: Sequence[Any]) -> LayerRows:
    """Where nothing says which columns to compare, take all but those that have another use."""
    if rows.values is None or rows.reading.get("columns") or rows.compares_geometry:
        return rows
    spare = {found for name in names for found in matching_columns(rows.value_names, str(name))}
    if spare and (kept := [name for name in rows.value_names if name not in spare]):
        rows = _open_attributes_like(rows, data, {**rows.reading, "columns": kept})
    if is_path(data):
        notice(
            f"Rows are compared by {list_names(rows.value_names)}. To use others, set {option('columns')}."
        )
    return rows


def with_weights(rows: LayerRows, weight: Any) -> LayerRows:
    """Give each row a weight, from a column's name or from values. A row with no location needs none."""
    is_own = ~rows.layer.added_rows
    if weight is None:
        return rows if is_own.all() else replace(rows, weights=(is_own & rows.complete).astype(np.float64))
    if np.ndim(weight) > 0:
        values = np.zeros(len(rows))
        values[is_own] = without_codes(as_weights(weight, int(is_own.sum())), option("weight"), rows.nodata)
        return replace(rows, weights=read_weights(_zero_if_missing(rows, values, "weight"), len(rows)))
    name = find_column(rows.layer.column_names, weight)
    values = _zero_if_missing(rows, rows.quantities(name), name)
    with prefixed(f"In column {weight!r}", "weight"):
        return replace(rows, weights=read_weights(values, len(rows)), weight_name=name)


def notice_left_out(rows: LayerRows) -> None:
    """Count the rows that have no location, or that lack an attribute or a time."""
    if not rows.located.all():
        notice(f"No location, and so no cluster, in {name_rows(np.flatnonzero(~rows.located))}.")
    if len(lacking := np.flatnonzero(rows.located & ~rows.complete)):
        what = "No time" if rows.attributes is None else "An attribute is missing"
        what = f"A value{' or a time' * bool(rows.times)} is missing" if rows.tested else what
        notice(f"{what}, and so there is no cluster, in {name_rows(lacking)}.")
    if rows.fills_gaps and len(filled := np.flatnonzero(rows.complete & missing_rows(rows.attributes or {}))):
        notice(f"An attribute is missing, and is estimated from the nearest places, in {name_rows(filled)}.")
    if not rows.complete.any():
        raise InputError("No row can be clustered: each lacks a location, an attribute or a time.")


def open_alike(rows: LayerRows, data: Any, reading: Reading) -> LayerRows:
    """Open other rows, such as sites or new arrivals, with the same columns and CRS as `rows`."""
    if reading.get("boundaries") is not None:
        from geocluster.layers.boundaries import looked_up

        reading = looked_up(reading)
    if rows.values is None and rows.places is None:
        raise InputError("A fit from a matrix alone has no coordinates to compare other rows with.")
    if rows.values is None:
        return LayerRows(open_layer(data, **reading), reading)
    data = rereadable(data)
    by_name = not (reading.get("columns") or rows.layer.crs or is_bare(data))
    if by_name and set(rows.value_names) <= set(open_table(data, locate=False, **reading).column_names):
        reading = {**reading, "columns": rows.value_names}
    other = _open_attributes_like(rows, data, reading)
    if len(other.value_names) != len(rows.value_names):
        raise InputError(
            f"These rows have {len(other.value_names)} columns to compare, but the others have "
            f"{len(rows.value_names)}: {list_names(rows.value_names)}."
        )
    if rows.layer.crs is None or other.layer.crs in (None, rows.layer.crs) or other.places is None:
        return other
    x, y = from_lonlat(other.places[:, 0], other.places[:, 1], rows.layer.crs)
    return replace(other, values=np.column_stack([x, y]))


def open_sites(rows: LayerRows, sites: Any, keyword: str, *, allow_missing: bool = False) -> LayerRows:
    """Open the centres given for the option `keyword`, so that they compare with `rows`."""
    own = Reading(order=rows.reading.get("order"), keep_zeros=True)
    with concerning(keyword):
        if is_bare(sites):
            own["crs"] = rows.reading.get("crs")
        try:
            found = open_alike(rows, sites, own)
        except InputError:
            if is_bare(sites):
                raise
            # Only a layer that doesn't say where its rows are is read with the input's options.
            found = open_alike(rows, sites, {**rows.reading, "layer": None, "keep_zeros": True})
        if not (allow_missing or found.located.all()):
            raise InputError(f"there is no location in {ROWS}.", rows=np.flatnonzero(~found.located))
    return found


def _zero_if_missing(rows: LayerRows, values: Floats, name: str) -> Floats:
    """A row with no weight or load still gets a cluster. One that is left out adds to none."""
    missing = np.isnan(values)
    if (missing | ~rows.complete).all():
        raise InputError(f"{name!r} is missing in every row.")
    if len(listed := np.flatnonzero(missing & rows.complete & ~rows.layer.added_rows)):
        notice(f"{name!r} is missing, and so counts as 0, in {name_rows(listed)}.")
    return np.where(missing | ~rows.complete, 0, values)


def _open_attributes_like(rows: LayerRows, data: Any, reading: Reading) -> LayerRows:
    return (_open_numbers if rows.compares_numbers else _open_categories)(data, reading)


def _open_numbers(data: Any, reading: Reading) -> LayerRows:
    layer = open_layer(data, planar=True, **reading)
    return LayerRows(layer, reading, layer.coordinates, layer.axis_names)


def _open_categories(data: Any, reading: Reading) -> LayerRows:
    layer = open_table(data, **reading)
    if not (names := [*layer.compared_columns] or layer.column_names):
        raise InputError("The input has no columns of categories.")
    return LayerRows(
        layer, reading, np.column_stack([layer.values(name).astype(object) for name in names]), names
    )
