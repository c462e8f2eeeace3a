"""What one more site would gain where sites have capacities, so that the rows must be shared out anew."""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.sites.margins import Margins, objective
from geocluster.algorithms.sites.problem import SiteEffort, SitePlan, SiteProblem
from geocluster.algorithms.sites.relaxation import scan_capacitated_profits
from geocluster.algorithms.sites.sharing import Sharing

_MOST_TRIED, _ROWS_TRIED = 8, 20_000  # A large problem tries fewer candidates, and at least one.


def relief(problem: SiteProblem, bounds: Bounds, goal: str, plan: SitePlan, effort: SiteEffort) -> Margins:
    """The best site to add for travel or coverage, among those that gain most by taking rows for themselves.

    There is none if no candidate helps within the bounds.
    """
    served, weights = plan.labels >= 0, problem.weights
    if goal == "coverage":
        problem, offers = replace(problem, weights=0 * weights, penalties=weights), weights * ~served
        offers = offers + 1e-3 * weights  # A site among rows that are served can free others' room.
    else:
        problem, offers = problem.only(np.flatnonzero(served)), weights[served] * plan.costs[served]
        bounds, weights = problem.bounds or bounds, problem.weights
    profits = scan_capacitated_profits(problem, bounds, offers, effort.held_links)
    ranked = problem.sites[np.argsort(-profits, kind="stable")]
    tried = ranked[~np.isin(ranked, plan.sites)][: np.clip(_ROWS_TRIED // len(offers), 1, _MOST_TRIED)]
    sharings = [(Sharing(problem, bounds, np.union1d(plan.sites, site)), site) for site in tried]
    before = problem.plan(plan.sites, plan.labels if goal == "coverage" else plan.labels[served]).value
    for sharing, site in sorted(sharings, key=lambda pair: pair[0].score)[:2]:
        labels = sharing.whole(n_attempts=1)
        if labels is not None and (new := problem.plan(sharing.sites, labels)).value < before:
            values = [site], [objective(goal, weights, new.costs)], [weights[labels >= 0].sum()]
            return Margins(*map(np.array, values))
    return Margins(tried[:0], offers[:0], offers[:0])
