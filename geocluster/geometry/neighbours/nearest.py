"""The nearest centre by straight-line distance, with a flag on the calls too close for that to decide.

As in the filtering algorithm of Kanungo and others, points are taken in blocks, and a centre that is not the
nearest anywhere in a block's bounding box is dropped.
That makes the search quick for points in spatial order; any order gives the right answer.
"""

from typing import NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import exact_inner_kernel, inline_kernel, inner_kernel, vector_kernel
from geocluster.kernels.intrinsics import greater, lesser
from geocluster.threads import chunks, map_threads

_FEW_CENTERS = 128  # Up to this many, measuring every pair is quicker than loading SciPy's tree.
_NUMBER_MASK = _FEW_CENTERS - 1
_BLOCK = 64
_BLOCKS_PER_GROUP = 16


class ChordMargin(NamedTuple):
    """How far chords can mislead about the nearest centre. By default they never do.

    A centre at squared chord q may lose to any within q·(1 + growth·q), or to any at all if q > `limit`.
    """

    growth: float = 0.0
    limit: float = np.inf

    def reach(self, squares: Floats) -> Floats:
        """The squared chord within which a rival may be nearer."""
        return np.where(squares > self.limit, np.inf, squares * (1 + self.growth * squares))


def nearest_by_chord(points: Floats, centers: Floats, n_axes: int, chord_margin: ChordMargin) -> Ints:
    """Label each point, or give it -1 if chords can't decide. A tie goes to the first centre."""
    points, center_rows = np.ascontiguousarray(points), np.ascontiguousarray(centers[:n_axes].T)
    labels = np.empty(points.shape[1], dtype=np.int32)

    def label(chunk: slice) -> None:
        boxes = np.empty((_BLOCKS_PER_GROUP + 1, 2, n_axes))
        shortlists = np.arange(len(center_rows))[None].repeat(3, axis=0)
        scratch = np.empty((4, _BLOCK))
        _label(
            points, chunk.start, chunk.stop, center_rows, *chord_margin, boxes, shortlists, scratch, labels
        )

    map_threads(label, chunks(len(labels)))
    return labels


@inline_kernel
def _allowance(square: float, growth: float, limit: float) -> float:
    return np.inf if square > limit else growth * square * square


@exact_inner_kernel
def _shortlist(
    box: Floats, centers: Floats, candidates: Ints, n_candidates: int, growth: float, limit: float, kept: Ints
) -> int:
    """Copy to `kept` the candidates that might be nearest somewhere in `box`, and count them."""
    n_axes = centers.shape[1]
    best, least = candidates[0], np.inf
    for i in range(n_candidates):
        square = 0.0
        for axis in range(n_axes):
            square += (centers[candidates[i], axis] - 0.5 * (box[0, axis] + box[1, axis])) ** 2
        if square < least:
            best, least = candidates[i], square
    farthest = 0.0
    for axis in range(n_axes):
        farthest += max(centers[best, axis] - box[0, axis], box[1, axis] - centers[best, axis]) ** 2
    allowance = _allowance(farthest, growth, limit) + 1e-14 * farthest
    n_kept = 0
    for i in range(n_candidates):
        lead = 0.0  # This is how much nearer `best` is, in the corner that favours the candidate.
        for axis in range(n_axes):
            own, rival = centers[best, axis], centers[candidates[i], axis]
            at_low = (rival - own) * ((rival - box[0, axis]) + (own - box[0, axis]))
            at_high = (rival - own) * ((rival - box[1, axis]) + (own - box[1, axis]))
            lead += lesser(at_low, at_high)
        kept[n_kept] = candidates[i]
        n_kept += lead <= allowance
    return n_kept


@inner_kernel
def _compare(
    points: Floats,
    start: int,
    centers: Floats,
    candidates: Ints,
    growth: float,
    limit: float,
    scratch: Floats,
    labels: Ints,
) -> None:
    n = len(labels)
    square, least, second, winner = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(n):
        least[i] = second[i] = np.inf
        square[i] = winner[i] = 0.0
    for center in candidates:
        number = float(center)
        for axis in range(centers.shape[1]):
            row, position = points[axis, start : start + n], centers[center, axis]
            for i in range(n):
                square[i] += (row[i] - position) ** 2
        for i in range(n):
            found, best, runner_up = square[i], least[i], second[i]
            # An `if` here would compile to a slow masked store, so this uses arithmetic.
            winner[i] += (number - winner[i]) * (1.0 if found < best else 0.0)
            second[i] = lesser(greater(found, best), runner_up)
            least[i], square[i] = lesser(found, best), 0.0
    for i in range(n):
        labels[i] = -1 if second[i] < least[i] + _allowance(least[i], growth, limit) else np.int32(winner[i])


@vector_kernel
def _label(
    points: Floats,
    start: int,
    stop: int,
    centers: Floats,
    growth: float,
    limit: float,
    boxes: Floats,
    shortlists: Ints,
    scratch: Floats,
    labels: Ints,
) -> None:
    everyone, in_group, in_block, outer = shortlists[0], shortlists[1], shortlists[2], boxes[-1]
    for first in range(start, stop, _BLOCK * _BLOCKS_PER_GROUP):
        n_blocks = min(_BLOCKS_PER_GROUP, (stop - first + _BLOCK - 1) // _BLOCK)
        for axis in range(centers.shape[1]):
            outer[0, axis], outer[1, axis] = np.inf, -np.inf
            for block in range(n_blocks):
                begin = first + block * _BLOCK
                row = points[axis, begin : min(begin + _BLOCK, stop)]
                low = high = row[0]
                for i in range(len(row)):
                    low, high = lesser(low, row[i]), greater(high, row[i])
                boxes[block, 0, axis], boxes[block, 1, axis] = low, high
                outer[0, axis], outer[1, axis] = min(outer[0, axis], low), max(outer[1, axis], high)
        n_in_group = _shortlist(outer, centers, everyone, len(everyone), growth, limit, in_group)
        for block in range(n_blocks):
            begin = first + block * _BLOCK
            own = labels[begin : min(begin + _BLOCK, stop)]
            n_in_block = _shortlist(boxes[block], centers, in_group, n_in_group, growth, limit, in_block)
            if n_in_block > 1:
                _compare(points, begin, centers, in_block[:n_in_block], growth, limit, scratch, own)
            else:
                for i in range(len(own)):
                    own[i] = in_block[0]


def neighbouring_centers(rows: Floats, most: int) -> tuple[Floats, Ints]:
    """For each of the `rows`, the chords to up to `most` nearest rows, itself first, and their numbers."""
    count = min(most, len(rows))
    if len(rows) > _FEW_CENTERS:
        from scipy.spatial import KDTree

        return KDTree(rows).query(rows, range(1, count + 1))
    columns = np.ascontiguousarray(rows.T)
    squares = ((columns[:, :, None] - columns[:, None]) ** 2).sum(axis=0)
    # Putting a row's number in the last bits of its square lets a plain sort stand in for a slower argsort.
    numbers = np.sort(squares.view(np.int64) & ~_NUMBER_MASK | np.arange(len(rows)))[:, :count] & _NUMBER_MASK
    return np.sqrt(squares[np.arange(len(rows))[:, None], numbers]), numbers
