import gzip
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import geopandas
import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely

from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer
from geocluster.layers.readers import archives
from geocluster.layers.readers.gdal_layers import calls, process
from tests.support.silent_server import unvisited_url

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
PLACES = [[2.1, 48.1], [2.2, 48.2], [5.1, 43.1]]
CSV = "name,lat,lon\na,48.1,2.1\nb,48.2,2.2\nc,43.1,5.1\n"


@pytest.fixture
def url():
    with unvisited_url() as address:
        yield address


def attributes(layer):
    return {name: column.objects() for name, column in layer.contents().columns.items()}


def write(path, columns=None, crs="EPSG:4326", places=PLACES, **options):
    table = pa.table((columns or {"name": list("abc")}) | {"g": shapely.to_wkb(shapely.points(places))})
    if path.suffix == ".gdb":  # GPSBabel claims this extension too.
        options |= {"driver": "OpenFileGDB", "TARGET_ARCGIS_VERSION": "ARCGIS_PRO_3_2_OR_LATER"}
    pyogrio.write_arrow(table, path, geometry_name="g", geometry_type="Point", crs=crs, **options)
    return path


def saved(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name",
    [
        "esri.json",
        "topo.json",
        "mapinfo.tab",
        "points.gdb",
        "points.gdb.zip",
        "points.gml",
        "points.sqlite",
        "points.csv.gz",
    ],
)
def test_each_case_is_read_from_an_awkward_path_and_left_as_it_was(tmp_path, name):
    (folder := tmp_path / "new! (a;b) 東").mkdir()
    for part in CASES.glob(f"{name.partition('.')[0]}.*"):
        (shutil.copytree if part.is_dir() else shutil.copy)(part, folder / part.name)
    before = snapshot(folder)
    layer = open_layer(folder / name)
    np.testing.assert_allclose(layer.coordinates, PLACES, atol=1e-6)
    assert layer.values("name").tolist() == ["a", "b", "c"]
    assert snapshot(folder) == before


@pytest.mark.parametrize("extension", ["gdb", "sqlite", "gml"])
def test_types_nulls_and_crs_are_as_in_a_geopackage(tmp_path, extension):
    columns = {
        "count": pa.array([1, None, 3], pa.int32()),
        "share": [0.1, None, 1e-30],
        "code": ["01234", None, "東"],
        "day": [date(2020, 2, 29), None, date(1900, 1, 1)],
    }
    metres = [[530_000, 180_000], [531_000, 181_000], [532_000, 182_000]]
    layer, expected = (
        open_layer(write(tmp_path / f"a.{each}", columns, "EPSG:27700", metres))
        for each in (extension, "gpkg")
    )
    assert attributes(layer).items() >= attributes(expected).items()
    np.testing.assert_allclose(layer.coordinates, expected.coordinates)


@pytest.mark.parametrize("extension", ["mif", "gmt", "jml"])
def test_other_formats(tmp_path, extension):
    path = write(tmp_path / f"a.{extension}", {"Layer": list("abc")})
    layer = open_layer(path)
    np.testing.assert_allclose(layer.coordinates, PLACES)
    assert layer.values("Layer").tolist() == ["a", "b", "c"]


def test_a_drawing(tmp_path):
    points = (f"0\nPOINT\n8\n{name}\n10\n{x}\n20\n{y}\n" for name, (x, y) in zip("abc", PLACES, strict=True))
    layer = open_layer(
        saved(tmp_path / "a.dxf", f"0\nSECTION\n2\nENTITIES\n{''.join(points)}0\nENDSEC\n0\nEOF\n")
    )
    np.testing.assert_allclose(layer.coordinates, PLACES)
    assert layer.values("Layer").tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(("name", "driver"), [("a.shp", None), ("a.gdb", "OpenFileGDB")])
def test_a_wide_box_in_a_format_that_winds_clockwise(tmp_path, name, driver):
    table = pa.table({"n": ["a"], "g": [shapely.box(-150, 0, 150, 10).wkb]})
    pyogrio.write_arrow(
        table, tmp_path / name, driver=driver, geometry_name="g", geometry_type="Polygon", crs="EPSG:4326"
    )
    assert open_layer(tmp_path / name).coordinates[0, 0] == pytest.approx(0, abs=1e-6)


