"""The numbers that instruments and databases write in place of a position."""

import numpy as np

from geocluster.arrays import Bools, Floats

NO_DATA_MAGNITUDE = 1e38  # Esri and GDAL fill with the ends of the range of floats.
_FILL_MAGNITUDE_DEG = 1e20  # Climate data fills with 1e20, and netCDF with 9.97e36.
INTEGER_LIMITS = [2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_REPEATED_DIGITS = [int(digit * length) for digit in "78" for length in range(3, 7)]


def is_no_data(values: Floats) -> Bools:
    """Which values are too large to be a coordinate in any CRS."""
    return np.abs(values) >= NO_DATA_MAGNITUDE


def is_marker_angle(degrees: Floats) -> Bools:
    """Which values are no angle but a code for a missing one.

    >>> is_marker_angle(np.array([-9999, 999.9, -32768, 888.8888, 523.4, 99])).tolist()
    [True, True, True, True, False, False]
    """
    flags = np.abs(degrees) > 360
    size = np.minimum(np.abs(degrees[flags]), _FILL_MAGNITUDE_DEG)
    # Surveys count down from the nines for further kinds of missing answer, as in 9998 and 9997.
    short_of_round = 10 ** np.ceil(np.log10(size)) - size
    nines = (short_of_round > 0) & (short_of_round <= 3)
    flags[flags] = nines | np.isin(np.floor(size), [*INTEGER_LIMITS, *_REPEATED_DIGITS, _FILL_MAGNITUDE_DEG])
    return flags


def is_marker_position(lon: Floats, lat: Floats) -> Bools:
    """Which pairs of degrees stand for "no position": a marker on either axis, AIS's 91 and 181, or 99 twice.

    >>> is_marker_position(np.array([181.0, -99, 181, 35]), np.array([91.0, -99, 50, -99])).tolist()
    [True, True, False, False]
    """
    ais = (np.abs(lat) == 91) & (np.abs(lon) == 181)
    nines = (np.abs(lat) == np.abs(lon)) & (np.abs(lat) >= 99) & (np.abs(lat) < 100)
    return is_marker_angle(lon) | is_marker_angle(lat) | ais | nines
