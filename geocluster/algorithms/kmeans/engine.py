"""A whole k-means or k-medians fit: summarise, seed, search, refine, and finish on all the points."""

from operator import methodcaller

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.borders import finish_drifting, refine_centers
from geocluster.algorithms.kmeans.budget import Budget, count_places, plan_search
from geocluster.algorithms.kmeans.cell_table import CellTable
from geocluster.algorithms.kmeans.metric_search import search_by_distances
from geocluster.algorithms.kmeans.pairs import refine_by_pairs
from geocluster.algorithms.kmeans.search import LocalSearch
from geocluster.algorithms.loop import Descent
from geocluster.algorithms.partition import too_few_places
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.threads import map_threads

_FEW_AXES = 3  # With more, nearly every cell of a summary touches a border.
_LEAST_SPREAD = 1e-3  # An axis counts only if it spans this share of the widest.
_FEW_PLACES = 16_000  # Up to this many, iterating on them all is quicker than finding the borders.
_RANKING_STEPS, _SETTLING_STEPS = 5, 12
_TOL = 5e-5


def fit_centers(job: Job, points: Floats, weights: Floats) -> tuple[Descent, Ints]:
    """Return the best descent and its labels. `points` and their positive `weights` are reordered."""
    n_places = count_places(points[: job.space.n_axes])
    budget, cells = plan_search(job, n_places), Cells(points, weights, job.space.n_axes)
    cells.grow(budget.n_cells, job.power)
    if len(cells) < job.k - job.n_fixed:
        raise too_few_places(job.k, len(cells), len(weights))
    if job.k == max(1, job.n_fixed):  # A thorough M-step finds a lone centre's best place with no search.
        descent, sorted_labels = job.descend(points, weights, job.starts(points, weights, 1)[0][0])
    elif not job.effort.n_rounds:
        descents = (job.descend(points, weights, centers) for centers, _ in job.starts(points, weights))
        descent, sorted_labels = min(descents, key=lambda outcome: outcome[0].objective)
    elif job.space.follows_chords:
        descent, sorted_labels = _fit_by_chords(job, cells, budget, n_places)
    else:
        found = search_by_distances(job, points, weights, fit_centers)
        descent, sorted_labels = job.descend(points, weights, found)
    labels = np.empty_like(sorted_labels)
    labels[cells.order] = sorted_labels
    return descent, labels


def _fit_by_chords(job: Job, cells: Cells, budget: Budget, n_places: int) -> tuple[Descent, Ints]:
    if has_few_axes := _has_few_axes(means := cells.means):
        summary = CellTable(job, means, cells.weights, cells.scatter)
    else:  # In many axes a cell's mean hides most of the spread, so one of its places stands for it instead.
        summary = CellTable(job, cells.draw(job.rng), cells.weights)
    found, points, weights = _search(job, summary, budget), cells.points, cells.point_weights
    # Many axes have many shallow minima, which no summary can rank.
    if budget.can_anneal and not has_few_axes and job.power == 2:
        places = _table_of_places(job, cells, n_places)
        centers = places.best_of(
            [*found, *(places.annealed(each, job.rng) for each in found)], _SETTLING_STEPS
        )
    else:
        centers = summary.best_of(found, _RANKING_STEPS)
    if n_places <= _FEW_PLACES:
        _table_of_places(job, cells, n_places).converge(centers, _TOL)
    elif not has_few_axes and job.power == 2:
        return job.descend(
            points, weights, refine_by_pairs(job, job.space.ground, cells, summary.as_points(centers))
        )
    elif refine_centers(job, cells, centers) and job.power == 2:
        return finish_drifting(job, cells, centers)
    return job.descend(points, weights, summary.as_points(centers))


def _table_of_places(job: Job, cells: Cells, n_places: int) -> CellTable:
    """All the rows or, if most are repeats, the distinct places. Both give the same centres."""
    if len(cells.order) <= max(2 * n_places, _FEW_PLACES):
        return CellTable(job, cells.points, cells.point_weights)
    cells.grow(len(cells.order), job.power)
    return CellTable(job, cells.means, cells.weights)


def _has_few_axes(means: Floats) -> bool:
    if len(means) <= _FEW_AXES:
        return True
    spread = np.ptp(means, axis=1)
    return int((spread > _LEAST_SPREAD * spread.max()).sum()) <= _FEW_AXES


def _search(job: Job, summary: CellTable, budget: Budget) -> list[Floats]:
    """The centres that each start leads to on a summary, whose cells should be in spatial order."""
    places = summary.space.from_axes(summary.axes[: summary.space.n_axes])
    searches = [
        LocalSearch(summary, summary.as_rows(centers), rng)
        for centers, rng in job.starts(places, summary.weights, budget.n_starts)
    ]
    for _ in range(budget.n_rounds):
        hopeful = [search for search in searches if search.n_fruitless < budget.patience]
        map_threads(methodcaller("advance", budget.n_swaps), hopeful)
        job.tick()
    return [search.centers for search in searches]
