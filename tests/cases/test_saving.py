"""Saving loses nothing and leaks nothing, whatever the file holds already and whoever else writes to it."""

import bz2
import re
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import geopandas
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely
import xlsxwriter

import geocluster as geo
from geocluster import staging
from geocluster.errors import InputError
from geocluster.layers import open_layer

FORMATS = ["csv", "xlsx", "geojson", "gpkg", "fgb", "kml", "shp", "parquet"]
PLACES = {"lat": [1.5, 1.75, 8.0, 8.25], "lon": [3.5, 3.75, 9.0, 9.25]}
NOON_NS = 12 * 3600 * 10**9


def four(value, arrow_type=None):
    return pa.array([value, None, value, value], arrow_type)


# Each Arrow type, with the text that a format which lacks it holds.
ARROW_TYPES = {
    "views": (four(["a", None], pa.large_list(pa.string_view())), '["a", null]'),
    "pair": (four(["a", "b"], pa.list_(pa.string_view(), 2)), '["a", "b"]'),
    "record": (four({"k": ["a"]}, pa.struct({"k": pa.list_(pa.string_view())})), '{"k": ["a"]}'),
    "map": (four([("k", "v")], pa.map_(pa.string_view(), pa.string_view())), '[["k", "v"]]'),
    "blobs": (four([b"\1"], pa.list_(pa.binary_view())), '["01"]'),
    "list_view": (four([1, 2], pa.list_view(pa.int8())), "[1, 2]"),
    "labels": (four(["a"], pa.list_(pa.dictionary(pa.int8(), pa.string()))), '["a"]'),
    "clock": (four(NOON_NS + 1, pa.time64("ns")), "12:00:00.000000001"),
    "noon": (four(NOON_NS, pa.time64("ns")), "12:00:00"),
    "seconds": (four(1, pa.time32("s")), "00:00:01"),
    "clocks": (four([NOON_NS + 1], pa.list_(pa.time64("ns"))), '["12:00:00.000000001"]'),
    "moments": (four([1], pa.list_(pa.timestamp("ns"))), '["1970-01-01T00:00:00.000000001"]'),
    "wait": (four(1, pa.duration("ns")), "P0DT0H0M0.000000001S"),
    "far": (four(3_000_000, pa.date32()), "10183-09-21"),
    "never": (four(10**12, pa.timestamp("s")), "33658-09-27T01:46:40"),
    "day": (four(date(2020, 1, 2), pa.date64()), "2020-01-02"),
    "money": (four(Decimal("1.2345678901234567891"), pa.decimal256(40, 19)), "1.2345678901234567891"),
    "cents": (four(Decimal("1.25"), pa.decimal32(5, 2)), "1.25"),
    "half": (four(1.5).cast(pa.float16()), "1.5"),
    "huge": (four(2**64 - 1, pa.uint64()), str(2**64 - 1)),
    "code": (four(b"\xab\xcd", pa.binary(2)), "abcd"),
    "uuid": (four(b"\xaa" * 16, pa.uuid()), "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
    "runs": (pa.RunEndEncodedArray.from_arrays([1, 2, 4], ["a", None, "a"]), "a"),
    "either": (pa.UnionArray.from_sparse(pa.array([0] * 4, pa.int8()), [four("a")]), "a"),
    "span": (four(pa.MonthDayNano([1, 2, 3])), "[1, 2, 3]"),
}


@pytest.mark.parametrize("name", ARROW_TYPES)
def test_every_arrow_type_is_saved_after_the_layer_was_edited(tmp_path, name):
    values, text = ARROW_TYPES[name]
    result = geo.cluster(pa.table(PLACES | {name: values}), k=2)
    result.layer = result.layer.drop(index=2)
    for extension in FORMATS:
        result.save(path := tmp_path / f"a.{extension}")
        geo.load(path).save(tmp_path / "back.csv")
        cells = pd.read_csv(tmp_path / "back.csv", dtype=str, keep_default_na=False)[name]
        assert cells.tolist() == [text, "", text], extension


def test_a_polars_list_of_strings_is_saved_after_the_layer_was_read(tmp_path):
    tags = [["a", "b"], [], None, ["c"]]
    result = geo.cluster(pytest.importorskip("polars").DataFrame(PLACES | {"tags": tags}), k=2)
    assert result.layer.tags.tolist() == tags
    result.save(tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["tags"].to_pylist() == tags


@pytest.mark.parametrize("route", ["arrow", "parquet", "saved"])
@pytest.mark.parametrize(
    "cover",
    [pd.Categorical([11, 12, None, 82]), pd.Categorical(["b", "a", None, "b"], ["b", "a"], ordered=True)],
)
def test_categories_stay_categories(tmp_path, route, cover):
    frame, source = pd.DataFrame(PLACES | {"cover": cover}), tmp_path / "a.parquet"
    if route == "arrow":
        source = pa.table(frame)
    elif route == "parquet":
        frame.to_parquet(source)
    else:
        geo.cluster(frame, k=2).save(source)
    pd.testing.assert_series_equal(geo.cluster(source, k=2).layer.cover, frame.cover)


def shops(**columns):
    return geo.cluster(pd.DataFrame(PLACES | columns), k=2)


def everything_in(path):
    """All the bytes of a file, unpacked if it is a zip."""
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.infolist()))


