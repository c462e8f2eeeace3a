"""Ways and scenery from OpenStreetMap XML."""

import numpy as np
import pytest
import shapely
from pyproj import Geod
from support.extracts import write_extract, write_osm

from geocluster.errors import InputError
from geocluster.layers import open_layer
from geocluster.maps.streets import THEMES
from geocluster.roads.network import open_network
from geocluster.roads.reading.osm_tags import read_extract
from geocluster.roads.reading.scenery import read_scenery

WGS84 = Geod(ellps="WGS84")


# The directions by car, by bicycle and on foot, and the speed by car.
RULES = [
    ("highway=residential", "===", 30),
    ("highway=primary oneway=yes maxspeed=70", ">>=", 70),
    ("highway=primary oneway=-1 maxspeed=30~mph", "<<=", 48.28032),
    ("highway=tertiary junction=roundabout maxspeed=FI:urban", ">>=", 50),
    ("highway=secondary maxspeed=DE:rural", "===", 100),
    ("highway=secondary maxspeed=DE:zone30", "===", 30),
    ("highway=secondary maxspeed=signals", "===", 50),
    ("highway=trunk maxspeed=GB:nsl_single", "===", 96.56064),
    ("highway=motorway maxspeed=none", ">xx", 140),
    ("highway=motorway oneway=no maxspeed=0", "=xx", 100),
    ("highway=trunk motorroad=yes", "=xx", 80),
    ("highway=residential oneway=yes oneway:bicycle=no", ">==", 30),
    ("highway=residential oneway=yes cycleway:left=opposite_lane", ">==", 30),
    ("highway=residential oneway=reversible", "x==", None),
    ("highway=residential oneway=alternating", "===", 30),
    ("highway=residential motor_vehicle:backward=no", ">==", 30),
    ("highway=residential vehicle:forward=no bicycle=yes", "<==", 30),
    ("highway=residential impassable=yes", "xxx", None),
    ("highway=residential smoothness=impassable", "xx=", None),
    ("highway=service service=emergency_access", "x==", None),
    ("highway=service access=private", "xxx", None),
    ("highway=service access=no foot=yes", "xx=", None),
    ("highway=service access=no motor_vehicle=destination", "=xx", 15),
    ("highway=service vehicle=no bicycle=yes", "x==", None),
    ("highway=unclassified motor_vehicle=agricultural;forestry", "x==", None),
    ("highway=secondary foot=no bicycle=use_sidepath", "=xx", 50),
    ("highway=footway", "xx=", None),
    ("highway=footway access=yes", "xx=", None),
    ("highway=footway bicycle=yes", "x==", None),
    ("highway=steps oneway:foot=yes", "xx>", None),
    ("highway=cycleway oneway=yes", "x>=", None),
    ("highway=track", "x==", None),
    ("highway=pedestrian area=yes", "xx=", None),
    ("man_made=pier", "xx=", None),
    ("railway=platform", "xx=", None),
    ("public_transport=platform", "xx=", None),
    ("highway=construction", "xxx", None),
    ("railway=rail", "xxx", None),
]


@pytest.mark.parametrize(("mode", "travel"), list(enumerate(["drive", "bike", "walk"])))
def test_tags_pick_the_ways_and_their_directions_and_speeds(mode, travel, tmp_path):
    ways = [([(10, i), (10.001, i)], tags) for i, (tags, _, _) in enumerate(RULES)]
    graph = read_extract(write_extract(tmp_path / "town.osm", ways), travel, None, False, WGS84).graph
    rules = [RULES[round(lat)] for lat in graph.lonlat[graph.ends[0], 1]]
    found = ["x<>="[code] for code in [2, 1] @ (graph.speeds > 0)]
    assert dict(zip((tags for tags, _, _ in rules), found, strict=True)) == {
        tags: ways[mode] for tags, ways, _ in RULES if ways[mode] != "x"
    }
    assert graph.speeds.max(axis=0) == pytest.approx([(kmh, 15, 5)[mode] for _, _, kmh in rules])
    assert [each.name for each in tmp_path.iterdir()] == ["town.osm"]


@pytest.mark.parametrize(
    "tags", ["highway=motorway", "highway=service tunnel=yes", "highway=primary bridge=viaduct"]
)
def test_trips_begin_on_a_street_but_events_may_lie_on_a_closed_road(tags, tmp_path):
    west, east, north_west, north_east = (10, 0), (10.02, 0), (10, 0.001), (10.02, 0.001)
    ways = [
        ([west, east], f"{tags} oneway=no"),
        ([west, north_west, north_east, east], "highway=residential"),
    ]
    network = open_network(write_extract(tmp_path / "town.osm", ways))
    home, shop, crash = (10.01, 0), (10.01, 0.001), (10.011, 0)
    assert network.table(np.array([home]), np.array([shop])) == pytest.approx(
        WGS84.inv(*home, *shop)[2], abs=0.01
    )
    assert network.neighbours(np.array([home, crash]), 200).costs[0, 1] == pytest.approx(
        WGS84.inv(*home, *crash)[2], abs=0.01
    )


