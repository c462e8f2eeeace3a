"""Lower bounds by Lagrangian relaxation.

The rule that each row is served once is dropped, and the row offers a multiplier to every site that serves
it. A site's profit is what it can make on those offers. The multipliers' sum, less the k greatest profits,
is a lower bound whatever the multipliers are. The volume algorithm (Barahona and Anbil 2000) raises it.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.sites.model import SiteModel
from geocluster.algorithms.sites.problem import SiteProblem
from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import exact_inner_kernel, kernel

CLOSED, FREE, OPEN = -1, 0, 1  # A site's status says what has been decided about it.
_ROUNDING = 1e-14
_SUMMED_AT_ONCE = 256  # Summing in runs keeps the error of a long sum within the rounding allowed.
_STEP_WORK = 60_000  # Besides the links that it reads, a step counts as this many.
_PATIENCE = 10  # The step shrinks after this many that fail to raise the bound.
_MEMORY = 0.1  # Each new subgradient makes up this share of the direction.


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


def first_status(problem: SiteProblem, n_sites: int) -> Ints:
    """Only the fixed sites are decided at first."""
    return np.where(np.arange(n_sites) < problem.n_fixed, OPEN, FREE).astype(np.int8)


def relax(problem: SiteProblem, multipliers: Floats, profits: Floats, status: Ints) -> Relaxation:
    """Open the most profitable sites that `status` allows."""
    chosen, scratch = np.empty(len(status), dtype=np.bool_), _scratch(len(status))
    bound, entry, reserve = _relax(_rules(problem, status), multipliers, profits, chosen, scratch)
    return Relaxation(bound, multipliers, profits, chosen, entry, reserve)


def _rules(problem: SiteProblem, status: Ints) -> tuple[Ints, int, float]:
    """What kernels need in order to choose sites. A k of -1 stands for none."""
    return status, -1 if problem.k is None else int(problem.k), float(problem.allowance or 0)


def _scratch(size: int) -> tuple[Ints, Floats]:
    return np.empty(size, dtype=np.int64), np.empty((5, size))


def scan_profits(problem: SiteProblem, multipliers: Floats) -> Floats:
    """Find each site's profit, or slightly more, with no capacities and no links kept in memory."""
    offering, factors, reach = _offering_rows(problem, multipliers)
    offers = multipliers[offering]
    if not len(offering):
        return np.zeros(len(problem.sites))

    def add_up(block: slice, lists: Links) -> tuple[Ints, Floats]:
        profits = np.zeros(lists.n_targets)
        _add_profits(lists.scaled(factors[block]).arrays, offers[block], False, profits)
        return np.flatnonzero(profits), profits[profits != 0]

    totals = np.zeros(len(problem.sites))
    for sites, profits in problem.costs.scan(problem.rows[offering], problem.sites, reach, add_up):
        totals[sites] += profits
    return totals


def scan_capacitated_profits(
    problem: SiteProblem, bounds: Bounds, multipliers: Floats, n_links: int
) -> Floats:
    """Do the same as `scan_profits` under the sites' capacities, holding about `n_links` links at a time."""
    offering, factors, reach = _offering_rows(problem, multipliers)
    costs, rows, offers = problem.costs, problem.rows[offering], multipliers[offering]
    batches = costs.count_links(rows, problem.sites, reach).cumsum() // n_links
    profits = []
    for sites in np.split(problem.sites, np.flatnonzero(np.diff(batches)) + 1):
        lists = Links.stack(costs.scan(rows, sites, reach, lambda block, part: part.scaled(factors[block])))
        amounts, low, high, _ = bounds.of(offering, sites).binding()
        found, unused = np.zeros(len(sites)), np.zeros(len(rows))
        ceilings, scratch = (amounts, 0 * low, high), _scratch(len(rows))
        _fill_knapsacks(
            lists.transposed.arrays, ceilings, np.ones(len(sites), np.bool_), offers, found, unused, scratch
        )
        profits.append(found)
        problem.tick()
    return np.concatenate(profits)


