"""Read times as people type them. Spellings are brought to a few formats, which pandas then parses."""

import re
from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parserinfo

from geocluster.arrays import Ints
from geocluster.columns.times.zones import read_zones
from geocluster.coordinates.tables.text import matches
from geocluster.errors import InputError, option
from geocluster.notices import notice

UNKNOWN = np.iinfo(np.int64).min  # This is NumPy's "not a time".
HOUR_US = 3_600_000_000
DAY_US = 24 * HOUR_US
_MONTH_US, _YEAR_US = 31 * DAY_US, 366 * DAY_US  # These are the longest of their kinds.
# Events are seldom far in the future, so a two-digit year past this one is in the century before.
_LAST_YEAR = datetime.now().year + 10

# Each time is a record of three numbers of microseconds. `local` is what the calendar and the clock showed,
# since 1970, and `offset` is how far that was ahead of UTC. Either can be UNKNOWN. `span` is the length of
# the period that was written, such as a day for a date with no clock.
_LOCAL_TIME = np.dtype([("local", np.int64), ("offset", np.int64), ("span", np.int64)])

_ISO_TIME = r"^(\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*|\d{8}T\d{4}[\d.]*)Z?$"
_ISO_RANGE = r"^(\d{4}-\d[\dTZ:.+ -]*/[^/]+|\d{4}/\d{4}(-[^/]+)?)$"
_TWO_CLOCKS = r"^(?P<date>.* )(?P<start>\d\d?:\d\d) ?[-–] ?(?P<end>\d\d?:\d\d)$"
_ODD_SPACE = r"[\s\p{Z}]{2,}|[^\S ]|[^\P{Z} ]"
_PARTS = (
    r"^(?P<date>.*?)(?:(?: at |[ t,_]+)"
    r"(?P<clock>\d\d?(?::\d\d?){1,2}(?:[.,]\d+)?(?: ?[ap]\.? ?m\b\.?)?|\d\d? ?[ap]\.? ?m\b\.?)"
    r" ?(?P<zone>(?:utc|gmt)? ?[+-]\d[\d:]*(?: [a-z]+| ?[(\[].*)?|z|[a-z]{2,5})?(?P<year> \d{4})?)?$"
)
_WEEKDAYS = "|".join(name.lower() for names in (*parserinfo.WEEKDAYS, ("tues", "thurs?")) for name in names)
# These rewrite a lower-case date, so that a few formats cover its many spellings. Only whole words are
# known, because Finnish "marraskuuta" is November.
_DATE_REWRITES = (
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"[a-z]+", r" \0 "),
    (rf"^ ({_WEEKDAYS}) | of |[/.,年月日-]", " "),
    (r" sept ", " sep "),
    (r" +", " "),
    (r"^ | $", ""),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
)
_NAMED_MONTHS = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b")
_CLEAR_DATES = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%Y"),
    *(date.replace("%b", month) for date in _NAMED_MONTHS for month in ("%b", "%B")),
)
_DATE_ORDERS = {"%d/%m/%Y": "day first", "%m/%d/%Y": "month first", "%y/%m/%d": "year first"}
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S.%f%p", "%I%p", "%I:%M%p", "%I:%M:%S%p")


def local_times(local: Ints, offset: Ints | int = UNKNOWN, span: Ints | int = 0) -> np.ndarray:
    """An array of records with these three fields."""
    times = np.empty(len(local), _LOCAL_TIME)
    times["local"], times["offset"], times["span"] = local, offset, span
    return times


def read_text(text: pa.Array, time_format: str | None) -> np.ndarray:
    """Read each cell as a local time.

    A format need only settle the order of day and month. Cells that it doesn't fit are read without it.
    """
    times = _read_by_format(text, time_format) if time_format else local_times(np.full(len(text), UNKNOWN))
    is_left = (times["local"] == UNKNOWN) & np.asarray(text.is_valid())
    if not is_left.any():
        return times
    if _fields(time_format) != "ydm" and len(rows := np.flatnonzero(is_left & matches(text, _ISO_TIME))):
        iso = text.take(rows)
        offset = np.where(pc.ends_with(iso, "Z"), 0, UNKNOWN)
        times[rows] = local_times(_parse(pc.utf8_rtrim(iso, "Z"), "ISO8601"), offset)
        is_left &= times["local"] == UNKNOWN
    if len(rows := np.flatnonzero(is_left)):
        rest = text.take(rows).dictionary_encode()
        cells = _with_clock_ranges(rest.dictionary)
        is_range = matches(cells, _ISO_RANGE)
        distinct = _read_parts(pc.if_else(is_range, "", cells), time_format)
        distinct[is_range] = _read_ranges(cells.filter(is_range).to_pylist())
        times.put(rows, distinct.take(rest.indices))
    return times


