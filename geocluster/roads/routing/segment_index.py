"""Find the segments near a place, and the nearest point along each."""

from typing import NamedTuple

import numpy as np
from pyproj import Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import option
from geocluster.geometry.distance.earth_centred import to_points
from geocluster.geometry.neighbours.kdtree import KdTree, build_tree
from geocluster.kernels.chords import squares_to_box
from geocluster.kernels.decorators import kernel
from geocluster.memory import require_memory
from geocluster.threads import chunks, map_threads

_AT_VERTEX_M = 1e-3
_ADVICE = f"Use fewer rows, or a shorter {option('snap')}."
_BYTES_PER_PAIR = 200  # Callers work out several more figures for each pair.


class Projections(NamedTuple):
    """Pairs of a place and a segment, with how far along the segment its nearest point is, and how near."""

    places: Ints
    segments: Ints
    shares: Floats
    distance_m: Floats


def earth_centred(lonlat: Floats, geod: Geod) -> Floats:
    """The x, y and z of rows of (lon, lat), in metres. Lines are then unbroken at 180° and the poles."""
    return to_points(lonlat[:, 0], lonlat[:, 1], geod)[:3]


class SegmentIndex:
    """A hierarchy of bounding boxes around the segments' chords, in Earth-centred coordinates."""

    def __init__(self, lonlat: Floats, ends: Ints, geod: Geod) -> None:
        self._geod, axes = geod, earth_centred(lonlat, geod)
        tree, self._order = build_tree((axes.take(ends[0], axis=1) + axes.take(ends[1], axis=1)).T / 2)
        ends = ends.take(self._order, axis=1)
        for axis in range(3):
            values = axes[axis].take(ends)
            tree.lows[:, axis] = tree.fold(np.minimum, values.min(axis=0))
            tree.highs[:, axis] = tree.fold(np.maximum, values.max(axis=0))
        self._tree, self._ends = tree._replace(axes=axes.T.copy()), ends

    def find(self, lonlat: Floats, reach_m: Floats, usable: Bools, *, lists_all: bool = False) -> Projections:
        """The nearest `usable` segment in each place's reach, or with `lists_all` every one in reach."""
        places, usable = earth_centred(lonlat, self._geod).T.copy(), usable[self._order]

        def search(rows: slice) -> Projections:
            room, count = -1, (4 if lists_all else 1) * len(places[rows])
            stack = np.empty(len(self._tree.skips) + 1, dtype=np.intp)
            query = places[rows], reach_m[rows], usable, lists_all
            while count > room:
                room, pairs, figures = count, np.empty((2, count), dtype=np.intp), np.empty((2, count))
                count = _search(self._tree, self._ends, query, stack, pairs, figures)
                require_memory(_BYTES_PER_PAIR * count * len(batches), "Joining to the lines", _ADVICE)
            found, segments = pairs[:, :count]
            return Projections(rows.start + found, self._order[segments], *figures[:, :count])

        batches = chunks(len(places)) or [slice(0, 0)]
        return Projections(*map(np.concatenate, zip(*map_threads(search, batches), strict=True)))


@kernel
def _search(tree: KdTree, ends: Ints, query: tuple, stack: Ints, pairs: Ints, figures: Floats) -> int:
    """Search depth first, by branch and bound. Count the pairs, and list as many as there is room for."""
    (vertices, lows, highs, starts, stops, skips), (places, reach_m, usable, lists_all) = tree, query
    count = 0
    for i in range(len(places)):
        stack[0], depth, bound, first_slot = 0, 1, reach_m[i] ** 2, count
        while depth:
            depth -= 1
            node = stack[depth]
            if squares_to_box(places, i, lows, highs, node)[0] >= bound:
                continue
            if skips[node] > node + 1:
                # The nearer child is searched first, so that it rules out more of the other.
                first, second = node + 1, skips[node + 1]
                to_first = squares_to_box(places, i, lows, highs, first)[0]
                is_nearer = to_first < squares_to_box(places, i, lows, highs, second)[0]
                stack[depth], stack[depth + 1] = (second, first) if is_nearer else (first, second)
                depth += 2
                continue
            for segment in range(starts[node], stops[node]):
                tail, head = ends[0, segment], ends[1, segment]
                along = span = square = 0.0
                for axis in range(3):
                    step = vertices[head, axis] - vertices[tail, axis]
                    along += step * (places[i, axis] - vertices[tail, axis])
                    span += step * step
                # A place at a junction can take any of its streets, whichever one it was found on.
                margin = _AT_VERTEX_M * np.sqrt(span)
                share = 0.0 if along <= margin else 1.0 if along >= span - margin else along / span
                for axis in range(3):
                    step = vertices[head, axis] - vertices[tail, axis]
                    square += (places[i, axis] - vertices[tail, axis] - share * step) ** 2
                if square < bound and usable[segment]:
                    if not lists_all:  # A nearer segment replaces the last, and tightens the bound.
                        count, bound = first_slot, square
                    slot = min(count, pairs.shape[1] - 1)
                    pairs[0, slot], pairs[1, slot] = i, segment
                    figures[0, slot], figures[1, slot] = share, np.sqrt(square)
                    count += 1
    return count
