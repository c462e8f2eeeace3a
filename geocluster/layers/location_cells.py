"""Keep the cells that a table's geometry was read from in step with that geometry."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geocluster.arrays import Bools, Floats
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import companions, list_names
from geocluster.coordinates.tables.geometry_cells import GEOJSON, WKB, WKT, geometry_encoding
from geocluster.coordinates.tables.locating import locate_in_table
from geocluster.coordinates.tables.split_angles import read_angles
from geocluster.coordinates.tables.text import is_text, matches, mostly_match, parse_angles
from geocluster.errors import InputError, name_rows
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.notices import notice
from geocluster.sphere.longitudes import wrap_longitudes

# A change of CRS and back moves a point by less than this, which is about a centimetre.
_SAME_DEGREES, _SAME_LENGTH = 1e-7, 1e-2
_ROUNDING = 1e-12  # Wrapping a longitude changes it by less than this.
_DECIMALS = {1: 11, 2: 9}  # So does rounding minutes, or seconds, to this many decimals.

_Cells = Iterator[tuple[str, pa.Array]]  # Each column's name comes with its new cells.


def follow_geometry(
    contents: Contents, names: tuple[str, ...], crs: CRS | None, *, kept: Bools | None = None
) -> Contents:
    """Rewrite the cells of `names`, which are in `crs`, for the rows whose geometry has moved away from them.

    `names` are x and y, or one column of pairs or of geometry. The rows `kept`, by default those with no
    geometry, are left alone. The result has `location_columns` only if these columns now place every row.
    """
    unlinked = replace(contents, location_columns=(), wkt_column=None)
    if contents.features is None or not names or not set(names) <= set(contents.columns):
        return unlinked
    features, tolerance = contents.features, _ROUNDING
    if crs is not None and features.crs is not None and not crs.equals(features.crs, ignore_axis_order=True):
        features, tolerance = _in_crs(features, crs), _SAME_DEGREES if crs.is_geographic else _SAME_LENGTH
    if kept is None:
        kept = ~np.asarray(features.wkb.is_valid())
    orders = ("latlon", "lonlat") if len(names) == 1 else (None,)
    agreements = {order: agreeing_rows(contents, names, features, order, tolerance) for order in orders}
    order = max(orders, key=lambda each: agreements[each].sum())
    if (moved := ~(agreements[order] | kept)).any():
        spelled = _cells(features, contents, names, order)
        new = {name: _overlaid(contents.columns[name], each, moved) for name, each in spelled}
        contents = replace(contents, columns=contents.columns | new)
        if not agreeing_rows(contents, names, features, order, tolerance)[moved].all():
            return unlinked
        where, cells = name_rows(np.flatnonzero(moved)), list_names([*new])
        notice(f"The geometry has moved in {where}, so the new place is written to {cells}.")
    # Coordinates can't hold a height that the geometry has gained.
    is_whole = set(features.type_codes) <= {1} or geometry_encoding(contents.column(names[0]))
    return replace(contents, location_columns=names if is_whole else ())


def agreeing_rows(
    table: Contents,
    names: tuple[str, ...],
    features: Features,
    order: str | None = None,
    tolerance: float = _ROUNDING,
) -> Bools:
    """Which rows the columns `names` place where `features` are, or leave unplaced as they do."""
    try:
        read = locate_in_table(table, order=order, lon=names[0], lat=names[-1], crs=features.crs).features
    except InputError:
        return np.zeros(len(table), bool)
    if read.xy is None or features.xy is None:
        absent = shapely.is_missing(read.shapes) & shapely.is_missing(features.shapes)
        return absent | shapely.equals_exact(read.shapes, features.shapes, tolerance)
    is_degrees = features.crs is not None and features.crs.is_geographic
    with np.errstate(invalid="ignore", over="ignore"):
        dx, dy = np.subtract(read.xy, features.xy)
        is_near = np.hypot(wrap_longitudes(dx) if is_degrees else dx, dy) <= tolerance
    return is_near | (np.isnan(read.xy).any(axis=0) & np.isnan(features.xy).any(axis=0))


def _in_crs(features: Features, crs: CRS) -> Features:
    import geopandas

    shapes = geopandas.GeoSeries(features.placed_only().shapes, crs=features.crs).to_crs(crs).to_numpy()
    return Features(crs, shapes=shapes)


def _cells(features: Features, table: Contents, names: tuple[str, ...], order: str | None) -> _Cells:
    """Every row's geometry, spelled as the `table` spells it. Coordinates can spell only points."""
    if (encoding := geometry_encoding(old := table.column(name := names[0]))) == GEOJSON:
        yield name, pa.array(shapely.to_geojson(features.shapes), pa.large_string())
    elif encoding == WKB:
        yield name, pa.array(shapely.to_wkb(features.shapes, hex=is_text(old)), old.type)
    elif encoding == WKT:
        texts = shapely.to_wkt(features.shapes, rounding_precision=-1)
        prefix = f"SRID={features.crs.to_epsg()};" if features.crs and matches(old, "^SRID=").any() else ""
        yield name, pa.array([text and prefix + text for text in texts], pa.large_string())
    elif features.xy is not None:
        axes = [pa.array(axis, from_pandas=True) for axis in features.xy]
        if len(names) == 1:
            halves = [axis.cast(pa.string()) for axis in (axes[::-1] if order == "latlon" else axes)]
            yield name, pc.binary_join_element_wise(*halves, ", ")
        elif features.crs is None or features.crs.is_geographic:
            yield from _angle_cells(features.xy[0], table, names[0], "lon")
            yield from _angle_cells(features.xy[1], table, names[1], "lat")
        else:
            yield from zip(names, axes, strict=True)


