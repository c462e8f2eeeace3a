"""Which points are corners of convex hulls on the ellipsoid.

Many hulls are found at once. Each row has an `owner`, the number of its hull, and rows are sorted by it.
"""

import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.sphere.curves import Complexes, geod_inverse
from geocluster.sphere.vectors import cap_center, tangent_axes, to_vectors
from geocluster.threads import CHUNK_ROWS, chunks

# Between points further apart than twice this, the shortest way swings round to pass near a pole.
_WIDEST_RADIUS_DEG = 89.5
_LEAST_HEIGHT = 0.3  # This is cos 72°. Points that close to their mean can be projected about it.
_SAME_PLACE_RAD = 1e-11
_FEWEST_TO_THIN = 16
_MOST_SIDES = 64  # The inner polygon that thins the points has about this many sides at most.


def hull_corners(lonlat: Floats, owner: Ints, geod: Geod) -> Ints:
    """The rows that are corners, anticlockwise round each hull. Points that fit in no hemisphere have none.

    This is Andrew's monotone chain. A gnomonic plane, where great circles are straight, puts the points
    in order; the ellipsoid's own azimuths say which way each turn goes.
    """
    rows, places = _gnomonic_rims(to_vectors(*lonlat.T), owner, geod)
    if not len(rows):
        return rows
    rounded = np.round(places / _SAME_PLACE_RAD)
    order = np.lexsort((rounded, owner[rows]))
    order = order[_is_first(rounded[order]) | _is_first(owner[rows[order]])]
    rows, places = rows[order], places[order]
    hull = _is_first(owner[rows]).cumsum() - 1
    places = _along_diameters(places, hull)
    onward = np.lexsort((places.real, hull))
    # Each hull has a lower chain and then an upper one, which runs back to where the lower began.
    chain = np.concatenate([2 * hull, 2 * hull[::-1] + 1])
    order = np.argsort(chain, kind="stable")
    chain, points = chain[order], np.concatenate([onward, onward[::-1]])[order]
    heights = np.where(chain % 2, -1, 1) * places.imag[points]
    kept = _left_turns(lonlat[rows[points]], heights, chain, geod)
    is_lone = (np.bincount(hull) == 1)[chain[kept] // 2] & (chain[kept] % 2 == 0)
    return rows[points[kept[~_is_last(chain[kept]) | is_lone]]]


def _is_first(keys: Ints | Complexes) -> Bools:
    """Which of the sorted keys are the first of their value."""
    return np.concatenate([[True], keys[1:] != keys[:-1]])


def _is_last(keys: Ints) -> Bools:
    return _is_first(keys[::-1])[::-1]


def _gnomonic_rims(vectors: Floats, owner: Ints, geod: Geod) -> tuple[Ints, Complexes]:
    """The rows that may be corners, and their places in the gnomonic planes of their hulls."""
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    sizes = np.diff(starts, append=len(owner))
    sums = np.add.reduceat(vectors, starts)
    centers = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
    heights = np.einsum("pc,pc->p", vectors, centers.repeat(sizes, axis=0))
    for hull in np.flatnonzero(np.minimum.reduceat(heights, starts) < _LEAST_HEIGHT):
        members = slice(starts[hull], starts[hull] + sizes[hull])
        center = cap_center(vectors[members], _WIDEST_RADIUS_DEG)
        centers[hull] = np.nan if center is None else center
        heights[members] = vectors[members] @ centers[hull]
    plane = np.column_stack(
        [
            np.einsum("pc,pc->p", vectors, axis.repeat(sizes, axis=0)) / heights
            for axis in tangent_axes(centers)
        ]
    )
    is_rim = ~np.isnan(heights)
    for hull in np.flatnonzero((sizes >= _FEWEST_TO_THIN) & is_rim[starts]):
        members = slice(starts[hull], starts[hull] + sizes[hull])
        is_rim[members] = _near_rim(plane[members], geod)
    return np.flatnonzero(is_rim), plane[is_rim] @ [1, 1j]


def _near_rim(plane: Floats, geod: Geod) -> Bools:
    """Which points may be corners: Akl and Toussaint's heuristic, with a margin.

    A point is dropped only if it is deeper inside than a geodesic can stray from a great circle.
    """
    ring = shapely.get_coordinates(shapely.convex_hull(shapely.linestrings(plane)))
    if len(ring) < 4:
        return np.ones(len(plane), dtype=bool)
    ring = np.vstack([ring[: -1 : 1 + len(ring) // _MOST_SIDES], ring[-1]])
    # GEOS's ring runs clockwise, so these normals point inwards.
    normals = (ring[1:] - ring[:-1])[:, ::-1] * [1, -1]
    lengths = np.hypot(*normals.T)
    # The first term is four times as far as a geodesic can stray, and the others allow for rounding.
    depth = abs(geod.f) * lengths.max() ** 2 + 1e-4 * lengths.max() + 2 * _SAME_PLACE_RAD
    limits = (normals * ring[1:]).sum(axis=1) + depth * lengths
    is_near = np.zeros(len(plane), dtype=bool)
    for some in chunks(len(plane), CHUNK_ROWS // len(ring)):
        is_near[some] = (normals @ plane[some].T <= limits[:, np.newaxis]).any(axis=0)
    return is_near


def _along_diameters(places: Complexes, hull: Ints) -> Complexes:
    """Turn each hull so that the real axis joins two of its points that are farthest from each other.

    The leftmost and rightmost points, where the chains start and end, are then corners with no ties.
    """
    starts = np.flatnonzero(_is_first(hull))
    first = last = starts
    while True:
        reach = np.abs(places - places[last][hull])
        farthest = np.lexsort((-reach, hull))[starts]
        if not (gains := reach[farthest] > reach[first]).any():
            return (places - places[first][hull]) * (places[last] - places[first]).conj()[hull]
        first, last = np.where(gains, last, first), np.where(gains, farthest, last)


def _left_turns(lonlat: Floats, height: Floats, chain: Ints, geod: Geod) -> Ints:
    """What is left of the chains, once every point at which one doesn't turn left has been dropped."""
    is_end = _is_first(chain) | _is_last(chain)
    onward, backward = np.zeros((2, len(chain)))
    kept = np.arange(len(chain))
    is_new = np.ones(len(chain) - 1, dtype=bool)
    while is_new.any():
        start, end = kept[:-1][is_new], kept[1:][is_new]
        onward[start], backward[end], _ = geod_inverse(geod, lonlat[start], lonlat[end])
        angle = np.radians(onward[kept] - backward[kept])
        # Where the chain doubles back, the plane and the ellipsoid may disagree on the side.
        is_lower = np.diff(height[kept], prepend=0) < 0
        is_corner = np.where(np.cos(angle) > 0.999, is_lower, np.sin(angle) > 1e-12) | is_end[kept]
        kept, is_new = kept[is_corner], np.diff(np.flatnonzero(is_corner)) > 1
    return kept
