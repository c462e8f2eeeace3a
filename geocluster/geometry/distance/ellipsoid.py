"""The surface of an ellipsoid or a sphere. pyproj defines its distances."""

from functools import cache, cached_property
from typing import Any

import numpy as np
from pyproj import Geod, get_ellps_map

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.centers.tangent_steps import tangent_steps
from geocluster.geometry.centers.wide_groups import ONE_STEP_SHORTFALL, is_wide, settle_wide_group
from geocluster.geometry.distance.earth_centred import LAT, LON, to_lonlat, to_points
from geocluster.geometry.distance.lambert import fill_table
from geocluster.geometry.distance.series import MAX_FLATTENING, PROBES, series_offsets
from geocluster.geometry.groups import Groups
from geocluster.geometry.neighbours.nearest import ChordMargin, nearest_by_chord
from geocluster.geometry.space import Proposal, SmoothSpace
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.threads import CHUNK_ROWS, chunks, map_threads

_NAMES = {name.lower(): name for name in get_ellps_map()}
_ALL_PYPROJ_ROWS = 256  # Up to this many, pyproj measures every member in an M-step.
_NEWTON_SHORTFALL = 1.03  # The true centre is at most this many times as far as Newton's step goes.
_MEAN_ERROR_M = 3e-4  # The accuracy contract allows a millimetre.
_TINY_RADIUS_M = 20.0  # In a smaller cluster, nanometres of rounding are a billionth of the objective.


def read_ellipsoid(ellipsoid: Any) -> Geod:
    """Return the `Geod` for one of pyproj's ellipsoid names, in any letter case, or a `Geod` itself."""
    if isinstance(ellipsoid, Geod):
        return ellipsoid
    if str(ellipsoid).lower() not in _NAMES:
        raise InputError(
            f"{option('ellipsoid')} must be a pyproj.Geod or one of {', '.join(_NAMES.values())}; "
            f"got {ellipsoid!r}."
        )
    return _named_geod(_NAMES[str(ellipsoid).lower()])


@cache
def _named_geod(name: str) -> Geod:
    return Geod(ellps=name)


