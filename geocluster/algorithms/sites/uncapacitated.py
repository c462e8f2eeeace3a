"""Solve a problem in which every row uses its cheapest open site.

If the links are too many to hold, a summary of the rows gives a first plan and multipliers. A pass over all
the pairs then gives a bound and each site's profit, and the work goes on with the most profitable sites.
"""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.sites.model import SiteModel
from geocluster.algorithms.sites.problem import Incumbent, SiteEffort, SiteProblem, Solution
from geocluster.algorithms.sites.proof import TOLERANCE, Proof
from geocluster.algorithms.sites.relaxation import first_status, relax, scan_profits
from geocluster.algorithms.solvers.interchange import Choice, Interchange
from geocluster.arrays import Floats, Ints

_MOST_SUMMARY_ROWS, _SUMMARY_ROWS_PER_SITE = 6000, 12


def solve_uncapacitated(problem: SiteProblem, start: Ints, effort: SiteEffort) -> Solution:
    """Find the best plan that `effort` allows. It is no worse than `start`, which may have under k sites."""
    best, sites = Incumbent(problem), problem.filled(start)
    best.offer(sites)
    if len(sites) in (problem.n_fixed, len(problem.sites)):
        return Solution(best.plan, best.value, sites)
    if effort.any_plan and best.plan:
        return Solution(best.plan, -np.inf, problem.sites)
    if problem.costs.count_links(problem.rows, problem.sites, problem.reach).sum() <= effort.held_links:
        return _solve_model(SiteModel.build(problem, problem.sites), best, sites, effort, None)
    return _solve_in_rounds(problem, best, sites, effort)


def _solve_model(
    model: SiteModel, best: Incumbent, start: Ints, effort: SiteEffort, multipliers: Floats | None
) -> Solution:
    problem = model.problem
    interchange = Interchange(model.lists, model.finite_penalties(), problem.n_fixed, problem.rng)
    leaders: list[Choice] = []

    def offer(choice: Choice) -> None:
        if not leaders or choice.cost < leaders[-1].cost * (1 - TOLERANCE):
            leaders.append(choice)
            best.offer(model.sites[choice.sites])

    def improve(chosen: Ints) -> None:
        if interchange.work <= 2 * effort.search_work + effort.branching_work / 4:
            offer(interchange.descend(chosen))

    def search() -> None:
        offer(interchange.search([leaders[-1].sites], effort.search_work, effort.patience, problem.tick)[0])

    improve(np.searchsorted(model.sites, start))
    return Proof(model, best, improve, effort).run(multipliers, search)


def _solve_in_rounds(problem: SiteProblem, best: Incumbent, sites: Ints, effort: SiteEffort) -> Solution:
    multipliers = None
    size = min(_MOST_SUMMARY_ROWS, effort.held_links // min(len(problem.sites), int(effort.held_links**0.5)))
    size = max(size - size // 10, _SUMMARY_ROWS_PER_SITE * len(sites))
    if size < 0.7 * max(len(problem.rows), len(problem.sites)):
        summary, groups = problem.summary(size, sites)
        if len(summary.rows) * len(summary.sites) < 0.7 * len(problem.rows) * len(problem.sites):
            coarse = solve_uncapacitated(summary, sites, effort.without_branching())
            if coarse.plan is not None and coarse.multipliers is not None:
                best.offer(coarse.plan.sites)
                sites, multipliers = coarse.plan.sites, problem.spread(coarse.multipliers, groups)

    bound, promise = -np.inf if problem.allowance else 0.0, np.zeros(len(problem.sites))
    for n_done in range(effort.n_rounds + 1):
        problem.tick()
        if multipliers is not None:
            profits = scan_profits(problem, multipliers)
            relaxed = relax(problem, multipliers, profits, first_status(problem, len(profits)))
            kept = relaxed.chosen | (relaxed.reversal_bounds() <= best.value + TOLERANCE * abs(best.value))
            kept |= np.isin(problem.sites, best.plan.sites if best.plan else sites)
            bound, promise = max(bound, relaxed.bound), np.maximum(promise, profits)[kept]
            problem = replace(problem, sites=problem.sites[kept])
        if n_done == effort.n_rounds or bound >= best.value - TOLERANCE * abs(best.value):
            break
        sites = best.plan.sites if best.plan else sites
        core, horizon = _choose_core(problem, sites, promise, effort.held_links)
        is_complete, before = len(core) == len(problem.sites), best.value
        share = effort.share(0.5) if is_complete else effort.share(0.5).without_branching()
        outcome = _solve_model(SiteModel.build(problem, core, horizon), best, sites, share, multipliers)
        multipliers = outcome.multipliers
        if is_complete:
            bound = max(bound, outcome.bound)
            if bound >= best.value or best.value == before:
                break
    return Solution(best.plan, min(bound, best.value), problem.sites, multipliers)


def _choose_core(problem: SiteProblem, sites: Ints, promise: Floats, n_links: int) -> tuple[Ints, Floats]:
    """Choose `sites` and the most promising others, and how far each row's list goes, for about `n_links`."""
    horizons = problem.costs.ranked(problem.rows, sites, problem.reach, 4)[1] * (1 + 3 * problem.costs.error)
    for horizon in (horizons[:, 3], horizons[:, 1]):
        reach = np.where(problem.weights > 0, np.minimum(horizon, problem.reach), problem.reach)
        counts = problem.costs.count_links(problem.rows, problem.sites, reach)
        if counts.sum() <= n_links:
            return problem.sites, horizon
    order = np.lexsort((problem.rng.random(len(promise)), -promise))
    n_kept = max(int(np.searchsorted(counts[order].cumsum(), n_links)), 2 * len(sites))
    return np.union1d(sites, problem.sites[order[:n_kept]]), horizon
