"""Tables as people save and type them give the clean file's result, or a message that names the cause."""

import datetime

import numpy as np
import pytest
import xlsxwriter

from geocluster.errors import InputError
from geocluster.layers import open_layer

CLEAN = "name,lat,lon,sales\nZürich,47.375,8.5,1200.5\nSão Paulo,-23.5,-46.625,30\nMéxico,19.5,-99.125,4\n"
LONLAT = [[8.5, 47.375], [-46.625, -23.5], [-99.125, 19.5]]
NAMES = ["Zürich", "São Paulo", "México"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    **{f"separator {each!r}": CLEAN.replace(",", each) for each in (";", "\t", "|", ", ", "; ")},
    **{
        f"line end {each!r}": CLEAN.replace("\n", each)
        for each in ("\r\n", "\r", ",\n", "\n\n", "\n,,,\n", "\n  \n")
    },
    **{each: CLEAN.encode(each) for each in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "sep line": "sep=^\r\n" + CLEAN.replace(",", "^"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "title": "Stores by lat, lon; 2024\n\nExported,1.2.2024\n" + CLEAN,
    "title with quotes": '"Big" stores\n' + CLEAN,
    "group names": "Store,Location,Location,Money\n" + CLEAN,
    "metadata under the header": CLEAN.replace("sales\n", "sales\n#type,number,number,number\n"),
    "units": CLEAN.replace("sales\n", "sales\n,degrees_north,degrees_east,EUR\n"),
    "unit signs": CLEAN.replace("sales\n", "sales\n-,[°],[°],€\n"),
    "no units": CLEAN.replace("sales\n", "sales\n-,-,-,-\n"),
    "no units in brackets": CLEAN.replace("sales\n", "sales\n,[-],[-],–\n"),
    "a rule under the header": CLEAN.replace("sales\n", "sales\n----,---,---,-----\n"),
    "types": CLEAN.replace("sales\n", "sales\ntext,number,number,number\n"),
    "translation and units": CLEAN.replace("sales\n", "sales\nad,enlem,boylam,satış\n,°N,°E,\n"),
    "header of two rows": CLEAN.replace("name,lat,lon,sales", "name,Location,,sales\n,lat,lon,"),
    "separators after data only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "capitals": CLEAN.replace("name,lat,lon,sales", "NAME , Latitude,LNG,Sales"),
    "hemispheres": CLEAN.replace("-23.5", "23.5 S").replace("47.375", "47°22′30″N").replace("-46", "−46"),
    "0 to 360": CLEAN.replace("-46.625", "313.375"),
    "no last line end": CLEAN.strip(),
}


def opened(folder, data, name="a.csv", **options):
    (path := folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return open_layer(path, **options)


@pytest.mark.parametrize("way", SAVED)
def test_same_result_as_the_clean_file(tmp_path, way):
    layer = opened(tmp_path, SAVED[way])
    assert layer.coordinates.tolist() == LONLAT
    assert layer.values("name").tolist() == NAMES
    assert layer.numbers("sales").tolist() == [1200.5, 30, 4]
    assert len(layer.column_names) == 4


def test_a_first_row_with_dashes_for_its_place_alone_is_data(tmp_path, caplog):
    layer = opened(tmp_path, CLEAN.replace("sales\n", "sales\n-,-,-,-\nNowhere,-,-,-\n"))
    assert layer.values("name").tolist() == ["Nowhere", *NAMES]
    assert "titles, units or notes: 1" in caplog.text


def test_cp932_is_named_in_a_notice_and_can_be_overridden(tmp_path, caplog):
    text = "名称,緯度,経度\n髙松市役所①,34.34,134.04\n"
    assert opened(tmp_path, text.encode("cp932")).values("名称").tolist() == ["髙松市役所①"]
    assert "read as cp932" in caplog.text
    polish = "name,lat,lon\nŁódź,51.7,19.4\n".encode("cp1250")
    assert opened(tmp_path, polish, encoding="cp1250").values("name").tolist() == ["Łódź"]
    for encoding in ("utf-8", "klingon"):
        with pytest.raises(InputError, match="--encoding"):
            opened(tmp_path, polish, encoding=encoding)


def test_utf8_needs_no_notice(tmp_path, caplog):
    opened(tmp_path, CLEAN)
    assert caplog.text == ""


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2.5\n3 4\n",
        "  1.5 \t 2.5\n 3   4\n",
        "1.5\t2.5\n3\t4",
        "1.5, 2.5\n3, 4\n",
        "1,5;2,5\n3;4\n",
        "1,5 2,5\n3,0 4,0\n",
        "2 2\n1.5 2.5\n3 4\n",
        "# made by a script\n1.5e0 2.5e0\n3 4\n",
        "# a b\n1.5 2.5\n3 4\n",
    ],
)
def test_bare_numbers_need_an_order_or_a_plane(tmp_path, text):
    assert opened(tmp_path, text, "a.txt", order="latlon").coordinates.tolist() == [[2.5, 1.5], [4, 3]]
    assert opened(tmp_path, text, "a.txt", planar=True).coordinates.tolist() == [[1.5, 2.5], [3, 4]]
    with pytest.raises(InputError, match="--order"):
        opened(tmp_path, text, "a.txt")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Oslo,59.9,10.7\nRome,41.9,12.5\n", {"order": "latlon"}),
        ("1 59.9 10.7\n2 41.9 12.5\n", {"lat": "column_2", "lon": "column_3"}),
        ("Report\nid;N;E\n1;59,9;10,7\n2;41,9;12,5\n", {"lat": "n", "lon": "e"}),
        ('"lat, lng"\n"59.9, 10.7"\n"41.9, 12.5"\n', {}),
        ("id;lat, lng\n1;59.9, 10.7\n2;41.9, 12.5\n", {}),
        ("id;geom\n1;POINT(10.7 59.9)\n2;POINT(12.5 41.9)\n", {}),
        ("WKT\nPOINT (10.7 59.9)\nMULTIPOINT (12.5 41.9, 12.5 41.9)\n", {}),
        ("a,b,wkt\nx,y,point (10.7 59.9)\nx,y,point (12.5 41.9)\n", {}),
        ("0,1\n59.9,10.7\n41.9,12.5\n", {"order": "latlon"}),
        ("Bounds,1.5,2.5\n\nlat,lon,0.5,0.75\n59.9,10.7,1,1\n41.9,12.5,1,1\n", {}),
        ("name,lat,lon\n#one,59.9,10.7\n#two,41.9,12.5\n", {}),
        ("name,lat,lon,a,b,c,d\nOslo,59.9,10.7\nRome,41.9,12.5\n", {}),
    ],
)
def test_other_layouts(tmp_path, text, options):
    assert opened(tmp_path, text, **options).coordinates == pytest.approx(
        np.array([[10.7, 59.9], [12.5, 41.9]])
    )


