import json
import struct
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import geocluster as geo
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import read_lonlat
from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
SHAPES = [shapely.Point(0.1 + 0.2, 48.1), None, shapely.box(2, 48, 3, 49), shapely.Point(5, 43, 100)]
SPELLINGS = {
    "objects": lambda shape: shape,
    "bytes": shapely.to_wkb,
    "big-endian": lambda shape: shapely.to_wkb(shape, byte_order=0, flavor="iso", hex=True),
    "bytea": lambda shape: "\\x" + shape.wkb.hex(),
    "geojson": shapely.to_geojson,
    "dicts": lambda shape: shape.__geo_interface__,
}


@pytest.mark.parametrize("name", ["hex_ewkb.csv", "geojson_in_cell.csv"])
def test_database_exports(name):
    assert open_layer(CASES / name).coordinates.tolist() == [[2.1, 48.1], [2.2, 48.2], [5.1, 43.1]]


@pytest.mark.parametrize("column", ["geometry", "st_anything"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_shapes(spelling, column, tmp_path):
    cells = [shape and SPELLINGS[spelling](shape) for shape in SHAPES]
    layer = open_layer(pd.DataFrame({"code": ["000000000123456789"] * 4, column: cells}))
    assert layer.to_frame().geometry.tolist() == SHAPES
    for suffix in ("csv", "gpkg"):
        write_layer(layer, tmp_path / f"a.{suffix}")
        np.testing.assert_allclose(open_layer(tmp_path / f"a.{suffix}").coordinates, layer.coordinates)


def test_the_crs_in_a_cell_is_honoured():
    point = shapely.Point(111319.49079327357, 0)
    ewkb = [shapely.to_wkb(shapely.set_srid(point, srid), include_srid=True) for srid in (3857, 27700)]
    named = point.__geo_interface__ | {"crs": {"type": "name", "properties": {"name": "EPSG:3857"}}}
    for cell in (ewkb[0], ewkb[0].hex(), json.dumps(named)):
        assert open_layer(pd.DataFrame({"geom": [cell]})).coordinates[0] == pytest.approx([1, 0])
    with pytest.raises(InputError, match="several SRIDs"):
        open_layer(pd.DataFrame({"geom": ewkb}))
    with pytest.raises(InputError, match=r"as a link.*--crs"):
        open_layer(pd.DataFrame({"geom": [json.dumps(named | {"crs": {"type": "link"}})]}))


def test_coordinate_columns_come_before_wkb():
    frame = pd.DataFrame({"geom": [shapely.Point(5e5, 4e6).wkb_hex], "lat": [1], "lon": [2]})
    assert open_layer(frame).coordinates.tolist() == [[2, 1]]


@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "geojson", "fgb"])
def test_a_damaged_cell_is_unplaced_and_kept(suffix, tmp_path):
    cells = ["POINT (1 2)"] * 99 + ["POINT (1"]
    write_layer(open_layer(pd.DataFrame({"geometry": cells})), tmp_path / f"a.{suffix}")
    saved = open_layer(tmp_path / f"a.{suffix}")
    assert saved.values("geometry").tolist() == cells
    assert np.isnan(saved.coordinates[:, 0]).tolist() == [False] * 99 + [True]


def test_a_shape_with_a_nan_vertex_has_no_planar_location():
    frame = pd.DataFrame({"geom": ["POLYGON ((0 0, 4 0, nan 4, 0 0))", "LINESTRING (0 0, 2 4)"]})
    np.testing.assert_array_equal(open_layer(frame, planar=True).coordinates, [[np.nan] * 2, [1, 2]])


def test_half_a_surrogate_pair_is_refused():
    with pytest.raises(InputError, match="valid Unicode"):
        open_layer(pd.DataFrame({"geom": ["POINT (1 \ud800)"]}, dtype=object))


def nested(depth, kind=7):
    point = shapely.MultiPoint([(1, 2)])
    return {
        "wkt": "GEOMETRYCOLLECTION (" * depth + point.wkt + ")" * depth,
        "wkb": struct.pack("<BII", 1, kind, 1) * depth + point.wkb,
    }


@pytest.mark.parametrize("spelling", ["wkt", "wkb"])
def test_nesting_stops_at_64_levels(spelling):
    assert open_layer(pd.DataFrame({"geom": [nested(64)[spelling]]})).coordinates.tolist() == [[1, 2]]
    for depth in (65, 200_000):
        with pytest.raises(InputError, match=r"row 1 .*nested more than 64 levels"):
            open_layer(pd.DataFrame({"geom": [None, nested(depth)[spelling]]}))


def test_nesting_is_limited_in_files_in_json_and_in_multi_part_geometry():
    with pytest.raises(InputError, match="64 levels"):
        Features(None, wkb=pa.array([nested(200_000, kind=4)["wkb"]])).lonlat()
    cell = (
        '{"type": "Point", "note": "' + "]" * 10**5 + '", "coordinates": ' + "[" * 10**5 + "]" * 10**5 + "}"
    )
    with pytest.raises(InputError, match="64 levels"):
        open_layer(pd.DataFrame({"geom": [cell]}))


@pytest.mark.parametrize("spell", [shapely.to_wkt, shapely.to_wkb, shapely.to_geojson])
def test_many_collections_side_by_side_are_not_nested(spell):
    parts = [shapely.box(0, 0, 2, 2), shapely.Point(1, 1), shapely.LineString([(0, 0), (1, 1)])]
    flat = shapely.GeometryCollection([shapely.GeometryCollection(parts)] * 300)
    assert open_layer(pd.DataFrame({"geom": [spell(flat)]})).coordinates[0] == pytest.approx([1, 1], abs=1e-3)


class Stream:
    """A table that offers Arrow's stream interface and little else."""

    def __init__(self, table):
        self.table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


def test_estimators_and_distance_take_arrow_tables():
    columns = {"name": ["a", "b"], "lat": pa.array(["35.5 N", "36"], pa.string_view()), "lon": [139.5, 140]}
    table, rows = pa.table(columns), np.array([[139.5, 35.5], [140, 36]])
    for data in (table, table.to_batches()[0], table.to_reader(1), Stream(table)):
        assert (np.column_stack(read_lonlat(data)) == rows).all()
    assert sorted(geo.KMeans(2).fit(table).cluster_centers_.round(9).tolist()) == rows.tolist()
    assert (geo.distance(table, rows[0], order="lonlat") == geo.distance(rows, rows[0], order="lonlat")).all()
    assert geo.distance(pd.Series(rows[0]), pa.chunked_array([rows[0]]), order="lonlat") == 0


def test_a_geoarrow_column_keeps_its_crs():
    frame = geopandas.GeoDataFrame(geometry=[shapely.Point(2.1, 48.1)], crs=4326).to_crs(2154)
    assert np.ravel(read_lonlat(pa.table(frame.to_arrow()))) == pytest.approx([2.1, 48.1])
