"""The alternating loop takes these steps when clusters have bounds."""

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD
from geocluster.algorithms.assignment.chord_costs import CostFunction
from geocluster.algorithms.assignment.costs import LinkCosts
from geocluster.algorithms.assignment.rounding import can_try_all, improve, round_plan, try_all
from geocluster.algorithms.assignment.transport import TransportPlan, solve_transport
from geocluster.algorithms.limits.bisection import Start
from geocluster.algorithms.limits.coarsening import Demand
from geocluster.algorithms.limits.problem import Problem
from geocluster.algorithms.limits.rules import Impossible, NotFound
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import Partition
from geocluster.arrays import Floats, Ints
from geocluster.errors import option
from geocluster.geometry.groups import Groups
from geocluster.geometry.space import Proposal, Space

_PRICED_CLUSTERS = 60  # While centres move, cheaper links are sought this many times, divided by k.
_HOPE = 2  # A descent is given up if this many more gains like its last would not beat its rival.
# Once it has met the bounds, each kind of repair visits this many more links.
_ROUNDING_WORK, _EVENING_WORK = 1e6, 2e5
_PATIENT_ROWS = 10_000  # The further a job is beyond this size, the larger the last gains that it forgoes.


class OutOfReach(NotFound):
    """For the centres at hand, not even split rows can meet the bounds within the radius."""


def _feasible(plan: TransportPlan, problem: Problem) -> TransportPlan:
    if not plan.is_feasible:
        cause = f"within {option('max_radius')}" if problem.has_radius else "beside the rows that are locked"
        raise OutOfReach.because(f"{cause}, some centres reach too many rows or too few")
    return plan


class Relabelled(Partition):
    """The steps for labels that something else decides, and may change in place."""

    def __init__(self, problem: Problem, labels: Ints) -> None:
        job = problem.job
        super().__init__(problem.moving_space, problem.points, problem.moving_weights, job.power, job.n_fixed)
        self._given = labels

    def label(self, centers: Floats) -> Ints:
        return self._given.astype(np.int32)


def settle(problem: Problem, labels: Ints, centers: Floats) -> Descent:
    """Move the centres to where they belong for these labels."""
    job = problem.job
    return alternate(Relabelled(problem, labels), centers, max_iter=job.max_iter, tol=job.tol, tick=job.tick)


class SplitSteps:
    """Rows or cells may be split between clusters. The loop then runs smoothly, which suits a search."""

    def __init__(
        self,
        problem: Problem,
        space: Space,
        demand: Demand,
        cost_function: CostFunction,
        start: Start,
        rival_cost: float = np.inf,
    ) -> None:
        self.space, self._problem, self._demand, self._cost_function = space, problem, demand, cost_function
        self._bounds, self._n_fixed = (
            problem.split_bounds._replace(amounts=demand.amounts),
            problem.job.n_fixed,
        )
        self.prices, self.hints = start.first_prices(demand), start.hints
        self._rival_cost, self._cost = rival_cost, np.inf

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        links = self._solve(centers).links
        sizes = np.bincount(links.targets, minlength=centers.shape[1])
        if len(empty := self._n_fixed + (sizes[self._n_fixed :] == 0).nonzero()[0]):
            dearest = np.resize(links.rows[np.argsort(-links.costs, kind="stable")], len(empty))
            centers = centers.copy()
            centers[:, empty] = self._demand.points[:, dearest]
            self._solve(centers)
        return centers, True

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        links, shares = self.plan.links, self.plan.shares
        sizes = np.bincount(links.targets, minlength=centers.shape[1])
        used = sizes.nonzero()[0]
        pieces = self._demand.points.take(links.rows, axis=1)
        weights = shares * self._demand.weights.take(links.rows)
        groups = Groups.of_clusters(links.targets, sizes, used)
        proposal = Proposal.blank(centers)
        earlier, self._cost = self._cost, float(np.einsum("i,i", shares, links.costs))
        if self._cost - _HOPE * (earlier - self._cost) > self._rival_cost:
            proposal.objective[0] = self._cost
            return proposal
        power = self._cost_function.power
        proposal.update(used, self.space.recenter(pieces, weights, groups, centers[:, used], power, False))
        proposal.shift[: self._n_fixed], proposal.ambiguous[:] = 0, False
        return proposal

    def _solve(self, centers: Floats) -> TransportPlan:
        costs, bounds = self._demand.costs(self.space, centers, self._cost_function), self._bounds
        # The optimum for centres that are about to move is slow to find. It is a better guide only under
        # one limit on weight, and among few clusters.
        n_pricings = (
            _PRICED_CLUSTERS // centers.shape[1] * (len(bounds.kinds) == 1 and not bounds.counts_only)
        )
        self.plan = _feasible(
            solve_transport(costs, bounds, self.prices, self.hints, n_pricings), self._problem
        )
        self.hints = self.plan.links.rows, self.plan.links.targets
        return self.plan


