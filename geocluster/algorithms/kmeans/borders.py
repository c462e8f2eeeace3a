"""Carry centres from a coarse summary towards the full data, by splitting the cells along cluster borders.

Inner cells stay whole, so most iterations run on a small share of the points.
"""

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.cell_table import CellTable
from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.nearest import neighbouring_centers
from geocluster.kernels.decorators import kernel

_N_NEIGHBOURS = 48  # A cell is tested against the borders with this many of its centre's neighbours.
_MARGIN = 1.5  # Cells within this many radii of a border are split, since borders drift.
_DRIFT_MARGIN = 4.0  # Where there are no clusters borders drift far, and coarse cells would hold them up.
_DRIFT_ITERATIONS = 12  # A stage that takes more shows such a drift.
_SPLITS_PER_STAGE = 5
_TOLERANCES = (5e-3, 1e-3, 3e-4, *[1e-4] * 17)  # There is one for each stage.
_MEDIAN_CLEARANCE = 6.0  # A median depends on the shape of cells within this many radii.


def refine_centers(job: Job, cells: Cells, centers: Floats) -> None:
    """Converge `centers`, a row each, on ever finer `cells`."""
    margin = _MARGIN
    cells.grow(job.n_cells, job.power)  # Centres that drift need finer cells than the search did.
    for tol in _TOLERANCES:
        if not _split_borders(job, cells, centers, margin):
            break
        costs = CellTable(job, cells.means, cells.weights, cells.scatter).converge(centers, tol)
        job.tick()
        if tol == _TOLERANCES[-1] and len(costs) == 1:
            break
        if len(costs) > _DRIFT_ITERATIONS:
            margin = _DRIFT_MARGIN


def _split_borders(job: Job, cells: Cells, center_rows: Floats, margin: float) -> bool:
    """Split the cells that are too coarse for the centres, a few times over. Return whether any were."""
    space, n_before = job.space.builtin.approximate(), len(cells)
    _, neighbours = neighbouring_centers(center_rows, _N_NEIGHBOURS)
    clearance = _MEDIAN_CLEARANCE if job.power == 1 else 0.0

    def too_coarse(candidates: Ints) -> Ints:
        means, radius = cells.means_and_radii(candidates)
        coarse = np.zeros(len(candidates), dtype=bool)
        labels = space.nearest(means, center_rows.T)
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
    """Mark the cells that lie within a margin of the bisector between their centre and a neighbour."""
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
            if apart > beyond:  # The neighbours come nearest first, so the rest are too far as well.
                break
            if (rival_square - square) ** 2 < 4 * margin * margin * apart:
                coarse[cell] = True
                break
