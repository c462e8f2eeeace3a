import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from support.contract import WGS84, awkward_jobs, distance_table, scatter, step_to_mean_m, whole_globe
from support.estimators import failed_checks
from support.graphs import brute_dbscan, geodesic, same_partition

from geocluster import DBSCAN, InputError, vectorized


def assert_is_brute_force(model, table, eps, weights=None):
    expected = brute_dbscan(table, eps, model.min_samples, weights)
    assert same_partition(model.labels_, expected.labels_)
    assert model.core_sample_indices_.tolist() == expected.core_sample_indices_.tolist()


@given(awkward_jobs(), st.floats(0, 1), st.floats(0, 1))
def test_it_is_brute_force_on_pyproj_distances(job, reach, density):
    lonlat, weights, _ = job
    table = distance_table(lonlat, lonlat)
    # A hair to one side of a real distance, where only pyproj can tell.
    eps = max(np.quantile(table, reach**3, method="nearest") + (1e-7 if density < 0.5 else -1e-7), 1e-3)
    min_samples = 1.01 * np.quantile((table <= eps) @ weights, density)
    model = DBSCAN(f"{eps}m", min_samples, order="lonlat").fit(lonlat, sample_weight=weights)
    assert_is_brute_force(model, table, eps, weights)


@pytest.fixture(scope="module")
def globe():
    lonlat = whole_globe(np.random.default_rng(0), 700)
    return lonlat, distance_table(lonlat, lonlat)


@pytest.mark.parametrize("eps", [5e5, 7e5, 1e6, 5e6, 1.5e7, 1.99e7, 2.001e7, 1e300])
def test_any_radius_up_to_the_whole_globe(globe, eps):
    lonlat, table = globe
    min_samples = np.quantile((table <= eps).sum(axis=1), 0.7, method="nearest")
    assert_is_brute_force(DBSCAN(eps, min_samples, order="lonlat").fit(lonlat), table, eps)


def test_a_distance_of_exactly_eps_is_within():
    pair = [(179.99, 60), (-179.98, 60.01)]
    eps = WGS84.inv(*pair[0], *pair[1])[2]
    assert DBSCAN(eps, 2, order="lonlat").fit_predict(pair).tolist() == [0, 0]
    assert DBSCAN(np.nextafter(eps, 0), 2, order="lonlat").fit_predict(pair).tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("metric", "n_axes", "side", "eps"),
    [("euclidean", 1, 900, 3), ("euclidean", 2, 40, 2), ("euclidean", 5, 6, 2), ("cityblock", 2, 28, 2)],
)
def test_a_lattice_full_of_ties(metric, n_axes, side, eps):
    rows = np.random.default_rng(0).integers(side, size=(500, n_axes))
    assert_is_brute_force(DBSCAN(eps, 6, metric=metric).fit(rows), cdist(rows, rows, metric), eps)


def test_a_function_gives_the_built_in_result():
    lonlat = scatter(np.random.default_rng(1), (180, 60), 1e4, 200)
    own = DBSCAN(600, metric=vectorized(geodesic), order="lonlat").fit(lonlat)
    built_in = DBSCAN("0.6 km", order="lonlat").fit(lonlat)
    assert own.labels_.max() > 1 and own.labels_.tolist() == built_in.labels_.tolist()
    np.testing.assert_allclose(own.cluster_centers_, built_in.cluster_centers_, atol=1e-4)


def test_weights_are_copies_and_centres_are_geodesic_means():
    rng = np.random.default_rng(2)
    lonlat, weights = scatter(rng, (0, 90), 1e6, 400), rng.integers(0, 4, 400)
    model = DBSCAN("50km", 9, order="latlon").fit(lonlat[:, ::-1], sample_weight=weights)
    copies = DBSCAN("50km", 9, order="lonlat").fit_predict(lonlat.repeat(weights, axis=0))
    assert model.labels_.repeat(weights).tolist() == copies.tolist()
    totals = np.bincount(model.labels_ + 1, weights)[1:]
    assert len(totals) > 2 and (np.diff(totals) <= 0).all()
    for number, center in enumerate(model.cluster_centers_):
        own = model.labels_ == number
        assert step_to_mean_m(lonlat[own], weights[own], center[::-1]) < 1e-3


def test_a_row_with_no_weight_joins_a_cluster_but_bridges_none():
    rows, weights = [[0], [1], [2], [9]], [5, 0, 6, 0]
    assert DBSCAN(1, metric="euclidean").fit_predict(rows, sample_weight=weights).tolist() == [1, 1, 0, -1]


def test_fractions_add_up():
    rows = np.arange(10)[:, None]
    assert not DBSCAN(9, 1, metric="euclidean").fit_predict(rows, sample_weight=[0.1] * 10).any()


def test_all_noise():
    model = DBSCAN("1m", order="lonlat").fit([(0, 0), (1, 1)])
    assert model.labels_.tolist() == [-1, -1] and model.cluster_centers_.shape == (0, 2)


def test_memory_grows_with_neither_eps_nor_duplicates():
    def peak(lonlat, eps):
        tracemalloc.start()
        DBSCAN(eps, order="lonlat", n_jobs=1).fit(lonlat)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    lonlat = scatter(np.random.default_rng(0), (10, 50), 1e5, 20_000)
    usual = min(peak(lonlat, "1km"), peak(lonlat, "1km"))
    assert (
        max(peak(lonlat, "30km"), peak(lonlat, "5000km"), peak(lonlat[:4].repeat(5000, 0), "1km"))
        < 1.5 * usual
    )


def test_threads_change_nothing():
    lonlat = whole_globe(np.random.default_rng(0), 20_000)
    one, two = (DBSCAN("170km", order="lonlat", n_jobs=n).fit(lonlat) for n in (1, 2))
    assert np.array_equal(one.labels_, two.labels_) and np.array_equal(
        one.cluster_centers_, two.cluster_centers_
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs eps="),
        ({"eps": 0}, "positive length"),
        ({"eps": "5 parsecs"}, "positive length"),
        ({"eps": "5km", "metric": "euclidean"}, "no unit"),
        ({"eps": 5, "min_samples": -1}, "min_samples="),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        DBSCAN(order="lonlat", **options).fit([(0, 0), (1, 1)])


def test_the_estimator_protocol():
    assert failed_checks(DBSCAN(0.5, metric="euclidean")) == {}