class BoundedPartition(Partition):
    """Every assignment is of whole rows within all the limits, and costs no more than the one before.

    Under limits on size alone it is the optimum. Limits on weight make that NP-hard, so the first
    assignment is rounded from the optimum for split rows, and later ones improve on it by exchanges.
    """

    def __init__(self, problem: Problem, start: Start) -> None:
        job = problem.job
        super().__init__(problem.moving_space, problem.points, problem.moving_weights, job.power, job.n_fixed)
        self._problem, self._prices, self._hints = problem, start.first_prices(problem.demand), start.hints
        self._bounds, self._is_settled = problem.bounds, False

    def label(self, centers: Floats) -> Ints:
        problem, job = self._problem, self._problem.job
        if self._is_settled:
            return self.labels
        costs = problem.demand.costs(job.space, centers, CostFunction(job.power, problem.limits.radius))
        if len(self.labels) and not problem.bounds.counts_only:
            return self._improve(costs, self.labels)
        hints = (np.arange(len(self.labels)), self.labels) if len(self.labels) else self._hints
        plan = _feasible(solve_transport(costs, problem.split_bounds, self._prices, hints), problem)
        return plan.labels() if problem.bounds.counts_only else self._round(costs, plan)

    def _round(self, costs: LinkCosts, plan: TransportPlan) -> Ints:
        """Make rows whole. From then on, even loads keep within the range that this reaches."""
        problem, k, even = self._problem, self._problem.job.k, self._problem.even_loads
        if can_try_all(len(problem.weights), k):
            found = try_all(costs, problem.bounds, LOAD if even else None)
            labels = plan.labels() if found is None else found
            if (shortfall := self._shortfall(labels)) and not problem.has_radius:
                raise Impossible.because(
                    f"no way to share these whole rows among {k} clusters meets them. "
                    f"In a near miss, {shortfall}."
                )
        else:
            n_attempts = 2 + problem.job.effort.n_starts
            labels = round_plan(costs, problem.bounds, plan, n_attempts, _ROUNDING_WORK)
            if even and problem.bounds.allow(labels):
                labels = even.seek(costs, plan.tariff, labels, n_attempts, _EVENING_WORK)
        if shortfall := self._shortfall(labels):
            raise NotFound.because(shortfall)
        if even:
            self._bounds = even.within(*even.span(labels))
        return self._improve(costs, labels)

    def _improve(self, costs: LinkCosts, labels: Ints) -> Ints:
        problem = self._problem
        found, gain = improve(costs, self._bounds, labels)
        # Rows of no weight gain nothing by moving, but must end at their nearest centre.
        self._is_settled = gain < problem.job.tol * (1 - _PATIENT_ROWS / len(labels)) and bool(
            problem.weights.all()
        )
        return labels if self._shortfall(found) else found

    def _shortfall(self, labels: Ints) -> str | None:
        job = self._problem.job
        filled = np.bincount(labels, minlength=job.k)[job.n_fixed :].all()
        return self._problem.limits.broken(labels, job.k) or (None if filled else "a cluster is empty")
