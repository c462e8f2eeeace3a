"""The curves on which two centres are equally far, by the ellipsoid's distances."""

from itertools import combinations

import numpy as np
from pyproj import Geod
from scipy.optimize.elementwise import find_root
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
_LONGEST_LINEAR_CHORD = 1.95


def whole_bisectors(centers: Floats, pairs: Ints, geod: Geod, reach: float) -> Geometries:
    """The closed bisector of each pair. Past the chord `reach` from its centres, it is only sketched."""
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
        # The ellipsoid's bisector lies within a few flattenings of the sphere's, in proportion to distance.
        widest = (20 * geod.f + 1e-4) * chord + 1e-9
        sideways = widest[:, None] * bisectors.across[pair]

        def place(offset: Floats, row: Ints) -> Floats:
            return np.column_stack(to_degrees(on_sphere[row] + offset[:, None] * sideways[row]))

        def lead_m(offset: Floats, row: Ints) -> Floats:
            lonlat, centers = place(offset, row), ends[pair[row]]
            return geod_inverse(geod, centers[:, 0], lonlat)[2] - geod_inverse(geod, centers[:, 1], lonlat)[2]

        # The lead is nearly linear in the offset: take a step by the sphere's slope, and a secant step.
        rows, sine = np.arange(len(pair)), chord * np.sqrt((1 - chord**2 / 4).clip(0))
        at_sphere = lead_m(np.zeros(len(pair)), rows)
        guess = (-at_sphere * sine / (geod.a * gaps[pair] * widest)).clip(-1, 1)
        change = at_sphere - lead_m(guess, rows)
        root = guess * np.divide(at_sphere, change, out=np.ones(len(pair)), where=change != 0)
        # Near a centre's antipode it isn't, and a bracketed search takes over.
        hard = np.flatnonzero((np.abs(root - guess) > 0.01) | (chord > _LONGEST_LINEAR_CHORD))
        if len(hard):
            tolerances = {"xatol": 2e-6, "fatol": 1e-9}
            root[hard] = np.nan_to_num(find_root(lead_m, (-1.0, 1.0), args=(hard,), tolerances=tolerances).x)
        return place(root, rows)

    def slack(pair: Ints, lonlat: Floats) -> tuple[Floats, Floats]:
        distance = np.linalg.norm(to_vectors(*lonlat.T) - left[pair], axis=1)
        tolerance_deg = np.where(distance > reach + _LONGEST_EDGE_RAD, np.inf, edge_tolerance_deg(distance))
        # Far from two close centres, the last digit of a distance moves their bisector a long way.
        return tolerance_deg, np.degrees(_DISTANCE_ROUNDING_RAD * distance / gaps[pair])

    return trace_arcs(first, last, locate, slack)[0]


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
