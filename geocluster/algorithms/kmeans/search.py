"""Escape local minima by moving the least useful centres to where the error is largest.

This is Fränti's random swap (2018), with a guided choice of moves and with annealing. It works on weighted
cells, and measures by chords with a correction for the arc.
"""

from dataclasses import dataclass

import numpy as np

from geocluster.algorithms.kmeans.cell_table import CellTable
from geocluster.algorithms.kmeans.plan import CLUSTERS_IN_TRIAL
from geocluster.algorithms.kmeans.swaps import move_cells, try_swaps
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.nearest import neighbouring_centers

_REGION = 7  # This many clusters adjust at each end of a move.
_NEARBY_SHARE = 0.35  # This share of the moves relocate a centre into a neighbouring cluster.
_BIAS = 3.0  # The higher this is, the more the ranking guides the choice of movers and targets.
_TINY = np.finfo(float).tiny


@dataclass
class LocalSearch:
    """One independent search. It moves its `centers`, a row each, in place."""

    summary: CellTable
    centers: Floats
    rng: np.random.Generator
    anneals: bool  # If not, it keeps only the moves that help.
    n_fruitless: int = 0  # This many trials have passed since the cost last changed.

    def advance(self, n_trials: int, heat: float) -> None:
        """Try `n_trials` moves. `heat` is the most that one may lose, as a share of a mean cluster's cost."""
        summary, centers, k = self.summary, self.centers, len(self.centers)
        labels = summary.label(centers)
        gaps, neighbours = neighbouring_centers(centers, _REGION if k > CLUSTERS_IN_TRIAL else k)
        neighbours[:, 0] = np.arange(k)
        squares = ((summary.axes - centers.T.take(labels, axis=1)) ** 2).sum(axis=0)
        error = np.bincount(labels, summary.weights * squares ** (summary.rules.power / 2), k).astype(float)
        weight = np.bincount(labels, summary.weights, k).astype(float)
        moves = np.array(self._choose_moves(n_trials, error, weight, gaps, neighbours), dtype=np.intp)
        draws = self.rng.random((n_trials, 2))
        draws[:, 1] *= self.anneals * heat * error.mean()
        if summary.rules.power == 2:
            weight[: summary.rules.n_fixed] = np.inf
            move_cells(summary.table, labels, centers, neighbours, weight, summary.rules)
        n_fruitless = try_swaps(summary.table, labels, centers, neighbours, moves, draws, summary.rules)
        self.n_fruitless = n_fruitless + (self.n_fruitless if n_fruitless == n_trials else 0)

    def _choose_moves(
        self, n: int, error: Floats, weight: Floats, gaps: Floats, neighbours: Ints
    ) -> tuple[Ints, Ints]:
        """Draw `n` centres to move, and a cluster for each to move into."""
        power, n_fixed, _ = self.summary.rules
        # A centre's usefulness is Ward's cost of merging its cluster into the best neighbour.
        own, other = weight[:, None], weight[neighbours[:, 1:]]
        merged = own * other / np.maximum(own + other, _TINY)  # Both of a pair get the very same value.
        usefulness = (merged * gaps[:, 1:] ** power).min(axis=1)

        def favouring_low(values: Floats, draws: Floats) -> Ints:
            return values.argsort(kind="stable")[(len(values) * draws**_BIAS).astype(np.intp)]

        lot, for_mover, for_target = self.rng.random((3, n))
        movers = n_fixed + favouring_low(usefulness[n_fixed:], for_mover)
        nearby = neighbours[movers, (min(4, neighbours.shape[1]) * for_target).astype(np.intp)]
        return movers, np.where(lot < _NEARBY_SHARE, nearby, favouring_low(-error, for_target))
