"""Ward's method on a graph: merge the neighbouring groups that add least to the sum of squares."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.limits.rules import Bounds
from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.pairs import components, to_pairs

_SHARE_PER_ROUND = 0.1  # This share of the groups merge at once, so that the rounds are few.


class Rows(NamedTuple):
    """The rows to be grouped, and the floors that each region must meet."""

    graph: csr_array
    pairs: Ints  # These are the graph's links, a column each.
    axes: Floats  # It has a row for each row.
    amounts: Floats  # It has a row for each row, and a column for each floor.
    floors: Floats

    def within(self, labels: Ints) -> "Rows":
        """Keep only the links inside a group, and no floor."""
        pairs = self.pairs.compress(labels[self.pairs[0]] == labels[self.pairs[1]], axis=1)
        return self._replace(pairs=pairs, amounts=self.amounts[:, :0], floors=self.floors[:0])

    def only(self, members: Ints) -> "Rows":
        """Keep some of the rows, and the links among them."""
        graph = self.graph[members][:, members]
        return Rows(graph, to_pairs(graph), self.axes[members], self.amounts[members], self.floors)

    def bounds(self, k: int) -> Bounds:
        """Return the floors as bounds on k regions."""
        low = self.floors[:, None].repeat(k, axis=1)
        return Bounds(self.amounts.T, low, np.full_like(low, np.inf), tuple(range(len(low))))

    def meet_floors(self, labels: Ints) -> bool:
        return bool((totals_by(labels, self.amounts) >= self.floors).all())


def totals_by(labels: Ints, table: Floats) -> Floats:
    """Add up the rows of `table` that have each label."""
    totals = np.empty((labels.max() + 1, table.shape[1]))
    for column in range(table.shape[1]):
        totals[:, column] = np.bincount(labels, table[:, column])
    return totals


def merge(rows: Rows, labels: Ints | None, k: int | None, rng: np.random.Generator, noise: float = 0) -> Ints:
    """Merge the groups in `labels`, or else single rows, until `k` are left.

    Groups below a floor merge first, and with no `k` only they do. `noise` is the standard deviation of
    the logarithm of a random factor on each cost.
    """
    labels = np.arange(len(rows.axes)) if labels is None else labels
    table = totals_by(labels, np.column_stack([np.ones(len(labels)), rows.amounts, rows.axes]))
    groups, pairs, first_axis = np.arange(len(table)), labels[rows.pairs], 1 + len(rows.floors)
    while (n := len(table)) > (k or 1):
        merging = np.count_nonzero(table[:, 1:first_axis] < rows.floors, axis=1) > 0
        if not merging.any():
            if k is None:
                break
            merging[:] = True
        pairs = pairs.compress(pairs[0] != pairs[1], axis=1).astype(np.int64)
        keys = np.sort(pairs.min(axis=0) * n + pairs.max(axis=0))
        pairs = np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n))
        links = pairs.compress(merging[pairs].any(axis=0), axis=1)
        sizes, means = table[:, 0], table[:, first_axis:] / table[:, :1]
        gaps = means.take(links[0], axis=0) - means.take(links[1], axis=0)
        # Among equal rows the small groups go first, so that no group swallows the rest one by one.
        costs = (np.einsum("ij,ij->i", gaps, gaps) + 1e-20) / (1 / sizes)[links].sum(axis=0)
        costs *= np.exp((noise + 1e-6) * rng.standard_normal(len(costs)))
        least = np.full(n, np.inf)
        np.minimum.at(least, links.ravel(), np.tile(costs, 2))
        best = np.flatnonzero(((costs == least[links]) & merging[links]).any(axis=0))
        count = min(n - (k or 1), 1 + int(_SHARE_PER_ROUND * merging.sum()))
        merged = components(links[:, best[np.argsort(costs[best], kind="stable")[:count]]], n)
        table, groups, pairs = totals_by(merged, table), merged[groups], merged[pairs]
    return groups[labels].astype(np.int32)
