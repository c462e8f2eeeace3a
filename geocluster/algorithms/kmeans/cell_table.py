"""Weighted cells in the layout of the kernels, and Lloyd's algorithm on them.

Here distance is the chord with a correction for the arc, and centres are a row each, padded as the table is.
"""

from math import ceil

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.swaps import AXES, HALF_VARIANCE, WEIGHT, Region, Rules, take_step
from geocluster.arrays import Floats, Ints

MOMENTUM = 0.9  # This is Nesterov's momentum. It is dropped for a centre that turns back.
_FIRST_SHAKE = 0.45  # This is a share of a cluster's spread along each axis.
_RANKING_TOL = 1e-3


class CellTable:
    """`scatter` is each cell's own Σ w·|point − mean|², if the cells aren't single places."""

    def __init__(self, job: Job, means: Floats, weights: Floats, scatter: Floats | None = None) -> None:
        self.space, self.weights, self._fixed = job.space.builtin.approximate(), weights, job.fixed
        n_axes = self.space.n_axes
        self.table = np.zeros((AXES + 3 * ceil(n_axes / 3), len(weights)))
        self.axes = self.table[AXES:]
        self.table[WEIGHT], self.axes[:n_axes] = weights, means[:n_axes]
        if scatter is not None:  # From far off, the mean distance to a cell's points is √(d² + this).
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
        aims, last_steps = np.empty_like(centers), np.zeros((len(centers), centers.shape[1] + 2))
        region = Region.of(self.table, aims)
        costs: list[float] = []
        step = np.inf
        while step > tol and len(costs) < max_iter:
            aims[:] = centers
            labels, momentum = self.label(centers), MOMENTUM if costs else 0.0
            cost, step = take_step(region, labels, self.rules, momentum, centers, last_steps)
            costs.append(cost)
        centers[:] = aims
        return costs

    def annealed(self, centers: Floats, n_shakes: int, rng: np.random.Generator) -> Floats:
        """Stochastic relaxation (Zeger and Gersho 1989): shake the centres before each step, ever less."""
        labels, k = self.label(centers), len(centers)
        squares = self.weights * (self.axes - centers.T.take(labels, axis=1)) ** 2
        totals = np.bincount(labels, self.weights, k)
        spread = np.sqrt([np.bincount(labels, row, k) / np.where(totals, totals, 1) for row in squares]).T
        spread[: self.rules.n_fixed] = 0
        shaken = centers.copy()
        for heat in np.linspace(_FIRST_SHAKE, 0, n_shakes, endpoint=False):
            shaken += heat * spread * rng.standard_normal(centers.shape)
            self.converge(shaken, tol=0, max_iter=1)
        return shaken

    def best_of(self, rivals: list[Floats], max_iter: int) -> Floats:
        """The centres with the least cost, once each set has taken a few steps."""
        if len(rivals) == 1:
            return rivals[0]
        costs = np.array([self.converge(centers, _RANKING_TOL, max_iter)[-1] for centers in rivals])
        # Rounding must not choose between equals, or the unit of weight would change the result.
        return rivals[np.argmax(costs <= costs.min() * (1 + 1e-9))]
