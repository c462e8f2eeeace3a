"""What lies within a radius of each place, without ever listing the pairs.

Kernels take whole nodes of a k-d tree where the chords alone decide. A node that is narrower than the radius
acts as one cell of Gunawan's (2013) grid does, so a longer radius costs less. The undecided pairs come back
in batches of bounded size, for the space's own distance to settle.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.neighbours.kdtree import KdTree, build_tree
from geocluster.geometry.space import Space
from geocluster.kernels.chords import square_to_point, squares_between_boxes, squares_to_box
from geocluster.kernels.decorators import exact_inner_kernel, kernel
from geocluster.kernels.union_find import find_root, unite
from geocluster.threads import chunks

_QUERIES_PER_TASK = 16_384
_BATCH_PAIRS = 32_768


class _Extent(NamedTuple):
    """How far a ball reaches, in space and in time."""

    sure: float  # A pair within this squared chord is in the ball, and one beyond `possible` is not.
    possible: float
    window: int
    times: Ints  # There are none if time doesn't count.
    periods: Ints  # These are each node's first and last time.


class _Tally(NamedTuple):
    """The values that are summed over each ball until they are `enough`, or whose greatest is taken."""

    values: Floats
    node_values: Floats
    summing: bool
    enough: float
    totals: Floats


class Balls:
    """A ball of one `radius` around each place. With `times`, it holds only those within `window` of its own.

    Columns of `points` that are alike, in their times too, are one place. `of_rows` has the place of each.
    """

    def __init__(
        self, space: Space, points: Floats, radius: float, times: Ints | None = None, window: int = 0
    ) -> None:
        self._space, self._points, self._radius = space, points, radius
        sure, possible = (min(float(chord), 1e150) for chord in space.chord_bracket(radius))
        # The tree prunes best if a window is as long as the radius.
        time_axis = None if times is None else possible / max(window, 1) * times
        tree, rows = build_tree(points[: space.n_axes].T, time_axis, by_z_order=True)
        own_times, periods = rows[:0] if times is None else times[rows], np.empty((0, 2), dtype=np.int64)
        self.of_rows = np.empty_like(rows)
        n = _merge_repeats(tree, own_times, rows, self.of_rows)
        tree = tree._replace(axes=tree.axes[:n], stops=np.append(tree.starts, n)[tree.skips])
        if times is not None:
            periods = np.column_stack([tree.fold(each, own_times[:n]) for each in (np.minimum, np.maximum)])
        self._tree, self._rows = tree, rows[:n]
        self._extent = _Extent(sure**2, possible**2, window, own_times[:n], periods)

    def weigh_at_least(self, weights: Floats, enough: float) -> Bools:
        """Whether the places in each ball weigh `enough`."""
        node_weights, is_dense = self._tree.fold(np.add, weights), np.zeros(len(weights), dtype=bool)
        tally = _Tally(weights, node_weights, True, float(enough), np.zeros(len(weights)))
        _mark_dense_cells(self._tree, self._extent, tally, is_dense)
        return is_dense | (self._aggregate(tally, np.flatnonzero(~is_dense)) >= enough)

    def greatest(self, values: Floats, asking: Ints) -> Floats:
        """The greatest of the places' `values`, which aren't negative, in the ball of each place `asking`."""
        tally = _Tally(values, self._tree.fold(np.maximum, values), False, np.inf, np.zeros(len(values)))
        return self._aggregate(tally, np.sort(asking))[asking]

    def components(self, is_member: Bools) -> Ints:
        """The connected component of each member, where those in one another's balls are linked; else -1."""
        tree, n = self._tree, len(is_member)
        parents = np.where(is_member, np.arange(n), -1)
        forest = parents, tree.fold(np.maximum, parents), np.zeros(len(tree.skips), dtype=bool)
        stack, pairs = np.zeros((2 * len(tree.skips) + 2, 2), dtype=np.intp), self._batch()
        depth, near = 1, pairs[:0]
        while depth or len(near):
            depth, n_pairs = _link(tree, self._extent, forest, near, stack, depth, pairs)
            near = self._settle(pairs[:n_pairs])
        return parents

    def _batch(self) -> Ints:
        """Room for a batch of pairs. Its last query may add a pair for every place."""
        return np.empty((2 * _BATCH_PAIRS + len(self._rows), 2), dtype=np.intp)

    def _settle(self, pairs: Ints) -> Ints:
        """Those of the pairs that are within the radius."""
        if not len(pairs):
            return pairs
        pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]  # Some spaces are quick only from one to many.
        first, second = self._rows[pairs.T]
        return pairs[self._space.pair_lengths(self._points, first, self._points, second) <= self._radius]

    def _aggregate(self, tally: _Tally, asking: Ints) -> Floats:
        def sweep(part: slice) -> None:
            queries, pairs, leaves = asking[part], self._batch(), np.empty_like(self._tree.skips)
            while len(queries):
                n_done, n_pairs = _sweep(self._tree, self._extent, tally, queries, leaves, pairs)
                queries, (own, near) = queries[n_done:], self._settle(pairs[:n_pairs]).T
                (np.add if tally.summing else np.maximum).at(tally.totals, own, tally.values[near])

        self._space.map(sweep, chunks(len(asking), _QUERIES_PER_TASK))
        return tally.totals


