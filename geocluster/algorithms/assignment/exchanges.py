"""Move and swap whole rows, to meet the bounds or to lower the cost within them.

This is strategic oscillation (Glover). A cluster beyond a bound pays a penalty, which grows for as long as it
stays there. The cheapest exchanges are therefore tried first, and an excess that no neighbour can hold is
passed along. Whenever all bounds are met the penalties fall, so the search leaves them again to find better.

The floor and the ceiling have a penalty each. An overfull cluster of heavy rows can then drop one, fall far
below its floor, and fill up with light rows. Exchanges are judged by reduced costs, so that a repair stays
close to the optimum for split rows.
"""

import numpy as np

from geocluster.algorithms.assignment.bounds import SIZE, Bounds
from geocluster.algorithms.assignment.costs import Tariff
from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import inline_kernel, kernel
from geocluster.kernels.random_numbers import draw_uniform

_PARTNERS = 24  # This many rows on each side of a border are tried in swaps at one time.
_GENTLE, _FORBIDDING = 1e-3, 1e40  # Penalties start at one of these, times a typical cost.
_GROWTH = 1.25  # A sweep multiplies the penalty of a broken bound by this.
_SYMPATHY = 1.2  # That cluster's other bound follows more slowly, so that drastic moves are a last resort.
_CREEP, _DECAY = 1.04, 0.97  # These are for the other penalties, before and after the bounds are first met.
_RELIEF = 0.3  # While all bounds are met, a sweep shrinks each penalty by about this too.
_SEEKING_SWEEPS, _MOST_OSCILLATING_SWEEPS = 300, 1000
# The table of clusters has these for each cluster and kind.
_HELD, _LOW, _HIGH, _LOW_PENALTY, _HIGH_PENALTY, _PRICE = range(6)


class Exchanges:
    """Rows may leave their cluster in `labels` along `links`, which must include that cluster, and return."""

    def __init__(self, links: Links, tariff: Tariff, labels: Ints) -> None:
        costs, k, at_home = tariff.reduced_costs(links), links.n_targets, links.targets == labels[links.rows]
        away = np.flatnonzero(~at_home & (costs < np.inf))
        rows, there = links.rows[away], links.targets[away]
        here, extra = labels[rows], costs[away] - costs[at_home][rows]
        means = np.maximum(tariff.amounts.mean(axis=1, keepdims=True), np.finfo(float).tiny)
        bulk = (tariff.amounts / means)[SIZE + 1 :].sum(axis=0) + 1e-9
        pairs = np.minimum(here, there).astype(np.int64) * k + np.maximum(here, there)
        order = np.lexsort((extra / bulk[rows], pairs))
        pairs, starts = np.unique(pairs[order], return_index=True)
        # Each border lists its rows, cheapest to move first, with their extra cost at its second cluster.
        self._borders = (
            np.column_stack(np.divmod(pairs, k)),
            np.append(starts, len(order)),
            rows[order],
            np.where(here < there, extra, -extra)[order],
        )
        self._typical_cost = float(np.abs(extra).mean()) if extra.any() else 1.0
        self._links, self._prices = links, tariff.prices

    def cost(self, labels: Ints) -> float:
        """Return what the links of `labels` cost, without prices."""
        return float(self._links.costs[self._links.targets == labels[self._links.rows]].sum())

    def repair(self, labels: Ints, bounds: Bounds, work: float) -> tuple[Ints, bool]:
        """Seek labels within the bounds, and say if they are. Then spend `work` links on cheaper ones."""
        n_oscillating = min(_MOST_OSCILLATING_SWEEPS, 3 * len(self._links), int(work / len(self._links)))
        return self._run(labels, bounds, _GENTLE, _SEEKING_SWEEPS + n_oscillating, n_oscillating)

    def descend(self, labels: Ints, bounds: Bounds) -> Ints:
        """Return labels that cost no more, and are still within the bounds."""
        found, met = self._run(labels, bounds, _FORBIDDING, 1, 3)
        return found if met else labels

    def _run(
        self, labels: Ints, bounds: Bounds, penalty: float, n_seeking: int, n_oscillating: int
    ) -> tuple[Ints, bool]:
        kinds = sorted({SIZE, *bounds.kinds})
        bounds, prices = bounds._replace(kinds=tuple(kinds)).binding(), self._prices[kinds]
        (amounts, low, high, _), means = bounds, bounds.amounts.mean(axis=1, keepdims=True)
        penalties = np.broadcast_to(penalty * self._typical_cost / np.where(means, means, 1), low.shape)
        prices = prices * np.where(prices > 0, high < np.inf, low > 0)
        clusters = np.array([bounds.loads(labels), low, high, penalties, penalties, prices]).T.copy()
        # The last row takes nothing, and is the partner of a row that moves alone.
        amounts = np.vstack([amounts.T, np.zeros(len(amounts))]).copy()
        partners, random = np.empty((2, _PARTNERS), np.int64), np.ones(1, np.uint64)
        best, state = labels.copy(), (amounts, clusters, labels.copy(), partners, random)
        met = _sweep(self._borders, state, n_seeking, n_oscillating, 1e-12 * self._typical_cost, best)
        return best if met else state[2], met


