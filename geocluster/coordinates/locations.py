"""One location for a line, a polygon or a multi-part feature: its centre of mass on the globe.

The centre is the direction of the integral of the unit vector over the feature: over its area if it has
any, else along its lines, else over its points. Green's theorem turns the area integral into one along
the rings, so nothing is projected and neither 180° nor a pole is a special place.
"""

from dataclasses import replace

import numpy as np
import shapely
from pyproj import CRS

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.crs import is_wgs84, to_lonlat
from geocluster.coordinates.degrees import refuse_infinite, refuse_out_of_range
from geocluster.coordinates.paths import EXTERIOR, HOLE, LINE, Paths
from geocluster.sphere.edges import along_great_circles, notice_ambiguous_boxes, subdivided, with_short_edges
from geocluster.sphere.parts import are_valid
from geocluster.sphere.vectors import to_degrees, to_vectors

HALF_THE_WORLD_M = 2e7

_PROJECTED_STEP_M, _MOST_STEPS_PER_EDGE = 1000, 100
_VERTICES_PER_BATCH = 200_000


def representative_lonlat(
    paths: Paths, crs: CRS | None, *, spherical_edges: bool = False
) -> tuple[Floats, Floats]:
    """The centre of each row in WGS84 degrees, NaN for a missing or empty one.

    Edges are straight in `crs`, or with `spherical_edges` they follow great circles.

    >>> paths = Paths.of_shapes(np.array([shapely.LineString([(178, 0), (-176, 0)])]))
    >>> lon, lat = representative_lonlat(paths, None)
    >>> float(lon[0].round(9)), float(lat[0])
    (-179.0, 0.0)
    """
    crs = None if is_wgs84(crs) else crs
    degrees = _in_degrees(paths, crs)
    usable = ~np.isnan(paths.widths)
    if not spherical_edges and (crs is None or crs.is_geographic):
        notice_ambiguous_boxes(np.where(usable, paths.shapes, np.array(None)), "the layer")

    # The first vertex is the location of a point, and of a shape too symmetric to have a centre.
    centres = np.full((2, paths.n_rows), np.nan)
    centres[:, usable] = degrees.xy[paths.starts[np.searchsorted(paths.rows, np.flatnonzero(usable))]].T
    waiting = usable & (np.bincount(paths.rows, paths.lengths, paths.n_rows) > 1)

    def settle(moments: Floats) -> None:
        settled = waiting & (np.linalg.norm(moments[:3], axis=0) > 1e-9 * moments[3])
        centres[:, settled] = to_degrees(moments[:3, settled].T)
        waiting[settled] = False

    areas = _moments(paths, degrees, waiting, EXTERIOR, crs, spherical_edges)
    if not spherical_edges and (crossing := _self_crossing(paths, waiting, crs)).any():
        mended = Paths.of_shapes(shapely.make_valid(paths.shapes[crossing]))
        areas[:, crossing] = _moments(
            mended, _in_degrees(mended, crs), crossing[crossing], EXTERIOR, crs, False
        )
    settle(areas)
    if waiting.any():
        settle(_moments(paths, degrees, waiting, LINE, crs, spherical_edges))
    if waiting.any():
        points = degrees.take(np.flatnonzero(waiting[paths.rows]))
        masses = (*to_vectors(*points.xy.T).T, None)
        settle(np.array([np.bincount(points.vertex_rows, each, paths.n_rows) for each in masses]))
    return centres[0], centres[1]


def _in_degrees(paths: Paths, crs: CRS | None) -> Paths:
    rows = paths.vertex_rows
    lon, lat = to_lonlat(paths.xy[:, 0], paths.xy[:, 1], crs, rows)
    refuse_infinite(lon, lat, rows)
    refuse_out_of_range(lon, lat, rows)
    return paths if crs is None else replace(paths, xy=np.column_stack([lon, lat]))


def _moments(
    paths: Paths, degrees: Paths, wanted: Bools, kind: int, crs: CRS | None, spherical_edges: bool
) -> Floats:
    """`sum_moments` for each `wanted` row: over its areas if `kind` is EXTERIOR, or else along its lines."""
    from geocluster.coordinates.moments import sum_moments

    chosen = np.flatnonzero(wanted[paths.rows] & (paths.kinds >= kind))
    moments = np.empty((len(chosen), 4))
    # A batch holds whole rows, because a hole crosses 180° only if its exterior ring does.
    batch = paths.starts[np.searchsorted(paths.rows, paths.rows[chosen])] // _VERTICES_PER_BATCH
    cuts = np.flatnonzero(np.diff(batch)) + 1
    for some, sums in zip(np.split(chosen, cuts), np.split(moments, cuts), strict=True):
        if len(some):
            lonlat, starts = _straightened(paths.take(some), degrees.take(some).xy, crs, spherical_edges)
            sum_moments(lonlat, starts, kind == EXTERIOR, sums)
    if kind == EXTERIOR:
        moments[paths.kinds[chosen] == HOLE, :3] *= -1
    return np.array([np.bincount(paths.rows[chosen], each, paths.n_rows) for each in moments.T], np.float64)


def _straightened(
    paths: Paths, lonlat: Floats, crs: CRS | None, spherical_edges: bool
) -> tuple[Floats, Ints]:
    """Vertices and their paths' starts, such that each edge is straight in degrees and goes the short way."""
    path = np.arange(len(paths.rows)).repeat(paths.lengths)
    if crs is not None and crs.is_projected and not spherical_edges:
        # An edge is straight in its own projection, so it is subdivided there. One that jumps from side to
        # side of a world map is left whole.
        d_x, d_y = np.diff(paths.xy, axis=0).T * _unit_m(crs)
        pieces = np.minimum(np.sqrt(d_x**2 + d_y**2) / _PROJECTED_STEP_M, _MOST_STEPS_PER_EDGE)
        pieces *= (np.abs(d_x) <= HALF_THE_WORLD_M) & (np.diff(path) == 0)
        if (pieces > 1).any():
            vertices, path = subdivided(paths.xy, path, pieces)
            lonlat = np.column_stack(to_lonlat(vertices[:, 0], vertices[:, 1], crs))
    if spherical_edges:
        lonlat, path = along_great_circles(lonlat, path)
    else:
        lonlat, path = with_short_edges(lonlat, path, paths.kinds == HOLE)
    return np.ascontiguousarray(lonlat), np.searchsorted(path, np.arange(len(paths.rows) + 1))


def _self_crossing(paths: Paths, wanted: Bools, crs: CRS | None) -> Bools:
    """The polygons that cross themselves, whose lobes would cancel in the integral.

    Those that span 180° are left alone, because a flat map can make a sound one look invalid.
    """
    half_turn = 180 if crs is None or crs.is_geographic else HALF_THE_WORLD_M / _unit_m(crs)
    has_ring = np.bincount(paths.rows, paths.kinds >= EXTERIOR, paths.n_rows) > 0
    crossing = wanted & has_ring & (paths.widths <= half_turn)
    crossing[crossing] = ~are_valid(paths.shapes[crossing])
    return crossing


def _unit_m(crs: CRS) -> float:
    return crs.axis_info[0].unit_conversion_factor
