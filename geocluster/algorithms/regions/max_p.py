"""The max-p problem (Duque, Anselin and Rey 2012): make as many regions as can meet the floors."""

from collections.abc import Callable

import numpy as np

from geocluster.algorithms.assignment.border_moves import MoveCosts
from geocluster.algorithms.assignment.borders import BorderSearch, Schedule
from geocluster.algorithms.contiguity.pieces import absorb
from geocluster.algorithms.regions.merging import LinkedRows, merge, totals_by
from geocluster.arrays import Ints
from geocluster.geometry.adjacency.pairs import to_graph

_LEAST_STRIDE = 0.002  # A try counts as failed only if it sought no more than this share of new regions.
_ZONE_REGIONS = 400  # A zone wastes about one region's worth, so it must hold at least this many.


def upper_bound(rows: LinkedRows) -> int:
    """No more regions than this can meet the floors, since a row can fill only one."""
    counts = np.minimum(rows.amounts, rows.floors).sum(axis=0) / rows.floors
    return int(counts.min(initial=len(rows.axes)) * (1 + 1e-12))


def split_into_zones(rows: LinkedRows, rng: np.random.Generator) -> list[Ints]:
    """The rows of connected zones that can be searched apart.

    A try fails if any one place is left short, which on a large layer would nearly always be so.
    """
    if not len(rows.floors) or upper_bound(rows) < 4 * _ZONE_REGIONS:
        return [np.arange(len(rows.axes))]
    filling = np.minimum(rows.amounts, rows.floors)
    plain = rows._replace(axes=rows.axes[:, :0], amounts=filling, floors=_ZONE_REGIONS * rows.floors)
    zones = merge(plain, None, None, rng)
    return np.split(zones.argsort(kind="stable"), np.bincount(zones).cumsum()[:-1])


def most_regions(
    rows: LinkedRows,
    enough: int,
    n_tries: int,
    n_moves: int,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> Ints:
    """Split the fullest regions and shift the borders, until there are `enough` or `n_tries` have failed."""
    labels, most = merge(rows, None, None, rng), upper_bound(rows)
    stride = most
    while (count := int(labels.max()) + 1) < enough and n_tries:
        stride = max(1, min(stride, (most - count) // 2, enough - count))
        trial = merge(rows, _fill(rows, _split(rows, labels, stride, rng), n_moves, rng), None, rng)
        if trial.max() + 1 <= count:
            n_tries -= stride <= max(1, _LEAST_STRIDE * count)
            stride //= 2
        if trial.max() + 1 >= count:
            labels = trial
        tick()
    return labels


def _split(rows: LinkedRows, labels: Ints, n_splits: int, rng: np.random.Generator) -> Ints:
    """Split each of the fullest regions in two, by growing parts from two of its rows."""
    sizes = np.bincount(labels)
    fullness = totals_by(labels, np.minimum(rows.amounts / rows.floors, 1)).min(axis=1)
    fullness *= rng.uniform(1, 1.2, len(sizes)) * (sizes > 1)
    chosen = np.argsort(-fullness, kind="stable")[: min(n_splits, np.count_nonzero(sizes > 1))]
    shuffled, starts = np.lexsort((rng.random(len(labels)), labels)), (np.cumsum(sizes) - sizes)[chosen]
    seeds = np.where(np.isin(labels, chosen), -1, labels)
    seeds[shuffled[starts]], seeds[shuffled[starts + 1]] = chosen, len(sizes) + np.arange(len(chosen))
    return absorb(to_graph(rows.within(labels).pairs, len(labels)), seeds)


def _fill(rows: LinkedRows, labels: Ints, n_moves: int, rng: np.random.Generator) -> Ints:
    """Move rows until the floors are met. Borders are kept short, so that few moves would split a region."""
    n, k = len(labels), labels.max() + 1
    free = MoveCosts(np.empty((n, 0)), np.ones(n), np.empty((k, 0)), np.ones(k), power=2, follow=False)
    search = BorderSearch(rows.graph, labels, free, rows.bounds(k), rng)
    for _ in search.anneal(Schedule(hot=1.0, cold=0.3, tension=0.5, n_moves=n_moves), step_cost=1.0):
        if not search.violation():
            break
    return search.labels