def layer_names(path):
    return set(pyogrio.list_layers(path)[:, 0])


@pytest.mark.parametrize("extension", ["gpkg", "xlsx", "zip"])
def test_threads_that_add_layers_to_one_file_all_succeed(tmp_path, extension):
    path, result, names = tmp_path / f"a.{extension}", shops(), set("abcdef")
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: result.save(path, layer=name), names))
    assert layer_names(path) == names
    assert list(tmp_path.iterdir()) == [path]


def test_another_process_waits_for_a_bundle_and_both_are_kept(tmp_path):
    script = (
        "import sys; from geocluster.layers import open_layer, write_layer;"
        "rows = open_layer([(1, 2)], order='lonlat'); print(flush=True); input();"
        "[write_layer(rows, sys.argv[1], layer=f'n{n}') for n in range(8)]"
    )
    path, result = tmp_path / "a.gpkg", shops()
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with staging.together():
            result.save_bundle(path)
            other.stdin.write(b"\n")
            other.stdin.flush()
            with pytest.raises(subprocess.TimeoutExpired):
                other.wait(1.5)
    assert other.returncode == 0
    assert layer_names(path) >= {"clusters", "centers", *(f"n{n}" for n in range(8))}
    assert list(tmp_path.iterdir()) == [path]


def test_a_writer_that_waits_too_long_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "LOCK_WAIT_SECONDS", 0.01)
    result = shops()
    with staging.locked(path := tmp_path / "a.xlsx"), ThreadPoolExecutor(1) as pool:
        assert "still writing" in str(pool.submit(result.save, path, layer="a").exception())
    assert not list(tmp_path.iterdir())


SECRETS = [f"secret{n}" for n in range(4)]


def client_workbook(path):
    with xlsxwriter.Workbook(path) as book:
        data, notes = book.add_worksheet("Ann's shops"), book.add_worksheet("Notes")
        for at, (name, values) in enumerate((PLACES | {"owner": SECRETS}).items()):
            data.write_column(0, at, [name, *values])
        book.define_name("Owners", "='Ann''s shops'!$C$2:$C$5")
        notes.write_column("A1", ["lat", "Keep this"])
        notes.write_formula("B1", "='Ann''s shops'!C2", None, SECRETS[0])
        notes.write_formula("B2", "=INDEX(Owners,2)", None, SECRETS[1])
        notes.write_formula("B3", "=A2", None, "Keep this")
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"categories": "='Ann''s shops'!$C$2:$C$5", "values": "='Ann''s shops'!$A$2:$A$5"})
        notes.insert_chart("D1", chart)
    return path


def test_a_dropped_column_leaves_no_copy_in_a_workbook(tmp_path):
    result = geo.cluster(path := client_workbook(tmp_path / "a.xlsx"), k=2, layer="Ann's shops")
    del result.layer["owner"]
    result.save(path, layer="Ann's shops")
    assert b"secret" not in everything_in(path) and b"owner" not in everything_in(path)
    formulas, values = (openpyxl.load_workbook(path, data_only=each)["Notes"] for each in (False, True))
    assert [cell.value for cell in formulas["B"]] == ["='Ann''s shops'!C2", "=INDEX(Owners,2)", "=A2"]
    assert list(values.values) == [("lat", None), ("Keep this", None), (None, None)]