@kernel
def _merge_repeats(tree: KdTree, times: Ints, rows: Ints, of_rows: Ints) -> int:
    """Close up the points, their `times` and their `rows` so that none is repeated, and count them."""
    axes, _, _, starts, stops, skips = tree
    n = 0
    for node in range(len(skips)):
        start, starts[node] = starts[node], n
        for point in range(start, stops[node] if skips[node] == node + 1 else start):
            twin = starts[node]
            while twin < n and (
                axes[np.uint64(twin), 0] != axes[np.uint64(point), 0]
                or square_to_point(axes, twin, axes, point) > 0
                or (len(times) > 0 and times[twin] != times[point])
            ):
                twin += 1
            of_rows[rows[point]] = twin
            if twin == n:
                for axis in range(axes.shape[1]):
                    axes[n, axis] = axes[point, axis]
                if len(times):
                    times[n] = times[point]
                rows[n] = rows[point]
                n += 1
    return n


@exact_inner_kernel
def _between_nodes(tree: KdTree, extent: _Extent, first: int, second: int) -> tuple[float, float]:
    """The least and the greatest squared chord between two nodes. One past the window is infinite."""
    nearest, farthest = squares_between_boxes(tree.lows, tree.highs, first, tree.lows, tree.highs, second)
    periods = extent.periods
    if len(periods):
        before, after = periods[first, 0] - periods[second, 1], periods[second, 0] - periods[first, 1]
        nearest = np.inf if max(before, after) > extent.window else nearest
        farthest = np.inf if -min(before, after) > extent.window else farthest
    return nearest, farthest


@exact_inner_kernel
def _between_points(axes: Floats, times: Ints, window: int, first: int, second: int) -> float:
    if len(times) and abs(times[np.uint64(first)] - times[np.uint64(second)]) > window:
        return np.inf
    return square_to_point(axes, first, axes, second)


@kernel
def _mark_dense_cells(tree: KdTree, extent: _Extent, tally: _Tally, is_dense: Bools) -> None:
    """Mark the points of each node that weighs enough, and lies in the ball of every one of them."""
    node = 0
    while node < len(tree.skips):
        if tally.node_values[node] < tally.enough:
            node = tree.skips[node]
        elif _between_nodes(tree, extent, node, node)[1] <= extent.sure:
            is_dense[tree.starts[node] : tree.stops[node]] = True
            node = tree.skips[node]
        else:
            node += 1


@exact_inner_kernel
def _survey(tree: KdTree, extent: _Extent, tally: _Tally, leaf: int, leaves: Ints) -> tuple[float, int]:
    """Tally the nodes that are in every ball of a `leaf`, and list the `leaves` that may be in some."""
    skips, node_values = tree.skips, tally.node_values
    shared, n_leaves, node = 0.0, 0, 0
    while node < len(skips) and shared < tally.enough:
        nearest, farthest = _between_nodes(tree, extent, leaf, node)
        if nearest > extent.possible or (not tally.summing and node_values[node] <= shared):
            node = skips[node]
        elif farthest <= extent.sure:
            shared = shared + node_values[node] if tally.summing else node_values[node]
            node = skips[node]
        else:
            leaves[n_leaves] = node
            n_leaves += skips[node] == node + 1
            node += 1
    return shared, n_leaves


