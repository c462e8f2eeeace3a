"""The union of the Voronoi cells of each label's rows, on the sphere.

The sphere is projected stereographically, which keeps circles and so Delaunay triangles. Four guard sites
around the rows close their cells. What the guards' own cells cover, on the far side of the globe, is divided
by a second diagram of just the outermost rows, projected from one of them.
"""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array

from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.delaunay import to_axes, triangulate
from geocluster.shapes.cells.arcs import Bisectors, trace_arcs
from geocluster.shapes.cells.faces import (
    GRID_DEG,
    WORLD,
    absorb_slivers,
    cut_into_faces,
    edge_tolerance_deg,
    merge_faces,
)
from geocluster.sphere.parts import Geometries, single_parts, straight_edges
from geocluster.sphere.vectors import normalized, projection_center, tangent_axes, to_degrees, to_vectors

_GUARD = -1
_GUARD_SPANS = 16  # The guards' square is at least this many times as wide as the rows.
_LEAST_SIDE = 2.0**-12  # However close together the rows are, the guards are over a kilometre from them.
_POLE_GAP = 1e-5  # In the second diagram, rows within this share of their spread of its pole count as one.
_MOST_TOLERANCE_DEG = 1e-3
_OVERLAP_DEG = 1e-8


class _Borders(NamedTuple):
    """Lines in degrees, with the label on the left and on the right of each."""

    lines: Geometries
    sides: Ints


def row_cells(places: Floats, labels: Ints, mask: Geometries | None) -> Geometries:
    """A polygon for each label from 0 up. They tile the globe, but are right only within `mask`.

    Of the rows at one place, the highest label wins.
    """
    if (labels == labels[0]).all():
        return merge_faces(np.array([WORLD]), labels[:1], labels[0] + 1)
    vectors = to_axes(places, on_earth=True)
    (lines, sides), pairs, labels = _diagram(vectors, labels, projection_center(vectors), _GUARD)
    sites = np.unique(pairs[pairs < len(places)])
    outermost = np.unique(pairs[(pairs >= len(places))[:, ::-1]])
    if np.ptp(labels[outermost]):
        far_side = _far_side(_Borders(lines, sides))
        if mask is None or shapely.intersects(far_side, mask).any():
            far = _far_borders(vectors[outermost], labels[outermost], far_side)
            lines, sides = np.append(lines, far.lines), np.vstack([sides, far.sides])
    faces = cut_into_faces(WORLD, lines)
    owner = np.full(len(faces), _GUARD)
    face, site = shapely.STRtree(shapely.points(places[sites])).query(faces, "contains")
    owner[face] = labels[sites[site]]
    owner[owner == _GUARD] = _by_sides(faces[owner == _GUARD], _Borders(lines, sides))
    for face in np.flatnonzero(owner == _GUARD):
        inner = to_vectors(*shapely.get_coordinates(faces[face].point_on_surface())[0])
        owner[face] = labels[sites[np.linalg.norm(vectors[sites] - inner, axis=1).argmin()]]
    return absorb_slivers(merge_faces(faces, owner, labels.max() + 1), places[sites])


