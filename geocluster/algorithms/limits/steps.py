"""The steps that the alternating loop takes under quotas."""

import numpy as np

from geocluster.algorithms.limits.carving import Start
from geocluster.algorithms.limits.links import Demand, Market, Pairs, Tariff
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import LOAD, NotFound, Quotas
from geocluster.algorithms.limits.transport import Shipment, transport
from geocluster.algorithms.limits.whole_rows import WholeRows
from geocluster.algorithms.partition import Partition
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.groups import Groups
from geocluster.geometry.space import Proposal, SmoothSpace, Space

# With more, the optimum for centres that are about to move is slow to find, and no better a guide.
_EXACT_CLUSTERS = 30


class OutOfReach(NotFound):
    """For the centres at hand, not even split rows can meet the quotas within the radius."""


def ship(market: Market, quotas: Quotas, prices: Floats, hints: Pairs | None, exact: bool = True) -> Shipment:
    shipment = transport(market, quotas, prices, hints, exact)
    if shipment is None:
        raise OutOfReach.because(
            f"within {option('max_radius')}, some centres reach too many rows or too few"
        )
    return shipment


class SplitSteps:
    """Rows or cells may be split between clusters. The loop then runs smoothly, which suits a search."""

    def __init__(
        self, space: SmoothSpace, demand: Demand, tariff: Tariff, quotas: Quotas, n_fixed: int, start: Start
    ) -> None:
        self.space: Space = space
        self._space, self._demand, self._tariff, self._quotas = space, demand, tariff, quotas
        self._n_fixed, self.prices, self.hints = n_fixed, start.prices.copy(), start.hints

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        links = self._ship(centers).links
        sizes = np.bincount(links.centers, minlength=centers.shape[1])
        if len(empty := self._n_fixed + np.flatnonzero(sizes[self._n_fixed :] == 0)):
            dearest = np.resize(links.rows[np.argsort(-links.costs, kind="stable")], len(empty))
            centers = centers.copy()
            centers[:, empty] = self._demand.points[:, dearest]
            self._ship(centers)
        return centers, True

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        links, shares = self.shipment
        sizes = np.bincount(links.centers, minlength=centers.shape[1])
        used = np.flatnonzero(sizes)
        pieces, weights = (
            self._demand.points.take(links.rows, axis=1),
            shares * self._demand.weights[links.rows],
        )
        groups = Groups.of_clusters(links.centers, sizes, used)
        proposal = Proposal.blank(centers)
        proposal.update(
            used, self.space.recenter(pieces, weights, groups, centers[:, used], self._tariff.power, False)
        )
        proposal.shift[: self._n_fixed], proposal.ambiguous[:] = 0, False
        return proposal

    def _ship(self, centers: Floats) -> Shipment:
        market = Market(self._space, self._demand, centers, self._tariff)
        self.shipment = ship(
            market, self._quotas, self.prices, self.hints, exact=centers.shape[1] <= _EXACT_CLUSTERS
        )
        self.hints = self.shipment.links.rows, self.shipment.links.centers
        return self.shipment


class QuotaPartition(Partition):
    """Every assignment is of whole rows within all the limits, and costs no more than the one before.

    Under limits on size alone it is the optimum. Limits on weight make that NP-hard, so the first
    assignment is rounded from the optimum for split rows, and later ones improve on it by exchanges.
    """

    def __init__(self, problem: Problem, start: Start) -> None:
        job = problem.job
        super().__init__(problem.moving_space, problem.points, problem.moving_weights, job.power, job.n_fixed)
        self._problem, self._prices, self._whole_rows = problem, start.prices.copy(), WholeRows(problem)
        self._hints = start.hints

    def label(self, centers: Floats) -> Ints:
        market, quotas = self._problem.market(centers), self._problem.split_quotas
        if LOAD not in quotas.kinds:
            hints = (np.arange(len(self.labels)), self.labels) if len(self.labels) else self._hints
            return ship(market, quotas, self._prices, hints).labels()
        if len(self.labels):
            return self._whole_rows.improve(market, self.labels)
        return self._whole_rows.round(
            market, self._prices, ship(market, quotas, self._prices, self._hints).labels()
        )
