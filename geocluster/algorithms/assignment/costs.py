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


class Anchors(NamedTuple):
    """A row pays its stake at any cluster but its own, which is -1 if it has none. Infinity locks it."""

    clusters: Ints
    stakes: Floats

    def paid(self, labels: Ints) -> float:
        return float(self.stakes[labels != self.clusters].sum())


@dataclass(frozen=True)
class AnchoredCosts:
    """The `LinkCosts` of `plain`, with stakes added. `own` links each row to its anchor, if it has one."""

    plain: LinkCosts
    anchors: Anchors
    own: Links

    def first_links(self, tariff: Tariff, hints: Pairs | None) -> Links:
        return self._with_own(self.plain.first_links(tariff, hints))

    def better_links(self, known: Links, tariff: Tariff, ceilings: Floats) -> Links | None:
        unstaked = replace(known, costs=known.costs - self._stakes(known))
        more = self.plain.better_links(unstaked, tariff, ceilings - self.anchors.stakes)
        return None if more is None else self._with_own(more)

    def links_around(self, labels: Ints, tariff: Tariff, width: int) -> Links:
        return self._with_own(self.plain.links_around(labels, tariff, width))

    def row_costs(self, row: int) -> Floats:
        costs, (clusters, stakes) = self.plain.row_costs(row), self.anchors
        return costs + np.where(np.arange(len(costs)) == clusters[row], 0, stakes[row])

    def _stakes(self, links: Links) -> Floats:
        clusters, stakes = self.anchors
        return np.where(links.targets == clusters[links.rows], 0, stakes[links.rows])

    def _with_own(self, links: Links) -> Links:
        clusters, stakes = self.anchors
        others = links.keep((links.targets != clusters[links.rows]) & (stakes[links.rows] < np.inf))
        return self.own.joined(replace(others, costs=others.costs + stakes[others.rows]))
