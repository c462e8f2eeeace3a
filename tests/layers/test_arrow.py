"""Parquet's types and metadata, second geometries, and tables from the Arrow stream interface."""

import json
from datetime import date, datetime
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from geopandas.testing import assert_geoseries_equal
from pyproj import CRS

from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
POINTS = pa.array([shapely.Point(1, 2).wkb, None])
DAMAGED_CRS = CRS(3857).to_json_dict()
DAMAGED_CRS["conversion"]["parameters"][0]["id"]["authority"] = ""


class Wkb(pa.ExtensionType):
    """GeoArrow's type, as other packages define it. pyarrow writes it as Parquet's own."""

    def __init__(self, details):
        self.details = details
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return json.dumps(self.details).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, _, serialized):
        return cls(json.loads(serialized))


def saved_geo(layer, folder):
    write_layer(layer, folder / "out.parquet")
    return json.loads(pq.read_schema(folder / "out.parquet").metadata[b"geo"])


@pytest.mark.parametrize(
    ("code", "lonlat", "within"), [(4301, (139.8468, 35.6033), 1e-4), (27700, (-0.13, 51.5), 5e-3)]
)
def test_the_crs_on_parquet_s_own_geometry_type(code, lonlat, within):
    layer = open_layer(CASES / f"native_{code}.parquet")
    assert layer.crs == code
    assert layer.coordinates.mean(axis=0) == pytest.approx(lonlat, abs=within)


@pytest.mark.parametrize(
    ("details", "code"),
    [
        ({"crs": "OGC:CRS84"}, 4326),
        ({"crs": "EPSG:4301", "edges": "spherical"}, 4301),
        ({"crs": "srid:3857"}, 3857),
        ({"crs": "srid:0"}, None),
    ],
)
def test_spellings_of_a_geometry_type(tmp_path, details, code):
    table = pa.table({"where": pa.ExtensionArray.from_storage(Wkb(details), POINTS)})
    pq.write_table(table, tmp_path / "in.parquet", store_schema=False)
    for source in (table, tmp_path / "in.parquet"):
        column = saved_geo(open_layer(source), tmp_path)["columns"]["geometry"]
        assert (column["crs"] and column["crs"]["id"]["code"]) == code
        assert column.get("edges") == details.get("edges")


def test_spherical_edges_are_still_declared_when_saved(tmp_path):
    geo = saved_geo(open_layer(CASES / "spherical_edges.parquet"), tmp_path)
    assert geo["columns"]["geometry"]["edges"] == "spherical"


@pytest.mark.parametrize("extension", ["gpkg", "shp", "geojson", "csv"])
def test_spherical_edges_keep_their_course_in_other_formats(tmp_path, extension):
    layer = open_layer(CASES / "spherical_edges.parquet")
    write_layer(layer, tmp_path / f"a.{extension}")
    np.testing.assert_allclose(
        open_layer(tmp_path / f"a.{extension}").coordinates, layer.coordinates, atol=1e-3
    )


