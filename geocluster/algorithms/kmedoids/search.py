"""Find good medoids of a summary that is small enough for a table of all its distances."""

import numpy as np

from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmedoids.swaps import BATCH, Medoids
from geocluster.algorithms.seeding import draw_seeds
from geocluster.algorithms.solvers.interchange import Interchange
from geocluster.arrays import Floats, Ints
from geocluster.geometry.distance.matrix_space import MatrixSpace
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.space import Space
from geocluster.memory import require_memory
from geocluster.threads import chunks

_MOST_LINKS = 2_500_000  # More sorted links would take much more memory than their table.
# A row's list should hold the first number of clusters of the mean size, and is of no use below the second.
_CLUSTERS_LISTED, _FEWEST_CLUSTERS_LISTED = 6, 2
_LEAST_DEPTH = 100
_LEAST_PASSES = 30  # The search reads its lists this many times over.
_BUDGET_LINKS = 7e7  # With a whole budget, it reads at least this many links.


def summarise(space: Space, points: Floats, weights: Floats, size: int, power: int) -> tuple[Ints, Floats]:
    """Pick about `size` rows spread over the data, and return the weight that each stands for too."""
    ground = space.builtin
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
    rows[n_fixed:] = space.builtin.nearest(centers[:, n_fixed:], points)
    for slot in range(n_fixed, len(rows)):
        if taken[rows[slot]]:
            squares = ((axes - centers[: space.n_axes, [slot]]) ** 2).sum(axis=0)
            rows[slot] = np.where(taken, np.inf, squares).argmin()
        taken[rows[slot]] = True
    return rows


def search_medoids(
    job: Job, space: Space, points: Floats, weights: Floats, starts: list[Ints]
) -> tuple[list[Ints], bool]:
    """The local minima that `starts` lead to, best first, and whether no swap can improve the best."""
    n = len(weights)
    depth = min(n, _MOST_LINKS // n, max(_LEAST_DEPTH, _CLUSTERS_LISTED * n // job.k))
    if depth < min(n, _FEWEST_CLUSTERS_LISTED * n / job.k):
        minima = [Medoids(space, points, weights, rows, job.n_fixed) for rows in starts]
        for medoids in minima:
            while medoids.try_all(job.rng):
                job.tick()
        return [medoids.rows for medoids in sorted(minima, key=lambda medoids: medoids.loss)], True

    # A row lists the sites that cost less than its ceiling, and pays that if none of them is open.
    ceilings = np.empty(n)

    def list_rows(block: slice) -> Links:
        table = space.table(points[:, block], points) * weights[block, None]
        ceilings[block] = table.max(axis=1) if depth == n else np.partition(table, depth - 1)[:, depth - 1]
        return Links.of_table(table, np.nextafter(ceilings[block], -1)).sorted()

    lists = Links.stack(space.map(list_rows, chunks(n, BATCH)))
    work = max(job.effort.least_work * _LEAST_PASSES * len(lists), job.effort.budgets_left(n) * _BUDGET_LINKS)
    interchange = Interchange(lists, ceilings, job.n_fixed, job.rng)
    found = interchange.search(starts, work, job.effort.n_rounds**2, job.tick)
    # A ceiling understates what a row pays. If none does for the best choice, that is a true local minimum.
    paid = space.table(points, points[:, found[0].sites]).min(axis=1) * weights
    return [choice.sites for choice in found], bool((paid <= ceilings * (1 + 1e-9)).all())
