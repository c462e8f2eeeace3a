"""Find good medoids of a summary that is small enough for a table of all its distances."""

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmedoids.swaps import Medoids
from geocluster.algorithms.seeding import draw_seeds
from geocluster.arrays import Floats, Ints
from geocluster.geometry.distance.row_spaces import MatrixSpace
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.space import Space
from geocluster.memory import require_memory

_FULL_EFFORT_ROWS = 700  # More rows get fewer perturbations, so that the time stays level.
_MEDOIDS_PERTURBED = 3


def summarise(space: Space, points: Floats, weights: Floats, size: int, power: int) -> tuple[Ints, Floats]:
    """Pick about `size` rows spread over the data, and return the weight that each stands for too."""
    ground = space.ground
    cells = Cells(points.copy(), weights.copy(), space.n_axes)
    cells.grow(size, power)
    central = ground.nearest(ground.from_axes(cells.means), cells.points)
    # Numbering by cell, not by row, keeps the summary the same however the rows are ordered.
    _, first, codes = np.unique(central, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return cells.order[central[first[order]]], np.bincount(codes, cells.weights)[order].astype(np.float64)


def tabulate(space: Space, points: Floats, power: int = 1) -> MatrixSpace:
    """Measure every pair once, and raise the distances to `power`."""
    require_memory(
        8 * points.shape[1] ** 2, "The search's table of distances", 'Use effort="none", or a lower k.'
    )
    table = space.table(points, points)
    table **= power
    return MatrixSpace(table)


def draw_rows(job: Job, space: Space, points: Floats, weights: Floats, rng: np.random.Generator) -> Ints:
    """Draw seeds, as row numbers. The fixed centres are the first points."""
    power = 0 if isinstance(job.init, str) and job.init == "random" else 1
    seeds = draw_seeds(space, points, weights, points[:, : job.n_fixed], job.k, power, rng)
    return snap_to_rows(space, points, seeds, job.n_fixed)


def snap_to_rows(space: Space, points: Floats, centers: Floats, n_fixed: int) -> Ints:
    """Give each centre a row of its own, the closest by its axes. The fixed centres are the first rows."""
    rows = np.arange(centers.shape[1])
    axes, taken = points[: space.n_axes], np.arange(points.shape[1]) < n_fixed
    rows[n_fixed:] = space.ground.nearest(centers[:, n_fixed:], points)
    for slot in range(n_fixed, len(rows)):
        if taken[rows[slot]]:
            squares = ((axes - centers[: space.n_axes, [slot]]) ** 2).sum(axis=0)
            rows[slot] = np.where(taken, np.inf, squares).argmin()
        taken[rows[slot]] = True
    return rows


def search_medoids(job: Job, space: Space, points: Floats, weights: Floats, starts: list[Ints]) -> list[Ints]:
    """Return the distinct local minima found from `starts` and by perturbing the best, best first."""
    found = {}

    def descend(medoids: Medoids) -> Medoids:
        while medoids.try_all(job.rng):
            job.tick()
        found[tuple(sorted(medoids.rows))] = medoids.loss, medoids.rows
        return medoids

    minima = (descend(Medoids(space, points, weights, rows, job.n_fixed)) for rows in starts)
    best = min(minima, key=lambda medoids: medoids.loss)
    n_free = job.k - job.n_fixed
    n_trials = int(2 * job.effort.n_rounds * min(1, (_FULL_EFFORT_ROWS / len(weights)) ** 2))
    for _ in range(n_trials if n_free > 1 else 0):
        trial = best.copy()
        for slot in job.n_fixed + job.rng.permutation(n_free)[:_MEDOIDS_PERTURBED]:
            odds = weights * trial.lengths[0]
            odds[trial.rows] = 0
            if odds.any():
                trial.replace(slot, job.rng.choice(len(odds), p=odds / odds.sum()))
        if descend(trial).loss < best.loss:
            best = trial
    return [rows for _, rows in sorted(found.values(), key=lambda outcome: outcome[0])]
