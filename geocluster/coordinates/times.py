"""Read a column of times, as it is stored or as people type it, into microseconds since 1970 in UTC.

A time with no zone is taken as UTC, which keeps the gaps between such times as the clock showed them.
"""

import re
from collections.abc import Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import ROWS, InputError, option
from geocluster.notices import notice

_UNREAD = np.iinfo(np.int64).min  # This is NumPy's "not a time".
_DAY_US = 86_400_000_000
_NUMBER_STEPS = 2**52  # Plain numbers are spread over about this many steps, as many as a float tells apart.
_COUNTS = {  # Each name is a `time_format` for numbers, with their unit and their zero in microseconds.
    "epoch": (1e6, 0),
    "epoch_ms": (1e3, 0),
    "excel": (_DAY_US, -25_569 * _DAY_US),
}
_BLANKS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-"]
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_OFFSET = r"(?i):\d\d(?:[.,]\d+)? ?(?:[ap]\.?m\.?)? ?(?:utc|gmt)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)$"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

# These rewrite a lower-case date, so that a few formats cover its many spellings.
_DATE_REWRITES = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
    (rf"({_MONTHS})[a-z]*", r" \1 "),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"([\s/.,-]|\bof\b)+", " "),
    (r"^ | $", ""),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
)
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%b %Y")
_DATE_ORDERS = {"%d/%m/%Y": "day first", "%m/%d/%Y": "month first", "%y/%m/%d": "year first"}
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S%p", "%I:%M%p", "%I%p", "%I:%M:%S.%f%p")
_PARTS = (
    r"^(?P<date>.*?)(?:(?: at |[ t,_]+)(?P<clock>\d\d?(?::\d\d){1,2}(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?"
    r"|\d\d? ?[ap]\.?m\.?)"
    r" ?(?:z|utc|gmt)? ?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?$"
)


class Times(NamedTuple):
    """When each row happened."""

    values: Ints  # These are microseconds, unless `steps_per_unit` is set. A missing time is 0.
    missing: Bools
    steps_per_unit: float | None = None  # If the times were plain numbers, `values` are those times this.
    zone: tzinfo | None = None  # This is the one that the times were given in, if they had one.

    def decode(self, values: Ints) -> np.ndarray:
        """Turn some of `values` into NumPy's datetimes in UTC, or back into plain numbers."""
        return values / self.steps_per_unit if self.steps_per_unit else values.astype("datetime64[us]")

    def as_given(self) -> pd.Series:
        """The times in their own zone, with nulls for those that are missing."""
        times = pd.Series(self.decode(self.values)).mask(self.missing)
        return times if self.zone is None else times.dt.tz_localize(UTC).dt.tz_convert(self.zone)


def read_times(column: pa.Array | pa.ChunkedArray, time_format: str | None = None) -> Times:
    """Read timestamps, dates, text or numbers.

    Numbers stay plain numbers, in a unit that only the user knows, unless `time_format` says what they are:
    "epoch", "epoch_ms", "excel", or a format such as "%Y%m%d".

    >>> times = read_times(pa.array(["31/01/2024 2:30 PM", None, "2024-02-01T00:00+01:00"]))
    >>> times.decode(times.values[~times.missing]).astype("datetime64[m]").astype(str).tolist()
    ['2024-01-31T14:30', '2024-01-31T23:00']
    """
    if time_format is not None and time_format not in _COUNTS and "%" not in str(time_format):
        raise InputError(
            f"{option('time_format')} must be a format such as '%d/%m/%Y' or, for numbers, one of "
            f"{', '.join(_COUNTS)}; got {time_format!r}."
        )
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        stamps = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
        zone = stamps[:0].to_pandas().dt.tz
        return _as_times(stamps.cast(pa.int64()).fill_null(_UNREAD).to_numpy(), zone)
    if pa.types.is_time(column.type) or pa.types.is_nested(column.type) or pa.types.is_duration(column.type):
        raise InputError(f"{option('time')} must hold dates, but this column's type is {column.type}.")
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(_BLANKS)), None, text)
    is_number = pc.match_substring_regex(text, _NUMBER)
    if time_format in _COUNTS or (time_format is None and pc.all(is_number).as_py()):
        numbers = pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
        times = _read_numbers(numbers, time_format)
    else:
        times = _as_times(_read_text(text, time_format), _typed_zone(text))
    if len(unread := np.flatnonzero(times.missing & text.is_valid().to_numpy(zero_copy_only=False))):
        remedy = f"It doesn't match {time_format!r}" if time_format else "Mend it, leave it empty"
        raise InputError(
            f"Can't read the time in {ROWS}, such as {text[int(unread[0])].as_py()!r}. {remedy}"
            + ("." if time_format else f", or say how it is written with {option('time_format')}."),
            rows=unread,
        )
    return times


