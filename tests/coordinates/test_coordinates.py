import subprocess
import sys

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod, Transformer

from geocluster.coordinates.inputs import is_geo_object, read_lonlat
from geocluster.errors import InputError
from geocluster.layers import open_layer

LONLAT = np.array([[2.3522, 48.8566], [5.3698, 43.2965]])


def located(data, **options):
    """Where an estimator puts the rows or, given options that only layers have, where a layer does."""
    if options.pop("allow_missing", False) or "crs" in options:
        return open_layer(data, **options).coordinates
    return np.column_stack(read_lonlat(data, **options))


def test_order_says_which_column_is_which():
    assert (located(LONLAT, order="lonlat") == LONLAT).all()
    assert (located(LONLAT[:, ::-1].tolist(), order="latlon") == LONLAT).all()
    assert located((48, 2), order="latlon").tolist() == [[2, 48]]


def test_without_order_the_error_shows_both_readings():
    with pytest.raises(InputError, match=r"latitude 10, longitude 20.*longitude 10, latitude 20"):
        read_lonlat([(10, 20)])


def test_float_arrays_are_not_copied():
    assert all(np.shares_memory(axis, LONLAT) for axis in read_lonlat(LONLAT, order="lonlat"))


def test_arrays_load_no_table_or_shape_library():
    script = (
        "import sys; from geocluster.coordinates.inputs import read_lonlat;"
        "read_lonlat([(1, 2)], order='latlon');"
        "print(sorted({'pandas', 'geopandas', 'pyarrow', 'shapely'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([(0, 0), (139.7, 35.7)], r"past 90 in row 1 .*look swapped"),
        ([(0, 170), (91, 170)], r"past 90 in row 1 .*latitude 91\.$"),
        ([(0, 0), (1, 1), (0, 9999)], r"Longitude is outside -360..360 in row 2"),
        ([(5e6, 4e5)], "aren't degrees.*--crs"),
        ([(0, 0), (np.nan, 1)], "missing.* row 1"),
        ([(0, 0), (None, 1)], "missing.* row 1"),
        (np.ma.masked_equal([(0, 0), (-99, 1)], -99), "missing.* row 1"),
        ([(0, np.inf)], "infinite in row 0"),
        ([], "no rows"),
        (np.empty((0, 2)), "no rows"),
        ([(1, 2, 3)], "two columns"),
        ([(1, 2), (3,)], "rows of numbers"),
        ([("a", "b")], "rows of numbers"),
        ([(1j, 2)], "rows of numbers"),
        (None, "one row per point"),
    ],
)
def test_bad_arrays_name_the_cause_and_the_rows(data, message):
    with pytest.raises(InputError, match=message):
        read_lonlat(data, order="latlon")


def test_allow_missing_blanks_both_axes_but_still_refuses_infinity():
    rows = located([(1, 2), (np.nan, 3)], order="lonlat", allow_missing=True)
    np.testing.assert_array_equal(rows, [[1, 2], [np.nan, np.nan]])
    with pytest.raises(InputError, match="infinite"):
        located([(1, 2), (np.inf, 3)], order="lonlat", allow_missing=True)
    with pytest.raises(InputError, match="No row has a location"):
        located([(np.nan, 2)], order="lonlat", allow_missing=True)


def test_rounding_past_a_pole_is_the_pole():
    assert located([(0, 90.00000000000001)], order="lonlat").tolist() == [[0, 90]]


@pytest.mark.parametrize("crs", [4326, "OGC:CRS84", 3857, 2154, 27572, 4807, 3035, "EPSG:2154+5720", 32631])
def test_any_earth_crs_gives_the_same_places(crs):
    points = geopandas.GeoSeries.from_xy(*LONLAT.T, crs=4326).to_crs(crs)
    assert located(points) == pytest.approx(LONLAT, abs=1e-7)
    assert located(points[:1]) == pytest.approx(LONLAT[:1], abs=1e-7)
    assert located(pd.DataFrame({"x": points.x, "y": points.y}), crs=crs) == pytest.approx(LONLAT, abs=1e-7)
    assert located(points.get_coordinates().values, order="lonlat", crs=crs) == pytest.approx(
        LONLAT, abs=1e-7
    )


def test_geocentric_points_use_their_z():
    xyz = Transformer.from_crs(4979, 4978, always_xy=True).transform(*LONLAT.T, [0, 0])
    assert located(geopandas.GeoSeries.from_xy(*xyz, crs=4978)) == pytest.approx(LONLAT)


def test_the_datum_is_honoured():
    lon, lat = read_lonlat(geopandas.GeoSeries.from_xy([-122.4], [37.8], crs=4267))
    assert 80 < Geod(ellps="WGS84").inv(-122.4, 37.8, lon[0], lat[0])[2] < 110


def test_crs_overrides_a_wrong_one():
    points = geopandas.GeoSeries.from_xy(*LONLAT.T, crs=4326).to_crs(3857).set_crs(4326, allow_override=True)
    with pytest.raises(InputError, match="--crs"):
        read_lonlat(points)
    assert located(points, crs="epsg:3857") == pytest.approx(LONLAT)


@pytest.mark.parametrize(
    ("crs", "x", "message"),
    [
        ("IAU_2015:49900", 1, "on the Earth"),
        (32631, 1e12, "outside what the CRS"),
        ("nonsense", 1, "known CRS"),
    ],
)
def test_a_crs_that_gives_no_place_is_refused(crs, x, message):
    with pytest.raises(InputError, match=message):
        located([(x, 1)], order="lonlat", crs=crs)


def test_null_and_empty_geometry_do_not_shift_rows():
    shapes = [None, shapely.Point(), shapely.Point(1, 2), shapely.Polygon(), shapely.MultiPoint([(3, 4)])]
    rows = located(geopandas.GeoSeries(shapes, crs=4326), allow_missing=True)
    np.testing.assert_array_equal(rows, [[np.nan] * 2, [np.nan] * 2, [1, 2], [np.nan] * 2, [3, 4]])


def test_what_counts_as_a_geo_object():
    point = shapely.Point(1, 2)
    frame = geopandas.GeoDataFrame(geometry=[point])
    for data in (point, [point], np.array([point]), frame, frame.geometry, frame.geometry.values):
        assert is_geo_object(data)
        assert located(data).tolist() == [[1, 2]]
    for data in (LONLAT, [(1, 2)], pd.DataFrame(LONLAT), geopandas.GeoDataFrame({"lat": [1], "lon": [2]})):
        assert not is_geo_object(data)
