"""Squared straight distances from a point to another, and to a box. The arrays have a row for each.

Indices are unsigned, which spares numba's test for a negative one in the innermost loops.
"""

import numpy as np

from geocluster.arrays import Floats
from geocluster.kernels.decorators import inline_kernel


@inline_kernel
def square_to_point(queries: Floats, query: int, points: Floats, point: int) -> float:
    """The squared chord between two rows."""
    square = 0.0
    for axis in range(queries.shape[1]):
        square += (queries[np.uint64(query), axis] - points[np.uint64(point), axis]) ** 2
    return square


@inline_kernel
def squares_to_box(queries: Floats, query: int, lows: Floats, highs: Floats, box: int) -> tuple[float, float]:
    """The squared chords to the nearest and the farthest point of a box with these corners."""
    nearest = farthest = 0.0
    for axis in range(queries.shape[1]):
        below = lows[np.uint64(box), axis] - queries[np.uint64(query), axis]
        above = queries[np.uint64(query), axis] - highs[np.uint64(box), axis]
        nearest += max(below, above, 0.0) ** 2
        farthest += min(below, above) ** 2
    return nearest, farthest


@inline_kernel
def squares_between_boxes(
    lows: Floats, highs: Floats, box: int, other_lows: Floats, other_highs: Floats, other: int
) -> tuple[float, float]:
    """The squared chords between the nearest points of two boxes, and between the farthest."""
    nearest = farthest = 0.0
    for axis in range(lows.shape[1]):
        below = lows[np.uint64(box), axis] - other_highs[np.uint64(other), axis]
        above = other_lows[np.uint64(other), axis] - highs[np.uint64(box), axis]
        nearest += max(below, above, 0.0) ** 2
        farthest += min(below, above) ** 2
    return nearest, farthest