@kernel
def _sweep(
    tree: KdTree, extent: _Extent, tally: _Tally, queries: Ints, leaves: Ints, pairs: Ints
) -> tuple[int, int]:
    """Tally what is surely in the balls of rising `queries`. Count those done, and the undecided pairs."""
    axes, lows, highs, starts, stops, skips = tree
    sure, possible, window, times, _ = extent
    values, node_values, summing, enough, totals = tally
    n_done, n_pairs, leaf, shared, n_leaves = 0, 0, 0, 0.0, 0
    while n_done < len(queries) and n_pairs < _BATCH_PAIRS:
        query = queries[n_done]
        if n_done == 0 or stops[leaf] <= query:
            while stops[leaf] <= query or skips[leaf] > leaf + 1:
                leaf = skips[leaf] if stops[leaf] <= query else leaf + 1
            shared, n_leaves = _survey(tree, extent, tally, leaf, leaves)
        total, undecided, n_listed = shared, 0.0, n_pairs
        for node in leaves[:n_leaves]:
            if total >= enough:
                break
            if (summing or node_values[node] > total) and (
                squares_to_box(axes, query, lows, highs, node)[0] <= possible
            ):
                for point in range(starts[node], stops[node]):
                    square, value = (
                        _between_points(axes, times, window, query, point),
                        values[np.uint64(point)],
                    )
                    counted = value * (square <= sure)
                    total = total + counted if summing else max(total, counted)
                    if (square > sure) & (square <= possible) & (value > 0):
                        pairs[n_listed, 0], pairs[n_listed, 1] = query, point
                        n_listed += 1
                        undecided += value
        if not summing or total < enough <= total + undecided:
            n_pairs = n_listed
        totals[query] = total
        n_done += 1
    return n_done, n_pairs


@exact_inner_kernel
def _join(tree: KdTree, forest: tuple, node: int) -> int:
    """Put all the members in a node in one set, and return one of them."""
    parents, samples, is_joined = forest
    if not is_joined[node]:
        for point in range(tree.starts[node], tree.stops[node]):
            if parents[point] >= 0:
                unite(parents, samples[node], point)
        is_joined[node : tree.skips[node]] = True
    return samples[node]


@exact_inner_kernel
def _link_leaves(
    tree: KdTree, extent: _Extent, forest: tuple, first: int, second: int, pairs: Ints, n_pairs: int
) -> int:
    """Link the members of two leaves, or of one with itself, and add the undecided pairs to `pairs`."""
    (axes, lows, highs, starts, stops, _), (parents, samples, is_joined) = tree, forest
    sure, possible, window, times, _ = extent
    for query in range(starts[first], stops[first]):
        if parents[query] < 0 or squares_to_box(axes, query, lows, highs, second)[0] > possible:
            continue
        root = find_root(parents, query)
        if is_joined[second] and find_root(parents, samples[second]) == root:
            continue
        for point in range(starts[second], query if first == second else stops[second]):
            square, parent = _between_points(axes, times, window, query, point), parents[np.uint64(point)]
            if (square <= possible) & (parent >= 0) & (parent != root):
                if square <= sure:
                    root = unite(parents, root, point)
                elif find_root(parents, point) != root:
                    pairs[n_pairs, 0], pairs[n_pairs, 1] = query, point
                    n_pairs += 1
    if first == second:
        root, is_joined[first] = find_root(parents, samples[first]), True
        for point in range(starts[first], stops[first]):
            is_joined[first] &= parents[point] < 0 or find_root(parents, point) == root
    return n_pairs


@kernel
def _link(
    tree: KdTree, extent: _Extent, forest: tuple, near: Ints, stack: Ints, depth: int, pairs: Ints
) -> tuple[int, int]:
    """Join the `near` pairs, and go on with a dual-tree search. Return its depth, and count undecided pairs.

    The `forest` has each member's parent and, for each node, a member and whether all are known to be joined.
    """
    (parents, samples, is_joined), skips, n_pairs = forest, tree.skips, 0
    for pair in range(len(near)):
        unite(parents, near[pair, 0], near[pair, 1])
    while depth and n_pairs < _BATCH_PAIRS:
        depth -= 1
        first, second = stack[depth, 0], stack[depth, 1]
        if skips[first] - first < skips[second] - second:
            first, second = second, first
        if min(samples[first], samples[second]) < 0 or (
            is_joined[first]
            and is_joined[second]
            and find_root(parents, samples[first]) == find_root(parents, samples[second])
        ):
            continue
        nearest, farthest = _between_nodes(tree, extent, first, second)
        if farthest <= extent.sure:
            unite(parents, _join(tree, forest, first), _join(tree, forest, second))
        elif nearest <= extent.possible and skips[first] == first + 1:
            n_pairs = _link_leaves(tree, extent, forest, first, second, pairs, n_pairs)
        elif nearest <= extent.possible:
            # The halves of one node are each searched first, so that they are joined when they meet.
            left, right = first + 1, skips[first + 1]
            stack[depth, 0], stack[depth, 1] = left, right
            depth += first == second
            for half in (right, left):
                stack[depth, 0], stack[depth, 1] = half, half if first == second else second
                depth += 1
    for point in range(0 if depth else len(parents)):
        if parents[point] >= 0:  # A parent comes before its children, so this leaves each with its root.
            parents[point] = parents[parents[point]]
    return depth, n_pairs
