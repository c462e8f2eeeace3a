import pickle
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

import geocluster as geo
from geocluster.coordinates.features import Features
from geocluster.coordinates.screening import screen
from geocluster.coordinates.survey import Survey
from geocluster.errors import InputError
from geocluster.layers import open_layer, write_layer

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
FORMATS = ["shp", "geojson", "gpkg", "fgb", "parquet", "kml", "xlsx", "csv"]
SEOUL = np.random.default_rng(0).uniform([126.5, 37.2], [127.5, 37.9], (200, 2))


def unplaced(data, **options):
    return np.flatnonzero(np.isnan(open_layer(data, **options).coordinates).all(axis=1)).tolist()


def table(*last_rows, first_rows=SEOUL):
    return pd.DataFrame([*first_rows.tolist(), *last_rows], columns=["lon", "lat"])


def points(frame, crs=4326):
    return geopandas.GeoDataFrame({"n": range(len(frame))}, geometry=shapely.points(frame.values), crs=crs)


@pytest.mark.parametrize(
    ("name", "rows", "cause"),
    [
        ("zero_zero.csv", [2, 4], "exactly (0, 0) in 2 rows (2, 4;"),
        ("ais_91_181.csv", [2], '"no position" in row 2'),
        ("minus_9999.csv", [2], '"no position" in row 2'),
        ("esri_nodata_point.shp", [2], '"no position" in row 2'),
        ("one_swapped_row.csv", [57], "look swapped"),
        ("one_bad_dms.csv", [57], "row 57 (counting from 0), such as '16 28 70'"),
    ],
)
def test_such_rows_stay_with_no_cluster_in_every_format(name, rows, cause, caplog, tmp_path):
    result = geo.cluster(CASES / name, k=1)
    assert np.flatnonzero(result.labels == -1).tolist() == rows
    assert cause in caplog.text
    layer = open_layer(CASES / name)
    for suffix in FORMATS:
        write_layer(layer, tmp_path / f"a.{suffix}")
        np.testing.assert_allclose(open_layer(tmp_path / f"a.{suffix}").coordinates, layer.coordinates)


@pytest.mark.parametrize(
    "marker",
    [
        (181, 91),
        (-999, -999),
        (127, 999.9),
        (99999, 37),
        (-99, -99),
        (-32768, -32768),
        (1e38, 1),
        (np.inf, 1),
    ],
)
@pytest.mark.parametrize("crs", [4326, 4301])
def test_any_number_of_markers_in_any_geographic_crs(marker, crs):
    frame = table(marker, marker, first_rows=SEOUL[:1])
    assert unplaced(frame, crs=crs) == unplaced(points(frame, crs)) == [1, 2]
    assert unplaced(points(frame, crs), planar=True) == [1, 2]


def test_a_latitude_in_grads_runs_to_100():
    assert unplaced(table((2.5, 99.5), (-9999, -9999), (0, 0), first_rows=SEOUL[:1]), crs=4807) == [2, 3]


def test_a_projected_layer_has_markers_and_placeholders():
    frame = table((0, 0), (-9999, -9999), (-3.4e38, -3.4e38), first_rows=1000 * SEOUL[:1])
    assert unplaced(points(frame, 27700)) == unplaced(points(frame, 27700), planar=True) == [1, 2, 3]
    assert unplaced(points(frame, 27700), keep_zeros=True) == [3]
    assert unplaced(points(table((1e12, 1), first_rows=1000 * SEOUL), 32631)) == [200]


@pytest.mark.parametrize("azimuth", [0, 90, 225])
def test_zero_is_a_place_within_300_km_of_another(azimuth):
    near, far = (Geod(ellps="WGS84").fwd(0, 0, azimuth, metres)[:2] for metres in (297_000, 301_000))
    assert unplaced(table((0, 0), near)) == unplaced(table((0, 0), (near[0] % 360, near[1]))) == []
    assert unplaced(table((0, 0), far)) == [200]


def test_zero_is_a_place_on_a_grid_in_an_array_or_on_request():
    frame = table((0, 0))
    assert unplaced(frame) == unplaced(frame, planar=True) == unplaced(points(frame, 4269)) == [200]
    assert unplaced(frame.round()) == unplaced(frame, keep_zeros=True) == []
    assert unplaced(frame.values, order="lonlat") == unplaced(list(shapely.points(frame.values))) == []
    assert unplaced(table((0, 37.5), (127.5, 0))) == []


