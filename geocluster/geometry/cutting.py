"""Bring shapes into -180..180, cutting those that cross 180° and closing rings around a pole."""

import numpy as np
import shapely
from shapely.affinity import translate

from geocluster.arrays import Floats
from geocluster.geometry.crs import is_wgs84
from geocluster.geometry.features import Features
from geocluster.geometry.locations import single_parts
from geocluster.sphere.longitudes import wrap_longitudes

_ROUNDING_DEG = 1e-6


def shapes_on_world_map(features: Features) -> np.ndarray:
    """The shapes in WGS84, fit for a flat map. Those that were so already are left exactly as they are."""
    shapes = features.in_wgs84().shapes.copy()
    vertices, rows = shapely.get_coordinates(shapes, include_z=True, return_index=True)
    lon = vertices[:, 0]
    is_point = shapely.get_dimensions(shapes)[rows] == 0
    outside = np.abs(lon) > 180 + _ROUNDING_DEG
    if (outside & is_point).any():
        vertices[is_point, 0] = wrap_longitudes(lon[is_point])
        shapes = shapely.set_coordinates(shapes, vertices)
    crossing = rows[outside & ~is_point]
    if not is_wgs84(features.crs):
        parts, part_rows = single_parts(shapes)
        vertices, part = shapely.get_coordinates(parts, return_index=True)
        leap = np.abs(np.diff(vertices[:, 0]))
        crossing = np.append(crossing, part_rows[part[1:][(leap > 180) & (np.diff(part) == 0)]])
    for row in np.unique(crossing):
        shapes[row] = _cut(shapes[row])
    return shapes


def _cut(shape: shapely.Geometry) -> shapely.Geometry:
    pieces = []
    for part in single_parts(np.array([shape]))[0]:
        if isinstance(part, shapely.Polygon):
            shell, *holes = (shapely.union_all(_fold(_filled(ring))) for ring in shapely.get_rings(part))
            pieces.extend(shapely.get_parts(shell.difference(shapely.union_all(holes)) if holes else shell))
        elif isinstance(part, shapely.LineString):
            pieces.extend(_fold(shapely.LineString(_unwrapped(part))))
        else:
            pieces.extend(_fold(part))
    kinds = {piece.geom_type for piece in pieces}
    if len(kinds) != 1:
        return shapely.GeometryCollection(pieces) if pieces else shape
    if len(pieces) == 1 and pieces[0].geom_type == shape.geom_type:
        return pieces[0]
    return getattr(shapely, f"Multi{kinds.pop()}")(pieces)


def _unwrapped(path: shapely.Geometry) -> Floats:
    vertices = shapely.get_coordinates(path, include_z=path.has_z)
    turns = np.round(np.diff(vertices[:, 0], prepend=vertices[0, 0]) / 360)
    vertices[:, 0] -= 360 * np.cumsum(turns)
    return vertices


def _filled(ring: shapely.Geometry) -> shapely.Geometry:
    """The area inside a ring, on a map that runs on past 180°."""
    vertices = _unwrapped(ring)
    if abs(vertices[-1, 0] - vertices[0, 0]) > 180:
        corners = vertices[[-1, 0]]
        corners[:, 1] = np.copysign(90, vertices[:, 1].mean())
        vertices = np.vstack([vertices, corners])
    area = shapely.make_valid(shapely.Polygon(vertices), method="structure", keep_collapsed=False)
    # A world-wide box has no width once its edges from -180 to 180 are taken the short way.
    return shapely.make_valid(shapely.Polygon(ring)) if area.is_empty else area


def _fold(shape: shapely.Geometry) -> list[shapely.Geometry]:
    """Cut at every 180° and slide the pieces onto one map."""
    west, _, east, _ = shape.bounds
    pieces: list[shapely.Geometry] = []
    for turn in range(int((west + 180) // 360), int((east + 180) // 360) + 1):
        piece = translate(shape, -360 * turn).intersection(shapely.box(-180, -91, 180, 91))
        parts = single_parts(np.array([piece]))[0]
        pieces.extend(parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shape)])
    return pieces
