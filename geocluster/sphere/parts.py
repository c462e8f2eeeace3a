"""Take geometries apart, and mend them."""

from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from geocluster.arrays import Bools, Floats, Ints
from geocluster.threads import chunks, map_threads

Geometries: TypeAlias = NDArray[Any]

_SHAPES_PER_TASK = 256


def single_parts(
    geometries: Geometries, dimension: int | None = None, *, copy: bool = True
) -> tuple[Geometries, Ints]:
    """The single points (0), lines (1) or polygons (2), however nested, and whose each is.

    Without `copy`, those that are single already are shared with the caller, so they mustn't be prepared.
    """
    if copy:
        parts, owner = shapely.get_parts(geometries, return_index=True)
    else:
        parts, owner = geometries, np.arange(len(geometries))
    while (is_nested := shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        counts = np.where(is_nested, shapely.get_num_geometries(parts), 1)
        inner = shapely.get_parts(parts[is_nested])
        parts, owner = np.repeat(parts, counts), np.repeat(owner, counts)
        parts[np.repeat(is_nested, counts)] = inner
    is_there = ~(shapely.is_missing(parts) | shapely.is_empty(parts))
    keep = is_there & (dimension is None or shapely.get_dimensions(parts) == dimension)
    return parts[keep], owner[keep]


def simple_lines(geometries: Geometries) -> tuple[Geometries, Ints]:
    """Every line and ring in the geometries, and whose each is."""
    lines, line_owner = single_parts(geometries, 1, copy=False)
    polygons, polygon_owner = single_parts(geometries, 2, copy=False)
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    return np.concatenate([lines, rings]), np.concatenate([line_owner, polygon_owner[polygon]])


def straight_edges(geometries: Geometries) -> tuple[Floats, Ints]:
    """The edges of every line and ring, in the shape (edges, 2 ends, 2), and whose each is."""
    lines, owner = simple_lines(geometries)
    xy, line = shapely.get_coordinates(lines, return_index=True)
    start = np.flatnonzero(np.diff(line) == 0)
    return xy.take(start[:, np.newaxis] + [0, 1], axis=0), owner[line[start]]


def with_edge_over(geometries: Geometries, extent: float, axes: slice = slice(2)) -> Ints:
    """The geometries in which some edge reaches further than `extent` along one of the `axes`."""
    bounds = shapely.bounds(geometries)
    large = np.flatnonzero(((bounds[:, 2:] - bounds[:, :2])[:, axes] > extent).any(axis=1))
    edges, owner = straight_edges(geometries[large])
    return large[np.unique(owner[(np.abs(edges[:, 1, axes] - edges[:, 0, axes]) > extent).any(axis=1)])]


def with_edges_up_to(geometries: Geometries, length: float) -> Geometries:
    """The geometries, with longer edges cut into straight pieces. The others aren't copied."""
    geometries, long = geometries.copy(), with_edge_over(geometries, length)
    geometries[long] = shapely.segmentize(geometries[long], length)
    return geometries


def polygonal(geometry: shapely.Geometry) -> shapely.Geometry:
    """The areas of a geometry, without the stray lines and points that an overlay leaves."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    parts = parts[shapely.area(parts) > 0]
    if len(parts) > 1:
        return shapely.multipolygons(parts)
    return parts[0] if len(parts) else shapely.Polygon()


def are_valid(geometries: Geometries) -> Bools:
    """Shapely's `is_valid`, on all the cores."""
    valid = np.empty(len(geometries), dtype=bool)
    map_threads(
        lambda some: shapely.is_valid(geometries[some], out=valid[some]), chunks(len(valid), _SHAPES_PER_TASK)
    )
    return valid


def repaired(geometries: Geometries) -> Geometries:
    """The geometries, with the invalid ones made valid."""
    broken = ~are_valid(geometries)
    geometries = geometries.copy()
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure")
    return geometries


def flattened(geometries: Geometries) -> Geometries:
    """The geometries with no heights or measures. Shapely would copy even those that have none."""
    is_flat = shapely.get_coordinate_dimension(geometries) <= 2
    return geometries if is_flat.all() else shapely.force_2d(geometries)