def test_layers_of_a_zipped_geodatabase_that_is_named_after_one(tmp_path):
    write(tmp_path / "shops.gdb", layer="shops")
    write(tmp_path / "shops.gdb", {"name": list("xyz")}, layer="depots", append=True)
    path = shutil.make_archive(tmp_path / "shops", "zip", tmp_path / "shops.gdb")
    with pytest.raises(InputError, match=r"'shops', 'depots'.*--layer"):
        open_layer(path)
    assert open_layer(path, layer="shops").values("name").tolist() == ["a", "b", "c"]
    assert open_layer(path, layer="Depots").values("name").tolist() == ["x", "y", "z"]


def test_ids_with_gaps_stay_ids(tmp_path):
    path = write(tmp_path / "a.sqlite")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM a WHERE name = 'b'")
    write_layer(open_layer(path), tmp_path / "b.gpkg")
    assert geopandas.read_file(tmp_path / "b.gpkg", fid_as_index=True).index.tolist() == [1, 3]


def test_gml_with_no_schema_keeps_codes_and_gets_no_gfs(tmp_path):
    path = write(tmp_path / "a.gml", {"code": ["1.10", "1.1", "01"], "n": [1, 2, 3]})
    path.with_suffix(".xsd").unlink()
    assert attributes(open_layer(path)).items() >= {"code": ["1.10", "1.1", "01"], "n": [1, 2, 3]}.items()
    assert list(tmp_path.iterdir()) == [path]


def test_text_in_an_undeclared_code_page(tmp_path):
    path = write(tmp_path / "a.mif")
    names = ["México", "Zürich", "São Paulo"]
    path.with_suffix(".mid").write_text("".join(f'"{name}"\n' for name in names), encoding="cp1252")
    assert open_layer(path, encoding="cp1252").values("name").tolist() == names


def test_a_lone_dbf_and_a_tab_of_text(tmp_path):
    lon, lat = zip(*PLACES, strict=True)
    write(tmp_path / "a.shp", {"名称": ["東京", "大阪", "京都"], "lat": lat, "lon": lon}, encoding="cp932")
    for ending in ("shp", "shx", "prj"):
        (tmp_path / f"a.{ending}").unlink()
    layer = open_layer(tmp_path / "a.dbf")
    assert (layer.coordinates.tolist(), layer.values("名称")[0]) == (PLACES, "東京")
    assert open_layer(saved(tmp_path / "b.tab", CSV.replace(",", "\t"))).coordinates.tolist() == PLACES


def test_topojson_keeps_ids_types_and_rows_with_no_geometry(tmp_path):
    members = [
        {"type": None, "id": 4, "properties": {"v": "01"}},
        {"type": "LineString", "arcs": [0], "id": 9, "properties": {"v": 2}},
    ]
    topology = {
        "arcs": [[[0, 0], [4, 0]]],
        "objects": {"roads": {"geometries": members, "type": "GeometryCollection"}},
        "transform": {"scale": [0.5, 0.5], "translate": [10, 0]},
        "type": "Topology",
    }
    layer = open_layer(saved(tmp_path / "a.json", topology), layer="roads")
    assert attributes(layer) == {"id": [4, 9], "v": ["01", 2]}
    np.testing.assert_allclose(layer.coordinates, [[np.nan, np.nan], [11, 0]], atol=1e-9)


def test_esri_json_keeps_repeated_ids_and_undeclared_attributes(tmp_path, caplog):
    rows = [
        {"attributes": {"OID": 7, "extra": n}, "geometry": {"x": 111319.49079327357, "y": 0}} for n in (1, 2)
    ]
    answer = {
        "features": rows,
        "fields": [{"name": "OID", "type": "esriFieldTypeOID"}],
        "spatialReference": {"wkid": 102100, "latestWkid": 3857},
        "exceededTransferLimit": True,
    }
    layer = open_layer(saved(tmp_path / "a.json", answer))
    assert attributes(layer) == {"OID": [7, 7], "extra": [1, 2]}
    np.testing.assert_allclose(layer.coordinates, [[1, 0], [1, 0]])
    assert "only part of its layer" in caplog.text


