"""GeoJSON, KML and sheets are written a block of rows at a time, and other programs read them back."""

import json

import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely
from python_calamine import CalamineWorkbook

from geocluster.layers import open_layer, write_layer
from geocluster.layers.writers import geojson, kml
from geocluster.layers.writers.tables import cells

TEXTS = ['a"\\b', "<&> ]]>", " two\r\nlines ", "_x0041_ é😀", None]
FLOATS = [1.0, 1e21, -0.0, 0.1 + 0.2, None]
LON, LAT = [200.0, 3.0, -9999.0, None, 1e-7], [1.0, 2.5, -9999.0, None, 4.0]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module in (geojson, kml, cells):
        monkeypatch.setattr(module, "_ROWS_PER_BLOCK", 2)


def test_geojson_keeps_text_and_the_types_of_numbers(tmp_path):
    table = pa.table({"lon": LON, "lat": LAT, "text": [*TEXTS[:4], "\0\x1f"], "x.y": FLOATS})
    write_layer(open_layer(table), path := tmp_path / "a.geojson")
    features = json.loads(path.read_bytes())["features"]
    assert repr([each["properties"] for each in features]) == repr(table.to_pylist())
    places = [each["geometry"] and each["geometry"]["coordinates"] for each in features]
    assert places == [[-160, 1], [3, 2.5], None, None, [1e-7, 4]]


def test_gdal_reads_every_kind_of_shape_from_kml(tmp_path):
    wkt = [
        "POLYGON ((0 0, 4 0, 4 4, 0 0), (2 1, 3 2, 3 1, 2 1))",
        "POINT Z (1 2 3)",
        "MULTILINESTRING ((0 0, 1e-9 1), (2 2, 3 3))",
        "GEOMETRYCOLLECTION (POINT (1 2), POLYGON ((5 5, 6 5, 6 6, 5 5)))",
        "POLYGON ((7 7, 8 7, 8 8, 7 7))",
    ]
    write_layer(open_layer(pa.table({"WKT": wkt, "text": TEXTS})), path := tmp_path / "a.kml")
    found = pyogrio.read_dataframe(path).geometry.to_numpy()
    assert shapely.equals_exact(found, shapely.from_wkt(wkt)).all() and found[1].z == 3
    assert open_layer(path).values("text").tolist() == TEXTS


def test_a_sheet_keeps_text_and_every_digit(tmp_path):
    texts, integers = [*TEXTS[:4], "\x01_x0041\x02_x005F_"], [1, 10**15 - 1, -(10**15), 2**62 + 1, None]
    table = pa.table({"lon": LON, "lat": LAT, "<t>": texts, "f": [*FLOATS[:4], -np.inf], "i": integers})
    write_layer(open_layer(table), path := tmp_path / "a.xlsx")
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    rows = sheet.to_python(empty_as_none=True)
    assert [list(each) for each in zip(*rows, strict=True)][2:] == [
        ["<t>", *texts],
        ["f", *FLOATS[:4], "-Infinity"],
        ["i", 1, 10**15 - 1, str(-(10**15)), str(2**62 + 1), None],
    ]
