"""Find few sites that reach every row, or prove that a number of sites is too few.

This is constraint generation. Only some critical rows are held, and a bound for those holds for all. Rows
that a cover of them misses become critical too. Where candidates are many, as when every row is one, covers
are sought among a few that are evenly spread, and only the bounds take in the rest.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.sites.model import SiteModel
from geocluster.algorithms.sites.problem import Incumbent, SiteEffort, SiteProblem
from geocluster.algorithms.sites.proof import TOLERANCE, Proof
from geocluster.algorithms.solvers.dominance import maximal_sets
from geocluster.algorithms.solvers.set_cover import fewest_sets
from geocluster.arrays import Ints

_FEWEST_NEW_ROWS, _GROWTH = 8, 0.1  # A round adds this many critical rows, or this share if that is more.
_QUICK_WORK_PER_LINK, _PATIENT_WORK_PER_LINK = 20, 1000
_MANY_SITES = 5_000  # More candidates than this are thinned.
_SITES_PER_RADIUS = 12  # Thinning keeps about this many along the length of the radius.
_N_SCALINGS = 20  # The multipliers of a bound are scaled this many times.
_WORK_FACTOR = 16  # All the covers of one problem together get this many times the work of an ascent.


class Coverer:
    """Covers the rows of `problem`, whatever its weights and bounds. It learns from each call."""

    def __init__(self, problem: SiteProblem, effort: SiteEffort) -> None:
        n_rows = len(problem.rows)
        self.problem = replace(
            problem,
            k=None,
            weights=np.zeros(n_rows),
            penalties=np.full(n_rows, np.inf),
            bounds=None,
            allowance=None,
        )
        self.effort, self.work_left = effort, _WORK_FACTOR * effort.ascent_work
        self.critical = np.sort(problem.rng.permutation(n_rows)[:_FEWEST_NEW_ROWS])

    def cover(self, k: int, radius: float = np.inf) -> tuple[Ints | None, float]:
        """Look for up to k sites within `radius` of all. If none are found, bound how many it takes."""
        whole = self.problem.within(radius)
        if (some := self._thinned(whole)) is whole:
            return self._cover(whole, k, radius)
        sites, bound = self._cover(some, k, radius)
        if sites is not None:
            return sites, 0
        # A row that the thinned sites can't reach may be within reach of another, so then all are tried.
        return (None, self.least_needed(radius)) if bound < np.inf else self._cover(whole, k, radius)

    def least_needed(self, radius: float = np.inf) -> float:
        """Bound the number of sites by the linear relaxation of the critical rows."""
        whole = self._beyond_fixed(self.problem.within(radius).only(self.critical))
        if not len(whole.rows):
            return whole.n_fixed
        some = self._thinned(whole)
        no_plan = Incumbent(some, len(some.rows) + some.n_fixed + 1)
        offers = (
            Proof(SiteModel.build(some, some.sites), no_plan, lambda _: None, self.effort)
            .ascend()
            .multipliers
        )
        offering = whole.only(np.flatnonzero(offers > 0))
        lists, offers = _lists(offering), offers[offers > 0]
        # The multipliers give a bound only if no site, thinned out or not, is offered over 1 in all.
        # So each is divided by the greatest total among its row's sites, which also takes up any slack.
        for _ in range(_N_SCALINGS if len(offers) and lists.lengths.all() else 0):
            takings = np.bincount(lists.targets, offers.repeat(lists.lengths))
            offers = offers / np.maximum.reduceat(takings[lists.targets], lists.starts[:-1])
        return whole.n_fixed + float(np.ceil(offers.sum() * (1 - TOLERANCE)))

    def _thinned(self, problem: SiteProblem) -> SiteProblem:
        """The problem with evenly spread candidates if it has many, or else the problem itself."""
        if len(problem.sites) <= _MANY_SITES:
            return problem
        fixed, others = np.split(problem.sites, [problem.n_fixed])
        kept = problem.costs.thinned(others, problem.reach.max() / _SITES_PER_RADIUS)
        return problem if len(kept) == len(others) else replace(problem, sites=np.append(fixed, kept))

    def _beyond_fixed(self, problem: SiteProblem) -> SiteProblem:
        """The problem of the rows that no fixed site reaches."""
        fixed = problem.sites[: problem.n_fixed]
        return problem.only(
            np.flatnonzero(problem.costs.ranked(problem.rows, fixed, problem.reach, 1)[0][:, 0] < 0)
        )

    def _cover(self, problem: SiteProblem, k: int, radius: float) -> tuple[Ints | None, float]:
        while True:
            problem.tick()
            sites, bound = self._cover_rows(problem.only(self.critical), k)
            if sites is None or (self.work_left < 0 and k < len(self.problem.sites)):
                return None, bound
            missed = np.arange(len(problem.rows))
            while len(sites) <= k:
                missed, worst = self._missed(problem, missed, sites, radius)
                if not len(missed):
                    return sites, bound
                self.critical = np.union1d(self.critical, worst)
                more, bound = self._cover_rows(problem.only(worst), len(problem.sites))
                if more is None:
                    return None, bound
                sites = np.union1d(sites, more)

    def _missed(self, problem: SiteProblem, rows: Ints, sites: Ints, radius: float) -> tuple[Ints, Ints]:
        """Return those of `rows` that `sites` don't reach, and a few that are the most worth holding."""
        costs = problem.costs
        rows = rows[costs.ranked(problem.rows[rows], sites, problem.reach[rows], 1)[0][:, 0] < 0]
        self.work_left -= len(problem.rows) * (100 + min(len(sites), 100))
        owners, paid = (
            a[:, 0] for a in costs.ranked(problem.rows[rows], sites, np.full(len(rows), 2 * radius), 1)
        )
        order = np.lexsort((problem.rng.random(len(rows)), -paid))
        farthest = order[np.sort(np.unique(owners[order], return_index=True)[1])]
        n_new = max(_FEWEST_NEW_ROWS, int(_GROWTH * len(self.critical)))
        picks = np.append(farthest, problem.rng.permutation(len(rows))[: max(n_new - len(farthest), 0)])
        return rows, np.unique(rows[picks])

    def _cover_rows(self, problem: SiteProblem, k: int) -> tuple[Ints | None, float]:
        """Do the same as `cover`, for a problem that is small enough to hold."""
        problem, fixed = self._beyond_fixed(problem), problem.sites[: problem.n_fixed]
        if not len(problem.rows):
            return (fixed if len(fixed) <= k else None), len(fixed)
        lists = _lists(problem)
        if not lists.lengths.all():
            return None, np.inf
        by_site = lists.transposed
        holds = csr_array(
            (np.ones(len(lists), np.bool_), by_site.targets, by_site.starts), (lists.n_targets, lists.n_rows)
        )
        holds = holds[useful := maximal_sets(holds)]
        self.work_left -= 40 * len(lists) + 1e6 + (np.inf if len(lists) > self.effort.held_links else 0)
        for work_per_link in (_QUICK_WORK_PER_LINK, _PATIENT_WORK_PER_LINK):
            work = int(min(work_per_link * (holds.nnz + 100), self.effort.search_work / 8))
            chosen = problem.sites[useful[fewest_sets(holds, work, problem.rng)]]
            self.work_left -= 2 * work
            if len(fixed) + len(chosen) <= k:
                return np.union1d(fixed, chosen), 0
        problem = replace(problem, sites=np.union1d(fixed, problem.sites[useful]))
        # Covers have dense constraints and weak relaxations, so only small ones repay an exact search.
        effort = self.effort.share(0.2)._replace(any_plan=True, ascent_work=self.effort.ascent_work)
        model, best = SiteModel.build(problem, problem.sites), Incumbent(problem, k + 1)
        proof = Proof(model, best, lambda _: None, effort)
        outcome = proof.run()
        self.work_left -= proof.work
        return (outcome.plan.sites, 0) if outcome.plan else (None, outcome.bound)


def _lists(problem: SiteProblem) -> Links:
    """List the sites within reach of each row."""
    return Links.stack(problem.costs.scan(problem.rows, problem.sites, problem.reach, lambda _, part: part))
