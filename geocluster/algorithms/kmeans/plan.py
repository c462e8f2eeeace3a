"""Size the search of k-means and k-medians.

Work is counted in cells that take part in a trial, each of which takes about 17 ns in three axes.
"""

from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.arrays import Floats

MANY_PLACES = 2**16  # Places are counted no further, so a larger job is searched no harder.
CLUSTERS_IN_TRIAL = 12  # A trial lets about this many clusters adjust.
# The smallest search, which is the unit of work, takes about as long as Lloyd's algorithm on a small layer.
_CELLS_IN_TRIAL, _TRIALS_PER_CLUSTER = 225, 9
_PLACES_PER_UNIT = 18_000  # Each unit more then adds little to the time that the places take anyway.
_BUDGET_CELLS = 8e6  # This is the work of a whole budget.
_CELLS_PER_TRIAL = 60  # Setting up a trial takes as long as this many cells.
_FEW_PLACES = 25  # With this many places in a trial, choosing the trials takes as long as running them.
_LEAST_ROUND = 64  # Fewer trials would take less time than choosing them.
_PAIRS_PER_CELL = 60  # A step of Lloyd's algorithm compares this many places and centres in a cell's time.


class SearchPlan(NamedTuple):
    """The size of the summary, and of the search on it."""

    n_cells: int
    n_starts: int
    n_cold: int  # This many of the starts don't anneal.
    n_rounds: int
    n_trials: int  # A round has this many.
    patience: float  # A start ends once this many trials in a row have changed nothing.
    n_steps: int  # For as much work again, each start could take this many steps on all the places.


def plan_search(job: Job, n_places: int) -> SearchPlan:
    """More work goes in equal factors to more starts, a finer summary and more trials."""
    k, unit = job.k, job.k * _CELLS_IN_TRIAL * _TRIALS_PER_CLUSTER
    share_in_trial = min(CLUSTERS_IN_TRIAL / k, 1)
    least = job.effort.least_work * (1 + n_places / _PLACES_PER_UNIT)
    # More axes make each cell dearer, and the annealing then doubles the work.
    cell_cost = 1 if job.space.n_axes <= 3 else 2 * job.space.n_axes / 3
    cell_cost *= 1 + _FEW_PLACES / (share_in_trial * n_places)
    work = least + job.effort.budgets_left(n_places) * _BUDGET_CELLS / (cell_cost * unit)
    n_starts = job.n_init or round(work ** (1 / 3))
    per_start = max(work / n_starts, least ** (2 / 3))
    n_cells = ceil(_CELLS_IN_TRIAL * sqrt(per_start) / share_in_trial)
    n_trials = per_start * unit / (share_in_trial * min(n_cells, n_places) + _CELLS_PER_TRIAL)
    # There are only so many ways to put a centre on a place.
    n_trials = min(n_trials, most_trials := job.effort.least_work * 6 * k * n_places)
    # Annealing tends to leave a narrow minimum for a wide one. A search that tries every move can do without.
    n_cold = n_starts // 2 if n_trials == most_trials else 0
    n_rounds = ceil(n_trials / max(k, _LEAST_ROUND))
    # There are k² ways to move a centre into a cluster.
    patience = job.effort.least_work * (2 * k * k + _LEAST_ROUND)
    # A step also adds each place to its centre, which costs as much as ten more centres would.
    n_steps = per_start * unit * _PAIRS_PER_CELL / (n_places * (k + 10)) if n_places < MANY_PLACES else 0
    return SearchPlan(
        n_cells, n_starts, n_cold, n_rounds, ceil(n_trials / n_rounds), patience, min(int(n_steps), n_places)
    )


def count_places(axes: Floats) -> int:
    """About how many distinct places there are, up to `MANY_PLACES`.

    Rows can't stand in for this count, because a weight must act as that many copies of its row.
    """
    for some in (axes[:, : MANY_PLACES * 9 // 8], axes):  # The first rows often show that there are many.
        keys = some[0].copy()
        for row in some[1:]:
            keys *= 1 / np.pi  # With an irrational factor, no two nodes of a grid share a key.
            keys += row
        keys.sort()
        count = 1 + np.count_nonzero(keys[1:] != keys[:-1])
        if count >= MANY_PLACES or len(keys) == axes.shape[1]:
            break
    return min(int(count), MANY_PLACES)
