"""Lower bounds by Lagrangian relaxation.

The rule that each row is served once is dropped, and the row offers a multiplier to every site that serves
it. A site's profit is what it can make on those offers. The multipliers' sum, less the k greatest profits,
is a lower bound whatever the multipliers are. The volume algorithm (Barahona and Anbil 2000) raises it.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.sites.model import Model
from geocluster.algorithms.sites.problem import Problem, Quotas
from geocluster.algorithms.solvers.shortlists import Shortlists
from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import kernel

CLOSED, FREE, OPEN = -1, 0, 1  # A site's status says what has been decided about it.
_ROUNDING = 1e-14
_STEP_WORK = 60_000  # Besides the links that it reads, a step counts as this many.
_PATIENCE, _MEMORY = 10, 0.1


class Relaxation(NamedTuple):
    """The solution of the relaxed problem for one set of multipliers."""

    bound: float
    multipliers: Floats
    profits: Floats
    chosen: Bools
    entry: float  # Opening one more site would displace this much profit.
    reserve: float  # Closing a chosen site would let in this much profit.

    def reversal_bounds(self) -> Floats:
        """For each free site, bound the plans that close it if it is chosen, or open it if it isn't."""
        return self.bound + np.where(self.chosen, self.profits - self.reserve, self.entry - self.profits)


def first_status(problem: Problem, n_sites: int) -> Ints:
    """Only the fixed sites are decided at first."""
    return np.where(np.arange(n_sites) < problem.n_fixed, OPEN, FREE).astype(np.int8)


def relax(problem: Problem, multipliers: Floats, profits: Floats, status: Ints) -> Relaxation:
    """Open the most profitable sites that `status` allows."""
    if problem.k is None:
        chosen = (status == OPEN) | ((status == FREE) & (profits > 1))
        earned, entry, reserve, opening = profits[chosen].sum(), 1.0, 1.0, int(np.count_nonzero(chosen))
    else:
        m, opening = len(status), 0
        chosen, scratch = np.empty(m, dtype=np.bool_), (np.empty(m, dtype=np.int64), np.empty((3, m)))
        earned, entry, reserve = _choose(profits, status, int(problem.k), chosen, *scratch)
    offered = float(np.add.reduce(multipliers))
    bound = offered - earned + opening - (problem.allowance or 0) - _ROUNDING * (abs(offered) + abs(earned))
    return Relaxation(float(bound), multipliers, profits, chosen, entry, reserve)


def scan_profits(problem: Problem, multipliers: Floats) -> Floats:
    """Find each site's profit, or slightly more, with no quotas and no links kept in memory."""
    offering, factors, reach = _offering_rows(problem, multipliers)
    offers = multipliers[offering]
    if not len(offering):
        return np.zeros(len(problem.sites))

    def add_up(block: slice, lists: Shortlists) -> tuple[Ints, Floats]:
        profits = np.zeros(lists.n_sites)
        _add_profits(lists.scaled(factors[block]).arrays, offers[block], False, profits)
        return np.flatnonzero(profits), profits[profits != 0]

    totals = np.zeros(len(problem.sites))
    for sites, profits in problem.costs.scan(problem.rows[offering], problem.sites, reach, add_up):
        totals[sites] += profits
    return totals


def scan_profits_within_quotas(problem: Problem, quotas: Quotas, multipliers: Floats, n_links: int) -> Floats:
    """Do the same as `scan_profits` under the quotas' ceilings, holding about `n_links` links at a time."""
    offering, factors, reach = _offering_rows(problem, multipliers)
    costs, rows, offers = problem.costs, problem.rows[offering], multipliers[offering]
    batches = costs.count_links(rows, problem.sites, reach).cumsum() // n_links
    profits = []
    for sites in np.split(problem.sites, np.flatnonzero(np.diff(batches)) + 1):
        lists = Shortlists.stack(
            costs.scan(rows, sites, reach, lambda block, part: part.scaled(factors[block]))
        )
        amounts, low, high = quotas.of(offering, sites)
        found, unused = np.zeros(len(sites)), np.zeros(len(rows))
        _fill_knapsacks(
            lists.by_site.arrays, (amounts, 0 * low, high), np.arange(len(sites)), offers, found, unused
        )
        profits.append(found)
        problem.tick()
    return np.concatenate(profits)


