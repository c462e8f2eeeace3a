"""scikit-learn's protocol for methods that move centres: `predict`, `transform`, `score` and Dask frames."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.job import Job
from geocluster.algorithms.loop import Descent
from geocluster.algorithms.partition import label_points
from geocluster.algorithms.rows import Rows, columns_of, read_attributes
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.coordinates.inputs import as_frame, is_partitioned
from geocluster.errors import InputError
from geocluster.estimators.bases import ScikitLearnTransformer
from geocluster.estimators.clusterer import Clusterer
from geocluster.geometry.space import Space
from geocluster.geometry.weights import read_weights
from geocluster.memory import require_memory
from geocluster.methods.centers import Iterative
from geocluster.notices import progress_bar
from geocluster.threads import use_threads


class IterativeClusterer(Iterative, ScikitLearnTransformer, Clusterer):
    """A clusterer that minimises Σ w·d^power to `cluster_centers_`."""

    inertia_: float
    n_iter_: int
    history_: Floats
    center_path_: Floats

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. Limits aside, an integer weight acts as that many copies of its row."""
        if not (self.on_dask and is_partitioned(X)):
            return super().fit(X, y, sample_weight)
        from geocluster.algorithms.distributed.fit import fit_partitions
        from geocluster.algorithms.distributed.frames import FramePartitions

        partitions = FramePartitions.read(self, X, sample_weight)
        partitions.refuse_placeholders()
        self.space_, self.n_features_in_ = partitions.reader.space, partitions.n_columns
        with use_threads(self.n_jobs), progress_bar(self.name) as bar:
            self._record(*fit_partitions(self._job(bar.update), partitions))
        self.labels_ = partitions.lazy_labels(self._center_points())
        return self

    def predict(self, X: Any) -> Ints:
        """The nearest centre to each row, whatever the limits. For a Dask frame it is a lazy series."""
        if is_partitioned(X):
            from geocluster.algorithms.distributed.frames import FramePartitions

            check_is_fitted(self, "labels_")
            return FramePartitions.read(self, X, space=self.space_).lazy_labels(self._center_points())
        with use_threads(self.n_jobs):
            return label_points(*self._beside_centers(X)).astype(np.intp)

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre."""
        with use_threads(self.n_jobs):
            space, points, centers = self._beside_centers(X)
            shape = points.shape[1], centers.shape[1]
            require_memory(8 * shape[0] * shape[1], "The table of distances", "Use predict, or fewer rows.")
            lengths = np.empty(shape)
            for cluster in range(shape[1]):
                lengths[:, cluster] = space.distances(points, centers[:, [cluster]])
            return lengths

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective for `X` at the fitted centres, so that more is better."""
        with use_threads(self.n_jobs):
            costs = self._costs(X)
        return -float((read_weights(sample_weight, len(costs), X) * costs).sum())

    def _costs(self, X: Any) -> Floats:
        """What each row adds to the objective, for each unit of its weight."""
        space, points, centers = self._beside_centers(X)
        return space.lengths(points, centers, label_points(space, points, centers)) ** self.power

    def _beside_centers(self, X: Any) -> tuple[Space, Floats, Floats]:
        """The space that the fit measured in, the rows of `X` as its points, and the centres."""
        points, profiles = self._read_points(X := as_frame(X)), self._profiles
        if profiles is None:
            return self.space_, points, self._center_points()
        if (table := columns_of(X)) is None:
            raise InputError(f"The fit used the column {profiles.names[0]!r}, so give a table.")
        attributes = read_attributes(table, profiles.names, None, self.nodata)
        Rows(attributes=attributes, fills_gaps=self.missing == "neighbours").check(points.shape[1])
        return profiles.space, profiles.points(points, attributes), profiles.centers

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _center_points(self) -> Floats:
        return self.space_.read(self.cluster_centers_, self.order or "lonlat")

    def _job(self, tick: Callable[[], object]) -> Job:
        """The checked options, for a fit that doesn't go through `estimate`."""
        return replace(Job.read(self, Sample.without_rows(self, self.space_)), tick=tick)

    def _adopt(self, fit: Fit) -> Self:
        super()._adopt(fit)
        if fit.descent is not None:
            self._record(fit.descent, np.arange(fit.n_clusters))
        return self

    def _record(self, descent: Descent, old_numbers: Ints) -> None:
        """Show `descent` as attributes, with its centres in the order of `old_numbers`."""
        path = descent.renumbered(old_numbers).path
        self.center_path_ = np.array([self.space_.rows(centers, self.order) for centers in path])
        self.cluster_centers_ = self.center_path_[-1].copy()
        self.history_, self.inertia_, self.n_iter_ = descent.history, descent.objective, len(descent.history)
