"""A whole site selection: solve for the goal, check the plan against its limits, and say how good it is."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.limits.rules import Impossible, NotFound
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.sites import goals, margins
from geocluster.algorithms.sites.covering import Coverer
from geocluster.algorithms.sites.problem import EFFORTS, SiteEffort, SitePlan, SiteProblem
from geocluster.algorithms.sites.relief import relief
from geocluster.algorithms.sites.request import SiteRequest
from geocluster.algorithms.sites.sharing import move_closer
from geocluster.errors import rows_from
from geocluster.methods.sites import SitesMethod

_N_ADDITIONS = 10
_PROVEN = 1e-9  # A smaller gap is rounding.


def fit(method: SitesMethod, sample: Sample) -> Fit:
    """Choose sites for the goal, and give the objective, a proven bound on it, and their gap."""
    request, effort = SiteRequest.read(method, sample), EFFORTS[method.effort]
    problem, start, fewest = request.problem, None, None
    if problem.k is None:
        _check_contents(request)
        fewest = goals.fewest_sites(problem, effort)
        start = fewest.plan or _give_up(request, fewest.bound)
        problem = replace(problem, k=len(start.sites))
    solver = _cover if request.goal == "coverage" else _serve
    plan, bound, reach_gap = solver(request, problem, effort, start)

    problem = problem.within(request.radius)
    plan = _checked(request, problem, plan)
    columns: dict[str, np.ndarray] = {}
    if method.contiguous or (method.uses_adjacency() and sample.rows.footprints.tell_neighbours):
        from geocluster.algorithms.sites.zones import join_zones  # It loads much of SciPy.

        plan, columns["pieces"] = join_zones(
            method, sample, request, replace(problem, penalties=0 * problem.weights), plan
        )
    unit = 1.0 if request.goal == "farthest" else sample.weight_unit
    value = margins.objective(request.goal, problem.weights, plan.costs)
    value, bound, gap = (
        _quality(len(plan.sites), fewest.bound) if fewest else _quality(value * unit, bound * unit)
    )
    additions = None
    if not (method.balanced or columns or (problem.bounds and request.goal == "farthest")):
        additions = _additions(problem, request.goal, plan, effort, unit, sample.weight_unit)

    labels, costs = np.full(len(sample.weights), -1), np.full(len(sample.weights), np.inf)
    labels[problem.rows], costs[problem.rows] = plan.labels, plan.costs
    # A saved model shouldn't hold the matrix.
    space = sample.space.builtin if sample.space.tabulated else sample.space
    return Fit(
        space,
        labels,
        request.site_points[:, plan.sites],
        center_rows=np.maximum(plan.sites - problem.n_fixed, -1),
        row_columns={"dist": np.where(labels < 0, np.nan, costs)} if method.by_table else {},
        cluster_columns=columns | request.limits.of_clusters(plan.sites).utilization(labels, len(plan.sites)),
        objective=value,
        bound=bound,
        gap=max(gap, reach_gap),
        additions=additions,
        details={"costs": costs},
    )


def _cover(
    request: SiteRequest, problem: SiteProblem, effort: SiteEffort, start: SitePlan | None
) -> tuple[SitePlan, float, float]:
    """Solve for coverage. Return the plan, a bound on the weight covered, and no doubt about reach."""
    sites = None if start is None else start.sites
    if sites is None:
        sites, n_needed = problem.sites[:0], 0.0
        if request.limits.radius < np.inf:
            sites, n_needed = Coverer(problem, effort).cover(problem.k or 0)
        if sites is None:
            _give_up(request, np.inf if n_needed > (problem.k or 0) else 0)
    found = goals.most_coverage(problem, request.radius, effort, sites)
    return found.plan or _give_up(request, found.bound), found.bound, 0.0


def _serve(
    request: SiteRequest, problem: SiteProblem, effort: SiteEffort, start: SitePlan | None
) -> tuple[SitePlan, float, float]:
    """Solve for travel or the farthest trip. Return the plan, its bound, and the gap in weight reached."""
    has_radius, reach_gap = request.limits.radius < np.inf, 0.0
    if request.goal == "travel" and not (has_radius or problem.bounds):
        problem, start = problem.only(np.flatnonzero(problem.weights)), None
    coverer = Coverer(problem, effort.share(0.25))
    if start is None:
        sites, n_needed = coverer.cover(problem.k or 0)
        if sites is not None:
            _check_contents(replace(request, problem=problem))
        elif has_radius:
            _give_up(request, np.inf if n_needed > (problem.k or 0) else 0)
        else:  # Routes are missing, and k sites can't reach everyone.
            worth = goals.with_weightless(problem.weights)
            ties, most = goals.most_served(replace(problem, bounds=None), worth, effort, problem.sites[:0])
            plan = most.plan or _give_up(request, 0)
            reach_gap = _quality(worth.sum() - plan.value, worth.sum() - max(most.bound, 0))[2]
            problem, sites = replace(ties, bounds=problem.bounds), plan.sites
            coverer = Coverer(problem.only(np.flatnonzero(problem.penalties)), effort.share(0.25))
    else:
        sites = start.sites
    if request.goal == "travel":
        found = goals.solve(problem, effort if request.problem.k else effort.for_ties(), start, sites)
        return found.plan or _give_up(request, found.bound), max(found.bound, 0), reach_gap
    if start is None:
        found = goals.solve(problem, effort._replace(any_plan=True), None, sites)
        start = found.plan or _give_up(request, found.bound)
    least = goals.least_farthest(problem, coverer, effort, start)
    return least.plan or start, least.bound, reach_gap


def _check_contents(request: SiteRequest) -> None:
    """Refuse what counting rules out, where every row of the problem must be served."""
    problem = request.problem
    rows = np.sort(problem.rows)
    limits = request.limits.of_rows(rows)
    with rows_from(rows):
        limits.fewest_clusters()
    for each in limits.resources if problem.k and problem.bounds else ():
        if reason := each.why_impossible(problem.k or 0, limits.min_size):
            raise Impossible.because(reason)


def _give_up(request: SiteRequest, bound: float) -> NoReturn:
    """Say why there is no plan. An infinite `bound` proves that there can be none."""
    request.refuse_distant_rows()
    problem, limits = request.problem, request.limits
    rules = [f"the {limits.radius_option}"] * (limits.radius < np.inf)
    rules += ["the limits on what a site holds"] * (problem.bounds is not None)
    count = "the sites" if problem.k is None else f"{problem.k:,} site{'' if problem.k == 1 else 's'}"
    if bound < np.inf:
        raise NotFound.because(f"no choice of {count} that was tried keeps to {' and '.join(rules)}")
    remedy = "Loosen a limit, or add candidates." if problem.k is None else "Loosen a limit, or change k."
    raise Impossible.because(f"no choice of {count} keeps to {' and '.join(rules)}. {remedy}")


def _checked(request: SiteRequest, problem: SiteProblem, plan: SitePlan) -> SitePlan:
    """Label all the rows, and measure the plan anew against the limits."""
    problem, labels = replace(problem, penalties=np.zeros(len(problem.rows))), None
    if problem.bounds:
        labels = move_closer(problem, problem.bounds, problem.plan(plan.sites, plan.labels))
    plan = problem.plan(plan.sites, labels)
    within_radius = request.limits.radius == np.inf or (
        request.problem.costs.ranked(problem.rows, plan.sites, request.problem.reach, 1)[0].min() >= 0
        and (request.goal == "coverage" or plan.labels.min() >= 0)
    )
    if plan.value == np.inf or not within_radius:
        raise NotFound.because("the best plan breaks a limit by rounding")
    return plan


def _quality(objective: float, bound: float) -> tuple[float, float, float]:
    """Return the objective, the bound and their gap."""
    gap = abs(objective - bound) / (max(objective, bound) or 1)
    return (objective, objective, 0.0) if gap <= _PROVEN else (objective, bound, float(gap))


def _additions(
    problem: SiteProblem, goal: str, plan: SitePlan, effort: SiteEffort, unit: float, weight_unit: float
) -> dict[str, Any]:
    """Tabulate the best sites to add. A gain is a change in the goal's measure."""
    value, sign = margins.objective(goal, problem.weights, plan.costs), 1 if goal == "coverage" else -1
    if problem.bounds:
        added = relief(problem, problem.bounds, goal, plan, effort)
    else:
        added = margins.additions(problem, goal, plan.sites, plan.costs, _N_ADDITIONS)
    return {
        "candidate": added.sites - problem.n_fixed,
        "objective": added.objectives * unit,
        "gain": sign * np.diff(added.objectives, prepend=value) * unit + 0.0,
        "weight_served": added.served * weight_unit,
    }
