"""Ways and scenery from OpenStreetMap XML."""

import numpy as np
import pytest
import shapely
from pyproj import Geod

from geocluster.costs.network import open_network
from geocluster.costs.roads.scenery import read_scenery
from geocluster.costs.roads.travel import read_ways
from geocluster.errors import InputError
from geocluster.layers import open_layer

WGS84 = Geod(ellps="WGS84")


def write_extract(path, ways):
    """Each way is its places and its tags, as "key=value key=value". Ids fall, as an editor's do."""
    ids = {}
    for places, _ in ways:
        for place in places:
            ids.setdefault(place, -1 - len(ids))
    xml = [f'<node id="{node}" lon="{lon}" lat="{lat}"/>' for (lon, lat), node in ids.items()]
    for number, (places, tags) in enumerate(ways, start=1):
        xml += [f'<way id="{number}">', *(f'<nd ref="{ids[place]}"/>' for place in places)]
        xml += ['<tag k="{}" v="{}"/>'.format(*tag.replace("~", " ").split("=")) for tag in tags.split()]
        xml.append("</way>")
    path.write_text('<?xml version="1.0"?>\n<osm version="0.6">\n' + "\n".join(xml) + "\n</osm>\n")
    return path


# The directions by car, by bicycle and on foot, and the speed by car.
RULES = [
    ("highway=residential", "===", 30),
    ("highway=primary oneway=yes maxspeed=70", ">>=", 70),
    ("highway=primary oneway=-1 maxspeed=30~mph", "<<=", 48.28032),
    ("highway=tertiary junction=roundabout maxspeed=FI:urban", ">>=", 40),
    ("highway=motorway maxspeed=none", ">xx", 100),
    ("highway=motorway oneway=no maxspeed=0", "=xx", 100),
    ("highway=trunk motorroad=yes", "=xx", 80),
    ("highway=residential oneway=yes oneway:bicycle=no", ">==", 30),
    ("highway=residential oneway=yes cycleway:left=opposite_lane", ">==", 30),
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
    ("highway=pedestrian area=yes", "xxx", None),
    ("highway=construction", "xxx", None),
    ("railway=rail", "xxx", None),
]


@pytest.mark.parametrize(("mode", "travel"), list(enumerate(["drive", "bike", "walk"])))
def test_tags_pick_the_ways_and_their_directions_and_speeds(mode, travel, tmp_path):
    ways = [([(10, i), (10.01, i)], tags) for i, (tags, _, _) in enumerate(RULES)]
    roads = read_ways(write_extract(tmp_path / "town.osm", ways), travel)
    rules = [RULES[round(lat)] for lat in shapely.bounds(roads.lines)[:, 1]]
    found = ["x<>="[code] for code in 2 * roads.forward + roads.backward]
    assert dict(zip((tags for tags, _, _ in rules), found, strict=True)) == {
        tags: ways[mode] for tags, ways, _ in RULES if ways[mode] != "x"
    }
    assert roads.speed_kmh == pytest.approx([(kmh, 15, 5)[mode] for _, _, kmh in rules])
    assert [each.name for each in tmp_path.iterdir()] == ["town.osm"]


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
    (tmp_path / "page.osm.pbf").write_text("<html>Not found</html>")
    (tmp_path / "cut.osm").write_text(path.read_text()[:-30])
    for source, options, message in [
        (path, {}, "no ways that are open to travel= .* 'drive'"),
        (path, {"travel": "fly"}, "must be one of 'drive', 'bike', 'walk'"),
        (path, {"oneway": "oneway"}, "has tags"),
        (path, {"speed": "kmh"}, "has tags"),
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


def test_scenery_is_cut_to_the_box(tmp_path):
    def square(west, south):
        return [(west, south), (west + 1, south), (west + 1, south + 1), (west, south + 1), (west, south)]

    ways = [
        ([(-5, 5), (5, 5)], "highway=primary"),
        ([(20, 5), (25, 5)], "highway=footway"),
        ([(1, 4), (1, 8)], "waterway=river"),
        (square(2, 6), "natural=water"),
        (square(9.5, 6), "leisure=park"),
        (square(4, 6), "landuse=industrial"),
        ([(-1, 2), (11, 2)], "natural=coastline"),
        (square(4, 0.5), "natural=coastline"),
    ]
    path = write_extract(tmp_path / "bay.osm", ways)
    scenery = read_scenery(path, (0, 0, 10, 10))
    assert scenery.street_classes.tolist() == ["primary"]
    assert shapely.length([*scenery.streets, *scenery.waterways]).tolist() == [5, 4]
    assert shapely.area([*scenery.water, *scenery.green]).tolist() == [1, 19, 0.5]
    assert not any(map(len, read_scenery(path, (170, 0, -170, 10))))
