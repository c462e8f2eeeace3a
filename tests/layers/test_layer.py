import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal

from geocluster import cluster
from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer


@pytest.fixture
def stores():
    columns = {
        "Cluster": pd.array([1, None], "Int16"),
        "shape": geopandas.points_from_xy([0, 111319.49079327357], [0, 0], crs=3857),
        "kind": pd.Categorical(["a", None]),
        "sales": ["1 200,5", "n/a"],
        7: [True, False],
    }
    return geopandas.GeoDataFrame(columns, index=pd.Index(["b", "b"], name="code"), geometry="shape")


def test_a_frame_comes_back_as_it_was_plus_the_new_columns(stores):
    before = stores.copy()
    layer = open_layer(stores)
    frame = layer.with_columns({layer.free_name("cluster"): np.ma.masked_array([4, 0], [0, 1])}).to_frame()
    assert_geodataframe_equal(frame.drop(columns="cluster_1"), before)
    assert frame["cluster_1"].tolist() == [4, pd.NA]
    frame.iloc[0, 0] = 9
    assert_geodataframe_equal(stores, before)
    assert layer.coordinates == pytest.approx(np.array([[0, 0], [1, 0]]))
    assert layer.column_names == ["Cluster", "kind", "sales", "7"]


def test_a_named_index_is_written_as_a_column(stores, tmp_path):
    write_layer(open_layer(stores), tmp_path / "a.gpkg")
    assert geopandas.read_file(tmp_path / "a.gpkg")["code"].tolist() == ["b", "b"]


def test_numbers_and_values(stores):
    layer = open_layer(stores)
    np.testing.assert_array_equal(layer.numbers("SALES"), [1200.5, np.nan])
    np.testing.assert_array_equal(layer.numbers("Cluster"), [1, np.nan])
    assert layer.values("kind").tolist() == ["a", None]
    with pytest.raises(InputError, match=r"no column 'profit'.*'sales'"):
        layer.numbers("profit")
    with pytest.raises(InputError, match=r"isn't a number in row 0.*'a'"):
        layer.numbers("kind")


def test_no_column_is_ever_overwritten(stores):
    layer = open_layer(stores).with_columns({"membership": [1, 2]})
    assert [layer.free_name(each) for each in ("dist_m", "CLUSTER", "shape", "code", "membership")] == [
        "dist_m",
        "CLUSTER_1",
        "shape_1",
        "code_1",
        "membersh_1",
    ]
    with pytest.raises(InputError, match="already"):
        layer.with_columns({"cluster": [1, 2]})


def test_tables_and_arrays_gain_point_geometry():
    table = pd.DataFrame(
        {"lat": [1.0, None], "lon": [200.0, 3.0], "geometry": ["round", "square"]}, index=[5, 3]
    )
    frame = open_layer(table).to_frame()
    assert (frame.crs, frame.geometry.tolist()) == ("EPSG:4326", [shapely.Point(-160, 1), None])
    pd.testing.assert_frame_equal(pd.DataFrame(frame[table.columns]), table)
    assert list(open_layer([(1, 2)], order="latlon").to_frame()) == ["lat", "lon", "geometry"]


def test_named_columns_place_the_rows_of_a_layer_that_keeps_its_geometry(stores):
    layer = open_layer(stores.assign(n=[5, 6], e=[7, 8]), lat="n", lon="e")
    assert layer.coordinates.tolist() == [[7, 5], [8, 6]]
    assert layer.to_frame().geometry.equals(stores.geometry)


def test_shapes_are_given_only_when_some_are_not_points(stores):
    assert cluster(stores, 1).scene.shapes is None
    shapes = cluster(stores.buffer(1000), 1).scene.shapes
    assert shapely.contains_xy(shapes, [0, 1], [0, 0]).all()


def test_planar_geometry_keeps_its_own_units_and_a_way_back(stores):
    layer = open_layer(stores.buffer(10), planar=True)
    assert layer.coordinates[1] == pytest.approx([111319.49, 0], abs=0.01)
    assert layer.to_lonlat(layer.coordinates)[1] == pytest.approx([1, 0])


def test_planar_tables(tmp_path):
    table = pd.DataFrame({"name": ["a", "b"], "u": [1e6, 2], "v": [3, np.nan], "w": [5, 6]})
    layer = open_layer(table, planar=True)
    np.testing.assert_array_equal(layer.coordinates, [[1e6, 3, 5], [np.nan] * 3])
    assert (layer.crs, layer.to_lonlat(layer.coordinates), type(layer.to_frame())) == (
        None,
        None,
        pd.DataFrame,
    )
    assert open_layer(table, planar=True, columns=["w", "u"]).coordinates.tolist() == [[5, 1e6], [6, 2]]
    assert open_layer(np.eye(3), planar=True).coordinates.tolist() == np.eye(3).tolist()

    grid = open_layer(table.rename(columns={"w": "x", "u": "y"}), planar=True)
    assert (grid.coordinates.tolist(), grid.crs) == ([[5, 1e6], [6, 2]], None)
    assert open_layer(table.rename(columns={"w": "lat", "v": "lon"}), planar=True).crs == "EPSG:4326"
    for each in (layer, grid):
        with pytest.raises(InputError, match="GeoJSON"):
            write_layer(each, tmp_path / "a.geojson")
        write_layer(each, tmp_path / "a.gpkg")
        np.testing.assert_array_equal(
            open_layer(tmp_path / "a.gpkg", planar=True).coordinates, each.coordinates
        )


def test_point_files_build_no_shapely_objects(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("lat,lon\n1,2\n")
    for name in ("points", "from_wkb"):
        monkeypatch.setattr(shapely, name, None)
    for source, target in (
        ("a.csv", "b.csv"),
        ("a.csv", "b.gpkg"),
        ("b.gpkg", "c.gpkg"),
        ("c.gpkg", "c.csv"),
    ):
        layer = open_layer(tmp_path / source)
        assert layer.features.xy is not None
        write_layer(layer, tmp_path / target)
    assert (tmp_path / "c.csv").read_text() == "lat,lon\n1,2\n"
