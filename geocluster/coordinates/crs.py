"""Between a layer's coordinate reference system and WGS84 degrees. x is always east, as in GIS files."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from geocluster.arrays import Bools, Floats
from geocluster.coordinates.degrees import flagged_rows, refuse_infinite, refuse_out_of_range
from geocluster.coordinates.offline import proj_offline
from geocluster.errors import ROWS, InputError, option
from geocluster.threads import chunks, map_threads

_ROWS_PER_TASK = 131_072  # Fewer would not repay the making of a transformer on another thread.
WGS84 = CRS.from_epsg(4326)
# These are GeoPackage's and GDAL's names for no CRS, also as a shapefile's .prj respells them.
_PLACEHOLDER_NAME = re.compile(r"(?i)(GCS_)?undefined[ _]((geographic|cartesian)[ _])?SRS")


def read_crs(crs: Any) -> CRS | None:
    """Turn anything that pyproj knows into a CRS. A GeoPackage's "undefined" placeholders are no CRS."""
    if crs is None:
        return None
    try:
        known = CRS.from_user_input(crs.strip() if isinstance(crs, str) else crs)
    except (ProjError, UnicodeError):
        raise InputError(
            f"{str(crs)[:80]!r} isn't a known CRS. Give {option('crs')} a code such as EPSG:27700."
        ) from None
    if len(horizontal_part(known).axis_info) < 2:
        raise InputError(
            f"The CRS {known.name!r} has no horizontal part, so it doesn't say where anything is. "
            f"Give {option('crs')} the CRS of x and y, such as EPSG:25832."
        )
    return None if _PLACEHOLDER_NAME.fullmatch(known.name) else known


def horizontal_part(crs: CRS) -> CRS:
    """The CRS of x and y, without that of the heights and without any datum shift attached to it."""
    if crs.is_bound and crs.source_crs is not None:
        return horizontal_part(crs.source_crs)
    return horizontal_part(crs.sub_crs_list[0]) if crs.sub_crs_list else crs


def is_wgs84(crs: CRS | None) -> bool:
    """Whether coordinates in `crs` are WGS84 degrees already. With no CRS they are taken to be."""
    if crs is None or crs.equals(WGS84, ignore_axis_order=True):
        return True
    # Making a CRS takes a hundred times as long as comparing two.
    return len(crs.axis_info) != 2 and crs.to_2d().equals(WGS84, ignore_axis_order=True)


@lru_cache(maxsize=16)
def _transformer_to_wgs84(crs: CRS) -> Transformer:
    """The conversion from `crs`, which must lie on the Earth."""
    try:
        return Transformer.from_crs(crs, WGS84, always_xy=True)
    except ProjError:
        raise InputError(
            f"The CRS {crs.name!r} can't be converted to longitude and latitude on the Earth. "
            f"If it is wrong, set {option('crs')}; for a local grid, use metric='euclidean'."
        ) from None


def is_on_earth(crs: CRS | None) -> bool:
    """Whether `crs` converts to WGS84, as a site's own grid or another planet's doesn't."""
    with suppress(InputError), proj_offline():
        return crs is not None and (is_wgs84(crs) or _transformer_to_wgs84(crs) is not None)
    return False


def to_lonlat(x: Floats, y: Floats, crs: CRS | None, rows: np.ndarray | None = None) -> tuple[Floats, Floats]:
    """Convert to WGS84 degrees. NaN stays NaN. `rows` gives each vertex's row, for messages."""
    if crs is None or is_wgs84(crs):
        return x, y
    if crs.is_geocentric:
        raise InputError(f"The CRS {crs.name!r} is geocentric, so it needs geometry with x, y and z.")
    refuse_infinite(x, y, rows)
    if crs.is_geographic and crs.axis_info[0].unit_name.lower().startswith("degree"):
        refuse_out_of_range(x, y, rows)
    lon, lat, outside = to_lonlat_where_covered(x, y, crs)
    if outside.any():
        raise InputError(f"{outside_crs(crs)} in {ROWS}.", rows=flagged_rows(outside, rows))
    return lon, lat


def to_lonlat_where_covered(x: Floats, y: Floats, crs: CRS) -> tuple[Floats, Floats, Bools]:
    """Convert to WGS84 degrees, and flag the coordinates that `crs` doesn't cover. Those become NaN."""
    lon, lat = transform(crs, x, y)
    failed = ~(np.isfinite(lon) & (np.abs(lat) <= 90.000001))
    missing = np.isnan(x) | np.isnan(y)
    lon[failed | missing] = lat[failed | missing] = np.nan
    return lon, lat, failed & ~missing


def outside_crs(crs: CRS) -> str:
    """The start of a sentence about coordinates that `crs` can't convert."""
    return f"Coordinates lie outside what the CRS {crs.name!r} covers (if it is wrong, set {option('crs')})"


def from_lonlat(lon: Floats, lat: Floats, crs: CRS | None) -> tuple[Floats, Floats]:
    """Convert WGS84 degrees to `crs`."""
    if crs is None or is_wgs84(crs):
        return lon, lat
    x, y = transform(crs, lon, lat, direction="INVERSE")
    return x, y


def transform(crs: CRS, *axes: Floats, direction: str = "FORWARD") -> list[Floats]:
    """Convert x, y and perhaps z from `crs` to WGS84, or back, with no checks and no downloads."""

    def convert(rows: slice) -> list[Floats]:
        with proj_offline():
            found = _transformer_to_wgs84(crs).transform(*(axis[rows] for axis in axes), direction=direction)  # type: ignore[call-overload]
        return [np.atleast_1d(axis) for axis in found]  # pyproj may take an array of one for a scalar.

    parts = map_threads(convert, chunks(len(axes[0]), _ROWS_PER_TASK) or [slice(None)])
    return [np.concatenate(axis) for axis in zip(*parts, strict=True)]
