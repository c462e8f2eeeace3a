"""The check that every result passes, and the bounds that solvers are given, on clusters made by hand."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.limits import limits_met, make_sample

from geocluster import InputError, KMeans
from geocluster.algorithms.assignment.bounds import LOAD
from geocluster.algorithms.limits import planner
from geocluster.algorithms.limits.coarsening import Coarsening, Demand
from geocluster.algorithms.limits.rules import Impossible, Limits, NotFound
from geocluster.algorithms.loop import Descent
from geocluster.geometry.plane import Plane
from geocluster.methods.centers import KMeansMethod
from geocluster.methods.regions import RegionsMethod
from geocluster.methods.sites import SitesMethod

ROWS = np.arange(6.0)[:, None]
LABELS = np.array([0, 0, 0, 0, 1, 1])
WEIGHTS = np.array([1.0, 2, 3, 4, 1, 5])  # The loads are 10 and 6.
AMOUNTS = np.array([[1, 1, 1, 1, 9, 9], [2, 2, 2, 2, 0, 1.0]])


def read(weights=None, amounts=AMOUNTS, rows=ROWS, kind=KMeansMethod, **options):
    (method := kind(metric="euclidean", **options)).check()
    return Limits.read(method, make_sample(method, rows, weights, amounts))


@pytest.mark.parametrize(
    ("name", "met", "missed", "shortfall"),
    [
        ("max_size", 4, 3, "has 4 rows, and max_size= (--max-size) is 3"),
        ("min_size", 2, 3, "has 2 rows, and min_size= (--min-size) is 3"),
        ("max_weight", 10, 9.999999, "a weight of 10, and max_weight= (--max-weight) is 9.999999"),
        ("max_weight", [10, 6], [11, 5.9], "a weight of 6, and max_weight= (--max-weight) is 5.9"),
        ("min_weight", 6, 6.000001, "a weight of 6, and min_weight= (--min-weight) is 6.000001"),
        ("capacities", {"kg": 18, "m3": 8}, {"kg": 17.9, "m3": 8}, "18 of 'kg', and the limit on 'kg'"),
        ("capacities", {"kg": 18, "m3": 8}, {"kg": 18, "m3": 7.9}, "8 of 'm3', and the limit on 'm3'"),
        (
            "balanced",
            0.25,
            0.2499,
            "a weight of 10, and the most that balanced= (--balanced) allows is 9.9992",
        ),
        ("max_radius", 5, 4.999999, "lies 5 from its centre"),
    ],
)
def test_each_limit_is_met_exactly_and_missed_narrowly(name, met, missed, shortfall):
    lengths = ROWS[:, 0]
    assert read(WEIGHTS, **{name: met}).broken(LABELS, 2, lengths) is None
    assert shortfall in read(WEIGHTS, **{name: missed}).broken(LABELS, 2, lengths)


def test_balance_is_within_one_row_or_the_heaviest_row():
    assert "sizes run from 2 to 4" in read(balanced=True).broken(LABELS, 2)
    assert read(rows=ROWS[1:], balanced=True).broken(LABELS[1:], 2) is None
    assert read([2, 2, 3, 4, 1, 5], balanced=True).broken(LABELS, 2) is None
    assert "loads run from 6 to 11.01" in read([2.01, 2, 3, 4, 1, 5], balanced=True).broken(LABELS, 2)


def test_a_share_has_a_floor_too():
    assert "the least that balanced=" in read([2, 3, 4, 4, 2, 3], balanced=0.3).broken(
        np.array([0, 1, 1, 2, 0, 2]), 3
    )


def test_a_shortfall_is_in_the_users_unit():
    limits = read(WEIGHTS * 1e200, AMOUNTS * 1e-200, min_weight=7e200)
    assert "a weight of 6e+200, and min_weight= (--min-weight) is 7e+200" in limits.broken(LABELS, 2)
    limits = read(None, AMOUNTS * 1e-200, capacities={"kg": 1e-199, "m3": 1})
    assert "1.8e-199 of 'kg'" in limits.broken(LABELS, 2)


@pytest.mark.parametrize("kind", [RegionsMethod, SitesMethod])
def test_any_method_with_some_of_the_options_can_be_read(kind):
    assert read(WEIGHTS, kind=kind, min_weight=3).stated_bounds(2).low[LOAD] == pytest.approx([3, 3])


@pytest.mark.parametrize("limits", [{"max_size": 5}, {"max_radius": 1}])
def test_a_solver_that_breaks_a_limit_is_not_believed(monkeypatch, limits):
    descent = Descent([np.array([[1.0, 4]])], np.zeros(1), converged=True)
    monkeypatch.setattr(planner, "_fit_given_k", lambda problem: (descent, np.zeros(6, dtype=np.int32)))
    with pytest.raises(NotFound, match="though one may exist"):
        KMeans(2, metric="euclidean", **limits).fit(ROWS)


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.sampled_from([1, 0.1, 1e200]))
def test_checks_bounds_and_proofs_agree_with_trying_every_assignment(seed, unit):
    rng = np.random.default_rng(seed)
    n, k = int(rng.integers(3, 6)), int(rng.integers(2, 4))
    weights = rng.integers(0, 6, n) + np.eye(n)[0] if rng.random() < 0.7 else np.full(n, 2.0)
    amounts, mean = rng.integers(0, 4, (2, n)).astype(float), weights.sum() / k
    choices = {
        "balanced": [True, 0.125, 0.5][rng.integers(3)],
        "min_size": int(rng.integers(1, 3)),
        "max_size": int(rng.integers(2, 4)),
        "min_weight": unit * np.round(mean * rng.uniform(0.4, 1.1)),
        "max_weight": unit * np.round(mean * rng.uniform(0.9, 2, k if rng.random() < 0.5 else None)),
        "capacities": {"kg": rng.integers(2, 8), "m3": rng.integers(2, 8)},
    }
    options = {name: value for name, value in choices.items() if rng.random() < 0.35}
    limits, any_met = read(unit * weights, amounts, ROWS[:n], **options), False
    stated = limits.stated_bounds(k)
    for labels in map(np.array, itertools.product(range(k), repeat=n)):
        if len(set(labels)) == k:
            met = limits_met(options, labels, k, unit * weights, amounts)
            assert (limits.broken(labels, k) is None) == met
            assert stated.allow(labels) == met or (limits.evens_loads and not met)
            any_met |= met
    try:
        limits.check_possible(k)
    except Impossible:
        assert not any_met


@pytest.mark.parametrize(
    ("k", "options", "reason"),
    [
        (2, {"min_weight": 9}, "would need a weight of 18, and there are 16. Lower min_weight="),
        (5, {"min_weight": 3}, "one would have a weight of 2 at best"),
        (2, {"min_weight": 8, "max_weight": [20, 7]}, "is 8, above max_weight= (--max-weight), 7"),
        (2, {"max_weight": [9, 5]}, "by 2 in all"),
        (2, {"capacities": {"kg": 8, "m3": 9}}, "is 8, but the amount is up to 9 in 2 rows (4, 5;"),
        (2, {"capacities": {"kg": 20, "m3": 4}}, "can't hold 9 of 'm3'"),
        (4, {"balanced": 0.1}, "asks for 3.6 to 4.4 in each of 4 clusters"),
        (4, {"balanced": 0.1, "weights": None}, "leave one with 2 rows at best, which is 33.33% from"),
        (2, {"min_weight": 2.5, "max_weight": [2.9, 9], "weights": None}, "ask for 3 rows or more"),
        (2, {"max_size": 3, "max_weight": [2, 9], "weights": None}, "hold from 2 to 5, and the data has 6"),
    ],
)
def test_counting_proves_limits_impossible(k, options, reason):
    with pytest.raises(Impossible, match=r"^The limits are impossible") as caught:
        read(**{"weights": WEIGHTS} | options).check_possible(k)
    assert reason in str(caught.value)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("balanced", [0, 0.0, 1, 1.0, 5, -0.05, np.nan, np.inf, "5%", [0.05]]),
        ("min_weight", [-1, np.nan, np.inf, "9", [1, 2]]),
        ("max_weight", [[], [1, np.nan], [1, -1], [[1, 2]], "kg", {1, 2}, {"a": 1}]),
        (
            "capacities",
            [{}, 900, "kg=900", {"kg": -1, "m3": 1}, {"kg": 1, "m3": np.nan}, {"kg": "9", "m3": 1}],
        ),
    ],
)
def test_bad_values_are_refused_by_name(name, values):
    for value in values:
        with pytest.raises(InputError, match=f"{name}=") as caught:
            read(**{name: value})
        assert not isinstance(caught.value, Impossible)


def test_a_cell_holds_the_load_of_its_own_rows():
    rng = np.random.default_rng(0)
    points, weights = rng.random((2, 3000)), 1 + rng.pareto(1, 3000)
    rows = Demand(points, weights, np.array([np.ones(3000), weights]))
    level = Coarsening(Plane(2), points).level(rows, 100)
    assert level.demand.amounts[LOAD] == pytest.approx(np.bincount(level.cell_of_row, weights))
