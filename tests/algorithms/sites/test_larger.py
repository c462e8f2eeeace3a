"""Site selection on problems too large to try every plan, and by the routes that very large ones take."""

import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp
from scipy.spatial.distance import cdist
from support.contract import distance_table, scatter, whole_globe
from support.sites import Case, as_sparse, chosen_columns
from support.textbook_sites import graph_distances, textbook_medians

import geocluster as geo
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.sites import capacitated, covering, request
from geocluster.algorithms.sites.problem import EFFORTS
from geocluster.methods.sites import SitesMethod

GOALS = [{"goal": "travel"}, {"goal": "farthest"}, {"goal": "coverage", "radius": 4e6}]


def fit_places(lonlat, candidates, k, weights=None, **options):
    method = SitesMethod(k, **{"order": "lonlat"} | options)
    sample = Sample.read(method, lonlat, weights)
    if candidates is not None:
        sample = replace(sample, candidates=sample.space.read(candidates, method.order))
    return estimate(method, sample)


def measure(options, weights, paid):
    """The goal's measure, to be minimised."""
    if options["goal"] == "coverage":
        return -weights @ (paid <= options["radius"])
    return paid.max() if options["goal"] == "farthest" else weights @ paid


def optimum(options, weights, table, k):
    choices = combinations(range(table.shape[1]), k)
    return min(measure(options, weights, table[:, sites].min(axis=1)) for sites in choices)


def set_effort(monkeypatch, **changes):
    monkeypatch.setitem(EFFORTS, "normal", EFFORTS["normal"]._replace(**changes))


@pytest.mark.parametrize("options", GOALS)
def test_geodesic_objectives_are_pyprojs(options):
    rng = np.random.default_rng(0)
    lonlat, candidates, weights = whole_globe(rng, 150), whole_globe(rng, 12), rng.random(150)
    fit, table = fit_places(lonlat, candidates, 3, weights, **options), distance_table(lonlat, candidates)
    assert fit.objective == pytest.approx(abs(optimum(options, weights, table, 3)), rel=1e-12)
    assert fit.gap == 0
    chosen = table[:, fit.center_rows]
    within = chosen.min(axis=1) <= options.get("radius", np.inf)
    np.testing.assert_array_equal(fit.labels, np.where(within, chosen.argmin(axis=1), -1))


def test_a_radius_is_exact_to_a_micrometre():
    lonlat, site = np.array([(10.0, 50), (120, -30)]), np.array([(10.0, 50)])
    length_m = distance_table(lonlat, site).max()
    for radius, labels in (length_m + 1e-6, [0, 0]), (length_m - 1e-6, [0, -1]):
        assert fit_places(lonlat, site, 1, goal="coverage", radius=radius).labels.tolist() == labels


@pytest.mark.parametrize("options", GOALS)
@pytest.mark.parametrize("held_links", [400, 3000])
@pytest.mark.parametrize("form", ["geodesic", np.asarray, as_sparse])
def test_the_bound_holds_when_few_links_can_be_held(options, held_links, form, monkeypatch):
    set_effort(monkeypatch, held_links=held_links, patience=5)
    rng = np.random.default_rng(held_links)
    lonlat, candidates, weights = whole_globe(rng, 1200), whole_globe(rng, 14), rng.integers(5, size=1200)
    table = distance_table(lonlat, candidates)
    if form == "geodesic":
        fit = fit_places(lonlat, candidates, 4, weights, **options)
    else:
        fit = Case(table, 4, weights, options=options).fit(form)
    least, sign = optimum(options, weights, table, 4), -1 if options["goal"] == "coverage" else 1
    found = measure(options, weights, table[:, fit.center_rows].min(axis=1))
    assert sign * fit.objective == pytest.approx(found, rel=1e-12)
    assert sign * fit.bound <= least + 1e-12 * abs(least)
    assert found <= least + 0.01 * abs(least)
    assert fit.gap < 0.1


@pytest.mark.parametrize("k", [5, 10])
@pytest.mark.parametrize("without", [{"branching_work": 0}, {"program_links": 0}])
def test_branching_and_the_integer_program_each_prove_the_textbook_optimum(k, without, monkeypatch):
    set_effort(monkeypatch, **without)
    costs = np.random.default_rng(k).integers(100, size=(30, 22)) + 0.5
    fit = Case(costs, k).fit()
    assert fit.objective == pytest.approx(textbook_medians(costs, np.ones(30), k)[0])
    assert fit.gap == 0


@pytest.mark.parametrize("seed", range(3))
def test_k_medoids_reaches_the_proven_optimum_of_a_graph(seed):
    costs = graph_distances(300, seed)
    fit = Case(costs, 100).fit()
    assert fit.gap == 0
    assert geo.KMedoids(100, metric="precomputed").fit(costs).inertia_ == fit.objective


