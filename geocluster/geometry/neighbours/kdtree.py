"""A k-d tree in plain arrays, for kernels that keep their own figures on its nodes."""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import kernel

_LEAF_SIZE = 24


class KdTree(NamedTuple):
    """Nodes are listed depth first. Node `i` holds `axes[starts[i]:stops[i]]`.

    `skips[i]` is the first node after its subtree. So it is a leaf if that is `i + 1`, and otherwise
    its children are `i + 1` and `skips[i + 1]`.
    """

    axes: Floats  # There is a row for each point, in the order of the leaves.
    lows: Floats  # This and `highs` are the corners of each node's bounding box.
    highs: Floats
    starts: Ints
    stops: Ints
    skips: Ints

    def fold(self, combine: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combine the points' `values` within each node."""
        ends = np.column_stack([self.starts, self.stops]).ravel()
        return combine.reduceat(np.append(values, 0), ends)[::2].copy()


def build_tree(axes: Floats, extra_axis: np.ndarray | None = None) -> tuple[KdTree, Ints]:
    """Return the tree over the rows of `axes`, and the row that each of its points came from.

    Nodes are cut along any `extra_axis` too, but the tree doesn't keep it.
    """
    kept = slice(axes.shape[1])
    axes = np.array(axes if extra_axis is None else np.column_stack([axes, extra_axis]), order="C")
    n, n_axes = axes.shape
    order = np.arange(n)
    # Room for the worst case costs nothing: only the pages that are written to become memory.
    lows, highs = np.empty((2, 2 * n, n_axes))
    starts, stops, waiting = np.empty((3, 2 * n), dtype=np.intp)
    used = slice(_split(axes, order, lows, highs, starts, stops, waiting))
    starts, stops = starts[used].copy(), stops[used].copy()
    skips = starts.searchsorted(stops)
    axes = np.ascontiguousarray(axes[:, kept])
    return KdTree(axes, lows[used, kept].copy(), highs[used, kept].copy(), starts, stops, skips), order


@kernel
def _split(
    axes: Floats, order: Ints, lows: Floats, highs: Floats, starts: Ints, stops: Ints, waiting: Ints
) -> int:
    """Halve boxes across their longest side, and count the nodes. `waiting` stacks the stops to come."""
    n_nodes, start, depth = 0, 0, 0
    waiting[0] = len(order)
    while depth >= 0:
        stop = waiting[depth]
        starts[n_nodes], stops[n_nodes] = start, stop
        widest, cut, cut_axis = 0.0, 0.0, 0
        for axis in range(axes.shape[1]):
            low = high = axes[start, axis]
            for i in range(start, stop):
                value = axes[np.uint64(i), axis]
                low, high = value if value < low else low, value if value > high else high
            lows[n_nodes, axis], highs[n_nodes, axis] = low, high
            if high - low > widest:
                middle = 0.5 * (low + high)
                widest, cut, cut_axis = high - low, middle if middle < high else low, axis
        n_nodes += 1
        if stop - start <= _LEAF_SIZE or widest == 0:
            start, depth = stop, depth - 1
            continue
        # Swapping every point, whichever side it is on, spares a branch that can't be predicted.
        n_left = start
        for i in range(start, stop):
            here, there = np.uint64(i), np.uint64(n_left)
            n_left += axes[here, cut_axis] <= cut
            for axis in range(axes.shape[1]):
                axes[here, axis], axes[there, axis] = axes[there, axis], axes[here, axis]
            order[here], order[there] = order[there], order[here]
        depth += 1
        waiting[depth] = n_left
    return n_nodes
