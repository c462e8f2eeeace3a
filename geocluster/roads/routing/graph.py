"""Roads as a graph of straight segments between numbered vertices."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import InputError
from geocluster.roads.routing.segment_index import SegmentIndex, earth_centred
from geocluster.sphere.curves import geod_forward, geod_inverse
from geocluster.sphere.parts import Geometries

WALKING_KMH = 5.0
# Up to this length, a segment's chord stays within 2 cm of its geodesic.
_LONGEST_SEGMENT_M, _MOST_ADDED_VERTICES = 1000.0, 1_000_000


@dataclass(frozen=True, eq=False)
class Graph:
    """Segment i joins the vertices `ends[:, i]`, which are rows of `lonlat`.

    `speeds[side, i]` is the speed from `ends[side, i]` to the other end, or 0 against a one-way street.
    """

    lonlat: Floats
    ends: Ints
    speeds: Floats
    length_m: Floats
    starts: Ints  # The point of the original lines from which each segment was drawn.
    geod: Geod

    @cached_property
    def index(self) -> SegmentIndex:
        """Finds the segments near a place."""
        return SegmentIndex(self.lonlat, self.ends, self.geod)

    def reversed(self) -> Self:
        """The graph with every direction turned round."""
        return replace(self, speeds=self.speeds[::-1])

    def points_along(self, segments: Ints, shares: Floats) -> Floats:
        """The (lon, lat) at each share, from 0 to 1, of the way along a segment."""
        tails, heads = self.lonlat[self.ends[:, segments]]
        azimuth, _, length_m = geod_inverse(self.geod, tails, heads)
        return geod_forward(self.geod, tails, azimuth, shares * length_m)

    def split(self, segments: Ints, shares: Floats) -> tuple[Self, Ints]:
        """Make a vertex at each share of the way along a segment, and return those vertices too."""
        vertices = self.ends[(shares == 1).astype(np.intp), segments]
        if not (inside := (shares > 0) & (shares < 1)).any():
            return self, vertices
        # Complex numbers sort by their real part first, so the cuts come in order along each segment.
        cuts, cut_of = np.unique(segments[inside] + 1j * shares[inside], return_inverse=True)
        cut, share, added = cuts.real.astype(np.intp), cuts.imag, len(self.lonlat) + np.arange(len(cuts))
        vertices[inside] = added[cut_of]
        is_first, is_last = np.diff(cut, prepend=-1) != 0, np.diff(cut, append=-1) != 0
        # A segment keeps the stretch up to its first cut, and each cut starts a new segment.
        graph = self.with_segments(
            np.array([added, np.where(is_last, self.ends[1, cut], added + 1)]),
            self.speeds[:, cut],
            self.length_m[cut] * (np.where(is_last, 1, np.roll(share, -1)) - share),
            self.starts[cut],
        )
        graph.ends[1, cut[is_first]] = added[is_first]
        graph.length_m[cut[is_first]] *= share[is_first]
        return replace(graph, lonlat=np.vstack([self.lonlat, self.points_along(cut, share)])), vertices

    def with_segments(self, ends: Ints, speeds: Floats, length_m: Floats, starts: Ints) -> Self:
        """A copy that has these segments too."""
        added = {"ends": ends, "speeds": speeds, "length_m": length_m, "starts": starts}
        joined: dict[str, Any] = {name: np.hstack([getattr(self, name), added[name]]) for name in added}
        return replace(self, **joined)


class Roads(NamedTuple):
    """What a file gives: a graph whose speeds are km/h, and lines in WGS84 degrees to draw it by."""

    graph: Graph
    lines: Geometries
    has_frontage: Bools  # Whether one can get onto each segment from beside it.
    credit: str | None = None


def build_graph(lonlat: Floats, keys: Ints, line: Ints, speeds: Floats, geod: Geod) -> tuple[Graph, Ints]:
    """The graph of some lines, and each point's vertex. Points that have the same key are one vertex.

    `lonlat`, `keys` and `line` describe each point, and `speeds` has a column for each line.
    """
    vertices, first_points = number_distinct(keys)
    if not len(starts := np.flatnonzero((np.diff(line) == 0) & (np.diff(vertices) != 0))):
        raise InputError("No line has any length and is open to travel.")
    # A street that is drawn once for each direction is merged, so that a row on it can set out either way.
    tails, heads = vertices[starts], vertices[starts + 1]
    segment, first = number_distinct(np.minimum(tails, heads) * len(keys) + np.maximum(tails, heads))
    is_turned, fastest = tails != tails[first][segment], np.zeros((2, len(first)))
    for side in (0, 1):
        np.maximum.at(fastest[side], segment, speeds[side ^ is_turned, line[starts]])
    lonlat, ends = lonlat.take(first_points, axis=0), np.array([tails[first], heads[first]])

    squares = sum((axis.take(ends[0]) - axis.take(ends[1])) ** 2 for axis in earth_centred(lonlat, geod))
    # A short geodesic is an arc of a circle, and so nearly straight that the exact radius doesn't matter.
    length_m = np.sqrt(squares) * (1 + squares / (24 * geod.a * geod.b))
    long = np.flatnonzero(length_m > _LONGEST_SEGMENT_M)
    length_m[long] = geod_inverse(geod, *lonlat[ends[:, long]])[2]
    longest_m = max(_LONGEST_SEGMENT_M, length_m.sum() / _MOST_ADDED_VERTICES)
    n_pieces = np.ceil(length_m / longest_m).astype(np.intp).clip(1)
    cut = np.repeat(np.arange(len(n_pieces)), n_pieces - 1)
    shares = (np.arange(len(cut)) - cut.searchsorted(cut) + 1) / n_pieces[cut]
    return Graph(lonlat, ends, fastest, length_m, starts[first], geod).split(cut, shares)[0], vertices


def number_distinct(keys: np.ndarray) -> tuple[Ints, Ints]:
    """Number the distinct `keys` in order of appearance, and find where each appears first."""
    numbers = pd.factorize(keys)[0]
    return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))
