"""Networks as they really come: loose ends, flyovers, one-way columns, speeds, and OpenStreetMap's quirks."""

import bz2
import gzip
import json
from itertools import pairwise
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from scipy.sparse.csgraph import dijkstra
from support.command_line import geocluster
from support.extracts import write_osm

import geocluster as geo
from geocluster.errors import InputError
from geocluster.roads.network import open_network

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
WGS84 = Geod(ellps="WGS84")
PLANE = "+proj=aeqd +lon_0=15 +lat_0=60 +datum=WGS84"


def trip(network, **options):
    """The cost from the home to the depot."""
    network = CASES / network if isinstance(network, str) else network
    sites = {"method": "sites", "candidates": CASES / "depot.geojson"}
    return geo.cluster(CASES / "home.geojson", 1, **sites, network=network, **options).layer["dist"].item()


def lonlat(points_m, crs=PLANE):
    return np.column_stack(Transformer.from_crs(crs, 4326, always_xy=True).transform(*np.transpose(points_m)))


def streets(*lines_m, **columns):
    return gpd.GeoDataFrame(columns, geometry=[shapely.LineString(line) for line in lines_m], crs=PLANE)


def cost(network, start_m, end_m, **options):
    return open_network(network, **options).table(lonlat([start_m]), lonlat([end_m])).item()


def about(value):
    return pytest.approx(value, abs=0.05)


@pytest.mark.parametrize("name", ["t_junction.gpkg", "gap_5cm.gpkg"])
def test_a_loose_end_joins_the_line_that_it_touches(name):
    assert trip(name) == pytest.approx(2501, abs=0.1)
    assert trip(name, snap=0) == pytest.approx(9504, abs=0.5)


def test_an_end_that_misses_is_counted_and_snap_joins_it(caplog):
    assert trip("gap_5cm.gpkg", snap=0.01) == pytest.approx(9504, abs=0.5)
    assert "1 loose end within 10 m" in caplog.text and "row 1 " in caplog.text and "0.05 m" in caplog.text
    caplog.clear()
    # The short stub lies near the road that it leaves, and misses nothing.
    roads = streets([(0, 0), (50, 0), (900, 0)], [(400, 3), (400, 500)], [(50, 0), (53, 2), (54, 5)])
    assert cost(roads, (0, 0), (400, 500), snap="10ft") == about(900)
    assert not caplog.text
    assert cost(roads, (0, 0), (400, 500)) == np.inf
    assert "1 loose end" in caplog.text


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([[(-500, 0), (500, 0)], [(0, 500), (0, 0)], [(0, 0), (0, -500)]], 1000),
        ([[(-500, 0), (500, 0)], [(0, 500), (0, -0.3)]], 1000.6),
        (
            [[(-500, 0), (-0.2, 0)], [(-0.2, -0.1), (0, -500)], [(0, 0.2), (0, 500)], [(0.1, 0.2), (9, 9)]],
            999.88,
        ),
        ([[(-500, 0), (500, 0), (500, 500), (0, 500), (0, 0.2)]], 1000),
        ([[(-500, 0), (500, 0)], [(0, 500), (0, 0.6)]], np.inf),
        ([[(-500, 0), (500, 0)], [(0, 500), (0, 0.3)], [(0, 0.3), (0, -500)]], np.inf),
    ],
    ids=["two sides", "overshoot", "four ends", "its own line", "too far", "a bridge in two pieces"],
)
def test_kinds_of_junction(lines, expected):
    assert cost(streets(*lines), (-500, 0), (0, 500)) == about(expected)


@pytest.mark.parametrize("crs", [4326, 3857, PLANE])
def test_an_end_joins_a_long_line_where_that_is_drawn(crs):
    (west, east, north) = gpd.GeoSeries.from_xy([15, 15.2, 15.1], [60, 60, 60.01], crs=4326).to_crs(crs)
    main = shapely.LineString([west, east])
    roads = gpd.GeoSeries([main, shapely.LineString([main.centroid, north])], crs=crs)
    found = open_network(roads).table(np.array([(15, 60)]), np.array([(15.1, 60.01)]))
    assert found.item() == pytest.approx(5580 + 1114, abs=6)