def _read_by_format(text: pa.Array, time_format: str) -> np.ndarray:
    try:
        text = _with_leading_zeros(text, time_format)
        found = _parse(text, time_format)
    except (ValueError, re.error) as error:
        raise InputError(f"{option('time_format')} can't be used: {error}") from None
    before_zone, *after_zone = re.split("%[zZ]", time_format)
    if not after_zone:
        return local_times(found, span=_span_of(time_format))
    local = found if "%" in after_zone[-1] else _parse(text, before_zone, exact=False)
    return local_times(np.where(found == UNKNOWN, UNKNOWN, local), local - found, _span_of(time_format))


def _with_leading_zeros(text: pa.Array, time_format: str) -> pa.Array:
    """Pad the numbers that hold several fields, because strptime reads 1022024 as 10 February."""
    moment = datetime(2000, 11, 22)
    for fields in re.finditer(r"(%[YymdjHIMS]){2,}", time_format):
        n_before = len(re.findall(r"\d+", moment.strftime(time_format[: fields.start()])))
        before, width = rf"^(\D*(?:\d+\D+){{{n_before}}})", len(moment.strftime(fields[0]))
        if not (is_short := matches(text, rf"{before}\d{{1,{width - 1}}}(\D|$)")).any():
            continue
        padded = pc.replace_substring_regex(text.filter(is_short), before + r"(\d)", rf"\1{'0' * width}\2")
        padded = pc.replace_substring_regex(padded, rf"{before}0*(\d{{{width}}}(?:\D|$))", r"\1\2")
        if fields[0].startswith("%Y"):  # A year has no zero to lose, and nothing says which field did.
            padded = pa.nulls(len(padded), text.type)
        text = pc.replace_with_mask(text, is_short, padded)
    return text


def _span_of(time_format: str) -> int:
    """The length of the period that a time in this format stands for."""
    spans = {"%[HIXcTR]": 0, "%[djxuwaA]": DAY_US, "%[mbB]": _MONTH_US}
    return next((span for fields, span in spans.items() if re.search(fields, time_format)), _YEAR_US)


def _with_clock_ranges(text: pa.Array) -> pa.Array:
    """Respell 07:00-07:59 as an interval, if the column's second clocks follow its first, unlike offsets."""
    parts = pc.extract_regex(text, _TWO_CLOCKS).drop_null()
    starts, ends = (pc.utf8_lpad(parts.field(name), 5, "0") for name in ("start", "end"))
    if len(ends.unique()) < 2 or 2 * np.count_nonzero(pc.greater(ends, starts)) <= len(ends):
        return text
    return pc.replace_substring_regex(text, _TWO_CLOCKS, r"\1\2/\3")


def _read_ranges(ranges: list[str]) -> np.ndarray:
    """Read ISO 8601 intervals by their starts, with the time between their ends as their span."""
    halves = [re.split(" ?/ ?", text) for text in ranges]
    starts, ends = [start for start, _ in halves], [_whole_end(*half) for half in halves]
    first, last = np.split(_read_parts(pa.array(starts + ends, pa.string()), None), 2)
    first["span"] = np.maximum(first["span"], last["local"] - first["local"])
    first["local"][last["local"] + np.maximum(last["span"], 1) <= first["local"]] = UNKNOWN
    return first


def _whole_end(start: str, end: str) -> str:
    """An interval's end may be a duration, or leave out what it shares with its start."""
    if re.fullmatch(r"P(\d+[WD])*(T.+)?", end):
        return str(pd.to_datetime(start, errors="coerce") + pd.to_timedelta(end, errors="coerce"))
    date = re.split("[T ]", start)[0]
    if re.match(r"\d\d?:", end):
        return f"{date} {'24:00' if end == '00:00' else end}"
    n_fields = re.split("[T ]", end)[0].count("-") + 1
    return end if re.match(r"\d{4}", end) else "-".join([*date.split("-")[:-n_fields], end])


def _read_parts(text: pa.Array, time_format: str | None) -> np.ndarray:
    """Read the date, clock and zone apart. Each has few distinct values, which are parsed only once."""
    parts = pc.extract_regex(pc.replace_substring_regex(pc.utf8_lower(text), _ODD_SPACE, " "), _PARTS)
    dates = pc.binary_join_element_wise(parts.field("date"), parts.field("year"), "").dictionary_encode()
    clocks, zones = (parts.field(name).dictionary_encode() for name in ("clock", "zone"))
    times = _read_dates(dates.dictionary, time_format).take(dates.indices)
    clock_us = _read_clocks(clocks.dictionary)[clocks.indices]
    offsets = read_zones(names := zones.dictionary.to_pylist())
    is_zone = np.array([name in offsets for name in names], dtype=bool)[zones.indices]
    offset_us = np.array([offsets.get(name) for name in names], "timedelta64[us]").astype(np.int64)
    is_read = (times["local"] != UNKNOWN) & (clock_us != UNKNOWN) & is_zone
    is_exact = (times["span"] == DAY_US) & np.asarray(pc.not_equal(parts.field("clock"), ""))
    local = np.where(is_read, times["local"] + clock_us, UNKNOWN)
    return local_times(local, offset_us[zones.indices], np.where(is_exact, 0, times["span"]))


