"""Every pair of formats, with the attributes that a naive round trip damages."""

import datetime
import json
from itertools import product

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from geocluster.layers import open_layer, write_layer

FORMATS = ["shp", "geojson", "gpkg", "fgb", "parquet", "kml", "csv", "xlsx"]
HOLD_A_CRS = ["shp", "zip", "gpkg", "fgb", "parquet"]
AWKWARD = {
    "big": [2**63 - 1, None, -(2**53) - 1],
    "small": [3, None, -1],
    "flag": [True, None, False],
    "ratio": [0.1 + 0.2, 1.2345678901234567e-200, None],
    "zip": ["01234", "98765", None],
    "country": ["NA", "null", "None"],
    "day": [datetime.date(2024, 2, 29), None, datetime.date(1999, 12, 31)],
    "seen": ["2024-01-02T03:04:05.678+05:45", "2024-07-01T00:00:00-08:00", None],
    "tags": [[1, 2], [], None],
    "名前": ['東京, "A"\nB', "<b>&amp;</b>", "[1, 2]"],
}
POINTS = [(139.69171234567891, 35.68951234567891), None, (-0.1 - 0.2, -90.0)]


def awkward_layer():
    frame = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in AWKWARD.items()})
    shapes = [point and shapely.Point(point) for point in POINTS]
    return open_layer(geopandas.GeoDataFrame(frame, geometry=shapes, crs=4326))


def spelled(value):
    """Formats with fewer types hold the same value as text."""
    if isinstance(value, list | bool):
        return json.dumps(value)
    return None if value is None else str(value)


@pytest.mark.parametrize(("first", "second"), list(product(FORMATS, repeat=2)))
def test_attributes_and_order_survive(tmp_path, first, second):
    write_layer(awkward_layer(), tmp_path / f"a.{first}")
    clusters = np.ma.masked_array([1, 0, 0], [False, True, False])
    write_layer(
        open_layer(tmp_path / f"a.{first}").with_columns({"cluster": clusters}), tmp_path / f"b.{second}"
    )
    layer = open_layer(tmp_path / f"b.{second}")

    assert [name for name in layer.column_names if name not in ("lon", "lat")] == [*AWKWARD, "cluster"]
    np.testing.assert_array_equal(layer.coordinates, [point or (np.nan, np.nan) for point in POINTS])
    for name, values in AWKWARD.items():
        assert list(map(spelled, layer.values(name).tolist())) == list(map(spelled, values)), name
    frame = layer.to_frame()
    assert str(frame["flag"].dtype) == "boolean"
    assert str(frame["small"].dtype).startswith("Int")
    assert frame["cluster"].tolist() == [1, pd.NA, 0]


@pytest.mark.parametrize("extension", ["shp", "zip", "geojson", "geojsonl", "gpkg", "fgb", "kml", "xlsx"])
@pytest.mark.filterwarnings("ignore:Integer values probably")  # GDAL says so of 2**63 - 1 itself.
def test_gdal_reads_what_is_written(tmp_path, extension):
    write_layer(awkward_layer(), path := tmp_path / f"a.{extension}")
    meta, _, _, fields = pyogrio.raw.read(path, columns=["small", "ratio", "zip", "名前"])
    read = dict(zip(meta["fields"], fields, strict=True))
    assert read["small"][[0, 2]].tolist() == [3, -1]
    assert read["ratio"][:2].tolist() == AWKWARD["ratio"][:2]
    assert read["zip"][0] == "01234"
    assert read["名前"].tolist() == AWKWARD["名前"]


@pytest.mark.parametrize("extension", [*FORMATS, "zip", "geojsons", "tsv"])
@pytest.mark.parametrize(
    "wkt",
    [
        ["POINT Z (1 2 3.5)", None],
        ["LINESTRING (0.1 0, 1 1)", "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3.000000000000001))"],
        [
            "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 8 4, 8 1, 5 1))",
            None,
            "MULTIPOLYGON (((0 0, 1 0, 1 1, 0 0)), ((5 5, 6 5, 6 6, 5 5)))",
        ],
    ],
    ids=["height", "lines", "polygons"],
)
def test_geometry_survives(tmp_path, extension, wkt):
    shapes = geopandas.GeoSeries.from_wkt(wkt, crs=4326)
    write_layer(open_layer(shapes.to_frame("geometry").assign(n=1)), path := tmp_path / f"a.{extension}")
    back = open_layer(path).to_frame().geometry
    assert back.normalize().to_wkb().equals(shapes.normalize().to_wkb())


@pytest.mark.parametrize("extension", [*FORMATS, "zip"])
def test_a_crs_with_no_code_is_kept_or_converted(tmp_path, extension):
    points = geopandas.GeoSeries.from_xy(
        [1e5, 2e5], [0, 3e5], crs="+proj=laea +lat_0=50 +lon_0=9 +datum=WGS84"
    )
    write_layer(open_layer(points), path := tmp_path / f"a.{extension}")
    layer = open_layer(path)
    assert layer.coordinates == pytest.approx(points.to_crs(4326).get_coordinates().values, abs=1e-12)
    assert layer.to_frame().geometry.x.equals(points.x) == (extension in HOLD_A_CRS)


