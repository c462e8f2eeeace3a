import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster
from support.contract import WGS84, awkward_jobs, distance_table, scatter, step_to_mean_m, whole_globe

import geocluster as geo
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.scores.k_choice import compare_k
from geocluster.geometry.attributes.product import ProductSpace
from geocluster.methods import METHODS


def prepare(rows, scores, k, share, weights=None, name="kmeans", **options):
    method = METHODS[name](k, **({} if "metric" in options else {"order": "lonlat"}), **options)
    plain = Sample.read(method, rows, weights)
    space = ProductSpace.fit(plain.space, plain.points, scores, plain.weights, share)
    return method, Sample.of(method, space, space.join(plain.points, scores), weights)


def true_table(space, lonlat, scores, centers):
    rows = space.coordinates(centers)
    apart, unlike = distance_table(lonlat, rows[:, :2]), cdist(scores.T, rows[:, 2:])
    return np.hypot(space.place_scale * apart, space.score_scale * unlike)


def assert_nearest(fit, lonlat, scores, weights, power):
    table = true_table(fit.space, lonlat, scores, fit.centers)
    own = table[np.arange(len(table)), fit.labels]
    assert (own <= table.min(axis=1) + 1e-6).all() and len(set(fit.labels)) == fit.n_clusters
    assert fit.descent.objective == pytest.approx(weights @ own**power, rel=1e-8, abs=1e-7 * weights.sum())


def assert_means(fit, lonlat, scores, weights):
    for number, center in enumerate(fit.space.coordinates(fit.centers)):
        own = fit.labels == number
        assert step_to_mean_m(lonlat[own], weights[own], center[:2]) < 1e-3
        np.testing.assert_allclose(center[2:], np.average(scores[:, own], 1, weights[own]), atol=1e-8)


@pytest.mark.parametrize("name", ["kmeans", "kmedians"])
@settings(max_examples=60)
@given(awkward_jobs(), st.sampled_from([0, 0.1, 0.5, 1]), st.sampled_from([1, 2, 5]), st.booleans())
def test_the_accuracy_contract(name, job, share, n_scores, is_discrete):
    lonlat, weights, k = job
    scores = np.random.default_rng(len(lonlat)).normal(size=(n_scores, len(lonlat)))
    scores = np.sign(scores) if is_discrete else scores
    method, sample = prepare(lonlat, scores, k, share, weights, name, tol=0)
    fit = estimate(method, sample)
    assert_nearest(fit, lonlat, scores, weights, method.power)
    if name == "kmeans":
        assert_means(fit, lonlat, scores, weights)


def test_the_contract_on_enough_rows_for_every_fast_path_and_any_number_of_threads():
    rng = np.random.default_rng(0)
    lonlat, scores = scatter(rng, (180, 50), 6e6, 40_000), rng.normal(size=(3, 40_000))
    one, two = (estimate(*prepare(lonlat, scores, 6, 0.5, tol=0, n_jobs=n)) for n in (1, 2))
    assert np.array_equal(one.centers, two.centers)
    assert_nearest(one, lonlat, scores, np.ones(40_000), 2)
    assert_means(one, lonlat, scores, np.ones(40_000))


@pytest.mark.parametrize("length_m", [10, 1e5, 5e6, 1.9e7])
def test_a_lead_of_ten_micrometres_decides(length_m):
    space = ProductSpace(
        Sample.read(METHODS["kmeans"](order="lonlat"), [(0, 0)]).space, 1, 1.0, 0.1 * length_m
    )
    for winner in range(4):
        lengths = np.where(np.arange(4) == winner, length_m - 1e-5, length_m)
        scores = np.array([0.0, 1, -2, 3])
        apart = np.sqrt(lengths**2 - (space.score_scale * scores) ** 2)
        lon, lat, _ = WGS84.fwd(np.full(4, 170.0), np.full(4, 30.0), np.array([0.0, 90, 200, 300]), apart)
        point = space.embed(np.array([170.0]), np.array([30.0]), np.zeros(1))
        assert space.nearest(point, space.embed(lon, lat, scores)).tolist() == [winner]