def test_a_street_that_is_drawn_twice_is_joined_once():
    lines = [(0, 0), (900, 0)], [(900, 0), (0, 0)], [(400, 0), (400, 300)], [(400, 300), (400, 0)]
    roads = streets(*lines, oneway=[True] * 4)
    assert cost(roads, (600, 0), (400, 300)) == about(500) and cost(roads, (400, 300), (100, 0)) == about(600)


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), centre=st.sampled_from([(15, 60), (180, -17), (0, 90), (-0.001, 0)]))
def test_a_town_of_t_junctions_agrees_with_noded_lines(seed, centre):
    """Each street cuts a block in two, and has no vertex where others end on it."""
    rng, crs = np.random.default_rng(seed), "+proj=aeqd +lon_0={} +lat_0={} +datum=WGS84".format(*centre)
    blocks = [np.array([(-1500, -1500), (1500, 1500)])]
    lines = [shapely.box(*blocks[0].ravel()).exterior]
    for _ in range(12):
        low, high = blocks.pop(0)
        axis = np.argmax(high - low)
        start, end = low.copy(), high.copy()
        start[axis] = end[axis] = low[axis] + 4 * int((high - low)[axis] * rng.uniform(0.3, 0.7) / 4)
        blocks += [np.array([low, end]), np.array([start, high])]
        lines.append(shapely.LineString([start, end]))
    noded = [shapely.get_coordinates(part) for part in shapely.get_parts(shapely.union_all(lines))]
    nodes = sorted({tuple(point) for part in noded for point in part})
    places, lengths = lonlat(nodes, crs), np.zeros((len(nodes),) * 2)
    for a, b in (pair for part in noded for pair in pairwise(nodes.index(tuple(point)) for point in part)):
        lengths[a, b] = WGS84.inv(*places[a], *places[b])[2]
    roads = gpd.GeoSeries([shapely.LineString(line) for line in lines], crs=crs)
    network = open_network(roads.to_crs(4326) if seed % 2 else roads)
    assert network.square_table(places) == pytest.approx(dijkstra(lengths, directed=False), abs=0.1)


@pytest.mark.parametrize(
    ("is_flat", "columns"),
    [
        (False, {}),
        (True, {"F_ZLEV": [0, 1, 0, 0, 0], "T_ZLEV": [1, 0, 0, 0, 0]}),
        (True, {"from_elev": ["0", "1", "0", "0", None], "to_elev": [1, 0, 0, 0, 0]}),
        (True, {"layer": ["1", "1", None, None, None]}),
        (True, {"bridge": ["T", "T", "F", "F", "F"]}),
        (True, {"TUNNEL": [None, None, "yes", "yes", None]}),
    ],
)
def test_a_flyover_does_not_meet_the_road_below(is_flat, columns, caplog):
    lines = gpd.read_file(CASES / "flyover.geojson").geometry
    roads = gpd.GeoDataFrame(columns, geometry=lines.force_2d() if is_flat else lines)
    assert trip(roads) == pytest.approx(10_644, abs=1)
    assert "share a vertex without meeting" in caplog.text


def test_the_flyover_as_its_file_has_it():
    assert trip("flyover.geojson") > 10_000
    flat = gpd.read_file(CASES / "flyover.geojson").force_2d()
    assert trip(gpd.GeoDataFrame({"level": [1, 1, 2, 2, 3]}, geometry=flat)) == pytest.approx(2501, abs=0.1)


@pytest.mark.parametrize(
    ("heights", "expected"),
    [((20.4, 20), 1000), ((26, 20), np.inf), ((1, 0), np.inf), ((None, 20), 1000), ((0, 340), 1000)],
)
@pytest.mark.parametrize("has_vertex", [True, False])
def test_heights_decide_whether_an_end_meets_a_line(heights, expected, has_vertex):
    side, main = ([] if height is None else [height] for height in heights)
    roads = streets([(x, 0, *main) for x in (-500, *[0] * has_vertex, 500)], [(0, 500, *side), (0, 0, *side)])
    assert cost(roads, (-500, 0), (0, 500)) == about(expected)


@pytest.mark.parametrize(("layers", "expected"), [([0, 1], 1000), ([1, 0], np.inf), ([0, -1], np.inf)])
def test_a_bridge_comes_down_on_a_road_but_a_dead_end_stays_below(layers, expected):
    roads = streets([(-500, 0), (500, 0)], [(0, 500), (0, 0.1)], layer=layers)
    assert cost(roads, (-500, 0), (0, 500)) == about(expected)


def test_a_tunnel_joins_the_road_that_ends_just_short_of_it():
    roads = streets([(-500, 0), (0, 0)], [(0.2, 0), (500, 0)], tunnel=["no", "yes"])
    assert cost(roads, (-500, 0), (500, 0)) == about(1000)


