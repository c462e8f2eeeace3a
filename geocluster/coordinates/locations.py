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
from geocluster.coordinates.crs import is_wgs84, to_lonlat
from geocluster.coordinates.degrees import refuse_infinite, refuse_out_of_range
from geocluster.sphere.edges import along_great_circles, notice_ambiguous_boxes, subdivided, with_short_edges
from geocluster.sphere.parts import single_parts
from geocluster.sphere.vectors import to_degrees, to_vectors

HALF_THE_WORLD_M = 2e7

_LONGEST_STEP_DEG = 3
_PROJECTED_STEP_M, _MOST_STEPS_PER_EDGE = 1000, 100
_VERTICES_PER_BATCH = 200_000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class _Edges(NamedTuple):
    """Edges in radians, straight in longitude and latitude. `path` numbers their ring or line."""

    path: Ints
    lon: Floats
    lat: Floats
    d_lon: Floats
    d_lat: Floats


def representative_lonlat(
    shapes: np.ndarray, crs: CRS | None, *, spherical_edges: bool = False
) -> tuple[Floats, Floats]:
    """The centre of each shape in WGS84 degrees, NaN for a missing or empty one.

    Edges are straight in `crs`, or with `spherical_edges` they follow great circles.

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
    if not spherical_edges and (crs is None or crs.is_geographic):
        notice_ambiguous_boxes(np.where(usable, shapes, np.array(None)), "the layer")

    extended = np.flatnonzero(usable & (counts > 1))
    for batch in np.split(extended, np.flatnonzero(np.diff(starts[extended] // _VERTICES_PER_BATCH)) + 1):
        for moments in (_area_moments, _line_moments, _point_moments):
            if len(batch):
                vectors, scale = moments(shapes[batch], crs, spherical_edges)
                settled = np.linalg.norm(vectors, axis=0) > 1e-9 * scale
                centres[:, batch[settled]] = to_degrees(vectors.T[settled])
                batch = batch[~settled]
    return centres[0], centres[1]


def _area_moments(shapes: np.ndarray, crs: CRS | None, spherical_edges: bool) -> tuple[Floats, Floats]:
    parts, rows = single_parts(_untangled(shapes, crs, spherical_edges), 2)
    rings, polygon = shapely.get_rings(parts, return_index=True)
    is_shell = np.diff(polygon, prepend=-1) > 0
    edges = _edges(rings, ~is_shell, crs, spherical_edges)
    n_rings = len(rings)

    # Each edge sweeps the strip between itself and a base latitude: the ring's own first latitude, which
    # keeps tiny rings exact, or the pole that the ring winds around.
    turn = np.bincount(edges.path, edges.d_lon, n_rings)
    northing = np.bincount(edges.path, np.sin(edges.lat + edges.d_lat / 2) * edges.d_lon, n_rings)
    winds, pole = np.abs(turn) > np.pi, np.copysign(np.pi / 2, northing * turn)
    base = np.where(winds, pole, edges.lat[np.searchsorted(edges.path, np.arange(n_rings))])[edges.path]
    swept = np.zeros((4, len(base)))
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
        lon, height = edges.lon + node * edges.d_lon, edges.lat - base + node * edges.d_lat
        outward = (height + np.cos(2 * base + height) * np.sin(height)) / 2
        upward = np.sin(2 * base + height) * np.sin(height) / 2
        area = 2 * np.cos(base + height / 2) * np.sin(height / 2)
        swept += weight * edges.d_lon * np.array([outward * np.cos(lon), outward * np.sin(lon), upward, area])

    per_ring = _sum_by(edges.path, swept, n_rings)
    per_ring *= np.sign(per_ring[3]) * np.where(is_shell, 1, -1)
    extent = np.abs(edges.d_lon) * (np.abs(edges.lat - base) + np.abs(edges.d_lat)) * np.cos(edges.lat)
    (scale,) = _sum_by(rows[polygon][edges.path], extent[np.newaxis], len(shapes))
    return _sum_by(rows[polygon], per_ring[:3], len(shapes)), scale


def _line_moments(shapes: np.ndarray, crs: CRS | None, spherical_edges: bool) -> tuple[Floats, Floats]:
    parts, rows = single_parts(shapes)
    edges = _edges(parts, np.zeros(len(parts), dtype=bool), crs, spherical_edges)
    moments = np.zeros((4, len(edges.path)))
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
        lon, lat = edges.lon + node * edges.d_lon, edges.lat + node * edges.d_lat
        moments += (
            weight * np.hypot(edges.d_lon * np.cos(lat), edges.d_lat) * _unit_mass(*np.degrees([lon, lat]))
        )
    totals = _sum_by(rows[edges.path], moments, len(shapes))
    return totals[:3], totals[3]


def _point_moments(shapes: np.ndarray, crs: CRS | None, spherical_edges: bool) -> tuple[Floats, Floats]:
    vertices, rows = shapely.get_coordinates(shapes, return_index=True)
    totals = _sum_by(rows, _unit_mass(*to_lonlat(vertices[:, 0], vertices[:, 1], crs)), len(shapes))
    return totals[:3], totals[3]


def _unit_mass(lon: Floats, lat: Floats) -> Floats:
    return np.vstack([to_vectors(lon, lat).T, np.ones_like(lat)])


def _sum_by(groups: Ints, rows: Floats, n_groups: int) -> Floats:
    return np.array([np.bincount(groups, row, n_groups) for row in rows], dtype=np.float64)


def _untangled(shapes: np.ndarray, crs: CRS | None, spherical_edges: bool) -> np.ndarray:
    """Repair self-crossing polygons, whose lobes would cancel. One that isn't flat may only look tangled."""
    west, _, east, _ = shapely.bounds(shapes).T
    half_turn = 180 if crs is None or crs.is_geographic else HALF_THE_WORLD_M / _unit_m(crs)
    is_flat = (east - west <= half_turn) & (not spherical_edges)
    tangled = (shapely.get_dimensions(shapes) == 2) & is_flat & ~shapely.is_valid(shapes)
    repaired = shapes.copy()
    repaired[tangled] = shapely.make_valid(shapes[tangled])
    return repaired


