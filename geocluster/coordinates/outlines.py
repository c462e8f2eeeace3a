"""A layer's lines and rings, with vertices so close that straight lines through the Earth follow them."""

import numpy as np
import shapely

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.crs import to_lonlat
from geocluster.coordinates.features import Features
from geocluster.coordinates.locations import HALF_THE_WORLD_M
from geocluster.coordinates.world_map import densified, shapes_on_world_map
from geocluster.memory import require_memory
from geocluster.sphere.curves import METRES_PER_DEGREE
from geocluster.sphere.edges import subdivided
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import single_parts
from geocluster.threads import chunks, map_threads

_BYTES_PER_VERTEX = 150


def in_one_plane(*layers: Features) -> Features:
    """The layers' features together, in a plane where each edge is straight and each polygon is as drawn."""
    first = layers[0]
    if any(each.crs != first.crs or not _is_as_drawn(each) for each in layers):
        return Features(
            None, shapes=np.concatenate([shapes_on_world_map(densified(each)) for each in layers])
        )
    return (
        Features(first.crs, shapes=np.concatenate([each.shapes for each in layers])) if layers[1:] else first
    )


def _is_as_drawn(features: Features) -> bool:
    """Whether the layer's own plane will do, as it does unless an edge is curved or jumps across the map."""
    crs, paths = features.crs, features.paths
    if features.spherical_edges or (crs is not None and crs.is_geocentric):
        return False
    is_in_range = (crs is not None and crs.is_projected) or np.abs(paths.xy[:, 0]).max() <= 180
    return bool(is_in_range and paths.widths.max() * _unit_m(features) <= HALF_THE_WORLD_M)


def _unit_m(features: Features) -> float:
    crs = features.crs
    return crs.axis_info[0].unit_conversion_factor if crs and crs.is_projected else METRES_PER_DEGREE


def outline_vertices(flat: Features, tolerance_m: float) -> tuple[Floats, Floats, Ints]:
    """Longitudes, latitudes and the path of each. No chord between them strays by more than `tolerance_m`."""
    xy, path = flat.paths.xy, np.arange(len(flat.paths.rows)).repeat(flat.paths.lengths)
    lon, lat = to_lonlat(xy[:, 0], xy[:, 1], flat.crs)
    lengths_m = np.hypot(*np.diff(xy, axis=0).T) * _unit_m(flat) * (np.diff(path) == 0)
    # An edge turns as the Earth curves and as the meridians converge. Its chord strays by length × turn / 8.
    turns = np.radians(lengths_m / METRES_PER_DEGREE + 2 * np.abs(wrap_longitudes(np.diff(lon))))
    if not ((pieces := np.sqrt(lengths_m * turns / (8 * tolerance_m))) > 1).any():
        return lon, lat, path
    require_memory(_BYTES_PER_VERTEX * pieces.sum(), "Following the edges", "Use fewer shapes.")
    xy, path = subdivided(xy, path, pieces)
    return *to_lonlat(xy[:, 0], xy[:, 1], flat.crs), path


def enclosed_pairs(flat: Features) -> Ints:
    """Pairs of rows, a column each, where a polygon of the first holds a vertex of a part of the second.

    Two shapes whose edges don't cross meet just if they are such a pair.
    """
    paths = flat.paths
    polygons, owners = single_parts(flat.shapes, 2, copy=False)
    tree = shapely.STRtree(shapely.points(paths.xy[paths.starts[:-1]]))

    def holding(some: slice) -> Ints:
        outer, inner = tree.query(polygons[some], "intersects")
        return np.array([owners[some][outer], paths.rows[inner]])

    return np.hstack(map_threads(holding, chunks(len(polygons)) or [slice(None)]))
