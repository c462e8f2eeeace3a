"""Pack the bulky rows first, and pour the small ones into the room that is left.

Split rows hide that two bulky rows can't share a cluster, so rounding them may leave an excess that no
exchange between neighbours removes.
"""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.limits.rules import LOAD, Bounds
from geocluster.algorithms.limits.transport.links import CostMatrix
from geocluster.algorithms.limits.transport.plan import OutOfReach, solve_transport
from geocluster.arrays import Bools, Floats, Ints

_BULKY = 0.2  # A bulky row takes more than this share of a cluster's capacity.
_SIMILAR = 0.1  # Of the centres that are within this of the snuggest fit, the nearest is taken.


def pack_bulky_first(matrix: CostMatrix, bounds: Bounds) -> tuple[Ints, Bools, Floats] | None:
    """Return labels that nearly meet the bounds, which rows are bulky, and dual prices for the others.

    Return None if there is no bulky row, or no room for one.
    """
    amounts, low, high, kinds = bounds
    (n, k), capped = (amounts.shape[1], high.shape[1]), [kind for kind in kinds if high[kind].max() < np.inf]
    scale = high[capped].mean(axis=1, keepdims=True)
    shares, room = amounts[capped] / scale, high[capped] / scale
    bulk = shares[np.array(capped) >= LOAD].max(axis=0, initial=0)
    bulky, labels = bulk > _BULKY, np.zeros(n, dtype=np.int32)
    if not bulky.any():
        return None
    for row in np.argsort(-bulk, kind="stable")[: bulky.sum()]:
        costs, left = matrix.links(np.full(k, row), np.arange(k)).costs, room - shares[:, [row]]
        if not (fits := (left >= 0).all(axis=0) & (costs < np.inf)).any():
            return None
        # Room of one kind is wasted where another kind has run out.
        waste = np.where(fits, np.ptp(left, axis=0) - np.ptp(room, axis=0), np.inf)
        labels[row] = np.where(waste <= waste.min() + _SIMILAR, costs, np.inf).argmin()
        room[:, labels[row]] = left[:, labels[row]]

    taken = np.array([np.bincount(labels[bulky], each[bulky], k) for each in amounts])
    rest = Bounds(amounts * ~bulky, np.maximum(low - taken, 0), np.maximum(high - taken, 0), kinds)
    # Each capacity is solved in turn, so a cluster could be filled by weight when it has no volume left.
    # Its room in each is therefore cut to what the scarcest allows, provided that the small rows still fit.
    needed = rest.amounts[capped].sum(axis=1, keepdims=True)
    if len(capped) > 1 and needed.all():
        usable = (rest.high[capped] / needed).min(axis=0)
        if usable.sum() > 1 and (usable * needed >= rest.low[capped]).all():
            rest.high[capped] = usable * needed
    rest = rest._replace(kinds=tuple(kind for kind in kinds if rest.amounts[kind].any()))
    matrix, prices = replace(matrix, demand=matrix.demand._replace(amounts=rest.amounts)), np.zeros_like(low)
    try:
        for _ in range(3 * len(rest.kinds) - 2):
            labels[~bulky] = solve_transport(matrix, rest, prices, exact=False).labels()[~bulky]
    except OutOfReach:
        return None
    return labels, bulky, prices
