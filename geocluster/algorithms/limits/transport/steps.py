"""The alternating loop takes these steps when clusters have bounds."""

import numpy as np

from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import Bounds
from geocluster.algorithms.limits.transport.bisection import Start
from geocluster.algorithms.limits.transport.links import CostFunction, CostMatrix, Demand
from geocluster.algorithms.limits.transport.plan import TransportPlan, solve_transport
from geocluster.algorithms.limits.transport.rounding import Rounding
from geocluster.algorithms.partition import Partition
from geocluster.arrays import Floats, Ints
from geocluster.geometry.groups import Groups
from geocluster.geometry.space import Proposal, SmoothSpace, Space

_EXACT_CLUSTERS = 30
_OVERFLOW = 2.0
_HOPE = 2  # A descent is given up if this many more gains like its last would not beat its rival.


class SplitSteps:
    """Rows or cells may be split between clusters. The loop then runs smoothly, which suits a search."""

    def __init__(
        self,
        space: SmoothSpace,
        demand: Demand,
        cost_function: CostFunction,
        bounds: Bounds,
        n_fixed: int,
        start: Start,
        rival_cost: float = np.inf,
    ) -> None:
        self.space: Space = space
        self._space, self._demand, self._cost_function, self._bounds = space, demand, cost_function, bounds
        self._n_fixed, self.prices, self.hints = n_fixed, start.first_prices(demand), start.hints
        self._rival_cost, self._cost = rival_cost, np.inf

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        links = self._solve(centers).links
        sizes = np.bincount(links.centers, minlength=centers.shape[1])
        if len(empty := self._n_fixed + (sizes[self._n_fixed :] == 0).nonzero()[0]):
            dearest = np.resize(links.rows[np.argsort(-links.costs, kind="stable")], len(empty))
            centers = centers.copy()
            centers[:, empty] = self._demand.points[:, dearest]
            self._solve(centers)
        return centers, True

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        links, shares = self.plan
        sizes = np.bincount(links.centers, minlength=centers.shape[1])
        used = sizes.nonzero()[0]
        pieces = self._demand.points.take(links.rows, axis=1)
        weights = shares * self._demand.weights.take(links.rows)
        groups = Groups.of_clusters(links.centers, sizes, used)
        proposal = Proposal.blank(centers)
        earlier, self._cost = self._cost, float(np.einsum("i,i", shares, links.costs))
        if self._cost - _HOPE * (earlier - self._cost) > self._rival_cost:
            proposal.objective[0] = self._cost
            return proposal
        proposal.update(
            used,
            self.space.recenter(pieces, weights, groups, centers[:, used], self._cost_function.power, False),
        )
        proposal.shift[: self._n_fixed], proposal.ambiguous[:] = 0, False
        return proposal

    @property
    def overflows(self) -> bool:
        """Whether the plan is far above a bound. Kinds that are solved in turn may never agree."""
        links, shares = self.plan
        return any(
            (np.bincount(links.centers, shares * amounts[links.rows], len(high)) > _OVERFLOW * high).any()
            for amounts, high in zip(self._demand.amounts, self._bounds.high, strict=True)
        )

    def _solve(self, centers: Floats) -> TransportPlan:
        matrix = CostMatrix(self._space, self._demand, centers, self._cost_function)
        # The optimum for centres that are about to move is slow to find. It is a better guide only under
        # one limit on weight, and among few clusters.
        by_weight = len(self._bounds.kinds) == 1 and not self._bounds.counts_only
        exact = by_weight and centers.shape[1] <= _EXACT_CLUSTERS
        self.plan = solve_transport(matrix, self._bounds, self.prices, self.hints, exact)
        self.hints = self.plan.links.rows, self.plan.links.centers
        return self.plan


class BoundedPartition(Partition):
    """Every assignment is of whole rows within all the limits, and costs no more than the one before.

    Under limits on size alone it is the optimum. Limits on weight make that NP-hard, so the first
    assignment is rounded from the optimum for split rows, and later ones improve on it by exchanges.
    """

    def __init__(self, problem: Problem, start: Start) -> None:
        job = problem.job
        super().__init__(problem.moving_space, problem.points, problem.moving_weights, job.power, job.n_fixed)
        self._problem, self._prices, self._rounding = (
            problem,
            start.first_prices(problem.demand),
            Rounding(problem),
        )
        self._hints = start.hints

    def label(self, centers: Floats) -> Ints:
        matrix, bounds = self._problem.matrix(centers), self._problem.split_bounds
        if bounds.counts_only:
            hints = (np.arange(len(self.labels)), self.labels) if len(self.labels) else self._hints
            return solve_transport(matrix, bounds, self._prices, hints).labels()
        if len(self.labels):
            return self._rounding.improve(matrix, self.labels)
        return self._rounding.round(
            matrix, self._prices, solve_transport(matrix, bounds, self._prices, self._hints).labels()
        )
