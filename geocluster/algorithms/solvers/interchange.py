"""Choose k sites so that the rows' cheapest links to them cost least: the p-median problem.

The descent is a fast interchange (Whitaker 1983; Resende and Werneck 2007). Each row remembers its two
cheapest open sites, so pricing every swap of an open site reads only the heads of its own rows' lists.
A pool of local minima is then improved by perturbation and path relinking (Resende and Werneck 2004).
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import as_index, inline_kernel, kernel
from geocluster.kernels.intrinsics import greater

_POOL_SIZE = 10
_LEAST_GAIN = 1e-12  # A smaller share of the cost may be rounding.
_REPEAT = 12  # A fresh start that finds the best choice again counts as this many more trials with no gain.
_CALL_WORK = 30_000  # A call from Python takes as long as reading this many links.
# These are the rows of the table of what is known about each row, and of the one about each site.
_FIRST, _SECOND, _NEXT_MEMBER = range(3)
_FIRST_MEMBER, _TOUCHED = range(2)


class Choice(NamedTuple):
    """Open sites, the fixed ones first, and their total cost."""

    cost: float
    sites: Ints


class Interchange:
    """A search on sorted `lists`, whose first `n_fixed` sites stay open.

    A row with no open site on its list pays its penalty, which must be finite.
    """

    def __init__(self, lists: Links, penalties: Floats, n_fixed: int, rng: np.random.Generator) -> None:
        self.lists, self.penalties, self.n_fixed, self.rng = lists, penalties, n_fixed, rng
        self.work = 0  # This counts the links that have been read.

    def descend(self, sites: Ints, guide: Ints | None = None, n_steps: int = 0) -> Choice:
        """Swap until no swap helps. First, swap `n_steps` of `sites` for the best of `guide`, at any cost."""
        lists, sites = self.lists, np.array(sites, dtype=np.int64)
        slots = self.n_fixed + self.rng.permutation(len(sites) - self.n_fixed)
        is_open, may_enter = np.zeros((2, lists.n_targets), dtype=np.bool_)
        is_open[sites] = True
        if guide is not None:
            may_enter[guide] = True
            slots = slots[np.argsort(may_enter[sites[slots]], kind="stable")]
        rows = np.empty((3, lists.n_rows), dtype=np.int64), np.empty((2, lists.n_rows)), self.penalties
        tallies = np.empty((2, lists.n_targets), dtype=np.int64), np.zeros((2, lists.n_targets)), is_open
        cost, work = _descend(
            lists.arrays, lists.transposed.arrays, rows, tallies, sites, slots, may_enter, n_steps
        )
        self.work += work + _CALL_WORK
        return Choice(cost, sites)

    def search(
        self, starts: Iterable[Ints], work: float, patience: int, tick: Callable[[], object]
    ) -> list[Choice]:
        """Return distinct local minima, best first. Stop after `work`, or `patience` trials with no gain."""
        pool: list[Choice] = []
        for start in starts:
            _admit(pool, self.descend(start))
        k, n_sites = len(pool[0].sites), self.lists.n_targets
        most_swaps = min(k - self.n_fixed, n_sites - k)
        limit, n_idle = self.work + work, 0.0
        while self.work < limit and n_idle < patience and most_swaps > 1 and pool[0].cost > 0:
            tick()
            least = pool[0].cost
            parent, mate = (pool[i] for i in (len(pool) * self.rng.random(2)).astype(int))
            share = 1 if len(pool) < _POOL_SIZE else self.rng.random() ** 2
            trial = self.descend(self._perturbed(parent.sites, max(2, int(share * most_swaps))))
            _admit(pool, trial)
            n_different = len(set(trial.sites.tolist()).difference(mate.sites.tolist()))
            if n_different > 2:
                _admit(pool, self.descend(trial.sites, mate.sites, (n_different + 1) // 2))
            n_idle += 1 + _REPEAT * share * (trial.cost <= least * (1 + _LEAST_GAIN))
            if pool[0].cost < least * (1 - _LEAST_GAIN):
                n_idle = 0
        return pool

    def _perturbed(self, sites: Ints, n_swaps: int) -> Ints:
        is_closed, sites = np.ones(self.lists.n_targets, dtype=np.bool_), sites.copy()
        is_closed[sites] = False
        slots = self.n_fixed + self.rng.permutation(len(sites) - self.n_fixed)[:n_swaps]
        sites[slots] = self.rng.permutation(is_closed.nonzero()[0])[:n_swaps]
        return sites


def _admit(pool: list[Choice], new: Choice) -> None:
    """Add to the sorted pool. If it is full, the most similar worse choice leaves, to keep it varied."""
    sites = set(new.sites.tolist())
    shared = [len(sites.intersection(choice.sites.tolist())) for choice in pool]
    if len(new.sites) in shared:
        return
    n_better = sum(choice.cost < new.cost * (1 - _LEAST_GAIN) for choice in pool)
    if len(pool) == _POOL_SIZE:
        if n_better == len(pool) or max(shared[:n_better], default=0) >= max(0.95 * len(new.sites), 1):
            return
        del pool[n_better + int(np.argmax(shared[n_better:]))]
    pool.insert(n_better, new)


@inline_kernel
def _assign(lists: tuple, rows: tuple, tallies: tuple, row: int, again: bool) -> int:
    """Find the row's two cheapest open sites, and update what each site would save. Return the work done."""
    starts, sites, costs = lists
    owners, paid, penalties = rows
    gains, is_open = tallies[1][0], tallies[2]
    before, penalty = paid[_FIRST, row] if again else 0.0, penalties[row]
    owners[_FIRST, row] = owners[_SECOND, row] = -1
    paid[_FIRST, row] = paid[_SECOND, row] = penalty
    links = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
    rank, work = 0, 10
    for link in links:
        work += 2
        if is_open[np.uint32(sites[link])]:
            if costs[link] < penalty:
                owners[rank, row], paid[rank, row] = sites[link], costs[link]
            rank += 1
            if rank == 2:
                break
    after = paid[_FIRST, row]
    if after != before:
        low, high, sign = min(before, after), max(before, after), 1.0 if after > before else -1.0
        for link in links:
            if costs[link] >= high:
                break
            gains[np.uint32(sites[link])] += sign * (high - greater(costs[link], low))
    return work


