import json
import re
import sqlite3
import struct
import zipfile
from contextlib import closing, suppress

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pytest
import shapely

from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer
from geocluster.layers.readers import archives
from tests.support.silent_server import unvisited_url

POINT = {"type": "Point", "coordinates": [1, 2]}
FEATURE = {"type": "Feature", "properties": {"a": 1}, "geometry": POINT}
EXTENSIONS = ["shp", "zip", "geojson", "gpkg", "fgb", "parquet", "kml", "kmz", "gpx", "xlsx", "csv"]


def towns(names=("a", "b"), column="name", crs=4326):
    lon = np.arange(len(names))
    return geopandas.GeoDataFrame({column: names}, geometry=geopandas.points_from_xy(lon, lon % 80), crs=crs)


def saved(path, text):
    path.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("encoding", "column", "names"),
    [
        ("cp932", "名称", ["髙松市役所①", "七尾中学校"]),
        ("cp1252", "name", ["México", "Zürich"]),
        ("utf-8", "名称", ["東京", "é"]),
    ],
)
def test_a_shapefile_with_no_cpg_keeps_its_text(tmp_path, caplog, encoding, column, names):
    towns(names, column).to_file(tmp_path / "a.shp", encoding=encoding)
    assert open_layer(tmp_path / "a.shp").values(column).tolist() == names
    assert caplog.text == ""
    (tmp_path / "a.cpg").unlink()
    assert open_layer(tmp_path / "a.shp").values(column).tolist() == names
    assert (f"read as {encoding}" in caplog.text) == (encoding != "utf-8")


@pytest.mark.parametrize("part", ["a.dbf", "a.shx"])
def test_a_missing_or_cut_sidecar_is_named(tmp_path, part):
    towns().to_file(tmp_path / "a.shp")
    (tmp_path / part).write_bytes((tmp_path / part).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{part} is cut short"):
        open_layer(tmp_path / "a.shp")
    (tmp_path / part).unlink()
    with pytest.raises(InputError, match=f"{part} is missing"):
        open_layer(tmp_path / "a.shp")


def test_a_shapefile_with_no_prj(tmp_path, caplog):
    towns().to_file(tmp_path / "degrees.shp")
    towns().to_crs(3857).to_file(tmp_path / "metres.shp")
    for path in tmp_path.glob("*.prj"):
        path.unlink()
    assert open_layer(tmp_path / "degrees.shp").coordinates.tolist() == [[0, 0], [1, 1]]
    assert "no CRS" in caplog.text
    with pytest.raises(InputError, match="--crs"):
        open_layer(tmp_path / "metres.shp")
    assert open_layer(tmp_path / "metres.shp", crs=3857).coordinates[1] == pytest.approx([1, 1])


def test_zipped_shapefiles_in_subfolders(tmp_path, monkeypatch):
    towns().to_file(tmp_path / "a.shp")
    parts = list(tmp_path.iterdir())
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("README.txt", "Notes")
        archive.writestr("__MACOSX/data/._a.shp", "junk")
        for part in parts:
            archive.write(part, f"data/2024/{part.name.upper()}")
    assert open_layer(path).values("name").tolist() == ["a", "b"]
    with zipfile.ZipFile(path, "a") as archive:
        for part in parts:
            archive.write(part, f"../other{part.suffix}")
    with pytest.raises(InputError, match=r"'A', 'other'.*--layer"):
        open_layer(path)
    assert len(open_layer(path, layer="other")) == 2
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="The limit is"):
        open_layer(path)


def test_geopackage_layers(tmp_path):
    path = tmp_path / "a.gpkg"
    pyogrio.write_dataframe(pd.DataFrame({"note": ["x"]}), path, layer="notes")
    with pytest.raises(InputError, match="Found no locations"):
        open_layer(path)
    towns()[:0].to_file(path, layer="empty")
    towns().to_file(path, layer="first")
    assert open_layer(path).column_names == ["name"]
    towns(["c"], crs=3857).to_file(path, layer="second")
    with pytest.raises(InputError, match=r"'first', 'second'.*--layer"):
        open_layer(path)
    assert open_layer(path, layer="Second").crs == "EPSG:3857"
    with pytest.raises(InputError, match="no layer 'third'"):
        open_layer(path, layer="third")


