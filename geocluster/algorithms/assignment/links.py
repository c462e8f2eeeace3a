"""Sparse lists of the clusters or sites that each row may use, and what each would cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import kernel

_LAST_KEY = 2**63 - 1


@dataclass(frozen=True, eq=False)
class Links:
    """Row i has the links `starts[i]:starts[i + 1]`. Each link has one of `targets` and one of `costs`."""

    starts: Ints  # These are int64, and `targets` are int32, so that each kernel is compiled once.
    targets: Ints
    costs: Floats
    n_targets: int

    @classmethod
    def of_table(cls, table: Floats, reach: Floats | float = np.inf) -> Self:
        """List the finite entries of `table` that are no greater than their row's `reach`."""
        starts = np.zeros(len(table) + 1, dtype=np.int64)
        targets, costs = np.empty(table.size + 1, dtype=np.int32), np.empty(table.size + 1)
        finite_reach = np.minimum(reach, np.full(len(table), np.finfo(float).max))
        _list_within(np.ascontiguousarray(table, dtype=np.float64), finite_reach, starts, targets, costs)
        return cls(starts, targets[: starts[-1]], costs[: starts[-1]], table.shape[1])

    @classmethod
    def of_pairs(cls, rows: Ints, targets: Ints, costs: Floats, shape: tuple[int, int]) -> Self:
        """List links that are given in order of row."""
        starts = np.arange(shape[0] + 1)
        _count_before(rows.astype(np.int64, copy=False), starts, starts)
        return cls(starts, targets.astype(np.int32, copy=False), costs, shape[1])

    @classmethod
    def stack(cls, parts: Sequence["Links"]) -> Self:
        """Join lists of different rows to the same targets."""
        starts = np.concatenate([[0], *(part.lengths for part in parts)]).cumsum()
        targets, costs = np.concatenate([p.targets for p in parts]), np.concatenate([p.costs for p in parts])
        return cls(starts, targets, costs, parts[0].n_targets)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def rows(self) -> Ints:
        """The row of each link."""
        return np.arange(self.n_rows, dtype=np.int32).repeat(self.lengths)

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """The lists as kernels take them."""
        return self.starts, self.targets, self.costs

    @cached_property
    def transposed(self) -> "Links":
        """The same links, with a list of rows for each target."""
        starts = np.append(0, np.bincount(self.targets, minlength=self.n_targets).cumsum())
        other = Links(starts, np.empty_like(self.targets), np.empty_like(self.costs), self.n_rows)
        _transpose(self.arrays, starts.copy(), other.targets, other.costs)
        return other

    def keep(self, links: Bools) -> Self:
        """Drop all other links."""
        kept = links.nonzero()[0]
        starts = np.empty_like(self.starts)
        _count_before(kept, self.starts, starts)
        return replace(self, starts=starts, targets=self.targets[kept], costs=self.costs[kept])

    def finite(self) -> Self:
        """Drop the links that were measured and found to be forbidden."""
        return self if self.costs.max(initial=0) < np.inf else self.keep(self.costs < np.inf)

    def joined(self, other: "Links") -> Self:
        """Add more links of the same rows."""
        order = np.concatenate([self.rows, other.rows]).argsort(kind="stable")
        targets, costs = np.append(self.targets, other.targets), np.append(self.costs, other.costs)
        return replace(self, starts=self.starts + other.starts, targets=targets[order], costs=costs[order])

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
        targets, costs = np.empty_like(self.targets), np.empty_like(self.costs)
        _reorder(self.arrays, keys, mask, targets, costs)
        return replace(self, targets=targets, costs=costs)

    def cheapest(self, depth: int) -> tuple[Ints, Floats]:
        """Return the targets and costs of each row's `depth` cheapest links, padded with -1 and infinity."""
        targets, costs = np.full((self.n_rows, depth), -1), np.full((self.n_rows, depth), np.inf)
        _rank(self.arrays, targets, costs)
        return targets, costs

    def dearest(self) -> Floats:
        """Return the cost of each row's last link, or 0 if it has none."""
        costs = np.zeros(self.n_rows)
        costs[self.lengths > 0] = self.costs[self.starts[1:][self.lengths > 0] - 1]
        return costs


@kernel
def _list_within(table: Floats, reach: Floats, starts: Ints, targets: Ints, costs: Floats) -> None:
    link = 0
    for row in range(len(table)):
        for target in range(table.shape[1]):
            targets[link], costs[link] = target, table[row, target]
            link += table[row, target] <= reach[row]
        starts[row + 1] = link


@kernel
def _count_before(kept: Ints, starts: Ints, counts: Ints) -> None:
    """This is `np.searchsorted(kept, starts)` in one pass, as both are in order."""
    count = 0
    for row in range(len(starts)):
        while count < len(kept) and kept[count] < starts[row]:
            count += 1
        counts[row] = count


@kernel
def _make_keys(starts: Ints, cost_bits: Ints, mask: int, keys: Ints) -> None:
    for row in range(len(keys)):
        own = cost_bits[starts[row] : starts[row + 1]]
        for place in range(keys.shape[1]):
            keys[row, place] = (own[place] & ~mask) | place if place < len(own) else _LAST_KEY


@kernel
def _reorder(lists: tuple, keys: Ints, mask: int, new_targets: Ints, new_costs: Floats) -> None:
    """Copy the links in the order of the keys, and mend that order where only the last bits differ."""
    starts, targets, costs = lists
    for row in range(len(keys)):
        start = starts[row]
        for rank in range(starts[row + 1] - start):
            old, new = start + (keys[row, rank] & mask), start + rank
            while new > start and new_costs[new - 1] > costs[old]:
                new_targets[new], new_costs[new] = new_targets[new - 1], new_costs[new - 1]
                new -= 1
            new_targets[new], new_costs[new] = targets[old], costs[old]


@kernel
def _transpose(lists: tuple, ends: Ints, rows: Ints, their_costs: Floats) -> None:
    starts, targets, costs = lists
    for row in range(len(starts) - 1):
        for link in range(starts[row], starts[row + 1]):
            rows[ends[targets[link]]], their_costs[ends[targets[link]]] = row, costs[link]
            ends[targets[link]] += 1


@kernel
def _rank(lists: tuple, best_targets: Ints, best_costs: Floats) -> None:
    starts, targets, costs = lists
    for row in range(len(starts) - 1):
        for link in range(starts[row], starts[row + 1]):
            rank = best_costs.shape[1] - 1
            if costs[link] < best_costs[row, rank]:
                while rank > 0 and costs[link] < best_costs[row, rank - 1]:
                    best_targets[row, rank] = best_targets[row, rank - 1]
                    best_costs[row, rank] = best_costs[row, rank - 1]
                    rank -= 1
                best_targets[row, rank], best_costs[row, rank] = targets[link], costs[link]
