from pathlib import Path

import dask.dataframe as dd
import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from support.command_line import succeed

import geocluster as geo
from geocluster.errors import InputError
from geocluster.geometry.adjacency.parents import covering_rows

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
RANDOM = np.random.default_rng(0).random((200, 2))
VANCOUVER = [490_000, 5_450_000] + 15_000 * RANDOM


def sizes(result):
    return np.bincount(result.labels + 1).tolist()


def left_out(*rows, **options):
    frame = pd.DataFrame(np.vstack(rows), columns=["x", "y"])
    return np.flatnonzero(geo.cluster(frame, 1, **options).labels < 0).tolist()


@pytest.mark.parametrize(
    "options", [{"crs": 32633}, {"crs": 32633, "metric": "euclidean"}, {"metric": "euclidean"}]
)
def test_zeros_in_a_projected_table(options, caplog):
    assert sizes(geo.cluster(CASES / "projected_zeros.csv", 2, **options)) == [4, 15, 15]
    assert "exactly (0, 0) in 4 rows" in caplog.text
    assert sizes(geo.cluster(CASES / "projected_zeros.csv", 2, keep_zeros=True, **options)) == [0, 30, 4]


def test_placeholders_do_not_vouch_for_one_another(caplog):
    assert sizes(geo.cluster(CASES / "minus_one.csv", 2)) == [6, 15, 15]
    assert "exactly (-1, -1) in row" in caplog.text


@pytest.mark.parametrize("crs", [3857, 32619, 26986, 5070])
def test_placeholders_that_were_projected_with_the_layer(crs):
    table = pd.read_csv(CASES / "minus_one.csv")
    layer = geopandas.GeoSeries.from_xy(table.lon, table.lat, crs=4326).to_crs(crs)
    assert sizes(geo.cluster(layer, 2)) == sizes(geo.cluster(layer, 2, metric="euclidean")) == [6, 15, 15]


@pytest.mark.parametrize(
    "spot", [(0, 0), (1, 1), (0, -1), (-9999, -9999), (999999, 999999), (2**31 - 1,) * 2, (-999.9, -999.9)]
)
def test_placeholders_may_outnumber_the_places(spot):
    assert left_out(VANCOUVER.round(), [spot] * 3000, crs=26910) == list(range(200, 3200))


def test_placeholders_in_national_grids():
    britain = [130_000, 20_000] + RANDOM * [500_000, 900_000]
    assert left_out(britain, (0, 0), crs=27700) == [200]
    with_zone_in_front = [32_500_000, 5_500_000] + 9000 * RANDOM
    assert left_out(with_zone_in_front, [(0, 0)] * 50, crs=4647) == list(range(200, 250))
    x_is_northing = [5_800_000, 7_500_000] + 9000 * RANDOM
    frame = pd.DataFrame(np.vstack([x_is_northing, np.zeros((300, 2))]), columns=["x", "y"])
    assert geo.cluster(frame, 1, crs=2178).centers.lat[0] == pytest.approx(52.4, abs=0.1)


def test_real_rows_at_such_spots_are_kept():
    spots = [(0, 0), (1, 1), (-1, -1)]
    assert left_out(4 * RANDOM - 2, spots, crs=4326) == []
    assert left_out(500 * RANDOM + 100, spots, metric="euclidean") == []
    assert left_out(25_000 * np.mgrid[:5, :5].reshape(2, -1).T, crs=27700) == []
    around_the_pole = 2.5e6 * np.column_stack([np.cos(np.arange(25)), np.sin(np.arange(25))])
    assert left_out(around_the_pole, (0, 0), crs=3031) == []


NEW_YORK = [-74, 40.6] + 0.3 * RANDOM


@pytest.mark.parametrize("spot", [(0, 40.7), (-73.9, 0), (-120.5, 90), (-2e-8, -2e-8), (888.8888, 88.8888)])
def test_placeholders_in_degrees_that_are_partial_or_inexact(spot):
    assert left_out(NEW_YORK, [spot] * 5, crs=4326) == list(range(200, 205))


@pytest.mark.parametrize("spot", [(0, 5_455_000), (495_000, -9999), (-999, -9999), (999_999, 9_999_999)])
def test_a_code_on_one_projected_axis(spot):
    assert left_out(VANCOUVER, [spot] * 5, crs=26910) == list(range(200, 205))


def test_placeholders_beside_a_sparse_layer_or_within_a_wide_one():
    assert left_out([130_000, 20_000] + RANDOM[:20] * [500_000, 900_000], (0, 0), crs=27700) == [20]
    assert left_out(2e6 * RANDOM - 1e6, (-9999, -9999), crs=5070) == [200]