def test_curves_are_located_and_kept_where_the_format_has_them(tmp_path):
    arc = struct.pack("<BII6d", 1, 8, 3, -1, 0, 0, 1, 1, 0)
    options = {"geometry_name": "g", "geometry_type": "Unknown", "crs": "EPSG:4326"}
    pyogrio.write_arrow(pa.table({"g": [arc]}), tmp_path / "a.gpkg", **options)
    layer = open_layer(tmp_path / "a.gpkg")
    assert layer.coordinates[0] == pytest.approx([0, 2 / np.pi], abs=1e-3)
    write_layer(layer, tmp_path / "b.gpkg")
    assert pyogrio.read_arrow(tmp_path / "b.gpkg")[1]["geom"].to_pylist() == [arc]
    write_layer(layer, tmp_path / "b.shp")
    assert geopandas.read_file(tmp_path / "b.shp").geometry[0].length == pytest.approx(np.pi, abs=1e-2)


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_geoparquet_keeps_rows_with_null_or_empty_geometry(tmp_path, encoding):
    shapes = geopandas.GeoSeries.from_wkt(["POINT (0 0)", "POINT EMPTY", None], crs=3857)
    shapes.to_frame("shape").to_parquet(tmp_path / "a.parquet", geometry_encoding=encoding)
    layer = open_layer(tmp_path / "a.parquet")
    assert (layer.crs, np.isnan(layer.coordinates[:, 0]).tolist()) == ("EPSG:3857", [False, True, True])


def test_plain_parquet_with_columns_or_wkb(tmp_path):
    pd.DataFrame({"lat": [2], "lon": [1]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"geom": [shapely.Point(1, 2).wkb]}).to_parquet(tmp_path / "b.parquet")
    assert [open_layer(path).coordinates.tolist() for path in tmp_path.iterdir()] == [[[1, 2]]] * 2


@pytest.mark.parametrize(
    "text",
    [
        f"{json.dumps(FEATURE)}\n\n{json.dumps(FEATURE)}\n",
        f"\x1e{json.dumps(FEATURE)}\n" * 2,
        "\ufeff" + json.dumps({"features": [FEATURE, FEATURE], "type": "FeatureCollection"}),
        [FEATURE, POINT],
    ],
)
def test_forms_of_geojson(tmp_path, text):
    assert open_layer(saved(tmp_path / "a.geojsonl", text)).coordinates.tolist() == [[1, 2], [1, 2]]


