"""The graph of which rows touch, from their shapes, their places or the user."""

from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array, csr_array, issparse

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.adjacency.delaunay import to_axes
from geocluster.geometry.adjacency.pairs import components, to_graph, to_pairs
from geocluster.geometry.adjacency.points import touching_points
from geocluster.geometry.adjacency.polygons import touching_shapes
from geocluster.geometry.neighbours.kdtree import build_tree
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.spanning import spanning_links
from geocluster.geometry.plane import Plane
from geocluster.notices import notice
from geocluster.options import check_choice
from geocluster.sphere.parts import Geometries

RULES = ("rook", "queen")
_STEPS_AROUND = 32  # Distances between shapes are measured from at least this many points around each.


class Adjacency(NamedTuple):
    """Which rows are neighbours. A link between rows of different `islands` is a bridge, not a contact."""

    graph: csr_array  # It is connected, symmetric and boolean.
    islands: Ints  # Each row's group of rows that really touch, numbered from 0.


def find_adjacency(
    places: Floats,
    on_earth: bool,
    shapes: Geometries | None = None,
    rule: str | None = None,
    given: csr_array | None = None,
    labels: Ints | None = None,
) -> Adjacency:
    """The rows' neighbours, with bridges to any islands, which a notice counts.

    `places` has a row of (lon, lat) for each, or of any coordinates if they aren't `on_earth`. The graph is
    the `given` one, or else that of the `shapes` by `rule`, or else that of the places' Voronoi cells.
    Rows at one place get only some of their links, chosen so as to split no cluster in `labels`.

    >>> to_pairs(find_adjacency(np.array([[179.0, 0], [-178, 0], [-179, 0]]), on_earth=True).graph).T.tolist()
    [[0, 2], [1, 2]]
    """
    n, queen = len(places), check_choice(rule or "rook", "adjacency", RULES) == "queen"
    if shapes is not None:
        shapes, missing = shapes.copy(), shapely.is_missing(shapes) | shapely.is_empty(shapes)
        shapes[missing] = shapely.points(places[missing])
    if given is not None:
        pairs, islands = _with_bridges(to_pairs(given), places, on_earth, shapes)
    elif shapes is not None and shapely.area(shapes).any():
        pairs, islands = _with_bridges(touching_shapes(shapes, on_earth, queen), places, on_earth, shapes)
    else:
        pairs, islands = touching_points(places, on_earth, labels)
    if (n_islands := islands.max()) == 1:
        notice("1 island (a row or group of rows that touches no other) was linked to its nearest neighbour.")
    elif n_islands:
        notice(
            f"{n_islands:,} islands (rows or groups of rows that touch no other) were linked to their "
            "nearest neighbours."
        )
    return Adjacency(to_graph(pairs, n), islands)


def read_adjacency(adjacency: Any, n_rows: int, index: Any = None) -> csr_array:
    """Check a user's sparse or dense matrix, or libpysal W or Graph. A link either way counts for both.

    A libpysal graph whose ids are the labels in `index` is aligned with them. Otherwise order decides.
    """
    ids = getattr(adjacency, "id_order", getattr(adjacency, "unique_ids", None))
    try:
        matrix = adjacency if ids is None else adjacency.sparse
        links = coo_array(matrix if issparse(matrix) else np.asarray(matrix, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError(
            f"{option('adjacency')} must be 'rook', 'queen', a square matrix or a libpysal graph; "
            f"got a {type(adjacency).__name__}."
        ) from None
    if links.shape != (n_rows, n_rows):
        raise InputError(
            f"{option('adjacency')} needs a row and a column for each of the {n_rows:,} rows, "
            f"but its shape is {links.shape}."
        )
    if not (links.data >= 0).all():
        raise InputError(
            f"{option('adjacency')} has negative or missing values. Rows that touch need a positive one, "
            "and others 0."
        )
    pairs = np.array(links.coords)[:, links.data > 0]
    if ids is not None:
        rows = {label: row for row, label in enumerate(range(n_rows) if index is None else index)}
        if rows.keys() == set(ids):
            pairs = np.array([rows[label] for label in ids])[pairs]
    return to_graph(pairs, n_rows)


def _with_bridges(
    pairs: Ints, places: Floats, on_earth: bool, shapes: Geometries | None
) -> tuple[Ints, Ints]:
    """Add a minimum spanning tree over the groups of rows that touch. Also return each row's group."""
    groups = components(pairs, len(places))
    if not groups.any():
        return pairs, groups
    owners = np.arange(len(places))
    if shapes is not None:
        steps = shapely.length(shapes) / _STEPS_AROUND
        shapes = shapely.segmentize(shapes, np.where(steps > 0, steps, 1))
        places, owners = shapely.get_coordinates(shapes, return_index=True)
    tree, order = build_tree(to_axes(places, on_earth) if on_earth else places)
    owners, zeros = owners[order], np.zeros(len(order))
    # Corners that coincide must stay apart here, as they may belong to different groups.
    spots = Places(Plane(tree.axes.shape[1]), tree.axes.T, zeros, tree, order, np.argsort(order))
    links = spanning_links(spots, groups[owners], zeros)
    return np.hstack([pairs, [owners[links.first], owners[links.second]]]), groups
