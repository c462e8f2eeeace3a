"""Geodesic lengths and azimuths from Vincenty's (1975) series, rearranged to need no trigonometry.

On the Earth they agree with pyproj to 1 part in 10¹¹, at a small share of its cost. The series
converge badly towards the antipode, so those pairs are left to pyproj.
"""

import numpy as np
from pyproj import Geod

from geocluster.arrays import Floats, Ints
from geocluster.geometry.distance.earth_centred import LON
from geocluster.kernels.decorators import inline_kernel, inner_kernel, vector_kernel
from geocluster.kernels.series import arctangent_ratio

MAX_FLATTENING = 1 / 280  # Every ellipsoid of the Earth is rounder than this.
_FAR_COSINE = -0.7  # Pairs more than 134° apart need a second pass.
_MIN_COSINE = -0.99  # Pairs more than 172° apart are left to pyproj.
_BLOCK = 256
PROBES = slice(_BLOCK // 2, None, _BLOCK)  # pyproj measures these rows, the middle one of each run.


def series_offsets(
    points: Floats, rows: Ints, centers: Floats, owners: Ints, geod: Geod, measured: Floats
) -> tuple[Floats, Ints]:
    """Return metres east and north from centre `owners[i]` to point `rows[i]`, and each i left out.

    `measured` has the true offsets at `PROBES`, by which their runs are corrected, or else no columns.
    """
    offsets = np.empty((2, len(rows)))
    declined = np.empty(len(rows), dtype=np.int32)
    points, centers = np.ascontiguousarray(points), np.ascontiguousarray(centers)
    scratch = np.empty((6, _BLOCK))
    n_declined = _offsets(points, rows, centers, owners, geod.a, geod.f, measured, scratch, offsets, declined)
    return offsets, declined[:n_declined]


@inner_kernel
def _correct(east: Floats, north: Floats, true_east: float, true_north: float) -> None:
    """Turn and stretch a run of offsets as much as brings its middle one to the true value."""
    probe_east, probe_north = east[_BLOCK // 2], north[_BLOCK // 2]
    gap_east, gap_north = true_east - probe_east, true_north - probe_north
    # Within a kilometre the gap is only rounding, which must not be scaled up for the rest of the run.
    square = probe_east**2 + probe_north**2 + 1000.0**2
    stretch = (gap_east * probe_east + gap_north * probe_north) / square
    turn = (gap_north * probe_east - gap_east * probe_north) / square
    for i in range(len(east)):
        e, n = east[i], north[i]
        east[i], north[i] = e + stretch * e - turn * n, n + stretch * n + turn * e


@inline_kernel
def _arc_over_sine(sine: float, cosine: float) -> float:
    """An angle divided by its sine. An eighth of the angle is small enough for a short series."""
    quarter = 1 + cosine + np.sqrt(2 + 2 * cosine)
    inverse = 1 / (quarter + np.sqrt(quarter * quarter + sine * sine))
    return 8 * inverse * arctangent_ratio((sine * inverse) ** 2)


@inline_kernel
def _longitude_excess(
    f: float, sin_node: float, arc: float, sine: float, cosine: float, heights: float
) -> tuple[float, float, float]:
    """Return the arc's extra longitude on the auxiliary sphere, then cos²α₀ and cos²α₀·cos 2σₘ."""
    tilt = 1 - sin_node * sin_node
    middle = cosine * tilt - 2 * heights
    # These coefficients are Rainsford's (1955). Vincenty dropped the terms in f³, which tell on long lines.
    first, second, third = f * (1 + f + f * f) / 4, f * f * (1 + 2.25 * f) / 32, f * f * f / 256
    steady = 1 - tilt * (first - tilt * (6 * second - tilt * 50 * third))
    wave = (first - tilt * (8 * second - tilt * 75 * third)) * middle
    ripple = (second - tilt * 15 * third) * 2 * cosine * (2 * middle * middle - tilt * tilt)
    return f * sin_node * (steady * arc + sine * (wave + ripple)), tilt, middle


@inner_kernel
def _guess_excess(scratch: Floats, n: int, f: float) -> None:
    """Estimate how much more longitude a geodesic spans on the auxiliary sphere, by one Newton step."""
    for i in range(n):
        dx, dy, dz = scratch[0, i], scratch[1, i], scratch[2, i]
        cos_lat, sin_lat = scratch[3, i], scratch[4, i]
        north = cos_lat * dz - sin_lat * dx
        cosine = 1 + sin_lat * dz + cos_lat * dx
        sine = np.sqrt(dy * dy + north * north + 1e-300)
        ratio = _arc_over_sine(sine, cosine)
        sin_node = cos_lat * dy / sine
        excess = _longitude_excess(f, sin_node, ratio * sine, sine, cosine, sin_lat * (sin_lat + dz))[0]
        slope = f * (cos_lat * (cos_lat + dx) * ratio + sin_node * sin_node * (1 - ratio * cosine))
        scratch[5, i] = excess * (1 + slope * (1 + slope))


@inner_kernel
def _finish(scratch: Floats, a_m: float, f: float, east_m: Floats, north_m: Floats) -> None:
    """Measure the geodesic at the guessed excess, and correct it and the guess for the longitude missed."""
    b_m, second_eccentricity = a_m * (1 - f), f * (2 - f) / (1 - f) ** 2
    for i in range(len(east_m)):
        dx, dy, dz = scratch[0, i], scratch[1, i], scratch[2, i]
        cos_lat, sin_lat = scratch[3, i], scratch[4, i]
        turn = scratch[5, i]
        sin_turn, versine = turn * (1 - turn * turn * (1 / 6)), turn * turn * (0.5 - turn * turn * (1 / 24))
        east = dy * (1 - versine) + (cos_lat + dx) * sin_turn
        dx -= (cos_lat + dx) * versine + dy * sin_turn
        north = cos_lat * dz - sin_lat * dx
        cosine = 1 + sin_lat * dz + cos_lat * dx
        sine = np.sqrt(east * east + north * north + 1e-300)
        inverse_sine = 1 / sine
        ratio = _arc_over_sine(sine, cosine)
        arc, sin_node = ratio * sine, cos_lat * east * inverse_sine
        excess, tilt, middle = _longitude_excess(f, sin_node, arc, sine, cosine, sin_lat * (sin_lat + dz))

        u = tilt * second_eccentricity
        stretch = 1 + u * (4096 + u * (-768 + u * (320 - 175 * u))) * (1 / 16384)
        b = second_eccentricity * (256 + u * (-128 + u * (74 - 47 * u))) * (1 / 1024)
        third = b * (1 / 6) * middle * (4 * sine * sine - 3) * (4 * middle * middle - 3 * tilt * tilt)
        ripple = b * sine * (middle + 0.25 * b * (cosine * (2 * middle * middle - tilt * tilt) - third))
        miss = excess - turn
        length_m = b_m * stretch * (arc - ripple) + a_m * sin_node * miss

        slope = f * (cos_lat * (cos_lat + dx) * ratio + sin_node * sin_node * (1 - ratio * cosine))
        nudge = miss * (1 + slope * (1 + slope * (1 + slope)))
        scratch[5, i] = turn + nudge
        scale_m = length_m * inverse_sine * (1 - cosine * sin_node * nudge * inverse_sine)
        east_m[i] = scale_m * (east + (cos_lat + dx) * nudge)
        north_m[i] = scale_m * (north + sin_lat * east * nudge)


@vector_kernel
def _offsets(
    points: Floats,
    rows: Ints,
    centers: Floats,
    owners: Ints,
    a_m: float,
    f: float,
    measured: Floats,
    scratch: Floats,
    offsets: Floats,
    declined: Ints,
) -> int:
    per_a, per_b = 1 / a_m, 1 / (a_m * (1 - f))
    n_declined, owner = 0, -1
    x = y = z = cos_lon = sin_lon = cos_lat = sin_lat = 0.0
    for start in range(0, len(rows), _BLOCK):
        stop = min(start + _BLOCK, len(rows))
        block_rows, block_owners = rows[start:stop], owners[start:stop]
        run = start // _BLOCK
        probed, is_far = run < measured.shape[1], False
        for i in range(stop - start):
            if block_owners[i] != owner:
                owner = block_owners[i]
                x, y, z = centers[0, owner], centers[1, owner], centers[2, owner]
                # At a pole, pyproj reckons azimuths from the nominal longitude, and so must we.
                lon = centers[LON, owner] * (np.pi / 180)
                cos_lon, sin_lon = np.cos(lon), np.sin(lon)
                cos_lat, sin_lat = np.sqrt(x * x + y * y) * per_a, z * per_b
            # Subtract the centre, on a unit sphere of reduced latitudes that has the centre at longitude 0.
            row = np.uint32(block_rows[i])
            along, across = (points[0, row] - x) * per_a, (points[1, row] - y) * per_a
            dx, dz = along * cos_lon + across * sin_lon, (points[2, row] - z) * per_b
            scratch[0, i], scratch[1, i], scratch[2, i] = dx, across * cos_lon - along * sin_lon, dz
            scratch[3, i], scratch[4, i] = cos_lat, sin_lat
            cosine = 1 + sin_lat * dz + cos_lat * dx
            is_far |= cosine < _FAR_COSINE
            if cosine < _MIN_COSINE:
                declined[n_declined] = start + i
                n_declined += 1
                probed &= i != _BLOCK // 2
        _guess_excess(scratch, stop - start, f)
        east, north = offsets[0, start:stop], offsets[1, start:stop]
        for _ in range(1 + is_far):
            _finish(scratch, a_m, f, east, north)
        if probed:
            _correct(east, north, measured[0, run], measured[1, run])
    return n_declined
