"""From border lines to polygons: cut the map into faces, and merge the faces of each cluster."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from geocluster.arrays import Bools, Floats, Ints
from geocluster.sphere.curves import EDGE_TOLERANCE_DEG
from geocluster.sphere.parts import Geometries, repaired, simple_lines, single_parts, straight_edges
from geocluster.sphere.seams import GLOBE
from geocluster.sphere.vectors import to_vectors

WORLD = shapely.segmentize(GLOBE, 2.0)
# This is under two micrometres. Lines that all but coincide only cross reliably on a grid.
GRID_DEG = 2.0**-36

_TOLERANCE_PER_DISTANCE = 1e-4


def edge_tolerance_deg(distance_rad: Floats, most_deg: float = EDGE_TOLERANCE_DEG) -> Floats:
    """How far a border may stray at this distance from its sites: less in a town than in an ocean."""
    return np.clip(_TOLERANCE_PER_DISTANCE * np.degrees(distance_rad), 1e-9, most_deg)


def cut_into_faces(*geometries: Geometries) -> Geometries:
    """The polygons that these lines and polygons' rings enclose. Their shared edges match exactly."""
    lines = shapely.multilinestrings(simple_lines(np.hstack(geometries))[0])
    noded = shapely.transform(shapely.unary_union(lines), lambda xy: np.rint(xy / GRID_DEG) * GRID_DEG)
    # Rounding afterwards is several times as fast as cutting on the grid, but can make lines cross anew.
    if not noded.is_simple:
        noded = shapely.unary_union(lines, grid_size=GRID_DEG)
    return shapely.get_parts(shapely.polygonize([noded]))


def merge_faces(faces: Geometries, owner: Ints, n_owners: int) -> Geometries:
    """The union of each owner's faces."""
    groups = np.split(faces[np.argsort(owner)], np.bincount(owner, minlength=n_owners).cumsum()[:-1])
    merged = [shapely.coverage_union_all(group) if len(group) else shapely.Polygon() for group in groups]
    return repaired(np.array(merged))


def absorb_slivers(cells: Geometries, sites: Floats) -> Geometries:
    """Give each speck that is left where borders just miss each other to a cell that it adjoins.

    A speck is thinner than the tolerance of the borders around it, and holds none of the `sites`.
    """
    parts, owner = single_parts(cells, 2)
    length_deg, width_deg = shapely.length(parts), shapely.area(parts) / shapely.length(parts)
    is_sliver = (width_deg < EDGE_TOLERANCE_DEG) & (np.bincount(owner)[owner] > 1)
    inner = shapely.get_coordinates(shapely.point_on_surface(parts[is_sliver]))
    tolerance_deg = edge_tolerance_deg(KDTree(to_vectors(*sites.T)).query(to_vectors(*inner.T))[0])
    is_sliver[is_sliver] = np.maximum(width_deg, length_deg / 3_000)[is_sliver] < tolerance_deg
    if not is_sliver.any():
        return cells
    thin = np.flatnonzero(is_sliver)
    is_sliver[thin[shapely.STRtree(shapely.points(sites)).query(parts[thin], "intersects")[0]]] = False
    return merge_faces(parts, adopted(parts, owner, is_sliver), len(cells))


def adopted(faces: Geometries, owner: Ints, is_loose: Bools) -> Ints:
    """The owners, once each loose face has joined the neighbour with which it shares its longest edge."""
    owner, is_loose = owner.copy(), is_loose.copy()
    edges, face = straight_edges(faces)
    # An edge that two faces share has one midpoint in both.
    middles = edges.sum(axis=1) @ [1, 1j]
    order = np.argsort(middles)
    first = np.flatnonzero(np.diff(middles[order]) == 0)
    first = first[np.argsort(np.hypot(*np.diff(edges[order[first]], axis=1)[:, 0].T))]
    pairs = face[order[np.array([first, first + 1])]].T
    loose, neighbour = np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2).T
    # The longest edge is assigned last, and so wins. A face with only loose neighbours waits a round.
    while (ready := is_loose[loose] & ~is_loose[neighbour]).any():
        owner[loose[ready]], is_loose[loose[ready]] = owner[neighbour[ready]], False
    return owner
