import numpy as np
import pytest
from hypothesis import given, settings
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from support.contract import awkward_jobs, distance_table, scatter, step_to_mean_m
from support.estimators import failed_checks

import geocluster as geo
from geocluster.algorithms.fuzzy import QuickPartition
from geocluster.geometry.attributes.product import ProductSpace
from geocluster.geometry.metrics import earth_space

IRIS = load_iris().data


def textbook_memberships(table, m):
    return 1 / ((table[:, :, None] / table[:, None, :]) ** (2 / (m - 1))).sum(axis=2)


def assert_at_rest(model, lonlat, weights):
    table = distance_table(lonlat, model.cluster_centers_)
    np.testing.assert_allclose(model.membership_, textbook_memberships(table + 1e-30, 2), atol=1e-6)
    pulls = weights[:, None] * model.membership_**2
    assert model.inertia_ == pytest.approx((pulls * table**2).sum(), rel=1e-8, abs=1e-12)
    for center, pull, lengths in zip(model.cluster_centers_, pulls.T, table.T, strict=True):
        radius_m = np.sqrt(np.average(lengths**2, weights=pull))
        assert step_to_mean_m(lonlat, pull, center) <= max(1e-6, 2 * model.tol * radius_m)


@settings(max_examples=12)
@given(awkward_jobs())
def test_centres_are_the_geodesic_means_of_their_memberships(job):
    lonlat, weights, k = job
    model = geo.FuzzyCMeans(k, order="lonlat").fit(lonlat, sample_weight=weights)
    assert_at_rest(model, lonlat, weights)
    assert (np.diff(model.history_) <= 0).all()
    assert (np.diff(np.bincount(model.labels_, weights)) <= 0).all()
    np.testing.assert_allclose(model.membership_.sum(axis=1), 1)
    np.testing.assert_allclose(
        model.membership_[np.arange(len(lonlat)), model.labels_], model.membership_.max(1)
    )


def test_many_points_come_to_rest_alike_on_any_number_of_threads():
    lonlat = scatter(np.random.default_rng(0), (180, 85), 2e6, 17_000)
    serial, threaded = (geo.FuzzyCMeans(4, order="lonlat", n_jobs=n).fit(lonlat) for n in (1, 2))
    np.testing.assert_array_equal(serial.membership_, threaded.membership_)
    assert_at_rest(serial, lonlat, np.ones(len(lonlat)))


@pytest.mark.parametrize("reach_m", [100, 1e5, 8e6])
def test_quick_steps_are_nearly_as_long_as_pyprojs(reach_m):
    space, lonlat = (
        earth_space("geodesic", "WGS84"),
        scatter(np.random.default_rng(0), (180, 70), reach_m, 300),
    )
    centers, weights = (lonlat[:3] + lonlat[3:6] * [0, 1]) * [1, 0.5], np.arange(1.0, 301)
    pulls = weights[:, None] * textbook_memberships(distance_table(lonlat, centers), 2) ** 2
    found = QuickPartition(space, space.embed(*lonlat.T), weights, 2).propose(space.embed(*centers.T), False)
    expected_m = [step_to_mean_m(lonlat, pull, at) for pull, at in zip(pulls.T, centers, strict=True)]
    np.testing.assert_allclose(found.shift, expected_m, rtol=0.05)
    assert QuickPartition.suits(space) and not QuickPartition.suits(ProductSpace(space, 2, 1, 1))


@pytest.mark.parametrize("m", [1.5, 2, 3])
def test_the_plane_matches_the_textbook_iteration(m):
    centers = IRIS[[0, 60, 120]] + 0.01
    for _ in range(300):
        pulls = textbook_memberships(cdist(IRIS, centers), m) ** m
        centers = pulls.T @ IRIS / pulls.sum(axis=0)[:, None]
    model = geo.FuzzyCMeans(3, fuzziness=m, metric="euclidean", tol=1e-8).fit(IRIS)
    np.testing.assert_allclose(np.sort(model.cluster_centers_, axis=0), np.sort(centers, axis=0), atol=1e-5)
    assert model.inertia_ == pytest.approx((pulls * cdist(IRIS, centers) ** 2).sum())
    assert model.score(IRIS) == pytest.approx(-model.inertia_)
    np.testing.assert_allclose(model.predict_proba(IRIS), model.membership_)


def test_the_sixteen_points_fall_into_their_groups():
    layer = geo.datasets.sixteen_points()
    assert adjusted_rand_score(layer.group, geo.FuzzyCMeans(4).fit_predict(layer)) == 1


def test_a_point_on_a_centre_belongs_wholly_to_it():
    model = geo.FuzzyCMeans(2, order="lonlat").fit([(180, 0), (-180, 0), (10, 90)])
    assert model.membership_.tolist() == [[1, 0], [1, 0], [0, 1]]
    assert model.inertia_ == 0


def test_fuzziness_near_one_gives_k_means():
    model = geo.FuzzyCMeans(3, fuzziness=1.0001, metric="euclidean").fit(IRIS)
    assert model.inertia_ == pytest.approx(geo.KMeans(3, metric="euclidean").fit(IRIS).inertia_)


def test_a_function_gives_what_its_rescaled_plane_does():
    rows, scales = IRIS[::3, :2], np.array([1, 3])
    stretched = geo.vectorized(lambda a, b: np.linalg.norm((a - b) * scales, axis=1))
    expected = geo.FuzzyCMeans(2, metric="euclidean").fit(rows * scales).inertia_
    assert geo.FuzzyCMeans(2, metric=stretched).fit(rows).inertia_ == pytest.approx(expected)


def test_centres_that_merge_are_reported(caplog):
    geo.FuzzyCMeans(2, metric="euclidean", init=IRIS[[0, 0]], effort="none").fit(IRIS)
    assert "Only 1 of the 2 centres" in caplog.text


@pytest.mark.parametrize("fuzziness", [1, 0.5, np.nan, np.inf, "2"])
def test_bad_fuzziness_is_refused(fuzziness):
    with pytest.raises(geo.InputError, match="must be above 1"):
        geo.FuzzyCMeans(2, fuzziness=fuzziness, metric="euclidean").fit(IRIS)


def test_memberships_too_large_for_memory_are_refused():
    with pytest.raises(geo.InputError, match=r"8,000.\d GB of memory.*KMeans"):
        geo.FuzzyCMeans(10**6, metric="euclidean").fit(np.arange(1e6)[:, None])


def test_weights_act_as_copies_in_any_order():
    rng = np.random.default_rng(0)
    lonlat, weights = scatter(rng, (180, 70), 2e6, 60), rng.integers(4, size=60)
    weighted = geo.FuzzyCMeans(5, order="lonlat").fit(lonlat, sample_weight=weights)
    copied = geo.FuzzyCMeans(5, order="lonlat").fit(rng.permutation(lonlat.repeat(weights, axis=0)))
    np.testing.assert_allclose(weighted.cluster_centers_, copied.cluster_centers_)


def test_scikit_learns_checks():
    assert failed_checks(geo.FuzzyCMeans(3, metric="euclidean", effort="none")) == {}
