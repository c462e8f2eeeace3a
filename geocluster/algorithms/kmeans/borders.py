"""Carry centres from a coarse summary towards the full data, by splitting the cells along cluster borders.

Inner cells stay whole, so most iterations run on a small share of the points.
"""

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.cell_table import CellTable
from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import kernel
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.nearest import neighbouring_centers
from geocluster.geometry.space import SmoothSpace

_N_NEIGHBOURS = 48
_MARGIN = 1.5  # Cells within this many radii of a border are split, since borders drift.
_SPLITS_PER_STAGE = 5
_TOLERANCES = (5e-3, 1e-3, 3e-4, *[1e-4] * 17)  # There is one for each stage.
_MEDIAN_CLEARANCE = 6.0  # A median depends on the shape of cells within this many radii.


def refine_centers(job: Job, cells: Cells, centers: Floats) -> None:
    """Converge `centers`, a row each, on ever finer `cells`."""
    for tol in _TOLERANCES:
        if not _split_borders(job.space.ground, cells, centers, job.power):
            break
        costs = CellTable(job, cells.means, cells.weights, cells.scatter).converge(centers, tol)
        job.tick()
        if tol == _TOLERANCES[-1] and len(costs) == 1:
            break


def _split_borders(space: SmoothSpace, cells: Cells, center_rows: Floats, power: int) -> bool:
    """Split the cells that are too coarse for the centres, a few times over. Return whether any were."""
    rough, n_before, centers = space.rough(), len(cells), center_rows.T
    _, neighbours = neighbouring_centers(center_rows, _N_NEIGHBOURS)
    clearance = _MEDIAN_CLEARANCE if power == 1 else 0.0

    def too_coarse(candidates: Ints) -> Ints:
        means, radius = cells.means_and_radii(candidates)
        coarse = np.zeros(len(candidates), dtype=bool)
        _mark_coarse(means, radius, rough.nearest(means, centers), center_rows, neighbours, clearance, coarse)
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
    clearance: float,
    coarse: Bools,
) -> None:
    for cell in range(len(labels)):
        own, margin = labels[cell], _MARGIN * radius[cell]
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