@inline_kernel
def _unused(entry: Floats, held: float) -> float:
    """Price the room that a cluster leaves at its bound. With this, reduced costs rank labels truly."""
    room = entry[_HIGH] - held if entry[_PRICE] > 0 else held - entry[_LOW]
    return abs(entry[_PRICE]) * max(room, 0.0)


@inline_kernel
def _penalty(clusters: Floats, amounts: Floats, sides: tuple, leaving: int, entering: int) -> float:
    """Return what clusters a and b would pay, were one row to leave a for b and another to come back."""
    penalty, (a, b, improving) = 0.0, sides
    for kind in range(amounts.shape[1]):
        moved = amounts[leaving, kind] - amounts[entering, kind]
        for at, change in ((a, -moved), (b, moved)):
            held = clusters[at, kind, _HELD] + change
            penalty += clusters[at, kind, _LOW_PENALTY] * max(clusters[at, kind, _LOW] - held, 0.0)
            penalty += clusters[at, kind, _HIGH_PENALTY] * max(held - clusters[at, kind, _HIGH], 0.0)
            penalty += _unused(clusters[at, kind], held) if improving else 0.0
    return penalty


@kernel
def _best_exchange(
    borders: tuple, border: int, state: tuple, sweep: int, improving: bool, least_gain: float
) -> float:
    """Make the best move or swap across one border and return what it costs, or NaN if none gains."""
    (sides, starts, rows, extras), (amounts, clusters, labels, partners, _) = borders, state
    a, b, start, stop = sides[border, 0], sides[border, 1], starts[border], starts[border + 1]
    now = _penalty(clusters, amounts, (a, b, improving), -1, -1)
    if now == 0 and not improving:
        return np.nan
    # Half of the partners are the rows that are cheapest to move. The others change from sweep to sweep.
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
            cost += _penalty(
                clusters, amounts, (a, b, improving), row if sign > 0 else -1, row if sign < 0 else -1
            )
            if cost < least:
                least, leaving, entering = cost, entry if sign > 0 else -1, entry if sign < 0 else -1
    for i in range(n_out):
        for j in range(n_in):
            out, back = partners[0, i], partners[1, j]
            cost = extras[out] - extras[back]
            if cost < least:
                cost += _penalty(clusters, amounts, (a, b, improving), rows[out], rows[back])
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
    borders: tuple, state: tuple, n_seeking: int, n_oscillating: int, least_gain: float, best: Ints
) -> bool:
    """Visit every border in each sweep. Keep in `best` the cheapest labels within the bounds, if any."""
    _, clusters, labels, _, random = state
    cost, least, last = 0.0, np.inf, n_seeking - 1
    for sweep in range(n_seeking + n_oscillating):
        for border in range(len(borders[0])):
            for _ in range(200):
                change = _best_exchange(borders, border, state, sweep, least < np.inf, least_gain)
                if np.isnan(change):
                    break
                cost += change
        met, idle = True, _DECAY if least < np.inf else _CREEP
        for at in range(len(clusters)):
            for entry in clusters[at]:
                under, over = entry[_HELD] < entry[_LOW], entry[_HELD] > entry[_HIGH]
                entry[_LOW_PENALTY] *= _GROWTH if under else _SYMPATHY if over else idle
                entry[_HIGH_PENALTY] *= _GROWTH if over else _SYMPATHY if under else idle
                met &= not (under or over)
        if met:
            total = cost
            for at in range(len(clusters)):
                for entry in clusters[at]:
                    total += _unused(entry, entry[_HELD])
                    relief = _RELIEF ** (2 * draw_uniform(random))  # Chance keeps the search from cycling.
                    entry[_LOW_PENALTY] *= relief
                    entry[_HIGH_PENALTY] *= relief
            if least == np.inf:
                last = sweep + n_oscillating
            if total < least:
                least = total
                for row in range(len(labels)):
                    best[row] = labels[row]
        if sweep == last:
            break
    return least < np.inf
