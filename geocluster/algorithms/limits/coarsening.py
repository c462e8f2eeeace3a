"""Coarsen the rows into cells, on which a search is quicker."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.assignment.bounds import SIZE
from geocluster.algorithms.assignment.chord_costs import BYTES_PER_LINK, ChordCosts, CostFunction
from geocluster.algorithms.assignment.costs import AnchoredCosts, Anchors, LinkCosts, ListedCosts, Pairs
from geocluster.algorithms.assignment.links import Links
from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.space import SmoothSpace, Space
from geocluster.memory import require_memory


class Demand(NamedTuple):
    """These rows or cells are to be assigned. They are in spatial order."""

    points: Floats
    weights: Floats  # They multiply costs, and are positive.
    amounts: Floats  # Each takes this much of each kind of capacity. The shape is (kinds, n).
    anchors: Anchors | None = None

    def costs(self, space: Space, centers: Floats, cost_function: CostFunction) -> LinkCosts:
        """Return the costs of links to `centers`, with any stakes."""
        plain = self._plain_costs(space, centers, cost_function)
        if self.anchors is None:
            return plain
        rows = np.flatnonzero(self.anchors.clusters >= 0)
        targets, shape = self.anchors.clusters[rows], (len(self.weights), centers.shape[1])
        costs = space.lengths(self.points.take(rows, axis=1), centers, targets) ** cost_function.power
        return AnchoredCosts(
            plain, self.anchors, Links.of_pairs(rows, targets, self.weights[rows] * costs, shape)
        )

    def _plain_costs(self, space: Space, centers: Floats, cost_function: CostFunction) -> LinkCosts:
        """Where chords rule no link out, all are measured."""
        if space.follows_chords:
            return ChordCosts(space.builtin, self.points, self.weights, centers, cost_function)
        n_bytes = BYTES_PER_LINK * len(self.weights) * centers.shape[1]
        require_memory(n_bytes, "Meeting limits by this metric", "Use fewer rows, or a built-in distance.")
        table = self.weights[:, None] * space.table(self.points, centers) ** cost_function.power
        return ListedCosts(Links.of_table(table))


class Level(NamedTuple):
    """A level holds the rows at one coarseness."""

    demand: Demand
    cell_of_row: Ints

    def inherit(self, coarser: "Level", pairs: Pairs) -> Pairs:
        """Give each cell the centres that `pairs` give to the cell that it lies in."""
        parents = np.empty(len(self.demand.weights), dtype=np.intp)
        parents[self.cell_of_row] = coarser.cell_of_row
        return csr_array((np.ones(len(pairs[0]), dtype=bool), pairs))[parents].nonzero()


class Coarsening:
    """This k-d tree over a copy of `points` is refined on request."""

    def __init__(self, space: SmoothSpace, points: Floats) -> None:
        self.space = space
        self.cells = Cells(points.copy(), np.ones(points.shape[1]), space.n_axes)

    def __len__(self) -> int:
        return len(self.cells)

    def level(self, rows: Demand, n_cells: int) -> Level:
        """Sum up `rows` in about `n_cells` cells, none of which holds much more than its share."""
        self.cells.grow(n_cells // 2, power=2)
        while True:
            # Each split reorders the rows.
            totals = np.add.reduceat(rows.amounts.take(self.cells.order, axis=1), self._starts(), axis=1)
            crowded = (totals > 2 * totals.sum(axis=1, keepdims=True) / n_cells).any(axis=0)
            if not self._split(crowded & (self.cells.radius > 0)):
                break
        weights = rows.weights[self.cells.order]
        moments = np.add.reduceat(self.cells.points[: self.space.n_axes] * weights, self._starts(), axis=1)
        weights = np.add.reduceat(weights, self._starts())
        cell_of_row = np.empty_like(self.cells.order)
        cell_of_row[self.cells.order] = np.repeat(np.arange(len(self)), totals[SIZE].astype(np.intp))
        return Level(Demand(self.space.from_axes(moments / weights), weights, totals), cell_of_row)

    def net(self, spacing: float) -> tuple[Floats, Floats]:
        """Return places with every row within about `spacing`, and their slack: how far their rows lie."""
        while self._split(self.cells.radius > spacing):
            pass
        starts, sizes = self._starts(), self.cells.weights.astype(np.intp)
        alone = self.cells.radius == 0
        places = np.where(alone, self.examples(), self.space.from_axes(self.cells.means))
        places = np.ascontiguousarray(places)
        lengths = self.space.lengths(self.cells.points, places, np.repeat(np.arange(len(self)), sizes))
        return places, np.where(alone, 0, np.maximum.reduceat(lengths, starts))

    def examples(self) -> Floats:
        """Return one row of each cell."""
        return self.cells.points.take(self._starts(), axis=1)

    def _starts(self) -> Ints:
        sizes = self.cells.weights.astype(np.intp)
        return np.cumsum(sizes) - sizes

    def _split(self, chosen: Bools) -> bool:
        if chosen.any():
            self.cells.split(np.flatnonzero(chosen))
        return bool(chosen.any())
