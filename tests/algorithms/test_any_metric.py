import pickle
import threading
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from support.contract import WGS84, scatter

import geocluster as geo
from geocluster.geometry.distance.metric_space import CONTINUOUS_METRICS, DISCRETE_METRICS

ROWS = np.random.default_rng(0).normal(size=(41, 5)) ** 3


@geo.vectorized
def city_block(a, b):
    return np.abs(a - b).sum(axis=1)


@pytest.mark.parametrize("effort", ["normal", "none"])
@pytest.mark.parametrize("estimator", [geo.KMedians, geo.KMeans])
def test_sixteen_points_with_pyproj_as_a_function(estimator, effort):
    layer = geo.datasets.sixteen_points()
    latlon = layer[["lat", "lon"]].to_numpy()
    model = estimator(4, metric=lambda a, b: WGS84.inv(a[1], a[0], b[1], b[0])[2], order="latlon")
    model.set_params(effort=effort, init=latlon[::4] if effort == "none" else "k-means++").fit(latlon)
    assert adjusted_rand_score(layer.group, model.labels_) == 1
    assert model.inertia_ == pytest.approx(estimator(4, order="latlon").fit(latlon).inertia_, rel=1e-6)


def test_city_block_reaches_the_median_of_each_column():
    model = geo.KMedians(1, metric=lambda a, b: np.abs(a - b).sum()).fit(ROWS)
    assert model.inertia_ == pytest.approx(np.abs(ROWS - np.median(ROWS, axis=0)).sum(), rel=1e-9)


@pytest.mark.parametrize(("n_axes", "tolerance"), [(2, 1e-6), (5, 1e-4)])
def test_a_city_block_grid_at_an_angle_is_minimised(n_axes, tolerance):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(n_axes, n_axes)))[0]
    rows = ROWS[:, :n_axes]
    model = geo.KMedians(1, metric=geo.vectorized(lambda a, b: city_block(a @ turn, b @ turn))).fit(rows)
    least = np.abs(rows @ turn - np.median(rows @ turn, axis=0)).sum()
    assert model.inertia_ == pytest.approx(least, rel=tolerance)


def test_chebyshev_reaches_the_linear_programme():
    rows = ROWS[:, :3]
    sides = np.hstack([np.tile(np.eye(3), (41, 1)), np.eye(41).repeat(3, axis=0)])
    bounds = np.vstack([sides * ([1] * 3 + [-1] * 41), -sides])
    least = linprog([0] * 3 + [1] * 41, bounds, np.append(rows, -rows), bounds=(None, None)).fun
    assert geo.KMedians(1, metric="chebyshev").fit(rows).inertia_ == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("origin", [(180, 10), (40, 90)])
def test_a_centre_crosses_a_pole_or_180_through_valid_coordinates(origin):
    @geo.vectorized
    def squared(a, b):
        assert (np.abs([a, b]) <= [180, 90]).all()
        return np.asarray(WGS84.inv(*a.T.tolist(), *b.T.tolist())[2]) ** 2

    lonlat = scatter(np.random.default_rng(0), origin, 5e5, 30)
    start = [(178, 10) if origin[1] < 90 else (-100, 85)]
    model = geo.KMedians(1, metric=squared, order="lonlat", init=start).fit(lonlat)
    assert (
        geo.distance(model.cluster_centers_[0], geo.mean_center(lonlat, order="lonlat"), order="lonlat") < 20
    )


def test_a_function_sees_rows_in_the_users_order_on_one_thread():
    layer, seen, threads = geo.datasets.sixteen_points(), set(), set()

    def spy(a, b):
        seen.add(tuple(a))
        threads.add(threading.get_ident())
        return np.hypot(*(a - b))

    geo.KMeans(2, metric=spy).fit(layer)
    assert seen == set(zip(layer.lon, layer.lat, strict=True))
    seen.clear()
    geo.KMeans(2, metric=spy, order="latlon").fit(layer[["lat", "lon"]].to_numpy())
    assert seen == set(zip(layer.lat, layer.lon, strict=True))
    assert threads == {threading.get_ident()}


def test_the_search_finds_groups_that_only_the_function_sees():
    rng = np.random.default_rng(0)
    groups = np.arange(400) % 8
    rows = np.column_stack([groups + rng.normal(0, 0.05, 400), rng.normal(0, 30, 400)])
    n_pairs = []

    @geo.vectorized
    def mostly_across(a, b):
        n_pairs.append(len(a))
        return np.hypot(*((a - b) * [1, 1e-3]).T)

    model = geo.KMeans(8, metric=mostly_across).fit(rows)
    assert sum(n_pairs) < 2000 * len(rows)
    assert adjusted_rand_score(groups, model.labels_) == 1
    assert model.inertia_ == pytest.approx(geo.KMeans(8, metric="euclidean").fit(rows * [1, 1e-3]).inertia_)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)


