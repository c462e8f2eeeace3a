"""A whole fit over partitions: search on a summary of them, then finish in passes."""

import numpy as np

from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.distributed.coreset import build_coreset
from geocluster.algorithms.distributed.passes import Partitions
from geocluster.algorithms.distributed.steps import PartitionedSteps
from geocluster.algorithms.estimator import by_falling_weight, warn_unless_converged
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_centers
from geocluster.algorithms.loop import Descent, alternate
from geocluster.arrays import Floats, Ints
from geocluster.geometry.weights import in_unit, weight_unit


def fit_partitions(job: Job, partitions: Partitions) -> tuple[Descent, Ints]:
    """Return the descent, and its clusters in order of falling weight."""
    cells, cell_weights = build_coreset(job, partitions)
    unit = weight_unit(cell_weights)
    cell_weights = in_unit(cell_weights, unit)
    if job.effort.n_rounds:
        with share_budget(1 / 3):  # The passes take most of the time that the job may spend.
            starts = [fit_centers(job, cells, cell_weights)[0].centers]
    else:
        starts = [centers for centers, _ in job.starts(cells, cell_weights)]

    def descend(centers: Floats) -> tuple[Descent, Floats]:
        steps = PartitionedSteps(job, job.space.builtin, partitions, unit)
        descent = alternate(steps, centers, max_iter=job.max_iter, tol=job.tol, tick=job.tick)
        return descent, steps.sums.weights

    descent, totals = min(map(descend, starts), key=lambda outcome: outcome[0].objective)
    warn_unless_converged(descent)
    return descent.scaled(unit), by_falling_weight(np.arange(job.k), totals, job.k, job.n_fixed)
