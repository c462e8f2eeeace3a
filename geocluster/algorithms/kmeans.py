"""The estimators `KMeans` and `KMedians`."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from geocluster.algorithms.center_based import CenterClusterer, label_points
from geocluster.algorithms.engine import fit_centers
from geocluster.algorithms.estimator import (
    by_falling_weight,
    check_choice,
    check_count,
    check_number,
    is_partitioned,
    make_rng,
)
from geocluster.algorithms.job import EFFORTS, Job
from geocluster.algorithms.loop import Descent
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.weights import read_weights
from geocluster.notices import progress_bar
from geocluster.threads import use_threads

_OPTIONS = """

    Parameters
    ----------
    n_clusters : int
        How many clusters, including any fixed ones.
    metric : str or callable
        "geodesic", "haversine", "euclidean" or another of SciPy's names, or a function of two rows.
    order : {"latlon", "lonlat"}, optional
        The columns of a bare array, and of `cluster_centers_`, which are otherwise (lon, lat).
    ellipsoid : str or pyproj.Geod
        Any that pyproj knows.
    init : {"k-means++", "random"} or array
        How to seed, or the starting centres of the clusters that aren't fixed.
    n_init : int, optional
        How many independent starts. By default 1, 2 or 4, as `effort` rises.
    effort : {"none", "normal", "high"}
        How hard to search beyond the first local minimum. "none" is the textbook iteration.
    max_iter : int
        The most iterations on the full data.
    tol : float
        While labels still change, stop once no centre would move by this share of its cluster's RMS radius.
    fixed_centers : array or geo object, optional
        Existing sites. They never move, and are the first clusters.
    random_state : int, generator or None
        The seed.
    n_jobs : int, optional
        How many threads; all cores by default. It never changes the result.

    Attributes
    ----------
    labels_ : each row's cluster, numbered from 0 by falling weight.
    cluster_centers_ : a row for each cluster.
    inertia_ : the objective.
    n_iter_, history_ : the number of iterations on the full data, and the objective after each.
    center_path_ : the centres at the start and after each of those iterations.
    """


class _Alternating(CenterClusterer):
    def __init__(
        self,
        n_clusters: int | None = 8,
        *,
        metric: Any = "geodesic",
        order: str | None = None,
        ellipsoid: Any = "WGS84",
        init: Any = "k-means++",
        n_init: int | None = None,
        effort: str = "normal",
        max_iter: int = 1000,
        tol: float = 1e-4,
        fixed_centers: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.order = order
        self.ellipsoid = ellipsoid
        self.init = init
        self.n_init = n_init
        self.effort = effort
        self.max_iter = max_iter
        self.tol = tol
        self.fixed_centers = fixed_centers
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. An integer weight acts as that many copies of its row."""
        with use_threads(self.n_jobs), progress_bar(type(self).__name__) as bar:
            if is_partitioned(X):
                from geocluster.algorithms.distributed import fit_partitioned

                descent, self.labels_, old_numbers = fit_partitioned(self, X, sample_weight, bar.update)
            else:
                descent, self.labels_, old_numbers = self._fit_in_memory(X, sample_weight, bar.update)
        self.center_path_ = np.array([self._in_order(centers[:, old_numbers]) for centers in descent.path])
        self.cluster_centers_ = self.center_path_[-1].copy()
        self.history_, self.inertia_, self.n_iter_ = descent.history, descent.objective, len(descent.history)
        if not descent.converged:
            message = (
                f"The centres were still moving after {self.max_iter} iterations. Raise {option('max_iter')}."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _fit_in_memory(
        self, X: Any, sample_weight: Any, tick: Callable[[], object]
    ) -> tuple[Descent, Ints, Ints]:
        """Return the descent, the labels, and the descent's number for each cluster."""
        points = self._read_training_points(X)
        job = self._job(tick)
        weights = read_weights(sample_weight, points.shape[1])
        if weights.all():
            descent, labels = fit_centers(job, points, weights if sample_weight is None else weights.copy())
        else:
            counted = weights > 0
            descent, found = fit_centers(job, points.compress(counted, axis=1), weights[counted])
            labels = np.empty(len(weights), dtype=found.dtype)
            labels[counted] = found
            labels[~counted] = label_points(job.space, points.compress(~counted, axis=1), descent.centers)
        del points
        return descent, *by_falling_weight(labels, weights, job.k, job.n_fixed)

    def _job(self, tick: Callable[[], object]) -> Job:
        """Check the options."""
        k = check_count(self.n_clusters, "n_clusters")
        fixed = self._read_fixed_centers(self.fixed_centers, k)
        init: Floats | str
        if isinstance(self.init, str):
            init = check_choice(self.init, "init", ["k-means++", "random"])
        else:
            init = self._read_centers(self.init, "init")
            if init.shape[1] != k - fixed.shape[1]:
                raise InputError(
                    f"init= has {init.shape[1]} centres, but {k - fixed.shape[1]} are to be placed."
                )
        effort = EFFORTS[check_choice(self.effort, "effort", EFFORTS)]
        if self.n_init is not None:
            effort = effort._replace(n_starts=check_count(self.n_init, "n_init"))
        max_iter, tol = check_count(self.max_iter, "max_iter"), check_number(self.tol, "tol")
        return Job(
            self.space_, k, self.power, fixed, init, effort, max_iter, tol, make_rng(self.random_state), tick
        )


class KMeans(_Alternating):
    __doc__ = (
        """Clusters with the least weighted sum of squared distances, in m² on the ellipsoid.

    >>> KMeans(2, order="latlon").fit_predict([(0, 179), (0, -179), (1, 180), (50, 8)]).tolist()
    [0, 0, 0, 1]"""
        + _OPTIONS
    )
    power = 2


class KMedians(_Alternating):
    __doc__ = (
        """Clusters with the least weighted sum of distances, in metres on the ellipsoid.

    >>> KMedians(1, order="latlon").fit([(90, 0), (80, 0), (80, 120), (80, -120)]).cluster_centers_[0, 0].item()
    90.0"""
        + _OPTIONS
    )
    power = 1