@inline_kernel
def _best_swap(
    lists: tuple, rows: tuple, tallies: tuple, leaving: int, may_enter: Bools, best: int
) -> tuple[int, float, int]:
    """Replace `leaving` with `best`, or a site near its rows. Return that site, the saving and the work."""
    starts, sites, costs = lists
    owners, paid, _ = rows
    marks, sums, is_open = tallies
    gains, refunds, touched = sums[0], sums[1], marks[_TOUCHED]
    loss, n_touched, work, row = 0.0, 0, 0, marks[_FIRST_MEMBER, leaving]
    while row >= 0:
        first, second = paid[_FIRST, row], paid[_SECOND, row]
        loss, work = loss + second - first, work + 10
        for link in range(np.uint64(starts[row]), np.uint64(starts[row + 1] if first < second else 0)):
            if costs[link] >= second:
                break
            site = np.uint32(sites[link])
            if refunds[site] == 0:
                touched[n_touched] = site
                n_touched += 1
            refunds[site] += second - greater(costs[link], first)
            work += 1
        row = owners[_NEXT_MEMBER, row]
    saving = gains[best] + refunds[best]
    for near in touched[:n_touched]:
        if gains[near] + refunds[near] > saving and may_enter[near] and not is_open[near]:
            best, saving = near, gains[near] + refunds[near]
        refunds[near] = 0
    return best, saving - loss, work + n_touched


@kernel
def _descend(
    lists: tuple,
    by_site: tuple,
    rows: tuple,
    tallies: tuple,
    chosen: Ints,
    slots: Ints,
    may_enter: Bools,
    n_forced: int,
) -> tuple[float, int]:
    """Visit the `slots` of `chosen` in turn. The first `n_forced` must take a site that `may_enter`."""
    owners, paid, _ = rows
    marks, sums, is_open = tallies
    site_starts, site_rows, site_costs = by_site
    gains, n_rows = sums[0], owners.shape[1]
    work, turn, n_idle, least = 0, 0, 0, np.inf
    leaving, entering = as_index(-1), as_index(-1)
    swapped, total = True, 0.0
    while swapped:
        if entering >= 0:
            for link in range(np.uint64(site_starts[entering]), np.uint64(site_starts[entering + 1])):
                served = np.uint32(site_rows[link])
                if site_costs[link] < paid[_SECOND, served]:
                    owners[_SECOND, served] = leaving  # This marks the row for the next loop.
        marks[_FIRST_MEMBER, :] = -1
        total = 0.0
        for row in range(n_rows):
            if entering < 0 or owners[_FIRST, row] == leaving or owners[_SECOND, row] == leaving:
                work += _assign(lists, rows, tallies, row, entering >= 0)
            total += paid[_FIRST, row]
            owner = owners[_FIRST, row]
            if owner >= 0:
                owners[_NEXT_MEMBER, row], marks[_FIRST_MEMBER, owner] = marks[_FIRST_MEMBER, owner], row
        # The gains gather rounding errors, so only a fall in the true total prolongs the descent.
        if turn <= n_forced or total < least * (1 - _LEAST_GAIN):
            least, n_idle = total, 0
        if turn == n_forced:
            may_enter[:] = True
        best, most = as_index(-1), -np.inf
        for site in range(len(gains)):
            if gains[site] > most and may_enter[site] and not is_open[site]:
                best, most = site, gains[site]
        work += 3 * n_rows + len(gains)
        swapped = False
        while not swapped and best >= 0 and n_idle < len(slots):
            slot = slots[turn % len(slots)]
            leaving, turn, n_idle = chosen[slot], turn + 1, n_idle + 1
            entering, saving, more_work = _best_swap(lists, rows, tallies, leaving, may_enter, best)
            work += more_work
            swapped = turn <= n_forced or saving > _LEAST_GAIN * total
            if swapped:
                chosen[slot], is_open[leaving], is_open[entering] = entering, False, True
    return total, work