def test_rows_with_no_location_stay(tmp_path):
    layer = opened(tmp_path, "name,lat,lon\na,,\nb,1,2\nc,n/a,3\n")
    assert np.isnan(layer.coordinates).all(axis=1).tolist() == [True, False, True]
    assert layer.to_frame().geometry.isna().tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,lat,lon\n", "no rows"),
        ("\n \n", "is empty"),
        ("name,lat,lon\nSuva, Fiji,-18.1,178.4\n", "Line 2 .* 4 cells"),
        ("lat,lon\n47,3,8,5\n46,2,6,1\n", "Line 2 .* 4 cells"),
        ('lat,lon,name\n1,2,"open\n3,4,b\n', "Line 2 .* quote"),
        ('lat,lon,name\n1,2,"open\n3,4,"again\n', "Line 2 .* quote"),
        ('"Big stores\n' + CLEAN, "Line 1 .* quote"),
        ("lat,lon,name\n1,2,a\n3,4", "cut short"),
        ("lat,lon\nunknown,unknown\n1.5,2.5\n", "isn't a latitude in row 0.*'unknown'"),
        ("name,lat,lon\na,1.5,2\nb,2,3\nTotal,3.5,5\n", "adds up the rows"),
        ("lat,lon,lat\n1,2,3\n", "Several pairs"),
        ("x,y\n530000,180000\n", "--crs"),
        ("lat,lon\n139.7,35.7\n", "swapped"),
        ("name;town\na;b\n", "'name', 'town'.*--lat"),
        ("<!DOCTYPE html><html>", "not a table"),
    ],
)
def test_what_cannot_be_read_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, text)


def save_workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number + 1, 1, row)
    return path


def test_a_workbook_with_notes_a_title_and_typed_cells(tmp_path):
    day = datetime.date(2024, 1, 31)
    rows = [
        ["Stores"],
        [],
        ["zip", "Lat", "Lon", "day"],
        ["01234", 1.5, "2,5", day],
        [],
        [98765, "3 S", 4, day],
    ]
    layer = open_layer(save_workbook(tmp_path / "a.xlsx", {"Notes": [["Read me"]], "Data": rows}))
    assert layer.coordinates.tolist() == [[2.5, 1.5], [4, -3]]
    assert layer.values("zip").tolist() == ["01234", 98765]
    assert layer.values("day").tolist() == [day, day]


def test_two_sheets_with_locations_are_listed(tmp_path):
    path = save_workbook(tmp_path / "a.xlsx", {"A": [["lat", "lon"], [1, 2]], "B": [["y", "x"], [3, 4]]})
    with pytest.raises(InputError, match=r"'A', 'B'.*--layer"):
        open_layer(path)
    assert open_layer(path, layer="b").coordinates.tolist() == [[4, 3]]


def test_a_stray_cell_far_away_is_refused_before_loading(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "lat")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="limit is 50,000,000 cells"):
        open_layer(tmp_path / "a.xlsx")
