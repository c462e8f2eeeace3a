"""The distinct places among weighted points. Methods that work on these spend nothing on duplicates."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.kdtree import KdTree, build_tree
from geocluster.geometry.space import Space

if TYPE_CHECKING:
    from scipy.spatial import KDTree


@dataclass
class Places:
    """Places with weight, in the order of `tree`. That order doesn't depend on the order of the rows."""

    space: Space
    points: Floats
    weights: Floats  # Each is the total of one place's rows.
    tree: KdTree
    first_rows: Ints  # This is the first row with weight at each place.
    of_rows: Ints  # This is the place of each row, or -1 for a row with no weight.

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
    def index(self) -> "KDTree":
        """SciPy's tree over the same axes, for searches by chord."""
        from scipy.spatial import KDTree  # It takes longer to load than DBSCAN takes on most layers.

        return KDTree(self.tree.axes, balanced_tree=False)

    def lengths(self, queries: Floats, asking: Ints, places: Ints) -> Floats:
        """The defining distance from each of the columns `asking` of `queries` to the matching place."""
        return self.space.pair_lengths(queries, asking, self.points, places)

    def to_rows(self, values: np.ndarray, weightless_values: np.ndarray | float) -> np.ndarray:
        """Spread the places' `values` over their rows, and `weightless_values` over rows of no weight."""
        spread = values[self.of_rows]
        spread[self.of_rows < 0] = weightless_values
        return spread


def merge_places(space: Space, points: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """The first row at each distinct place with weight, and the weight there, sorted by place."""
    rows, runs = _rows_by_place(space, points, weights)
    runs = runs[: len(rows)]  # With no rows, there is no first run.
    return np.minimum.reduceat(rows, runs), np.add.reduceat(weights[rows], runs)


def _rows_by_place(space: Space, points: Floats, weights: Floats) -> tuple[Ints, Ints]:
    """The rows with weight, sorted by place, and where each place's run of them starts."""
    rows = np.flatnonzero(weights)
    keys = points[: space.n_axes]
    rows = rows[_sorting_order(keys.take(rows, axis=1))]
    axes = keys.take(rows, axis=1)
    return rows, np.flatnonzero(np.append(True, (axes[:, 1:] != axes[:, :-1]).any(axis=0)))


def _sorting_order(axes: Floats) -> Ints:
    """Sort columns by their first row, and turn to the slow sort on all rows only for the ties."""
    order = np.argsort(axes[0])
    repeats = np.diff(axes[0, order]) == 0
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    order[tied] = order[tied][np.lexsort(axes[::-1, order[tied]])]
    return order
