import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.contract import distance_table, scatter, whole_globe

import geocluster as geo

both = pytest.mark.parametrize("estimator", [geo.KMeans, geo.KMedians])
LONLAT = scatter(np.random.default_rng(0), (180, 65), 2e6, 200)


@parametrize_with_checks([geo.KMeans(3, metric="euclidean"), geo.KMedians(3, metric="euclidean")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@both
def test_clone_pickle_and_pipeline(estimator):
    model = estimator(4, order="lonlat").fit(LONLAT)
    assert (clone(model).fit_predict(LONLAT) == model.labels_).all()
    assert (pickle.loads(pickle.dumps(model)).predict(LONLAT) == model.labels_).all()
    pipeline = make_pipeline(FunctionTransformer(np.fliplr), estimator(4, order="latlon")).fit(LONLAT)
    assert (pipeline.predict(LONLAT) == model.labels_).all()
    assert (pipeline[-1].cluster_centers_ == model.cluster_centers_[:, ::-1]).all()


@both
@pytest.mark.parametrize("k", [4, 400])
def test_predict_transform_and_score_agree_with_pyproj(estimator, k):
    rng = np.random.default_rng(1)
    model = estimator(k, order="lonlat", effort="none").fit(scatter(rng, (180, 65), 2e6, 600))
    others, weights = whole_globe(rng, 350), rng.random(350)
    table = distance_table(others, model.cluster_centers_)
    assert (model.predict(others) == table.argmin(axis=1)).all()
    np.testing.assert_allclose(model.transform(others), table, atol=1e-6)
    expected = -weights @ table.min(axis=1) ** model.power
    assert model.score(others, sample_weight=weights) == pytest.approx(expected, rel=1e-9)


def test_tables_and_geo_objects_need_no_order():
    expected = geo.KMeans(3, order="lonlat").fit(LONLAT)
    layer = gpd.GeoSeries.from_xy(*LONLAT.T, crs=4326)
    for data in (pd.DataFrame({"Latitude": LONLAT[:, 1], "lng": LONLAT[:, 0]}), layer, layer.to_crs(3413)):
        model = geo.KMeans(3).fit(data)
        assert (model.labels_ == expected.labels_).all()
        assert np.diag(distance_table(model.cluster_centers_, expected.cluster_centers_)).max() < 1e-3


def test_euclidean_kmeans_matches_scikit_learn():
    rows, _ = make_blobs(150, centers=3, cluster_std=0.5, random_state=0)
    ours, theirs = geo.KMeans(3, metric="euclidean").fit(rows), sklearn.cluster.KMeans(3, n_init=10).fit(rows)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)


@pytest.mark.parametrize("n_columns", [1, 2, 7])
def test_the_textbook_iteration_follows_scikit_learns(n_columns):
    rows = np.random.default_rng(2).normal(size=(500, n_columns))
    ours = geo.KMeans(6, metric="euclidean", init=rows[:6], effort="none", tol=0).fit(rows)
    theirs = sklearn.cluster.KMeans(6, init=rows[:6], n_init=1, tol=0).fit(rows)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)


def test_fit_leaves_its_input_alone():
    lonlat, weights = LONLAT.copy(), np.arange(1.0, 201)
    for metric in ("geodesic", "euclidean"):
        geo.KMeans(3, metric=metric, order="lonlat").fit(lonlat, sample_weight=weights)
    assert (lonlat == LONLAT).all()
    assert (weights == np.arange(1.0, 201)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "at least 1; got 0"),
        ({"n_clusters": 2.5}, "whole number"),
        ({"n_clusters": 201}, "200 distinct places"),
        ({"n_clusters": 10**12}, "200 distinct places"),
        ({"order": None}, "latlon.*lonlat|lonlat.*latlon"),
        ({"order": "latlon"}, "swapped"),
        ({"effort": "max"}, "effort.*'none', 'normal', 'high'"),
        ({"init": "best"}, "init"),
        ({"init": [(0, 0)]}, "has 1 centres, but 3"),
        ({"init": [(0, 0), (1, 1), (2, 99)]}, "In init"),
        ({"n_init": 0}, "n_init"),
        ({"max_iter": 0}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
        ({"ellipsoid": "flat"}, "ellipsoid.*WGS84"),
        ({"metric": "crow"}, "metric"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(geo.InputError, match=message):
        geo.KMeans(**{"n_clusters": 3, "order": "lonlat", **options}).fit(LONLAT)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -99, 1], "negative in row 1"),
        ([np.nan, 1, np.inf], r"missing or infinite in 2 rows \(0, 2"),
        ([1, 1, None], "missing or infinite in row 2"),
        (pd.Series([1, None, 1], dtype="Int64"), "missing or infinite in row 1"),
        ([0, 0, 0], "Every weight is zero"),
        ([1, 1], "each of 3 rows"),
        (["a", "b", "c"], "must be numbers"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(geo.InputError, match=message):
        geo.KMeans(1, order="lonlat").fit(LONLAT[:3], sample_weight=weights)


@pytest.mark.parametrize("metric", ["geodesic", "euclidean"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_missing_coordinates_are_named(metric, value):
    with pytest.raises(geo.InputError, match="row 1 "):
        geo.KMeans(1, metric=metric, order="lonlat").fit([(0, 0), (1, value), (2, 2)])