def _unit_m(crs: CRS) -> float:
    return crs.axis_info[0].unit_conversion_factor


def _edges(paths: np.ndarray, is_hole: Bools, crs: CRS | None, spherical_edges: bool) -> _Edges:
    vertices, path = shapely.get_coordinates(paths, return_index=True)
    if crs is not None and crs.is_projected and not spherical_edges:
        # An edge is straight in its own projection, unless it leaps across the map's seam.
        step_m = np.diff(vertices, axis=0) * _unit_m(crs)
        pieces = np.minimum(np.hypot(*step_m.T) / _PROJECTED_STEP_M, _MOST_STEPS_PER_EDGE)
        vertices, path = subdivided(vertices, path, pieces * (np.abs(step_m[:, 0]) <= HALF_THE_WORLD_M))
    lonlat = np.column_stack(to_lonlat(vertices[:, 0], vertices[:, 1], crs))
    lonlat, path = (
        along_great_circles(lonlat, path) if spherical_edges else with_short_edges(lonlat, path, is_hole)
    )
    if (crossing := (np.abs(d_lon := np.diff(lonlat[:, 0])) > 180) & (np.diff(path) == 0)).any():
        # Each path runs on past 180°, so that its edges can be cut into steps.
        shifts = np.concatenate([[0], np.where(crossing, np.round(d_lon / 360), 0).cumsum()])
        lonlat[:, 0] -= 360 * (shifts - shifts[np.searchsorted(path, path)])
    lonlat, path = subdivided(lonlat, path, np.abs(np.diff(lonlat, axis=0)).max(axis=1) / _LONGEST_STEP_DEG)
    joined = np.diff(path) == 0
    return _Edges(
        path[1:][joined], *np.radians(lonlat[:-1][joined].T), *np.radians(np.diff(lonlat, axis=0)[joined].T)
    )
