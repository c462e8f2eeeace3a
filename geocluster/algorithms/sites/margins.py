"""What each further site would gain."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geocluster.algorithms.sites.problem import SiteProblem
from geocluster.algorithms.sites.relaxation import scan_profits
from geocluster.arrays import Floats, Ints

_ROWS_AT_ONCE = 64
_TIE = 1e-9


class Margins(NamedTuple):
    """Each of `sites`, the objective once it is opened, and the weight that is then served."""

    sites: Ints
    objectives: Floats
    served: Floats


def objective(goal: str, weights: Floats, costs: Floats) -> float:
    """Measure a plan by its goal. Rows with an infinite cost aren't served."""
    served = costs < np.inf
    if goal == "farthest":
        return float(costs[served].max(initial=0))
    return float((weights[served] * (costs[served] if goal == "travel" else 1)).sum())


def additions(problem: SiteProblem, goal: str, sites: Ints, paid: Floats, count: int) -> Margins:
    """Add up to `count` sites to those whose rows pay `paid`, each time the best for the goal."""
    costs, weights, paid = problem.costs, problem.weights, paid.copy()
    closed, lost = ~np.isin(problem.sites, sites), paid == np.inf
    # A row that isn't served is taken to pay more than any site could cost it, so its travel counts too.
    dearest = costs.scan(
        problem.rows[lost], problem.sites, problem.reach[lost], lambda _, part: part.costs.max(initial=0)
    )
    ceiling, reaching = 2 * max(dearest), replace(problem, weights=np.zeros(len(paid)))

    def gains(rows: np.ndarray) -> Floats:
        """Sum, over the marked rows, the weight that each site would newly reach and the travel it saves."""
        offers = weights * rows
        savings = scan_profits(problem, offers * np.where(paid < np.inf, paid, ceiling))
        return np.array([scan_profits(reaching, offers * (paid == np.inf)), savings])

    steps: list[tuple[int, float, float]] = []
    tallies = gains(np.ones(len(paid), dtype=np.bool_))
    noise = _TIE * tallies[0].max()
    while len(steps) < count and closed.any():
        problem.tick()
        tied = np.flatnonzero(closed & (tallies[0] >= tallies[0][closed].max() - noise))
        if goal == "farthest":
            tied = _least_farthest(problem, tied, paid)
        best = tied[tallies[1][tied].argmax()]
        closed[best] = False
        new = costs.nearest(problem.rows, problem.sites[[best]], np.minimum(paid, problem.reach))[1]
        moved = new < paid
        tallies -= gains(moved)
        paid[moved] = new[moved]
        tallies += gains(moved)
        steps.append((problem.sites[best], objective(goal, weights, paid), weights[paid < np.inf].sum()))
    added, objectives, served = np.reshape(steps, (-1, 3)).T
    return Margins(added.astype(np.int64), objectives, served)


def _least_farthest(problem: SiteProblem, positions: Ints, paid: Floats) -> Ints:
    """Keep those of the sites at `positions` that would leave the least greatest cost."""
    order, greatest = np.argsort(-paid, kind="stable"), np.zeros(len(positions))
    for start in range(0, len(order), _ROWS_AT_ONCE):
        rows = order[start : start + _ROWS_AT_ONCE]
        if paid[rows[0]] <= greatest.min():
            break
        reach = np.minimum(paid[rows], problem.reach[rows])
        lists = problem.costs.within(problem.rows[rows], problem.sites[positions], reach)
        table = np.repeat(np.where(paid[rows] < np.inf, paid[rows], 0)[:, None], len(positions), axis=1)
        table[lists.rows, lists.targets] = lists.costs
        greatest = np.maximum(greatest, table.max(axis=0))
    return positions[greatest == greatest.min()]