def test_copies_of_copies_go_too_and_unrelated_results_stay(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        third, second, data, first, own = map(book.add_worksheet, ["Third", "Second", "Data", "First", "Own"])
        for at, (name, values) in enumerate((PLACES | {"owner": SECRETS}).items()):
            data.write_column(0, at, [name, *values])
        first.write_array_formula("Z9:AA10", "{=Data!B2:C3}", None, "secret")
        for cell in ("Z10", "AA9", "AA10"):
            first.write_number(cell, 987654)
        first.write_row("A9", [12, 13])
        first.write_formula("A1", "=UPPER(Z9)", None, "secret")
        book.define_name("Loud", "=First!$A$1")
        book.define_name("Louder", '=Loud&"!"')
        second.write_formula("A1", "=Louder", None, "secret")
        third.write_formula("A1", "=Second!A1", None, "secret")
        own.write_formula("A1", "=6*7", None, 42)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"categories": "=Third!$A$1:$A$1", "values": "=Own!$A$1:$A$1"})
        own.insert_chart("D1", chart)
    shops().save(path, layer="Data")
    assert not re.search(b"secret|987654", everything_in(path))
    values = openpyxl.load_workbook(path, data_only=True)
    assert [values["Own"]["A1"].value, values["First"]["A9"].value, values["First"]["B9"].value] == [
        42,
        12,
        13,
    ]


def test_a_shared_formula_and_the_preview_lose_their_copies_too(tmp_path):
    shared = '<c r="B2" t="str"><f t="shared" si="0"/><v>secret1</v></c>'
    preview = '<Relationship Id="t" Type="/thumbnail" Target="docProps/thumbnail.jpeg"/></Relationships>'
    with (
        zipfile.ZipFile(client_workbook(tmp_path / "plain.xlsx")) as old,
        zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as new,
    ):
        parts = {name: old.read(name).decode() for name in old.namelist()}
        notes = parts["xl/worksheets/sheet2.xml"].replace("<f>", '<f t="shared" ref="B1:B2" si="0">', 1)
        parts["xl/worksheets/sheet2.xml"] = re.sub('<c r="B2".*?</c>', shared, notes)
        parts["_rels/.rels"] = parts["_rels/.rels"].replace("</Relationships>", preview)
        for name, text in (parts | {"docProps/thumbnail.jpeg": "secret"}).items():
            new.writestr(name, text)
    shops().save(path, layer="Ann's shops")
    assert not re.search(b"secret|thumbnail", everything_in(path))


@pytest.mark.parametrize("source", ['sheet="Ann\'s shops" ref="A1:C5"', 'name="Owners"'])
def test_a_sheet_that_a_pivot_table_has_copied_is_not_replaced(tmp_path, source):
    link = '<Relationship Id="p" Type="/pivotCacheDefinition" Target="cache.xml"/></Relationships>'
    with (
        zipfile.ZipFile(client_workbook(tmp_path / "plain.xlsx")) as old,
        zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as new,
    ):
        new.writestr("xl/cache.xml", f"<cache><cacheSource><worksheetSource {source}/></cacheSource></cache>")
        for name in old.namelist():
            end = b"</Relationships>" if name == "xl/_rels/workbook.xml.rels" else link.encode()
            new.writestr(name, old.read(name).replace(end, link.encode()))
    with pytest.raises(InputError, match="pivot table"):
        shops().save(path, layer="Ann's shops")
    shops().save(path, layer="More")


@pytest.mark.parametrize("way", ["layer", "bundle"])
def test_a_dropped_column_leaves_no_copy_in_a_geopackage(tmp_path, way):
    def save(result):
        result.save_bundle(path) if way == "bundle" else result.save(path, layer="shops")

    path = tmp_path / "a.gpkg"
    save(shops(owner=[each * 5000 for each in SECRETS]))
    if way == "layer":
        styles = {
            "f_table_name": "shops",
            "styleQML": ['<r attr="owner"><c value="secret0"/></r>', "<plain/>"],
        }
        pyogrio.write_dataframe(pd.DataFrame(styles), path, layer="layer_styles")
    save(shops())
    assert b"secret" not in path.read_bytes()
    assert way == "bundle" or b"<plain/>" in path.read_bytes()


@pytest.mark.parametrize("extension", ["shp", "zip"])
def test_a_shapefile_s_attribute_indexes_go_with_it(tmp_path, extension):
    shops(owner=SECRETS).save(path := tmp_path / f"a.{extension}")
    for name in ("a.owner.atx", "a.idm", "a.ind", "a.AIN"):
        if extension == "zip":
            with zipfile.ZipFile(path, "a") as archive:
                archive.writestr(name, "secret")
        else:
            (tmp_path / name).write_text("secret")
    shops().save(path, layer="a" if extension == "zip" else None)
    assert not any(b"secret" in everything_in(each) for each in tmp_path.iterdir())


