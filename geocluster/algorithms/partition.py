"""The steps of k-means and k-medians: each point belongs to one centre."""

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.groups import Groups
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.space import Proposal, Space

_SORT_ABOVE_CENTERS = 300


def label_points(space: Space, points: Floats, centers: Floats) -> Ints:
    """The nearest centre to points in any order. With many centres, sorting the points first pays."""
    k, n = centers.shape[1], points.shape[1]
    if min(k, n) <= _SORT_ABOVE_CENTERS:
        return space.nearest(points, centers)
    cells = Cells(points.copy(), np.ones(n), space.n_axes)
    cells.grow(min(4 * k, n // 16), power=2)
    labels = np.empty(n, dtype=np.int32)
    labels[cells.order] = space.nearest(cells.points, centers)
    return labels


def too_few_places(n_clusters: int, n_places: int, n_rows: int | None = None) -> InputError:
    """The error for a k that the data can't fill."""
    rows = "" if n_rows is None else f" (n_samples={n_rows})"
    return InputError(
        f"Can't make {n_clusters:,} clusters: the data has {n_places:,} distinct "
        f"place{'' if n_places == 1 else 's'} with weight{rows}. Choose a smaller k."
    )


class Partition:
    """Hard assignment of points with positive weights. Only clusters that changed are measured again.

    The first `n_fixed` centres never move, and may stay empty.
    """

    # The first assignment sets these.
    sizes: Ints
    _stale: Bools
    _proposal: Proposal
    _measured_at: Floats

    def __init__(self, space: Space, points: Floats, weights: Floats, power: int, n_fixed: int = 0) -> None:
        self.space, self.points, self.weights = space, points, weights
        self.power, self.n_fixed = power, n_fixed
        self.labels: Ints = np.empty(0, dtype=np.int32)

    def label(self, centers: Floats) -> Ints:
        """Give each point its nearest centre. A subclass may assign by another rule."""
        return self.space.nearest(self.points, centers)

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        changed = self._relabel(centers)
        while not self.sizes[self.n_fixed :].all():
            centers = self._refill(centers)
            changed |= self._relabel(centers)
        return centers, changed

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        known, moved = self._proposal, (centers != self._measured_at).any(axis=0)
        # A mean that has just taken a very short step has converged, and needn't be measured again.
        if self.power == 2 and not self._stale.all():
            arrived = (known.shift < self.space.last_shift(known.radius)) & ~known.ambiguous
            arrived &= (centers == known.centers).all(axis=0)
            known.shift[arrived], moved[arrived] = 0, False
        stale = self._stale | moved | (thorough & known.ambiguous)
        if len(empty := (stale & (self.sizes == 0)).nonzero()[0]):
            known.update(empty, Proposal.blank(centers[:, empty]))
        if len(clusters := (stale & (self.sizes > 0)).nonzero()[0]):
            groups = Groups.of_clusters(self.labels, self.sizes, clusters)
            found = self.space.recenter(
                self.points, self.weights, groups, centers[:, clusters], self.power, thorough
            )
            known.update(clusters, found)
        known.shift[: self.n_fixed], known.ambiguous[: self.n_fixed] = 0, False
        self._stale[:], self._measured_at = False, centers
        return Proposal(*(array.copy() for array in vars(known).values()))

    def _relabel(self, centers: Floats) -> bool:
        k = centers.shape[1]
        earlier, self.labels = self.labels, self.label(centers)
        if len(earlier) == 0:
            self.sizes = np.bincount(self.labels, minlength=k)
            self._stale = np.ones(k, dtype=bool)
            self._proposal, self._measured_at = Proposal.blank(centers), centers
            return True
        if not len(switched := (self.labels != earlier).nonzero()[0]):
            return False
        joined = np.bincount(self.labels[switched], minlength=k)
        left = np.bincount(earlier[switched], minlength=k)
        self.sizes += joined - left
        self._stale |= (joined + left) > 0
        return True

    def _refill(self, centers: Floats) -> Floats:
        """Move empty centres onto the points farthest from their own, at most one from each cluster."""
        empty = self.n_fixed + np.flatnonzero(self.sizes[self.n_fixed :] == 0)
        lengths = self.space.lengths(self.points, centers, self.labels)
        # A user's distance may be above 0 from a place to itself, but a centre there would stay empty.
        axes = slice(self.space.n_axes)
        lengths[(self.points[axes] == centers[axes, self.labels]).all(axis=0)] = 0
        reach = np.zeros(centers.shape[1])
        np.maximum.at(reach, self.labels, lengths)
        farthest = np.flatnonzero((lengths == reach[self.labels]) & (lengths > 0))
        farthest = farthest[np.unique(self.labels[farthest], return_index=True)[1]]
        if len(farthest) == 0:
            raise too_few_places(centers.shape[1], int(np.count_nonzero(self.sizes)))
        chosen = farthest[np.argsort(-lengths[farthest], kind="stable")][: len(empty)]
        centers = centers.copy()
        centers[:, empty[: len(chosen)]] = self.points[:, chosen]
        return centers