def test_the_objective_weighs_each_part_by_its_own_total():
    rng = np.random.default_rng(1)
    lonlat, scores = whole_globe(rng, 300), 7 * rng.normal(size=(2, 300))
    fit = estimate(*prepare(lonlat, scores, 5, 0.3))
    rows, place_total = (
        fit.space.coordinates(fit.centers)[fit.labels],
        geo.KMeans(1, order="lonlat").fit(lonlat).inertia_,
    )
    place = (WGS84.inv(*lonlat.T, *rows[:, :2].T)[2] ** 2).sum() / place_total
    attributes = ((scores.T - rows[:, 2:]) ** 2).sum() / (300 * scores.var(axis=1).sum())
    assert fit.descent.objective / place_total == pytest.approx(0.7 * place + 0.3 * attributes, rel=1e-9)


def test_the_two_ends_are_plain_k_means():
    rng = np.random.default_rng(2)
    lonlat, scores = scatter(rng, (0, 90), 2e6, 800), rng.normal(size=(4, 800))
    plain = geo.KMeans(8, order="lonlat").fit(lonlat).inertia_
    assert estimate(*prepare(lonlat, scores, 8, 0)).descent.objective <= 1.001 * plain
    fit, peer = (
        estimate(*prepare(lonlat, scores, 8, 1)),
        cluster.KMeans(8, n_init=10, random_state=0).fit(scores.T),
    )
    assert fit.descent.objective / fit.space.score_scale**2 <= peer.inertia_


def test_rows_at_one_place_are_clustered_by_their_attributes():
    fit = estimate(*prepare([(10, 50)] * 5, np.array([[0.0, 0.1, 0.2, 5, 5.1]]), 2, 0.5))
    assert fit.labels.tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_allclose(fit.space.coordinates(fit.centers), [(10, 50, 0.1), (10, 50, 5.05)])


def test_a_whole_weight_acts_as_copies_in_any_row_order():
    rng = np.random.default_rng(3)
    lonlat, scores, copies = (
        scatter(rng, (180, 0), 1e6, 4000),
        rng.normal(size=(3, 4000)),
        rng.integers(1, 4, 4000),
    )
    rows = rng.permutation(np.arange(4000).repeat(copies))
    weighted, repeated = (
        estimate(*prepare(lonlat, scores, 7, 0.5, copies)),
        estimate(*prepare(lonlat[rows], scores[:, rows], 7, 0.5)),
    )
    assert np.array_equal(weighted.labels[rows], repeated.labels)


@pytest.mark.parametrize(
    "options",
    [
        {"name": "kmedoids"},
        {"name": "fuzzy"},
        {"max_size": 35},
        {"metric": "euclidean"},
        {"effort": "none", "n_init": 9},
    ],
)
def test_every_method_finds_groups_that_need_both_place_and_attributes(options):
    rng, truth = np.random.default_rng(4), np.arange(120) % 4
    lonlat = np.column_stack([170 + 20 * (truth % 2), np.zeros(120)]) + rng.normal(size=(120, 2))
    labels = estimate(*prepare(lonlat, truth // 2 + rng.normal(0, 0.05, (2, 120)), 4, 0.5, **options)).labels
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 4


def test_k_is_chosen_by_place_and_attributes():
    rng, truth = np.random.default_rng(4), np.arange(120) % 4
    lonlat = np.column_stack([170 + 20 * (truth % 2), np.zeros(120)]) + rng.normal(size=(120, 2))
    assert (
        compare_k(*prepare(lonlat, truth // 2 + rng.normal(0, 0.05, (1, 120)), 2, 0.5), range(2, 7)).best == 4
    )


@pytest.mark.parametrize("share", [-0.1, 50, np.nan, "half", True])
def test_a_bad_share_is_named(share):
    with pytest.raises(geo.InputError, match="attribute_share="):
        prepare([(0, 0), (1, 1)], np.array([[0.0, 1]]), 1, share)