class Ellipsoid(SmoothSpace):
    """Geodesic distance in metres. Points have the rows x, y, z, longitude and latitude."""

    n_axes = 3
    geographic = in_metres = True

    def __init__(self, geod: Geod) -> None:
        self.geod = geod
        self.inverse_semi_axes = 1 / np.array([geod.a, geod.a, geod.b])
        # A geodesic bends no more than a circle of the least radius of curvature, and no less than one
        # of the greatest. So 2R·asin(chord/2R) brackets its length, short of the antipode.
        self.least_radius_m, self.greatest_radius_m = sorted([geod.b**2 / geod.a, geod.a**2 / geod.b])
        diameter_squared = 4 * self.least_radius_m**2
        widest_half_angle = min(np.pi * max(geod.a, geod.b) / (2 * self.least_radius_m), np.pi)
        self.chord_margin = ChordMargin(
            growth=((self.greatest_radius_m / self.least_radius_m) ** 2 - 1) / diameter_squared,
            limit=float(0.9 * diameter_squared * np.sin(widest_half_angle) ** 2),
        )

    @classmethod
    def sphere(cls, geod: Geod) -> "Ellipsoid":
        """The sphere of `geod`'s mean radius, on which distance is the haversine formula's."""
        return cls(Geod(a=(2 * geod.a + geod.b) / 3, f=0))

    def approximate(self) -> SmoothSpace:
        return self._approximate

    @cached_property
    def _approximate(self) -> SmoothSpace:
        return _ApproximateEllipsoid(self.geod)

    def embed(self, *columns: Floats) -> Floats:
        return to_points(columns[0], columns[1], self.geod)

    def coordinates(self, points: Floats) -> Floats:
        return np.column_stack([wrap_longitudes(points[LON]), points[LAT]])

    def from_axes(self, axes: Floats) -> Floats:
        return self.embed(*to_lonlat(axes, self.geod))

    def resolution(self, centers: Floats) -> float:
        return 3e-15 * self.geod.a

    def last_shift(self, radius: Floats) -> Floats:
        # Newton's step uses a sphere's curvature, so on an ellipsoid it misses by up to this share.
        miss = (0.01 + 12 * abs(self.geod.f)) * (radius / self.geod.a) ** 2
        return np.minimum(1e-6 * radius, _MEAN_ERROR_M / (miss + 1e-6))

    def distances(self, first: Floats, second: Floats) -> Floats:
        first, second = np.broadcast_arrays(first[LON:], second[LON:])
        lengths_m = np.empty(first.shape[1])

        def measure(chunk: slice) -> None:
            lengths_m[chunk] = self._inverse(first[:, chunk], second[:, chunk])[1]

        map_threads(measure, chunks(len(lengths_m), CHUNK_ROWS // 8))
        return lengths_m

    def table(self, first: Floats, second: Floats) -> Floats:
        """The distances are within 1 part in 10⁵ of pyproj's, and 2 in 10⁶ up to 19,000 km."""
        if second.shape[1] < min(16, first.shape[1]):  # The kernel needs long rows.
            return np.ascontiguousarray(self.table(second, first).T)
        table = np.empty((first.shape[1], second.shape[1]))
        if abs(self.geod.f) > MAX_FLATTENING:
            table[:] = -1
        else:
            units = [np.ascontiguousarray(p[:3] * self.inverse_semi_axes[:, None]) for p in (first, second)]
            if not fill_table(*units, self.geod.a, self.geod.f, table):
                return table
        rows, columns = np.divmod(np.flatnonzero(table < 0), table.shape[1])
        table[rows, columns] = self.distances(first[:, rows], second[:, columns])
        return table

    def chord_bracket(self, length: Floats | float) -> tuple[Floats, Floats]:
        least, greatest = 2 * self.least_radius_m, 2 * self.greatest_radius_m
        longest_m, rounding_m = np.pi * max(self.geod.a, self.geod.b), 2e-14 * self.geod.a
        # Past half a turn of the tightest circle, a longer geodesic can have a shorter chord.
        sine = np.minimum(np.sin(length / least), np.sin(min(longest_m / least, np.pi)))
        sure = np.where(length >= longest_m, np.inf, np.maximum(least * sine - rounding_m, 0))
        return sure, greatest * np.sin(np.minimum(length / greatest, np.pi / 2)) + rounding_m

    def chord_to_length(self, chords: Floats) -> Floats:
        diameter_m = 2 * max(self.geod.a, self.geod.b)
        return diameter_m * np.arcsin(np.minimum(chords / diameter_m, 1))

    def move(self, centers: Floats, steps: Floats) -> Floats:
        azimuth, length_m = np.degrees(np.arctan2(steps[0], steps[1])), np.hypot(steps[0], steps[1])
        lon, lat, _ = self.geod.fwd(centers[LON], centers[LAT], azimuth, length_m)
        return self.embed(np.atleast_1d(lon), np.atleast_1d(lat))

    def nearest(self, points: Floats, centers: Floats) -> Ints:
        labels = nearest_by_chord(points, centers, self.n_axes, self.chord_margin)
        if not len(close_calls := (labels < 0).nonzero()[0]):
            return labels

        def settle(chunk: slice) -> None:
            undecided = points[:, close_calls[chunk]]
            squares = sum((undecided[axis, :, None] - centers[axis]) ** 2 for axis in range(self.n_axes))
            point, rival = np.nonzero(squares <= self.chord_margin.reach(np.min(squares, axis=1))[:, None])
            lengths_m = np.full(np.shape(squares), np.inf)
            lengths_m[point, rival] = self._inverse(centers[LON:, rival], undecided[LON:, point])[1]
            labels[close_calls[chunk]] = lengths_m.argmin(axis=1)

        map_threads(settle, chunks(len(close_calls), 1 + CHUNK_ROWS // (4 + centers.shape[1])))
        return labels

    def offsets(self, points: Floats, rows: Ints, centers: Floats, owners: Ints) -> Floats:
        """Return metres east and north. Large batches use the series, with pyproj's corrections."""
        if len(rows) <= _ALL_PYPROJ_ROWS or abs(self.geod.f) > MAX_FLATTENING:
            return self._pyproj_offsets(points, rows, centers, owners)
        # The series' error is smooth and neighbouring rows are close, so one row can correct a whole run.
        measured = self._pyproj_offsets(points, rows[PROBES], centers, owners[PROBES])
        return self._series_offsets(points, rows, centers, owners, measured)

    def _series_offsets(
        self, points: Floats, rows: Ints, centers: Floats, owners: Ints, measured: Floats
    ) -> Floats:
        offsets, declined = series_offsets(points, rows, centers, owners, self.geod, measured)
        if len(declined):
            offsets[:, declined] = self._pyproj_offsets(points, rows[declined], centers, owners[declined])
        return offsets

    def recenter_batch(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        owners, curvature = groups.owners(), 1 / (self.geod.a * self.geod.b)
        offsets = self.offsets(points, groups.rows, centers, owners)
        steps = tangent_steps(offsets, weights, groups, power, curvature)
        tiny = steps.radius < _TINY_RADIUS_M
        if tiny.any() and len(owners) > _ALL_PYPROJ_ROWS:
            again = np.flatnonzero(tiny[owners])
            offsets[:, again] = self._pyproj_offsets(points, groups.rows[again], centers, owners[again])
            steps = tangent_steps(offsets, weights, groups, power, curvature)
        del offsets, owners
        proposal = self.follow(steps, points, centers)
        proposal.shift *= np.where(steps.stiffness > 0, _NEWTON_SHORTFALL, ONE_STEP_SHORTFALL)
        for wide in is_wide(self, steps).nonzero()[0]:
            one = slice(wide, wide + 1)
            if thorough:
                found = settle_wide_group(self, points, weights, groups.part(one), centers[:, one], power)
                proposal.centers[:, one] = found
                proposal.shift[one] = self.distances(centers[:, one], found)
            else:
                proposal.ambiguous[wide] = True
        return proposal

    def _inverse(self, origins: Floats, targets: Floats) -> tuple[Floats, Floats]:
        azimuth, _, length_m = self.geod.inv(origins[0], origins[1], targets[0], targets[1])
        return np.atleast_1d(azimuth), np.atleast_1d(length_m)

    def _pyproj_offsets(self, points: Floats, rows: Ints, centers: Floats, owners: Ints) -> Floats:
        azimuth, length_m = self._inverse(centers[LON:, owners], points[LON:, rows])
        azimuth = np.radians(azimuth)
        return np.array([length_m * np.sin(azimuth), length_m * np.cos(azimuth)])


class _ApproximateEllipsoid(Ellipsoid):
    """An ellipsoid that never asks pyproj to settle a close call, or to correct the series."""

    def nearest(self, points: Floats, centers: Floats) -> Ints:
        return nearest_by_chord(points, centers, self.n_axes, ChordMargin())

    def offsets(self, points: Floats, rows: Ints, centers: Floats, owners: Ints) -> Floats:
        return self._series_offsets(points, rows, centers, owners, np.empty((2, 0)))

    def pair_lengths(self, first: Floats, first_rows: Ints, second: Floats, second_rows: Ints) -> Floats:
        if abs(self.geod.f) > MAX_FLATTENING:
            return super().pair_lengths(first, first_rows, second, second_rows)
        offsets = self.offsets(second, second_rows.astype(np.int32), first, first_rows.astype(np.int32))
        return np.sqrt(np.einsum("ij,ij->j", offsets, offsets))

    recenter_batch = SmoothSpace.recenter_batch
