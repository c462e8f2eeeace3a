"""Read a column of timestamps, counts or text as local times, or join a date and a clock from several."""

import re
from contextlib import suppress
from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.arrays import Bools, Floats
from geocluster.columns.times.text import DAY_US, HOUR_US, UNKNOWN, local_times, read_text
from geocluster.coordinates.survey import MOST_IMPOSSIBLE_PERCENT
from geocluster.coordinates.tables.text import blank_missing, is_text, matches, mostly_match
from geocluster.errors import InputError, option

COUNTS = {  # Each name is a `time_format` for numbers, with their unit and their zero in microseconds.
    "epoch": (1e6, 0),
    "epoch_ms": (1e3, 0),
    "excel": (DAY_US, -25_569 * DAY_US),
}
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def time_cells(column: pa.Array, located: Bools | None) -> pa.Array:
    """A column as timestamps or as text, with nulls where it is blank or the row has no place."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        raise InputError(f"{option('time')} must hold dates, but this column's type is {column.type}.")
    if pa.types.is_duration(column.type):  # pandas keeps a clock as the time since midnight.
        column = pa.array(column.to_pandas().astype(str).str.removeprefix("0 days "), pa.string())
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):  # A long whole number would otherwise be written with an exponent.
            column = column.cast(pa.int64())
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
    else:
        column = blank_missing(column.cast(pa.string()))
        column = pc.if_else(pc.starts_with(column, "0000-00-00"), None, column)  # This is MySQL's null.
    return column if located is None or located.all() else pc.if_else(located, column, None)


def as_numbers(text: pa.Array) -> Floats:
    """The cells as floats, with NaN for those that are not numbers."""
    return pc.if_else(matches(text, NUMBER), text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def stored_zone(column: pa.Array) -> tzinfo | None:
    """The time zone of a column of timestamps, if it has one."""
    return None if is_text(column) else column[:0].to_pandas().dt.tz


def are_few(count: int, total: int) -> bool:
    """Whether so many rows are few enough to be taken for mistakes."""
    return bool(100 * count <= MOST_IMPOSSIBLE_PERCENT * total)


def are_midnights_in_utc(times: np.ndarray) -> bool:
    """Whether the times may be dates that were stored in UTC: all on one hour, or two with summer time."""
    clocks = times["local"][times["offset"] == 0] % DAY_US
    are_all = 0 < len(clocks) == np.count_nonzero(times["local"] != UNKNOWN)
    return bool(are_all and np.ptp(clocks) <= HOUR_US and not (clocks % (HOUR_US // 2)).any())


def read_column(column: pa.Array, time_format: str | None) -> np.ndarray:
    """Read timestamps, counts or text as local times."""
    if not is_text(column):
        utc = column.cast(pa.int64()).fill_null(UNKNOWN).to_numpy()
        if column.type.tz is None:
            return local_times(utc)
        local = column.to_pandas().dt.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64)
        return local_times(local, local - utc)
    if time_format not in COUNTS:
        return read_text(_without_point_zero(column), time_format)
    unit_us, zero_us = COUNTS[time_format]
    with np.errstate(over="ignore"):
        microseconds = as_numbers(column) * unit_us + zero_us
    readable = np.abs(microseconds) < 3e17  # A time past the year 9999 must be in another unit.
    step_us = 1000 if time_format == "excel" else 1  # A spreadsheet's fractions of a day are rounded.
    rounded = np.round(np.where(readable, microseconds, 0) / step_us).astype(np.int64) * step_us
    return local_times(np.where(readable, rounded, UNKNOWN))


def read_joined(columns: list[pa.Array], time_format: str | None) -> np.ndarray:
    """Read a date, in one column or as year, month and day, and then a clock from the other columns."""
    n_date_columns = 3 if is_text(columns[0]) and mostly_match(columns[0], r"^(\d{1,4}(\.0)?|\pL+)$") else 1
    date_format, clock_format = re.split(r"[\sT,]*(?=%[HI]|$)", time_format or "", maxsplit=1)
    date_columns, clock_columns = columns[:n_date_columns], columns[n_date_columns:]
    dates = read_column(_date_text(date_columns) if date_columns[1:] else columns[0], date_format or None)
    if not clock_columns:
        return dates
    if are_midnights_in_utc(dates):  # East of Greenwich, such a date shows the day before.
        dates["local"][dates["local"] != UNKNOWN] += DAY_US // 2 - 1
    text = _joined(clock_columns, ":")
    rows = np.flatnonzero(
        np.asarray(text.is_valid()) & (dates["local"] != UNKNOWN) & (dates["span"] <= DAY_US)
    )
    dates["span"] = np.maximum(dates["span"], DAY_US)
    clocks = _read_clock_column(text.take(rows), clock_format)
    local = np.where(
        clocks["local"] == UNKNOWN, UNKNOWN, dates["local"][rows] // DAY_US * DAY_US + clocks["local"]
    )
    offset = dates["offset"][rows]
    if (zone := stored_zone(columns[0])) is not None:  # The offset may change during the day.
        stamps = pd.DatetimeIndex(local.astype("datetime64[us]"))
        offset = local - stamps.tz_localize(zone, np.ones(len(rows), dtype=bool), "shift_forward").asi8
    dates[rows] = local_times(
        local, np.where(clocks["offset"] == UNKNOWN, offset, clocks["offset"]), clocks["span"]
    )
    return dates


def _date_text(columns: list[pa.Array]) -> pa.Array:
    """Join a year, a month and a day. Catalogues write 0 for a month or a day that isn't known."""
    year, *others = (pc.utf8_lpad(_as_text(column), 2, "0") for column in columns)
    return _joined([year, *(pc.if_else(pc.equal(part, "00"), None, part) for part in others)], " ")


