"""The kernel of the border search: rows change sides, and no cluster gains a piece.

A move takes a row to a neighbouring cluster, along with any rows that it would cut off. Where the bounds
stand in the way, that cluster may pass another row on, or back. Metropolis's rule judges the sum of the
objective, a tension on each edge of the graph that a border cuts, and an augmented Lagrangian for the bounds.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import inner_kernel, kernel
from geocluster.kernels.random_numbers import draw_uniform
from geocluster.kernels.union_find import find_root

_LEAST_VIOLATION = 0.2  # Any violation of a bound counts as at least this share of a row.
# A search for a way around a row may visit this many rows, and one search in m may visit m times as many.
_SEARCHED_ROWS = 12


class MoveCosts(NamedTuple):
    """A row costs its weight times a power of its chord to the centre, or times its entry of a `table`."""

    axes: Floats  # It has a row for each row of the data.
    weights: Floats
    centers: Floats  # It has a row for each cluster.
    totals: Floats  # Each cluster's weight.
    power: int
    follow: bool  # The centres are means that follow every move, so a move's cost is exact.
    reach: float = np.inf
    reach_penalty: float = 0.0  # A row pays this for a chord just over `reach`, and more for a longer one.
    table: Floats = np.empty((0, 0))  # Infinity forbids a cluster. No row may start in such a one.
    anchors: Ints = np.empty(0, dtype=np.int32)  # This and `stakes` are those of `Anchors`.
    stakes: Floats = np.empty(0)
    link_lengths: Floats = np.empty(0)  # The tension on each entry of the graph is multiplied by this.


class Holdings(NamedTuple):
    """What the clusters hold. Each array has a column for each kind of amount."""

    amounts: Floats
    held: Floats
    low: Floats
    high: Floats
    shifts: Floats  # The bounds' Lagrange multipliers, divided by the stiffness.


class AnnealingStage(NamedTuple):
    """The settings for some sweeps along the borders, in units of the objective."""

    temperature: float
    tension: float
    stiffness: float  # It multiplies half the square of a shifted violation.
    strictness: float  # It multiplies a true violation.
    learning: float  # The shifts move this share of the way to their next estimate after each sweep.
    n_sweeps: int
    most_moves: int  # The stage ends with the sweep in which it has weighed this many.


class BorderScratch(NamedTuple):
    """Working arrays. Every row that touches another cluster `is_listed`, and so are a few that did."""

    border: Ints
    is_listed: Bools
    by_cluster: Ints
    starts: Ints
    marks: Ints  # A search marks rows with numbers from `next_mark[0]` up.
    queue: Ints
    parents: Ints
    pending: Ints
    moved: Ints
    next_mark: Ints
    random: np.ndarray


@inner_kernel
def _other_side(indptr: Ints, indices: Ints, labels: Ints, row: int, chance: float) -> int:
    """The cluster of a random neighbour in another one, or -1."""
    start, stop, own = np.int64(indptr[row]), np.int64(indptr[row + 1]), labels[row]
    first = start + int(chance * (stop - start))
    for link in range(first, first + stop - start):
        other = labels[np.uint32(indices[np.uint32(link if link < stop else link - stop + start)])]
        if other != own:
            return int(np.int64(other))
    return -1


@inner_kernel
def _cost_change(costs: MoveCosts, row: int, source: int, target: int) -> float:
    axes, weights, centers, totals, power, follow, reach, reach_penalty, table, anchors, stakes, _ = costs
    weight, here, there, change = weights[row], 0.0, 0.0, 0.0
    if len(anchors):
        change = stakes[row] if anchors[row] == source else -stakes[row] if anchors[row] == target else 0.0
    if len(table):
        if table[row, target] == np.inf:
            return np.inf
        return change + weight * (table[row, target] - table[row, source])
    for axis in range(axes.shape[1]):
        here += (axes[row, axis] - centers[source, axis]) ** 2
        there += (axes[row, axis] - centers[target, axis]) ** 2
    if follow:
        gain = here * totals[source] / max(totals[source] - weight, weight * 1e-9)
        return change + weight * (there * totals[target] / (totals[target] + weight) - gain)
    change += weight * (there - here if power == 2 else np.sqrt(there) - np.sqrt(here))
    if there > reach * reach:
        change += reach_penalty * (10 * np.sqrt(there) / reach - 9)
    if here > reach * reach:
        change -= reach_penalty * (10 * np.sqrt(here) / reach - 9)
    return change


@inner_kernel
def _cut_change(
    indptr: Ints, indices: Ints, lengths: Floats, labels: Ints, row: int, source: int, target: int
) -> float:
    change = 0.0
    for link in range(indptr[row], indptr[row + 1]):
        label = labels[np.uint32(indices[np.uint32(link)])]
        sign = int(label == source) - int(label == target)
        change += sign * lengths[np.uint32(link)] if len(lengths) else sign
    return change


@inner_kernel
def _penalty(held: float, shift: float, low: float, high: float, stage: AnnealingStage) -> float:
    shifted, violation = max(low - held - shift, held + shift - high, 0.0), max(low - held, held - high)
    exact = stage.strictness * (violation + _LEAST_VIOLATION) if violation > 0 else 0.0
    return 0.5 * stage.stiffness * shifted**2 + exact


@inner_kernel
def _penalty_change(
    holdings: Holdings, stage: AnnealingStage, cluster: int, joining: int, leaving: int
) -> float:
    """The change in a cluster's penalty when one row joins and another leaves. Either may be -1, for none."""
    amounts, held, low, high, shifts = holdings
    change = 0.0
    for kind in range(held.shape[1]):
        before = after = held[cluster, kind]
        after += amounts[joining, kind] if joining >= 0 else 0.0
        after -= amounts[leaving, kind] if leaving >= 0 else 0.0
        bounds = shifts[cluster, kind], low[cluster, kind], high[cluster, kind]
        change += _penalty(after, *bounds, stage) - _penalty(before, *bounds, stage)
    return change


