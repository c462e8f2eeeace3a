"""What a layer's coordinates are like as a whole, which decides what becomes of its doubtful rows.

The surveys of consecutive batches add up to the survey of all their rows. So a layer that is read in
batches gets the same decision, in the same words, as one that is read whole.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from pyproj import CRS

from geocluster.arrays import Bools
from geocluster.coordinates.degrees import describe_out_of_range
from geocluster.coordinates.placeholders import ANY, Extent, Spot
from geocluster.errors import InputError, name_rows
from geocluster.notices import notice

MOST_IMPOSSIBLE_PERCENT = 1
_MOST_ON_A_LINE = 0.1  # A larger share of rows on the equator, say, is a transect.
_ROWS_KEPT = 10  # This is more than a message names.

Key = TypeVar("Key")


@dataclass(frozen=True)
class Flagged:
    """How many rows share a fault, the first few of them, and what the very first one holds."""

    count: int = 0
    first_rows: tuple[int, ...] = ()
    example: str | tuple[float, float] = ""

    @classmethod
    def where(cls, flags: Bools, example: str | tuple[float, float] = "") -> "Flagged":
        """The rows where `flags` is set."""
        rows = np.flatnonzero(flags)
        return cls(len(rows), tuple(rows[:_ROWS_KEPT].tolist()), example)

    def followed_by(self, later: "Flagged", start: int) -> "Flagged":
        """These rows and those of a later batch, which starts at row `start`."""
        rows = self.first_rows + tuple(start + row for row in later.first_rows)
        return Flagged(self.count + later.count, rows[:_ROWS_KEPT], (self or later).example)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        return iter(self.first_rows)

    def __contains__(self, row: object) -> bool:
        return row in self.first_rows

    def described(self, problem: str) -> str:
        """A sentence that says where `problem` is."""
        return f"{problem} in {name_rows(self)}" + (f", such as {self.example}." if self.example else ".")


@dataclass(frozen=True)
class Survey:
    """A small summary of some rows. Add those of consecutive batches in order, starting from `Survey()`."""

    n_rows: int = 0
    n_places: int = 0  # Rows that may be placeholders count as places here.
    n_impossible: int = 0  # These rows are out of range, or have one of the other faults.
    markers: Flagged = Flagged()
    out_of_range: Mapping[str, Flagged] = field(default_factory=dict)  # Its keys name the faulty axes.
    other_faults: Mapping[str, Flagged] = field(default_factory=dict)
    fits_if_swapped: bool = True
    spots: Mapping[Spot, Flagged] = field(default_factory=dict)
    extent: Extent = field(default_factory=Extent)
    extent_off_lines: Extent = field(default_factory=Extent)  # It omits rows with a code on one axis too.
    in_degrees: bool = False
    crs: CRS | None = None

    def __add__(self, later: "Survey") -> "Survey":
        def joined(own: Mapping[Key, Flagged], others: Mapping[Key, Flagged]) -> dict[Key, Flagged]:
            added = {key: own.get(key, Flagged()).followed_by(others[key], self.n_rows) for key in others}
            return {**own, **added}

        return Survey(
            self.n_rows + later.n_rows,
            self.n_places + later.n_places,
            self.n_impossible + later.n_impossible,
            self.markers.followed_by(later.markers, self.n_rows),
            joined(self.out_of_range, later.out_of_range),
            joined(self.other_faults, later.other_faults),
            self.fits_if_swapped and later.fits_if_swapped,
            joined(self.spots, later.spots),
            self.extent + later.extent,
            self.extent_off_lines + later.extent_off_lines,
            self.in_degrees or later.in_degrees,
            self.crs or later.crs,
        )

    def placeholders(self, keep_zeros: bool = False) -> list[Spot]:
        """The spots whose rows are no places."""
        return [] if keep_zeros else sorted(filter(self._is_placeholder, self.spots))

    def refusal(self) -> str | None:
        """Why the layer can't be used, if it can't."""
        is_swapped = self.out_of_range and self.fits_if_swapped
        if is_swapped or self.n_impossible >= max(self.n_places, 1):
            return self._faults()[0]
        if 100 * self.n_impossible > MOST_IMPOSSIBLE_PERCENT * self.n_rows:
            limit = f"At most {MOST_IMPOSSIBLE_PERCENT}% of the rows can be left out for such faults."
            return " ".join([*self._faults(), limit])
        if not self.n_places:
            return " ".join(
                ["No row has a location: all coordinates are missing or empty.", *self._markers()]
            )
        return None

    def causes(self, keep_zeros: bool, way_to_keep_zeros: str) -> list[str]:
        """A sentence for each cause that leaves rows unplaced. Raises if the layer can't be used."""
        if (refusal := self.refusal()) is not None:
            raise InputError(refusal)
        placeholders = [
            self.spots[spot].described(
                "The coordinates are exactly ({:.10g}, {:.10g})".format(*spot).replace("inf", "any")
            )
            + " That is far from the other rows, and usually stands for an unknown position."
            + f" If it is meant, {way_to_keep_zeros}."
            for spot in self.placeholders(keep_zeros)
        ]
        return [*self._markers(), *self._faults(), *placeholders]

    def settle(self, keep_zeros: bool) -> list[Spot]:
        """Refuse the layer, or tell the user which rows are unplaced. Returns the `placeholders`."""
        for cause in self.causes(keep_zeros, "set keep_zeros=True (--keep-zeros)"):
            notice(f"Left unplaced: {cause[0].lower()}{cause[1:]}")
        return self.placeholders(keep_zeros)

    def _is_placeholder(self, spot: Spot) -> bool:
        if ANY not in spot:
            return self.extent.is_far_from(spot, self.in_degrees, self.crs)
        # One row may be on the equator or the prime meridian by right, as a monument to it is.
        are_few = int(self.in_degrees) < len(self.spots[spot]) <= _MOST_ON_A_LINE * self.n_places
        return are_few and self.extent_off_lines.is_far_from(spot, self.in_degrees, self.crs)

    def _markers(self) -> list[str]:
        return [self.markers.described('The coordinates are a marker for "no position"')] * bool(self.markers)

    def _faults(self) -> list[str]:
        mostly = sum(map(len, self.out_of_range.values())) > self.n_places
        out_of_range = [
            describe_out_of_range(name_rows(rows), *rows.example, self.fits_if_swapped, mostly)
            for rows in sorted(self.out_of_range.values(), key=lambda rows: (-rows.count, rows.first_rows))
            if isinstance(rows.example, tuple)
        ]
        return out_of_range + [rows.described(problem) for problem, rows in sorted(self.other_faults.items())]
