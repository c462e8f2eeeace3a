"""`layer=` writes one layer of a file, and everything else in the file stays as it was."""

import re
import zipfile
from datetime import date, datetime
from io import BytesIO
from xml.etree.ElementTree import fromstring

import pandas as pd
import pyogrio
import pytest
import xlsxwriter
from matplotlib.image import imsave

from geocluster.errors import InputError
from geocluster.layers import check_output, open_layer, write_layer

LISTS = {"xl/workbook.xml", "xl/_rels/workbook.xml.rels", "[Content_Types].xml", "xl/styles.xml"}
TEXTS = ["=1+1", '<r><t>a</t></r></is></c><c r="Z9" s="1"><f>1+1</f></c><c><is><r></r>']


def places(first=1.0):
    columns = {"lat": [first, 2.5], "lon": [3.0, 4.0], "note": TEXTS}
    times = {"at": [datetime(2020, 1, 2, 3, 4, 5)] * 2, "day": [date(2021, 5, 6)] * 2}
    return open_layer(pd.DataFrame(columns | times))


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def pack(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)


def rich_workbook(path, **options):
    imsave(picture := BytesIO(), [[0, 1]], format="png")
    with xlsxwriter.Workbook(path, options) as book:
        book.add_worksheet("Data").write_row("A1", ["old", "=1+2"])
        notes = book.add_worksheet("Notes")
        notes.write("A1", "=SUM(Data!A2:A3)", book.add_format({"bold": True, "num_format": "0.0%"}))
        (chart := book.add_chart({"type": "line"})).add_series(
            {"values": "=Data!A2:A3", "categories": "=Data!A1:B1"}
        )
        notes.insert_chart("C1", chart)
        notes.insert_image("C20", "a.png", {"image_data": picture})
        book.add_worksheet("Table").add_table("A1:B3")
        book.add_worksheet("Locked").protect()
        book.define_name("Total", "=Notes!$A$1")
    return path


def assert_refused(path, layer, message):
    before = path.read_bytes() if path.exists() else None
    for attempt in (
        lambda: check_output(path, layer=layer),
        lambda: write_layer(places(), path, layer=layer),
    ):
        with pytest.raises(InputError, match=message):
            attempt()
    assert (path.read_bytes() if path.exists() else None) == before


@pytest.mark.parametrize("extension", ["gpkg", "xlsx", "zip"])
def test_layers_are_added_and_replaced_by_name(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    for first, name in enumerate(["North & 北", "it's south", "NORTH & 北"]):
        write_layer(places(first), path, layer=name)
    assert sorted(pyogrio.list_layers(path)[:, 0]) == ["North & 北", "it's south"]
    for first, name in ((2, "North & 北"), (1, "it's south")):
        frame = open_layer(path, layer=name).to_frame()
        assert (frame.lat.tolist(), frame.note.tolist()) == ([first, 2.5], TEXTS)


@pytest.mark.parametrize("name", ["a.csv", "a.shp", "a.geojson", "a.kml", "a.parquet", "a.fgb"])
def test_a_format_of_one_layer_refuses_a_name(tmp_path, name):
    assert_refused(tmp_path / name, "north", "layer= .* several layers")


@pytest.mark.parametrize(
    ("extension", "name"),
    [
        ("gpkg", "gpkg_contents"),
        ("gpkg", "layer_styles"),
        ("gpkg", ""),
        ("gpkg", 3),
        ("xlsx", "a/b"),
        ("xlsx", "x" * 32),
        ("xlsx", "a\0"),
        ("zip", "../up"),
    ],
)
def test_names_that_the_format_forbids(tmp_path, extension, name):
    assert_refused(tmp_path / f"a.{extension}", name, "can't be called|must be a name")


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize("name", ["New", "data"])
def test_a_workbook_s_other_parts_keep_their_bytes(tmp_path, name, from_1904):
    before = parts(path := rich_workbook(tmp_path / "a.xlsx", date_1904=from_1904))
    write_layer(places(), path, layer=name)
    after = parts(path)
    replaced = {"xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/charts/chart1.xml"}
    changed = {part for part in before if before[part] != after[part]} - LISTS
    assert changed == (replaced if name == "data" else set())
    for part in LISTS:  # These only gain entries.
        old, new = ([(e.tag, e.text) for e in fromstring(each[part]).iter()] for each in (before, after))
        remaining = iter(new)
        assert all(entry in remaining for entry in old)
    assert sum(data.count(b"tabSelected") for data in after.values()) <= 1
    frame = open_layer(path, layer=name).to_frame()
    assert (frame["at"][0], frame.day[0]) == (datetime(2020, 1, 2, 3, 4, 5), date(2021, 5, 6))
    write_layer(places(), path, layer=name)
    assert parts(path)["xl/styles.xml"] == after["xl/styles.xml"]


def test_replacing_a_sheet_has_the_formulas_worked_out_again(tmp_path):
    files = parts(path := rich_workbook(tmp_path / "a.xlsx"))
    files["xl/workbook.xml"] = re.sub(rb"<calcPr[^>]*>", b"", files["xl/workbook.xml"])
    for part, end, entry in (
        ("[Content_Types].xml", b"</Types>", b'<Override PartName="/xl/calcChain.xml" ContentType="a"/>'),
        (
            "xl/_rels/workbook.xml.rels",
            b"</Rel",
            b'<Relationship Id="c" Type="/calcChain" Target="calcChain.xml"/>',
        ),
    ):
        files[part] = files[part].replace(end, entry + end)
    pack(path, files | {"xl/calcChain.xml": b'<calcChain><c r="B1" i="1"/></calcChain>'})
    write_layer(places(), path, layer="Data")
    after = parts(path)
    assert not any("calcChain" in name or b"calcChain" in data for name, data in after.items())
    assert b'</definedNames><calcPr fullCalcOnLoad="1"/>' in after["xl/workbook.xml"]


@pytest.mark.parametrize(
    ("name", "held"), [("Notes", "drawing"), ("Table", "table"), ("Locked", "protection")]
)
def test_a_sheet_with_more_than_cells_is_not_replaced(tmp_path, name, held):
    assert_refused(rich_workbook(tmp_path / "a.xlsx"), name, f"more than cells.*{held}")


@pytest.mark.parametrize("extension", ["xlsx", "zip"])
def test_a_damaged_file_is_left_alone(tmp_path, extension):
    (path := tmp_path / f"a.{extension}").write_bytes(b"PK\x03\x04 cut short")
    assert_refused(path, "north", "damaged")


def test_a_zip_s_shapefile_is_replaced_in_its_folder(tmp_path):
    others = {"README.txt": b"Keep this", "gis/roads.dbf": b"and this", "地図.txt": b"too"}
    pack(path := tmp_path / "a.zip", others | {"gis/Shops.SHP": b"old", "gis/Shops.qix": b"stale"})
    write_layer(places(), path, layer="shops")
    assert others.items() <= parts(path).items()
    assert set(parts(path)) - set(others) == {
        f"gis/Shops.{end}" for end in ("shp", "shx", "dbf", "prj", "cpg")
    }


def test_a_zip_whose_names_would_change_is_refused(tmp_path):
    pack(path := tmp_path / "a.zip", {"cafX.txt": b""})
    path.write_bytes(path.read_bytes().replace(b"cafX", "café".encode("cp850")))
    assert_refused(path, "shops", "UTF-8")
