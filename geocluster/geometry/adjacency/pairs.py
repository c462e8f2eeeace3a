"""Graphs as lists of pairs of rows, and as sparse matrices."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from geocluster.arrays import Ints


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
    links = coo_array((np.ones(pairs.shape[1], dtype=bool), tuple(pairs)), (n_rows, n_rows))
    return connected_components(links, directed=False)[1]
