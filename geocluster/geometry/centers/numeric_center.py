"""The centre of one group under any distance, by numerical minimisation in the centre's tangent plane."""

from collections.abc import Callable
from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.geometry.groups import Groups
from geocluster.geometry.space import Proposal, SmoothSpace

_LEAST_GAIN = 1e-11  # A smaller share of the objective may be rounding.
_GOOD_GAIN = 1e-7  # A search that gains less needs no restart.
_MAX_RESTARTS = 8
_MEMBERS_TRIED = 8
_WORST_RATIO = 1e6  # The minimisers can't work with infinity.


class CenterSearch:
    """Lowers Σ w·d^power from `center`. It keeps the best place ever tried, so it can't end up worse."""

    def __init__(
        self,
        builtin: SmoothSpace,
        distances: Callable[[Floats, Floats], Floats],
        members: Floats,
        weights: Floats,
        center: Floats,
        power: int,
    ) -> None:
        self.builtin, self.distances, self.power = builtin, distances, power
        self.members, self.weights = np.ascontiguousarray(members), weights
        self.center = self.best = np.ascontiguousarray(center)
        self.group = Groups.whole(len(weights))
        self.least = np.inf
        self.present = self._try(self.center)
        self.offsets = builtin.offsets(self.members, self.group.rows, self.center, self.group.owners())
        spread = np.sqrt((self.offsets**2 * weights).sum(axis=1) / (weights.sum() or 1))
        self.radius = float(np.linalg.norm(spread))
        # Steps are in units of each axis's spread, so that tolerances mean the same at any scale.
        self.units = np.where(spread > 1e-9 * self.radius, spread, 1e-3 * self.radius)

    def proposal(self) -> Proposal:
        """The best place so far, if it is really better than the present centre."""
        proposal = Proposal.blank(self.center)
        proposal.objective[0], proposal.radius[0] = self.present, self.radius
        if self._gained(self.present, _LEAST_GAIN):
            proposal.centers, proposal.shift = self.best, self.builtin.distances(self.center, self.best)
        return proposal

    def search_anywhere(self, thorough: bool) -> None:
        """Search among all places. Guesses come first, because each costs just one pass over the members."""
        if self.present == 0 or self.radius == 0:
            return
        usual = self.builtin.recenter(
            self.members, self.weights, self.group, self.center, self.power, thorough
        )
        self._try(usual.centers)
        if self.power == 1:
            self._try(self.builtin.move(self.center, self._axis_medians()[:, None]))
        n_axes = len(self.units)
        if thorough or not self._gained(self.present, _GOOD_GAIN):
            budget = (30 if thorough else 4) * (n_axes + 1)
            self._minimise("L-BFGS-B", maxfun=budget, maxls=4, gtol=1e-6, ftol=1e-12)
        if thorough:
            self._try_members()
            self._search_without_gradients()

    def search_data_values(self) -> None:
        """Search among values that the data holds: the members, and each column's commonest."""
        modes = np.empty_like(self.center)
        for axis, column in enumerate(self.members):
            values, codes = np.unique(column, return_inverse=True)
            modes[axis] = values[np.bincount(codes, self.weights).argmax()]
        self._try(modes)
        self._try_members()

    def _search_without_gradients(self) -> None:
        """Search without gradients, as the distance may have kinks. Restart, as a simplex may collapse."""
        n_axes = len(self.units)
        budget = min(300 * n_axes, 3000)
        simplex = np.vstack([np.zeros(n_axes), np.eye(n_axes)])
        for restart in range(_MAX_RESTARTS):
            before = self.least
            self._minimise(
                "Nelder-Mead",
                initial_simplex=simplex * (0.2, -0.02, 0.02, -0.2)[restart % 4],
                adaptive=n_axes > 2,
                xatol=1e-4,
                fatol=1e-10,
                maxfev=budget,
            )
            if n_axes > 2 and restart == 0:  # The simplex weakens as axes are added; line searches don't.
                self._minimise("Powell", xtol=1e-4, ftol=1e-9, maxfev=budget)
            if not self._gained(before, _GOOD_GAIN):
                return

    def _try_members(self) -> None:
        """Try the nearest and heaviest members, since a median often lies right on one."""
        gaps = self.builtin.distances(self.members, self.best) / np.maximum(self.weights, 1e-100)
        for member in np.argsort(gaps, kind="stable")[:_MEMBERS_TRIED]:
            self._try(self.members[:, [member]])

    def _axis_medians(self) -> Floats:
        ranks = np.argsort(self.offsets, axis=1)
        middle = (self.weights[ranks].cumsum(axis=1) >= self.weights.sum() / 2).argmax(axis=1)
        axes = np.arange(len(ranks))
        return self.offsets[axes, ranks[axes, middle]]

    def _minimise(self, method: str, **options: Any) -> None:
        from scipy.optimize import minimize  # It is slow to load, and the built-in metrics don't need it.

        origin, start = self.best, self.least

        def ratio(step: Floats) -> float:
            if not step.any():
                return 1.0
            # A metric that ignores length, as cosine does, would let a line search run off for ever.
            place = self.builtin.move(origin, (step.clip(-100, 100) * self.units)[:, None])
            return min(self._try(place) / start, _WORST_RATIO)

        if start > 0:
            minimize(ratio, np.zeros(len(self.units)), method=method, options=options)

    def _try(self, place: Floats) -> float:
        lengths = self.distances(self.members, place)
        objective = float((self.weights * lengths**self.power).sum()) if lengths.max() < np.inf else np.inf
        if objective < self.least:
            self.best, self.least = np.ascontiguousarray(place), objective
        return objective

    def _gained(self, before: float, share: float) -> bool:
        return self.least < before * (1 - share)
