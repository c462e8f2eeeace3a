"""The assignment solver on arbitrary costs, against SciPy's linear and integer programs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp
from scipy.sparse import eye, kron
from support.contiguity import count_pieces
from support.limits import least_cost

from geocluster.algorithms.assignment.border_moves import MoveCosts
from geocluster.algorithms.assignment.borders import BorderSearch, Schedule
from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.assignment.costs import ListedCosts
from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.assignment.rounding import improve, round_plan, try_all
from geocluster.algorithms.assignment.transport import solve_transport

SEEDS = st.integers(0, 2**32)
FORMS = ["missing links", "locks", "a price on moving"]


def table_of(rng, n, k, forms):
    """Costs that follow no geometry. Every row keeps the link to its present cluster."""
    table, elsewhere = rng.random((n, k)), rng.permutation(n)[:, None] % k != np.arange(k)
    if "missing links" in forms:
        table[elsewhere & (rng.random((n, k)) < 0.4)] = np.inf
    if "locks" in forms:
        table[elsewhere & (rng.random((n, 1)) < 0.2)] = np.inf
    return table + elsewhere * ("a price on moving" in forms)


def bounds_of(amounts, k, tolerance):
    """Keep each column of amounts within a share of its mean."""
    amounts = np.vstack([np.ones(amounts.shape[1]), amounts])
    means = np.outer(amounts.sum(axis=1) / k, np.ones(k))
    low, high = means * (1 - tolerance), means * (1 + tolerance)
    low[0], high[0] = 0, np.inf
    return Bounds(amounts, low, high, tuple(range(1, len(amounts))))


def whole_optimum(table, bounds):
    (n, k), exists = table.shape, np.isfinite(table).ravel()
    rules = [LinearConstraint(kron(eye(n), np.ones((1, k))), 1, 1)]
    rules += [
        LinearConstraint(kron(each[None], eye(k)), *ends) for each, *ends in zip(*bounds[:3], strict=True)
    ]
    return milp(np.where(exists, table.ravel(), 0), constraints=rules, integrality=1, bounds=(0, exists)).fun


def total(table, labels):
    return table[np.arange(len(table)), labels].sum()


@settings(max_examples=100)
@given(SEEDS, st.sets(st.sampled_from(FORMS)), st.sampled_from([0, 0.1, 1]))
def test_split_rows_reach_the_linear_optimum_from_any_prices(seed, forms, tolerance):
    rng = np.random.default_rng(seed)
    n, k = int(rng.integers(1, 50)), int(rng.integers(1, 8))
    table, bounds = table_of(rng, n, k, forms), bounds_of(rng.lognormal(size=(1, n)), k, tolerance)
    prices = np.array([np.zeros(k), rng.normal(size=k)])
    plan = solve_transport(ListedCosts(Links.of_table(table)), bounds, prices)
    optimum = least_cost(table, bounds.low[1, 0], bounds.high[1, 0], bounds.amounts[1])
    assert plan.is_feasible == (optimum is not None)
    if plan.is_feasible:
        assert plan.shares @ plan.links.costs == pytest.approx(optimum, rel=1e-7)


def test_a_row_with_no_link_makes_the_plan_infeasible():
    costs = ListedCosts(Links.of_table(np.array([[1, 2], [np.inf, np.inf]])))
    assert not solve_transport(costs, bounds_of(np.ones((1, 2)), 2, 1), np.zeros((2, 2))).is_feasible


@pytest.mark.parametrize("forms", [[], *([form] for form in FORMS), FORMS], ids=" and ".join)
@pytest.mark.parametrize(("n_measures", "tolerance", "excess"), [(1, 0.03, 0.01), (2, 0.08, 0.02)])
def test_whole_rows_come_close_to_the_integer_optimum(forms, n_measures, tolerance, excess):
    ratios = []
    for rng in map(np.random.default_rng, range(4)):
        table, bounds = (
            table_of(rng, 60, 5, forms),
            bounds_of(rng.uniform(1, 9, (n_measures, 60)), 5, tolerance),
        )
        costs, prices = ListedCosts(Links.of_table(table)), np.zeros_like(bounds.low)
        labels = round_plan(costs, bounds, solve_transport(costs, bounds, prices), n_attempts=3, work=1e6)
        labels = improve(costs, bounds, labels)[0]
        for each, low, high in zip(*bounds[:3], strict=True):
            assert (low <= np.bincount(labels, each)).all()
            assert (np.bincount(labels, each) <= high).all()
        ratios.append(total(table, labels) / whole_optimum(table, bounds))
    assert min(ratios) > 1 - 1e-4
    assert np.mean(ratios) < 1 + excess


@given(SEEDS, st.sets(st.sampled_from(FORMS)))
def test_a_few_rows_reach_the_integer_optimum(seed, forms):
    rng = np.random.default_rng(seed)
    table, bounds = table_of(rng, 7, 3, forms), bounds_of(rng.uniform(1, 9, (1, 7)), 3, 0.1)
    labels, optimum = try_all(ListedCosts(Links.of_table(table)), bounds), whole_optimum(table, bounds)
    assert labels is None if optimum is None else total(table, labels) == pytest.approx(optimum, rel=1e-4)


def test_border_moves_even_a_plan_by_moving_the_fewest_rows_and_keep_a_lock():
    line, current = (eye(30, k=1) + eye(30, k=-1)).tocsr(), np.repeat([0, 1, 2], [14, 10, 6])
    bounds, table = bounds_of(np.ones((1, 30)), 3, 0.1), (current[:, None] != np.arange(3)).astype(float)

    def anneal():
        costs = MoveCosts(np.empty((30, 0)), np.ones(30), np.empty((3, 0)), np.ones(3), 1, False, table=table)
        search, schedule = (
            BorderSearch(line, current, costs, bounds, np.random.default_rng(0)),
            (0.6, 0.05, 0, 10**4),
        )
        list(search.anneal(Schedule(*schedule), search.step_cost()))
        assert (count_pieces(line, search.labels) == 1).all()
        return search

    assert np.bincount(anneal().labels).tolist() == [11, 10, 9]
    table[12, 1:] = np.inf
    assert anneal().labels[12] == 0
    assert anneal().violation() > 0
