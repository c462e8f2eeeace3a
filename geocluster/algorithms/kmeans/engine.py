"""A whole k-means or k-medians fit: summarise, seed, search, refine, and finish on all the points."""

from operator import methodcaller

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.borders import refine_centers
from geocluster.algorithms.kmeans.cell_table import CellTable
from geocluster.algorithms.kmeans.pairs import refine_by_pairs
from geocluster.algorithms.kmeans.plan import SearchPlan, count_places, plan_search
from geocluster.algorithms.kmeans.search import LocalSearch
from geocluster.algorithms.loop import Descent
from geocluster.algorithms.partition import label_points, too_few_places
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.threads import map_threads

_FEW_AXES = 3  # With more, nearly every cell of a summary touches a border.
_LEAST_SPREAD = 1e-3  # An axis counts only if it spans this share of the widest.
_FEW_PLACES = 16_000  # Up to this many, iterating on them all is quicker than finding the borders.
_RANKING_STEPS = 5  # Rival centres take this many steps before their costs are compared.
_HEAT = 0.15  # At first, a trial may be kept though it loses up to this share of a mean cluster's cost.
_HOT_SHARE = 0.8  # That falls to nothing over this share of the rounds.
_TOL = 5e-5  # This is half the default `tol`, so that the exact loop has little left to do.


def fit_freely(job: Job, points: Floats, weights: Floats) -> tuple[Descent, Ints]:
    """Do as `fit_centers` does. Points of no weight shape no cluster, and go to their nearest centre."""
    if weights.all():
        return fit_centers(job, points, weights)
    counted, labels = weights > 0, np.empty(len(weights), dtype=np.int32)
    descent, labels[counted] = fit_centers(job, points.compress(counted, axis=1), weights[counted])
    labels[~counted] = label_points(job.space, points.compress(~counted, axis=1), descent.centers)
    return descent, labels


def fit_centers(job: Job, points: Floats, weights: Floats) -> tuple[Descent, Ints]:
    """Return the best descent and its labels. `points` and their positive `weights` are reordered."""
    n_places, cells = count_places(points[: job.space.n_axes]), Cells(points, weights, job.space.n_axes)
    plan = plan_search(job, n_places) if job.effort.n_rounds and job.space.follows_chords else None
    cells.grow(plan.n_cells if plan else job.n_cells, job.power)
    if len(cells) < job.k - job.n_fixed:
        raise too_few_places(job.k, len(cells), len(weights))
    if job.k == max(1, job.n_fixed):  # One centre, or only fixed ones, need no search.
        descent, sorted_labels = job.descend(points, weights, job.starts(points, weights, 1)[0][0])
    elif plan:
        descent, sorted_labels = job.descend(points, weights, _search_by_chords(job, cells, plan, n_places))
    elif job.effort.n_rounds:
        from geocluster.algorithms.kmeans.metric_search import search_by_distances  # It loads much of SciPy.

        found = search_by_distances(job, points, weights, fit_centers)
        descent, sorted_labels = job.descend(points, weights, found)
    else:
        descents = (job.descend(points, weights, centers) for centers, _ in job.starts(points, weights))
        descent, sorted_labels = min(descents, key=lambda outcome: outcome[0].objective)
    labels = np.empty_like(sorted_labels)
    labels[cells.order] = sorted_labels
    return descent, labels


def _search_by_chords(job: Job, cells: Cells, plan: SearchPlan, n_places: int) -> Floats:
    """The best centres that the search finds, nearly converged on all the points."""
    table, has_few_axes = (
        CellTable(job, cells.means, cells.weights, cells.scatter),
        _has_few_axes(cells.means),
    )
    searches = _search(job, table, plan)
    found = [search.centers for search in searches]
    # Many axes have many shallow minima, which a summary can neither rank nor escape.
    if not has_few_axes and (n_shakes := plan.n_steps - 2 * _RANKING_STEPS) > 0:
        table = _table_of_places(job, cells, n_places)
        found += map_threads(lambda search: table.annealed(search.centers, n_shakes, search.rng), searches)
    centers = table.best_of(found, _RANKING_STEPS)
    if n_places <= _FEW_PLACES:
        _table_of_places(job, cells, n_places).converge(centers, _TOL)
    elif not has_few_axes and job.power == 2:
        return refine_by_pairs(job, job.space.builtin, cells, table.as_points(centers))
    else:
        refine_centers(job, cells, centers)
    return table.as_points(centers)


def _table_of_places(job: Job, cells: Cells, n_places: int) -> CellTable:
    """All the rows or, if most are repeats, the distinct places. Both give the same centres."""
    if len(cells.order) <= max(2 * n_places, _FEW_PLACES):
        return CellTable(job, cells.points, cells.point_weights)
    cells.grow(len(cells.order), job.power)
    return CellTable(job, cells.means, cells.weights)


def _has_few_axes(means: Floats) -> bool:
    spread = np.ptp(means, axis=1)
    return int((spread > _LEAST_SPREAD * spread.max()).sum()) <= _FEW_AXES


def _search(job: Job, summary: CellTable, plan: SearchPlan) -> list[LocalSearch]:
    """Search from each start on a summary, whose cells should be in spatial order."""
    places = summary.space.from_axes(summary.axes[: summary.space.n_axes])
    searches = [
        LocalSearch(summary, summary.as_rows(centers), rng, anneals=start >= plan.n_cold)
        for start, (centers, rng) in enumerate(job.starts(places, summary.weights, plan.n_starts))
    ]
    for turn in range(plan.n_rounds):
        heat = _HEAT * max(0, 1 - (turn + 1) / (_HOT_SHARE * plan.n_rounds))
        hopeful = [search for search in searches if search.n_fruitless < plan.patience]
        map_threads(methodcaller("advance", plan.n_trials, heat), hopeful)
        job.tick()
    return searches
