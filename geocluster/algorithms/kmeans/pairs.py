"""Carry k-means centres from a coarse summary to the full data, in a space of many axes.

There nearly every cell touches a border, so splitting only those saves nothing. Instead, one pass finds
each point's two nearest centres. Many cheap iterations then follow, in the centres' tangent planes, in
which only the points near a border take part, and each chooses between its own two centres.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.cell_table import MOMENTUM
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.two_nearest import two_nearest
from geocluster.geometry.space import SmoothSpace
from geocluster.kernels.decorators import kernel
from geocluster.threads import CHUNK_ROWS, chunks, map_threads

_CELL_GROWTH = 6
_BORDER_WIDTH = 0.1  # A point is near a border if its runner-up is at most this share farther away.
_MAX_PASSES = 200
_MAX_ITER = 30
_SUMMARY_TOL = 2e-3
_LEAST_TOL = 1e-5
_TOL_SHARE = 0.7  # This leaves room for the steps of the exact loop to be a little longer.


class _Border(NamedTuple):
    """The points near a border. For each, side 0 is its present centre and side 1 is the other."""

    labels: Ints
    offsets: Floats  # These are indexed by point, side and axis.
    weights: Floats
    due: Floats  # By the triangle inequality, a point keeps its side until its two centres travel this far.


def refine_by_pairs(job: Job, space: SmoothSpace, cells: Cells, centers: Floats) -> Floats:
    """Return `centers`, converged on ever finer `cells` and then on all their points."""
    n_points = len(cells.point_weights)
    while cells.scatter.any() and _CELL_GROWTH * len(cells) < n_points / 3:
        cells.grow(_CELL_GROWTH * len(cells), power=2)
        centers = _converge(job, space, space.from_axes(cells.means), cells.weights, centers, _SUMMARY_TOL)
    return _converge(job, space, cells.points, cells.point_weights, centers, max(job.tol, _LEAST_TOL))


def _converge(
    job: Job, space: SmoothSpace, points: Floats, weights: Floats, centers: Floats, tol: float
) -> Floats:
    for _ in range(_MAX_PASSES):
        sums, borders = _take_pass(space.approximate(), points, weights, centers)
        totals, squares, moments = sums[:, 0].copy(), sums[:, 1], sums[:, 2:].copy()
        radius = np.sqrt(squares / np.where(totals > 0, totals, 1))
        # Offsets are more exact than the distances that ranked the centres, so close calls are made again.
        for border in borders:
            _switch(*border, np.zeros_like(moments), np.zeros_like(totals), totals, moments)
        enough = _TOL_SHARE * tol * radius + space.resolution(centers)
        if (np.linalg.norm(moments, axis=1) <= enough * totals)[job.n_fixed :].all():
            break
        steps = _iterate(borders, totals, moments, job.n_fixed).T
        centers = np.where(steps.any(axis=0), space.move(centers, steps), centers)
        job.tick()
    return centers


def _take_pass(
    space: SmoothSpace, points: Floats, weights: Floats, centers: Floats
) -> tuple[Floats, list[_Border]]:
    """Return a row of Σ w, Σ w·d² and Σ w·offset for each cluster, and the points near borders."""
    k = centers.shape[1]

    def measure(chunk: slice) -> tuple[Floats, _Border]:
        some, weight = np.ascontiguousarray(points[:, chunk]), weights[chunk]
        labels, squares = two_nearest(some, centers, space.inverse_semi_axes)
        own = space.offsets(some, np.arange(len(weight), dtype=np.int32), centers, labels[0])
        sums = np.zeros((k, 2 + len(own)))
        _add_up(labels[0], weight, squares[0], own, sums)
        near = np.flatnonzero(squares[1] < (1 + _BORDER_WIDTH) ** 2 * squares[0]).astype(np.int32)
        offsets = np.empty((len(near), 2, len(own)))
        offsets[:, 0], offsets[:, 1] = own[:, near].T, space.offsets(some, near, centers, labels[1, near]).T
        return sums, _Border(labels.T[near].copy(), offsets, weight[near], np.zeros(len(near)))

    sums, borders = zip(*map_threads(measure, chunks(len(weights), CHUNK_ROWS // 4)), strict=True)
    return np.sum(sums, axis=0), list(borders)


def _iterate(borders: list[_Border], totals: Floats, moments: Floats, n_fixed: int) -> Floats:
    """Run Lloyd's algorithm with momentum, and return each centre's step, a row each."""
    least = 1e-9 * totals  # A cluster with less weight left is empty but for rounding.
    steps, means, travelled = np.zeros_like(moments), np.zeros_like(moments), np.zeros(len(totals))
    for iteration in range(_MAX_ITER):
        n_switched = sum(_switch(*border, steps, travelled, totals, moments) for border in borders)
        if iteration and not n_switched and (steps == means).all():
            break
        free = (totals > least) & (np.arange(len(totals)) >= n_fixed)
        earlier, means = means, np.divide(moments, totals[:, None], out=means.copy(), where=free[:, None])
        onward = iteration and ((means - earlier) * (means - steps)).sum() > 0
        aim = means + MOMENTUM * onward * (means - earlier)
        travelled += np.linalg.norm(aim - steps, axis=1)
        steps = aim
    return means


@kernel
def _add_up(labels: Ints, weights: Floats, squares: Floats, offsets: Floats, sums: Floats) -> None:
    for i in range(len(labels)):
        label, weight = np.uint32(labels[i]), weights[i]
        sums[label, 0] += weight
        sums[label, 1] += weight * squares[i]
        for axis in range(len(offsets)):
            sums[label, 2 + axis] += weight * offsets[axis, i]


@kernel
def _switch(
    labels: Ints,
    offsets: Floats,
    weights: Floats,
    due: Floats,
    steps: Floats,
    travelled: Floats,
    totals: Floats,
    moments: Floats,
) -> int:
    """Move each point to the nearer of its two centres, keeping the sums up to date. Count those moved."""
    n_switched = 0
    for i in range(len(weights)):
        own, other = np.uint32(labels[i, 0]), np.uint32(labels[i, 1])
        if travelled[own] + travelled[other] < due[i]:
            continue
        here = there = 0.0
        for axis in range(steps.shape[1]):
            here += (offsets[i, 0, axis] - steps[own, axis]) ** 2
            there += (offsets[i, 1, axis] - steps[other, axis]) ** 2
        due[i] = travelled[own] + travelled[other] + abs(np.sqrt(here) - np.sqrt(there))
        if there < here:
            n_switched += 1
            labels[i, 0], labels[i, 1] = other, own
            totals[own] -= weights[i]
            totals[other] += weights[i]
            for axis in range(steps.shape[1]):
                moments[own, axis] -= weights[i] * offsets[i, 0, axis]
                moments[other, axis] += weights[i] * offsets[i, 1, axis]
                offsets[i, 0, axis], offsets[i, 1, axis] = offsets[i, 1, axis], offsets[i, 0, axis]
    return n_switched
