"""The one problem that every goal is reduced to, a p-median problem with penalties, and its solutions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from geocluster.algorithms.assignment.bounds import SUM_ROUNDING, Bounds
from geocluster.algorithms.sites.costs import SiteCosts
from geocluster.arrays import Floats, Ints


class SiteEffort(NamedTuple):
    """How hard to work. Work is counted in links read, and not in seconds, so that results repeat."""

    search_work: float
    patience: int  # The search ends after this many trials with no gain.
    ascent_work: float
    branching_work: float
    program_links: int  # An integer program is tried only if no more links than this are left.
    program_nodes: int
    held_links: int  # About this many links may be in memory at once.
    n_rounds: int  # Where not all links can be held, they are chosen anew this many times.
    any_plan: bool = False  # The first plan that keeps to the rules will do.

    def share(self, part: float) -> Self:
        """The effort for one of several steps."""
        return self._replace(
            search_work=part * self.search_work,
            patience=int(part * self.patience),
            ascent_work=part * self.ascent_work,
            branching_work=part * self.branching_work,
            program_links=int(part**0.5 * self.program_links),
            program_nodes=int(part * self.program_nodes),
        )

    def for_ties(self) -> Self:
        """The effort for lowering travel once the goal itself is settled."""
        return self.share(0.3)._replace(n_rounds=max(1, self.n_rounds // 3))

    def without_branching(self) -> Self:
        """The effort for a problem whose multipliers are wanted, but whose proof would be of no use."""
        return self._replace(branching_work=0, program_links=0)


EFFORTS = {
    "none": SiteEffort(0, 0, 2e8, 0, 0, 0, 5_000_000, 1),
    "normal": SiteEffort(4e8, 60, 1.5e9, 1.5e9, 12_000, 200, 5_000_000, 3),
    "high": SiteEffort(4e9, 600, 1e10, 6e10, 200_000, 20_000, 20_000_000, 8),
}


class SitePlan(NamedTuple):
    """Open sites, the fixed ones first, and who uses them. The value is infinite if a rule is broken."""

    sites: Ints
    labels: Ints  # Each row has a position in `sites`, or -1.
    costs: Floats  # A row with no site has an infinite cost.
    value: float


@dataclass(frozen=True, eq=False)
class SiteProblem:
    """Open k of the `sites`, for the least Σ weight·cost of the rows served plus the penalties of the others.

    With no k, each open site costs 1. With an `allowance`, the penalties paid may not exceed it, and it is
    taken off the value. Coverage is the case with no weights, and travel the one with infinite penalties.
    """

    costs: SiteCosts
    rows: Ints
    sites: Ints  # These are in rising order, and begin with the fixed ones.
    n_fixed: int
    k: int | None
    weights: Floats
    penalties: Floats
    reach: Floats  # A row can't use a site that costs more.
    bounds: Bounds | None  # These limit what each open site holds.
    rng: np.random.Generator
    tick: Callable[[], object]
    allowance: float | None = None

    def only(self, rows: Ints) -> Self:
        """The problem of the rows at these positions."""
        return replace(
            self,
            rows=self.rows[rows],
            weights=self.weights[rows],
            penalties=self.penalties[rows],
            reach=self.reach[rows],
            bounds=self.bounds and self.bounds.of(rows),
        )

    def within(self, radius: float) -> Self:
        """The same problem, where no row may go farther than `radius`."""
        return replace(self, reach=np.minimum(self.reach, radius))

    def plan(self, sites: Ints, labels: Ints | None = None) -> SitePlan:
        """Work out exactly what `sites` achieve. With no `labels`, each row uses its cheapest."""
        if labels is None:
            sites = np.sort(sites)
            labels, costs = self.costs.nearest(self.rows, sites, self.reach)
        else:
            costs = np.full(len(labels), np.inf)
            costs[labels >= 0] = self.costs.exact(self.rows[labels >= 0], sites[labels[labels >= 0]])
        served = labels >= 0
        paid = self.penalties[~served].sum()
        if self.allowance is not None:
            paid -= self.allowance
            paid = 0 if abs(paid) <= SUM_ROUNDING * self.allowance else np.inf if paid > 0 else paid
        if (costs > self.reach)[served].any() or (
            self.bounds and not self.bounds.of(clusters=sites).allow(labels)
        ):
            paid = np.inf
        travel = (self.weights[served] * costs[served]).sum()
        return SitePlan(sites, labels, costs, float(travel + paid + (len(sites) if self.k is None else 0)))

    def filled(self, sites: Ints) -> Ints:
        """Add to `sites`, and the fixed ones, until there are k. The new ones lie near costly rows."""
        sites = np.union1d(self.sites[: self.n_fixed], sites)
        for _ in range(3):
            if (n_missing := (self.k or 0) - len(sites)) <= 0:
                return sites
            costs = self.costs.ranked(self.rows, sites, self.reach, 1)[1][:, 0]
            costs = np.minimum(costs, 2 * costs.max(where=costs < np.inf, initial=0) or 1)
            urgency = self.importance() * costs / self.rng.exponential(size=len(costs))
            needy = np.sort(np.argsort(-urgency)[: max(n_missing // 2, 1)])
            closed = np.setdiff1d(self.sites, sites)
            found = self.costs.ranked(self.rows[needy], closed, self.reach[needy], 1)[0]
            sites = np.union1d(sites, closed[found[found >= 0]])
        closed = np.setdiff1d(self.sites, sites)
        return np.union1d(sites, self.rng.permutation(closed)[: (self.k or 0) - len(sites)])

    def importance(self) -> Floats:
        """A positive number for each row, in proportion to its part in the value."""
        shares = self.weights if self.weights.any() else np.where(self.penalties < np.inf, self.penalties, 0)
        return np.maximum(shares, 1e-9 * shares.mean() or 1)

    def spread(self, multipliers: Floats, groups: Ints) -> Floats:
        """Share the multipliers of a summary's groups among their rows."""
        shares = self.importance()
        return np.clip(shares * (multipliers / np.bincount(groups, shares))[groups], 0, self.penalties)

    def summary(self, size: int, sites: Ints) -> tuple[Self, Ints]:
        """Keep about `size` groups of rows, and as many sites, with `sites`. Return each row's group too."""
        typical = groups = np.arange(len(self.rows))
        if len(self.rows) > size:
            typical, groups = self.costs.groups(self.rows, self.importance(), self.sites, size)
        summary, bounds = self.only(typical), self.bounds
        if len(self.sites) > size:
            found = self.costs.ranked(summary.rows, self.sites, summary.reach, 1)[0]
            summary = replace(summary, sites=np.union1d(sites, self.sites[found[found >= 0]]))
        if bounds:
            bounds = bounds._replace(amounts=bounds.loads(groups, len(typical)))
        weights, penalties = (
            np.bincount(groups, each).astype(float) for each in (self.weights, self.penalties)
        )
        return replace(summary, weights=weights, penalties=penalties, bounds=bounds, allowance=None), groups


class Incumbent:
    """The best plan so far. Only a plan whose value is below `value` is taken."""

    def __init__(self, problem: SiteProblem, value: float = np.inf) -> None:
        self.problem, self.value = problem, value
        self.plan: SitePlan | None = None

    def offer(self, sites: Ints, labels: Ints | None = None) -> None:
        """Keep this plan if it is the best."""
        if labels is None and self.plan and np.array_equal(np.sort(sites), self.plan.sites):
            return
        plan = self.problem.plan(sites, labels)
        if plan.value < self.value:
            self.plan, self.value = plan, plan.value


class Solution(NamedTuple):
    """The best plan found, and a proven bound on the value. An infinite bound shows that there is no plan."""

    plan: SitePlan | None
    bound: float
    possible: Ints  # No plan as good as this one opens any other site.
    multipliers: Floats | None = None
