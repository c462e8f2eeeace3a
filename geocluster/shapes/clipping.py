"""What territories can be clipped to, and users' own layers in EPSG:4326."""

from typing import Any

import geopandas
import numpy as np
import shapely
from pyproj import CRS, Geod

from geocluster.arrays import Floats
from geocluster.coordinates.features import Features, has_nan
from geocluster.coordinates.world_map import densified, shapes_on_world_map
from geocluster.errors import InputError, option
from geocluster.shapes.hull import convex_hull
from geocluster.shapes.natural_earth import natural_earth
from geocluster.sphere.edges import notice_ambiguous_boxes
from geocluster.sphere.parts import Geometries, polygonal, repaired, with_edges_up_to

_SURROUNDINGS_SHARE = 0.05
_LEAST_SURROUNDINGS_M = 50.0


def layer_in_degrees(layer: Any, keyword: str) -> Geometries:
    """The geometries of the layer given for the option `keyword`, valid and in EPSG:4326."""
    if isinstance(layer, shapely.Geometry):
        layer = geopandas.GeoSeries([layer])
    if not isinstance(layer, geopandas.GeoDataFrame | geopandas.GeoSeries):
        raise InputError(
            f"{option(keyword)} must be a GeoDataFrame, a GeoSeries or a geometry; got {layer!r:.60}."
        )
    features = Features.from_geo_object(layer)
    if features.crs is None or features.crs.is_geographic:
        notice_ambiguous_boxes(features.shapes, f"the layer for {option(keyword)}")
    shapes = features.shapes[~(shapely.is_missing(features.shapes) | shapely.is_empty(features.shapes))]
    shapes = _within_poles(shapely.force_2d(shapes), features.crs)
    try:
        geometries = shapes_on_world_map(densified(Features(features.crs, shapes=shapes)))
    except InputError:
        geometries = None
    if geometries is None or has_nan(geometries).any():
        raise InputError(f"The layer for {option(keyword)} has coordinates off the globe. Set its true CRS.")
    # What is cut from a wide box is no box, so its long edges would be read the short way round.
    return repaired(with_edges_up_to(geometries, 90))


def _within_poles(shapes: Geometries, crs: CRS | None) -> Geometries:
    """Background layers that were traced from rasters often overshoot a pole a little."""
    if crs is not None and not crs.is_geographic:
        return shapes
    xy = shapely.get_coordinates(shapes)
    xy[:, 1] = np.where(np.abs(xy[:, 1]) <= 90.001, xy[:, 1].clip(-90, 90), xy[:, 1])
    return shapely.set_coordinates(shapes, xy)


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
