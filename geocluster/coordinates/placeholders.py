"""Coordinates such as (0, 0) and (-1, -1), which are real places but usually stand for an unknown one.

A row at such a spot is a placeholder if the spot lies far from all the ordinary rows. Spots never count as
one another's neighbours, however many rows they hold. A code on one axis only, as in (0, 40.71), is judged
more strictly, since the equator and the prime meridian cross land.
"""

import math
from dataclasses import dataclass

import numpy as np
from pyproj import CRS

from geocluster.arrays import Bools, Floats
from geocluster.coordinates.crs import from_lonlat, is_on_earth
from geocluster.coordinates.markers import INTEGER_LIMITS
from geocluster.sphere.curves import METRES_PER_DEGREE

Spot = tuple[float, float]
ANY = math.inf  # In a spot, this stands for every value on its axis.

_NINES = [10.0**digits - short for digits in range(1, 10) for short in (1, 0.1, 0.01)]
# The nearest land is 570 km from (0, 0), so a layer with a place this close to it is about the sea.
_NEAR_M = 300_000
_NEAR_UNITS = 1000
_NEAR_ORIGIN = 50_000  # A map projection's false origin lies farther than this from the land that it is for.
_ZERO_DEG = 1e-6  # A round trip through a projection leaves (0, 0) this much off.
_NEAR_DIAMETERS = 5
_NEAR_SPACINGS = 2  # Evenly scattered rows leave a wider gap at a corner once in 500 layers.


@dataclass(frozen=True)
class Extent:
    """Where the ordinary rows lie. The extents of batches add up to that of the layer."""

    count: int = 0
    low: Spot = (math.inf, math.inf)
    high: Spot = (-math.inf, -math.inf)
    least_radius: float = math.inf  # This is the distance from (0, 0) to the nearest row.
    all_whole: bool = True

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "Extent":
        """The extent of some finite coordinates."""
        if not len(x):
            return cls()
        all_whole = all((axis == np.rint(axis)).all() for axis in (x, y))
        radius = math.sqrt((x * x + y * y).min())
        return cls(len(x), (x.min(), y.min()), (x.max(), y.max()), radius, all_whole)

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(
            self.count + other.count,
            (min(self.low[0], other.low[0]), min(self.low[1], other.low[1])),
            (max(self.high[0], other.high[0]), max(self.high[1], other.high[1])),
            min(self.least_radius, other.least_radius),
            self.all_whole and other.all_whole,
        )

    def is_far_from(self, spot: Spot, in_degrees: bool, crs: CRS | None) -> bool:
        """Whether no ordinary row is near `spot`. On a grid of whole degrees, every spot is a node."""
        if not self.count or (in_degrees and self.all_whole):
            return False
        beyond = math.hypot(*np.where(np.isinf(spot), 0, spot - np.clip(spot, self.low, self.high)))
        diameter = math.dist(self.low, self.high)
        if ANY in spot:
            near = _NEAR_M / METRES_PER_DEGREE if in_degrees else _NEAR_ORIGIN
            return beyond > max(near, _NEAR_DIAMETERS * diameter)
        # Both are lower bounds on the distance to the nearest row, so a doubtful spot stays a place.
        gap = max(beyond, self.least_radius - math.hypot(*spot))
        if in_degrees:
            return gap * METRES_PER_DEGREE > _NEAR_M
        if crs is not None and spot in _projected_spots(crs):
            return gap * crs.axis_info[0].unit_conversion_factor > _NEAR_M
        is_on_map, is_long_code = crs is not None and is_on_earth(crs), abs(spot[0]) >= 999
        if is_on_map and (is_long_code or beyond > _NEAR_ORIGIN):
            return True
        near = _NEAR_UNITS if is_on_map or is_long_code else _NEAR_ORIGIN
        return gap > max(near, _NEAR_SPACINGS * diameter / math.sqrt(self.count))


def at_spots(x: Floats, y: Floats, crs: CRS | None) -> dict[Spot, Bools]:
    """Each spot that occurs, and which of the coordinates are at it.

    >>> list(at_spots(np.array([0, -9999, 1, 0.5]), np.array([0, -9999, 52, 0.5]), None))
    [(-9999.0, -9999.0), (0.0, 0.0)]
    """
    rows = np.flatnonzero((x == 0) | (x == 1) | (x == -1))
    rows, equal = rows[np.isin(y[rows], [0, 1, -1])], np.flatnonzero(x == y)
    rows = np.append(rows, equal[np.isin(np.abs(x[equal]), _NINES + INTEGER_LIMITS)])
    spots = np.unique(x[rows] + 1j * y[rows] + 0.0).tolist()  # The addition turns -0.0 into 0.0.
    found = {(spot.real, spot.imag): (x == spot.real) & (y == spot.imag) for spot in spots}
    if (flags := (np.abs(x) <= _ZERO_DEG) & (np.abs(y) <= _ZERO_DEG)).any():
        found[0.0, 0.0] = flags
    for spot in _projected_spots(crs):
        # Exports round projected coordinates, at worst to whole units.
        if (flags := (x > spot[0] - 1) & (x < spot[0] + 1) & (y > spot[1] - 1) & (y < spot[1] + 1)).any():
            found[spot] = flags
    return found


def on_lines(x: Floats, y: Floats, in_degrees: bool) -> dict[Spot, Bools]:
    """`at_spots` for a code on one axis. Whole degrees on the other axis were typed, and so are meant.

    >>> list(on_lines(np.array([0, -73.9, 0]), np.array([40.7, 90, 50]), True))
    [(0.0, inf), (inf, 90.0)]
    """
    codes = [0, 1, -1, 90, -90] if in_degrees else [0, 1, -1, *_NINES, *np.negative(_NINES)]
    found = {}
    for axis, (values, others) in enumerate([(x, y), (y, x)]):
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        rows = np.flatnonzero(np.isin(values, [code for code in codes if low <= code <= high]))
        rows = rows[others[rows] % 1 != 0] if in_degrees else rows
        for code in np.unique(values[rows] + 0.0).tolist():
            found[(ANY, code) if axis else (code, ANY)] = flags = np.zeros(len(x), dtype=bool)
            flags[rows] = values[rows] == code
    return found


def _projected_spots(crs: CRS | None) -> list[Spot]:
    """Where the usual placeholders in degrees land, when a layer is projected with them still in it."""
    if crs is None or not crs.is_projected or not is_on_earth(crs):
        return []
    x, y = np.round(from_lonlat(np.array([0.0, 1, -1]), np.array([0.0, 1, -1]), crs), 2) + 0.0
    return [spot for spot in zip(x.tolist(), y.tolist(), strict=True) if np.isfinite(spot).all()]
