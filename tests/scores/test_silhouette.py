import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.datasets import make_blobs
from support.contract import ORIGINS, distance_table, scatter, whole_globe

import geocluster as geo
from geocluster.algorithms.scores.silhouette import draw_sample

BLOBS, BLOB_LABELS = make_blobs(150, centers=3, cluster_std=0.5, random_state=0)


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
