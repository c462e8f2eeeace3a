"""Solve the transport problem: find the cheapest assignment within bounds, where rows may be split.

It is solved by column generation, on a few links a row. The dual prices show whether any other would help;
those that would are added until there is none, so the result is the optimum over all links.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.limits.rules import SIZE, Bounds, NotFound
from geocluster.algorithms.limits.transport.links import CostMatrix, Links, Pairs
from geocluster.algorithms.solvers.flow import cheapest_flow
from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import option

_WIDTH = 3
_PROHIBITIVE = 1e200  # No row will pay this price.
_OUT_OF_REACH = f"within {option('max_radius')}, some centres reach too many rows or too few"


class OutOfReach(NotFound):
    """For the centres at hand, not even split rows can meet the bounds within the radius."""


class TransportPlan(NamedTuple):
    """A plan lists the links in use, and the share of its row that each carries."""

    links: Links
    shares: Floats

    def labels(self) -> Ints:
        """Label each row with the centre that takes most of it."""
        links = self.links
        if len(links.rows) == links.n_rows:
            return links.centers
        return links.centers[np.lexsort((-self.shares, links.rows))[links.starts[:-1]]]


def solve_transport(
    matrix: CostMatrix, bounds: Bounds, prices: Floats, hints: Pairs | None = None, exact: bool = True
) -> TransportPlan:
    """Meet the bounds at least cost, unless the radius rules that out. Updates `prices`.

    With limits of several kinds, each is solved in turn at the others' prices, so they are only approached,
    over repeated calls. `hints` are distinct links to try, in order of row, such as the last
    answer's. Unless `exact`, the first links that can meet the bounds will do.
    """
    bounds = bounds._replace(amounts=matrix.demand.amounts)  # These may be cells.
    links = matrix.no_links() if hints is None else matrix.links(*hints)
    links = links.joined(matrix.cheapest_links(links, prices, _WIDTH - (len(links.rows) >= links.n_rows)))
    while len(stranded := _stranded_rows(links)):
        ceilings = np.full(links.n_rows, -np.inf)
        ceilings[stranded] = np.finfo(float).max ** 0.5
        more = matrix.cheapest_links(links, prices, _WIDTH, ceilings)
        if len(np.unique(more.rows)) < len(stranded):
            raise OutOfReach.because(_OUT_OF_REACH)
        links = links.joined(more)
    plan, links = _solve_kind(matrix, links, bounds, prices, bounds.kinds[0], exact)
    for kind in bounds.kinds[1:]:
        pinned = _pinned_rows(matrix, bounds, kind)
        kept = pinned[plan.links.rows]
        staying, shares = plan.links.take(kept), plan.shares[kept]
        rest = _without(bounds, kind, pinned, staying, shares)
        plan, links = _solve_kind(matrix, links, rest, prices, kind, exact)
        moved = ~pinned[plan.links.rows]
        order = np.argsort(np.concatenate([staying.rows, plan.links.rows[moved]]), kind="stable")
        shares = np.concatenate([shares, plan.shares[moved]])[order]
        plan = TransportPlan(staying.joined(plan.links.take(moved)), shares)
    return plan


def _pinned_rows(matrix: CostMatrix, bounds: Bounds, kind: int) -> Bools:
    """Find the rows that take much more of an earlier kind than of this one, and so keep their place.

    The earlier prices leave them torn between centres, and a slight change would send them all one way.
    """
    earlier = [each for each in bounds.kinds if SIZE < each < kind]
    # Under a radius, a failure is taken as proof, so no row may be held back.
    if not earlier or matrix.cost_function.radius < np.inf:
        return np.zeros(bounds.amounts.shape[1], dtype=bool)
    shares = bounds.amounts[[kind, *earlier]]
    shares /= shares.sum(axis=1, keepdims=True)
    return np.asarray(shares[1:].max(axis=0) > 2 * shares[0])


def _without(bounds: Bounds, kind: int, pinned: Bools, links: Links, shares: Floats) -> Bounds:
    """Return what is left of the bounds on `kind`, once the pinned rows have taken their `links`."""
    if not pinned.any():
        return bounds
    amounts, high = bounds.amounts.copy(), bounds.high.copy()
    taken = np.bincount(links.centers, shares * amounts[kind, links.rows], high.shape[1])
    amounts[kind, pinned] = 0
    # Only the first two kinds have floors, and no row is pinned for those.
    high[kind] = np.maximum(high[kind] - taken, 0)
    return bounds._replace(amounts=amounts, high=high)


def _stranded_rows(links: Links) -> Ints:
    return (np.bincount(links.rows[links.costs < np.inf], minlength=links.n_rows) == 0).nonzero()[0]


def _solve_kind(
    matrix: CostMatrix, links: Links, bounds: Bounds, prices: Floats, kind: int, exact: bool
) -> tuple[TransportPlan, Links]:
    demand, low, high = matrix.demand, bounds.low[kind], bounds.high[kind]
    others = prices.copy()
    others[kind] = 0
    while True:
        usable = links if links.costs.max() < np.inf else links.take(links.costs < np.inf)
        costs, amounts = usable.reduced_costs(demand, others), bounds.amounts[kind]
        shares, trapped = cheapest_flow(
            usable.starts, usable.rows, usable.centers, costs, amounts, low, high, prices[kind]
        )
        carrying = (shares > 0).nonzero()[0]
        used = usable.take(carrying)
        ceilings, asked = np.full(links.n_rows, -np.inf), prices
        if trapped.any():
            asked = prices.copy()
            asked[kind, trapped] = _PROHIBITIVE
            inside = used.rows[trapped[used.centers] & (amounts[used.rows] > 0)]
            ceilings[inside] = 1e-3 * _PROHIBITIVE * amounts[inside]
        elif not exact:
            return TransportPlan(used, shares[carrying]), links
        else:
            paid = used.reduced_costs(demand, prices)
            ceilings[used.rows] = paid - 1e-12 * (used.costs + np.abs(paid))
            ceilings[amounts < demand.amounts[kind]] = -np.inf  # A pinned row needs no better link.
        while True:
            more = matrix.cheapest_links(links, asked, _WIDTH, ceilings)
            if len(more.rows):
                links = links.joined(more)
                if (more.reduced_costs(demand, asked) < ceilings[more.rows]).any():
                    break
            if np.bincount(more.rows, minlength=1).max() < _WIDTH:
                if trapped.any():
                    raise OutOfReach.because(_OUT_OF_REACH)
                return TransportPlan(used, shares[carrying]), links
