"""Regions with the least sum of squares, each in one piece.

Ward's method gives a start, and the border search improves it. Weights count only toward a floor: in the
sum of squares, every row counts once.
"""

from collections.abc import Callable
from functools import partial
from math import sqrt

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from geocluster.algorithms.budget import SearchSize
from geocluster.algorithms.contiguity.graph import sample_adjacency
from geocluster.algorithms.estimator import Fit, member_weights
from geocluster.algorithms.limits.rules import Impossible, Limits, NotFound
from geocluster.algorithms.loop import Descent
from geocluster.algorithms.regions.improving import explained_squares, improve, moves_per_round
from geocluster.algorithms.regions.max_p import most_regions, split_into_zones, upper_bound
from geocluster.algorithms.regions.merging import LinkedRows, merge
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.seeding import make_rng
from geocluster.arrays import Ints
from geocluster.errors import InputError, option
from geocluster.geometry.adjacency.pairs import to_pairs
from geocluster.geometry.measures import cluster_means
from geocluster.methods.regions import RegionsMethod
from geocluster.options import check_count
from geocluster.threads import map_threads

_MOVES_PER_ROW = 50  # An annealing weighs this many moves. Further work is better spent on more rounds.
_MOVES_PER_BORDER_ROW = 8000  # Floors block many moves, so each of about √n border rows needs this many.
_BUDGET_MOVES = 1e6  # This is the work of a whole budget.
_LEAST_ROUNDS = 13


def fit(method: RegionsMethod, sample: Sample) -> Fit:
    """Return k regions or, with no k, as many as can meet the floors."""
    effort, rng = SearchSize.of(method.effort), make_rng(method.random_state)
    if method.n_clusters is None and not method.limits():
        raise InputError(
            f"Give the number of regions, k, or a floor that decides it: {option('min_size')} or "
            f"{option('min_weight')}."
        )
    k = None if method.n_clusters is None else check_count(method.n_clusters, "n_clusters")
    limits, n = Limits.read(method, sample), len(sample.weights)
    limits.check_possible(k or 1)
    graph, islands = sample_adjacency(sample, method.adjacency)
    # With neighbours near each other in memory, the search is much faster on large layers.
    order = breadth_first_order(graph, 0, return_predecessors=False)
    rows = _read_rows(graph, sample, limits).only(order)
    search = partial(
        _search, effort=effort, spare_moves=effort.budgets_left(n) * _BUDGET_MOVES, tick=sample.tick
    )
    if k is not None or len(zones := split_into_zones(rows, rng)) == 1:
        labels = search(rows, k, rng)
    else:
        rngs, labels = rng.spawn(len(zones)), np.full(n, -1)
        found = map_threads(lambda at: search(rows.only(zones[at]), None, rngs[at]), range(len(zones)))
        for members, own in zip(zones, found, strict=True):
            labels[members] = labels.max() + 1 + own
    k = int(labels.max()) + 1
    labels[order] = labels.copy()
    if shortfall := limits.broken(labels, k):
        raise NotFound.because(shortfall)

    means = cluster_means(sample.space, sample.points, np.ones(n), labels, k)
    squares = np.square(sample.space.lengths(sample.points, means, labels)).sum()
    descent = Descent([means], np.array([squares]), converged=True)
    centers = cluster_means(sample.space, sample.points, member_weights(sample.weights, labels), labels, k)
    return Fit(
        sample.space,
        labels,
        centers,
        descent,
        details={"adjacency": graph},
        cluster_columns={"pieces": np.ones(k, dtype=np.intp)},
        may_have_islands=bool(islands.any()) or sample.rows.footprints.graph is not None,
    )


def _search(
    rows: LinkedRows,
    k: int | None,
    rng: np.random.Generator,
    effort: SearchSize,
    spare_moves: float,
    tick: Callable[[], object],
) -> Ints:
    """Label k regions or, with no k, as many as can meet the floors. Then lower their sum of squares."""
    # More effort goes in equal factors to longer annealings and to more of them.
    n, scale = len(rows.axes), sqrt(effort.least_work)
    usual_moves = _MOVES_PER_ROW * n
    if len(rows.floors):
        usual_moves = max(2 * usual_moves, int(_MOVES_PER_BORDER_ROW * sqrt(n)))
    n_moves = int(max(scale, 0.5) * usual_moves)

    labels = merge(rows, None, k, rng)
    if k is None or not rows.meet_floors(labels):
        if (most := upper_bound(rows)) < (k or 1):
            raise Impossible.because(f"whole rows can fill at most {most:,} regions to the floor, not {k:,}.")
        spare_moves /= 2  # The number of regions and their sum of squares share the budget.
        n_tries = 1 + int(scale + min(spare_moves / n_moves, n))
        labels = most_regions(rows, k or most, n_tries, n_moves, rng, tick)
        if labels.max() + 1 < (k or 1):
            raise NotFound.because(f"only {labels.max() + 1:,} regions in one piece met the floor, not {k:,}")
    k = int(labels.max()) + 1
    if not 1 < k < n:
        return labels
    # A small layer has few ways to be split, and soon runs out of them.
    spare_rounds = min(spare_moves / moves_per_round(rows, k, n_moves), 3 * scale * n)
    n_rounds = int(scale * _LEAST_ROUNDS + spare_rounds)
    # A few large regions settle into one layout, which no rounds undo. So short searches choose it.
    n_short = int(sqrt(scale * n_rounds / _LEAST_ROUNDS)) - 1
    short = (improve(rows, labels, _LEAST_ROUNDS, usual_moves, rng, tick) for _ in range(n_short))
    labels = max(short, key=partial(explained_squares, rows), default=labels)
    return improve(rows, labels, n_rounds, n_moves, rng, tick)


def _read_rows(graph: csr_array, sample: Sample, limits: Limits) -> LinkedRows:
    axes = sample.points[: sample.space.n_axes].T
    axes = np.ascontiguousarray(axes - axes.mean(axis=0))
    amounts, low, *_ = limits.stated_bounds(1)
    binding = low[:, 0] > amounts.min(axis=1)
    return LinkedRows(graph, to_pairs(graph), axes / (axes.std() or 1), amounts[binding].T, low[binding, 0])
