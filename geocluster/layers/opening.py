"""Turn whatever the user passes into a `Layer`, and find where its rows are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from geocluster.arrays import Floats
from geocluster.errors import InputError, name_rows, option
from geocluster.geometry.columns import coordinate_pairs, find_column, list_names
from geocluster.geometry.coordinates import refuse_partitioned
from geocluster.geometry.crs import WGS84, is_wgs84, read_crs
from geocluster.geometry.degrees import check_degrees, check_order
from geocluster.geometry.features import Features
from geocluster.geometry.tables import (
    Columns,
    FrameColumns,
    NoLocationsError,
    locate_in_table,
    numeric_columns,
)
from geocluster.geometry.text import parse_numbers
from geocluster.layers.contents import Contents, Request
from geocluster.layers.habits import refuse_totals_row, settle_decimal_mark
from geocluster.layers.layer import Layer
from geocluster.layers.loading import load
from geocluster.notices import notice
from geocluster.sphere.longitudes import wrap_longitudes


def open_layer(
    data: Any,
    *,
    order: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    crs: Any = None,
    layer: str | None = None,
    encoding: str | None = None,
    planar: bool = False,
    columns: Sequence[str] | None = None,
    keep_zeros: bool = False,
) -> Layer:
    """Open a path, GeoDataFrame, GeoSeries, DataFrame or array. `data` is never changed.

    With `planar`, coordinates aren't converted or checked as degrees. They are the named `columns`, or
    else the geometry's own x and y, or else the coordinate columns, or else all numeric columns.

    >>> open_layer([(35.7, 139.7), (-17.7, 181.0)], order="latlon").coordinates.tolist()
    [[139.7, 35.7], [-179.0, -17.7]]
    """
    check_order(order)
    refuse_partitioned(data, "A layer")
    crs = read_crs(crs)
    named = [columns] if isinstance(columns, str) else [str(name) for name in columns or ()]
    if named and not planar:
        raise InputError(
            f"{option('columns')} is for planar metrics. Set {option('lat')} and {option('lon')}."
        )
    header = tuple(str(name) for name in (lat, lon, *named) if name is not None)
    contents, frame = load(data, Request(layer, encoding, header, crs is not None), order, crs, planar)
    if len(contents) == 0:
        raise InputError("The input has no rows.")
    table: Columns = contents if frame is None else frame
    locate = partial(_located, contents, table, order=order, crs=crs, planar=planar)
    if (own := contents.features) is not None:
        if lat is not None or lon is not None:
            # The columns place the rows, and the rows keep the geometry that they came with.
            placed = _from_geometry(locate(lat, lon), frame, planar)
            return replace(placed, _contents=replace(contents, on_earth=own.crs is not None))
        contents = replace(contents, features=own.with_crs(crs or own.crs))
        return _from_columns(contents, frame, named) if named else _from_geometry(contents, frame, planar)
    if not named:
        try:
            return _from_geometry(locate(lat, lon), frame, planar)
        except NoLocationsError:
            if not planar:
                raise
        named = numeric_columns(table)
        if not named:
            raise InputError(f"None of the columns holds numbers: {list_names(table.names)}.")
    if crs is not None and len(named) == 2:
        return _from_geometry(locate(named[1], named[0]), frame, planar)
    return _from_columns(contents, frame, named)


def _located(
    contents: Contents,
    table: Columns,
    lat: str | None,
    lon: str | None,
    *,
    order: str | None,
    crs: CRS | None,
    planar: bool,
) -> Contents:
    """A table, with geometry made from its coordinate columns."""
    features, names, is_wkt = locate_in_table(table, order=order, lat=lat, lon=lon, crs=crs)
    if features.crs is None and (not planar or _are_degrees(features, names, order)):
        features = features.with_crs(WGS84)
    if not is_wkt and features.xy is not None:
        x, y = features.xy
        refuse_totals_row(contents, x, y)
        if not planar and is_wgs84(features.crs):
            x, y = check_degrees(x, y, allow_missing=True)
            features = Features(features.crs, xy=(wrap_longitudes(x), y))
    located = replace(contents, features=features, location_columns=names)
    return replace(located, wkt_column=names[0]) if is_wkt else settle_decimal_mark(located)


def _are_degrees(features: Features, names: tuple[str, ...], order: str | None) -> bool:
    """Whether planar coordinates were declared to be longitude and latitude, and can be."""
    declared = order is not None or any(pair.kind != "xy" for pair in coordinate_pairs(names))
    if not declared or features.xy is None:
        return False
    return not ((np.abs(features.xy[0]) > 360).any() or (np.abs(features.xy[1]) > 90).any())


def _from_geometry(contents: Contents, frame: FrameColumns | None, planar: bool) -> Layer:
    features = contents.features
    assert features is not None
    if planar:
        xy = features.xy or Features(None, shapes=shapely.centroid(features.shapes)).xy
        assert xy is not None
        contents = replace(contents, on_earth=features.crs is not None)
        return Layer(_planar_rows(xy), True, features.crs, contents, frame)
    lon, lat = check_degrees(*features.lonlat(), allow_missing=True)
    if features.crs is None:
        notice(f"The layer has no CRS, so it is read as WGS84 degrees. If it isn't, set {option('crs')}.")
    return Layer(np.column_stack([wrap_longitudes(lon), lat]), False, features.crs or WGS84, contents, frame)


def _from_columns(contents: Contents, frame: FrameColumns | None, named: list[str]) -> Layer:
    table: Columns = contents if frame is None else frame
    names = tuple(find_column(table.names, name) for name in named)
    if contents.features is None:
        contents = settle_decimal_mark(replace(contents, location_columns=names))
        table = contents if frame is None else frame
    axes = [parse_numbers(table.column(name), name, contents.decimal_mark) for name in names]
    on_earth = contents.features is not None and contents.features.crs is not None
    return Layer(_planar_rows(axes), True, None, replace(contents, on_earth=on_earth), frame)


def _planar_rows(axes: Sequence[Floats]) -> Floats:
    rows = np.column_stack(axes)
    if (infinite := np.isinf(rows).any(axis=1)).any():
        raise InputError(f"Coordinates are infinite in {name_rows(np.flatnonzero(infinite))}.")
    missing = np.isnan(rows).any(axis=1)
    if missing.all():
        raise InputError("No row has a location: all coordinates are missing or empty.")
    rows[missing] = np.nan
    return rows
