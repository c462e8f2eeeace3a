"""Edits, bundles, `assign`, and what a result shares."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from pandas.testing import assert_frame_equal
from support.command_line import WGS84, metres_to_centers, shops
from support.extracts import write_extract

import geocluster as geo

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
SYDNEY = pd.DataFrame({"lat": [-33.9], "lon": [151.2]})


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reloaded(result):
    result.save_bundle("plan.gpkg")
    return geo.load("plan.gpkg")


def change_layer(name, change):
    change(pyogrio.read_dataframe("plan.gpkg", layer=name)).to_file("plan.gpkg", layer=name)


def squares(corners, **columns):
    boxes = [shapely.box(x / 100, y / 100, (x + 1) / 100, (y + 1) / 100) for x, y in corners]
    return gpd.GeoDataFrame(columns, geometry=boxes, crs=4326)


def events(seed, n=150):
    rng = np.random.default_rng(seed)
    places = rng.normal(0, 0.01, (n, 2)) + rng.choice([0, 0.05, 0.2], (n, 1)) + (10, 50)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 200, n), "h")
    return pd.DataFrame({"lon": places[:, 0], "lat": places[:, 1], "when": when})


@pytest.mark.parametrize("layer", ["territories", "centers", "hulls"])
def test_a_column_added_to_a_bundle_is_kept_for_the_clusters_that_remain(layer):
    geo.cluster(shops(), 3, stats={"sales": np.ptp}).save_bundle("plan.gpkg")
    change_layer(layer, lambda frame: frame.assign(rep=["Ann", "Bo", None], cars=[4, 5, 6], Name="x")[::-1])
    change_layer("clusters", lambda frame: frame.assign(cluster=frame.cluster.replace({0: 7})))
    for source, target in (("plan.gpkg", "plan.gpkg"), ("plan.gpkg", "copy.gpkg")):
        geo.load(source).rename(list("abc")).save_bundle(target)
    found = pyogrio.read_dataframe("copy.gpkg", layer=layer).set_index("cluster")
    assert (found.rep.dropna().to_dict(), found.cars.dropna().to_dict()) == ({1: "Bo"}, {1: 5, 2: 6})
    assert "sales_ptp" not in found
    assert found.Name_1.dropna().tolist() == ["x", "x"]
    info = pyogrio.read_info("copy.gpkg", layer=layer)
    assert dict(zip(info["fields"], info["dtypes"], strict=True))["cars"] == "int64"


def test_a_result_follows_its_layer_everywhere():
    result = geo.cluster(shops(), 3, weight="sales", names=list("abc"), stats={"sales": "sum"})
    before = result.centers
    result.layer.loc[[0, 1], "cluster"] = target = int(result.labels[-1])
    loaded = geo.load(result)
    assert result.labels.tolist() == result.layer.cluster.tolist() == result.scene.labels.tolist()
    assert result.centers.n[target] == before.n[target] + 2
    assert result.centers.sales_sum.tolist() == result.layer.groupby("cluster").sales.sum().tolist()
    assert result.hulls().geometry[target].buffer(1e-6).contains(result.layer.geometry[0])
    assert (result.summary(), repr(result)) == (loaded.summary(), repr(loaded))
    assert result.assign(shops()[:1]).cluster.tolist() == [target]
    result.save("out.csv")
    saved = pd.read_csv("out.csv")
    assert saved.cluster_name.tolist() == ["abc"[label] for label in saved.cluster]
    lengths_m = metres_to_centers(shops(), result.centers)[saved.index, saved.cluster]
    np.testing.assert_allclose(saved.dist_m, lengths_m, atol=1e-3)
    result.layer.loc[[0, 1], "cluster"] = result.labels[2]
    assert_frame_equal(result.centers, before)


TIDYING = {
    "sorted": lambda layer: layer.sort_values("sales").reset_index(drop=True),
    "projected": lambda layer: layer.to_crs(4087),
    "rounded": lambda layer: layer.round({"dist": 0, "dist_m": 0}),
    "no weights": lambda layer: layer.drop(columns=["sales", "dist_m"]),
    "no geometry": lambda layer: layer.drop(columns="geometry"),
    "plain frame": lambda layer: pd.DataFrame(layer.set_index(layer.index + 100)),
    "from 1": lambda layer: layer.assign(cluster=layer.cluster + 1),
}


@pytest.mark.parametrize("tidying", TIDYING)
def test_tidying_the_layer_is_no_edit(tidying, caplog):
    costs = 1.3 * metres_to_centers(shops(), shops()[::4])
    options = {"candidates": shops()[::4], "matrix": costs, "weight": "sales", "names": list("abc")}
    result = geo.cluster(shops(), 3, method="sites", **options)
    gains, result.layer = result.gains(), (tidied := TIDYING[tidying](result.layer))
    for each in (result, geo.load(result)):
        each.save("out.csv")
        ours = [name for name in ("sales", "cluster", "dist", "dist_m", "cluster_name") if name in tidied]
        assert_frame_equal(
            pd.read_csv("out.csv").filter(ours), tidied[ours].reset_index(drop=True), check_dtype=False
        )
        assert ("sales" in pd.read_csv("out.csv")) == ("sales" in tidied)
        assert (each.names, each.summary()["gap"]) == (list("abc"), 0)
    assert_frame_equal(result.gains(), gains)
    assert "edit" not in caplog.text


def test_renumbering_and_an_edit_together_keep_the_names_with_their_rows():
    result = geo.cluster(shops(), 3, names="town")
    result.layer["cluster"] += 1
    result.layer.loc[29, "cluster"] = 1
    result.save("out.csv")
    assert pd.read_csv("out.csv").cluster_name.tolist() == [*shops().town[:29], "Suva"]


@pytest.mark.parametrize("keyword", ["weight", "time"])
def test_an_edited_result_of_weights_or_times_given_as_values_makes_a_bundle(keyword):
    table = pd.DataFrame({"lat": [1, 1.01, 1.02, 5, 5.01, 5.02], "lon": 3.0})
    days = {"method": "dbscan", "eps": "5km", "min_samples": 2, "eps_time": "9d"}
    days["time"] = pd.date_range("2024-03-01", periods=6)
    result = geo.cluster(table, **(days if keyword == "time" else {"k": 2, "weight": np.arange(1, 7)}))
    result.layer["cluster"] = [0, 0, 1, 1, 1, 1]
    for each in (result, result.rename(["a", "b"])):
        centers = reloaded(each).centers
        if keyword == "time":
            assert centers.start.dt.day.tolist() == [1, 3]
        else:
            assert centers.weight.tolist() == [3, 18]


@pytest.mark.parametrize("source", ["frame", "a.csv"])
def test_a_point_follows_the_coordinates_that_are_typed_for_it(source, caplog):
    table = pd.DataFrame({"lat": [1.001, 3.001, 50, 52], "lon": 3.0})
    table.to_csv("a.csv", index=False)
    result = geo.cluster(table if source == "frame" else source, k=2)
    low = result.labels[0]
    result.layer["lat"] = result.layer.lat.round(1)
    assert result.summary()["objective"] > 0
    result.layer["lat"] = [1.001, 5.001, 50, 52]
    result.layer = pd.concat([result.layer, pd.DataFrame({"lat": 54, "lon": 3, "cluster": 1 - low}, [4])])
    for each in (result, result.rename(["a", "b"]), reloaded(result)):
        assert sorted(each.centers.lat) == pytest.approx([3, 52], abs=0.01)
        each.save("b.csv")
        saved = pd.read_csv("b.csv")
        assert saved.lat.tolist() == [1.001, 5.001, 50, 52, 54]
        assert saved.dist_m[1] == pytest.approx(221_150, rel=1e-3)


def test_times_given_as_values_are_assigned_by_alike_before_and_after_loading():
    table = pd.DataFrame({"lat": [1, 1.01, 1.02], "lon": 3.0})
    days = pd.date_range("2024-03-01", periods=3)
    result = geo.cluster(table, method="dbscan", eps="5km", min_samples=2, time=days, eps_time="9d")
    new = table[:2].assign(time=["2024-03-04", "1990-03-04"])
    assert [each.assign(new).cluster.tolist() for each in (result, reloaded(result))] == [[0, -1]] * 2


def test_balanced_clusters_that_were_all_made_noise_can_be_printed():
    result = geo.cluster(pd.DataFrame({"lat": [1, 2, 5, 6], "lon": 3.0}), k=2, balanced=True)
    result.layer["cluster"] = -1
    assert "0 clusters" in repr(result)


def test_a_layer_that_cannot_be_followed_is_still_saved(caplog):
    result = geo.cluster(shops(), 3)
    result.layer["cluster"] = result.layer.town
    result.save("out.csv")
    assert pd.read_csv("out.csv").cluster.tolist() == shops().town.tolist()
    assert (result.n_clusters, caplog.text.count("can't be followed")) == (3, 1)
    with pytest.raises(geo.InputError, match="cluster"):
        result.save_bundle("plan.gpkg")


def test_a_bundle_does_not_bring_back_a_column_that_was_dropped():
    result = geo.cluster(shops(), 3, weight="sales")
    result.layer = result.layer.drop(columns="sales")
    with pytest.raises(geo.InputError, match="'sales'"):
        result.save_bundle("plan.gpkg")


def test_a_dropped_column_does_not_live_on_in_the_centres_that_are_rows():
    result = geo.cluster(shops().assign(owner="A. Private"), 3, method="sites")
    result.layer = result.layer.drop(columns="owner")
    result.save_bundle("plan.gpkg")
    assert b"Private" not in Path("plan.gpkg").read_bytes()


@pytest.mark.parametrize("names", [{}, {"lat": "up", "lon": "across"}])
def test_a_moved_point_of_a_bundle_has_its_new_coordinates_in_a_table(names):
    shops().rename(columns=names).to_csv("shops.csv", index=False)
    geo.cluster("shops.csv", 3, **names).save_bundle("plan.gpkg")
    moved = shapely.Point(178.5, -16.25)
    change_layer("clusters", lambda rows: rows.set_geometry(rows.geometry.where(rows.index > 0, moved)))
    reloaded(geo.load("plan.gpkg")).save("out.csv")
    found = pd.read_csv("out.csv")[[names.get("lon", "lon"), names.get("lat", "lat")]]
    np.testing.assert_allclose(found, [[178.5, -16.25], *shops()[["lon", "lat"]][1:].to_numpy()])


@pytest.mark.parametrize("names", [["-East", "1.0", "2.50"], ["1.0", "2.50", "3"], ["true", "1e-05", "=A"]])
def test_names_come_back_from_a_table_as_they_were(names):
    geo.cluster(shops(), 3, names=names).save("out.csv")
    assert geo.load("out.csv").names == names


def test_categories_of_numbers_outlive_a_bundle(caplog):
    rows = shops().assign(code=pd.Categorical(np.tile([11, 12, 82], 10)))
    loaded = reloaded(result := geo.cluster(rows, 2, attributes=["code"]))
    assert loaded.centers.code.tolist() == result.centers.code.tolist()
    assert {*map(str, loaded.centers.code)} <= {"11", "12", "82"}
    assert loaded.layer.code.dtype == "category"
    assert loaded.assign(rows.astype({"code": int})).cluster.tolist() == result.labels.tolist()
    assert "edited" not in caplog.text


@pytest.mark.parametrize(
    ("name", "options", "n_unplaced"),
    [
        ("projected_zeros.csv", {"crs": 32633}, 4),
        ("projected_zeros.csv", {"crs": 32633, "metric": "euclidean"}, 4),
        ("minus_one.csv", {}, 6),
    ],
)
def test_placeholders_stay_unplaced_in_a_bundle(name, options, n_unplaced, caplog):
    assert reloaded(geo.cluster(CASES / name, 2, **options)).summary()["unlocated"] == n_unplaced
    assert "edited" not in caplog.text


def test_a_bundle_records_its_no_data_codes(caplog):
    rows = shops().assign(sales=[-1, -999, *range(1, 29)])
    loaded = reloaded(geo.cluster(rows, 3, weight="sales", nodata=[-1], stats={"sales": ["min", "count"]}))
    assert (loaded.centers.sales_min.min(), loaded.centers.sales_count.sum()) == (1, 28)
    assert "edited" not in caplog.text


def test_centres_keep_a_local_grid():
    result = geo.cluster(CASES / "local_grid.gpkg", 2, metric="euclidean")
    assert result.centers.crs == result.layer.crs
    assert reloaded(result).labels.tolist() == result.labels.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"k": 2, "attributes": ["secret"]},
        {"k": 2, "metric": "euclidean", "columns": ["secret", "sales"]},
        {"capacities": {"secret": 1e9}},
        {"method": "dbscan", "eps": "100km", "time": "secret", "eps_time": 1e9},
    ],
    ids=str,
)
def test_a_page_holds_the_columns_of_a_fit_only_if_asked(options):
    result = geo.cluster(shops().assign(secret=np.arange(30) ** 2 + 700_001), **options)
    result.save_map("plain.html", basemap=False)
    result.layer["note"] = "added later"
    result.save_map("asked.html", basemap=False, tooltip=["secret", "note"])
    assert "secret" not in Path("plain.html").read_text("utf-8")
    assert all(word in Path("asked.html").read_text("utf-8") for word in ("secret", "added later"))


def test_roads_from_an_extract_are_credited_wherever_they_are_drawn(tmp_path):
    places = [(10 + step / 100, 50) for step in range(4)]
    roads = write_extract(tmp_path / "roads.osm", [(places, "highway=residential")])
    result = geo.cluster(places, 2, order="lonlat", method="kmedoids", network=roads)
    result.save_map("map.svg", basemap=False)
    result.save_map("map.html", basemap=False)
    result.save_report("report.html", basemap=False)
    for name in ("map.svg", "map.html", "report.html"):
        assert "OpenStreetMap contributors" in Path(name).read_text("utf-8")


@pytest.mark.parametrize("source", ["text", "csv", "integers with a gap"])
def test_long_ids_keep_every_digit_in_stats(source):
    ids = [1_234_567_890_123_456_700 + row for row in range(30)]
    rows = shops().assign(id=[*map(str, ids)])
    if source == "csv":
        rows.to_csv(rows := "shops.csv", index=False)
    elif source != "text":
        rows["id"] = pd.array([None, *ids[1:]], "Int64")
    (found,) = geo.cluster(rows, 1, stats={"id": ["nunique", "max"]}).summary()["clusters"]
    expected = (30, str(ids[-1])) if source in ("text", "csv") else (29, ids[-1])
    assert (found["id_nunique"], found["id_max"]) == expected


@pytest.mark.parametrize("in_time", [False, True])
def test_a_new_row_joins_a_dense_cluster_only_within_eps(in_time):
    old, new = events(0), events(1, 400)
    timing = {"time": "when", "eps_time": pd.Timedelta("30h")} if in_time else {}
    result = geo.cluster(old, method="dbscan", eps="700m", min_samples=4, **timing)
    is_near = (metres_to_centers(new, old) <= 700) & (result.labels >= 0)
    if in_time:
        is_near &= abs(new.when.to_numpy()[:, None] - old.when.to_numpy()) <= np.timedelta64(30, "h")
    assert 50 < is_near.any(axis=1).sum() < 380
    for each in (result, reloaded(result)):
        labels = each.assign(new).cluster
        assert all(
            label in (result.labels[near].tolist() or [-1])
            for label, near in zip(labels, is_near, strict=True)
        )
        assert each.assign(old).cluster.tolist() == result.labels.tolist()
        assert each.assign(SYDNEY).cluster.tolist() == [-1]
        assert each.assign(old.assign(when="1990-01-01")).cluster.max() == (
            -1 if in_time else result.labels.max()
        )


def test_joined_columns_of_times_are_assigned_by():
    options = {"eps": "1km", "time": ["DATE", "TIME"], "eps_time": "2h", "min_samples": 3}
    result = geo.cluster(source := CASES / "date_and_clock.csv", method="dbscan", **options)
    for each in (result, reloaded(result)):
        assert each.assign(source).cluster.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_new_row_is_covered_just_if_a_site_is_within_the_radius():
    new, result = events(1, 400), geo.cluster(events(0), 2, method="sites", goal="coverage", radius="1km")
    lengths_m = metres_to_centers(new, result.centers)
    expected = np.where(lengths_m.min(axis=1) <= 1000, lengths_m.argmin(axis=1), -1)
    for each in (result, reloaded(result)):
        found = each.assign(new)
        assert found.cluster.tolist() == expected.tolist()
        assert found.dist_m.isna().tolist() == (expected < 0).tolist()


@pytest.mark.parametrize("kind", ["hdbscan", "coverage by costs"])
def test_where_no_length_is_stated_a_cluster_reaches_as_far_as_its_rows(kind):
    rows, options = events(0), {"method": "hdbscan", "min_cluster_size": 20}
    if kind != "hdbscan":
        minutes = metres_to_centers(rows, rows) / 500
        options = {"k": 3, "method": "sites", "goal": "coverage", "radius": 60, "matrix": minutes}
    result = geo.cluster(rows, **options)
    for each in (result, reloaded(result)):
        assert each.assign(pd.concat([rows, SYDNEY])).cluster.tolist() == [*result.labels, -1]


def test_a_row_with_no_route_is_assigned_alike_before_and_after_loading():
    costs = {"matrix": CASES / "no_route.csv", "matrix_columns": ["home", "shop", "minutes"], "id": "id"}
    result = geo.cluster(CASES / "homes.csv", 1, method="sites", candidates=CASES / "shops.csv", **costs)
    for each in (result, reloaded(result)):
        assert each.assign(CASES / "homes.csv").cluster.tolist() == [0, 0, -1]
        assert each.summary()["left_out"] == {"no route": 1}


@pytest.mark.parametrize("gap", ["water", "a missing value"])
def test_linked_pieces_are_not_called_one_piece(gap):
    rows = squares([(x, 0) for x in range(8)], rate=[1, 1.1, np.nan, 1.2, 9, 9.1, 9.2, 9.3])
    if gap == "water":
        rows = squares([(x, 0) for x in (-90, -89, 3, 4, 5, 6, 7)], rate=rows.rate.dropna().tolist())
    result = geo.cluster(rows, 2, method="regions", attributes=["rate"])
    shown = sum(shapely.get_num_geometries(each.union_all()) for _, each in result.layer.groupby("cluster"))
    result.save_report("report.html", basemap=False)
    for text in (Path("report.html").read_text("utf-8"), repr(result), repr(reloaded(result))):
        assert "in one piece" not in text
        assert f"linked across water or other gaps: 1. The map shows {shown} pieces" in text


def test_the_centres_of_regions_are_weighted_means():
    rows = squares([(x, 0) for x in range(6)], rate=[1, 2, 3, 21, 22, 23], people=[1, 1, 8, 0, 5, 1])
    result = geo.cluster(rows, 2, method="regions", attributes=["rate"], weight="people")
    for centers in (result.centers, reloaded(result).centers):
        for cluster, own in rows.groupby(result.labels):
            assert centers.rate[cluster] == pytest.approx(np.average(own.rate, weights=own.people))
            mean = geo.mean_center(own.geometry, own.people)
            assert WGS84.inv(centers.lon[cluster], centers.lat[cluster], *mean)[2] < 0.01


@pytest.mark.parametrize("source", ["result", "plan.gpkg", "plain.csv"])
def test_loading_takes_names_and_stats(source):
    result = geo.cluster(shops(), 3)
    result.save_bundle("plan.gpkg")
    result.save("plain.csv")
    loaded = geo.load(result if source == "result" else source, names="town", stats={"sales": "sum"})
    assert dict(zip(loaded.names, loaded.centers.sales_sum, strict=True)) == dict(
        shops().groupby("town").sales.sum()
    )
    assert reloaded(loaded).centers.sales_sum.tolist() == loaded.centers.sales_sum.tolist()
    with pytest.raises(geo.InputError, match="no column 'sails'"):
        geo.load("plain.csv", stats={"sails": "sum"})
