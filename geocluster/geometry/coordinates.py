"""The one gate for coordinates: whatever the user passes becomes checked longitudes and latitudes."""

from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.errors import InputError, name_rows


def read_lonlat(
    data: Any,
    *,
    order: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    crs: Any = None,
    allow_missing: bool = False,
) -> tuple[Floats, Floats]:
    """Return longitudes in -360..360 and latitudes in -90..90, in degrees. They may be views of `data`."""
    if hasattr(data, "to_crs"):
        points = data.geometry.to_crs(4326)
        lon_deg, lat_deg = points.x.to_numpy(), points.y.to_numpy()
    elif order is None:
        raise InputError('An array needs order="latlon" or order="lonlat".')
    else:
        pairs = np.asarray(data, dtype=np.float64)
        lon_deg, lat_deg = pairs.T if order == "lonlat" else pairs.T[::-1]
    if not (lat_deg.min() >= -90 and lat_deg.max() <= 90 and lon_deg.min() >= -360 and lon_deg.max() <= 360):
        bad = ~((np.abs(lat_deg) <= 90) & (np.abs(lon_deg) <= 360))
        raise InputError(f"Bad coordinates in {name_rows(np.flatnonzero(bad))}.")
    return lon_deg, lat_deg


def is_geo_object(data: Any) -> bool:
    """Whether `data` is a GeoDataFrame, a GeoSeries or shapely geometry."""
    return hasattr(data, "to_crs")
