"""A layer as a plain table, for the formats that hold neither geometry nor a CRS."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import shapely

from geocluster.coordinates.crs import WGS84
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import coordinate_pairs, is_wkt_name
from geocluster.layers.column import Column, column_from_array
from geocluster.layers.contents import Contents, free_name
from geocluster.layers.location_cells import agreeing_rows, follow_geometry


def table_columns(contents: Contents) -> dict[str, Column]:
    """The attributes, plus `lon` and `lat` or a `WKT` column if they don't already hold the location."""
    if contents.features is None or contents.location_columns:
        return contents.columns
    features = own = contents.features
    if contents.on_earth:
        features = own.in_wgs84()
        if own.unplaced is not None:
            features = Features(None, shapes=own.restore_unplaced(features.shapes))
    pairs = [(pair.x, pair.y) for pair in coordinate_pairs(contents.names)]
    flat_points = set(features.type_codes) <= {1} and not any(map(is_wkt_name, contents.names))
    if flat_points and (xy := features.xy) is not None:
        names = ("lon", "lat") if contents.on_earth else ("x", "y")
        if not pairs and all(free_name(name, contents.names) == name for name in names):
            return contents.columns | dict(zip(names, map(column_from_array, xy), strict=True))
        points = features.with_crs(WGS84 if contents.on_earth else None)
        for pair in pairs:
            contents = _following(contents, pair, points)
            if contents.location_columns and len(pairs) == 1:
                return contents.columns
            contents = _following(contents, pair, own)
    free = (name for name in ("WKT", "geometry", "geom") if free_name(name, contents.names) == name)
    wkt = pa.array(shapely.to_wkt(features.shapes, rounding_precision=-1), pa.large_string())
    return contents.columns | {next(free, free_name("WKT", contents.names)): Column(wkt)}


def _following(contents: Contents, pair: tuple[str, str], points: Features) -> Contents:
    """Columns that agree with at least half of the points were their source, so they follow the others."""
    assert points.xy is not None
    is_blank = np.isnan(points.xy[0])
    agreeing = agreeing_rows(contents, pair, points)
    if (agreeing | is_blank).all():
        return replace(contents, location_columns=pair)
    if 2 * (agreeing & ~is_blank).sum() < (~is_blank).sum():
        return contents
    return follow_geometry(replace(contents, features=points), pair, points.crs, kept=is_blank)
