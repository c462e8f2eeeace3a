"""Find starting centres and dual prices for a fit with bounds on its clusters."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD, SIZE
from geocluster.algorithms.assignment.chord_costs import CostFunction
from geocluster.algorithms.limits.bisection import Start, divide, fullness, totals
from geocluster.algorithms.limits.coarsening import Coarsening, Demand, Level
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.steps import SplitSteps
from geocluster.algorithms.loop import alternate
from geocluster.algorithms.partition import Partition, label_points
from geocluster.algorithms.seeding import draw_seeds
from geocluster.arrays import Floats

_LEAST_CELLS, _CELLS_PER_CLUSTER = 400, 20  # These size the coarsest level.
_FINER = 6  # Each level has this many times the cells of the one before.
_SPARE_CELLS = 20_000  # A small job's extra trials descend on this many cells in all.
_TRIALS_PER_START = 8  # A longer search makes one fresh start for this many trials.
_LEAST_GAIN = 1e-3  # A trial that gains a smaller share has only polished the same centres.
_FEW_CLUSTERS = 30  # With more, one move changes too little of the whole to repay its descent.
_RADIUS_PENALTY = (
    1000.0  # While rows are drawn in, the part of a length beyond the radius costs this much more.
)


def search(problem: Problem, given: list[Floats], explore: bool) -> Iterator[Start]:
    """Yield starts that suit the bounds, best first, whatever the radius. `explore` adds to those `given`.

    This is an iterated local search on coarse cells. Each start is refined on finer cells as it is needed.
    """
    job, rows, coarsening = problem.job, problem.demand, Coarsening(problem.space, problem.points)
    n_cells = max(_LEAST_CELLS, _CELLS_PER_CLUSTER * job.k)
    levels = [coarsening.level(rows, n_cells)]
    cells = levels[0].demand

    def descend(
        demand: Demand, start: Start, tol: float, max_iter: int, rival_cost: float = np.inf
    ) -> tuple[float, Start]:
        steps = SplitSteps(
            problem, problem.space.approximate(), demand, CostFunction(job.power), start, rival_cost
        )
        descent = alternate(steps, start.centers, max_iter=max_iter if explore else 0, tol=tol)
        job.tick()
        # The prices are in the units of this space's distance, which may not be the job's.
        prices = steps.prices * job.space.follows_chords
        return descent.objective if explore else 0, Start(descent.centers, prices, steps.hints)

    n_trials = job.effort.n_rounds * min(1, _FEW_CLUSTERS / job.k) ** 2
    n_trials = round(n_trials + problem.spare * _SPARE_CELLS / (n_cells * len(problem.bounds.kinds)))
    starts = [Start(centers) for centers in given if not explore or _is_affordable(problem, cells, centers)]
    if explore:
        n_starts = max(1, min(job.effort.n_starts, n_trials), n_trials // _TRIALS_PER_START)
        starts += [_regions(problem, cells) for _ in range(n_starts)]
    if explore and problem.limits.n_listed:
        starts = [_match_capacities(problem, cells, start.centers) for start in starts]
    found = [descend(cells, start, 0.02, 30) for start in starts]
    n_idle = 0
    for _ in range(n_trials):
        least, (centers, prices, _) = min(found, key=lambda outcome: outcome[0])
        found.append(descend(cells, Start(_disturbed(problem, cells, centers), prices), 0.02, 20, least))
        n_idle = 0 if found[-1][0] < (1 - _LEAST_GAIN) * least else n_idle + 1
        if n_idle > n_trials / 2:
            break

    while (n_cells := _FINER * n_cells) < len(rows.weights) / 2:
        levels.append(coarsening.level(rows, n_cells))
    levels.append(Level(rows, np.arange(len(rows.weights))))
    earlier = -np.inf
    for cost, start in sorted(found, key=lambda outcome: outcome[0]):
        if cost < (1 + _LEAST_GAIN) * earlier:
            continue
        earlier = cost
        for coarser, level in pairwise(levels):
            start = start._replace(hints=start.hints and level.inherit(coarser, start.hints))
            if level is not levels[-1]:
                start = descend(level.demand, start, 1e-3, 60)[1]
        yield start


def _is_affordable(problem: Problem, cells: Demand, centers: Floats) -> bool:
    """Say if few clusters' worth of rows must leave their nearest centre. Otherwise the flow is slow."""
    held = totals(cells, label_points(problem.space.approximate(), cells.points, centers), centers.shape[1])
    return bool(np.maximum(fullness(problem, held) - 1, 0).sum() <= _FEW_CLUSTERS)


