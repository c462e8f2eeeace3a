"""Which way round the globe an edge runs: the one rule for inputs, clips, basemaps and outputs.

An edge goes the short way. One that spans more than 180° is meant as drawn only if it runs along a pole,
or is the side of a world-wide band, or the side of a wide box (`_is_wide_box`).

A path is a line or a ring. Its vertices are rows that begin with a longitude and a latitude.
"""

import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import name_rows
from geocluster.notices import notice
from geocluster.sphere.curves import EDGE_TOLERANCE_DEG, geod_inverse, geodesics, runs
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries, single_parts

_FULL_TURN_DEG, _TALLEST_BUILDING_DEG = 360 - 1e-4, 0.01
_NARROW_DEG, _OCEAN_WIDE_DEG, _TALL_DEG = 10 - 1e-6, 120, 90
# A great circle this short stays within a few metres of the straight line in degrees.
STRAIGHT_ARC_DEG = 0.1
_SPHERE = Geod(a=1, f=0)


def with_short_edges(vertices: Floats, path: Ints, is_hole: Bools) -> tuple[Floats, Ints]:
    """The paths, with vertices added so that every edge goes the short way. Holes follow their shell."""
    is_long = (np.abs(np.diff(vertices[:, 0])) > 180) & (np.diff(path) == 0)
    if not is_long.any():
        return vertices, path
    starts = np.searchsorted(path, np.arange(len(is_hole) + 1))
    shells = np.maximum.accumulate(np.where(is_hole, 0, np.arange(len(is_hole))))
    drawn, crosses = np.zeros_like(is_long), np.zeros_like(is_hole)
    for index in np.unique(path[1:][is_long]):
        first, last, shell = starts[index], starts[index + 1] - 1, shells[index]
        is_world_wide = np.ptp(vertices[starts[shell] : starts[shell + 1], 0]) > _FULL_TURN_DEG
        if not is_hole[index] or (is_world_wide and not crosses[shell]):
            drawn[first:last] = _meant_as_drawn(vertices[first : last + 1, :2], bool(is_hole[index]))
        else:
            drawn[first:last] = not crosses[shell]  # A hole crosses 180° only where its shell does.
        crosses[index] = (is_long[first:last] & ~drawn[first:last]).any()
    return subdivided(vertices, path, np.where(is_long & drawn, 5, 1))


def _meant_as_drawn(lonlat: Floats, is_hole: bool) -> Bools:
    """Which edges of one path run as they do on a flat map, even if that is the long way round."""
    d_lon, d_lat = np.diff(lonlat, axis=0).T
    # A band may stop metres short of 180°. A building may have corners as close to it, but has little height.
    least_turn_deg = _FULL_TURN_DEG if np.ptp(lonlat[:, 1]) > _TALLEST_BUILDING_DEG else 360 - 1e-7
    short_way, full_turn = wrap_longitudes(d_lon), np.abs(d_lon) > least_turn_deg
    # Here only the edges from -180 to 180 give the path any width.
    if np.abs(short_way).sum() < 1e-3 and full_turn[np.abs(d_lon) > 180].all():
        return full_turn
    if len(lonlat) < 4 or (lonlat[0] != lonlat[-1]).any():
        return np.zeros_like(full_turn)
    ring, winds = shapely.LinearRing(lonlat), abs(short_way.sum()) > 180
    if _is_box(ring):
        return np.full(len(d_lon), winds or _is_wide_box(ring, is_hole or ring.is_ccw))
    # A step from 180 to -180 has no length, unless the ring runs along 180° before it and back after it,
    # which makes it the side of a band around the world.
    moving = np.flatnonzero((d_lon != 0) | (d_lat != 0))
    along_seam = np.where(np.abs(d_lon) < 1e-4, d_lat, 0)[moving]
    is_side = np.full(len(d_lon), winds and ring.is_simple)
    is_side[moving] |= np.roll(along_seam, 1) * np.roll(along_seam, -1) < 0
    return (full_turn & is_side) | ((np.abs(lonlat[1:, 1]) >= 90) & (d_lat == 0))


def _is_box(rings: Geometries) -> Bools:
    # The slack allows for a datum shift, or for a trip through a projection.
    box_area = shapely.area(shapely.envelope(rings))
    return np.abs(shapely.area(shapely.polygons(rings)) - box_area) < 1e-4 * box_area


