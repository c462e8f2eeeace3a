"""The connected pieces of clusters."""

import numpy as np
from scipy.sparse import csr_array

from geocluster.arrays import Ints
from geocluster.compiler import kernel


def find_pieces(graph: csr_array, labels: Ints) -> tuple[Ints, Ints]:
    """Return the piece of each row, and the cluster of each piece."""
    pieces, queue = np.full((2, len(labels)), -1, dtype=np.int32)
    owners = np.empty(_number_pieces(graph.indptr, graph.indices, labels, pieces, queue), dtype=np.int32)
    owners[pieces] = labels
    return pieces, owners


def absorb(graph: csr_array, labels: Ints) -> Ints:
    """Give each row that is labelled -1 to the cluster that is the fewest links away."""
    labels = labels.astype(np.int32)
    _spread(graph.indptr, graph.indices, labels, np.flatnonzero(labels < 0), np.empty(len(labels), np.int32))
    return labels


@kernel
def _number_pieces(indptr: Ints, indices: Ints, labels: Ints, pieces: Ints, queue: Ints) -> int:
    n_pieces = 0
    for first in range(len(labels)):
        if pieces[first] >= 0:
            continue
        pieces[first], queue[0], head, n_queued = n_pieces, first, 0, 1
        while head < n_queued:
            for link in range(indptr[queue[head]], indptr[queue[head] + 1]):
                other = indices[link]
                if pieces[other] < 0 and labels[other] == labels[first]:
                    pieces[other], queue[n_queued] = n_pieces, other
                    n_queued += 1
            head += 1
        n_pieces += 1
    return n_pieces


@kernel
def _spread(indptr: Ints, indices: Ints, labels: Ints, free: Ints, queue: Ints) -> None:
    """Search breadth first from the labelled rows. A row is marked -2 while it waits in the queue."""
    head = n_queued = 0
    for row in free:
        for link in range(indptr[row], indptr[row + 1]):
            if labels[indices[link]] >= 0 and labels[row] == -1:
                labels[row], queue[n_queued] = -2, row
                n_queued += 1
    while head < n_queued:
        row = queue[head]
        head += 1
        for link in range(indptr[row], indptr[row + 1]):
            other = indices[link]
            if labels[other] == -1:
                labels[other], queue[n_queued] = -2, other
                n_queued += 1
            elif labels[other] >= 0 and labels[row] < 0:
                labels[row] = labels[other]