def _as_times(microseconds: Ints, zone: tzinfo | None) -> Times:
    missing = microseconds == _UNREAD
    return Times(np.where(missing, 0, microseconds), missing, zone=zone)


def _typed_zone(text: pa.Array) -> tzinfo | None:
    """The offset that all the times end with. Where they differ, as in summer and winter, it is UTC."""
    found = pc.extract_regex(text, _OFFSET)
    offsets = pc.unique(pc.struct_field(found, 0)).drop_null().to_pylist()
    if len(offsets) != 1 or found.null_count > text.null_count:
        return UTC if offsets or pc.all(pc.ends_with(text, "Z")).as_py() else None
    stamp = pd.to_datetime(f"1970-01-01T00:00{offsets[0]}", errors="coerce")
    return None if pd.isna(stamp) else stamp.tzinfo


def _read_numbers(numbers: Floats, time_format: str | None) -> Times:
    if time_format is not None:
        unit_us, zero_us = _COUNTS[time_format]
        with np.errstate(over="ignore"):
            microseconds = numbers * unit_us + zero_us
        readable = np.abs(microseconds) < 3e17  # A time past the year 9999 must be in another unit.
        step_us = 1000 if time_format == "excel" else 1  # A spreadsheet's fractions of a day are rounded.
        rounded = np.round(np.where(readable, microseconds, 0) / step_us).astype(np.int64) * step_us
        return Times(rounded, ~readable)
    missing = ~np.isfinite(numbers)
    known = numbers[~missing]
    if len(known) and (known >= 1e7).all() and (known < 3e7).all() and (known == known.round()).all():
        dates = _parse(pa.array(known.astype(np.int64)).cast(pa.string()), "%Y%m%d")
        if (dates != _UNREAD).all():  # As numbers, the last day of a month is 70 from the next day.
            raise InputError(
                f"Times such as {known[0]:.0f} look like dates. Set {option('time_format')} to '%Y%m%d' "
                "if they are, or to 'epoch' if they are seconds."
            )
    # A power of ten keeps gaps between decimals exact, so that 0.3 is within 0.1 of 0.2.
    steps = 10.0 ** np.floor(np.log10(_NUMBER_STEPS / 4 / max(np.abs(known).max(initial=0), 1e-200)))
    return Times(np.round(np.where(missing, 0, numbers) * steps).astype(np.int64), missing, float(steps))


def _read_text(text: pa.Array, time_format: str | None) -> Ints:
    try:
        found = _parse(text, time_format) if time_format else np.full(len(text), _UNREAD)
    except (ValueError, re.error) as error:
        raise InputError(f"{option('time_format')} can't be used: {error}") from None
    # A format need only settle the order of day and month. It may leave out the clock, and ISO times.
    if len(rest := np.flatnonzero(found == _UNREAD)):
        is_iso = pc.match_substring_regex(text.take(rest), r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*Z?)?$")
        if not time_format or not re.search("%d.*%m", time_format.partition("%Y")[2]):
            iso = rest[is_iso.fill_null(False).to_numpy(zero_copy_only=False)]
            found[iso] = _parse(pc.utf8_rtrim(text.take(iso), "Z"), "ISO8601")
    if len(rest := np.flatnonzero((found == _UNREAD) & text.is_valid().to_numpy(zero_copy_only=False))):
        found[rest] = _read_typed(pc.utf8_lower(text.take(rest)), time_format)
    return found