def _angle_cells(degrees: Floats, table: Contents, name: str, axis: str) -> _Cells:
    """The cells of column `name`, and of any minutes, seconds and hemisphere that it is read with."""
    beside, is_blank = companions(table.names, name, axis), np.isnan(degrees)
    written = parse_angles(table.column(name), name, axis, [])
    read = read_angles(table.names, table.column, name, axis, [])
    letters = table.column(beside["hemisphere"]) if "hemisphere" in beside else pa.nulls(0)
    if is_text(letters) and mostly_match(letters, r"(?i)^\s*([NSEW]|north|south|east|west)\s*$"):
        positive, negative = "NS" if axis == "lat" else "EW"
        yield beside["hemisphere"], pa.array(np.where(degrees < 0, negative, positive), mask=is_blank)
        degrees = degrees if (written * read > 0)[read < 0].any() else np.abs(degrees)
    elif (written * read < 0).any():  # The column's name says that it counts south or west.
        degrees = -degrees
    is_split = (np.abs(read) > np.abs(written)).any()
    parts = [beside[part] for part in ("minutes", "seconds") if is_split and part in beside]
    rest = np.abs(degrees) * 60 ** len(parts)
    rest = rest.round(_DECIMALS[len(parts)]) if parts else rest
    for part in reversed(parts):
        rest, sixtieths = np.divmod(rest, 60)
        yield part, pa.array(sixtieths.round(_DECIMALS[len(parts)]), mask=is_blank)
    cells = pa.array(np.copysign(rest, degrees), mask=is_blank)
    if (is_minus_zero := (rest == 0) & (degrees < 0)).any():  # A spreadsheet would drop a number's sign here.
        cells = pc.if_else(is_minus_zero, "-0°", cells.cast(pa.string()))
    yield name, cells


def _overlaid(column: Column, cells: pa.Array, rows: Bools) -> Column:
    """`column`, with `cells` in some rows. Whole numbers become floats, to hold them."""
    common = column.values.type if is_text(column.values) else cells.type
    values = pc.if_else(rows, cells.cast(common), column.values.cast(common, safe=False))
    return replace(column, values=values, categories=None)
