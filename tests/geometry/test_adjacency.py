from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, Delaunay

from geocluster.errors import InputError
from geocluster.geometry.adjacency.delaunay import to_axes, triangulate
from geocluster.geometry.adjacency.graph import find_adjacency, read_adjacency
from geocluster.geometry.adjacency.pairs import components, to_graph, to_pairs
from geocluster.geometry.adjacency.parents import covering_rows
from geocluster.geometry.adjacency.polygons import touching_shapes

seeded = settings(max_examples=40, deadline=None, derandomize=True)


def as_set(pairs):
    return {(min(a, b), max(a, b)) for a, b in zip(*np.asarray(pairs).tolist(), strict=True) if a != b}


def links(places, on_earth=False, **options):
    graph = find_adjacency(np.asarray(places, dtype=float), on_earth, **options).graph
    assert (graph != graph.T).nnz == 0
    assert not graph.diagonal().any()
    assert connected_components(graph)[0] == 1
    return as_set(graph.nonzero())


def shape_links(shapes, on_earth=False, rule="rook"):
    return as_set(touching_shapes(np.array(shapes), on_earth, rule == "queen"))


def sides(triangles):
    return as_set([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])


def lattice(width, height):
    cells = np.array([(x, y) for x in range(width) for y in range(height)], dtype=float)
    steps = np.abs(cells[:, None] - cells)
    return cells, as_set(np.nonzero(steps.sum(axis=2) == 1)), as_set(np.nonzero(steps.max(axis=2) == 1))


def test_triangles_are_qhulls():
    places = np.random.default_rng(0).normal(size=(2000, 2))
    corners = triangulate(to_axes(places, False), False).corners
    ours, qhulls = sides(corners[corners.max(axis=1) < 2000]), sides(Delaunay(places).simplices)
    assert ours <= qhulls
    assert len(qhulls - ours) <= 2


def test_links_on_the_whole_globe_are_edges_of_the_convex_hull():
    rng = np.random.default_rng(0)
    places = np.column_stack([rng.uniform(-180, 180, 2000), np.degrees(np.arcsin(rng.uniform(-1, 1, 2000)))])
    found, hull = links(places, True), sides(ConvexHull(to_axes(places, True)).simplices)
    assert found <= hull
    assert len(found) > 0.97 * len(hull)


@pytest.mark.parametrize(
    ("origin", "step"), [((10, 50), 1e-5), ((177, -3), 1), ((0, 80), 1), ((-70, 0), (1, 0.01))]
)
def test_a_grid_has_no_diagonals(origin, step):
    cells, rook, _ = lattice(7, 6)
    places = origin + cells * step
    assert links(places) == rook
    places[:, 0] = (places[:, 0] + 180) % 360 - 180
    assert links(places, True) == rook


def test_a_street_keeps_its_links_in_a_layer_of_the_world():
    cells, rook, _ = lattice(7, 6)
    world = [(-120, 40), (150, -30), (0, -80), (100, 60), (-60, -20)]
    found = links(np.vstack([(10, 50) + cells * 1e-5, world]), True)
    assert {pair for pair in found if pair[1] < len(cells)} == rook


@pytest.mark.parametrize("on_earth", [False, True])
@pytest.mark.parametrize("direction", [(1, 0), (0, 1), (0.3, 0.7)])
@pytest.mark.parametrize("n", [1, 2, 3, 40])
def test_rows_in_a_line_make_a_chain(n, direction, on_earth):
    places = (5, 20) + np.arange(n)[:, None] * direction / 10
    assert links(places, on_earth) == {(row, row + 1) for row in range(n - 1)}


def test_no_link_jumps_a_bay():
    places = np.random.default_rng(0).uniform(0, 10, (3000, 2))
    places = places[(np.abs(places[:, 0] - 5) > 0.5) | (places[:, 1] < 2)]
    lines = shapely.linestrings(places[np.array(list(links(places, True)))])
    assert not shapely.intersects(lines, shapely.LineString([(5, 3), (5, 11)])).any()
    assert shapely.length(lines).max() < 1.2


@seeded
@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(-3, 3)), min_size=1, max_size=40), st.booleans())
def test_every_row_is_linked_to_a_nearest_place(cells, on_earth):
    places = np.array(cells) * (45.0, 30.0)
    found, axes = links(places, on_earth), to_axes(places, on_earth)
    chords = np.linalg.norm(axes[:, None] - axes, axis=2)
    for row, lengths in enumerate(chords):
        if lengths.any():
            linked = [lengths[a + b - row] for a, b in found if row in (a, b)]
            assert np.isclose(linked, lengths[lengths > 0].min()).any()


