"""Bring shapes into -180..180, cutting those that cross 180° and closing rings around a pole."""

import numpy as np
import shapely

from geocluster.arrays import Bools, Floats, Ints
from geocluster.sphere.edges import STRAIGHT_ARC_DEG, along_great_circles, with_short_edges
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries, polygonal, repaired, single_parts, with_edge_over

GLOBE = shapely.box(-180, -90, 180, 90)

EDGE_OF_MAP_DEG = 180 + 1e-6  # Exports often overshoot 180° by rounding.


def cut_at_seams(shapes: Geometries, *, spherical_edges: bool = False) -> Geometries:
    """Shapes that a flat map shows as they are meant. Those that were so already are left untouched.

    >>> cut_at_seams(np.array([shapely.LineString([(179, 0), (-179, 2)])]))[0].wkt
    'MULTILINESTRING ((179 0, 180 1), (-180 1, -179 2))'
    """
    outside = np.flatnonzero((np.abs(shapely.bounds(shapes)[:, ::2]) > EDGE_OF_MAP_DEG).any(axis=1))
    is_point = shapely.get_dimensions(shapes[outside]) == 0
    bent = (
        with_edge_over(shapes, STRAIGHT_ARC_DEG) if spherical_edges else with_edge_over(shapes, 180, slice(1))
    )
    shapes = shapes.copy()
    shapes[outside[is_point]] = _wrapped(shapes[outside[is_point]])
    for row in np.union1d(outside[~is_point], bent):
        if np.isfinite(shapely.get_coordinates(shapes[row])).all():
            shapes[row] = _cut(shapes[row], spherical_edges)
    return shapes


def _wrapped(points: Geometries) -> Geometries:
    vertices = shapely.get_coordinates(points, include_z=True)
    vertices[:, 0] = wrap_longitudes(vertices[:, 0])
    return shapely.set_coordinates(points.copy(), vertices)


def _cut(shape: shapely.Geometry, spherical_edges: bool) -> shapely.Geometry:
    parts = single_parts(np.array([shape]))[0]
    cut = np.array([_cut_part(part, spherical_edges) for part in parts])
    pieces = single_parts(cut)[0]
    if not len(pieces) or all(new is old for new, old in zip(cut, parts, strict=True)):
        return shape
    kinds = {piece.geom_type for piece in pieces}
    if len(kinds) > 1:
        return shapely.GeometryCollection(list(pieces))
    if len(pieces) == 1 and kinds == {shape.geom_type}:
        return pieces[0]
    return getattr(shapely, f"Multi{kinds.pop()}")(list(pieces))


def _cut_part(part: shapely.Geometry, spherical_edges: bool) -> shapely.Geometry:
    if isinstance(part, shapely.Point):
        return _wrapped(np.array([part]))[0]
    is_polygon = isinstance(part, shapely.Polygon)
    paths = shapely.get_rings(part) if is_polygon else [part]
    given, path = shapely.get_coordinates(paths, include_z=part.has_z, return_index=True)
    if spherical_edges:
        vertices, path = along_great_circles(given, path)
    else:
        vertices, path = with_short_edges(given, path, is_hole=np.arange(len(paths)) > 0)
    lon = vertices[:, 0]
    crosses = np.abs(lon).max() > EDGE_OF_MAP_DEG or (np.abs(np.diff(lon))[np.diff(path) == 0] > 180).any()
    if not crosses and not (spherical_edges and len(vertices) > len(given)):
        return part
    vertices[:, 0] = wrap_longitudes(lon)
    if not is_polygon:
        lines = split_lines(vertices, path)[0]
        return shapely.MultiLineString(list(lines[shapely.length(lines) > 0]))
    shell, *holes = map(fill_ring, np.split(vertices, np.flatnonzero(np.diff(path)) + 1))
    return shell.difference(shapely.union_all(holes)) if holes else shell


def split_lines(vertices: Floats, line: Ints) -> tuple[Geometries, Ints]:
    """Join each `line`'s vertices the short way round, cut at 180°. Return the pieces and their lines."""
    before = np.flatnonzero((np.abs(np.diff(vertices[:, 0])) > 180) & (np.diff(line) == 0))
    start, end = vertices[before], vertices[before + 1]
    edge_lon = np.copysign(180.0, start[:, 0])
    run = end[:, 0] + 2 * edge_lon - start[:, 0]
    share = np.divide(edge_lon - start[:, 0], run, out=np.zeros(len(run)), where=run != 0)
    crossings = np.repeat(start + share[:, np.newaxis] * (end - start), 2, axis=0)
    crossings[:, 0] = np.outer(edge_lon, [1, -1]).ravel()
    at = np.repeat(before + 1, 2)
    opens_piece = np.insert(np.diff(line, prepend=-1) != 0, at, np.tile([False, True], len(before)))
    pieces = shapely.linestrings(np.insert(vertices, at, crossings, axis=0), indices=opens_piece.cumsum() - 1)
    return pieces, np.insert(line, at, line[at])[opens_piece]


def fill_rings(vertices: Floats, ring: Ints) -> Geometries:
    """What `fill_ring` gives for each of many rings, which are numbered from 0."""
    polygons = shapely.polygons(shapely.linearrings(vertices, indices=ring))
    is_odd = np.zeros(len(polygons), dtype=bool)
    is_odd[ring[1:][(np.abs(np.diff(vertices[:, 0])) > 180) & (np.diff(ring) == 0)]] = True
    is_odd[~is_odd] = ~shapely.is_valid(polygons[~is_odd])
    polygons[is_odd] = [fill_ring(shapely.get_coordinates(each)) for each in polygons[is_odd]]
    return polygons


def fill_ring(vertices: Floats, *, left_side: bool = False) -> shapely.Geometry:
    """The smaller region that a closed ring bounds, or the one on its left. Edges go the short way round."""
    lon, lat, *height = vertices.T
    turns = np.concatenate([[0], -np.round(np.diff(lon) / 360).cumsum()])
    # Unwrapped, the ring runs on past 180°. A copy is drawn for each turn, and all are clipped to the map.
    winding, reach = int(turns[-1]), int(np.abs(turns).max())
    # This is twice the ring's area on a cylinder, positive if it runs clockwise, or east in the north.
    swept = np.diff(lon + 360 * turns) @ (np.sin(np.radians(lat[1:])) + np.sin(np.radians(lat[:-1])))
    laps = np.arange(-reach - 1, reach + 2) * winding if winding else -np.unique(turns)
    rings = [np.column_stack([lon + 360 * (turns + lap), lat, *height]) for lap in laps]
    if winding:
        line = np.vstack([ring[:-1] for ring in rings])
        corners = line[[-1, 0]]
        corners[:, 1] = np.copysign(90.0, winding if left_side else swept * winding)
        rings = [np.vstack([line, corners])]
    copies = repaired(np.array([shapely.Polygon(ring) for ring in rings]))
    region = polygonal(shapely.union_all(shapely.intersection(copies, GLOBE)) if reach else copies[0])
    return GLOBE.difference(region) if left_side and not winding and swept > 0 else region


def true_edges(polygons: Geometries) -> Geometries:
    """The polygons' boundaries, without the cuts along 180° and the poles that only storage needs."""
    edges = shapely.boundary(polygons)
    west, south, east, north = shapely.bounds(polygons).T
    at_cut: Bools = (west <= -180) | (east >= 180) | (south <= -90) | (north >= 90)
    edges[at_cut] = shapely.intersection(edges[at_cut], GLOBE.buffer(-1e-7))
    return edges
