"""JSON and XML are read a batch of rows at a time, and where the batches end never shows."""

import gc
import json
from pathlib import Path

import numpy as np
import pytest
import shapely

from geocluster.errors import InputError
from geocluster.layers.contents import ReadRequest
from geocluster.layers.readers.json_layers import texts
from geocluster.layers.readers.xml_layers import parsing
from geocluster.layers.reading import read_file

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
POINT = {"type": "Point", "coordinates": [1, 2]}


@pytest.fixture(params=[1, 200, 1 << 20])
def read(request, monkeypatch, tmp_path):
    for module in (texts, parsing):
        monkeypatch.setattr(module, "_BYTES_PER_BATCH", request.param)

    def read(name, text, **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_file(str(tmp_path / name), ReadRequest(**options))

    return read


def values(contents):
    return {name: column.objects() for name, column in contents.columns.items()}


def collection(geometries, records=None):
    rows = zip(geometries, records or [None] * len(geometries), strict=True)
    features = [{"type": "Feature", "geometry": each, "properties": record} for each, record in rows]
    return json.dumps({"features": features, "type": "FeatureCollection"}, ensure_ascii=False)


def test_a_column_s_type_comes_from_all_its_rows(read):
    columns = {
        "late": [None, None, None, "NaN é"],
        "numbers": [1, 2, None, 2.5],
        "mixed": [1, 2, True, "3"],
        "huge": [1, 2, 3, 2**70],
        "inexact": [2**53 + 1, 1, 1, 0.5],
        "lists": [None, [], [1], [2, None]],
        "infinite": [1.5, 2.5, -np.inf, None],
    }
    records = [
        {name: each[row] for name, each in columns.items() if each[row] is not None} for row in range(4)
    ]
    contents = read("a.geojson", collection([POINT] * 4, records))
    assert values(contents) == columns
    assert [str(contents.columns[name].values.type) for name in ("numbers", "late")] == [
        "double",
        "large_string",
    ]
    assert gc.isenabled()


def test_nan_is_a_number_and_its_name_in_text_is_text(read):
    found = values(read("a.geojson", collection([POINT] * 3, [{"NaN": "NaN", "n": np.nan}] * 3)))
    assert found["NaN"] == ["NaN"] * 3 and np.isnan(found["n"]).all()


def test_shapes_of_every_kind_come_back_in_order(read):
    shapes = shapely.from_wkt(
        [
            "POINT (1 2)",
            "POLYGON ((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1))",
            "POINT Z (1 2 3)",
            None,
            "MULTILINESTRING Z ((0 0 1, 1 1 2), (2 2 3, 3 3 4))",
            "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)), ((5 5, 6 5, 6 6, 5 5)))",
            "GEOMETRYCOLLECTION (POINT (1 2), GEOMETRYCOLLECTION (LINESTRING (0 0, 1 1)))",
            "MULTIPOINT (1 2, 3 4)",
            "POLYGON EMPTY",
            "POINT (0.1 0.30000000000000004)",
        ]
    )
    geometries = [json.loads(each or "null") for each in shapely.to_geojson(shapes)]
    found = read("a.geojson", collection(geometries)).features.wkb
    assert found.to_pylist() == shapely.to_wkb(shapes, flavor="iso").tolist()


def test_careless_shapes_are_completed(read):
    expected = {
        "POLYGON ((0 0, 4 0, 4 4, 0 0))": ("Polygon", [[[0, 0], [4, 0], [4, 4]], []]),
        "POLYGON ((0 0, 4 0, 0 0, 0 0))": ("Polygon", [[[0, 0], [4, 0]]]),
        "LINESTRING (1 2, 1 2)": ("LineString", [[1, 2]]),
        "LINESTRING Z (1 2 0, 3 4 5)": ("LineString", [[1, 2], [3, 4, 5]]),
        "POINT (1.5 2)": (" point", ["1.5", 2]),
    }
    geometries = [{"type": kind, "coordinates": each} for kind, each in expected.values()]
    assert [each.wkt for each in read("a.geojson", collection(geometries)).features.shapes] == list(expected)


def test_errors_name_the_rows_and_lines_of_the_whole_file(read):
    geometries = [POINT] * 9
    geometries[3], geometries[7] = POINT | {"coordinates": [1]}, POINT | {"coordinates": "12"}
    with pytest.raises(InputError, match=r"malformed coordinates in 2 rows \(3, 7;"):
        read("a.geojson", collection(geometries))
    lines = [json.dumps(POINT)] * 8
    with pytest.raises(InputError, match=r"no feature in row 8"):
        read("a.geojsonl", "\n".join([*lines, "5"]))
    with pytest.raises(InputError, match=r"at line 9, column 8"):
        read("a.geojsonl", "\n".join([*lines, '{"a": 1NaN}']))


def test_the_search_for_malformed_rows_ends_after_a_thousand(tmp_path):
    (path := tmp_path / "a.geojson").write_text(collection([POINT | {"type": "Dot"}] * 1500))
    with pytest.raises(InputError, match=r"in 1,000 rows \(0, 1, .*Later rows weren't checked"):
        read_file(str(path), ReadRequest())


@pytest.mark.parametrize("name", sorted(each.name for each in CASES.glob("*.[kg][mp][lx]")))
def test_the_cases_are_the_same_in_any_batches(read, monkeypatch, name):
    found = read_file(str(CASES / name), ReadRequest())
    monkeypatch.undo()
    whole = read_file(str(CASES / name), ReadRequest())
    assert values(found) == values(whole) and found.features.wkb == whole.features.wkb


def test_what_a_folder_says_after_its_placemarks_counts(read):
    def placemark(inside=""):
        return f"<Placemark>{inside}<Point><coordinates> 1, 2 </coordinates></Point></Placemark>"

    span = "<TimeSpan><begin>2001</begin></TimeSpan>"
    late = "<name>A</name><TimeStamp><when>1999</when></TimeStamp>"
    first = f"<Folder>{placemark()}{placemark(span)}{late}</Folder>"
    text = f"<kml>{first}<Folder>{placemark('<open>1</open>')}<name>B</name></Folder></kml>"
    assert values(read("a.kml", text)) == {
        "timestamp": ["1999", None, None],
        "begin": [None, "2001", None],
        "folder": ["A", "A", "B"],
        "open": [None, None, 1],
    }
    assert values(read("a.kml", text, layer="b")) == {"open": [1]}


@pytest.mark.parametrize(
    "geometry",
    [
        "<Model><Location><longitude>1,5</longitude><latitude>2,5</latitude></Location></Model>",
        "<gx:Track><gx:coord>1,5 2,5</gx:coord></gx:Track>",
    ],
)
def test_a_decimal_comma_never_makes_two_coordinates(read, geometry):
    with pytest.raises(InputError, match="malformed"):
        read("a.kml", f"<kml><Placemark>{geometry}</Placemark></kml>")