def _offering_rows(problem: Problem, multipliers: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the rows that offer anything, the factors on their costs, and how far their offers go."""
    offering = np.flatnonzero(multipliers > 0)
    factors = problem.weights[offering] * (1 - problem.costs.error)
    with np.errstate(divide="ignore", over="ignore"):
        return offering, factors, np.minimum(multipliers[offering] / factors, problem.reach[offering])


class Ascent:
    """Raises the bound on the plans that agree with `status`, starting from `multipliers`."""

    def __init__(self, model: Model, status: Ints, multipliers: Floats, step: float) -> None:
        self.model, self.status, self.step, self.work = model, status, step, 0
        # Where sites must be filled, a row may be worth having for its own sake.
        self._lowest = -np.inf if model.quotas and model.quotas.low.any() else 0.0
        self.best, self._direction = self._solve(np.minimum(multipliers, model.ceilings))
        self.shares = self.best.chosen.astype(np.float64)  # This says how often each site has been chosen.
        sizes = np.abs(self.best.multipliers)
        typical = sizes.mean() or model.lists.dearest().mean() or 1 / len(sizes)
        self._least_scale, self._n_failures = 0.2 * sizes + 0.02 * typical, 0

    def run(self, n_steps: int, target: float, enough: float) -> None:
        """Take steps that aim at a bound of `target`, and stop early if it passes `enough`."""
        limits = self._lowest, self.model.ceilings, self._least_scale
        for _ in range(n_steps):
            if self.best.bound >= enough:
                return
            move, moved = np.empty(len(self._direction)), np.empty(len(self._direction))
            rise = self.step * (target - self.best.bound)
            if not _take_step(self.best.multipliers, self._direction, *limits, rise, move, moved):
                return
            trial, gradient = self._solve(moved)
            if trial.bound > self.best.bound:
                self.best, self._n_failures = trial, 0
                if (gradient * move).sum() >= 0:
                    self.step = min(2.0, 1.2 * self.step)
            else:
                self._n_failures += 1
                if self._n_failures % _PATIENCE == 0:
                    self.step *= 0.66
            _remember(gradient, trial.chosen, self._direction, self.shares)

    def _solve(self, multipliers: Floats) -> tuple[Relaxation, Floats]:
        """Solve the relaxed problem. The gradient is 1 less the number of sites that serve each row."""
        model, lists = self.model, self.model.lists
        profits, gradient = np.zeros(lists.n_sites), np.ones(len(multipliers))
        self.work += _add_profits(lists.arrays, multipliers, True, profits) + 30 * lists.n_rows + _STEP_WORK
        relaxed = relax(model.problem, multipliers, profits, self.status)
        if model.quotas:
            # Quotas only lower profits, so a site that is already behind the chosen ones needs no knapsack.
            self._fill(np.flatnonzero(relaxed.chosen), multipliers, profits, gradient.copy())
            least = profits.min(where=relaxed.chosen & (self.status == FREE), initial=np.inf)
            rivals = ~relaxed.chosen & (self.status == FREE) & (profits >= least)
            self._fill(np.flatnonzero(rivals), multipliers, profits, gradient.copy())
            relaxed = relax(model.problem, multipliers, profits, self.status)
            self._fill(np.flatnonzero(relaxed.chosen), multipliers, profits, gradient)
        else:
            self.work += _count_service(lists.by_site.arrays, multipliers, relaxed.chosen, gradient)
        return relaxed, gradient

    def _fill(self, sites: Ints, multipliers: Floats, profits: Floats, gradient: Floats) -> None:
        by_site, quotas = self.model.lists.by_site.arrays, tuple(self.model.quotas or ())
        self.work += _fill_knapsacks(by_site, quotas, sites, multipliers, profits, gradient)


@kernel
def _take_step(
    multipliers: Floats,
    direction: Floats,
    lowest: float,
    ceilings: Floats,
    least_scale: Floats,
    rise: float,
    move: Floats,
    moved: Floats,
) -> bool:
    """Find the `move` that should raise the bound by `rise`, and where it ends. Say whether there is one."""
    slope = steepest = scale = 0.0
    for row in range(len(move)):
        at, way = multipliers[row], direction[row]
        is_blocked = at >= ceilings[row] if way > 0 else at <= lowest
        # Rows differ hugely in weight, so each moves in proportion to its own multiplier.
        move[row] = 0.0 if is_blocked else way * (abs(at) + least_scale[row])
        slope, steepest, scale = slope + move[row] * way, max(steepest, abs(way)), scale + least_scale[row]
    if slope <= 1e-18 * scale:
        return False
    length = min(rise / slope, 2 / steepest)
    for row in range(len(move)):
        move[row] *= length
        moved[row] = min(max(multipliers[row] + move[row], lowest), ceilings[row])
    return True


@kernel
def _remember(gradient: Floats, chosen: Bools, direction: Floats, shares: Floats) -> None:
    """Update the running means of the gradients and of the choices."""
    for row in range(len(direction)):
        direction[row] += _MEMORY * (gradient[row] - direction[row])
    for site in range(len(shares)):
        shares[site] += _MEMORY * (chosen[site] - shares[site])


@kernel
def _choose(
    profits: Floats, status: Ints, k: int, chosen: Bools, queue: Ints, scratch: Floats
) -> tuple[float, float, float]:
    """Choose the open sites and the best free ones. Return their profit, and `entry` and `reserve`."""
    losses, sizes, shares = scratch[0], scratch[1], scratch[2]
    n_free = 0
    for site in range(len(status)):
        losses[site], sizes[site], shares[site] = -profits[site], 1.0, status[site] == OPEN
        queue[n_free] = site
        n_free += status[site] == FREE
        k -= status[site] == OPEN
    _pick_cheapest(queue[:n_free], losses, sizes, float(k), 1.0, shares)
    earned, entry, reserve = 0.0, np.inf, -np.inf
    for site in range(len(status)):
        chosen[site] = shares[site] > 0
        earned += profits[site] if chosen[site] else 0.0
        if status[site] == FREE and chosen[site]:
            entry = min(entry, profits[site])
        elif status[site] == FREE:
            reserve = max(reserve, profits[site])
    return earned, entry, reserve


@kernel
def _add_profits(lists: tuple, multipliers: Floats, is_sorted: bool, profits: Floats) -> int:
    starts, sites, costs = lists
    work = 0
    for row in range(len(multipliers)):
        offer = multipliers[row]
        for link in range(starts[row], starts[row + 1]):
            if costs[link] < offer:
                profits[sites[link]] += offer - costs[link]
                work += 1
            elif is_sorted:
                break
    return work


@kernel
def _count_service(by_site: tuple, multipliers: Floats, chosen: Bools, gradient: Floats) -> int:
    starts, rows, costs = by_site
    work = 0
    for site in range(len(chosen)):
        if chosen[site]:
            for link in range(starts[site], starts[site + 1]):
                gradient[rows[link]] -= costs[link] < multipliers[rows[link]]
            work += starts[site + 1] - starts[site]
    return work


@kernel
def _pick_cheapest(
    queue: Ints, ratios: Floats, sizes: Floats, needed: float, sign: float, shares: Floats
) -> None:
    """Add `sign` to the shares of the items with the least ratios, until their sizes make up `needed`.

    This is a weighted quickselect, so nothing is sorted. The last item is split.
    """
    n_items = len(queue)
    while needed > 0 and n_items:
        pivot, below, n_left = ratios[queue[n_items // 2]], 0.0, 0
        for i in range(n_items):
            below += sizes[queue[i]] if ratios[queue[i]] < pivot else 0.0
        is_enough = below >= needed
        needed -= 0.0 if is_enough else below
        for i in range(n_items):
            item = queue[i]
            if ratios[item] < pivot if is_enough else ratios[item] > pivot:
                queue[n_left] = item
                n_left += 1
            elif not is_enough and ratios[item] < pivot:
                shares[item] += sign
            elif not is_enough and needed > 0:
                shares[item] += sign * min(1.0, needed / sizes[item])
                needed -= sizes[item]
        n_items = n_left


def _fill_knapsacks(
    by_site: tuple, quotas: tuple, sites: Ints, multipliers: Floats, profits: Floats, gradient: Floats
) -> int:
    """Find the profit of each of `sites` under its tightest quota, if rows may be split."""
    scratch, queue = np.empty((5, len(gradient))), np.empty(len(gradient), dtype=np.int64)
    return int(_fill_each(by_site, quotas, sites, multipliers, scratch, queue, profits, gradient))


@kernel
def _fill_each(
    by_site: tuple,
    quotas: tuple,
    sites: Ints,
    multipliers: Floats,
    scratch: Floats,
    queue: Ints,
    profits: Floats,
    gradient: Floats,
) -> int:
    starts, rows, costs = by_site
    amounts, low, high = quotas
    work = 0
    margins, sizes, ratios, shares, best_shares = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for site in sites:
        start, n_links = starts[site], starts[site + 1] - starts[site]
        profits[site] = np.inf
        for kind in range(len(amounts)):
            load, profit, n_movable = 0.0, 0.0, 0
            for i in range(n_links):
                margins[i] = multipliers[rows[start + i]] - costs[start + i]
                sizes[i], shares[i] = amounts[kind, rows[start + i]], margins[i] > 0
                load += shares[i] * sizes[i]
            # Rows are dropped, or added, in order of how little that loses for each unit of the quota.
            is_over = load > high[kind, site]
            needed = load - high[kind, site] if is_over else low[kind, site] - load
            for i in range(n_links if needed > 0 else 0):
                if sizes[i] > 0 and (margins[i] > 0) == is_over:
                    queue[n_movable], ratios[i] = i, abs(margins[i]) / sizes[i]
                    n_movable += 1
            _pick_cheapest(queue[:n_movable], ratios, sizes, needed, -1.0 if is_over else 1.0, shares)
            for i in range(n_links):
                profit += shares[i] * margins[i]
            if profit < profits[site]:
                profits[site] = profit
                for i in range(n_links):
                    best_shares[i] = shares[i]
            work += 4 * n_links + 15 * n_movable
        for i in range(n_links):
            gradient[rows[start + i]] -= best_shares[i]
    return work
