"""Carry centres from a coarse summary towards the full data, by splitting the cells along cluster borders.

Inner cells stay whole, so most iterations run on a small share of the points.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from geocluster.algorithms.cells import Cells
from geocluster.algorithms.loop import alternate
from geocluster.algorithms.partition import Partition
from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import kernel
from geocluster.geometry.space import SmoothSpace

_N_NEIGHBOURS = 48
_MARGIN = 1.5  # In cell radii. Borders drift as they sharpen.
_SPLITS_PER_STAGE = 3
_MAX_STAGES = 16
_MAX_ITER = 200
_MEDIAN_CLEARANCE = 6.0  # In cell radii. A median feels the shape of the cells close to it.


def sharpen(
    space: SmoothSpace, cells: Cells, centers: Floats, power: int, n_fixed: int, tick: Callable[[], object]
) -> Floats:
    """Return `centers`, converged on ever finer `cells`."""
    rough = space.rough()
    for _ in range(_MAX_STAGES):
        n_before = len(cells)
        center_rows = np.ascontiguousarray(centers[: space.n_axes].T)
        neighbours = KDTree(center_rows).query(
            center_rows, range(1, min(_N_NEIGHBOURS, len(center_rows)) + 1)
        )[1]
        for _ in range(_SPLITS_PER_STAGE):
            means, radius = cells.means, cells.radius * (cells.scatter > 0)
            coarse = np.zeros(len(cells), dtype=bool)
            clearance = _MEDIAN_CLEARANCE if power == 1 else 0.0
            _mark_coarse(
                means, radius, rough.nearest(means, centers), center_rows, neighbours, clearance, coarse
            )
            cells.split(np.flatnonzero(coarse))
        if len(cells) == n_before or len(cells) > len(cells.order) / 2:
            break
        steps = Partition(rough, space.from_axes(cells.means), cells.weights, power, n_fixed)
        centers = alternate(steps, centers, max_iter=_MAX_ITER, tol=1e-4, tick=tick).centers
    return centers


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
        if radius[cell] == 0:
            continue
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
