import tracemalloc

import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import make_blobs
from support.contract import ORIGINS, distance_table, scatter, whole_globe

import geocluster as geo
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.scores import k_choice
from geocluster.algorithms.scores.silhouette import draw_sample
from geocluster.geometry.space import Space

BLOBS, BLOB_LABELS = make_blobs(150, centers=3, cluster_std=0.5, random_state=0)


def compare_k(method, rows, ks, weights=None):
    return k_choice.compare_k(method, Sample.read(method, rows, weights), ks)


@given(st.sampled_from(ORIGINS), st.sampled_from([1, 1e3, 1e6, 2e7]), st.integers(2, 9), st.integers(0, 999))
def test_silhouettes_match_those_from_a_pyproj_matrix(origin, spread_m, k, seed):
    rng = np.random.default_rng(seed)
    lonlat = scatter(rng, origin, spread_m, 30).repeat(rng.integers(1, 3, 30), axis=0)
    labels = np.minimum(rng.geometric(0.5, len(lonlat)), k)
    expected = metrics.silhouette_samples(distance_table(lonlat, lonlat), labels, metric="precomputed")
    np.testing.assert_allclose(geo.silhouette_samples(lonlat, labels, order="lonlat"), expected, atol=2e-5)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", lambda a, b: abs(a - b).max()])
def test_other_metrics_match_scikit_learn(metric):
    expected = metrics.silhouette_score(BLOBS, BLOB_LABELS, metric=metric)
    assert geo.silhouette_score(BLOBS, BLOB_LABELS, metric=metric) == pytest.approx(expected, abs=1e-9)


def test_an_asymmetric_matrix_is_read_by_rows():
    times = np.random.default_rng(0).uniform(1, 9, (600, 600)) * (1 - np.eye(600))
    labels = np.arange(600) % 4
    expected = metrics.silhouette_samples(times, labels, metric="precomputed")
    np.testing.assert_allclose(geo.silhouette_samples(times, labels, metric="precomputed"), expected)


def test_noise_and_rows_without_a_location_are_left_out():
    layer = geo.datasets.sixteen_points()
    expected = geo.silhouette_samples(layer[2:], layer.group[2:])
    labels = pd.Series(pd.factorize(layer.group)[0], dtype="Int64")
    labels[0], labels[1], layer.loc[1, "geometry"] = -1, None, None
    np.testing.assert_allclose(geo.silhouette_samples(layer, labels), [np.nan, np.nan, *expected])
    assert geo.silhouette_score(layer, labels) == pytest.approx(expected.mean())
    with pytest.raises(geo.InputError, match="row 1"):
        geo.silhouette_score(layer, layer.group)


