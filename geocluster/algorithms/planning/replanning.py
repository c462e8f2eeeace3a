"""Bring today's plan within its limits by moving little weight, or make it compact within a cap on that."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array, csr_array

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.contiguity.graph import border_length
from geocluster.algorithms.contiguity.pieces import absorb, make_whole, stray_pieces
from geocluster.algorithms.contiguity.territories import corridor_worth, join_pieces
from geocluster.algorithms.kmeans.engine import fit_centers, fit_freely
from geocluster.algorithms.limits.bisection import Start
from geocluster.algorithms.limits.planner import descend
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import NotFound
from geocluster.algorithms.limits.steps import settle
from geocluster.algorithms.partition import label_points
from geocluster.algorithms.planning.least_moves import move_least, roughness
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.adjacency.pairs import reordered
from geocluster.geometry.measures import cluster_means

_EVEN, _EVEN_ROWS = 0.01, 0.5  # Loads are even within this share of their mean, or of the mean row.
_INTERLEAVED = 0.05  # A plan with more stray pieces than this share of its rows has no borders to move.
# A percent more border is worth this many percent more moved; the second if need be.
_SMOOTHNESS = (2.0, 0.2)
# These prices on moving are in units of a typical row's cost at its centre.
_DEAR, _PRICE_RANGE, _N_PRICES = 100.0, (0.01, 30.0), 7


def replan(
    problem: Problem, graph: csr_array | None, required: bool, cap: tuple[float, float] | None = None
) -> tuple[Ints, Floats]:
    """Return the labels, and centres near their own. One piece each may be `required`.

    The `graph` has the borders' lengths. A `cap` gives two shares of the weight: that which has a cluster
    today, and that which may move.
    """
    order = problem.spatial_order()
    replanner = _Replanner(
        problem.of_rows(order), None if graph is None else reordered(graph, order), required, cap
    )
    found = replanner.lightest()
    if cap is not None:
        found = replanner.most_compact(found)
    labels = np.empty_like(found)
    labels[order] = found
    return labels, replanner.centers(found)


class _Replanner:
    def __init__(
        self, problem: Problem, graph: csr_array | None, required: bool, cap: tuple[float, float] | None
    ) -> None:
        assert problem.anchors is not None and problem.origins is not None
        self._given, self._required, self._cap = problem, required, cap
        self._today, self._origins = problem.anchors.clusters, problem.origins
        self._is_new = np.bincount(self._today + 1, minlength=problem.job.k + 1)[1:] == 0
        self._problem, self._graph, self._is_whole = problem, graph, True
        if graph is not None:
            self._worth = np.where(required | (self._origins < 0), corridor_worth(problem, required), 0)
            self._hold_strays(graph)

    def lightest(self) -> Ints:
        """The first plan that meets the limits, of ever less tidy ways to move little."""
        is_as_it_was = (self._origins >= 0).all() and not self._is_new.any()
        if is_as_it_was and (self._is_whole or not self._required) and self._is_enough(self._today):
            return self._today
        shortfall: str | None = None
        for labels in self._attempts():
            if not (shortfall := self._shortfall(labels)):
                return labels
        assert shortfall is not None
        raise NotFound.in_one_piece(shortfall) if self._required else NotFound.because(shortfall)

    def most_compact(self, lightest: Ints) -> Ints:
        """Bisect the price on moving, to find the lowest that keeps within the cap.

        Today's centres may be a poor local minimum, so those of a fresh fit are a second start.
        """
        problem, graph, n_fixed = self._problem, self._graph, self._problem.job.n_fixed
        descent = settle(problem, lightest, self.centers(lightest))
        best, least = lightest, descent.objective
        fresh, labels = fit_freely(problem.job, problem.points.copy(), problem.demand.weights.copy())
        overlaps = coo_array((problem.weights, (lightest, labels)), (problem.job.k,) * 2).toarray()
        order = n_fixed + linear_sum_assignment(overlaps[n_fixed:, n_fixed:], maximize=True)[1]
        for centers in (descent.centers, np.hstack([problem.job.fixed, fresh.centers[:, order]])):
            low, high = _PRICE_RANGE
            for _ in range(_N_PRICES):
                price = (low * high) ** 0.5
                priced, fits = self._priced(problem, price, lightest, descent.centers), False
                with suppress(NotFound), share_budget(1 / _N_PRICES):
                    found, labels = descend(priced, Start(centers))
                    if graph is not None:
                        found, labels = join_pieces(priced, graph, found, labels, self._required)
                    fits, cost = not self._shortfall(labels), found.objective
                    if graph is not None:
                        cost *= roughness(border_length(graph, labels), border_length(graph, lightest), 1)
                    if fits and cost < least:
                        best, least = labels, cost
                low, high = (low, price) if fits else (price, high)
        return best

    def centers(self, labels: Ints) -> Floats:
        """The fixed centres, and the other clusters' means. An empty cluster's is NaN."""
        problem, job = self._problem, self._problem.job
        centers = cluster_means(problem.space, problem.points, problem.demand.weights, labels, job.k)
        centers[:, : job.n_fixed] = job.fixed
        return centers

    def _hold_strays(self, graph: csr_array) -> None:
        """Deal with the pieces that today's clusters have beside their heaviest.

        If one piece is required, such a piece is worth a corridor of its own weight. Otherwise it keeps a
        row, since a piece that the annealing had emptied could never come back.
        """
        problem, n = self._problem, len(self._today)
        if (self._origins < 0).all():
            return
        filled = absorb(graph, self._origins)
        pieces, strays = stray_pieces(graph, filled, problem.weights, np.full(n, -1))
        order = np.lexsort((problem.weights, self._origins >= 0, pieces))
        rows = order[np.cumsum(np.bincount(pieces)) - 1][strays]
        self._is_whole = not len(strays)
        if self._required:
            self._worth[rows] = np.maximum(self._worth[rows], np.bincount(pieces, problem.weights)[strays])
        elif len(strays) > max(problem.job.k, _INTERLEAVED * n):
            self._graph = None
        elif len(strays):
            locked = problem.locked.copy()
            locked[rows] = self._today[rows]
            self._problem = replace(problem, limits=replace(problem.limits, locked=locked))

    def _attempts(self) -> Iterator[Ints]:
        problem, graph = self._problem, self._graph
        start = self._start(first=True)
        # A new cluster that no limit calls for takes its natural share, and not the least that it could.
        is_kept = (start == self._today) | (self._today < 0)
        if (is_kept | self._is_new[start]).all() and self._is_enough(np.where(is_kept, start, self._today)):
            yield from [start] * self._is_enough(start)
        for bounds in self._aims() if graph is not None else ():
            for smoothness in _SMOOTHNESS:
                assert graph is not None
                yield move_least(problem, graph, bounds, start, self._start, self.centers, smoothness)
        centers = self.centers(start)
        centers = np.where(np.isnan(centers), problem.points[:, :1], centers)
        priced = self._priced(self._given, _DEAR, start, centers)
        descent, labels = descend(priced, Start(centers))
        yield (
            join_pieces(priced, graph, descent, labels, True)[1]
            if graph is not None and self._required
            else labels
        )

    def _start(self, first: bool = False) -> Ints:
        """Place any new clusters, and give them and the free rows to the nearest centres."""
        problem, job, today = self._problem, self._problem.job, self._today
        centers = self.centers(today)
        if (is_unplaced := np.isnan(centers[0])).any():
            centers[:, is_unplaced] = self._new_centers(centers[:, ~is_unplaced], first)
        nearest = label_points(job.space, problem.points, centers)
        is_open = (problem.locked < 0) & ((today < 0) | self._is_new[nearest])
        labels = np.where(is_open, nearest, today).astype(np.int32)
        for cluster in range(job.n_fixed, job.k):
            if not (labels == cluster).any():
                lengths = problem.space.lengths(
                    problem.points, centers, np.full(len(labels), cluster, np.int32)
                )
                is_spare = (problem.locked < 0) & (np.bincount(labels)[labels] > 1)
                labels[np.where(is_spare, lengths, np.inf).argmin()] = cluster
        if self._graph is None:
            return labels
        return make_whole(self._graph, labels, problem.weights, problem.locked, job.rng, self._worth)

    def _new_centers(self, placed: Floats, first: bool) -> Floats:
        """Fit them to the weight that must find another cluster, or to all of it if none must."""
        problem, job = self._problem, self._problem.job
        held = np.bincount(self._today + 1, problem.weights, job.k + 1)[1:]
        shares = np.ones(job.k + 1)
        if problem.limits.limits_contents:
            shares[:-1] = np.clip(1 - problem.weights.sum() / job.k / np.where(held > 0, held, 1), 0.01, 1)
        effort = job.effort if first else job.effort._replace(n_starts=1, n_rounds=0)
        fitting = replace(job, space=problem.space, fixed=placed.copy(), effort=effort, max_iter=20)
        with share_budget(0):
            descent = fit_centers(
                fitting, problem.points.copy(), problem.demand.weights * shares[self._today]
            )[0]
        return descent.centers[:, placed.shape[1] :]

    def _aims(self) -> Iterator[Bounds]:
        """The bounds to search within. Even loads have a narrow band, and then the one that is guaranteed."""
        problem, half_row = self._problem, self._problem.weights.max() / 2
        if (even := problem.even_loads) is None:
            yield problem.bounds
            return
        for leeway in sorted({min(self._even_leeway(even.level), half_row), half_row}):
            yield even.within(max(even.level - leeway, 0), even.level + leeway)

    def _even_leeway(self, level: float) -> float:
        return float(max(_EVEN * level, _EVEN_ROWS * self._problem.weights.mean()))

    def _is_enough(self, labels: Ints) -> bool:
        """Whether the limits hold, and any even loads are as even as a search would aim for."""
        even = self._given.even_loads
        is_even = even is None or not even.unfairness(labels, self._even_leeway(even.level) / even.level)
        return is_even and not self._given.limits.broken(labels, self._given.job.k)

    def _shortfall(self, labels: Ints) -> str | None:
        problem = self._given
        if shortfall := problem.limits.broken(labels, problem.job.k):
            return shortfall
        if not np.bincount(labels, minlength=problem.job.k)[problem.job.n_fixed :].all():
            return "a cluster is empty"
        if self._cap is None:
            return None
        assert problem.stakes is not None
        assigned, most = self._cap
        moved = assigned - problem.stakes[labels == self._origins].sum() / problem.weights.sum()
        return f"{moved:.2%} of the weight moves, beyond {option('max_moved')}" if moved > most else None

    def _priced(self, problem: Problem, price: float, labels: Ints, centers: Floats) -> Problem:
        """The problem of compact clusters, where each unit of weight that moves pays the `price`."""
        costs = problem.job.space.lengths(problem.points, centers, labels) ** problem.job.power
        return replace(problem, price=price * (np.average(costs, weights=problem.demand.weights) or 1))
