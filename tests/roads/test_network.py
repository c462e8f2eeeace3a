"""Costs along a layer of lines, against Floyd and Warshall's algorithm on pyproj's lengths."""

from itertools import pairwise
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from scipy.optimize import minimize_scalar

from geocluster import memory
from geocluster.errors import InputError
from geocluster.roads.network import open_network
from geocluster.roads.routing import paths
from geocluster.threads import use_threads

WGS84 = Geod(ellps="WGS84")
HELSINKI = (24.9, 60.2)


def at(points_m, origin=HELSINKI):
    """(lon, lat) of places that are given in metres east and north of `origin`."""
    east, north = np.array(points_m, dtype=float).T
    lon, lat = np.full((len(east), 2), origin, dtype=float).T
    return np.column_stack(
        WGS84.fwd(lon, lat, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]
    )


def streets(*lines_m, origin=HELSINKI, **columns):
    return gpd.GeoDataFrame(columns, geometry=[shapely.LineString(at(m, origin)) for m in lines_m], crs=4326)


def about(costs):
    return pytest.approx(np.array(costs, dtype=float), abs=0.02)


def nearest_on(start, stop, place):
    """The walk from `place` to the geodesic, and how far along it that ends."""
    azimuth, _, length = WGS84.inv(*start, *stop)

    def walk(along):
        return WGS84.inv(*place, *WGS84.fwd(*start, azimuth, along)[:2])[2]

    inside = minimize_scalar(lambda along: walk(along) ** 2, bounds=(0, length), method="bounded").x
    return min((walk(along), along) for along in (0, length, inside))


def oracle(nodes, edges, places, walk_rate):
    """Costs between all `places`. An edge is (tail, head, cost per metre forward, and backward)."""
    joins = [min((*nearest_on(nodes[e[0]], nodes[e[1]], p), i) for i, e in enumerate(edges)) for p in places]
    costs = np.full((len(nodes) + len(places),) * 2, np.inf)
    np.fill_diagonal(costs, 0)
    for i, (tail, head, forward, backward) in enumerate(edges):
        stops = [(along, len(nodes) + p) for p, (_, along, edge) in enumerate(joins) if edge == i]
        stops = [(0, tail), *sorted(stops), (WGS84.inv(*nodes[tail], *nodes[head])[2], head)]
        for (near, a), (far, b) in pairwise(stops):
            for pair, rate in (((a, b), forward), ((b, a), backward)):
                costs[pair] = min(costs[pair], rate * (far - near) if far > near else 0)
    for via in range(len(costs)):
        costs = np.minimum(costs, costs[:, [via]] + costs[via])
    walks = walk_rate * np.array([walk for walk, _, _ in joins])
    costs = costs[len(nodes) :, len(nodes) :] + walks + walks[:, None]
    np.fill_diagonal(costs, 0)
    return costs


def entries(table):
    dense, stored = np.full(table.shape, np.inf), table.tocoo()
    dense[stored.row, stored.col] = stored.data
    return dense


