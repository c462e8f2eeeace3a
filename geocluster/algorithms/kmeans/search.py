"""Escape local minima by moving the least useful centres to where the error is largest.

This local search works on weighted cells. It measures by chords, with a correction for the arc.
"""

from dataclasses import dataclass

import numpy as np

from geocluster.algorithms.kmeans.swaps import (
    ADJUST,
    AXES,
    HALF_VARIANCE,
    PERTURB,
    RELOCATE,
    WEIGHT,
    Rules,
    try_swaps,
)
from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.nearest import ChordMargin, nearest_by_chord, neighbouring_centers
from geocluster.geometry.space import SmoothSpace

_REGION = 7  # This many clusters adjust at each end of a move.
_NEARBY_SHARE = 0.35  # This share of the moves relocate a centre into a neighbouring cluster.
_PERTURB_SHARE = 0.2  # This share of the moves perturb a few centres instead.
_N_PERTURBED = 5
_BIAS = 2.0  # The higher this is, the more the ranking guides the choice of movers and targets.


class CellTable:
    """Weighted cells, laid out for the kernel. `scatter` is each cell's own Σ w·|point − mean|²."""

    def __init__(
        self, space: SmoothSpace, points: Floats, weights: Floats, scatter: Floats, power: int
    ) -> None:
        self.space, self.points, self.weights, self.power = space, points, weights, power
        self.table = np.zeros((AXES + max(space.n_axes, 3), len(weights)))
        self.table[WEIGHT] = weights
        self.table[HALF_VARIANCE] = scatter / (2 * weights)  # From afar, the mean distance is √(d² + this).
        self.table[AXES : AXES + space.n_axes] = points[: space.n_axes]


@dataclass
class LocalSearch:
    """One independent search."""

    summary: CellTable
    centers: Floats
    n_fixed: int
    rng: np.random.Generator

    def advance(self, n_swaps: int) -> None:
        """Let every centre adjust, then try `n_swaps` moves."""
        summary, space = self.summary, self.summary.space
        axes = summary.table[AXES:]
        k = self.centers.shape[1]
        centers, inverse_semi_axes = np.zeros((k, len(axes))), np.zeros(len(axes))
        centers[:, : space.n_axes] = self.centers[: space.n_axes].T
        inverse_semi_axes[: space.n_axes] = space.inverse_semi_axes

        labels = nearest_by_chord(axes, centers.T, len(axes), ChordMargin())
        gaps, neighbours = neighbouring_centers(centers, _REGION)
        neighbours[:, 0] = np.arange(k)
        squares = ((axes - centers.T.take(labels, axis=1)) ** 2).sum(axis=0)
        error = np.bincount(labels, summary.weights * squares ** (summary.power / 2), k).astype(np.float64)
        weight = np.bincount(labels, summary.weights, k).astype(np.float64)
        adjusting = self.rng.permutation(k)[: 1 + k // 4]
        moves = np.vstack(
            [
                np.column_stack([np.full_like(adjusting, ADJUST), adjusting, adjusting]),
                self._choose_moves(n_swaps, error, weight, gaps, neighbours),
            ]
        )
        draws = self.rng.random((len(moves), 1 + _N_PERTURBED))
        rules = Rules(summary.power, self.n_fixed, inverse_semi_axes)
        try_swaps(summary.table, labels, centers, neighbours, moves, draws, rules)
        self.centers[:, self.n_fixed :] = space.from_axes(centers[self.n_fixed :, : space.n_axes].T)

    def _choose_moves(self, n: int, error: Floats, weight: Floats, gaps: Floats, neighbours: Ints) -> Ints:
        # A centre's usefulness is what it would cost to merge its cluster into the best neighbour.
        own, other = weight[:, None], weight[neighbours[:, 1:]]
        merged = own * (other / np.maximum(own + other, np.finfo(float).tiny))
        usefulness = (merged * gaps[:, 1:] ** self.summary.power).min(axis=1)

        def favouring_low(values: Floats) -> Ints:
            return np.argsort(values, kind="stable")[
                (len(values) * self.rng.random(n) ** _BIAS).astype(np.intp)
            ]

        movers = self.n_fixed + favouring_low(usefulness[self.n_fixed :])
        nearby = neighbours[movers, self.rng.integers(min(4, neighbours.shape[1]), size=n)]
        lot = self.rng.random(n)
        targets = np.where(lot < _NEARBY_SHARE, nearby, favouring_low(-error))
        perturbing = lot > 1 - _PERTURB_SHARE
        return np.column_stack(
            [np.where(perturbing, PERTURB, RELOCATE), np.where(perturbing, targets, movers), targets]
        )
