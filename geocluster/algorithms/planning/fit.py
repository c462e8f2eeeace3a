"""Fit a plan: read its limits and ties, solve it with each group of rows as one, and check the result."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.bounds import SUM_ROUNDING
from geocluster.algorithms.contiguity.graph import (
    border_length,
    check_has_graph,
    merged_graph,
    sample_adjacency,
    with_lengths,
)
from geocluster.algorithms.contiguity.pieces import find_pieces
from geocluster.algorithms.contiguity.territories import join_pieces
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_freely
from geocluster.algorithms.limits.planner import fit_limited, given_k
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import Impossible, Limits, NotFound
from geocluster.algorithms.limits.steps import settle
from geocluster.algorithms.loop import Descent
from geocluster.algorithms.planning.proofs import check_ties, least_moved
from geocluster.algorithms.planning.replanning import replan
from geocluster.algorithms.planning.roster import Roster
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.errors import option, rows_from
from geocluster.geometry.adjacency.graph import Adjacency
from geocluster.methods.centers import Limited
from geocluster.notices import notice

_MORE_CLUSTERS = 5  # Where the limits decide k, it is raised this many times to get clusters in one piece.
_TENTACLES = 1.5  # Borders have tentacles if they are this many times as long as for the first measure alone.
_LOOSER = (0.02, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 0.75, 0.95)  # These tolerances may be suggested.


class _Solution(NamedTuple):
    descent: Descent
    labels: Ints


def fit_plan(method: Limited, sample: Sample, job: Job) -> Fit:
    """The clusters that meet every limit and tie, or an error that says what stands in the way."""
    planning = _Planning(method, sample, job)
    limits, roster, found = planning.limits, planning.roster, None
    if job.n_fixed and (method.balanced or method.contiguous):
        try:
            found = planning.solve(with_homes := replace(limits, locked=roster.with_homes(sample)))
            limits = with_homes
        except (Impossible, NotFound):
            found = planning.solve(limits)
            notice("No plan within the limits was found that has each fixed centre in its own territory.")
    descent, labels = found or planning.solve(limits)
    fit, k = Fit(job.space, labels, descent.centers, descent), descent.centers.shape[1]
    fit = replace(fit, cluster_columns=limits.utilization(labels, k))
    if method.keeps_numbers():
        fit = replace(fit, numbers=np.append(roster.numbers, np.full(k - len(roster.numbers), -1)))
    if (adjacency := planning.adjacency) is None:
        return fit
    if len(limits.tolerances) > 1 and not np.array_equal(labels, roster.origins):
        planning.notice_tentacles(limits, labels)
    return replace(
        fit,
        cluster_columns={
            "pieces": np.bincount(find_pieces(adjacency.graph, labels)[1], minlength=k),
            **fit.cluster_columns,
        },
        details={"adjacency": adjacency.graph},
        may_have_islands=bool(adjacency.islands.any()) or sample.rows.footprints.graph is not None,
    )


class _Planning:
    """One job, which can be solved under several sets of limits."""

    def __init__(self, method: Limited, sample: Sample, job: Job) -> None:
        self._method, self._sample, limits = method, sample, Limits.read(method, sample)
        self._is_fresh = sample.rows.current is None
        self._choose_k = method.n_clusters is None and self._is_fresh
        self._has_graph = method.contiguous or (
            method.uses_adjacency() and sample.rows.footprints.tell_neighbours
        )
        if self._has_graph:
            check_has_graph(sample)
        self.roster = roster = Roster.read(sample, method.n_clusters)
        self._job = replace(job, k=max(job.k, len(roster.numbers)))
        titles = roster.titles if method.keeps_numbers() else ()
        self.limits = replace(
            limits, locked=roster.locked if roster.locked.max() >= 0 else None, titles=titles
        )
        self.adjacency: Adjacency | None = None

    def solve(self, limits: Limits) -> _Solution:
        """The same limits always give the same solution, whatever was solved before."""
        groups, required = self.roster.groups, self._method.contiguous
        check_ties(limits, None if self._choose_k else self._job.k, groups)
        descent, labels = self._solve_groups(limits, groups)
        if required and groups is not None and self._split(labels):
            # Only locks bring a cluster to each part of a scattered group.
            parts, owners = find_pieces(self._graph(labels), groups)
            locked = -1 if limits.locked is None else limits.locked
            locked = np.where(np.bincount(owners)[groups] > 1, labels, locked)
            descent, labels = self._solve_groups(replace(limits, locked=locked), parts)
        if required and (split := self._split(labels)):
            raise NotFound.in_one_piece(f"the rows that are tied to {limits.title(split[0])} stay apart")
        # Balance is then to within the heaviest group, as it was checked.
        checked = self._problem(limits if groups is None else replace(limits, balanced=False))
        if shortfall := checked.broken(descent.centers, labels):
            raise NotFound.because(shortfall)
        return _Solution(descent, labels)

    def notice_tentacles(self, limits: Limits, labels: Ints) -> None:
        """Say if the measures after the first lengthen the borders much, and what tolerance wouldn't."""
        first, *others = limits.tolerances

        def length(tolerances: dict[int, float]) -> float:
            try:
                return border_length(self._lengths, self.solve(replace(limits, tolerances=tolerances)).labels)
            except NotFound:
                return np.inf

        plain = length({first: limits.tolerances[first]})
        if (ratio := border_length(self._lengths, labels) / (plain or np.inf)) <= _TENTACLES:
            return
        names, advice = [*self._method.measures()], "No tolerance on the others was found that avoids them."
        for looser in (each for each in _LOOSER if each > min(limits.tolerances[kind] for kind in others)):
            tolerances = limits.tolerances | {kind: max(limits.tolerances[kind], looser) for kind in others}
            if length(tolerances) <= _TENTACLES * plain:
                advice = f"balanced={dict(zip(names, tolerances.values(), strict=True))} avoids them."
                break
        notice(
            f"Balancing every measure takes tentacles: the borders are {ratio:.1f} times as long as for "
            f"{names[0]!r} alone. {advice}"
        )

    def _problem(self, limits: Limits) -> Problem:
        sample, job = self._sample, replace(self._job, rng=deepcopy(self._job.rng))
        return Problem(
            job, job.space.builtin, limits, sample.points, sample.weights, np.arange(len(sample.weights))
        )

    def _solve_groups(self, limits: Limits, groups: Ints | None) -> _Solution:
        problem = self._problem(limits)
        if not self._is_fresh:
            origins = self.roster.origins
            if limits.locked is not None:  # A row that a lock takes away has moved, wherever it ends.
                origins = np.where((limits.locked < 0) | (limits.locked == origins), origins, -1)
            problem = replace(problem, origins=origins, stakes=problem.weights * (origins >= 0))
        merged = problem if groups is None else problem.merged(groups)
        if self._is_fresh:
            with rows_from(slice(None) if groups is None else merged.input_rows):
                descent, labels = self._fit_afresh(merged, groups)
            if groups is None:
                return _Solution(descent, labels)
            centers = descent.centers
        else:
            labels, centers = self._replan(merged, groups)
        labels = labels if groups is None else labels[groups]
        return _Solution(settle(problem.with_k(centers.shape[1]), labels, centers), labels)

    def _fit_afresh(self, problem: Problem, groups: Ints | None) -> tuple[Descent, Ints]:
        """Fit under the other limits, and then join each cluster's pieces."""
        job, limits, n_raised = problem.job, problem.limits, 0
        if self._has_graph and not limits.limits_contents and self.limits.locked is None:
            limits = replace(limits, locked=None)  # Joining the pieces is enough to bring in the homes.
        while True:
            points = problem.points.copy()
            if limits.needs_solver or limits.radius < np.inf:
                descent, labels = fit_limited(job, limits, points, problem.weights, self._choose_k)
            else:
                descent, labels = fit_freely(job, points, problem.weights.copy())
            if not self._has_graph:
                return descent, labels
            job = replace(job, k=descent.centers.shape[1])
            graph = self._graph(labels if groups is None else labels[groups])
            graph = self._lengths if len(limits.tolerances) > 1 else graph
            graph, required = merged_graph(graph, groups), bool(self._method.contiguous)
            try:
                return join_pieces(replace(problem, job=job), graph, descent, labels, required)
            except NotFound:
                most = limits.n_listed or limits.most_clusters()
                if not self._choose_k or n_raised == _MORE_CLUSTERS or job.k >= most:
                    raise
                job = replace(job, k=min(job.k + max(1, job.k * 2**n_raised // 50, n_raised), most))
                n_raised += 1

    def _replan(self, problem: Problem, groups: Ints | None) -> tuple[Ints, Floats]:
        method, sample, current = self._method, self._sample, self._sample.rows.current
        assert current is not None
        with rows_from(problem.input_rows):
            problem.limits.check_possible(given_k(problem.job, problem.limits, choose_k=False))
        graph, total, assigned = None, sample.weights.sum(), sample.weights[current.numbers >= 0].sum()
        if self._has_graph:
            self._graph(self.roster.origins + 1)
            graph = merged_graph(self._lengths, groups)
        if method.max_moved is None:
            return replan(problem, graph, bool(method.contiguous))
        is_retired, most = np.isin(current.numbers, current.retired), method.max_moved + SUM_ROUNDING
        if (least := least_moved(self.limits, problem.job.k, self.roster.origins, is_retired) / total) > most:
            raise Impossible.because(
                f"at least {least:.2%} of the weight must move, but {option('max_moved')} is "
                f"{method.max_moved:.2%}."
            )
        return replan(problem, graph, bool(method.contiguous), (assigned / total, most))

    def _graph(self, labels: Ints) -> csr_array:
        """Which rows touch. The first `labels` decide how rows at one place are linked."""
        self.adjacency = self.adjacency or sample_adjacency(self._sample, self._method.adjacency, labels)
        return self.adjacency.graph

    @cached_property
    def _lengths(self) -> csr_array:
        assert self.adjacency is not None
        return with_lengths(self.adjacency.graph, self._sample.rows.footprints)

    def _split(self, labels: Ints) -> list[int]:
        return np.flatnonzero(np.bincount(find_pieces(self._graph(labels), labels)[1]) > 1).tolist()
