from itertools import combinations, pairwise

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.contract import WGS84, distance_table, scatter

import geocluster as geo
from geocluster.algorithms.seeding import draw_seeds
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.neighbours.cells import Cells

both = pytest.mark.parametrize("estimator", [geo.KMeans, geo.KMedians])


def blobs(rng, n_columns):
    """Thirty-six blobs of unequal size on a jittered grid, turned into `n_columns` dimensions."""
    truth = np.array([(x, y) for x in range(6) for y in range(6)]) + rng.uniform(-0.15, 0.15, (36, 2))
    rows = truth.repeat(rng.integers(60, 200, 36), axis=0)
    rows += rng.normal(0, 0.09, rows.shape)
    turn = np.linalg.qr(rng.normal(size=(n_columns, 2)))[0].T
    return rows @ turn, truth @ turn


@both
@pytest.mark.parametrize("n_columns", [2, 6])
def test_every_blob_gets_a_centre_in_flat_space(estimator, n_columns):
    rows, truth = blobs(np.random.default_rng(0), n_columns)
    for state in range(5):
        centers = estimator(36, metric="euclidean", random_state=state).fit(rows).cluster_centers_
        assert np.linalg.norm(truth[:, None] - centers, axis=2).min(axis=1).max() < 0.1


@both
@pytest.mark.parametrize("origin", [(180, 0), (0, 90)])
def test_every_blob_gets_a_centre_on_the_globe(estimator, origin):
    def wrap(flat):
        east_m, north_m = (flat.T - 2.5) * 1e5
        lon, lat = np.full((len(flat), 2), origin).T
        polar = np.degrees(np.arctan2(east_m, north_m)), np.hypot(east_m, north_m)
        return np.column_stack(WGS84.fwd(lon, lat, *polar)[:2])

    rows, truth = map(wrap, blobs(np.random.default_rng(1), 2))
    for state in range(3):
        centers = estimator(36, order="lonlat", init="random", random_state=state).fit(rows).cluster_centers_
        assert distance_table(truth, centers).min(axis=1).max() < 1e4


@both
@given(seed=st.integers(0, 2**32))
@example(seed=656490)
@settings(max_examples=15)
def test_on_a_line_the_search_finds_the_brute_force_optimum(estimator, seed):
    values = np.sort(np.random.default_rng(seed).normal(size=14))

    def cost(run):
        return (
            ((run - run.mean()) ** 2).sum() if estimator is geo.KMeans else np.abs(run - np.median(run)).sum()
        )

    least = min(
        sum(cost(values[a:b]) for a, b in pairwise([0, *cuts, 14])) for cuts in combinations(range(1, 14), 3)
    )
    assert estimator(4, metric="euclidean").fit(values[:, None]).inertia_ == pytest.approx(least, rel=1e-9)


def test_the_default_beats_ten_restarts_of_scikit_learn():
    rows = np.random.default_rng(2).standard_t(3, size=(6000, 2))
    theirs = sklearn.cluster.KMeans(40, n_init=10, random_state=0).fit(rows).inertia_
    normal = geo.KMeans(40, metric="euclidean").fit(rows).inertia_
    assert geo.KMeans(40, metric="euclidean", effort="high").fit(rows).inertia_ <= normal < theirs


def test_small_jobs_beat_ten_restarts_of_scikit_learn_on_average():
    rng, ratios = np.random.default_rng(5), []
    for n_rows, k in [(500, 5), (1000, 12), (300, 20)] * 4:
        rows = rng.normal(size=(n_rows, 2)) + 3 * rng.normal(size=(9, 2))[rng.integers(9, size=n_rows)]
        theirs = sklearn.cluster.KMeans(k, n_init=10, random_state=0).fit(rows).inertia_
        ratios.append(geo.KMeans(k, metric="euclidean").fit(rows).inertia_ / theirs)
    assert np.mean(ratios) < 1 and max(ratios) < 1.02


@pytest.mark.parametrize("power", [0, 1, 2])
def test_seeds_are_drawn_by_weight_times_a_power_of_distance(power):
    space, rng = Ellipsoid(WGS84), np.random.default_rng(3)
    lonlat, weights = (
        np.array([(180.0, 0), (-180, 0), (-150, 0), (0, 90), (30, -10)]),
        np.array([9.0, 9, 5, 1, 2]),
    )
    points = space.embed(*lonlat.T)
    drawn = [draw_seeds(space, points, weights, points[:, :1], 2, power, rng)[3, 1] for _ in range(3000)]
    lengths = distance_table(lonlat, lonlat[:1])[:, 0]
    odds = weights * (lengths > 0) * lengths**power
    np.testing.assert_allclose([np.mean(drawn == lon) for lon in lonlat[:, 0]], odds / odds.sum(), atol=0.025)


@given(
    seed=st.integers(0, 2**32), n_cells=st.sampled_from([1, 7, 100, 10_000]), power=st.sampled_from([1, 2])
)
def test_cells_conserve_weight_mean_and_scatter(seed, n_cells, power):
    rng = np.random.default_rng(seed)
    points = Ellipsoid(WGS84).embed(*scatter(rng, (0, 90), 1e6, 500).repeat(3, axis=0).T)
    weights = rng.lognormal(size=1500)
    cells = Cells(points.copy(), weights.copy(), 3)
    cells.grow(n_cells, power)
    assert (cells.points == points[:, cells.order]).all()
    assert min(n_cells, 500) <= len(cells) <= 500
    mean = np.average(points[:3], axis=1, weights=weights)[:, None]
    between = cells.weights @ ((cells.means - mean) ** 2).sum(axis=0)
    assert cells.weights.sum() == pytest.approx(weights.sum())
    assert between + cells.scatter.sum() == pytest.approx(weights @ ((points[:3] - mean) ** 2).sum(axis=0))
