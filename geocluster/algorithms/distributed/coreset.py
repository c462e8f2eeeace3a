"""The first pass: a bounded number of weighted cells that stand in for all the points in the search."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.distributed.passes import Partitions, run_pass
from geocluster.algorithms.job import Job
from geocluster.algorithms.partition import too_few_places
from geocluster.arrays import Floats
from geocluster.errors import InputError
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.weights import in_unit, weight_unit
from geocluster.threads import use_threads

_CELLS_PER_SEARCH_CELL = 4


class _Coreset(NamedTuple):
    means: Floats
    weights: Floats


def build_coreset(job: Job, partitions: Partitions) -> tuple[Floats, Floats]:
    """Return the cells' points and weights. With few distinct places, each is a cell."""
    condense = partial(_condense, job.space.n_axes, job.power, _CELLS_PER_SEARCH_CELL * job.n_cells)
    coreset = run_pass(partitions, condense, partial(_merge, condense))
    if coreset is None:
        raise InputError("There is nothing to cluster: no row has both a location and a weight above zero.")
    if len(coreset.weights) < job.k - job.n_fixed:
        raise too_few_places(job.k, len(coreset.weights))
    return job.space.from_axes(coreset.means), coreset.weights


def _condense(n_axes: int, power: int, n_cells: int, points: Floats, weights: Floats) -> _Coreset:
    unit = weight_unit(weights)
    cells = Cells(points[:n_axes], in_unit(weights, unit), n_axes)
    cells.grow(n_cells, power)
    return _Coreset(cells.means, cells.weights * unit)


def _merge(condense: partial[_Coreset], coresets: Sequence[_Coreset]) -> _Coreset:
    with use_threads(1):
        return condense(*map(np.hstack, zip(*coresets, strict=True)))
