"""The centre of a group that spans much of the globe.

There the tangent plane's step falls far short, and past a hemisphere there are several local minima.
"""

from math import cos, sin

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.centers.tangent_steps import COMPACT_RADIANS, TangentSteps, tangent_steps
from geocluster.geometry.distance.earth_centred import LAT, LON
from geocluster.geometry.distance.series import MAX_FLATTENING
from geocluster.geometry.groups import Groups
from geocluster.geometry.space import SmoothSpace
from geocluster.threads import chunks

# The tangent plane overstates the objective's curvature by at most tan θ / θ, for members within θ.
ONE_STEP_SHORTFALL = float(np.tan(COMPACT_RADIANS) / COMPACT_RADIANS)

# On a sphere θ² is convex in cos θ, so a local mean with positive stiffness is the best on the globe. These
# margins leave room for the Earth's flattening, which tells most on members close to the antipode.
_LEAST_STIFFNESS = 0.25
_NEWTON_REACH_RADIANS, _PROOF_REACH_RADIANS = 2.8, 3.09
_MAX_NEWTON_STEPS = 100
_STEPS_TO_LEARN = 2
_HOPELESS = 100  # A descent is given up if this many more steps like its last wouldn't beat the best.
_SUMMARY_CELLS_PER_AXIS = 12
_N_LATTICE_STARTS = 400
_N_STARTS = 24
_N_SUMMARY_STEPS = 12
_N_FINALISTS = 4


def is_wide(space: SmoothSpace, steps: TangentSteps) -> Bools:
    """Which groups may have a better centre than the one that their steps lead to."""
    is_compact = steps.reach * space.inverse_semi_axes[0] <= COMPACT_RADIANS
    return ~(is_compact | _is_best_on_globe(space, steps, _NEWTON_REACH_RADIANS))


def settle_wide_group(
    space: SmoothSpace, points: Floats, weights: Floats, group: Groups, center: Floats, power: int
) -> Floats:
    """Return the group's best centre: the local minimum by `center`, unless another is truly lower."""
    best, steps = _descend(space, points, weights, group, center, power)
    # A group inside a hemisphere has one minimum there, and none lower outside.
    in_hemisphere = steps.reach[0] * space.inverse_semi_axes[0] <= 0.49 * np.pi
    if in_hemisphere or _is_best_on_globe(space, steps, _PROOF_REACH_RADIANS)[0]:
        return best
    least = steps.objective[0]
    for start in _other_starts(space, points, weights, group.rows, best, power):
        found, steps = _descend(space, points, weights, group, start, power, least)
        if steps.objective[0] < least * (1 - 1e-11):
            best, least = found, steps.objective[0]
    return best


def _is_best_on_globe(space: SmoothSpace, steps: TangentSteps, most_radians: float) -> Bools:
    per_a, _, per_b = space.inverse_semi_axes.tolist()
    is_round = abs(1 - per_a / per_b) <= MAX_FLATTENING
    return (steps.stiffness > (_LEAST_STIFFNESS if is_round else np.inf)) & (
        steps.reach < most_radians / per_a
    )


def _descend(
    space: SmoothSpace,
    points: Floats,
    weights: Floats,
    group: Groups,
    center: Floats,
    power: int,
    to_beat: float = np.inf,
) -> tuple[Floats, TangentSteps]:
    """Take quasi-Newton steps with a line search. Return the centre, and the step from there.

    BFGS starts from the sphere's Hessian and corrects it, since the flattening matters where that is small.
    """
    owners, per_radius = group.owners(), space.inverse_semi_axes[0]
    offsets = space.offsets(points, group.rows, center, owners)
    steps = tangent_steps(offsets, weights, group, power, per_radius**2)
    # A Hessian is a product of sums of weights, so these are kept near 1.
    shares = weights[group.rows]
    shares /= shares.sum()
    pull, inverse = _pull(offsets, shares, power), None
    for n_taken in range(_MAX_NEWTON_STEPS):
        safe = newton = steps.vectors
        if steps.landing_row[0] < 0 and safe.any():
            inverse = _inverse_hessian(offsets, shares, per_radius, power) if inverse is None else inverse
            newton = inverse @ pull[:, None]
            newton /= max(1.0, 2 * per_radius * np.hypot(*newton[:, 0]))
        if np.hypot(*newton[:, 0]) <= 1e-11 * steps.radius[0]:
            break
        for stride in (1, 1 / 4, 1 / 16, 1 / 64, 0):
            step = safe + stride * (newton - safe)
            trial = space.follow(steps._replace(vectors=step), points, center).centers
            offsets = space.offsets(points, group.rows, trial, owners)
            found = tangent_steps(offsets, weights, group, power, per_radius**2)
            if found.objective[0] <= steps.objective[0] * (1 + 1e-14):
                break
        gain, objective = steps.objective[0] - found.objective[0], found.objective[0]
        is_level = gain <= 1e-14 * objective
        is_close = steps.landing_row[0] < 0 and np.hypot(*safe[:, 0]) < 1e-6 * steps.radius[0]
        if is_level and is_close and power == 1:  # A median need only have the least objective.
            break
        turn, earlier_pull, pull = _compass(trial) @ _compass(center).T, pull, _pull(offsets, shares, power)
        if inverse is not None and stride and steps.landing_row[0] < 0:
            inverse = _learn(turn @ inverse @ turn.T, turn @ step[:, 0], turn @ earlier_pull - pull)
        else:
            inverse = None
        center, steps = trial, found
        if is_level and np.hypot(*found.vectors[:, 0]) >= np.hypot(*safe[:, 0]):
            break
        if n_taken >= _STEPS_TO_LEARN and objective - _HOPELESS * gain > to_beat:
            break
    return center, steps


