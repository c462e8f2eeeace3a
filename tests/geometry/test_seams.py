"""One reading of an edge that spans more than 180°, wherever a shape is used."""

import json

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st
from pyproj import CRS, Geod
from shapely import LineString, Polygon, box
from shapely.affinity import translate

import geocluster as geo
from geocluster.coordinates.features import Features
from geocluster.coordinates.world_map import from_clockwise_shells, shapes_on_world_map
from geocluster.shapes.clipping import layer_in_degrees
from geocluster.shapes.natural_earth import natural_earth

SPHERE = Geod(a=6_371_000, f=0)
NARROW = Polygon([(179, 0), (-179, 0), (-179, 2), (179, 2)])
WORLD = box(-180, -90, 180, 90)


def folded(flat):
    """The oracle: a shape on a map that runs on past 180°, cut into sheets that are laid on one another."""
    return shapely.union_all([translate(flat, shift).intersection(WORLD) for shift in range(-720, 721, 360)])


def wrapped(flat):
    return shapely.transform(flat, lambda xy: np.column_stack([(xy[:, 0] + 180) % 360 - 180, xy[:, 1]]))


def holed(shell, hole):
    return Polygon(shell.exterior, [hole.exterior])


def location(shape, crs=None, **edges):
    return np.ravel(Features(crs and CRS(crs), shapes=np.array([shape]), **edges).lonlat())


def on_map(shape, crs=None, **edges):
    return shapes_on_world_map(Features(crs and CRS(crs), shapes=np.array([shape]), **edges))[0]


def centre_by_sampling(flat):
    west, south, east, north = flat.bounds
    lon, lat = np.meshgrid(np.arange(west + 0.125, east, 0.25), np.arange(south + 0.125, north, 0.25))
    inside = shapely.contains_xy(flat, lon, lat)
    lon, lat = np.radians([lon[inside], lat[inside]])
    x, y, z = np.array([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]) @ np.cos(lat)
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])


def degrees_between(a, b):
    return SPHERE.inv(*a, *b)[2] / 111_195


def assert_same(shape, expected):
    assert shape.is_valid
    assert shape.symmetric_difference(expected).area < 1e-6 * expected.area


AS_DRAWN = {
    "wide": box(-100, 0, 100, 10),
    "wide, clockwise": box(-100, 0, 100, 10, ccw=False),
    "wider": box(-150, 0, 150, 10),
    "350": box(-170, -60, 180, 80),
    "350, clockwise": box(-170, -60, 180, 80, ccw=False),
    "nearly the world": box(-179.5, -60, 179.5, 80),
    "one side dense": Polygon([(-179, 0), (179, 0), (179, 10), (0, 10), (-179, 10)]),
    "from 0 to 360": box(100, 0, 290, 10),
    "band": box(-180, 10, 180, 30),
    "band from 0": box(0, 10, 360, 30),
    "notched band": box(-180, 10, 180, 30).difference(box(160, 15, 190, 25)),
    "cap": box(-180, -90, 180, -70),
    "cap with a coast": Polygon([(-180, -90), (180, -90), (180, -80), (60, -65), (-60, -70), (-180, -80)]),
    "cut short of the pole": Polygon([(-180, -85), (180, -85), (180, -80), (0, -65), (-180, -80)]),
    "wide hole": holed(box(-170, -60, 170, 80), box(-160, 0, 160, 30)),
    "wide hole of any shape": holed(box(-170, -60, 170, 80), Polygon([(-160, 0), (160, 5), (0, 60)])),
    "wide hole in a band": holed(box(-180, -60, 180, 80), box(-150, 0, 150, 30, ccw=False)),
    "split at 180": box(177, -19, 180, -16) | box(-180, -19, -179, -16),
}
ACROSS = {
    "narrow": (NARROW, box(179, 0, 181, 2)),
    "narrow, clockwise": (NARROW.reverse(), box(179, 0, 181, 2)),
    "from a bounding box": (box(160, -5, -150, 5), box(160, -5, 210, 5)),
    "across 0 of 0..360": (box(359, 0, 1, 2), box(-1, 0, 1, 2)),
    "hole": (holed(box(170, 0, -160, 20), box(172, 2, -172, 9)), box(170, 0, 200, 20) - box(172, 2, 188, 9)),
    "hole in a band": (
        holed(box(-180, -9, 180, 30), NARROW),
        box(0, -9, 360, 30) - box(179, 0, 181, 2),
    ),
    "parts": (
        shapely.MultiPolygon([NARROW, box(-100, 20, 100, 30)]),
        box(179, 0, 181, 2) | box(-100, 20, 100, 30),
    ),
    "round a pole": (Polygon([(0, 70), (120, 70), (-120, 70)]), box(-180, 70, 180, 90)),
    "round a pole, through 180": (Polygon([(-180, 70), (-60, 70), (60, 70), (180, 70)]), box(0, 70, 360, 90)),
    "sector": (
        Polygon([(170, 80), (-170, 81), (-170, 90), (170, 90)]),
        Polygon([(170, 80), (190, 81), (190, 90), (170, 90)]),
    ),
}
CASES = {name: (shape, shape) for name, shape in AS_DRAWN.items()} | ACROSS


@pytest.mark.parametrize(("shape", "flat"), CASES.values(), ids=CASES)
def test_location_outline_and_clip_agree(shape, flat):
    assert degrees_between(location(shape), centre_by_sampling(flat)) < 0.1
    for read in (on_map(shape), on_map(on_map(shape)), layer_in_degrees(shape, "clip")[0]):
        assert_same(read, folded(flat))


