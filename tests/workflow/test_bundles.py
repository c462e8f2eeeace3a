"""A bundle loads as the result that was saved, and follows edits to its rows."""

import json
import sqlite3
from contextlib import closing
from datetime import date
from xml.etree.ElementTree import fromstring

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from pandas.testing import assert_frame_equal
from support.command_line import WGS84, metres_to_centers, shops

import geocluster as geo
from geocluster.layers import open_layer, write_layer
from geocluster.maps import cluster_colors

RNG = np.random.default_rng(0)
N = 48
ROWS = geopandas.GeoDataFrame(
    {
        "side": np.tile(["east", "west"], N // 2),
        "sales": RNG.integers(1, 9, N),
        "age": RNG.normal(size=N),
        "when": pd.date_range("2024-01-01", periods=N, freq="h"),
    },
    geometry=shapely.points(RNG.uniform(0, 0.1, (N, 2)) + np.repeat([[10, 50], [11, 50], [10, 51]], 16, 0)),
    crs=4326,
)
SITES = geopandas.GeoDataFrame(
    {"name": list("ABCDE"), "opened": [date(2020, 1, 2), *[None] * 4], "doors": range(5)},
    geometry=shapely.points([[10, 50], [11, 50], [10, 51], [12, 52], [10.5, 50.5]]),
    crs=4326,
)
CELLS = ROWS.set_geometry([shapely.box(x, y, x + 1, y + 1) for x in range(8) for y in range(6)], crs=4326)
ROADS = geopandas.GeoSeries([shapely.LineString([(11, 50), (10, 50), (10, 51)])], crs=4326)
GAPS = ROWS.assign(age=ROWS.age.where(ROWS.index != 3)).set_geometry(ROWS.geometry.where(ROWS.index != 5))


def lonlat(frame):
    return pd.DataFrame({"lon": frame.geometry.x, "lat": frame.geometry.y})


COSTS = 1.3 * metres_to_centers(lonlat(ROWS), lonlat(SITES))
SQUARE = metres_to_centers(lonlat(ROWS), lonlat(ROWS))
BY_ROAD = {"k": 3, "method": "sites", "candidates": SITES, "matrix": COSTS, "names": "name"}
CASES = {
    "kmeans": (ROWS, {"k": 3, "weight": "sales", "names": True, "stats": {"age": ["mean", "max"]}}),
    "text table": (shops().astype(str), {"k": 3, "weight": np.arange(30.0), "column": "zone"}),
    "projected": (ROWS.to_crs(3035), {"k": 3, "method": "kmedians", "ellipsoid": "intl"}),
    "kmedoids": (GAPS, {"k": 4, "method": "kmedoids", "fixed_centers": SITES[3:4], "metric": "haversine"}),
    "fuzzy": (ROWS, {"k": 3, "method": "fuzzy"}),
    "spectral": (ROWS, {"k": 3, "method": "spectral"}),
    "by": (ROWS, {"k": 2, "by": "side", "names": list("abcd")}),
    "by values": (ROWS, {"method": "hdbscan", "by": [date(2020, 1, 1), date(2021, 1, 1)] * (N // 2)}),
    "time": (ROWS, {"method": "dbscan", "eps": "5km", "time": "when", "eps_time": "9h", "min_samples": 4}),
    "time values": (ROWS, {"method": "dbscan", "eps": "20km", "time": ROWS.when, "eps_time": "9h"}),
    "all noise": (ROWS, {"method": "dbscan", "eps": "1m"}),
    "attributes": (GAPS, {"k": 3, "attributes": ["age", "side"], "weight": "sales"}),
    "regions": (CELLS, {"k": 3, "method": "regions", "attributes": ["age"]}),
    "balanced": (CELLS, {"k": 3, "balanced": True, "weight": "sales"}),
    "capacities": (ROWS, {"capacities": {"sales": 90}}),
    "sites": (ROWS, {"k": 3, "method": "sites", "candidates": SITES, "fixed_centers": SITES[3:4]}),
    "coverage": (ROWS, {"k": 2, "method": "sites", "goal": "coverage", "radius": "20km", "by": "side"}),
    "costs": (ROWS, BY_ROAD),
    "network": (ROWS, {"k": 3, "method": "kmedoids", "network": ROADS}),
    "matrix alone": (SQUARE, {"k": 3, "method": "kmedoids", "metric": "precomputed"}),
    "costs alone": (COSTS, {"k": 3, "method": "sites", "metric": "precomputed"}),
    "similarities": (ROWS, {"k": 3, "method": "spectral", "matrix": np.exp(-SQUARE / 3e4)}),
    "planar": (ROWS.to_crs(3035), {"k": 3, "metric": "euclidean"}),
    "numbers": (RNG.normal(size=(N, 3)), {"k": 3, "metric": "euclidean"}),
    "columns": (ROWS, {"k": 3, "metric": "cityblock", "method": "kmedoids", "columns": ["age", "sales"]}),
    "categories": (ROWS, {"k": 3, "metric": "hamming", "method": "kmedoids", "columns": ["side", "sales"]}),
    "function": (ROWS, {"k": 3, "method": "kmedoids", "metric": lambda a, b: abs(a - b).sum()}),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "plan.gpkg"


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


def edit(path, change):
    """Change the rows as another program would."""
    change(pyogrio.read_dataframe(path, layer="clusters")).to_file(path, layer="clusters")
    return geo.load(path)


def relabel(rows, number):
    return lambda frame: frame.assign(cluster=frame.cluster.mask(frame.index.isin(rows), number))


def legend(path, layer):
    [(qml,)] = sql(path, "SELECT styleQML FROM layer_styles WHERE f_table_name = ? AND useAsDefault", layer)
    style = fromstring(qml)
    colors = [each.get("value") for each in style.iterfind(".//symbol//Option[@name='color']")]
    hexes = ["#" + bytes(map(int, color.split(",")[:3])).hex() for color in colors]
    return [(each.get("value"), each.get("label"), hexes.pop(0)) for each in style.iter("category")]


def assert_distances_follow(result):
    rows, centers = result.layer[result.labels >= 0], result.centers.set_index("cluster")
    own = centers.loc[rows[result.column]]
    expected = WGS84.inv(rows.geometry.x, rows.geometry.y, own.lon, own.lat)[2]
    np.testing.assert_allclose(rows.dist_m, expected, atol=2e-3)
    assert centers.n[centers.n > 0].to_dict() == rows.groupby(result.column).size().to_dict()


@pytest.mark.parametrize("case", CASES)
def test_a_bundle_loads_as_it_was_saved_and_survives_an_edit(case, path, caplog):
    data, options = CASES[case]
    (saved := geo.cluster(data, **options)).save_bundle(path)
    loaded = geo.load(path)
    assert "edited" not in caplog.text
    assert (loaded.labels.tolist(), loaded.names) == (saved.labels.tolist(), saved.names)
    assert repr(loaded) == repr(saved)
    plain = [pd.DataFrame(each.centers).drop(columns="geometry", errors="ignore") for each in (saved, loaded)]
    assert_frame_equal(*plain, rtol=1e-9)
    found, wanted = ({**each.summary(), "clusters": 0, "left_out": 0} for each in (loaded, saved))
    assert found == pytest.approx(wanted)
    assert loaded.summary().get("left_out") == saved.summary().get("left_out")
    ours = saved.layer.columns[saved.layer.columns.get_loc(saved.column) :]
    assert_frame_equal(loaded.layer[ours], saved.layer[ours])
    if "alone" not in case:
        assert loaded._map.colors() == cluster_colors(saved.scene)
        for name in ("coordinates", "centers", "existing", "rejected", "noise_name"):
            ours, theirs = getattr(loaded.scene, name), getattr(saved.scene, name)
            assert ours == pytest.approx(theirs, nan_ok=True)
        assert loaded.assign(data)[saved.column].equals(saved.assign(data)[saved.column])

    loaded.layer.loc[:2, loaded.column] = 70
    loaded.layer.loc[20, loaded.column] = None
    loaded.save_bundle(path)
    caplog.clear()
    edited = geo.load(path)
    assert "edited" not in caplog.text
    assert (edited.labels[:3].tolist(), edited.labels[20]) == ([70] * 3, -1)
    assert edited.centers.set_index("cluster").n[70] == 3
    assert edited.summary()["objective"] is None
    assert "edited after the fit" in repr(edited)


@pytest.mark.parametrize("method", ["kmeans", "kmedians", "kmedoids"])
def test_changed_clusters_get_their_method_s_centre(method, path):
    (saved := geo.cluster(ROWS, k=3, method=method, weight="sales", names=list("abc"))).save_bundle(path)
    result = edit(path, lambda frame: relabel(range(5), saved.labels[16])(frame).drop([20, 21])[::-1])
    assert_distances_follow(result)
    assert result.layer.cluster_name.tolist() == ["abc"[label] for label in result.labels]
    for cluster, rows in result.layer.groupby("cluster"):
        alone = geo.cluster(rows[["sales", "geometry"]], k=1, method=method, weight="sales").centers
        assert result.centers.geometry[cluster].distance(alone.geometry[0]) < 1e-5
        assert result.hulls().geometry[cluster].buffer(1e-6).contains(rows.geometry.union_all())
    if method == "kmedoids":
        assert result.layer.dist_m[result.centers.row].tolist() == pytest.approx([0] * 3, abs=1e-6)


def test_clusters_that_are_merged_new_or_renamed(path):
    geo.cluster(ROWS, k=3, weight="sales", names=list("abc")).save_bundle(path, colors=["red", "tan", "blue"])

    def change(frame):
        frame.loc[frame.cluster == 1, "cluster"] = 0
        frame.loc[frame.cluster == 2, "cluster_name"] = "Renamed"
        added = geopandas.GeoDataFrame(
            {"cluster": [9, None], "cluster_name": "New"}, geometry=SITES.geometry[3:].values
        )
        return pd.concat([frame, added.astype({"cluster": float})], ignore_index=True)

    result = edit(path, change)
    assert_distances_follow(result)
    assert (result.centers.cluster.tolist(), result.names) == ([0, 2, 9], ["a", "Renamed", "New"])
    assert result.territories("data").cluster.tolist() == [0, 2, 9]
    assert result.summary()["left_out"] == {"no label": 1}
    assert result.assign(SITES[3:4]).cluster_name.tolist() == ["New"]
    result.rename({9: "Far"}).save_bundle(path, colors={9: "lime"})
    assert legend(path, "hulls") == [
        ("0", "a", "#ff0000"),
        ("2", "Renamed", "#0000ff"),
        ("9", "Far", "#00ff00"),
    ]
    result.save_map(path.with_suffix(".svg"), hulls=True, territories=True, basemap=False)
    assert "#ff0000" in path.with_suffix(".svg").read_text()


def test_sites_stay_put_and_claims_are_dropped(path, caplog):
    (saved := geo.cluster(ROWS, **BY_ROAD)).save_bundle(path)
    result = edit(path, relabel([0], saved.labels[-1]))
    assert_distances_follow(result)
    assert result.centers.geom_equals_exact(saved.centers.geometry, 1e-12).all()
    assert np.isnan(result.layer["dist"][0])
    assert result.layer["dist"][1:].equals(saved.layer["dist"][1:])
    assert "optimal" in repr(saved)
    assert "optimal" not in repr(result)
    assert "dropped: objective, bound, gap" in caplog.text


def test_a_fixed_centre_stays_with_no_rows(path):
    geo.cluster(ROWS, k=3, fixed_centers=SITES[:1]).save_bundle(path)
    result = edit(path, relabel(range(16), 1))
    assert result.centers.loc[0, ["n", "lon", "lat"]].tolist() == [0, 10, 50]


def test_pieces_are_counted_again(path):
    (saved := geo.cluster(CELLS, k=2, balanced=True)).save_bundle(path)
    result = edit(path, relabel([0], 1 - saved.labels[0]))
    expected = [shapely.get_num_geometries(rows.union_all()) for _, rows in result.layer.groupby("cluster")]
    assert (result.centers.pieces.tolist(), max(expected)) == (expected, 2)


def test_a_row_that_lacks_an_attribute_can_be_labelled_by_hand(path):
    geo.cluster(GAPS, k=3, attributes=["age"]).save_bundle(path)
    assert_distances_follow(result := edit(path, relabel([3], 1)))
    assert result.labels[3] == 1


def test_the_layers_and_their_styles(path):
    names = ['<b>&"x"', "[% 1+1 %]", "bell\a"]
    result = geo.cluster(GAPS, method="dbscan", eps="20km", min_samples=16, column='a"||b')
    result = result.rename(names[:2])
    result.save_bundle(path)
    assert [*pyogrio.list_layers(path)[:, 0]] == [
        "clusters",
        "centers",
        "territories",
        "hulls",
        "layer_styles",
    ]
    *colors, grey = cluster_colors(result.scene)
    expected = [("0", names[0], colors[0]), ("1", "[\u2060% 1+1 %]", colors[1])]
    assert legend(path, "clusters") == [*expected, ("-1", "Noise", grey), ("", "No cluster", grey)]
    assert all(legend(path, name) == expected for name in ("centers", "territories", "hulls"))
    assert fromstring(sql(path, "SELECT styleQML FROM layer_styles")[0][0])[0].get("attr") == '"a""||b"'
    assert shapely.box(9, 49, 12, 52).contains(pyogrio.read_dataframe(path, layer="territories").union_all())
    result.rename(names[1:]).save_bundle(path)
    assert legend(path, "hulls")[1][1] == "bell "


def test_other_layers_are_kept_and_stale_ones_are_not(path):
    SITES.to_file(path, layer="sites")
    geo.cluster(ROWS, k=3).save_bundle(path)
    geo.cluster(ROWS, method="dbscan", eps="1m").save_bundle(path)
    assert [len(pyogrio.read_dataframe(path, layer=name)) for name in ("sites", "hulls")] == [5, 0]
    SITES.to_file(own := path.with_name("own.gpkg"), layer="Territories")
    for target, message in ((own, "would replace its"), (path.with_suffix(".shp"), "ends in .gpkg")):
        with pytest.raises(geo.InputError, match=message):
            geo.cluster(ROWS, k=3).save_bundle(target)


def test_no_folder_is_stored_and_no_named_file_is_opened(tmp_path, path):
    (folder := tmp_path / "secret_client").mkdir()
    for name, frame in {"rows": ROWS, "sites": SITES, "roads": ROADS, "area": CELLS}.items():
        frame.to_file(folder / f"{name}.gpkg")
    files = {"candidates": str(folder / "sites.gpkg"), "network": folder / "roads.gpkg"}
    geo.cluster(folder / "rows.gpkg", k=2, method="sites", **files).save_bundle(
        path, clip=folder / "area.gpkg"
    )
    assert b"secret_client" not in path.read_bytes()
    assert b"sites.gpkg" in path.read_bytes()
    folder.rename(tmp_path / "gone")
    assert geo.load(path).n_clusters == 2


def test_a_record_that_is_newer_damaged_or_foreign(path):
    geo.cluster(ROWS, **BY_ROAD, stats={"age": "mean"}).save_bundle(path)
    [(text,)] = sql(path, "SELECT record FROM gpkgext_geocluster")
    record = json.loads(text)

    def load(changed):
        sql(
            path,
            "UPDATE gpkgext_geocluster SET record = ?",
            changed if type(changed) is str else json.dumps(changed),
        )
        return geo.load(path)

    with pytest.raises(geo.InputError, match=r"format 2.*Upgrade"):
        load({"format": 2})
    assert geo.load(path, layer="clusters").n_clusters == 3
    faults = [
        {"center": [1]},
        {"group": 5},
        {"group": -1},
        {"number": -4},
        {"color": "x"},
        {"fingerprint": "?"},
    ]
    damaged = [text[:99], "[]", "{}", "[" * 10**5, *({**record, name: [[3]]} for name in record)]
    damaged += [record | {"clusters": [each | fault for each in record["clusters"]]} for fault in faults]
    damaged += [record | {"method": "os.system"}, record | {"options": {"bogus": 1}}, record | {"groups": []}]
    for each in damaged:
        with pytest.raises(geo.InputError):
            load(each)
    assert "age_plot" not in load(record | {"stats": {"age": ["plot"]}}).centers


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "csv"])
def test_a_plain_layer_follows_its_edits(suffix, tmp_path):
    saved = geo.cluster(ROWS[["sales", "geometry"]], k=3, method="kmedians", names=list("abc"))
    saved.save(path := tmp_path / f"a.{suffix}")
    same = geo.load(path)
    assert same.names == saved.names
    assert same.centers.geom_equals_exact(saved.centers.geometry, 1e-7).all()
    source, target, other = saved.labels[::16]
    write_layer(open_layer(relabel([0, 1], target)(saved.layer)), path)
    assert_distances_follow(result := geo.load(path))
    assert result.layer.cluster_name.tolist() == ["abc"[label] for label in result.labels]
    for cluster in (source, target):
        mean = geo.mean_center(result.layer[result.labels == cluster].geometry)
        assert result.centers.loc[cluster, ["lon", "lat"]].tolist() == pytest.approx(mean)
    assert result.centers.geometry[other].distance(saved.centers.geometry[other]) < 1e-7


def test_a_plain_layer_s_cluster_is_split():
    layer = geo.cluster(ROWS, k=3, names=list("abc")).layer
    layer.loc[:5, "cluster"] = 7
    assert_distances_follow(result := geo.load(layer))
    assert result.names == ["a", "b", "c", "7"]
    assert result.centers.loc[3, ["lon", "lat"]].tolist() == pytest.approx(
        geo.mean_center(layer.geometry[:6])
    )


def test_a_result_s_own_edits():
    saved = geo.cluster(ROWS, k=3, method="kmedoids", weight=ROWS.sales.to_numpy())
    saved.layer.loc[0, "cluster"] = saved.labels[-1]
    assert_distances_follow(result := geo.load(saved))
    assert (result.method, result.centers.weight.sum()) == ("kmedoids", ROWS.sales.sum())
    saved.layer = saved.layer[::-1].reset_index(drop=True)
    with pytest.raises(geo.InputError, match="no longer line up"):
        geo.load(saved)


@pytest.mark.parametrize(
    ("values", "labels", "names"),
    [
        (["North", " South", None, "South"], [0, 1, -1, 1], ["North", "South"]),
        ([40, 7, -1, 7], [40, 7, -1, 7], ["7", "40"]),
        (pd.Categorical([40, 7, 7, 7]), [40, 7, 7, 7], ["7", "40"]),
        (["01", "02", "", "02"], [0, 1, -1, 1], ["01", "02"]),
    ],
)
def test_any_column_of_clusters(values, labels, names, path):
    frame = ROWS[:4].copy()
    frame.insert(0, "zone", values)
    assert_distances_follow(result := geo.load(frame, "zone", weight="sales"))
    result.save_bundle(path)
    for each in (result, geo.load(path), geo.load(result.layer)):
        assert (each.labels.tolist(), each.names) == (labels, names)


def test_groups_that_share_a_site_are_no_split_cluster():
    saved = geo.cluster(ROWS, k=2, by="side", method="sites", candidates=SITES)
    assert saved.centers.row.duplicated().any()
    assert geo.load(saved.layer).centers.geom_equals_exact(saved.centers.geometry, 1e-7).all()


def test_edits_that_leave_no_cluster(path):
    geo.cluster(ROWS, k=3, attributes=["age"]).save_bundle(path)
    assert edit(path, relabel(range(N), -1)).summary()["noise"] == N
    with pytest.raises(geo.InputError, match="'cluster' is empty"):
        edit(path, relabel(range(N), np.nan))


def test_a_row_with_no_time_starts_no_cluster(path):
    geo.cluster(ROWS, **CASES["time"][1]).save_bundle(path)
    result = edit(path, lambda frame: frame.assign(when=frame.when.where(frame.index > 1)))
    assert result.centers.start.min() == ROWS.when[2]
