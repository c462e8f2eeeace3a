"""Every limit holds, alone and in any company, across 180° and at the poles."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from support.contract import ORIGINS, assert_contract, awkward_jobs, distance_table, scatter, whole_globe
from support.limits import assert_limits_hold

from geocluster import KMeans, KMedians

ESTIMATORS = st.sampled_from([KMeans, KMedians])
NAMES = ["balanced", "min_size", "max_size", "max_weight", "max_radius", "fixed_centers"]


@settings(max_examples=25)
@given(awkward_jobs(), ESTIMATORS)
def test_balanced(job, estimator):
    lonlat, weights, k = job
    model = estimator(k, order="lonlat", balanced=True).fit(lonlat, sample_weight=weights)
    assert_limits_hold(model, lonlat, weights)


@settings(max_examples=25)
@given(awkward_jobs(), ESTIMATORS, st.sampled_from([0, 0.5, 1]), st.sampled_from([1, 1.3]))
def test_sizes(job, estimator, least, most):
    lonlat, weights, k = job
    sizes = {"min_size": int(least * len(lonlat) / k), "max_size": int(np.ceil(most * len(lonlat) / k))}
    model = estimator(k, order="lonlat", **sizes).fit(lonlat, sample_weight=weights)
    assert_limits_hold(model, lonlat, weights)


@settings(max_examples=30)
@given(awkward_jobs(), ESTIMATORS, st.sets(st.sampled_from(NAMES[2:5]), min_size=1), st.booleans())
def test_limits_choose_k(job, estimator, names, with_fixed):
    lonlat, weights, k = job
    lonlat, weights = lonlat[:300], weights[:300]
    limits = {
        "max_size": len(lonlat) // k + 1,
        "max_weight": max(weights.max(), weights.sum() / k),
        "max_radius": max(distance_table(lonlat, lonlat[:1]).max() / 3, 1),
    }
    options = {name: limits[name] for name in names} | ({"fixed_centers": lonlat[-1:]} if with_fixed else {})
    model = estimator(None, order="lonlat", **options).fit(lonlat, sample_weight=weights)
    assert_limits_hold(model, lonlat, weights)


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from(ORIGINS),
    st.sampled_from([4, 1e3, 1e6]),
    st.sets(st.sampled_from(NAMES), min_size=2),
    ESTIMATORS,
    st.booleans(),
)
def test_any_combination_that_a_planted_clustering_meets(seed, origin, spread_m, names, estimator, weighted):
    rng = np.random.default_rng(seed)
    sites, planted = scatter(rng, origin, 2 * spread_m, 4), np.repeat(np.arange(4), 15)
    lonlat = np.vstack([scatter(rng, site, spread_m, 15) for site in sites])
    weights = np.tile(rng.integers(0, 9, 15), 4).astype(float) if weighted else np.ones(60)
    limits = {
        "balanced": True,
        "min_size": 13,
        "max_size": 17,
        "max_weight": 1.1 * weights.sum() / 4,
        "max_radius": 1.05 * distance_table(lonlat, sites)[np.arange(60), planted].max(),
        "fixed_centers": sites[:2],
    }
    model = estimator(4, order="lonlat", **{name: limits[name] for name in names})
    assert_limits_hold(model.fit(lonlat, sample_weight=weights), lonlat, weights)


@pytest.mark.parametrize("estimator", [KMeans, KMedians])
@pytest.mark.parametrize("origin", [(180, 10), (0, 90)])
def test_fixed_centers_stay_put_and_the_rest_avoid_them(estimator, origin):
    rng = np.random.default_rng(0)
    lonlat, sites = scatter(rng, origin, 1e5, 300), scatter(rng, origin, 1e5, 2)
    model = estimator(5, order="lonlat", fixed_centers=sites).fit(lonlat)
    assert_limits_hold(model, lonlat)
    assert (model.labels_ == distance_table(lonlat, model.cluster_centers_).argmin(axis=1)).all()
    unaware = np.vstack([sites, estimator(3, order="lonlat").fit(lonlat).cluster_centers_])
    assert model.inertia_ < (distance_table(lonlat, unaware).min(axis=1) ** model.power).sum()


def test_a_fixed_centre_that_serves_nobody_is_kept():
    model = KMeans(2, order="lonlat", fixed_centers=[(0, 0)], max_radius="50km").fit([(180, 0), (179.9, 0)])
    assert model.labels_.tolist() == [1, 1]
    assert model.cluster_centers_[0].tolist() == [0, 0]


def test_limits_that_do_not_bind_change_nothing():
    lonlat = whole_globe(np.random.default_rng(0), 400)
    loose = KMeans(5, order="lonlat", min_size=1, max_size=399, max_weight=399, max_radius="15000km")
    assert_contract(loose.fit(lonlat), lonlat)
    assert (loose.labels_ == KMeans(5, order="lonlat").fit_predict(lonlat)).all()


def test_rows_at_one_place_part_when_they_must():
    model = KMeans(None, order="lonlat", max_size=10).fit(np.tile([180.0, 45.0], (95, 1)))
    assert len(model.cluster_centers_) == 10
    assert np.bincount(model.labels_).max() == 10
    assert model.inertia_ == 0


def test_rows_of_no_weight_count_as_rows_and_are_within_reach():
    lonlat, weights = np.array([(0, 0), (0, 0.1), (0, 0.2), (50, 0), (50, 0.1)]), np.array([1, 1, 0, 0, 0])
    model = KMeans(None, order="lonlat", max_radius=3e4, max_size=2).fit(lonlat, sample_weight=weights)
    assert_limits_hold(model, lonlat, weights)
    assert len(model.cluster_centers_) == 3


@pytest.mark.parametrize("limits", [{"balanced": True}, {"max_size": 30}, {"max_weight": 150}])
def test_many_clusters(limits):
    rng = np.random.default_rng(0)
    lonlat, weights = scatter(rng, (180, -60), 3e6, 1200), rng.integers(1, 10, 1200).astype(float)
    model = KMeans(45, order="lonlat", **limits).fit(lonlat, sample_weight=weights)
    assert_limits_hold(model, lonlat, weights)


@pytest.mark.parametrize("options", [{"n_clusters": 4, "balanced": True}, {"max_radius": "400km"}])
def test_threads_do_not_change_the_result(options):
    lonlat = scatter(np.random.default_rng(0), (0, 90), 1e6, 12_000)
    model = KMeans(**{"n_clusters": None} | options, order="lonlat", effort="none", tol=1e-2)
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(lonlat) for n_jobs in (1, 3))
    assert (one.labels_ == three.labels_).all()
    assert (one.cluster_centers_ == three.cluster_centers_).all()


def test_predict_gives_the_nearest_centre_whatever_the_limits():
    lonlat = np.array([(0, 0), (0.1, 0), (0.2, 0), (10, 0)])
    model = pickle.loads(pickle.dumps(KMeans(2, order="lonlat", balanced=True).fit(lonlat)))
    assert np.bincount(model.labels_).tolist() == [2, 2]
    assert sorted(np.bincount(model.predict(lonlat))) == [1, 3]


def test_a_fit_without_limits_loads_none_of_their_code():
    script = (
        "import sys, geocluster; geocluster.KMeans(1, metric='euclidean', effort='none').fit([[0], [1]]);"
        "assert not [name for name in sys.modules if name.startswith('geocluster.algorithms.limits')]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("sites", [None, [(180, 0), (0, 90)]])
def test_islands_of_nearly_equal_weight_are_balanced_within_a_radius(sites):
    rng = np.random.default_rng(0)
    lonlat = np.vstack([scatter(rng, origin, 1e4, 20) for origin in [(180, 0), (0, 90)]])
    weights = np.array([5.0] * 39 + [8])
    model = KMeans(2, order="lonlat", balanced=True, max_radius=2e4, fixed_centers=sites)
    assert_limits_hold(model.fit(lonlat, sample_weight=weights), lonlat, weights)


@pytest.mark.parametrize("limits", [{"balanced": True}, {"max_weight": 60}])
def test_limits_on_weight_leave_rows_of_no_weight_to_their_nearest_centre(limits):
    rng = np.random.default_rng(0)
    lonlat, weights = scatter(rng, (180, 0), 1e5, 200), rng.integers(0, 3, 200)
    model = KMeans(4, order="lonlat", **limits).fit(lonlat, sample_weight=weights)
    assert (model.labels_ == model.predict(lonlat))[weights == 0].all()
