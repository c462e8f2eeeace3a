"""Arcs of the great circles that lie halfway between pairs of places."""

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.sphere.curves import SPAN_DEG, Locate, Slack, between, follow, runs
from geocluster.sphere.parts import Geometries
from geocluster.sphere.seams import split_lines
from geocluster.sphere.vectors import normalized, tangent_axes

_STEP_RAD = np.radians(SPAN_DEG)


class Bisectors:
    """The sphere's bisector of each pair of unit vectors.

    A place on one is named by its angle from the pair's middle, which grows with `left` on the left.
    """

    def __init__(self, left: Floats, right: Floats) -> None:
        step, mean = right - left, (left + right) / 2
        # Rounding tilts a short step out of the tangent plane, which would move its bisector sideways.
        self.across = normalized(step - mean * (step * mean).sum(axis=1, keepdims=True))
        # Antipodes have no single midpoint, so the small term picks one.
        self._onward = normalized(np.cross(mean + 1e-9 * tangent_axes(self.across)[0], self.across))
        self._middle = np.cross(self.across, self._onward)

    def between(self, start: Floats, end: Floats) -> tuple[Floats, Floats]:
        """The angles at which each arc begins and ends, given a vector for each of its ends."""
        first, last = (
            np.arctan2((at * self._onward).sum(axis=1), (at * self._middle).sum(axis=1))
            for at in (start, end)
        )
        # Rounding can put the two ends of an arc of no length in the wrong order.
        return first, first + (last - first + 0.5) % (2 * np.pi) - 0.5

    def vectors(self, pair: Ints, angle: Floats) -> Floats:
        """The places at these angles along these pairs' bisectors."""
        return np.cos(angle)[:, None] * self._middle[pair] + np.sin(angle)[:, None] * self._onward[pair]


def trace_arcs(
    first: Floats, last: Floats, locate: Locate, slack: Slack, on_ground: bool = False
) -> tuple[Geometries, Ints]:
    """Lines in degrees, cut at 180°, from the angles `first` to `last`; and the arc of each line.

    `locate(arc, angle)` gives rows of (lon, lat), and the last two arguments are as for `follow`.
    """
    if not len(first):
        return np.empty(0, dtype=object), np.empty(0, dtype=np.intp)
    # All arcs are divided at the same angles, so that those which run side by side don't cross.
    lowest = np.floor(first / _STEP_RAD)
    counts = (np.ceil(last / _STEP_RAD) - lowest).astype(np.intp).clip(1)
    arc, rank = runs(counts)
    low = np.where(rank == 0, first[arc], (lowest[arc] + rank) * _STEP_RAD)
    high = np.where(rank == counts[arc] - 1, last[arc], (lowest[arc] + rank + 1) * _STEP_RAD)
    lonlat, piece = follow(
        lambda piece, share: locate(arc[piece], between(low[piece], high[piece], share)),
        np.zeros(len(arc)),
        lambda piece, lonlat: slack(arc[piece], lonlat),
        on_ground,
    )
    is_repeat = (np.diff(piece, prepend=-1) > 0) & (rank[piece] > 0)
    return split_lines(lonlat[~is_repeat], arc[piece[~is_repeat]])
