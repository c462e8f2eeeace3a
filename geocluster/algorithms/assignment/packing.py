"""Pack the bulky rows first, and pour the small ones into the room that is left.

Split rows hide that two bulky rows can't share a cluster, so rounding them may leave an excess that no
exchange between neighbours removes.
"""

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD, Bounds
from geocluster.algorithms.assignment.costs import LinkCosts
from geocluster.algorithms.assignment.exchanges import Exchanges
from geocluster.algorithms.assignment.transport import solve_transport
from geocluster.arrays import Ints

_BULKY = 0.2  # A bulky row takes more than this share of a cluster's capacity.
_SIMILAR = 0.1  # Of the clusters that waste at most this much more than the best fit, the cheapest is taken.
_WIDTH = 16  # A small row may try this many clusters.


def pack_bulky_first(costs: LinkCosts, bounds: Bounds, work: float) -> Ints | None:
    """Seek labels within the bounds, by best fit decreasing. Give None on failure, or if no row is bulky."""
    amounts, low, high, kinds = bounds
    (n, k), capped = (amounts.shape[1], high.shape[1]), [kind for kind in kinds if high[kind].min() < np.inf]
    scale = high[capped].mean(axis=1, keepdims=True, where=high[capped] < np.inf)
    shares, room = amounts[capped] / scale, np.minimum(high[capped] / scale, k)
    bulk = shares[np.array(capped) >= LOAD].max(axis=0, initial=0)
    bulky, labels = bulk > _BULKY, np.zeros(n, dtype=np.int32)
    if not bulky.any():
        return None
    for row in np.argsort(-bulk, kind="stable")[: bulky.sum()]:
        own, left = costs.row_costs(row), room - shares[:, [row]]
        if not (fits := (left >= 0).all(axis=0) & (own < np.inf)).any():
            return None
        # Room of one kind is wasted where another kind has run out.
        waste = np.where(fits, np.ptp(left, axis=0) - np.ptp(room, axis=0), np.inf)
        labels[row] = np.where(waste <= waste.min() + _SIMILAR, own, np.inf).argmin()
        room[:, labels[row]] = left[:, labels[row]]

    taken = bounds.loads(np.where(bulky, labels, -1))
    rest = Bounds(amounts * ~bulky, np.maximum(low - taken, 0), np.maximum(high - taken, 0), kinds)
    # Each capacity is solved in turn, so a cluster could be filled by weight when it has no volume left.
    # Its room in each is therefore cut to what the scarcest allows, provided that the small rows still fit.
    needed = rest.amounts[capped].sum(axis=1, keepdims=True)
    if len(capped) > 1 and needed.all():
        usable = (rest.high[capped] / needed).min(axis=0)
        if usable.sum() > 1 and (usable * needed >= rest.low[capped]).all():
            rest.high[capped] = usable * needed
    prices = np.zeros_like(low)
    for _ in range(3 * len(kinds) - 2):
        if not (plan := solve_transport(costs, rest, prices, n_pricings=0)).is_feasible:
            return None
    labels[~bulky] = plan.labels()[~bulky]
    links = costs.links_around(labels, plan.tariff, _WIDTH)
    links = links.keep(~bulky[links.rows] | (links.targets == labels[links.rows]))
    labels, met = Exchanges(links, plan.tariff, labels).repair(labels, bounds, work)
    return labels if met else None
