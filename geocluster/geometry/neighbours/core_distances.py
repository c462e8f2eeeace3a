"""How far from each query the points add up to a given weight, without listing them.

That distance differs between two queries by no more than the gap between them. So after one query, the next
counts whole nodes inside a thin ring, and looks only at the points in the ring itself.
"""

import numpy as np

from geocluster.arrays import Floats
from geocluster.geometry.neighbours.kdtree import KdTree, build_tree
from geocluster.kernels.chords import square_to_point, squares_to_box
from geocluster.kernels.decorators import kernel
from geocluster.threads import chunks, map_threads

_QUERIES_PER_TASK = 8192


def chords_to_weight(tree: KdTree, weights: Floats, queries: Floats, enough: float) -> Floats:
    """The least chord from each column of `queries` within which the tree's points weigh `enough`."""
    nearby, order = build_tree(queries[: tree.axes.shape[1]].T)
    node_weights, chords = tree.fold(np.add, weights), np.empty(len(order))

    def sweep(part: slice) -> None:
        found, ring = np.empty(part.stop - part.start), np.empty((2, len(weights)))
        _sweep(tree, weights, node_weights, enough, nearby.axes[part], ring, found)
        chords[order[part]] = found

    map_threads(sweep, chunks(len(order), _QUERIES_PER_TASK))
    return chords


@kernel
def select_by_weight(squares: Floats, weights: Floats, n: int, wanted: float) -> float:
    """Find by quickselect the least of the first `n` squares up to which the weights reach `wanted`."""
    found = 0.0
    while n:
        pivot, below = squares[n // 2], 0.0
        for i in range(n):
            below += weights[i] * (squares[i] <= pivot)
        is_enough, n_kept = below >= wanted, 0
        # If rounding leaves the whole weight just short, the greatest square is the answer.
        found = pivot if is_enough or pivot > found else found
        wanted -= 0.0 if is_enough else below
        for i in range(n):
            square = squares[i]
            squares[np.uint64(n_kept)], weights[np.uint64(n_kept)] = square, weights[i]
            n_kept += square < pivot if is_enough else square > pivot
        n = n_kept
    return found


@kernel
def _sweep(
    tree: KdTree,
    weights: Floats,
    node_weights: Floats,
    enough: float,
    queries: Floats,
    ring: Floats,
    chords: Floats,
) -> None:
    axes, lows, highs, starts, stops, skips = tree
    inner, outer = 0.0, np.inf
    for query in range(len(queries)):
        if query:
            gap = np.sqrt(square_to_point(queries, query, queries, query - 1))
            gap += 1e-9 * (gap + chords[query - 1])  # This allows for rounding.
            inner, outer = max(chords[query - 1] - gap, 0.0) ** 2, (chords[query - 1] + gap) ** 2
        inside, n, node = 0.0, 0, 0
        while node < len(skips):
            nearest, farthest = squares_to_box(queries, query, lows, highs, node)
            if nearest > outer or farthest < inner:
                inside += node_weights[node] * (farthest < inner)
                node = skips[node]
                continue
            if skips[node] == node + 1:
                for point in range(starts[node], stops[node]):
                    square, weight = square_to_point(queries, query, axes, point), weights[np.uint64(point)]
                    inside += weight * (square < inner)
                    ring[0, np.uint64(n)], ring[1, np.uint64(n)] = square, weight
                    n += (square >= inner) & (square <= outer)
            node += 1
        chords[query] = np.sqrt(select_by_weight(ring[0], ring[1], n, enough - inside))
