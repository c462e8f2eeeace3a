"""Earth-centred Cartesian coordinates, in metres."""

import numpy as np
from pyproj import Geod

from geocluster.arrays import Floats
from geocluster.kernels.decorators import kernel
from geocluster.kernels.series import sine_and_cosine
from geocluster.threads import chunks, map_threads

LON, LAT = 3, 4  # These rows of a point follow x, y and z.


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


@kernel
def _fill_axes(points: Floats, start: int, stop: int, a_m: float, eccentricity_squared: float) -> None:
    x, y, z = points[0, start:stop], points[1, start:stop], points[2, start:stop]
    lon, lat = points[LON, start:stop], points[LAT, start:stop]
    for i in range(len(x)):
        sine, cosine = sine_and_cosine(lat[i])
        normal_m = a_m / np.sqrt(1 - eccentricity_squared * sine * sine)
        x[i], z[i] = normal_m * cosine, normal_m * (1 - eccentricity_squared) * sine
    for i in range(len(x)):
        sine, cosine = sine_and_cosine(lon[i])
        x[i], y[i] = x[i] * cosine, x[i] * sine