@pytest.mark.parametrize("held", ["charts", "comments", "formulas", "protection"])
def test_a_workbook_of_one_sheet_with_more_than_values_is_not_replaced(tmp_path, held):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        (sheet := book.add_worksheet()).write_row("A1", [1, "=A1" if held == "formulas" else 2])
        if held == "charts":
            (chart := book.add_chart({"type": "line"})).add_series({"values": "=Sheet1!A1:B1"})
            sheet.insert_chart("D1", chart)
        elif held == "comments":
            sheet.write_comment("A1", "Checked")
        elif held == "protection":
            sheet.protect()
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"{held}.*would delete"):
        shops().save(path)
    assert path.read_bytes() == before


POINT = '"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [1, 2]}'
PLACEMARK = "<Placemark><Point><coordinates>1,2</coordinates></Point></Placemark>"


@pytest.mark.parametrize(
    ("name", "text", "held"),
    [
        ("a.kml", f'<kml><Document><Style id="a"/>{PLACEMARK}</Document></kml>', "styles"),
        ("a.csv", "Shops, under an open licence\n\nid,lat,lon\na,1.5,2.5\n", "titles"),
        ("a.geojson", f'{{"type": "FeatureCollection", "features": [{{{POINT}, "note": 1}}]}}', "'note'"),
    ],
)
def test_the_input_is_not_saved_over_if_some_of_it_was_not_read(tmp_path, name, text, held):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{held}.*would delete"):
        geo.cluster(path, k=1).save(path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("header", "cells", "moved", "options"),
    [
        ("lat,lon", ["1.50,3.5", "2°30'N,4", "8,9", ","], "-7.25,6.5", {}),
        ("N,E", ["1,3", "2,4", "8,9", ","], "-7.25,6.5", {"lat": "N", "lon": "E"}),
        ("x,y", ["100,300", "200,400", "800,900", ","], "6.5,-7.25", {"crs": 3857}),
        ("at", ['"3.5, 1.5"', '"4.5, 2.5"', '"9.5, 8.5"'], '"6.5, -7.25"', {"order": "lonlat"}),
        ("WKT", ["POINT(3 1)", "POINT(4 2)", "POINT(9 8)"], "POINT (6.5 -7.25)", {}),
        ("lat,lat_dir,lon,lon_dir", ["1,N,3,W", "2,N,4,W", "8,N,9,W"], "7.25,S,6.5,E", {}),
        ("lat,lat_dir,lon", ["-1,S,3", "-2,S,4", "8,N,9"], "-7.25,S,6.5", {}),
        ("Latitude (S),Longitude (W)", ["1,3", "2,4", "8,9"], "7.25,-6.5", {}),
        ("lat_deg,lat_min,lon_deg,lon_min", ["1,5,3,5", "2,5,4,5", "8,1,9,1"], "-7,15,6,30", {}),
        (
            "lat_deg,lat_min,lat_sec,N/S,lon_deg,lon_min,lon_sec,E/W",
            ["1,5,1.5,N,3,5,2,W", "2,5,1,N,4,5,2,W", "8,1,1,N,9,1,2,W"],
            "7,15,0,S,6,30,0,E",
            {},
        ),
    ],
)
def test_a_moved_point_is_saved_in_the_cells_that_it_came_from(tmp_path, header, cells, moved, options):
    def lines(cells):
        return [f"{header},id", *(f"{each},r{at}" for at, each in enumerate(cells))]

    (tmp_path / "a.csv").write_text("\n".join(lines(cells)))
    result = geo.cluster(tmp_path / "a.csv", k=2, **options)
    result.layer.loc[2, "geometry"] = shapely.Point(6.5, -7.25)
    result.save(tmp_path / "b.csv")
    saved = [line.rsplit(",", 2)[0] for line in (tmp_path / "b.csv").read_text().splitlines()]
    assert saved == lines([*cells[:2], moved, *cells[3:]])
    result.save(tmp_path / "b.xlsx")
    assert geo.cluster(tmp_path / "b.xlsx", k=1, **options).layer.geometry[2] == shapely.Point(6.5, -7.25)


