"""Which of a table's two projected columns runs east. GIS files say x, but many national grids say y."""

import re

import numpy as np
from pyproj import CRS

from geocluster.arrays import Floats
from geocluster.coordinates.crs import horizontal_part, to_lonlat_where_covered
from geocluster.coordinates.markers import NO_DATA_MAGNITUDE
from geocluster.coordinates.placeholders import at_spots
from geocluster.errors import InputError, option
from geocluster.notices import notice

_SAMPLE_ROWS = 1000
# Grids are used a little beyond their stated area, and a UTM zone is often stretched over its neighbour.
_NEAR_DEG, _FAR_DEG = 0.5, 6.0


def x_runs_north(x: Floats, y: Floats, names: tuple[str, str], crs: CRS, *, chosen_by_user: bool) -> bool:
    """Whether the columns `names`, taken so far for easting and northing, are the other way round.

    They are if the CRS calls its northing X and only that reading lies in its area of use. Any other doubt
    is reported: as an error if we chose the columns and they land far away, and else as a notice.
    """
    crs = horizontal_part(crs)
    may_be_placeholder = np.any([*at_spots(x, y, crs).values()], axis=0)
    usable = np.flatnonzero((np.maximum(np.abs(x), np.abs(y)) < NO_DATA_MAGNITUDE) & ~may_be_placeholder)
    if not crs.is_projected or len(usable) == 0:
        return False
    sample = usable[:: 1 + len(usable) // _SAMPLE_ROWS]
    as_read, swapped = (_degrees_outside_area(a[sample], b[sample], crs) for a, b in ((x, y), (y, x)))
    north_first = [axis.direction for axis in crs.axis_info[:2]] == ["north", "east"]
    may_follow_crs = north_first and not chosen_by_user and not re.search("(?i)east|lo?ng?", names[0])
    reading = f"{names[0]!r} is read as the easting and {names[1]!r} as the northing"
    remedy = f"Name the northing with {option('lat')} and the easting with {option('lon')}."

    if swapped <= _NEAR_DEG < as_read and may_follow_crs:
        notice(
            f"Column {names[0]!r} is read as the northing and {names[1]!r} as the easting, as the CRS "
            f"{crs.name!r} defines its axes. The other way, the rows would lie outside its area."
        )
        return True
    if swapped <= _NEAR_DEG and as_read > _FAR_DEG:
        doubt = (
            f"If {reading}, the rows lie far outside the area of the CRS {crs.name!r}. With the axes "
            f"swapped they lie inside it. {remedy}"
        )
        if not chosen_by_user:
            raise InputError(doubt)
        notice(doubt)
    elif may_follow_crs and not as_read <= _NEAR_DEG < swapped:
        notice(
            f"Column {reading}, as in GIS files, but the CRS {crs.name!r} puts north first, and its area "
            f"doesn't tell which is meant. {remedy}"
        )
    return False


def _degrees_outside_area(x: Floats, y: Floats, crs: CRS) -> float:
    """How far the median row lies outside the CRS's area of use. With no stated area, nothing does."""
    if crs.area_of_use is None:
        return 0.0
    west, south, east, north = crs.area_of_use.bounds
    half_width = (east - west + 360 * (east < west)) / 2
    lon, lat, _ = to_lonlat_where_covered(x, y, crs)
    sideways = np.abs((lon - west - half_width + 180) % 360 - 180) - half_width
    beyond = np.max([sideways, south - lat, lat - north], axis=0)
    return float(np.median(np.nan_to_num(beyond, nan=180)))
