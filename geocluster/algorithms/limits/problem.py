"""A problem holds the rows of a fit with limits, and what the limits come to for one k."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD, SIZE, Bounds
from geocluster.algorithms.assignment.evening import EvenLoads
from geocluster.algorithms.job import Job
from geocluster.algorithms.limits.coarsening import Demand
from geocluster.algorithms.limits.radius.centers import RadiusConstrained
from geocluster.algorithms.limits.resources import even_load
from geocluster.algorithms.limits.rules import Limits
from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.space import SmoothSpace, Space

_HEADROOM = 0.1  # Split rows keep this share of a typical row clear of each bound.


@dataclass(frozen=True)
class Problem:
    """`points` are in spatial order, and `input_rows` gives each one's place in the input.

    `space` has the job's points, and a distance that follows chords. Starts are sought in it.
    """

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
        points, limits = self.points.compress(chosen, axis=1), self.limits.of_rows(np.flatnonzero(chosen))
        return Problem(job, self.space, limits, points, self.weights[chosen], self.input_rows[chosen])

    @property
    def has_radius(self) -> bool:
        return self.limits.radius < np.inf

    @property
    def spare(self) -> float:
        """This is how many quarters of a second the fit may spend on a better answer."""
        return self.job.effort.budgets_left(len(self.weights))

    @cached_property
    def moving_space(self) -> Space:
        """This is the job's own space, with an M-step that keeps to any radius."""
        return RadiusConstrained(self.space, self.limits.radius) if self.has_radius else self.job.space

    @cached_property
    def moving_weights(self) -> Floats:
        """The M-step uses these weights. Those of zero count only in a cluster that has no others."""
        return self._weights_at_least(1e-30)

    @cached_property
    def bounds(self) -> Bounds:
        return self.limits.stated_bounds(self.job.k)

    @cached_property
    def even_load(self) -> float | None:
        """This is the load to aim for, if loads are to be even."""
        if not self.limits.evens_loads:
            return None
        return even_load(self.weights, self.job.k) or float(self.weights[self.weights > 0].min())

    @property
    def even_loads(self) -> EvenLoads | None:
        return EvenLoads(self.bounds, self.even_load) if self.even_load else None

    @cached_property
    def demand(self) -> Demand:
        """The transport problem assigns these rows. Those of no weight still prefer a near centre."""
        amounts, low, high, _ = self.bounds
        amounts = amounts.copy()
        # A whole row can fill only one cluster, so its shares must not fill several.
        if self.even_load:
            amounts[LOAD] = np.minimum(self.weights, self.even_load)
        elif low[LOAD].any() and high[LOAD].min() == np.inf:
            amounts[LOAD] = np.minimum(self.weights, low[LOAD].max())
        return Demand(self.points, self._weights_at_least(1e-9), amounts)

    @cached_property
    def split_bounds(self) -> Bounds:
        """These bounds apply while rows may be split, so that loads can be exactly even."""
        amounts, low, high = self.demand.amounts, self.bounds.low.copy(), self.bounds.high.copy()
        for kind in set(self.bounds.kinds) - {SIZE}:
            total, least, most = amounts[kind].sum(), self.bounds.low[kind], self.bounds.high[kind]
            even = _share_evenly(total, most)
            # Rounding to whole rows needs spare room in every cluster, not only in a few distant ones.
            headroom = 0 if self.has_radius else _HEADROOM * np.average(amounts[kind], weights=amounts[kind])
            spare = (most.sum() - total) / self.job.k
            low[kind] = np.minimum(least + headroom * (least > 0), even)
            high[kind] = np.maximum(most - min(headroom, spare), low[kind])
            if kind == LOAD and self.even_load:
                low[kind], high[kind] = (
                    np.maximum(even - self.leeway, 0),
                    np.minimum(even + self.leeway, most),
                )
        return Bounds(amounts, low, high, self.bounds.kinds)

    def broken(self, centers: Floats, labels: Ints) -> str | None:
        """Say which limit a result breaks, by the space's defining distances."""
        lengths = self.space.distances(self.points, centers[:, labels]) if self.has_radius else None
        return self.limits.broken(labels, centers.shape[1], lengths)

    def _weights_at_least(self, share_of_lightest: float) -> Floats:
        return np.maximum(self.weights, share_of_lightest * self.weights[self.weights > 0].min())


def _share_evenly(total: float, most: Floats) -> Floats:
    """Share `total` among the clusters as evenly as their capacities allow."""
    rising = np.sort(np.minimum(most, total))
    level = ((total - (np.cumsum(rising) - rising)) / np.arange(len(most), 0, -1)).max()
    return np.minimum(most, level)
