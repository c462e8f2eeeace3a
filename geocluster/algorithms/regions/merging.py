"""Ward's method on a graph: merge the neighbouring groups that add least to the sum of squares."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.pairs import to_pairs
from geocluster.kernels.decorators import as_index, inner_kernel, kernel
from geocluster.kernels.union_find import find_root

_N_FACTORS = 509  # The random factors on costs repeat after this many.
# These name the rows of the table that has a column for each group.
_PARENT, _LIVE, _HEAD, _MARK, _PARTNER, _OFFER = range(6)


class LinkedRows(NamedTuple):
    """The rows to be grouped, and the floors that each region must meet."""

    graph: csr_array
    pairs: Ints  # These are the graph's links, a column each.
    axes: Floats  # It has a row for each row.
    amounts: Floats  # It has a row for each row, and a column for each floor.
    floors: Floats

    def within(self, labels: Ints) -> "LinkedRows":
        """Keep only the links inside a group, and no floor."""
        pairs = self.pairs.compress(np.equal(*labels.take(self.pairs)), axis=1)
        return self._replace(pairs=pairs, amounts=self.amounts[:, :0], floors=self.floors[:0])

    def only(self, members: Ints) -> "LinkedRows":
        """Keep some of the rows, in this order, and the links among them."""
        graph = self.graph[members][:, members]
        return LinkedRows(graph, to_pairs(graph), self.axes[members], self.amounts[members], self.floors)

    def bounds(self, k: int) -> Bounds:
        """Return the floors as bounds on k regions."""
        low = self.floors[:, None].repeat(k, axis=1)
        return Bounds(self.amounts.T, low, np.full_like(low, np.inf), tuple(range(len(low))))

    def meet_floors(self, labels: Ints) -> bool:
        return not len(self.floors) or bool((totals_by(labels, self.amounts) >= self.floors).all())


def totals_by(labels: Ints, table: Floats) -> Floats:
    """Add up the rows of `table` that have each label."""
    return (
        np.array([np.bincount(labels, column) for column in table.T], float).reshape(-1, labels.max() + 1).T
    )


def merge(
    rows: LinkedRows,
    labels: Ints | None,
    k: int | None,
    rng: np.random.Generator,
    noise: float = 0,
    pace: float = 0.1,
) -> Ints:
    """Merge the groups in `labels`, or else single rows, until `k` are left.

    Groups below a floor merge first, and with no `k` only they do. `noise` is the standard deviation of
    the logarithm of a random factor on each cost. The share `pace` of the groups merge at once.
    """
    table, links = np.concatenate([np.ones((len(rows.axes), 1)), rows.amounts, rows.axes], axis=1), rows.pairs
    if labels is not None:
        table, links = totals_by(labels, table), labels.take(links)
        table[:, 1 + len(rows.floors) :] /= table[:, :1]
    n, table, links = len(table), np.ascontiguousarray(table), links.astype(np.uint32, order="C")
    factors = np.exp((noise + 1e-6) * rng.standard_normal(_N_FACTORS))
    groups, spare = np.empty((6, n), dtype=np.int32), np.empty((2, links.shape[1]), dtype=np.int32)
    _merge(table, rows.floors, links, k or 0, pace, factors, groups, np.empty(n), spare)
    return groups[_PARENT].copy() if labels is None else groups[_PARENT].take(labels)


@inner_kernel
def _relink(links: Ints, n_links: int, groups: Ints, n_live: int, spare: Ints) -> int:
    """List each link between the merged groups once, and return how many there are."""
    parents, live, heads, marks = groups[_PARENT], groups[_LIVE], groups[_HEAD], groups[_MARK]
    for i in range(n_live):
        heads[live[i]] = marks[live[i]] = -1
    for link in range(n_links):
        first, second = parents[links[0, link]], parents[links[1, link]]
        low = np.uint32(min(first, second))
        spare[0, link], spare[1, link], heads[low] = max(first, second), heads[low], link
    n_links = 0
    for i in range(n_live):
        low = live[i]
        link, marks[low] = heads[low], low
        while link >= 0:
            high = np.uint32(spare[0, link])
            links[0, n_links], links[1, n_links] = low, high
            n_links += marks[high] != low
            marks[high], link = low, spare[1, link]
    return n_links


@inner_kernel
def _select(items: Ints, n_items: int, costs: Floats, count: int) -> None:
    """Bring the `count` cheapest of the first `n_items` to the front, by Hoare's method."""
    start, last = 0, n_items - 1
    while start < last and count < n_items:
        pivot, left, right = costs[items[count]], start, last
        while left <= right:
            while costs[items[left]] < pivot:
                left += 1
            while costs[items[right]] > pivot:
                right -= 1
            if left <= right:
                items[left], items[right] = items[right], items[left]
                left, right = left + 1, right - 1
        start, last = left if right < count else start, right if count < left else last


