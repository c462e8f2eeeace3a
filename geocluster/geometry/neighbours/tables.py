"""What HDBSCAN needs of a square table of distances. A pair that it lacks is infinitely far apart."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.core_distances import select_by_weight
from geocluster.geometry.neighbours.spanning import SpanningLinks
from geocluster.kernels.decorators import kernel
from geocluster.kernels.union_find import find_root, unite
from geocluster.memory import require_memory


class DistanceLists(NamedTuple):
    """Row `i` is `lengths[starts[i]:starts[i + 1]]` from as many `others`."""

    starts: Ints
    others: Ints
    lengths: Floats

    @classmethod
    def of(cls, table: Any) -> Self:
        """List a dense or a sparse table. Where the two directions differ, the lesser counts."""
        if sparse.issparse(table):
            table = least_of_pairs(table)
            return cls(table.indptr.astype(np.intp), table.indices.astype(np.int32), table.data)
        require_memory(
            12 * table.size, "The table in both directions", "Give a sparse table of the near pairs."
        )
        others, lengths = np.tile(np.arange(n := len(table), dtype=np.int32), n), np.minimum(table, table.T)
        return cls(n * np.arange(n + 1), others, lengths.ravel())

    def core_lengths(self, weights: Floats, enough: float) -> Floats:
        """How far from each row the rows, itself included, first weigh `enough`; infinity if never."""
        cores = np.empty(len(weights))
        _find_cores(self, weights, enough, np.empty((2, len(weights) + 1)), cores)
        return cores

    def spanning_links(self, weights: Floats, cores: Floats) -> SpanningLinks:
        """A minimum spanning tree. No link is shorter than its ends' `cores`, and some may be infinite.

        A row with no weight is a leaf of it, and so bridges no gap.
        """
        n = len(weights)
        links = SpanningLinks(np.zeros(n, dtype=np.intp), np.arange(n), np.full(n, np.inf))
        _span(self, weights, cores, np.empty((4, n), dtype=np.intp), np.empty(n), links)
        return links


def least_of_pairs(costs: sparse.csr_array) -> sparse.csr_array:
    """Make a square table symmetric, with the lesser cost of the two directions, or the only one."""
    # SciPy drops zeros from its results, so it adds the costs' positions, counted from 1. The real part
    # holds one direction's, and the imaginary part the other's.
    positions = sparse.csr_array((np.arange(1, costs.nnz + 1), costs.indices, costs.indptr), costs.shape)
    both = positions + 1j * positions.T
    both.sort_indices()
    padded = np.append(np.inf, costs.data)
    least = np.minimum(padded[both.data.real.astype(np.intp)], padded[both.data.imag.astype(np.intp)])
    return sparse.csr_array((least, both.indices, both.indptr), shape=costs.shape)


@kernel
def _find_cores(lists: DistanceLists, weights: Floats, enough: float, ring: Floats, cores: Floats) -> None:
    starts, others, lengths = lists
    for row in range(len(weights)):
        ring[0, 0], ring[1, 0], total, n = 0.0, weights[row], weights[row], 1
        for entry in range(starts[row], starts[row + 1]):
            if others[entry] != row:
                ring[0, n], ring[1, n] = lengths[entry], weights[others[entry]]
                total, n = total + ring[1, n], n + 1
        cores[row] = select_by_weight(ring[0], ring[1], n, enough) if total >= enough else np.inf


@kernel
def _span(
    lists: DistanceLists, weights: Floats, cores: Floats, scratch: Ints, gaps: Floats, links: SpanningLinks
) -> None:
    """Follow Borůvka's algorithm. A link is stored at the root that it ends, so other roots link to row 0."""
    starts, others, lengths = lists
    parents, groups, tails, heads = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(weights)):
        parents[row] = row
    is_first_round = has_grown = True
    while has_grown:
        for row in range(len(weights)):
            groups[row], gaps[row] = find_root(parents, row), np.inf
        for row in range(len(weights)):
            group = groups[row]
            if cores[row] < gaps[group] and (is_first_round or weights[row] > 0):
                for entry in range(starts[row], starts[row + 1]):
                    other = others[entry]
                    if lengths[entry] < gaps[group] and groups[other] != group:
                        length = max(lengths[entry], cores[row], cores[other])
                        if length < gaps[group] and weights[other] > 0:
                            gaps[group], tails[group], heads[group] = length, row, other
        is_first_round = has_grown = False
        for group in range(len(weights)):
            if gaps[group] < np.inf:
                roots = find_root(parents, tails[group]), find_root(parents, heads[group])
                ended = max(roots[0], roots[1])
                if unite(parents, roots[0], roots[1]) != ended:
                    links.first[ended], links.second[ended] = tails[group], heads[group]
                    links.lengths[ended], has_grown = gaps[group], True
