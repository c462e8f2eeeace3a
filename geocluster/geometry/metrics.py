"""From the options `metric`, `order` and `ellipsoid` to a space, and from the user's rows to its points."""

import sys
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.errors import InputError, name_rows, option
from geocluster.geometry.coordinates import is_geo_object, read_lonlat
from geocluster.geometry.ellipsoid import Ellipsoid, read_ellipsoid
from geocluster.geometry.metric_space import CONTINUOUS_METRICS, DISCRETE_METRICS, FunctionSpace, ScipySpace
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Space

_LARGEST_VALUE = 1e140  # Sums of squares overflow not far beyond.
_SCIPY_NAMES = sorted(CONTINUOUS_METRICS + DISCRETE_METRICS)
_SYNONYMS = {"manhattan": "cityblock", "l1": "cityblock", "l2": "euclidean"}  # scikit-learn's.


class vectorized:
    """Declare a metric that takes two (m, p) arrays, and returns the m distances between matching rows.

    It is then called once for many pairs, not once for each.

    >>> from geocluster import KMedians
    >>> city_block = vectorized(lambda a, b: abs(a - b).sum(axis=1))
    >>> KMedians(1, metric=city_block).fit([(0, 9), (1, 0), (7, 2)]).cluster_centers_.round(6).tolist()
    [[1.0, 2.0]]
    """

    def __init__(self, function: Callable[[Floats, Floats], Any]) -> None:
        if not callable(function):
            raise InputError(f"vectorized takes a function of two arrays; got {function!r}.")
        update_wrapper(self, function, updated=())
        self.function = function

    def __call__(self, a: Floats, b: Floats) -> Any:
        return self.function(a, b)

    def __repr__(self) -> str:
        return f"vectorized({self.function!r})"

    def __reduce__(self) -> Any:
        # As a decorator it takes over the function's name, by which pickle would look for the function.
        name = getattr(self, "__name__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return vectorized, (self.function,)


def is_geographic(metric: Any, data: Any, order: str | None) -> bool:
    """Whether `data` is to be read as longitudes and latitudes."""
    if callable(metric):
        return order is not None or is_geo_object(data)
    return isinstance(metric, str) and metric in ("geodesic", "haversine")


def globe_space(metric: Any, ellipsoid: Any, order: str | None = None) -> Space:
    """The space for longitudes and latitudes. A function sees them in `order`, or else as (lon, lat)."""
    geod = read_ellipsoid(ellipsoid)
    if callable(metric):
        return FunctionSpace(Ellipsoid(geod), metric, isinstance(metric, vectorized), order == "latlon")
    return Ellipsoid.sphere(geod) if metric == "haversine" else Ellipsoid(geod)


def flat_space(metric: Any, n_axes: int) -> Space:
    """The space for plain columns of numbers."""
    if callable(metric):
        return FunctionSpace(Plane(n_axes), metric, isinstance(metric, vectorized))
    name = _SYNONYMS.get(metric, metric) if isinstance(metric, str) else None
    if name == "euclidean":
        return Plane(n_axes)
    if name in _SCIPY_NAMES:
        return ScipySpace(name, n_axes)
    if name == "precomputed":
        raise InputError(
            "This method needs coordinates. For a precomputed matrix, use KMedoids (distances) or "
            "SpectralClustering (similarities)."
        )
    given = repr(metric) if isinstance(metric, str) else f"a value of type {type(metric).__name__}"
    raise InputError(
        f"{option('metric')} must be 'geodesic', 'haversine', 'euclidean', a function of two rows, or one of "
        f"SciPy's names ({', '.join(_SCIPY_NAMES)}); got {given}."
    )


def globe_points(space: Space, data: Any, order: str | None) -> Floats:
    """Pass `data` through the gate for coordinates."""
    return space.embed(*read_lonlat(data, order=order))


def flat_points(space: Space, rows: Floats) -> Floats:
    """Check an (n, p) array."""
    if not (rows.min() >= -_LARGEST_VALUE and rows.max() <= _LARGEST_VALUE):
        faulty = np.flatnonzero(~(np.abs(rows) <= _LARGEST_VALUE).all(axis=1))
        raise InputError(
            f"A value is NaN, infinity or beyond {_LARGEST_VALUE:g} in {name_rows(faulty)}. "
            "Drop or mend such rows."
        )
    if isinstance(space, ScipySpace):
        space.calibrate(rows)
    return space.embed(*rows.T)


def in_order(space: Space, points: Floats, order: str | None) -> Floats:
    """One row per point. Geographic ones are (lon, lat) unless `order` says otherwise."""
    rows = space.coordinates(points)
    return rows[:, ::-1].copy() if space.geographic and order == "latlon" else rows
