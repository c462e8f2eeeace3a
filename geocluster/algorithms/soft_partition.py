"""The steps of fuzzy c-means (Bezdek 1981), and a whole fit: each point belongs a little to every centre."""

from dataclasses import replace

import numpy as np

from geocluster.algorithms.cells import Cells
from geocluster.algorithms.engine import fit_centers
from geocluster.algorithms.job import Job
from geocluster.algorithms.loop import Descent, alternate
from geocluster.algorithms.partition import too_few_places
from geocluster.arrays import Floats
from geocluster.geometry.groups import Groups
from geocluster.geometry.metric_space import FunctionSpace, MetricSpace, ground_of
from geocluster.geometry.pairwise import distance_table, map_measuring
from geocluster.geometry.space import Proposal, SmoothSpace, Space
from geocluster.threads import chunks, use_threads

_SHARES_AT_ONCE = 2**16
_CELLS_FOR_FUNCTIONS = 200
_CELL_GROWTH = 8
_WIDE_RADIANS = 0.3


def memberships(lengths: Floats, fuzziness: float) -> Floats:
    """The best memberships for a table of distances. A point on a centre belongs wholly to it.

    >>> memberships(np.array([[1.0, 2.0], [0.0, 5.0]]), fuzziness=2).tolist()
    [[0.8, 0.2], [1.0, 0.0]]
    """
    # Ratios to the nearest can't overflow, however close the fuzziness is to 1.
    shares = np.divide(
        lengths.min(axis=1, keepdims=True), lengths, out=np.ones(lengths.shape), where=lengths > 0
    )
    shares **= 2 / (fuzziness - 1)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


class SoftPartition:
    """Fuzzy assignment of points, which should be in spatial order."""

    def __init__(self, space: Space, points: Floats, weights: Floats, k: int, fuzziness: float) -> None:
        self.space, self.points, self.weights, self.fuzziness = space, points, weights, fuzziness
        self._pulls = np.empty((k, len(weights)))  # w·uᵐ
        self._everyone = Groups.whole(len(weights))

    def assign(self, centers: Floats) -> tuple[Floats, bool]:
        def share(chunk: slice) -> None:
            shares = memberships(distance_table(self.space, self.points[:, chunk], centers), self.fuzziness)
            self._pulls[:, chunk] = (shares**self.fuzziness).T * self.weights[chunk]

        map_measuring(self.space, share, chunks(len(self.weights), 1 + _SHARES_AT_ONCE // centers.shape[1]))
        return centers, True  # Memberships never stop changing.

    def propose(self, centers: Floats, thorough: bool) -> Proposal:
        proposal = Proposal.blank(centers)

        def recenter(one: slice) -> None:
            pulls = self._pulls[one.start]
            if pulls.any():
                proposal.update(
                    one, self.space.recenter(self.points, pulls, self._everyone, centers[:, one], 2, thorough)
                )

        with use_threads(1 if self._pulls.size < _SHARES_AT_ONCE else None):
            map_measuring(self.space, recenter, chunks(centers.shape[1], 1))
        if isinstance(self.space, SmoothSpace):
            # Every point is in every cluster, but only a wide spread of weight gives rival minima.
            proposal.ambiguous &= proposal.radius * self.space.inverse_semi_axes[0] > _WIDE_RADIANS
        return proposal


def fit_fuzzy(job: Job, points: Floats, weights: Floats, fuzziness: float) -> Descent:
    """Return the descent on all the points. `points` and their positive `weights` are used up."""
    space = job.space
    assert isinstance(space, SmoothSpace | MetricSpace)
    size = max(_CELLS_FOR_FUNCTIONS, 6 * job.k) if isinstance(space, FunctionSpace) else job.n_cells
    cells = Cells(points, weights, space.n_axes)
    cells.grow(size, power=2)
    if len(cells) < job.k:
        raise too_few_places(job.k, len(cells), len(weights))

    def descend_on_cells(centers: Floats, tol: float) -> Descent:
        steps = SoftPartition(space.rough(), space.from_axes(cells.means), cells.weights, job.k, fuzziness)
        return alternate(steps, centers, max_iter=job.max_iter, tol=tol, tick=job.tick)

    with use_threads(1 if isinstance(space, FunctionSpace) else None):
        starts = [centers for centers, _ in job.starts(space.from_axes(cells.means), cells.weights)]
    centers = starts[0]
    if job.effort.n_rounds:
        hard, _ = fit_centers(replace(job, space=ground_of(space), max_iter=5), points.copy(), weights.copy())
        rivals = [descend_on_cells(start, max(job.tol, 3e-3)) for start in [hard.centers, *starts]]
        centers = min(rivals, key=lambda descent: descent.objective).centers
        # The iteration creeps, so ever finer summaries take it most of the way.
        while len(cells) >= size and 3 * size <= len(weights):
            centers = descend_on_cells(centers, max(job.tol / 2, 1e-6)).centers
            size *= _CELL_GROWTH
            cells.grow(min(size, len(weights) // 3), power=2)
    steps = SoftPartition(space, points, weights, job.k, fuzziness)
    return alternate(steps, centers, max_iter=job.max_iter, tol=job.tol, tick=job.tick)
