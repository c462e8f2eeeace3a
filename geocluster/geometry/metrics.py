"""From the options `metric`, `order` and `ellipsoid` to a space, and from the user's rows to its points."""

from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.errors import InputError, name_rows, option
from geocluster.geometry.coordinates import is_geo_object, read_lonlat
from geocluster.geometry.ellipsoid import Ellipsoid, read_ellipsoid
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Space

_LARGEST_VALUE = 1e140  # Sums of squares overflow not far beyond.


def is_geographic(metric: Any, data: Any, order: str | None) -> bool:
    """Whether `data` is to be read as longitudes and latitudes."""
    if callable(metric):
        return order is not None or is_geo_object(data)
    return metric in ("geodesic", "haversine")


def globe_space(metric: Any, ellipsoid: Any) -> Space:
    """The space for longitudes and latitudes."""
    geod = read_ellipsoid(ellipsoid)
    return Ellipsoid.sphere(geod) if metric == "haversine" else Ellipsoid(geod)


def flat_space(metric: Any, n_axes: int) -> Space:
    """The space for plain columns of numbers."""
    if metric != "euclidean":
        raise InputError(
            f"{option('metric')} must be 'geodesic', 'haversine' or 'euclidean'; got {metric!r}."
        )
    return Plane(n_axes)


def globe_points(space: Space, data: Any, order: str | None) -> Floats:
    """Pass `data` through the gate for coordinates."""
    return space.embed(*read_lonlat(data, order=order))


def flat_points(space: Space, rows: Floats) -> Floats:
    """Check an (n, p) array."""
    if not (rows.min() >= -_LARGEST_VALUE and rows.max() <= _LARGEST_VALUE):
        faulty = np.flatnonzero(~(np.abs(rows) <= _LARGEST_VALUE).all(axis=1))
        raise InputError(
            f"A value is NaN, infinity or beyond {_LARGEST_VALUE:g} in {name_rows(faulty)}. Drop or mend such rows."
        )
    return space.embed(*rows.T)


def in_order(space: Space, points: Floats, order: str | None) -> Floats:
    """One row per point. Geographic ones are (lon, lat) unless `order` says otherwise."""
    rows = space.coordinates(points)
    return rows[:, ::-1].copy() if space.geographic and order == "latlon" else rows
