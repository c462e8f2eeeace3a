import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import example, given, settings
from pyproj import Geod
from support.scenes import EARTH_KM2, WGS84, clouds, distances_m, scatter, sixteen_points

from geocluster.errors import InputError
from geocluster.shapes import territories
from geocluster.shapes.natural_earth import ARCHIVE


def assert_nearest_holds(table, centers, lonlat, geod=WGS84):
    own = table.geometry.to_numpy()[distances_m(lonlat, centers, geod).argmin(axis=1)]
    assert shapely.distance(own, shapely.points(lonlat)).max() < 1e-3


def near_borders(table, farthest_m, geod=WGS84):
    rng = np.random.default_rng(0)
    vertices = rng.choice(table.get_coordinates().to_numpy(), 300)
    away_m = farthest_m * 10 ** rng.uniform(-3, 0, 300)
    return np.column_stack(geod.fwd(*vertices.T, rng.uniform(0, 360, 300), away_m)[:2])


@settings(max_examples=5)
@given(clouds([1, 2, 3, 6], [2e3, 3e5, 5e6, 1.9e7]))
@example(sixteen_points().centers)
@example(scatter((0, 0), 1.9e7, 15))
@example(scatter((-3, 40), 5e3, 2))
def test_territories_tile_the_globe_by_the_ellipsoids_distances(centers):
    table = territories(*centers.T, geod=WGS84)
    polygons = table.geometry.to_numpy()
    assert table.is_valid.all() and table.geom_type.str.endswith("Polygon").all()
    assert shapely.coverage_is_valid(polygons)
    assert shapely.union_all(polygons).area == pytest.approx(360 * 180)
    assert table.area_km2.sum() == pytest.approx(EARTH_KM2, rel=1e-9)
    antipode = (centers[0, 0] + 180, -centers[0, 1])
    assert_nearest_holds(
        table, centers, np.vstack([centers, near_borders(table, 1e5), scatter(antipode, 8e4, 100)])
    )


@settings(max_examples=6)
@given(clouds([2, 5, 20], [5, 2e3, 3e5]))
def test_clipped_to_the_data(centers):
    size_m = distances_m(centers, centers).max()
    points = scatter(centers[0], size_m, 300)
    table = territories(*centers.T, geod=WGS84, clip="data", around=points.T)
    assert table.is_valid.all()
    assert table.area_km2.sum() < 6 * ((size_m + 50) / 1000) ** 2
    own = table.geometry.to_numpy()[distances_m(points, centers).argmin(axis=1)]
    assert shapely.intersects(own, shapely.points(points)).mean() > 0.99
    assert_nearest_holds(table, centers, points)


@pytest.mark.parametrize("gap_m", [5, 4e4, 6e6])
def test_a_border_stays_within_its_tolerance_of_the_true_one(gap_m):
    centers = np.array([(10, 50), WGS84.fwd(10, 50, 33, gap_m)[:2]])
    ring = shapely.get_coordinates(territories(*centers.T, geod=WGS84).geometry[0])
    middles = (ring[1:] + ring[:-1]) / 2
    middles = middles[(np.abs(middles) < [180, 90]).all(axis=1)]
    # The true border passes between the corners of a small square round the middle of each edge.
    corners = middles[:, None] + 2.05e-4 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    nearest = distances_m(corners.reshape(-1, 2), centers).argmin(axis=1).reshape(-1, 4)
    assert np.ptp(nearest, axis=1).all()


def test_centres_a_millimetre_apart_need_no_more_vertices():
    table = territories(*np.transpose([(10, 50), WGS84.fwd(10, 50, 33, 7e-4)[:2]]), geod=WGS84)
    assert table.is_valid.all() and table.count_coordinates().max() < 3_000
    assert table.area_km2.sum() == pytest.approx(EARTH_KM2, rel=1e-9)


def test_on_a_sphere():
    sphere, centers = Geod(a=6_371_000, f=0), scatter((0, 0), 1.5e7, 5)
    table = territories(*centers.T, geod=sphere)
    assert table.area_km2.sum() == pytest.approx(4 * np.pi * 6371**2)
    assert_nearest_holds(table, centers, near_borders(table, 1e5, sphere), sphere)


def test_clipped_to_land():
    table = territories([0, 0], [90, -90], geod=WGS84, clip="land")
    assert table.area_km2.sum() == pytest.approx(147e6, rel=0.01)
    madrid, sydney, atlantic, null_island = shapely.points([(-3.7, 40.4), (151, -33.8), (-30, 30), (0, 0)])
    assert table.contains(madrid).tolist() == [True, False] and table.contains(sydney).tolist() == [
        False,
        True,
    ]
    assert not table.intersects(atlantic).any() and not table.intersects(null_island).any()
    assert ARCHIVE.stat().st_size < 8e6


@pytest.mark.parametrize("center", [(180, -17), (0, -90)])
def test_clipped_to_a_projected_layer_across_a_seam(center):
    crs = f"+proj=laea +lon_0={center[0]} +lat_0={center[1]} +datum=WGS84"
    layer = geopandas.GeoSeries([shapely.box(-1e5, -1e5, 1e5, 1e5), None], crs=crs)
    table = territories(*scatter(center, 5e4, 3).T, geod=WGS84, clip=layer)
    assert table.is_valid.all()
    assert table.area_km2.sum() == pytest.approx(200**2, rel=1e-3)


def test_repeated_absent_and_landless_centres():
    table = territories(
        [180, -180, np.nan, 170, 0], [0, 0, 0, 0, 0], geod=WGS84, clip=shapely.box(160, -5, 190, 5)
    )
    assert table.cluster.tolist() == [0, 1, 3, 4]
    assert table.is_empty.tolist() == [False, True, False, True]
    assert table.area_km2[0] == pytest.approx(table.area_km2[2])
    assert territories([], [], geod=WGS84, clip="data").empty


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        ("sea", "'land', 'data'"),
        (shapely.Point(0, 0), "no polygons"),
        (shapely.box(0, 0, 5e5, 5e5), "CRS"),
        (3, "GeoDataFrame"),
    ],
)
def test_bad_clip(clip, message):
    with pytest.raises(InputError, match=message):
        territories([0], [0], geod=WGS84, clip=clip)
