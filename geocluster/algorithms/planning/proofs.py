"""What locks, groups and a cap on moving rule out, by counting alone."""

import numpy as np

from geocluster.algorithms.assignment.bounds import LOAD, SIZE, SUM_ROUNDING
from geocluster.algorithms.limits.rules import Impossible, Limits
from geocluster.arrays import Ints
from geocluster.errors import ROWS


def check_ties(limits: Limits, k: int | None, groups: Ints | None) -> None:
    """Refuse rows that are tied together and overfill a cluster, and locks that leave too little over."""
    for kind, each in limits.in_force(k):
        held = each.amounts if groups is None else np.bincount(groups, each.amounts)
        if groups is not None and held.max() > each.capacity.max():
            raise Impossible.because(
                f"{ROWS} must stay together, and have {each.phrase(held.max())}, but {each.most_name} is "
                f"{each.figure(each.most.max())}.",
                np.flatnonzero(groups == held.argmax()),
            )
        if (locked := limits.locked) is None or (each.most.ndim and len(each.most) != k):
            continue
        sums = np.bincount(locked + 1, each.amounts, 1 + (k or 0))
        free, held = sums[0], sums[1:]
        fullest = int((held - each.capacity).argmax())
        if held[fullest] > np.broadcast_to(each.capacity, len(held))[fullest]:
            raise Impossible.because(
                f"{limits.title(fullest)} has {each.phrase(held[fullest])} locked to it, in {ROWS}, but "
                f"{each.most_name} is {each.figure(np.broadcast_to(each.most, len(held))[fullest])}.",
                np.flatnonzero(locked == fullest),
            )
        floors = np.maximum(each.floor, (np.arange(len(held)) >= limits.n_fixed) * (kind == SIZE))
        if (lacking := np.maximum(floors - held, 0)).sum() > free * (1 + SUM_ROUNDING):
            needy = dict.fromkeys(limits.title(cluster) for cluster in np.flatnonzero(lacking)[:5])
            raise Impossible.because(
                f"the rows that aren't locked have {each.phrase(free)}, and it takes "
                f"{each.figure(lacking.sum())} to fill {', '.join(needy)}."
            )


def least_moved(limits: Limits, k: int, origins: Ints, is_retired: np.ndarray) -> float:
    """A lower bound on the weight that moves: what must leave full clusters, or enter lean ones."""
    weights = limits.resources[LOAD].amounts
    forced = weights[is_retired].sum()
    if limits.locked is not None:
        is_taken = (limits.locked >= 0) & (limits.locked != origins) & (origins >= 0)
        forced, origins = forced + weights[is_taken].sum(), np.where(is_taken, -1, origins)
    free, *held = np.bincount(origins + 1, weights, k + 1)
    more = 0.0
    for _, each in limits.in_force(k):
        if np.array_equal(each.amounts, weights):
            surplus, shortage = np.maximum([held - each.capacity, each.floor - np.array(held)], 0).sum(axis=1)
            more = max(more, surplus, shortage - free)
    return float(forced + more)
