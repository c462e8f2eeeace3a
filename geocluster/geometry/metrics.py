"""Choose the space that `metric`, `order` and `ellipsoid` mean, and read the user's rows as its points."""

import sys
from collections.abc import Callable
from functools import update_wrapper
from typing import Any

from numpy.typing import ArrayLike

from geocluster.arrays import Floats
from geocluster.coordinates.inputs import as_rows, is_geo_object
from geocluster.errors import InputError, option
from geocluster.geometry.distance.ellipsoid import Ellipsoid, read_ellipsoid
from geocluster.geometry.distance.metric_space import (
    CONTINUOUS_METRICS,
    DISCRETE_METRICS,
    FunctionSpace,
    ScipySpace,
)
from geocluster.geometry.numbers import planar_rows
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Space

_SCIPY_NAMES = sorted(CONTINUOUS_METRICS + DISCRETE_METRICS)
_SYNONYMS = {"manhattan": "cityblock", "l1": "cityblock", "l2": "euclidean"}  # scikit-learn uses these.


class vectorized:
    """Declare a metric that takes two (m, p) arrays, and returns the m distances between matching rows.

    It is then called once for many pairs, not once for each.

    >>> from geocluster import KMedians
    >>> city_block = vectorized(lambda a, b: abs(a - b).sum(axis=1))
    >>> KMedians(1, metric=city_block).fit([(0, 9), (1, 0), (7, 2)]).cluster_centers_.round(6).tolist()
    [[1.0, 2.0]]
    """

    def __init__(self, function: Callable[[Floats, Floats], ArrayLike]) -> None:
        if not callable(function):
            raise InputError(f"vectorized takes a function of two arrays; got {function!r}.")
        update_wrapper(self, function, updated=())
        self.function = function

    def __call__(self, a: Floats, b: Floats) -> ArrayLike:
        return self.function(a, b)

    def __repr__(self) -> str:
        return f"vectorized({self.function!r})"

    def __reduce__(self) -> str | tuple[type, tuple[object]]:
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


def earth_space(metric: Any, ellipsoid: Any) -> Ellipsoid:
    """The surface on which metres are measured, whatever other distance is minimised."""
    geod = read_ellipsoid(ellipsoid)
    return Ellipsoid.sphere(geod) if metric == "haversine" else Ellipsoid(geod)


def globe_space(metric: Any, ellipsoid: Any, order: str | None = None) -> Space:
    """The space for longitudes and latitudes. A function sees them in `order`, or else as (lon, lat)."""
    earth = earth_space(metric, ellipsoid)
    return FunctionSpace(earth, metric, isinstance(metric, vectorized), order) if callable(metric) else earth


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


def read_points(
    data: Any, metric: Any, order: str | None, ellipsoid: Any, *, any_rows: bool = False
) -> tuple[Space, Floats]:
    """The space that these options mean for `data`, and its rows as a new array of points.

    With `any_rows`, metric "precomputed" reads a matrix of distances, and "hamming" values of any type.
    """
    space: Space
    if is_geographic(metric, data, order):
        space = globe_space(metric, ellipsoid, order)
    elif any_rows and metric == "precomputed":
        from geocluster.geometry.distance.matrix_space import read_matrix_space  # It loads pandas.

        return (matrix := read_matrix_space(data)), matrix.all_points()
    elif any_rows and metric == "hamming":
        from geocluster.geometry.distance.category_space import CategorySpace, read_categories

        space = CategorySpace(read_categories(data).shape[1])
    else:
        data = as_rows(planar_rows(data))
        space = flat_space(metric, data.shape[1])
    return space, space.read(data, order, learn=True)
