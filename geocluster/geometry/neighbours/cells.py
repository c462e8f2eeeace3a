"""An adaptive summary of the points: the leaves of a k-d tree, each a run of consecutive points.

Cuts depend only on where the weight lies, so row order and repeated rows don't change the cells.
`kdtree` builds a whole tree with its inner nodes, for searches. This one splits only where it is asked to,
which on 500,000 points gives a summary of 3,000 cells in half the time of a whole tree.
"""

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import inner_kernel, kernel, vector_kernel
from geocluster.kernels.intrinsics import greater, lesser
from geocluster.threads import CHUNK_ROWS, map_threads

# These are the columns of the table of cells. The mean's axes follow them.
_START, _STOP, _WEIGHT, _SCATTER, _RADIUS, _CUT_AXIS, _CUT, _MEAN = range(8)
_SWAP_BLOCK = 512


class Cells:
    """Sorts `points` and their positive `weights` in place, by cell. `order` gives each one's old row."""

    def __init__(self, points: Floats, weights: Floats, n_axes: int) -> None:
        self.points, self.point_weights, self.n_axes = points, weights, n_axes
        self.order = np.arange(len(weights), dtype=np.int32)
        self._table = np.zeros((1, _MEAN + n_axes))
        _describe(points, weights, 0, len(weights), self._table[0])

    def __len__(self) -> int:
        return len(self._table)

    @property
    def weights(self) -> Floats:
        return self._table[:, _WEIGHT].copy()

    @property
    def means(self) -> Floats:
        """Weighted means of the Cartesian axes, a column each."""
        return self._table[:, _MEAN:].T.copy()

    @property
    def scatter(self) -> Floats:
        """Each cell's Σ w·|point − mean|², which is zero just where a cell holds one place."""
        return self._table[:, _SCATTER].copy()

    @property
    def radius(self) -> Floats:
        """Half the diagonal of the bounding box."""
        return self._table[:, _RADIUS].copy()

    def means_and_radii(self, chosen: Ints) -> tuple[Floats, Floats]:
        """Return the `means` and `radius` of just the `chosen` cells."""
        table = self._table.take(chosen, axis=0)
        return table[:, _MEAN:].T.copy(), table[:, _RADIUS].copy()

    def grow(self, n_cells: int, power: int) -> None:
        """Split the cells with the most Σ w·d^power about their mean, up to a total of `n_cells`."""
        while (room := n_cells - len(self._table)) > 0:
            # By Zador's theorem in two dimensions, a cell's best number of parts is a root of its error.
            share = np.sqrt(self._table[:, _SCATTER])
            if power == 1:
                share = (share * np.sqrt(self._table[:, _WEIGHT])) ** (2 / 3)
            if not (largest := share.max()):
                return
            chosen = (share > min(share.sum() / n_cells, largest / 2)).nonzero()[0]
            if len(chosen) > room:
                # Cells of equal share go together, so that rounding can't choose between them.
                chosen = (share > np.sort(share[chosen])[-room] * (1 - 1e-9)).nonzero()[0]
            self._halve(chosen)

    def split(self, chosen: Ints) -> Ints:
        """Halve the `chosen` cells (in rising order). Return the halves that could be split again."""
        if len(chosen) == 0:
            return chosen
        halves = (self._halve(chosen)[:, None] + np.arange(2)).ravel()
        return halves[self._table[halves, _SCATTER] > 0]

    def _halve(self, chosen: Ints) -> Ints:
        """Return the number of each first half."""
        table = self._table = self._table.repeat(np.bincount(chosen, minlength=len(self._table)) + 1, axis=0)
        parents = chosen + np.arange(len(chosen))
        batches = [parents]
        if len(self.order) > CHUNK_ROWS:
            work = np.cumsum(table[parents, _STOP] - table[parents, _START] + 16) // CHUNK_ROWS
            batches = np.split(parents, np.flatnonzero(work[1:] != work[:-1]) + 1)

        def halve(batch: Ints) -> None:
            misplaced = np.empty((2, _SWAP_BLOCK), dtype=np.uint32)
            _halve(self.points, self.point_weights, self.order, table, batch, misplaced)

        map_threads(halve, batches)
        return parents


@vector_kernel
def _describe(points: Floats, weights: Floats, start: int, stop: int, cell: Floats) -> None:
    weight = weights[start:stop]
    total = scatter = diagonal = widest = 0.0
    for i in range(len(weight)):
        total += weight[i]
    for axis in range(len(cell) - _MEAN):
        row = points[axis, start:stop]
        origin = low = high = row[0]
        moment = square = 0.0
        for i in range(len(row)):
            moment += weight[i] * (row[i] - origin)
            square += weight[i] * (row[i] - origin) ** 2
            low, high = lesser(low, row[i]), greater(high, row[i])
        cell[_MEAN + axis] = origin + moment / total
        scatter += max(square - moment * (moment / total), 1e-16 * square)
        diagonal += (high - low) ** 2
        if high - low > widest:
            widest = high - low
            middle = 0.5 * (low + high)
            cell[_CUT_AXIS], cell[_CUT] = axis, middle if middle < high else low
    cell[_START], cell[_STOP], cell[_WEIGHT] = start, stop, total
    cell[_SCATTER], cell[_RADIUS] = scatter, 0.5 * np.sqrt(diagonal)


@inner_kernel
def _swap(values: Floats, left: Ints, right: Ints) -> None:
    for i in range(len(left)):
        values[left[i]], values[right[i]] = values[right[i]], values[left[i]]


@kernel
def _halve(
    points: Floats, weights: Floats, order: Ints, table: Floats, parents: Ints, misplaced: Ints
) -> None:
    for parent in parents:
        start, stop = int(table[parent, _START]), int(table[parent, _STOP])
        keys, cut = points[int(table[parent, _CUT_AXIS])], table[parent, _CUT]
        own, middle = keys[start:stop], start
        for i in range(len(own)):
            middle += own[i] <= cut
        # As in BlockQuicksort, the points on the wrong side are listed a block at a time, with no branch.
        left, right = start, middle
        while left < middle:
            n_left = n_right = 0
            while left < middle and n_left < _SWAP_BLOCK:
                misplaced[0, np.uint32(n_left)] = left
                n_left += keys[np.uint32(left)] > cut
                left += 1
            while n_right < n_left:
                misplaced[1, np.uint32(n_right)] = right
                n_right += keys[np.uint32(right)] <= cut
                right += 1
            lefts, rights = misplaced[0, :n_left], misplaced[1, :n_left]
            for row in range(len(points)):
                _swap(points[row], lefts, rights)
            _swap(weights, lefts, rights)
            _swap(order, lefts, rights)
        _describe(points, weights, start, middle, table[parent])
        _describe(points, weights, middle, stop, table[parent + 1])