def test_duplicates_take_few_links():
    assert len(links(np.repeat([[0, 0], [1, 0], [0, 1]], 1000, axis=0))) < 6000


@seeded
@given(st.lists(st.integers(0, 9), min_size=36, max_size=36), st.sampled_from(["rook", "queen"]))
def test_polygons_touch_as_shapely_says(owners, rule):
    """Unions of squares have enclaves and corner touches, and simplifying them unshares their vertices."""
    cells = lattice(6, 6)[0]
    squares = shapely.box(*cells.T, *(cells + 1).T)
    shapes = [shapely.union_all(squares[np.equal(owners, one)]).simplify(0) for one in set(owners) - {9}]
    pattern = "****1****" if rule == "rook" else "****T****"
    pairs = combinations(range(len(shapes)), 2)
    expected = {(a, b) for a, b in pairs if shapes[a].relate_pattern(shapes[b], pattern)}
    assert not shapes or shape_links(shapes, rule=rule) == expected


@pytest.mark.parametrize("error", [1e-12, 1e-6, 1e-3])
def test_slivers_and_overlaps_are_forgiven(error):
    cells, rook, queen = lattice(8, 8)
    corners = cells[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]
    shapes = shapely.polygons(corners + np.random.default_rng(0).uniform(-error, error, corners.shape))
    assert shape_links(shapes) == rook
    assert shape_links(shapes, rule="queen") == queen


def test_polygons_touch_across_180_and_at_a_pole():
    across = [shapely.box(170, 0, 180, 10), shapely.box(-180, 3, -170, 7), shapely.box(-180, 10, -170, 20)]
    assert shape_links(across, True) == {(0, 1)}
    assert shape_links(across, True, "queen") == {(0, 1), (0, 2)}
    assert shape_links(across, False) == set()
    slices = [shapely.box(west, 80, west + 90, 90) for west in range(-180, 180, 90)]
    assert shape_links(slices, True) == {(0, 1), (1, 2), (2, 3), (0, 3)}
    assert len(shape_links(slices, True, "queen")) == 6


def test_overlapping_and_nested_polygons_touch():
    discs = shapely.buffer(shapely.points([(0, 0), (1.8, 0), (0, 0), (9, 9)]), np.array([1, 1, 0.1, 1]))
    assert shape_links(discs) == {(0, 1), (0, 2)}


def test_an_island_is_linked_to_the_nearest_shore(caplog):
    shapes = [shapely.box(0, 0, 100, 1), shapely.box(45, -3, 55, 0), shapely.box(50, 2, 51, 3)]
    shapes += [None, shapely.LineString([(99, 0.5), (120, 0.5)]), shapely.Point(121, 0)]
    places = [(50, 0.5), (50, -1.5), (50.5, 2.5), (50, -2), (110, 0.5), (121, 0)]
    assert links(places, shapes=np.array(shapes)) == {(0, 1), (0, 2), (1, 3), (0, 4), (4, 5)}
    assert "2 islands" in caplog.text


def test_a_users_graph_is_made_symmetric_and_connected():
    matrix = np.array([[1, 0.5, 0], [0, 0, 0], [0, 0, 0]])
    w = SimpleNamespace(sparse=csr_matrix(matrix), id_order=["c", "a", "b"])
    for graph in (matrix, matrix.tolist(), csr_matrix(matrix), w):
        assert as_set(read_adjacency(graph, 3).nonzero()) == {(0, 1)}
    assert as_set(read_adjacency(w, 3, index=["a", "b", "c"]).nonzero()) == {(0, 2)}
    assert links([(0, 0), (5, 0), (-1, 0)], given=read_adjacency(matrix, 3)) == {(0, 1), (0, 2)}


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (np.eye(2), "each of the 3 rows"),
        (-np.eye(3), "negative"),
        (np.eye(3) * np.nan, "missing"),
        ({}, "a dict"),
    ],
)
def test_a_bad_graph_is_refused(graph, message):
    with pytest.raises(InputError, match=message):
        read_adjacency(graph, 3)


@given(st.integers(1, 60), st.integers(0, 90), st.integers(0, 999))
def test_components_are_numbered_as_scipy_numbers_them(n_rows, n_links, seed):
    pairs = np.random.default_rng(seed).integers(n_rows, size=(2, n_links))
    assert components(pairs, n_rows).tolist() == connected_components(to_graph(pairs, n_rows))[1].tolist()


