"""`predict`, `transform` and `score`, for estimators whose clusters are defined by their centres."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from geocluster.algorithms.cells import Cells
from geocluster.algorithms.estimator import SpatialClusterer
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.coordinates import is_partitioned
from geocluster.geometry.space import Space
from geocluster.geometry.weights import read_weights
from geocluster.memory import require_memory
from geocluster.threads import use_threads

_SORT_ABOVE_CENTERS = 300


def label_points(space: Space, points: Floats, centers: Floats) -> Ints:
    """The nearest centre to points in any order. With many centres, sorting the points first pays."""
    k, n = centers.shape[1], points.shape[1]
    if min(k, n) <= _SORT_ABOVE_CENTERS:
        return space.nearest(points, centers)
    cells = Cells(points.copy(), np.ones(n), space.n_axes)
    cells.grow(min(4 * k, n // 16), power=2)
    labels = np.empty(n, dtype=np.int32)
    labels[cells.order] = space.nearest(cells.points, centers)
    return labels


class CenterClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SpatialClusterer):
    """A clusterer that minimises Σ w·d^power to `cluster_centers_`."""

    power: ClassVar[int]
    n_jobs: int | None
    cluster_centers_: Floats

    def predict(self, X: Any) -> Ints:
        """The nearest centre to each row. For a Dask frame it is a lazy series."""
        if is_partitioned(X):
            from geocluster.algorithms.distributed import predict_partitioned

            return predict_partitioned(self, X)
        with use_threads(self.n_jobs):
            points = self._read_points(X)
            return label_points(self.space_, points, self._center_points()).astype(np.intp)

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre."""
        with use_threads(self.n_jobs):
            points, centers = self._read_points(X), self._center_points()
            shape = points.shape[1], centers.shape[1]
            require_memory(8 * shape[0] * shape[1], "The table of distances", "Use predict, or fewer rows.")
            lengths = np.empty(shape)
            for cluster in range(shape[1]):
                lengths[:, cluster] = self.space_.distances(points, centers[:, [cluster]])
            return lengths

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective for `X` at the fitted centres, so that more is better."""
        with use_threads(self.n_jobs):
            points, centers = self._read_points(X), self._center_points()
            lengths = self.space_.lengths(points, centers, label_points(self.space_, points, centers))
        return -float((read_weights(sample_weight, len(lengths), X) * lengths**self.power).sum())

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _center_points(self) -> Floats:
        columns = self.cluster_centers_.T
        return self.space_.embed(
            *(columns[::-1] if self.space_.geographic and self.order == "latlon" else columns)
        )

    def _read_fixed_centers(self, fixed_centers: Any, k: int | None) -> Floats:
        """The existing sites as points, of which there may be none."""
        if fixed_centers is None:
            return self.space_.embed(*np.empty((self.n_features_in_, 0)))
        fixed = self._read_centers(fixed_centers, "fixed_centers")
        if k is not None and fixed.shape[1] > k:
            raise InputError(
                f"{option('fixed_centers')} has {fixed.shape[1]} sites, but k is {k}. "
                "k counts the fixed centres too."
            )
        return fixed
