"""Read when each row happened, from one column or several, into microseconds since 1970 in UTC.

A time with no zone is taken as UTC, which keeps the gaps between such times as the clock showed them.
"""

import re
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from geocluster.arrays import Bools, Ints
from geocluster.columns.times.cells import (
    COUNTS,
    NUMBER,
    are_few,
    are_midnights_in_utc,
    as_numbers,
    read_column,
    read_joined,
    stored_zone,
    time_cells,
)
from geocluster.columns.times.text import DAY_US, HOUR_US, UNKNOWN
from geocluster.columns.values import without_codes
from geocluster.coordinates.survey import MOST_IMPOSSIBLE_PERCENT
from geocluster.coordinates.tables.columns import find_column, list_names
from geocluster.coordinates.tables.locating import Columns, FrameColumns
from geocluster.coordinates.tables.text import is_text, matches, mostly_match
from geocluster.errors import ROWS, InputError, name_rows, option, prefixed
from geocluster.notices import notice
from geocluster.options import time_columns

_NUMBER_STEPS = 2**52  # Plain numbers are spread over about this many steps, as many as a float tells apart.
# Databases and spreadsheets write the ends of their calendars, or their day 0, for an unknown date.
_NO_DATES = np.array(
    ["0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-01-01", "9999-12-31"],
    "datetime64[us]",
).astype(np.int64)
_FAR_US = 3660 * DAY_US  # This is just over ten years, so that a census of 1970 is kept beside one of 1980.
_DATES_AS_NUMBERS = {
    r"(19|20)\d\d(0[1-9]|1[012])": "%Y%m",
    r"[12]\d\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])": "%Y%m%d",
}
_DATE_PARTS = (r"(?i)(year|yr|yyyy)$", r"(?i)(month|mon?|mm)$", r"(?i)(day|dy|dd)$")
_CLOCK_NAME = re.compile(r"time|hour|clock|hora|heure|zeit|時|(?<![a-z])(hr|hh|hhmm)(?![a-z])", re.IGNORECASE)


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


def read_row_times(
    given: Any,
    table: Columns | None,
    *,
    time_format: str | None = None,
    eps_time_us: int | None = None,
    located: Bools | None = None,
    nodata: Any = None,
) -> Times:
    """Read the times that `given` holds, or that the columns which it names do.

    Numbers stay plain numbers, in a unit that only the user knows, unless `time_format` says what they are.
    A row that isn't `located` has no time. Nor, with a notice, have a few rows whose time can't be read,
    and those whose time is coarser than `eps_time_us`.

    >>> times = read_row_times(["31/01/2024 2:30 PM", None, "2024-02-01T00:00+01:00"], None)
    >>> times.decode(times.values[~times.missing]).astype("datetime64[m]").astype(str).tolist()
    ['2024-01-31T14:30', '2024-01-31T23:00']
    """
    if time_format is not None and time_format not in COUNTS and "%" not in str(time_format):
        raise InputError(
            f"{option('time_format')} must be a format such as '%d/%m/%Y' or, for numbers, one of "
            f"{', '.join(COUNTS)}; got {time_format!r}."
        )
    if not (names := time_columns(given)):
        if np.ndim(given) != 1:
            raise InputError("Give a column's name, a list of names, or a time for each row.")
        if table is not None and len(given) != len(table):
            raise InputError(f"{option('time')} has {len(given):,} values, for {len(table):,} rows.")
        table, names = FrameColumns(pd.DataFrame({"time": given})), ["time"]
    if table is None:
        raise InputError(f"{names[0]!r} is a column's name, so give a table.")
    names = [find_column(table.names, name) for name in names]
    names = names if time_format else _year_first(names)
    with prefixed(f"In column{'s' * (len(names) > 1)} {list_names(names)}"):
        columns = [time_cells(table.column(name), located) for name in names]
        if len(columns) == 1 and time_format is None and _holds_numbers(columns[0], eps_time_us):
            _report_unread(columns, ~np.isfinite(as_numbers(columns[0])), time_format)
            return _read_plain_numbers(columns[0], f"Column {names[0]!r}", nodata)
        found = read_joined(columns, time_format) if names[1:] else read_column(columns[0], time_format)
        _report_unread(columns, missing := found["local"] == UNKNOWN, time_format)
        if nodata is not False:
            missing |= _placeholders(found, columns)
        if eps_time_us is not None and not missing.all():
            missing |= _too_coarse(found, eps_time_us, table, names, columns)
    return _in_utc(found, missing, columns)


