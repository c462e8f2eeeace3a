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
from geocluster.geometry.adjacency.graph import adjacency_of, read_adjacency
from geocluster.geometry.adjacency.pairs import components, to_graph
from geocluster.geometry.adjacency.polygons import touching_shapes

seeded = settings(max_examples=40, deadline=None, derandomize=True)


def as_set(pairs):
    return {(min(a, b), max(a, b)) for a, b in zip(*np.asarray(pairs).tolist(), strict=True) if a != b}


def links(places, on_earth=False, **options):
    graph = adjacency_of(np.asarray(places, dtype=float), on_earth, **options)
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
