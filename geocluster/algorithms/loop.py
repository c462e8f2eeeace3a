"""The one alternating loop: assign points to centres, move the centres, repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.space import Proposal, Space

_WAIT_SHARE = 0.02  # While labels change, a centre waits if it would move under this share of the tolerance.


class Steps(Protocol):
    """The two halves of an iteration, for one method on one data set."""

    @property
    def space(self) -> Space: ...

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        """Take the E-step. Return the centres, with any empty one relocated, and whether labels changed."""

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        """Take the M-step for the last assignment. A thorough one also looks for better centres far off."""


@dataclass
class Descent:
    """Where the loop ended. The steps hold the assignment to `centers`."""

    path: list[Floats]  # It lists the centres at the start and after each iteration.
    history: Floats  # It lists the objective after each iteration.
    converged: bool

    @property
    def centers(self) -> Floats:
        return self.path[-1]

    @property
    def objective(self) -> float:
        return float(self.history[-1])

    def renumbered(self, old_numbers: Ints) -> "Descent":
        """The same descent, with its centres in the order of `old_numbers`."""
        return replace(self, path=[centers.take(old_numbers, axis=1) for centers in self.path])

    def scaled(self, weight_unit: float) -> "Descent":
        """The same descent, for weights that are `weight_unit` times as large. It may reach infinity."""
        with np.errstate(over="ignore"):
            return replace(self, history=self.history * weight_unit)


def alternate(
    steps: Steps, centers: Floats, *, max_iter: int, tol: float, tick: Callable[[], object] = lambda: None
) -> Descent:
    """Iterate from `centers`, calling `tick` each time.

    While labels change, it stops when no centre would move by `tol` times its cluster's RMS radius.
    Once they don't, it goes on until the centres have arrived.
    """

    def plan(changed: bool) -> tuple[Proposal, Bools]:
        proposal = steps.propose(centers, thorough=False)
        if proposal.ambiguous.any() and not (changed and (proposal.shift > tol * proposal.radius).any()):
            proposal = steps.propose(centers, thorough=True)
        moving = proposal.shift > steps.space.negligible_shift(proposal)
        if changed:
            unfinished = (proposal.shift > tol * proposal.radius).any()
            moving &= unfinished & (proposal.shift > _WAIT_SHARE * tol * proposal.radius)
        return proposal, moving

    centers, _ = steps.assign(centers)
    proposal, moving = plan(changed=False)
    path, history = [centers], []
    stalled = np.zeros_like(moving)
    for _ in range(max_iter):
        if moving.any():
            earlier, moved = proposal, moving
            centers, changed = steps.assign(np.where(moving, proposal.centers, centers))
            proposal, moving = plan(changed)
            # Where many centres are equally good (the median of two points), rounding alone moves one.
            no_gain = proposal.objective >= earlier.objective * (1 - 1e-13)
            stalled |= moved & no_gain & (proposal.shift >= 0.7 * earlier.shift)
            stalled &= not changed
            moving &= ~stalled
        path.append(centers)
        history.append(proposal.objective.sum())
        tick()
        if not moving.any():
            break
    return Descent(path, _without_rounding_rises(np.array(history)), converged=not moving.any())


def _without_rounding_rises(history: Floats) -> Floats:
    # No step raises the objective, but rounding can make an unchanged one seem to rise.
    ceiling = np.maximum.accumulate(history[::-1])[::-1]
    return np.where(ceiling <= history * (1 + 1e-7), ceiling, history)
