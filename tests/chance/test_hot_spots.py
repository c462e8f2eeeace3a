"""Gi* and local Moran: against brute force and enumeration, and their calibration and power."""

from itertools import combinations

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control
from support.chance import ORIGINS, WGS84, city, disc, metres_among, metres_from

import geocluster as geo
from geocluster.algorithms.chance.permutations import Significance
from geocluster.geometry.grid import Grid


def hot_spots(rows, **options):
    return geo.cluster(rows, method="hotspots", **options)


def gi_star(values, links):
    n, sizes = len(values), links.sum(axis=1)
    return (links @ values - sizes * values.mean()) / (values.std() * np.sqrt(sizes * (n - sizes) / (n - 1)))


def local_moran(values, links):
    z, others = values - values.mean(), links & ~np.eye(len(values), dtype=bool)
    return z * (others @ z) / others.sum(axis=1) / (z**2).mean()


@pytest.mark.parametrize("origin", ORIGINS.values(), ids=ORIGINS)
@pytest.mark.parametrize("radius_m", [500, 9e6])
def test_the_statistics_equal_brute_force(origin, radius_m):
    rng = np.random.default_rng(1)
    rows = disc(rng, 400, radius_m, origin).iloc[[*range(400), *range(30), 0, 0]].reset_index(drop=True)
    values, lengths_m = rng.gamma(2, size=len(rows)), metres_among(rows)
    for options, links in (
        ({"n_neighbors": 9}, lengths_m <= np.sort(lengths_m)[:, [9]]),
        ({"radius": radius_m / 3}, lengths_m <= radius_m / 3),
    ):
        assert geo.HotSpots(values, **options).fit(rows).z_score_ == pytest.approx(gi_star(values, links))
        moran = geo.HotSpots(values, statistic="moran", **options).fit(rows)
        assert moran.moran_i_ == pytest.approx(local_moran(values, links))


def test_neighbours_at_one_distance_enter_together():
    rows, values = np.indices((9, 9)).reshape(2, -1).T / 10, np.random.default_rng(0).normal(size=81)
    model = geo.HotSpots(values, n_neighbors=1, metric="euclidean").fit(rows)
    assert model.z_score_ == pytest.approx(gi_star(values, np.abs(rows[:, None] - rows).sum(axis=2) < 0.11))


@pytest.mark.parametrize("statistic", ["gi", "moran"])
def test_p_values_equal_those_of_every_arrangement(statistic):
    values = np.array([0, 0, 0.1, 0.2, 0.3, 0, 9, 1, 0.3, 0, 0, 0.1])
    rows = disc(np.random.default_rng(2), 12, 1000)
    links = metres_among(rows) <= 700
    model = geo.HotSpots(values, radius=700, statistic=statistic).fit(rows)
    for row in np.flatnonzero((links.sum(axis=1) > 1) & ~links.all(axis=1)):
        pool = np.arange(12) != (row if statistic == "moran" else -1)
        own = values[links[row] & pool]
        sums = np.array([*map(sum, combinations(values[pool], len(own)))]) - own.sum()
        exact = min(1, 2 * min((sums > -1e-9).mean(), (sums < 1e-9).mean()))
        assert model.p_value_[row] == pytest.approx(exact, abs=0.03 * np.sqrt(exact) + 0.002)
        assert abs(model.z_score_[row]) == pytest.approx(abs(sums.mean() / sums.std()))


@given(st.lists(st.floats(0, 0.2), min_size=1, max_size=30))
def test_the_correction_is_scipys(p_values):
    adjusted = false_discovery_control(p_values)
    is_clear = np.abs(adjusted - 0.05) > 1e-9
    assert (Significance(0.05, True).passed_by(np.array(p_values)) == (adjusted <= 0.05))[is_clear].all()


def noise(kind, rng):
    rows = disc(rng, 500, 10_000)
    people = np.where(rows.lat > -17, 30, 3000) * rng.lognormal(size=500)
    return {
        "normal": (rows, {"value": rng.normal(size=500)}),
        "log-normal": (rows, {"value": rng.lognormal(0, 1.5, 500)}),
        "sparse": (rows, {"value": rng.poisson(0.1, 500)}),
        "moran": (rows, {"value": rng.poisson(0.1, 500), "statistic": "moran"}),
        "rates": (rows, {"value": rng.poisson(people / 1000), "population": people}),
        "events": (rows, {}),
        "snapped": (rows.loc[rows.index.repeat(rng.geometric(0.3, 500))], {}),
    }[kind]


@pytest.mark.parametrize("kind", ["normal", "log-normal", "sparse", "moran", "rates", "events", "snapped"])
def test_noise_seldom_has_a_spot(kind):
    layers = (noise(kind, np.random.default_rng(seed)) for seed in range(30))
    # At a true rate of 5%, more than 4 in 30 would happen once in 60 tries.
    assert sum(geo.HotSpots(**options).fit(rows).labels_.max() >= 0 for rows, options in layers) <= 4


def test_a_faint_disc_is_found():
    shares = []
    for rng in map(np.random.default_rng, range(5)):
        rows = disc(rng, 3000, 10_000)
        is_inside = np.argsort(np.argsort(metres_from(rows, 180, -17.02))) < 150
        spots = geo.HotSpots(rng.gamma(4, size=3000) * (1 + 0.5 * is_inside)).fit(rows).spot_
        shares.append((spots[is_inside] == "hot").mean())
    assert np.mean(shares) >= 0.5


