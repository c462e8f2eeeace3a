from itertools import pairwise

import geopandas as gpd
import numpy as np
import pytest
import shapely
from pyproj import Transformer
from scipy.sparse.csgraph import connected_components
from support.command_line import succeed
from support.contract import WGS84
from support.graphs import brute_dbscan, same_partition

import geocluster as geo
from geocluster.coordinates.features import Features
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.neighbours.between_shapes import shapes_within

EDGES = {"method": "dbscan", "between": "edges", "min_samples": 1}


def local(lon, lat):
    return f"+proj=aeqd +lon_0={lon} +lat_0={lat} +ellps=WGS84"


def town(n=90, seed=0):
    """Blocks, courtyards, paths and wells, in metres about the origin."""
    rng = np.random.default_rng(seed)
    middles = shapely.points(rng.uniform(-200, 200, (n, 2)))
    blocks = [
        shapely.affinity.rotate(
            shapely.buffer(each, rng.uniform(2, 14), cap_style="square"), rng.uniform(0, 90)
        )
        for each in middles
    ]
    blocks[:5] = shapely.difference(shapely.buffer(middles[:5], 40), shapely.buffer(middles[:5], 30))
    blocks[5:10] = shapely.linestrings(rng.uniform(-200, 200, (5, 1, 2)) + rng.uniform(-40, 40, (5, 3, 2)))
    blocks[10:20] = middles[10:20]
    blocks[20], blocks[21] = (
        shapely.union(blocks[22], shapely.buffer(middles[20], 3)),
        middles[23].buffer(0.5),
    )
    return np.array(blocks)


def measured(layer, radius_m):
    table = shapes_within(Ellipsoid(WGS84), [Features.from_geo_object(layer)], radius_m).tocoo()
    found = np.full(table.shape, np.inf)
    found[table.coords] = table.data
    return found


@pytest.mark.parametrize(
    ("origin", "crs"),
    [
        ((25, 60), 4326),
        ((180, -17), 4326),
        ((180, 66), 3832),
        ((0, 90), 3413),
        ((30, -89.9995), 3031),
        ((-74, 40.7), 2263),
    ],
)
def test_streets_agree_with_a_local_projection_to_a_centimetre(origin, crs):
    shapes = town()
    expected, found = (
        shapely.distance(shapes[:, None], shapes),
        measured(gpd.GeoSeries(shapes, crs=local(*origin)).to_crs(crs), 50),
    )
    later = np.triu(np.ones_like(found, dtype=bool), 1)
    np.testing.assert_allclose(found[later].clip(max=50), expected[later].clip(max=50), atol=0.01, rtol=0)
    assert (expected[later] == 0).sum() > 10 and (found[later & (expected == 0)] == 0).all()


def least_by_pyproj(first, second, crs):
    """Search each pair of edges on a grid of points that closes in on the nearest two."""
    to_degrees, least = Transformer.from_crs(crs, 4326, always_xy=True).transform, np.inf
    ones, others = (shapely.get_coordinates(each) for each in (first, second))
    for one in pairwise(ones):
        for other in pairwise(others):
            best, reach = np.full(2, 0.5), 0.5
            for _ in range(9):
                shares = (best[:, None] + np.linspace(-reach, reach, 9)).clip(0, 1)
                here, there = (
                    np.array(to_degrees(*(a + np.outer(s, b - a)).T))
                    for (a, b), s in zip((one, other), shares, strict=True)
                )
                table = WGS84.inv(*here.repeat(9, axis=1), *np.tile(there, 9))[2]
                best, reach = shares[[0, 1], divmod(table.argmin(), 9)], reach / 2.5
            least = min(least, table.min())
    return least


@pytest.mark.parametrize(
    ("crs", "corners"),
    [
        (4326, [(-10, 30), (20, 55), (160, -20), (-179, -25), (100, 70), (-80, 68), (-60, -85), (30, 0)]),
        (3413, [(-3e6, 1e5), (1e5, -1e6), (2e5, 3e6), (4e6, -5e6)]),
    ],
)
def test_countries_agree_with_pyproj(crs, corners):
    rng, size = np.random.default_rng(1), 19 if crs == 4326 else 2e6
    shapes = shapely.polygons(np.array(corners)[:, None] + rng.uniform(0, size, (len(corners), 3, 2)))
    found = measured(gpd.GeoSeries(shapes, crs=crs), 2.1e7)
    for first, second in zip(*np.triu_indices(len(shapes), 1), strict=True):
        expected = least_by_pyproj(shapes[first], shapes[second], crs)
        assert found[first, second] == pytest.approx(expected, rel=1e-4)
        assert measured(gpd.GeoSeries(shapes[[first, second]], crs=crs), 1.0001 * expected)[0, 1] < np.inf