def test_a_named_geojson_crs_is_honoured_and_a_false_one_refused(tmp_path):
    def with_crs(name):
        feature = {"geometry": {"type": "Point", "coordinates": [111319.49079327357, 0]}}
        return saved(tmp_path / "a.json", {"crs": {"properties": {"name": name}}, "features": [feature]})

    assert open_layer(with_crs("urn:ogc:def:crs:EPSG::3857")).coordinates[0] == pytest.approx([1, 0])
    with pytest.raises(InputError, match=r"aren't degrees.*--crs"):
        open_layer(with_crs("urn:ogc:def:crs:OGC:1.3:CRS84"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            {"features": [FEATURE, {"geometry": {"type": "Point", "coordinates": ["a", 1]}}]},
            "malformed.*row 1",
        ),
        ({"features": [{"geometry": {"type": "Circle", "coordinates": [1, 1]}}]}, "unknown type"),
        ([FEATURE, {"a": 1}], "isn't GeoJSON"),
        ({"type": "Topology", "objects": {}}, "no rows"),
        ({"type": "FeatureCollection", "features": []}, "no rows"),
        ("[" * 100_000, "64 levels"),
        (json.dumps(FEATURE).replace('"a": 1', '"a": ' + "[" * 70 + "]" * 70), "64 levels"),
    ],
    ids=range(7),
)
def test_bad_geojson(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_layer(saved(tmp_path / "a.geojson", text))


def test_all_the_folders_of_a_kmz_are_read_in_order(tmp_path):
    document = """<kml xmlns="http://www.opengis.net/kml/2.2"><Document>
      <Folder><name>North</name><Placemark id="p1"><name>A</name><description>&lt;b>x&lt;/b></description>
        <ExtendedData><Data name="zip"><value>01234</value></Data></ExtendedData>
        <Point><coordinates> 1, 2 </coordinates></Point></Placemark></Folder>
      <Folder><name>South</name><Folder><name>Deep</name><Placemark><name>B</name>
        <LineString><coordinates>179,0,0 -177,0,0</coordinates></LineString></Placemark></Folder></Folder>
      <Placemark><name>C</name></Placemark></Document></kml>"""
    with zipfile.ZipFile(path := tmp_path / "a.kmz", "w") as archive:
        archive.writestr("doc.kml", document)
    layer = open_layer(path)
    np.testing.assert_allclose(layer.coordinates, [[1, 2], [-179, 0], [np.nan, np.nan]])
    write_layer(layer, tmp_path / "b.kml")
    for each in (layer, open_layer(tmp_path / "b.kml")):
        assert {name: each.values(name).tolist() for name in each.column_names} == {
            "id": ["p1", None, None],
            "name": ["A", "B", "C"],
            "description": ["<b>x</b>", None, None],
            "folder": ["North", "Deep", None],
            "zip": ["01234", None, None],
        }
    assert open_layer(path, layer="South").values("name").tolist() == ["B"]


def test_a_gpx_track_is_its_points_unless_there_are_waypoints_too(tmp_path):
    track = """<trk><name>Run</name><trkseg><trkpt lat="0" lon="1"><ele>3.5</ele></trkpt>
      <trkpt lat="0" lon="3"><extensions><x><hr>140</hr></x></extensions></trkpt></trkseg></trk>"""
    layer = open_layer(
        saved(tmp_path / "a.gpx", f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{track}</gpx>')
    )
    assert layer.coordinates.tolist() == [[1, 0], [3, 0]]
    assert (layer.values("ele").tolist(), layer.values("hr").tolist()) == ([3.5, None], [None, 140])
    both = saved(tmp_path / "b.gpx", f'<gpx><wpt lat="5" lon="6"/>{track}</gpx>')
    with pytest.raises(InputError, match="'waypoints', 'track_points'"):
        open_layer(both)
    assert open_layer(both, layer="tracks").coordinates[0] == pytest.approx([2, 0])


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("data", [b"", b"Not found", bytes(range(256)) * 9], ids=["empty", "text", "binary"])
def test_empty_and_wrong_files_get_one_plain_line(tmp_path, extension, data):
    (path := tmp_path / f"a.{extension}").write_bytes(data)
    with pytest.raises(InputError, match=r"^[^\n]{10,400}$"):
        open_layer(path)


@pytest.mark.parametrize("extension", ["shp", "zip", "geojson", "gpkg", "fgb", "parquet", "kml", "xlsx"])
def test_truncated_files_get_one_plain_line(tmp_path, extension):
    write_layer(open_layer(towns([f"town {n}" for n in range(100)])), path := tmp_path / f"a.{extension}")
    whole = path.read_bytes()
    for size in (20, len(whole) // 2, len(whole) - 30):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"^[^\n]{10,400}$"):
            open_layer(path)


@pytest.mark.parametrize("extension", ["shp", "SHP", "gpkg", "fgb", "FGB", "parquet", "xlsx", "zip"])
def test_paths_that_look_like_uris(tmp_path, extension):
    (folder := tmp_path / "new! (a;b) #1? 東").mkdir()
    for _ in range(2):
        write_layer(open_layer(towns()), folder / f"it's;here!.{extension}")
    assert open_layer(folder / f"it's;here!.{extension}").values("name").tolist() == ["a", "b"]


@pytest.fixture
def url():
    with unvisited_url() as address:
        yield address


def test_a_url_is_no_input(url):
    for name in (url, f"/vsicurl/{url}", f"zip+{url}", f"GeoJSON:{url}"):
        with pytest.raises(InputError, match=r"local file|doesn't exist"):
            open_layer(name)


def test_no_extension_lets_a_file_name_a_remote_source(tmp_path, url):
    source = f"<OGRVRTLayer name='a'><SrcDataSource>{url}</SrcDataSource></OGRVRTLayer>"
    vrt = f"<OGRVRTDataSource>{source}</OGRVRTDataSource>"
    for extension in [*EXTENSIONS, "vrt"]:
        for text in (vrt, f"<OGRWFSDataSource><URL>{url}</URL></OGRWFSDataSource>", f"fgb\x03{vrt}"):
            with pytest.raises(InputError):
                open_layer(saved(tmp_path / f"a.{extension}", text))
        with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
            archive.writestr(f"a.{extension}", vrt)
        with pytest.raises(InputError):
            open_layer(tmp_path / "b.zip")
    write_layer(open_layer(towns()), saved(tmp_path / "a.gpkg", vrt))
    assert len(open_layer(tmp_path / "a.gpkg")) == 2


def test_links_inside_files_are_not_followed(tmp_path, url, caplog):
    linked = saved(tmp_path / "a.geojson", {"crs": {"type": "link", "properties": {"href": url}}} | FEATURE)
    with pytest.raises(InputError, match=r"link.*--crs"):
        open_layer(linked)
    assert len(open_layer(linked, crs=4326)) == 1

    placemark = (
        f"<Placemark><styleUrl>{url}#s</styleUrl><Point><coordinates>1,2</coordinates></Point></Placemark>"
    )
    link = f"<NetworkLink><Link><href>{url}</href></Link></NetworkLink>"
    kml = f"<kml><Document>{link}{placemark}</Document></kml>"
    assert len(open_layer(saved(tmp_path / "a.kml", kml))) == 1
    assert "network links" in caplog.text
    with pytest.raises(InputError):
        open_layer(saved(tmp_path / "a.gpx", f'<!DOCTYPE gpx [<!ENTITY e SYSTEM "{url}">]><gpx>&e;</gpx>'))

    towns().to_file(tmp_path / "a.shp")
    saved(tmp_path / "a.prj", url)
    with suppress(InputError):
        open_layer(tmp_path / "a.shp")

    towns().to_file(tmp_path / "a.gpkg")
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database, database:
        database.execute("PRAGMA writable_schema = ON")
        definition = f"CREATE VIRTUAL TABLE v USING VirtualOGR('{url}')"
        database.execute("INSERT INTO sqlite_master VALUES ('table', 'v', 'v', 0, ?)", [definition])
    with pytest.raises(InputError, match="other data sources"):
        open_layer(tmp_path / "a.gpkg")


@pytest.mark.parametrize("extension", ["fgb", "gpkg", "parquet"])
def test_a_url_in_place_of_a_crs_is_not_fetched(tmp_path, url, extension):
    crs = "+proj=laea +lat_0=50 +lon_0=9 +datum=WGS84"
    write_layer(open_layer(towns(crs=crs)), path := tmp_path / f"a.{extension}")
    pattern = rb'\{"\$schema.*?\}\]\}\}' if extension == "parquet" else rb"PROJC[RS]+\[[ -~]+\]"
    quote = b'"' * (extension == "parquet")

    def link(match):
        return (quote + url.encode() + b"?").ljust(len(match[0]) - len(quote), b"a") + quote

    changed, n_changes = re.subn(pattern, link, path.read_bytes())
    assert n_changes
    path.write_bytes(changed)
    with suppress(InputError):
        open_layer(path)
