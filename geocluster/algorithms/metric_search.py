"""The search for k-means and k-medians under a distance that can only be called.

Calls are dear, so it gathers starts that need few or none: the best centres under the ground space's own
distance, and the best medoids of a summary whose pairs are measured once. Short descents on the summary
then choose among those and the job's own seeds.
"""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.engine import fit_centers
from geocluster.algorithms.job import Job
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.medoid_search import draw_rows, search_medoids, summarise, tabulate
from geocluster.algorithms.partition import Partition
from geocluster.arrays import Floats
from geocluster.errors import InputError
from geocluster.geometry.metric_space import MetricSpace
from geocluster.geometry.pairwise import all_pairs_rows
from geocluster.threads import use_threads

_ROWS_PER_CLUSTER = 6
_MOST_SUMMARY_ROWS = 1000


def search_by_distances(job: Job, points: Floats, weights: Floats) -> Floats:
    """The best centres that the search finds, for the loop to finish on all the points."""
    space = job.space
    assert isinstance(space, MetricSpace)
    size = max(int(min(all_pairs_rows(space) // 4, _MOST_SUMMARY_ROWS)), _ROWS_PER_CLUSTER * job.k)
    rows, summary_weights = summarise(space, points, weights, size, job.power)
    summary = points[:, rows]
    with use_threads(1):  # The user's function may not be thread-safe.
        starts = [centers for centers, _ in job.starts(summary, summary_weights)]
    if len(rows) > job.k:
        starts += _medoid_starts(job, summary, summary_weights)
    if space.continuous:
        ground_job = replace(job, space=space.ground, max_iter=10)
        starts.append(fit_centers(ground_job, points.copy(), weights.copy())[0].centers)

    def settle(centers: Floats) -> Descent:
        steps = Partition(space.rough(), summary, summary_weights, job.power, job.n_fixed)
        return alternate(steps, centers, max_iter=8, tol=1e-2, tick=job.tick)

    descents = []
    for centers in starts:
        try:
            descents.append(settle(centers))
        except InputError:  # The summary may hold too few places for f. The full data has the last word.
            return centers
    return min(descents, key=lambda descent: descent.objective).centers


def _medoid_starts(job: Job, summary: Floats, weights: Floats) -> list[Floats]:
    places, weights = np.hstack([job.fixed, summary]), np.append(np.zeros(job.n_fixed), weights)
    table = tabulate(job.space, places, job.power)
    numbers = table.all_points()
    seeds = [draw_rows(job, table, numbers, weights, rng) for rng in job.rng.spawn(2)]
    # The best medoids need not lie in the basin of the best centres, so the runners-up get a turn too.
    found = search_medoids(job, table, numbers, weights, seeds)
    return [places[:, rows] for rows in found[: 2 * job.effort.n_starts]]