def test_up_to_one_row_in_a_hundred_may_be_no_place():
    assert unplaced(table((37.5, 127), first_rows=SEOUL[:99])) == [99]
    assert unplaced(table((37.5, 127), ("soon", "later"))) == [200, 201]
    with pytest.raises(InputError, match=r"row 98.*swapped.*1%"):
        open_layer(table((37.5, 127), first_rows=SEOUL[:98]))
    with pytest.raises(InputError, match=r"past 90 in 2 rows.*'soon'.*1%"):
        open_layer(table((37.5, 127), (37.5, 127), ("soon", 37)))
    with pytest.raises(InputError, match="row 200"):
        open_layer(table((37.5, 127)).values, order="lonlat")


def test_one_row_is_an_error_if_swapping_the_table_cures_it():
    with pytest.raises(InputError, match=r"row 200.*axes look swapped: check"):
        open_layer(table((23.7, 90.4), (-9999, -9999), first_rows=SEOUL - [100, -40]))


def test_scaled_degrees_are_named():
    with pytest.raises(InputError, match="look like millionths of a degree"):
        open_layer(CASES / "microdegrees.csv")
    with pytest.raises(InputError, match="look like ten-millionths of a degree"):
        open_layer((table() * 1e7).round())


def test_markers_do_not_hide_a_hemisphere_or_an_order():
    west = pd.DataFrame({"lat": [42.5, -9999], "Longitude (W)": [71.5, -9999]})
    parts = pd.DataFrame({"lat_deg": [42, 999.9], "lat_min": [30, 99], "lon": [-71.5, 999.9]})
    pairs = pd.DataFrame({"location": ["37.5, 127.5", "-9999, -9999"]})
    for frame, place in ((west, [-71.5, 42.5]), (parts, [-71.5, 42.5]), (pairs, [127.5, 37.5])):
        np.testing.assert_array_equal(open_layer(frame).coordinates, [place, [np.nan] * 2])


@pytest.mark.parametrize("crs", [4326, 4301])
def test_unplaced_shapes_keep_their_geometry_and_stay_off_the_map(crs, tmp_path):
    lines = [shapely.LineString(SEOUL[:2]), *(shapely.LineString([(0, 0), (v, v)]) for v in (-9999, 0))]
    frame = geopandas.GeoDataFrame({"n": [1, 2, 3]}, geometry=lines, crs=crs)
    layer = open_layer(frame)
    assert shapely.is_missing(geo.cluster(frame, 1).scene.shapes).tolist() == [False, True, True]
    assert layer.to_frame().geometry.tolist() == lines
    for suffix in FORMATS:
        write_layer(layer, tmp_path / f"a.{suffix}")
        assert unplaced(tmp_path / f"a.{suffix}") == [1, 2]
    assert geopandas.read_file(tmp_path / "a.gpkg").geometry.tolist() == lines
    west, _, east, _ = geo.cluster(frame, k=1).hulls().to_crs(4326).total_bounds
    assert 126 < west < east < 128


def test_estimators_and_centres_refuse_a_placeholder():
    for frame, cause in ((table((0, 0)), r"\(0, 0\) in row 200.*as an array"), (table((181, 91)), "marker")):
        for use in (geo.KMeans(1).fit, geo.mean_center):
            for data in (frame, points(frame)):
                with pytest.raises(InputError, match=cause):
                    use(data)
    assert geo.mean_center(table((0, 0)).values, order="lonlat")[0] < SEOUL[:, 0].mean()


ODD_ROWS = [
    (0, 0),
    (-1, -1),
    (20, 5e4),
    (1.5, 1),
    (181, 91),
    (-9999, 5),
    (37, 127),
    (5e6, 4e5),
    (np.nan, 1),
    (127, 37),
    (20, 50.5),
]


@given(st.lists(st.sampled_from(ODD_ROWS), max_size=20), st.integers(0, 1000), st.data())
def test_the_surveys_of_batches_add_up_to_that_of_the_whole(odd_rows, n_plain, data):
    rows = np.array([*odd_rows, *[(20.0, 50.0)] * (1 + n_plain)])
    rows = np.random.default_rng(n_plain).permutation(rows)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=4)))
    whole, *batches = (screen(Features(None, xy=tuple(each.T))) for each in [rows, *np.split(rows, cuts)])
    assert sum((pickle.loads(pickle.dumps(each.survey)) for each in batches), Survey()) == whole.survey
    for placeholders in ([], whole.survey.placeholders()):
        joined = np.hstack([each.lonlat(placeholders) for each in batches])
        np.testing.assert_array_equal(joined, whole.lonlat(placeholders))
