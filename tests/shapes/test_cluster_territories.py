import numpy as np
import pytest
import shapely
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from support.scenes import AWKWARD_PLACES, EARTH_KM2, WGS84, clouds, distances_m, scatter

from geocluster.errors import InputError
from geocluster.geometry.adjacency.graph import find_adjacency
from geocluster.shapes import cluster_territories, find_territory, measure_territories, territories
from geocluster.sphere.vectors import to_vectors


def checked(places, labels, **options):
    """The territories, which must be valid, apart, and hold their rows."""
    places, labels = np.asarray(places, float), np.asarray(labels)
    table = cluster_territories(*places.T, labels, geod=WGS84, **options)
    polygons = table.geometry.to_numpy()
    assert table.is_valid.all() and table.geom_type.str.endswith("Polygon").all()
    if options.get("clip") != "land":  # An overlay of all the world's coasts takes seconds.
        assert shapely.union_all(polygons).area == pytest.approx(shapely.area(polygons).sum(), rel=1e-7)
    own = polygons[np.searchsorted(table.cluster, labels[labels >= 0])]
    assert shapely.intersects_xy(own, *places[labels >= 0].T).all()
    return table


def assert_voronoi(table, places, labels, probes):
    """Each probe is in the territory of its nearest row, unless another label's is all but as near."""
    chords = np.linalg.norm(to_vectors(*probes.T)[:, None] - to_vectors(*places.T), axis=2)
    drawn = np.full(len(probes), -1)
    for cluster, polygon in zip(table.cluster, table.geometry, strict=True):
        drawn[shapely.intersects_xy(polygon, *probes.T)] = cluster
    to_drawn = np.where(labels == drawn[:, None], chords, np.inf).min(axis=1)
    assert (
        to_drawn - chords.min(axis=1) <= 3e-4 * np.minimum(to_drawn, chords.min() + np.ptp(chords, axis=1))
    ).all()


@settings(max_examples=25)
@given(clouds([1, 2, 3, 12, 60], [3, 2e3, 3e5, 5e6, 1.9e7]), st.integers(0, 99))
@example(scatter((0, 90), 3, 30, layout="ring"), 0)
@example(scatter((0, 90), 3, 3, layout="ring"), 1)
def test_a_territory_is_the_union_of_its_rows_cells(places, seed):
    labels = np.random.default_rng(seed).integers(-1, 3, len(places))
    size_m = distances_m(places[:1], places).max()
    probes = np.vstack([scatter(places[0], 3 * size_m + 1, 300), scatter((0, 0), 2e7, 300)])
    table = checked(places, labels)
    assert_voronoi(table, places, labels, probes)
    if (labels >= 0).all():
        assert table.area_km2.sum() == pytest.approx(EARTH_KM2, rel=1e-9)
    checked(places, labels, clip="data")


@pytest.mark.parametrize("step", [1e-5, 0.1, 10])
@pytest.mark.parametrize("corner", [(0, 0), (180, 20), (-180, -90)])
def test_grids_with_duplicates(corner, step):
    column, row = np.mgrid[-3:4, :7].reshape(2, -1)
    places = np.column_stack([(corner[0] + step * column + 180) % 360 - 180, corner[1] + step * row])
    labels = np.where(places[:, 1] == -90, 0, (column + row) % 2)
    table = checked(np.tile(places, (2, 1)), np.tile(labels, 2))
    assert_voronoi(table, places, labels, scatter(places[24], 1e6 * step, 300))
    assert table.area_km2.sum() == pytest.approx(EARTH_KM2, rel=1e-9)


@pytest.mark.parametrize("lon", [179.999, 12, -70.5])
def test_three_rows_on_a_meridian_divide_the_far_side_of_the_globe(lon):
    places = np.column_stack(
        [np.full(3, lon), [-16.999795078701037, -16.996026957532802, -17.00512036632661]]
    )
    assert checked(places, [0, 1, 1]).area_km2[0] < 10_000


def test_cells_that_all_meet_at_both_poles():
    places = scatter((10, 89.99), 9e6, 150, layout="ring").round()
    labels = np.random.default_rng(0).integers(0, 4, 330)[180:]
    assert_voronoi(checked(places, labels), places, labels, scatter((0, 0), 2e7, 1_000))


def test_streets_in_a_layer_that_spans_the_globe():
    places = np.vstack([scatter(town, 30, 25, layout="line") for town in AWKWARD_PLACES])
    checked(places, np.arange(len(places)) % 3)


