"""A model as a mixed-integer program, which HiGHS solves once the relaxation has made it small."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint
from scipy.sparse import coo_array

from geocluster.algorithms.assignment.bounds import SUM_ROUNDING
from geocluster.algorithms.sites.model import SiteModel
from geocluster.algorithms.sites.relaxation import CLOSED, OPEN
from geocluster.algorithms.solvers.highs import quiet_milp
from geocluster.arrays import Floats, Ints

_OPTIMAL, _INFEASIBLE = 0, 2
_TYPICAL_VALUE = 2.0**20  # HiGHS's tolerances are absolute, so values are scaled to about this.


class Answer(NamedTuple):
    """A bound on the model, and the best solution that HiGHS found, if any."""

    bound: float
    chosen: Ints | None = None
    labels: Ints | None = None  # Only a model with bounds needs these.


class _Program:
    """Collects variables, all between 0 and 1, and constraints."""

    def __init__(self) -> None:
        self.costs = self.low = self.high = np.zeros(0)
        self.whole = np.zeros(0, dtype=np.bool_)
        self.terms: list[tuple[np.ndarray, ...]] = []

    def variables(self, costs: Floats, whole: bool) -> Ints:
        first = len(self.costs)
        self.costs = np.append(self.costs, costs)
        self.whole = np.append(self.whole, np.full(len(costs), whole))
        return np.arange(first, len(self.costs))

    def constraints(self, count: int, low: Floats | float, high: float) -> Ints:
        first = len(self.low)
        self.low = np.append(self.low, np.full(count, low))
        self.high = np.append(self.high, np.full(count, high))
        return np.arange(first, len(self.low))

    def add(self, constraints: Ints, variables: Ints, factors: Floats | float = 1.0) -> None:
        self.terms.append(tuple(np.broadcast_arrays(constraints, variables, factors)))

    def matrix(self) -> coo_array:
        rows, columns, factors = map(np.concatenate, zip(*self.terms, strict=True))
        positions = rows.astype(np.int32), columns.astype(np.int32)
        return coo_array((factors, positions), shape=(len(self.low), len(self.costs)))


def solve_program(model: SiteModel, status: Ints, typical_value: float, n_nodes: int) -> Answer:
    """Search up to `n_nodes` nodes for the best plan that agrees with `status`."""
    problem, program = model.problem, _Program()
    opened = program.variables(np.full(len(status), float(problem.k is None)), whole=True)
    if problem.k is not None:
        program.add(program.constraints(1, problem.k, problem.k), opened)
    # Under an allowance, the penalties are a constraint and no part of the cost.
    lossy = (model.ceilings == problem.penalties) & (model.ceilings < np.inf) & bool(problem.allowance)
    ceilings = np.where(lossy | (model.ceilings == np.inf), 0, model.ceilings)
    unserved = program.variables(ceilings, whole=bool(model.bounds or problem.allowance))
    if problem.allowance:
        unit = problem.allowance / _TYPICAL_VALUE
        limit = program.constraints(1, -np.inf, _TYPICAL_VALUE * (1 + SUM_ROUNDING))
        program.add(limit, unserved[lossy], np.minimum(model.ceilings[lossy] / unit, 2 * _TYPICAL_VALUE))
    used = _add_service(program, model, opened, unserved)

    low, high = np.zeros(len(program.costs)), np.ones(len(program.costs))
    low[opened], high[opened], high[unserved] = status == OPEN, status != CLOSED, model.ceilings < np.inf
    scale = 1.0 if model.is_whole and typical_value < 1e9 else _TYPICAL_VALUE / typical_value
    found = quiet_milp(
        program.costs * scale,
        integrality=program.whole,
        bounds=(low, high),
        constraints=LinearConstraint(program.matrix(), program.low, program.high),
        options={"mip_rel_gap": 0, "node_limit": max(n_nodes, 1)},
    )
    if found.x is None:
        return Answer(np.inf if found.status == _INFEASIBLE else -np.inf)
    chosen, labels = np.flatnonzero(found.x[opened] > 0.5), None
    if model.bounds:
        links, labels = found.x[used] > 0.5, np.full(model.lists.n_rows, -1)
        labels[model.lists.rows[links]] = np.searchsorted(chosen, model.lists.targets[links])
    if found.status == _OPTIMAL:  # Rounding takes out the slack that HiGHS's tolerances allow.
        return Answer(float((program.costs * np.round(found.x)).sum()), chosen, labels)
    return Answer(found.mip_dual_bound / scale - 1e-7 * typical_value, chosen, labels)


def _add_service(program: _Program, model: SiteModel, opened: Ints, unserved: Ints) -> Ints:
    """Add a variable for each way to serve a row, which needs an open site, and hold sites to their bounds.

    Where sites have no bounds, all the links of a row that cost the same share one variable.
    """
    lists, rows, is_first = model.lists, model.lists.rows, np.ones(len(model.lists), dtype=np.bool_)
    if not model.bounds:
        is_first[1:] = (np.diff(rows) != 0) | (np.diff(lists.costs) != 0)
    used = program.variables(lists.costs[is_first], whole=bool(model.bounds))
    once = program.constraints(len(unserved), 1, 1)
    program.add(once, unserved)
    program.add(once[rows[is_first]], used)
    needs_site = program.constraints(len(used), -np.inf, 0)
    program.add(needs_site, used)
    program.add(needs_site[is_first.cumsum() - 1], opened[lists.targets], -1.0)
    for amounts, low, high in zip(*model.bounds[:3], strict=True) if model.bounds else ():
        unit = 2.0 ** np.floor(np.log2(amounts.mean() or 1) - 6)
        for limits, sign in ((np.minimum(high, amounts.sum()), 1 / unit), (low, -1 / unit)):
            if sign > 0 or low.any():
                held = program.constraints(len(opened), -np.inf, 0)
                program.add(held[lists.targets], used, sign * amounts[rows])
                program.add(held, opened, -sign * limits)
    return used
