import csv
import json
import subprocess
import sys
import time
import zipfile

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from geocluster.errors import InputError
from geocluster.layers import check_output, open_layer, write_layer
from geocluster.layers.writers.gdal_layers import dbf

FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-1+2", "@SUM(A1)", "\t=1", "+81 3 1234 5678", "-A1"]
HARMLESS = ["-5", "+1.5e3", "-1,234.5", "-33°54'", "-33.9, 151.2", "-", "+", "a=b", "x;=1"]


def layer_of(columns, wkt="POINT (1 2)", crs=4326):
    frame = pd.DataFrame(columns)
    shapes = geopandas.GeoSeries.from_wkt(wkt if isinstance(wkt, list) else [wkt] * len(frame), crs=crs)
    return open_layer(geopandas.GeoDataFrame(frame, geometry=shapes))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_csv_text_that_would_run_gets_an_apostrophe(tmp_path, caplog):
    def written(**options):
        write_layer(layer_of({"=name": FORMULAS + HARMLESS}), tmp_path / "a.csv", **options)
        with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
            return [row[0] for row in csv.reader(file)]

    assert written(verbatim=True) == ["=name", *FORMULAS, *HARMLESS]
    assert caplog.text == ""
    assert written() == ["'=name", *("'" + each for each in FORMULAS), *HARMLESS]
    assert "apostrophe: 8" in caplog.text


