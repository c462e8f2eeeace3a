"""A k-d tree in plain arrays, for kernels that keep their own figures on its nodes."""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import kernel
from geocluster.threads import chunks, map_threads

_LEAF_SIZE = 24
_MOST_BITS_PER_AXIS = 15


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
        is_leaf = self.skips == np.arange(1, len(self.skips) + 1)
        leaves, n_before = combine.reduceat(values, self.starts[is_leaf]), np.append(0, is_leaf.cumsum())
        ends = np.column_stack([n_before[:-1], n_before[self.skips]]).ravel()
        return combine.reduceat(np.concatenate([leaves, leaves[:1]]), ends)[::2].copy()


def build_tree(
    axes: Floats, extra_axis: np.ndarray | None = None, *, by_z_order: bool = False
) -> tuple[KdTree, Ints]:
    """Return the tree over the rows of `axes`, and the row that each of its points came from.

    Nodes are cut along any `extra_axis` too, but the tree doesn't keep it. With `by_z_order` they are cut
    along a grid, which one sort does. That is much quicker, but their boxes are less compact.
    """
    kept = slice(axes.shape[1])
    axes = axes if extra_axis is None else np.vstack([axes.T, extra_axis]).T
    n, n_axes = axes.shape
    if by_z_order:
        axes, order, keys = _in_z_order(axes.T)
    else:
        axes, order, keys = np.array(axes, order="C"), np.arange(n), np.zeros(n, dtype=np.int64)
    # Room for the worst case costs nothing: only the pages that are written to become memory.
    lows, highs = np.empty((2, 2 * n, n_axes))
    starts, stops, waiting = np.empty((3, 2 * n), dtype=np.intp)
    used = slice(_split(axes, order, keys, lows, highs, starts, stops, waiting))
    starts, stops = starts[used].copy(), stops[used].copy()
    skips = starts.searchsorted(stops)
    _enclose_children(lows, highs, skips)
    axes = np.ascontiguousarray(axes[:, kept])
    return KdTree(axes, lows[used, kept].copy(), highs[used, kept].copy(), starts, stops, skips), order


def _in_z_order(columns: Floats) -> tuple[Floats, Ints, Ints]:
    """Sort points by their cells' codes on Morton's curve. Return them as rows, their order and the codes."""
    n_axes, n = columns.shape
    n_bits = min((63 - n.bit_length()) // n_axes, n.bit_length(), _MOST_BITS_PER_AXIS)
    spread = np.zeros(1, dtype=np.int64)  # It moves a number's bits apart, for those of the other axes.
    for bit in range(n_bits):
        spread = np.append(spread, spread + 2 ** (bit * n_axes + n.bit_length()))
    lows = columns.min(axis=1)
    scale = (len(spread) - 1) / max((columns.max(axis=1) - lows).max(), 1e-300)
    keys, order, rows = np.arange(n), np.empty(n, dtype=np.intp), np.empty((n, n_axes))

    def encode(part: slice) -> None:
        for axis in range(n_axes if n_bits else 0):
            keys[part] += spread.take(((columns[axis, part] - lows[axis]) * scale).astype(np.intp)) << axis

    def gather(part: slice) -> None:
        order[part] = keys[part] & (2 ** n.bit_length() - 1)
        keys[part] >>= n.bit_length()
        for axis in range(n_axes):
            rows[part, axis] = columns[axis][order[part]]

    map_threads(encode, chunks(n))
    keys.sort()  # With each row's number in its key's last bits, this is several times as quick as `argsort`.
    map_threads(gather, chunks(n))
    return rows, order, keys


@kernel
def _enclose_children(lows: Floats, highs: Floats, skips: Ints) -> None:
    for node in range(len(skips) - 1, -1, -1):
        for axis in range(lows.shape[1] if skips[node] > node + 1 else 0):
            lows[node, axis] = min(lows[node + 1, axis], lows[skips[node + 1], axis])
            highs[node, axis] = max(highs[node + 1, axis], highs[skips[node + 1], axis])


@kernel
def _split(
    axes: Floats,
    order: Ints,
    keys: Ints,
    lows: Floats,
    highs: Floats,
    starts: Ints,
    stops: Ints,
    waiting: Ints,
) -> int:
    """Halve nodes and count them: at the first bit in which their sorted `keys` differ, or across their box.

    `waiting` stacks the stops to come.
    """
    n_nodes, start, depth = 0, 0, 0
    waiting[0] = len(order)
    while depth >= 0:
        stop = waiting[depth]
        starts[n_nodes], stops[n_nodes] = start, stop
        n_nodes += 1
        if stop - start > _LEAF_SIZE and keys[start] != keys[stop - 1]:
            last_left, first_right = start, stop - 1
            while first_right - last_left > 1:
                probe = (last_left + first_right) // 2
                is_left = keys[probe] ^ keys[start] < keys[probe] ^ keys[stop - 1]
                last_left, first_right = (probe, first_right) if is_left else (last_left, probe)
            depth += 1
            waiting[depth] = first_right
            continue
        widest, cut, cut_axis = 0.0, 0.0, 0
        for axis in range(axes.shape[1]):
            low = high = axes[start, axis]
            for i in range(start, stop):
                value = axes[np.uint64(i), axis]
                low, high = value if value < low else low, value if value > high else high
            lows[n_nodes - 1, axis], highs[n_nodes - 1, axis] = low, high
            if high - low > widest:
                middle = 0.5 * (low + high)
                widest, cut, cut_axis = high - low, middle if middle < high else low, axis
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
