"""Reduce each goal to one or more problems, and break its ties by travel.

Coverage is the maximal covering problem (Church and ReVelle), and the farthest trip the p-center problem.
Each function takes the problem of least travel in which every row must be served.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.sites.capacitated import has_room, solve_capacitated
from geocluster.algorithms.sites.covering import Coverer
from geocluster.algorithms.sites.problem import Incumbent, SiteEffort, SitePlan, SiteProblem, Solution
from geocluster.algorithms.sites.uncapacitated import solve_uncapacitated
from geocluster.arrays import Floats, Ints

_NO_SITES = np.zeros(0, dtype=np.int64)
_MOST_RADII, _MOST_UNDECIDED = 80, 5  # Bisection ends after this many radii, or failures without a proof.
_BOUND_RADII = 5  # This many more radii then serve to raise the bound.
_WEIGHTLESS_WORTH = 1e-4  # All the rows of weight 0 together are worth this share of the lightest other.


class GoalResult(NamedTuple):
    """The best plan found, and a proven bound on its goal. An infinite bound shows that there is no plan."""

    plan: SitePlan | None
    bound: float


def solve(
    problem: SiteProblem, effort: SiteEffort, start: SitePlan | None = None, sites: Ints = _NO_SITES
) -> Solution:
    """Solve `problem` from a plan for the same rows, or from some good `sites`."""
    sites = sites if start is None else start.sites
    if problem.bounds is None:
        return solve_uncapacitated(problem, sites, effort)
    best = Incumbent(problem)
    if start is not None:
        best.offer(start.sites, start.labels)
    return solve_capacitated(problem, problem.bounds, best, sites, effort)


def any_plan(
    problem: SiteProblem, coverer: Coverer, effort: SiteEffort, radius: float = np.inf
) -> GoalResult:
    """Look for a plan that keeps to the rules, in which no row goes farther than `radius`."""
    k, sites, problem = problem.k or 0, _NO_SITES, problem.within(radius)
    if not problem.allowance:
        found, n_needed = coverer.cover(k, radius)
        if found is None:
            return GoalResult(None, np.inf if n_needed > k else 0)
        if problem.bounds is None:
            return GoalResult(problem.plan(problem.filled(found)), 0)
        sites = found
    outcome = solve(problem, effort._replace(any_plan=True), sites=sites)
    return GoalResult(outcome.plan, outcome.bound)


def fewest_sites(problem: SiteProblem, effort: SiteEffort) -> GoalResult:
    """Serve every row from as few sites as can be."""
    coverer, n_sites = Coverer(problem, effort), len(problem.sites)
    sites, bound = coverer.cover(n_sites)
    if sites is None:
        return GoalResult(None, np.inf)
    least = max(problem.n_fixed, 1)
    while problem.bounds and least <= n_sites and not has_room(problem, problem.bounds, least):
        least += 1
    while len(sites) > least:
        fewer, bound = coverer.cover(len(sites) - 1)
        if fewer is None:
            # A search that ran out of work has no bound of its own.
            least = max(least, int(bound or coverer.least_needed()))
            break
        sites = fewer
    if problem.bounds is None:
        return GoalResult(replace(problem, k=len(sites)).plan(sites), least)
    k, n_undecided = max(least, len(sites)), 0
    while k <= n_sites:
        outcome = solve(replace(problem, k=k), effort.share(0.5)._replace(any_plan=True), sites=sites)
        if outcome.plan is not None:
            return GoalResult(outcome.plan, least)
        least += k == least and outcome.bound == np.inf
        n_undecided += outcome.bound < np.inf
        k = max(k + 1, min(n_sites, k + 2**n_undecided // 4))
    return GoalResult(None, np.inf if least > n_sites else least)


def most_served(
    problem: SiteProblem, worth: Floats, effort: SiteEffort, sites: Ints
) -> tuple[SiteProblem, Solution]:
    """Leave out the least `worth`. Also return the problem of least travel among the ties."""
    outcome = _solve_covering(replace(problem, weights=np.zeros(len(worth)), penalties=worth), effort, sites)
    if (plan := outcome.plan) is None:
        return problem, outcome
    problem = replace(problem, sites=np.union1d(outcome.possible, plan.sites))
    # A row that none of the remaining sites reaches is lost in every tie, so it needs no penalty.
    lost = plan.labels < 0
    lost[lost] = problem.costs.ranked(problem.rows[lost], problem.sites, problem.reach[lost], 1)[0][:, 0] >= 0
    worth = np.where(lost | (plan.labels >= 0), worth, 0)
    if not (allowance := float(worth[lost].sum())):
        return replace(problem, penalties=np.where(worth > 0, np.inf, 0)), outcome
    served = plan.labels >= 0
    travel = float((problem.weights[served] * plan.costs[served]).sum()) or 1.0
    # Leaving out a light row must outweigh travel, but not so far that travel is lost in rounding.
    least_worth: float = max(worth[worth > 0].min(), 1e-4 * allowance)
    penalties = worth * (4 * travel / least_worth)
    return replace(problem, penalties=penalties, allowance=float(penalties[lost].sum())), outcome


def _solve_covering(problem: SiteProblem, effort: SiteEffort, sites: Ints) -> Solution:
    """Solve a problem in which travel is free, so that rows with the same sites in reach count as one."""
    if problem.bounds:
        return solve(problem, effort, sites=sites)
    typical, groups = problem.costs.reaching_alike(problem.rows, problem.sites, problem.reach)
    merged = replace(problem.only(typical), penalties=np.bincount(groups, problem.penalties).astype(float))
    found = solve(merged, effort, sites=sites)
    return Solution(found.plan and problem.plan(found.plan.sites), found.bound, found.possible)


def with_weightless(weights: Floats) -> Floats:
    """Give rows of weight 0 a worth that only breaks ties."""
    lightest = weights.min(where=weights > 0, initial=weights.max()) or 1.0
    return np.where(weights > 0, weights, _WEIGHTLESS_WORTH * lightest / ((weights == 0).sum() or 1))


def most_coverage(problem: SiteProblem, radius: float, effort: SiteEffort, sites: Ints) -> GoalResult:
    """Serve the most weight within `radius`."""
    n_rows, worth, covering = len(problem.rows), problem.weights, problem.within(radius)
    if problem.reach.min() < np.inf:
        # Each row gets a copy that has no weight and takes no room, but must be within its old reach.
        covering = problem.only(np.tile(np.arange(n_rows), 2))
        covering.reach[:n_rows], covering.weights[n_rows:] = problem.within(radius).reach, 0
        if covering.bounds:
            covering.bounds.amounts[:, n_rows:] = 0
        worth = np.append(worth, np.full(n_rows, np.inf))
    ties, first = most_served(covering, worth, effort, sites)
    if first.plan is None:
        return GoalResult(None, first.bound)
    plan = solve(ties, effort.for_ties(), first.plan).plan or first.plan
    covered = problem.weights[first.plan.labels[:n_rows] >= 0].sum()
    bound = covered + (first.plan.value - max(first.bound, 0))
    return GoalResult(plan._replace(labels=plan.labels[:n_rows]), bound)


def least_farthest(problem: SiteProblem, coverer: Coverer, effort: SiteEffort, plan: SitePlan) -> GoalResult:
    """Bisect on the radius, starting from `plan`."""

    def farthest(plan: SitePlan) -> float:
        return float(plan.costs.max(where=plan.labels >= 0, initial=0))

    # No plan keeps within `bound`, and none was found within any of the `undecided` radii.
    undecided: list[float] = []
    bound, step, to_the_top = 0.0, effort.share(0.125), False
    for _ in range(_MOST_RADII):
        top, floor = farthest(plan), max([bound, *undecided])
        just_below = float(np.nextafter(top, 0))
        if floor >= just_below or len(undecided) >= _MOST_UNDECIDED:
            break
        radius = just_below if to_the_top else min((floor + top) / 2, just_below)
        found = any_plan(problem, coverer, step, radius)
        to_the_top = found.plan is None and found.bound == np.inf
        if found.plan is not None:
            plan = found.plan
        elif to_the_top:
            bound = radius
        else:
            undecided.append(radius)
    # By now more rows are critical, so a radius that was undecided may be proven too short.
    ceiling = farthest(plan)
    for _ in range(_BOUND_RADII if undecided else 0):
        found = any_plan(problem, coverer, step, radius := (bound + ceiling) / 2)
        bound, ceiling = (
            (radius, ceiling) if found.plan is None and found.bound == np.inf else (bound, radius)
        )
        plan = found.plan or plan
    top = farthest(plan)
    plan = solve(problem.within(top), effort.for_ties(), plan).plan or plan
    return GoalResult(plan, min(float(np.nextafter(bound, np.inf)), top) if bound else 0.0)
