"""Fits with a graph, awkward layers for them, and checks by SciPy and by exhaustive search."""

import numpy as np
import shapely
from scipy.sparse.csgraph import connected_components

from geocluster.algorithms.estimator import estimate
from support.limits import make_sample


def fit(method, rows, weights=None, adjacency=None, **parts):
    return estimate(method, make_sample(method, rows, weights, graph=adjacency, **parts))


def count_pieces(graph, labels):
    """The number of pieces of each cluster."""
    members = (np.flatnonzero(labels == cluster) for cluster in range(labels.max() + 1))
    return np.array([connected_components(graph[rows][:, rows])[0] if len(rows) else 0 for rows in members])


def patchwork(rng, side):
    """Polygons that tile a square, with enclaves, corner touches and unshared vertices."""
    x, y = np.divmod(np.arange(side * side), side)
    squares, owners = shapely.box(x, y, x + 1, y + 1), rng.integers(3, size=side * side)
    unions = [shapely.union_all(squares[owners == owner]).simplify(0) for owner in np.unique(owners)]
    shapes = shapely.get_parts(unions)
    return shapes, shapely.get_coordinates(shapely.centroid(shapes))


def dissolve_to_one_polygon_each(shapes, labels):
    return all(shapely.union_all(shapes[labels == each]).geom_type == "Polygon" for each in np.unique(labels))


def connected_partitions(graph):
    """Every way to part a tiny graph into connected groups, as a row of labels each."""
    n, touches = graph.shape[0], graph.toarray()
    ways = [[0]]
    for _ in range(n - 1):
        ways = [[*way, label] for way in ways for label in range(max(way) + 2)]
    ways = np.array(ways)
    together = ways[:, :, None] == ways[:, None]
    reached = together & (touches | np.eye(n, dtype=bool))
    for _ in range(n.bit_length()):
        reached = reached @ reached
    return ways[(reached == together).all(axis=(1, 2))]