@given(
    seed=st.integers(0, 10**6),
    origin=st.sampled_from([HELSINKI, (180, -17), (0, 90), (45, -89.995), (0, 0)]),
    in_minutes=st.booleans(),
)
def test_every_table_agrees_with_floyd_warshall(seed, origin, in_minutes):
    rng = np.random.default_rng(seed)
    n = rng.integers(3, 10)
    nodes = at(rng.uniform(-1200, 1200, (n, 2)), origin)
    # A ring that can be driven all round leaves no traps, so that each place joins its nearest line.
    pairs = [(i, (i + 1) % n) for i in range(n)] + [(0, i) for i in range(2, n - 1) if rng.random() < 0.4]
    oneway = [rng.choice([0, 1] if i < n else [0, 1, -1]) for i in range(len(pairs))] + [0]
    nodes, pairs = np.vstack([nodes, at(rng.uniform(-1200, 1200, (1, 2)), origin)]), [*pairs, (1, n)]
    kmh = rng.uniform(10, 90, len(pairs))
    rates = 0.06 / kmh if in_minutes else np.ones(len(pairs))
    edges = [
        (*pair, np.inf if way == -1 else rate, np.inf if way == 1 else rate)
        for pair, way, rate in zip(pairs, oneway, rates, strict=True)
    ]
    places = np.vstack([at(rng.uniform(-1300, 1300, (7, 2)), origin), nodes[:1]])
    expected = oracle(nodes, edges, places, 0.06 / 5 if in_minutes else 1)

    layer = gpd.GeoDataFrame(
        {"way": oneway, "kmh": kmh}, geometry=shapely.linestrings(nodes[pairs]), crs=4326
    )
    network = open_network(layer, oneway="way", speed="kmh" if in_minutes else None, snap=0)
    assert network.unit == ("min" if in_minutes else "m")

    def close(costs):
        return pytest.approx(costs, abs=1e-4 if in_minutes else 0.01)

    rows, sites = [0, 1, 2, 3, 1, 7], [4, 5, 3, 4]
    assert network.square_table(places) == close(expected)
    assert network.table(places[rows], places[sites]) == close(expected[np.ix_(rows, sites)])
    assert network.table(places[sites], places[rows]) == close(expected[np.ix_(sites, rows)])
    limit = 1.0001 * np.median(expected)
    within = np.where(expected <= limit, expected, np.inf)
    assert entries(network.table_within(places[rows], places[sites], limit)) == close(
        within[np.ix_(rows, sites)]
    )
    assert entries(network.neighbours(places, limit).costs) == close(np.minimum(within, within.T))


def test_rows_on_one_segment_travel_along_it_in_its_direction():
    network = open_network(streets([(0, 0), (900, 0)], way=["yes"]), oneway="way")
    assert network.square_table(at([(100, 10), (400, -20)])) == about([[0, 330], [np.inf, 0]])


def test_a_street_that_is_drawn_once_for_each_direction_is_two_way():
    network = open_network(streets([(0, 0), (900, 0)], [(900, 0), (0, 0)], way=[1, 1]), oneway="way")
    assert network.square_table(at([(100, 0), (400, 0)])) == about([[0, 300], [300, 0]])


def test_lines_meet_at_shared_vertices_and_not_at_bridges(caplog):
    places = at([(-400, 0), (0, 400)])
    crossing = streets([(-500, 0), (0, 0), (500, 0)], [(0, -500), (0, 0), (0, 500)])
    assert open_network(crossing).square_table(places)[0, 1] == about(800)
    assert not caplog.text
    bridge = streets([(-500, 0), (500, 0)], [(0, -500), (0, 500)])
    assert open_network(bridge).square_table(places)[0, 1] == np.inf
    assert "The network is in 2 parts" in caplog.text and "1.0 km, 1.0 km" in caplog.text


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([(179.99, 5), (180, 5)], [(-180, 5), (-179.99, 5)]),
        ([(10, 89.99), (10, 90)], [(70, 90), (70, 89.99)]),
        ([(1, 2), (1.00000005 - 1e-13, 2.01)], [(1.00000005 + 1e-13, 2.01), (1, 2.02)]),
        ([(170, 60), (-160, 65)], [(-160, 65), (-100, 20)]),
    ],
)
def test_a_vertex_is_shared_however_it_is_spelled(first, second):
    network = open_network(gpd.GeoSeries(shapely.linestrings([first, second]), crs=4326))
    length_m = WGS84.inv(*first[0], *first[1])[2] + WGS84.inv(*second[0], *second[1])[2]
    assert network.table(np.array(first[:1]), np.array(second[1:])) == about([[length_m]])
    assert np.abs(shapely.bounds(network.lines())[:, ::2]).max() <= 180