@inner_kernel
def _relabel(costs: MoveCosts, holdings: Holdings, labels: Ints, sizes: Ints, row: int, target: int) -> None:
    axes, weights, centers, totals = costs[:4]
    amounts, held = holdings[:2]
    source, weight, labels[row] = labels[row], weights[row], target
    sizes[source], sizes[target] = sizes[source] - 1, sizes[target] + 1
    for kind in range(held.shape[1]):
        held[source, kind] -= amounts[row, kind]
        held[target, kind] += amounts[row, kind]
    if costs.follow:
        totals[source], totals[target] = totals[source] - weight, totals[target] + weight
        away, toward = weight / totals[source], weight / totals[target]
        for axis in range(axes.shape[1]):
            centers[source, axis] -= away * (axes[row, axis] - centers[source, axis])
            centers[target, axis] += toward * (axes[row, axis] - centers[target, axis])


@inner_kernel
def _branch(
    indptr: Ints, indices: Ints, labels: Ints, row: int, most: float, scratch: BorderScratch, end: int
) -> int:
    """Append to `moved[:end]` the row and all that it would cut off. Return the new end, or -1 on giving up.

    Searches start from each neighbour in the cluster, and unite when they meet. One that runs out of rows
    has been cut off, and the last that is still running stays in the cluster.
    """
    marks, queue, parents, pending, moved, next_mark = scratch[4:10]
    own, first_mark, n_queued = labels[row], next_mark[0], 0
    for link in range(indptr[row], indptr[row + 1]):
        queue[n_queued] = other = np.uint32(indices[np.uint32(link)])
        n_queued += labels[other] == own
    for i in range(n_queued):
        marks[np.uint32(queue[i])], parents[i], pending[i] = first_mark + i, i, 1
    next_mark[0] += n_queued
    n_running, head, any_cut_off = n_queued, 0, False
    while n_running > 1:
        if head > most:
            return -1
        at = np.uint32(queue[head])
        head += 1
        search = find_root(parents, marks[at] - first_mark)
        for link in range(indptr[at], indptr[at + 1]):
            other = np.uint32(indices[np.uint32(link)])
            if labels[other] != own or other == row:
                continue
            if marks[other] < first_mark:
                marks[other], queue[n_queued] = first_mark + search, other
                n_queued += 1
                pending[search] += 1
                continue
            met = find_root(parents, marks[other] - first_mark)
            if met != search:
                parents[met] = search
                pending[search] += pending[met]
                n_running -= 1
        pending[search] -= 1
        if pending[search] == 0 and n_running > 1:
            n_running, any_cut_off = n_running - 1, True
        elif pending[search] == 0:
            pending[search] = 1
    moved[end] = row
    end += 1
    for i in range(head if any_cut_off else 0):
        if pending[find_root(parents, marks[queue[i]] - first_mark)] == 0:
            moved[end] = queue[i]
            end += 1
    return end


@inner_kernel
def _list_border(labels: Ints, scratch: BorderScratch, is_grouped: bool) -> int:
    """Write the listed rows in `border`, and by cluster too if `is_grouped`. Return their number."""
    border, is_listed, by_cluster, starts = scratch[:4]
    n_border = 0
    for row in range(len(labels)):
        border[n_border] = row
        n_border += is_listed[row]
    if is_grouped:
        for cluster in range(len(starts)):
            starts[cluster] = 0
        for i in range(n_border):
            starts[labels[border[i]]] += 1
        for cluster in range(1, len(starts)):
            starts[cluster] += starts[cluster - 1]
        for i in range(n_border):
            starts[labels[border[i]]] -= 1
            by_cluster[starts[labels[border[i]]]] = border[i]
    return n_border


