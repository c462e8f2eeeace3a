"""One location for a line, a polygon or a multi-part feature: its centre of mass on the globe.

The centre is the direction of the integral of the unit vector over the feature: over its area if it has
any, else along its lines, else over its points. Green's theorem turns the area integral into one along
the rings, so nothing is projected and neither 180° nor a pole is a special place.
"""

from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.crs import is_wgs84, to_lonlat
from geocluster.geometry.degrees import refuse_infinite, refuse_out_of_range

_LONGEST_STEP_RAD = np.radians(3)
_PROJECTED_STEP_M, _MOST_STEPS_PER_EDGE = 1000, 100
_HALF_THE_WORLD_M = 2e7
_VERTICES_PER_BATCH = 200_000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class _Edges(NamedTuple):
    """Edges in radians, straight in longitude and latitude. `path` numbers their ring or line."""

    path: Ints
    lon: Floats
    lat: Floats
    d_lon: Floats
    d_lat: Floats


def representative_lonlat(shapes: np.ndarray, crs: CRS | None) -> tuple[Floats, Floats]:
    """The centre of each shape in WGS84 degrees, NaN for a missing or empty one.

    >>> lon, lat = representative_lonlat(np.array([shapely.LineString([(178, 0), (-176, 0)])]), None)
    >>> float(lon[0].round(9)), float(lat[0])
    (-179.0, 0.0)
    """
    crs = None if is_wgs84(crs) else crs
    vertices, rows = shapely.get_coordinates(shapes, return_index=True)
    lon, lat = to_lonlat(vertices[:, 0], vertices[:, 1], crs, rows)
    refuse_infinite(lon, lat, rows)
    refuse_out_of_range(lon, lat, rows)

    # A point, and a shape so symmetric that it has no centre, stand at their first vertex.
    counts = np.bincount(rows, minlength=len(shapes))
    starts = np.cumsum(counts) - counts
    centres = np.full((2, len(shapes)), np.nan)
    usable = (counts > 0) & (np.bincount(rows, np.isnan(lon + lat), len(shapes)) == 0)
    centres[:, usable] = lon[starts[usable]], lat[starts[usable]]

    extended = np.flatnonzero(usable & (counts > 1))
    for batch in np.split(extended, np.flatnonzero(np.diff(starts[extended] // _VERTICES_PER_BATCH)) + 1):
        for moments in (_area_moments, _line_moments, _point_moments):
            if len(batch):
                (x, y, z), scale = moments(shapes[batch], crs)
                settled = np.sqrt(x * x + y * y + z * z) > 1e-9 * scale
                angles = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
                centres[:, batch[settled]] = angles[:, settled]
                batch = batch[~settled]
    return centres[0], centres[1]


def single_parts(shapes: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The points, lines and polygons in `shapes`, however nested, and the row of each."""
    parts, rows = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, inner = shapely.get_parts(parts, return_index=True)
        rows = rows[inner]
    filled = ~shapely.is_empty(parts)
    return parts[filled], rows[filled]


def _area_moments(shapes: np.ndarray, crs: CRS | None) -> tuple[Floats, Floats]:
    parts, rows = single_parts(_untangled(shapes, crs))
    rings, polygon = shapely.get_rings(parts, return_index=True)
    edges = _edges(rings, crs, closed=True)
    n_rings = len(rings)

    # Each edge sweeps the strip between itself and a base latitude: the ring's own first latitude, which
    # keeps tiny rings exact, or the pole that the ring winds around.
    winds = np.abs(np.bincount(edges.path, edges.d_lon, n_rings)) > np.pi
    pole = np.copysign(np.pi / 2, np.bincount(edges.path, edges.lat * np.abs(edges.d_lon), n_rings))
    base = np.where(winds, pole, edges.lat[np.searchsorted(edges.path, np.arange(n_rings))])[edges.path]
    swept = np.zeros((4, len(base)))
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
        lon, height = edges.lon + node * edges.d_lon, edges.lat - base + node * edges.d_lat
        outward = (height + np.cos(2 * base + height) * np.sin(height)) / 2
        upward = np.sin(2 * base + height) * np.sin(height) / 2
        area = 2 * np.cos(base + height / 2) * np.sin(height / 2)
        swept += weight * edges.d_lon * np.array([outward * np.cos(lon), outward * np.sin(lon), upward, area])

    per_ring = _sum_by(edges.path, swept, n_rings)
    is_shell = np.diff(polygon, prepend=-1) > 0
    per_ring *= np.sign(per_ring[3]) * np.where(is_shell, 1, -1)
    extent = np.abs(edges.d_lon) * (np.abs(edges.lat - base) + np.abs(edges.d_lat)) * np.cos(edges.lat)
    (scale,) = _sum_by(rows[polygon][edges.path], extent[np.newaxis], len(shapes))
    return _sum_by(rows[polygon], per_ring[:3], len(shapes)), scale


def _line_moments(shapes: np.ndarray, crs: CRS | None) -> tuple[Floats, Floats]:
    parts, rows = single_parts(shapes)
    edges = _edges(parts, crs, closed=False)
    moments = np.zeros((4, len(edges.path)))
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
        lon, lat = edges.lon + node * edges.d_lon, edges.lat + node * edges.d_lat
        moments += weight * np.hypot(edges.d_lon * np.cos(lat), edges.d_lat) * _unit_mass(lon, lat)
    totals = _sum_by(rows[edges.path], moments, len(shapes))
    return totals[:3], totals[3]


def _point_moments(shapes: np.ndarray, crs: CRS | None) -> tuple[Floats, Floats]:
    vertices, rows = shapely.get_coordinates(shapes, return_index=True)
    lon, lat = np.radians(to_lonlat(vertices[:, 0], vertices[:, 1], crs))
    totals = _sum_by(rows, _unit_mass(lon, lat), len(shapes))
    return totals[:3], totals[3]


def _unit_mass(lon: Floats, lat: Floats) -> Floats:
    return np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat), np.ones_like(lat)])


def _sum_by(groups: Ints, rows: Floats, n_groups: int) -> Floats:
    return np.array([np.bincount(groups, row, n_groups) for row in rows], dtype=np.float64)


def _untangled(shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """Repair self-crossing polygons, whose lobes would cancel. One across 180° only looks tangled."""
    west, _, east, _ = shapely.bounds(shapes).T
    may_wrap = (east - west > 180) & (crs is None or crs.is_geographic)
    tangled = (shapely.get_dimensions(shapes) == 2) & ~may_wrap & ~shapely.is_valid(shapes)
    repaired = shapes.copy()
    repaired[tangled] = shapely.make_valid(shapes[tangled])
    return repaired


def _edges(paths: np.ndarray, crs: CRS | None, *, closed: bool) -> _Edges:
    vertices, path = shapely.get_coordinates(paths, return_index=True)
    joined = path[1:] == path[:-1]
    start, step, path = vertices[:-1][joined], np.diff(vertices, axis=0)[joined], path[1:][joined]
    if crs is not None and crs.is_projected:
        # An edge is straight in its own projection, unless it leaps across the map's seam.
        length_m = np.hypot(*step.T) * crs.axis_info[0].unit_conversion_factor
        pieces = np.minimum(length_m / _PROJECTED_STEP_M, _MOST_STEPS_PER_EDGE)
        pieces[length_m >= _HALF_THE_WORLD_M] = 1
        start, step, path = _subdivide(start, step, path, pieces)
    end = start + step
    start = np.column_stack(to_lonlat(start[:, 0], start[:, 1], crs))
    step = np.column_stack(to_lonlat(end[:, 0], end[:, 1], crs)) - start
    short_way = step[:, 0] - 360 * np.round(step[:, 0] / 360)
    if closed:
        along_pole = (np.abs(start[:, 1]) == 90) & (step[:, 1] == 0)
        short_way = np.where(along_pole, step[:, 0], short_way)
        short_way = np.where(_runs_round_the_world(step[:, 0], short_way, path), step[:, 0], short_way)
    start, step = np.radians(start), np.radians(np.column_stack([short_way, step[:, 1]]))
    start, step, path = _subdivide(start, step, path, np.abs(step).max(axis=1) / _LONGEST_STEP_RAD)
    return _Edges(path, start[:, 0], start[:, 1], step[:, 0], step[:, 1])


def _runs_round_the_world(d_lon: Floats, short_way: Floats, ring: Ints) -> Bools:
    """Which edges from -180 to 180 are the side of a band or cap, not one point spelled twice."""
    winds = np.abs(np.bincount(ring, short_way)) > 180
    has_no_width = np.bincount(ring, np.abs(short_way)) < 1e-3
    return (np.abs(np.abs(d_lon) - 360) < 1e-4) & (winds | has_no_width)[ring]


def _subdivide(start: Floats, step: Floats, path: Ints, pieces: Floats) -> tuple[Floats, Floats, Ints]:
    counts = np.maximum(np.ceil(pieces), 1).astype(np.intp)
    edge = np.repeat(np.arange(len(counts)), counts)
    position = np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
    step = (step / counts[:, np.newaxis])[edge]
    return start[edge] + position[:, np.newaxis] * step, step, path[edge]
