"""Quotes, headers, types and limits of text tables."""

import csv
import io
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from geocluster.coordinates.tables.columns import coordinate_pairs
from geocluster.errors import InputError
from geocluster.layers import open_layer
from geocluster.layers.column import Column, Kind
from geocluster.layers.readers.tables import delimited

CASES = Path(__file__).parents[2] / "fixtures" / "cases"


def opened(folder, text, **options):
    (path := folder / "a.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return open_layer(path, **options)


def typed(texts):
    return Column(pa.array(texts, pa.large_string()), Kind.UNTYPED).typed().values.to_pylist()


@pytest.mark.parametrize(
    ("name", "localities"),
    [
        ("tsv_quotes_swallow_rows.tsv", ['"Old Mill pond', "meadow", 'pipe 12"', "wood", "field"]),
        ("tsv_ditto_marks.tsv", ["Old Mill", '"', '"', "wood"]),
        ("tsv_quoted_word.tsv", ['"Old Mill" pond', "meadow", "wood"]),
    ],
)
@pytest.mark.parametrize("separator", ["\t", "|"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_export_that_never_quotes_keeps_its_rows(tmp_path, name, localities, separator, line_end):
    text = (CASES / name).read_text().replace("\t", separator).replace("\n", line_end)
    assert opened(tmp_path, text).values("locality").tolist() == localities


def test_quotes_far_down_a_file_and_side_by_side(tmp_path):
    text = "a\tb\tlat\tlon\n" + "x\ty\t1.5\t2.5\n" * 500 + '"\t"\t3.5\t4.5\n'
    layer = opened(tmp_path, text)
    assert (layer.values("a")[-1], layer.values("b")[-1], *layer.coordinates[-1]) == ('"', '"', 4.5, 3.5)


@given(
    notes=st.lists(
        st.from_regex(r'[ab"]([ab"\n ]{0,5}(\t[ab])?[ab"])?', fullmatch=True), min_size=1, max_size=4
    ),
    position=st.integers(0, 3),
)
@example(notes=["a\n\taa"], position=2)
def test_a_spreadsheets_quoted_cells_come_back(tmp_path_factory, notes, position):
    rows = [["id", "lat", "lon"], *[[str(at), "1.5", "2.5"] for at in range(len(notes))]]
    for row, note in zip(rows, ["note", *notes], strict=True):
        row.insert(position, note)
    csv.writer(text := io.StringIO(), "excel-tab").writerows(rows)
    assert opened(tmp_path_factory.mktemp("tsv"), text.getvalue()).values("note").tolist() == notes


@pytest.mark.parametrize(
    ("name", "lat", "lon", "first"),
    [
        ("headerless_first_row_as_header.tsv", "column_3", "column_4", "A1"),
        ("headerless_first_row_unplaced.tsv", "column_4", "column_5", 101),
    ],
)
def test_a_first_row_with_no_location_is_a_row(name, lat, lon, first):
    layer = open_layer(CASES / name, lat=lat, lon=lon)
    assert np.isnan(layer.coordinates[:, 0]).tolist() == [True, False, False, False]
    assert layer.values("column_1")[0] == first


@pytest.mark.parametrize("first", ["Oslo,,", "Oslo,NA,NA", "Oslo,59.9,", "Oslo,60,10.7", "Oslo,,\n\nBern,,"])
@pytest.mark.parametrize("options", [{"order": "latlon"}, {"lat": "column_2", "lon": "column_3"}])
def test_no_first_row_is_taken_for_a_header(tmp_path, first, options):
    layer = opened(tmp_path, first + "\n" + "Rome,41.9,12.5\n" * 3, **options)
    assert layer.values("column_1")[0] == "Oslo"


def test_years_and_titles_are_no_rows(tmp_path):
    assert opened(tmp_path, "town,2019,2020\nRome,41.9,12.5\n", planar=True).column_names[1] == "2019"
    assert len(opened(tmp_path, "Towns,,,\n1,Rome,41.9,12.5\n", lat="column_3", lon="column_4")) == 1


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("second_header.csv", [121.5, 25.0]),
        ("units_row.csv", [-70.1, 41.5]),
        ("turkish_headers.csv", [37.7, 38.3]),
        ("polish_headers.csv", [19.9, 50.1]),
    ],
)
def test_headers(name, first):
    layer = open_layer(CASES / name)
    assert len(layer) == 3
    assert layer.coordinates[0].tolist() == first


@pytest.mark.parametrize(
    "names",
    [
        "ENLEM,BOYLAM",
        "SZEROKOSC_GEOGRAFICZNA,DLUGOSC_GEOGRAFICZNA",
        "szer. geogr.,dł. geogr.",
        "Zeměpisná šířka,Zeměpisná délka",
        "Földrajzi szélesség,Földrajzi hosszúság",
        "Geografska širina,Geografska dužina",
        "Breitengrad,Längengrad",
        "Breite,Länge",
        "Breedtegraad,Lengtegraad",
        "Breddegrad,Længdegrad",
        "Γεωγραφικό πλάτος,Γεωγραφικό μήκος",
        "Широта,Довгота",
        "Lintang,Bujur",
        "Vĩ độ,Kinh độ",
        "خط العرض,خط الطول",
        "عرض جغرافیایی,طول جغرافیایی",
        "קו רוחב,קו אורך",
        "अक्षांश,देशांतर",
        "অক্ষাংশ,দ্রাঘিমাংশ",
        "ละติจูด,ลองจิจูด",
        "위도,경도",
    ],
)
def test_latitude_and_longitude_in_other_languages(names):
    lat, lon = names.split(",")
    assert coordinate_pairs([lon, "id", lat]) == [(lon, lat, "lonlat")]


def test_width_and_length_are_no_coordinates():
    assert coordinate_pairs(["Szerokość", "Długość", "šířka", "délka", "العرض", "الطول"]) == []


def test_codes_stay_text():
    layer = open_layer(CASES / "codes.csv")
    assert layer.values("section").tolist() == ["1.1", "1.10", "1.2"]
    assert layer.values("sku").tolist() == ["12e3", "45e-400", "7e999"]
    assert layer.values("account")[2] == "999999999999999.99"


@pytest.mark.parametrize(
    "texts",
    [
        ["250", "250.0"],
        ["12e3"],
        ["1e5"],
        ["1.0e+999"],
        ["1e-400"],
        ["999999999999999.99"],
        ["1700000000.123456789"],
        ["0.10000000000000000001", "0.10000000000000000002"],
    ],
)
def test_values_that_a_float_would_change_stay_text(texts):
    assert typed(texts) == texts


@pytest.mark.parametrize(
    "texts",
    [["1.50", "2.25", "1.50", "3"], ["48.1000000000000014"], ["0.0", "-0.0", "1e-05", "1e+05", "1.5E10"]],
)
def test_ordinary_numbers_are_numbers(texts):
    assert typed([*texts, None]) == [*map(float, texts), None]


@given(
    st.lists(st.floats(-1e14, 1e14, allow_subnormal=False), min_size=1), st.sampled_from(["", ".17g", ".18e"])
)
def test_floats_as_programs_print_them_are_numbers(numbers, spelling):
    assert typed([format(number, spelling) for number in numbers]) == numbers


@pytest.mark.parametrize("text", ["lat,lon\n35.1,139\n35.10,139.0\n", "lat;lon\n35,1;139\n35,10;139,0\n"])
def test_coordinates_are_numbers_however_they_are_padded(tmp_path, text):
    assert opened(tmp_path, text).to_frame()[["lat", "lon"]].to_numpy().tolist() == [[35.1, 139.0]] * 2


@pytest.mark.parametrize(("encoding", "marked"), [("utf-8", False), ("utf-8-sig", True), ("utf-16", True)])
def test_a_byte_order_mark_is_remembered(tmp_path, encoding, marked):
    assert opened(tmp_path, "lat,lon\n1,2\n".encode(encoding)).contents().byte_order_mark is marked


def test_a_line_past_the_limit_is_refused_in_little_memory(tmp_path):
    with (path := tmp_path / "a.csv").open("wb") as file:
        file.write(b"lat,lon\n")
        file.truncate(delimited.MAX_LINE_BYTES + 100)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="line longer than 250 MB"):
            open_layer(path)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_the_limit_is_on_lines_and_not_on_files(tmp_path, monkeypatch, line_end):
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 20)
    lines = ["lat,lon,name", *["1,2," + "a" * 16] * 50]
    assert len(opened(tmp_path, line_end.join(lines))) == 50
    lines[30] += "a"
    with pytest.raises(InputError, match="line longer"):
        opened(tmp_path, line_end.join(lines))


def test_too_many_columns_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_COLUMNS", 3)
    with pytest.raises(InputError, match="more than 3 columns"):
        opened(tmp_path, "lat,lon,a,b\n1,2,3,4\n")