def _read_clocks(clocks: pa.Array) -> Ints:
    text = pc.replace_substring_regex(pc.replace_substring(clocks, ",", "."), r" ?([ap])\.? ?m\.?", r"\1m")
    text = pc.utf8_rtrim_whitespace(pc.binary_join_element_wise("19700101", text, " "))
    text = pc.replace_substring_regex(text, r"01 24:[0:.]+$", "02")  # 24:00 is the next day's midnight.
    formats = _CLOCKS[::-1] if matches(text, "m$").any() else _CLOCKS  # A format that doesn't fit is slow.
    return _parse_any(text, [*(f"%Y%m%d {clock}" for clock in formats), "%Y%m%d"])["local"]


def _read_dates(typed: pa.Array, time_format: str | None) -> np.ndarray:
    """Read dates, with one order of day and month for them all."""
    text = typed
    for pattern, replacement in _DATE_REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    dates = _parse_any(text, ["%Y %d %m"] if _fields(time_format) == "ydm" else _CLEAR_DATES)
    rest = np.flatnonzero(dates["local"] == UNKNOWN)
    readings = {
        order: _parse_any(
            text.take(rest), [re.sub("%[Yy]", year, order).replace("/", " ") for year in ("%Y", "%y")]
        )
        for order in _DATE_ORDERS
        if not time_format or _fields(order) == _fields(time_format)
    }
    if readings:
        order = _only_order({order: found["local"] for order, found in readings.items()}, typed.take(rest))
        dates[rest] = readings[order]
    if matches(text, r"^\w\w?\w? \w+ \d\d$").any() and _spread(dates["local"]) > 80 * _YEAR_US:
        notice(f"Two-digit years were read as {_LAST_YEAR - 99} to {_LAST_YEAR}. Write any other in full.")
    return dates


def _only_order(readings: dict[str, Ints], typed: pa.Array) -> str:
    """The order that reads the most dates. It is an error if another reads as many, but differently."""
    # Two-digit years rarely come first. If reading them so spreads the dates far wider, they are days.
    if len(readings) > 1 and _spread(readings["%y/%m/%d"]) > 2 * _spread(readings["%d/%m/%Y"]) > 0:
        del readings["%y/%m/%d"]
    n_read = {order: np.count_nonzero(reading != UNKNOWN) for order, reading in readings.items()}
    best, *rivals = (order for order in readings if n_read[order] == max(n_read.values()))
    for rival in rivals:
        if len(differ := np.flatnonzero(readings[best] != readings[rival])):
            choices = ", or ".join(f"to {order!r} for {_DATE_ORDERS[order]}" for order in (best, *rivals))
            raise InputError(
                f"Dates such as {typed[int(differ[0])].as_py()!r} could be read in more than one way. "
                f"Set {option('time_format')} {choices}."
            )
    return best


def _spread(microseconds: Ints) -> int:
    known = microseconds[microseconds != UNKNOWN]
    return int(np.ptp(known)) if len(known) else 0


def _fields(time_format: str | None) -> str:
    """The order of a format's day, month and year, such as "dmy"."""
    return "".join(re.findall(r"%([dmyY])", time_format or "")).lower()


def _parse_any(text: pa.Array, formats: Iterable[str]) -> np.ndarray:
    """Read each value by the first of `formats` that fits it."""
    times = local_times(np.full(len(text), UNKNOWN))
    for time_format in formats:
        if len(rest := np.flatnonzero(times["local"] == UNKNOWN)):
            times[rest] = local_times(_parse(text.take(rest), time_format), span=_span_of(time_format))
    return times


def _parse(text: pa.Array, time_format: str, **options: bool) -> Ints:
    # Whatever the format, pandas would read these two words as the present.
    text = pc.if_else(pc.is_in(text, pa.array(["now", "today"])), None, text)
    cells = text.to_numpy(zero_copy_only=False)
    stamps = pd.to_datetime(cells, format=time_format, errors="coerce", utc=True, **options)
    if "%y" in time_format:
        stamps = stamps.where(stamps.year <= _LAST_YEAR, stamps - pd.DateOffset(years=100))
    return stamps.as_unit("us").tz_localize(None).to_numpy().astype(np.int64)