@kernel
def sweep(
    indptr: Ints,
    indices: Ints,
    labels: Ints,
    sizes: Ints,
    costs: MoveCosts,
    holdings: Holdings,
    stage: AnnealingStage,
    scratch: BorderScratch,
) -> None:
    """Run one stage. A sweep weighs a move for each row on a border, in the order of the rows."""
    border, is_listed, by_cluster, starts = scratch[:4]
    moved, random, lengths = scratch.moved, scratch.random, costs.link_lengths
    _, held, low, high, shifts = holdings
    none, n_weighed = np.int64(-1), 0
    for _ in range(stage.n_sweeps):
        n_border = _list_border(labels, scratch, held.shape[1] > 0)
        for turn in range(n_border):
            row = np.int64(border[turn])
            source, target = (
                np.int64(labels[row]),
                _other_side(indptr, indices, labels, row, draw_uniform(random)),
            )
            if target < 0:
                is_listed[row] = False
                continue
            chance, change = draw_uniform(random), _cost_change(costs, row, source, target)
            if stage.tension > 0:
                change += stage.tension * _cut_change(indptr, indices, lengths, labels, row, source, target)
            giving = _penalty_change(holdings, stage, source, none, row)
            penalty = giving + _penalty_change(holdings, stage, target, row, none)
            # Most moves cost far too much, which shows without a logarithm, since -log(x) <= 1 / x - 1.
            if penalty <= 0 and (change + penalty) * chance > abs(stage.temperature) * (1 - chance):
                continue
            second = third = none
            allowance = -stage.temperature * np.log(chance)
            if change + penalty >= allowance:
                if penalty <= 0:
                    continue
                choices = starts[target + 1] - starts[target]
                second = np.int64(
                    by_cluster[min(starts[target] + int(draw_uniform(random) * choices), n_border - 1)]
                )
                third = _other_side(indptr, indices, labels, second, draw_uniform(random))
                if labels[second] != target or third < 0:
                    continue
                change += _cost_change(costs, second, target, third)
                change += stage.tension * _cut_change(indptr, indices, lengths, labels, second, target, third)
                change += _penalty_change(holdings, stage, target, row, second)
                if third == source:
                    change += _penalty_change(holdings, stage, source, second, row)
                else:
                    change += giving + _penalty_change(holdings, stage, third, second, none)
                if change >= allowance:
                    continue

            # The estimate passed. Now make the moves with their branches, and add up the true change.
            change, n_moved, n_first = 0.0, np.int64(0), 0
            giver, taker = source, target
            while True:
                end = _branch(
                    indptr, indices, labels, row, _SEARCHED_ROWS / draw_uniform(random), scratch, n_moved
                )
                if end < 0 or end - n_moved == sizes[giver]:
                    change = np.inf
                    break
                for i in range(n_moved, end):
                    row = np.int64(moved[i])
                    change += _cost_change(costs, row, giver, taker)
                    if stage.tension > 0:
                        change += stage.tension * _cut_change(
                            indptr, indices, lengths, labels, row, giver, taker
                        )
                    change += _penalty_change(holdings, stage, giver, none, row)
                    change += _penalty_change(holdings, stage, taker, row, none)
                    _relabel(costs, holdings, labels, sizes, row, taker)
                n_moved, n_first = end, n_first or end
                if second < 0:
                    break
                row, giver, taker, second = second, target, third, none
                # The first move may have parted the second row from its taker.
                if _cut_change(indptr, indices, lengths, labels, row, taker, none) == 0:
                    change = np.inf
                    break
            for i in range(n_moved - 1, -1, -1):
                row = np.int64(moved[i])
                if change >= allowance:
                    _relabel(costs, holdings, labels, sizes, row, source if i < n_first else target)
                    continue
                is_listed[row] = True
                for link in range(indptr[row], indptr[row + 1]):
                    is_listed[np.uint32(indices[np.uint32(link)])] = True
        for cluster in range(len(held)):
            for kind in range(held.shape[1]):
                shifted = held[cluster, kind] + shifts[cluster, kind]
                excess = shifted - min(max(shifted, low[cluster, kind]), high[cluster, kind])
                shifts[cluster, kind] += stage.learning * (excess - shifts[cluster, kind])
        n_weighed += n_border
        if n_weighed >= stage.most_moves:
            break
