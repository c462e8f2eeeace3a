"""Geometry for the formats that can't hold a layer's own CRS, or its kind of edge."""

from dataclasses import replace

import numpy as np
import shapely

from geocluster.coordinates.features import Features, has_nan
from geocluster.coordinates.world_map import shapes_on_world_map
from geocluster.layers.contents import Contents
from geocluster.notices import notice
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.seams import EDGE_OF_MAP_DEG, cut_at_seams


def lonlat_features(features: Features) -> Features:
    """The geometry in WGS84, cut at 180° and wound as RFC 7946 asks. Unplaced rows stay as they came."""
    if features.are_flat_points and features.xy is not None:
        lon, lat = features.in_wgs84().xy or features.xy
        lon = np.where(np.abs(lon) > EDGE_OF_MAP_DEG, wrap_longitudes(lon), lon)
        if features.unplaced is not None:
            lon, lat = np.where(features.unplaced, features.xy, (lon, lat))
        return Features(None, xy=(lon, lat)).without_blanks()
    shapes = features.restore_unplaced(shapes_on_world_map(features))
    return Features(None, shapes=shapely.orient_polygons(np.where(has_nan(shapes), np.array(None), shapes)))


def with_straight_edges(contents: Contents) -> Contents:
    """Add vertices along great circles, for a format that can't say that its edges follow them."""
    features = contents.features
    if features is None or not features.spherical_edges or features.xy is not None:
        return contents
    if features.crs is not None and not features.crs.is_geographic:
        return contents
    notice("Only GeoParquet can declare spherical edges, so vertices are added along their great circles.")
    shapes = features.restore_unplaced(cut_at_seams(features.placed_only().shapes, spherical_edges=True))
    return replace(contents, features=Features(features.crs, shapes=shapes, unplaced=features.unplaced))