@pytest.mark.parametrize("search_rows", [30, 6000])
def test_tight_capacities_come_close_to_the_textbook_optimum(search_rows, monkeypatch):
    set_effort(monkeypatch, program_links=0, patience=10)
    monkeypatch.setattr(capacitated, "_MOST_SEARCH_ROWS", search_rows)
    monkeypatch.setattr(capacitated, "_SUMMARY_ROWS", search_rows)
    rng = np.random.default_rng(0)
    costs, demands = cdist(rng.random((80, 2)), rng.random((8, 2))), rng.integers(1, 20, 80).astype(float)
    capacity = demands.sum() / 3 + 4
    fit = Case(costs, 3, amounts=demands[None], options={"capacities": {"demand": capacity}}).fit()
    least = textbook_medians(costs, np.ones(80), 3, demands, capacity)[0]
    assert np.bincount(fit.labels, demands).max() <= capacity
    assert fit.objective == pytest.approx(costs[np.arange(80), chosen_columns(fit)[fit.labels]].sum())
    assert fit.bound <= least * (1 + 1e-9)
    assert fit.objective <= 1.02 * least


def test_many_pairs_need_no_table_and_threads_change_nothing(monkeypatch):
    monkeypatch.setitem(EFFORTS, "normal", EFFORTS["none"]._replace(held_links=100_000, ascent_work=0))
    monkeypatch.setattr("geocluster.algorithms.sites.method._N_ADDITIONS", 1)
    lonlat = scatter(np.random.default_rng(0), (180, 0), 2e6, 3000)
    threaded = fit_places(lonlat, None, 12, n_jobs=2)
    tracemalloc.start()
    serial = fit_places(lonlat, None, 12, n_jobs=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(serial.center_rows, threaded.center_rows)
    assert peak_bytes < 8 * 3000**2 / 4
    assert serial.bound <= geo.KMedoids(12, order="lonlat").fit(lonlat).inertia_


@pytest.mark.parametrize("tabulated_pairs", [0, 10_000])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "precomputed", lambda a, b: abs(a - b).sum()])
def test_any_metric_with_the_rows_as_candidates(metric, tabulated_pairs, monkeypatch):
    monkeypatch.setattr(request, "_MOST_TABULATED_PAIRS", tabulated_pairs)
    rows = np.random.default_rng(0).integers(6, size=(14, 3)).astype(float)
    table = cdist(rows, rows, "euclidean" if metric == "euclidean" else "cityblock")
    fit = fit_places(table if metric == "precomputed" else rows, None, 3, metric=metric, order=None)
    assert fit.objective == pytest.approx(optimum(GOALS[0], np.ones(14), table, 3))
    assert fit.objective == pytest.approx(table[:, fit.center_rows].min(axis=1).sum())


@pytest.mark.parametrize("unit", [1e-200, 1e-15, 1e17, 1e200])
@pytest.mark.parametrize("options", [{}, {"goal": "coverage", "radius": 0.1}, {"max_weight": 7.0}])
def test_the_unit_of_weight_changes_only_the_objective(options, unit):
    rng = np.random.default_rng(0)
    costs, weights = rng.random((30, 9)), rng.random(30)
    plain = Case(costs, 3, weights, options=options).fit()
    options = options | {"max_weight": 7 * unit} if "max_weight" in options else options
    scaled = Case(costs, 3, weights * unit, options=options).fit()
    np.testing.assert_array_equal(scaled.labels, plain.labels)
    assert scaled.bound / unit == pytest.approx(plain.objective)


def fewest_within(table, radius):
    ones = np.ones(table.shape[1])
    return round(milp(ones, constraints=LinearConstraint(table <= radius, lb=1), integrality=ones).fun)


@pytest.mark.parametrize("seed", range(3))
def test_covers_among_thinned_sites_are_good_and_their_bounds_hold_for_all(seed, monkeypatch):
    monkeypatch.setattr(covering, "_MANY_SITES", 20)
    monkeypatch.setattr(covering, "_SITES_PER_RADIUS", 4)
    lonlat = np.random.default_rng(seed).uniform((175, -5), (185, 5), (300, 2))
    table = distance_table(lonlat, lonlat)
    fewest = fit_places(lonlat, None, None, max_radius=300_000)
    assert fewest.bound <= (least := fewest_within(table, 300_000)) <= fewest.n_clusters <= least + 2
    farthest = fit_places(lonlat, None, 5, goal="farthest")
    assert farthest.objective == pytest.approx(table[:, farthest.center_rows].min(axis=1).max())
    assert fewest_within(table, farthest.bound * (1 - 1e-9)) > 5 and farthest.gap < 0.2
