"""Compiled Lloyd steps on a table of cells, alone or in trials of moves.

A trial disturbs some centres, lets their neighbours adjust, and is kept if it helps. It involves only the
clusters around the two ends of the move, so its cost doesn't grow with k.

Only the first three axes may be curved. If there are no others, chords rank the centres as arcs do, so only
the winner's chord is turned into an arc. Otherwise that has to come before the flat axes are added.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import greater, inline_kernel, inner_kernel, kernel, lesser, with_last_bits

_MAX_STEPS = 40
_PATIENCE = 2.0  # A trial is dropped when this many more steps like its last wouldn't break even.
_SETTLED = 5e-5
_STRIDE = 1.65  # Borders follow their centres, so a plain step falls short.
_NUMBER_MASK = 31  # These last bits of a float can number the clusters of a region, which are at most 32.
_LANES = 8
_ROUNDING = 1e-14  # A sum of coordinates may be off by this share.

# These are the rows of the table of cells. The Cartesian axes follow them, padded to threes.
WEIGHT, HALF_VARIANCE, AXES = range(3)
_SQUARE, _LABEL, _COST, _PULL = range(4)  # These are the rows of the workspace.
ADJUST, PERTURB, RELOCATE = range(3)  # These are the kinds of move.


class Rules(NamedTuple):
    """What is minimised."""

    power: int
    n_fixed: int
    inverse_semi_axes: Floats
    has_more_axes: bool | None  # With just three it is None, for which numba leaves out the code for more.


def try_swaps(
    summary: Floats, labels: Ints, centers: Floats, neighbours: Ints, moves: Ints, draws: Floats, rules: Rules
) -> int:
    """Try each column (kind, mover, target) of `moves`, and keep in `centers` (a row each) those that help.

    To relocate, the mover goes into the target cluster. Each move has a row of random `draws`.
    Return how many moves followed the last that gained much.
    """
    (k, n_axes), m, most = centers.shape, len(labels), 2 * neighbours.shape[1]
    lists = (np.full(k, -1), np.empty(m, dtype=np.int64), np.empty(m, dtype=np.int64))
    region = (np.empty(most, dtype=np.int64), np.empty((most, n_axes)), np.empty((most, n_axes + 2)))
    local = (np.empty_like(summary), np.empty((4, m)))
    return _try_each(
        summary, labels, centers, neighbours, moves, draws, *rules, *lists, *region, *local, np.zeros(k, bool)
    )


@inline_kernel
def _squared_arc(square: float, curvature: float) -> float:
    t = square * curvature
    tail = 1 / 3150 + t * (1 / 22_600 + t * (1 / 34_100))  # The last two stand for all later terms too.
    return square * (1 + t * (1 / 12 + t * (1 / 90 + t * (1 / 560 + t * tail))))


@inline_kernel
def _arc_slope(square: float, curvature: float) -> float:
    """The derivative of `_squared_arc`."""
    t = square * curvature
    tail = 5 / 3150 + t * (6 / 22_600 + t * (7 / 34_100))
    return 1 + t * (2 / 12 + t * (3 / 90 + t * (4 / 560 + t * tail)))


@inner_kernel
def _assign(
    local: Floats, n: int, centers: Floats, curvature: float, has_more_axes: bool | None, work: Floats
) -> None:
    x, y, z = local[AXES], local[AXES + 1], local[AXES + 2]
    least, label, square = work[_SQUARE], work[_LABEL], work[_COST]
    for i in range(n):
        least[i] = np.inf
    for center in range(len(centers)):
        cx, cy, cz = centers[center, 0], centers[center, 1], centers[center, 2]
        if has_more_axes is None:
            for i in range(n):
                chord = (x[i] - cx) ** 2 + (y[i] - cy) ** 2 + (z[i] - cz) ** 2
                least[i] = lesser(with_last_bits(chord, _NUMBER_MASK, center), least[i])
            continue
        for i in range(n):
            square[i] = _squared_arc((x[i] - cx) ** 2 + (y[i] - cy) ** 2 + (z[i] - cz) ** 2, curvature)
        # Taking three axes at a time spares most of the loads and stores of `square`.
        for axis in range(3, centers.shape[1], 3):
            u, v, w = local[AXES + axis], local[AXES + axis + 1], local[AXES + axis + 2]
            cu, cv, cw = centers[center, axis], centers[center, axis + 1], centers[center, axis + 2]
            for i in range(n):
                square[i] += (u[i] - cu) ** 2 + (v[i] - cv) ** 2 + (w[i] - cw) ** 2
        for i in range(n):
            least[i] = lesser(with_last_bits(square[i], _NUMBER_MASK, center), least[i])
    for i in range(n):
        label[i] = np.int32(np.float64(least[i]).view(np.int64) & _NUMBER_MASK)
        least[i] = with_last_bits(least[i], _NUMBER_MASK, 0)


@inner_kernel
def _measure_costs(local: Floats, n: int, power: int, curvature: float, work: Floats) -> float:
    """From the squared chords, find each cell's cost and its pull on its centre. Return the total cost."""
    weight, half_variance, square, cost, pull = (
        local[WEIGHT],
        local[HALF_VARIANCE],
        work[_SQUARE],
        work[_COST],
        work[_PULL],
    )
    total = 0.0
    for i in range(n):
        cost[i], pull[i] = _squared_arc(square[i], curvature), weight[i] * _arc_slope(square[i], curvature)
    if power == 1:
        for i in range(n):
            cost[i] = np.sqrt(cost[i] + half_variance[i])
            pull[i] = pull[i] / cost[i] if cost[i] > 0 else 0.0
    for i in range(n):
        cost[i] *= weight[i]
        total += cost[i]
    return total