def test_what_lies_deep_inside_a_polygon_meets_it():
    cap = shapely.Polygon([(lon, -70) for lon in range(-180, 180, 30)])
    across = shapely.Polygon([(170, 0), (-170, 0), (-170, 20), (170, 20)], [[(175, 2), (178, 2), (178, 5)]])
    others = shapely.points([(12, -90), (-175, 10), (177.5, 3), (0, 10)])
    labels = geo.DBSCAN("1km", 1, between="edges").fit_predict(
        gpd.GeoSeries([cap, across, *others], crs=4326)
    )
    assert same_partition(labels, np.array([0, 1, 0, 1, 2, 3]))


def test_long_edges_that_cross_or_touch_meet_at_any_eps():
    lines = shapely.linestrings([[(0, 50), (1, 50)], [(0.3, 49), (0.7, 51)], [(0.9, 50), (0.9, 50.2)]])
    assert not geo.DBSCAN("1mm", 1, between="edges").fit_predict(gpd.GeoSeries(lines, crs=4326)).any()


@pytest.mark.parametrize("metric", ["geodesic", "euclidean"])
def test_weights_groups_and_times_are_brute_force(metric):
    shapes, rng = town(), np.random.default_rng(0)
    columns = {
        name: rng.integers(most, size=len(shapes)) for name, most in (("flats", 4), ("side", 2), ("year", 9))
    }
    layer, table = (
        gpd.GeoDataFrame(columns, geometry=shapes, crs=local(180, 50)),
        shapely.distance(shapes[:, None], shapes),
    )
    options = EDGES | {
        "min_samples": 4,
        "weight": layer.flats + 1,
        "by": "side",
        "time": "year",
        "eps_time": 5,
    }
    result = geo.cluster(layer, eps=20, metric=metric, **options)
    table[
        (np.abs(np.subtract.outer(columns["year"], columns["year"])) > 5)
        | np.not_equal.outer(columns["side"], columns["side"])
    ] = 99
    assert result.n_clusters > 3 and same_partition(
        result.labels, brute_dbscan(table, 20, 4, columns["flats"] + 1).labels_
    )
    assert result.assign(layer).cluster.tolist() == result.labels.tolist()


def test_invalid_and_empty_shapes():
    bow_tie = shapely.Polygon([(0, 0), (100, 100), (100, 0), (0, 100)])
    flat, mixed = (
        shapely.Polygon([(103, 0), (103, 9), (103, 0)]),
        shapely.GeometryCollection([shapely.Point(500, 0), shapely.box(10, 45, 15, 55)]),
    )
    shapes = [
        bow_tie,
        flat,
        mixed,
        shapely.Polygon(),
        None,
        shapely.Point(50, 90),
        shapely.LineString([(503, 0)] * 2),
    ]
    result = geo.cluster(gpd.GeoSeries(shapes, crs=local(10, 50)), eps="5m", **EDGES)
    assert result.labels.tolist() == [0, 0, 0, -1, -1, 1, 0] and result.summary()["unlocated"] == 2


def test_a_bundle_assigns_by_edges_too(tmp_path, caplog):
    shapes = [shapely.box(0, 0, 500, 10), shapely.box(500, 0, 510, 400), shapely.box(0, 30, 10, 40)]
    gpd.GeoSeries(shapes, crs=local(25, 60)).to_crs(3067).to_file(source := tmp_path / "in.gpkg")
    assert geo.cluster(source, method="dbscan", eps="8m", min_samples=1).n_clusters == 3
    assert "between their centres" in caplog.text
    caplog.clear()
    geo.cluster(source, method="dbscan", eps="8m", min_samples=1, between="centers")
    geo.cluster(source, method="dbscan", eps="1km", min_samples=1)
    succeed(
        f"run {source} --method dbscan --eps 8m --min-samples 1 --between edges --bundle {tmp_path}/out.gpkg"
    )
    assert "between their centres" not in caplog.text
    loaded = geo.load(tmp_path / "out.gpkg")
    new = gpd.GeoSeries(
        [shapely.Point(2, 15), shapely.Point(250, 100), shapely.box(3, 16, 4, 27), shapely.Point(515, 399)],
        crs=local(25, 60),
    )
    assert loaded.labels.tolist() == [0, 0, 1] and loaded.assign(new.to_crs(4326)).cluster.tolist() == [
        0,
        -1,
        1,
        0,
    ]


def test_blocks_are_shapelys():
    shapes = np.concatenate(
        [shapely.transform(town(seed=seed), lambda xy, seed=seed: xy + 380 * seed) for seed in range(9)]
    )
    expected = connected_components(shapely.distance(shapes[:, None], shapes) <= 8)[1]
    assert same_partition(
        geo.cluster(gpd.GeoSeries(shapes, crs=local(25, 60)), eps="8m", **EDGES).labels, expected
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "cityblock"}, "'edges' takes no"),
        ({"network": "roads.gpkg"}, "can't be combined with between="),
        ({"between": "sides"}, "must be one of"),
        ({"method": "hdbscan"}, "doesn't take"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(geo.InputError, match=message):
        geo.cluster(gpd.GeoSeries(town(), crs=local(0, 0)), **EDGES | {"eps": 8} | options)
