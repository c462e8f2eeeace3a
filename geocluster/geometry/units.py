"""Lengths and durations, as numbers or as text with a unit."""

import math
import re
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np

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
_METRES_PER_DEGREE = 111_000
_LENGTH = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?([a-z ]*)")

_DURATION_SPELLINGS = {
    1: ("us", "µs", "microsecond"),
    10**3: ("ms", "millisecond"),
    10**6: ("s", "sec", "second"),
    60 * 10**6: ("min", "minute"),
    3600 * 10**6: ("h", "hr", "hour"),
    86_400 * 10**6: ("d", "day"),
    7 * 86_400 * 10**6: ("w", "wk", "week"),
}
_MICROSECONDS_PER_UNIT = {
    spelling: microseconds
    for microseconds, names in _DURATION_SPELLINGS.items()
    for name in names
    for spelling in (name, name + "s")
}
_DURATION_TERM = re.compile(r"(\d+\.?\d*|\.\d+) ?([a-zµ]+) ?")
_UNEVEN_UNITS = re.compile(r"m|mos?|months?|y|yrs?|years?")
_LONGEST_US = 2**62  # No two times are farther apart.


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
        if 0 < metres < 1 and not match[2]:
            raise InputError(
                f"{option(keyword)} is in metres, and {length!r} looks like degrees. Give a unit, as in "
                f"'{metres * _METRES_PER_DEGREE:.6g}m' for that many degrees of latitude, or '{metres:g}m'.",
                keyword=keyword,
            )
        if 0 < metres < math.inf:
            return metres
    raise InputError(
        f"{option(keyword)} must be a positive length: metres, or a number with a decimal point and "
        f"m, km, ft, yd, mi or nmi, such as '2.5km'. Got {length!r}."
    )


def is_duration(value: Any) -> bool:
    """Whether `value` is a span of time, and not a length or a plain number.

    >>> is_duration("10 min"), is_duration("10 mi"), is_duration(10)
    (True, False, False)
    """
    if isinstance(value, str):
        return any(unit in _MICROSECONDS_PER_UNIT for _, unit in _DURATION_TERM.findall(value.lower()))
    return isinstance(value, timedelta | np.timedelta64)


def read_duration(duration: Any, keyword: str, steps_per_unit: float | None = None) -> int:
    """Read the duration given for the option `keyword`, as microseconds. It may be zero.

    Times that were plain numbers have `steps_per_unit`. The duration is then a plain number too, and is
    returned in those steps.

    >>> read_duration("1.5 s", "eps_time"), read_duration("1h 30min", "eps_time")
    (1500000, 5400000000)
    """
    if steps_per_unit:
        with suppress(TypeError, ValueError):
            if 0 <= float(duration) < math.inf and not isinstance(duration, bool | np.timedelta64):
                return round(min(float(duration) * steps_per_unit, _LONGEST_US))
        raise InputError(
            f"The times are plain numbers, so {option(keyword)} must be a number in their own unit; got "
            f"{duration!r}. Or say what they are with {option('time_format')}: 'epoch' (seconds since 1970), "
            "'epoch_ms', 'excel' (a spreadsheet's days), or a format such as '%Y'."
        )
    microseconds = math.nan
    if isinstance(duration, timedelta):
        microseconds = duration // timedelta(microseconds=1)
    elif isinstance(duration, np.timedelta64):
        if np.datetime_data(duration.dtype)[0] not in ("Y", "M", "generic"):
            microseconds = float(duration / np.timedelta64(1, "us"))
    elif isinstance(duration, str):
        microseconds = _spelled_duration(" ".join(duration.lower().split()), keyword)
    if not microseconds >= 0:
        raise InputError(
            f"{option(keyword)} must be a duration: a timedelta, or a number with s, min, h, d or w, "
            f"such as '30d' or '1.5 hours'. Got {duration!r}."
        )
    return round(min(microseconds, _LONGEST_US))


def _spelled_duration(text: str, keyword: str) -> float:
    """The microseconds in text such as "1h 30min", or NaN if it is no duration."""
    terms = _DURATION_TERM.findall(text)
    if any(_UNEVEN_UNITS.fullmatch(unit) for _, unit in terms):
        raise InputError(
            f"{option(keyword)} can't be {text!r}: months and years vary in length, and 'm' could mean "
            "minutes or months. Give minutes as '30min', and long spans in days, such as '365d'."
        )
    if not terms or _DURATION_TERM.sub("", text):
        return math.nan
    return sum(float(count) * _MICROSECONDS_PER_UNIT.get(unit, math.nan) for count, unit in terms)
