"""Fit k-means or k-medians under limits: choose k if need be, find starts, descend, and verify."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geocluster.algorithms.assignment.bounds import SIZE
from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_centers
from geocluster.algorithms.limits.bisection import Start
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.radius import proofs
from geocluster.algorithms.limits.radius.cover import find_cover, reach, shrink_radius, uncovered
from geocluster.algorithms.limits.resources import clusters
from geocluster.algorithms.limits.rules import Impossible, Limits, NotFound
from geocluster.algorithms.limits.starts import divide_cover, draw_within_radius, search
from geocluster.algorithms.limits.steps import BoundedPartition, OutOfReach
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition, label_points, too_few_places
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.neighbours.cells import Cells

Fitted = tuple[Descent, Ints]

_ROWS_PER_CELL = 16  # Rows are sorted in space, down to groups of about this many.
# Rounding can change which start is best. So a small job rounds more starts, of about _SPARE_ROWS rows in
# all, where each start also takes as long as _START_ROWS rows do.
_SPARE_ROWS, _START_ROWS = 9000, 2500
_PART_BUDGET = 0.5  # Each k that is tried gets this share of the extra work.


def fit_limited(job: Job, limits: Limits, points: Floats, weights: Floats, choose_k: bool) -> Fitted:
    """Return the descent and its labels. With `choose_k`, `job.k` is only the least k. Uses up `points`."""
    if limits.radius < np.inf and not job.space.follows_chords:
        raise InputError(
            f"{option('max_radius')} needs {option('metric')} to be 'geodesic', 'haversine' or 'euclidean'. "
            "A function or another of SciPy's metrics can't be used with it."
        )
    k, choose_k = given_k(job, limits, choose_k), choose_k and not limits.n_listed
    # A tolerance that the least k rules out may suit a greater one.
    (replace(limits, tolerances={}) if choose_k else limits).check_possible(k)
    cells = Cells(points, np.ones(len(weights)), job.space.n_axes)
    cells.grow(max(k, len(weights) // _ROWS_PER_CELL), power=2)
    if len(cells) < k - job.n_fixed and not limits.caps_contents:
        raise too_few_places(k, len(cells), len(weights))
    limits = limits.of_rows(cells.order)
    problem = Problem(replace(job, k=k), job.space.builtin, limits, points, weights[cells.order], cells.order)
    if problem.has_radius:
        proofs.check_enough_neighbours(
            problem, limits.min_size if choose_k else int(problem.bounds.low[SIZE].min())
        )
    descent, sorted_labels = _fit_fewest(problem) if choose_k else _fit_given_k(problem)
    if shortfall := problem.broken(descent.centers, sorted_labels):
        raise NotFound.because(shortfall)
    labels = np.empty_like(sorted_labels)
    labels[cells.order] = sorted_labels
    return descent, labels


def given_k(job: Job, limits: Limits, choose_k: bool) -> int:
    """Return k or, with `choose_k`, the least that the limits allow."""
    k = max(job.k, limits.n_listed or limits.fewest_clusters()) if choose_k else job.k
    if limits.n_listed not in (None, k):
        raise InputError(
            f"{option('max_weight')} has {limits.n_listed:,} values, for {clusters(k)}. "
            "Give one number, or a value for every cluster, with the fixed centres first.",
            keyword="max_weight",
        )
    return k


def _fit_given_k(problem: Problem) -> Fitted:
    job = problem.job
    if job.k == job.n_fixed:
        return _assign_to_fixed(problem)
    with share_budget(0):  # A better free fit is no better as a start, since it spends centres on outliers.
        free = _fit_free(problem, job)
    if free and _is_enough(problem, free):
        better = _fit_free(problem, job) if problem.spare else None
        return better if better and _is_enough(problem, better) else free
    free_centers = [free[0].centers] if free else []
    if problem.limits.needs_solver:
        return _best(problem, _starts(problem, free_centers))
    if problem.has_radius:
        return _fit_radius(problem, free_centers)
    return descend(problem, Start(free_centers[0]))


def _is_enough(problem: Problem, free: Fitted) -> bool:
    """Whether a fit with no limits happens to meet them."""
    return bool(problem.weights.all() and not (problem.even_load or problem.broken(free[0].centers, free[1])))


def _fit_free(problem: Problem, job: Job) -> Fitted | None:
    """Fit with no limits. Return None if there are too few places, but the limits may part their rows."""
    try:
        return fit_centers(job, problem.points.copy(), problem.demand.weights.copy())
    except InputError:
        if problem.limits.caps_contents:
            return None
        raise


def _assign_to_fixed(problem: Problem) -> Fitted:
    fixed = problem.job.fixed
    if problem.has_radius:
        proofs.check_fixed_centers_reach(problem)
    try:
        return descend(problem, Start(fixed))
    except OutOfReach:
        if problem.even_load or not problem.has_radius:
            raise
        shortfall = problem.broken(fixed, label_points(problem.space, problem.points, fixed))
        raise Impossible.because(
            f"within the {problem.limits.radius_option}, some fixed centres reach too many rows or too few. "
            f"With each row at its nearest, {shortfall}."
        ) from None


def _fit_radius(problem: Problem, free_centers: list[Floats]) -> Fitted:
    """Under a radius alone, start from the free fit with its radius shrunk, and from a cover."""
    shrunk = [shrink_radius(problem, centers) for centers in free_centers]
    starts = [centers for centers in shrunk if not uncovered(problem, centers).any()]
    cover = find_cover(problem)
    if cover.shape[1] <= problem.job.k:
        added = _fit_free(problem, replace(problem.job, fixed=cover, init="k-means++"))
        starts += [added[0].centers] if added else []
    if not starts:
        raise _too_few_clusters(problem, cover, shrunk)
    return min((descend(problem, Start(centers)) for centers in starts), key=lambda found: found[0].objective)


def _too_few_clusters(problem: Problem, cover: Floats, tried: list[Floats]) -> NotFound:
    proofs.check_enough_clusters(problem, cover.shape[1])
    shortfall = f"it took {clusters(cover.shape[1])} to keep within the {problem.limits.radius_option}"
    for centers in tried:
        shortfall += f", and {problem.job.k:,} reached {problem.limits.length(reach(problem, centers).max())}"
    return NotFound.because(shortfall)


def _starts(problem: Problem, free_centers: list[Floats]) -> Iterator[Start]:
    job = problem.job
    explore = job.effort.n_rounds > 0 or not free_centers
    if not explore and not isinstance(job.init, str):
        free_centers = [np.hstack([job.fixed, job.init])]
    if not job.space.follows_chords:  # The search goes by chords, so it may miss what suits this metric.
        yield from map(Start, free_centers)
    if not problem.has_radius:
        yield from search(problem, free_centers, explore)
        return
    cover = find_cover(problem)
    if cover.shape[1] > job.k:
        shrunk = [shrink_radius(problem, centers) for centers in free_centers]
        if not shrunk or uncovered(problem, shrunk[0]).any():
            raise _too_few_clusters(problem, cover, shrunk)
        cover = shrunk[0]
    yield next(search(problem, free_centers, explore))
    for _ in range(1 + job.effort.n_starts):
        yield divide_cover(problem, cover)


def _best(problem: Problem, starts: Iterable[Start]) -> Fitted:
    """Descend from the first starts that lead to a result. Fair loads come before the objective."""
    job, even, outcomes, failure = problem.job, problem.even_loads, [], None
    n_wanted = 1 if job.space.follows_chords else 2
    if not problem.bounds.counts_only:
        n_wanted += round(problem.spare * _SPARE_ROWS / (_START_ROWS + len(problem.weights)))
    for start in islice(starts, max(n_wanted, 2 + job.effort.n_starts)):
        try:
            outcomes.append(descend(problem, start))
        except NotFound as error:
            failure = error
        if len(outcomes) == n_wanted:
            break
    if failure and not outcomes:
        raise failure
    return min(outcomes, key=lambda each: (even and round(even.unfairness(each[1]), 6), each[0].objective))


def descend(problem: Problem, start: Start) -> Fitted:
    """Run the loop from `start`, within the limits."""
    start = _matched_to_locks(problem, start)
    try:
        return _descend_once(problem, start)
    except NotFound:
        if not (problem.has_radius and problem.even_load):
            raise
    # Exactly even loads may take a sliver of a row that is out of reach, where whole rows would not.
    return _descend_once(replace(problem, leeway=problem.weights.max() / 2), start)


def _matched_to_locks(problem: Problem, start: Start) -> Start:
    """Renumber the free centres of a fresh start, so that each is near the rows that are locked to it."""
    job, n_axes = problem.job, problem.space.n_axes
    if problem.origins is not None or not len(rows := np.flatnonzero(problem.locked >= job.n_fixed)):
        return start
    free = start.centers[:, job.n_fixed :]
    costs, chords = np.zeros((free.shape[1],) * 2), cdist(problem.points[:n_axes, rows].T, free[:n_axes].T)
    np.add.at(
        costs, problem.locked[rows] - job.n_fixed, problem.demand.weights[rows, None] * chords**job.power
    )
    return Start(np.hstack([job.fixed, free.take(linear_sum_assignment(costs)[1], axis=1)]))


def _descend_once(problem: Problem, start: Start) -> Fitted:
    job, limits = problem.job, problem.limits
    if not limits.needs_solver:
        steps = Partition(
            problem.moving_space, problem.points, problem.moving_weights, job.power, job.n_fixed
        )
    else:
        if problem.has_radius and job.k > job.n_fixed:
            start, longest = draw_within_radius(problem, start)
            if longest > limits.radius * (1 + 1e-9):
                raise NotFound.because(
                    f"with {clusters(job.k)} that keep to the other limits, {limits.too_far(longest)}"
                )
        steps = BoundedPartition(problem, start)
    return alternate(steps, start.centers, max_iter=job.max_iter, tol=job.tol, tick=job.tick), steps.labels


def _fit_fewest(problem: Problem) -> Fitted:
    job, limits, most = problem.job, problem.limits, problem.limits.most_clusters()
    if not problem.has_radius:
        return _least_k(problem, job.k, _fit_given_k)
    cover = find_cover(problem)
    if not limits.limits_contents:
        return descend(problem.with_k(cover.shape[1]), Start(cover))
    if cover.shape[1] > most:
        raise _too_few_clusters(problem.with_k(most), cover, [])
    least = max(job.k, cover.shape[1])
    return _least_k(problem, least, lambda sized: descend(sized, divide_cover(sized, cover)))


def _least_k(problem: Problem, least: int, fit: Callable[[Problem], Fitted]) -> Fitted:
    """Raise k in growing strides until `fit` succeeds, then bisect to within half a percent."""
    limits, most = problem.limits, problem.limits.most_clusters()

    def attempt(k: int) -> Fitted:
        limits.check_possible(k)
        with share_budget(_PART_BUDGET):
            return fit(problem.with_k(k))

    failed, k, stride = least - 1, least, max(1, least // 50)
    while True:
        try:
            outcome = attempt(k)
            break
        except (NotFound, Impossible) as error:
            if k < most:
                failed, k, stride = k, min(k + stride, most), 2 * stride
            elif isinstance(error, NotFound) or most == problem.job.k:
                raise
            else:  # The proof is only about the last k, so it doesn't show that all are impossible.
                raise NotFound.because(f"no k from {least:,} to {most:,} that was tried met them") from None
    while k - failed > max(1, k // 200):
        middle = (failed + k) // 2
        try:
            outcome, k = attempt(middle), middle
        except (NotFound, Impossible):
            failed = middle
    return outcome