def _year_first(names: list[str]) -> list[str]:
    """Put columns that are called year, month and day in that order, whichever way they were listed."""
    date = [[name for name in names[:3] if re.search(part, name)] for part in _DATE_PARTS]
    return [name for (name,) in date] + names[3:] if all(len(found) == 1 for found in date) else names


def _placeholders(found: np.ndarray, columns: list[pa.Array]) -> Bools:
    """Which rows are on a date such as 1 January 1900, far from all the others. A zone may have moved it."""
    local, is_read = found["local"], found["local"] != UNKNOWN
    is_suspect = np.any([(local >= day - DAY_US) & (local <= day + DAY_US) for day in _NO_DATES], axis=0)
    if not is_suspect.any() or not len(others := local[is_read & ~is_suspect]):
        return np.zeros_like(is_read)
    is_far = is_suspect & ((local < others.min() - _FAR_US) | (local > others.max() + _FAR_US))
    if len(rows := np.flatnonzero(is_far := is_far & (found["span"] <= DAY_US))):
        notice(
            f"The time stands for an unknown one in {name_rows(rows)}, such as {_quoted(columns, rows[0])}. "
            f"To keep such times, set {option('nodata')} to False (none)."
        )
    return is_far


def _holds_numbers(column: pa.Array, eps_time_us: int | None) -> bool:
    """Whether the cells are numbers. With a duration as `eps_time`, years may be mixed with dates."""
    if not is_text(column):
        return False
    n_numbers, n_cells = matches(column, NUMBER).sum(), len(column) - column.null_count
    return bool(2 * n_numbers > n_cells and (eps_time_us is None or are_few(n_cells - n_numbers, n_cells)))


def _read_plain_numbers(text: pa.Array, what: str, nodata: Any) -> Times:
    # Taken as numbers, the last day of a month would be 70 from the next day.
    for pattern, time_format in _DATES_AS_NUMBERS.items():
        if mostly_match(text, rf"^{pattern}(\.0)?$"):
            raise InputError(
                f"Times such as {text.drop_null()[0].as_py()} look like dates. Set {option('time_format')} "
                f"to {time_format!r} if they are, or to 'epoch' if they are seconds."
            )
    missing = ~np.isfinite(numbers := without_codes(as_numbers(text), what, nodata))
    numbers = np.where(missing, 0, numbers)
    # A power of ten keeps gaps between decimals exact, so that 0.3 is within 0.1 of 0.2.
    steps = 10.0 ** np.floor(np.log10(_NUMBER_STEPS / 4 / max(np.abs(numbers).max(), 1e-200)))
    return Times(np.round(numbers * steps).astype(np.int64), missing, float(steps))


def _quoted(columns: list[pa.Array], row: int) -> str:
    return repr(" ".join(str(column[row].as_py()) for column in columns if column[row].is_valid)[:60])


def _report_unread(columns: list[pa.Array], missing: Bools, time_format: str | None) -> None:
    """Give a notice of a few times that can't be read, and refuse more."""
    is_filled = np.asarray(columns[0].is_valid())
    if not len(rows := np.flatnonzero(missing & is_filled)):
        return
    example = _quoted(columns, int(rows[0]))
    if are_few(len(rows), is_filled.sum()):
        notice(f"Can't read the time in {name_rows(rows)}, such as {example}.")
        return
    remedies = [
        f"It doesn't match {time_format!r}."
        if time_format
        else f"Mend it, leave it empty, or say how it is written with {option('time_format')}."
    ]
    if time_format is None and re.match(r"'\d{5}\b", example):
        remedies.append("For a spreadsheet's count of days, that is 'excel'.")
    elif columns[1:]:
        remedies.append("Name the date, or its year, month and day, before the clock.")
    elif re.match(r"'\d\d?:\d\d", example):
        remedies.append(f"A clock needs a date: give {option('time')} both columns, with the date first.")
    if re.search(r":\d\d.*[A-Za-z]{3}", example):
        remedies.append("If a zone's name is rare or has several meanings, replace it with one like +08:00.")
    elif re.search(r"[^\W\d]{3}", example):
        remedies.append("Names of months are known only in English.")
    limit = f"At most {MOST_IMPOSSIBLE_PERCENT}% of the rows can be left out for this."
    raise InputError(
        f"Can't read the time in {ROWS}, such as {example}. {' '.join(remedies)} {limit}", rows=rows
    )


