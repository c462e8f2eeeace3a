"""Find the rows whose coordinates are no place: markers, placeholders, and values that can't be right.

`screen` looks at some rows and never judges the layer. Its `Survey`, added to those of any other batches,
does that. `Screening.lonlat` then gives the locations.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.crs import is_on_earth, outside_crs, to_lonlat_where_covered
from geocluster.coordinates.degrees import is_out_of_range
from geocluster.coordinates.features import Features
from geocluster.coordinates.markers import is_marker_position, is_no_data
from geocluster.coordinates.placeholders import Extent, Spot, at_spots, on_lines
from geocluster.coordinates.survey import Flagged, Survey
from geocluster.coordinates.tables.text import Unreadable
from geocluster.errors import InputError
from geocluster.sphere.longitudes import wrap_longitudes


@dataclass(frozen=True)
class Screening:
    """Some features, their survey, and which of them are no place or may be placeholders."""

    features: Features
    survey: Survey
    no_place: Bools
    at_spot: Mapping[Spot, Bools]
    converted: tuple[Floats, Floats] | None  # Projected points are converted to be screened.

    def unplaced(self, placeholders: Sequence[Spot]) -> Bools:
        """Which rows are no place, given the spots that the whole layer's survey found to be none."""
        return np.any([self.no_place, *(self.at_spot[s] for s in placeholders if s in self.at_spot)], axis=0)

    def flagged(self, placeholders: Sequence[Spot]) -> Features:
        """The features as they came, with the unplaced ones flagged."""
        return self.features.with_unplaced(self.unplaced(placeholders))

    def settle(self, keep_zeros: bool) -> list[Spot]:
        """`Survey.settle` for a layer that was screened whole, so that a refusal carries all its rows."""
        if (refusal := self.survey.refusal()) is not None:
            raise InputError(refusal, rows=np.flatnonzero(self.no_place))
        return self.survey.settle(keep_zeros)

    def refuse_unplaced(self, keep_zeros: bool) -> None:
        """Raise if any row would be left unplaced, for a caller that has no way to leave it out."""
        unplaced = self.unplaced(self.survey.placeholders(keep_zeros))
        if unplaced.any() or self.survey.n_impossible:
            causes = self.survey.causes(keep_zeros, "pass the coordinates as an array")
            remedy = "Drop such rows, or use geocluster.cluster(), which keeps them with no cluster."
            raise InputError(" ".join([*causes, remedy]), rows=np.flatnonzero(unplaced))

    def lonlat(self, placeholders: Sequence[Spot]) -> tuple[Floats, Floats]:
        """Checked WGS84 degrees, with NaN on both axes where a row is unplaced."""
        lon, lat = self.converted or self.flagged(placeholders).lonlat()
        missing = np.isnan(lon) | np.isnan(lat) | self.unplaced(placeholders)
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

    def rows_all(self, flags: Bools) -> Bools:
        """Which rows have vertices, all of them flagged."""
        return self.rows_with(flags) & ~self.rows_with(~flags)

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
    x, y, converted = vertices.x, vertices.y, None
    known, spots = ~(np.isnan(x) | np.isnan(y)), at_spots(x, y, crs)
    survey = Survey(vertices.n_rows, in_degrees=not planar if crs is None else crs.is_geographic, crs=crs)
    if survey.in_degrees:
        if crs is not None and not crs.axis_info[0].unit_name.lower().startswith("degree"):
            with np.errstate(over="ignore"):
                x, y = (axis * np.degrees(crs.axis_info[0].unit_conversion_factor) for axis in (x, y))
        impossible = is_out_of_range(x, y) & known
        marker = impossible.copy()
        marker[impossible] = is_marker_position(vertices.x[impossible], vertices.y[impossible])
    else:
        marker, impossible = (is_no_data(x) | is_no_data(y)) & known, np.zeros_like(known)
        if not (planar or crs is None or crs.is_geocentric):
            lon, lat, impossible = to_lonlat_where_covered(np.where(marker, np.nan, x), y, crs)
            converted = (lon, lat) if vertices.rows is None else None
            marker |= impossible & np.any([*spots.values()], axis=0)  # Some grids don't reach their origin.
    unmarked = ~vertices.in_rows(vertices.rows_with(marker))
    impossible &= unmarked
    if survey.in_degrees:
        survey = replace(
            survey,
            out_of_range=_by_faulty_axis(vertices, x, y, impossible),
            fits_if_swapped=not (is_out_of_range(y, x) & known & unmarked).any(),
        )
    elif impossible.any() and crs is not None:
        survey = replace(survey, other_faults={outside_crs(crs): vertices.flagged(impossible)})

    no_place = vertices.rows_with(marker | impossible)
    places = vertices.rows_all(known) & ~no_place
    at_spot = {spot: rows for spot in spots if (rows := places & vertices.rows_all(spots[spot])).any()}
    ordinary = vertices.in_rows(places & ~np.any([*at_spot.values()], axis=0))
    x = np.where(ordinary, x, np.nan)
    x = wrap_longitudes(x) if survey.in_degrees else x
    extent = off_lines = Extent.of(x[ordinary], y[ordinary])
    on_map = vertices.rows is None and (survey.in_degrees or (crs is not None and is_on_earth(crs)))
    if on_map and (lines := on_lines(x, np.where(ordinary, y, np.nan), survey.in_degrees)):
        at_spot, ordinary = at_spot | lines, ordinary & ~np.any([*lines.values()], axis=0)
        off_lines = Extent.of(x[ordinary], y[ordinary])
    # An unreadable cell left NaN behind, so its row isn't among the impossible ones yet.
    n_unreadable = np.count_nonzero(np.any([each.flags for each in unreadable], axis=0))
    survey = replace(
        survey,
        n_places=int(np.count_nonzero(places)),
        n_impossible=int(np.count_nonzero(vertices.rows_with(impossible)) + n_unreadable),
        markers=vertices.flagged(marker),
        other_faults={**survey.other_faults, **_by_problem(unreadable)},
        spots={spot: Flagged.where(rows) for spot, rows in at_spot.items()},
        extent=extent,
        extent_off_lines=off_lines,
    )
    return Screening(features, survey, no_place, at_spot, converted)


def placeholder_rows(features: Features, *, planar: bool) -> Bools:
    """Which rows are unplaced unless `keep_zeros` is set."""
    screening = screen(features, planar=planar)
    return screening.unplaced(screening.survey.placeholders()) & ~screening.no_place


def _by_faulty_axis(vertices: _Vertices, lon: Floats, lat: Floats, impossible: Bools) -> dict[str, Flagged]:
    """The rows that are out of range, apart for each axis, so that a message blames the right one."""
    bad_lon, bad_lat = impossible & is_out_of_range(lon, 0), impossible & is_out_of_range(0, lat)
    kinds = {"both": bad_lon & bad_lat, "lon": bad_lon & ~bad_lat, "lat": bad_lat & ~bad_lon}
    return {
        axis: Flagged.where(vertices.rows_with(flags), vertices.first(flags))
        for axis, flags in kinds.items()
        if flags.any()
    }


def _by_problem(unreadable: Sequence[Unreadable]) -> dict[str, Flagged]:
    """Both halves of a column of pairs can have the same problem."""
    faults = {}
    for problem in {each.problem for each in unreadable}:
        alike = [each for each in unreadable if each.problem == problem]
        first = min(alike, key=lambda cells: cells.flags.argmax())
        faults[problem] = Flagged.where(np.any([each.flags for each in alike], axis=0), first.example)
    return faults
