"""Service areas, against the rows' own trips and against pyproj."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command_line import WGS84, geocluster, metres_to_centers, succeed
from support.towns import ORIGINS, at, grid_town, table_of

import geocluster as geo
from geocluster.roads.network import open_network

SITES_M = [(130, 215), (640, 490)]


def fit(origin=ORIGINS[0], seed=0, **options):
    rng = np.random.default_rng(seed)
    streets, homes = grid_town(rng, origin), table_of(at(rng.uniform(-40, 840, (300, 2)), origin))
    sites = table_of(at(SITES_M, origin)).assign(name=["West", "East"])
    options = {"method": "sites", "fixed_centers": sites, "network": streets, "names": "name", **options}
    return geo.cluster(homes, **options), homes, sites, streets


def holds(area, places):
    return shapely.intersects_xy(area.geometry, places.lon, places.lat)


@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), origin=st.sampled_from(ORIGINS), speed=st.sampled_from([None, "kmh"]))
def test_an_area_holds_just_the_rows_within_its_limit(seed, origin, speed):
    result, homes, sites, streets = fit(origin, seed, speed=speed)
    others = table_of(at(np.random.default_rng(seed + 1).uniform(0, 800, (1000, 2)), origin))
    network, limits = open_network(streets, speed=speed), np.quantile(result.layer.dist, [0.3, 1])
    trips, other_trips = (
        network.table(each.values, sites.values[:, :2].astype(float)) for each in (homes, others)
    )
    areas = result.service_areas(limits)
    assert areas.is_valid.all() and (np.abs(areas.total_bounds) <= [180, 90, 180, 90]).all()
    assert areas[["cluster", "limit"]].values.tolist() == [[c, limit] for c in (0, 1) for limit in limits]
    for area in areas.itertuples():
        is_within = trips[:, area.cluster] <= area.limit * (1 + 1e-12)
        assert (holds(area, homes) == is_within).all()
        assert area.n == (is_within & (result.labels == area.cluster)).sum()
        assert (holds(area, others) == (other_trips[:, area.cluster] <= area.limit)).mean() > 0.97


def test_travel_is_to_the_site_and_keeps_to_one_way_streets():
    ring = at([(0, 0), (2000, 0), (2000, 500), (0, 500), (0, 0)])
    streets = gpd.GeoDataFrame({"oneway": ["yes"]}, geometry=[shapely.LineString(ring)], crs=4326)
    homes, site = table_of(at([(1000, 510)])), table_of(at([(1000, 0)]))
    result = geo.cluster(homes, method="sites", fixed_centers=site, network=streets, speed=30)
    probes = table_of(at([(450, 0), (550, 0), (1100, 0)]))
    for area in result.service_areas(["1min", "500m"]).itertuples():  # At 30 km/h, these are the same.
        assert holds(area, probes).tolist() == [False, True, False]


@pytest.mark.parametrize("center", [(24.9, 60.2), (179.99, -17), (0, 90), (45, -89.995)])
def test_by_air_an_area_is_a_geodesic_disc(center):
    site = table_of([center])
    areas = geo.cluster(site, 1, method="sites").service_areas([800, "3000km", "15000 km", "30000km"])
    assert areas.is_valid.all() and areas.area_km2.iloc[0] == pytest.approx(np.pi * 0.64, rel=1e-4)
    for area in areas.itertuples():
        lengths_m = area.limit * np.repeat([0.5, 1, 1.001], 90)
        places = table_of(
            np.transpose(WGS84.fwd(*np.full((270, 2), center).T, np.arange(270) * 4, lengths_m)[:2])
        )
        assert (holds(area, places) == (metres_to_centers(places, site)[:, 0] <= area.limit + 1e-6)).all()


@pytest.mark.parametrize(
    ("options", "limits", "message"),
    [
        ({}, "5min", r"Minutes along a layer of lines need speed="),
        ({}, [], "is empty"),
        ({}, "far", "positive length"),
        ({"speed": 5}, [0], "above 0"),
        ({"network": None}, "5min", "needs a network="),
        ({"network": None, "matrix": np.ones((300, 2))}, 5, "table of costs"),
        ({"network": None, "metric": "euclidean"}, 5, "measured by geodesic"),
    ],
)
def test_what_cant_be_drawn_is_refused(options, limits, message):
    with pytest.raises(geo.InputError, match=message):
        fit(**options)[0].service_areas(limits)


def test_a_saved_result_has_no_network_to_draw_them_by(tmp_path):
    fit()[0].save_bundle(tmp_path / "zones.gpkg")
    with pytest.raises(geo.InputError, match="saved result"):
        geo.load(tmp_path / "zones.gpkg").service_areas("200m")


def test_the_command_writes_and_draws_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result, homes, sites, streets = fit(speed=5)
    homes.to_csv("homes.csv", index=False)
    sites.to_csv("sites.csv", index=False)
    streets.to_file("roads.gpkg")
    run = "run homes.csv --method sites --fixed-centers sites.csv --network roads.gpkg --speed 5"
    succeed(f"{run} --service-areas areas.geojson --limits 3,400m --map map.html --draw-service-areas 3,400m")
    expected = result.service_areas([3, "400m"])[["limit", "unit", "n", "area_km2"]]
    pd.testing.assert_frame_equal(gpd.read_file("areas.geojson")[[*expected]], expected, check_dtype=False)
    assert all(
        text in (tmp_path / "map.html").read_text("utf-8") for text in ("Within 3 min", "Within 400 m")
    )
    assert "needs --limits" in geocluster(f"{run} --service-areas other.gpkg").err
