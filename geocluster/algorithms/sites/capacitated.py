"""Solve a problem whose sites have capacities or floors, so that a row may have to pass its cheapest.

The search alternates between sharing out the rows and moving each site to the best candidate for its rows,
as in Cooper's location-allocation. Rows may be split while sites are compared, and are made whole only for
sites that could be the best.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.sites.model import SiteModel
from geocluster.algorithms.sites.problem import Incumbent, SiteEffort, SiteProblem, Solution
from geocluster.algorithms.sites.proof import TOLERANCE, Proof
from geocluster.algorithms.sites.relaxation import first_status, relax, scan_capacitated_profits
from geocluster.algorithms.sites.sharing import Sharing
from geocluster.algorithms.sites.uncapacitated import solve_uncapacitated
from geocluster.arrays import Floats, Ints

# With more rows than the first number, the search runs on a summary, whose size the others give.
_MOST_SEARCH_ROWS, _SUMMARY_ROWS, _SUMMARY_ROWS_PER_SITE = 6000, 2000, 8
_WORK_FACTOR, _PATIENCE_FACTOR = 6, 8  # The search gets this many times the effort of one without limits.
_SLACK = 0.01  # The search may wander to sites that cost this share more than the best.


def solve_capacitated(
    problem: SiteProblem, bounds: Bounds, best: Incumbent, start: Ints, effort: SiteEffort
) -> Solution:
    """Improve on `best` as far as `effort` allows. `start` is a few sites that are known to be good."""
    if not has_room(problem, bounds, problem.k or 0):
        return Solution(None, np.inf, problem.sites)
    free = solve_uncapacitated(replace(problem, bounds=None), start, effort.share(0.5))
    if free.plan is not None:
        best.offer(free.plan.sites, free.plan.labels)
    if free.bound >= best.value or (effort.any_plan and best.plan):
        return Solution(best.plan, free.bound, problem.sites)
    starts = [plan.sites for plan in (free.plan, best.plan) if plan] or [problem.filled(start)]

    n_rows, n_sites, size = len(problem.rows), len(problem.sites), _SUMMARY_ROWS_PER_SITE * len(starts[0])
    if n_rows <= max(_MOST_SEARCH_ROWS, size) and n_rows * n_sites <= max(effort.held_links, size**2):
        search = _SiteSearch(problem, bounds, best, effort)
        search.run(starts, 0.5)
        if effort.any_plan and best.plan:
            return Solution(best.plan, free.bound, problem.sites)
        outcome = Proof(search.model, best, search.improve, effort).run(search=lambda: search.run([], 0.5))
        return outcome._replace(bound=max(free.bound, outcome.bound))

    summary, groups = problem.summary(max(_SUMMARY_ROWS, size), np.concatenate(starts))
    search = _SiteSearch(summary, summary.bounds or bounds, None, effort)
    for sites in [search.run(starts, 1), *starts]:
        _make_whole(Sharing(problem, bounds, sites), bounds, best, insist=True)
        if best.plan is not None:
            break
    if best.plan is None or effort.any_plan:
        return Solution(best.plan, free.bound, problem.sites)
    # The summary's multipliers suit the rows too, though its own bound says nothing about them.
    coarse = Proof(search.model, Incumbent(summary, search.leader_cost), lambda _: None, effort.share(2))
    offers = search.leader.offers() if search.leader and search.leader_cost < np.inf else None
    multipliers = problem.spread(coarse.ascend(offers).multipliers, groups)
    profits = scan_capacitated_profits(problem, bounds, multipliers, effort.held_links)
    bound = relax(problem, multipliers, profits, first_status(problem, len(profits))).bound
    return Solution(best.plan, min(max(free.bound, bound), best.value), problem.sites)


def has_room(problem: SiteProblem, bounds: Bounds, k: int) -> bool:
    """Say whether the k roomiest sites could hold the rows that must be served, and the rows fill k sites."""
    amounts, low, high, _ = bounds.of(clusters=problem.sites).binding()
    n_fixed = problem.n_fixed
    room = high[:, :n_fixed].sum(axis=1) - np.sort(-high[:, n_fixed:])[:, : k - n_fixed].sum(axis=1)
    needed, margin = amounts[:, problem.penalties == np.inf].sum(axis=1), 1 + TOLERANCE
    return bool(
        (needed <= room * margin).all() and (k * low.min(axis=1) <= amounts.sum(axis=1) * margin).all()
    )


def _make_whole(split: Sharing, bounds: Bounds, best: Incumbent, insist: bool) -> Ints | None:
    """Offer whole rows for these sites. To `insist` is to try much harder if that fails."""
    labels = split.whole(n_attempts=1)
    if labels is None and insist and not split.score.missed:
        labels = Sharing(split.problem, bounds, split.sites, 4 * split.width).whole(n_attempts=4)
    if labels is not None:
        best.offer(split.sites, labels)
    return labels


class _SiteSearch:
    """An iterated local search over sites. With no `best` to offer plans to, rows stay split."""

    def __init__(
        self, problem: SiteProblem, bounds: Bounds, best: Incumbent | None, effort: SiteEffort
    ) -> None:
        self.problem, self.bounds, self.best, self.effort = problem, bounds, best, effort
        self.model = SiteModel.build(problem, problem.sites)
        lists, self.work = self.model.lists, 0
        self.table = np.repeat(self.model.finite_penalties()[:, None], lists.n_targets, axis=1)
        self.table[lists.rows, lists.targets] = lists.costs
        self.leader: Sharing | None = None
        self.seen: set[bytes] = set()

    def run(self, starts: list[Ints], share: float) -> Ints:
        """Search from `starts`, and from the best sites so far, which are returned."""
        problem, effort = self.problem, self.effort
        current = min(
            [*map(self._descend, starts), *filter(None, [self.leader])], key=lambda split: split.score
        )
        limit, n_idle = self.work + share * _WORK_FACTOR * effort.search_work, 0
        n_choices = (len(current.sites) - problem.n_fixed) * (len(problem.sites) - len(current.sites))
        patience = min(share * _PATIENCE_FACTOR * effort.patience, 2 * n_choices)
        while (
            self.work < limit and n_idle < patience and not (effort.any_plan and self.best and self.best.plan)
        ):
            problem.tick()
            before = self._record()
            trial = self._descend(self._perturbed(current))
            shortfall, cost = (self.leader or trial).score
            # Whole rows cost more than split ones, so sites that beat the best plan when split are kept.
            cost = self.best.value if self.best and self.best.plan else cost
            if trial.score <= max(
                current.score, (shortfall, cost + _SLACK * problem.rng.random() * abs(cost))
            ):
                current = trial
            n_idle = 0 if self._record() != before else n_idle + 1
        leader = self.leader or current
        if self.best and not self.best.plan:
            _make_whole(leader, self.bounds, self.best, insist=True)
        return leader.sites

    @property
    def leader_cost(self) -> float:
        """The least cost so far with split rows."""
        return np.inf if self.leader is None or self.leader.score.missed else self.leader.score.cost

    def improve(self, chosen: Ints) -> None:
        """Descend from the sites at these positions."""
        self._descend(self.problem.sites[chosen])

    def _record(self) -> tuple:
        return self.leader and self.leader.score, self.best and self.best.value

    def _split(self, sites: Ints) -> Sharing:
        split = Sharing(self.problem, self.bounds, np.sort(sites))
        self.work += split.work
        return split

    def _descend(self, sites: Ints) -> Sharing:
        path = [split := self._split(sites)]
        while (moved := self._recentred(split.sites, split.labels())) is not None:
            if (trial := self._split(moved)).score >= split.score:
                break
            path.append(split := trial)
        if self.leader is None or split.score < self.leader.score:
            self.leader = split
        for visited in reversed(path):
            self._finish(visited)
        return split

    def _finish(self, split: Sharing) -> None:
        """Make rows whole where that could give the best plan, and follow the sites that then move."""
        while self.best and split.score.cost < self.best.value and split.sites.tobytes() not in self.seen:
            self.seen.add(split.sites.tobytes())
            self.work -= split.work
            labels = _make_whole(split, self.bounds, self.best, insist=False)
            self.work += split.work
            if labels is None or (moved := self._recentred(split.sites, labels)) is None:
                return
            order = np.argsort(moved)
            self.best.offer(moved[order], np.append(np.argsort(order), -1)[labels])
            split = self._split(moved)

    def _totals(self, labels: Ints, k: int) -> Floats:
        """Tabulate what each cluster's rows would pay at each site."""
        rows = np.flatnonzero(labels >= 0)
        self.work += self.table.size + 300_000
        return csr_array((np.ones(len(rows)), (labels[rows], rows)), shape=(k, len(labels))) @ self.table

    def _recentred(self, sites: Ints, labels: Ints) -> Ints | None:
        """Give each cluster the best site that can hold it, or return None if none would move."""
        n_fixed, candidates = self.problem.n_fixed, self.problem.sites[self.problem.n_fixed :]
        totals = self._totals(labels, len(sites))[n_fixed:, n_fixed:]
        own = np.arange(len(totals)), np.searchsorted(candidates, sites[n_fixed:])
        present = totals[own]
        for loads, high in zip(self.bounds.loads(labels, len(sites)), self.bounds.high, strict=True):
            totals[np.minimum(loads, high[sites])[n_fixed:, None] > high[candidates]] = np.inf
        clusters, found = linear_sum_assignment(totals)
        if totals[clusters, found].sum() >= present.sum() * (1 - TOLERANCE):
            return None
        return np.append(sites[:n_fixed], candidates[found])

    def _perturbed(self, split: Sharing) -> Ints:
        """Move a site or two: next door, or close to a row that is badly served."""
        problem, rng, sites = self.problem, self.problem.rng, split.sites.copy()
        labels, paid = split.labels(), split.paid
        for slot in rng.integers(problem.n_fixed, len(sites), size=rng.integers(1, 3)):
            row = (paid / rng.exponential(size=len(paid))).argmax()
            members = labels == slot
            costs = self.table[members].sum(axis=0) if rng.random() < 0.4 else self.table[row].copy()
            costs[np.searchsorted(problem.sites, sites)] = np.inf
            order = np.lexsort((rng.random(len(costs)), costs))[: len(costs) - len(sites)]
            sites[slot] = problem.sites[order[min(rng.geometric(0.3), len(order)) - 1]]
        return sites
