"""scikit-learn's protocol for any method. Only estimators import this, since it is slow to load."""

from dataclasses import replace
from inspect import cleandoc
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from geocluster.algorithms.current_plan import known_names, number_new_clusters
from geocluster.algorithms.estimator import Fit, estimate
from geocluster.algorithms.profiles import Profiles
from geocluster.algorithms.rows import Rows, columns_of
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import as_frame, is_frame, is_geo_object, refuse_partitioned
from geocluster.errors import ROWS, InputError
from geocluster.estimators.bases import ScikitLearnBase
from geocluster.geometry.metrics import flat_space, is_geographic, read_points
from geocluster.geometry.numbers import planar_rows
from geocluster.geometry.space import Space
from geocluster.methods.base import Method
from geocluster.options import declared
from geocluster.threads import use_threads


class Clusterer(Method, ScikitLearnBase):
    """An estimator whose parameters are the options of a row in the table of methods."""

    labels_: Ints
    cluster_centers_: Floats
    clusters_: np.ndarray  # With today's plan or locks, each label stands for this name or number.
    n_features_in_: int
    space_: Space
    explained_: float  # With attributes, this is the share of their variance that lies between clusters.
    attribute_means_: dict[str, np.ndarray]
    _profiles: Profiles | None = None

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        listed = "".join(f"\n{keyword}\n    {meaning.help}" for keyword, meaning in declared(cls).items())
        cls.__doc__ = f"{cleandoc(cls.__doc__ or '')}\n\nParameters\n----------{listed}"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. Limits aside, an integer weight acts as that many copies of its row."""
        if not (isinstance(self.metric, str) or callable(self.metric)):
            flat_space(self.metric, 1)  # This refuses it, with a list of the metrics.
        self.check()
        refuse_partitioned(X := as_frame(X), type(self).__name__)
        rows = Rows().with_parts(self, X, columns_of(X))
        if self.measures_shapes() and is_geo_object(X):
            rows = rows.with_outlines(Features.from_geo_object(X))
        if self.uses_adjacency() and is_geo_object(X):
            on_earth = is_geographic(self.metric, X, self.order)
            rows = replace(
                rows, footprints=rows.footprints.with_shapes(Features.from_geo_object(X), on_earth=on_earth)
            )
            if len(covering := rows.footprints.covering(np.arange(len(X)))):
                raise InputError(
                    f"The polygon covers others in {ROWS}. Drop such rows, or use geocluster.cluster(), "
                    "which keeps them with no cluster.",
                    rows=covering,
                )
        with use_threads(self.n_jobs):
            if self.table == "similarities":
                X = validate_data(self, X, accept_sparse=["csr", "csc", "coo"], ensure_all_finite=False)
            if self.table in ("similarities", "costs", "neighbours"):
                sample = Sample.read(self, X, sample_weight, rows)
            else:
                points = self._read_training_points(X)
                sample = Sample.of(self, self.space_, points, sample_weight, X, rows)
            fit = estimate(self, sample)
        if fit.numbers is not None:
            numbers, names = (
                number_new_clusters(fit.numbers, rows.current),
                known_names(rows.current, rows.pins),
            )
            self.clusters_ = np.array([names.get(each, str(each)) for each in numbers]) if names else numbers
        return self._adopt(fit)

    def fit_predict(self, X: Any, y: Any = None, **fit_options: Any) -> Ints:
        """Fit, and return `labels_`."""
        return self.fit(X, **fit_options).labels_

    def _adopt(self, fit: Fit) -> Self:
        """Show `fit` as the attributes that scikit-learn's users know."""
        self.space_, self.labels_ = fit.space, fit.labels
        self.n_features_in_ = 2 if fit.space.geographic else fit.space.n_axes
        if self.by_table:
            self.n_features_in_ = len(fit.labels)
        if fit.centers is not None:
            self.cluster_centers_ = fit.space.rows(fit.centers, self.order)
        found: dict[str, Any] = {"medoid_indices": fit.center_rows, **fit.cluster_columns, **fit.row_columns}
        found |= {"objective": fit.objective, "bound": fit.bound, "gap": fit.gap}
        if (profiles := fit.profiles) is not None:
            found |= {"explained": profiles.explained, "attribute_means": profiles.means}
        self._profiles = profiles
        for name, value in (
            {name: each for name, each in found.items() if each is not None} | {**fit.details}
        ).items():
            setattr(self, f"{name}_", value)
        return self

    def _read_training_points(self, X: Any) -> Floats:
        """Choose `space_` for `X`, and return its rows as a new array of points."""
        rows = self._validated(X, is_geographic(self.metric, X, self.order), reset=True)
        any_rows = self.centers_are_rows
        self.space_, points = read_points(rows, self.metric, self.order, self.ellipsoid, any_rows=any_rows)
        return points

    def _read_points(self, X: Any) -> Floats:
        """Read more rows like those that were fitted."""
        check_is_fitted(self, "labels_")
        return self.space_.read(self._validated(X, self.space_.geographic, reset=False), self.order)

    def _validated(self, X: Any, geographic: bool, *, reset: bool) -> Any:
        """`X`, once scikit-learn has checked and recorded the columns of planar data."""
        refuse_partitioned(X, type(self).__name__)
        if geographic or self.by_table:
            return X
        if is_frame(X) and not is_geo_object(X):  # Columns with another use are no coordinates.
            X = X.drop(columns=[name for name in X.columns if str(name) in self.columns_read()])
        if self.metric == "hamming" and self.centers_are_rows:
            return validate_data(self, X, skip_check_array=True, reset=reset)
        return validate_data(self, planar_rows(X), dtype=np.float64, ensure_all_finite=False, reset=reset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.table is not None
        tags.input_tags.sparse = self.table in ("similarities", "neighbours")
        return tags
