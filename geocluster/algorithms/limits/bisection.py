"""Make starting centres that nearly meet the bounds, by bisecting clusters into equally full pieces."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geocluster.algorithms.assignment.costs import Pairs
from geocluster.algorithms.limits.coarsening import Demand
from geocluster.algorithms.limits.problem import Problem
from geocluster.arrays import Floats, Ints

_SAMPLES_PER_PIECE = 32


class Start(NamedTuple):
    """A descent starts from centres, a guess at their dual prices, and any links that are worth trying."""

    centers: Floats
    prices: Floats | None = None
    hints: Pairs | None = None

    def first_prices(self, demand: Demand) -> Floats:
        """Return a new array with a price for each kind and centre."""
        return (
            np.zeros((len(demand.amounts), self.centers.shape[1]))
            if self.prices is None
            else self.prices.copy()
        )


def fullness(problem: Problem, amounts: Floats) -> Floats:
    """Return how many clusters each column of `amounts` would fill."""
    high = np.minimum(problem.split_bounds.high.mean(axis=1), amounts.sum(axis=1))
    return np.max(amounts[high > 0] / high[high > 0, None], axis=0)


def totals(demand: Demand, labels: Ints, k: int) -> Floats:
    """Return how much of each kind each cluster holds."""
    return np.array([np.bincount(labels, amounts, k) for amounts in demand.amounts])


def divide(problem: Problem, demand: Demand, centers: Floats, labels: Ints) -> Start:
    """Make k centres from fewer, by cutting up the fullest of the clusters in `labels`.

    A piece near each fixed centre goes to that centre. If `centers` lacks the fixed ones, any piece may.
    """
    job, space, n_given = problem.job, problem.space, centers.shape[1]
    held = totals(demand, labels, n_given)
    sizes = held[0].round().astype(np.intp)
    served = np.flatnonzero((sizes[: job.n_fixed] > 0) if n_given > 1 else np.ones(job.n_fixed))
    n_pieces = np.minimum(sizes, 1)
    # Pieces are apportioned by fullness, as in D'Hondt's method, but no cluster gets more than it has rows.
    owners = np.repeat(np.arange(n_given), np.minimum(sizes, job.k))
    so_far = np.arange(1, len(owners) + 1) - np.searchsorted(owners, owners)
    urgency = np.where(so_far < sizes[owners], fullness(problem, held)[owners] / so_far, -1)
    n_more = job.k - job.n_fixed + len(served) - n_pieces.sum()
    n_pieces += np.bincount(np.resize(owners[np.argsort(-urgency, kind="stable")], n_more), minlength=n_given)

    sample, means = _bisect(problem, demand, labels, n_pieces)
    pieces, origins = space.from_axes(means), np.repeat(np.arange(n_given), n_pieces)
    uncut = n_pieces[origins] == 1
    pieces[:, uncut] = centers[:, origins[uncut]]
    taken = linear_sum_assignment(cdist(job.fixed[: space.n_axes, served].T, pieces[: space.n_axes].T))[1]
    free, numbers = np.delete(np.arange(len(origins)), taken), np.empty(len(origins), dtype=np.intp)
    numbers[taken], numbers[free] = served, np.arange(job.n_fixed, job.k)
    pairs = np.unique(sample * job.k + numbers.repeat(_SAMPLES_PER_PIECE))
    return Start(np.hstack([job.fixed, pieces[:, free]]), hints=np.divmod(pairs, job.k))


def _bisect(problem: Problem, demand: Demand, labels: Ints, n_pieces: Ints) -> tuple[Ints, Floats]:
    """Halve clusters across their length until each is in `n_pieces`. Give a sample of each, and its mean."""
    # Rows are sampled in proportion to what they fill, so equal parts of the sample are equally full.
    order, filling = np.argsort(labels, kind="stable"), fullness(problem, demand.amounts) + 1e-9 / len(labels)
    n_samples = _SAMPLES_PER_PIECE * n_pieces
    strides = np.repeat(np.bincount(labels, filling, len(n_pieces)) / np.maximum(n_samples, 1), n_samples)
    marks = np.searchsorted(np.cumsum(filling[order]), np.cumsum(strides) - strides / 2)
    sample, counts = order[marks.clip(max=len(order) - 1)], n_pieces[n_pieces > 0]
    while True:
        axes, sizes = demand.points[: problem.space.n_axes, sample], _SAMPLES_PER_PIECE * counts
        starts, part = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(counts)), sizes)
        means = np.add.reduceat(axes, starts, axis=1) / sizes
        if counts.max() == 1:
            return sample, means
        offsets, directions = axes - means[:, part], problem.job.rng.normal(size=means.shape)
        for _ in range(3):  # A few power iterations only approach the long axis, which lets starts differ.
            along = (offsets * directions[:, part]).sum(axis=0)
            directions = np.add.reduceat(offsets * along, starts, axis=1)
            directions /= np.maximum(np.abs(directions).max(axis=0), np.finfo(float).tiny)
        sample = sample[np.lexsort((along, part))]
        counts = np.column_stack([counts // 2, counts - counts // 2]).ravel()
        counts = counts[counts > 0]
