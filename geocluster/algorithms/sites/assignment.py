"""Share rows among open sites under quotas: first as a transport problem that may split rows, then whole."""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.sites.problem import Problem, Quotas
from geocluster.algorithms.solvers.flow import cheapest_flow
from geocluster.algorithms.solvers.shortlists import Shortlists
from geocluster.arrays import Floats, Ints
from geocluster.compiler import inline_kernel, kernel

_FIRST_WIDTH, _MOST_LINKS = 6, 20_000_000
_PRICING_ROUNDS = 3
_MOVABLE_ROWS_PER_SITE, _FEWEST_MOVABLE_ROWS = 40, 1000
_MOVES_PER_ROW = 600
_COOLING = 0.02  # The last temperature is this share of the first.
_PARTNER_TRIES = 6


class Score(NamedTuple):
    """Scores compare first by how far the quotas are missed, and then by cost."""

    shortfall: float
    cost: float


class Assignment:
    """The cheapest way to share the rows among `sites`, if rows may be split.

    Each row has a few `options`, with their `costs`. The last is site k, which stands for no site.
    """

    def __init__(self, problem: Problem, quotas: Quotas, sites: Ints, width: int = _FIRST_WIDTH) -> None:
        self.problem, self.sites, self.work = problem, sites, 0
        amounts, low, high = quotas.of(slice(None), sites)
        self.quotas = Quotas(
            amounts, np.insert(low, len(sites), 0, 1), np.insert(high, len(sites), np.inf, 1)
        )
        widest = min(len(sites), max(_FIRST_WIDTH, _MOST_LINKS // len(problem.rows)))
        self.width = min(width, widest)
        while True:
            self._list_options()
            self._transport()
            if not self.score.shortfall or self.width == widest or (self.options[:, -2] < 0).all():
                break
            self.width = min(4 * self.width, widest)

    def _list_options(self) -> None:
        problem = self.problem
        positions, costs = problem.costs.ranked(problem.rows, self.sites, problem.reach, self.width)
        costs = np.where(positions < 0, 0, costs) * problem.weights[:, None]
        payable = problem.penalties[problem.penalties < np.inf].sum()
        penalties = np.minimum(problem.penalties, 100 * (costs.max(axis=1).sum() + payable) or 1)
        self.options = np.column_stack([positions, np.full(len(positions), len(self.sites))])
        self.costs = np.column_stack([np.where(positions < 0, np.inf, costs), penalties])

    def _transport(self) -> None:
        """Meet each kind of quota in turn, at the prices of the others."""
        amounts, low, high = self.quotas
        rows, slots = np.nonzero(self.options >= 0)
        starts, centers = np.searchsorted(rows, np.arange(len(self.options) + 1)), self.options[rows, slots]
        costs, rows, centers = self.costs[rows, slots], rows.astype(np.int32), centers.astype(np.int32)
        self.prices = np.zeros(low.shape)
        for kind in list(range(len(amounts))) * (_PRICING_ROUNDS if len(amounts) > 1 else 1):
            others = (self.prices[q, centers] * amounts[q, rows] for q in range(len(amounts)) if q != kind)
            shares, _ = cheapest_flow(
                starts,
                rows,
                centers,
                costs + sum(others),
                amounts[kind],
                low[kind],
                high[kind],
                self.prices[kind],
            )
            self.work += 100 * len(rows) + 400_000
        table = np.zeros(self.options.shape)
        table[rows, slots] = shares
        self.slots = table.argmax(axis=1)
        self.is_whole = bool(table.max(axis=1).min() > 1 - 1e-9)
        required = self.problem.penalties == np.inf
        loads = np.bincount(centers, shares * amounts[-1, rows], low.shape[1])
        shortfall = table[required, -1].sum() + np.maximum(low[-1] - loads, 0).sum() / (
            amounts[-1].mean() or 1
        )
        paid = (shares * costs)[(slots < self.width) | ~required[rows]].sum()
        self.score = Score(round(float(shortfall), 6), float(paid - (self.problem.allowance or 0)))

    def labels(self, slots: Ints | None = None) -> Ints:
        """Give each row's position in `sites`, or -1. By default, that is where most of it goes."""
        labels = self.options[np.arange(len(self.options)), self.slots if slots is None else slots]
        return np.where(labels == len(self.sites), -1, labels)

    def whole(self, thoroughness: int = 1) -> Ints | None:
        """Label whole rows within the quotas, by annealing moves and swaps of the rows near a tie."""
        problem, (amounts, low, high) = self.problem, self.quotas
        costs, each = self.costs.copy(), np.arange(len(self.costs))
        costs[problem.penalties == np.inf, -1] = np.inf
        priced = costs + (self.prices[:, self.options] * amounts[:, :, None]).sum(axis=0)
        slots = np.where(costs[each, self.slots] < np.inf, self.slots, priced.argmin(axis=1))
        if (costs[each, slots] == np.inf).any():
            return None
        loads = self.quotas.loads(self.options[each, slots], low.shape[1])
        if self.is_whole and ((low <= loads) & (loads <= high)).all():
            return self.labels(slots)

        regrets = np.diff(np.sort(priced, axis=1)[:, :2])[:, 0]
        units = np.where(amounts.any(axis=1), amounts.mean(axis=1), 1)[:, None]
        urgency = regrets / np.maximum((amounts / units).sum(axis=0), 1e-12)
        n_movable = thoroughness * max(_FEWEST_MOVABLE_ROWS, _MOVABLE_ROWS_PER_SITE * len(self.sites))
        rows = np.lexsort((problem.rng.random(len(each)), urgency))[
            : min(n_movable, np.isfinite(regrets).sum())
        ]
        if not len(rows):
            return None
        stakes = regrets[rows][regrets[rows] > 1e-9 * np.abs(priced[rows, slots[rows]])]
        payable = costs[rows][np.isfinite(costs[rows])]
        temperature = 0.2 * float(np.median(stakes) if len(stakes) else payable.mean() or 1)
        temperature = min(temperature, 0.2 * payable.mean() or 1)
        options = Shortlists.of_table(costs[rows], np.full(len(rows), np.inf))
        centers = self.options[rows[options.rows], options.sites].astype(np.int32)
        lists = Shortlists(options.starts, centers, options.costs, low.shape[1])
        links = np.flatnonzero(options.sites == slots[rows][options.rows])
        quotas = np.ascontiguousarray(amounts[:, rows]), np.where(low > 0, low, -np.inf), high, loads
        fines = (
            np.abs(self.prices) * (np.abs(self.prices) * units < 100 * payable.max()) + temperature / units
        )
        best, n_moves = np.full(len(rows), -1), thoroughness * _MOVES_PER_ROW * len(rows)
        seed = np.array([problem.rng.integers(2**62)])
        _anneal(lists.arrays, lists.by_site.arrays, quotas, fines, links, best, temperature, n_moves, seed)
        self.work += 50 * n_moves
        if best[0] < 0:
            return None
        slots[rows] = options.sites[best]
        return self.labels(slots)


def move_closer(problem: Problem, quotas: Quotas, sites: Ints, labels: Ints) -> Ints:
    """Move rows to nearer sites that have room. This places the rows whose cost doesn't count, too."""
    amounts, low, high = quotas.of(slice(None), sites)
    labels, loads = labels.astype(np.int64), quotas.loads(labels, len(sites))
    depth = min(len(sites), max(_FIRST_WIDTH, _MOST_LINKS // len(labels)), 64)
    options = problem.costs.ranked(problem.rows, sites, problem.reach, depth)[0]
    _move_closer(options, (amounts, np.where(low > 0, low, -np.inf), high, loads), labels)
    return labels


@kernel
def _move_closer(options: Ints, quotas: tuple, labels: Ints) -> None:
    amounts, low, high, loads = quotas
    moved = True
    while moved:
        moved = False
        for row in range(len(labels)):
            for site in options[row]:
                home = labels[row]
                if site == home or site < 0:
                    break
                fits = True
                for kind in range(len(amounts)):
                    fits &= loads[kind, site] + amounts[kind, row] <= high[kind, site]
                    fits &= home < 0 or loads[kind, home] - amounts[kind, row] >= low[kind, home]
                if fits:
                    for kind in range(len(amounts)):
                        loads[kind, site] += amounts[kind, row]
                        loads[kind, home] -= amounts[kind, row] if home >= 0 else 0
                    labels[row], moved = site, True
                    break


@inline_kernel
def _draw(seed: Ints, count: int) -> int:
    """Draw a number below `count` with Knuth's linear congruential generator."""
    seed[0] = seed[0] * 6364136223846793005 + 1442695040888963407
    return int((((seed[0] >> 33) & 0x7FFFFFFF) * count) >> 31)


@inline_kernel
def _violation(load: float, low: float, high: float) -> float:
    return max(load - high, low - load, 0.0)


@kernel
def _anneal(
    lists: tuple,
    by_site: tuple,
    quotas: tuple,
    fines: Floats,
    links: Ints,
    best: Ints,
    temperature: float,
    n_moves: int,
    seed: Ints,
) -> None:
    """Row i uses `links[i]`. Each unit beyond a quota costs a fine, which rises while that lasts."""
    starts, sites, costs = lists
    site_starts, site_rows, _ = by_site
    amounts, low, high, loads = quotas
    epoch = 3 * len(links)
    n_epochs, cost, least = n_moves // epoch, 0.0, np.inf
    for n_done in range(n_epochs):
        n_broken, relief = 0, 0.97 if 3 * n_done < 2 * n_epochs else 1.0
        for kind in range(len(amounts)):
            for site in range(loads.shape[1]):
                broken = _violation(loads[kind, site], low[kind, site], high[kind, site]) > 0
                fines[kind, site] = min(fines[kind, site] * (1.15 if broken else relief), 1e250)
                n_broken += broken
        temperature *= _COOLING ** (1 / n_epochs)
        for _ in range(epoch):
            if n_broken == 0 and cost < least - 1e-9 * temperature:
                least = cost
                for row in range(len(links)):
                    best[row] = links[row]
            row = _draw(seed, len(links))
            link = starts[row] + _draw(seed, starts[row + 1] - starts[row] - 1)
            link += link >= links[row]
            home, site, change = sites[links[row]], sites[link], costs[link] - costs[links[row]]
            partner = back = -1
            for _ in range(_PARTNER_TRIES * _draw(seed, 2)):
                other = site_rows[site_starts[site] + _draw(seed, site_starts[site + 1] - site_starts[site])]
                if sites[links[other]] == site:
                    for option in range(starts[other], starts[other + 1]):
                        if sites[option] == home:
                            partner, back = other, option
                            change += costs[option] - costs[links[other]]
                    break
            fine, more_broken = 0.0, 0
            for kind in range(len(amounts)):
                amount = amounts[kind, row] - (amounts[kind, partner] if partner >= 0 else 0.0)
                for end, gain in ((site, amount), (home, -amount)):
                    before = _violation(loads[kind, end], low[kind, end], high[kind, end])
                    after = _violation(loads[kind, end] + gain, low[kind, end], high[kind, end])
                    fine += fines[kind, end] * (after - before)
                    more_broken += int(after > 0) - int(before > 0)
            rise = (change + fine) / temperature
            if rise > 0 and (rise > 15 or _draw(seed, 2**30) >= 2**30 * np.exp(-rise)):
                continue
            for kind in range(len(amounts)):
                amount = amounts[kind, row] - (amounts[kind, partner] if partner >= 0 else 0.0)
                loads[kind, site] += amount
                loads[kind, home] -= amount
            links[row], cost, n_broken = link, cost + change, n_broken + more_broken
            if partner >= 0:
                links[partner] = back