@inner_kernel
def _lift(centers: Floats, center: int, inverse_semi_axes: Floats) -> None:
    """Bring a centre to the surface, along the normal."""
    across, up = inverse_semi_axes[0] ** 2, inverse_semi_axes[2] ** 2
    level, height = (centers[center, 0] ** 2 + centers[center, 1] ** 2) * across, centers[center, 2] ** 2 * up
    if level + height > 0:
        # From a depth d under the surface, the normal differs from the radius by d times the flattening.
        tilt = 1 + (1 - np.sqrt(level + height)) * (up / across - 1)
        scale = 1 / np.sqrt(level + height * tilt * tilt)
        centers[center, 0] *= scale
        centers[center, 1] *= scale
        centers[center, 2] *= scale * tilt


@inner_kernel
def _recenter(
    local: Floats,
    n: int,
    work: Floats,
    members: Ints,
    power: int,
    n_fixed: int,
    inverse_semi_axes: Floats,
    has_more_axes: bool | None,
    usual_stride: float,
    centers: Floats,
    sums: Floats,
) -> None:
    n_axes = centers.shape[1]
    for center in range(len(centers)):
        for column in range(n_axes + 2):
            sums[center, column] = 0.0
    x, y, z, label, pull = local[AXES], local[AXES + 1], local[AXES + 2], work[_LABEL], work[_PULL]
    # Neighbouring cells add to the same sums, and would wait for each other. So this takes far ones in turn.
    first, i, leap = np.uint64(0), np.uint64(0), np.uint64(n // _LANES + 1)
    for _ in range(n):
        owner, share = np.uint32(label[i]), pull[i]
        sums[owner, 0] += share
        if has_more_axes is not None:
            for axis in range(3, n_axes):
                sums[owner, 2 + axis] += share * local[AXES + axis, i]
            square = (x[i] - centers[owner, 0]) ** 2 + (y[i] - centers[owner, 1]) ** 2
            share *= _arc_slope(square + (z[i] - centers[owner, 2]) ** 2, inverse_semi_axes[0] ** 2)
        sums[owner, 2] += share * x[i]
        sums[owner, 3] += share * y[i]
        sums[owner, 4] += share * z[i]
        if share == 0:
            sums[owner, 1] += local[WEIGHT, i]
        i += leap
        if i >= np.uint64(n):
            i = first = first + np.uint64(1)
    for center in range(len(centers)):
        stiffness, held = sums[center, 0], sums[center, 1]
        if stiffness == 0 or members[center] < n_fixed:
            continue
        stride = usual_stride
        if power == 1:  # This is Weiszfeld's step, which any weight under the centre holds back.
            force = 0.0
            for axis in range(n_axes):
                force += (sums[center, 2 + axis] - stiffness * centers[center, axis]) ** 2
            stride *= (1 - held / np.sqrt(force)) if force > held * held else 0.0
        for axis in range(n_axes):
            centers[center, axis] += stride * (sums[center, 2 + axis] / stiffness - centers[center, axis])
        if stride > 0:
            _lift(centers, center, inverse_semi_axes)


@inner_kernel
def _gather(
    summary: Floats,
    first_cell: Ints,
    next_cell: Ints,
    members: Ints,
    centers: Floats,
    curvature: float,
    has_more_axes: bool | None,
    cells: Ints,
    local: Floats,
    work: Floats,
) -> tuple[int, int]:
    """Copy out the cells of the clusters in `members`. Count them all, and those of the first cluster."""
    n = n_in_first = 0
    for slot in range(len(members)):
        cell = first_cell[members[slot]]
        while cell >= 0:
            cells[n], square = cell, 0.0
            local[WEIGHT, n], local[HALF_VARIANCE, n] = summary[WEIGHT, cell], summary[HALF_VARIANCE, cell]
            for axis in range(centers.shape[1]):
                local[AXES + axis, n] = summary[AXES + axis, cell]
                square += (summary[AXES + axis, cell] - centers[slot, axis]) ** 2
                if has_more_axes is not None and axis == 2:
                    square = _squared_arc(square, curvature)
            work[_SQUARE, n], work[_LABEL, n] = square, slot
            n, cell = n + 1, next_cell[cell]
        if slot == 0:
            n_in_first = n
    return n, n_in_first


@kernel
def _try_each(
    summary: Floats,
    labels: Ints,
    centers: Floats,
    neighbours: Ints,
    moves: Ints,
    draws: Floats,
    power: int,
    n_fixed: int,
    inverse_semi_axes: Floats,
    has_more_axes: bool | None,
    first_cell: Ints,
    next_cell: Ints,
    cells: Ints,
    members: Ints,
    region_centers: Floats,
    sums: Floats,
    local: Floats,
    work: Floats,
    relocated: Bools,
) -> int:
    n_axes, curvature = centers.shape[1], inverse_semi_axes[0] ** 2
    winner_curvature = 0.0 if n_axes > 3 else curvature
    n_fruitless = len(draws)
    for cell in range(len(labels)):
        next_cell[cell], first_cell[labels[cell]] = first_cell[labels[cell]], cell
    for move in range(len(draws)):
        kind, mover, target = moves[0, move], moves[1, move], moves[2, move]
        if relocated[target] or relocated[mover] or first_cell[target] < 0:
            continue

        # The region lists the target, the mover, and then their neighbours.
        size = 0
        for entry in range(2 * neighbours.shape[1]):
            cluster = neighbours[mover if entry % 2 else target, entry // 2]
            seen = False
            for slot in range(size):
                seen |= members[slot] == cluster
            if not seen:
                members[size] = cluster
                for axis in range(n_axes):
                    region_centers[size, axis] = centers[cluster, axis]
                size += 1
        own = region_centers[:size]
        n, n_in_target = _gather(
            summary, first_cell, next_cell, members[:size], own, curvature, has_more_axes, cells, local, work
        )
        before = _measure_costs(local, n, power, winner_curvature, work)

        if kind == RELOCATE:  # The mover goes to one of the target's cells, drawn by its cost.
            mark = 0.0
            for i in range(n_in_target):
                mark += work[_COST, i] * draws[move, 0]
            landing = 0
            while landing < n_in_target - 1 and mark >= work[_COST, landing]:
                mark -= work[_COST, landing]
                landing += 1
            for axis in range(n_axes):
                own[0 if mover == target else 1, axis] = local[AXES + axis, landing]
        elif kind == PERTURB:  # Some centres go part of the way to one of their cells.
            for draw in range(1, draws.shape[1]):
                landing = int(draws[move, draw] * n)
                slot = int(work[_LABEL, landing])
                for axis in range(n_axes if members[slot] >= n_fixed else 0):
                    own[slot, axis] += draws[move, 0] * (local[AXES + axis, landing] - own[slot, axis])

        cost = np.inf
        for step in range(_MAX_STEPS):
            if step > 0:
                stride = _STRIDE if step > 1 or power == 1 else 1.0
                _recenter(
                    local,
                    n,
                    work,
                    members,
                    power,
                    n_fixed,
                    inverse_semi_axes,
                    has_more_axes,
                    stride,
                    own,
                    sums,
                )
            _assign(local, n, own, curvature, has_more_axes, work)
            previous, cost = cost, _measure_costs(local, n, power, winner_curvature, work)
            if previous - cost <= max(_SETTLED * before, (cost - before) / _PATIENCE):
                break
        if cost >= before * (1 - 1e-9):
            continue

        for slot in range(size):
            first_cell[members[slot]] = -1
            for axis in range(n_axes):
                centers[members[slot], axis] = own[slot, axis]
        for i in range(n):
            cluster = members[int(work[_LABEL, i])]
            next_cell[cells[i]], first_cell[cluster] = first_cell[cluster], cells[i]
        # A centre that has jumped has other neighbours, unless every centre is one.
        relocated[mover] = mover != target and neighbours.shape[1] < len(centers)
        if cost < before * (1 - _SETTLED):
            n_fruitless = len(draws) - 1 - move
    return n_fruitless


@kernel
def take_step(
    table: Floats,
    labels: Ints,
    power: int,
    n_fixed: int,
    inverse_semi_axes: Floats,
    has_more_axes: bool | None,
    momentum: float,
    bias: Floats,
    centers: Floats,
    aims: Floats,
    numbers: Ints,
    sums: Floats,
    trail: Floats,
    work: Floats,
) -> tuple[float, float]:
    """Step `aims`, a copy of `centers`, and move those further. Return the old cost and the longest step.

    That is a share of its cluster's radius. `trail` starts at zero, and keeps the last aims and the radii.
    """
    n_axes, curvature = centers.shape[1], inverse_semi_axes[0] ** 2
    for i in range(len(labels)):
        own, square = np.uint32(labels[i]), 0.0
        for axis in range(3):
            square += (table[AXES + axis, i] - centers[own, axis]) ** 2
        if has_more_axes is not None:
            square = _squared_arc(square, curvature)
            for axis in range(3, n_axes):
                square += (table[AXES + axis, i] - centers[own, axis]) ** 2
        work[_SQUARE, i], work[_LABEL, i] = square, own
        if momentum == 0:
            trail[own, n_axes] += table[WEIGHT, i]
            trail[own, n_axes + 1] += table[WEIGHT, i] * square
    cost = _measure_costs(table, len(labels), power, 0.0 if n_axes > 3 else curvature, work)
    _recenter(
        table, len(labels), work, numbers, power, n_fixed, inverse_semi_axes, has_more_axes, 1.0, aims, sums
    )
    greatest = 0.0
    for center in range(n_fixed, len(centers)):
        at, aim, last = centers[center], aims[center], trail[center]
        step = onward = rounding = 0.0
        for axis in range(n_axes):
            aim[axis] += bias[center, axis]
            step += (aim[axis] - at[axis]) ** 2
            onward += (aim[axis] - at[axis]) * (aim[axis] - last[axis])
            rounding += (_ROUNDING * at[axis]) ** 2
        if step > rounding and last[n_axes + 1] > 0:
            greatest = greater(greatest, step * last[n_axes] / last[n_axes + 1])
        for axis in range(n_axes):
            at[axis], last[axis] = aim[axis] + momentum * (onward > 0) * (aim[axis] - last[axis]), aim[axis]
        _lift(centers, center, inverse_semi_axes)
    return cost, np.sqrt(greatest)
