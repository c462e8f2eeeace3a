"""The estimator `KMedoids`."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geocluster.algorithms.any_rows import AnyRowsClusterer
from geocluster.algorithms.center_based import label_points
from geocluster.algorithms.estimator import by_falling_weight
from geocluster.algorithms.iterative import IterativeClusterer
from geocluster.algorithms.medoids.engine import fit_medoids
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError
from geocluster.geometry.row_spaces import MatrixSpace, read_distances
from geocluster.geometry.weights import read_weights
from geocluster.notices import progress_bar
from geocluster.threads import use_threads


class KMedoids(AnyRowsClusterer, IterativeClusterer):
    """Clusters with the least weighted sum of distances to centres that are rows of the input.

    >>> KMedoids(2, order="latlon").fit([(0, 179), (0, -179), (0, 180), (50, 8)]).medoid_indices_.tolist()
    [2, 3]

    Parameters
    ----------
    n_clusters : int
        How many clusters, including any fixed ones.
    metric : str or callable
        As for `KMeans`, or one of two more. With "precomputed", `X[i, j]` is the distance from row i to a
        centre at row j, and may differ from `X[j, i]`. With "hamming", `X` holds categories of any type.
    order, ellipsoid, random_state, n_jobs
        As for `KMeans`.
    init : {"k-means++", "random"} or array
        How to seed, or the places to start near. With "precomputed", these are row numbers.
    effort : {"none", "normal", "high"}
        How hard to search for a start. "none" just swaps from `init`.
    max_iter : int
        The most sweeps of swaps on the full data.
    fixed_centers : array or geo object, optional
        Existing sites, which need not be rows. They are the first clusters. With "precomputed", row numbers.

    Attributes
    ----------
    medoid_indices_ : each centre's position in `X`; -1 for a fixed centre that lies on no row.
    labels_, cluster_centers_, inertia_, n_iter_, history_, center_path_ : as for `KMedians`, with a sweep
        for an iteration. With "precomputed", a centre's one coordinate is its row number.
    """

    power = 1

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "geodesic",
        order: str | None = None,
        ellipsoid: Any = "WGS84",
        init: Any = "k-means++",
        effort: str = "normal",
        max_iter: int = 1000,
        fixed_centers: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.order = order
        self.ellipsoid = ellipsoid
        self.init = init
        self.effort = effort
        self.max_iter = max_iter
        self.fixed_centers = fixed_centers
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. An integer weight acts as that many copies; weight 0 is never a centre."""
        with use_threads(self.n_jobs), progress_bar(type(self).__name__) as bar:
            points = self._read_training_points(X)
            job = self._job(bar.update)
            weights = self._read_weights(sample_weight, points.shape[1], X)
            descent, rows = fit_medoids(job, points, weights)
            labels = label_points(job.space, points, descent.centers)
        self.labels_, old_numbers = by_falling_weight(labels, weights, job.k, job.n_fixed)
        self.medoid_indices_ = rows[old_numbers]
        if isinstance(self.space_, MatrixSpace):
            self.space_ = MatrixSpace(np.empty((0, 0)))  # The model shouldn't keep the matrix alive.
        self._record(descent, old_numbers)
        return self

    def predict(self, X: Any) -> Ints:
        """The nearest centre to each row. With "precomputed", `X` holds its distances to the fitted rows."""
        return self._to_medoids(X).argmin(axis=1) if self.metric == "precomputed" else super().predict(X)

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre."""
        return self._to_medoids(X) if self.metric == "precomputed" else super().transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective for `X` at the fitted centres, so that more is better."""
        if self.metric != "precomputed":
            return super().score(X, y, sample_weight)
        lengths = self._to_medoids(X).min(axis=1)
        return -float((read_weights(sample_weight, len(lengths), X) * lengths).sum())

    def _to_medoids(self, X: Any) -> Floats:
        check_is_fitted(self, "labels_")
        table = read_distances(X)
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"Expected distances to the {self.n_features_in_:,} fitted rows, got {table.shape[1]:,}."
            )
        return table[:, self.medoid_indices_].astype(np.float64)

    def _read_fixed_centers(self, fixed_centers: Any, k: int | None) -> Floats:
        if fixed_centers is None and isinstance(self.space_, MatrixSpace):
            return np.empty((1, 0))
        return super()._read_fixed_centers(fixed_centers, k)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags
