"""The estimators `KMeans` and `KMedians`."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from geocluster.algorithms.center_based import label_points
from geocluster.algorithms.engine import fit_centers
from geocluster.algorithms.estimator import LIMITS_THAT_SET_K, by_falling_weight
from geocluster.algorithms.iterative import IterativeClusterer
from geocluster.algorithms.loop import Descent
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.coordinates import is_partitioned
from geocluster.notices import progress_bar
from geocluster.threads import use_threads

_LIMITS = ("balanced", "min_size", "max_size", "max_weight", "max_radius")
_OPTIONS = """

    Parameters
    ----------
    n_clusters : int or None
        How many clusters, including any fixed ones. None finds as few as it can that keep to
        `max_radius`, `max_size` and `max_weight`.
    metric : str or callable
        "geodesic", "haversine", "euclidean" or another of SciPy's names, or a function of two rows.
    order : {"latlon", "lonlat"}, optional
        The columns of a bare array, and of `cluster_centers_`, which are otherwise (lon, lat).
    ellipsoid : str or pyproj.Geod
        Any that pyproj knows.
    init : {"k-means++", "random"} or array
        How to seed, or the starting centres of the clusters that aren't fixed.
    n_init : int, optional
        How many independent starts. By default 1, 2 or 16, as `effort` rises.
    effort : {"none", "normal", "high"}
        How hard to search beyond the first local minimum. "none" is the textbook iteration.
    max_iter : int
        The most iterations on the full data.
    tol : float
        While labels still change, stop once no centre would move by this share of its cluster's RMS radius.
    fixed_centers : array or geo object, optional
        Existing sites. They never move, and are the first clusters.
    balanced : bool
        Make sizes differ by at most one or, given weights, make loads as even as whole rows allow.
    min_size, max_size : int, optional
        The fewest and the most rows in a cluster.
    max_weight : float, optional
        The greatest total weight of a cluster.
    max_radius : float or str, optional
        The farthest that a row may lie from its centre: metres, or text such as "25km".
    random_state : int, generator or None
        The seed.
    n_jobs : int, optional
        How many threads; all cores by default. It never changes the result.

    The limits hold for `labels_`, or fitting raises an error. `predict` and `score` ignore them: they give
    each row its nearest centre.

    Attributes
    ----------
    labels_ : each row's cluster, numbered from 0 by falling weight.
    cluster_centers_ : a row for each cluster.
    inertia_ : the objective.
    n_iter_, history_ : the number of iterations on the full data, and the objective after each.
    center_path_ : the centres at the start and after each of those iterations.
    """


class _Alternating(IterativeClusterer):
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
        balanced: bool = False,
        min_size: int | None = None,
        max_size: int | None = None,
        max_weight: float | None = None,
        max_radius: float | str | None = None,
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
        self.balanced = balanced
        self.min_size = min_size
        self.max_size = max_size
        self.max_weight = max_weight
        self.max_radius = max_radius
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. Limits aside, an integer weight acts as that many copies of its row."""
        with use_threads(self.n_jobs), progress_bar(type(self).__name__) as bar:
            if self._limits_given():
                descent, self.labels_, old_numbers = self._fit_limited(X, sample_weight, bar.update)
            elif is_partitioned(X):
                from geocluster.algorithms.distributed import fit_partitioned

                descent, self.labels_, old_numbers = fit_partitioned(self, X, sample_weight, bar.update)
            else:
                descent, self.labels_, old_numbers = self._fit_in_memory(X, sample_weight, bar.update)
        self._record(descent, old_numbers)
        return self

    def _fit_in_memory(
        self, X: Any, sample_weight: Any, tick: Callable[[], object]
    ) -> tuple[Descent, Ints, Ints]:
        """Return the descent, the labels, and the descent's number for each cluster."""
        points = self._read_training_points(X)
        job = self._job(tick)
        weights = self._read_weights(sample_weight, points.shape[1], X)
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

    def _limits_given(self) -> dict[str, Any]:
        limits = {name: getattr(self, name) for name in _LIMITS}
        unset = (None, False, np.False_)
        return {name: limit for name, limit in limits.items() if not any(limit is none for none in unset)}

    def _fit_limited(
        self, X: Any, sample_weight: Any, tick: Callable[[], object]
    ) -> tuple[Descent, Ints, Ints]:
        """`_fit_in_memory`, under limits."""
        from geocluster.algorithms.limits.planner import fit_limited
        from geocluster.algorithms.limits.rules import Limits

        given = self._limits_given()
        if is_partitioned(X):
            raise InputError(
                f"{option(next(iter(given)))} can't be used on a Dask collection. "
                "If the data fits in memory, call .compute() on it first."
            )
        points = self._read_training_points(X)
        weights = self._read_weights(sample_weight, points.shape[1], X)
        limits, job = Limits.read(self.space_, self._weight_unit, **given), self._job(tick)
        descent, labels = fit_limited(job, limits, points, weights, choose_k=self.n_clusters is None)
        return descent, *by_falling_weight(labels, weights, descent.centers.shape[1], job.n_fixed)

    def _read_k_and_fixed_centers(self) -> tuple[int, Floats]:
        """Where the limits are to choose k, give the least."""
        if self.n_clusters is not None:
            return super()._read_k_and_fixed_centers()
        if not self._limits_given().keys() & LIMITS_THAT_SET_K:
            raise InputError(
                f"Give the number of clusters, k, or a limit that decides it: {option('max_radius')}, "
                f"{option('max_size')} or {option('max_weight')}."
            )
        if not isinstance(self.init, str):
            raise InputError(f"Starting centres in {option('init')} need the number of clusters, k.")
        fixed = self._read_fixed_centers(self.fixed_centers, None)
        return max(1, fixed.shape[1]), fixed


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

    >>> around_pole = [(90, 0), (80, 0), (80, 120), (80, -120)]
    >>> KMedians(1, order="latlon").fit(around_pole).cluster_centers_[0, 0].item()
    90.0"""
        + _OPTIONS
    )
    power = 1
