"""The step from a centre to its group's mean or median, in flat space or a tangent plane."""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.compiler import greater, vector_kernel
from geocluster.geometry.centers.geometric_median import solve_medians
from geocluster.geometry.groups import Groups


class TangentSteps(NamedTuple):
    """One entry, or column, per group. Lengths are from the present centre."""

    vectors: Floats
    landing_row: Ints  # This is the point that the step ends on, or -1.
    objective: Floats
    radius: Floats  # This is the weighted RMS length.
    reach: Floats  # This is the greatest length.


def tangent_steps(offsets: Floats, weights: Floats, groups: Groups, power: int) -> TangentSteps:
    """Minimise each group's Σ w·|offset − step|^power. `offsets` has a column per entry of `groups.rows`."""
    own_weights = weights.take(groups.rows)
    vectors = np.zeros((len(offsets), len(groups)))
    objective, radius, reach = np.zeros((3, len(groups)))
    squares = np.zeros(len(own_weights))
    landing = np.full(len(groups), -1)
    _measure(offsets, own_weights, groups.bounds, power, squares, vectors, landing, objective, radius, reach)
    if power == 1:
        vectors, landing = solve_medians(offsets, own_weights, groups.bounds, radius)
    landing_row = np.where(landing >= 0, groups.rows[landing], -1)
    return TangentSteps(vectors, landing_row, objective, radius, reach)


@vector_kernel
def _measure(
    offsets: Floats,
    weights: Floats,
    bounds: Ints,
    power: int,
    squares: Floats,
    means: Floats,
    landing: Ints,
    objective: Floats,
    radius: Floats,
    reach: Floats,
) -> None:
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        weight, square = weights[start:stop], squares[start:stop]
        total = 0.0
        for i in range(len(weight)):
            total += weight[i]
        if total == 0:
            continue
        landing[group] = start
        for axis in range(len(offsets)):
            offset = offsets[axis, start:stop]
            for i in range(len(weight)):
                if offset[i] != offset[0]:
                    landing[group] = -1
                    break
            moment = 0.0
            for i in range(len(weight)):
                moment += weight[i] * offset[i]
                square[i] += offset[i] * offset[i]
            means[axis, group] = moment / total
        sum_of_squares = sum_of_lengths = largest = 0.0
        for i in range(len(weight)):
            sum_of_squares += weight[i] * square[i]
            largest = greater(largest, square[i])
        if power == 1:
            for i in range(len(weight)):
                sum_of_lengths += weight[i] * np.sqrt(square[i])
        objective[group] = sum_of_lengths if power == 1 else sum_of_squares
        radius[group] = np.sqrt(sum_of_squares / total)
        reach[group] = np.sqrt(largest)
