"""Anneal the borders of today's plan until it is within bounds, with as little weight moved as can be.

A row pays its weight for leaving its cluster, and the bounds put a price on each cluster's load. A tension on
the borders rises while they are longer than they were. Many rows are first annealed as cells.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.border_moves import MoveCosts
from geocluster.algorithms.assignment.borders import BorderSearch, Schedule
from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.contiguity.graph import border_length, merged_graph
from geocluster.algorithms.contiguity.pieces import find_pieces
from geocluster.algorithms.limits.problem import Problem
from geocluster.arrays import Floats, Ints, sums_by

_HOT, _COLD = 0.5, 0.03  # These temperatures are in units of the mean row's weight.
_SOFTNESS = 0.2
_MOVES_PER_ROW, _LEAST_MOVES, _MOVES = 500, 100_000, 6_000_000  # The starts share _MOVES.
_MOST_STARTS = 24
_CELLS_PER_CLUSTER, _LEAST_CELLS, _FINER = 150, 4000, 6
# A row also pays these shares of its weight for a typical distance, with a cluster today and with none.
_PULL, _FREE_PULL = 0.02, 0.2
_SLACK, _GAIN = 0.05, 10.0  # The tension may fall to this share of its full strength, and reacts this fast.


class _Cells(NamedTuple):
    """Rows, or cells of rows that are alike in all that matters."""

    graph: csr_array
    axes: Floats
    weights: Floats
    anchors: Ints
    stakes: Floats
    bounds: Bounds

    def merged(self, cells: Ints) -> "_Cells":
        weights, anchors = sums_by(cells, self.weights), np.empty(cells.max() + 1, dtype=np.int32)
        axes = np.column_stack([np.bincount(cells, axis * self.weights) / weights for axis in self.axes.T])
        bounds = self.bounds._replace(amounts=self.bounds.loads(cells, len(weights)))
        anchors[cells] = self.anchors
        return _Cells(
            merged_graph(self.graph, cells), axes, weights, anchors, sums_by(cells, self.stakes), bounds
        )


class _Trial(NamedTuple):
    violation: float
    moved: float
    length: float
    labels: Ints

    def rank(self, usual_length: float, smoothness: float) -> tuple[float, float, float]:
        return self.violation, self.moved * roughness(self.length, usual_length, smoothness), self.length


def roughness(length: float, usual_length: float, smoothness: float) -> float:
    """The factor by which a plan counts as worse for borders that are longer than usual."""
    return float(max(length / (usual_length or length or 1), 1) ** smoothness)


def move_least(
    problem: Problem,
    graph: csr_array,
    bounds: Bounds,
    start: Ints,
    draw_start: Callable[[], Ints],
    centers_of: Callable[[Ints], Floats],
    smoothness: float,
) -> Ints:
    """The best labels found from `start` and from more that are drawn, or else a near miss."""
    job, n, n_axes = problem.job, len(start), problem.space.n_axes
    assert problem.anchors is not None
    axes = np.ascontiguousarray(problem.points[:n_axes].T)
    rows = _Cells(graph, axes, problem.demand.weights, *problem.anchors, bounds)
    size = 1
    while n / size > max(_LEAST_CELLS, _CELLS_PER_CLUSTER * job.k) * _FINER**0.5:
        size *= _FINER
    n_moves = max(_LEAST_MOVES, _MOVES_PER_ROW * n // size)
    n_starts = int(np.clip(_MOVES // n_moves, 1, _MOST_STARTS)) * max(job.effort.n_starts // 2, 1)
    usual = border_length(graph, start)

    def anneal(labels: Ints, size: int, heat: float) -> _Trial:
        centers = np.ascontiguousarray(centers_of(labels)[:n_axes].T)
        cells, coarse = np.arange(n), labels
        if size > 1:  # The rows are in spatial order, so each run of them is compact.
            kinds = np.array([cells // size, labels, rows.anchors + 1, rows.stakes == np.inf])
            cells = find_pieces(graph, np.ravel_multi_index(tuple(kinds), tuple(kinds.max(axis=1) + 1)))[0]
            coarse = np.empty(cells.max() + 1, dtype=np.int32)
            coarse[cells] = labels
        schedule = Schedule(_HOT * heat, _COLD, 1.0, n_moves, softness=_SOFTNESS)
        level = rows.merged(cells) if size > 1 else rows
        trial = _anneal(level, coarse, centers, schedule, usual, smoothness, job.rng)
        job.tick()
        return trial._replace(labels=trial.labels[cells])

    trials = [anneal(draw_start() if turn else start, size, 1) for turn in range(n_starts)]
    best = min(trials, key=lambda trial: trial.rank(usual, smoothness))
    while size := size // _FINER:
        best = anneal(best.labels, size, 1)
    return best.labels


def _anneal(
    cells: _Cells,
    labels: Ints,
    centers: Floats,
    schedule: Schedule,
    usual_length: float,
    smoothness: float,
    rng: np.random.Generator,
) -> _Trial:
    """The best of the labels that one annealing passes through."""
    graph, axes, weights, anchors, stakes, bounds = cells
    step_cost, is_free = weights.mean(), anchors < 0
    typical = np.average(((axes - centers[labels]) ** 2).sum(axis=1), weights=weights) or 1
    pulls = weights * np.where(is_free, _FREE_PULL, _PULL) / typical
    costs = MoveCosts(axes, pulls, centers, np.ones(len(centers)), 2, False)
    costs = costs._replace(anchors=anchors, stakes=stakes, link_lengths=graph.data.copy())
    search, strength = BorderSearch(graph, labels, costs, bounds, rng), 1.0

    def review() -> _Trial:
        nonlocal strength
        moved, length = weights[search.labels != anchors].sum(), border_length(graph, search.labels)
        strength = np.clip(strength * (length / (usual_length or length or 1)) ** _GAIN, _SLACK, 1)
        # At this tension, the search trades length for weight as the ranking does.
        tension = smoothness * strength * max(moved / step_cost + search.violation() / 2, 1) / (length or 1)
        costs.link_lengths[:] = tension * graph.data
        return _Trial(search.violation(), moved, length, search.labels.copy())

    def better(best: _Trial) -> _Trial:
        return min(best, review(), key=lambda trial: trial.rank(usual_length, smoothness))

    best = review()
    for _ in search.anneal(schedule, step_cost):
        best = better(best)
    search.descend(schedule, step_cost)
    return better(best)
