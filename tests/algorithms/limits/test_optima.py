"""Fits with limits against linear programs, brute force and known answers."""

import itertools

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from support.contract import ORIGINS, WGS84, distance_table, scatter, step_to_mean_m
from support.limits import assert_limits_hold, least_cost

from geocluster import InputError, KMeans, KMedians

SEEDS = st.integers(0, 2**32)


@settings(max_examples=80)
@given(
    SEEDS,
    st.sampled_from(ORIGINS),
    st.sampled_from([30, 1e5, 5e6, 2e7]),
    st.sampled_from([KMeans, KMedians]),
    st.sampled_from(["balanced", "min", "max", "both"]),
    st.booleans(),
    st.booleans(),
)
def test_assignment_to_given_centres_is_the_linear_optimum(
    seed, origin, spread_m, estimator, kind, weighted, with_radius
):
    rng = np.random.default_rng(seed)
    n, k = rng.integers(20, 70), rng.integers(2, 13)
    lonlat, centers = scatter(rng, origin, spread_m, n), scatter(rng, origin, spread_m, k)
    lonlat[: n // 4] = lonlat[0]
    weights = rng.lognormal(size=n) if weighted and kind != "balanced" else np.ones(n)
    low, high = 0 if kind == "max" else int(n // k), int(n if kind == "min" else np.ceil(n / k))
    options = {"balanced": True} if kind == "balanced" else {"min_size": low, "max_size": high}
    lengths = distance_table(lonlat, centers)
    if with_radius:
        options["max_radius"] = np.quantile(lengths, 0.85) * (1 + 1e-7)
        lengths[lengths > options["max_radius"]] = np.inf
    optimum = least_cost(weights[:, None] * lengths**estimator.power, low, high)
    model = estimator(int(k), order="lonlat", fixed_centers=centers, contiguous=False, **options)
    if optimum is None:
        with pytest.raises(InputError, match="impossible"):
            model.fit(lonlat, sample_weight=weights)
    else:
        assert_limits_hold(model.fit(lonlat, sample_weight=weights), lonlat, weights)
        # A balanced fit also keeps each centre's nearest row with it, which may cost more.
        assert model.inertia_ >= optimum * (1 - 1e-8)
        assert kind == "balanced" or model.inertia_ == pytest.approx(optimum, rel=1e-8)


@pytest.mark.parametrize("origin", [(180, 0), (0, -90)])
def test_a_balanced_fit_ends_where_neither_labels_nor_centres_can_improve(origin):
    lonlat = scatter(np.random.default_rng(1), origin, 2e6, 200)
    model = KMeans(6, order="lonlat", balanced=True, tol=0).fit(lonlat)
    optimum = least_cost(distance_table(lonlat, model.cluster_centers_) ** 2, 33, 34)
    assert model.inertia_ == pytest.approx(optimum, rel=1e-8)
    for cluster, center in enumerate(model.cluster_centers_):
        members = lonlat[model.labels_ == cluster]
        assert step_to_mean_m(members, np.ones(len(members)), center) < 1e-3


@settings(max_examples=12)
@given(SEEDS)
def test_a_few_rows_are_shared_as_evenly_as_brute_force_can(seed):
    rng = np.random.default_rng(seed)
    n, k = int(rng.integers(5, 9)), int(rng.integers(2, 4))
    rows, weights = rng.random((n, 2)), rng.integers(1, 100, n).astype(float)
    choices = np.array(list(itertools.product(range(k), repeat=n)))
    loads = np.column_stack([(choices == cluster) @ weights for cluster in range(k)])
    model = KMeans(k, metric="euclidean", effort="none", balanced=True, contiguous=False)
    model.fit(rows, sample_weight=weights)
    assert np.ptp(np.bincount(model.labels_, weights)) == np.ptp(loads, axis=1).min()

    tightest = loads.max(axis=1).min()
    model.set_params(balanced=False, max_weight=tightest).fit(rows, sample_weight=weights)
    assert np.bincount(model.labels_, weights).max() == tightest
    with pytest.raises(InputError, match="impossible"):
        model.set_params(max_weight=tightest - 1).fit(rows, sample_weight=weights)


def test_small_whole_weights_balance_to_within_one():
    rng = np.random.default_rng(0)
    rows, weights = rng.random((1000, 2)), rng.integers(1, 6, 1000)
    labels = KMeans(7, metric="euclidean", balanced=True, contiguous=False).fit_predict(
        rows, sample_weight=weights
    )
    assert np.ptp(np.bincount(labels, weights)) <= 1


def test_even_loads_do_not_scatter_the_territories():
    rng = np.random.default_rng(0)
    rows, weights = rng.random((300, 2)), rng.uniform(1, 100, 300)
    model = KMeans(15, metric="euclidean", balanced=True, contiguous=False).fit(rows, sample_weight=weights)
    loads = np.bincount(model.labels_, weights)
    assert np.abs(loads / loads.mean() - 1).max() <= 0.005
    assert model.inertia_ < 1.3 * KMeans(15, metric="euclidean").fit(rows, sample_weight=weights).inertia_


def test_a_row_heavier_than_its_share_stands_alone_and_the_rest_are_even():
    rows, weights = np.random.default_rng(0).random((91, 2)), np.array([500] + [1] * 90)
    labels = KMeans(4, metric="euclidean", balanced=True).fit_predict(rows, sample_weight=weights)
    assert np.bincount(labels, weights).tolist() == [500, 30, 30, 30]


def test_capacity_alone_finds_the_least_k_even_when_clusters_are_many():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(600, 2)) ** 3, rng.integers(1, 30, 600)
    model = KMeans(None, metric="euclidean", max_weight=200).fit(rows, sample_weight=weights)
    assert len(model.cluster_centers_) == np.ceil(weights.sum() / 200)
    assert np.bincount(model.labels_, weights).max() <= 200


def test_rounding_in_a_sum_of_weights_costs_no_cluster():
    model = KMeans(None, metric="euclidean", max_weight=0.3).fit(np.arange(9)[:, None], sample_weight=0.1)
    assert np.bincount(model.labels_).tolist() == [3, 3, 3]


@settings(max_examples=12)
@given(SEEDS, st.sampled_from(ORIGINS), st.sampled_from([50, 1e5, 1e7]), st.sampled_from([0.03, 0.1, 0.3]))
def test_a_radius_needs_no_more_clusters_than_greedy_set_cover(seed, origin, spread_m, share):
    lonlat = scatter(np.random.default_rng(seed), origin, spread_m, 150)
    reaches, n_greedy = distance_table(lonlat, lonlat) <= share * spread_m, 0
    while reaches.size:
        reaches, n_greedy = reaches[:, ~reaches[reaches.sum(axis=1).argmax()]], n_greedy + 1
    model = KMeans(None, order="lonlat", max_radius=share * spread_m).fit(lonlat)
    assert_limits_hold(model, lonlat)
    assert len(model.cluster_centers_) <= n_greedy
    assert (model.labels_ == model.predict(lonlat)).all()


def test_one_centre_between_two_places_serves_both():
    lonlat = np.array([(179.8, 0), (-179.8, 0)])
    half_m = WGS84.inv(*lonlat.ravel())[2] / 2
    for radius_m, k in ((half_m + 0.01, 1), (half_m - 0.01, 2)):
        model = KMeans(None, order="lonlat", max_radius=radius_m).fit(lonlat, sample_weight=[9, 1])
        assert len(model.cluster_centers_) == k


def test_a_row_at_exactly_the_radius_is_within_it():
    rows = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    model = KMeans(None, metric="euclidean", max_radius=1).fit(rows, sample_weight=[1, 5, 1, 1, 1])
    assert model.cluster_centers_.tolist() == [[0, 0]]


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([KMeans, KMedians]), st.sampled_from([1.001, 1.05, 1.3]))
def test_a_centre_takes_the_best_place_that_the_radius_allows(seed, estimator, slack):
    rows = np.random.default_rng(seed).exponential(size=(40, 2))
    circle = shapely.minimum_bounding_circle(shapely.multipoints(rows))
    smallest = shapely.minimum_bounding_radius(shapely.multipoints(rows))
    best = minimize(
        lambda at: (cdist([at], rows) ** estimator.power).mean(),
        circle.centroid.coords[0],
        constraints={"type": "ineq", "fun": lambda at: slack * smallest - cdist([at], rows)[0]},
        tol=1e-12,
    )
    model = estimator(1, metric="euclidean", max_radius=slack * smallest).fit(rows)
    assert cdist(model.cluster_centers_, rows).max() <= slack * smallest
    assert model.inertia_ / 40 == pytest.approx(best.fun, rel=1e-6)
    with pytest.raises(InputError, match="impossible"):
        model.set_params(max_radius=0.999 * smallest).fit(rows)


