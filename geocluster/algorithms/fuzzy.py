"""The estimator `FuzzyCMeans`."""

from numbers import Real
from typing import Any, Self

import numpy as np

from geocluster.algorithms.center_based import label_points
from geocluster.algorithms.estimator import by_falling_weight
from geocluster.algorithms.iterative import IterativeClusterer
from geocluster.algorithms.soft_partition import fit_fuzzy, memberships
from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.geometry.pairwise import map_measuring
from geocluster.geometry.weights import read_weights
from geocluster.memory import require_memory
from geocluster.notices import notice, progress_bar
from geocluster.threads import chunks, use_threads

_MOST_FUZZINESS = 50  # Not far beyond, uᵐ underflows.
_ROWS_AT_ONCE = 8192


class FuzzyCMeans(IterativeClusterer):
    """Soft clusters, with the least Σ w·uᵐ·d². Each row's memberships u sum to 1.

    >>> places = [(0, 179), (0, -179), (0, 180), (0, 90), (0, 91), (0, 150)]
    >>> FuzzyCMeans(2, order="latlon").fit(places).membership_.round(1).tolist()
    [[1.0, 0.0], [1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [0.9, 0.1]]

    Parameters
    ----------
    n_clusters : int
        How many clusters.
    fuzziness : float
        The exponent m, above 1. Near 1 the result is that of `KMeans`; higher values blur the clusters.
    metric, order, ellipsoid, init, effort, max_iter, random_state, n_jobs
        As for `KMeans`.
    tol : float
        Stop once no centre would move by this share of its cluster's RMS radius.

    Attributes
    ----------
    membership_ : a row for each input row, and a column for each cluster.
    labels_ : the cluster of each row's greatest membership, which is that of its nearest centre.
    cluster_centers_, inertia_, n_iter_, history_, center_path_ : as for `KMeans`.
    """

    power = 2

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        fuzziness: float = 2.0,
        metric: Any = "geodesic",
        order: str | None = None,
        ellipsoid: Any = "WGS84",
        init: Any = "k-means++",
        effort: str = "normal",
        max_iter: int = 1000,
        tol: float = 1e-4,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.fuzziness = fuzziness
        self.metric = metric
        self.order = order
        self.ellipsoid = ellipsoid
        self.init = init
        self.effort = effort
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. An integer weight acts as that many copies of its row."""
        if not isinstance(self.fuzziness, Real) or not 1 < float(self.fuzziness) <= _MOST_FUZZINESS:
            raise InputError(
                f"{option('fuzziness')} must be above 1 and at most {_MOST_FUZZINESS}; "
                f"got {self.fuzziness!r}. 2 is usual."
            )
        with use_threads(self.n_jobs), progress_bar(type(self).__name__) as bar:
            points = self._read_training_points(X)
            job = self._job(bar.update)
            weights = self._read_weights(sample_weight, points.shape[1], X)
            _require_table(len(weights), job.k)
            counted = weights > 0
            descent = fit_fuzzy(job, points.compress(counted, axis=1), weights[counted], self.fuzziness)
            self.membership_, _ = self._share(points, descent.centers)
            labels = label_points(job.space, points, descent.centers)
        self.labels_, old_numbers = by_falling_weight(labels, weights, job.k)
        for chunk in chunks(len(weights)):
            self.membership_[chunk] = self.membership_[chunk, old_numbers]
        self._record(descent, old_numbers)
        if (n_used := self.labels_[counted].max() + 1) < job.k:
            notice(
                f"Only {n_used} of the {job.k} centres are the nearest to some row. A lower "
                f"{option('fuzziness')} keeps centres apart."
            )
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's membership of each cluster."""
        with use_threads(self.n_jobs):
            return self._share(self._read_points(X), self._center_points())[0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective for `X` at the fitted centres, so that more is better."""
        with use_threads(self.n_jobs):
            costs = self._share(self._read_points(X), self._center_points())[1]
        return -float((read_weights(sample_weight, len(costs), X) * costs).sum())

    def _share(self, points: Floats, centers: Floats) -> tuple[Floats, Floats]:
        """The memberships, and each point's Σ uᵐ·d², by the space's full accuracy."""
        n, k = points.shape[1], centers.shape[1]
        _require_table(n, k)
        shares, costs = np.empty((n, k)), np.empty(n)

        def share(chunk: slice) -> None:
            some = np.ascontiguousarray(points[:, chunk])
            sole = np.zeros(some.shape[1], dtype=np.int32)
            lengths = np.column_stack([self.space_.lengths(some, centers[:, [j]], sole) for j in range(k)])
            shares[chunk] = memberships(lengths, self.fuzziness)
            costs[chunk] = (shares[chunk] ** self.fuzziness * lengths**2).sum(axis=1)

        map_measuring(self.space_, share, chunks(n, _ROWS_AT_ONCE))
        return shares, costs


def _require_table(n_rows: int, k: int) -> None:
    require_memory(
        8 * n_rows * (k + 24),  # With the points and the working arrays.
        f"The table of {n_rows:,} × {k:,} memberships",
        "Use KMeans, which keeps none, or a lower k.",
    )