def _too_coarse(
    found: np.ndarray, eps_time_us: int, table: Columns, names: list[str], columns: list[pa.Array]
) -> Bools:
    """Which times stand for a period longer than `eps_time`. It is an error if nearly all of them do."""
    is_read, spans = found["local"] != UNKNOWN, found["span"]
    # Dates are often stored with a clock at midnight.
    is_midnight = found["local"] % DAY_US == 0
    if are_few((is_read & ~is_midnight).sum(), is_read.sum()):
        spans = np.maximum(spans, DAY_US * is_midnight)
    elif not names[1:] and are_midnights_in_utc(found) and _likely_clock_column(table, names) is not None:
        spans = np.maximum(spans, DAY_US)
    # An `eps_time` of zero asks for equal times, which it makes sense to ask of days or months too.
    is_coarse = is_read & (spans > (eps_time_us or spans[is_read].min()))
    if not len(rows := np.flatnonzero(is_coarse)):
        return is_coarse
    example = _quoted(columns, int(rows[0]))
    if not are_few(is_read.sum() - len(rows), is_read.sum()):
        notice(f"The time is coarser than {option('eps_time')} in {name_rows(rows)}, such as {example}.")
        return is_coarse
    span_us = int(np.quantile(spans[rows], 0.5, method="lower"))
    enough = f"{-(-span_us // DAY_US)}d" if span_us >= DAY_US else f"{-(-span_us // HOUR_US)}h"
    problem = f"Times such as {example} " + ("have no clock, so they " if span_us == DAY_US else "")
    remedy = f"Set it to '{enough}' or more, or to '0d' to join only rows with the same time."
    if span_us == DAY_US and (clock := _likely_clock_column(table, names)) is not None:
        both = [*names, clock]
        remedy = f"The clock seems to be in column {clock!r}: set time={both} (--time {','.join(both)})."
    raise InputError(f"{problem}are coarser than {option('eps_time')}. {remedy}")


def _likely_clock_column(table: Columns, taken: list[str]) -> str | None:
    """The column that looks most like a clock: by its cells first, and then by its name."""
    scores = {}
    for name in table.names:
        with suppress(InputError):  # Shapes and lists are no clocks.
            cells = time_cells(table.column(name), None)
            has_clocks = is_text(cells) and mostly_match(cells, r"^\d\d?:\d\d")
            has_name = bool(_CLOCK_NAME.search(name)) and (not is_text(cells) or mostly_match(cells, r"^\d"))
            if name not in taken and (has_clocks or has_name):
                scores[name] = (has_clocks, has_name)
    return max(scores, key=scores.__getitem__, default=None)


def _in_utc(found: np.ndarray, missing: Bools, columns: list[pa.Array]) -> Times:
    """The times, with the zone that they share. Where offsets differ, as in summer and winter, it is UTC."""
    offsets, zone = found["offset"], stored_zone(columns[0])
    distinct = set(pd.unique(offsets[~missing]).tolist())
    # A few times in UTC among others with no zone don't say that those are in UTC too.
    if zone is None and distinct not in (set(), {UNKNOWN}, {UNKNOWN, 0}):
        zone = timezone(timedelta(microseconds=distinct.pop())) if len(distinct) == 1 else UTC
    values = found["local"] - np.where(offsets == UNKNOWN, 0, offsets)
    return Times(np.where(missing, 0, values), missing, zone=zone)
