"""What territories can be clipped to, and users' own layers in EPSG:4326."""

from typing import Any

import geopandas
import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.shapes.hull import convex_hull
from geocluster.shapes.natural_earth import natural_earth
from geocluster.sphere.seams import Geometries, onto_globe, polygonal, repaired

_SURROUNDINGS_SHARE = 0.05
_LEAST_SURROUNDINGS_M = 50.0
_LONGEST_PROJECTED_EDGE_M = 5_000.0


def layer_in_degrees(layer: Any, keyword: str) -> Geometries:
    """The geometries of the layer given for the option `keyword`, valid and in EPSG:4326."""
    if isinstance(layer, shapely.Geometry):
        layer = geopandas.GeoSeries([layer])
    if not isinstance(layer, geopandas.GeoDataFrame | geopandas.GeoSeries):
        raise InputError(
            f"{option(keyword)} must be a GeoDataFrame, a GeoSeries or a geometry; got {layer!r:.60}."
        )
    series = layer.geometry
    series = series[~(shapely.is_missing(series.to_numpy()) | series.is_empty)]
    projected = series.crs is not None and series.crs.is_projected
    if projected:  # An edge that is straight in the layer's CRS is a curve in degrees.
        series = series.segmentize(_LONGEST_PROJECTED_EDGE_M / series.crs.axis_info[0].unit_conversion_factor)
    geometries = (series if series.crs is None else series.to_crs(4326)).to_numpy()
    if not (np.abs(shapely.bounds(geometries)) <= [360, 90.001, 360, 90.001]).all():
        raise InputError(f"The layer for {option(keyword)} has coordinates off the globe. Set its true CRS.")
    return onto_globe(geometries, short_way=projected)


def read_clip(clip: Any, data: Floats, geod: Geod) -> Geometries | None:
    """Polygons that don't overlap, or None for the whole globe. `data` is rows of (lon, lat)."""
    if clip is None:
        return None
    if not isinstance(clip, str):
        geometries = layer_in_degrees(clip, "clip")
        if not shapely.area(geometries).any():
            raise InputError(f"The layer for {option('clip')} has no polygons.")
        return shapely.get_parts(polygonal(shapely.union_all(geometries)))
    if clip.lower() == "land":
        return natural_earth("land", "fine")
    if clip.lower() != "data":
        raise InputError(f"{option('clip')} must be 'land', 'data' or a polygon layer; got {clip!r}.")
    data = data[np.isfinite(data).all(axis=1)]
    if not len(data):
        return None
    return shapely.get_parts(
        convex_hull(data, geod, margin_share=_SURROUNDINGS_SHARE, least_margin_m=_LEAST_SURROUNDINGS_M)
    )


def clip_polygons(polygons: Geometries, mask: Geometries) -> Geometries:
    """The part of each polygon that lies in the mask."""
    tree = shapely.STRtree(mask)
    clipped = np.empty(len(polygons), dtype=object)
    for index, polygon in enumerate(polygons):
        pieces = mask[tree.query(polygon, predicate="intersects")]
        shapely.prepare(polygon)
        crossing = ~shapely.covers(polygon, pieces)
        pieces[crossing] = shapely.intersection(pieces[crossing], polygon)
        clipped[index] = polygonal(shapely.GeometryCollection(list(pieces)))
    return repaired(clipped)  # Simplified islands can touch or overlap.