@pytest.mark.parametrize("radius_m", [60, 300, 700])
def test_a_bunch_of_events_is_found(radius_m):
    result = hot_spots(city(np.random.default_rng(0), radius_m=radius_m))
    assert (result.labels[4800:] == 0).mean() > 0.95 and (result.labels[:4800] >= 0).mean() < 0.03


def test_events_take_their_cells_results():
    rows = city(np.random.default_rng(0)).assign(loss=2.0)
    result = hot_spots(rows, cell="400m", weight="loss")
    cells = result.cells()
    joined = geopandas.sjoin(result.layer, cells)
    assert len(joined) == 5000 and (joined.z_score_left == joined.z_score_right).all()
    assert (joined.cluster_left == joined.cluster_right).all()
    assert (2 * joined.groupby("index_right").size() == cells["count"][cells["count"] > 0]).all()
    assert cells.expected.sum() == pytest.approx(10_000)
    assert result.summary()["tests"][0]["area_km2"] == pytest.approx(np.pi * 100, rel=0.04)


@given(st.floats(-180, 180), st.floats(-90, 90), st.sampled_from([30, 1000, 500_000]))
def test_each_place_lies_in_a_cell_of_the_right_area(lon, lat, side_m):
    grid = Grid(side_m, WGS84)
    west, south, east, north = grid.bounds(grid.cells_at(np.array([lon]), np.array([lat])))[:, 0]
    assert (lon - west + 1e-9) % 360 <= east - west + 2e-9 and south - 1e-5 <= lat <= north + 1e-5
    box = shapely.segmentize(shapely.box(west, south, east, north), (east - west) / 200)
    assert WGS84.geometry_area_perimeter(box)[0] == pytest.approx(side_m**2, rel=5e-3)


@pytest.mark.parametrize("radius_m", [50_000, 19_900_000])
def test_events_around_a_pole_and_over_the_globe(radius_m):
    rng = np.random.default_rng(0)
    sines = 1 - rng.random(3000) * (1 - np.cos(radius_m / 6_371_000))
    even = pd.DataFrame({"lon": rng.uniform(-180, 180, 3000), "lat": np.degrees(np.arcsin(sines))})
    result = hot_spots(pd.concat([even, disc(rng, 150, radius_m / 30, ORIGINS["pole"])]))
    assert (result.labels[3000:] == 0).all() and (result.labels[:3000] >= 0).mean() < 0.05


def test_the_area_says_where_events_could_have_happened(caplog):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"lon": rng.uniform(10, 10.1, 2000), "lat": rng.uniform(50, 50.1, 2000)})
    half = hot_spots(rows, area=shapely.box(10, 50, 10.05, 50.1))
    assert half.n_clusters == 0 and (half.layer.z_score.isna() == (rows.lon > 10.05)).all()
    assert "outside area=" in caplog.text
    assert hot_spots(rows, area=shapely.box(9.9, 49.9, 10.2, 50.2)).layer.spot.eq("hot").mean() > 0.9


def test_a_rate_is_hot_where_it_is_high_and_not_where_people_are():
    rng = np.random.default_rng(0)
    rows = disc(rng, 600, 10_000)
    is_town, is_risky = metres_from(rows, 180, -16.95) < 2500, metres_from(rows, 180, -17.05) < 2500
    rows["people"] = np.where(is_town, 20_000, 1000)
    rows["deaths"] = rng.poisson(rows.people * np.where(is_risky, 0.01, 0.005))
    result = hot_spots(rows, value="deaths", population="people")
    is_hot = result.layer.spot == "hot"
    assert is_hot[is_risky].mean() > 0.8 and not is_hot[is_town].any()
    assert result.centers.observed[0] == rows.deaths[result.labels == 0].sum()


def test_polygons_that_touch_are_neighbours_and_an_island_has_none(caplog):
    west, south = np.indices((8, 8)).reshape(2, -1) / 10
    west, south, values = np.append(west, 30) + 1, np.append(south, 30) + 1, np.arange(65.0)
    blocks = geopandas.GeoDataFrame(geometry=shapely.box(west, south, west + 0.1, south + 0.1), crs=4326)
    gaps = np.abs([west[:, None] - west, south[:, None] - south])
    for rule, links in {None: gaps.max(axis=0) < 0.11, "rook": gaps.sum(axis=0) < 0.11}.items():
        z_scores = hot_spots(blocks, value=values, adjacency=rule).layer.z_score.to_numpy()
        assert z_scores[:64] == pytest.approx(gi_star(values, links)[:64]) and np.isnan(z_scores[64])
    assert "no neighbour: 1" in caplog.text


def test_moran_tells_outliers_from_spots():
    rng = np.random.default_rng(0)
    rows = disc(rng, 600, 10_000).sort_values("lat", ignore_index=True)
    values = np.repeat([-5.0, 0, 5], 200) + rng.normal(size=600)
    values[[10, 590]] = 5, -5
    spots = hot_spots(rows, value=values, statistic="moran").layer.spot
    assert spots[[10, 11, 590, 591]].tolist() == ["high-low", "low-low", "low-high", "high-high"]


def test_results_repeat_whatever_the_threads():
    rows = city(np.random.default_rng(0), 1500)
    one, two, other = (
        geo.HotSpots(**each).fit(rows).p_value_
        for each in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert (one == two).all() and (one != other).any()