def _pull(offsets: Floats, shares: Floats, power: int) -> Floats:
    """The objective's steepest descent, over its power."""
    if power == 1:
        length = np.hypot(offsets[0], offsets[1])
        shares = shares / np.where(length > 0, length, 1)
    return np.einsum("in,n->i", offsets, shares)


def _inverse_hessian(offsets: Floats, shares: Floats, per_radius: float, power: int) -> Floats:
    """The inverse of the objective's Hessian on a sphere, over its power, made positive."""
    hessian = np.zeros((2, 2))
    for chunk in chunks(len(shares)):
        east, north = offsets[:, chunk]
        length = np.sqrt(east * east + north * north)
        length[length == 0] = 1 / per_radius  # A member on the centre has no direction.
        share = shares[chunk] * length ** (power - 2)
        across = np.array([north, -east]) / length
        angle = np.minimum(length * per_radius, 3.1)
        hessian += np.einsum("in,jn->ij", across * (share * (angle / np.tan(angle) + 1 - power)), across)
        hessian += (power - 1) * share.sum() * np.eye(2)
    curvatures, directions = np.linalg.eigh(hessian)
    # Where the objective curves downwards, go on downhill rather than towards the saddle.
    return (directions / np.maximum(np.abs(curvatures), 1e-4 * per_radius ** (2 - power))) @ directions.T


def _learn(inverse: Floats, step: Floats, pull_lost: Floats) -> Floats:
    """Update an inverse Hessian by BFGS. Where the pull didn't weaken, lengthen the steps instead."""
    if (curvature := step @ pull_lost) <= 0:
        return 4 * inverse
    mix = np.eye(2) - np.outer(step, pull_lost) / curvature
    return mix @ inverse @ mix.T + np.outer(step, step) / curvature


def _compass(center: Floats) -> Floats:
    """The unit vectors east and north, a row each."""
    lon, lat = np.radians(center[[LON, LAT], 0])
    return np.array([[-sin(lon), cos(lon), 0], [-sin(lat) * cos(lon), -sin(lat) * sin(lon), cos(lat)]])


def _other_starts(
    space: SmoothSpace, points: Floats, weights: Floats, rows: Ints, known: Floats, power: int
) -> list[Floats]:
    """Find the minima that may rival `known`, by descending from many starts on a summary of the group."""
    approximate = space.approximate()
    summary, summary_weights = _summarise(space, points, weights, rows)
    size = len(summary_weights)
    starts = np.hstack([space.from_axes(_lattice()), summary])
    cosines = np.einsum("is,in->sn", _directions(starts), _directions(summary))
    spherical = np.einsum("sn,n->s", np.arccos(np.clip(cosines, -1, 1)) ** power, summary_weights)
    centers = np.hstack([known, starts[:, _lowest_apart(starts, spherical, 0.25, _N_STARTS)]])

    for n_taken in range(_N_SUMMARY_STEPS):
        n_starts = centers.shape[1]
        copies = Groups(np.tile(np.arange(size, dtype=np.int32), n_starts), np.arange(n_starts + 1) * size)
        proposal = approximate.recenter(summary, summary_weights, copies, centers, power, False)
        # Starts that are well behind the best are dropped, by a margin that narrows as they converge.
        promising = proposal.objective <= (1.02 + 0.15 * 0.6**n_taken) * proposal.objective.min()
        promising[0] = True
        centers, ranking = proposal.centers.compress(promising, axis=1), proposal.objective[promising]
    ranking[0] = -np.inf  # With `known` ranked first, the starts that converged to it are passed over.
    return [centers[:, [start]] for start in _lowest_apart(centers, ranking, 0.03, 1 + _N_FINALISTS)[1:]]


def _summarise(space: SmoothSpace, points: Floats, weights: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """The group itself if it is small, else its weighted means in a coarse grid."""
    side = _SUMMARY_CELLS_PER_AXIS
    if len(rows) <= 4 * side**2:
        return points.take(rows, axis=1), weights[rows]
    sums = np.zeros((4, side**3))
    for chunk in chunks(len(rows)):
        axes, weight = points[:3, rows[chunk]], weights[rows[chunk]]
        x, y, z = ((axes * space.inverse_semi_axes[:, None] + 1) * (0.499 * side)).astype(np.intp)
        cell = (x * side + y) * side + z
        sums += [np.bincount(cell, values, side**3) for values in (*(axes * weight), weight)]
    sums = sums[:, sums[3] > 0]
    return space.from_axes(sums[:3]), sums[3].copy()


def _lattice() -> Floats:
    """Unit vectors spread evenly along a Fibonacci spiral."""
    index = np.arange(_N_LATTICE_STARTS)
    height, lon = 1 - (2 * index + 1) / _N_LATTICE_STARTS, index * np.pi * (3 - np.sqrt(5))
    return np.array([np.sqrt(1 - height**2) * np.cos(lon), np.sqrt(1 - height**2) * np.sin(lon), height])


def _directions(points: Floats) -> Floats:
    return points[:3] / np.linalg.norm(points[:3], axis=0)


def _lowest_apart(points: Floats, values: Floats, apart_radians: float, most: int) -> list[int]:
    """The points of lowest finite value, passing over any that is close to one already taken."""
    directions, values = _directions(points), values.copy()
    taken: list[int] = []
    while len(taken) < most and values.min() < np.inf:
        taken.append(int(values.argmin()))
        values[directions[:, taken[-1]] @ directions > np.cos(apart_radians)] = np.inf
    return taken
