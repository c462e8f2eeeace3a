"""Move centres under the constraint that they stay within a radius of all their members.

The work is done in each centre's tangent plane. Unrolling never shortens a distance, so a place that is
close enough there is close enough on the surface.
"""

import numpy as np

from geocluster.algorithms.assignment.chord_costs import margin
from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.groups import Groups
from geocluster.geometry.space import Proposal, SmoothSpace
from geocluster.kernels.decorators import kernel

_MAX_SUPPORT = 64  # The support is the members that hold a centre back. It has at most this many.
_MEDIAN_STEPS = 12  # A median takes this many of Weiszfeld's steps at a time.
_LEAST_GAIN = 1e-10  # A smaller share may be rounding.
_AT, _TARGET, _MIX, _BEST = range(4)  # These name the working points of the kernels.


class RadiusConstrained(SmoothSpace):
    """This is the space `free`, but a centre goes to the best place within `radius` of its members.

    Where there is none, it goes to the middle of the smallest circle around them.
    """

    def __init__(self, free: SmoothSpace, radius: float) -> None:
        self.free, self.radius = free, radius
        self.n_axes, self.geographic = free.n_axes, free.geographic
        self.inverse_semi_axes = free.inverse_semi_axes

    def embed(self, *columns: Floats) -> Floats:
        return self.free.embed(*columns)

    def coordinates(self, points: Floats) -> Floats:
        return self.free.coordinates(points)

    def from_axes(self, axes: Floats) -> Floats:
        return self.free.from_axes(axes)

    def distances(self, first: Floats, second: Floats) -> Floats:
        return self.free.distances(first, second)

    def nearest(self, points: Floats, centers: Floats) -> Ints:
        return self.free.nearest(points, centers)

    def resolution(self, centers: Floats) -> Floats | float:
        return self.free.resolution(centers)

    def offsets(self, points: Floats, rows: Ints, centers: Floats, owners: Ints) -> Floats:
        return self.free.offsets(points, rows, centers, owners)

    def move(self, centers: Floats, steps: Floats) -> Floats:
        return self.free.move(centers, steps)

    def recenter_batch(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        proposal = self.free.recenter_batch(points, weights, groups, centers, power, thorough)
        each = np.arange(len(groups), dtype=np.int32)
        steps = self.offsets(proposal.centers, each, centers, each).T.copy()
        members = self.offsets(points, groups.rows, centers, groups.owners()).T.copy()
        held, slack = np.zeros(len(groups), dtype=np.bool_), margin(self, centers, self.radius)
        scratch = np.empty((4, steps.shape[1])), np.empty(_MAX_SUPPORT, np.int64), np.empty(_MAX_SUPPORT)
        inner, outer = max(self.radius - slack, 0.0) ** 2, (self.radius + slack) ** 2
        _constrain_steps(
            members, weights.take(groups.rows), groups.bounds, power, inner, outer, scratch, steps, held
        )
        proposal.shift[held] = np.linalg.norm(steps[held], axis=1)
        proposal.centers[:, held] = centers[:, held]
        moved = held & (proposal.shift > 0)
        if moved.any():
            proposal.centers[:, moved] = self.move(centers[:, moved], steps[moved].T)
        return proposal


@kernel
def _square(members: Floats, member: int, at: Floats) -> float:
    square = 0.0
    for axis in range(len(at)):
        square += (members[member, axis] - at[axis]) ** 2
    return square


@kernel
def _farthest(members: Floats, at: Floats) -> tuple[int, float]:
    farthest, most = 0, 0.0
    for member in range(len(members)):
        square = _square(members, member, at)
        if square > most:
            farthest, most = member, square
    return farthest, most


@kernel
def _minimax(members: Floats, n_support: int, pull: float, scratch: tuple) -> float:
    """Minimise (1 − pull)·(greatest squared distance to the support) + pull·(that to the target).

    The answer mixes the target with a weighted mean of the support. Each pairwise Frank-Wolfe step shifts
    mass from the nearest member that has some to the farthest. Return the greatest squared distance.
    """
    places, support, mass = scratch
    at, most = places[_AT], 0.0
    for _ in range(300):
        for axis in range(len(at)):
            mean = 0.0
            for i in range(n_support):
                mean += mass[i] * members[support[i], axis]
            at[axis] = mean + pull * (places[_TARGET, axis] - mean)
        far, near, most, least = 0, 0, 0.0, np.inf
        for i in range(n_support):
            square = _square(members, support[i], at)
            if square > most:
                far, most = i, square
            if square < least and mass[i] > 0:
                near, least = i, square
        if most - least <= 1e-11 * most:
            break
        apart = _square(members, support[far], members[support[near]])
        shifted = min(mass[near], (most - least) / (2 * (1 - pull) * apart))
        mass[far] += shifted
        mass[near] -= shifted
    return most


@kernel
def _project(members: Floats, limit: float, scratch: tuple) -> float:
    """Go as near the target as the squared radius `limit` allows. Return the squared radius there."""
    places, support, mass = scratch
    farthest, most = _farthest(members, places[_TARGET])
    for axis in range(places.shape[1]):
        places[_AT, axis] = places[_TARGET, axis]
    reached, n_support = limit, np.int64(0)
    while most > max(limit, reached * (1 + 1e-10)) and n_support < len(support):
        support[n_support], mass[n_support] = farthest, 1.0 if n_support == 0 else 0.0
        n_support += 1
        low, high = 0.0, 1.0
        reached = _minimax(members, n_support, low, scratch)
        if reached < limit:
            for _ in range(34):
                pull = 0.5 * (low + high)
                if _minimax(members, n_support, pull, scratch) < limit * (1 - 1e-9):
                    low = pull
                else:
                    high = pull
            reached = _minimax(members, n_support, low, scratch)
        farthest, most = _farthest(members, places[_AT])
    return most


@kernel
def _constrain_steps(
    offsets: Floats,
    all_weights: Floats,
    bounds: Ints,
    power: int,
    inner: float,
    outer: float,
    scratch: tuple,
    steps: Floats,
    held: Bools,
) -> None:
    """Shorten the steps that would leave a member beyond the squared radius `inner`, and mark them."""
    places = scratch[0]
    at, target, mix, best = places[_AT], places[_TARGET], places[_MIX], places[_BEST]
    for group in range(len(steps)):
        start, stop = bounds[group], bounds[group + 1]
        members, weights = offsets[start:stop], all_weights[start:stop]
        if _farthest(members, steps[group])[1] <= inner:
            continue
        held[group] = True
        for axis in range(len(at)):
            target[axis], best[axis] = steps[group, axis], 0.0
        stray = _farthest(members, best)[1]
        least = 0.0 if stray <= outer else np.inf
        for i in range(len(members)):
            square = _square(members, i, best)
            least += weights[i] * (square if power == 2 else np.sqrt(square)) * (1 - _LEAST_GAIN)
        for _ in range(1 if power == 2 else _MEDIAN_STEPS):
            most = _project(members, inner, scratch)
            if most > inner and (stray <= outer or most > stray * (1 - 1e-9)):
                break
            # Weiszfeld's step minimises a squared distance, so under the radius it is a projection too.
            objective = total = 0.0
            for axis in range(len(at)):
                mix[axis] = 0.0
            for i in range(len(members)):
                square = _square(members, i, at)
                objective += weights[i] * (square if power == 2 else np.sqrt(square))
                share = weights[i] / np.sqrt(square + 1e-18 * most)
                total += share
                for axis in range(len(at)):
                    mix[axis] += share * members[i, axis]
            for axis in range(len(at)):
                target[axis] = mix[axis] / total
                best[axis] = at[axis] if objective < least else best[axis]
            least = min(least, objective)
            if most > inner:
                break
        for axis in range(len(at)):
            steps[group, axis] = best[axis]
