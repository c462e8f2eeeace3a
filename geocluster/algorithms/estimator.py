"""What all the estimators share: reading rows into a space, checking options, numbering clusters."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.coordinates import is_geo_object, refuse_partitioned
from geocluster.geometry.metrics import (
    flat_points,
    flat_space,
    globe_points,
    globe_space,
    in_order,
    is_geographic,
)
from geocluster.geometry.space import Space

LIMITS_THAT_SET_K = ("max_radius", "max_size", "max_weight")


class SpatialClusterer(ClusterMixin, BaseEstimator):
    """A clusterer with the options `metric`, `order` and `ellipsoid`. Fitting sets `space_`."""

    metric: Any
    order: str | None
    ellipsoid: Any
    space_: Space

    def _read_training_points(self, X: Any) -> Floats:
        """Choose `space_` for `X`, and return its rows as a new array of points."""
        refuse_partitioned(X, type(self).__name__)
        if is_geographic(self.metric, X, self.order):
            self.space_ = globe_space(self.metric, self.ellipsoid, self.order)
            self.n_features_in_ = 2
            return globe_points(self.space_, X, self.order)
        rows = validate_data(self, planar_rows(X), dtype=np.float64, ensure_all_finite=False)
        self.space_ = flat_space(self.metric, rows.shape[1])
        return flat_points(self.space_, rows)

    def _read_points(self, X: Any) -> Floats:
        """Read more rows like those that were fitted."""
        check_is_fitted(self, "labels_")
        refuse_partitioned(X, type(self).__name__)
        if self.space_.geographic:
            return globe_points(self.space_, X, self.order)
        rows = validate_data(self, planar_rows(X), dtype=np.float64, ensure_all_finite=False, reset=False)
        return flat_points(self.space_, rows)

    def _read_centers(self, centers: Any, keyword: str) -> Floats:
        """Read centres given for the option `keyword`."""
        if self.space_.geographic:
            try:
                return globe_points(self.space_, centers, self.order)
            except InputError as error:
                raise InputError(f"In {option(keyword)}: {error}") from None
        rows = check_array(planar_rows(centers), dtype=np.float64, input_name=keyword)
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"{option(keyword)} has {rows.shape[1]} columns, but the data has {self.n_features_in_}."
            )
        return flat_points(self.space_, rows)

    def _in_order(self, points: Floats) -> Floats:
        return in_order(self.space_, points, self.order)


def planar_rows(X: Any) -> Any:
    """A geo object's x and y in its own CRS; anything else as it is."""
    if not is_geo_object(X):
        return X
    import shapely

    centroids = shapely.centroid(np.asarray(getattr(X, "geometry", X)).ravel())
    return shapely.bounds(centroids)[:, :2]


def check_count(value: Any, keyword: str, least: int = 1, most: float = np.inf) -> int:
    """Return the option `keyword` as a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        name = "The number of clusters, k," if keyword == "n_clusters" else option(keyword)
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    if int(value) > most:
        raise InputError(f"{option(keyword)} is limited to {most:,}; got {int(value):,}.")
    return int(value)


def check_number(value: Any, keyword: str, least: float = 0) -> float:
    """Return the option `keyword` as a finite number."""
    if not isinstance(value, Real) or not least <= float(value) < np.inf:
        raise InputError(f"{option(keyword)} must be a number of at least {least}; got {value!r}.")
    return float(value)


def check_choice(value: Any, keyword: str, choices: Collection[str]) -> str:
    """Return the option `keyword`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option(keyword)} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from a seed, None, or one of NumPy's generators, old or new."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    elif random_state is not None and not isinstance(random_state, np.random.Generator):
        random_state = check_count(random_state, "random_state", least=0)
    return np.random.default_rng(random_state)


def by_falling_weight(labels: Ints, weights: Floats | None, k: int, n_fixed: int = 0) -> tuple[Ints, Ints]:
    """Renumber clusters, fixed ones first. Return the new labels, and the old number of each new cluster."""
    # Rounding must not choose between equal totals, or the unit of weight would change the numbers.
    mantissas, exponents = np.frexp(np.bincount(labels, weights, k)[n_fixed:])
    totals = np.ldexp(np.round(mantissas * 2**36) / 2**36, exponents)
    old_numbers = np.concatenate([np.arange(n_fixed), n_fixed + np.argsort(-totals, kind="stable")])
    return np.argsort(old_numbers).take(labels), old_numbers
