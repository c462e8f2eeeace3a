"""The rows of a fit with limits, and what the limits come to for one k."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.limits.links import Demand, Market, Tariff
from geocluster.algorithms.limits.rules import LOAD, Limits, Quotas, even_load
from geocluster.algorithms.limits.tether import Tethered
from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.space import SmoothSpace

_HEADROOM = 0.1  # Of a typical row's weight.


@dataclass(frozen=True)
class Problem:
    """`points` are in spatial order, and `input_rows` gives each one's place in the input."""

    job: Job
    space: SmoothSpace
    limits: Limits
    points: Floats
    weights: Floats
    input_rows: Ints
    leeway: float = 0.0  # How far split rows may leave a load from the even one.

    def with_k(self, k: int) -> "Problem":
        return replace(self, job=replace(self.job, k=k))

    def only(self, chosen: Bools) -> "Problem":
        """Some of the rows, for one centre that is free."""
        job = replace(self.job, k=1, fixed=self.job.fixed[:, :0])
        points = self.points.compress(chosen, axis=1)
        return Problem(job, self.space, self.limits, points, self.weights[chosen], self.input_rows[chosen])

    @property
    def has_radius(self) -> bool:
        return self.limits.radius < np.inf

    @cached_property
    def moving_space(self) -> SmoothSpace:
        """The space whose M-step keeps to the radius."""
        return Tethered(self.space, self.limits.radius) if self.has_radius else self.space

    @cached_property
    def moving_weights(self) -> Floats:
        """Weights for the M-step. Those of zero count only in a cluster that has no others."""
        return self._weights_at_least(1e-30)

    @cached_property
    def quotas(self) -> Quotas:
        return self.limits.quotas(self.job.k, self.weights, self.job.n_fixed)

    @cached_property
    def even_load(self) -> float | None:
        """The load to aim for, if loads are to be even."""
        return even_load(self.weights, self.job.k) if self.limits.evens_loads(self.weights) else None

    @cached_property
    def demand(self) -> Demand:
        """The rows for the transport problem. Those of no weight still prefer a near centre."""
        loads = np.minimum(self.weights, self.even_load or np.inf)
        return Demand(self.points, self._weights_at_least(1e-9), np.array([np.ones(len(loads)), loads]))

    @cached_property
    def split_quotas(self) -> Quotas:
        """The quotas where rows may be split, so that loads can be exactly even."""
        low, high = self.quotas.low.copy(), self.quotas.high.copy()
        mean_load = self.demand.amounts[LOAD].sum() / self.job.k
        if not self.has_radius:
            # Whole rows leave gaps. Spare room is of use in every cluster, not far away in a few.
            high[LOAD] -= _HEADROOM * np.average(self.weights, weights=self.weights)
        high[LOAD] = np.maximum(high[LOAD], mean_load)
        if self.even_load is not None:
            low[LOAD] = max(mean_load - self.leeway, 0)
            high[LOAD] = min(mean_load + self.leeway, high[LOAD, 0])
        return Quotas(low, high, self.quotas.kinds)

    def market(self, centers: Floats) -> Market:
        return Market(self.space, self.demand, centers, Tariff(self.job.power, self.limits.radius))

    def broken(self, centers: Floats, labels: Ints) -> str | None:
        """Which limit a result breaks, by the space's defining distances."""
        lengths = self.space.distances(self.points, centers[:, labels]) if self.has_radius else None
        return self.limits.broken(labels, centers.shape[1], self.weights, lengths)

    def _weights_at_least(self, share_of_lightest: float) -> Floats:
        return np.maximum(self.weights, share_of_lightest * self.weights[self.weights > 0].min())
