"""Assign whole rows within bounds. This is NP-hard, so it starts from the optimum for split rows."""

from collections.abc import Iterator

import numpy as np

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.assignment.costs import LinkCosts, Tariff
from geocluster.algorithms.assignment.exchanges import Exchanges
from geocluster.algorithms.assignment.transport import TransportPlan
from geocluster.arrays import Ints

_WIDTHS = (4, 10, 16, 40)  # Each attempt lets a row try more clusters.
_WIDE_LINKS = 250_000  # Beyond the third width, an attempt adds at most this many links.
_FEW_ASSIGNMENTS = 70_000  # Up to this many can all be tried.


def widths(bounds: Bounds, n_attempts: int) -> Iterator[int]:
    """Say how many clusters a row may try in each attempt. Bounds of several kinds need more choice."""
    widest, extra = _WIDTHS[2] + _WIDE_LINKS // bounds.amounts.shape[1], 2 * (len(bounds.kinds) - 1)
    for attempt in range(n_attempts):
        yield min(_WIDTHS[min(attempt, len(_WIDTHS) - 1)] + extra, widest)


def round_plan(costs: LinkCosts, bounds: Bounds, plan: TransportPlan, n_attempts: int, work: float) -> Ints:
    """Return cheap labels within the bounds, or else a near miss. `work` is that of `Exchanges.repair`."""
    labels = plan.labels()
    if len(plan.links) == len(labels) and bounds.allow(labels):
        return labels
    for width in widths(bounds, n_attempts):
        # At its own prices the split optimum costs nothing, so the cheapest repairs stay close to it.
        search = Exchanges(costs.links_around(labels, plan.tariff, width), plan.tariff, labels)
        labels, met = search.repair(labels, bounds, work)
        if met:
            break
    return labels


def improve(costs: LinkCosts, bounds: Bounds, labels: Ints) -> tuple[Ints, float]:
    """Make the moves and swaps that lower the cost within the bounds. Also give the share that is saved."""
    free = Tariff(bounds.amounts, np.zeros_like(bounds.low))
    search = Exchanges(costs.links_around(labels, free, _WIDTHS[0]), free, labels)
    found = search.descend(labels, bounds)
    return found, 1 - search.cost(found) / (search.cost(labels) or 1)


def can_try_all(n_rows: int, k: int) -> bool:
    return k > 1 and n_rows * np.log(k) <= np.log(_FEW_ASSIGNMENTS)


def try_all(costs: LinkCosts, bounds: Bounds, even_kind: int | None = None) -> Ints | None:
    """Find the cheapest labels within the bounds, if any. With `even_kind`, only the most even compete."""
    amounts, low, high, _ = bounds
    n, k = amounts.shape[1], low.shape[1]
    choices = np.array(np.unravel_index(np.arange(k**n), (k,) * n), dtype=np.int32).T
    held = np.stack([amounts @ (choices == cluster).T for cluster in range(k)], axis=-1)
    totals = np.array([costs.row_costs(row) for row in range(n)])[np.arange(n), choices].sum(axis=1)
    allowed = (totals < np.inf) & ((low[:, None] <= held) & (held <= high[:, None])).all(axis=(0, 2))
    if not allowed.any():
        return None
    if even_kind is not None:
        for unevenness in (np.ptp(held[even_kind], axis=1), held[even_kind].std(axis=1)):
            allowed &= unevenness <= unevenness[allowed].min() + 1e-12 * amounts[even_kind].sum() / k
    return choices[np.where(allowed, totals, np.inf).argmin()].copy()
