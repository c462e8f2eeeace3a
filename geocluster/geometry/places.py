"""The distinct places among weighted points. Methods that work on these spend nothing on duplicates."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from geocluster.arrays import Floats, Ints
from geocluster.geometry.kdtree import KdTree, build_tree
from geocluster.geometry.metric_space import ScipySpace
from geocluster.geometry.space import Space


@dataclass
class Places:
    """Places with weight, in the order of `tree`. That order doesn't depend on the order of the rows."""

    space: Space
    points: Floats
    weights: Floats  # The total of each place's rows.
    tree: KdTree
    first_rows: Ints  # The first row with weight at each place.
    of_rows: Ints  # The place of each row; -1 for a row with no weight.

    @classmethod
    def gather(cls, space: Space, points: Floats, weights: Floats) -> Self:
        """Merge the columns of `points` that are one place."""
        rows, runs = _rows_by_place(space, points, weights)
        tree, order = build_tree(points[: space.n_axes].take(rows[runs], axis=1).T)
        numbers = np.empty_like(order)
        numbers[order] = np.arange(len(order))
        of_rows = np.full(len(weights), -1)
        of_rows[rows] = numbers.repeat(np.diff(runs, append=len(rows)))
        first_rows = np.minimum.reduceat(rows, runs)[order]
        totals = np.add.reduceat(weights[rows], runs)[order]
        return cls(space, points.take(first_rows, axis=1), totals, tree, first_rows, of_rows)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def index(self) -> KDTree:
        """SciPy's tree over the same axes, for searches by chord."""
        return KDTree(self.tree.axes, balanced_tree=False)

    def lengths(self, queries: Floats, asking: Ints, places: Ints) -> Floats:
        """The defining distance from each of the columns `asking` of `queries` to the matching place."""
        return pair_lengths(self.space, queries, asking, self.points, places)


def pair_lengths(space: Space, queries: Floats, asking: Ints, points: Floats, asked: Ints) -> Floats:
    """The defining distance between the columns `asking` of `queries` and `asked` of `points`."""
    if len(asking) == 0:
        return np.empty(0)
    if not isinstance(space, ScipySpace):
        return space.distances(queries.take(asking, axis=1), points.take(asked, axis=1))
    # SciPy is quick only from one point to many, and the pairs come in such runs.
    cuts = [0, *(np.flatnonzero(np.diff(asking)) + 1), len(asking)]
    runs = ((asking[start : start + 1], asked[start:stop]) for start, stop in pairwise(cuts))
    return np.concatenate([space.distances(queries[:, one], points.take(many, axis=1)) for one, many in runs])


def merge_places(space: Space, points: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """The first row at each distinct place with weight, and the weight there, sorted by place."""
    rows, runs = _rows_by_place(space, points, weights)
    return np.minimum.reduceat(rows, runs), np.add.reduceat(weights[rows], runs)


def _rows_by_place(space: Space, points: Floats, weights: Floats) -> tuple[Ints, Ints]:
    """The rows with weight, sorted by place, and where each place's run of them starts."""
    rows = np.flatnonzero(weights)
    rows = rows[_sorting_order(points[: space.n_axes].take(rows, axis=1))]
    axes = points[: space.n_axes].take(rows, axis=1)
    return rows, np.flatnonzero(np.append(True, (axes[:, 1:] != axes[:, :-1]).any(axis=0)))


def _sorting_order(axes: Floats) -> Ints:
    """Sort columns by their first row, and turn to the slow sort on all rows only for the ties."""
    order = np.argsort(axes[0])
    repeats = np.diff(axes[0, order]) == 0
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    order[tied] = order[tied][np.lexsort(axes[::-1, order[tied]])]
    return order