def _is_wide_box(ring: shapely.LinearRing, is_anticlockwise: bool) -> bool:
    """Whether a box is as drawn, rather than the rest of its band of latitudes, which lies across 180°.

    Shapely and RFC 7946 wind a shell anticlockwise, so a box that is drawn clockwise suggests the other
    reading. That is weaker evidence, because shapefiles, PostGIS and overlays wind all shells clockwise.
    """
    west, south, east, north = ring.bounds
    other_width, is_tall = 360 - (east - west), north - south >= _TALL_DEG
    if is_anticlockwise:
        return other_width >= _NARROW_DEG or is_tall
    return other_width >= (_NARROW_DEG if is_tall else _OCEAN_WIDE_DEG)


def clockwise_boxes(shapes: Geometries, units_per_degree: float = 1) -> Ints:
    """The rows with a box that would plainly be more than 180° wide, were it not wound clockwise."""
    wide = np.flatnonzero(np.diff(shapely.bounds(shapes)[:, ::2]).ravel() > 180 * units_per_degree)
    polygons, owner = single_parts(shapes[wide], 2)
    rings = shapely.transform(shapely.get_exterior_ring(polygons), lambda xy: xy / units_per_degree)
    found = [
        row
        for row, ring in zip(wide[owner], rings, strict=True)
        if 180 < np.abs(np.diff(shapely.get_coordinates(ring)[:, 0])).max() < _FULL_TURN_DEG
        and not ring.is_ccw
        and _is_box(ring)
        and _is_wide_box(ring, is_anticlockwise=True)
    ]
    return np.unique(found).astype(np.intp)


def notice_ambiguous_boxes(shapes: Geometries, layer_name: str) -> None:
    """Say how a box was read, if its corners and its winding leave room for doubt."""
    rows = clockwise_boxes(shapes)
    if len(rows):
        notice(
            f"In {name_rows(rows)} of {layer_name}, a clockwise box could lie either way round the globe. "
            f"It is taken to cross 180° if it is then under {_OCEAN_WIDE_DEG}° wide and {_TALL_DEG}° tall. "
            "To leave no doubt, add a vertex in the middle of each long side."
        )


def along_great_circles(vertices: Floats, path: Ints) -> tuple[Floats, Ints]:
    """The paths, with vertices added so that short, straight edges in degrees follow their great circles."""
    reach_deg = np.abs(np.diff(vertices[:, :2], axis=0)).max(axis=1)
    curved = np.flatnonzero((reach_deg > STRAIGHT_ARC_DEG) & (np.diff(path) == 0))
    if not len(curved):
        return vertices, path
    lonlat, arc = geodesics(vertices[curved, :2], vertices[curved + 1, :2], _SPHERE, EDGE_TOLERANCE_DEG)
    is_inner = (np.diff(arc, prepend=-1) == 0) & (np.diff(arc, append=-1) == 0)
    lonlat, edge = lonlat[is_inner], curved[arc[is_inner]]
    start, end = vertices[edge], vertices[edge + 1]
    if start.shape[1] > 2:
        before, after = (geod_inverse(_SPHERE, lonlat, place)[2] for place in (start, end))
        share = before / (before + after).clip(1e-300)
        lonlat = np.column_stack([lonlat, start[:, 2] + share * (end - start)[:, 2]])
    return np.insert(vertices, edge + 1, lonlat, axis=0), np.insert(path, edge + 1, path[edge])


def subdivided(vertices: Floats, path: Ints, pieces: Floats) -> tuple[Floats, Ints]:
    """The paths, with the edge after each vertex cut into at least that many equal `pieces`."""
    cut = np.flatnonzero((pieces > 1) & (np.diff(path) == 0))
    counts = np.ceil(pieces[cut]).astype(np.intp)
    edge, rank = runs(counts - 1)
    before, share = cut[edge], (rank + 1) / counts[edge]
    added = vertices[before] + share[:, np.newaxis] * (vertices[before + 1] - vertices[before])
    repeats = np.ones(len(path), dtype=np.intp)
    repeats[cut] = counts
    vertices = vertices.repeat(repeats, axis=0)
    vertices[before + 1 + np.arange(len(before))] = added
    return vertices, path.repeat(repeats)