def _without_point_zero(text: pa.Array) -> pa.Array:
    """pandas writes whole numbers as 2024.0 if their column has a gap."""
    if not mostly_match(text, r"^\d+\.0$"):
        return text
    return pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")


def _as_text(column: pa.Array) -> pa.Array:
    return _without_point_zero(column.cast(pa.string()))


def _joined(columns: list[pa.Array], separator: str) -> pa.Array:
    """Each row's cells as one text, up to the first that is empty."""
    text = longest = _as_text(columns[0])
    for column in columns[1:]:
        text = pc.binary_join_element_wise(text, _as_text(column), separator)
        longest = pc.coalesce(text, longest)
    return longest


def _read_clock_column(cells: pa.Array, clock_format: str) -> np.ndarray:
    """Read clocks as times since midnight. A date in front of a clock, as spreadsheets add, is ignored."""
    encoded = cells.dictionary_encode()
    text = pc.replace_substring_regex(encoded.dictionary, r"^\d+[-/.]\d+[-/.]\d+[ T]", "")
    text = pc.replace_substring_regex(text, r":(\pL)", r" \1")  # "PM" or a zone may have its own column.
    if clock_format == "%H.%M":  # As numbers, 9.30 and 10.00 have lost their last zeros.
        text = pc.replace_substring_regex(text, r"^(\d+)(?:\.(\d))?$", r"\1.\20")
    numbers = as_numbers(text)
    if mostly_match(text, r"^0\.\d") and not (numbers >= 1).any():  # A spreadsheet counts in days.
        since_midnight = read_column(text, "excel")
        since_midnight["local"][~np.isnan(numbers)] %= DAY_US
        return since_midnight[encoded.indices]
    # Whole numbers are hours, HHMM or HHMMSS, and may have lost their leading zeros.
    is_whole = matches(text, r"^\d+$")
    lengths = (np.asarray(pc.utf8_length(text)) * is_whole)[encoded.indices]
    n_fields = 1 + sum(not are_few((lengths > length).sum(), len(lengths)) for length in (2, 4))
    clock_format = clock_format or "%H%M%S"[: 2 * n_fields]
    text = pc.replace_substring_regex(text, f"^24{'00' * (n_fields - 1)}$", "24:00")
    clocks = read_text(pc.binary_join_element_wise("1970-01-01", text, " "), f"%Y-%m-%d {clock_format}")
    clocks["span"][is_whole & (clock_format == "%H")] = HOUR_US
    clocks["local"][(clocks["local"] < 0) | (clocks["local"] > DAY_US)] = UNKNOWN
    return clocks[encoded.indices]
