"""What the solver asks about the costs of links, and the answers for links that are all in memory."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Floats, Ints

Pairs = tuple[Ints, Ints]  # These are rows, in order, and a cluster for each.


class Tariff(NamedTuple):
    """The dual prices of the bounds: a row pays its cluster's price for each unit of each kind it takes."""

    amounts: Floats
    prices: Floats

    def reduced_costs(self, links: Links) -> Floats:
        """Return each link's own cost, plus what its row pays at its cluster."""
        costs = links.costs.copy()
        for kind in np.flatnonzero(self.prices.any(axis=1)):
            costs += self.prices[kind].take(links.targets) * self.amounts[kind].take(links.rows)
        return costs


class LinkCosts(Protocol):
    """The costs from rows to clusters. Few links are ever of use, so the rest need not be measured."""

    def first_links(self, tariff: Tariff, hints: Pairs | None) -> Links:
        """Return links to start from, with at least one for each row that has any."""

    def better_links(self, known: Links, tariff: Tariff, ceilings: Floats) -> Links | None:
        """Add to `known` links whose reduced cost is below their row's ceiling. Give None if none is left."""

    def links_around(self, labels: Ints, tariff: Tariff, width: int) -> Links:
        """Link each row to its own cluster, and to the `width` that have the least reduced cost."""

    def row_costs(self, row: int) -> Floats:
        """Return a row's cost at each cluster, which is infinite where it has no link."""


@dataclass(frozen=True)
class ListedCosts:
    """The `LinkCosts` of any list of links, whose costs must be finite."""

    links: Links

    def first_links(self, tariff: Tariff, hints: Pairs | None) -> Links:
        return self.links

    def better_links(self, known: Links, tariff: Tariff, ceilings: Floats) -> Links | None:
        return None

    def links_around(self, labels: Ints, tariff: Tariff, width: int) -> Links:
        links, reduced = self.links, tariff.reduced_costs(self.links)
        dearest = replace(links, costs=reduced).cheapest(width)[1][:, -1]
        return links.keep((reduced <= dearest[links.rows]) | (links.targets == labels[links.rows]))

    def row_costs(self, row: int) -> Floats:
        own, costs = slice(*self.links.starts[row : row + 2]), np.full(self.links.n_targets, np.inf)
        costs[self.links.targets[own]] = self.links.costs[own]
        return costs
