"""Polygons that cover others of their layer, as a town covers its tracts."""

import numpy as np
import shapely

from geocluster.arrays import Bools, Floats, Ints
from geocluster.sphere.parts import Geometries

_LEAST_INSIDE = 0.8  # A parent's outline is often generalised, so its parts may stick out a little.
_MOST_AREA = 0.999  # A part that is any larger, as a share of its parent, is a duplicate.


def covering_rows(shapes: Geometries) -> Bools:
    """Which polygons cover several others, that fill most of them or are most of the layer.

    >>> covering_rows(shapely.box([0, 1, 0], 0, [1, 2, 2], 1)).tolist()
    [False, False, True]
    """
    areas, bounds = shapely.area(shapes), shapely.bounds(shapes)
    # Bounding boxes alone clear nearly every polygon of a clean layer.
    pairs = _parents_and_parts(shapely.STRtree(shapes).query(shapes), areas, bounds)
    parents, parts = map(np.unique, pairs)
    inner_points = shapely.STRtree(shapely.point_on_surface(shapes[parts]))
    parent, part = inner_points.query(shapes[parents], predicate="contains")
    pairs = _parents_and_parts(np.array([parents[parent], parts[part]]), areas, bounds)
    return np.bincount(pairs[0], minlength=len(shapes)) > 0


def _parents_and_parts(pairs: Ints, areas: Floats, bounds: Floats) -> Ints:
    """The pairs in which, going by areas and bounding boxes, the first could be the parent of the second."""
    pairs = pairs[:, (areas[pairs[1]] > 0) & (areas[pairs[1]] < _MOST_AREA * areas[pairs[0]])]
    outer, inner = bounds[pairs]
    common = np.minimum(outer[:, 2:], inner[:, 2:]) - np.maximum(outer[:, :2], inner[:, :2])
    pairs = pairs[:, (common >= _LEAST_INSIDE * (inner[:, 2:] - inner[:, :2])).all(axis=1)]
    parent, part, n_rows = *pairs, len(areas)
    n_parts, filled = np.bincount(parent, None, n_rows), np.bincount(parent, areas[part], n_rows)
    # Buffers of one radius overlap heavily, but none is half the size of another.
    has_small_part = np.bincount(parent, areas[part] < 0.6 * areas[parent], n_rows) > 0
    covers_most = (2 * filled > areas) | (2 * n_parts >= np.count_nonzero(areas > 0))
    return pairs[:, ((n_parts > 1) & has_small_part & covers_most)[parent]]