def test_small_cases_reach_the_best_of_all_partitions():
    for seed in range(4):
        rows = np.random.default_rng(seed).normal(size=(8, 2))
        halves = [np.array([True, *sides]) for sides in product([True, False], repeat=7)][1:]
        least = min(sum(np.abs(p - np.median(p, axis=0)).sum() for p in (rows[h], rows[~h])) for h in halves)
        assert geo.KMedians(2, metric="manhattan").fit(rows).inertia_ == pytest.approx(least)


@pytest.mark.parametrize("name", CONTINUOUS_METRICS + DISCRETE_METRICS)
def test_scipy_names_work(name):
    rows = np.abs(ROWS[:, :3]) if name in CONTINUOUS_METRICS else 1.0 * (ROWS > -0.1)
    scales = {
        "seuclidean": {"V": rows.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(rows.T))},
    }
    model = geo.KMeans(2, metric=name, effort="none").fit(rows)
    table = cdist(rows, model.cluster_centers_, name, **scales.get(name, {}))
    np.testing.assert_allclose(model.transform(rows[:3]), table[:3], atol=1e-12)
    assert model.inertia_ == pytest.approx((table.min(axis=1) ** 2).sum())
    assert (np.diff(model.history_) <= 0).all()


def test_weights_and_fixed_centres_hold():
    weights = np.arange(41) % 4
    model = geo.KMedians(3, metric=city_block, fixed_centers=[[1, 1]])
    copies = clone(model).fit(ROWS[:, :2].repeat(weights, axis=0))
    assert model.fit(ROWS[:, :2], sample_weight=weights).inertia_ == pytest.approx(copies.inertia_)
    assert model.cluster_centers_[0].tolist() == [1, 1]


@pytest.mark.parametrize("estimator", [geo.KMedians, geo.KMedoids])
@pytest.mark.parametrize("metric", [lambda a, b: 1.0, lambda a, b: 5 + abs(a - b).sum()])
def test_a_distance_that_is_never_zero_still_fills_every_cluster(estimator, metric):
    model = estimator(3, metric=metric, init=np.zeros((3, 2)), effort="none").fit(ROWS[:9, :2])
    assert set(model.labels_) == {0, 1, 2}
    assert model.inertia_ == pytest.approx(
        sum(map(metric, ROWS[:9, :2], model.cluster_centers_[model.labels_]))
    )


def test_places_that_the_function_cannot_tell_apart_still_fill_every_cluster():
    rows = [(x, y) for x in (0, 1) for y in range(5)]
    model = geo.KMeans(3, metric=lambda a, b: abs(a[0] - b[0]), init=[(9, 9)] * 3, effort="none").fit(rows)
    assert (set(model.labels_), model.inertia_) == ({0, 1, 2}, 0)


@pytest.mark.parametrize("value", [np.nan, -1.0, np.inf, "far", None, [1, 2]])
def test_a_bad_distance_names_its_pair(value):
    def faulty(a, b):
        return value if (a[0], b[0]) == (3, 0) else abs(a - b).sum()

    with pytest.raises(geo.InputError, match=r"from \(3.0, 4.0\) to \(0.0, 1.0\) is"):
        geo.KMedians(1, metric=faulty, init=[(0, 1)]).fit([(0, 1), (2, 2), (3, 4)])


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("vincenty", "'geodesic'.*cityblock.*got 'vincenty'"),
        (np.eye(3), "got a value of type ndarray"),
        ("precomputed", "use KMedoids"),
        ("cosine", r"\(0.0, 0.0\).* is nan"),
        ("mahalanobis", "follow from one another"),
        (geo.vectorized(lambda a, b: np.abs(a - b).sum()), "one number for each pair"),
    ],
)
def test_bad_metrics_are_refused(metric, message):
    with pytest.raises(geo.InputError, match=message):
        geo.KMeans(2, metric=metric).fit([(0, 0), (1, 1), (3, 3)])


@pytest.mark.parametrize("metric", [city_block, geo.vectorized(np.hypot)])
def test_a_vectorized_function_can_be_pickled(metric):
    restored = pickle.loads(pickle.dumps(clone(geo.KMeans(metric=metric)))).metric
    assert isinstance(restored, geo.vectorized)
    assert restored.function is metric.function