def test_a_roundabout_is_driven_one_way_and_walked_both(tmp_path):
    a, b, c = (10, 50), (10.01, 50), (10, 50.01)
    path = write_extract(tmp_path / "a; b!.OSM", [([a, b, c, a], "highway=primary junction=roundabout")])
    short_m, long_m = WGS84.inv(*a, *b)[2], WGS84.inv(*b, *c)[2] + WGS84.inv(*c, *a)[2]
    for options, expected in [
        ({}, [short_m, long_m]),
        ({"minutes": True}, [short_m / 1000, long_m / 1000]),
        ({"travel": "walk", "speed": 6}, [short_m / 100, short_m / 100]),
    ]:
        costs = open_network(path, **options).square_table(np.array([a, b]))
        assert [costs[0, 1], costs[1, 0]] == pytest.approx(expected)


def test_bad_extracts_and_options_are_refused(tmp_path):
    path = write_extract(tmp_path / "park.osm", [([(1, 1), (1, 1.1)], "highway=footway")])
    for name in ("page.osm.pbf", "page.osm.bz2"):
        (tmp_path / name).write_text("<html>Not found</html>")
    (tmp_path / "cut.osm").write_text(path.read_text()[:-30])
    for source, options, message in [
        (path, {}, "no ways that are open to travel= .* 'drive'"),
        (path, {"travel": "fly"}, "must be one of 'drive', 'bike', 'walk'"),
        (path, {"oneway": "oneway"}, "has tags"),
        (path, {"speed": "kmh"}, "has tags"),
        (path, {"snap": "1m"}, "snap=.* is for a layer"),
        (path, {"network_crs": 3857}, "network_crs=.* is for a layer"),
        (tmp_path / "page.osm.bz2", {}, "not an OpenStreetMap extract"),
        (tmp_path / "absent.osm", {}, "doesn't exist"),
        (tmp_path / "page.osm.pbf", {}, "not an OpenStreetMap extract"),
        (tmp_path / "cut.osm", {"travel": "walk"}, "cut short"),
    ]:
        with pytest.raises(InputError, match=message):
            open_network(source, **options)


def test_an_extract_that_is_cut_short_is_no_input_either(tmp_path):
    ways = [([(1, y), (2, y)], "highway=footway") for y in range(9)]
    (tmp_path / "cut.osm").write_text(write_extract(tmp_path / "park.osm", ways).read_text()[:-150])
    with pytest.raises(InputError, match="cut short"):
        open_layer(tmp_path / "cut.osm", layer="lines")


def test_scenery_is_sorted_into_themes(tmp_path):
    def square(west, south):
        return [(west, south), (west + 1, south), (west + 1, south + 1), (west, south + 1), (west, south)]

    ways = [
        ([(-5, 5), (5, 5)], "highway=primary"),
        ([(20, 5), (25, 5)], "highway=footway"),
        ([(1, 4), (1, 8)], "waterway=river"),
        (square(2, 6), "natural=water"),
        (square(9.5, 6), "leisure=park"),
        (square(4, 6), "landuse=industrial"),
        (square(6, 6), "building=church"),
        (square(6, 8), "building=no"),
        ([(1, 3), (2, 3)], "highway=primary tunnel=yes"),
        ([(-1, 2), (11, 2)], "natural=coastline"),
        (square(4, 0.5), "natural=coastline"),
    ]
    path = write_extract(tmp_path / "bay.osm", ways)
    themes = [theme.name for theme in THEMES]
    scenery = read_scenery(path, shapely.box(0, 0, 10, 10), themes)
    sizes = {theme: sum(shape.area or shape.length for shape in found) for theme, found in scenery.items()}
    known = {"main roads": 10, "rivers": 4, "water": 1, "sea": 19, "green": 1, "buildings": 1}
    assert sizes == dict.fromkeys(themes, 0) | known
    assert not any(map(len, read_scenery(path, shapely.box(170, 0, 180, 10), themes).values()))


def test_the_sea_ends_where_the_extract_does(tmp_path):
    ways = [
        ([(0, 0), (0, 4), (4, 4)], "highway=primary"),
        ([(3, 0.2), (3, 2)], "natural=coastline"),
        ([(3, 2), (3, 3.9)], "natural=coastline"),
    ]
    path = write_extract(tmp_path / "cut.osm", ways)
    (sea,) = read_scenery(path, shapely.box(-9, -9, 9, 9), ["sea", "main roads"])["sea"]
    assert sea.symmetric_difference(shapely.box(3, 0, 4, 4)).area < 1e-6


def test_a_lake_of_several_ways_keeps_its_island_and_a_clipped_park_stays(tmp_path):
    nodes = {1: (0, 0), 2: (4, 0), 3: (4, 4), 4: (0, 4), 5: (1, 1), 6: (2, 1), 7: (2, 2), 8: (1, 2)}
    ways = [([1, 2, 3], ""), ([1, 4, 3], ""), ([5, 6, 7, 8, 5], ""), ([99, 5, 6, 7, 8, 99], "leisure=park")]
    relations = [([1, 2, 3], "type=multipolygon natural=water"), ([3, 99], "type=multipolygon building=yes")]
    path = write_osm(tmp_path / "lake.osm", nodes, ways, relations=relations)
    scenery = read_scenery(path, shapely.box(-9, -9, 9, 9), ["water", "green", "buildings"])
    areas = {theme: shapely.area(shapes).tolist() for theme, shapes in scenery.items()}
    assert areas == {"water": [15], "green": [1], "buildings": []}
