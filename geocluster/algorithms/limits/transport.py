"""The cheapest assignment within quotas, where rows may be split.

It is solved on a few links a row. The prices that come out show whether any other link would help;
those that would are added until there is none, so the result is the optimum over all links.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.limits.links import Links, Market, Pairs
from geocluster.algorithms.limits.rules import Quotas
from geocluster.algorithms.solvers.flow import cheapest_flow
from geocluster.arrays import Floats, Ints

_WIDTH = 3
_SHUT = 1e200  # A price that no row will pay.


class Shipment(NamedTuple):
    """The links in use, and the share of its row that each carries."""

    links: Links
    shares: Floats

    def labels(self) -> Ints:
        """The centre that takes most of each row."""
        links = self.links
        if len(links.rows) == links.n_rows:
            return links.centers
        return links.centers[np.lexsort((-self.shares, links.rows))[links.bounds[:-1]]]


def transport(
    market: Market, quotas: Quotas, prices: Floats, hints: Pairs | None = None, exact: bool = True
) -> Shipment | None:
    """Meet the quotas at least cost, or return None if the radius rules that out. Updates `prices`.

    With limits of both kinds, each is solved in turn at the other's prices. Only the last is then sure to
    be met, and the first is approached over repeated calls. `hints` are links to try, such as the last
    answer's. Unless `exact`, the first links that can meet the quotas will do.
    """
    links = market.no_links()
    links = links.joined(market.offers(links, prices, _WIDTH))
    if hints is not None:
        links = links.joined(market.links(*links.lacking(*hints)))
    while len(stranded := _stranded_rows(links)):
        ceilings = np.full(links.n_rows, -np.inf)
        ceilings[stranded] = np.finfo(float).max ** 0.5
        more = market.offers(links, prices, _WIDTH, ceilings)
        if len(np.unique(more.rows)) < len(stranded):
            return None
        links = links.joined(more)
    shipment = None
    for kind in quotas.kinds:
        shipment, links = _solve_kind(market, links, quotas, prices, kind, exact)
        if shipment is None:
            break
    return shipment


def _stranded_rows(links: Links) -> Ints:
    return np.flatnonzero(np.bincount(links.rows[links.costs < np.inf], minlength=links.n_rows) == 0)


def _solve_kind(
    market: Market, links: Links, quotas: Quotas, prices: Floats, kind: int, exact: bool
) -> tuple[Shipment | None, Links]:
    demand, low, high = market.demand, quotas.low[kind], quotas.high[kind]
    others = prices.copy()
    others[kind] = 0
    while True:
        usable = links if links.costs.max() < np.inf else links.take(links.costs < np.inf)
        costs, amounts = usable.priced(demand, others), demand.amounts[kind]
        shares, trapped = cheapest_flow(
            usable.bounds, usable.rows, usable.centers, costs, amounts, low, high, prices[kind]
        )
        carrying = np.flatnonzero(shares > 0)
        used = usable.take(carrying)
        ceilings, asked = np.full(links.n_rows, -np.inf), prices
        if trapped.any():
            asked = prices.copy()
            asked[kind, trapped] = _SHUT
            inside = used.rows[trapped[used.centers] & (amounts[used.rows] > 0)]
            ceilings[inside] = 1e-3 * _SHUT * amounts[inside]
        elif not exact:
            return Shipment(used, shares[carrying]), links
        else:
            paid = used.priced(demand, prices)
            ceilings[used.rows] = paid - 1e-12 * (used.costs + np.abs(paid))
        while True:
            more = market.offers(links, asked, _WIDTH, ceilings)
            if len(more.rows):
                links = links.joined(more)
            if (more.priced(demand, asked) < ceilings[more.rows]).any():
                break
            if np.bincount(more.rows, minlength=1).max() < _WIDTH:
                return None if trapped.any() else Shipment(used, shares[carrying]), links
