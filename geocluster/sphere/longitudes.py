"""Longitude is a circle, which flat maps cut at 180°."""

from typing import TypeVar

import numpy as np

from geocluster.arrays import Floats

Longitudes = TypeVar("Longitudes", float, Floats)


def wrap_longitudes(lon: Longitudes) -> Longitudes:
    """Bring longitudes into -180..180. Those already there keep every digit.

    >>> wrap_longitudes(np.array([200.0, 180.0, -181.0])).tolist()
    [-160.0, 180.0, 179.0]
    """
    return lon - 360 * np.round(lon / 360)
