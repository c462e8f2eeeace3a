"""The curves on which two centres are equally far, by the ellipsoid's distances."""

from itertools import combinations

import numpy as np
from pyproj import Geod
from scipy.spatial import ConvexHull

from geocluster.arrays import Floats, Ints
from geocluster.shapes.cells.arcs import Bisectors, trace_arcs
from geocluster.shapes.cells.faces import edge_tolerance_deg
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.parts import Geometries
from geocluster.sphere.vectors import normalized, stereographic, to_degrees, to_vectors

_DISTANCE_ROUNDING_RAD = 3e-15
_FEWEST_FOR_TRIANGLES = 5
_LONGEST_EDGE_RAD = 0.06
_LONGEST_LINEAR_CHORD = 1.9998  # This is 180 km short of the antipode.
_NEWTON_STEPS = 4
_SMALL_STEP = 2e-3


def whole_bisectors(centers: Floats, pairs: Ints, geod: Geod, reach: float) -> Geometries:
    """The closed bisector of each pair. Beyond the chord `reach` from its centres, it has few vertices."""
    return _trace(centers[pairs], np.full(len(pairs), -np.pi), np.full(len(pairs), np.pi), geod, reach)


def likely_borders(centers: Floats, geod: Geod, reach: float) -> Geometries:
    """The bisectors that are borders on a sphere, each a little longer than it is there."""
    if len(centers) < _FEWEST_FOR_TRIANGLES:
        return whole_bisectors(centers, np.array(list(combinations(range(len(centers)), 2))), geod, reach)
    vectors = to_vectors(*centers.T)
    triangles, neighbours, inward = _delaunay(vectors)
    a, b, c = vectors[triangles].transpose(1, 0, 2)
    junctions = normalized(np.cross(b - a, c - a)) * np.where(inward, -1, 1)[:, None]
    triangle, corner = np.nonzero(neighbours > np.arange(len(triangles))[:, None])
    pairs = np.column_stack([triangles[triangle, (corner + 1) % 3], triangles[triangle, (corner + 2) % 3]])
    ends = junctions[triangle], junctions[neighbours[triangle, corner]]
    # From a junction, the border runs away from the triangle's third centre.
    left, right, third = vectors[pairs[:, 0]], vectors[pairs[:, 1]], vectors[triangles[triangle, corner]]
    forward = (np.cross(ends[0], right - left) * (left - third)).sum(axis=1) > 0
    start, stop = np.where(forward[:, None], ends[0], ends[1]), np.where(forward[:, None], ends[1], ends[0])
    # Where four cells all but meet, it may be the other two that have a border on the ellipsoid.
    close = np.linalg.norm(stop - start, axis=1) < 6 * abs(geod.f) * np.linalg.norm(start - left, axis=1)
    fourth = triangles[neighbours[triangle, corner]].sum(axis=1) - pairs.sum(axis=1)
    pairs = np.vstack([pairs, np.column_stack([triangles[triangle, corner], fourth])[close]])
    start, stop = np.vstack([start, start[close]]), np.vstack([stop, start[close]])
    left, right = vectors[pairs.T]
    first, last = np.sort(Bisectors(left, right).between(start, stop), axis=0)
    before, after = ((20 * geod.f + 0.01) * np.linalg.norm(end - left, axis=1) for end in (start, stop))
    return _trace(centers[pairs], first - before, last + after, geod, reach)


def _trace(ends: Floats, first: Floats, last: Floats, geod: Geod, reach: float) -> Geometries:
    """The ellipsoid's bisectors of pairs of (lon, lat), beside the sphere's from angle `first` to `last`."""
    left, right = to_vectors(ends[..., 0], ends[..., 1]).transpose(1, 0, 2)
    bisectors, gaps = Bisectors(left, right), np.linalg.norm(right - left, axis=1)

    def locate(pair: Ints, angle: Floats) -> Floats:
        # This makes a closed curve end on its very first vertex.
        on_sphere = bisectors.vectors(pair, np.where(angle == np.pi, -np.pi, angle))
        chord = np.linalg.norm(on_sphere - left[pair], axis=1)
        return _onto_ellipsoid(on_sphere, bisectors.across[pair], chord, ends[pair], geod)

    def slack(pair: Ints, lonlat: Floats) -> tuple[Floats, Floats]:
        distance = np.linalg.norm(to_vectors(*lonlat.T) - left[pair], axis=1)
        tolerance_deg = np.where(distance > reach + _LONGEST_EDGE_RAD, np.inf, edge_tolerance_deg(distance))
        # Far from two close centres, the last digit of a distance moves their bisector a long way.
        return tolerance_deg, np.degrees(_DISTANCE_ROUNDING_RAD * distance / gaps[pair])

    return trace_arcs(first, last, locate, slack)[0]