def test_a_workbook_has_no_formula_or_link(tmp_path):
    texts = [*FORMULAS, "{=1+1}", "https://example.org", "<r><t>x</t></r>"]
    write_layer(layer_of({"=name": texts}), tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet
    assert open_layer(tmp_path / "a.xlsx").values("=name").tolist() == texts


def test_a_csv_comes_back_as_typed_plus_the_new_column(tmp_path, capfd):
    (tmp_path / "a.csv").write_text('id,Lat,Lon,price\n007,33.9 S,200,1.50\n"a,b",,,NA\n')
    layer = open_layer(tmp_path / "a.csv").with_columns({"cluster": np.ma.masked_array([0, 0], [0, 1])})
    write_layer(layer, "-")
    assert capfd.readouterr().out == 'id,Lat,Lon,price,cluster\n007,33.9 S,200,1.50,0\n"a,b",,,NA,\n'


def test_stale_coordinate_columns_do_not_pass_for_the_geometry(tmp_path):
    write_layer(layer_of({"lat": [2], "lon": [1]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "lat,lon\n2,1\n"
    write_layer(layer_of({"lat": [50], "lon": [60]}), tmp_path / "a.csv")
    assert open_layer(tmp_path / "a.csv").coordinates.tolist() == [[1, 2]]


def test_geojson_shells_run_anticlockwise_and_it_names_no_crs(tmp_path):
    write_layer(layer_of({"a": [np.nan]}, "POLYGON ((0 0, 0 1e5, 1e5 0, 0 0))", 3857), tmp_path / "a.geojson")
    collection = json.loads((tmp_path / "a.geojson").read_text(), parse_constant=pytest.fail)
    assert "crs" not in collection
    assert shapely.geometry.shape(collection["features"][0]["geometry"]).exterior.is_ccw


def test_shapefile_names_are_shortened_between_characters_and_listed(tmp_path, caplog):
    layer = layer_of({"都道府県": [1], "population_2020": [2], "population_2021": [3], "cluster_1_long": [4]})
    write_layer(layer.with_columns({"cluster_1_": [5]}), tmp_path / "a.shp")
    row = geopandas.read_file(tmp_path / "a.shp").drop(columns="geometry").iloc[0].to_dict()
    assert row == {"都道府": 1, "population": 2, "populati_1": 3, "cluster__1": 4, "cluster_1_": 5}
    assert "'population_2021' to 'populati_1'" in caplog.text


def test_points_among_multipoints_fit_a_shapefile(tmp_path):
    write_layer(layer_of({"a": [1, 2]}, ["POINT (1 2)", "MULTIPOINT (1 2, 3 4)"]), tmp_path / "a.shp")
    assert geopandas.read_file(tmp_path / "a.shp").count_geometries().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("extension", "columns", "wkt", "message"),
    [
        ("shp", {"a": ["ok", "東" * 85]}, "POINT (1 2)", "'a' has text over 254 bytes in row 1"),
        ("shp", {"a": [1, 2]}, ["POINT (1 2)", "LINESTRING (0 0, 1 1)"], "Point, LineString"),
        ("shp", {f"c{n}": [1] for n in range(256)}, "POINT (1 2)", "255 columns"),
        ("shp", {"a": [np.inf]}, "POINT (1 2)", "infinity"),
        ("geojson", {"a": [np.inf]}, "POINT (1 2)", "infinity"),
        ("geojson", {"a": [1]}, "POINT M (1 2 3)", "measures"),
        ("kml", {"a": ["\x1b[0m"]}, "POINT (1 2)", "control characters"),
        ("gpkg", {"a": ["a\0b"]}, "POINT (1 2)", "NUL"),
        ("xlsx", {"a": ["x" * 32_768]}, "POINT (1 2)", "32,767 characters"),
    ],
)
def test_a_lossy_write_is_refused_and_names_a_better_format(tmp_path, extension, columns, wkt, message):
    layer, path = layer_of(columns, wkt), tmp_path / f"a.{extension}"
    for attempt in (lambda: check_output(path, layer), lambda: write_layer(layer, path)):
        with pytest.raises(InputError, match=rf"{message}.* Write \.\w+"):
            attempt()
    assert list(tmp_path.iterdir()) == []


def test_a_shapefile_never_loses_its_crs(tmp_path):
    rotated = "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +datum=WGS84"
    frame = geopandas.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs=rotated)
    with pytest.raises(InputError, match="can't describe this layer's CRS"):
        write_layer(open_layer(frame, planar=True), tmp_path / "a.shp")


def test_paths_are_checked_before_any_work(tmp_path):
    (tmp_path / "a.DBF").touch()
    (tmp_path / "b.gpkg-wal").touch()
    for name, message in (
        ("a.doc", "extension"),
        ("no/a.csv", "folder"),
        ("a.shp", "a.DBF exists"),
        ("b.gpkg", "open in"),
    ):
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name, overwrite=False)
    check_output(tmp_path / "a.shp")
    check_output("-", overwrite=False)


def test_a_geopackage_keeps_its_other_layers(tmp_path):
    path = tmp_path / "a.gpkg"
    for name in ("roads", "A"):
        layer_of({"n": [1]}).to_frame().to_file(path, layer=name)
    write_layer(layer_of({"Cluster": [2], "cluster": [3]}), path)
    write_layer(open_layer(path, layer="roads").with_columns({"cluster": [0]}), path)
    columns = {
        name: list(pyogrio.read_info(path, layer=name)["fields"]) for name, _ in pyogrio.list_layers(path)
    }
    assert columns == {"roads": ["n", "cluster"], "A": ["Cluster", "cluster_1"]}


def test_a_shapefile_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    write_layer(layer_of({"a": [1]}), tmp_path / "a.shp")
    (tmp_path / "a.qix").write_text("index")
    before = files_in(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(dbf, "write", lambda *_: (tmp_path / "no" / "such").touch())
        with pytest.raises(InputError, match="Can't write"):
            write_layer(layer_of({"a": [2, 3]}), tmp_path / "a.shp")
    assert files_in(tmp_path) == before
    write_layer(layer_of({"a": [2, 3]}, crs=None), tmp_path / "a.shp")
    assert sorted(files_in(tmp_path)) == ["a.cpg", "a.dbf", "a.shp", "a.shx"]


@pytest.mark.parametrize("extension", ["shp", "gpkg"])
def test_a_killed_write_leaves_the_previous_files(tmp_path, extension):
    layer_of({"a": [1]}).to_frame().to_file(
        path := tmp_path / f"a.{extension}", layer="a" if extension == "shp" else "b"
    )
    before = files_in(tmp_path)
    script = (
        "import sys, numpy; from geocluster.layers import open_layer, write_layer;"
        "write_layer(open_layer(numpy.zeros((600_000, 2)), order='lonlat'), sys.argv[1])"
    )
    with subprocess.Popen([sys.executable, "-c", script, path]) as writer:
        while not any(each.stat().st_size > 500_000 for each in tmp_path.glob(f".*/**/*.{extension}")):
            assert writer.poll() is None
            time.sleep(0.005)
        writer.kill()
    assert writer.returncode != 0
    assert {name: data for name, data in files_in(tmp_path).items() if not name.endswith(".lock")} == before
    write_layer(layer_of({"a": [2]}), path)  # The killed process blocks nobody, and its lock is cleared away.
    assert not list(tmp_path.glob("*.lock"))


@pytest.mark.parametrize(("extension", "name"), [("kml", "a\x01"), ("gpkg", "a\0b"), ("shp", "a\0b")])
def test_a_column_name_that_the_format_would_break_on_is_refused(tmp_path, extension, name):
    layer = open_layer(geopandas.GeoDataFrame({name: [1]}, geometry=[shapely.Point(1, 2)], crs=4326))
    with pytest.raises(InputError, match="The name of column"):
        write_layer(layer, tmp_path / f"a.{extension}")


@pytest.mark.parametrize("extension", ["geojson", "kml", "csv", "xlsx"])
def test_an_unplaced_point_keeps_its_coordinates(tmp_path, extension):
    points = shapely.points([(127.5, 37.5)] * 100 + [(37.25, 127.25)])
    write_layer(open_layer(geopandas.GeoSeries(points, crs=4326)), path := tmp_path / f"a.{extension}")
    saved = open_layer(path)
    assert np.isnan(saved.coordinates[100]).all()
    last = saved.to_frame().iloc[100]
    assert ((last.lon, last.lat) if "lon" in last else (last.geometry.x, last.geometry.y)) == (37.25, 127.25)
