"""Find where places join a network: at the nearest point along a segment."""

from typing import NamedTuple

import numpy as np
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.compiler import kernel
from geocluster.geometry.distance.earth_centred import to_points
from geocluster.geometry.neighbours.kdtree import build_tree
from geocluster.sphere.curves import geod_forward, geod_inverse
from geocluster.threads import chunks, map_threads

# A segment is about as near as the nearest if it is within twice the distance and this much more.
_DETOUR_M = 500.0
_AT_VERTEX_M = 1e-3


class Joins(NamedTuple):
    """For each place: its segment, its share of the way along that, and the walk there."""

    segments: Ints
    shares: Floats
    walk_m: Floats
    is_diverted: Bools  # The place passed over a nearer segment for a preferred one.


class SegmentIndex:
    """A tree of boxes around the segments' chords, in Earth-centred coordinates."""

    def __init__(self, lonlat: Floats, ends: Ints, geod: Geod) -> None:
        self._lonlat, self._ends, self._geod = lonlat, ends, geod
        self._axes = self._to_axes(lonlat)
        tree, self.order = build_tree((self._axes[ends[0]] + self._axes[ends[1]]) / 2)
        self._sorted_ends = np.ascontiguousarray(ends[:, self.order])
        for axis in range(3):
            values = self._axes[self._sorted_ends, axis]
            tree.lows[:, axis] = tree.fold(np.minimum, values.min(axis=0))
            tree.highs[:, axis] = tree.fold(np.maximum, values.max(axis=0))
        self._boxes = tree.lows, tree.highs, tree.starts, tree.stops, tree.skips

    def join(self, lonlat: Floats, usable: Bools, preferred: Bools, longest_m: float) -> Joins:
        """Join each place to its nearest `usable` segment, or to a `preferred` one if that is about as near.

        No place passes over its nearest segment for one that is more than `longest_m` away.
        """
        axes = self._to_axes(lonlat)
        segments, shares, chord_m = self._nearest(axes, usable, np.full(len(axes), np.inf))
        stray = np.flatnonzero(~preferred[segments])
        reach_m = np.minimum(2 * chord_m[stray] + _DETOUR_M, longest_m)
        others, other_shares, other_m = self._nearest(axes[stray], usable & preferred, reach_m)
        found = others >= 0
        segments[stray[found]], shares[stray[found]] = others[found], other_shares[found]
        is_diverted = np.zeros(len(axes), dtype=bool)
        is_diverted[stray] = found & (other_m > chord_m[stray] + _AT_VERTEX_M)

        starts, stops = self._lonlat[self._ends[:, segments]]
        azimuth, _, length_m = geod_inverse(self._geod, starts, stops)
        # A place at a junction can take any of its streets, whichever one it was found on.
        shares[shares * length_m < _AT_VERTEX_M] = 0
        shares[(1 - shares) * length_m < _AT_VERTEX_M] = 1
        feet = geod_forward(self._geod, starts, azimuth, shares * length_m)
        return Joins(segments, shares, geod_inverse(self._geod, lonlat, feet)[2], is_diverted)

    def _to_axes(self, lonlat: Floats) -> Floats:
        return np.ascontiguousarray(to_points(lonlat[:, 0], lonlat[:, 1], self._geod)[:3].T)

    def _nearest(self, axes: Floats, usable: Bools, reach_m: Floats) -> tuple[Ints, Floats, Floats]:
        """The nearest usable segment within reach (or -1), the share of the way along it, and how far."""
        found, shares, squares = np.full(len(axes), -1), np.zeros(len(axes)), reach_m**2
        segments = self._axes, self._sorted_ends, usable[self.order]

        def search(rows: slice) -> None:
            stack = np.empty(len(self._boxes[0]) + 1, dtype=np.intp)
            _search(*segments, *self._boxes, stack, axes[rows], found[rows], shares[rows], squares[rows])

        map_threads(search, chunks(len(axes)))
        return np.where(found >= 0, self.order[found], -1), shares, np.sqrt(squares)


@kernel
def _search(
    vertices: Floats,
    ends: Ints,
    usable: Bools,
    lows: Floats,
    highs: Floats,
    starts: Ints,
    stops: Ints,
    skips: Ints,
    stack: Ints,
    places: Floats,
    found: Ints,
    shares: Floats,
    squares: Floats,
) -> None:
    """For each place, find the nearest chord whose squared distance is below its value in `squares`."""
    for i in range(len(places)):
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node, gap = stack[depth], 0.0
            for axis in range(3):
                gap += max(lows[node, axis] - places[i, axis], places[i, axis] - highs[node, axis], 0.0) ** 2
            if gap >= squares[i]:
                continue
            if skips[node] > node + 1:
                # The child with the nearer centre is searched first, so that it rules out more of the other.
                first, second, lead = node + 1, skips[node + 1], 0.0
                for axis in range(3):
                    lead += (lows[first, axis] + highs[first, axis] - 2 * places[i, axis]) ** 2
                    lead -= (lows[second, axis] + highs[second, axis] - 2 * places[i, axis]) ** 2
                stack[depth], stack[depth + 1] = (second, first) if lead < 0 else (first, second)
                depth += 2
                continue
            for segment in range(starts[node], stops[node]):
                if not usable[segment]:
                    continue
                tail, head = ends[0, segment], ends[1, segment]
                along = span = square = 0.0
                for axis in range(3):
                    step = vertices[head, axis] - vertices[tail, axis]
                    along += step * (places[i, axis] - vertices[tail, axis])
                    span += step * step
                share = 0.0 if along <= 0 else min(along / span, 1.0)
                for axis in range(3):
                    step = vertices[head, axis] - vertices[tail, axis]
                    square += (places[i, axis] - vertices[tail, axis] - share * step) ** 2
                if square < squares[i]:
                    found[i], shares[i], squares[i] = segment, share, square
