"""Graphs as lists of pairs of rows, and as sparse matrices."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from geocluster.arrays import Ints
from geocluster.compiler import kernel
from geocluster.kernels.union_find import unite


def to_graph(pairs: Ints, n_rows: int) -> csr_array:
    """A symmetric boolean matrix with an empty diagonal. `pairs` has a column for each link."""
    first, second = pairs.compress(pairs[0] != pairs[1], axis=1).astype(np.int32, copy=False)
    one_way = coo_array((np.ones(len(first), dtype=bool), (first, second)), (n_rows, n_rows)).tocsr()
    return csr_array(one_way + one_way.T)


def to_pairs(graph: csr_array) -> Ints:
    """Each link of a symmetric graph once, as a column."""
    first = np.repeat(np.arange(graph.shape[0], dtype=np.int32), np.diff(graph.indptr))
    return np.array([first, graph.indices]).compress(first < graph.indices, axis=1)


def reordered(graph: csr_array, order: Ints) -> csr_array:
    """The same graph, with the old row `order[i]` as its row `i`."""
    numbers, rows = np.empty(len(order), dtype=np.int32), graph[order]
    numbers[order] = np.arange(len(order))
    return csr_array((rows.data, numbers[rows.indices], rows.indptr), graph.shape)


def components(pairs: Ints, n_rows: int) -> Ints:
    """Number the groups of rows that `pairs` connect, from 0."""
    # SciPy's routine takes longer to build its matrix than this takes in all, and regions call it often.
    groups = np.arange(n_rows, dtype=np.int32)
    _number_components(np.ascontiguousarray(pairs, dtype=np.int32), groups)
    return groups


@kernel
def _number_components(pairs: Ints, parents: Ints) -> None:
    """Unite the pairs, and then number the sets in place, which works as each parent is an earlier row."""
    for link in range(pairs.shape[1]):
        unite(parents, np.int64(pairs[0, link]), np.int64(pairs[1, link]))
    n_groups = 0
    for row in range(len(parents)):
        if parents[row] == row:
            parents[row] = n_groups
            n_groups += 1
        else:
            parents[row] = parents[parents[row]]
