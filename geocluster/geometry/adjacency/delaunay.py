"""The Delaunay triangulation of places on the sphere or in the plane.

Qhull takes several times as long, and drops places that are metres apart in a layer that spans the globe.
Here, places are inserted one at a time and edges are flipped (Lawson's method), on a grid of whole numbers
where the side of a line is decided exactly.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.kdtree import build_tree
from geocluster.kernels.decorators import inner_kernel, kernel
from geocluster.kernels.random_numbers import draw_below, random_state
from geocluster.sphere.vectors import stereographic, to_vectors

_GRID = 2.0**40  # The places span this many steps.
_FRAME = 2**50 * np.array([[-1, -1], [1, -1], [0, 1]])
_ROUNDING = 2e-15  # A determinant errs by less than this share of the sum of its terms' sizes.


class Triangulation(NamedTuple):
    """Anticlockwise triangles whose corners are rows. The corners n, n + 1 and n + 2 are a distant frame.

    Edge `3 * t + j` runs from corner `j` of triangle `t` to its next corner. On the sphere, the frame lies
    on the side that has the fewest places.
    """

    corners: Ints  # Its shape is (triangles, 3).
    twins: Ints  # For each edge, the same edge in the triangle on its other side; -1 around the frame.
    stand_ins: Ints  # For each row, the one row at its place that is a corner.


def to_axes(places: Floats, on_earth: bool) -> Floats:
    """Three Cartesian coordinates for each row of `places`: a unit vector, or x, y and 0."""
    x, y = places.T
    if not on_earth:
        return np.column_stack([x, y, np.zeros(len(x))])
    # One place must get one vector, however its longitude is written.
    return to_vectors(np.where(np.abs(y) == 90, 0, np.where(x == -180, 180, x)), y)


def triangulate(axes: Floats, on_earth: bool) -> Triangulation:
    """Triangulate the result of `to_axes`. Any number of rows will do, even in a line or at one place."""
    flat = stereographic(axes) if on_earth else axes[:, :2]
    flat = flat - flat.min(axis=0)
    flat = np.rint(flat / (flat.max() or 1) * _GRID)
    n, nearby, rng = len(flat), build_tree(flat)[1], np.random.default_rng(0)
    # This is the biased randomised insertion order of Amenta, Choi and Rote. Random rounds of growing size
    # keep the flips few, and spatial order within each keeps the walks short.
    rounds = rng.geometric(0.8, n).astype(np.int8)
    order = np.argsort(-rounds, kind="stable")
    corners, twins = np.empty((2, 3 * (2 * n + 1)), dtype=np.int32)
    stand_ins, stack = np.arange(n, dtype=np.int32), np.empty(2 * n + 3, dtype=np.int32)
    grid = np.vstack([flat[nearby].astype(np.int64), _FRAME])
    used = _insert_all(grid, order, corners, twins, stand_ins, stack, random_state(rng))
    rows = np.append(nearby, n + np.arange(3)).astype(np.int32)
    stand_ins[nearby] = rows[stand_ins]
    return Triangulation(rows[corners[:used]].reshape(-1, 3), twins[:used], stand_ins)


@inner_kernel
def _turn(grid: Ints, a: int, b: int, c: int) -> float:
    """Positive if the corners run anticlockwise, and zero just if they are in a line."""
    ax, ay = grid[a, 0] - grid[c, 0], grid[a, 1] - grid[c, 1]
    bx, by = grid[b, 0] - grid[c, 0], grid[b, 1] - grid[c, 1]
    estimate = float(ax) * float(by) - float(ay) * float(bx)
    # The integer products may wrap around, but their difference is right whenever it is small.
    return estimate if abs(estimate) > 2.0**60 else float(ax * by - ay * bx)


@inner_kernel
def _surely_in_circle(grid: Ints, a: int, b: int, c: int, place: int) -> bool:
    """The in-circle test. It is False within rounding error, so that flips can't go on for ever."""
    determinant = size = 0.0
    for _ in range(3):
        square = float(grid[a, 0] - grid[place, 0]) ** 2 + float(grid[a, 1] - grid[place, 1]) ** 2
        left = float(grid[b, 0] - grid[place, 0]) * float(grid[c, 1] - grid[place, 1])
        right = float(grid[b, 1] - grid[place, 1]) * float(grid[c, 0] - grid[place, 0])
        determinant += square * (left - right)
        size += square * (abs(left) + abs(right))
        a, b, c = b, c, a
    return determinant > _ROUNDING * size


@inner_kernel
def _set(corners: Ints, twins: Ints, first: int, a: int, b: int, c: int, outer: int, following: int) -> None:
    """Write a triangle of the fan around `c`, and join it to the edge `outer` and to the next of the fan."""
    corners[first], corners[first + 1], corners[first + 2] = a, b, c
    twins[first], twins[first + 1], twins[following] = outer, following, first + 1
    if outer >= 0:
        twins[outer] = first


@kernel
def _insert_all(
    grid: Ints, order: Ints, corners: Ints, twins: Ints, stand_ins: Ints, stack: Ints, state: np.ndarray
) -> int:
    """Insert the places, and return the number of edges. A triangle's index is its first edge's."""
    for j in range(3):
        corners[j], twins[j] = len(order) + j, -1
    used, at = np.int64(3), np.int64(0)
    for place in order:
        # The walk tries the edges in a random order, so that it can't go round in circles.
        tried = start = 0
        while tried < 3:
            j = (start + tried) % 3
            tried += 1
            if _turn(grid, np.int64(corners[at + j]), np.int64(corners[at + (j + 1) % 3]), place) < 0:
                at, tried, start = twins[at + j] // 3 * 3, 0, draw_below(state, 3)
        a, b, c = np.int64(corners[at]), np.int64(corners[at + 1]), np.int64(corners[at + 2])
        for corner in (a, b, c):
            if grid[corner, 0] == grid[place, 0] and grid[corner, 1] == grid[place, 1]:
                stand_ins[place] = corner
        if stand_ins[place] != place:
            continue
        ab, bc, ca = np.int64(twins[at]), np.int64(twins[at + 1]), np.int64(twins[at + 2])
        _set(corners, twins, at, a, b, place, ab, used + 2)
        _set(corners, twins, used, b, c, place, bc, used + 5)
        _set(corners, twins, used + 3, c, a, place, ca, at + 2)
        stack[0], stack[1], stack[2], depth = at, used, used + 3, 3
        used += 6
        while depth > 0:
            depth -= 1
            near = np.int64(stack[depth])
            if twins[near] < 0:
                continue
            far, j = twins[near] // 3 * 3, twins[near] % 3
            a, b, c = (
                np.int64(corners[near]),
                np.int64(corners[near + 1]),
                np.int64(corners[far + (j + 2) % 3]),
            )
            if _surely_in_circle(grid, b, a, c, place) or _turn(grid, a, b, place) == 0:
                ac, cb = np.int64(twins[far + (j + 1) % 3]), np.int64(twins[far + (j + 2) % 3])
                _set(corners, twins, far, c, b, place, cb, np.int64(twins[near + 1]))
                _set(corners, twins, near, a, c, place, ac, far + 2)
                stack[depth], stack[depth + 1] = near, far
                depth += 2
    return int(used)
