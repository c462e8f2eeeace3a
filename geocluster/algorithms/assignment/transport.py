"""Solve the transport problem: find the cheapest assignment within bounds, where rows may be split.

It is solved by column generation, on a few links a row. The dual prices show whether any other would help;
those that would are added until there is none, so the result is the optimum over all links.
"""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.assignment.bounds import SIZE, Bounds
from geocluster.algorithms.assignment.costs import LinkCosts, Pairs, Tariff
from geocluster.algorithms.assignment.flow import cheapest_flow
from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Bools, Floats, Ints

_PROHIBITIVE = 1e200  # No row will pay this price.


class TransportPlan(NamedTuple):
    """A plan lists the links in use, and the share of its row that each carries."""

    links: Links
    shares: Floats
    tariff: Tariff
    is_feasible: bool  # If not, the links that exist can't meet the bounds, even with split rows.

    def labels(self) -> Ints:
        """Label each row with the cluster that takes most of it."""
        links = self.links
        if len(links) == links.n_rows:
            return links.targets
        return links.targets[np.lexsort((-self.shares, links.rows))[links.starts[:-1]]]


def solve_transport(
    costs: LinkCosts, bounds: Bounds, prices: Floats, hints: Pairs | None = None, n_pricings: float = np.inf
) -> TransportPlan:
    """Meet the bounds at least cost. `prices` are a guess at the dual solution, and become it.

    With bounds of several kinds, each is solved in turn at the others' prices, so they are only approached,
    over repeated calls. `hints` are links to try, such as the last answer's. Once the bounds are met, cheaper
    links are sought at most `n_pricings` times.
    """
    tariff = Tariff(bounds.amounts, prices)
    links = costs.first_links(tariff, hints)
    if not links.lengths.all():
        return TransportPlan(links, np.zeros(len(links)), tariff, False)
    plan, links = _solve_kind(costs, links, bounds, tariff, bounds.kinds[0], n_pricings)
    for kind in bounds.kinds[1:]:
        if not plan.is_feasible:
            break
        pinned = _pinned_rows(bounds, kind)
        found, links = _solve_kind(
            costs, links, _without(bounds, kind, pinned, plan), tariff, kind, n_pricings
        )
        if found.is_feasible or not pinned.any():
            plan = _merged(plan, found, pinned)
        else:  # Only a failure with every row free is a proof.
            plan, links = _solve_kind(costs, links, bounds, tariff, kind, n_pricings)
    return plan


def _pinned_rows(bounds: Bounds, kind: int) -> Bools:
    """Find the rows that take much more of an earlier kind than of this one, and so keep their place.

    The earlier prices leave them torn between clusters, and a slight change would send them all one way.
    """
    amounts = bounds.amounts[[kind, *(each for each in bounds.kinds if SIZE < each < kind)]]
    shares = amounts / np.maximum(amounts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return np.asarray(shares[1:].max(axis=0, initial=0) > 2 * shares[0])


def _without(bounds: Bounds, kind: int, pinned: Bools, plan: TransportPlan) -> Bounds:
    """Return what is left of the bounds on `kind`, once the pinned rows have taken their places in `plan`."""
    rest, links = bounds.of(), plan.links
    taken = np.bincount(
        links.targets, plan.shares * (rest.amounts[kind] * pinned)[links.rows], links.n_targets
    )
    rest.amounts[kind, pinned] = 0
    rest.low[kind], rest.high[kind] = np.maximum([rest.low[kind] - taken, rest.high[kind] - taken], 0)
    return rest


def _merged(old: TransportPlan, new: TransportPlan, pinned: Bools) -> TransportPlan:
    """Take the pinned rows from the `old` plan, and the others from the `new` one."""
    kept, moved = pinned[old.links.rows], ~pinned[new.links.rows]
    order = np.argsort(np.append(old.links.rows[kept], new.links.rows[moved]), kind="stable")
    links = old.links.keep(kept).joined(new.links.keep(moved))
    return new._replace(links=links, shares=np.append(old.shares[kept], new.shares[moved])[order])


def _solve_kind(
    costs: LinkCosts, links: Links, bounds: Bounds, tariff: Tariff, kind: int, n_pricings: float
) -> tuple[TransportPlan, Links]:
    """Meet the bounds of one kind. Also return all the links that were measured."""
    amounts, others = bounds.amounts[kind], tariff._replace(prices=tariff.prices.copy())
    others.prices[kind] = 0
    while True:
        usable = links.finite()
        shares, trapped = cheapest_flow(
            usable,
            others.reduced_costs(usable),
            amounts,
            bounds.low[kind],
            bounds.high[kind],
            tariff.prices[kind],
        )
        used = usable.keep(shares > 0)
        plan = TransportPlan(used, shares[shares > 0], tariff, not trapped.any())
        ceilings, asked = np.full(links.n_rows, -np.inf), tariff._replace(prices=tariff.prices.copy())
        if not plan.is_feasible:  # Any link out of the overfull clusters will do.
            asked.prices[kind, trapped] = _PROHIBITIVE
            inside = used.rows[trapped[used.targets] & (amounts[used.rows] > 0)]
            ceilings[inside] = 1e-3 * _PROHIBITIVE * amounts[inside]
        elif (n_pricings := n_pricings - 1) < 0:
            return plan, links
        else:
            paid = tariff.reduced_costs(used)
            ceilings[used.rows] = paid - 1e-12 * (used.costs + np.abs(paid))
            ceilings[amounts < tariff.amounts[kind]] = -np.inf  # A pinned row needs no better link.
        if (more := costs.better_links(links, asked, ceilings)) is None:
            return plan, links
        links = more
