"""Tables of codes that take their shapes from a layer of boundaries."""

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from support.command_line import geocluster, succeed

import geocluster as geo

X, Y = np.divmod(np.arange(24), 4)
# The grid lies across 180°, and its codes have leading zeros.
WEST = (177 + X + 180) % 360 - 180
GRID = geopandas.GeoDataFrame(
    {"FIPS": [f"{code:05}" for code in range(1001, 1025)]},
    geometry=shapely.box(WEST, Y, WEST + 1, Y + 1),
    crs=4326,
)
JOIN = {"boundaries": GRID, "on": ("Code", "FIPS")}
HOLES = [5, 14]


def sheet(without=()):
    """The table, in the opposite order to the grid."""
    table = pd.DataFrame({"Code": range(1001, 1025), "Rep": np.where(X < 3, "West", "East"), "Sales": 1 + Y})
    return table.drop(index=list(without))[::-1]


def area_km2(result):
    return result.territories().area_km2.sum()


def test_each_row_gets_the_shape_of_its_code_and_the_frame_is_intact():
    table = sheet()
    result = geo.cluster(table, 2, **JOIN)
    pd.testing.assert_frame_equal(pd.DataFrame(result.layer[[*table]]), table)
    assert result.layer.geometry.geom_equals(GRID.geometry[::-1], align=False).all()


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_a_spreadsheet_as_people_save_it_gives_the_same_as_a_clean_table(suffix, tmp_path, caplog):
    rows = [[f" {code:05}" if code % 3 else code, *rest] for code, *rest in sheet().to_numpy().tolist()]
    rows = [["Sales by county"], [], ["code", "Rep", "Sales"], *rows[:9], [], *rows[9:], [None, "Total", 60]]
    if suffix == ".csv":
        text = "".join(";".join("" if cell is None else str(cell) for cell in row) + "\r\n" for row in rows)
        (tmp_path / "in.csv").write_text(text, encoding="utf-8-sig")
    else:
        book = openpyxl.Workbook()
        book.active.append(["Read me", "first"])
        own = book.create_sheet("Plan")
        for row in rows:
            own.append(row)
        book.save(tmp_path / "in.xlsx")
    messy, clean = (
        geo.load(each, "Rep", weight="Sales", **JOIN) for each in (tmp_path / f"in{suffix}", sheet())
    )
    assert messy.summary() == clean.summary()
    assert "Rows of totals are left out: 1" in caplog.text


@pytest.mark.parametrize("as_file", [False, True])
def test_a_boundary_with_no_row_fills_its_hole_and_stays_out_of_the_saved_table(as_file, tmp_path, caplog):
    table = pd.concat([sheet(HOLES), pd.DataFrame({"Code": [9999], "Rep": "East", "Sales": 5}, [99])])
    table.to_excel(tmp_path / "in.xlsx", index=False)
    result = geo.cluster(tmp_path / "in.xlsx" if as_file else table, 2, weight="Sales", balanced=0.1, **JOIN)
    assert "Codes in the table that no boundary has: 1 ('9999')" in caplog.text
    assert "Boundaries with no row in the table: 2 ('01006', '01015')" in caplog.text
    assert "counts as 0" not in caplog.text
    assert result.layer.Code.tolist() == [*table.Code, 1006, 1015]
    assert result.layer.in_table.tolist() == [True] * 23 + [False] * 2
    assert result.centers.weight.sum() == sheet(HOLES).Sales.sum()
    assert area_km2(result) == pytest.approx(area_km2(geo.cluster(GRID, 1)))

    result.save_bundle(tmp_path / "plan.gpkg")
    edited = geo.load(tmp_path / "plan.gpkg")
    edited.layer.loc[0, "cluster"] = 1 - edited.labels[0]
    for each in (result, edited):
        each.save(tmp_path / "out.xlsx")
        saved = pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl")
        assert [*saved] == [*table, "cluster", "dist_m"]
        pd.testing.assert_frame_equal(saved[[*table]], table.reset_index(drop=True))
        assert saved.cluster.fillna(-1).tolist() == each.labels[:23].tolist()
    result.save(tmp_path / "out.gpkg")
    assert len(geopandas.read_file(tmp_path / "out.gpkg")) == 25


def test_values_for_the_tables_own_rows_line_up_and_a_hole_joins_the_group_around_it():
    table = sheet([5, 17])
    result = geo.cluster(table, 1, by=table.Rep, weight=table.Sales.sort_index(), **JOIN)
    assert result.labels.tolist() == [*(table.Rep == "West"), 1, 0]
    assert result.centers.weight.tolist() == table.groupby("Rep").Sales.sum().tolist()
    assert geo.cluster(table, 2, **JOIN).centers.weight.sum() == 22


def test_a_code_in_several_pieces_is_one_shape_and_text_matches_in_any_case():
    pieces = GRID.assign(name=[f"Zone {at // 2}" for at in range(24)]).to_crs(3832)
    result = geo.cluster(
        pd.DataFrame({"name": [f"ZONE {at}" for at in range(12)]}), 2, boundaries=pieces, on="name"
    )
    assert result.layer.crs == pieces.crs
    assert result.layer.area.to_numpy() == pytest.approx(pieces.area.to_numpy().reshape(12, 2).sum(axis=1))


def test_new_rows_are_only_looked_up():
    plan = geo.load(sheet(), "Rep", **JOIN)
    leads = pd.DataFrame({"Code": ["01001", 1001, 1024, None]})
    assert plan.assign(leads, **JOIN).cluster_name.fillna("").tolist() == ["West", "West", "East", ""]


def test_every_command_reads_such_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sheet(HOLES).to_csv("in.csv", index=False)
    GRID.to_file("grid.gpkg")
    join = "in.csv --boundaries grid.gpkg --on Code,FIPS"
    succeed(f"run {join} -k 2 --bundle plan.gpkg -o run.csv")
    succeed(f"assign {join} --to plan.gpkg -o assigned.gpkg")
    assert geopandas.read_file("assigned.gpkg").cluster.tolist() == pd.read_csv("run.csv").cluster.tolist()
    assert "best" in succeed(f"choose-k {join} --range 2:3 --json").out
    succeed(f"map {join} --column Rep --basemap none -o map.png")
    assert "is an input too" in geocluster(f"run {join} -k 2 -o grid.gpkg --overwrite").err


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (sheet(), {}, "for a table of codes, set boundaries="),
        (sheet(), {"boundaries": GRID}, "needs on="),
        (GRID, {"on": "FIPS"}, "needs boundaries="),
        (GRID, {"boundaries": GRID, "on": "FIPS"}, "shapes of its own"),
        (sheet(), {"boundaries": GRID, "on": "Code"}, "In boundaries=.*no column 'Code'"),
        (sheet(), {"boundaries": GRID, "on": ("Sales", "FIPS")}, "No code in the table matches"),
        (sheet(), {"boundaries": sheet(), "on": "Code"}, "has no shapes"),
        (sheet(), {**JOIN, "lat": "Sales", "lon": "Code"}, "leave out lat and lon"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(geo.InputError, match=message):
        geo.cluster(data, 2, **options)
