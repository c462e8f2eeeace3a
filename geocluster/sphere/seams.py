"""Lines and polygons in longitude and latitude, where the Earth is cut open along 180° and at the poles."""

from typing import Any, TypeAlias

import numpy as np
import shapely
import shapely.affinity
from numpy.typing import NDArray

from geocluster.arrays import Bools, Floats, Ints

Geometries: TypeAlias = NDArray[Any]

GLOBE = shapely.box(-180, -90, 180, 90)


def polygonal(geometry: shapely.Geometry) -> shapely.Geometry:
    """The areas of a geometry, without the stray lines and points that an overlay leaves."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    parts = parts[shapely.area(parts) > 0]
    if len(parts) > 1:
        return shapely.multipolygons(parts)
    return parts[0] if len(parts) else shapely.Polygon()


def repaired(geometries: Geometries) -> Geometries:
    """The geometries, with the invalid ones made valid."""
    broken = ~shapely.is_valid(geometries)
    geometries = geometries.copy()
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure")
    return geometries


def split_lines(lonlat: Floats, line: Ints) -> tuple[Geometries, Ints]:
    """Join each `line`'s vertices the short way round, cut at 180°. Return the pieces and their lines."""
    before = np.flatnonzero((np.abs(np.diff(lonlat[:, 0])) > 180) & (np.diff(line) == 0))
    start, end = lonlat[before], lonlat[before + 1]
    edge_lon = np.copysign(180.0, start[:, 0])
    run = end[:, 0] + 2 * edge_lon - start[:, 0]
    share = np.divide(edge_lon - start[:, 0], run, out=np.zeros(len(run)), where=run != 0)
    edge_lat = start[:, 1] + share * (end[:, 1] - start[:, 1])
    at = np.repeat(before + 1, 2)
    crossings = np.column_stack([edge_lon, edge_lat, -edge_lon, edge_lat]).reshape(-1, 2)
    opens_piece = np.insert(np.diff(line, prepend=-1) != 0, at, np.tile([False, True], len(before)))
    pieces = shapely.linestrings(np.insert(lonlat, at, crossings, axis=0), indices=opens_piece.cumsum() - 1)
    return pieces, np.insert(line, at, line[at])[opens_piece]


def fill_ring(lonlat: Floats, *, left_side: bool = False) -> shapely.Geometry:
    """The smaller region that a closed ring bounds, or the one on its left. Edges go the short way round."""
    lon, lat = lonlat.T
    turns = np.concatenate([[0], -np.round(np.diff(lon) / 360).cumsum()])
    winding = int(turns[-1])
    # Twice the ring's area on a cylinder: positive if it runs clockwise, or eastward north of the equator.
    swept = np.diff(lon + 360 * turns) @ (np.sin(np.radians(lat[1:])) + np.sin(np.radians(lat[:-1])))
    reach = int(np.abs(turns).max())
    if winding:
        pole_lat = np.copysign(90.0, winding if left_side else swept * winding)
        laps = range(-reach - 1, reach + 2)
        line = np.vstack([np.column_stack([lon + 360 * (turns + lap * winding), lat])[:-1] for lap in laps])
        rings = [np.vstack([line, [line[-1, 0], pole_lat], [line[0, 0], pole_lat]])]
    else:
        rings = [np.column_stack([lon + 360 * (turns + lap), lat]) for lap in range(-reach, reach + 1)]
    copies = repaired(np.array([shapely.Polygon(ring) for ring in rings]))
    region = polygonal(shapely.union_all(shapely.intersection(copies, GLOBE)) if reach else copies[0])
    return GLOBE.difference(region) if left_side and not winding and swept > 0 else region


def onto_globe(geometries: Geometries, *, short_way: bool) -> Geometries:
    """Valid geometries within -180..180. With `short_way`, an edge from 179 to -179 crosses 180°."""
    geometries = shapely.force_2d(geometries)
    if short_way:
        west, _, east, _ = shapely.bounds(geometries).T
        for index in np.flatnonzero(east - west > 180):
            geometries[index] = _mend_jumps(geometries[index])
    geometries = repaired(geometries)
    west, _, east, _ = shapely.bounds(geometries).T
    for index in np.flatnonzero((west < -180) | (east > 180)):
        copies = [shapely.affinity.translate(geometries[index], shift) for shift in (-360, 0, 360)]
        geometries[index] = shapely.union_all(shapely.intersection(copies, GLOBE))
    return geometries


def _jumps(line: shapely.Geometry) -> bool:
    # An edge that runs from one side of the map to the other, or along a pole, is meant as drawn.
    lon, lat = shapely.get_coordinates(line).T
    step = np.abs(np.diff(lon))
    return bool(((step > 180) & (step < 360 - 1e-6) & (np.abs(lat[1:]) < 90)).any())


def _mend_jumps(geometry: shapely.Geometry) -> shapely.Geometry:
    parts = shapely.get_parts(shapely.get_parts(geometry))
    mended = parts.copy()
    for index, part in enumerate(parts):
        if isinstance(part, shapely.Polygon) and _jumps(part.exterior):
            shell, *holes = (fill_ring(shapely.get_coordinates(ring)) for ring in shapely.get_rings(part))
            mended[index] = shell.difference(shapely.union_all(holes))
        elif isinstance(part, shapely.LineString) and _jumps(part):
            lonlat = shapely.get_coordinates(part)
            mended[index] = shapely.multilinestrings(split_lines(lonlat, np.zeros(len(lonlat), int))[0])
    return geometry if (mended == parts).all() else shapely.union_all(repaired(mended))


def true_edges(polygons: Geometries) -> Geometries:
    """The polygons' boundaries, without the cuts along 180° and the poles that only storage needs."""
    edges = shapely.boundary(polygons)
    west, south, east, north = shapely.bounds(polygons).T
    at_cut: Bools = (west <= -180) | (east >= 180) | (south <= -90) | (north >= 90)
    edges[at_cut] = shapely.intersection(edges[at_cut], GLOBE.buffer(-1e-7))
    return edges