def _diagram(vectors: Floats, labels: Ints, center: Floats, guard_label: int) -> tuple[_Borders, Ints, Ints]:
    """The Voronoi edges between unlike labels, the pairs of sites that they part, and the sites' labels."""
    axes = np.array([*tangent_axes(center), center])
    plane = 2 * (vectors @ axes[:2].T) / ((vectors + center) ** 2).sum(axis=1, keepdims=True)
    # The triangles are exact on a grid, so their circles must come from the same rounded places.
    side = 2 ** np.ceil(np.log2(max(_GUARD_SPANS * np.abs(plane).max(), _LEAST_SIDE)))
    step = max(side * 2.0**-40, 2.0**-46)
    guards = side / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    plane = np.vstack([np.rint(plane / step) * step, guards])
    mesh = triangulate(np.column_stack([plane, np.zeros(len(plane))]), on_earth=False)
    # The triangulation has a frame of its own, beyond the guards.
    labels = np.append(labels, [guard_label] * 7)
    np.maximum.at(labels, mesh.stand_ins, labels[:-3].copy())
    corners = mesh.corners.ravel()
    edges = np.flatnonzero((labels[corners] != labels[corners[mesh.twins]]) & (mesh.twins >= 0))
    edges = edges[edges < mesh.twins[edges]]
    pairs = corners[np.column_stack([edges, mesh.twins[edges]])]
    start, end = (
        _circumcenters(plane[mesh.corners[each // 3]]) @ axes for each in (mesh.twins[edges], edges)
    )
    square = (plane[pairs] ** 2).sum(axis=2, keepdims=True)
    left, right = (np.dstack([2 * plane[pairs], 1 - square]) / (1 + square) @ axes).transpose(1, 0, 2)
    lines, edge = _arcs(left, right, start, end)
    return _Borders(lines, labels[pairs[edge]]), pairs, labels[:-7]


def _circumcenters(triangles: Floats) -> Floats:
    """The centre on the sphere of the circle through each anticlockwise triangle of the plane."""
    corners = triangles @ [1, 1j]
    # The innermost corner is the origin. From a distant guard, the other two would be lost in rounding.
    innermost = np.abs(corners).argmin(axis=1)
    a, b, c = (corners[np.arange(len(corners)), (innermost + turn) % 3] for turn in range(3))
    u, w = b - a, c - a
    area = (u.conj() * w).imag
    # The plane's circumcentre is a + offset / (2 * area). The area can be 0, so nothing is divided by it.
    offset = 1j * (np.abs(w) ** 2 * u - np.abs(u) ** 2 * w)
    across = 2 * area * a + offset
    height = area * (1 - np.abs(a) ** 2) - (offset.conj() * a).real
    return normalized(np.column_stack([across.real, across.imag, height]))


def _arcs(left: Floats, right: Floats, start: Floats, end: Floats) -> tuple[Geometries, Ints]:
    """Lines in degrees from `start` to `end` between the sites `left` and `right`, and the arc of each."""
    bisectors = Bisectors(left, right)
    first, last = bisectors.between(start, end)
    # Rounding leaves a junction a little off its bisectors.
    rounding_deg = np.degrees(np.abs((np.array([start, end]) * bisectors.across).sum(axis=2)).sum(axis=0))

    def locate(arc: Ints, angle: Floats) -> Floats:
        vectors = bisectors.vectors(arc, angle)
        # The arcs that meet at a junction must share its very vertex.
        for is_end, ends in ((angle == first[arc], start), (angle == last[arc], end)):
            vectors[is_end] = ends[arc[is_end]]
        return np.column_stack(to_degrees(vectors))

    def slack(arc: Ints, lonlat: Floats) -> tuple[Floats, Floats]:
        distance_rad = np.linalg.norm(to_vectors(*lonlat.T) - left[arc], axis=1)
        return edge_tolerance_deg(distance_rad, _MOST_TOLERANCE_DEG), rounding_deg[arc]

    last[last == first] += 1e-15
    return trace_arcs(first, last, locate, slack, on_ground=True)


def _far_side(borders: _Borders) -> shapely.Geometry:
    """The guards' cells, and a hair more, so that lines which are cut to them cross their edge."""
    is_guard = borders.sides == _GUARD
    around = _Borders(borders.lines[is_guard.any(axis=1)], is_guard[is_guard.any(axis=1)].astype(np.intp))
    faces = cut_into_faces(WORLD, around.lines)
    return shapely.union_all(faces[_by_sides(faces, around) == 1]).buffer(_OVERLAP_DEG, quad_segs=1)


def _far_borders(vectors: Floats, labels: Ints, far_side: shapely.Geometry) -> _Borders:
    """The borders between the outermost rows, within `far_side`. The guards stand in for the first row."""
    gaps = np.linalg.norm(vectors - vectors[0], axis=1)
    others = gaps > _POLE_GAP * gaps.max()
    # This near neighbour of the first row draws the guards in close around it.
    beside = normalized(vectors[0] + max(_POLE_GAP * gaps.max(), 1e-13) * tangent_axes(vectors[0])[0])
    vectors, sites = np.vstack([vectors, beside]), np.append(np.flatnonzero(others), len(labels))
    lines, sides = _diagram(vectors[sites], np.append(labels[others], labels[0]), -vectors[0], labels[0])[0]
    shapely.prepare(far_side)
    crossing = ~shapely.covers(far_side, lines)
    lines[crossing] = shapely.intersection(lines[crossing], far_side)
    lines, line = single_parts(lines, 1)
    return _Borders(lines, sides[line])


def _by_sides(faces: Geometries, borders: _Borders) -> Ints:
    """Each face's label, by a vote of the borders around it, weighted by length; else the guards' label."""
    edges, face = straight_edges(shapely.orient_polygons(faces))
    # Lengths are chords, not degrees, so that a tangle of tiny borders at a pole counts for little.
    lengths = np.linalg.norm(np.diff(to_vectors(edges[..., 0], edges[..., 1]), axis=1)[:, 0], axis=1)
    middles = shapely.points(edges.mean(axis=1))
    near = np.unique(shapely.STRtree(middles).query(borders.lines, "dwithin", 2 * GRID_DEG)[0])
    segments, line = straight_edges(borders.lines[near])
    edge, segment = shapely.STRtree(shapely.linestrings(segments)).query(middles, "dwithin", 2 * GRID_DEG)
    is_right = (np.diff(edges[edge], axis=1) * np.diff(segments[segment], axis=1)).sum(axis=(1, 2)) < 0
    label = borders.sides[near[line[segment]], is_right.astype(np.intp)]
    # The guards get no votes, and so win only where a face has no other border.
    votes = coo_array(
        (lengths[edge] * (label != _GUARD), (face[edge], label + 1)), (len(faces), borders.sides.max() + 2)
    )
    return np.ravel(votes.tocsr().argmax(axis=1)) - 1 if len(faces) else face