@pytest.mark.parametrize("n_columns", [1, 3, 6])
def test_limits_hold_with_any_number_of_columns(n_columns):
    rows = np.random.default_rng(0).random((120, n_columns))
    model = KMeans(None, metric="euclidean", max_radius=0.2 * n_columns**0.5, max_size=25).fit(rows)
    assert np.linalg.norm(rows - model.cluster_centers_[model.labels_], axis=1).max() <= model.max_radius
    assert np.bincount(model.labels_).max() <= 25


@pytest.mark.parametrize("origin", [(180, 0), (0, 90)])
def test_a_dense_ring_among_sparse_rows_takes_fewer_sites_than_a_hexagonal_lattice(origin):
    rng = np.random.default_rng(0)
    azimuths, lengths_m = rng.uniform(0, 360, 12_000), np.sqrt(rng.uniform(2e4**2, 8e4**2, 12_000))
    # Twelve rows lie far from the ring and from each other, and need a site each.
    azimuths[:12], lengths_m[:12] = np.arange(0, 360, 30), 3e5
    lonlat = np.column_stack(WGS84.fwd(*np.tile(origin, (12_000, 1)).T, azimuths, lengths_m)[:2])
    model = KMeans(None, order="lonlat", max_radius=1e4).fit(lonlat)
    assert_limits_hold(model, lonlat)

    lattice = (np.indices((21, 21)).reshape(2, -1).T - 10) @ np.array([[3**0.5, 0], [3**0.5 / 2, 1.5]])
    flat = (lengths_m * [np.sin(np.radians(azimuths)), np.cos(np.radians(azimuths))]).T[12:] / 1e4
    n_lattice = min(len(set(KDTree(lattice + shift).query(flat)[1])) for shift in rng.random((20, 2)))
    assert len(model.cluster_centers_) <= 0.92 * n_lattice + 12


@pytest.mark.parametrize("metric", ["cityblock", "cosine", lambda a, b: abs(a - b).max()])
def test_sizes_are_met_at_the_linear_optimum_by_any_metric(metric):
    rows = np.random.default_rng(0).random((40, 2)) ** 2
    model = KMedians(4, metric=metric, balanced=True, contiguous=False).fit(rows)
    assert np.bincount(model.labels_).tolist() == [10] * 4
    assert model.inertia_ == pytest.approx(least_cost(cdist(rows, model.cluster_centers_, metric), 10, 10))


def test_loads_are_evened_by_any_metric():
    rng = np.random.default_rng(0)
    rows, weights = rng.random((150, 2)), rng.uniform(1, 9, 150)
    model = KMedians(4, metric="cityblock", balanced=True, contiguous=False).fit(rows, sample_weight=weights)
    assert np.abs(np.bincount(model.labels_, weights) / (weights.sum() / 4) - 1).max() <= 0.005
    assert model.inertia_ < 1.06 * KMedians(4, metric="cityblock").fit(rows, sample_weight=weights).inertia_
