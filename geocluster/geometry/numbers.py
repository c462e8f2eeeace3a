"""Turn whatever planar data the user passes into checked rows of numbers."""

from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.coordinates.inputs import as_rows, is_geo_object
from geocluster.errors import ROWS, InputError

_LARGEST_VALUE = 1e140  # Sums of squares overflow not far beyond this.


def planar_rows(data: object) -> object:
    """Return a geo object's x and y in its own CRS. Anything else is returned as it is."""
    if not is_geo_object(data):
        return data
    import shapely

    return shapely.bounds(shapely.centroid(np.asarray(getattr(data, "geometry", data)).ravel()))[:, :2]


def read_numbers(data: Any) -> Floats:
    """An (n, p) array of finite numbers, which may be a view of `data`."""
    rows = as_rows(planar_rows(data))
    if not (rows.min() >= -_LARGEST_VALUE and rows.max() <= _LARGEST_VALUE):
        faulty = np.flatnonzero(~(np.abs(rows) <= _LARGEST_VALUE).all(axis=1))
        raise InputError(
            f"A value is NaN, infinity or beyond {_LARGEST_VALUE:g} in {ROWS}. Drop or mend such rows.",
            rows=faulty,
        )
    return rows
