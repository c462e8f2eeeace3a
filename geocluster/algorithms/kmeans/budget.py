"""How much to search, for a job of a given size."""

from math import ceil
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.job import Job
from geocluster.arrays import Floats

MOST_PLACES = 2**16  # A job with more is searched no harder.
_FEW_PLACES = 256  # A summary holds this many whole, so trials are exact and only patience limits them.
_CLUSTERS_IN_TRIAL = 12
_CELLS_IN_TRIAL = 160  # This is for the smallest jobs. It grows by as much again with each step of places.
_STEP_OF_PLACES = 4000
_TRIALS_PER_CLUSTER = 9
_CELLS_PER_CLUSTER = 18, 256  # These are the least and the most.
_MEDIAN_FACTOR = 4  # Sums of distances tell good moves from bad less plainly than squares do.
_SOLID_FACTOR = 6  # A summary of a solid needs this many times the cells of a surface's.
_MOST_ANNEALING_WORK = 3e7  # This counts places times centres times axes.
_MOST_EXTRA_SWAPS = 4
_LEAST_ROUND = 64
_LEAST_PATIENCE_CELLS = 8000  # Trials on this many cells in all take less time than the rest of a fit.


class Budget(NamedTuple):
    """The size of the summary, and the most trials on it."""

    n_cells: int
    n_starts: int
    n_rounds: int
    n_swaps: int  # A round tries this many.
    patience: float  # A search ends once this many trials in a row have gained nothing.
    can_anneal: bool  # Some tens of iterations on all the places are affordable.


def plan_search(job: Job, n_places: int) -> Budget:
    """The whole of the job's effort or, if that is thrifty, about as much work as plain Lloyd would do."""
    effort, k, space = job.effort, job.k, job.space.ground
    # A trial costs as much as its region has cells, so small data can afford more of them.
    extra = min(max(effort.cells_per_cluster * k / min(n_places, job.n_cells), 1), _MOST_EXTRA_SWAPS)
    n_swaps = int(max(effort.least_swaps, k) * extra)
    can_anneal = n_places < MOST_PLACES and n_places * k * space.n_axes <= _MOST_ANNEALING_WORK
    if not (effort.is_thrifty and effort.n_rounds):
        return Budget(job.n_cells, effort.n_starts, effort.n_rounds, n_swaps, np.inf, can_anneal)

    in_trial = _CELLS_IN_TRIAL * (1 + n_places / _STEP_OF_PLACES)
    if is_solid := space.n_axes > (3 if space.inverse_semi_axes[0] else 2):
        in_trial *= _SOLID_FACTOR
    share_in_trial = min(_CLUSTERS_IN_TRIAL / k, 1)
    least, most = (per_cluster * k for per_cluster in _CELLS_PER_CLUSTER)
    n_cells = int(min(max(in_trial / share_in_trial, least), most, job.n_cells))
    all_trials = effort.n_starts * effort.n_rounds * n_swaps
    # There are k² ways to move a centre into a cluster.
    patience = max(2 * k * k, _LEAST_PATIENCE_CELLS // min(n_places, _FEW_PLACES))
    if n_places <= _FEW_PLACES:
        n_cells, affordable = job.n_cells, patience * max(k / 4, 1)
    else:
        # What the summary leaves unspent goes on more trials. In a solid, each cell costs twice as much.
        spare = in_trial / max(share_in_trial * n_cells, _CELLS_IN_TRIAL)
        affordable = _TRIALS_PER_CLUSTER * k * (max(spare / 2, 1) if is_solid else spare)
    if job.power == 1:
        affordable, patience = _MEDIAN_FACTOR * affordable, _MEDIAN_FACTOR * patience
    n_starts = max(effort.least_starts, int(effort.n_starts * min(affordable / all_trials, 1)))
    n_trials = min(affordable, effort.n_rounds * n_swaps * max(effort.n_starts // n_starts, 1))
    least_round = max(_LEAST_ROUND, _LEAST_PATIENCE_CELLS // n_places)
    n_rounds = min(ceil(n_trials / max(least_round, 2 * k * (n_starts == 1))), effort.n_rounds)
    return Budget(n_cells, n_starts, n_rounds, ceil(n_trials / n_rounds), patience, can_anneal)


def count_places(axes: Floats) -> int:
    """About how many distinct places there are, up to a limit.

    Rows can't stand in for this count, because a weight must act as that many copies of its row.
    """
    for some in (axes[:, : MOST_PLACES * 9 // 8], axes):
        keys = some[0].copy()
        for row in some[1:]:
            keys *= 1 / np.pi  # No two nodes of a grid then share a key.
            keys += row
        keys.sort()
        count = 1 + np.count_nonzero(keys[1:] != keys[:-1])
        if count >= MOST_PLACES or len(keys) == axes.shape[1]:
            break
    return min(int(count), MOST_PLACES)
