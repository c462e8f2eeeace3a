"""Take centres out of a cover by letting the others slide into the gap.

A set cover chooses among a finite list of sites. Where rows are dense, a good cover is close to a hexagonal
lattice, and no affordable list has sites that mesh so well. Here centres move freely instead. Each row that
is out of reach pulls on its nearest centre, and pulls harder the longer it stays out.

The work is done with balls on Cartesian axes, so 180° and the poles are no special case. A ball cuts its
widest circle from the globe when its centre lies in that circle's plane, so centres may go underground.
"""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from geocluster.arrays import Floats, Ints
from geocluster.kernels.chords import square_to_point
from geocluster.kernels.decorators import kernel

_NEIGHBOURS = 12  # A row passes from its centre only to one of this many nearest centres at a time.
_STEPS = 40  # Centres take this many steps before their neighbours are listed again.
_TARGET = 0.96  # Rows pull until they are within this share of the radius, so that they do get inside.
_RIM = 0.89  # A row that is within this share of the radius is unlikely to be outside a few steps later.
_RATE, _MOMENTUM = 0.5, 0.8
_GROWTH, _DECAY = 1.05, 0.999  # A step multiplies a row's pull by these, outside the radius and inside it.
_PATIENCE = 4  # A trial is given up after this many rounds with no progress.


def fewer_centers(rows: Floats, centers: Floats, radius: float, n_rounds: int) -> Floats:
    """Return as few balls of `radius` as are found to hold the `rows`, or else `centers`, which do.

    Both have a line for each point. A round is `_STEPS` steps of all centres.
    """
    origin = rows.mean(axis=0)
    rows, best = (rows - origin) / radius, (centers - origin) / radius
    n_dropped, n_failures, n_skipped = max(1, len(best) // 16), 0, 0
    while len(best) > n_dropped and n_rounds > 0 and n_failures < 3:
        trial = np.delete(best, _least_needed(rows, best, n_dropped, n_skipped), axis=0)
        covered, n_used = _relax(rows, trial, n_rounds)
        n_rounds -= n_used
        if covered:
            best, n_failures = trial, 0
        else:
            n_failures, n_skipped = n_failures + (n_dropped == 1), n_skipped + 1
        if not covered or n_used > 3:
            n_dropped = max(1, n_dropped // 2)
    return centers if len(best) == len(centers) else origin + radius * best


def _least_needed(rows: Floats, centers: Floats, count: int, n_skipped: int) -> list[int]:
    """Choose centres, no two of them neighbours, whose rows the other centres most nearly reach."""
    tree = KDTree(centers)
    lengths, nearest = tree.query(rows[:: 1 + len(rows) // (100 * len(centers))], k=2)
    losses = np.zeros(len(centers))
    np.maximum.at(losses, nearest[:, 0], lengths[:, 1])
    chosen: list[int] = []
    blocked = np.zeros(len(centers), dtype=bool)
    for center in np.roll(np.argsort(losses, kind="stable"), -n_skipped):
        if not blocked[center] and len(chosen) < count:
            chosen.append(center)
            blocked[tree.query_ball_point(centers[center], 2.5)] = True
    return chosen


def _relax(rows: Floats, centers: Floats, n_rounds: int) -> tuple[bool, int]:
    """Move `centers` until all rows are within 1 of them. Say whether they are, and the rounds used."""
    labels = KDTree(centers).query(rows)[1]
    pulls, motion = np.ones(len(rows)), np.zeros((3, len(centers), rows.shape[1]))
    active, least, n_stalled = np.empty(len(rows), dtype=np.int64), np.inf, 0
    n_near = min(_NEIGHBOURS, len(centers))
    for n_used in range(1, n_rounds + 1):
        neighbours = cdist(centers, centers, "sqeuclidean").argpartition(n_near - 1)[:, :n_near].copy()
        excess = _slide(rows, centers, neighbours, labels, pulls, motion, active)
        least, n_stalled = (excess, 0) if excess < 0.9 * least else (least, n_stalled + 1)
        if excess == 0 or n_stalled == _PATIENCE:
            return excess == 0, n_used
    return False, n_rounds


@kernel
def _slide(
    rows: Floats, centers: Floats, neighbours: Ints, labels: Ints, pulls: Floats, motion: Floats, active: Ints
) -> float:
    """Take steps of gradient descent with momentum. Return the least total excess, which is 0 for a cover."""
    velocity, force, stiffness = motion[0], motion[1], motion[2]
    least, n_active, check_all = np.inf, 0, True
    for step in range(_STEPS):
        # Only rows near the rim matter, so most steps look at no others.
        check_all |= step % 10 == 0
        if check_all:
            n_active = 0
            for row in range(len(rows)):
                active[n_active] = row
                n_active += square_to_point(rows, row, centers, labels[row]) > _RIM**2
        excess = 0.0
        for row in active[:n_active]:
            label = labels[row]
            square = square_to_point(rows, row, centers, label)
            if square > _TARGET**2:
                for other in neighbours[label]:
                    nearer = square_to_point(rows, row, centers, other)
                    if nearer < square:
                        label, square = other, nearer
                labels[row] = label
            pulls[row] = pulls[row] * _GROWTH if square > 1 else max(pulls[row] * _DECAY, 1.0)
            pulls[row] = min(pulls[row], 1e6)
            if square > _TARGET**2:
                length = np.sqrt(square)
                excess += max(length - 1, 0.0)
                stiffness[label, 0] += pulls[row]
                strain = pulls[row] * (1 - _TARGET / length)
                for axis in range(rows.shape[1]):
                    force[label, axis] += strain * (rows[row, axis] - centers[label, axis])
        if excess == 0 and check_all:
            return 0.0
        check_all, least = excess == 0, min(least, excess) if excess else least
        for center in range(len(centers)):
            for axis in range(rows.shape[1]):
                push = _RATE * force[center, axis] / max(stiffness[center, 0], 1.0)
                velocity[center, axis], force[center, axis] = _MOMENTUM * velocity[center, axis] + push, 0.0
                centers[center, axis] += 0.0 if check_all else velocity[center, axis]
            stiffness[center, 0] = 0.0
    return least