@pytest.mark.parametrize("name", ["oneway", "ONEWAY", "One_Way"])
def test_a_oneway_column_is_used_unless_it_is_turned_off(name, caplog):
    roads = gpd.read_file(CASES / "oneway.geojson").rename(columns={"oneway": name})
    assert trip(roads) == pytest.approx(9504, abs=0.5)
    assert f"Column {name!r} makes 1 of the network's 2 rows one-way" in caplog.text
    assert trip(roads, oneway=False) == pytest.approx(2062.4, abs=0.1)


@pytest.mark.parametrize(
    ("flags", "expected_m"),
    [
        ("oneway.geojson", 9504),
        ("oneway.geojson --oneway none", 2062),
        ("gap_5cm.gpkg --snap 0.01", 9504),
        ("gap_5cm.gpkg --snap 10cm", 2501),
        ("roads_no_crs.geojson --network-crs EPSG:32633", 2501),
    ],
)
def test_the_flags(flags, expected_m, monkeypatch):
    monkeypatch.chdir(CASES)
    done = geocluster(
        f"run home.geojson -k 1 --method sites --candidates depot.geojson --json --network {flags}"
    )
    assert json.loads(done.out)["objective"] == pytest.approx(expected_m, abs=0.5)


@pytest.mark.parametrize(("column", "speeds_kmh"), [("maxspeed", [30, 32.5, 35]), ("kmh", [30, 35, 40])])
def test_gaps_and_lists_among_speeds(column, speeds_kmh, caplog):
    minutes = np.sum(np.array([500.2, 1000.4, 1000.4]) * 0.06 / speeds_kmh)
    assert trip("speeds.geojson", speed=column) == pytest.approx(minutes, abs=1e-3)
    assert "no speed in row 1 " in caplog.text and f"{speeds_kmh[1]} km/h" in caplog.text
    assert ("several speeds in row 2" in caplog.text) == (column == "maxspeed")


@pytest.mark.parametrize(
    ("value", "kmh"),
    [
        *((text, 48.28032) for text in ("30 mph", "30MPH", "['20 mph', '40 mph']")),
        *(
            (value, 40)
            for value in ("40 km/h", "30;50", "30|50", "[30,50]", [30.0, 50.0], ["30", "50"], "40,0")
        ),
        ("RO:urban", 50),
        *((unknown, 70) for unknown in (0, -1, 255, 999, -9999, "", "signals", None, np.inf)),
    ],
)
def test_speeds_as_datasets_spell_them(value, kmh):
    roads = streets([(0, 0), (1000, 0)], [(1000, 0), (2000, 0)], limit=[value, 70])
    assert cost(roads, (0, 0), (1000, 0), speed="limit") == pytest.approx(60 / kmh)


def test_a_gap_takes_the_speed_of_its_class_and_a_column_may_name_its_unit():
    lines = [[(x, 0), (x + 1000, 0)] for x in range(0, 4000, 1000)]
    roads = streets(*lines, speed_mph=[None, 20, 70, 70], fclass=["lane", "lane", "trunk", "trunk"])
    assert cost(roads, (0, 0), (1000, 0), speed="speed_mph") == pytest.approx(60 / 32.18688)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
@pytest.mark.parametrize("name", ["roads.geojson", "roads.shp", "roads.csv", "frame"])
def test_a_network_with_no_crs(name, tmp_path):
    roads = gpd.read_file(CASES / "roads_no_crs.geojson").set_crs(None, allow_override=True).assign(id=1)
    source = roads if name == "frame" else tmp_path / name
    if name != "frame":
        roads.to_csv(source) if name.endswith("csv") else roads.to_file(source)
    with pytest.raises(InputError, match=r"network_crs= \(--network-crs\)") as refusal:
        trip(source)
    assert " crs=" not in str(refusal.value)
    assert trip(source, network_crs=32633) == pytest.approx(2501, abs=0.1)

    home, depot = pd.DataFrame({"x": [500_000], "y": [5_500_000]}), CASES / "depot.geojson"
    in_degrees = roads.set_crs(32633).to_crs(4326).set_crs(None, allow_override=True)
    for network in (source, in_degrees):
        result = geo.cluster(home, 1, method="sites", candidates=depot, network=network, crs=32633)
        assert result.layer["dist"].item() == pytest.approx(2501, abs=0.1)


DIRECT, DETOUR = [(1000, 0), (0, 0)], [(0, 0), (0, 500), (1000, 500), (1000, 0)]


