"""Compiled Lloyd steps on a table of cells, alone or in trials of moves.

A trial moves a centre into another cluster, lets the neighbours adjust, and is kept if it helps. It involves
only the clusters around the two ends of the move, so its cost doesn't grow with k.

Only the first three axes may be curved. If there are no others, the nearest centre by chord is the nearest by
arc, so only its chord is turned into an arc. Otherwise every chord is, before the flat axes are added.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.seeding import pick_by_odds
from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import as_index, inline_kernel, inner_kernel, kernel
from geocluster.kernels.intrinsics import greater, lesser, with_last_bits

_MAX_STEPS = 40
_PATIENCE = 2.0  # A trial is dropped when this many more steps like its last wouldn't break even.
_SETTLED = 5e-5  # A smaller share of the cost is no real gain.
_STRIDE = 1.65  # This over-relaxes Lloyd's steps, which fall short because borders follow their centres.
_NUMBER_MASK = 31  # A square carries its centre's number in these last bits, so the least names the nearest.
_WHOLE = 0.999  # Without a cell that has this share of the weight, a cluster's mean would be mostly rounding.
_LANES = 8  # This many additions can be under way at once.
_ROUNDING = 1e-14  # A sum of coordinates may be off by this share.

# These are the rows of the table of cells. The Cartesian axes follow them, padded to threes.
WEIGHT, HALF_VARIANCE, AXES = range(3)
_SQUARE, _LABEL, _COST, _PULL = range(4)  # These are the rows of `Region.work`.


class Rules(NamedTuple):
    """What is minimised."""

    power: int
    n_fixed: int
    inverse_semi_axes: Floats


class Region(NamedTuple):
    """Some clusters and their cells. There may be room for more than are in use."""

    cells: Floats  # It is a table of cells.
    work: Floats  # It has a column for each cell.
    clusters: Ints
    centers: Floats
    sums: Floats  # A row has a cluster's total pull, the weight right under its centre, and its moments.

    @classmethod
    def of(cls, cells: Floats, centers: Floats) -> "Region":
        k, n_axes = centers.shape
        return cls(cells, np.empty((4, cells.shape[1])), np.arange(k), centers, np.empty((k, n_axes + 2)))


def try_swaps(
    summary: Floats, labels: Ints, centers: Floats, neighbours: Ints, moves: Ints, draws: Floats, rules: Rules
) -> int:
    """Try each column (mover, target) of `moves`, and keep in `centers` (a row each) those that help.

    Each move has a row of `draws`: a random number, and the loss up to which it is kept all the same.
    Return how many moves followed the last that changed the cost much.
    """
    region = Region.of(np.empty_like(summary), np.empty((2 * neighbours.shape[1], centers.shape[1])))
    lists = np.full(len(centers), -1), *np.empty((2, len(labels)), dtype=np.int64)
    relocated = np.zeros(len(centers), dtype=bool)
    return _try_each(summary, labels, centers, neighbours, moves, draws, rules, region, lists, relocated)


@inline_kernel
def _squared_arc(square: float, curvature: float) -> float:
    """The squared arc over a squared chord, by the series of arcsin². It is within 1e-4 up to 90°."""
    t = square * curvature
    tail = 1 / 3150 + t * (1 / 22_600 + t * (1 / 34_100))  # These two are fitted to the rest of the series.
    return square * (1 + t * (1 / 12 + t * (1 / 90 + t * (1 / 560 + t * tail))))


@inline_kernel
def _arc_slope(square: float, curvature: float) -> float:
    """The derivative of `_squared_arc`."""
    t = square * curvature
    tail = 5 / 3150 + t * (6 / 22_600 + t * (7 / 34_100))
    return 1 + t * (2 / 12 + t * (3 / 90 + t * (4 / 560 + t * tail)))


@inline_kernel
def _square_to(cells: Floats, cell: int, centers: Floats, center: int, curvature: float) -> float:
    """The squared chord or, with more than three axes, the squared distance."""
    square = 0.0
    for axis in range(3):
        square += (cells[AXES + axis, cell] - centers[center, axis]) ** 2
    if centers.shape[1] > 3:
        square = _squared_arc(square, curvature)
        for axis in range(3, centers.shape[1]):
            square += (cells[AXES + axis, cell] - centers[center, axis]) ** 2
    return square


@inner_kernel
def _assign(region: Region, n: int, k: int, rules: Rules) -> None:
    """Find the nearest of the first `k` centres to each of the first `n` cells, and its square."""
    cells, work, centers, curvature = (
        region.cells,
        region.work,
        region.centers,
        rules.inverse_semi_axes[0] ** 2,
    )
    x, y, z = cells[AXES], cells[AXES + 1], cells[AXES + 2]
    least, label, square = work[_SQUARE], work[_LABEL], work[_COST]
    for i in range(n):
        least[i] = np.inf
    for center in range(k):
        cx, cy, cz = centers[center, 0], centers[center, 1], centers[center, 2]
        if centers.shape[1] == 3:
            for i in range(n):
                chord = (x[i] - cx) ** 2 + (y[i] - cy) ** 2 + (z[i] - cz) ** 2
                least[i] = lesser(with_last_bits(chord, _NUMBER_MASK, center), least[i])
            continue
        for i in range(n):
            square[i] = _squared_arc((x[i] - cx) ** 2 + (y[i] - cy) ** 2 + (z[i] - cz) ** 2, curvature)
        # Taking three axes at a time spares most of the loads and stores of `square`.
        for axis in range(3, centers.shape[1], 3):
            u, v, w = cells[AXES + axis], cells[AXES + axis + 1], cells[AXES + axis + 2]
            cu, cv, cw = centers[center, axis], centers[center, axis + 1], centers[center, axis + 2]
            for i in range(n):
                square[i] += (u[i] - cu) ** 2 + (v[i] - cv) ** 2 + (w[i] - cw) ** 2
        for i in range(n):
            least[i] = lesser(with_last_bits(square[i], _NUMBER_MASK, center), least[i])
    for i in range(n):
        label[i] = np.int32(np.float64(least[i]).view(np.int64) & _NUMBER_MASK)
        least[i] = with_last_bits(least[i], _NUMBER_MASK, 0)


@inner_kernel
def _measure_costs(region: Region, n: int, rules: Rules) -> float:
    """From the squares, find each cell's cost and its pull on its centre. Return the total cost."""
    weight, half_variance = region.cells[WEIGHT], region.cells[HALF_VARIANCE]
    square, cost, pull = region.work[_SQUARE], region.work[_COST], region.work[_PULL]
    curvature = rules.inverse_semi_axes[0] ** 2 if region.centers.shape[1] == 3 else 0.0
    total = 0.0
    for i in range(n):
        cost[i], pull[i] = _squared_arc(square[i], curvature), weight[i] * _arc_slope(square[i], curvature)
    if rules.power == 1:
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
def _recenter(region: Region, n: int, k: int, rules: Rules, usual_stride: float) -> None:
    """Move the first `k` centres by `usual_stride` times the step of Lloyd's or Weiszfeld's algorithm."""
    cells, work, clusters, centers, sums = region
    power, n_fixed, inverse_semi_axes = rules
    n_axes = centers.shape[1]
    for center in range(k):
        for column in range(n_axes + 2):
            sums[center, column] = 0.0
    x, y, z, label, pull = cells[AXES], cells[AXES + 1], cells[AXES + 2], work[_LABEL], work[_PULL]
    # Neighbouring cells add to the same sums, so each would wait for the last. Distant ones take turns.
    first, i, leap = np.uint64(0), np.uint64(0), np.uint64(n // _LANES + 1)
    for _ in range(n):
        owner, share = np.uint32(label[i]), pull[i]
        sums[owner, 0] += share
        if n_axes > 3:
            for axis in range(3, n_axes):
                sums[owner, 2 + axis] += share * cells[AXES + axis, i]
            square = (x[i] - centers[owner, 0]) ** 2 + (y[i] - centers[owner, 1]) ** 2
            share *= _arc_slope(square + (z[i] - centers[owner, 2]) ** 2, inverse_semi_axes[0] ** 2)
        sums[owner, 2] += share * x[i]
        sums[owner, 3] += share * y[i]
        sums[owner, 4] += share * z[i]
        if share == 0:
            sums[owner, 1] += cells[WEIGHT, i]
        i += leap
        if i >= np.uint64(n):
            i = first = first + np.uint64(1)
    for center in range(k):
        stiffness, held = sums[center, 0], sums[center, 1]
        if stiffness == 0 or clusters[center] < n_fixed:
            continue
        stride = usual_stride
        if power == 1:  # Weight right under the centre holds the step back (Vardi and Zhang 2000).
            force = 0.0
            for axis in range(n_axes):
                force += (sums[center, 2 + axis] - stiffness * centers[center, axis]) ** 2
            stride *= (1 - held / np.sqrt(force)) if force > held * held else 0.0
        for axis in range(n_axes):
            centers[center, axis] += stride * (sums[center, 2 + axis] / stiffness - centers[center, axis])
        if stride > 0:
            _lift(centers, center, inverse_semi_axes)


@inner_kernel
def _list_region(region: Region, centers: Floats, neighbours: Ints, mover: int, target: int) -> int:
    """List the target, the mover and then their neighbours, each once. Return how many there are."""
    k = as_index(0)
    for entry in range(2 * neighbours.shape[1]):
        cluster = neighbours[mover if entry % 2 else target, entry // 2]
        seen = False
        for slot in range(k):
            seen |= region.clusters[slot] == cluster
        if not seen:
            region.clusters[k] = cluster
            for axis in range(centers.shape[1]):
                region.centers[k, axis] = centers[cluster, axis]
            k += 1
    return k


@inner_kernel
def _gather(region: Region, k: int, summary: Floats, lists: tuple, rules: Rules) -> tuple[int, int]:
    """Copy out the cells of the region's clusters. Count them all, and those of the first cluster."""
    first_cell, next_cell, numbers = lists
    n = n_in_first = as_index(0)
    for slot in range(k):
        cell = first_cell[region.clusters[slot]]
        while cell >= 0:
            for row in range(len(summary)):
                region.cells[row, n] = summary[row, cell]
            square = _square_to(summary, cell, region.centers, slot, rules.inverse_semi_axes[0] ** 2)
            numbers[n], region.work[_SQUARE, n], region.work[_LABEL, n] = cell, square, slot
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
    rules: Rules,
    region: Region,
    lists: tuple,
    relocated: Bools,
) -> int:
    """`lists` links each cluster's cells, and has room for the numbers of the region's cells."""
    (first_cell, next_cell, numbers), (cells, work, clusters, own, _) = lists, region
    n_axes, n_fruitless = centers.shape[1], len(draws)
    for cell in range(len(labels)):
        next_cell[cell], first_cell[labels[cell]] = first_cell[labels[cell]], cell
    for move in range(len(draws)):
        mover, target = moves[0, move], moves[1, move]
        if relocated[target] or relocated[mover] or first_cell[target] < 0:
            continue
        k = _list_region(region, centers, neighbours, mover, target)
        n, n_in_target = _gather(region, k, summary, lists, rules)
        before = _measure_costs(region, n, rules)

        mark = 0.0  # The mover goes to one of the target's cells, drawn by its cost.
        for i in range(n_in_target):
            mark += work[_COST, i] * draws[move, 0]
        landing = pick_by_odds(work[_COST, :n_in_target], mark)[0]
        for axis in range(n_axes):
            own[0 if mover == target else 1, axis] = cells[AXES + axis, landing]

        cost, limit = np.inf, before * (1 - 1e-9) + draws[move, 1]
        for step in range(_MAX_STEPS):
            if step > 0:
                _recenter(region, n, k, rules, _STRIDE if step > 1 or rules.power == 1 else 1.0)
            _assign(region, n, k, rules)
            previous, cost = cost, _measure_costs(region, n, rules)
            if previous - cost <= max(_SETTLED * before, (cost - limit) / _PATIENCE):
                break
        if cost >= limit:
            continue

        for slot in range(k):
            first_cell[clusters[slot]] = -1
            for axis in range(n_axes):
                centers[clusters[slot], axis] = own[slot, axis]
        for i in range(n):
            cluster = clusters[int(work[_LABEL, i])]
            next_cell[numbers[i]], first_cell[cluster] = first_cell[cluster], numbers[i]
        # A centre that has jumped has other neighbours, unless every centre is one.
        relocated[mover] = mover != target and neighbours.shape[1] < len(centers)
        if abs(cost - before) > _SETTLED * before:
            n_fruitless = len(draws) - 1 - move
    return n_fruitless


@kernel
def move_cells(
    cells: Floats, labels: Ints, centers: Floats, neighbours: Ints, totals: Floats, rules: Rules
) -> None:
    """Take a pass of Hartigan's method, which allows for how far a cell would draw each mean along.

    That escapes minima of Lloyd's algorithm among small clusters. A fixed centre's total is infinite.
    """
    curvature = rules.inverse_semi_axes[0] ** 2
    for cell in range(len(labels)):
        own = best = as_index(labels[cell])
        weight, least = cells[WEIGHT, cell], np.inf
        if weight > _WHOLE * totals[own]:
            continue
        for center in neighbours[own]:
            square = _square_to(cells, cell, centers, center, curvature)
            cost = _squared_arc(square, curvature) if centers.shape[1] == 3 else square
            cost /= 1 + (-weight if center == own else weight) / totals[center]
            if cost < least:
                best, least = as_index(center), cost
        if best != own:
            labels[cell] = best
            for center, change in ((own, -weight), (best, weight)):
                totals[center] += change
                for axis in range(centers.shape[1]):
                    centers[center, axis] += (
                        change / totals[center] * (cells[AXES + axis, cell] - centers[center, axis])
                    )
                _lift(centers, center, rules.inverse_semi_axes)


@kernel
def take_step(
    region: Region, labels: Ints, rules: Rules, momentum: float, centers: Floats, last_steps: Floats
) -> tuple[float, float]:
    """Step the region's centres, a copy of `centers`, and move `centers` further by `momentum`.

    Return the old cost, and the longest step as a share of its cluster's radius. `last_steps` starts at
    zero. It keeps where each last step led, and then the cluster's weight and sum of squares.
    """
    cells, work, _, aims, _ = region
    n_axes, curvature = centers.shape[1], rules.inverse_semi_axes[0] ** 2
    for i in range(len(labels)):
        own = np.uint32(labels[i])
        work[_SQUARE, i], work[_LABEL, i] = _square_to(cells, i, centers, own, curvature), own
        if momentum == 0:
            last_steps[own, n_axes] += cells[WEIGHT, i]
            last_steps[own, n_axes + 1] += cells[WEIGHT, i] * work[_SQUARE, i]
    cost = _measure_costs(region, len(labels), rules)
    _recenter(region, len(labels), len(centers), rules, 1.0)
    greatest = 0.0
    for center in range(rules.n_fixed, len(centers)):
        at, aim, last = centers[center], aims[center], last_steps[center]
        step = onward = rounding = 0.0
        for axis in range(n_axes):
            step += (aim[axis] - at[axis]) ** 2
            onward += (aim[axis] - at[axis]) * (aim[axis] - last[axis])
            rounding += (_ROUNDING * at[axis]) ** 2
        if step > rounding and last[n_axes + 1] > 0:
            greatest = greater(greatest, step * last[n_axes] / last[n_axes + 1])
        for axis in range(n_axes):
            at[axis], last[axis] = aim[axis] + momentum * (onward > 0) * (aim[axis] - last[axis]), aim[axis]
        _lift(centers, center, rules.inverse_semi_axes)
    return cost, np.sqrt(greatest)
