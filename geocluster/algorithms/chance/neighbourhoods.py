"""Whose values count as near each row's own."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components

from geocluster.algorithms.rows import Footprints
from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.adjacency.pairs import to_graph
from geocluster.geometry.neighbours.lists import nearest_up_to, within_radius
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.space import Space
from geocluster.geometry.units import read_length
from geocluster.methods.chance import HotSpotsMethod
from geocluster.options import check_choice, check_count

_ROWS_PER_NEIGHBOUR = 8  # By default a neighbourhood is no more than this part of a small layer.


class Neighbourhoods(NamedTuple):
    """Rows at one place share a node, so that a crowd of them costs no more than one."""

    links: csr_array  # A node is linked to its neighbours and to itself.
    nodes: Ints  # This is each row's node.
    rule: str  # It is the keyword that says, or would say, how neighbours were chosen.

    def sums(self, values: Floats) -> Floats:
        """The total of each row's neighbourhood, with the row itself."""
        return (self.links @ np.bincount(self.nodes, values))[self.nodes]

    def groups(self, is_member: Bools) -> Ints:
        """A number from 0 for each member, which those that are connected through members share."""
        nodes, positions = np.unique(self.nodes[is_member], return_inverse=True)
        return connected_components(self.links[nodes][:, nodes], directed=False)[1][positions]


def find_neighbourhoods(
    method: HotSpotsMethod, space: Space, points: Floats, footprints: Footprints, usual_count: int
) -> Neighbourhoods:
    """Those that the options ask for. By default they are polygons that touch, or else the nearest rows."""
    n, shapes = points.shape[1], footprints.shapes
    are_polygons = shapes is not None and bool((shapely.area(shapes) > 0).all())
    if method.adjacency is not None or are_polygons:
        links = _touching(footprints, method.adjacency) + eye_array(n, dtype=bool, format="csr")
        return Neighbourhoods(links, np.arange(n), "adjacency")
    places = Places.gather(space, points, np.ones(n))
    if method.radius is not None:
        radius = read_length(method.radius, "radius", space.in_metres)
        return Neighbourhoods(within_radius(places, radius), places.of_rows, "radius")
    count = min(usual_count, -(-n // _ROWS_PER_NEIGHBOUR))
    if method.n_neighbors is not None:
        count = min(check_count(method.n_neighbors, "n_neighbors"), n - 1)
    return Neighbourhoods(nearest_up_to(places, count + 1), places.of_rows, "n_neighbors")


def _touching(footprints: Footprints, rule: object) -> csr_array:
    """Unlike the graph for clusters in one piece, this one links no island to the mainland."""
    from geocluster.geometry.adjacency.graph import RULES  # These load much of SciPy.
    from geocluster.geometry.adjacency.points import touching_points
    from geocluster.geometry.adjacency.polygons import touching_shapes

    places, on_earth, shapes, given = footprints
    if given is not None:
        return given
    if places is None:
        raise InputError(f"These rows have no places, so give {option('adjacency')} as a matrix.")
    by_corners = check_choice(rule or "queen", "adjacency", RULES) == "queen"
    if shapes is not None and shapely.area(shapes).any():
        return to_graph(touching_shapes(shapes, on_earth, by_corners), len(places))
    return to_graph(touching_points(places, on_earth)[0], len(places))
