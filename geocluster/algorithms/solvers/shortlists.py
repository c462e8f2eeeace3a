"""For each row, the sites that may serve it and what each would cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import kernel

_LAST_KEY = 2**63 - 1


@dataclass(frozen=True, eq=False)
class Shortlists:
    """Row i has the links `starts[i]:starts[i + 1]`. Each link has one of `sites` and one of `costs`."""

    starts: Ints  # These are int64, and `sites` are int32, so that each kernel is compiled once.
    sites: Ints
    costs: Floats
    n_sites: int

    @classmethod
    def of_table(cls, table: Floats, reach: Floats) -> Self:
        """List the finite entries of `table` that are no greater than their row's `reach`."""
        starts = np.zeros(len(table) + 1, dtype=np.int64)
        sites, costs = np.empty(table.size + 1, dtype=np.int32), np.empty(table.size + 1)
        finite_reach = np.minimum(reach, np.finfo(float).max)
        _list_within(np.ascontiguousarray(table, dtype=np.float64), finite_reach, starts, sites, costs)
        return cls(starts, sites[: starts[-1]], costs[: starts[-1]], table.shape[1])

    @classmethod
    def stack(cls, parts: Sequence["Shortlists"]) -> Self:
        """Join lists of different rows to the same sites."""
        starts = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()
        sites, costs = np.concatenate([p.sites for p in parts]), np.concatenate([p.costs for p in parts])
        return cls(starts, sites, costs, parts[0].n_sites)

    def __len__(self) -> int:
        return len(self.sites)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def rows(self) -> Ints:
        """The row of each link."""
        return np.arange(self.n_rows, dtype=np.int32).repeat(self.lengths)

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """The lists as kernels take them."""
        return self.starts, self.sites, self.costs

    @cached_property
    def by_site(self) -> "Shortlists":
        """The same links, with a list of rows for each site."""
        starts = np.append(0, np.bincount(self.sites, minlength=self.n_sites).cumsum())
        other = Shortlists(starts, np.empty_like(self.sites), np.empty_like(self.costs), self.n_rows)
        _transpose(self.arrays, starts.copy(), other.sites, other.costs)
        return other

    def keep(self, links: Bools) -> Self:
        """Drop all other links."""
        kept = np.flatnonzero(links)
        starts = np.searchsorted(kept, self.starts)
        return replace(self, starts=starts, sites=self.sites[kept], costs=self.costs[kept])

    def scaled(self, factors: Floats) -> Self:
        """Multiply each row's costs by its factor."""
        return replace(self, costs=self.costs * factors.repeat(self.lengths))

    def sorted(self) -> Self:
        """Put each row's cheapest link first. This pads all rows to the longest, so it is for a block."""
        # Sorting is several times as fast as argsort, so each cost's last bits give way to its place.
        keys = np.empty((self.n_rows, width := int(self.lengths.max(initial=0))), dtype=np.int64)
        mask = (1 << width.bit_length()) - 1
        _make_keys(self.starts, self.costs.view(np.int64), mask, keys)
        keys.sort(axis=1)
        sites, costs = np.empty_like(self.sites), np.empty_like(self.costs)
        _reorder(self.arrays, keys, mask, sites, costs)
        return replace(self, sites=sites, costs=costs)

    def cheapest(self, depth: int) -> tuple[Ints, Floats]:
        """Return the sites and costs of each row's `depth` cheapest links, padded with -1 and infinity."""
        sites, costs = np.full((self.n_rows, depth), -1), np.full((self.n_rows, depth), np.inf)
        _rank(self.arrays, sites, costs)
        return sites, costs

    def dearest(self) -> Floats:
        """Return the cost of each row's last link, or 0 if it has none."""
        costs = np.zeros(self.n_rows)
        costs[self.lengths > 0] = self.costs[self.starts[1:][self.lengths > 0] - 1]
        return costs


@kernel
def _list_within(table: Floats, reach: Floats, starts: Ints, sites: Ints, costs: Floats) -> None:
    link = 0
    for row in range(len(table)):
        for site in range(table.shape[1]):
            sites[link], costs[link] = site, table[row, site]
            link += table[row, site] <= reach[row]
        starts[row + 1] = link


@kernel
def _make_keys(starts: Ints, cost_bits: Ints, mask: int, keys: Ints) -> None:
    for row in range(len(keys)):
        own = cost_bits[starts[row] : starts[row + 1]]
        for place in range(keys.shape[1]):
            keys[row, place] = (own[place] & ~mask) | place if place < len(own) else _LAST_KEY


@kernel
def _reorder(lists: tuple, keys: Ints, mask: int, new_sites: Ints, new_costs: Floats) -> None:
    """Copy the links in the order of the keys, and mend that order where only the last bits differ."""
    starts, sites, costs = lists
    for row in range(len(keys)):
        start = starts[row]
        for rank in range(starts[row + 1] - start):
            old, new = start + (keys[row, rank] & mask), start + rank
            while new > start and new_costs[new - 1] > costs[old]:
                new_sites[new], new_costs[new] = new_sites[new - 1], new_costs[new - 1]
                new -= 1
            new_sites[new], new_costs[new] = sites[old], costs[old]


@kernel
def _transpose(lists: tuple, ends: Ints, rows: Ints, their_costs: Floats) -> None:
    starts, sites, costs = lists
    for row in range(len(starts) - 1):
        for link in range(starts[row], starts[row + 1]):
            rows[ends[sites[link]]], their_costs[ends[sites[link]]] = row, costs[link]
            ends[sites[link]] += 1


@kernel
def _rank(lists: tuple, best_sites: Ints, best_costs: Floats) -> None:
    starts, sites, costs = lists
    for row in range(len(starts) - 1):
        for link in range(starts[row], starts[row + 1]):
            rank = best_costs.shape[1] - 1
            if costs[link] < best_costs[row, rank]:
                while rank > 0 and costs[link] < best_costs[row, rank - 1]:
                    best_sites[row, rank] = best_sites[row, rank - 1]
                    best_costs[row, rank] = best_costs[row, rank - 1]
                    rank -= 1
                best_sites[row, rank], best_costs[row, rank] = sites[link], costs[link]