def _onto_ellipsoid(on_sphere: Floats, across: Floats, chord: Floats, centers: Floats, geod: Geod) -> Floats:
    """Move places on the sphere's bisectors `across` them, until their two `centers` are equally far."""
    # The ellipsoid's bisector lies within a few flattenings of the sphere's, in proportion to distance.
    widest = (20 * geod.f + 1e-4) * chord + 1e-9

    def place(offset: Floats, row: Ints) -> Floats:
        return np.column_stack(to_degrees(on_sphere[row] + (offset * widest[row])[:, None] * across[row]))

    def excess_and_slope_m(offset: Floats, row: Ints) -> tuple[Floats, Floats]:
        lonlat = place(offset, row)
        (_, to_first, first_m), (_, to_second, second_m) = (
            geod_inverse(geod, centers[row, end], lonlat) for end in (0, 1)
        )
        east_m, north_m = _metres_per_radian(lonlat, across[row], geod) * widest[row]
        turn, bearing = np.radians(to_second - to_first) / 2, np.radians(to_second + to_first) / 2
        return first_m - second_m, 2 * np.sin(turn) * (east_m * np.cos(bearing) - north_m * np.sin(bearing))

    # Newton's method finds where the two distances differ by nothing. That difference is so nearly linear
    # in the offset that, once a step is small, it is right to centimetres.
    offsets, sine = np.zeros(len(chord)), chord * np.sqrt((1 - chord**2 / 4).clip(0))
    is_open = np.ones(len(chord), dtype=bool)
    for _ in range(_NEWTON_STEPS):
        if len(rows := np.flatnonzero(is_open & (chord < _LONGEST_LINEAR_CHORD))):
            excess_m, slope_m = excess_and_slope_m(offsets[rows], rows)
            step = np.divide(excess_m, slope_m, out=np.ones(len(rows)), where=slope_m != 0)
            offsets[rows] = (offsets[rows] - step).clip(-1, 1)
            is_open[rows] = np.abs(step) * widest[rows] > _SMALL_STEP * sine[rows]
    # Near a centre's antipode it isn't, and a bracketed search takes over.
    if len(rows := np.flatnonzero(is_open)):
        from scipy.optimize.elementwise import find_root  # It is slow to load, and few maps need it.

        tolerances = {"xatol": 2e-6, "fatol": 1e-9}
        found = find_root(
            lambda *at: excess_and_slope_m(*at)[0], (-1, 1), args=(rows,), tolerances=tolerances
        )
        offsets[rows] = np.nan_to_num(found.x)
    return place(offsets, np.arange(len(chord)))


def _metres_per_radian(lonlat: Floats, direction: Floats, geod: Geod) -> Floats:
    """The metres east and north that places move, for each radian that their normals turn in `direction`."""
    (cos_lon, cos_lat), (sin_lon, sin_lat) = np.cos(np.radians(lonlat.T)), np.sin(np.radians(lonlat.T))
    x, y, z = direction.T
    east, north = y * cos_lon - x * sin_lon, z * cos_lat - (x * cos_lon + y * sin_lon) * sin_lat
    flatness = 1 - geod.es * sin_lat**2
    return geod.a / np.sqrt(flatness) * np.array([east, north * (1 - geod.es) / flatness])


def _delaunay(vectors: Floats) -> tuple[Ints, Ints, Floats]:
    """The sphere's Delaunay triangles, the neighbour opposite each corner, and which run clockwise."""
    # Spreading the centres over the sphere by a map that keeps circles leaves the triangles as they were,
    # and saves a town's centres from looking flat to Qhull.
    plane = stereographic(vectors)
    plane -= np.median(plane, axis=0)
    plane /= np.median(np.hypot(*plane.T))
    square = (plane**2).sum(axis=1)
    spread = np.column_stack([2 * plane, 1 - square]) / (1 + square)[:, None]
    hull = ConvexHull(spread, qhull_options="QJ")
    a, b, c = spread[hull.simplices].transpose(1, 0, 2)
    return hull.simplices, hull.neighbors, (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) < 0
