"""Lower the sum of squares of a given number of regions.

Border moves can't take a region to another part of the map. So after the first annealing, each round splits
a few regions, merges as many, and anneals again.
"""

from collections.abc import Callable

import numpy as np

from geocluster.algorithms.assignment.border_moves import MoveCosts
from geocluster.algorithms.assignment.borders import BorderSearch, Schedule
from geocluster.algorithms.regions.merging import LinkedRows, merge, totals_by
from geocluster.arrays import Ints

# The first annealing starts hot and a round's starts warm. These are in units of a typical move's cost.
_HOT, _WARM, _COLD = 0.4, 0.25, 0.08
_SHORTER = 20  # A round weighs this many times fewer moves than the first annealing.
_ROUND_STAGES = 4
_SPLITTING_PACE = 0.3  # The annealing reshapes the parts, so they needn't be merged with care.
_ZONE_REGIONS, _MOST_ZONES = 12, 32  # A zone is a group of neighbouring regions, with rounds of its own.
_SETUP_MOVES = 4000  # Setting up a round takes as long as weighing this many moves.


def improve(
    rows: LinkedRows,
    labels: Ints,
    n_rounds: int,
    n_moves: int,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> Ints:
    """Return labels that are no worse, and that still meet the floors. With no rounds, only descend."""
    schedule = Schedule(_HOT if n_rounds else 0, _COLD, tension=0.0, n_moves=n_moves)
    step_cost = _border_search(rows, labels, rng).step_cost()
    labels = _anneal(rows, labels, schedule, step_cost, rng)[0]
    if len(rows.floors):  # Labels that only just meet the floors may improve only while those stay firm.
        labels = _anneal(rows, labels, schedule._replace(strict=True), step_cost, rng)[0]
    n_zones = min((int(labels.max()) + 1) // _ZONE_REGIONS, _MOST_ZONES)
    for turn in range(n_rounds):
        if n_zones < 2 or turn < 4 or turn % 4 == 0:  # Only a round on all the rows moves a region far.
            labels = _try_round(rows, labels, n_moves // _SHORTER, step_cost, rng)
        else:
            # Among many regions, a gain in one place would be lost in the chance losses of the others.
            zones = merge(rows._replace(axes=rows.axes[:, :0]), labels, n_zones, rng, noise=1.0)
            for zone in range(n_zones):
                members = np.flatnonzero(zones == zone)
                regions, inner = np.unique(labels[members], return_inverse=True)
                if 1 < len(regions) < len(members):
                    share = n_moves * len(members) // (_SHORTER * len(labels))
                    labels[members] = regions[_try_round(rows.only(members), inner, share, step_cost, rng)]
        tick()
    return labels


def moves_per_round(rows: LinkedRows, k: int, n_moves: int) -> int:
    """The work of one of `improve`'s rounds, in moves."""
    n_setups = max(1, min(k // _ZONE_REGIONS, _MOST_ZONES)) * (3 if len(rows.floors) else 1)
    return n_moves // _SHORTER + len(rows.axes) + n_setups * _SETUP_MOVES


def _try_round(
    rows: LinkedRows, labels: Ints, n_moves: int, step_cost: float, rng: np.random.Generator
) -> Ints:
    """Regroup and anneal, and return the result if it is better than `labels`."""
    schedule = Schedule(_WARM, _COLD, tension=0.0, n_moves=n_moves)
    if not len(rows.floors):  # Floors need many stages, to tighten by degrees.
        schedule = schedule._replace(n_stages=_ROUND_STAGES)
    trial, explained = _anneal(rows, _regroup(rows, labels, rng), schedule, step_cost, rng)
    return trial if explained > explained_squares(rows, labels) else labels


def explained_squares(rows: LinkedRows, labels: Ints) -> float:
    """The sum of squares between regions, or -1 if one is below a floor."""
    between = (totals_by(labels, rows.axes) ** 2).sum(axis=1) / np.bincount(labels)
    return float(between.sum()) if rows.meet_floors(labels) else -1.0


def _regroup(rows: LinkedRows, labels: Ints, rng: np.random.Generator) -> Ints:
    """Make a few more regions by splitting, and then merge until there are as many as before."""
    n, k = len(labels), int(labels.max()) + 1
    # A tiny layer has few good splits, so it needs more noise for the rounds to see new ones.
    noise = 0.3 + rng.exponential(20 / n)
    parts = merge(
        rows.within(labels), None, min(n, k + 1 + int(rng.integers(2 + k // 5))), rng, noise, _SPLITTING_PACE
    )
    return merge(rows, parts, k, rng, noise)


def _border_search(rows: LinkedRows, labels: Ints, rng: np.random.Generator) -> BorderSearch:
    sizes = np.bincount(labels).astype(np.float64)
    means = totals_by(labels, rows.axes) / sizes[:, None]
    costs = MoveCosts(rows.axes, np.ones(len(labels)), means, sizes, power=2, follow=True)
    return BorderSearch(rows.graph, labels, costs, rows.bounds(len(sizes)), rng)


def _anneal(
    rows: LinkedRows, labels: Ints, schedule: Schedule, step_cost: float, rng: np.random.Generator
) -> tuple[Ints, float]:
    """Return the best labels that the search passes, and what they explain. With no heat, only descend."""
    search = _border_search(rows, labels, rng)
    sizes, means = search.costs.totals, search.costs.centers

    def review() -> tuple[Ints, float]:
        between = float(np.einsum("i,ij,ij", sizes, means, means))  # The search keeps both up to date.
        # The search's own sums gather rounding errors, so it doesn't have the last word on the floors.
        is_better = between > best[1] and not search.violation() and rows.meet_floors(search.labels)
        return (search.labels.copy(), between) if is_better else best

    best = labels, -1.0
    best = review()
    for _ in search.anneal(schedule, step_cost) if schedule.hot else ():
        best = review()
    search.descend(schedule, step_cost)
    return review()
