"""A problem holds the rows of a fit with limits, and what the limits come to for one k."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.limits.radius.centers import RadiusConstrained
from geocluster.algorithms.limits.rules import LOAD, Bounds, Limits, even_load
from geocluster.algorithms.limits.transport.links import CostFunction, CostMatrix, Demand
from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.space import SmoothSpace

_HEADROOM = 0.1  # Split rows keep this share of a typical row clear of each bound.


@dataclass(frozen=True)
class Problem:
    """`points` are in spatial order, and `input_rows` gives each one's place in the input."""

    job: Job
    space: SmoothSpace
    limits: Limits
    points: Floats
    weights: Floats
    input_rows: Ints
    leeway: float = 0.0  # Split rows may leave a load this far from the even one.

    def with_k(self, k: int) -> "Problem":
        return replace(self, job=replace(self.job, k=k))

    def only(self, chosen: Bools) -> "Problem":
        """Keep some of the rows, and one centre that is free."""
        job = replace(self.job, k=1, fixed=self.job.fixed[:, :0])
        points = self.points.compress(chosen, axis=1)
        return Problem(job, self.space, self.limits, points, self.weights[chosen], self.input_rows[chosen])

    @property
    def has_radius(self) -> bool:
        return self.limits.radius < np.inf

    @cached_property
    def moving_space(self) -> SmoothSpace:
        """This space's M-step keeps to the radius."""
        return RadiusConstrained(self.space, self.limits.radius) if self.has_radius else self.space

    @cached_property
    def moving_weights(self) -> Floats:
        """The M-step uses these weights. Those of zero count only in a cluster that has no others."""
        return self._weights_at_least(1e-30)

    @cached_property
    def bounds(self) -> Bounds:
        return self.limits.bounds(self.job.k, self.weights, self.job.n_fixed)

    @cached_property
    def even_load(self) -> float | None:
        """This is the load to aim for, if loads are to be even."""
        return even_load(self.weights, self.job.k) if self.limits.evens_loads(self.weights) else None

    @cached_property
    def demand(self) -> Demand:
        """The transport problem assigns these rows. Those of no weight still prefer a near centre."""
        loads = np.minimum(self.weights, self.even_load or np.inf)
        return Demand(self.points, self._weights_at_least(1e-9), np.array([np.ones(len(loads)), loads]))

    @cached_property
    def split_bounds(self) -> Bounds:
        """These bounds apply while rows may be split, so that loads can be exactly even."""
        low, high = self.bounds.low.copy(), self.bounds.high.copy()
        mean_load = self.demand.amounts[LOAD].sum() / self.job.k
        if not self.has_radius:
            # Whole rows leave gaps. Spare room is of use in every cluster, not far away in a few.
            high[LOAD] -= _HEADROOM * np.average(self.weights, weights=self.weights)
        high[LOAD] = np.maximum(high[LOAD], mean_load)
        if self.even_load is not None:
            low[LOAD] = max(mean_load - self.leeway, 0)
            high[LOAD] = min(mean_load + self.leeway, high[LOAD, 0])
        return self.bounds._replace(low=low, high=high)

    def matrix(self, centers: Floats) -> CostMatrix:
        return CostMatrix(self.space, self.demand, centers, CostFunction(self.job.power, self.limits.radius))

    def broken(self, centers: Floats, labels: Ints) -> str | None:
        """Say which limit a result breaks, by the space's defining distances."""
        lengths = self.space.distances(self.points, centers[:, labels]) if self.has_radius else None
        return self.limits.broken(labels, centers.shape[1], self.weights, lengths)

    def _weights_at_least(self, share_of_lightest: float) -> Floats:
        return np.maximum(self.weights, share_of_lightest * self.weights[self.weights > 0].min())
