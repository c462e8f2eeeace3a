"""Starting centres and prices for a fit with quotas."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geocluster.algorithms.center_based import label_points
from geocluster.algorithms.limits.links import Demand, Tariff
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import SIZE
from geocluster.algorithms.limits.steps import SplitSteps
from geocluster.algorithms.limits.summary import Summary
from geocluster.algorithms.loop import alternate
from geocluster.arrays import Floats, Ints

_SAMPLES_PER_PIECE = 16
_LEAST_CELLS, _CELLS_PER_CLUSTER = 400, 20
_FINER = 6
_SEARCH_CLUSTERS = 30  # With more, one move changes too little of the whole to repay its descent.
_SURCHARGE = 1000.0


class Start(NamedTuple):
    centers: Floats
    prices: Floats
    objective: float = np.inf

    @classmethod
    def at(cls, centers: Floats) -> "Start":
        return cls(centers, np.zeros((2, centers.shape[1])))


def search(problem: Problem, given: list[Floats], roam: bool) -> Iterator[Start]:
    """Starts that suit the quotas, best first, whatever the radius. Unless it may `roam`, only `given` ones.

    Each is a descent on coarse cells. The best is then disturbed, one centre at a time.
    """
    job, rows, summary = problem.job, problem.demand, Summary(problem.space, problem.points)
    n_cells = max(_LEAST_CELLS, _CELLS_PER_CLUSTER * job.k)
    cells = summary.demand(rows, n_cells)

    def descend(demand: Demand, start: Start, tol: float, max_iter: int) -> Start:
        space, tariff = problem.space.rough(), Tariff(job.power)
        steps = SplitSteps(space, demand, tariff, problem.split_quotas, job.n_fixed, start.prices)
        descent = alternate(steps, start.centers, max_iter=max_iter if roam else 0, tol=tol)
        job.tick()
        return Start(descent.centers, steps.prices, descent.objective if roam else 0)

    n_trials = job.effort.n_rounds * min(1, _SEARCH_CLUSTERS / job.k) ** 2 if roam else 0
    whole = np.zeros(len(rows.weights), dtype=np.intp)
    n_carved = max(1, min(job.effort.n_starts, round(n_trials))) if roam else 0
    carved = [
        carve(problem, whole, np.array([job.k]), np.ones(job.n_fixed, dtype=bool))[0] for _ in range(n_carved)
    ]
    found = [descend(cells, Start.at(centers), 0.02, 20) for centers in [*given, *carved]]
    for _ in range(round(n_trials)):
        centers, prices, _ = min(found, key=lambda start: start.objective)
        centers = centers.copy()
        place = job.rng.choice(len(cells.weights), p=_odds(problem, cells, centers))
        centers[:, job.rng.integers(job.n_fixed, job.k)] = cells.points[:, place]
        found.append(descend(cells, Start(centers, prices), 0.02, 20))

    levels: list[Demand] = []
    while (n_cells := _FINER * n_cells) < len(rows.weights) / 2:
        levels.append(summary.demand(rows, n_cells))
    for start in sorted(found, key=lambda start: start.objective):
        for level in levels:
            start = descend(level, start, 1e-3, 60)
        yield start


def _odds(problem: Problem, cells: Demand, centers: Floats) -> Floats:
    """Half by weight, since full clusters need help, and half by cost, since far rows do."""
    space = problem.space.rough()
    costs = cells.weights * space.lengths(cells.points, centers, space.nearest(cells.points, centers))
    odds = cells.weights / cells.weights.sum() + costs / (costs.sum() or 1)
    return odds / odds.sum()


def fullness(problem: Problem) -> Floats:
    """The share of a cluster that each row takes up."""
    quotas, amounts = problem.split_quotas, problem.demand.amounts
    return np.max(amounts / np.minimum(quotas.high[:, 0], amounts.sum(axis=1))[:, None], axis=0)


def carve(problem: Problem, labels: Ints, n_pieces: Ints, placed: np.ndarray) -> tuple[Floats, Ints]:
    """Cut each cluster of `labels` into `n_pieces` equally full ones, by halving across their length.

    Return the fixed centres and then the pieces' means, but for one piece near each fixed centre that is
    `placed`; and the cluster that each free centre came from.
    """
    space, job = problem.space, problem.job
    # An even sample of each cluster turns equal fullness into equal counts.
    order, filling = np.argsort(labels, kind="stable"), fullness(problem) + 1e-9 / len(labels)
    totals, n_samples = np.bincount(labels, filling, len(n_pieces)), _SAMPLES_PER_PIECE * n_pieces
    marks = np.cumsum(step := np.repeat(totals / np.maximum(n_samples, 1), n_samples)) - step / 2
    sample = order[np.searchsorted(np.cumsum(filling[order]), marks).clip(max=len(order) - 1)]
    axes, counts = problem.points[: space.n_axes, sample], n_pieces[n_pieces > 0]
    while True:
        sizes = _SAMPLES_PER_PIECE * counts
        starts, part = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(counts)), sizes)
        means = np.add.reduceat(axes, starts, axis=1) / sizes
        if counts.max() == 1:
            break
        offsets, directions = axes - means[:, part], job.rng.normal(size=means.shape)
        for _ in range(3):
            along = (offsets * directions[:, part]).sum(axis=0)
            directions = np.add.reduceat(offsets * along, starts, axis=1)
            directions /= np.maximum(np.abs(directions).max(axis=0), np.finfo(float).tiny)
        axes = axes[:, np.lexsort((along, part))]
        counts = np.column_stack([counts // 2, counts - counts // 2]).ravel()
        counts = counts[counts > 0]
    replaced = linear_sum_assignment(cdist(job.fixed[: space.n_axes, placed].T, means.T))[1]
    origins = np.repeat(np.arange(len(n_pieces)), n_pieces)
    return np.hstack([job.fixed, space.from_axes(np.delete(means, replaced, axis=1))]), np.delete(
        origins, replaced
    )


def divide_cover(problem: Problem, cover: Floats) -> Start:
    """Make k centres from those of `cover`, by cutting up its fullest clusters."""
    job, labels = problem.job, label_points(problem.space, problem.points, cover)
    sizes = np.bincount(labels, minlength=cover.shape[1])
    n_pieces, n_more = np.minimum(sizes, 1), job.k - job.n_fixed - np.count_nonzero(sizes[job.n_fixed :])
    # A cluster's next piece is as urgent as its pieces so far are full. It can't use more than it has rows.
    owners = np.sort(labels)
    so_far = np.arange(1, len(labels) + 1) - (np.cumsum(sizes) - sizes)[owners]
    urgency = np.where(
        so_far < sizes[owners], cluster_fullness(problem, labels, len(sizes))[owners] / so_far, -1
    )
    n_pieces += np.bincount(owners[np.argsort(-urgency, kind="stable")[:n_more]], minlength=len(sizes))
    centers, origins = carve(problem, labels, n_pieces, sizes[: job.n_fixed] > 0)
    uncut = np.flatnonzero(n_pieces[origins] == 1)
    centers[:, job.n_fixed + uncut] = cover[:, origins[uncut]]
    return Start.at(centers)


def cluster_fullness(problem: Problem, labels: Ints, k: int) -> Floats:
    """How many clusters' worth each of `labels` holds."""
    totals = np.array([np.bincount(labels, amounts, k) for amounts in problem.demand.amounts])
    return np.max(totals / problem.split_quotas.high[:, :1], axis=0)


def draw_within_radius(problem: Problem, start: Start) -> tuple[Start, float]:
    """Descend with a steep charge for each length beyond the radius. Also give the longest that is left."""
    job, rows, radius = problem.job, problem.demand, problem.limits.radius
    # A light row must not find it cheap to stay outside.
    weights = (rows.amounts / rows.amounts.mean(axis=1, keepdims=True))[[SIZE, *problem.quotas.kinds]].sum(
        axis=0
    )
    demand, tariff = rows._replace(weights=weights), Tariff(2, radius, _SURCHARGE)
    steps = SplitSteps(
        problem.moving_space, demand, tariff, problem.split_quotas, job.n_fixed, 0 * start.prices
    )
    centers, excess = start.centers, np.inf
    for _ in range(10 + job.effort.n_rounds):
        centers = alternate(steps, centers, max_iter=2, tol=1e-3, tick=job.tick).centers
        links = steps.shipment.links
        lengths = problem.space.lengths(rows.points.take(links.rows, axis=1), centers, links.centers)
        earlier, excess = excess, np.maximum(lengths - radius, 0).sum()
        if not 0 < excess < 0.93 * earlier:
            break
    return Start.at(centers), float(lengths.max())
