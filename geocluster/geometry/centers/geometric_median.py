"""The weighted geometric median in flat space (the Weber problem), by damped Newton steps.

With full damping the step is no longer than Weiszfeld's, which always descends. The objective has a
kink at every point, so a failed step tries the nearest point, by Vardi and Zhang's test.
"""

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import inner_kernel, kernel

_MAX_STEPS = 300
_MAX_NEWTON_AXES = 16  # Beyond this the Hessian costs more than it saves.
_COINCIDENT = 1e-12  # Places closer than this share of the group's radius count as one.
_FLAT = 1e-12  # A slope this share of the weight puts the objective within as much of its least.


def solve_medians(offsets: Floats, weights: Floats, bounds: Ints, radius: Floats) -> tuple[Floats, Ints]:
    """Return each group's median, searched from the origin, and the column that it sits on or -1.

    `weights` are overwritten.
    """
    n_axes, n_groups = len(offsets), len(radius)
    medians, landing = np.zeros((n_groups, n_axes)), np.empty(n_groups, dtype=np.int64)
    n_curved = n_axes if n_axes <= _MAX_NEWTON_AXES else 0
    scratch = np.empty((2, np.diff(bounds).max()))
    vectors, matrices = np.zeros((4, n_axes)), np.zeros((3, n_curved, n_curved))
    _solve_each(offsets, weights, bounds, radius, scratch, vectors, matrices, medians, landing)
    return np.ascontiguousarray(medians.T), landing


@inner_kernel
def _evaluate(
    offsets: Floats,
    weight: Floats,
    start: int,
    near: float,
    at: Floats,
    scratch: Floats,
    pull: Floats,
    hessian: Floats,
) -> tuple[float, float, float]:
    """Fill in the steepest descent and Hessian at `at`; return the objective, Σ w/d and the slope."""
    n = len(weight)
    inverse, share = scratch[0, :n], scratch[1, :n]
    for i in range(n):
        inverse[i] = 0.0
    for axis in range(len(at)):
        offset, origin = offsets[axis, start : start + n], at[axis]
        for i in range(n):
            inverse[i] += (offset[i] - origin) ** 2
    objective = stiffness = held = 0.0
    for i in range(n):
        length = np.sqrt(inverse[i])
        objective += weight[i] * length
        held += weight[i] if length <= near else 0.0
        inverse[i] = 0.0 if length <= near else 1.0 / length
        share[i] = weight[i] * inverse[i]
        stiffness += share[i]
    norm = 0.0
    for axis in range(len(at)):
        offset, origin = offsets[axis, start : start + n], at[axis]
        total = 0.0
        for i in range(n):
            total += share[i] * (offset[i] - origin)
        pull[axis] = total
        norm += total * total
        for other in range(min(axis + 1, len(hessian))):
            second, second_origin = offsets[other, start : start + n], at[other]
            total = 0.0
            for i in range(n):
                total += share[i] * inverse[i] ** 2 * (offset[i] - origin) * (second[i] - second_origin)
            hessian[axis, other] = (stiffness if other == axis else 0.0) - total
    # By Vardi and Zhang's rule, the weight that lies right at `at` cancels that much of the gradient.
    slope = max(np.sqrt(norm) - held, 0.0)
    for axis in range(len(at)):
        pull[axis] *= slope / np.sqrt(norm) if slope > 0 else 0.0
    return objective, stiffness, slope


@inner_kernel
def _damped_step(hessian: Floats, damping: float, pull: Floats, lower: Floats, step: Floats) -> None:
    """Solve (hessian + damping·I)·step = pull by Cholesky, reading the lower triangle."""
    n = len(hessian)
    for row in range(len(pull)):
        step[row] = pull[row] if n else pull[row] / damping
    for row in range(n):
        for column in range(row + 1):
            value = hessian[row, column] + (damping if row == column else 0.0)
            for inner in range(column):
                value -= lower[row, inner] * lower[column, inner]
            if column < row:
                lower[row, column] = value / lower[column, column]
                step[row] -= lower[row, column] * step[column]
            else:
                lower[row, row] = np.sqrt(max(value, damping))
        step[row] /= lower[row, row]
    for back in range(n):
        row = n - 1 - back
        for column in range(row + 1, n):
            step[row] -= lower[column, row] * step[column]
        step[row] /= lower[row, row]


@inner_kernel
def _closest(offsets: Floats, start: int, stop: int, at: Floats) -> tuple[int, float]:
    closest, least = start, np.inf
    for column in range(start, stop):
        square = 0.0
        for axis in range(len(at)):
            square += (offsets[axis, column] - at[axis]) ** 2
        if square < least:
            closest, least = column, square
    return closest, np.sqrt(least)


@kernel
def _solve_each(
    offsets: Floats,
    weights: Floats,
    bounds: Ints,
    radius: Floats,
    scratch: Floats,
    vectors: Floats,
    matrices: Floats,
    medians: Floats,
    landing: Ints,
) -> None:
    pull, trial_pull, step, trial = vectors[0], vectors[1], vectors[2], vectors[3]
    hessian, trial_hessian, lower = matrices[0], matrices[1], matrices[2]
    for group in range(len(radius)):
        start, stop = bounds[group], bounds[group + 1]
        weight, at, near = weights[start:stop], medians[group], _COINCIDENT * radius[group]
        total = 0.0
        for i in range(len(weight)):
            total += weight[i]
        # The slope squares the weights, which could overflow, so their total is scaled to about 1.
        scale = 2.0 ** -np.floor(np.log2(total + 1e-300))
        total *= scale
        for i in range(len(weight)):
            weight[i] *= scale
        objective, stiffness, slope = _evaluate(offsets, weight, start, near, at, scratch, pull, hessian)
        damping = 1e-4 if len(hessian) else 1.0
        tried, jump = -1, -1
        for _ in range(_MAX_STEPS):
            if slope <= _FLAT * total or (damping > 16 and jump < 0):
                break
            _damped_step(hessian, damping * stiffness, pull, lower, step)
            for axis in range(len(at)):
                trial[axis] = at[axis] + step[axis] if jump < 0 else offsets[axis, jump]
            found = _evaluate(offsets, weight, start, near, trial, scratch, trial_pull, trial_hessian)
            # Close to the median, rounding hides changes in the objective, but not in its slope. By
            # convexity, a step that is still going downhill at its end has lowered the objective.
            downhill = 0.0
            for axis in range(len(at)):
                downhill += trial_pull[axis] * (trial[axis] - at[axis])
            level = found[0] <= objective * (1 + 1e-14)
            if found[0] < objective * (1 - 1e-14) or downhill > 0 or (level and found[2] < 0.5 * slope):
                slow = found[2] > 0.5 * slope
                objective, stiffness, slope = found
                pull, trial_pull, hessian, trial_hessian = trial_pull, pull, trial_hessian, hessian
                for axis in range(len(at)):
                    at[axis] = trial[axis]
                damping = max(damping / 8, 1e-15)
            else:
                slow = True
                if jump < 0:
                    damping = max(damping * 8, np.sqrt(damping) / 4)
            jump = -1
            if slow:
                closest = _closest(offsets, start, stop, at)[0]
                if closest != tried:
                    tried = jump = closest
        landing[group] = -1
        if slope == 0:
            closest, gap = _closest(offsets, start, stop, at)
            if gap <= near:
                landing[group] = closest
