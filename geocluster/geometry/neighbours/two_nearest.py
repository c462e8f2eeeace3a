"""The two nearest centres in a space of many axes, of which the first three may be curved.

Points are taken in blocks, and centres in order of their distance from a block's bounding box, until the
rest are too far. That is quick for points in spatial order; any order gives the right answer.
"""

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import as_index, inner_kernel, vector_kernel
from geocluster.kernels.intrinsics import greater, lesser, with_last_bits
from geocluster.threads import chunks, map_threads

_BLOCK = 256


def two_nearest(points: Floats, centers: Floats, inverse_semi_axes: Floats) -> tuple[Ints, Floats]:
    """Return each point's nearest centre and runner-up, and their squared distances, in two rows each.

    The curved axes are measured along the flattest circle of their surface, so a distance is never
    overstated. The last bits of each square carry its centre's number, so where two squares differ only in
    those bits, the first centre wins. With one centre, the runner-up is infinitely far.
    """
    curved = inverse_semi_axes[inverse_semi_axes > 0]
    curvature = float(curved.min() ** 2 / curved.max()) ** 2 if len(curved) else 0.0
    axes, center_axes = (np.ascontiguousarray(each[: len(inverse_semi_axes)]) for each in (points, centers))
    labels, squares = np.empty((2, axes.shape[1]), dtype=np.int32), np.empty((2, axes.shape[1]))
    mask = 2 ** centers.shape[1].bit_length() - 1

    def rank(chunk: slice) -> None:
        scratch = np.empty((3, _BLOCK)), np.empty(centers.shape[1]), np.empty(centers.shape[1], np.int64)
        _rank(axes, chunk.start, chunk.stop, center_axes, curvature, mask, *scratch, labels, squares)

    map_threads(rank, chunks(axes.shape[1]))
    return labels, squares


@inner_kernel
def _offer(
    axes: Floats,
    start: int,
    n: int,
    center: Floats,
    number: int,
    mask: int,
    curvature: float,
    work: Floats,
) -> float:
    """Offer one centre to the `n` points from `start`. Return a bound on the squares to their runners-up."""
    square, least, second = work[0], work[1], work[2]
    # Taking three axes at a time spares two thirds of the loads and stores of `square`.
    last = len(center) - 1
    for axis in range(0, len(center), 3):
        a, b, c = axis, min(axis + 1, last), min(axis + 2, last)
        x, y, z = axes[a, start : start + n], axes[b, start : start + n], axes[c, start : start + n]
        at_x, at_y, at_z, has_y, has_z = center[a], center[b], center[c], 1.0 * (b > a), 1.0 * (c > b)
        if axis == 0:
            for i in range(n):
                chord = (x[i] - at_x) ** 2 + has_y * (y[i] - at_y) ** 2 + has_z * (z[i] - at_z) ** 2
                t = chord * curvature  # Every term of this series for the squared arc is positive.
                square[i] = chord * (1 + t * (1 / 12 + t * (1 / 90 + t * (1 / 560 + t * (1 / 3150)))))
        else:
            for i in range(n):
                square[i] += (x[i] - at_x) ** 2 + has_y * (y[i] - at_y) ** 2 + has_z * (z[i] - at_z) ** 2
    reach = 0.0
    for i in range(n):
        found = with_last_bits(square[i], mask, number)
        second[i] = lesser(greater(found, least[i]), second[i])
        least[i] = lesser(found, least[i])
        reach = greater(reach, second[i])
    return reach


@vector_kernel
def _rank(
    axes: Floats,
    first: int,
    stop: int,
    centers: Floats,
    curvature: float,
    mask: int,
    work: Floats,
    gaps: Floats,
    waiting: Ints,
    labels: Ints,
    squares: Floats,
) -> None:
    for start in range(first, stop, _BLOCK):
        n, n_waiting = min(_BLOCK, stop - start), len(gaps)
        for i in range(n):
            work[1, i] = work[2, i] = np.inf
        for center in range(n_waiting):
            gaps[center], waiting[center] = 0.0, center
        for axis in range(len(axes)):
            row, positions = axes[axis, start : start + n], centers[axis]
            low = high = row[0]
            for i in range(n):
                low, high = lesser(low, row[i]), greater(high, row[i])
            for center in range(n_waiting):
                gaps[center] += greater(greater(low - positions[center], positions[center] - high), 0.0) ** 2
        reach, offered = np.inf, -1
        while n_waiting:
            n_kept, closest, least = 0, -1, np.inf
            for slot in range(n_waiting):
                center = waiting[slot]
                if center != offered and gaps[center] <= reach:
                    waiting[n_kept] = center
                    n_kept += 1
                    if gaps[center] <= least:
                        closest, least = center, gaps[center]
            n_waiting, offered = n_kept, closest
            if n_waiting:
                reach = _offer(axes, start, n, centers[:, offered], as_index(offered), mask, curvature, work)
        for rank in range(2):
            found, own_squares, own_labels = work[1 + rank], squares[rank, start:], labels[rank, start:]
            for i in range(n):
                own_squares[i] = with_last_bits(found[i], mask, 0)
                own_labels[i] = np.float64(found[i]).view(np.int64) & mask
