"""Escape local minima by moving the least useful centres to where the error is largest.

This local search works on weighted cells. It measures by chords, with a correction for the arc.
"""

from dataclasses import dataclass

import numpy as np

from geocluster.algorithms.kmeans.cell_table import CellTable
from geocluster.algorithms.kmeans.swaps import ADJUST, PERTURB, RELOCATE, try_swaps
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.nearest import neighbouring_centers

_REGION = 7  # This many clusters adjust at each end of a move.
_FEW_CLUSTERS = 12  # Up to this many, they all adjust.
_NEARBY_SHARE = 0.35  # This share of the moves relocate a centre into a neighbouring cluster.
_PERTURB_SHARE = 0.2  # This share of the moves perturb a few centres instead.
_N_PERTURBED = 5
_BIAS = 2.0  # The higher this is, the more the ranking guides the choice of movers and targets.
_TINY = np.finfo(float).tiny


@dataclass
class LocalSearch:
    """One independent search. It moves its `centers`, a row each, in place."""

    summary: CellTable
    centers: Floats
    rng: np.random.Generator
    n_fruitless: int = 0  # This many trials have passed since the last gain.

    def advance(self, n_swaps: int) -> None:
        """Let every centre adjust, then try `n_swaps` moves."""
        summary, centers, k = self.summary, self.centers, len(self.centers)
        labels, is_local = summary.label(centers), k > _FEW_CLUSTERS
        gaps, neighbours = neighbouring_centers(centers, _REGION if is_local else k)
        neighbours[:, 0] = np.arange(k)
        squares = ((summary.axes - centers.T.take(labels, axis=1)) ** 2).sum(axis=0)
        error = np.bincount(labels, summary.weights * squares ** (summary.rules.power / 2), k).astype(float)
        weight = np.bincount(labels, summary.weights, k).astype(float)
        adjusting = self.rng.permutation(k)[: 1 + k // 4] if is_local else labels[:1]
        moves = np.empty((3, len(adjusting) + n_swaps), dtype=np.intp)
        moves[0], moves[1:, : len(adjusting)] = ADJUST, adjusting
        moves[:, len(adjusting) :] = self._choose_moves(n_swaps, error, weight, gaps, neighbours)
        draws = self.rng.random((moves.shape[1], 1 + _N_PERTURBED))
        n_fruitless = try_swaps(summary.table, labels, centers, neighbours, moves, draws, summary.rules)
        self.n_fruitless = n_fruitless + (self.n_fruitless if n_fruitless == len(draws) else 0)

    def _choose_moves(
        self, n: int, error: Floats, weight: Floats, gaps: Floats, neighbours: Ints
    ) -> tuple[Ints, Ints, Ints]:
        power, n_fixed, *_ = self.summary.rules
        # A centre's usefulness is what it would cost to merge its cluster into the best neighbour.
        own, other = weight[:, None], weight[neighbours[:, 1:]]
        merged = own * (other / np.maximum(own + other, _TINY))
        usefulness = (merged * gaps[:, 1:] ** power).min(axis=1)

        def favouring_low(values: Floats, draws: Floats) -> Ints:
            return values.argsort(kind="stable")[(len(values) * draws**_BIAS).astype(np.intp)]

        lot, for_mover, for_target = self.rng.random((3, n))
        # The first moves pair the least useful centres with the largest errors, in order.
        n_plain = min(n // 8, len(error) // 4)
        lot[:n_plain] = 0.5
        for_mover[:n_plain] = for_target[:n_plain] = ((np.arange(n_plain) + 0.5) / len(error)) ** (1 / _BIAS)
        movers = n_fixed + favouring_low(usefulness[n_fixed:], for_mover)
        nearby = neighbours[movers, (min(4, neighbours.shape[1]) * for_target).astype(np.intp)]
        targets = np.where(lot < _NEARBY_SHARE, nearby, favouring_low(-error, for_target))
        perturbing = lot > 1 - _PERTURB_SHARE
        return np.where(perturbing, PERTURB, RELOCATE), np.where(perturbing, targets, movers), targets
