"""Starting centres, drawn from the points."""

from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.space import Space
from geocluster.kernels.chords import squares_to_box
from geocluster.kernels.decorators import inner_kernel, vector_kernel
from geocluster.options import check_count

_BLOCK = 128


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from a seed, None, or one of NumPy's generators, old or new."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    elif random_state is not None and not isinstance(random_state, np.random.Generator):
        random_state = check_count(random_state, "random_state", least=0)
    return np.random.default_rng(random_state)


def draw_seeds(
    space: Space, points: Floats, weights: Floats, fixed: Floats, k: int, power: int, rng: np.random.Generator
) -> Floats:
    """Return `k` centres: `fixed`, then distinct places drawn in proportion to w·d^power.

    Here d is the distance to the nearest centre so far. That is k-means++ (Arthur and Vassilvitskii
    2007) for power 2 or 1, and plain random rows for power 0. Once places run out, they repeat.
    """
    draw = _draw_by_chords if space.follows_chords else _draw_by_distances
    chosen = draw(space, points, weights, fixed, power, rng.random(k - fixed.shape[1]))
    return np.hstack([fixed, points.take(chosen, axis=1)])


def _draw_by_chords(
    space: Space, points: Floats, weights: Floats, fixed: Floats, power: int, draws: Floats
) -> Ints:
    """A new seed passes over the blocks of points whose bounding box shows that it is nearest to none."""
    axes, starts = points[: space.n_axes], np.arange(0, len(weights), _BLOCK)
    box = (
        np.minimum.reduceat(axes, starts, axis=1).T.copy(),
        np.maximum.reduceat(axes, starts, axis=1).T.copy(),
    )
    seeds = np.vstack([fixed[: space.n_axes].T, np.zeros((len(draws), space.n_axes))])
    # Each has the squared chord to the nearest seed, or a block's greatest, and then the odds.
    per_point = np.array([np.full(len(weights), np.inf), weights])
    per_block = np.array([np.full(len(starts), np.inf), np.add.reduceat(weights, starts)])
    # A chord gives its arc only if every axis is curved. Otherwise the chord itself will do.
    curvature = float(space.builtin.inverse_semi_axes.min() and space.builtin.inverse_semi_axes[0] ** 2)
    chosen = np.zeros(len(draws), dtype=np.int64)
    _draw(axes, weights, box, power, curvature, draws, seeds, per_point, per_block, np.empty(_BLOCK), chosen)
    return chosen


def _draw_by_distances(
    space: Space, points: Floats, weights: Floats, fixed: Floats, power: int, draws: Floats
) -> Ints:
    lengths = np.full(len(weights), np.inf)
    chosen: list[int] = []
    newest, odds = fixed, weights
    for draw in draws:
        for center in newest.T:
            lengths = np.minimum(lengths, space.distances(points, center[:, None]))
            odds = weights * (lengths > 0) * lengths**power
        totals = np.cumsum(odds)
        chosen.append(min(int(np.searchsorted(totals, draw * totals[-1], side="right")), len(odds) - 1))
        newest = points[:, chosen[-1:]]
    return np.array(chosen, dtype=np.int64)


@inner_kernel
def pick_by_odds(odds: Floats, mark: float) -> tuple[int, float]:
    """The entry in which the running total passes `mark`, and how far into it that is."""
    picked = 0
    for i in range(len(odds)):
        if odds[i] > 0:
            picked = i
            if mark < odds[i]:
                break
            mark -= odds[i]
    return picked, mark


@vector_kernel
def _draw(
    axes: Floats,
    weights: Floats,
    box: tuple[Floats, Floats],
    power: int,
    curvature: float,
    draws: Floats,
    seeds: Floats,
    per_point: Floats,
    per_block: Floats,
    square: Floats,
    chosen: Ints,
) -> None:
    block_reach, block_odds = per_block[0], per_block[1]
    n_fixed = len(seeds) - len(draws)
    for seed in range(len(seeds)):
        if seed >= n_fixed:
            total = 0.0
            for block in range(len(block_odds)):
                total += block_odds[block]
            block, mark = pick_by_odds(block_odds, draws[seed - n_fixed] * total)
            row = block * _BLOCK + pick_by_odds(per_point[1, block * _BLOCK : (block + 1) * _BLOCK], mark)[0]
            chosen[seed - n_fixed] = row
            for axis in range(len(axes)):
                seeds[seed, axis] = axes[axis, row]
        for block in range(len(block_odds)):
            if squares_to_box(seeds, seed, box[0], box[1], block)[0] >= block_reach[block]:
                continue
            start, stop = block * _BLOCK, (block + 1) * _BLOCK
            least, odds, weight = per_point[0, start:stop], per_point[1, start:stop], weights[start:stop]
            for i in range(len(least)):
                square[i] = 0.0
            for axis in range(len(axes)):
                values, at = axes[axis, start:stop], seeds[seed, axis]
                for i in range(len(least)):
                    square[i] += (values[i] - at) ** 2
            reach = total = 0.0
            for i in range(len(least)):
                if square[i] < least[i]:
                    least[i] = square[i]
                    sine = min(0.5 * np.sqrt(square[i] * curvature), 1.0)
                    arc = np.sqrt(square[i]) * (np.arcsin(sine) / sine if sine > 0.01 else 1.0)
                    odds[i] = weight[i] * (arc * arc if power == 2 else arc if power == 1 else arc > 0)
                reach = max(reach, least[i])
                total += odds[i]
            block_reach[block], block_odds[block] = reach, total