def test_rows_at_one_place_with_different_labels():
    table = cluster_territories([5, 5, 5, 6, np.nan], [1, 1, 1, 1, 1], [0, 1, -1, 3, 4], geod=WGS84)
    assert table.cluster.tolist() == [0, 1, 3] and table.is_empty.tolist() == [True, False, False]
    assert cluster_territories([5], [1], [-1], geod=WGS84, clip="land").empty


@settings(max_examples=25)
@given(clouds([5, 12, 40], [2e3, 3e5], ["disc"]), st.integers(0, 99))
def test_a_cluster_that_is_connected_in_the_graph_is_one_piece(places, seed):
    graph = find_adjacency(places, on_earth=True).graph.toarray()
    colors = np.random.default_rng(seed).integers(0, 3, len(places))
    labels = connected_components(graph & (colors == colors[:, None]))[1]
    table = checked(places, labels, clip="data")
    assert (measure_territories(table.geometry, geod=WGS84).pieces == 1).all()


def test_nearest_labels_keep_the_centres_regions_and_rows_on_a_border_are_moved_in():
    centers = np.array([(0, 50), (20, 40), (10, 60)])
    regions = territories(*centers.T, geod=WGS84)
    ring = shapely.get_coordinates(regions.geometry[0])
    places = ((ring[1:] + ring[:-1]) / 2)[::40]
    table = checked(places, distances_m(places, centers).argmin(axis=1), centers=centers)
    assert table.area_km2.to_numpy() == pytest.approx(regions.area_km2.to_numpy(), rel=1e-6)
    checked(places, np.arange(len(places)) % 3, centers=centers)


def counties(noise_deg):
    """Squares of a degree that span 180°, less one for a lake. Noise moves each one's corners on its own."""
    rng = np.random.default_rng(0)
    west, south = np.array([(x, y) for x in range(176, 184) for y in range(4) if (x, y) != (177, 1)]).T
    corners = shapely.get_coordinates(shapely.box(west, south, west + 1, south + 1)).reshape(-1, 5, 2)[:, :4]
    shapes = shapely.polygons(corners + rng.uniform(-noise_deg, noise_deg, corners.shape))
    return np.column_stack([(west + 180.5) % 360 - 180, south + 0.5]), (west > 181).astype(int), shapes


@pytest.mark.parametrize("noise_deg", [0, 1e-9, 1e-5, 1e-3])
def test_polygons_dissolve_without_slivers_and_keep_their_lake_and_enclave(noise_deg):
    places, labels, shapes = counties(noise_deg)
    labels[(places == (179.5, 2.5)).all(axis=1)] = 1
    labels[-1] = -1
    table = checked(places, labels, shapes=shapes, clip="data")
    assert shapely.area(table.geometry.to_numpy()) == pytest.approx([22, 8], abs=0.02)
    assert measure_territories(table.geometry, geod=WGS84).pieces.tolist() == [1, 2]
    holes = [shapely.Polygon(ring).area for part in table.explode().geometry for ring in part.interiors]
    assert min(holes) > 0.9
    off_the_cut = table.union_all().boundary.intersection(shapely.box(-179.99, -1, 179.99, 5))
    assert off_the_cut.length == pytest.approx(24 + 4 - 0.04, abs=0.02)