@kernel
def _merge(
    table: Floats,
    floors: Floats,
    links: Ints,
    k: int,
    pace: float,
    factors: Floats,
    groups: Ints,
    costs: Floats,
    spare: Ints,
) -> None:
    """Merge in rounds, and number the groups in `groups[_PARENT]`. A `k` of 0 stands for none.

    A row of `table` has a group's size, its amount for each floor, and its mean.
    """
    parents, live, partners, offers = groups[_PARENT], groups[_LIVE], groups[_PARTNER], groups[_OFFER]
    n_live, n_links, first_axis, n_drawn = len(table), links.shape[1], 1 + len(floors), 0
    for group in range(n_live):
        parents[group] = live[group] = group
    while n_live > k:
        n_links, n_short = _relink(links, n_links, groups, n_live, spare), 0
        for i in range(n_live):
            is_short = False
            for floor in range(len(floors)):
                is_short |= table[live[i], 1 + floor] < floors[floor]
            costs[live[i]], partners[live[i]] = (
                np.inf if is_short else -1.0,
                -1,
            )  # With -1, it offers no merge.
            n_short += is_short
        if k and not n_short:
            for i in range(n_live):
                costs[live[i]] = np.inf
        for link in range(n_links):
            first, second = links[0, link], links[1, link]
            # A cost above 0 makes small groups merge first among equal rows, so that none takes them all.
            cost, n_drawn = 1e-20, n_drawn + 1
            for axis in range(first_axis, table.shape[1]):
                cost += (table[first, axis] - table[second, axis]) ** 2
            cost *= table[first, 0] * table[second, 0] / (table[first, 0] + table[second, 0])
            cost *= factors[n_drawn % _N_FACTORS]
            for one, other in ((first, second), (second, first)):
                partners[one] = np.int32(other) if cost < costs[one] else partners[one]
                costs[one] = min(cost, costs[one])
        n_offers = as_index(
            0
        )  # Each group offers to merge with its cheapest partner. A mutual pair counts once.
        for i in range(n_live):
            group = offers[n_offers] = live[i]
            partner = partners[group]
            n_offers += partner >= 0 and (partners[partner] != group or group < partner)
        if not n_offers:
            break
        count = min(n_offers, n_live - k, 1 + int(pace * (n_short or n_live)))
        _select(offers, n_offers, costs, count)
        for i in range(count):
            first, second = find_root(parents, offers[i]), find_root(parents, partners[offers[i]])
            kept, gone = min(first, second), max(first, second)
            if kept != gone:
                parents[gone] = kept
                for column in range(first_axis):
                    table[kept, column] += table[gone, column]
                share = table[gone, 0] / table[kept, 0]
                for axis in range(first_axis, table.shape[1]):
                    table[kept, axis] += share * (table[gone, axis] - table[kept, axis])
        n_before, n_live = n_live, as_index(0)
        for i in range(n_before):
            group = live[n_live] = live[i]
            parents[group] = parents[parents[group]]  # A parent comes earlier, so it points to its root.
            n_live += parents[group] == group
    n_live = 0
    for group in range(len(table)):
        is_root = parents[group] == group
        parents[group] = n_live if is_root else parents[parents[group]]
        n_live += is_root
