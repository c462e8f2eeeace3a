"""The steps of k-means and k-medians over partitions. Each assignment reads all the rows.

That reading takes most of the time. So the M-step runs Lloyd's loop to its end on the cells that the last
pass summed up, which saves many passes.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from geocluster.algorithms.distributed.passes import Partitions, run_pass
from geocluster.algorithms.distributed.sums import PassSums, merge_sums, sum_points
from geocluster.algorithms.job import Job
from geocluster.algorithms.loop import alternate
from geocluster.algorithms.partition import Partition, too_few_places
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.groups import Groups
from geocluster.geometry.neighbours.nearest import neighbouring_centers
from geocluster.geometry.space import Proposal, SmoothSpace

_CELL_ITERATIONS = 400
_CELL_TOL_SHARE = 0.3
_ROUNDING = 1e-10  # A change by this share of the objective may be rounding.
_N_BACKTRACKS = 4


class PartitionedSteps:
    """`Partition`, for points that stay where they are stored. `sums` describes the last assignment."""

    sums: PassSums

    def __init__(self, job: Job, space: SmoothSpace, partitions: Partitions, weight_unit: float = 1) -> None:
        self.job, self.space, self.partitions, self.weight_unit = job, space, partitions, weight_unit

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        earlier = getattr(self, "sums", None)
        ceiling = np.inf if earlier is None else earlier.objective(self.job.power).sum() * (1 + _ROUNDING)
        for trial in self._backtrack(centers):
            trial, sums = self._fill(trial)
            if sums.objective(self.job.power).sum() <= ceiling:
                self._centers, self.sums = trial, sums
                self._changed = earlier is not None and sums.fingerprint != earlier.fingerprint
                return trial, self._changed
        self._changed = False
        return self._centers, False

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        job, sums = self.job, self.sums
        points, weights, labels = self._representatives()
        step = self._step(points, weights, labels, thorough)
        finished = self._changed and not (step.shift > job.tol * step.radius).any()
        arrived = not (step.shift > self.space.negligible_shift(step)).any()
        if finished or arrived or not job.effort.n_rounds:
            return step
        cells = Partition(self.space, points, weights, job.power, job.n_fixed)
        tol = _CELL_TOL_SHARE * job.tol
        converged = alternate(cells, centers, max_iter=_CELL_ITERATIONS, tol=tol).centers
        shift = np.maximum(step.shift, self.space.distances(centers, converged))
        return Proposal(converged, shift, sums.objective(job.power), sums.radius, np.zeros(job.k, dtype=bool))

    def _backtrack(self, centers: Floats) -> Iterator[Floats]:
        """Yield `centers` and then, in case the cells misled, Lloyd's plain step and ever shorter ones."""
        yield centers
        plain = self._step(*self._representatives(), thorough=False).centers
        axes = slice(self.space.n_axes)
        moving = (plain != self._centers).any(axis=0)
        for _ in range(_N_BACKTRACKS):
            yield np.where(moving, plain, self._centers)
            plain = self.space.from_axes(0.75 * self._centers[axes] + 0.25 * plain[axes])

    def _fill(self, centers: Floats) -> tuple[Floats, PassSums]:
        """Take a pass. Empty centres move to the members farthest from their own, and that takes another."""
        while True:
            summarise = partial(sum_points, self.space, centers, self.job.power)
            sums = run_pass(self.partitions, summarise, merge_sums, self.weight_unit)
            if sums is None:
                raise InputError("The partitions changed during the fit, and now hold no row with weight.")
            empty = self.job.n_fixed + np.flatnonzero(sums.weights[self.job.n_fixed :] == 0)
            if not len(empty):
                return centers, sums
            places, reach = sums.farthest
            spare = np.flatnonzero((reach > 0) & (places != centers)[: self.space.n_axes].any(axis=0))
            if not len(spare):
                raise too_few_places(self.job.k, int(np.count_nonzero(sums.weights)))
            chosen = spare[np.argsort(-reach[spare], kind="stable")][: len(empty)]
            centers = centers.copy()
            centers[:, empty[: len(chosen)]] = places[:, chosen]

    def _step(self, points: Floats, weights: Floats, labels: Ints, thorough: bool) -> Proposal:
        """The M-step with the labels held."""
        job, sums, centers = self.job, self.sums, self._centers
        free = job.n_fixed + np.arange(job.k - job.n_fixed)
        step = Proposal.blank(centers)
        if len(free):
            groups = Groups.of_clusters(labels, np.bincount(labels, minlength=job.k), free)
            step.update(
                free, self.space.recenter(points, weights, groups, centers[:, free], job.power, thorough)
            )
        if job.power == 1:
            # A median stops once its slope times its step is mere rounding, since each step costs a pass.
            gain = np.linalg.norm(sums.pulls, axis=0) * step.shift
            step.shift[(gain < _ROUNDING * sums.objective(1)) & (step.shift < 1e-3 * sums.radius)] = 0
        return replace(step, objective=sums.objective(job.power), radius=sums.radius)

    def _representatives(self) -> tuple[Floats, Floats, Ints]:
        """Weighted points that pull on each centre just as its members do, and their labels."""
        sums, centers = self.sums, self._centers
        labels, weights = sums.cell_labels, sums.cell_sums[0]
        offsets = sums.cell_sums[1:] / weights
        lengths = np.linalg.norm(offsets, axis=0)
        points = self.space.move(centers[:, labels], offsets)
        # A cell that is one real row gets that row's exact coordinates, since a median may land on it.
        closest = np.where(np.isnan(sums.closest.points), centers, sums.closest.points)[:, labels]
        gaps = np.linalg.norm((points - closest)[: self.space.n_axes], axis=0)
        resolution = np.broadcast_to(self.space.resolution(centers), self.job.k)[labels]
        points = np.ascontiguousarray(np.where(gaps <= 2 * resolution + 1e-9 * lengths, closest, points))
        if self.job.power == 2:
            return points, weights, labels

        # The cells give a median a slightly wrong gradient, so one more point is added to correct it.
        units = offsets / np.where(lengths > 0, lengths, 1)
        gap = sums.pulls - [np.bincount(labels, weights * unit, self.job.k) for unit in units]
        strength = np.linalg.norm(gap, axis=0)
        short = np.flatnonzero(strength > 1e-12 * sums.weights).astype(np.int32)
        if not len(short):
            return points, weights, labels
        chords, _ = neighbouring_centers(centers[: self.space.n_axes].T, 2)
        reach = np.minimum(0.4 * chords[:, 1:].min(axis=1, initial=np.inf), sums.radius)[short]
        extra = self.space.move(centers[:, short], gap[:, short] / strength[short] * reach)
        return np.hstack([points, extra]), np.hstack([weights, strength[short]]), np.hstack([labels, short])
