"""The costs of links in a space whose distances follow chords, which rule most links out unmeasured."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.assignment.costs import Pairs, Tariff
from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Floats, Ints
from geocluster.geometry.space import SmoothSpace
from geocluster.kernels.decorators import inline_kernel, kernel
from geocluster.memory import require_memory
from geocluster.threads import chunks, map_threads

_BLOCK = 32  # This many neighbouring rows are screened together.
_NO_PAIRS = (np.empty(0, dtype=np.int32),) * 2
_WIDTH = 3  # A search adds at most this many links to a row.
BYTES_PER_LINK = 150  # This includes the solver's heaps.
_ALWAYS_FITS = 500_000  # For fewer links, asking how much memory is free takes longer than the solve.


class CostFunction(NamedTuple):
    """A link costs d^power, and `penalty` times more for the part beyond `radius`. Infinity forbids it."""

    power: int
    radius: float = np.inf
    penalty: float = np.inf


@dataclass(frozen=True)
class ChordCosts:
    """The `LinkCosts` from `points`, which are in spatial order, to `centers`. No table of them is held."""

    space: SmoothSpace
    points: Floats
    weights: Floats  # They multiply the costs, and are positive.
    centers: Floats
    cost_function: CostFunction

    def first_links(self, tariff: Tariff, hints: Pairs | None) -> Links:
        links = self._measure(*hints or _NO_PAIRS)
        links = links.joined(self._cheapest(links, tariff, _WIDTH - (len(links) >= links.n_rows)))
        # A link that seemed to be within the radius may prove not to be, and leave its row with none.
        while (stranded := links.finite().lengths == 0).any():
            ceilings = np.where(stranded, np.finfo(float).max ** 0.5, -np.inf)
            if (more := self.better_links(links, tariff, ceilings)) is None:
                return links.finite()
            links = more
        return links

    def better_links(self, known: Links, tariff: Tariff, ceilings: Floats) -> Links | None:
        while len(more := self._cheapest(known, tariff, _WIDTH, ceilings)):
            known = known.joined(more)
            if (tariff.reduced_costs(more) < ceilings[more.rows]).any():
                return known
            if more.lengths.max() < _WIDTH:
                break
        return None

    def links_around(self, labels: Ints, tariff: Tariff, width: int) -> Links:
        others = self._cheapest(self._measure(*_NO_PAIRS), tariff, min(width, self.centers.shape[1]))
        own = self._measure(np.arange(len(labels)), labels)
        return own.joined(others.keep(others.targets != labels[others.rows]))

    def row_costs(self, row: int) -> Floats:
        k = self.centers.shape[1]
        return self._measure(np.full(k, row), np.arange(k)).costs

    def _measure(self, rows: Ints, centers: Ints) -> Links:
        """List the given pairs. One that the radius forbids has an infinite cost."""
        centers = centers.astype(np.int32, copy=False)
        points, (power, radius, penalty) = self.points, self.cost_function
        squares = np.empty(len(rows))

        def measure(chunk: slice) -> None:
            offsets = self.space.offsets(points, rows[chunk].astype(np.int32), self.centers, centers[chunk])
            squares[chunk] = np.einsum("ij,ij->j", offsets, offsets)

        map_threads(measure, chunks(len(rows)))
        costs = squares if power == 2 else np.sqrt(squares)
        if radius < np.inf and len(rows):
            lengths = np.sqrt(squares)
            close = np.flatnonzero(np.abs(lengths - radius) < margin(self.space, self.centers, radius))
            lengths[close] = self.space.distances(points[:, rows[close]], self.centers[:, centers[close]])
            beyond = lengths > radius
            costs[beyond] += penalty * (lengths[beyond] ** power - radius**power)
        shape = points.shape[1], self.centers.shape[1]
        return Links.of_pairs(rows, centers, costs * self.weights.take(rows), shape)

    def _cheapest(self, known: Links, tariff: Tariff, width: int, ceilings: Floats | None = None) -> Links:
        """Find for each row up to `width` new links whose reduced costs seem least.

        None is passed over that truly costs less than the row's ceiling, unless `width` are found.
        """
        points, weights, (amounts, prices) = self.points, self.weights, tariff
        n, n_axes = len(weights), self.space.n_axes
        if (n_links := len(known) + width * n) > _ALWAYS_FITS:
            require_memory(
                BYTES_PER_LINK * n_links, "Meeting these limits", "Loosen them, or use fewer rows."
            )
        charged = prices.any(axis=1)
        ceilings = np.full(n, np.inf) if ceilings is None else ceilings
        per_row = np.concatenate([amounts[charged], ceilings[None]]) / weights
        centers = np.concatenate([prices[charged], self.centers[:n_axes]]).T.copy()
        curvatures = self.space.inverse_semi_axes.tolist()
        flattest = min(curvatures) ** 2 / (max(curvatures) or 1)
        power, radius, penalty = self.cost_function
        if radius < np.inf:
            radius += margin(self.space, self.centers, radius)
        terms = (float(power), float(radius**power), float(penalty), float(flattest**2 / 4))
        found = np.full((n, width), -1, dtype=np.int32)
        listed = (known.starts, known.targets)

        def screen(chunk: slice) -> None:
            k, numbers = len(centers), np.zeros((2, len(centers)), dtype=np.int32)
            costs = np.empty(width), np.empty((2, centers.shape[1])), np.empty(k), np.empty((k, _BLOCK))
            scratch = *costs, *numbers
            _screen(points, per_row, chunk.start, chunk.stop, centers, terms, listed, scratch, found)

        map_threads(screen, chunks(n, 8192))
        entries = (found.ravel() >= 0).nonzero()[0]
        return self._measure(entries // width, found.take(entries))


def margin(space: SmoothSpace, centers: Floats, radius: float) -> float:
    """Return how far a quick measure of a length near `radius` may stray from the defining one."""
    return 2e-9 * radius + 4 * float(np.max(space.resolution(centers)))


@inline_kernel
def _least_cost(square: float, terms: tuple) -> float:
    """Bound a cost from below by the arc that the squared chord spans on the flattest circle."""
    power, free, penalty, bend = terms
    x = square * bend
    square *= 1 + x * (1 / 3 + x * (8 / 45 + x * (4 / 35 + x * (128 / 1575 + x * (128 / 2079)))))
    cost = square if power == 2 else np.sqrt(square)
    return cost + penalty * (cost - free) if cost > free else cost


@kernel
def _screen(
    points: Floats,
    per_row: Floats,
    start: int,
    stop: int,
    centers: Floats,
    terms: tuple,
    listed: tuple,
    scratch: tuple,
    found: Ints,
) -> None:
    """For each block of rows, shortlist the centres by their chords to its box, and then rank those."""
    (starts, known), (best, box, floors, table, shortlist, entries) = listed, scratch
    width, n_columns, n_kinds = len(best), centers.shape[1], len(per_row) - 1
    for first in range(start, stop, _BLOCK):
        last = min(first + _BLOCK, stop)
        # The block's box has the rates at which rows pay prices, then the axes, as `centers` has.
        ceiling = -np.inf
        for column in range(n_columns):
            values = per_row[column] if column < n_kinds else points[column - n_kinds]
            low = high = values[first]
            for row in range(first, last):
                low, high = min(low, values[row]), max(high, values[row])
                ceiling = max(ceiling, per_row[n_kinds, row])
            box[0, column], box[1, column] = low, high
        for rank in range(width):
            best[rank] = np.inf
        for center in range(len(centers)):
            least = most = near = far = 0.0
            for kind in range(n_kinds):
                ends = centers[center, kind] * box[0, kind], centers[center, kind] * box[1, kind]
                least, most = least + min(ends[0], ends[1]), most + max(ends[0], ends[1])
            for column in range(n_kinds, n_columns):
                at = centers[center, column]
                near += max(box[0, column] - at, at - box[1, column], 0.0) ** 2
            floors[center] = least + _least_cost(near, terms)
            if ceiling < np.inf or floors[center] >= best[width - 1]:
                continue
            for column in range(n_kinds, n_columns):
                at = centers[center, column]
                far += max(at - box[0, column], box[1, column] - at) ** 2
            most += _least_cost(far, terms)
            for rank in range(width):
                best[rank], most = min(best[rank], most), max(best[rank], most)
        if ceiling == np.inf:
            ceiling = best[width - 1] + 1e-12 * abs(best[width - 1])
        n_short = 0
        for center in range(len(centers)):
            shortlist[n_short] = center
            n_short += floors[center] <= ceiling and floors[center] < np.inf
        # A loop along the block's rows uses SIMD, so all the shortlist's costs are found first.
        for entry in range(n_short):
            center, costs = shortlist[entry], table[entry, : last - first]
            for i in range(len(costs)):
                costs[i] = 0.0
            for column in range(n_kinds, n_columns):
                at, axis = centers[center, column], points[column - n_kinds, first:last]
                for i in range(len(costs)):
                    costs[i] += (axis[i] - at) ** 2
            for i in range(len(costs)):
                costs[i] = _least_cost(costs[i], terms)
            for kind in range(n_kinds):
                price, rates = centers[center, kind], per_row[kind, first:last]
                for i in range(len(costs)):
                    costs[i] += price * rates[i]
            entries[center] = entry
        for row in range(first, last):
            for link in range(starts[row], starts[row + 1]):
                entry = entries[known[link]]
                if entry < n_short and shortlist[entry] == known[link]:
                    table[entry, row - first] = np.inf
            for rank in range(width):
                best[rank] = per_row[n_kinds, row]
            turn = row % max(n_short, 1)  # Rows take tied centres in turn, so that a crowd reaches them all.
            for count in range(turn, turn + n_short):
                entry = count if count < n_short else count - n_short
                cost = table[np.uint32(entry), np.uint32(row - first)]
                if cost < best[width - 1]:
                    rank = width - 1
                    while rank > 0 and cost < best[rank - 1]:
                        best[rank], found[row, rank] = best[rank - 1], found[row, rank - 1]
                        rank -= 1
                    best[rank], found[row, rank] = cost, shortlist[entry]
