"""Which rows are neighbours for DBSCAN: by their places, their edges, a network or a table, and in time."""

from typing import TYPE_CHECKING

import numpy as np

from geocluster.algorithms.sample import Sample
from geocluster.errors import option
from geocluster.geometry.neighbours.balls import Balls
from geocluster.geometry.units import read_duration
from geocluster.methods.density import DbscanMethod
from geocluster.notices import notice

if TYPE_CHECKING:
    from geocluster.geometry.neighbours.listed import ListedNeighbours

_SAMPLED_SHAPES = 500
_SHARE_OF_LARGE_SHAPES = 0.1


def find_neighbours(method: DbscanMethod, sample: Sample, eps: float) -> "Balls | ListedNeighbours":
    """The rows within `eps` of each, and within `eps_time` if they have times."""
    space, times = sample.space, sample.rows.times
    window = 0 if times is None else read_duration(method.eps_time, "eps_time", times.steps_per_unit)
    if not (space.tabulated or sample.neighbours is not None or has_edges(method, sample)):
        return Balls(space, sample.points, eps, None if times is None else times.values, window)
    from geocluster.geometry.neighbours.listed import ListedNeighbours  # It loads scipy.sparse.

    if sample.neighbours is not None:
        near = ListedNeighbours.within(sample.neighbours[1], eps, sample.neighbours[0])
    elif sample.rows.outlines is not None:
        from geocluster.geometry.neighbours.between_shapes import shapes_within

        near = ListedNeighbours.within(shapes_within(space, [sample.rows.outlines], eps, settled=eps), eps)
    else:
        near = ListedNeighbours.within(sample.table, eps)
    return near if times is None else near.in_time(times.values, window)


def has_edges(method: DbscanMethod, sample: Sample) -> bool:
    """Whether distances are between edges. Those of points are the distances between their centres."""
    return method.between == "edges" and sample.rows.outlines is not None


def notice_large_shapes(method: DbscanMethod, sample: Sample, eps: float) -> None:
    """Say so if many shapes reach so far that two could touch and not be neighbours."""
    features, space = sample.rows.outlines, sample.space
    if features is None or method.between is not None or sample.neighbours is not None:
        return
    rows = np.arange(0, len(sample.weights), 1 + len(sample.weights) // _SAMPLED_SHAPES)
    paths = (features.take(rows).in_wgs84() if space.geographic else features.take(rows)).paths
    lengths = space.distances(space.embed(*paths.xy.T), sample.points[:, rows[paths.vertex_rows]])
    if len(np.unique(paths.vertex_rows[lengths > eps / 2])) >= _SHARE_OF_LARGE_SHAPES * len(rows):
        notice(
            "Shapes are measured between their centres, and many are wider than "
            f"{option('eps')}, so two that touch may not be neighbours. Set {option('between')} to 'edges' "
            "to measure the gaps, or to 'centers' to keep this."
        )