def test_geojson_that_mentions_another_format_is_still_geojson(tmp_path):
    point = {"type": "Point", "coordinates": [1, 2]}
    feature = {"type": "Feature", "properties": {"type": "Topology", "attributes": 1}, "geometry": point}
    layer = open_layer(saved(tmp_path / "a.json", {"type": "FeatureCollection", "features": [feature]}))
    assert attributes(layer) == {"type": ["Topology"], "attributes": [1]}


@pytest.mark.parametrize(
    ("name", "seats"), [("domain_codes.gpkg", [10, 20, 15, 50]), ("domain_no_labels.gpkg", [10, 20, 10, 50])]
)
def test_a_coded_domain_gives_its_codes(tmp_path, name, seats):
    assert attributes(open_layer(CASES / name)) == {"seats": seats}
    with closing(sqlite3.connect(path := shutil.copy(CASES / name, tmp_path))) as database, database:
        for (trigger,) in database.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            database.execute(f"DROP TRIGGER {trigger}")
        database.execute("UPDATE stops SET seats = CASE fid WHEN 1 THEN 999 WHEN 2 THEN NULL ELSE -fid END")
        database.execute("CREATE INDEX by_seats ON stops (seats)")
    assert attributes(open_layer(path)) == {"seats": [999, None, -3, -4]}


@pytest.mark.parametrize("extension", ["gpkg", "sqlite"])
def test_a_database_with_a_log_is_read_whole_and_left_alone(tmp_path, monkeypatch, extension):
    (folder := tmp_path / "copy").mkdir()
    with closing(sqlite3.connect(write(tmp_path / f"a.{extension}"))) as database:
        database.executescript("PRAGMA journal_mode = WAL; DELETE FROM a WHERE name = 'b'")
        for ending in ("", "-wal"):
            shutil.copy(tmp_path / f"a.{extension}{ending}", folder)
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path: connect(Path(path).resolve(strict=True)))
    before = snapshot(tmp_path)
    for each in (folder, tmp_path):
        assert open_layer(each / f"a.{extension}").values("name").tolist() == ["a", "c"]
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("extension", ["gml", "dxf", "mif", "gmt", "fgb"])
def test_a_description_of_another_source_is_not_followed(tmp_path, url, extension):
    other = write(tmp_path / "other.geojson")
    layers = "".join(
        f"<OGRVRTLayer name='other'><SrcDataSource>{each}</SrcDataSource></OGRVRTLayer>"
        for each in (other, url)
    )
    vrt = f"<OGRVRTDataSource>{layers}</OGRVRTDataSource>"
    for text in (vrt, f"<OGRWFSDataSource><URL>{url}</URL></OGRWFSDataSource>"):
        start = "fgb\x03fgb\x01" * (extension == "fgb")
        with pytest.raises(InputError, match=r"damaged|no rows"):
            open_layer(saved(tmp_path / f"a.{extension}", start + text))


def test_links_in_gml_and_json_are_not_followed(tmp_path, url):
    gml = (CASES / "points.gml").read_text()
    schema = f"{url}?SERVICE=WFS&amp;VERSION=1.1.0&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=ogr:points"
    link = f'<ogr:owner xmlns:xlink="http://www.w3.org/1999/xlink" xlink:href="{url}#x"/><ogr:name>'
    gml = (
        gml.replace("points.xsd", schema)
        .replace("<ogr:name>", link)
        .replace("ogr:FeatureCollection", "wfs:FeatureCollection")
        .replace("xmlns:ogr", 'xmlns:wfs="http://www.opengis.net/wfs" xmlns:ogr')
    )
    assert len(open_layer(saved(tmp_path / "a.gml", gml))) == 3
    include = f'<xs:include schemaLocation="/vsicurl/{url}"/><xs:import '
    saved(tmp_path / "a.xsd", (CASES / "points.xsd").read_text().replace("<xs:import ", include, 1))
    assert len(open_layer(tmp_path / "a.gml")) == 3

    crs = {"crs": {"type": "link", "properties": {"href": url}}, "spatialReference": {"wkt": url}}
    for name in ("topo.json", "esri.json"):
        with suppress(InputError):
            open_layer(saved(tmp_path / name, json.loads((CASES / name).read_text()) | crs))


