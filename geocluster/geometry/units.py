"""Lengths, as metres or as text with a unit."""

import math
import re
from contextlib import suppress
from typing import Any

from geocluster.errors import InputError, option

_SPELLINGS = {
    1.0: ("", "m", "metre", "metres", "meter", "meters"),
    0.001: ("mm",),
    0.01: ("cm",),
    1000.0: ("km", "kilometre", "kilometres", "kilometer", "kilometers"),
    0.3048: ("ft", "foot", "feet"),
    0.9144: ("yd", "yard", "yards"),
    1609.344: ("mi", "mile", "miles"),
    1852.0: ("nmi", "nautical mile", "nautical miles"),
}
_METRES_PER_UNIT = {name: metres for metres, names in _SPELLINGS.items() for name in names}
_LENGTH = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?([a-z ]*)")


def read_length(length: Any, keyword: str, in_metres: bool) -> float:
    """Read the length given for the option `keyword`. It takes a unit only where distances are metres."""
    if in_metres:
        return to_metres(length, keyword)
    with suppress(TypeError, ValueError):
        if 0 < float(length) < math.inf and not isinstance(length, bool):
            return float(length)
    raise InputError(
        f"With this metric, {option(keyword)} must be a positive number with no unit, in the data's own "
        f"units; got {length!r}."
    )


def to_metres(length: float | str, keyword: str) -> float:
    """Read the positive length given for the option `keyword`.

    >>> to_metres("25km", "eps"), to_metres("3 mi", "eps"), to_metres(500, "eps")
    (25000.0, 4828.032, 500.0)
    """
    match = _LENGTH.fullmatch(" ".join(str(length).lower().split()))
    if match and match[2] in _METRES_PER_UNIT:
        metres = float(match[1]) * _METRES_PER_UNIT[match[2]]
        if 0 < metres < math.inf:
            return metres
    raise InputError(
        f"{option(keyword)} must be a positive length: metres, or a number with a decimal point and "
        f"m, km, ft, yd, mi or nmi, such as '2.5km'. Got {length!r}."
    )
