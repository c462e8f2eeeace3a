"""A problem with its links in memory, which is what the search and the proofs work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from geocluster.algorithms.assignment.bounds import Bounds
from geocluster.algorithms.assignment.links import Links
from geocluster.algorithms.sites.problem import SiteProblem
from geocluster.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class SiteModel:
    """A relaxation of `problem` for plans on `sites`. None costs more here, so lower bounds carry over."""

    problem: SiteProblem
    sites: Ints  # The lists name sites by their position here.
    lists: Links  # They are sorted, and their costs are weighted.
    ceilings: Floats  # A row pays at least this if it uses no site on its list.
    bounds: Bounds | None

    @classmethod
    def build(cls, problem: SiteProblem, sites: Ints, horizon: Floats | float = np.inf) -> Self:
        """List the links to `sites`, up to a cost of `horizon` for each row that has weight."""
        costs, bounds = problem.costs, problem.bounds and problem.bounds.of(clusters=sites).binding()
        reach = np.where(problem.weights > 0, np.minimum(horizon, problem.reach), problem.reach)
        factors, cut = problem.weights * (1 - costs.error), reach < problem.reach
        lists = Links.stack(
            costs.scan(problem.rows, sites, reach, lambda block, part: part.sorted().scaled(factors[block]))
        )
        ceilings = problem.penalties.copy()
        ceilings[cut] = np.minimum(ceilings[cut], problem.weights[cut] * reach[cut])
        if bounds and cut.any():  # A site could reach its floor with rows that aren't listed.
            bounds = bounds._replace(low=np.zeros_like(bounds.low))
        return cls(problem, sites, lists, ceilings, bounds)

    @cached_property
    def worst(self) -> float:
        """A value that is clearly above that of any plan that keeps to the rules."""
        problem = self.problem
        if (self.ceilings < problem.penalties).any():
            return np.inf
        payable = (
            1e-6 * problem.allowance if problem.allowance else self.ceilings[self.ceilings < np.inf].sum()
        )
        opening = len(self.sites) if problem.k is None else 0
        return float(2 * (self.lists.dearest().sum() + payable + opening)) or 1.0

    @cached_property
    def is_whole(self) -> bool:
        """Whether every value is a whole number, so that a bound can be rounded up."""
        parts = self.lists.costs[:100], self.ceilings, self.lists.costs
        return not self.problem.allowance and all((part == np.floor(part)).all() for part in parts)

    def finite_penalties(self) -> Floats:
        """The penalties, where a row that must be served gets one that outweighs all other costs."""
        penalties = self.problem.penalties
        most = self.lists.dearest().sum() + penalties[penalties < np.inf].sum()
        return np.minimum(penalties, 2 * most or 1)

    def measured(self) -> Self:
        """The same model with exact costs."""
        problem, lists = self.problem, self.lists
        if not (problem.costs.error and problem.weights.any()):
            return self
        costs = problem.costs.exact(problem.rows[lists.rows], self.sites[lists.targets])
        costs *= problem.weights[lists.rows]
        order = np.lexsort((costs, lists.rows))
        return replace(self, lists=replace(lists, targets=lists.targets[order], costs=costs[order]))
