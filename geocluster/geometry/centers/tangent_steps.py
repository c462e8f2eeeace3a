"""The step from a centre to its group's mean or median, in flat space or a tangent plane."""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.centers.geometric_median import solve_medians
from geocluster.geometry.groups import Groups
from geocluster.kernels.decorators import vector_kernel
from geocluster.kernels.intrinsics import greater

COMPACT_RADIANS = 0.7  # A group within this angle of its centre has one minimum, which plain steps reach.
_NEWTON_RANGE = 2e-3  # A compact group takes the plane's step while that is over this share of its radius.


class TangentSteps(NamedTuple):
    """One entry, or column, per group. Lengths are from the present centre."""

    vectors: Floats
    landing_row: Ints  # This is the point that the step ends on, or -1.
    objective: Floats
    radius: Floats  # This is the weighted RMS length.
    reach: Floats  # This is the greatest length.
    stiffness: Floats  # With Newton's step, this is the mean θ·cot θ of the members' angles; else it is 0.


def tangent_steps(
    offsets: Floats, weights: Floats, groups: Groups, power: int, curvature: float = 0.0
) -> TangentSteps:
    """Minimise each group's Σ w·|offset − step|^power. `offsets` has a column per entry of `groups.rows`.

    On a sphere of the given `curvature` that step falls short, so means take Newton's where it is safe.
    """
    own_weights = weights.take(groups.rows)
    vectors = np.zeros((len(offsets), len(groups)))
    figures = np.zeros((4, len(groups)))
    squares = np.zeros(len(own_weights))
    landing = np.full(len(groups), -1)
    _measure(offsets, own_weights, groups.bounds, power, curvature, squares, vectors, landing, figures)
    if power == 1:
        vectors, landing = solve_medians(offsets, own_weights, groups.bounds, figures[1])
    landing_row = np.where(landing >= 0, groups.rows[landing], -1)
    return TangentSteps(vectors, landing_row, *figures)


@vector_kernel
def _measure(
    offsets: Floats,
    weights: Floats,
    bounds: Ints,
    power: int,
    curvature: float,
    squares: Floats,
    means: Floats,
    landing: Ints,
    figures: Floats,
) -> None:
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        weight, square = weights[start:stop], squares[start:stop]
        total = sum_of_squares = sum_of_lengths = largest = 0.0
        for i in range(len(weight)):
            total += weight[i]
        if total == 0:
            continue
        spread = 0.0
        for axis in range(len(offsets)):
            offset = offsets[axis, start:stop]
            moment, first = 0.0, offset[0]
            for i in range(len(weight)):
                moment += weight[i] * offset[i]
                square[i] += offset[i] * offset[i]
                spread += abs(offset[i] - first)
            means[axis, group] = moment / total
        landing[group] = start if spread == 0 else -1
        for i in range(len(weight)):
            sum_of_squares += weight[i] * square[i]
            sum_of_lengths += weight[i] * np.sqrt(square[i])
            largest = greater(largest, square[i])
        figures[0, group] = sum_of_lengths if power == 1 else sum_of_squares
        figures[1, group], figures[2, group] = np.sqrt(sum_of_squares / total), np.sqrt(largest)
        x, y = means[0, group], means[-1, group]
        is_far = x * x + y * y > (_NEWTON_RANGE * figures[1, group]) ** 2
        if curvature == 0 or power == 1 or (is_far and largest * curvature < COMPACT_RADIANS**2):
            continue

        # On a sphere, the Hessian of d²/2 across the direction to a member is θ·cot θ, not the plane's 1.
        east, north = offsets[0, start:stop], offsets[1, start:stop]
        lost_east = lost_north = coupling = 0.0
        for i in range(len(weight)):
            t = square[i] * curvature
            loss = weight[i] * (2 / greater(np.pi**2 - t, 0.1) + 0.130691 + t * (0.00169 + t * 4e-5))
            lost_east += loss * north[i] * north[i]
            lost_north += loss * east[i] * east[i]
            coupling += loss * east[i] * north[i]
        scale = curvature / total
        a, b, c = 1 - scale * lost_east, 1 - scale * lost_north, scale * coupling
        # If both eigenvalues exceed a half, Newton's step is under twice the plane's, and so descends.
        if a > 0.5 and (a - 0.5) * (b - 0.5) > c * c:
            figures[3, group] = a + b - 1
            determinant = a * b - c * c
            means[0, group], means[1, group] = (b * x - c * y) / determinant, (a * y - c * x) / determinant
