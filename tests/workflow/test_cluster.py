"""`cluster()`: what goes in comes back whole, and its numbers are pyproj's."""

import json
import pickle

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import DATA, WGS84, metres_to_centers, shops

import geocluster as geo
from geocluster.errors import InputError

METHODS = {
    "kmeans": {"k": 3},
    "kmedians": {"k": 3},
    "kmedoids": {"k": 3},
    "fuzzy": {"k": 3},
    "spectral": {"k": 3},
    "dbscan": {"eps": "60km"},
    "hdbscan": {"min_cluster_size": 7},
}
TRUTH = np.repeat([0, 1, 2], [12, 10, 8])


def as_geo(table):
    return geopandas.GeoDataFrame(table, geometry=geopandas.points_from_xy(table.lon, table.lat, crs=4326))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("order", [None, "latlon"])
def test_every_method_finds_the_towns_around_a_row_with_no_location(method, order):
    table = shops()
    table.loc[4, "lat"] = np.nan
    result = geo.cluster(table, method=method, order=order, **METHODS[method])
    located = np.arange(30) != 4
    assert result.labels.tolist() == np.where(located, TRUTH, -1).tolist()
    assert result.layer.cluster.isna().tolist() == (~located).tolist()
    expected_m = metres_to_centers(table, result.centers)[np.arange(30), TRUTH]
    np.testing.assert_allclose(result.layer.dist_m, expected_m, atol=1e-3)
    assert result.centers.n.tolist() == [11, 10, 8]
    assert result.assign(table).cluster.equals(result.layer.cluster)
    json.dumps(result.summary(), allow_nan=False)


@given(st.integers(0, 10**6), st.sampled_from([1.0, 1e3, 1e6, 2e7]), st.sampled_from([-90, 0, 62, 90]))
def test_distances_and_the_table_agree_with_pyproj(seed, reach_m, latitude):
    rng = np.random.default_rng(seed)
    n = 40
    lon, lat, _ = WGS84.fwd([180] * n, [latitude] * n, rng.uniform(0, 360, n), rng.uniform(0, reach_m, n))
    table = pd.DataFrame({"lat": lat, "lon": lon, "w": rng.integers(1, 5, n)})
    result = geo.cluster(table, k=3, weight="w", effort="none")
    lengths_m = metres_to_centers(table, result.centers)
    np.testing.assert_allclose(result.layer.dist_m, lengths_m.min(axis=1), atol=1e-3, rtol=0)
    groups = result.layer.assign(moment=table.w * lengths_m.min(axis=1)).groupby("cluster")
    np.testing.assert_allclose(result.centers.weight, groups.w.sum())
    np.testing.assert_allclose(result.centers.mean_m, groups.moment.sum() / groups.w.sum(), atol=1e-3)
    np.testing.assert_allclose(result.centers.max_m, groups.dist_m.max())


@pytest.mark.parametrize("k", [1, 12])
def test_distances_hold_to_a_millimetre_on_a_large_layer_in_no_spatial_order(k):
    result = geo.cluster(DATA / "world_cities.shp", k=k)
    points, centers = result.layer.geometry, result.centers.iloc[result.labels]
    expected_m = WGS84.inv(points.x, points.y, centers.lon, centers.lat)[2]
    np.testing.assert_allclose(result.layer.dist_m, expected_m, atol=1e-3, rtol=0)


def test_the_layer_keeps_its_index_columns_and_crs():
    layer = as_geo(shops()[12:22]).to_crs(25832).set_index(pd.Index(list("jihgfedcba"), name="code"))
    before = layer.copy()
    result = geo.cluster(layer, k=2)
    assert layer.equals(before)
    assert result.layer.drop(columns=["cluster", "dist_m"]).equals(before)
    assert result.layer.crs == layer.crs
    assert list(result.centers) == ["cluster", "n", "weight", "mean_m", "max_m", "lat", "lon", "geometry"]
    assert result.centers.crs == 4326


def test_the_model_gives_centres_in_the_users_order():
    result = geo.cluster(shops()[["lat", "lon"]].to_numpy(), k=3, order="latlon")
    np.testing.assert_allclose(result.model.cluster_centers_, result.centers[["lat", "lon"]])
    assert result.assign([(60, 11)]).cluster.tolist() == [1]


def test_users_own_columns_are_kept_in_any_letter_case(caplog):
    table = shops().assign(Cluster="mine", DIST_M=-1, membership="gold")
    result = geo.cluster(table, k=3, method="fuzzy")
    assert result.layer[list(table)].equals(table)
    assert list(result.layer)[-3:] == ["cluster_1", "dist_m_1", "membersh_1"]
    assert result.column == "cluster_1"
    assert "'cluster_1'" in caplog.text
    np.testing.assert_allclose(result.layer.membersh_1, result.model.membership_.max(axis=1))
    assert geo.cluster(table, k=3, column="zone").layer.zone.tolist() == TRUTH.tolist()