def test_real_rows_on_an_axis_are_kept():
    assert left_out([-0.5, 51.3] + 0.4 * RANDOM, (0, 51.48), crs=4326) == []
    assert left_out([-120, 25] + 25 * RANDOM, (-78.5, 0), (0, 51.48), crs=4326) == []
    assert left_out(NEW_YORK, NEW_YORK * [1, 0], crs=4326) == []
    assert left_out(2000 + 3000 * RANDOM, (0, 0), (1, 1), metric="euclidean") == []


def test_polygons_that_only_overlap_are_no_parents():
    cells = shapely.box(*np.mgrid[:6, :6].reshape(2, -1), *np.mgrid[1:7, 1:7].reshape(2, -1))
    flats = [shapely.box(0.1, 0.1, 0.6, 0.6)] * 4
    assert not covering_rows(np.array([*cells, *flats])).any()
    trade_areas = shapely.buffer(shapely.points(10 * RANDOM), np.linspace(0.2, 1.5, 200))
    assert not covering_rows(trade_areas).any()
    levels = shapely.box([0, 0, 3], 0, [6, 3, 6], 6)
    assert np.flatnonzero(covering_rows(np.array([*cells, *levels]))).tolist() == [36, 37, 38]


def test_placeholders_on_dask(tmp_path):
    frame = pd.DataFrame(np.vstack([np.zeros((300, 2)), VANCOUVER, -np.ones((5, 2))]), columns=["x", "y"])
    dd.from_pandas(frame, 4).to_parquet(tmp_path / "in")
    succeed(f"run '{tmp_path / 'in'}' -k 2 --crs 26910 --scheduler local --workers 1 -o '{tmp_path / 'out'}'")
    clusters = pd.read_parquet(tmp_path / "out").set_index("y").cluster
    assert clusters.isna().tolist() == (clusters.index <= 0).tolist()
    with pytest.raises(InputError, match=r"\(-1, -1\).*\(0, 0\)"):
        geo.KMeans(2).fit(dd.from_pandas(pd.read_csv(CASES / "minus_one.csv"), 4))


def test_a_column_named_w():
    result = geo.cluster(CASES / "column_named_w.csv", 1, lat="N", lon="W")
    assert result.centers.lon[0] == pytest.approx(-74.515, abs=0.001)


@pytest.mark.parametrize(
    ("names", "signs"),
    [
        (["S", "E"], [-1, 1]),
        (["south", "West"], [-1, -1]),
        (["Lat_N", "LongW"], [1, -1]),
        (["°S", "°W"], [-1, -1]),
        (["Latitud Sur", "Longitud Oeste"], [-1, -1]),
        (["S lat", "W long"], [-1, -1]),
        (["lat_s", "lon_s"], [1, 1]),
        (["w_lat", "w_lon"], [1, 1]),
        (["south", "west", "north", "east"], [1, 1]),
    ],
)
def test_a_hemisphere_in_a_name(names, signs):
    frame = pd.DataFrame([[33.5, 70.5, 34, 71][: len(names)]] * 2 + [[-1] * len(names)], columns=names)
    centre = geo.cluster(frame, 1, lat=names[0], lon=names[1]).centers
    assert [centre.lat[0], centre.lon[0]] == pytest.approx(np.multiply(signs, [33.5, 70.5]))


@pytest.mark.parametrize(
    ("cells", "lon"), [([-70.5, -70.5], -70.5), (["3.5", "3.5", "3.5 W", "3.5 E"], -1.75), (["3.5E"], 3.5)]
)
def test_signs_and_letters_overrule_a_name(cells, lon):
    frame = pd.DataFrame({"N": 5.5, "W": cells})
    assert geo.cluster(frame, 1, lat="N", lon="W").centers.lon[0] == pytest.approx(lon, abs=0.01)


def test_each_axis_is_blamed_for_its_own_rows(caplog):
    assert sizes(geo.cluster(CASES / "lost_comma.csv", 2))[0] == 2
    assert "latitude is past 90 in row" in caplog.text
    assert "longitude is outside -360..360 in row" in caplog.text


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_a_local_grid(metric, tmp_path):
    own = geopandas.read_file(CASES / "local_grid.gpkg")
    result = geo.cluster(CASES / "local_grid.gpkg", 2, metric=metric)
    assert sizes(result) == [0, 8, 4]
    result.save(tmp_path / "a.gpkg")
    saved = geopandas.read_file(tmp_path / "a.gpkg")
    assert saved.crs == own.crs
    assert shapely.equals(saved.geometry, own.geometry).all()
    result.save_map(tmp_path / "a.png")
    result.save(tmp_path / "a.csv")
    assert {"x", "y"} <= set(pd.read_csv(tmp_path / "a.csv"))
    with pytest.raises(InputError, match="metric='euclidean'"):
        geo.cluster(CASES / "local_grid.gpkg", 2)


def test_blocks_parted_by_streets(caplog):
    assert sizes(geo.cluster(CASES / "blocks.geojson", 2, method="regions", attributes=["rate"])) == [
        0,
        18,
        18,
    ]
    assert "island" not in caplog.text
