"""Input for the methods that need only distances between rows: also matrices, and categories."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from geocluster.algorithms.estimator import SpatialClusterer
from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.geometry.coordinates import refuse_partitioned
from geocluster.geometry.row_spaces import CategorySpace, MatrixSpace, read_matrix_space
from geocluster.geometry.space import Space


class AnyRowsClusterer(SpatialClusterer):
    """Also reads a matrix for `metric="precomputed"`, and values of any type for `metric="hamming"`."""

    def _read_training_points(self, X: Any) -> Floats:
        refuse_partitioned(X, type(self).__name__)
        if self.metric == "precomputed":
            self.space_ = read_matrix_space(X)
            self.n_features_in_ = len(self.space_.matrix)
            return self.space_.all_points()
        if self.metric != "hamming":
            return super()._read_training_points(X)
        columns = _category_columns(X)
        validate_data(self, X, skip_check_array=True)
        self.space_ = CategorySpace(len(columns))
        self.space_.learn(*columns)
        return self.space_.embed(*columns)

    def _read_points(self, X: Any) -> Floats:
        check_is_fitted(self, "labels_")
        if not isinstance(self.space_, CategorySpace):
            return super()._read_points(X)
        columns = _category_columns(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self.space_.embed(*columns)

    def _read_centers(self, centers: Any, keyword: str) -> Floats:
        if isinstance(self.space_, MatrixSpace):
            rows = np.atleast_1d(centers)
            if rows.ndim > 1 or not np.isin(rows, np.arange(self.n_features_in_)).all() or rows.dtype == bool:
                raise InputError(
                    f"With precomputed distances, {option(keyword)} must list row numbers, from 0 to "
                    f"{self.n_features_in_ - 1}."
                )
            return self.space_.embed(rows)
        if not isinstance(self.space_, CategorySpace):
            return super()._read_centers(centers, keyword)
        columns = _category_columns(centers)
        if len(columns) != self.n_features_in_:
            raise InputError(f"{option(keyword)} must have the data's {self.n_features_in_} columns.")
        self.space_.learn(*columns)
        return self.space_.embed(*columns)


def _category_columns(X: Any) -> Any:
    rows = np.asarray(X, dtype=object)
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"Categories must be a table with a row per item, but their shape is {rows.shape}.")
    return rows.T


def read_rows(X: Any, metric: Any, order: str | None, ellipsoid: Any) -> tuple[Space, Floats]:
    """The space and the points that an estimator with these options would make of `X`."""
    reader = AnyRowsClusterer()
    reader.metric, reader.order, reader.ellipsoid = metric, order, ellipsoid
    points = reader._read_training_points(X)
    return reader.space_, points
