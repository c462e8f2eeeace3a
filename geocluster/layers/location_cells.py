"""Keep the cells that a table's geometry was read from in step with that geometry."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from geocluster.arrays import Bools
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.geometry_cells import GEOJSON, WKB, WKT, geometry_encoding
from geocluster.coordinates.tables.locating import locate_in_table
from geocluster.coordinates.tables.text import is_text, matches
from geocluster.errors import InputError, name_rows
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.notices import notice
from geocluster.sphere.longitudes import wrap_longitudes

# A change of CRS and back moves a point by less than this, which is about a centimetre.
_SAME_DEGREES, _SAME_LENGTH = 1e-7, 1e-2
_ROUNDING = 1e-12  # Wrapping a longitude changes it by less than this.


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
        spelled = zip(names, _cells(features, contents.column(names[0]), len(names), order), strict=False)
        new = {name: _overlaid(contents.columns[name], each, moved) for name, each in spelled}
        contents = replace(contents, columns=contents.columns | new)
        # A column of hemispheres or of minutes may stand beside the new cells, and contradict them.
        if not agreeing_rows(contents, names, features, order, tolerance)[moved].all():
            return unlinked
        where, cells = name_rows(np.flatnonzero(moved)), " and ".join(map(repr, names))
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


def _cells(features: Features, old: pa.Array, n_columns: int, order: str | None) -> Iterator[pa.Array]:
    """Every row's geometry, spelled as the `old` cells are. Coordinates can spell only points."""
    if (encoding := geometry_encoding(old)) == GEOJSON:
        yield pa.array(shapely.to_geojson(features.shapes), pa.large_string())
    elif encoding == WKB:
        yield pa.array(shapely.to_wkb(features.shapes, hex=is_text(old)), old.type)
    elif encoding == WKT:
        texts = shapely.to_wkt(features.shapes, rounding_precision=-1)
        prefix = f"SRID={features.crs.to_epsg()};" if features.crs and matches(old, "^SRID=").any() else ""
        yield pa.array([text and prefix + text for text in texts], pa.large_string())
    elif features.xy is not None:
        axes = [pa.array(axis, from_pandas=True) for axis in features.xy]
        if n_columns == 2:
            yield from axes
        else:
            halves = [axis.cast(pa.string()) for axis in (axes[::-1] if order == "latlon" else axes)]
            yield pc.binary_join_element_wise(*halves, ", ")


def _overlaid(column: Column, cells: pa.Array, rows: Bools) -> Column:
    """`column`, with `cells` in some rows. Whole numbers become floats, to hold them."""
    common = column.values.type if is_text(column.values) else cells.type
    values = pc.if_else(rows, cells.cast(common), column.values.cast(common, safe=False))
    return replace(column, values=values, categories=None)