@pytest.mark.parametrize("dtype", ["float64", "Int64", "object"])
@pytest.mark.parametrize("by_name", [True, False])
def test_weights_are_checked_by_input_position_and_only_where_there_is_a_location(dtype, by_name):
    table = shops().astype({"sales": dtype})
    table.loc[2, ["lat", "sales"]] = np.nan
    result = geo.cluster(table, k=3, weight="sales" if by_name else table.sales)
    assert result.centers.weight.sum() == table.sales.sum()
    table.loc[20, "sales"] = -5
    with pytest.raises(InputError, match=r"negative in row 20 "):
        geo.cluster(table, k=3, weight="sales" if by_name else table.sales)


@pytest.mark.parametrize("by", [None, "town"])
def test_an_estimators_error_names_rows_by_input_position(by):
    table = shops()
    table.loc[:2, "lat"] = np.nan
    table.loc[[15, 17], "sales"] = 1000
    with pytest.raises(InputError, match=r"\(15, 17; counting"):
        geo.cluster(table, weight="sales", max_weight=500, by=by)


def test_a_medoid_is_named_by_its_input_row():
    table = shops()
    table.loc[:2, "lat"] = np.nan
    centers = geo.cluster(table, k=3, method="kmedoids").centers
    np.testing.assert_allclose(table.loc[centers.row, ["lat", "lon"]], centers[["lat", "lon"]])


@pytest.mark.parametrize("form", ["array", "table", "projected layer", "file"])
def test_fixed_centres_come_in_any_form(form, tmp_path):
    sites = pd.DataFrame({"lat": [60.0, -17.5], "lon": [11.0, -179.0]})
    as_geo(sites).to_crs(3857).to_file(tmp_path / "sites.gpkg")
    forms = {"array": sites.to_numpy(), "table": sites, "projected layer": as_geo(sites).to_crs(3857)}
    result = geo.cluster(shops(), k=3, order="latlon", fixed_centers=forms.get(form, tmp_path / "sites.gpkg"))
    np.testing.assert_allclose(result.centers[["lat", "lon"]][:2], sites)
    assert result.centers.n.tolist() == [10, 12, 8]


def test_fixed_centres_alone_set_k_and_may_be_empty():
    sites = geopandas.GeoSeries([shapely.Point(11, 60), shapely.Point(-100, 40)], crs=4326)
    centers = geo.cluster(shops()[12:22], fixed_centers=sites).centers
    assert centers.n.tolist() == [10, 0]
    assert centers.max_m.isna().tolist() == [False, True]


def test_bare_fixed_centres_need_an_order():
    with pytest.raises(InputError, match=r"fixed_centers.*order="):
        geo.cluster(shops(), k=3, fixed_centers=[(60, 11)])


def test_a_radius_sets_k():
    result = geo.cluster(shops(), max_radius="40km")
    assert result.n_clusters == 3
    assert result.layer.dist_m.max() <= 40_000


@pytest.mark.parametrize("method", ["kmeans", "spectral"])
def test_auto_finds_k(method):
    assert geo.cluster(shops(), k="auto", method=method).labels.tolist() == TRUTH.tolist()


def test_all_noise_still_saves_and_draws(tmp_path):
    result = geo.cluster(shops(), method="dbscan", eps="1m")
    assert (result.layer.cluster == -1).all()
    assert result.layer.dist_m.isna().all()
    assert len(result.centers) == len(result.hulls()) == len(result.territories()) == 0
    result.save(tmp_path / "noise.gpkg")
    assert (geopandas.read_file(tmp_path / "noise.gpkg").cluster == -1).all()
    assert "<img" in result._repr_html_()
    assert (result.assign(shops()).cluster == -1).all()


def test_hulls_hold_whole_polygons_and_territories_are_clipped_to_a_file(tmp_path):
    squares = geopandas.GeoSeries([shapely.box(x, 0, x + 1, 1) for x in (0, 2, 20, 22)], crs=4326)
    result = geo.cluster(squares, k=2)
    hulls = result.hulls().geometry.to_numpy()[result.labels]
    assert shapely.covers(shapely.buffer(hulls, 1e-3), squares.to_numpy()).all()
    squares.to_file(tmp_path / "clip.gpkg")
    assert shapely.area(result.territories(tmp_path / "clip.gpkg").geometry).tolist() == pytest.approx([2, 2])


def test_a_result_survives_pickle():
    result = pickle.loads(pickle.dumps(geo.cluster(shops(), k=3)))
    assert result.layer.cluster.tolist() == TRUTH.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs k"),
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"k": 31}, "30 distinct"),
        ({"k": 3, "method": "ward"}, "kmedoids"),
        ({"k": 3, "eps": 5}, r"'kmeans' doesn't take eps.*dbscan"),
        ({"k": 3, "max_raduis": 5}, "Did you mean max_radius"),
        ({"k": 3, "method": "dbscan", "eps": 5}, "takes no k"),
        ({"n_clusters": 3}, "as k"),
        ({"k": 3, "weight": "profit"}, "no column 'profit'"),
        ({"k": 3, "weight": [1, 2]}, "each of 30 rows"),
        ({"k": 3, "column": " "}, "column="),
        ({"k": 3, "matrix": np.zeros((30, 30))}, "kmedoids, dbscan, hdbscan"),
        ({"k": 3, "method": "kmedoids", "metric": np.zeros((30, 30))}, "matrix="),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        geo.cluster(shops(), **options)
