"""What a layer's coordinates are like as a whole, which decides what becomes of its doubtful rows.

The surveys of consecutive batches add up to the survey of all their rows. So a layer that is read in
batches gets the same decision, in the same words, as one that is read whole.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from geocluster.arrays import Bools
from geocluster.coordinates.degrees import describe_out_of_range
from geocluster.errors import InputError, name_rows
from geocluster.notices import notice

MOST_IMPOSSIBLE_PERCENT = 1
_ROWS_KEPT = 10  # This is more than a message names.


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
    n_places: int = 0  # Rows at (0, 0) count as places here.
    n_impossible: int = 0  # These rows are out of range, or have one of the other faults.
    markers: Flagged = Flagged()
    zeros: Flagged = Flagged()
    out_of_range: Flagged = Flagged()
    other_faults: Mapping[str, Flagged] = field(default_factory=dict)
    all_whole_degrees: bool = True
    has_place_near_zero: bool = False
    fits_if_swapped: bool = True

    def __add__(self, later: "Survey") -> "Survey":
        faults = dict(self.other_faults)
        for problem, rows in later.other_faults.items():
            faults[problem] = faults.get(problem, Flagged()).followed_by(rows, self.n_rows)
        return Survey(
            self.n_rows + later.n_rows,
            self.n_places + later.n_places,
            self.n_impossible + later.n_impossible,
            self.markers.followed_by(later.markers, self.n_rows),
            self.zeros.followed_by(later.zeros, self.n_rows),
            self.out_of_range.followed_by(later.out_of_range, self.n_rows),
            faults,
            self.all_whole_degrees and later.all_whole_degrees,
            self.has_place_near_zero or later.has_place_near_zero,
            self.fits_if_swapped and later.fits_if_swapped,
        )

    def zeros_are_places(self, keep_zeros: bool) -> bool:
        """Whether (0, 0) is meant: as a node of a grid, or as one of several places in that sea."""
        return keep_zeros or not self.zeros or self.all_whole_degrees or self.has_place_near_zero

    def refusal(self) -> str | None:
        """Why the layer can't be used, if it can't."""
        too_many = 100 * self.n_impossible > MOST_IMPOSSIBLE_PERCENT * self.n_rows
        if self.n_impossible and self.n_impossible >= self.n_places:
            return self._faults()[0]
        if self.out_of_range and self.fits_if_swapped:
            return self._faults()[0]
        if too_many:
            limit = f"At most {MOST_IMPOSSIBLE_PERCENT}% of the rows can be left out for such faults."
            return " ".join([*self._faults(), limit])
        if not self.n_places:
            return f"No row has a location: all coordinates are missing or empty. {self._markers()}".strip()
        return None

    def causes(self, keep_zeros: bool, way_to_keep_zeros: str) -> list[str]:
        """A sentence for each cause that leaves rows unplaced. Raises if the layer can't be used."""
        if (refusal := self.refusal()) is not None:
            raise InputError(refusal)
        causes = [self._markers(), *self._faults()]
        if not self.zeros_are_places(keep_zeros):
            causes.append(self.zeros_cause(way_to_keep_zeros))
        return [cause for cause in causes if cause]

    def zeros_cause(self, way_to_keep_zeros: str) -> str:
        """Why the rows at (0, 0) aren't taken for places."""
        return (
            self.zeros.described("The coordinates are exactly (0, 0)")
            + " That is open sea, far from the other rows, and usually stands for an unknown position."
            + f" If it is meant, {way_to_keep_zeros}."
        )

    def settle(self, keep_zeros: bool) -> bool:
        """Refuse the layer, or tell the user which rows are unplaced. Returns whether (0, 0) is a place."""
        for cause in self.causes(keep_zeros, "set keep_zeros=True (--keep-zeros)"):
            notice(f"Left unplaced: {cause[0].lower()}{cause[1:]}")
        return self.zeros_are_places(keep_zeros)

    def _markers(self) -> str:
        return (
            self.markers.described('The coordinates are a marker for "no position"') if self.markers else ""
        )

    def _faults(self) -> list[str]:
        faults = [rows.described(problem) for problem, rows in sorted(self.other_faults.items())]
        if isinstance(example := self.out_of_range.example, tuple):
            mostly = len(self.out_of_range) > self.n_places
            rows = name_rows(self.out_of_range)
            faults.insert(0, describe_out_of_range(rows, *example, self.fits_if_swapped, mostly))
        return faults
