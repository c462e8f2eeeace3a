"""Regions with the least sum of squares, each in one piece.

Ward's method gives a start, and the border search improves it. Weights count only toward a floor: in the
sum of squares, every row counts once.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from geocluster.algorithms.contiguity.graph import graph_of
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.limits.rules import Impossible, Limits, NotFound
from geocluster.algorithms.loop import Descent
from geocluster.algorithms.regions.improving import explained_squares, improve
from geocluster.algorithms.regions.max_p import most_regions, upper_bound
from geocluster.algorithms.regions.merging import Rows, merge
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.seeding import make_rng
from geocluster.errors import InputError, option
from geocluster.geometry.adjacency.pairs import to_pairs
from geocluster.geometry.measures import cluster_means
from geocluster.methods import RegionsMethod
from geocluster.options import check_choice, check_count


class Effort(NamedTuple):
    """How hard to search. Small layers get more rounds and tries, as those cost little there."""

    n_rounds: int
    moves: float  # This multiplies the length of each annealing.
    n_tries: int  # The search for one more region may fail this often.
    n_trials: int = 0  # The search goes on from the best of this many of normal effort.


_EFFORTS = {"none": Effort(0, 0.5, 1), "normal": Effort(13, 1, 2), "high": Effort(110, 6, 6, 8)}
_TINY_ROWS, _SMALL_ROWS, _MOST_BOOST = 300, 2000, 10
_LEAST_MOVES, _MOVES_PER_ROW = 375_000, 50
_FULL_ROWS = 3000  # Without floors, a smaller layer settles in fewer than the least moves.


def fit(method: RegionsMethod, sample: Sample) -> Fit:
    """Return k regions or, with no k, as many as can meet the floors."""
    effort, rng = _EFFORTS[check_choice(method.effort, "effort", _EFFORTS)], make_rng(method.random_state)
    if method.n_clusters is None and not method.limits():
        raise InputError(
            f"Give the number of regions, k, or a floor that decides it: {option('min_size')} or "
            f"{option('min_weight')}."
        )
    k = None if method.n_clusters is None else check_count(method.n_clusters, "n_clusters")
    limits, n = Limits.read(method, sample), len(sample.weights)
    limits.check_possible(k or 1)
    graph = graph_of(sample, method.adjacency)
    # With neighbours near each other in memory, the search is much faster on large layers.
    order = breadth_first_order(graph, 0, return_predecessors=False)
    rows = _read_rows(graph, sample, limits).only(order)
    if len(rows.floors):  # Floors block many of the moves.
        boost = min(1 + _SMALL_ROWS // n, _MOST_BOOST)
        n_moves = int(2 * effort.moves * max(_LEAST_MOVES // boost, _MOVES_PER_ROW * n))
    else:
        boost = min(1 + _TINY_ROWS // n, _MOST_BOOST)
        n_moves = int(effort.moves * max(_LEAST_MOVES * min(1, n / _FULL_ROWS) ** 2, _MOVES_PER_ROW * n))

    labels = merge(rows, None, k, rng)
    if k is None or not rows.meet_floors(labels):
        if (most := upper_bound(rows)) < (k or 1):
            raise Impossible.because(f"whole rows can fill at most {most:,} regions to the floor, not {k:,}.")
        labels = most_regions(rows, k or most, effort.n_tries * boost, n_moves, rng, sample.tick)
        if labels.max() + 1 < (k or 1):
            raise NotFound.because(f"only {labels.max() + 1:,} regions in one piece met the floor, not {k:,}")
    k = int(labels.max()) + 1
    if 1 < k < n:
        # A few large regions settle into one layout, which no number of rounds undoes.
        usual = _EFFORTS["normal"].n_rounds, int(n_moves / effort.moves), rng, sample.tick
        trials = (improve(rows, labels, *usual) for _ in range(effort.n_trials))
        labels = max(trials, key=partial(explained_squares, rows), default=labels)
        labels = improve(
            rows, labels, effort.n_rounds and effort.n_rounds + 2 * (boost - 1), n_moves, rng, sample.tick
        )
    labels[order] = labels.copy()
    if shortfall := limits.broken(labels, k):
        raise NotFound.because(shortfall)

    centers = cluster_means(sample.space, sample.points, np.ones(n), labels, k)
    squares = np.square(sample.space.lengths(sample.points, centers, labels)).sum()
    descent = Descent([centers], np.array([squares]), converged=True)
    return Fit(
        sample.space,
        labels,
        centers,
        descent,
        details={"adjacency": graph, "pieces": np.ones(k, dtype=np.intp)},
    )


def _read_rows(graph: csr_array, sample: Sample, limits: Limits) -> Rows:
    axes = sample.points[: sample.space.n_axes].T
    axes = np.ascontiguousarray(axes - axes.mean(axis=0))
    amounts, low, *_ = limits.stated_bounds(1)
    binding = low[:, 0] > amounts.min(axis=1)
    return Rows(graph, to_pairs(graph), axes / (axes.std() or 1), amounts[binding].T, low[binding, 0])
