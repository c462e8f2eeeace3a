"""Workbooks as people lay them out, in each of the four formats."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from geocluster.errors import InputError
from geocluster.layers import open_layer
from geocluster.layers.contents import ReadRequest
from geocluster.layers.readers.tables import workbook, workbook_limits

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
WORKBOOKS = CASES.parent / "workbooks"


def read(path, **request):
    return {
        name: column.objects() for name, column in workbook.read(path, ReadRequest(**request)).columns.items()
    }


def repacked(source, target, member, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return target


def changed_ods(folder, old, new):
    return repacked(CASES / "points.ods", folder / "a.ods", "content.xml", lambda xml: xml.replace(old, new))


def test_merged_cells_give_their_value_to_each_row():
    assert open_layer(CASES / "merged_cells.xlsx").values("v").tolist() == [
        "North",
        "North",
        "South",
        "South",
    ]


def test_a_header_of_two_rows():
    assert open_layer(CASES / "two_row_header.xlsx").column_names == ["Store", "Lat", "Lon", "Sales"]


def test_merged_cells_away_from_the_corner(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        merges = {"B2:E2": "Stores", "B3:B4": "Lat", "C3:C4": "Lon", "D3:E3": "Sales"}
        for cells, value in (merges | {"B5:B6": 1.5, "C5:C6": 2.5}).items():
            sheet.merge_range(cells, value, None)
        for cell, row in {"D4": ["Q1", "Q2"], "D5": [1, 2], "D6": [3, 4]}.items():
            sheet.write_row(cell, row)
    assert read(tmp_path / "a.xlsx") == {"Lat": [1.5, 1.5], "Lon": [2.5, 2.5], "Q1": [1, 3], "Q2": [2, 4]}


def test_angles_stored_as_durations():
    assert open_layer(CASES / "angles_as_times.xlsx").coordinates[0] == pytest.approx([139.6, 35.6])


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "h:mm:ss"])
@pytest.mark.parametrize("date_1904", [False, True])
def test_angles_stored_as_times_of_any_size(tmp_path, number_format, date_1904):
    angles = [(5.5, 24), (35.67, 139.69125), (0.25, 359.5)]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": date_1904}) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": number_format})
        sheet.write_row(0, 0, ["lat", "lon"])
        sheet.write_row(1, 0, ["-33:54:00", "-70:30:00"])
        for at, row in enumerate(angles, start=2):
            sheet.write_row(at, 0, [degrees / 24 for degrees in row], style)
    expected = np.array([[-70.5, -33.9], [24, 5.5], [139.69125, 35.67], [-0.5, 0.25]])
    assert open_layer(tmp_path / "a.xlsx").coordinates == pytest.approx(expected)


def test_a_hidden_sheet_is_read_only_by_name():
    assert len(open_layer(CASES / "hidden_sheet.xlsx")) == 4
    assert open_layer(CASES / "hidden_sheet.xlsx", layer="lookup").coordinates.tolist() == [[2.5, 1.5]]


@pytest.mark.parametrize("name", ["stores.xls", "stores.xlsb"])
def test_binary_workbooks_under_any_name(tmp_path, name):
    path = shutil.copy(WORKBOOKS / name, tmp_path / "a.csv")
    assert read(path) == {
        "region": ["North", "North", "South"],
        "Lat": [35.5, 35.25, 34.5],
        "Lon": [139.5, 139.25, 135.5],
        "zip": ["01234", "98765", "00501"],
    }
    assert read(path, layer="lookup") == {"lat": [1.5], "lon": [2.5]}


def test_other_workbooks():
    assert read(CASES / "workbook_named.csv")["lat"] == [42.3, 42.4, 41.8]
    assert read(CASES / "points.ods")["lat"] == [48.1, 48.2, 43.1]


def test_merged_cells_in_an_ods(tmp_path):
    cell = b'<table:table-cell office:value-type="string">\n<text:p>%s</text:p>\n</table:table-cell>'
    merged = (cell % b"a").replace(b">", b' table:number-rows-spanned="2">', 1)

    def merge(xml):
        return xml.replace(cell % b"a", merged).replace(cell % b"b", b"<table:covered-table-cell/>")

    path = repacked(CASES / "points.ods", tmp_path / "a.ods", "content.xml", merge)
    assert read(path)["name"] == ["a", "a", "c"]


def test_repeated_cells_of_an_ods_count_only_if_filled(tmp_path):
    repeated = b'<table:table-row table:number-rows-repeated="1000000"><table:table-cell %s'
    repeated += b' table:number-columns-repeated="1024"/></table:table-row></table:table>'
    assert len(read(changed_ods(tmp_path, b"</table:table>", repeated % b""))["lat"]) == 3
    filled = repeated % b'office:value-type="float" office:value="1"'
    with pytest.raises(InputError, match="limit is 50,000,000 cells"):
        read(changed_ods(tmp_path, b"</table:table>", filled))


@pytest.mark.parametrize("name", ["stores.xls", "stores.xlsb"])
def test_binary_workbooks_have_the_same_limit(monkeypatch, name):
    monkeypatch.setattr(workbook_limits, "MAX_CELLS", 10)
    with pytest.raises(InputError, match="limit is 10 cells"):
        read(WORKBOOKS / name)
