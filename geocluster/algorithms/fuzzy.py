"""Fuzzy c-means (Bezdek 1981), in which each point belongs a little to every centre."""

from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from geocluster.algorithms.budget import share_budget
from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.kmeans.engine import fit_centers
from geocluster.algorithms.kmeans.plan import MANY_PLACES, count_places
from geocluster.algorithms.loop import Descent, Steps, alternate
from geocluster.algorithms.partition import label_points, too_few_places
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.geometry.groups import Groups
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.space import Proposal, Space
from geocluster.memory import require_memory
from geocluster.methods.centers import FuzzyMethod
from geocluster.notices import notice
from geocluster.threads import chunks

_SHARES_AT_ONCE = 2**16
_LEAST_CELLS = 200
_CELL_GROWTH = 8
_MOST_QUICK_SHARES = 2**22  # The quick steps keep several whole tables.
_SHRINKAGE = 0.05  # A shrunken start's centres are at this share of their distance from the data's mean.
_BUDGET_SHARES = 5e6  # With a whole budget, the random swaps' iterations work out this many memberships.
_SHARES_PER_CALL = 7000  # An iteration's calls to NumPy take as long as this many memberships.
_WIDE_RADIANS = 0.6  # Under this RMS radius, the cost is convex wherever a better centre could lie.
_MOST_FUZZINESS = 50  # Not far beyond this, uᵐ underflows.
_ROWS_AT_ONCE = 8192
_MOST_RADIANS = 3.0  # Nearer the antipode, the flattening would swamp a point's direction.
_TINY = np.finfo(float).tiny
_MOST_REACH = 200  # An extrapolation stands for at most about twice this many steps.


def fit(method: FuzzyMethod, sample: Sample) -> Fit:
    """The centres and memberships u with the least Σ w·uᵐ·d² that the search finds."""
    if not isinstance(method.fuzziness, Real) or not 1 < float(method.fuzziness) <= _MOST_FUZZINESS:
        raise InputError(
            f"{option('fuzziness')} must be above 1 and at most {_MOST_FUZZINESS}; "
            f"got {method.fuzziness!r}. 2 is usual."
        )
    job, points, counted = Job.read(method, sample), sample.points, sample.weights > 0
    _require_table(len(counted), job.k)
    descent = _descend(job, points.compress(counted, axis=1), sample.weights[counted], method.fuzziness)
    labels = label_points(job.space, points, descent.centers)
    if (n_used := len(np.unique(labels[counted]))) < job.k:
        notice(
            f"Only {n_used} of the {job.k} centres are the nearest to some row. A lower "
            f"{option('fuzziness')} keeps centres apart."
        )
    columns = row_columns(method, job.space, points, descent.centers)
    return Fit(job.space, labels, descent.centers, descent, row_columns=columns)


def row_columns(method: FuzzyMethod, space: Space, points: Floats, centers: Floats) -> dict[str, Floats]:
    """Each row's membership of each cluster, which new and edited rows get too."""
    return {"membership": share_points(space, points, centers, method.fuzziness)[0]}


def share_points(space: Space, points: Floats, centers: Floats, fuzziness: float) -> tuple[Floats, Floats]:
    """The memberships, and each point's Σ uᵐ·d², by the space's full accuracy."""
    n, k = points.shape[1], centers.shape[1]
    _require_table(n, k)
    shares, costs = np.empty((n, k)), np.empty(n)

    def share(chunk: slice) -> None:
        some = np.ascontiguousarray(points[:, chunk])
        sole = np.zeros(some.shape[1], dtype=np.int32)
        lengths = np.array([space.lengths(some, centers[:, [j]], sole) for j in range(k)]).T
        shares[chunk] = own = memberships(lengths, fuzziness)
        costs[chunk] = (own**fuzziness * lengths**2).sum(axis=1)

    space.map(share, chunks(n, _ROWS_AT_ONCE))
    return shares, costs


def _require_table(n_rows: int, k: int) -> None:
    n_bytes = 8 * n_rows * (k + 24)  # The points and the working arrays take the room of 24 more columns.
    require_memory(
        n_bytes, f"The table of {n_rows:,} × {k:,} memberships", "Use KMeans, which keeps none, or a lower k."
    )