def _match_capacities(problem: Problem, cells: Demand, centers: Floats) -> Start:
    """Renumber the free centres, so that the more weight is nearest to one, the more it may hold."""
    job = problem.job
    loads = totals(cells, label_points(problem.space.approximate(), cells.points, centers), job.k)[LOAD]
    ranks = np.argsort(np.argsort(problem.bounds.high[LOAD, job.n_fixed :], kind="stable"))
    free = job.n_fixed + np.argsort(loads[job.n_fixed :], kind="stable")[ranks]
    return Start(np.hstack([job.fixed, centers.take(free, axis=1)]))


def _regions(problem: Problem, cells: Demand) -> Start:
    """Cluster freely into as many regions as can each be cut into clusters that aren't too full."""
    job, space = problem.job, problem.space.approximate()
    n_regions = min(job.k, len(cells.weights))
    while (n_regions := int(0.8 * n_regions)) > job.n_fixed + 1:
        seeds = draw_seeds(space, cells.points, cells.weights, job.fixed, n_regions, job.power, job.rng)
        steps = Partition(space, cells.points, cells.weights, job.power, job.n_fixed)
        centers = alternate(steps, seeds, max_iter=2, tol=0.02).centers
        held = totals(cells, steps.labels, n_regions)
        if (
            np.ceil(fullness(problem, held) - 0.1).sum() <= job.k
            and held[SIZE].min() >= problem.limits.min_size
        ):
            return divide(problem, cells, centers, steps.labels)
    return divide(problem, cells, cells.points[:, :1], np.zeros(len(cells.weights), dtype=np.intp))


def _disturbed(problem: Problem, cells: Demand, centers: Floats) -> Floats:
    """Move a free centre to a random cell. Where capacities differ, two centres may trade theirs instead."""
    job, space, centers = problem.job, problem.space.approximate(), centers.copy()
    first, second = job.rng.integers(job.n_fixed, job.k, size=2)
    if problem.limits.n_listed and job.rng.random() < 0.5:
        centers[:, [first, second]] = centers[:, [second, first]]
        return centers
    # The odds go half by weight, to relieve full clusters, and half by cost, to serve far rows.
    costs = cells.weights * space.lengths(cells.points, centers, space.nearest(cells.points, centers))
    odds = cells.weights / cells.weights.sum() + costs / (costs.sum() or 1)
    centers[:, first] = cells.points[:, job.rng.choice(len(odds), p=odds / odds.sum())]
    return centers


def divide_cover(problem: Problem, cover: Floats) -> Start:
    """Make k centres from those of `cover`."""
    return divide(problem, problem.demand, cover, label_points(problem.space, problem.points, cover))


def draw_within_radius(problem: Problem, start: Start) -> tuple[Start, float]:
    """Descend with a steep penalty on lengths beyond the radius. Also return the longest that is left."""
    job, rows, radius = problem.job, problem.demand, problem.limits.radius
    # A light row must not find it cheap to stay outside.
    amounts = rows.amounts[[SIZE, *problem.bounds.kinds]]
    demand = rows._replace(weights=(amounts / amounts.mean(axis=1, keepdims=True)).sum(axis=0))
    cost_function, start = CostFunction(2, radius, _RADIUS_PENALTY), Start(start.centers, hints=start.hints)
    steps = SplitSteps(problem, problem.moving_space, demand, cost_function, start)
    centers, excess = start.centers, np.inf
    for _ in range(10 + job.effort.n_rounds):
        centers = alternate(steps, centers, max_iter=2, tol=1e-3, tick=job.tick).centers
        links = steps.plan.links
        lengths = problem.space.lengths(rows.points.take(links.rows, axis=1), centers, links.targets)
        earlier, excess = excess, np.maximum(lengths - radius, 0).sum()
        if not 0 < excess < 0.93 * earlier:
            break
    return Start(centers, hints=(links.rows, links.targets)), float(lengths.max())
