"""Earth-centred Cartesian coordinates, in metres."""

from math import factorial

import numpy as np
from pyproj import Geod

from geocluster.arrays import Floats
from geocluster.compiler import inline_kernel, kernel
from geocluster.threads import chunks, map_threads

LON, LAT = 3, 4  # These rows of a point follow x, y and z.

# These Taylor coefficients of sin(x)/x and cos(x) in x², highest first, give full precision up to 45°.
_TERMS = tuple(((-1) ** n / factorial(2 * n + 1), (-1) ** n / factorial(2 * n)) for n in range(8, -1, -1))


def to_points(lon_deg: Floats, lat_deg: Floats, geod: Geod) -> Floats:
    """Return the rows x, y, z, longitude and latitude. One place always gets the same x, y and z."""
    points = np.empty((5, len(lon_deg)))

    def convert(chunk: slice) -> None:
        points[LON, chunk], points[LAT, chunk] = lon_deg[chunk], lat_deg[chunk]
        _fill_axes(points, chunk.start, chunk.stop, geod.a, geod.es)

    map_threads(convert, chunks(len(lon_deg)))
    return points


def to_lonlat(axes: Floats, geod: Geod) -> tuple[Floats, Floats]:
    """Return the longitude and latitude of the surface above each position, along its radius."""
    x, y, z = axes
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, (1 - geod.es) * np.sqrt(x * x + y * y)))


@inline_kernel
def _sine_and_cosine(degrees: float) -> tuple[float, float]:
    # Reducing in degrees is exact, so that the poles and ±180° are one place each. Unlike the C
    # library's functions, a polynomial also vectorises.
    quadrant = np.floor(degrees / 90 + 0.5)
    angle = (degrees - 90 * quadrant) * (np.pi / 180)
    sine = cosine = 0.0
    for sine_term, cosine_term in _TERMS:
        sine = sine * (angle * angle) + sine_term
        cosine = cosine * (angle * angle) + cosine_term
    sine *= angle
    quadrant -= 4 * np.floor(quadrant / 4)
    odd = (quadrant == 1) | (quadrant == 3)
    sign = -1.0 if quadrant >= 2 else 1.0
    return sign * (cosine if odd else sine), sign * (-sine if odd else cosine)


@kernel
def _fill_axes(points: Floats, start: int, stop: int, a_m: float, eccentricity_squared: float) -> None:
    x, y, z = points[0, start:stop], points[1, start:stop], points[2, start:stop]
    lon, lat = points[LON, start:stop], points[LAT, start:stop]
    for i in range(len(x)):
        sine, cosine = _sine_and_cosine(lat[i])
        normal_m = a_m / np.sqrt(1 - eccentricity_squared * sine * sine)
        x[i], z[i] = normal_m * cosine, normal_m * (1 - eccentricity_squared) * sine
    for i in range(len(x)):
        sine, cosine = _sine_and_cosine(lon[i])
        x[i], y[i] = x[i] * cosine, x[i] * sine
