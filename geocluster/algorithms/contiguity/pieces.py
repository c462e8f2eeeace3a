"""The connected pieces of clusters."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from geocluster.arrays import Ints


def find_pieces(graph: csr_array, labels: Ints) -> tuple[Ints, Ints]:
    """Return the piece of each row, and the cluster of each piece."""
    inside = labels.repeat(np.diff(graph.indptr)) == labels[graph.indices]
    within = csr_array((inside, graph.indices, graph.indptr), shape=graph.shape, copy=True)
    within.eliminate_zeros()
    n_pieces, pieces = connected_components(within, connection="strong")
    owners = np.empty(n_pieces, dtype=np.int32)
    owners[pieces] = labels
    return pieces, owners


def absorb(graph: csr_array, labels: Ints) -> Ints:
    """Give each row that is labelled -1 to the cluster that is the fewest edges away."""
    is_free = labels < 0
    edge = np.flatnonzero(~is_free & (graph @ is_free > 0))
    nearest = dijkstra(graph, indices=edge, unweighted=True, min_only=True, return_predecessors=True)[2]
    return np.where(is_free & (nearest >= 0), labels[nearest.clip(0)], labels).astype(np.int32)
