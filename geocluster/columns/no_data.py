"""The numbers that surveys, rasters and routing tools write in place of a missing value."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from geocluster.arrays import Floats
from geocluster.errors import InputError, option

_WELL_KNOWN = re.compile(
    r"-?99+[789](\.9+)?|-99(\.9+)?"  # Surveys count down from the nines for further kinds of missing answer.
    r"|-(?P<digit>\d)(?P=digit){3,}"  # The US census writes -666666666 and -888888888.
    r"|-77+|-88+|7{4,}|8{4,}|-999\.25"  # Health surveys write sevens and eights, and well logs -999.25.
    r"|-?3276[78]|65535"  # These are the ends of the 16-bit integers.
    r"|-?(3\.4028|1\.7976|1\.7014|9\.9692|9\.2233)\d*e\+\d+"  # Rasters fill with the ends of floats.
    r"|-?3\.40?2?e\+38|-1e\+[23]\d|1e\+20"  # These are often rounded, and climate data fills with 1e20.
)
# Routing tools store tenths or thousandths in 32 bits, so the decimal point may stand anywhere in these.
_ENDS_OF_32_BITS = re.compile(r"214748364[78]0*|4294967295")
_FAR_SPANS = 5  # This tells 999 from ages, and not from prices of up to 200.
_FAR_BELOW_ZERO = 3  # This tells -99.9 from temperatures, and -9999 from heights below the sea.


@dataclass(frozen=True)
class Extremes:
    """The well-known codes at the ends of a column, and the range of its other values.

    Those of a column's parts add up to those of the whole.
    """

    codes: frozenset[float] = frozenset()
    low: float = np.inf
    high: float = -np.inf

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        codes, counted = set[float](), np.isfinite(values)
        while counted.any():
            ends = (
                float(values.min(where=counted, initial=np.inf)),
                float(values.max(where=counted, initial=-np.inf)),
            )
            if not (found := set(filter(_is_well_known, ends))):
                return cls(frozenset(codes), *ends)
            codes |= found
            counted &= ~np.isin(values, list(found))
        return cls(frozenset(codes))

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(self.codes | other.codes, min(self.low, other.low), max(self.high, other.high))

    def far_codes(self) -> list[float]:
        """The codes that can't be values: far more negative than any other, or far beyond all the rest."""
        reach, largest = _FAR_SPANS * (self.high - self.low), max(abs(self.low), abs(self.high))
        return [
            code
            for code in self.codes
            if code < _FAR_BELOW_ZERO * min(self.low, 0)
            or (abs(code) > 2 * largest and not self.low - reach <= code <= self.high + reach)
        ]


def named_codes(nodata: Any) -> list[float]:
    """Check the option `nodata`, and return the codes that it names."""
    if nodata is None or nodata is False:
        return []
    codes = list(nodata) if isinstance(nodata, Collection) else [nodata]
    if not all(isinstance(code, Real) and not isinstance(code, bool) for code in codes):
        raise InputError(
            f"{option('nodata')} is a number or a list of numbers, such as -1, or False; got {nodata!r}.",
            keyword="nodata",
        )
    return [float(code) for code in codes]


def no_data_codes(values: Floats, nodata: Any = None) -> list[float]:
    """The codes that `nodata` names and, unless it is False, the well-known ones far from the other values.

    >>> no_data_codes(np.array([31710.0, -666666666, 999])), no_data_codes(np.array([7, 4, 4294967.295]))
    ([-666666666.0], [4294967.295])
    """
    named = named_codes(nodata)
    if nodata is False:
        return []
    others = np.where(np.isin(values, named), np.nan, values) if named else values
    return sorted({*named, *Extremes.of(others).far_codes()})


def codes_in(what: str, codes: Collection[float]) -> str:
    """A sentence that tells of the codes that were found."""
    return f"{what} has {' and '.join(f'{code:.10g}' for code in sorted(codes))} for no data."


def _is_well_known(value: float) -> bool:
    spellings = [f"{value:.15g}"]
    if abs(value) < 2**24 and np.float32(value) == value:
        spellings.append(f"{value:.7g}")  # A 32-bit float holds -9999.9 as -9999.900390625.
    digits = re.sub(r"\D", "", spellings[0])
    return any(map(_WELL_KNOWN.fullmatch, spellings)) or bool(_ENDS_OF_32_BITS.fullmatch(digits))
