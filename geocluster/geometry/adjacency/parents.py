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
    if not len(parts := np.unique(pairs[1])):
        return np.zeros(len(shapes), dtype=bool)
    inner_points = shapely.STRtree(shapely.point_on_surface(shapes[parts]))
    holder, part = inner_points.query(shapes, predicate="contains")
    pairs = _parents_and_parts(np.array([holder, parts[part]]), areas, bounds)
    # Parts that overlap, as trade areas and stacked flats do, don't divide up the polygon that holds them.
    n_holders, n_pairs = np.bincount(parts[part], None, len(shapes)), -1
    while n_pairs != (n_pairs := pairs.shape[1]):
        is_tile = n_holders - np.bincount(pairs[1], None, len(shapes)) == 1
        pairs = _parents_and_parts(pairs, areas, bounds, is_tile)
    return np.bincount(pairs[0], minlength=len(shapes)) > 0


def _parents_and_parts(pairs: Ints, areas: Floats, bounds: Floats, is_tile: Bools | bool = True) -> Ints:
    """The pairs in which, going by areas and bounding boxes, the first could be the parent of the second."""
    pairs = pairs[:, (areas[pairs[1]] > 0) & (areas[pairs[1]] < _MOST_AREA * areas[pairs[0]])]
    outer, inner = bounds[pairs]
    common = np.minimum(outer[:, 2:], inner[:, 2:]) - np.maximum(outer[:, :2], inner[:, :2])
    pairs = pairs[:, (common >= _LEAST_INSIDE * (inner[:, 2:] - inner[:, :2])).all(axis=1)]
    parent, part, n_rows = *pairs, len(areas)
    n_parts, filled = np.bincount(parent, None, n_rows), np.bincount(parent, (areas * is_tile)[part], n_rows)
    # Buffers of one radius overlap heavily, but none is half the size of another.
    has_small_part = np.bincount(parent, areas[part] < 0.6 * areas[parent], n_rows) > 0
    n_tiles = np.bincount(parent, (areas * is_tile)[part] > 0, n_rows)
    covers_most = ((2 * filled > areas) & (n_tiles > 1)) | (2 * n_parts >= np.count_nonzero(areas > 0))
    return pairs[:, ((n_parts > 1) & has_small_part & covers_most)[parent]]