def test_int96_times_of_any_year(tmp_path):
    expected = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(1650, 6, 1), datetime(2020, 1, 1)]
    layer = open_layer(CASES / "int96.parquet")
    write_layer(layer, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["valid_to"].to_pylist() == expected
    assert layer.to_frame()["valid_to"].tolist() == expected


@pytest.mark.skipif(pa.__version__ < "23", reason="older pyarrow writes INT96 times before 1970 wrongly")
def test_int96_times_keep_their_nanoseconds(tmp_path):
    table = pa.table({"lat": [1, 1], "lon": [2, 2], "at": pa.array([-123_456_789, None], pa.timestamp("ns"))})
    pq.write_table(table, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True)
    assert open_layer(tmp_path / "in.parquet").to_frame()["at"][0].value == -123_456_789


@pytest.mark.parametrize("form", ["file", "frame", "WKB", "geoarrow"])
def test_a_second_geometry_stays_one_in_its_own_crs(tmp_path, form):
    path = CASES / "two_geometries.parquet"
    frame = geopandas.read_parquet(path)
    source = {"file": path, "frame": frame}.get(form)
    layer = open_layer(pa.table(frame.to_arrow(geometry_encoding=form)) if source is None else source)
    write_layer(layer, tmp_path / "out.parquet")
    for found in (layer.to_frame(), geopandas.read_parquet(tmp_path / "out.parquet")):
        assert found.active_geometry_name == "geometry"
        for name in ("geometry", "footprint"):
            assert_geoseries_equal(found[name], frame[name])


@pytest.mark.parametrize("extension", ["csv", "xlsx", "geojson", "gpkg", "fgb", "kml", "shp"])
def test_a_second_geometry_is_exact_text_in_other_formats(tmp_path, extension):
    other = geopandas.GeoSeries([shapely.Point(1e6 / 3, 1e-4 / 3), None], crs=3857)
    frame = geopandas.GeoDataFrame({"door": other}, geometry=shapely.points([[1, 2], [3, 4]]), crs=4326)
    write_layer(open_layer(frame), tmp_path / f"out.{extension}")
    first, second = open_layer(tmp_path / f"out.{extension}").values("door")
    prefix, text = first.split(";")
    assert (prefix, shapely.from_wkt(text), second) == ("SRID=3857", other[0], None)


def test_a_second_geometry_with_no_epsg_code_is_text_in_wgs84(tmp_path):
    other = geopandas.GeoSeries([shapely.Point(0, 0)], crs="+proj=aeqd +lon_0=5 +lat_0=6 +datum=WGS84")
    write_layer(open_layer(pd.DataFrame({"lat": [1], "lon": [2], "door": other})), tmp_path / "out.csv")
    prefix, text = pd.read_csv(tmp_path / "out.csv")["door"][0].split(";")
    assert prefix == "SRID=4326"
    assert shapely.from_wkt(text).equals_exact(shapely.Point(5, 6), 1e-9)


def test_the_active_geometry_keeps_its_name_beside_one_called_geometry(tmp_path):
    frame = geopandas.read_parquet(CASES / "two_geometries.parquet").set_geometry("footprint")
    assert saved_geo(open_layer(frame), tmp_path)["primary_column"] == "footprint"
    assert open_layer(tmp_path / "out.parquet").to_frame().active_geometry_name == "footprint"


@pytest.mark.parametrize("library", ["pyarrow", "stream", "polars", "duckdb"])
def test_tables_keep_their_types(tmp_path, library):
    columns = {"lat": [1.5, 2.5], "lon": [3.5, 4.5], "zip": ["01234", None], "day": [date(2020, 1, 2), None]}
    table = pa.table(
        columns | {"n": pa.array([1, None], pa.int16()), "raw": [b"\0", None], "tags": [["a"], []]}
    )
    if library in ("polars", "duckdb"):
        data = pytest.importorskip(library).from_arrow(table)
    else:
        data = table if library == "pyarrow" else table.to_reader(1)
    layer = open_layer(data)
    assert layer.coordinates.tolist() == [[3.5, 1.5], [4.5, 2.5]]
    assert layer.to_frame()["n"].dtype == "Int16"
    for extension in ("csv", "gpkg", "parquet"):
        write_layer(layer, tmp_path / f"out.{extension}")
    assert (
        pq.read_table(tmp_path / "out.parquet", columns=table.column_names).to_pydict() == table.to_pydict()
    )


def test_types_that_parquet_lacks_are_saved_as_text(tmp_path):
    either = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([7])])
    kind = pa.DictionaryArray.from_arrays([0], pa.array(["shop"], pa.string_view()))
    columns = {"lat": [1], "lon": [2], "either": either, "span": [pa.MonthDayNano([1, 2, 3])], "kind": kind}
    write_layer(open_layer(pa.table(columns)), tmp_path / "out.parquet")
    (row,) = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert (row["either"], row["span"], row["kind"]) == ("7", "[1, 2, 3]", "shop")


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
def test_part_of_a_geoarrow_table(encoding):
    shapes = [
        shapely.box(0, 0, 1, 1),
        shapely.Point(5e5, 2e5).buffer(9),
        None,
        shapely.box(4e5, 1e5, 5e5, 2e5),
    ]
    frame = geopandas.GeoDataFrame(geometry=shapes, crs=27700)
    layer = open_layer(pa.table(frame.to_arrow(geometry_encoding=encoding))[1:])
    np.testing.assert_array_equal(layer.coordinates, open_layer(frame[1:]).coordinates)


def test_geometry_as_geoarrow_text():
    marks = {"ARROW:extension:name": "geoarrow.wkt", "ARROW:extension:metadata": '{"crs": "EPSG:4301"}'}
    layer = open_layer(
        pa.table([["POINT (139 35)"]], pa.schema([pa.field("at", pa.string(), metadata=marks)]))
    )
    assert (layer.crs, layer.to_frame().geometry[0]) == (4301, shapely.Point(139, 35))


@pytest.mark.parametrize(
    "column",
    [
        [],
        None,
        {"encoding": 1},
        {"encoding": "polygon"},
        {"encoding": "circle"},
        {"crs": []},
        {"crs": DAMAGED_CRS},
        {"crs": {"a": 1}},
    ],
)
def test_malformed_metadata(column):
    geo = {"primary_column": "geometry", "columns": {"geometry": column}}
    with pytest.raises(InputError):
        open_layer(pa.table({"geometry": POINTS}, metadata={"geo": json.dumps(geo)}))
