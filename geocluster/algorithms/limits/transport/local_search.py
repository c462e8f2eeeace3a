"""This local search moves and swaps whole rows, to meet the bounds or to lower the cost within them.

A cluster outside its bounds pays a penalty, which grows for as long as it stays outside. The cheapest
exchanges are therefore tried first, and an excess that no neighbour can hold is passed along. Whenever all
bounds are met the penalties fall, so the search oscillates in and out of them, and keeps its best.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.limits.rules import SIZE, Bounds
from geocluster.algorithms.limits.transport.links import Links
from geocluster.arrays import Floats, Ints
from geocluster.compiler import inline_kernel, kernel

_PARTNERS = 24  # This many rows on each side of a border are tried in swaps at one time.
_DECAY, _RELIEF = 0.97, 0.3  # After all bounds were met, idle penalties decay. While they are, all fall.
_SEEKING_SWEEPS, _MOST_OSCILLATING_SWEEPS = 300, 1000
_OSCILLATING_WORK = 1_000_000  # This bounds the links visited, summed over sweeps.
_PENALTY, _HELD, _LOW, _HIGH = range(4)  # The table of clusters has these for each cluster and kind.


class Schedule(NamedTuple):
    """Penalties start at `first` times a typical cost, and each sweep multiplies them."""

    first: float
    growth: float  # This is the factor for a cluster that is out of bounds.
    creep: float  # This is the factor for the others, until all bounds have been met.


CHEAP_FIRST = Schedule(1e-3, 1.25, 1.04)
# In a tight packing, penalties that differ widely only chase the excess about.
FIT_FIRST = Schedule(1e3, 1.01, 1.0)
_NEVER_OUTSIDE = Schedule(1e40, 1.25, 1.04)


class LocalSearch:
    """Rows may leave the centre in `labels` along `links`, which must include that centre, and return."""

    def __init__(self, links: Links, costs: Floats, weights: Floats, labels: Ints, k: int) -> None:
        at_home = links.centers == labels[links.rows]
        away = np.flatnonzero(~at_home & (costs < np.inf))
        rows, there = links.rows[away], links.centers[away]
        here, extra = labels[rows], costs[away] - costs[at_home][rows]
        pairs = np.minimum(here, there).astype(np.int64) * k + np.maximum(here, there)
        order = np.lexsort((extra / weights[rows], pairs))
        pairs, starts = np.unique(pairs[order], return_index=True)
        # Each border lists its rows, readiest first, with what they cost more at its second cluster.
        self._borders = (
            np.column_stack(np.divmod(pairs, k)),
            np.append(starts, len(order)),
            rows[order],
            np.where(here < there, extra, -extra)[order],
        )
        self._typical_cost = float(np.abs(extra).mean()) if extra.any() else 1.0
        self._links, self._k = links, k

    def cost(self, labels: Ints) -> float:
        """Return what the links of `labels` cost, without prices."""
        return float(self._links.costs[self._links.centers == labels[self._links.rows]].sum())

    def repair(self, labels: Ints, bounds: Bounds, schedule: Schedule = CHEAP_FIRST) -> tuple[Ints, bool]:
        """Seek cheap labels within the bounds, and say whether they are."""
        n_links = len(self._links.rows)
        n_oscillating = min(_MOST_OSCILLATING_SWEEPS, n_links, _OSCILLATING_WORK // n_links)
        return self._run(labels, bounds, schedule, _SEEKING_SWEEPS + n_oscillating, n_oscillating)

    def improve(self, labels: Ints, bounds: Bounds) -> Ints:
        """Return labels that cost no more, and are still within the bounds."""
        found, met = self._run(labels, bounds, _NEVER_OUTSIDE, 1, 3)
        return found if met else labels

    def _run(
        self, labels: Ints, bounds: Bounds, schedule: Schedule, n_seeking: int, n_oscillating: int
    ) -> tuple[Ints, bool]:
        kinds = sorted({SIZE, *bounds.kinds})
        amounts, low, high = bounds.amounts[kinds], bounds.low[kinds], bounds.high[kinds]
        penalties = np.outer(schedule.first * self._typical_cost / amounts.mean(axis=1), np.ones(self._k))
        held = [np.bincount(labels, amount, self._k) for amount in amounts]
        clusters = np.array([penalties, held, low, high]).T.copy()
        # The last row takes nothing, and is the partner of a row that moves alone.
        amounts = np.vstack([amounts.T, np.zeros(len(kinds))])
        state = (
            np.ascontiguousarray(amounts),
            clusters,
            labels.copy(),
            np.empty((2, _PARTNERS), dtype=np.int64),
        )
        best = labels.copy()
        met = _sweep(
            self._borders, state, schedule[1:], n_seeking, n_oscillating, 1e-12 * self._typical_cost, best
        )
        return best if met else state[2], met


@inline_kernel
def _penalty(clusters: Floats, amounts: Floats, a: int, b: int, leaving: int, entering: int) -> float:
    """Return what clusters a and b would pay, were one row to leave a for b and another to come back."""
    penalty = 0.0
    for kind in range(amounts.shape[1]):
        moved = amounts[leaving, kind] - amounts[entering, kind]
        for at, change in ((a, -moved), (b, moved)):
            held = clusters[at, kind, _HELD] + change
            excess = max(held - clusters[at, kind, _HIGH], clusters[at, kind, _LOW] - held, 0.0)
            penalty += clusters[at, kind, _PENALTY] * excess
    return penalty


@kernel
def _best_exchange(
    borders: tuple, border: int, state: tuple, sweep: int, improving: bool, least_gain: float
) -> float:
    """Make the best move or swap across one border and return what it costs, or NaN if none gains."""
    (sides, starts, rows, extras), (amounts, clusters, labels, partners) = borders, state
    a, b, start, stop = sides[border, 0], sides[border, 1], starts[border], starts[border + 1]
    now = _penalty(clusters, amounts, a, b, -1, -1)
    if now == 0 and not improving:
        return np.nan
    # Half of the partners are the readiest rows. The others change from sweep to sweep.
    n_out = n_in = 0
    window = start + (sweep * sweep * 7919) % max(stop - start - _PARTNERS, 1)
    least, leaving, entering = now * (1 - 1e-12) - least_gain, -1, -1
    for entry in range(start, stop):
        row = rows[entry]
        if labels[row] != a and labels[row] != b:
            continue
        room = _PARTNERS if entry >= window else _PARTNERS // 2
        sign = 1.0 if labels[row] == a else -1.0
        if sign > 0 and n_out < room:
            partners[0, n_out], n_out = entry, n_out + 1
        elif sign < 0 and n_in < room:
            partners[1, n_in], n_in = entry, n_in + 1
        cost = sign * extras[entry]
        if cost < least:
            cost += _penalty(clusters, amounts, a, b, row if sign > 0 else -1, row if sign < 0 else -1)
            if cost < least:
                least, leaving, entering = cost, entry if sign > 0 else -1, entry if sign < 0 else -1
    for i in range(n_out):
        for j in range(n_in):
            out, back = partners[0, i], partners[1, j]
            cost = extras[out] - extras[back]
            if cost < least:
                cost += _penalty(clusters, amounts, a, b, rows[out], rows[back])
                if cost < least:
                    least, leaving, entering = cost, out, back
    cost = np.nan if max(leaving, entering) < 0 else 0.0
    for entry, source, target in ((leaving, a, b), (entering, b, a)):
        if entry >= 0:
            labels[rows[entry]] = target
            cost += extras[entry] if source == a else -extras[entry]
            for kind in range(amounts.shape[1]):
                clusters[source, kind, _HELD] -= amounts[rows[entry], kind]
                clusters[target, kind, _HELD] += amounts[rows[entry], kind]
    return cost


@kernel
def _sweep(
    borders: tuple,
    state: tuple,
    rates: tuple,
    n_seeking: int,
    n_oscillating: int,
    least_gain: float,
    best: Ints,
) -> bool:
    clusters, labels, (growth, creep) = state[1], state[2], rates
    cost, least, last = 0.0, np.inf, n_seeking - 1
    for sweep in range(n_seeking + n_oscillating):
        for border in range(len(borders[0])):
            for _ in range(200):
                change = _best_exchange(borders, border, state, sweep, least < np.inf, least_gain)
                if np.isnan(change):
                    break
                cost += change
        met = True
        for at in range(len(clusters)):
            for kind in range(clusters.shape[1]):
                within = clusters[at, kind, _LOW] <= clusters[at, kind, _HELD] <= clusters[at, kind, _HIGH]
                clusters[at, kind, _PENALTY] *= (_DECAY if least < np.inf else creep) if within else growth
                met &= within
        if met:
            for at in range(len(clusters)):
                for kind in range(clusters.shape[1]):
                    clusters[at, kind, _PENALTY] *= _RELIEF
            if least == np.inf:
                last = sweep + n_oscillating
            if cost < least:
                least = cost
                for row in range(len(labels)):
                    best[row] = labels[row]
        if sweep == last:
            break
    return least < np.inf
