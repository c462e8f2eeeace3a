"""What lies within a radius of each place, without ever listing the pairs.

Kernels take whole nodes of a k-d tree where the chords alone decide. They hand the undecided pairs
back in batches of bounded size, for the space's own distance to settle.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.neighbours.kdtree import KdTree
from geocluster.geometry.space import Space
from geocluster.kernels.chords import square_to_point, squares_to_box
from geocluster.kernels.decorators import inline_kernel, kernel
from geocluster.kernels.union_find import find_root, unite
from geocluster.threads import chunks

_QUERIES_PER_TASK = 8192
_BATCH_PAIRS = 32_768
_NO_TIMES = np.empty(0, dtype=np.int64)


class _Extent(NamedTuple):
    """How far a ball reaches, in space and in time."""

    sure: float  # A pair within this squared chord is in the ball, and one beyond `possible` is not.
    possible: float
    window: int
    times: Ints
    periods: Ints  # These are each node's first and last time.


class _Tally(NamedTuple):
    """The values that are summed over each ball until they are `enough`, or whose greatest is taken."""

    values: Floats
    node_values: Floats
    summing: bool
    enough: float
    totals: Floats


class Balls:
    """Balls of one `radius`, over `points` that are in the order of their `tree`.

    If the points have `times`, a ball holds only those within `window` of its own time.
    """

    def __init__(
        self,
        space: Space,
        points: Floats,
        tree: KdTree,
        radius: float,
        times: Ints | None = None,
        window: int = 0,
    ) -> None:
        self.space, self.points, self.tree, self.radius = space, points, tree, radius
        sure, possible = (min(float(chord), 1e150) ** 2 for chord in space.chord_bracket(radius))
        self._extent = _Extent(sure, possible, window, _NO_TIMES, _NO_TIMES.reshape(0, 2))
        if times is not None:
            periods = np.column_stack([tree.fold(np.minimum, times), tree.fold(np.maximum, times)])
            self._extent = self._extent._replace(times=times, periods=periods)

    def weigh_at_least(
        self, queries: Floats, weights: Floats, enough: float, times: Ints | None = None
    ) -> Bools:
        """Whether the points in the ball of each column of `queries`, at its time, weigh `enough`."""
        return self._aggregate(queries, times, np.add, weights, enough) >= enough

    def greatest(self, queries: Floats, values: Floats, times: Ints | None = None) -> Floats:
        """The greatest of the positive `values` in the ball of each query, or 0."""
        return self._aggregate(queries, times, np.maximum, values, np.inf)

    def components(self) -> Ints:
        """Each point's connected component, named by its first point. Points within the radius are linked."""
        n = self.points.shape[1]
        parents, is_joined = np.arange(n), np.zeros(len(self.tree.starts), dtype=bool)
        pairs, start, n_near = self._batch(), 0, 0
        while start < n or n_near:
            start, n_pairs = _link(self.tree, self._extent, start, n_near, parents, is_joined, pairs)
            near = self._settle(self.points, pairs[:n_pairs])
            n_near = len(near)
            pairs[:n_near] = near
        while (parents[parents] != parents).any():
            parents = parents[parents]
        return parents

    def _batch(self) -> Ints:
        """Room for a batch of pairs. Its last query may add a pair for every point."""
        return np.empty((_BATCH_PAIRS + self.points.shape[1], 2), dtype=np.intp)

    def _settle(self, queries: Floats, pairs: Ints) -> Ints:
        return pairs[self.space.pair_lengths(queries, pairs[:, 0], self.points, pairs[:, 1]) <= self.radius]

    def _aggregate(
        self, queries: Floats, times: Ints | None, combine: np.ufunc, values: Floats, enough: float
    ) -> Floats:
        axes = np.ascontiguousarray(queries[: self.space.n_axes].T)
        totals = np.zeros(len(axes))
        tally = _Tally(values, self.tree.fold(combine, values), combine is np.add, float(enough), totals)
        times = _NO_TIMES if times is None else times

        def sweep(part: slice) -> None:
            pairs, start = self._batch(), part.start
            while start < part.stop:
                start, n_pairs = _sweep(
                    self.tree, self._extent, tally, axes[: part.stop], times, start, pairs
                )
                asking, near = self._settle(queries, pairs[:n_pairs]).T
                combine.at(totals, asking, values[near])

        self.space.map(sweep, chunks(len(axes), _QUERIES_PER_TASK))
        return totals


