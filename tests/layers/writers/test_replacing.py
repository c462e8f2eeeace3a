"""Saving over a file that holds more than one layer is refused, and the file stays as it was."""

import json
import zipfile

import pytest
import xlsxwriter

from geocluster.errors import InputError
from geocluster.layers import check_output, open_layer, write_layer

PLACEMARK = "<Placemark><Point><coordinates>1,2</coordinates></Point></Placemark>"


@pytest.fixture
def layer():
    return open_layer([(1, 2), (3, 4)], order="lonlat")


def assert_refused(layer, path, message):
    before = path.read_bytes()
    for attempt in (lambda: check_output(path), lambda: write_layer(layer, path)):
        with pytest.raises(InputError, match=f"{message}.*would delete"):
            attempt()
    assert path.read_bytes() == before


def assert_saved_over_itself(path):
    layer = open_layer(path).with_columns({"cluster": [7, 8]})
    for _ in range(2):
        write_layer(layer, path)
    assert open_layer(path).numbers("cluster").tolist() == [7, 8]


@pytest.mark.parametrize("extension", ["xlsx", "zip", "shp.zip", "kml", "json"])
def test_our_own_file_and_a_damaged_one_are_replaced(tmp_path, layer, extension):
    (path := tmp_path / f"a.{extension}").write_bytes(b"PK\x03\x04 cut short")
    for _ in range(2):
        write_layer(layer, path)
    assert_saved_over_itself(path)


@pytest.mark.parametrize("other", ["notes", "hidden", "chart", "blank"])
def test_a_workbook_s_other_sheets(tmp_path, other):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        shops = book.add_worksheet("Shops")
        shops.write_column("A1", ["lat", 1, 2])
        shops.write_column("B1", ["lon", 3, 4])
        if other == "chart":
            (chart := book.add_chart({"type": "line"})).add_series({"values": "=Shops!A2:A3"})
            book.add_chartsheet("More").set_chart(chart)
        else:
            sheet = book.add_worksheet("More")
            sheet.write("A1", "" if other == "blank" else "Keep this")
            if other == "hidden":
                sheet.hide()
    if other == "blank":
        assert_saved_over_itself(path)
    else:
        assert_refused(open_layer(path, layer="Shops"), path, "Shops.*More")


@pytest.mark.parametrize("other", ["README.txt", "gis/shops.shp.xml", "old/shops.dbf", "__MACOSX/._a"])
def test_a_zip_s_other_files(tmp_path, layer, other):
    write_layer(layer, tmp_path / "shops.shp")
    with zipfile.ZipFile(path := tmp_path / "delivery.zip", "w") as archive:
        for part in tmp_path.glob("shops.*"):
            archive.write(part, f"gis/{part.name}")
        archive.writestr(other, "Keep this")
    assert_refused(layer, path, "shops")
    if other.startswith("__MACOSX"):
        assert_saved_over_itself(path)
    else:
        assert_refused(open_layer(path), path, "other files")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_kml_file_s_other_folders(tmp_path, layer, encoding):
    folders = "".join(f"<Folder><name>{name}</name>{PLACEMARK}</Folder>" for name in "AB")
    path = tmp_path / "a.kml"
    path.write_text(f"<kml><Document><!-- <Placemark> -->{folders}</Document></kml>", encoding)
    assert_refused(layer, path, "other folders")
    assert_refused(open_layer(path, layer="A"), path, "other folders")
    assert_saved_over_itself(path)
    assert open_layer(path).values("folder").tolist() == ["A", "B"]


def test_a_kml_file_s_overlays(tmp_path):
    (path := tmp_path / "a.kml").write_text(f"<kml><Document>{PLACEMARK}<GroundOverlay/></Document></kml>")
    assert_refused(open_layer(path), path, "overlays")


def test_topojson_s_other_layers(tmp_path, layer):
    objects = {name: {"type": "Point", "coordinates": [1, 2]} for name in ("shops", "roads")}
    (path := tmp_path / "a.json").write_text(json.dumps({"type": "Topology", "objects": objects, "arcs": []}))
    assert_refused(layer, path, "roads")