@pytest.mark.parametrize("route", ["a.csv", "a.xlsx", "bundle"])
@pytest.mark.parametrize("place", [(-0.1276, 51.5072), (13.9999999999999, -0.75)])
def test_degrees_minutes_and_seconds_follow_a_point_anywhere(tmp_path, route, place):
    parts = {"deg": [1, 2, 8], "min": [5, 6, 7], "sec": [1, 2, 3]}
    table = pd.DataFrame({f"{axis}_{part}": parts[part] for axis in ("lat", "lon") for part in parts})
    result = geo.cluster(table, k=2)
    result.layer.loc[2, "geometry"] = shapely.Point(place)
    if route == "bundle":
        result.save_bundle(tmp_path / "a.gpkg")
        result, route = geo.load(tmp_path / "a.gpkg"), "a.csv"
    result.save(tmp_path / route)
    again = geo.cluster(tmp_path / route, k=1).layer
    assert "WKT" not in again
    assert again.geometry[2].coords[0] == pytest.approx(place, abs=1e-11)


def test_a_change_of_crs_moves_no_cell(tmp_path):
    result = shops()
    result.layer = result.layer.to_crs(3857)
    result.save(tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv").iloc[:, :2].to_dict("list") == PLACES


def test_a_point_moved_in_a_gis_is_saved_with_its_new_coordinates(tmp_path):
    frame = shops().layer
    frame.loc[1, "geometry"] = shapely.Point(4.5, 2.5)
    frame.to_file(tmp_path / "a.gpkg")
    geo.load(tmp_path / "a.gpkg").save(tmp_path / "a.csv")
    saved = pd.read_csv(tmp_path / "a.csv")
    assert (saved.lat.tolist(), saved.lon.tolist()) == ([1.5, 2.5, 8, 8.25], [3.5, 4.5, 9, 9.25])
    assert "WKT" not in saved


def test_guarded_text_comes_back_as_it_was_and_never_becomes_a_formula(tmp_path):
    texts = ["-East", "'-East", "=1+1", "'tis"]
    shops(**{"@note": texts}).save(first := tmp_path / "a.csv")
    assert pd.read_csv(first)["'@note"].tolist() == ["'-East", "''-East", "'=1+1", "'tis"]
    loaded = geo.load(first)
    assert loaded.layer["@note"].tolist() == texts
    for verbatim in (False, True):
        loaded.save(tmp_path / "b.csv", verbatim=verbatim)
        assert pd.read_csv(tmp_path / "b.csv")["'@note"].equals(pd.read_csv(first)["'@note"])


@pytest.mark.parametrize("n_detailed", [1, 2])
def test_a_workbook_leaves_out_the_shapes_that_do_not_fit(tmp_path, caplog, n_detailed):
    shapes = [shapely.Point(at, 5).buffer(0.1, quad_segs=500 if at < n_detailed else 1) for at in range(2)]
    geo.cluster(geopandas.GeoDataFrame({"id": ["a", "b"]}, geometry=shapes, crs=4326), k=2).save(
        tmp_path / "a.xlsx"
    )
    saved = pd.read_excel(tmp_path / "a.xlsx", engine="openpyxl")
    assert saved.id.tolist() == ["a", "b"] and set(saved.cluster) == {0, 1}
    assert "WKT" not in saved if n_detailed == 2 else saved.WKT.isna().tolist() == [True, False]
    assert "has no shape in" in caplog.text


@pytest.mark.parametrize("name", ["a.osm", "a.osm.bz2"])
def test_an_extract_with_its_ways_before_its_nodes_is_read_whole(tmp_path, name):
    n_ways = 80_400 if name == "a.osm" else 3  # GDAL resolves ways in batches of 75,000.
    way = '<way id="{0}"><nd ref="{0}"/><nd ref="{1}"/><tag k="highway" v="path"/></way>'
    ways = "".join(way.format(at, at + 1) for at in range(n_ways, 0, -1))
    nodes = "".join(f'<node id="{at}" lat="1" lon="{at / 1e4}"/>' for at in range(n_ways + 1, 0, -1))
    text = f'<osm version="0.6">{ways}{nodes}</osm>'.encode()
    (tmp_path / name).write_bytes(text if name == "a.osm" else bz2.compress(text))
    ends = open_layer(tmp_path / name).to_frame().bounds[["minx", "maxx"]].to_numpy()
    assert (ends * 1e4).round().tolist() == [[at, at + 1] for at in range(1, n_ways + 1)]