def test_memory_is_linear_and_threads_change_nothing():
    lonlat = whole_globe(np.random.default_rng(0), 5000)
    labels = (lonlat[:, 0] // 60).astype(int) + 3
    threaded = geo.silhouette_samples(lonlat, labels, order="lonlat", n_jobs=2)
    tracemalloc.start()
    serial = geo.silhouette_samples(lonlat, labels, order="lonlat", n_jobs=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(serial, threaded)
    assert peak_bytes < 5000**2  # An eighth of the matrix.


def test_a_sampled_score_says_so(caplog):
    score = geo.silhouette_score(BLOBS, BLOB_LABELS, metric="euclidean", sample_size=90)
    assert score == pytest.approx(metrics.silhouette_score(BLOBS, BLOB_LABELS), abs=0.03)
    assert "sample of 90 rows" in caplog.text


def test_a_sample_keeps_heavy_rows_and_drops_weightless_ones():
    rows, weights = draw_sample(np.array([0] * 50 + [1] * 100 + [100.0]), 20, np.random.default_rng(0))
    assert rows.min() >= 50
    assert (rows[-1], weights.tolist()) == (150, [1] * 10 + [10])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0] * 150, "two or more"),
        ([-1] * 150, "two or more"),
        ([0, 1], "150 rows"),
        (BLOBS, "list of labels"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(geo.InputError, match=message):
        geo.silhouette_score(BLOBS, labels, metric="euclidean")


def test_three_blobs_give_three():
    choice = compare_k(geo.KMeans(metric="euclidean"), BLOBS, range(1, 9))
    assert (choice.best, choice.elbow, choice.sample_size) == (3, 3, None)
    assert choice.reason == "k = 3 has the highest mean silhouette (0.71). The elbow agrees."
    assert np.isnan(choice.silhouettes[0])
    for k in (3, 5):
        model = geo.KMeans(k, metric="euclidean").fit(BLOBS)
        assert choice.objectives[k - 1] == model.inertia_
        assert choice.silhouettes[k - 1] == pytest.approx(metrics.silhouette_score(BLOBS, model.labels_))
    expected = metrics.silhouette_samples(BLOBS, choice.silhouette_labels)
    np.testing.assert_allclose(choice.silhouette_values, expected)


@pytest.mark.parametrize("estimator", [geo.KMedians(), geo.KMedoids(effort="none")])
def test_k_past_the_distinct_places_is_skipped(estimator, caplog):
    layer = geo.datasets.sixteen_points()
    choice = compare_k(estimator, geopandas.GeoSeries([*layer.geometry], crs=4326), [3, 4, 5, 16, 17, 99])
    assert (choice.ks.tolist(), choice.best) == ([3, 4, 5, 16], 4)
    assert "Skipped k above 16" in caplog.text


def test_k_below_the_fixed_centres_is_skipped(caplog):
    choice = compare_k(geo.KMeans(metric="euclidean", fixed_centers=BLOBS[:3]), BLOBS, range(2, 5))
    assert choice.ks.tolist() == [3, 4]
    assert "Skipped k = 2" in caplog.text


def test_weights_count_whatever_their_unit():
    weights = np.random.default_rng(0).uniform(0.5, 9, 150) * (np.arange(150) > 9)
    small, large = (compare_k(geo.KMeans(metric="euclidean"), BLOBS, [3], weights * s) for s in (1e-3, 1e6))
    labels, weights, table = small.silhouette_labels, weights[10:], metrics.pairwise_distances(BLOBS[10:])
    expected = []
    for row, own in enumerate(labels):
        others = weights * (np.arange(140) != row)
        means = np.bincount(labels, others * table[row]) / np.bincount(labels, others)
        expected.append(1 - means[own] / np.delete(means, own).min())
    assert small.silhouettes[0] == pytest.approx(np.average(expected, weights=weights))
    assert large.silhouettes == pytest.approx(small.silhouettes)


def test_many_rows_are_sampled(monkeypatch):
    monkeypatch.setattr(Space, "all_pairs_rows", 60)
    choice = compare_k(geo.KMeans(metric="euclidean"), BLOBS, [2, 3])
    assert (choice.best, choice.sample_size, len(choice.silhouette_values)) == (3, 60, 60)
    assert "a sample of 60 rows" in choice.reason
    assert "largest k tried" in choice.reason


def test_a_method_with_no_objective_has_no_elbow():
    choice = compare_k(geo.SpectralClustering(metric="euclidean"), BLOBS, range(2, 6))
    assert (choice.best, choice.elbow) == (3, None)
    assert np.isnan(choice.objectives).all()


@pytest.mark.parametrize(
    ("ks", "options", "message"),
    [
        ([1], {}, "2 or more"),
        (5, {}, "such as range"),
        ([2, 2.5], {}, "whole number"),
        ([151], {}, "150 distinct places"),
        ([2, 3], {"effort": "huge"}, "effort"),
        ([2, 3], {"metric": "precomputed"}, "use KMedoids"),
    ],
)
def test_bad_comparisons_are_refused(ks, options, message):
    with pytest.raises(geo.InputError, match=message):
        compare_k(geo.KMeans(**{"metric": "euclidean", **options}), BLOBS, ks)