def test_gaps_all_round_every_polygon_close_and_leave_no_tentacles():
    west, south = np.mgrid[:6, :6].reshape(2, -1)
    shapes = shapely.box(west + 1e-4, south + 1e-4, west + 1 - 1e-4, south + 1 - 1e-4)
    table = checked(np.column_stack([west, south]) + 0.5, west // 2 * 2 + south // 3, shapes=shapes)
    assert shapely.length(table.geometry.to_numpy()) == pytest.approx([10] * 6, abs=0.05)
    assert table.union_all().length == pytest.approx(24, abs=0.05)


def test_a_polygon_that_lies_over_another_keeps_its_area():
    shapes = [shapely.box(0, 0, 4, 4), shapely.box(1, 1, 2, 2)]
    assert [each.area for each in checked([(3, 3), (1.5, 1.5)], [0, 1], shapes=shapes).geometry] == [15, 1]


@pytest.mark.parametrize("clip", ["land", "countries"])
def test_coastal_towns_and_atolls_stay_inside(clip):
    venice, offshore, cadiz, reef = (12.335, 45.434), (-4.42, 36.69), (-6.3, 36.535), (179.9999, -25)
    places = np.array([venice, (9, 45.5), offshore, (-3.7, 40.4), cadiz, reef])
    table = checked(places, [0, 0, 1, 1, 1, 2], clip=clip)
    assert not table.intersects(shapely.Point(5, 39)).any()
    assert any(
        part.intersects(shapely.MultiPoint(places[2:4]))
        and part.area > 40
        and part.contains(shapely.Point(offshore))
        for part in table.geometry[1].geoms
    )


def test_countries_keep_near_islands_and_drop_far_ones():
    def kept(places, *probes):
        table = checked(places, np.arange(len(places)) % 2, clip="countries")
        return [bool(table.intersects(shapely.Point(probe)).any()) for probe in probes]

    corsica, guiana, madrid = (9, 42.2), (-53, 4), (-3.7, 40.4)
    assert kept([(2.35, 48.85), (5.4, 43.5)], corsica, guiana, madrid) == [True, False, False]
    alaska, hawaii, long_island, mexico = (-150, 65), (-155.5, 19.6), (-73, 40.85), (-102, 23)
    just_in_mexico = (-110.94, 31.32)
    lower_48 = [*scatter((-100, 40), 5e5, 20), just_in_mexico]
    assert kept(lower_48, alaska, hawaii, long_island, mexico) == [False, False, True, False]
    assert kept([*lower_48, alaska, mexico], (-160, 68), hawaii, (-100, 20)) == [True, False, True]


def test_pieces_and_compactness_against_pyproj():
    lon, lat = scatter((30, 60), 2e5, 360, layout="ring").T
    triangle = shapely.Polygon([(0, 0), (0.3, 0), (0, 0.1)])
    area_m2, perimeter_m = WGS84.geometry_area_perimeter(triangle)
    corners = shapely.MultiPolygon([shapely.box(179, 0, 180, 1), shapely.box(-180, 1, -179, 2)])
    shapes = [shapely.Polygon(zip(lon, lat, strict=True)), shapely.box(-180, 88, 180, 90), triangle, corners]
    measures = measure_territories([*shapes, shapely.Polygon()], geod=WGS84)
    assert measures.pieces.tolist() == [1, 1, 1, 2, 0]
    expected = [1, 1, 4 * np.pi * area_m2 / perimeter_m**2, np.pi / 8, np.nan]
    assert measures.compactness.tolist() == pytest.approx(expected, rel=2e-4, nan_ok=True)


@pytest.mark.parametrize("center", [(180, 0), (0, 88), (20, 45)])
def test_the_polygon_that_holds_a_place_or_is_nearest(center):
    places = scatter(center, 2e5, 12)
    polygons = checked(places, [*range(6), *[-1] * 6], clip="data").geometry.to_numpy()
    probes = np.vstack([scatter(center, 4e5, 60, seed=1), scatter(center, 5e6, 10)])
    found = find_territory(*probes.T, polygons, geod=WGS84)
    metres = []
    for polygon in polygons:
        rim = shapely.get_coordinates(polygon.segmentize(0.002))
        near = KDTree(to_vectors(*rim.T)).query(to_vectors(*probes.T), 300)[1]
        least = [distances_m(probe[None], rim[rows]).min() for probe, rows in zip(probes, near, strict=True)]
        metres.append(np.where(shapely.intersects_xy(polygon, *probes.T), 0, least))
    assert np.choose(found, metres) == pytest.approx(np.min(metres, axis=0), abs=20, rel=1e-4)
    with pytest.raises(InputError, match="no polygons"):
        find_territory([0], [0], [shapely.Point(0, 0)], geod=WGS84)


def test_countries_hold_every_part_of_a_shape_whose_middle_is_at_sea():
    inland = shapely.multipolygons([shapely.box(-4, 39, -3, 40), shapely.box(2, 32, 3, 33)])
    table = cluster_territories([-0.5], [36.8], [0], geod=WGS84, shapes=np.array([inland]), clip="countries")
    assert table.geometry[0].area == pytest.approx(2)
    at_sea = np.array([shapely.box(-30, 20, -29, 21)])
    assert (
        cluster_territories([-29.5], [20.5], [0], geod=WGS84, shapes=at_sea, clip="countries").area_km2[0] < 1
    )