def _read_typed(text: pa.Array, time_format: str | None) -> Ints:
    """Read the date, clock and zone apart. Each has few distinct values, which are parsed only once."""
    parts = pc.extract_regex(pc.replace_substring_regex(text, r"[\s\p{Z}]+", " "), _PARTS)
    dates, clocks, zones = (parts.field(name).dictionary_encode() for name in ("date", "clock", "zone"))
    clock_text = pc.replace_substring_regex(clocks.dictionary, r" ?([ap])\.?m\.?", r"\1m")
    clock_text = pc.replace_substring(clock_text, ",", ".")
    clock_us = _parse_any(
        _after_day_zero(clock_text), [f"%Y%m%d {clock}".strip() for clock in (*_CLOCKS, "")]
    )
    zone_text = pc.replace_substring_regex(zones.dictionary, r"^(...)$", r"\1:00")
    zone_us = _parse_any(_after_day_zero(zone_text), ["%Y%m%d %z", "%Y%m%d"])
    date_us = _read_dates(dates.dictionary, time_format)
    terms = np.array([date_us[dates.indices], clock_us[clocks.indices], zone_us[zones.indices]])
    return np.where((terms == _UNREAD).any(axis=0), _UNREAD, terms.sum(axis=0))


def _after_day_zero(text: pa.Array) -> pa.Array:
    return pc.utf8_rtrim_whitespace(pc.binary_join_element_wise("19700101", text, " "))


def _read_dates(typed: pa.Array, time_format: str | None) -> Ints:
    """Read dates, with one order of day and month for them all."""
    text = typed
    for pattern, replacement in _DATE_REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    found = _parse_any(text, _CLEAR_DATES)
    if (found != _UNREAD).all():
        return found
    readings = {
        order: np.where(found == _UNREAD, _parse_any(text, _variants(order)), found)
        for order in _DATE_ORDERS
        if not time_format or _fields(order) == _fields(time_format)
    }
    # Two-digit years rarely come first. If reading them so spreads the dates far wider, they are days.
    if not time_format and _span(readings["%y/%m/%d"]) > 2 * _span(readings["%d/%m/%Y"]) > 0:
        del readings["%y/%m/%d"]
    n_read = {order: np.count_nonzero(reading != _UNREAD) for order, reading in readings.items()}
    best, *rivals = [order for order in readings if n_read[order] == max(n_read.values())] or [""]
    for rival in rivals:
        if len(differ := np.flatnonzero(readings[best] != readings[rival])):
            raise InputError(
                f"Dates such as {typed[int(differ[0])].as_py()!r} could be read in more than one way. "
                f"Set {option('time_format')} to {best!r} for {_DATE_ORDERS[best]}, "
                f"or to {rival!r} for {_DATE_ORDERS[rival]}."
            )
    found = readings.get(best, found)
    has_short_years = pc.any(pc.match_substring_regex(text, r"^\w\w?\w? \w+ \d\d$")).as_py()
    if has_short_years and _span(found) > 50 * 365 * _DAY_US:  # Some may then be in the wrong century.
        notice("Two-digit years were read as 1969 to 2068. Write any other year in full.")
    return found


def _span(microseconds: Ints) -> int:
    known = microseconds[microseconds != _UNREAD]
    return int(np.ptp(known)) if len(known) else 0


def _fields(time_format: str) -> list[str]:
    return re.findall(r"%([dmy])", time_format.replace("%Y", "%y"))


def _variants(order: str) -> list[str]:
    return [re.sub("%[Yy]", year, order).replace("/", " ") for year in ("%Y", "%y")]


def _parse_any(text: pa.Array, formats: Sequence[str]) -> Ints:
    """Read each value by the first of `formats` that fits it."""
    found = np.full(len(text), _UNREAD)
    for time_format in formats:
        rest = np.flatnonzero(found == _UNREAD)
        found[rest] = _parse(text.take(rest), time_format)
    return found


def _parse(text: pa.Array, time_format: str) -> Ints:
    text = pc.if_else(
        pc.is_in(text, pa.array(["now", "today"])), None, text
    )  # pandas reads these as the present.
    stamps = pd.to_datetime(
        text.to_numpy(zero_copy_only=False), format=time_format, errors="coerce", utc=True
    )
    return stamps.as_unit("us").tz_localize(None).to_numpy().astype(np.int64)
