"""A layer as a plain table, for the formats that hold neither geometry nor a CRS."""

import numpy as np
import pyarrow as pa
import shapely

from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import coordinate_pairs, is_wkt_name
from geocluster.coordinates.tables.text import parse_numbers
from geocluster.errors import InputError
from geocluster.layers.column import Column, column_from_array
from geocluster.layers.contents import Contents, free_name


def table_columns(contents: Contents) -> dict[str, Column]:
    """The attributes, plus `lon` and `lat` or a `WKT` column if they don't already hold the location."""
    if contents.features is None or contents.location_columns:
        return contents.columns
    features = own = contents.features
    if contents.on_earth:
        features = own.in_wgs84()
        if own.unplaced is not None:
            features = Features(None, shapes=own.restore_unplaced(features.shapes))
    pairs = coordinate_pairs(contents.names)
    flat_points = set(features.type_codes) <= {1} and not any(map(is_wkt_name, contents.names))
    if flat_points and (xy := features.xy) is not None:
        if len(pairs) == 1 and _holds(contents, pairs[0].x, xy[0]) and _holds(contents, pairs[0].y, xy[1]):
            return contents.columns
        names = ("lon", "lat") if contents.on_earth else ("x", "y")
        if not pairs and all(free_name(name, contents.names) == name for name in names):
            return contents.columns | dict(zip(names, map(column_from_array, xy), strict=True))
    free = (name for name in ("WKT", "geometry", "geom") if free_name(name, contents.names) == name)
    wkt = pa.array(shapely.to_wkt(features.shapes, rounding_precision=-1), pa.large_string())
    return contents.columns | {next(free, free_name("WKT", contents.names)): Column(wkt)}


def _holds(contents: Contents, name: str, coordinates: np.ndarray) -> bool:
    try:
        return np.array_equal(parse_numbers(contents.column(name), name), coordinates, equal_nan=True)
    except InputError:
        return False
