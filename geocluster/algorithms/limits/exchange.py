"""Move and swap whole rows between pairs of clusters, to meet quotas or to lower the cost within them.

A cluster outside its quota pays a fine, which grows for as long as it stays outside. The cheapest
exchanges are therefore tried first, and an excess that no neighbour can hold is passed along.
"""

import numpy as np

from geocluster.algorithms.limits.links import Links
from geocluster.arrays import Floats, Ints
from geocluster.compiler import kernel

_PARTNERS = 24  # Rows on each side of a border that are tried in swaps at one time.
_GROWTH, _DECAY = 1.25, 0.99
_PROHIBITIVE = 1e40


class Exchange:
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
        self._k = k

    def repair(
        self, labels: Ints, amounts: Floats, low: Floats, high: Floats, n_sweeps: int
    ) -> tuple[Ints, bool]:
        """Seek labels that give each cluster from `low` to `high` of both amounts. Say whether they do."""
        return self._run(labels, amounts, low, high, 1e-3, n_sweeps, False)

    def improve(self, labels: Ints, amounts: Floats, low: Floats, high: Floats) -> Ints:
        """Labels that cost no more, and are still within the quotas."""
        found, met = self._run(labels, amounts, low, high, _PROHIBITIVE, 8, True)
        return found if met else labels

    def _run(
        self,
        labels: Ints,
        amounts: Floats,
        low: Floats,
        high: Floats,
        fine: float,
        n_sweeps: int,
        thrifty: bool,
    ) -> tuple[Ints, bool]:
        labels = labels.copy()
        totals = np.array([np.bincount(labels, amount, self._k) for amount in amounts])
        fines = np.outer(fine * self._typical_cost / amounts.mean(axis=1), np.ones(self._k))
        partners = np.empty((2, _PARTNERS + 1), dtype=np.int64)
        limits, least_gain = np.array([low[0], high[0], low[1], high[1]]), 1e-12 * self._typical_cost
        met = _sweep(
            self._borders, amounts, limits, totals, fines, labels, partners, n_sweeps, thrifty, least_gain
        )
        return labels, met


@kernel
def _fine(size: float, load: float, terms: tuple) -> float:
    size_fine, load_fine, least_size, most_size, least_load, most_load = terms
    return size_fine * max(size - most_size, least_size - size, 0.0) + load_fine * max(
        load - most_load, least_load - load, 0.0
    )


@kernel
def _trade(
    borders: tuple,
    border: int,
    amounts: Floats,
    limits: Floats,
    totals: Floats,
    fines: Floats,
    labels: Ints,
    partners: Ints,
    sweep: int,
    thrifty: bool,
    least_gain: float,
) -> bool:
    """Make the best move or swap across one border, if any gains."""
    clusters, starts, rows, extras = borders
    a, b, start, stop = clusters[border, 0], clusters[border, 1], starts[border], starts[border + 1]
    size_a, load_a, size_b, load_b = totals[0, a], totals[1, a], totals[0, b], totals[1, b]
    terms_a = (fines[0, a], fines[1, a], limits[0, a], limits[1, a], limits[2, a], limits[3, a])
    terms_b = (fines[0, b], fines[1, b], limits[0, b], limits[1, b], limits[2, b], limits[3, b])
    now = _fine(size_a, load_a, terms_a) + _fine(size_b, load_b, terms_b)
    if now == 0 and not thrifty:
        return False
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
            size, load = sign * amounts[0, row], sign * amounts[1, row]
            cost += _fine(size_a - size, load_a - load, terms_a)
            cost += _fine(size_b + size, load_b + load, terms_b)
            if cost < least:
                least, leaving, entering = cost, entry if sign > 0 else -1, entry if sign < 0 else -1
    for out in partners[0, :n_out]:
        for back in partners[1, :n_in]:
            cost = extras[out] - extras[back]
            if cost < least:
                load = amounts[1, rows[out]] - amounts[1, rows[back]]
                cost += _fine(size_a, load_a - load, terms_a)
                cost += _fine(size_b, load_b + load, terms_b)
                if cost < least:
                    least, leaving, entering = cost, out, back
    for entry, source, target in ((leaving, a, b), (entering, b, a)):
        if entry >= 0:
            labels[rows[entry]] = target
            for kind in range(2):
                totals[kind, source] -= amounts[kind, rows[entry]]
                totals[kind, target] += amounts[kind, rows[entry]]
    return max(leaving, entering) >= 0


@kernel
def _sweep(
    borders: tuple,
    amounts: Floats,
    limits: Floats,
    totals: Floats,
    fines: Floats,
    labels: Ints,
    partners: Ints,
    n_sweeps: int,
    thrifty: bool,
    least_gain: float,
) -> bool:
    met = False
    for sweep in range(n_sweeps):
        traded = False
        for border in range(len(borders[0])):
            for _ in range(200):
                if not _trade(
                    borders,
                    border,
                    amounts,
                    limits,
                    totals,
                    fines,
                    labels,
                    partners,
                    sweep,
                    thrifty,
                    least_gain,
                ):
                    break
                traded = True
        met = True
        for cluster in range(totals.shape[1]):
            for kind in range(2):
                within = limits[2 * kind, cluster] <= totals[kind, cluster] <= limits[2 * kind + 1, cluster]
                fines[kind, cluster] *= _DECAY if within else _GROWTH
                met &= within
        if met and not (thrifty and traded):
            break
    return met
