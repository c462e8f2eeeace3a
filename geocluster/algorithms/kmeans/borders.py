"""Carry centres from a coarse summary towards the full data, by splitting the cells along cluster borders.

Inner cells stay whole, so most iterations run on a small share of the points.
"""

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.cell_table import CellTable
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition
from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import kernel
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.nearest import neighbouring_centers

_N_NEIGHBOURS = 48
_MARGIN = 1.5  # Cells within this many radii of a border are split, since borders drift.
_DRIFT_MARGIN = 4.0  # Where there are no clusters borders drift far, and coarse cells would hold them up.
_DRIFT_ITERATIONS = 12  # A stage that takes more shows such a drift.
_SPLITS_PER_STAGE = 5
_MOST_CORRECTIONS = 3
_TOLERANCES = (5e-3, 1e-3, 3e-4, *[1e-4] * 17)  # There is one for each stage.
_BIASED_TOLERANCES = (8e-5,) * 17
_MEDIAN_CLEARANCE = 6.0  # A median depends on the shape of cells within this many radii.


def refine_centers(job: Job, cells: Cells, centers: Floats, bias: Floats | None = None) -> bool:
    """Converge `centers`, a row each, on ever finer `cells`. Return whether the borders drifted far.

    A `bias` is added to every step of centres that have been refined before.
    """
    is_drifting = is_fresh = bias is not None
    for tol in (tolerances := _TOLERANCES if bias is None else _BIASED_TOLERANCES):
        margin = _DRIFT_MARGIN if is_drifting else _MARGIN
        if not (_split_borders(job, cells, centers, margin) or is_fresh):
            break
        costs = CellTable(job, cells.means, cells.weights, cells.scatter).converge(centers, tol, bias=bias)
        job.tick()
        if tol == tolerances[-1] and len(costs) == 1:
            break
        is_drifting, is_fresh = is_drifting or len(costs) > _DRIFT_ITERATIONS, False
    return is_drifting


def finish_drifting(job: Job, cells: Cells, centers: Floats) -> tuple[Descent, Ints]:
    """Run the loop on all the points, from refined means whose borders drifted far.

    Such borders would follow the small gap between a step on the cells and the true one, for many passes.
    So first the cells are refined again, with that gap added to each of their steps.
    """
    for n_corrections in range(_MOST_CORRECTIONS + 1):
        table = CellTable(job, cells.means, cells.weights, cells.scatter)
        steps = Partition(job.space, cells.points, cells.point_weights, job.power, job.n_fixed)
        start, _ = steps.assign(table.as_points(centers))
        step = steps.propose(start, thorough=False)
        if (
            n_corrections == _MOST_CORRECTIONS
            or (step.shift <= max(job.tol, _TOLERANCES[-1]) * step.radius).all()
        ):
            break
        centers, rough_aims = table.as_rows(step.centers), table.as_rows(start)
        table.converge(rough_aims, tol=0, max_iter=1)
        refine_centers(job, cells, centers, bias=centers - rough_aims)
    descent = alternate(steps, start, max_iter=job.max_iter, tol=job.tol, tick=job.tick, is_under_way=True)
    return descent, steps.labels


def _split_borders(job: Job, cells: Cells, center_rows: Floats, margin: float) -> bool:
    """Split the cells that are too coarse for the centres, a few times over. Return whether any were."""
    rough, n_before, centers = job.space.ground.rough(), len(cells), center_rows.T
    _, neighbours = neighbouring_centers(center_rows, _N_NEIGHBOURS)
    clearance = _MEDIAN_CLEARANCE if job.power == 1 else 0.0

    def too_coarse(candidates: Ints) -> Ints:
        means, radius = cells.means_and_radii(candidates)
        coarse = np.zeros(len(candidates), dtype=bool)
        labels = rough.nearest(means, centers)
        _mark_coarse(means, radius, labels, center_rows, neighbours, margin, clearance, coarse)
        return candidates[coarse]

    candidates = np.flatnonzero(cells.scatter)
    for _ in range(_SPLITS_PER_STAGE):
        candidates = cells.split(too_coarse(candidates))
    return len(cells) > n_before


@kernel
def _mark_coarse(
    means: Floats,
    radius: Floats,
    labels: Ints,
    centers: Floats,
    neighbours: Ints,
    margin_radii: float,
    clearance: float,
    coarse: Bools,
) -> None:
    for cell in range(len(labels)):
        own, margin = labels[cell], margin_radii * radius[cell]
        square = 0.0
        for axis in range(len(means)):
            square += (means[axis, cell] - centers[own, axis]) ** 2
        coarse[cell] = square < (clearance * radius[cell]) ** 2
        beyond = (2 * (np.sqrt(square) + margin)) ** 2
        for rank in range(1, neighbours.shape[1]):
            rival_square = apart = 0.0
            for axis in range(len(means)):
                rival = centers[neighbours[own, rank], axis]
                rival_square += (means[axis, cell] - rival) ** 2
                apart += (centers[own, axis] - rival) ** 2
            if apart > beyond:
                break
            if (rival_square - square) ** 2 < 4 * margin * margin * apart:
                coarse[cell] = True
                break
