"""Fits that start from today's plan."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from support.command_line import succeed
from support.replanning import drifted, grid, least_moved, pieces

import geocluster as geo
from geocluster.errors import InputError


def moved(result, layer):
    return layer.sales[result.layer.cluster_name != layer.rep].sum() / layer.sales.sum()


@pytest.mark.parametrize("method", ["kmeans", "kmedians"])
@pytest.mark.parametrize("contiguous", [True, False, None])
def test_a_plan_that_meets_its_limits_comes_back_unchanged(method, contiguous):
    layer = grid().assign(code=lambda each: each.rep.map({"Ann": 7, "Bo": 30, "Cy": 2, "Di": 11}))
    for limits in ({}, {"balanced": True}, {"balanced": 0.4, "weight": "sales"}, {"max_size": 16}):
        result = geo.cluster(layer, current="code", method=method, contiguous=contiguous, **limits)
        assert result.labels.tolist() == layer.code.tolist()


def test_stray_pieces_stay_unless_one_piece_is_required():
    layer = grid(12)
    layer.loc[143, "rep"] = "Bo"
    options = {"current": "rep", "weight": "sales", "balanced": 0.05}
    assert geo.cluster(layer, **options).layer.cluster_name[143] == "Bo"
    assert geo.cluster(layer, contiguous=True, **options).centers.pieces.max() == 1
    assert moved(geo.cluster(layer, current="rep", contiguous=True), layer) == 2 / layer.sales.sum()


def test_numbers_and_names_are_kept_through_retiring_and_hiring(tmp_path):
    layer = grid()
    result = geo.cluster(layer, 5, current="rep", retire=["bo"], weight="sales", balanced=0.1)
    assert dict(zip(result.centers.cluster, result.names, strict=True)) == {
        0: "Ann",
        2: "Cy",
        3: "Di",
        4: "4",
        5: "5",
    }
    assert moved(result, layer) < 0.4
    result.save_bundle(path := tmp_path / "plan.gpkg")
    assert geo.load(path).labels.tolist() == result.labels.tolist()
    again = geo.cluster(layer, current=path, weight="sales", balanced=0.1)
    assert again.labels.tolist() == result.labels.tolist() and again.names == result.names


def test_with_no_limits_only_the_rows_that_must_change_do():
    layer = grid()
    shared = geo.cluster(layer, current="rep", retire="Di").layer
    assert (shared.cluster_name == shared.rep)[shared.rep != "Di"].all()
    assert {*shared.cluster_name[shared.rep == "Di"]} >= {"Bo", "Cy"}
    blanks = layer.rep.where(~layer.index.isin([9, 54]))
    assert moved(geo.cluster(layer, current=blanks), layer) == 0
    grown = geo.cluster(layer, 5, current="rep").layer
    assert (grown.cluster_name == grown.rep)[grown.cluster != 4].all() and (grown.cluster == 4).sum() >= 4


def test_a_result_is_matched_by_place_whatever_the_order_and_the_crs(caplog):
    layer = grid()
    earlier = geo.load(layer[:-1].sample(frac=1, random_state=0).to_crs(3857), "rep")
    assert geo.cluster(layer, current=earlier).layer.cluster_name.tolist() == layer.rep.tolist()
    assert "no row at the place of row 63" in caplog.text
    with pytest.raises(InputError, match="none of its clustered rows"):
        geo.cluster(layer.set_geometry(layer.translate(50)), current=earlier)


def test_spellings_of_one_name_are_one_cluster(caplog):
    layer = grid()
    result = geo.cluster(layer, current=layer.rep.where(layer.index != 0, " aNN"))
    assert result.names == ["Ann", "Bo", "Cy", "Di"] and "'aNN' as 'Ann'" in caplog.text


@pytest.mark.parametrize(
    "yes, no", [(True, False), (1, 0), ("Yes", "no"), ("x", None), ("TRUE", ""), ("ann", np.nan)]
)
def test_a_lock_is_read_however_it_is_typed(yes, no):
    layer = grid()
    is_key = (layer.rep == "Ann") & ((layer.x == 3) | (layer.y == 3)) & (layer.index != 3)
    layer["key"] = pd.Series([yes if each else no for each in is_key])
    result = geo.cluster(layer, current="rep", locked="key", weight="sales", balanced=0.25)
    assert (result.labels[is_key] == 0).all() and 0 < moved(result, layer) < 0.1


def test_homes_find_their_clusters_by_name_or_by_place():
    layer = grid()
    homes = gpd.GeoDataFrame(
        {"who": ["Di", "Ed", "Ann", "Bo", "Cy"]},
        geometry=gpd.points_from_xy([6.5, 0.5, 4.5, 1.5, 6.5], [6.5, 0.5, 1.5, 6.5, 1.5]),
        crs=4326,
    )
    result = geo.cluster(layer, current="rep", retire="Bo", fixed_centers=homes, balanced=0.1)
    assert result.layer.cluster_name[[54, 0, 33, 49]].tolist() == ["Di", "Ed", "Ann", "Cy"]
    assert result.n_clusters == 4 and result.labels[0] == 4
    unnamed = geo.cluster(layer, current="rep", fixed_centers=homes.geometry[[0, 3]], balanced=0.1)
    assert moved(unnamed, layer) == 0 and unnamed.centers.set_index("name").lon["Di"] == pytest.approx(6.5)


def test_each_group_keeps_its_clusters_and_adds_its_own():
    layer = grid().assign(side=lambda each: each.x // 4)
    result = geo.cluster(layer, 3, current="rep", by="side", weight="sales", balanced=0.1)
    assert result.layer.groupby("side").cluster.unique().map(set).tolist() == [{0, 1, 4}, {2, 3, 5}]
    with pytest.raises(InputError, match="no cluster may span groups"):
        geo.cluster(layer, current="rep", by=layer.x // 2)


@pytest.mark.parametrize("contiguous", [True, False])
def test_a_larger_cap_on_moving_buys_more_compact_clusters(contiguous):
    layer = grid(12).assign(rep=lambda each: (each.x // 3).map(dict(enumerate("ABCD"))), sales=1)
    options = {"current": "rep", "balanced": 0.1, "contiguous": contiguous}
    results = {cap: geo.cluster(layer, max_moved=cap, **options) for cap in (0, 0.3, 1)}
    assert all(moved(result, layer) <= cap for cap, result in results.items())
    objectives = [result.summary()["objective"] for result in results.values()]
    assert objectives[0] > objectives[1] >= objectives[2]


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_with_no_borders_the_least_moves_by_any_metric(metric):
    rng = np.random.default_rng(0)
    rows, weights, today = rng.random((60, 3)), rng.uniform(1, 5, 60), rng.choice(3, 60, p=[0.5, 0.3, 0.2])
    labels = geo.KMeans(None, metric=metric, current=today, balanced=0.05).fit_predict(
        rows, sample_weight=weights
    )
    assert weights[labels != today].sum() <= 1.1 * least_moved(weights, today, 0.05)


def test_even_loads_are_sought_though_the_heaviest_row_would_excuse_less():
    layer, borders = drifted(200, 4, 0, drift=0.1)
    layer.loc[0, "people"] = 0.15 * layer.people.sum()
    labels = geo.cluster(layer, current="plan", weight="people", balanced=True).labels
    loads = np.bincount(labels, layer.people)
    assert np.abs(loads / loads.mean() - 1).max() <= 0.0101 and pieces(borders, labels) == [1] * 4


def test_an_estimator_says_what_its_labels_stand_for():
    layer = grid()
    model = geo.KMedians(None, current="rep", retire="Bo", max_size=24).fit(layer)
    assert model.clusters_.tolist() == ["Ann", "Cy", "Di"] and np.bincount(model.labels_).max() <= 24
    table = pd.DataFrame(layer[["x", "y", "rep"]])
    assert geo.KMeans(None, metric="euclidean", current="rep").fit(table).n_features_in_ == 2


def test_the_command_line_takes_every_option(tmp_path):
    layer = grid().assign(key=lambda each: each.index == 27, pair=lambda each: each.index // 2, visits=1)
    layer.to_file(source := tmp_path / "in.gpkg")
    flags = "-k 4 --current rep --retire Di --locked key --together pair --max-moved 0.5 --weight sales"
    succeed(f"run {source} {flags} --balanced sales=0.2,visits=0.3 -o {tmp_path}/out.gpkg")
    found = gpd.read_file(tmp_path / "out.gpkg")
    assert {*found.cluster_name} == {"Ann", "Bo", "Cy", "4"} and found.cluster_name[27] == "Ann"
    assert found.groupby("pair").cluster.nunique().max() == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3}, "has 4 clusters, but k is 3"),
        ({"k": "auto"}, "can't be combined with a choice of k"),
        ({"max_radius": "500km"}, "can't be combined with max_radius"),
        ({"init": [(0, 0)] * 4, "k": 4}, "can't be combined with centres given as init"),
        ({"method": "kmedoids", "k": 4}, "doesn't take current"),
        ({"retire": "Ed"}, "no cluster 'Ed', only 'Ann'"),
        ({"retire": ["Ann", "Bo", "Cy", "Di"]}, "No cluster of current.* remains"),
        ({"max_moved": 10}, "a share from 0 to 1"),
        ({"current": "reps"}, "no column 'reps'"),
        ({"current": [0, 1]}, "a value for each of the 64 rows"),
        ({"current": [None] * 64}, "gives no row a cluster"),
        ({"current": None, "k": 4, "retire": "Ann"}, "retire.* needs current"),
        ({"current": None, "k": 4, "locked": [True] * 64}, "which needs current"),
        ({"current": None, "k": 4, "locked": [9] + [None] * 63}, "names cluster 9"),
        ({"balanced": {"sales": 5}}, "a share for each of some columns"),
        ({"balanced": {}}, "a share for each of some columns"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        geo.cluster(grid(), **{"current": "rep"} | options)


@pytest.mark.parametrize(("seed", "k", "west"), [(0, 3, 0), (1, 4, 178), (4, 3, 178), (5, 4, 0)])
def test_the_weight_moved_is_near_the_optimum_of_an_integer_program(seed, k, west):
    layer, borders = drifted(100, k, seed, west)
    labels = geo.cluster(layer, current="plan", weight="people", balanced=0.05, contiguous=True).labels
    weight = layer.people[labels != layer.plan].sum()
    least = least_moved(layer.people.to_numpy(), layer.plan.to_numpy(), 0.05, borders, enough=weight / 1.3)
    assert pieces(borders, labels) == [1] * k and least <= weight <= 1.3 * least


@pytest.mark.parametrize("given_as", [str, Path, geo.load])
@pytest.mark.parametrize("name", ["today.gpkg", "today.geojson"])
def test_a_plan_from_an_earlier_result_is_saved_and_loaded(tmp_path, name, given_as):
    layer, path = grid(), tmp_path / name
    today = geo.cluster(layer, 4)
    (today.save_bundle if path.suffix == ".gpkg" else today.save)(path)
    result = geo.cluster(layer, 5, current=given_as(path), weight="sales", balanced=0.1)
    result.save_bundle(tmp_path / "next.gpkg")
    loaded = geo.load(tmp_path / "next.gpkg")
    assert loaded.labels.tolist() == result.labels.tolist()
    assert loaded.summary()["moved"] == pytest.approx(result.summary()["moved"])
    assert str(tmp_path).encode() not in (tmp_path / "next.gpkg").read_bytes()
