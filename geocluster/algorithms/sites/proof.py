"""Prove how good a plan is: by relaxation, then by branching, then by an integer program for what is left."""

import heapq
from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np

from geocluster.algorithms.sites.model import SiteModel
from geocluster.algorithms.sites.problem import Incumbent, SiteEffort, Solution
from geocluster.algorithms.sites.programs import solve_program
from geocluster.algorithms.sites.relaxation import CLOSED, FREE, OPEN, Ascent, Relaxation, first_status
from geocluster.arrays import Floats, Ints

TOLERANCE = 1e-10  # A plan that is better by a smaller share is a tie.
_STEPS_PER_STAGE, _MOST_STAGES, _STEPS_PER_NODE = 50, 40, 40
_PROGRAM_WORK_PER_LINK = 100_000  # HiGHS takes about as long over a link as reading this many does.
_ASSIGNMENT_LINK_COST = 25  # A link with a whole-number variable takes HiGHS this many times as long.


class Proof:
    """Bounds `model`, and offers to `best` the plans that it meets. `improve` searches from chosen sites."""

    def __init__(
        self, model: SiteModel, best: Incumbent, improve: Callable[[Ints], object], effort: SiteEffort
    ) -> None:
        self.model, self.best, self.improve, self.effort, self.work = model, best, improve, effort, 0
        self.status = first_status(model.problem, len(model.sites))
        self._worst, self._is_whole = model.worst, model.is_whole

    def run(self, multipliers: Floats | None = None, search: Callable[[], object] | None = None) -> Solution:
        """Return the best plan, and a bound that equals its value if it is proven to be optimal.

        `search` looks harder for plans. It is called only if the relaxation doesn't settle the matter.
        """
        root, effort = self.ascend(multipliers), self.effort
        if search and root.bound < self._enough:
            before = self.best.value
            search()
            if self.best.value < before:
                root = self.ascend(root.multipliers)
        bound, possible = root.bound, self.model.sites[self.status != CLOSED]
        if bound < self._enough and not self.model.bounds:
            bound = max(bound, self._branch(root, effort.branching_work))
        if bound < self._enough and effort.program_links:
            bound = max(bound, self._solve_the_rest(root))
        if effort.any_plan and self.best.plan:
            bound = -np.inf
        elif bound >= self._enough:
            bound = self.best.value
        elif self._is_whole:
            bound = float(np.ceil(bound - TOLERANCE * abs(bound)))
        return Solution(self.best.plan, bound, possible, root.multipliers)

    @property
    def _value(self) -> float:
        """The value to beat."""
        return min(self.best.value, self._worst)

    @property
    def _enough(self) -> float:
        """A bound of at least this shows that there is no better plan."""
        value = self._value
        if (self.effort.any_plan and self.best.plan) or (value == 0 and not self.model.problem.allowance):
            return -np.inf
        if value == np.inf:
            return value
        margin = TOLERANCE * abs(value)
        return min(value - margin, np.ceil(value - margin) - 1 + margin) if self._is_whole else value - margin

    def _run(self, ascent: Ascent, n_steps: int) -> None:
        bound, work = ascent.best.bound, ascent.work
        value = self._value if self._value < np.inf else 2 * abs(bound) + ascent.best.multipliers.sum()
        ascent.run(n_steps, value + 0.1 * (value - bound) + 1e-7 * abs(value), self._enough)
        self.work += ascent.work - work
        self.model.problem.tick()

    def ascend(self, multipliers: Floats | None = None) -> Relaxation:
        """Raise the bound until it stalls, and drop the sites that are in no plan as good as the best."""
        start = self._first_multipliers() if multipliers is None else multipliers
        ascent, n_stalls = Ascent(self.model, self.status, start, 0.1), 0
        for _ in range(_MOST_STAGES):
            before = ascent.best.bound
            self._run(ascent, _STEPS_PER_STAGE)
            root = ascent.best
            if root.bound < self._enough:
                self.improve(self._most_chosen(ascent))
            self.status[:] = _decided(self.status, root, self._value + TOLERANCE * abs(self._value))
            n_stalls = n_stalls + 1 if root.bound - before < 0.02 * (self._value - root.bound) else 0
            if root.bound >= self._enough or n_stalls == 3 or ascent.work > self.effort.ascent_work:
                break
            lists = self.model.lists
            if lists.transposed.lengths[self.status == CLOSED].sum() > len(lists) / 4:
                ascent.model = self.model = replace(
                    self.model, lists=lists.keep(self.status[lists.targets] != CLOSED)
                )
        return ascent.best

    def _first_multipliers(self) -> Floats:
        """Each row offers a little more than it pays in the best plan."""
        model, plan = self.model, self.best.plan
        problem, costs = model.problem, model.lists.cheapest(1)[1][:, 0]
        if problem.k is None:  # Each row pays its share of the largest site that it could use.
            shares = np.divide(1, model.lists.transposed.lengths[model.lists.targets], dtype=np.float64)
            return replace(model.lists, costs=shares).cheapest(1)[1][:, 0]
        if not problem.weights.any():
            return np.where(model.ceilings < np.inf, model.ceilings / 2, 0)
        if plan is not None:
            costs = problem.weights * np.where(plan.labels >= 0, plan.costs, 0)
        costs = np.where(costs < np.inf, costs, 0)
        offers = costs + 0.3 * problem.weights * costs.sum() / problem.weights.sum()
        return np.where(
            model.lists.lengths == 0, np.where(model.ceilings < np.inf, model.ceilings, offers), offers
        )

    def _most_chosen(self, ascent: Ascent) -> Ints:
        k = self.model.problem.k
        if k is None:
            return np.flatnonzero(ascent.best.chosen)
        return np.sort(np.argsort(-ascent.shares - 2 * ascent.status, kind="stable")[:k])

    def _branch(self, root: Relaxation, work: float) -> float:
        """Branch and bound, lowest bound first. Return the lowest that is left when the work runs out."""
        numbers, model = count(), self.model
        nodes = [(root.bound, next(numbers), self.status, root.multipliers)]
        for n_done in count():
            if not nodes or nodes[0][0] >= self._enough or work <= 0:
                break
            bound, _, status, multipliers = heapq.heappop(nodes)
            ascent = Ascent(model, status, multipliers, 0.1)
            self._run(ascent, _STEPS_PER_NODE)
            work -= ascent.work
            if (node := ascent.best).bound >= self._enough:
                continue
            if n_done % 16 == 0:
                self.improve(self._most_chosen(ascent))
            status = _decided(status, node, self._enough)
            if not len(free := np.flatnonzero(status == FREE)):
                self.best.offer(model.sites[node.chosen])
                continue
            site = free[np.abs(ascent.shares[free] - 0.5).argmin()]
            for decision in (OPEN, CLOSED):
                child, agrees = status.copy(), node.chosen[site] == (decision == OPEN)
                child[site] = decision
                child_bound = max(bound, node.bound if agrees else node.reversal_bounds()[site])
                heapq.heappush(nodes, (child_bound, next(numbers), child, node.multipliers))
        return nodes[0][0] if nodes else np.inf

    def _solve_the_rest(self, root: Relaxation) -> float:
        """Drop the links that reduced costs rule out, and give HiGHS the rest if they are few."""
        model, lists, effort = self.model, self.model.lists, self.effort
        status = _decided(self.status, root, self._enough)
        if_open = np.where(
            root.chosen, root.bound, np.where(status == CLOSED, np.inf, root.reversal_bounds())
        )
        if_used = if_open[lists.targets]
        if not (model.bounds and model.bounds.low.any()):
            if_used += np.maximum(lists.costs - root.multipliers.repeat(lists.lengths), 0)
        if not model.bounds:  # No row goes past a site that is sure to be open.
            sure = lists.keep(status[lists.targets] == OPEN).cheapest(1)[1][:, 0]
            if_used[lists.costs > sure.repeat(lists.lengths) * (1 + 3 * model.problem.costs.error)] = np.inf
        lists = lists.keep(if_used < self._enough)
        if len(lists) * (_ASSIGNMENT_LINK_COST if model.bounds else 1) > effort.program_links:
            return -np.inf
        model = replace(model, lists=lists).measured()
        typical_value = self._value if 0 < self._value < np.inf else lists.dearest().sum() or 1.0
        answer = solve_program(model, status, typical_value, effort.program_nodes)
        self.work += _PROGRAM_WORK_PER_LINK * len(lists)
        if answer.chosen is not None:
            self.best.offer(model.sites[answer.chosen], answer.labels)
        return answer.bound


def _decided(status: Ints, relaxed: Relaxation, enough: float) -> Ints:
    """Decide each free site as the relaxation did, where the other choice has a bound above `enough`."""
    bounds = relaxed.reversal_bounds()
    settled = (status == FREE) & ((bounds > enough) | (bounds == np.inf))
    return np.where(settled, np.where(relaxed.chosen, OPEN, CLOSED), status).astype(np.int8)