@pytest.mark.parametrize("extension", HOLD_A_CRS)
@pytest.mark.parametrize("wkt", ["POINT M (1 2 4)", "LINESTRING ZM (1 2 3 4, 5 6 7 8)"])
def test_measures_survive(tmp_path, extension, wkt):
    write_layer(
        open_layer(geopandas.GeoSeries.from_wkt([wkt], crs=4326)), path := tmp_path / f"a.{extension}"
    )
    assert open_layer(path).to_frame().geometry[0].wkt == wkt


@pytest.mark.parametrize("ids", [[7, 3, 2**40], [4, 9, 20], ["a", "b", "c"], [1, "b", None]])
def test_geojson_ids_and_odd_values_come_back_exactly(tmp_path, ids):
    values = [{"a": [1, {"b": None}]}, "text", 10**30]
    features = [
        {"type": "Feature", "properties": {"id": "own", "v": value, "V": 1.5}}
        | {"geometry": {"type": "Point", "coordinates": [1.5, 2.5]}}
        | ({} if own_id is None else {"id": own_id})
        for own_id, value in zip(ids, values, strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features}
    (tmp_path / "a.geojson").write_text(json.dumps(collection))
    write_layer(open_layer(tmp_path / "a.geojson"), tmp_path / "b.geojson")
    assert json.loads((tmp_path / "b.geojson").read_text()) == collection

    write_layer(open_layer(tmp_path / "a.geojson"), tmp_path / "b.gpkg")
    assert list(map(spelled, open_layer(tmp_path / "b.gpkg").values("id_1"))) == list(map(spelled, ids))


def test_geopackage_ids_with_gaps_stay_ids_and_a_fid_column_stays_data(tmp_path):
    points = geopandas.GeoSeries.from_xy([1, 2], [1, 2], crs=4326)
    geopandas.GeoDataFrame({"fid": [5, 9]}, geometry=points).to_file(tmp_path / "a.gpkg")
    write_layer(open_layer(tmp_path / "a.gpkg"), tmp_path / "b.gpkg")
    assert geopandas.read_file(tmp_path / "b.gpkg", fid_as_index=True).index.tolist() == [5, 9]

    write_layer(open_layer(geopandas.GeoDataFrame({"FID": [3, 3]}, geometry=points)), tmp_path / "c.gpkg")
    assert geopandas.read_file(tmp_path / "c.gpkg")["FID"].tolist() == [3, 3]


@pytest.mark.parametrize("extension", FORMATS)
def test_times_keep_their_offset_and_their_fraction(tmp_path, extension):
    times = {
        "tokyo": pd.Timestamp("2024-01-02 03:04:05", tz="Asia/Tokyo"),
        "local": pd.Timestamp("2024-01-02 03:04:05"),
        "fine": pd.Timestamp("2024-01-02 03:04:05.123456"),
        "early": pd.Timestamp("1854-08-31 12:00:00"),
    }
    write_layer(open_layer(pd.DataFrame([times | {"lat": 1, "lon": 2}])), path := tmp_path / f"a.{extension}")
    frame = open_layer(path).to_frame()
    for name, expected in times.items():
        assert pd.Timestamp(frame[name][0]).isoformat() == expected.isoformat()


def test_geopandas_reads_the_geoparquet(tmp_path):
    write_layer(awkward_layer(), tmp_path / "a.parquet")
    frame = geopandas.read_parquet(tmp_path / "a.parquet")
    assert (frame.crs.to_epsg(), frame.geometry[0].coords[0]) == (4326, POINTS[0])


@pytest.mark.parametrize("extension", FORMATS)
def test_nan_points_and_columns_that_only_pandas_has(tmp_path, extension):
    columns = {
        "month": pd.PeriodIndex(["2020-01", None], freq="M"),
        "band": pd.cut([1, 5], [0, 2, 9]),
        "depot": geopandas.points_from_xy([0.1 + 0.2, 1], [3, 4]),
    }
    points = geopandas.points_from_xy([1, np.nan], [2, np.nan], crs=4326)
    write_layer(open_layer(geopandas.GeoDataFrame(columns, geometry=points)), tmp_path / f"a.{extension}")
    layer = open_layer(tmp_path / f"a.{extension}")
    np.testing.assert_array_equal(layer.coordinates, [[1, 2], [np.nan, np.nan]])
    assert layer.values("month").tolist() == ["2020-01", None]
    assert layer.values("band").tolist() == ["(0, 2]", "(2, 9]"]
    depot = layer.values("depot")[0]
    assert (depot if extension == "parquet" else shapely.from_wkt(depot)) == shapely.Point(0.1 + 0.2, 3)