@pytest.mark.parametrize(
    "columns",
    [
        {"ONEWAYDIR": ["FT", "<Null>"]},
        {"oneway_fl": ["Y", "N/A"]},
        {"oneway": ["yes", "Unknown"]},
        {"oneway": [None, "no"], "junction": ["roundabout", "roundabout"]},
        {"other_tags": ['"lanes"=>"2","oneway"=>"yes"', '"bicycle:oneway"=>"-1"']},
        {"other_tags": ['"junction"=>"roundabout"', None]},
    ],
)
def test_directions_as_exports_have_them(columns):
    network = streets(DIRECT, DETOUR, **columns)
    assert cost(network, (0, 0), (1000, 0)) == about(2000)
    assert cost(network, (1000, 0), (0, 0)) == about(1000)


@pytest.mark.parametrize("cell", ["60 km/hr", "60\xa0km/h", "37.28 mi/h"])
def test_a_speed_among_packed_tags(cell):
    network = streets(DIRECT, DETOUR, other_tags=[f'"maxspeed"=>"{cell}"', '"maxspeed"=>"10"'])
    assert cost(network, (0, 0), (1000, 0), speed="maxspeed") == about(1)


@pytest.mark.parametrize(
    ("columns", "expected_m"),
    [
        ({"is_bridge": [True, False, False]}, np.inf),
        ({"other_tags": ['"bridge"=>"yes","layer"=>"1"', None, None]}, np.inf),
        ({"brunnel": ["bridge", None, "ford"]}, np.inf),
        ({"brunnel": ["ford", None, None]}, 1000),
        ({"tunnel": ["building_passage", None, None]}, 1000),
        ({"bridge": ["no", " ", None]}, 1000),
        ({"bridge": ["<Null>", "no", "no"]}, 1000),
        ({"bridge": ["yes", None, None], "osmid": [1, 2, 3]}, 1000),
    ],
)
def test_bridges_and_tunnels_as_exports_have_them(columns, expected_m):
    crossing = [(0, 0), (500, 0), (1000, 0)], [(500, -500), (500, 0), (500, 500)]
    network = streets(*crossing, [(0, 0), (0, 900)], **columns)
    assert cost(network, (0, 0), (500, 500)) == about(expected_m)


@pytest.mark.parametrize("n_streets", [3, 4])
def test_several_streets_end_together_on_a_road_with_no_vertex_there(n_streets):
    tips = [(500, 500), (500, -500), (900, -500), (100, -500)][:n_streets]
    network = streets([(0, 0), (1000, 0)], *([(500, 0), tip] for tip in tips))
    assert cost(network, (0, 0), (500, 500)) == about(1000)


def test_an_implicit_speed_limit():
    minutes = trip("implicit_speed.osm", speed="maxspeed")
    assert minutes == pytest.approx(2064.8 * 0.06 / 50, abs=0.1)


def test_missing_nodes_are_no_shortcut():
    network = open_network(CASES / "clipped.osm")
    assert network.table(np.array([(15, 49.6525)]), np.array([(15.007, 49.6705)])).item() == np.inf
    assert len(network.lines()) == 2 and network.credit == "© OpenStreetMap contributors"


NODES = {1: (10, 0), 2: (10.01, 0), 3: (10.02, 0), 4: (10.01, 0.01)}
SHORT_M, LONG_M = (WGS84.line_length(*np.transpose([NODES[i] for i in ids])) for ids in ([1, 3], [1, 4, 3]))
AROUND = ([1, 4, 3], "highway=residential")


def across(path, start=1, end=3, **options):
    return open_network(path, **options).table(np.array([NODES[start]]), np.array([NODES[end]])).item()


@pytest.mark.parametrize("name", ["town.osm", "town.osm.pbf", "town.osm.bz2", "TOWN.OSM.GZ"])
def test_ways_may_come_before_their_nodes_in_any_format(name, tmp_path):
    ids = np.random.default_rng(0).permutation(20_001) + 1
    nodes = dict(sorted(zip(ids, ((10 + i / 10**6, 0) for i in range(len(ids))), strict=True), reverse=True))
    ways = [(pair, "highway=primary") for pair in pairwise(ids)]
    xml, path = write_osm(tmp_path / "overpass.osm", nodes, ways, ways_first=True), tmp_path / name
    if path.suffix == ".pbf":
        with osmium.SimpleWriter(path) as writer:
            osmium.apply(str(xml), writer)
    else:
        path.write_bytes(
            {".osm": bytes, ".bz2": bz2.compress, ".GZ": gzip.compress}[path.suffix](xml.read_bytes())
        )
    assert across(path) == about(SHORT_M)


