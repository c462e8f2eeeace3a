"""Bring each cluster of a k-means or k-medians fit into one piece, within its limits.

Stray pieces go to the clusters around them, and the border search then restores the limits. A tension on the
borders keeps them smooth, even where rows weigh too little for the objective to care.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.border_moves import MoveCosts
from geocluster.algorithms.assignment.borders import BorderSearch, Schedule
from geocluster.algorithms.assignment.bounds import LOAD, Bounds
from geocluster.algorithms.assignment.evening import EvenLoads
from geocluster.algorithms.contiguity.graph import border_length
from geocluster.algorithms.contiguity.pieces import absorb, find_pieces, make_whole, stray_pieces
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import NotFound
from geocluster.algorithms.limits.steps import Relabelled, settle
from geocluster.algorithms.loop import Descent
from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.pairs import reordered

_HOT, _COLD, _TENSION = 0.6, 0.05, 0.3  # These are in units of the cost of shifting a border by one row.
_LEAST_MOVES, _MOVES_PER_ROW = 1_000_000, 4  # The annealing weighs this many moves.
_SMALL_ROWS, _MOST_STARTS = 1000, 6  # A small layer shares its moves among several short searches.
# Even loads are sought to within this share of the mean load, or of the mean row if that is more.
_EVEN, _EVEN_ROWS = 0.001, 0.1
# Each 1% by which a load is further than _FAIR from the mean is as bad as _UNFAIR % more objective.
_FAIR, _UNFAIR = 0.004, 10
_BEYOND_RADIUS = 30  # A row beyond the radius costs this many steps.


class JoinedPlan(NamedTuple):
    """Labels within the limits, and centres near their own. A lower score is better."""

    score: float
    labels: Ints
    centers: Floats


def join_pieces(
    problem: Problem, graph: csr_array, descent: Descent, labels: Ints, required: bool
) -> tuple[Descent, Ints]:
    """Return the descent and the labels, with as few pieces as could be found.

    If one piece each is `required` and isn't found, raise `NotFound`.
    The graph may hold the borders' lengths.
    """
    labels = labels.astype(np.int32)
    is_whole = np.bincount(find_pieces(graph, labels)[1]).max() == 1
    if not is_whole or problem.limits.broken(labels, problem.job.k):
        order = problem.spatial_order()
        joiner = _Joiner(problem.of_rows(order), reordered(graph, order), descent.centers, required)
        if found := joiner.join(labels[order]):
            descent, labels[order] = found
    return descent, labels


def corridor_worth(problem: Problem, required: bool) -> Floats:
    """How much weight a corridor to each locked row may take. Unless one piece is `required`, only a home is
    worth more than a corridor half as long as a cluster is wide."""
    job, n = problem.job, len(problem.weights)
    worth = np.full(n, np.inf if required else (n / job.k) ** 0.5 / 2 * problem.weights.mean())
    for cluster in range(job.n_fixed):
        if len(rows := np.flatnonzero(problem.locked == cluster)):
            lengths = problem.space.distances(problem.points.take(rows, axis=1), job.fixed[:, [cluster]])
            worth[rows[lengths.argmin()]] = np.inf
    return np.where(problem.locked < 0, 0, worth)


class _Joiner:
    """Runs the border search from various starts, and judges the labels that it passes through."""

    def __init__(self, problem: Problem, graph: csr_array, centers: Floats, required: bool) -> None:
        self._problem, self._graph, self._centers, self._required = problem, graph, centers, required
        self._axes = np.ascontiguousarray(problem.points[: problem.space.n_axes].T)
        self._step_cost, self._shortfall = 0.0, ""

    def join(self, labels: Ints) -> tuple[Descent, Ints] | None:
        """Dissolve all the stray pieces, or else all but the largest few."""
        problem, start, n_kept = self._problem, self._whole(labels), 0
        pieces, strays = stray_pieces(self._graph, labels, problem.weights, problem.locked)
        while True:
            if plan := self._best(start, persist=n_kept == 0):
                descent = settle(problem, plan.labels, plan.centers)
                if not (shortfall := problem.broken(descent.centers, plan.labels)):
                    return descent, plan.labels
                self._shortfall = shortfall
            if self._required:
                raise NotFound.in_one_piece(self._shortfall)
            if (n_kept := n_kept + (1 if n_kept < 3 else 2 * n_kept)) >= len(strays):
                return None
            start = absorb(self._graph, np.where(np.isin(pieces, strays[n_kept:]), -1, labels))

    def _whole(self, labels: Ints) -> Ints:
        problem, worth = self._problem, corridor_worth(self._problem, self._required)
        return make_whole(self._graph, labels, problem.weights, problem.locked, problem.job.rng, worth)

    def _best(self, start: Ints, persist: bool) -> JoinedPlan | None:
        """Search from `start`. To `persist` is to try again, hotter and from other starts, if that fails."""
        problem, n = self._problem, len(start)
        n_starts = min(1 + _SMALL_ROWS // n, _MOST_STARTS) if persist else 1
        n_moves = max(_LEAST_MOVES // n_starts, _MOVES_PER_ROW * n)
        if problem.job.effort.n_starts > 2:
            n_starts, n_moves = 2 * n_starts, 4 * n_moves
        plans: list[JoinedPlan] = []
        for attempt in range(n_starts * (3 if persist else 1)):
            if plans and attempt >= n_starts:
                break
            # Where loads can't be made even, aiming for that may stand in the way of the limits.
            bounds = self._bounds(aim=attempt < n_starts or attempt % 2 == 0)
            labels = self._scattered(start) if attempt > n_starts else start
            schedule = Schedule(_HOT * (1 + attempt % 3), _COLD, _TENSION, n_moves)
            if plan := min(self._anneal(labels, bounds, schedule), key=lambda each: each.score, default=None):
                plans.append(plan)
        return min(plans, key=lambda each: each.score, default=None)

    def _bounds(self, aim: bool) -> Bounds:
        """Return the limits as bounds. The `aim` of even loads is one more kind, with a narrow band."""
        problem, k = self._problem, self._problem.job.k
        if not (level := problem.even_load):
            return problem.bounds
        amounts, low, high, kinds = problem.bounds
        if not aim:  # The guarantee is only that loads differ by no more than the heaviest row.
            bottom = max(problem.weights.sum() / k - problem.weights.max() / 2, 0)
            return EvenLoads(problem.bounds, level).within(bottom, bottom + problem.weights.max())
        leeway = min(max(_EVEN * level, _EVEN_ROWS * problem.weights.mean()), problem.weights.max() / 2)
        is_free = not low[LOAD].any() and high[LOAD].min() == np.inf
        return Bounds(
            np.vstack([amounts, np.minimum(problem.weights, level)]),
            np.vstack([low, np.full(k, level - leeway)]),
            np.vstack([high, np.full(k, level + leeway)]),
            (*(kind for kind in kinds if not (kind == LOAD and is_free)), len(amounts)),
        )

    def _scattered(self, labels: Ints) -> Ints:
        """Grow the clusters anew from their locked rows, or else from a random row of each."""
        rng, seeds = self._problem.job.rng, self._problem.locked.copy()
        rows = rng.permutation(np.flatnonzero(~np.isin(labels, seeds)))
        clusters, firsts = np.unique(labels[rows], return_index=True)
        seeds[rows[firsts]] = clusters
        return self._whole(absorb(self._graph, seeds))

    def _anneal(self, labels: Ints, bounds: Bounds, schedule: Schedule) -> Iterator[JoinedPlan]:
        """Move the centres after each stage of the search, and yield each plan that meets the limits."""
        problem, job, n_axes = self._problem, self._problem.job, self._axes.shape[1]
        centers = self._centers
        table = np.empty((0, 0))
        if not job.space.follows_chords:
            table = job.space.table(problem.points, centers) ** job.power
        means, totals = centers[:n_axes].T.copy(), np.ones(job.k)
        costs = MoveCosts(self._axes, problem.weights, means, totals, job.power, False, table=table)
        if anchors := problem.anchors:
            costs = costs._replace(anchors=anchors.clusters, stakes=anchors.stakes)
        if self._graph.dtype != bool:
            costs = costs._replace(link_lengths=self._graph.data)
        search = BorderSearch(self._graph, labels, costs, bounds, job.rng)
        step_cost = self._step_cost = self._step_cost or search.step_cost()
        if problem.has_radius:
            reach = float(problem.space.chord_bracket(problem.limits.radius)[0])
            search.costs = costs._replace(reach=reach or np.inf, reach_penalty=_BEYOND_RADIUS * step_cost)
        steps = Relabelled(problem, search.labels)

        def review() -> Iterator[JoinedPlan]:
            nonlocal centers
            steps.assign(centers)
            proposal = steps.propose(centers, thorough=False)
            centers = np.where(proposal.shift > 0, proposal.centers, centers)
            costs.centers[:] = centers[:n_axes].T
            if len(table):
                table[:] = job.space.table(problem.points, centers) ** job.power
            job.tick()
            lengths = (
                problem.space.lengths(problem.points, centers, steps.labels) if problem.has_radius else None
            )
            if shortfall := problem.limits.broken(steps.labels, job.k, lengths):
                self._shortfall = shortfall
                return
            score = proposal.objective.sum() + _TENSION * step_cost * border_length(self._graph, steps.labels)
            score += anchors.paid(steps.labels) if anchors else 0
            unfairness = even.unfairness(steps.labels, _FAIR) if (even := problem.even_loads) else 0
            yield JoinedPlan(score * (1 + _UNFAIR * unfairness), steps.labels, centers)

        yield from review()
        for _ in search.anneal(schedule, step_cost):
            yield from review()
        search.descend(schedule, step_cost)
        yield from review()