def test_a_row_joins_a_long_line_at_its_nearest_point():
    start, stop, row = (170, 60), (-160, 65), (-176, 63.5)
    walk_m, along_m = nearest_on(start, stop, row)
    network = open_network(gpd.GeoSeries([shapely.LineString([start, stop])], crs=4326))
    assert network.table(np.array([row]), np.array([start]))[0, 0] == pytest.approx(walk_m + along_m, abs=0.5)


def test_the_nearest_of_many_segments_is_found():
    rng = np.random.default_rng(0)
    bends_m, rows_m = rng.normal(0, 60, (600, 2)).cumsum(axis=0), rng.normal(0, 900, (300, 2))
    line, points = shapely.LineString(bends_m), shapely.points(rows_m)
    expected = shapely.distance(line, points) + shapely.line_locate_point(line, points)
    costs = open_network(streets(bends_m)).table(at(rows_m), at(bends_m[:1]))
    assert costs[:, 0] == pytest.approx(expected, abs=0.05)


MAIN = [(0, 0), (2000, 0), (4000, 0)]


def test_a_row_passes_over_a_fragment_but_not_over_a_far_island(caplog):
    network = open_network(streets(MAIN, [(100, 50), (130, 50)], [(100, 2000), (130, 2000)]))
    costs = network.table(at([(110, 45), (110, 1990)]), at([(1000, 0)]), row_numbers=np.array([4, 9]))
    assert costs == about([[935], [np.inf]])
    assert "row 4 (counting from 0) of the input is a stray fragment" in caplog.text
    assert "near row 9 (counting from 0) of the input are cut off" in caplog.text
    assert "parts" not in caplog.text


@pytest.mark.parametrize(("way", "leaving", "arriving"), [(1, 1030, 1070), (-1, 1070, 1030)])
def test_a_one_way_stub_serves_only_those_whom_it_does_not_trap(way, leaving, arriving):
    network = open_network(streets(MAIN, [(2000, 0), (2000, 90)], way=[0, way]), oneway="way")
    assert network.square_table(at([(1980, 50), (1000, 0)])) == about([[0, leaving], [arriving, 0]])


def test_neighbours_on_a_fragment_stay_together():
    network = open_network(streets(MAIN, [(100, 150), (130, 150)]))
    assert network.neighbours(at([(105, 150), (125, 150)]), 100).costs[0, 1] == about(20)


def test_a_far_row_is_named_with_its_distance(caplog):
    costs = open_network(streets(MAIN)).table(at([(0, 5), (0, 3000)]), at([(0, 0)]))
    assert costs == about([[5], [3000]])
    assert "from row 1 (counting from 0) of the input, and up to 3,000 m" in caplog.text


def test_many_rows_at_one_place_are_one_place():
    rows = at([(500, 80), (0, 0), (30, 0)])[np.arange(90_000) % 3]
    place_of_row, costs = open_network(streets(MAIN)).neighbours(rows, 50)
    assert place_of_row[:4].tolist() == [0, 1, 2, 0]
    assert entries(costs) == about([[0, np.inf, np.inf], [np.inf, 0, 30], [np.inf, 30, 0]])


def test_pairs_depend_on_neither_threads_nor_buffers(monkeypatch):
    east_m = np.random.default_rng(0).uniform(0, 4000, 300)
    network, rows = open_network(streets(MAIN)), at(np.outer(east_m, [1, 0]))
    apart_m = np.abs(east_m - east_m[:, None])
    monkeypatch.setattr(paths, "_BUFFERED_PAIRS", 10)
    for n_jobs in (1, 2):
        with use_threads(n_jobs):
            found = entries(network.neighbours(rows, 200).costs)
        assert np.allclose(found, np.where(apart_m <= 200, apart_m, np.inf), atol=0.01)


