"""The search for k-means and k-medians under a distance that can only be called.

Calls are slow, so it gathers starts that need few or none: the best centres by straight lines or geodesics,
and the best medoids of a summary whose pairs are measured once. Short descents on the summary then choose
among those, the job's own seeds, and random swaps of the best.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmedoids.search import draw_rows, search_medoids, summarise, tabulate
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition
from geocluster.arrays import Floats, Ints

_ROWS_PER_CLUSTER = 6
_MOST_SUMMARY_ROWS = 1000
_BUDGET_PAIRS = 10_000  # The random swaps' iterations may measure this many pairs of a row and a centre.


def search_by_distances(
    job: Job,
    points: Floats,
    weights: Floats,
    fit_centers: Callable[[Job, Floats, Floats], tuple[Descent, Ints]],
) -> Floats:
    """The best centres that the search finds, for the loop to finish on all the points.

    `fit_centers` gives one of the starts: the usual fit, by straight lines or geodesics.
    """
    space = job.space
    size = max(int(min(space.all_pairs_rows // 4, _MOST_SUMMARY_ROWS)), _ROWS_PER_CLUSTER * job.k)
    rows, summary_weights = summarise(space, points, weights, size, job.power)
    if len(rows) < job.k:  # These are too few to refill empty clusters from.
        rows, summary_weights = np.arange(len(weights)), weights
    summary = points[:, rows]
    starts = [centers for centers, _ in job.starts(summary, summary_weights)]
    if len(rows) > job.k:
        starts += _medoid_starts(job, summary, summary_weights)
    if space.continuous:
        with share_budget(0.1):
            plain = replace(job, space=space.builtin, max_iter=50)
            starts.append(fit_centers(plain, points.copy(), weights.copy())[0].centers)

    def settle(centers: Floats) -> Descent:
        steps = Partition(space.approximate(), summary, summary_weights, job.power, job.n_fixed)
        return alternate(steps, centers, max_iter=8, tol=1e-2, tick=job.tick)

    best = min(map(settle, starts), key=lambda descent: descent.objective)
    # With few rows to a cluster, medoids say little about centres, but descents are cheap.
    n_iterations = job.effort.budgets_left(len(rows)) * _BUDGET_PAIRS // (len(rows) * job.k)
    return job.swap_at_random(best, settle, summary, n_iterations).centers


def _medoid_starts(job: Job, summary: Floats, weights: Floats) -> list[Floats]:
    places, weights = np.hstack([job.fixed, summary]), np.append(np.zeros(job.n_fixed), weights)
    table = tabulate(job.space, places, job.power)
    numbers = table.all_points()
    seeds = [draw_rows(job, table, numbers, weights, rng) for rng in job.rng.spawn(2)]
    # The best medoids need not lead to the best centres, so the runners-up are starts too.
    with share_budget(0.1):
        found, _ = search_medoids(job, table, numbers, weights, seeds)
    return [places[:, rows] for rows in found[: 2 * job.effort.n_starts]]
