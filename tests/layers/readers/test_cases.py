"""Awkward but ordinary files, from the path to the result, with default settings."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from pyproj import Geod

import geocluster as geo

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
OPTIONS = {
    "headerless_first_row_as_header.tsv": {"lat": "column_3", "lon": "column_4"},
    "headerless_first_row_unplaced.tsv": {"lat": "column_4", "lon": "column_5"},
    "x_is_northing.csv": {"crs": "EPSG:2178"},
}
THREE_POINTS = [
    *("hex_ewkb.csv", "geojson_in_cell.csv", "records.json", "records.jsonl", "gbfs.json", "esri.json"),
    *("topo.json", "mapinfo.tab", "points.gdb", "points.gdb.zip", "points.gml", "points.sqlite"),
    *("points.ods", "points.csv.gz", "gtfs.zip"),
]


def cluster(name):
    return geo.cluster(CASES / name, k=1, **OPTIONS.get(name, {}))


def centre(result):
    point = result.centers.to_crs(4326).geometry.iloc[0]
    return point.y, point.x


@pytest.mark.parametrize(
    ("name", "n_rows", "unplaced"),
    [
        ("zero_zero.csv", 6, [2, 4]),
        ("tsv_quotes_swallow_rows.tsv", 5, []),
        ("tsv_ditto_marks.tsv", 4, []),
        ("headerless_first_row_as_header.tsv", 4, [0]),
        ("headerless_first_row_unplaced.tsv", 4, [0]),
        ("ais_91_181.csv", 4, [2]),
        ("minus_9999.csv", 4, [2]),
        ("esri_nodata_point.shp", 4, [2]),
        ("one_swapped_row.csv", 200, [57]),
        ("one_bad_dms.csv", 200, [57]),
        ("second_header.csv", 3, []),
        ("units_row.csv", 3, []),
        ("workbook_named.csv", 3, []),
        ("cp932_names.zip", 4, []),
        ("hidden_sheet.xlsx", 4, []),
        ("track_sparse.kml", 1, []),
        ("undeclared_prefix.kml", 1, []),
    ],
)
def test_rows(name, n_rows, unplaced):
    result = cluster(name)
    assert len(result.layer) == n_rows
    assert np.flatnonzero(result.labels == -1).tolist() == unplaced


@pytest.mark.parametrize("name", THREE_POINTS)
def test_the_same_three_points(name):
    points = cluster(name).layer.get_coordinates()
    np.testing.assert_allclose(points, [[2.1, 48.1], [2.2, 48.2], [5.1, 43.1]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "lat", "lon", "tolerance_deg"),
    [
        ("zero_zero.csv", 42.35, -71.055, 0.001),
        ("x_is_northing.csv", 52.23, 21.0, 0.1),
        ("compound_etrs.geojson", 50.185, 8.83, 0.001),
        ("compound_utm.geojson", 50.11, 8.68, 0.01),
        ("postgis_4301.geojson", 35.6033, 139.8468, 0.0001),
        ("native_4301.parquet", 35.6033, 139.8468, 0.0001),
        ("native_27700.parquet", 51.5, -0.13, 0.01),
        ("turkish_headers.csv", 39.0, 34.3, 0.1),
        ("polish_headers.csv", 51.53, 19.46, 0.1),
        ("angles_as_times.xlsx", 35.75, 139.75, 0.001),
    ],
)
def test_centres(name, lat, lon, tolerance_deg):
    assert centre(cluster(name)) == pytest.approx((lat, lon), abs=tolerance_deg)


@pytest.mark.parametrize(
    ("name", "column", "first_values"),
    [
        ("codes.csv", "section", ["1.1", "1.10", "1.2"]),
        ("codes.csv", "sku", ["12e3", "45e-400", "7e999"]),
        ("codes.csv", "account", ["123456789012345.67", "123456789012345.68", "999999999999999.99"]),
        ("cp1250.csv", 0, ["Łódź Śródmieście"]),
        ("cp1251.csv", 0, ["Тверь"]),
        ("cp1254.csv", 0, ["Şişli Belediyesi"]),
        ("big5.csv", 0, ["臺北市立圖書館總館"]),
        ("dbf_declares_cp1251.shp", "name", ["Пшеница озимая"]),
        ("cut_character.shp", "name", ["東京都千代田区", "大阪府大阪市北区梅田", "札幌市", "福岡市"]),
        ("tsv_quoted_word.tsv", "locality", ['"Old Mill" pond', "meadow", "wood"]),
        ("int96.parquet", "valid_to", [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(1650, 6, 1)]),
        ("domain_codes.gpkg", "seats", [10, 20, 15, 50]),
        ("domain_codes.gdb.zip", "seats", [10, 20, 15, 50]),
        ("domain_no_labels.gpkg", "seats", [10, 20, 10, 50]),
        ("two_schemas.kml", "code", ["01234"]),
        ("track.kml", "when", [["2020-01-01T00:00:00Z", "2020-01-01T00:01:00Z"]]),
        ("track.kml", "hr", [[1, 2]]),
        ("altitude.kml", "altitudeMode", ["absolute"]),
        ("repeated_tags.gpx", "Category", [["A", "B", "C"]]),
        ("repeated_tags.gpx", "link", [["h1", "h2"]]),
        ("merged_cells.xlsx", "v", ["North", "North", "South", "South"]),
        ("two_row_header.xlsx", "Store", ["s2", "s3", "s4", "s5"]),
        ("two_row_header.xlsx", "Sales", [2, 3, 4, 5]),
    ],
)
def test_values_are_right_in_the_result_and_when_saved(tmp_path, name, column, first_values):
    result = cluster(name)
    result.save(tmp_path / "a.parquet")
    for layer in (result.layer, geo.cluster(tmp_path / "a.parquet", k=1).layer):
        values = layer.iloc[:, column] if isinstance(column, int) else layer[column]
        assert values.tolist()[: len(first_values)] == first_values


def test_a_great_circle_stands_at_its_midpoint():
    route = geo.cluster(CASES / "spherical_edges.parquet", k=2)
    (midpoint,) = Geod(a=1, f=0).npts(-0.45, 51.47, 139.8, 35.55, 1)
    point = route.centers.geometry.iloc[route.labels[0]]
    assert (point.x, point.y) == pytest.approx(midpoint, abs=0.01)


def test_a_second_geometry_is_saved_in_its_own_crs(tmp_path):
    cluster("two_geometries.parquet").save(tmp_path / "a.parquet")
    assert geo.cluster(tmp_path / "a.parquet", k=1).layer["footprint"].crs == 3857


def test_millionths_of_a_degree_are_named():
    with pytest.raises(geo.InputError, match="millionths of a degree"):
        cluster("microdegrees.csv")
