"""The curves on which two centres are equally far, by the ellipsoid's distances."""

from itertools import combinations

import numpy as np
from pyproj import Geod
from scipy.optimize.elementwise import find_root
from scipy.spatial import ConvexHull

from geocluster.arrays import Floats, Ints
from geocluster.sphere.curves import EDGE_TOLERANCE_DEG, follow, geod_inverse
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import split_lines
from geocluster.sphere.vectors import normalized, stereographic, tangent_axes, to_degrees, to_vectors

_TOLERANCE_PER_DISTANCE = 1e-4
_FEWEST_FOR_TRIANGLES = 5
_LONGEST_EDGE_RAD = 0.06


def edge_tolerance_deg(distance_rad: Floats) -> Floats:
    """How far a border may stray at this distance from its centres: less in a town than in an ocean."""
    return np.clip(_TOLERANCE_PER_DISTANCE * np.degrees(distance_rad), 1e-9, EDGE_TOLERANCE_DEG)


class Bisectors:
    """The bisectors of pairs of centres. A place on one is named by its angle along the sphere's bisector."""

    def __init__(self, centers: Floats, pairs: Ints, geod: Geod) -> None:
        self._geod = geod
        self._ends = centers[pairs]
        vectors = to_vectors(self._ends[..., 0], self._ends[..., 1])
        self._first = vectors[:, 0]
        self._across = normalized(vectors[:, 1] - vectors[:, 0])
        self._axes = tangent_axes(self._across)

    def angles(self, vectors: Floats) -> Floats:
        """The angle of one vector for each pair."""
        return np.arctan2((vectors * self._axes[1]).sum(axis=1), (vectors * self._axes[0]).sum(axis=1))

    def lines(self, start_rad: Floats, sweep_rad: Floats, reach: float) -> Geometries:
        """An arc of each bisector, cut at 180°. A sweep of 2π gives the closed curve.

        Beyond the chord `reach` from its centres, on a unit sphere, an arc is only sketched.
        """

        def locate(pair: Ints, share: Floats) -> Floats:
            # The remainder makes a closed curve end on its very first vertex.
            return self._locate(pair, start_rad[pair] + (sweep_rad[pair] * share) % (2 * np.pi))

        def tolerance_deg(pair: Ints, lonlat: Floats) -> Floats:
            distance = np.linalg.norm(to_vectors(*lonlat.T) - self._first[pair], axis=1)
            return np.where(distance > reach + _LONGEST_EDGE_RAD, np.inf, edge_tolerance_deg(distance))

        return split_lines(*follow(locate, np.degrees(sweep_rad), tolerance_deg))[0]

    def _locate(self, pair: Ints, angle: Floats) -> Floats:
        on_sphere = (
            np.cos(angle)[:, None] * self._axes[0][pair] + np.sin(angle)[:, None] * self._axes[1][pair]
        )
        # The ellipsoid's bisector lies within a few flattenings of the sphere's, in proportion to distance.
        reach = (20 * self._geod.f + 1e-4) * np.linalg.norm(on_sphere - self._first[pair], axis=1) + 1e-9
        sideways = reach[:, None] * self._across[pair]

        def place(offset: Floats, row: Ints) -> Floats:
            return np.column_stack(to_degrees(on_sphere[row] + offset[:, None] * sideways[row]))

        def lead_m(offset: Floats, row: Ints) -> Floats:
            lonlat, ends = place(offset, row), self._ends[pair[row]]
            return (
                geod_inverse(self._geod, ends[:, 0], lonlat)[2]
                - geod_inverse(self._geod, ends[:, 1], lonlat)[2]
            )

        rows = np.arange(len(pair))
        root = find_root(lead_m, (-1.0, 1.0), args=(rows,), tolerances={"xatol": 2e-6, "fatol": 1e-9})
        return place(np.nan_to_num(root.x), rows)


def whole_bisectors(centers: Floats, pairs: Ints, geod: Geod, reach: float) -> Geometries:
    """The closed bisector of each pair."""
    return Bisectors(centers, pairs, geod).lines(
        np.full(len(pairs), 0.1), np.full(len(pairs), 2 * np.pi), reach
    )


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
    bisectors = Bisectors(centers, pairs, geod)
    ends = junctions[triangle], junctions[neighbours[triangle, corner]]
    # From a junction, the border runs away from the triangle's third centre.
    first, second, third = vectors[pairs[:, 0]], vectors[pairs[:, 1]], vectors[triangles[triangle, corner]]
    forward = (np.cross(second - first, ends[0]) * (first - third)).sum(axis=1) > 0
    start, stop = np.where(forward[:, None], ends[0], ends[1]), np.where(forward[:, None], ends[1], ends[0])
    start_rad = bisectors.angles(start)
    # Rounding can put the two ends of a border of no length in the wrong order.
    sweep_rad = (bisectors.angles(stop) - start_rad + 0.5) % (2 * np.pi) - 0.5
    before, after = ((20 * geod.f + 0.01) * np.linalg.norm(end - first, axis=1) for end in (start, stop))
    return bisectors.lines(
        start_rad - before + sweep_rad.clip(max=0), np.abs(sweep_rad) + before + after, reach
    )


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
