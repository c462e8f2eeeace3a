"""Share rows among open sites that have bounds. Having no site is one more cluster, with no bounds."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.assignment.costs import ListedCosts
from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.assignment.rounding import improve, round_plan
from geocluster.algorithms.assignment.transport import solve_transport
from geocluster.algorithms.sites.problem import SitePlan, SiteProblem
from geocluster.arrays import Floats, Ints

_FIRST_WIDTH = 6  # A row tries this many of its nearest sites, and more if the bounds can't then be met.
_MOST_LINKS = 20_000_000
_PRICING_ROUNDS = 3  # Bounds of several kinds are each solved this many times.
_ROUNDING_WORK = 100_000  # Each attempt at rounding visits this many links.


class Shortfall(NamedTuple):
    """Sharings compare first by about how many rows' worth they miss the bounds, and then by cost."""

    missed: float
    cost: float


class Sharing:
    """The cheapest way to share the rows among `sites`, if rows may be split. Each tries its nearest few."""

    def __init__(self, problem: SiteProblem, bounds: Bounds, sites: Ints, width: int = _FIRST_WIDTH) -> None:
        self.problem, self.sites, self.work, self._bounds = problem, sites, 0, _with_no_site(bounds, sites)
        widest = min(len(sites), max(_FIRST_WIDTH, _MOST_LINKS // len(problem.rows)))
        self.width = min(width, widest)
        while True:
            self._solve()
            if not self.score.missed or self.width == widest or self._links.lengths.max() <= self.width:
                break
            self.width = min(4 * self.width, widest)

    def _solve(self) -> None:
        problem, bounds, k = self.problem, self._bounds, len(self.sites)
        positions, costs = problem.costs.ranked(problem.rows, self.sites, problem.reach, self.width)
        costs = np.where(positions < 0, 0, costs) * problem.weights[:, None]
        payable = problem.penalties[problem.penalties < np.inf].sum()
        penalties = np.minimum(problem.penalties, 100 * (costs.max(axis=1).sum() + payable) or 1)
        self._links, prices = _links(positions, costs, np.full(len(costs), k), penalties, k), 0 * bounds.low
        for _ in range(_PRICING_ROUNDS if len(bounds.kinds) > 1 else 1):
            self._plan = solve_transport(ListedCosts(self._links), bounds, prices)
            self.work += len(bounds.kinds) * (100 * len(self._links) + 400_000)
        used, shares, amounts = self._plan.links, self._plan.shares, bounds.amounts[bounds.kinds[-1]]
        dropped, loads = (
            self._is_forbidden(used),
            np.bincount(used.targets, shares * amounts[used.rows], k + 1),
        )
        unfilled = np.maximum(bounds.low[bounds.kinds[-1]] - loads, 0).sum() / (amounts.mean() or 1)
        self.paid = np.bincount(used.rows, shares * used.costs)
        cost = (shares * used.costs)[~dropped].sum() - (problem.allowance or 0)
        self.score = Shortfall(round(float(shares[dropped].sum() + unfilled), 6), float(cost))

    def _is_forbidden(self, links: Links) -> np.ndarray:
        """Mark the links that leave out a row that must be served."""
        return (links.targets == len(self.sites)) & (self.problem.penalties[links.rows] == np.inf)

    def offers(self) -> Floats:
        """What each row would pay for its place: its cost, and the price of the room that it takes."""
        prices = np.abs(self._plan.tariff.prices[:, self._plan.labels()])
        return self.paid + (prices * self._bounds.amounts).sum(axis=0)

    def labels(self) -> Ints:
        """Give the position in `sites` that takes most of each row, or -1."""
        return _positions(self._plan.labels(), len(self.sites))

    def whole(self, n_attempts: int) -> Ints | None:
        """Label whole rows within the bounds, or return None if no way is found."""
        if self.score.missed:
            return None
        costs = ListedCosts(self._links.keep(~self._is_forbidden(self._links)))
        labels = round_plan(costs, self._bounds, self._plan, n_attempts, n_attempts * _ROUNDING_WORK)
        self.work += 30 * n_attempts * _ROUNDING_WORK * (len(self._plan.links) > len(labels))
        return _positions(labels, len(self.sites)) if self._bounds.allow(labels) else None


def move_closer(problem: SiteProblem, bounds: Bounds, plan: SitePlan) -> Ints:
    """Move rows to nearer sites that have room. This places the rows whose cost doesn't count, too."""
    k, bounds = len(plan.sites), _with_no_site(bounds, plan.sites)
    labels = np.where(plan.labels < 0, k, plan.labels).astype(np.int32)
    depth = min(k, max(_FIRST_WIDTH, _MOST_LINKS // len(labels)), 64)
    positions, costs = problem.costs.ranked(
        problem.rows, plan.sites, np.minimum(problem.reach, plan.costs), depth
    )
    paid = np.minimum(plan.costs, 2 * costs.max(where=positions >= 0, initial=0) + 1)
    links = _links(np.where(positions == labels[:, None], -1, positions), costs, labels, paid, k)
    while True:
        found = improve(ListedCosts(links), bounds, labels)[0]
        if (found == labels).all() or not bounds.allow(found):
            return _positions(labels, k)
        labels = found


def _links(positions: Ints, costs: Floats, extra: Ints, extra_costs: Floats, k: int) -> Links:
    """Link each row to the sites at its `positions`, of which -1 is none, and to one `extra` cluster."""
    targets = np.column_stack([positions, extra]).astype(np.int32)
    links = Links.of_table(np.column_stack([np.where(positions < 0, np.inf, costs), extra_costs]))
    return replace(links, targets=targets[targets >= 0], n_targets=k + 1)


def _with_no_site(bounds: Bounds, sites: Ints) -> Bounds:
    bounds = bounds.of(clusters=np.append(sites, 0))
    bounds.low[:, -1], bounds.high[:, -1] = 0, np.inf
    return bounds


def _positions(labels: Ints, k: int) -> Ints:
    return np.where(labels == k, -1, labels)
