"""Between a layer's coordinate reference system and WGS84 degrees. x is always east, as in GIS files."""

from functools import lru_cache
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.geometry.degrees import name_flagged, refuse_infinite, refuse_out_of_range

WGS84 = CRS.from_epsg(4326)


def read_crs(crs: Any) -> CRS | None:
    """Turn anything that pyproj knows into a CRS. A GeoPackage's "undefined" placeholders are no CRS."""
    if crs is None:
        return None
    try:
        known = CRS.from_user_input(crs.strip() if isinstance(crs, str) else crs)
    except ProjError:
        raise InputError(
            f"{str(crs)[:80]!r} isn't a known CRS. Give {option('crs')} a code such as EPSG:27700."
        ) from None
    return None if known.name.lower().startswith("undefined") else known


def is_wgs84(crs: CRS | None) -> bool:
    """Whether coordinates in `crs` are WGS84 degrees already. With no CRS they are taken to be."""
    return crs is None or crs.to_2d().equals(WGS84, ignore_axis_order=True)


@lru_cache(maxsize=16)
def transformer_to_wgs84(crs: CRS) -> Transformer:
    """The conversion from `crs`, which must lie on the Earth."""
    try:
        return Transformer.from_crs(crs, WGS84, always_xy=True)
    except ProjError:
        raise InputError(
            f"The CRS {crs.name!r} can't be converted to longitude and latitude on the Earth. "
            f"If it is wrong, set {option('crs')}; for a local grid, use metric='euclidean'."
        ) from None


def to_lonlat(x: Floats, y: Floats, crs: CRS | None, rows: np.ndarray | None = None) -> tuple[Floats, Floats]:
    """Convert to WGS84 degrees. NaN stays NaN. `rows` gives each vertex's row, for messages."""
    if crs is None or is_wgs84(crs):
        return x, y
    if crs.is_geocentric:
        raise InputError(f"The CRS {crs.name!r} is geocentric, so it needs geometry with x, y and z.")
    transformer = transformer_to_wgs84(crs)
    refuse_infinite(x, y, rows)
    if crs.is_geographic and crs.axis_info[0].unit_name.lower().startswith("degree"):
        refuse_out_of_range(x, y, rows)
    lon, lat = _transform(transformer, x, y, "FORWARD")
    missing = np.isnan(x) | np.isnan(y)
    outside = ~(missing | (np.isfinite(lon) & (np.abs(lat) <= 90.000001)))
    if outside.any():
        raise InputError(
            f"Coordinates lie outside what the CRS {crs.name!r} covers in {name_flagged(outside, rows)}. "
            f"If that CRS is wrong, set {option('crs')}."
        )
    lon[missing] = lat[missing] = np.nan
    return lon, lat


def from_lonlat(lon: Floats, lat: Floats, crs: CRS | None) -> tuple[Floats, Floats]:
    """Convert WGS84 degrees to `crs`."""
    if crs is None or is_wgs84(crs):
        return lon, lat
    return _transform(transformer_to_wgs84(crs), lon, lat, "INVERSE")


def _transform(transformer: Transformer, x: Floats, y: Floats, direction: str) -> tuple[Floats, Floats]:
    new_x, new_y = transformer.transform(x, y, direction=direction)
    return np.atleast_1d(new_x), np.atleast_1d(new_y)  # pyproj may take an array of one for a scalar.
