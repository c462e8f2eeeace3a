"""A whole k-means or k-medians fit: summarise, seed, search, refine, and finish on all the points."""

from operator import methodcaller

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.borders import refine_centers
from geocluster.algorithms.kmeans.metric_search import search_by_distances
from geocluster.algorithms.kmeans.pairs import refine_by_pairs
from geocluster.algorithms.kmeans.search import CellTable, LocalSearch
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition, too_few_places
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.space import SmoothSpace
from geocluster.threads import map_threads

_MOST_EXTRA_SWAPS = 4
_FEW_AXES = 3  # With more, nearly every cell of a summary touches a border.


def fit_centers(job: Job, points: Floats, weights: Floats) -> tuple[Descent, Ints]:
    """Return the best descent and its labels. `points` and their positive `weights` are reordered."""
    cells = Cells(points, weights, job.space.n_axes)
    cells.grow(job.n_cells, job.power)
    if len(cells) < job.k - job.n_fixed:
        raise too_few_places(job.k, len(cells), len(weights))
    if job.k == max(1, job.n_fixed):  # A thorough M-step finds a lone centre's best place with no search.
        starts = [job.starts(points, weights)[0][0]]
    elif not job.effort.n_rounds:
        starts = [centers for centers, _ in job.starts(points, weights)]
    elif job.space.follows_chords:
        starts = [_search(job, job.space.ground, cells)]
    else:
        starts = [search_by_distances(job, points, weights, fit_centers)]
    descents = (job.descend(points, weights, centers) for centers in starts)
    descent, sorted_labels = min(descents, key=lambda outcome: outcome[0].objective)
    labels = np.empty_like(sorted_labels)
    labels[cells.order] = sorted_labels
    return descent, labels


def _search(job: Job, space: SmoothSpace, cells: Cells) -> Floats:
    if space.n_axes <= _FEW_AXES:
        found = search_cells(job, space, cells.means, cells.weights, cells.scatter)
        return refine_centers(space, cells, found, job.power, job.n_fixed, job.tick)
    # In many axes a cell's mean hides most of the spread, so one of its places stands for it instead.
    found = search_cells(job, space, cells.draw(job.rng), cells.weights, np.zeros(len(cells)))
    if job.power == 2:
        return refine_by_pairs(job, space, cells, found)
    return refine_centers(space, cells, found, job.power, job.n_fixed, job.tick)


def search_cells(job: Job, space: SmoothSpace, means: Floats, weights: Floats, scatter: Floats) -> Floats:
    """The best centres that the search finds for a summary, whose cells should be in spatial order."""
    summary = CellTable(space, space.from_axes(means), weights, scatter, job.power)
    searches = [
        LocalSearch(summary, centers, job.n_fixed, rng)
        for centers, rng in job.starts(summary.points, weights)
    ]
    # A trial costs as much as its region has cells, so small data can afford more of them.
    affordable = min(job.effort.cells_per_cluster * job.k / len(weights), _MOST_EXTRA_SWAPS)
    n_swaps = int(max(job.effort.least_swaps, job.k) * max(affordable, 1))
    for _ in range(job.effort.n_rounds):
        map_threads(methodcaller("advance", n_swaps), searches)
        job.tick()

    def settle(search: LocalSearch) -> Descent:
        steps = Partition(space.rough(), summary.points, weights, job.power, job.n_fixed)
        return alternate(steps, search.centers, max_iter=5, tol=1e-3)

    return min(map(settle, searches), key=lambda descent: descent.objective).centers
