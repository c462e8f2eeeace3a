"""Which points are corners of a convex hull on the ellipsoid."""

import numpy as np
import shapely
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.vectors import cap_center, tangent_axes, to_vectors

# Between points further apart than twice this, the shortest way swings round to pass near a pole.
_WIDEST_RADIUS_DEG = 89.5
_SAME_PLACE_RAD = 1e-11


def hull_corners(lonlat: Floats, geod: Geod) -> Floats | None:
    """The corners, anticlockwise; None if the points fit in no hemisphere.

    This is Andrew's monotone chain. A gnomonic plane, where great circles are straight, puts the points
    in order; the ellipsoid's own azimuths say which way each turn goes.
    """
    vectors = to_vectors(*lonlat.T)
    center = cap_center(vectors, _WIDEST_RADIUS_DEG)
    if center is None:
        return None
    plane = vectors @ np.column_stack(tangent_axes(center)) / (vectors @ center)[:, np.newaxis]
    rows = _near_rim(plane, geod)
    places = plane[rows] @ [1, 1j]
    distinct = np.unique(np.round(places / _SAME_PLACE_RAD), return_index=True)[1]
    rows, places = rows[distinct], places[distinct]
    if len(rows) < 3:
        return lonlat[rows]
    # Along a line between two mutually farthest points, each end is a lone corner, never one of a tie.
    first, last = 0, int(np.abs(places - places[0]).argmax())
    while (reach := np.abs(places - places[last])).max() > reach[first]:
        first, last = last, int(reach.argmax())
    places = (places - places[first]) / (places[last] - places[first])
    order = np.argsort(places.real)
    lower = _chain(lonlat[rows], places.imag, order, geod)
    upper = _chain(lonlat[rows], -places.imag, order[::-1], geod)
    return lonlat[rows[np.concatenate([lower[:-1], upper[:-1]])]]


def _near_rim(plane: Floats, geod: Geod) -> Ints:
    """Leave out the points that are deeper inside than a geodesic can stray from a great circle."""
    if len(plane) < 100:
        return np.arange(len(plane))
    size = np.ptp(plane, axis=0).max()
    core = shapely.convex_hull(shapely.linestrings(plane)).buffer(-size * (1e-4 + 2 * geod.f * size))
    shapely.prepare(core)
    return np.flatnonzero(~shapely.contains_xy(core, *plane.T))


def _chain(lonlat: Floats, height: Floats, chain: Ints, geod: Geod) -> Ints:
    """Drop every point at which the chain doesn't turn left, until none is left to drop."""
    while len(chain) > 2:
        onward, backward, _ = geod_inverse(geod, lonlat[chain[:-1]], lonlat[chain[1:]])
        angle = np.radians(onward[1:] - backward[:-1])
        # Where the chain doubles back, the plane and the ellipsoid may disagree on the side.
        is_corner = np.where(
            np.cos(angle) > 0.999, height[chain[1:-1]] < height[chain[:-2]], np.sin(angle) > 1e-12
        )
        if is_corner.all():
            break
        chain = chain[np.concatenate([[True], is_corner, [True]])]
    return chain