def test_ways_may_carry_their_own_places(tmp_path):
    places = "".join('<nd ref="{}" lon="{}" lat="{}"/>'.format(i, *NODES[i]) for i in (1, 4, 3))
    (path := tmp_path / "out_geom.osm").write_text(
        '<osm version="0.6"><note>ODbL</note><meta osm_base="2020-01-01T00:00:00Z"/>'
        f'<way id="1"><bounds minlat="0" minlon="10" maxlat="1" maxlon="11"/>{places}'
        '<tag k="highway" v="primary"/></way></osm>'
    )
    assert across(path) == about(LONG_M)


@pytest.mark.parametrize("mark", ["action='delete'", 'visible="false"'])
def test_a_deleted_way_is_closed(mark, tmp_path):
    path = write_osm(tmp_path / "edited.osm", NODES, [([1, 2, 3], "highway=primary"), AROUND])
    assert across(path) == about(SHORT_M)
    path.write_text(path.read_text().replace('<way id="1"', f'<way id="1" {mark}'))
    assert across(path) == about(LONG_M)


def test_two_nodes_at_one_place_are_no_junction(tmp_path):
    ways = [([1, 2], "highway=primary"), ([5, 3], "highway=primary layer=1"), AROUND]
    assert across(write_osm(tmp_path / "town.osm", NODES | {5: NODES[2]}, ways)) == about(LONG_M)


def test_each_direction_has_its_speed_and_oneway_can_be_turned_off(tmp_path):
    path = write_osm(tmp_path / "a.osm", NODES, [([1, 3], "highway=primary maxspeed=40 maxspeed:forward=80")])
    minutes = [across(path, *ends, minutes=True) for ends in ((1, 3), (3, 1))]
    assert minutes == pytest.approx([SHORT_M * 0.06 / 80, SHORT_M * 0.06 / 40])
    path = write_osm(tmp_path / "b.osm", NODES, [([3, 1], "highway=primary oneway=yes"), AROUND])
    assert [across(path), across(path, oneway=False)] == about([LONG_M, SHORT_M])


def test_a_square_that_is_a_multipolygon_is_walked_along_its_edge(tmp_path):
    square = [([1, 2], "type=multipolygon highway=pedestrian")]
    path = write_osm(tmp_path / "town.osm", NODES, [([1, 2, 3], ""), AROUND], relations=square)
    assert [across(path, travel="walk"), across(path)] == about([SHORT_M, LONG_M])


@pytest.mark.parametrize(
    ("tags", "passing"),
    [
        ("barrier=bollard", "bike walk"),
        ("barrier=block motor_vehicle=yes", "drive bike walk"),
        ("barrier=gate", "drive bike walk"),
        ("barrier=gate access=private", ""),
        ("barrier=gate locked=yes foot=yes", "walk"),
        ("barrier=lift_gate motor_vehicle=no", "bike walk"),
        ("barrier=fence", ""),
        ("highway=crossing bicycle=no", "drive bike walk"),
    ],
)
def test_barriers(tags, passing, tmp_path):
    path = write_osm(
        tmp_path / "town.osm", NODES, [([1, 2, 3], "highway=service"), AROUND], node_tags={2: tags}
    )
    for travel in ("drive", "bike", "walk"):
        assert across(path, travel=travel) == about(SHORT_M if travel in passing else LONG_M)


@pytest.mark.parametrize(
    ("tags", "minutes"),
    [
        *((f"duration={text}", 75) for text in ("75", "1:15", "01:15:00", "PT1H15M")),
        ("duration=soon", SHORT_M * 0.06 / 10),
    ],
)
def test_a_ferry_takes_its_own_time(tags, minutes, tmp_path):
    path = write_osm(tmp_path / "strait.osm", NODES, [([1, 2, 3], f"route=ferry {tags}")])
    for options in ({"minutes": True}, {"travel": "walk", "speed": 4}):
        assert across(path, **options) == pytest.approx(minutes)


@pytest.mark.parametrize(
    ("tags", "takes_cars"),
    [("", True), ("foot=yes", False), ("foot=yes motorcar=yes", True), ("motor_vehicle=no", False)],
)
def test_a_ferry_may_not_take_cars_and_is_boarded_only_at_its_ends(tags, takes_cars, tmp_path):
    path = write_osm(tmp_path / "strait.osm", NODES, [([1, 2, 3], f"route=ferry {tags}"), AROUND])
    assert [across(path), across(path, travel="walk")] == about([SHORT_M if takes_cars else LONG_M, SHORT_M])
    assert across(path, 2, 3, travel="walk") > 1.3 * SHORT_M / 2