def town(n_across, block=(88, 88), street=12, parcels=1, jitter=0.0):
    """Parcels in metres, each parcel's block, and the pairs of blocks that face each other."""
    cells, rook, _ = lattice(n_across, n_across)
    inner = lattice(parcels, parcels)[0]
    size = np.divide(block, parcels)
    origins = cells * np.add(block, street) + np.random.default_rng(0).uniform(-jitter, jitter, cells.shape)
    corners = (origins[:, None] + inner * size).reshape(-1, 2)
    return shapely.box(*corners.T, *(corners + size).T), np.arange(len(cells)).repeat(len(inner)), rook


def on_globe(shapes, lon=10):
    turned = shapely.transform(shapes, lambda xy: xy @ [[0.8, 0.6], [-0.6, 0.8]] / [55_660, 111_320])
    return shapely.transform(turned, lambda xy: np.add(xy, [lon, 60]))


@pytest.mark.parametrize("n_across", [2, 7])
@pytest.mark.parametrize(
    "plan",
    [{}, {"street": 1}, {"street": 25, "jitter": 3}, {"block": (60, 270), "street": 20}, {"parcels": 3}],
    ids=str,
)
def test_blocks_that_face_each_other_are_neighbours(n_across, plan):
    shapes, blocks, rook = town(n_across, **plan)
    for found in (shape_links(shapes), shape_links(on_globe(shapes), True)):
        assert as_set(blocks[np.array(list(found)).T]) == rook


def test_parcels_are_linked_to_those_opposite():
    shapes = town(4, parcels=3)[0]
    ranks = np.column_stack([np.unique(x, return_inverse=True)[1] for x in shapely.bounds(shapes).T[:2]])
    assert shape_links(shapes) == as_set(np.nonzero(np.abs(ranks[:, None] - ranks).sum(axis=2) == 1))


def test_houses_face_each_other_across_a_gap_wider_than_they_are():
    shapes, _, rook = town(6, block=(10, 10), street=20)
    assert shape_links(on_globe(shapes), True) == rook


@pytest.mark.parametrize(("street", "offshore"), [(0, 100), (0, 3000), (100, 800), (100, 3000)])
def test_an_island_gets_one_bridge_which_is_no_contact(street, offshore):
    shapes, _, rook = town(5, block=(1000, 1000), street=street)
    shapes = on_globe(np.append(shapes, shapely.box(-1000 - offshore, 1500, -offshore, 2500)))
    found = find_adjacency(shapely.get_coordinates(shapely.centroid(shapes)), True, shapes)
    assert found.graph[[25]].sum() == 1
    assert as_set(to_pairs(found.graph[:25, :25])) == rook
    assert found.islands.tolist() == [0] * 25 + [1]


def test_points_across_a_strait_are_another_island():
    cells = lattice(6, 6)[0]
    found = find_adjacency(np.vstack([cells, cells[:1], np.add(cells, [30, 0])]), False)
    assert found.islands.tolist() == [0] * 37 + [1] * 36


def parents(*shapes):
    return np.flatnonzero(covering_rows(np.hstack(shapes))).tolist()


def test_polygons_that_cover_others_are_found_at_every_level():
    tracts = town(4, block=(1, 1), street=0)[0]
    counties = shapely.box([0, 2], 0, [2, 4], 4)
    assert parents(counties, shapely.box(0, 0, 4, 4), tracts, None) == [0, 1, 2]
    assert parents(shapely.buffer(counties, -0.05), tracts) == [0, 1]
    assert parents(shapely.box(-50, -50, 200, 200), town(5, block=(10, 10), street=20)[0]) == [0]


def test_duplicates_enclaves_and_buffers_cover_nothing():
    tracts = town(4, block=(9, 9), street=0)[0]
    enclaves = shapely.box([1, 5], 1, [3, 7], 3)
    assert parents(tracts, tracts, tracts) == parents(tracts, enclaves) == []
    assert parents(tracts[0].difference(shapely.union_all(enclaves)), enclaves) == []
    centres = shapely.points(np.random.default_rng(0).random((200, 2)))
    assert parents(shapely.buffer(centres, np.linspace(0.5, 0.55, 200))) == []


def test_irregular_blocks_keep_the_neighbours_that_they_had_before_streets_were_cut():
    seeds = shapely.multipoints(np.random.default_rng(0).uniform(0, 2000, (400, 2)))
    cells = shapely.clip_by_rect(shapely.get_parts(shapely.voronoi_polygons(seeds)), 0, 0, 2000, 2000)
    before, found = shape_links(cells), shape_links(shapely.buffer(cells, -6))
    long = {(a, b) for a, b in before if cells[a].intersection(cells[b]).length > 40}
    assert len(found - before) <= 0.01 * len(before)
    assert len(long - found) <= 0.05 * len(long)
    assert len(long - shape_links(on_globe(shapely.buffer(cells, -6)), True)) <= 0.01 * len(long)
