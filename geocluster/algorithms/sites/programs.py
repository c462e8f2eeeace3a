"""A model as a mixed-integer program, which HiGHS solves once the relaxation has made it small."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint
from scipy.sparse import coo_array

from geocluster.algorithms.sites.model import Model
from geocluster.algorithms.sites.problem import SUM_ROUNDING
from geocluster.algorithms.sites.relaxation import CLOSED, OPEN
from geocluster.algorithms.solvers.highs import quiet_milp
from geocluster.arrays import Floats, Ints

_OPTIMAL, _INFEASIBLE = 0, 2
_TYPICAL_VALUE = 2.0**20  # HiGHS's tolerances are absolute, so values are scaled to about this.


class Answer(NamedTuple):
    """A bound on the model, and the best solution that HiGHS found, if any."""

    bound: float
    chosen: Ints | None = None
    labels: Ints | None = None  # Only a model with quotas needs these.


class _Program:
    """Collects variables, all between 0 and 1, and constraints."""

    def __init__(self) -> None:
        self.costs = self.low = self.high = np.zeros(0)
        self.whole = np.zeros(0, dtype=np.bool_)
        self.terms: list[tuple[np.ndarray, ...]] = []

    def variables(self, costs: Floats, whole: bool) -> Ints:
        first = len(self.costs)
        self.costs, self.whole = (
            np.append(self.costs, costs),
            np.append(self.whole, np.full(len(costs), whole)),
        )
        return np.arange(first, len(self.costs))

    def constraints(self, count: int, low: Floats | float, high: float) -> Ints:
        first = len(self.low)
        self.low, self.high = (
            np.append(self.low, np.full(count, low)),
            np.append(self.high, np.full(count, high)),
        )
        return np.arange(first, len(self.low))

    def add(self, constraints: Ints, variables: Ints, factors: Floats | float = 1.0) -> None:
        self.terms.append(tuple(np.broadcast_arrays(constraints, variables, factors)))

    def matrix(self) -> coo_array:
        rows, columns, factors = map(np.concatenate, zip(*self.terms, strict=True))
        positions = rows.astype(np.int32), columns.astype(np.int32)
        return coo_array((factors, positions), shape=(len(self.low), len(self.costs)))


def solve_program(model: Model, status: Ints, typical_value: float, n_nodes: int) -> Answer:
    """Search up to `n_nodes` nodes for the best plan that agrees with `status`."""
    problem, program = model.problem, _Program()
    opened = program.variables(np.full(len(status), float(problem.k is None)), whole=True)
    if problem.k is not None:
        program.add(program.constraints(1, problem.k, problem.k), opened)
    # Under an allowance, the penalties are a constraint and no part of the cost.
    lossy = (model.ceilings == problem.penalties) & (model.ceilings < np.inf) & bool(problem.allowance)
    ceilings = np.where(lossy | (model.ceilings == np.inf), 0, model.ceilings)
    unserved = program.variables(ceilings, whole=bool(model.quotas or problem.allowance))
    if problem.allowance:
        unit = problem.allowance / _TYPICAL_VALUE
        limit = program.constraints(1, -np.inf, _TYPICAL_VALUE * (1 + SUM_ROUNDING))
        program.add(limit, unserved[lossy], np.minimum(model.ceilings[lossy] / unit, 2 * _TYPICAL_VALUE))
    used = (_add_assignments if model.quotas else _add_levels)(program, model, opened, unserved)

    low, high = np.zeros(len(program.costs)), np.ones(len(program.costs))
    low[opened], high[opened], high[unserved] = status == OPEN, status != CLOSED, model.ceilings < np.inf
    scale = 1.0 if model.is_whole and typical_value < 1e9 else _TYPICAL_VALUE / typical_value
    found = quiet_milp(
        program.costs * scale,
        integrality=program.whole,
        bounds=Bounds(low, high),
        constraints=LinearConstraint(program.matrix(), program.low, program.high),
        options={"mip_rel_gap": 0, "node_limit": max(n_nodes, 1)},
    )
    if found.x is None:
        return Answer(np.inf if found.status == _INFEASIBLE else -np.inf)
    chosen, labels = np.flatnonzero(found.x[opened] > 0.5), None
    if model.quotas:
        links, labels = found.x[used] > 0.5, np.full(model.lists.n_rows, -1)
        labels[model.lists.rows[links]] = np.searchsorted(chosen, model.lists.sites[links])
    if found.status == _OPTIMAL:  # Rounding takes out the slack that HiGHS's tolerances allow.
        return Answer(float((program.costs * np.round(found.x)).sum()), chosen, labels)
    return Answer(found.mip_dual_bound / scale - 1e-7 * typical_value, chosen, labels)


def _add_levels(program: _Program, model: Model, opened: Ints, unserved: Ints) -> Ints:
    """Give each row a variable for each distinct cost on its list, which is 1 if the row pays that cost."""
    lists, rows = model.lists, model.lists.rows
    is_first = np.ones(len(lists), dtype=np.bool_)
    is_first[1:] = (np.diff(rows) != 0) | (np.diff(lists.costs) != 0)
    used = program.variables(lists.costs[is_first], whole=False)
    _serve_once(program, rows[is_first], used, unserved)
    needs_site = program.constraints(len(used), -np.inf, 0)
    program.add(needs_site, used)
    program.add(needs_site[is_first.cumsum() - 1], opened[lists.sites], -1.0)
    return used


def _add_assignments(program: _Program, model: Model, opened: Ints, unserved: Ints) -> Ints:
    """Give each link a variable, and hold each open site to its quotas."""
    lists, rows = model.lists, model.lists.rows
    used = program.variables(lists.costs, whole=True)
    _serve_once(program, rows, used, unserved)
    needs_site = program.constraints(len(used), -np.inf, 0)
    program.add(needs_site, used)
    program.add(needs_site, opened[lists.sites], -1.0)
    for amounts, low, high in zip(*model.quotas or (), strict=True):
        unit = 2.0 ** np.floor(np.log2(amounts.mean() or 1) - 6)
        for limits, sign in ((np.minimum(high, amounts.sum()), 1 / unit), (low, -1 / unit)):
            if sign > 0 or low.any():
                held = program.constraints(len(opened), -np.inf, 0)
                program.add(held[lists.sites], used, sign * amounts[rows])
                program.add(held, opened, -sign * limits)
    return used


def _serve_once(program: _Program, rows: Ints, used: Ints, unserved: Ints) -> None:
    once = program.constraints(len(unserved), 1, 1)
    program.add(once, unserved)
    program.add(once[rows], used)
