"""Weighted cells in the layout of the kernels, and Lloyd's iteration on them.

Here distance is the chord with a correction for the arc, and centres are a row each, of at least three axes.
"""

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.swaps import AXES, HALF_VARIANCE, WEIGHT, Rules, take_step
from geocluster.arrays import Floats, Ints

_MOMENTUM = 0.8


class CellTable:
    """`scatter` is each cell's own Σ w·|point − mean|², if the cells aren't single places."""

    def __init__(self, job: Job, means: Floats, weights: Floats, scatter: Floats | None = None) -> None:
        self.space, self.weights, self._fixed = job.space.ground.rough(), weights, job.fixed
        n_axes = self.space.n_axes
        self.table = np.zeros((AXES + max(n_axes, 3), len(weights)))
        self.axes = self.table[AXES:]
        self.table[WEIGHT], self.axes[:n_axes] = weights, means[:n_axes]
        if scatter is not None:  # From afar, the mean distance is √(d² + this).
            self.table[HALF_VARIANCE] = scatter / (2 * weights)
        self.rules = Rules(job.power, job.n_fixed, np.zeros(len(self.axes)))
        self.rules.inverse_semi_axes[:n_axes] = self.space.inverse_semi_axes

    def as_rows(self, points: Floats) -> Floats:
        """Centres of this table, from points of the space."""
        rows = np.zeros((points.shape[1], len(self.axes)))
        rows[:, : self.space.n_axes] = points[: self.space.n_axes].T
        return rows

    def as_points(self, centers: Floats) -> Floats:
        """Undo `as_rows`. Fixed centres get their very coordinates back."""
        points = self.space.from_axes(centers[:, : self.space.n_axes].T)
        points[:, : self.rules.n_fixed] = self._fixed
        return points

    def label(self, centers: Floats) -> Ints:
        """The nearest centre to each cell."""
        return self.space.nearest(self.axes, centers.T)

    def converge(self, centers: Floats, tol: float, max_iter: int = 200) -> list[float]:
        """Move `centers`, with momentum, until no step is `tol` of a radius. Return the cost before each."""
        k, n_axes = centers.shape
        aims, work = np.empty_like(centers), np.empty((4, len(self.weights)))
        scratch = np.arange(k), *np.zeros((2, k, n_axes + 2)), work
        costs: list[float] = []
        step = np.inf
        while step > tol and len(costs) < max_iter:
            aims[:] = centers
            labels, momentum = self.label(centers), _MOMENTUM if costs else 0.0
            cost, step = take_step(self.table, labels, *self.rules, momentum, centers, aims, *scratch)
            costs.append(cost)
        centers[:] = aims
        return costs
