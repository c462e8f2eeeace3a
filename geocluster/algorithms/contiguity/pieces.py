"""The connected pieces of clusters."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from geocluster.arrays import Floats, Ints

_TOLL = 0.3  # A corridor pays for a row its weight, and up to twice this share of the mean weight.
_ATTEMPTS = 5  # One corridor may block another, so they are laid in this many orders.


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


def stray_pieces(graph: csr_array, labels: Ints, weights: Floats, held: Ints) -> tuple[Ints, Ints]:
    """Return the piece of each row, and the stray pieces by falling weight.

    A cluster keeps the pieces with rows that are `held` (not -1), or else its heaviest.
    """
    pieces, owners = find_pieces(graph, labels)
    is_held = np.bincount(pieces, held >= 0) > 0
    falling = np.lexsort((-np.bincount(pieces, weights + 1e-6 * weights.mean()), ~is_held))
    strays = np.delete(falling, np.unique(owners[falling], return_index=True)[1])
    return pieces, strays[~is_held[strays]]


def make_whole(
    graph: csr_array,
    labels: Ints,
    weights: Floats,
    locked: Ints,
    rng: np.random.Generator,
    worth: Floats | None = None,
) -> Ints:
    """Bring each cluster into one piece that has its `locked` rows, as far as corridors can.

    A row outside its cluster's heaviest piece is `worth` a corridor of so much weight: by default any, if it
    is locked. Stray pieces with no corridor and no lock go to the clusters around them.
    """
    labels = np.where(locked < 0, labels, locked).astype(np.int32)
    worth = np.where(locked < 0, 0, np.inf) if worth is None else worth
    for _ in range(_ATTEMPTS):
        found, held, is_blocked = _lay_corridors(graph, labels, weights, locked, worth, rng)
        if not is_blocked:
            break
    pieces, strays = stray_pieces(graph, found, weights, held)
    return absorb(graph, np.where(np.isin(pieces, strays), -1, found))


def _lay_corridors(
    graph: csr_array, labels: Ints, weights: Floats, locked: Ints, worth: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, bool]:
    """Return the labels, the cluster that now holds each row or -1, and whether a corridor was blocked."""
    labels, held, is_blocked = labels.copy(), locked.copy(), False
    is_end = (locked >= 0) | (worth > 0)
    while is_end.any():
        pieces, strays = stray_pieces(graph, labels, weights, np.full(len(labels), -1))
        is_stray = np.isin(pieces, strays)
        if not len(split := np.unique(labels[is_end & is_stray])):
            break
        for cluster in rng.permutation(split):
            is_own = labels == cluster
            ends, is_end = np.flatnonzero(is_end & is_own), is_end & ~is_own
            if not len(ends):
                continue
            # Keeping clear of held rows leaves room for their own corridors.
            crowding = graph @ ((held >= 0) & ~is_own) > 0
            tolls = weights + _TOLL * weights.mean() * (rng.uniform(1, 2, len(labels)) + 10 * crowding)
            tolls = np.where(is_own, 1e-6 * weights.mean(), np.where(held < 0, tolls, np.inf))
            roads = csr_array((tolls[graph.indices], graph.indices, graph.indptr), graph.shape)
            root = np.where(is_own, 1 + ~is_stray * (1 + weights), 0).argmax()
            lengths, previous = dijkstra(roads, indices=root, return_predecessors=True)
            if len(cut_off := ends[(lengths[ends] == np.inf) & (worth[ends] == np.inf)]):
                root, is_blocked = cut_off[0], True  # The cluster must then grow anew from there.
                lengths, previous = dijkstra(roads, indices=root, return_predecessors=True)
            is_joined = np.arange(len(labels)) == root
            for row in ends[lengths[ends] < worth[ends]]:
                while not is_joined[row]:
                    is_joined[row], row = True, previous[row]
            labels[is_joined] = held[is_joined] = cluster
            is_end &= (locked >= 0) | ~is_joined
    return labels, held, is_blocked