@given(st.floats(-180, 180), st.integers(0, 999), st.booleans())
@example(-180.0, 0, False)  # The shell has vertices at both 180 and -180, yet is no band.
def test_turning_the_globe_turns_the_answer(turn, seed, clockwise):
    rng = np.random.default_rng(seed)
    angles, radii = np.linspace(0, 2 * np.pi, 9)[:-1], rng.uniform(10, 40, 8)
    star = Polygon(np.column_stack([3 * radii * np.cos(angles), 20 + radii * np.sin(angles)]))
    flat = shapely.MultiPolygon([star - box(-9, 18, 5, 23), Polygon([(-40, -50), (10, -50), (0, -40)])])
    flat = flat.reverse() if clockwise else flat
    turned = translate(flat, turn)
    assert degrees_between(location(wrapped(turned)), location(flat) + np.array([turn, 0])) < 1e-6
    assert_same(on_map(wrapped(turned)), folded(turned))


@given(st.floats(-180, 180), st.floats(0.1, 119) | st.floats(181, 349.9))
def test_an_anticlockwise_box_runs_east_from_its_west_side(west, width):
    west -= 360 * (west + width > 360)
    flat = box(west, 10, west + width, 30)
    shape = flat if width > 180 else wrapped(flat)
    assert degrees_between((location(shape)[0], 0), (west + width / 2, 0)) < 1e-6
    assert_same(on_map(shape), folded(flat))


def test_shapes_that_are_already_cut_are_left_exactly_as_they_are():
    land = natural_earth("land", "medium")
    shapes = np.array([*land, shapely.multipolygons(land), WORLD, box(-100, 0, 100, 10)])
    assert shapely.equals_exact(shapes_on_world_map(Features(None, shapes=shapes)), shapes).all()


def test_lines_and_heights():
    for given_as_drawn in (LineString([(-180, 5), (180, 5)]), LineString(box(-100, 0, 100, 10).exterior)):
        assert on_map(given_as_drawn) == given_as_drawn
    assert on_map(LineString([(179, 0, 0), (-179, 0, 8)])).wkt == (
        "MULTILINESTRING Z ((179 0 0, 180 0 4), (-180 0 4, -179 0 8))"
    )
    assert set(shapely.get_coordinates(on_map(shapely.force_3d(NARROW, 7)), include_z=True)[:, 2]) == {7}


@pytest.mark.parametrize("name", ["wide", "narrow", "350", "hole"])
def test_the_rule_holds_in_web_mercator(name):
    shape, flat = CASES[name]
    layer = geopandas.GeoSeries([shape], crs=4326).to_crs(3857)
    assert degrees_between(location(layer[0], 3857), centre_by_sampling(flat)) < 0.1
    assert_same(on_map(layer[0], 3857), folded(flat))
    assert_same(layer_in_degrees(layer, "clip")[0], folded(flat))


@pytest.mark.parametrize("crs", [4326, 3857])
def test_a_clockwise_format_means_its_boxes_as_drawn(crs):
    shapes = geopandas.GeoSeries([box(-150, 0, 150, 10, ccw=False), NARROW, None], crs=4326).to_crs(crs)
    lon, _ = from_clockwise_shells(Features.from_geo_object(shapes)).lonlat()
    assert np.abs(lon) == pytest.approx([0, 180, np.nan], abs=1e-6, nan_ok=True)


def test_a_doubtful_box_gets_a_notice(caplog):
    location(NARROW), location(box(-100, 0, 100, 10)), location(WORLD.reverse())
    assert not caplog.text
    location(box(160, -5, -150, 5))
    assert "clockwise box could lie either way" in caplog.text


@pytest.mark.parametrize("name", ["wide", "narrow", "350"])
def test_hulls_territories_and_geojson_follow_the_rule(name, tmp_path):
    shape, flat = CASES[name]
    result = geo.cluster(geopandas.GeoSeries([shape], crs=4326), k=1)
    assert result.hulls().geometry[0].buffer(1e-3).covers(folded(flat))
    result.save(tmp_path / "out.geojson")
    (feature,) = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert_same(shapely.geometry.shape(feature["geometry"]), folded(flat))

    sites = geo.cluster([(0, 4), (10, 85)], k=2, order="lonlat")
    territories = sites.territories(clip=shape).geometry
    assert_same(shapely.union_all([on_map(territory) for territory in territories]), folded(flat))


@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(0, 360), st.floats(2e4, 1.9e7))
def test_a_spherical_edge_follows_its_great_circle(lon, lat, azimuth, length_m):
    shares = np.array([0, 0.2, 0.5, 1])
    route = np.column_stack(SPHERE.fwd(*np.broadcast_arrays(lon, lat, azimuth, shares * length_m))[:2])
    line = LineString(route[[0, -1]])
    assert degrees_between(location(line, spherical_edges=True), route[2]) < 1e-3
    drawn = shapely.get_coordinates(on_map(line, spherical_edges=True).segmentize(0.02))
    assert SPHERE.inv(*np.broadcast_arrays(*drawn.T, *route[1]))[2].min() < 1_500


@given(st.floats(-180, 180), st.floats(-90, 90), st.floats(0, 90))
def test_a_spherical_square_has_its_own_centre_and_area(lon, lat, twist):
    corners = SPHERE.fwd(*np.broadcast_arrays(lon, lat, twist + np.arange(4) * 90, 3e6))[:2]
    square = Polygon(np.column_stack(corners))
    assert degrees_between(location(square, spherical_edges=True), (lon, lat)) < 1e-3
    drawn = on_map(square, spherical_edges=True).segmentize(0.1)
    on_cylinder = shapely.transform(
        drawn, lambda xy: np.column_stack([xy[:, 0], np.sin(np.radians(xy[:, 1]))])
    )
    area_m2 = np.radians(on_cylinder.area) * SPHERE.a**2
    assert area_m2 == pytest.approx(abs(SPHERE.polygon_area_perimeter(*corners)[0]), rel=1e-4)
