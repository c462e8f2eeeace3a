"""Tables of the distances between two sets of points, in any space."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.spatial.distance import cdist

from geocluster.arrays import Floats
from geocluster.compiler import vector_kernel
from geocluster.geometry.ellipsoid import Ellipsoid
from geocluster.geometry.metric_space import FunctionSpace, MetricSpace
from geocluster.geometry.series import MAX_FLATTENING
from geocluster.geometry.space import Space
from geocluster.threads import Outcome, Task, map_threads, use_threads

_ALL_PAIRS_ROWS = 20_000
_ANTIPODE_RADIANS_PER_FLATTENING = 18  # On the Earth, pyproj takes the pairs within 3.5° of opposite.
_ARCTANGENT = tuple((-1) ** n / (2 * n + 1) for n in range(10, -1, -1))


def all_pairs_rows(space: Space) -> float:
    """Up to this many rows, measuring every pair takes no more than some seconds."""
    return space.all_pairs_rows if isinstance(space, MetricSpace) else _ALL_PAIRS_ROWS


def map_measuring(space: Space, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """`map_threads`, except that a user's function, which may not be thread-safe, gets one thread."""
    with use_threads(1 if isinstance(space, FunctionSpace) else None):
        return map_threads(work, tasks)


def distance_table(space: Space, first: Floats, second: Floats) -> Floats:
    """The distance from each of `first`, a row each, to each of `second`.

    Geodesic ones are within 1 part in 10⁵ of pyproj's, and 2 in 10⁶ up to 19,000 km. Others are exact.
    """
    if isinstance(space, MetricSpace):
        return space.table(first, second)
    if not isinstance(space, Ellipsoid):
        return cdist(np.ascontiguousarray(first.T), np.ascontiguousarray(second.T))
    if second.shape[1] < min(16, first.shape[1]):  # The kernel needs long rows.
        return np.ascontiguousarray(distance_table(space, second, first).T)
    table = np.empty((first.shape[1], second.shape[1]))
    if abs(space.geod.f) > MAX_FLATTENING:
        table[:] = -1
    else:
        units = [np.ascontiguousarray(p[:3] * space.inverse_semi_axes[:, None]) for p in (first, second)]
        if not _lambert(*units, space.geod.a, space.geod.f, table):
            return table
    rows, columns = np.divmod(np.flatnonzero(table < 0), table.shape[1])
    table[rows, columns] = space.distances(first[:, rows], second[:, columns])
    return table


@vector_kernel
def _lambert(first: Floats, second: Floats, a_m: float, f: float, table: Floats) -> int:
    """Lambert's (1942) formula, on unit vectors of reduced latitude. Count the -1s left near antipodes."""
    xs, ys, zs = second[0], second[1], second[2]
    least_span = _ANTIPODE_RADIANS_PER_FLATTENING * abs(f)
    n_declined = 0
    for i in range(first.shape[1]):
        x, y, z, row = first[0, i], first[1, i], first[2, i], table[i]
        for j in range(len(row)):
            # For an arc σ, the chord is 2·sin(σ/2) and the span 2·cos(σ/2).
            chord_squared = (x - xs[j]) ** 2 + (y - ys[j]) ** 2 + (z - zs[j]) ** 2
            span_squared = (x + xs[j]) ** 2 + (y + ys[j]) ** 2 + (z + zs[j]) ** 2
            chord, span = np.sqrt(chord_squared), np.sqrt(span_squared)
            tangent = chord / (2 + span + np.sqrt(8 + 4 * span))  # Of σ/8.
            series = 0.0
            for term in _ARCTANGENT:
                series = series * (tangent * tangent) + term
            arc, sine = 8 * tangent * series, 0.5 * chord * span
            inverse = 1 / (chord_squared * span_squared + 1e-200)
            middle = (z + zs[j]) ** 2 * chord_squared * inverse
            slope = (z - zs[j]) ** 2 * span_squared * inverse
            first_order = (arc - sine) * middle + (arc + sine) * slope
            # Towards the antipode the geodesic swings polewards, which is the one large term in f².
            swing = 0.25 * arc * arc * middle * (1 - middle - slope) * chord_squared**2 * span * inverse
            length_m = a_m * (arc - 0.5 * f * (first_order + f * swing))
            row[j] = -1.0 if span < least_span else length_m
            n_declined += span < least_span
    return n_declined
