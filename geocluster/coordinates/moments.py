"""Integrals of the unit vector over lines and polygons, by Gauss–Legendre quadrature along their edges.

This is imported where it is used, so that reading points needs no numba.
"""

import math

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import inline_kernel, inner_kernel, kernel

_LONGEST_STEP = math.radians(3)
_SMALL_ANGLE = 0.03  # Below this, four terms of the series give every digit of a sine or cosine.
_NODES, _WEIGHTS = np.array(np.polynomial.legendre.leggauss(3)) / 2


@inner_kernel
def _sine_and_cosine(angle: float) -> tuple[float, float]:
    """Nearly all the angles are tiny, and for those Taylor's series is several times as fast."""
    if abs(angle) > _SMALL_ANGLE:
        return math.sin(angle), math.cos(angle)
    square = angle * angle
    return (
        angle * (1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040)))),
        1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720))),
    )


@inline_kernel
def _short_way(d_lon_deg: float) -> float:
    return math.radians(d_lon_deg - 360 * np.rint(d_lon_deg / 360) if abs(d_lon_deg) > 180 else d_lon_deg)


@inner_kernel
def _base_latitude(lonlat: Floats, first: int, last: int) -> float:
    """The latitude from which a ring's strips are measured: the pole, if it winds around one.

    Any other ring takes that of its first vertex, so that a tiny ring loses no digits to cancellation.
    """
    turn = northing = 0.0
    for at in range(first, last):
        turn += _short_way(lonlat[at + 1, 0] - lonlat[at, 0])
    if abs(turn) <= math.pi:
        return math.radians(lonlat[first, 1])
    for at in range(first, last):
        half = math.radians(lonlat[at + 1, 1] - lonlat[at, 1]) / 2
        mean_sine = math.sin(math.radians(lonlat[at, 1]) + half) * (math.sin(half) / half if half else 1.0)
        northing += mean_sine * _short_way(lonlat[at + 1, 0] - lonlat[at, 0])
    return math.copysign(math.pi / 2, northing * turn)


@kernel
def sum_moments(lonlat: Floats, starts: Ints, over_area: bool, moments: Floats) -> None:
    """Integrate the unit vector along each path, or over what it encloses, anticlockwise or not.

    `moments` gets the vector, and then the total size of its terms, which tells a zero from rounding error.
    By Green's theorem, an area is the sum of the strips between each edge and a base latitude.
    """
    for path in range(len(starts) - 1):
        first, last = starts[path], starts[path + 1] - 1
        base = _base_latitude(lonlat, first, last) if over_area else math.radians(lonlat[first, 1])
        sin_base, cos_base = math.sin(base), math.cos(base)
        lon = x = y = z = area = size = 0.0  # Longitude runs from the first vertex, and on past 180°.
        for at in range(first, last):
            d_lon = _short_way(lonlat[at + 1, 0] - lonlat[at, 0])
            d_lat = math.radians(lonlat[at + 1, 1] - lonlat[at, 1])
            above = math.radians(lonlat[at, 1]) - base
            n_steps = 1 + int(max(abs(d_lon), abs(d_lat)) * (1 / _LONGEST_STEP))
            d_lon, d_lat = d_lon / n_steps, d_lat / n_steps
            for _ in range(n_steps):
                for node in range(len(_NODES)):
                    height = above + (0.5 + _NODES[node]) * d_lat
                    sin_lon, cos_lon = _sine_and_cosine(lon + (0.5 + _NODES[node]) * d_lon)
                    sin_half, cos_half = _sine_and_cosine(height / 2)
                    sin_mid = sin_base * cos_half + cos_base * sin_half
                    cos_mid = cos_base * cos_half - sin_base * sin_half
                    if over_area:
                        weight, sin_height = _WEIGHTS[node] * d_lon, 2 * sin_half * cos_half
                        outward = (height + (cos_mid - sin_mid) * (cos_mid + sin_mid) * sin_height) / 2
                        upward = sin_mid * cos_mid * sin_height
                        area += weight * cos_mid * sin_half
                        size += abs(weight) * (abs(height) + abs(d_lat)) * cos_mid
                    else:
                        outward = cos_mid * cos_half - sin_mid * sin_half
                        upward = sin_mid * cos_half + cos_mid * sin_half
                        weight = _WEIGHTS[node] * math.sqrt((d_lon * outward) ** 2 + d_lat**2)
                        size += weight
                    x += weight * outward * cos_lon
                    y += weight * outward * sin_lon
                    z += weight * upward
                lon, above = lon + d_lon, above + d_lat
        sign = np.sign(area) if over_area else 1.0
        sin_lon, cos_lon = _sine_and_cosine(math.radians(lonlat[first, 0]))
        moments[path, 0] = sign * (x * cos_lon - y * sin_lon)
        moments[path, 1] = sign * (x * sin_lon + y * cos_lon)
        moments[path, 2], moments[path, 3] = sign * z, size