def _offering_rows(problem: SiteProblem, multipliers: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the rows that offer anything, the factors on their costs, and how far their offers go."""
    offering = np.flatnonzero(multipliers > 0)
    factors = problem.weights[offering] * (1 - problem.costs.error)
    with np.errstate(divide="ignore", over="ignore"):
        return offering, factors, np.minimum(multipliers[offering] / factors, problem.reach[offering])


class Ascent:
    """Raises the bound on the plans that agree with `status`, starting from `multipliers`."""

    def __init__(self, model: SiteModel, status: Ints, multipliers: Floats, step: float) -> None:
        self.model, self.status, self.step, self.work = model, status, step, 0
        # Where sites have floors, a site may pay to get a row, so a multiplier may be negative.
        self._lowest = -np.inf if model.bounds and model.bounds.low.any() else 0.0
        multipliers, m = np.minimum(multipliers, model.ceilings), len(status)
        sizes = np.abs(multipliers)
        typical = sizes.mean() or model.lists.dearest().mean() or 1 / len(sizes)
        self._least_scale, self._n_failures = 0.2 * sizes + 0.02 * typical, 0
        self._direction = np.zeros(len(multipliers))
        self.shares = np.zeros(m)  # This says how often each site has been chosen.
        self.best = Relaxation(np.nan, multipliers, np.zeros(m), np.zeros(m, dtype=np.bool_), 0.0, 0.0)
        self.run(1, 0.0, np.inf)

    def run(self, n_steps: int, target: float, enough: float) -> None:
        """Take steps that aim at a bound of `target`, and stop early if it passes `enough`."""
        model, (bound, *arrays, entry, reserve) = self.model, self.best
        n, m = len(self._direction), len(self.status)
        best, trial = (tuple(np.copy(each) for each in arrays) for _ in range(2))
        bound, entry, reserve, self.step, self._n_failures, work = _ascend(
            (
                model.lists.arrays,
                model.lists.transposed.arrays,
                tuple(model.bounds or np.empty((3, 0, 0)))[:3],
            ),
            _rules(model.problem, self.status),
            (self._lowest, model.ceilings, self._least_scale),
            (n_steps, float(target), float(enough)),
            (bound, entry, reserve, self.step, self._n_failures),
            (best, trial, self._direction, self.shares),
            (np.empty((2, n)), np.empty(m, dtype=np.bool_), _scratch(max(n, m))),
        )
        self.best, self.work = Relaxation._make((bound, *best, entry, reserve)), self.work + work


@kernel
def _ascend(
    links: tuple, rules: tuple, limits: tuple, aims: tuple, figures: tuple, state: tuple, scratch: tuple
) -> tuple[float, float, float, float, int, int]:
    """Return the new `figures`, and the work done. While the bound is NaN, a step only solves for it."""
    (n_steps, target, enough), (bound, entry, reserve, step, n_failures) = aims, figures
    (best, trial, direction, shares), (move, gradient) = state, (scratch[0][0], scratch[0][1])
    work = 0
    for _ in range(n_steps):
        is_first, rise = np.isnan(bound), step * (target - bound)
        if not is_first and (
            bound >= enough or not _take_step(best[0], direction, *limits, rise, move, trial[0])
        ):
            break
        found, more_work = _solve(links, rules, trial, gradient, scratch[1], scratch[2])
        work, memory = work + more_work, 1.0 if is_first else _MEMORY
        if is_first or found[0] > bound:
            (bound, entry, reserve), n_failures, slope = found, 0, 0.0
            for row in range(len(gradient)):
                best[0][row], slope = trial[0][row], slope + gradient[row] * move[row]
            for site in range(len(shares)):
                best[1][site], best[2][site] = trial[1][site], trial[2][site]
            if not is_first and slope >= 0:
                step = min(2.0, 1.2 * step)
        else:
            n_failures += 1
            if n_failures % _PATIENCE == 0:
                step *= 0.66
        for row in range(len(direction)):
            direction[row] += memory * (gradient[row] - direction[row])
        for site in range(len(shares)):
            shares[site] += memory * (trial[2][site] - shares[site])
    return bound, entry, reserve, step, n_failures, work


@exact_inner_kernel
def _solve(
    links: tuple, rules: tuple, trial: tuple, gradient: Floats, rivals: Bools, scratch: tuple
) -> tuple[tuple[float, float, float], int]:
    """Solve the relaxed problem. The gradient is 1 less the number of sites that serve each row."""
    (lists, by_site, bounds), (multipliers, profits, chosen), status = links, trial, rules[0]
    profits[:], gradient[:] = 0.0, 1.0
    work = _add_profits(lists, multipliers, np.bool_(True), profits) + 30 * len(gradient) + _STEP_WORK
    found = _relax(rules, multipliers, profits, chosen, scratch)
    if not len(bounds[0]):
        return found, work + _count_service(by_site, multipliers, chosen, gradient)
    # Capacities only lower profits, so a site that is already behind the chosen ones needs no knapsack.
    work += _fill_knapsacks(by_site, bounds, chosen, multipliers, profits, gradient, scratch)
    least = np.inf
    for site in range(len(chosen)):
        if chosen[site] and status[site] == FREE:
            least = min(least, profits[site])
    for site in range(len(chosen)):
        rivals[site] = not chosen[site] and status[site] == FREE and profits[site] >= least
    work += _fill_knapsacks(by_site, bounds, rivals, multipliers, profits, gradient, scratch)
    found = _relax(rules, multipliers, profits, chosen, scratch)
    gradient[:] = 1.0
    return found, work + _fill_knapsacks(by_site, bounds, chosen, multipliers, profits, gradient, scratch)


@exact_inner_kernel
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
def _relax(
    rules: tuple, multipliers: Floats, profits: Floats, chosen: Bools, scratch: tuple
) -> tuple[float, float, float]:
    """Choose the open sites and the best free ones. Return the bound, and `entry` and `reserve`."""
    (status, k, allowance), (queue, table) = rules, scratch
    losses, sizes, shares = table[0], table[1], table[2]
    n_free, n_wanted = 0, k
    for site in range(len(status)):
        is_open = status[site] == OPEN or (k < 0 and status[site] == FREE and profits[site] > 1)
        losses[site], sizes[site], shares[site] = -profits[site], 1.0, is_open
        queue[n_free] = site
        n_free += status[site] == FREE
        n_wanted -= is_open
    _pick_cheapest(queue[:n_free], losses, sizes, float(n_wanted), 1.0, shares)
    earned, entry, reserve, opening = 0.0, np.inf, -np.inf, 0
    for site in range(len(status)):
        chosen[site] = shares[site] > 0
        earned += profits[site] if chosen[site] else 0.0
        opening += chosen[site] and k < 0
        if status[site] == FREE and chosen[site]:
            entry = min(entry, profits[site])
        elif status[site] == FREE:
            reserve = max(reserve, profits[site])
    offered = 0.0
    for start in range(0, len(multipliers), _SUMMED_AT_ONCE):
        part = 0.0
        for offer in multipliers[start : start + _SUMMED_AT_ONCE]:
            part += offer
        offered += part
    bound = offered - earned + opening - allowance - _ROUNDING * (abs(offered) + abs(earned))
    return (bound, 1.0, 1.0) if k < 0 else (bound, entry, reserve)


@kernel
def _add_profits(lists: tuple, multipliers: Floats, is_sorted: bool, profits: Floats) -> int:
    starts, sites, costs = lists
    work = 0
    for row in range(len(multipliers)):
        offer = multipliers[row]
        for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if costs[link] < offer:
                profits[np.uint32(sites[link])] += offer - costs[link]
                work += 1
            elif is_sorted:
                break
    return work


@exact_inner_kernel
def _count_service(by_site: tuple, multipliers: Floats, chosen: Bools, gradient: Floats) -> int:
    starts, rows, costs = by_site
    work = 0
    for site in range(len(chosen)):
        if chosen[site]:
            for link in range(np.uint64(starts[site]), np.uint64(starts[site + 1])):
                row = np.uint32(rows[link])
                gradient[row] -= costs[link] < multipliers[row]
            work += starts[site + 1] - starts[site]
    return work


@exact_inner_kernel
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


@kernel
def _fill_knapsacks(
    by_site: tuple,
    bounds: tuple,
    marked: Bools,
    multipliers: Floats,
    profits: Floats,
    gradient: Floats,
    scratch: tuple,
) -> int:
    """Find the profit of each marked site under its tightest limit, if rows may be split."""
    starts, rows, costs = by_site
    amounts, low, high = bounds
    (queue, table), work = scratch, 0
    margins, sizes, ratios, shares, best_shares = table[0], table[1], table[2], table[3], table[4]
    for site in range(len(marked)):
        if not marked[site]:
            continue
        start, n_links = starts[site], starts[site + 1] - starts[site]
        profits[site] = np.inf
        for kind in range(len(amounts)):
            load, profit, n_movable = 0.0, 0.0, 0
            for i in range(n_links):
                margins[i] = multipliers[rows[start + i]] - costs[start + i]
                sizes[i], shares[i] = amounts[kind, rows[start + i]], margins[i] > 0
                load += shares[i] * sizes[i]
            # Rows are dropped, or added, in order of how little that loses for each unit of the limit.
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
