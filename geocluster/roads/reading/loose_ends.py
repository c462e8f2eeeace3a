"""Join the loose ends of a layer's lines to the lines that they touch or nearly touch."""

from typing import NamedTuple

import numpy as np
from pyproj import CRS
from scipy import sparse

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.crs import to_lonlat
from geocluster.errors import name_rows, option
from geocluster.notices import notice
from geocluster.roads.reading.levels import Levels
from geocluster.roads.routing.graph import Graph
from geocluster.sphere.curves import geod_inverse

_NEAR_MISS_M = 10.0
_ON_LINE_M = 0.1  # Rounding degrees to six decimals moves a point by less than this.


class Linework(NamedTuple):
    """The points of a layer's lines, one line after another, as they were drawn in the layer's own CRS."""

    xy: Floats
    crs: CRS | None
    line: Ints
    rows: Ints
    vertices: Ints
    levels: Levels | None


def join_loose_ends(graph: Graph, drawn: Linework, snap_m: float) -> Graph:
    """Add a link from each loose end to the nearest point of every line within `snap_m` on its level."""
    tips = np.flatnonzero(np.diff(drawn.line, prepend=-1) | np.diff(drawn.line, append=-1))
    degrees = np.bincount(graph.ends.ravel(), minlength=len(graph.lonlat))
    tips = np.sort(tips[np.unique(drawn.vertices[tips], return_index=True)[1]])
    tips = tips[degrees[drawn.vertices[tips]] > 0]
    # Several side streets may end together on a road that has no vertex there, but they must be right on it.
    limits_m = np.where(degrees == 1, snap_m, min(snap_m, _ON_LINE_M))
    reach_m = np.where(degrees[drawn.vertices[tips]] == 1, max(snap_m, _NEAR_MISS_M), 1.0)
    anywhere = np.ones(len(graph.starts), dtype=bool)
    near = graph.index.find(graph.lonlat[drawn.vertices[tips]], reach_m, anywhere, lists_all=True)
    is_other = (graph.ends[:, near.segments] != drawn.vertices[tips[near.places]]).all(axis=0)
    places, segments, shares, gap_m = (column[is_other] for column in near)
    points, starts = tips[places], graph.starts[segments]
    vertices = drawn.vertices[points]

    # A long line that is straight in the layer's CRS strays from the geodesic, and an end may lie on either.
    origins, steps = drawn.xy[starts], drawn.xy[starts + 1] - drawn.xy[starts]
    along = (((drawn.xy[points] - origins) * steps).sum(axis=1) / (steps**2).sum(axis=1).clip(1e-30)).clip(
        0, 1
    )
    crosses_180 = np.ptp(graph.lonlat[drawn.vertices[[starts, starts + 1]], 0], axis=0) > 180
    beside = np.flatnonzero((along > 0) & (along < 1) & ~crosses_180)
    x, y = (origins + along[:, None] * steps)[beside].T
    feet = np.column_stack(to_lonlat(x, y, drawn.crs))
    gap_m[beside] = np.fmin(gap_m[beside], geod_inverse(graph.geod, graph.lonlat[vertices[beside]], feet)[2])
    if drawn.levels is not None:
        level = drawn.levels.values
        rise = level[points] - level[starts] - (level[starts + 1] - level[starts]) * along
        # With one level for a whole line, a bridge's end still lands, and so does an end that faces another.
        lands = (rise == 1) | (degrees[graph.ends[:, segments]] * (shares == [[0], [1]]) == 1).any(axis=0)
        gap_m[(np.abs(rise) >= 1) & ~(drawn.levels.is_per_line & lands & (degrees[vertices] == 1))] = np.inf

    # Each end keeps its nearest segment of each line.
    order = np.lexsort((near.distance_m[is_other], gap_m))
    nearest = order[np.unique((points * len(drawn.xy) + drawn.line[starts])[order], return_index=True)[1]]
    loose = nearest[(degrees[vertices[nearest]] == 1) & (gap_m[nearest] < _NEAR_MISS_M)]
    _report_misses(drawn, points[loose], starts[loose], gap_m[loose], snap_m)
    if not len(joined := nearest[gap_m[nearest] < limits_m[vertices[nearest]]]):
        return graph
    graph, junctions = graph.split(segments[joined], shares[joined])
    speeds = np.tile(graph.speeds[:, segments[joined]].max(axis=0), (2, 1))
    return graph.with_segments(np.array([vertices[joined], junctions]), speeds, gap_m[joined], starts[joined])


def _report_misses(drawn: Linework, points: Ints, starts: Ints, gap_m: Floats, snap_m: float) -> None:
    """Count the ends that join nothing, but stop just short of a line that their own doesn't meet."""
    if (gap_m < snap_m).all():
        return
    on_line = sparse.csr_array((np.ones(len(drawn.line)), (drawn.line, drawn.vertices)))
    is_apart = on_line[drawn.line[points]].multiply(on_line[drawn.line[starts]]).sum(axis=1) == 0
    if (is_miss := is_apart & ~np.isin(points, points[is_apart & (gap_m < snap_m)])).any():
        count = len(np.unique(drawn.vertices[points[is_miss]]))
        notice(
            f"The network has {count:,} loose end{'s' * (count > 1)} within {_NEAR_MISS_M:g} m of another "
            f"line but not joined to it, in {name_rows(np.unique(drawn.rows[points[is_miss]]))}. The least "
            f"gap is {gap_m[is_miss].min():.2g} m. To join more, raise {option('snap')} from {snap_m:g} m."
        )