@pytest.mark.filterwarnings("ignore:HTTP response code")
def test_the_other_process_has_no_network_even_for_a_driver_that_wants_it(url, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with process.confined(["GeoJSON", "HTTP"], {}, 0) as run:
        for source in (url, f"GeoJSON:{url}"):
            with pytest.raises(ValueError):
                run(calls.list_layers, source)


@pytest.mark.parametrize("module", ["VirtualOGR", "VirtualShape", "/**/ 'VirtualText'"])
def test_virtual_tables_are_refused(tmp_path, url, module):
    with closing(sqlite3.connect(path := write(tmp_path / "a.sqlite"))) as database, database:
        database.execute("PRAGMA writable_schema = ON")
        definition = f"CREATE VIRTUAL TABLE v USING {module}('{url}')"
        database.execute("INSERT INTO sqlite_master VALUES ('table', 'v', 'v', 0, ?)", [definition])
    with pytest.raises(InputError, match="other data sources"):
        open_layer(path)


@pytest.mark.parametrize(
    "text",
    [
        'Open Table "b"\nCreate View a As\n',
        'begin_metadata\n"\\IsSeamless" = "TRUE"\n',
        "Fields 1\rcreate view a\r",
    ],
)
def test_mapinfo_views_and_seamless_tables_are_refused(tmp_path, text):
    with pytest.raises(InputError, match="view of other MapInfo tables"):
        open_layer(saved(tmp_path / "a.tab", f"!table\n!version 300\n{text}"))


def test_a_read_that_never_ends_is_stopped(tmp_path, monkeypatch):
    with closing(sqlite3.connect(path := tmp_path / "a.sqlite")) as database:
        endless = (
            "WITH RECURSIVE n(lat) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT lat FROM n WHERE lat > 1"
        )
        database.execute(f"CREATE VIEW v AS {endless}")
    monkeypatch.setattr(process, "SECONDS_ALLOWED", 0.5)
    with pytest.raises(InputError, match="wasn't done"):
        open_layer(path)


@pytest.mark.parametrize("extension", ["geojson", "gpkg", "kml", "parquet", "xlsx"])
def test_gzip_of_any_single_file(tmp_path, extension):
    write_layer(open_layer(saved(tmp_path / "a.csv", CSV)), path := tmp_path / f"b.{extension}")
    for name in (f"b.{extension}.GZ", f"c.{extension}"):
        (tmp_path / name).write_bytes(gzip.compress(path.read_bytes()))
        assert open_layer(tmp_path / name).coordinates.tolist() == PLACES


def test_bad_gzip(tmp_path, monkeypatch):
    packed = gzip.compress(CSV.encode())
    for data, message in ((packed[:-9], "cut short"), (gzip.compress(packed), "inside an archive")):
        (path := tmp_path / "a.csv.gz").write_bytes(data)
        with pytest.raises(InputError, match=message):
            open_layer(path)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="The limit is"):
        open_layer(CASES / "points.csv.gz")


def test_workbooks_and_text_under_each_other_s_extensions(tmp_path):
    assert open_layer(CASES / "workbook_named.csv").values("name").tolist() == ["a", "b", "c"]
    assert open_layer(shutil.copy(CASES / "points.ods", tmp_path / "a.csv")).coordinates.tolist() == PLACES
    assert open_layer(saved(tmp_path / "a.xls", CSV.replace(",", "\t"))).coordinates.tolist() == PLACES


def test_the_one_table_with_locations_in_a_zip(tmp_path):
    assert open_layer(CASES / "gtfs.zip").coordinates.tolist() == PLACES
    members = {"README.txt": "Columns:\nlat, lon\n", "codes.csv": "a,b\n1,2\n", "stops.txt": CSV}
    assert open_layer(zipped(tmp_path / "a.zip", members)).coordinates.tolist() == PLACES
    with pytest.raises(InputError, match=r"'stops', 'shapes'.*--layer"):
        open_layer(zipped(tmp_path / "a.zip", members | {"shapes.txt": "shape_pt_lat,shape_pt_lon\n1,2\n"}))


def test_zipped_mapinfo_and_names_in_a_code_page(tmp_path):
    members = {f"data/{part.name}": part.read_bytes() for part in CASES.glob("mapinfo.*")}
    assert len(open_layer(zipped(tmp_path / "a.zip", members | {"about.xml": "<metadata/>"}))) == 3
    assert len(open_layer(CASES / "cp932_names.zip", layer="避難所一覧表")) == 4