@inline_kernel
def _time_span(now: int, periods: Ints, node: int) -> tuple[int, int]:
    """The shortest and longest gaps in time to a node's points. The shortest is negative among them."""
    if len(periods) == 0:
        return 0, 0
    before, after = periods[np.uint64(node), 0] - now, now - periods[np.uint64(node), 1]
    return max(before, after), -min(before, after)


@kernel
def _sweep(
    tree: KdTree, extent: _Extent, tally: _Tally, queries: Floats, query_times: Ints, query: int, pairs: Ints
) -> tuple[int, int]:
    """Sum the values surely in each ball, or take their greatest. Return the next query and `n_pairs`."""
    axes, lows, highs, starts, stops, skips = tree
    sure, possible, window, times, periods = extent
    values, node_values, summing, enough, totals = tally
    n_pairs = 0
    while query < len(queries) and n_pairs < _BATCH_PAIRS:
        total, undecided, node, n_listed = 0.0, 0.0, 0, n_pairs
        now = query_times[query] if len(times) else 0
        while node < len(skips) and total < enough:
            nearest, farthest = squares_to_box(queries, query, lows, highs, node)
            soonest, latest = _time_span(now, periods, node)
            if nearest > possible or soonest > window or (not summing and node_values[node] <= total):
                node = skips[node]
            elif farthest <= sure and latest <= window:
                total = total + node_values[node] if summing else node_values[node]
                node = skips[node]
            else:
                if skips[node] == node + 1:
                    for point in range(starts[node], stops[node]):
                        square, value = square_to_point(queries, query, axes, point), values[np.uint64(point)]
                        if latest > window:
                            square = square if abs(times[np.uint64(point)] - now) <= window else np.inf
                        counted = value * (square <= sure)
                        total = total + counted if summing else max(total, counted)
                        if (square > sure) & (square <= possible):
                            pairs[n_listed, 0], pairs[n_listed, 1] = query, point
                            n_listed += 1
                            undecided += value
                node += 1
        if not summing or total < enough <= total + undecided:
            n_pairs = n_listed
        totals[query] = total
        query += 1
    return query, n_pairs


@kernel
def _link(
    tree: KdTree, extent: _Extent, query: int, n_near: int, parents: Ints, is_joined: Bools, pairs: Ints
) -> tuple[int, int]:
    """Join the first `n_near` pairs, then each point to the earlier ones surely in its ball.

    `is_joined` marks the nodes known to lie in one component, so that one point can stand for each.
    """
    axes, lows, highs, starts, stops, skips = tree
    sure, possible, window, times, periods = extent
    for pair in range(n_near):
        unite(parents, pairs[pair, 0], pairs[pair, 1])
    n_pairs = 0
    while query < len(axes) and n_pairs < _BATCH_PAIRS:
        root, node, n_listed = find_root(parents, query), 0, n_pairs
        now = times[query] if len(times) else 0
        while node < len(skips) and starts[node] < query:
            nearest, farthest = squares_to_box(axes, query, lows, highs, node)
            soonest, latest = _time_span(now, periods, node)
            is_apart = nearest > possible or soonest > window
            if is_apart or (is_joined[node] and find_root(parents, starts[node]) == root):
                node = skips[node]
            elif farthest <= sure and latest <= window:
                for point in range(starts[node], starts[node] + 1 if is_joined[node] else stops[node]):
                    root = unite(parents, root, point)
                is_joined[node] = True
                node = skips[node]
            else:
                if skips[node] == node + 1:
                    for point in range(starts[node], min(stops[node], query)):
                        if parents[np.uint64(point)] != root:
                            square = square_to_point(axes, query, axes, point)
                            if latest > window:
                                square = square if abs(times[np.uint64(point)] - now) <= window else np.inf
                            if square <= sure:
                                root = unite(parents, root, point)
                            elif square <= possible:
                                pairs[n_listed, 1] = point
                                n_listed += 1
                node += 1
        for pair in range(n_pairs, n_listed):
            pairs[n_pairs, 0], pairs[n_pairs, 1] = query, pairs[pair, 1]
            n_pairs += find_root(parents, pairs[pair, 1]) != root
        query += 1
    return query, n_pairs
