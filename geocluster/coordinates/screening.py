"""Find the rows whose coordinates are no place: markers, (0, 0), and values that can't be right.

`screen` looks at some rows and never judges the layer. Its `Survey`, added to those of any other batches,
does that. `Screening.lonlat` then gives the locations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pyproj import CRS, Geod

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.crs import outside_crs, to_lonlat_where_covered
from geocluster.coordinates.degrees import is_out_of_range
from geocluster.coordinates.features import Features
from geocluster.coordinates.markers import is_marker_position, is_no_data
from geocluster.coordinates.survey import Flagged, Survey
from geocluster.coordinates.tables.text import Unreadable
from geocluster.errors import InputError

# The nearest land is 570 km from (0, 0), so a layer with a place this close to it is about the sea.
_NEAR_ZERO_M = 300_000
_NEAR_ZERO_DEG = 3  # A square of this half-width holds that circle.


@dataclass(frozen=True)
class Screening:
    """Some features, their survey, and which of them are no place or stand at (0, 0)."""

    features: Features
    survey: Survey
    no_place: Bools
    at_zero: Bools
    converted: tuple[Floats, Floats] | None = None  # Projected points are converted to be screened.

    def flagged(self, zeros_are_places: bool) -> Features:
        """The features as they came, with the unplaced ones flagged."""
        return self.features.with_unplaced(
            self.no_place if zeros_are_places else self.no_place | self.at_zero
        )

    def settle(self, keep_zeros: bool) -> bool:
        """`Survey.settle` for a layer that was screened whole, so that a refusal carries all its rows."""
        if (refusal := self.survey.refusal()) is not None:
            raise InputError(refusal, rows=np.flatnonzero(self.no_place))
        return self.survey.settle(keep_zeros)

    def refuse_unplaced(self, keep_zeros: bool) -> None:
        """Raise if any row would be left unplaced, for a caller that has no way to leave it out."""
        unplaced = self.no_place | (self.at_zero & (not self.survey.zeros_are_places(keep_zeros)))
        if unplaced.any() or self.survey.n_impossible:
            causes = self.survey.causes(keep_zeros, "pass the coordinates as an array")
            remedy = "Drop such rows, or use geocluster.cluster(), which keeps them with no cluster."
            raise InputError(" ".join([*causes, remedy]), rows=np.flatnonzero(unplaced))

    def lonlat(self, zeros_are_places: bool) -> tuple[Floats, Floats]:
        """Checked WGS84 degrees, with NaN on both axes where a row is unplaced."""
        lon, lat = self.converted or self.flagged(zeros_are_places).lonlat()
        if lat.min(initial=0) >= -90 and lat.max(initial=0) <= 90 and not np.isnan(lon).any():
            return lon, lat
        missing = np.isnan(lon) | np.isnan(lat)
        return np.where(missing, np.nan, lon), np.where(missing, np.nan, np.clip(lat, -90, 90))


@dataclass(frozen=True)
class _Vertices:
    """Every vertex of some rows. `rows` gives the row of each, or is None if each row is one point."""

    x: Floats
    y: Floats
    rows: Ints | None
    n_rows: int

    @classmethod
    def of(cls, features: Features) -> "_Vertices":
        if features.xy is not None:
            return cls(*features.xy, None, len(features.xy[0]))
        paths = features.paths
        return cls(paths.xy[:, 0], paths.xy[:, 1], paths.vertex_rows, paths.n_rows)

    def rows_with(self, flags: Bools) -> Bools:
        """Which rows have a flagged vertex."""
        return flags if self.rows is None else np.bincount(self.rows[flags], minlength=self.n_rows) > 0

    def in_rows(self, flags: Bools) -> Bools:
        """Which vertices belong to a flagged row."""
        return flags if self.rows is None else flags[self.rows]

    def first(self, flags: Bools) -> tuple[float, float]:
        return float(self.x[flags.argmax()]), float(self.y[flags.argmax()])

    def flagged(self, flags: Bools) -> Flagged:
        if not flags.any():
            return Flagged()
        return Flagged.where(self.rows_with(flags), "x {:.10g}, y {:.10g}".format(*self.first(flags)))


def screen(features: Features, unreadable: Sequence[Unreadable] = (), *, planar: bool = False) -> Screening:
    """Look at each row. `unreadable` holds the cells that gave no coordinates.

    With `planar` nothing is converted, and coordinates with no CRS aren't taken for degrees.
    """
    vertices, crs = _Vertices.of(features), features.crs
    if not planar if crs is None else crs.is_geographic:
        screening = _screen_angles(features, vertices)
    else:
        to_convert = None if planar or crs is None or crs.is_geocentric else crs
        screening = _screen_lengths(features, vertices, to_convert)
    if not unreadable:
        return screening
    # An unreadable cell left NaN behind, so its row hasn't been counted yet.
    faults: dict[str, Unreadable] = {}
    for each in unreadable:
        earlier = faults.get(each.problem, each)
        first = min(earlier, each, key=lambda cells: cells.flags.argmax())
        faults[each.problem] = first._replace(flags=earlier.flags | each.flags)
    named = {problem: Flagged.where(each.flags, each.example) for problem, each in faults.items()}
    n_unreadable = int(np.any([each.flags for each in unreadable], axis=0).sum())
    survey = screening.survey
    survey = replace(
        survey, n_impossible=survey.n_impossible + n_unreadable, other_faults={**survey.other_faults, **named}
    )
    return replace(screening, survey=survey)


def _screen_angles(features: Features, vertices: _Vertices) -> Screening:
    lon, lat = vertices.x, vertices.y
    if features.crs is not None and not features.crs.axis_info[0].unit_name.lower().startswith("degree"):
        degrees_per_unit = np.degrees(features.crs.axis_info[0].unit_conversion_factor)
        with np.errstate(over="ignore"):
            lon, lat = lon * degrees_per_unit, lat * degrees_per_unit
    missing = np.isnan(lon) | np.isnan(lat)
    beyond = is_out_of_range(lon, lat) & ~missing
    marker = np.zeros_like(beyond)
    if beyond.any():
        marker[beyond] = is_marker_position(vertices.x[beyond], vertices.y[beyond])
    marked_rows = vertices.rows_with(marker)
    beyond &= ~vertices.in_rows(marked_rows)
    impossible_rows = vertices.rows_with(beyond)
    no_place = marked_rows | impossible_rows
    places = vertices.rows_with(~missing) & ~vertices.rows_with(missing) & ~no_place

    of_place, zero = vertices.in_rows(places), (lon == 0) & (lat == 0)
    at_zero = places & ~vertices.rows_with(~zero)
    unfit_if_swapped = is_out_of_range(lat, lon) & (of_place | vertices.in_rows(impossible_rows))
    survey = Survey(
        vertices.n_rows,
        int(np.count_nonzero(places)),
        int(np.count_nonzero(impossible_rows)),
        markers=vertices.flagged(marker),
        zeros=Flagged.where(at_zero),
        out_of_range=Flagged.where(impossible_rows, vertices.first(beyond)) if beyond.any() else Flagged(),
        all_whole_degrees=_are_whole(vertices.x, of_place) and _are_whole(vertices.y, of_place),
        has_place_near_zero=_any_near_zero(lon, lat, of_place & ~zero),
        fits_if_swapped=not unfit_if_swapped.any(),
    )
    return Screening(features, survey, no_place, at_zero)


def _screen_lengths(features: Features, vertices: _Vertices, crs: CRS | None) -> Screening:
    x, y = vertices.x, vertices.y
    missing, marker = np.isnan(x) | np.isnan(y), is_no_data(x) | is_no_data(y)
    marker &= ~missing
    no_place = vertices.rows_with(marker)
    converted, faults = None, {}
    if crs is not None:
        if marker.any():
            x = np.where(vertices.in_rows(no_place), np.nan, x)
        lon, lat, outside = to_lonlat_where_covered(x, y, crs)
        converted = (lon, lat) if vertices.rows is None else None
        if outside.any():
            faults[outside_crs(crs)] = vertices.flagged(outside)
            no_place = no_place | vertices.rows_with(outside)
    places = vertices.rows_with(~missing) & ~vertices.rows_with(missing) & ~no_place
    n_impossible = sum(map(len, faults.values()))
    survey = Survey(
        vertices.n_rows,
        int(np.count_nonzero(places)),
        n_impossible,
        vertices.flagged(marker),
        other_faults=faults,
    )
    return Screening(features, survey, no_place, np.zeros_like(no_place), converted)


def _are_whole(values: Floats, counted: Bools) -> bool:
    # The first few values nearly always settle it.
    return all(((values[:end] == np.rint(values[:end])) | ~counted[:end]).all() for end in (100, None))


def _any_near_zero(lon: Floats, lat: Floats, counted: Bools) -> bool:
    close = counted & (lat < _NEAR_ZERO_DEG) & (lat > -_NEAR_ZERO_DEG)
    lon, lat = lon[close], lat[close]
    close = (np.abs(lon) < _NEAR_ZERO_DEG) | (np.abs(lon) > 360 - _NEAR_ZERO_DEG)
    lon, lat, geod = lon[close], lat[close], Geod(ellps="WGS84")
    return any(
        (geod.inv(0 * lon[:end], 0 * lat[:end], lon[:end], lat[:end])[2] <= np.float64(_NEAR_ZERO_M)).any()
        for end in (100, None)
    )
