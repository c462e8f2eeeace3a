"""Polygons around a place, valid in EPSG:4326 anywhere: geodesic discs, and contours of scattered values."""

import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.delaunay import to_axes, triangulate
from geocluster.sphere.curves import METRES_PER_DEGREE, follow, geod_forward, geod_inverse
from geocluster.sphere.parts import Geometries, polygonal, repaired
from geocluster.sphere.seams import GLOBE, cut_at_seams, fill_ring

_DISC_TOLERANCE = 1e-5  # A disc's edges stray by this share of its radius.
_CLEARANCE = 0.05  # A contour keeps this share of an edge from both its ends, so that neither lies on it.
_EDGE_PER_POLE_DISTANCE = 0.005  # An edge this short is nearly straight in degrees too.


def disc(center: Floats, radius_m: float, geod: Geod) -> shapely.Geometry:
    """The places within a geodesic distance of `center`, which is (lon, lat)."""
    radius_m *= 1 + 2 * _DISC_TOLERANCE  # A place at just that distance is then inside the straight edges.
    if radius_m >= np.pi * geod.b:
        return GLOBE

    def locate(_: Ints, share: Floats) -> Floats:
        return geod_forward(geod, center[np.newaxis], -360 * (share % 1), np.array(radius_m))

    tolerance_deg = np.array([_DISC_TOLERANCE * radius_m / METRES_PER_DEGREE])
    ring = follow(locate, np.array([90.0]), lambda curve, _: (tolerance_deg[curve], 0))[0]
    return fill_ring(ring, left_side=True)


def contours_around(center: Floats, places: Floats, levels: Floats, geod: Geod) -> Geometries:
    """For each row of `levels`, a polygon that holds just those `places` whose level is at most 1.

    This is the method of marching triangles, in an azimuthal plane around `center`, which is one row of
    (lon, lat). The outermost places must be above 1.
    """
    azimuth, _, length_m = geod_inverse(geod, center, places)
    xy = length_m[:, np.newaxis] * np.column_stack([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))])
    corners = triangulate(to_axes(xy, on_earth=False), on_earth=False).corners
    corners = corners[corners.max(axis=1) < len(xy)]
    edges = np.array([corners, np.roll(corners, -1, axis=1)]).reshape(2, -1)

    def contour(level: Floats) -> shapely.Geometry:
        is_inside = level[edges] <= 1
        # A triangle has two edges that cross the contour, or none, so the crossings come in pairs.
        inner, outer = np.where(is_inside[0], edges, edges[::-1])[:, is_inside[0] != is_inside[1]]
        share = ((1 - level[inner]) / (level[outer] - level[inner])).clip(_CLEARANCE, 1 - _CLEARANCE)
        crossings = xy[inner] + share[:, np.newaxis] * (xy[outer] - xy[inner])
        return polygonal(shapely.build_area(shapely.multilinestrings(crossings.reshape(-1, 2, 2))))

    def to_degrees(xy: Floats) -> Floats:
        return geod_forward(geod, center, np.degrees(np.arctan2(*xy.T)), np.hypot(*xy.T))

    to_pole_m = (90 - abs(center[0, 1])) * METRES_PER_DEGREE
    step_m = _EDGE_PER_POLE_DISTANCE * max(to_pole_m - length_m.max(), length_m.max() / 4)
    areas = shapely.segmentize([contour(level) for level in levels], step_m)
    return repaired(cut_at_seams(shapely.transform(areas, to_degrees), spherical_edges=True))