def test_what_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=1e6))
    network, rows = open_network(streets(MAIN)), at(np.outer(np.arange(2000), [1, 0]))
    with pytest.raises(InputError, match="2,000 × 2,000 costs needs"):
        network.square_table(rows)
    with pytest.raises(InputError, match="pairs that are within 900"):
        network.neighbours(rows, 900)


@pytest.mark.parametrize("form", ["feet", "arrow", "roads.gpkg", "roads.parquet", "roads.csv"])
def test_any_layer_is_a_network(form, tmp_path, caplog):
    lines = streets([(0, 0), (300, 0)], [(300, 0), (300, 400)], [(300, 400), (800, 400)]).geometry
    mixed = [
        lines[0],
        None,
        shapely.MultiLineString(list(lines[1:])),
        shapely.LineString(),
        lines[0].centroid,
    ]
    layer = gpd.GeoDataFrame({"kmh": [30, None, 60, 0, -1]}, geometry=mixed, crs=4326)
    source = tmp_path / form
    if form == "feet":
        source = layer.to_crs("+proj=utm +zone=35 +datum=WGS84 +units=us-ft")
    elif form == "arrow":
        source = pa.table(layer.to_crs(3857).to_arrow())
    else:
        {".gpkg": layer.to_file, ".parquet": layer.to_parquet, ".csv": layer.to_csv}[source.suffix](source)
    network = open_network(source, speed="KMH")
    assert network.table(at([(0, -50)]), at([(800, 400)]))[0, 0] == pytest.approx(0.6 + 0.6 + 0.9, abs=1e-4)
    assert "no line in 3 rows (1, 3, 4" in caplog.text
    assert len(network.lines()) == 3


def directions(values):
    lines = [[(0, 5000 * i), (900, 5000 * i)] for i in range(len(values))]
    network, found = open_network(streets(*lines, way=values), oneway="way"), ""
    for line in lines:
        ends = at(line)
        is_open = network.square_table(ends) < 1000
        found += "x<>="[2 * is_open[0, 1] + is_open[1, 0]]
    return found


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["yes", " No", "-1", None, "TRUE", "reverse", "two-way"], ">=<=><="),
        ([1.0, 0.0, -1.0, np.nan], ">=<="),
        ([True, False], ">="),
        (["Y", "N", ""], ">=="),
        (["F", "T", "B", "N"], "><=x"),
        (["FT", "TF", None, "N"], "><=x"),
        (["FT", "TF", "N"], "><="),
        (["inDirection", "inOppositeDirection", "bothDirections"], "><="),
    ],
)
def test_directions_as_datasets_spell_them(values, expected):
    assert directions(values) == expected


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"way": ["no", "sideways"]}, {"oneway": "way"}, r"row 1 .*'sideways'"),
        ({"way": ["T", "F"]}, {"oneway": "way"}, "only T and F"),
        ({"way": ["closed", "closed"]}, {"oneway": "way"}, "open to travel"),
        ({}, {"oneway": "way"}, "no column 'way'"),
        ({"kmh": ["Route 66", None]}, {"speed": "kmh"}, "'kmh' holds no speeds"),
        ({"oneway": ["no", "sideways"]}, {}, "To ignore the column, set oneway="),
        ({}, {"oneway": True}, "no column 'oneway'"),
        *(({}, {"snap": bad}, "snap=") for bad in (-1, "near", np.nan, True)),
        *(({}, {"speed": bad}, "speed=") for bad in (0, -5, np.nan, True)),
        ({}, {"minutes": True}, "need speed="),
        ({}, {"travel": "walk"}, "is for an OpenStreetMap extract"),
    ],
)
def test_bad_options_are_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        open_network(streets(MAIN, MAIN, **columns), **options)


def test_a_layer_with_no_lines_is_refused():
    for shape in (shapely.Point(1, 2), shapely.box(1, 2, 3, 4)):
        with pytest.raises(InputError, match="There are no lines"):
            open_network(gpd.GeoSeries([shape], crs=4326))
