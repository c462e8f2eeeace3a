"""A problem holds the rows of a fit with limits, and what the limits come to for one k."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD, SIZE, Bounds
from geocluster.algorithms.assignment.costs import Anchors
from geocluster.algorithms.assignment.evening import EvenLoads
from geocluster.algorithms.job import Job
from geocluster.algorithms.limits.coarsening import Demand
from geocluster.algorithms.limits.radius.centers import RadiusConstrained
from geocluster.algorithms.limits.resources import even_load
from geocluster.algorithms.limits.rules import Limits
from geocluster.arrays import Bools, Floats, Ints, sums_by
from geocluster.geometry.neighbours.kdtree import build_tree
from geocluster.geometry.space import SmoothSpace, Space

_LEAST_STAKE = 0.02  # Moving any row costs at least this share of the mean weight, so none moves idly.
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
    origins: Ints | None = None  # This is each row's cluster today, or -1.
    stakes: Floats | None = None  # This much weight moves if the row leaves that cluster.
    price: float = 1.0  # Each unit of weight that moves adds this to the objective.

    def with_k(self, k: int) -> "Problem":
        return replace(self, job=replace(self.job, k=k))

    def spatial_order(self) -> Ints:
        """With neighbours near each other in memory, a search is several times as fast on large layers."""
        return build_tree(self.points[: self.space.n_axes].T)[1]

    def of_rows(self, rows: Ints) -> "Problem":
        """Keep the chosen rows, in that order."""
        arrays: dict[str, Any] = {
            name: values.take(rows, axis=-1)
            for name in ("points", "weights", "input_rows", "origins", "stakes")
            if (values := getattr(self, name)) is not None
        }
        return replace(self, limits=self.limits.of_rows(rows), **arrays)

    def merged(self, groups: Ints) -> "Problem":
        """Make one row of each group, at its mean. Its origin is the cluster that has most of it today."""
        firsts, weights = np.unique(groups, return_index=True)[1], self.moving_weights
        sums = np.array([np.bincount(groups, axis * weights) for axis in self.points[: self.space.n_axes]])
        points = self.space.from_axes(sums / sums_by(groups, weights))
        limits = self.limits.merged(groups, firsts)
        merged = Problem(self.job, self.space, limits, points, sums_by(groups, self.weights), firsts)
        if self.origins is None or self.stakes is None:
            return merged
        parts = np.unique(groups * np.int64(self.job.k + 1) + self.origins + 1, return_inverse=True)[1]
        stakes = np.bincount(parts, self.stakes)[parts]
        rows = np.lexsort((stakes, self.origins >= 0, groups))[np.bincount(groups).cumsum() - 1]
        return replace(merged, origins=self.origins[rows], stakes=stakes[rows])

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
    def locked(self) -> Ints:
        """Each row must be in this cluster, unless it is -1."""
        locked = self.limits.locked
        return np.full(len(self.weights), -1, dtype=np.int32) if locked is None else locked.astype(np.int32)

    @cached_property
    def anchors(self) -> Anchors | None:
        """These say what it costs to take a row from its lock or its origin, if any row has one."""
        is_locked = self.locked >= 0
        if self.origins is None or self.stakes is None:
            return Anchors(self.locked, np.where(is_locked, np.inf, 0)) if is_locked.any() else None
        stakes = (
            self.price * np.maximum(self.stakes, _LEAST_STAKE * self.weights.mean()) * (self.origins >= 0)
        )
        clusters = np.where(is_locked, self.locked, self.origins).astype(np.int32)
        return Anchors(clusters, np.where(is_locked, np.inf, stakes))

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
        return Demand(self.points, self._weights_at_least(1e-9), amounts, self.anchors)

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
            if self.limits.locked is not None:  # The other rows can fill the clusters only to a level.
                held = np.bincount(self.locked + 1, amounts[kind], self.job.k + 1)[1:]
                falling = np.sort(held)[::-1]
                level = ((total - (falling.cumsum() - falling)) / np.arange(self.job.k, 0, -1)).min()
                low[kind], high[kind] = np.minimum(low[kind], level), np.maximum(high[kind], held)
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
