"""Starting centres and prices for a fit with quotas."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from geocluster.algorithms.limits.carving import Start, divide, fullness, totals
from geocluster.algorithms.limits.links import Demand, Tariff
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import SIZE
from geocluster.algorithms.limits.steps import SplitSteps
from geocluster.algorithms.limits.summary import Level, Summary
from geocluster.algorithms.loop import alternate
from geocluster.algorithms.partition import Partition, label_points
from geocluster.algorithms.seeding import draw_seeds
from geocluster.arrays import Floats

_LEAST_CELLS, _CELLS_PER_CLUSTER = 400, 20
_FINER = 6
_FEW_CLUSTERS = 30  # With more, one move changes too little of the whole to repay its descent.
_SURCHARGE = 1000.0


def search(problem: Problem, given: list[Floats], roam: bool) -> Iterator[Start]:
    """Starts that suit the quotas, best first, whatever the radius. Unless it may `roam`, only `given` ones.

    Each is a descent on coarse cells. The best is then disturbed, one centre at a time.
    """
    job, rows, summary = problem.job, problem.demand, Summary(problem.space, problem.points)
    n_cells = max(_LEAST_CELLS, _CELLS_PER_CLUSTER * job.k)
    levels = [summary.level(rows, n_cells)]
    cells = levels[0].demand

    def descend(demand: Demand, start: Start, tol: float, max_iter: int) -> tuple[float, Start]:
        steps = SplitSteps(
            problem.space.rough(), demand, Tariff(job.power), problem.split_quotas, job.n_fixed, start
        )
        descent = alternate(steps, start.centers, max_iter=max_iter if roam else 0, tol=tol)
        job.tick()
        return descent.objective if roam else 0, Start(descent.centers, steps.prices, steps.hints)

    n_trials = round(job.effort.n_rounds * min(1, _FEW_CLUSTERS / job.k) ** 2)
    starts = [Start.at(centers) for centers in given if not roam or _is_affordable(problem, cells, centers)]
    if roam:
        starts += [_regions(problem, cells) for _ in range(max(1, min(job.effort.n_starts, n_trials)))]
    found = [descend(cells, start, 0.02, 30) for start in starts]
    for _ in range(n_trials):
        centers, prices, _ = min(found, key=lambda outcome: outcome[0])[1]
        centers = centers.copy()
        place = job.rng.choice(len(cells.weights), p=_odds(problem, cells, centers))
        centers[:, job.rng.integers(job.n_fixed, job.k)] = cells.points[:, place]
        found.append(descend(cells, Start(centers, prices), 0.02, 20))

    while (n_cells := _FINER * n_cells) < len(rows.weights) / 2:
        levels.append(summary.level(rows, n_cells))
    levels.append(Level(rows, np.arange(len(rows.weights))))
    for _, start in sorted(found, key=lambda outcome: outcome[0]):
        for coarser, level in pairwise(levels):
            start = start._replace(hints=start.hints and level.inherit(coarser, start.hints))
            if level is not levels[-1]:
                start = descend(level.demand, start, 1e-3, 60)[1]
        yield start


def _is_affordable(problem: Problem, cells: Demand, centers: Floats) -> bool:
    """Sending many clusters' worth of rows far away is slow, and shows that the centres are badly placed."""
    held = totals(cells, label_points(problem.space.rough(), cells.points, centers), centers.shape[1])
    return bool(np.maximum(fullness(problem, held) - 1, 0).sum() <= _FEW_CLUSTERS)


def _regions(problem: Problem, cells: Demand) -> Start:
    """Cluster freely into as many regions as can each be cut into clusters that aren't too full."""
    job, space = problem.job, problem.space.rough()
    n_regions = min(job.k, len(cells.weights))
    while (n_regions := int(0.8 * n_regions)) > job.n_fixed + 1:
        seeds = draw_seeds(space, cells.points, cells.weights, job.fixed, n_regions, job.power, job.rng)
        steps = Partition(space, cells.points, cells.weights, job.power, job.n_fixed)
        centers = alternate(steps, seeds, max_iter=4, tol=0.02).centers
        held = totals(cells, steps.labels, n_regions)
        if (
            np.ceil(fullness(problem, held) - 0.1).sum() <= job.k
            and held[SIZE].min() >= problem.limits.min_size
        ):
            return divide(problem, cells, centers, steps.labels)
    return divide(problem, cells, cells.points[:, :1], np.zeros(len(cells.weights), dtype=np.intp))


def _odds(problem: Problem, cells: Demand, centers: Floats) -> Floats:
    """Half by weight, since full clusters need help, and half by cost, since far rows do."""
    space = problem.space.rough()
    costs = cells.weights * space.lengths(cells.points, centers, space.nearest(cells.points, centers))
    odds = cells.weights / cells.weights.sum() + costs / (costs.sum() or 1)
    return odds / odds.sum()


def divide_cover(problem: Problem, cover: Floats) -> Start:
    """Make k centres from those of `cover`."""
    return divide(problem, problem.demand, cover, label_points(problem.space, problem.points, cover))


def draw_within_radius(problem: Problem, start: Start) -> tuple[Start, float]:
    """Descend with a steep charge for each length beyond the radius. Also give the longest that is left."""
    job, rows, radius = problem.job, problem.demand, problem.limits.radius
    # A light row must not find it cheap to stay outside.
    relative = rows.amounts / rows.amounts.mean(axis=1, keepdims=True)
    demand = rows._replace(weights=relative[[SIZE, *problem.quotas.kinds]].sum(axis=0))
    tariff, start = Tariff(2, radius, _SURCHARGE), Start.at(start.centers, start.hints)
    steps = SplitSteps(problem.moving_space, demand, tariff, problem.split_quotas, job.n_fixed, start)
    centers, excess = start.centers, np.inf
    for _ in range(10 + job.effort.n_rounds):
        centers = alternate(steps, centers, max_iter=2, tol=1e-3, tick=job.tick).centers
        links = steps.shipment.links
        lengths = problem.space.lengths(rows.points.take(links.rows, axis=1), centers, links.centers)
        earlier, excess = excess, np.maximum(lengths - radius, 0).sum()
        if not 0 < excess < 0.93 * earlier:
            break
    return Start.at(centers, (links.rows, links.centers)), float(lengths.max())