def memberships(lengths: Floats, fuzziness: float) -> Floats:
    """The best memberships for a table of distances. A point on a centre belongs wholly to it.

    >>> memberships(np.array([[1.0, 2.0], [0.0, 5.0]]), fuzziness=2).tolist()
    [[0.8, 0.2], [1.0, 0.0]]
    """
    # Ratios to the nearest can't overflow, however close the fuzziness is to 1.
    shares = np.divide(
        lengths.min(axis=1, keepdims=True), lengths, out=np.ones_like(lengths), where=lengths > 0
    )
    shares **= 2 / (fuzziness - 1)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


class SoftPartition:
    """Fuzzy assignment of points, which should be in spatial order."""

    def __init__(self, space: Space, points: Floats, weights: Floats, k: int, fuzziness: float) -> None:
        self.space, self.points, self.weights, self.fuzziness = space, points, weights, fuzziness
        self._pulls = np.empty((k, len(weights)))  # Each is w·uᵐ, a point's weight in one cluster.
        # Every point is in every cluster. With a copy of the points for each, one M-step serves several.
        n, n_copies = len(weights), int(np.clip(_SHARES_AT_ONCE // (2 * len(weights)), 1, k))
        self._copies = np.tile(points, n_copies) if n_copies > 1 else points
        self._groups = Groups(np.arange(n * n_copies, dtype=np.int32), n * np.arange(n_copies + 1))

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        def share(chunk: slice) -> None:
            space, points = self.space, self.points[:, chunk]
            # NumPy is several times as quick if the long side of the table is the one that is contiguous.
            lengths = space.table(centers, points).T if space.symmetric else space.table(points, centers)
            shares = memberships(lengths, self.fuzziness)
            shares **= self.fuzziness
            np.multiply(shares.T, self.weights[chunk], out=self._pulls[:, chunk])

        self.space.map(share, chunks(len(self.weights), 1 + _SHARES_AT_ONCE // centers.shape[1]))
        return centers, True  # Memberships never stop changing.

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        proposal = Proposal.blank(centers)

        def recenter(batch: slice) -> None:
            some, groups = pulled[batch], self._groups.part(slice(0, batch.stop - batch.start))
            pulls = self._pulls[some].ravel()
            proposal.update(
                some, self.space.recenter(self._copies, pulls, groups, centers[:, some], 2, thorough)
            )

        pulled = np.flatnonzero(self._pulls.any(axis=1))
        self.space.map(recenter, chunks(len(pulled), len(self._groups)))
        if self.space.follows_chords:
            # Only weight that is spread over much of the globe can give a centre several minima.
            proposal.ambiguous &= proposal.radius * self.space.builtin.inverse_semi_axes[0] > _WIDE_RADIANS
        return proposal


class QuickPartition:
    """The same steps as if on a sphere, by products of matrices. They are close enough to rank starts."""

    def __init__(self, space: Space, points: Floats, weights: Floats, fuzziness: float) -> None:
        self.space, self.points, self.weights, self.fuzziness = space, points, weights, fuzziness

    @staticmethod
    def suits(space: Space) -> bool:
        """Whether the space is round or flat along all its axes, which one with attributes isn't."""
        is_curved = space.builtin.inverse_semi_axes > 0
        return space.follows_chords and bool(is_curved.all() or not is_curved.any())

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        return centers, True

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        space, n_axes = self.space.builtin, self.space.n_axes
        lengths = space.table(centers, self.points)
        pulls = memberships(lengths.T, self.fuzziness).T ** self.fuzziness * self.weights
        totals, objective = np.maximum(pulls.sum(axis=1), _TINY), (pulls * lengths * lengths).sum(axis=1)
        # A point p at an angle θ from the centre c lies at (p − c·cos θ)·θ / sin θ in its tangent plane.
        # float32 has far quicker sines, and its error points along the vertical, which is dropped.
        angles = np.clip(lengths * space.inverse_semi_axes[0], 1e-9, _MOST_RADIANS, dtype=np.float32)
        pulls *= angles / np.sin(angles)
        vertical = np.einsum("kn,kn->k", pulls, np.cos(angles))
        steps = (np.einsum("an,kn->ak", self.points[:n_axes], pulls) - centers[:n_axes] * vertical) / totals
        moved = space.from_axes(centers[:n_axes] + steps)
        shift = np.linalg.norm(moved[:n_axes] - centers[:n_axes], axis=0)
        return Proposal(moved, shift, objective, np.sqrt(objective / totals), np.zeros(len(shift), bool))


class Extrapolated:
    """Steps that are sped up by Varadhan and Roland's (2008) squared extrapolation, until within `tol`."""

    def __init__(self, steps: Steps, tol: float) -> None:
        self.space, self.assign, self._steps, self._tol = steps.space, steps.assign, steps, tol

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        def step_from(start: Floats) -> Proposal:
            return self._steps.propose(self.assign(start)[0], thorough)

        first = self._steps.propose(centers, thorough)
        if (first.shift <= self._tol * first.radius).all():
            return first
        second = step_from(first.centers)
        start, middle, end = (each[: self.space.n_axes] for each in (centers, first.centers, second.centers))
        stride, bend = middle - start, end - 2 * middle + start
        reach = min(np.linalg.norm(stride) / (np.linalg.norm(bend) or np.inf), _MOST_REACH)
        while reach > 1.5:
            leap = step_from(self.space.from_axes(start + 2 * reach * stride + reach**2 * bend))
            if leap.objective.sum() <= second.objective.sum():
                return replace(first, centers=leap.centers)
            reach /= 4
        return replace(first, centers=second.centers)


def _descend(job: Job, points: Floats, weights: Floats, fuzziness: float) -> Descent:
    """Return the descent on all the points. `points` and their positive `weights` are reordered."""
    space = job.space
    size = max(_LEAST_CELLS, (6 if space.costly else job.effort.cells_per_cluster) * job.k)
    cells = Cells(points, weights, space.n_axes)
    cells.grow(size, power=2)
    if len(cells) < job.k:
        raise too_few_places(job.k, len(cells), len(weights))

    def descend_on_cells(centers: Floats, tol: float, is_quick: bool = False) -> Descent:
        summary = space.approximate(), space.from_axes(cells.means), cells.weights
        steps = QuickPartition(*summary, fuzziness) if is_quick else SoftPartition(*summary, job.k, fuzziness)
        # A leap may leave the range of the data, where a user's function need not be defined.
        leaps: Steps = steps if space.costly else Extrapolated(steps, tol)
        return alternate(leaps, centers, max_iter=job.max_iter, tol=tol, tick=job.tick)

    starts = [centers for centers, _ in job.starts(space.from_axes(cells.means), cells.weights)]
    centers = starts[0]
    if job.effort.n_rounds:
        with share_budget(0.1):
            hard, _ = fit_centers(
                replace(job, space=space.builtin, max_iter=5), points.copy(), weights.copy()
            )
        # From close to the data's mean, centres split off one by one, as in deterministic annealing.
        middle = np.average(cells.means, axis=1, weights=cells.weights)[:, None]
        axes = [each[: space.n_axes] for each in (hard.centers, *starts)]
        shrunken = [space.from_axes(middle + _SHRINKAGE * (each - middle)) for each in axes]
        is_quick = QuickPartition.suits(space) and len(cells) * job.k <= _MOST_QUICK_SHARES
        settle = partial(descend_on_cells, tol=max(job.tol, 3e-3), is_quick=is_quick)
        best = min(map(settle, [hard.centers, *shrunken]), key=lambda descent: descent.objective)
        n_places = count_places(points[: space.n_axes])
        work = (
            0 if space.costly else job.effort.budgets_left(n_places) * _BUDGET_SHARES / (1 if is_quick else 4)
        )
        n_iterations = work // (len(cells) * job.k + _SHARES_PER_CALL)
        centers = job.swap_at_random(best, settle, space.from_axes(cells.means), n_iterations).centers
        # The iteration converges slowly, so ever finer summaries take it most of the way.
        most = n_places if n_places < MANY_PLACES and not space.costly else len(weights) // 3
        while True:
            centers = descend_on_cells(centers, max(job.tol / 2, 1e-6)).centers
            if size >= most:
                break
            # A summary of over half the places would save no time.
            size = _CELL_GROWTH * size if 2 * _CELL_GROWTH * size <= most else most
            cells.grow(size, power=2)
    steps = SoftPartition(space, points, weights, job.k, fuzziness)
    return alternate(steps, centers, max_iter=job.max_iter, tol=job.tol, tick=job.tick)
