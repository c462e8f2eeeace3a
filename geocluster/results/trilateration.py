"""Find a cluster's centre again from its members' distances to it, by least-squares trilateration."""

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.space import SmoothSpace

_MEMBERS_USED = 64
_STEPS = 12
_MATCH_SHARE = 1e-7
_MOST_PAIRS = 20_000_000
_SLACK_SHARE, _SLACK_M = 1e-5, 0.01


def recover_centers(
    space: SmoothSpace, rows: Floats, labels: Ints, lengths: Floats, starts: Floats
) -> tuple[Floats, Bools]:
    """The centres that lie at `lengths` from the rows, and which were found. The rest stay at `starts`."""
    k = len(starts)
    members = _some_members(np.where(np.isfinite(lengths), labels, -1))
    if not len(members):
        return starts, np.zeros(k, dtype=bool)
    points, owners, lengths = (
        space.embed(*rows[members].T),
        labels[members].astype(np.int32),
        lengths[members],
    )
    every, sizes = np.arange(len(members), dtype=np.int32), np.bincount(owners, minlength=k)

    def means(values: Floats) -> Floats:
        totals = np.zeros((k, *values.shape[1:]))
        np.add.at(totals, owners, values)
        return (totals.T / sizes.clip(min=1)).T

    centers = space.embed(*starts.T)
    for _ in range(_STEPS):
        # A member at v in the tangent plane gives |v - step|² = length². Subtracting the cluster's mean
        # equation cancels |step|², which leaves a linear least-squares problem.
        offsets = space.offsets(points, every, centers, owners).T
        excess = (offsets**2).sum(axis=1) - lengths**2
        spread = offsets - means(offsets)[owners]
        inverse = np.linalg.pinv(means(spread[:, :, None] * spread[:, None, :]), rcond=1e-10, hermitian=True)
        steps = np.einsum("kij,kj->ik", inverse, means(spread * excess[:, None])) / 2
        centers = space.move(centers, np.ascontiguousarray(steps))
    miss = np.abs(space.distances(points, centers[:, owners]) - lengths)
    astray = ~(miss <= _SLACK_SHARE * means(lengths)[owners] + _SLACK_M * space.geographic)
    found = (sizes > 0) & (np.bincount(owners, astray, k) == 0)
    return np.where(found[:, None], space.coordinates(centers), starts), found


def find_edits(
    space: SmoothSpace, rows: Floats, labels: Ints, lengths: Floats, centers: Floats, found: Bools
) -> Bools:
    """Which clusters gained or lost rows. A row that was moved still has its distance from the old centre."""
    k, known = len(centers), np.flatnonzero(~np.isnan(rows[:, 0]))
    points, middles, labels, lengths = (
        space.embed(*rows[known].T),
        space.embed(*centers.T),
        labels[known],
        lengths[known],
    )
    slack = _MATCH_SHARE * lengths + _SLACK_M * space.geographic
    own = np.flatnonzero(np.append(found, False)[labels])
    fits = np.zeros(len(known), dtype=bool)
    fits[own] = np.abs(space.lengths(points[:, own], middles, labels[own]) - lengths[own]) <= 100 * slack[own]
    edited = np.bincount(labels + 1, ~fits, k + 1)[1:] > 0
    strays = np.flatnonzero(~fits & (lengths > 0))
    strays = strays[:: 1 + len(strays) * int(found.sum()) // _MOST_PAIRS]
    for cluster in np.flatnonzero(found & ~edited) if len(strays) else ():
        apart = space.lengths(points[:, strays], middles[:, [cluster]], np.zeros(len(strays), dtype=np.int32))
        edited[cluster] = (np.abs(apart - lengths[strays]) <= slack[strays]).any()
    return edited


def number_places(space: SmoothSpace, centers: Floats, lengths: Floats) -> Ints:
    """A number for each centre, which is the same for those that `lengths` can't tell apart."""
    step = 100 * (_MATCH_SHARE * np.nanmax(lengths, initial=0) + _SLACK_M * space.geographic) or 1
    cells = np.round(space.embed(*centers.T)[: space.n_axes].T / step)
    return np.unique(cells, axis=0, return_inverse=True)[1].ravel()


def _some_members(labels: Ints) -> Ints:
    """Up to `_MEMBERS_USED` rows of each cluster, spread evenly through its rows."""
    rows = np.flatnonzero(labels >= 0)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    owners = labels[rows]
    sizes = np.bincount(owners)
    rank = np.arange(len(rows)) - (sizes.cumsum() - sizes)[owners]
    return rows[rank % -(-sizes[owners] // _MEMBERS_USED) == 0]
