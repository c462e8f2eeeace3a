import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from support.scenes import EARTH_KM2, WGS84, clouds, scatter

from geocluster.errors import InputError
from geocluster.shapes import hulls

ANY_CLOUD = clouds([1, 2, 3, 7, 150], [1, 300, 5e4, 2e6, 9e6, 1.9e7])


def hull_of(lonlat, **options):
    lon, lat = np.transpose(lonlat)
    return hulls(lon, lat, np.zeros(len(lon), int), geod=WGS84, **options).iloc[0]


def assert_holds(hull, lonlat):
    polygon = hull.geometry
    assert polygon.is_valid and polygon.geom_type.endswith("Polygon") and hull.area_km2 > 0
    assert shapely.box(-180, -90, 180, 90).covers(polygon)
    assert shapely.distance(polygon, shapely.points(lonlat)).max() < 1e-3


@given(ANY_CLOUD)
def test_convex_hull_holds_the_geodesics_between_its_points(lonlat):
    rng = np.random.default_rng(0)
    start, end = lonlat[rng.integers(len(lonlat), size=(2, 100))]
    azimuth, _, length_m = WGS84.inv(*start.T, *end.T)
    between = np.column_stack(WGS84.fwd(*start.T, azimuth, length_m * rng.random(100))[:2])
    assert_holds(hull_of(lonlat), np.vstack([lonlat, between]))


@settings(max_examples=25)
@given(ANY_CLOUD)
def test_concave_hull_holds_its_points_and_is_no_larger(lonlat):
    hull = hull_of(lonlat, concave=True)
    assert_holds(hull, lonlat)
    assert hull.area_km2 <= 1.02 * hull_of(lonlat).area_km2 + 1e-5


@settings(max_examples=20)
@given(clouds([3, 8], [100, 5e4, 2e6, 9e6], ["ring"]))
def test_area_is_pyprojs(corners):
    inside = [WGS84.npts(*corners[0], *corners[2], 1)[0]]
    expected_km2 = abs(WGS84.polygon_area_perimeter(*corners.T)[0]) / 1e6
    assert hull_of(np.vstack([corners, inside])).area_km2 == pytest.approx(expected_km2, rel=1e-3)


def test_many_hulls_at_once_are_each_as_it_is_alone():
    groups = [
        scatter((180, -17), 3e5, 200),
        scatter((0, 90), 1e6, 40, layout="ring"),
        np.array([(5.0, 5.0)] * 20),
        scatter((20, 10), 1.3e7, 50),
        scatter((8, 50), 2e3, 30, layout="line"),
        np.array([(180, 1), (-180, 3), (0, -90), (170, 2)]),
        scatter((-60, 0), 9e6, 300),
    ]
    lonlat, labels = np.vstack(groups), np.repeat(300 * np.arange(len(groups)), [*map(len, groups)])
    order = np.random.default_rng(0).permutation(len(labels))
    table = hulls(*lonlat[order].T, labels[order], geod=WGS84)
    assert table.area_km2.tolist() == pytest.approx([hull_of(group).area_km2 for group in groups], rel=1e-4)
    for hull, group in zip(table.itertuples(), groups, strict=True):
        assert_holds(hull, group)


@pytest.mark.parametrize("center", [(10, 45), (180, -60), (40, 78), (-100, 0)])
def test_edges_stay_within_their_tolerance_of_pyprojs_geodesics(center):
    corners = scatter(center, 2.6e6, 3, layout="ring")
    rim = hull_of(corners).geometry.boundary
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        assert shapely.distance(rim, shapely.points(WGS84.npts(*start, *end, 500))).max() < 2.05e-4


def test_grid_keeps_its_corners():
    grid = np.stack(np.meshgrid(np.arange(178, 183), np.arange(-2, 3)), axis=-1).reshape(-1, 2)
    expected_km2 = WGS84.polygon_area_perimeter([178, 182, 182, 178], [-2, -2, 2, 2])[0] / 1e6
    hull = hull_of(grid)
    assert hull.area_km2 == pytest.approx(expected_km2, rel=1e-4)
    assert len(hull.geometry.geoms) == 2


@pytest.mark.parametrize("pole", [(0, 90), (0, -90)])
def test_ring_round_a_pole_is_closed_over_it(pole):
    polygon = hull_of(scatter(pole, 5e5, 6, layout="ring")).geometry
    assert shapely.intersects_xy(polygon, np.arange(-180, 181, 10), pole[1] * 0.99).all()
    assert not polygon.intersects(shapely.Point(0, 0))


def test_every_spelling_of_a_place_is_inside():
    lonlat = [(-100, 90), (180, 80), (-180, 75), (170, 78)]
    assert_holds(hull_of(lonlat), lonlat)


def test_cluster_wider_than_a_hemisphere():
    lonlat = scatter((20, 10), 1.3e7, 400)
    assert hull_of(lonlat).area_km2 == pytest.approx(EARTH_KM2)
    concave = hull_of(lonlat, concave=True)
    assert 0.5 < concave.area_km2 / EARTH_KM2 < 0.75
    assert not concave.geometry.intersects(shapely.Point(-160, -10))


def test_concave_hull_follows_a_bay():
    arc = np.vstack([scatter((180, 0), radius_m, 60, layout="ring")[:45] for radius_m in (4e5, 5e5)])
    assert not hull_of(arc, concave=True).geometry.intersects(shapely.Point(179.9, 0))
    assert hull_of(arc).geometry.intersects(shapely.Point(179.9, 0))


def test_points_and_lines_are_thin_polygons_that_a_shapefile_takes(tmp_path):
    table = hulls([5, 0, 0, 1, 9, np.nan], [5, 0, 1, 9, 9, 0], [3, 7, 7, -1, -1, 8], geod=WGS84)
    assert table.cluster.tolist() == [3, 7]
    assert (table.area_km2 < [1e-5, 3]).all()
    table.to_file(tmp_path / "hulls.shp")
    assert geopandas.read_file(tmp_path / "hulls.shp").geom_type.tolist() == ["Polygon"] * 2


def test_no_clusters():
    table = hulls([1.0], [2.0], [-1], geod=WGS84)
    assert (len(table), list(table), table.crs.to_epsg()) == (0, ["cluster", "area_km2", "geometry"], 4326)


def test_bad_concave():
    with pytest.raises(InputError, match="number from 0 to 1"):
        hull_of([(0, 0)], concave=5)
