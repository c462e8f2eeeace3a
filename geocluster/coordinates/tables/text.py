"""Numbers and angles as people type them, parsed a whole column at a time."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.arrays import Bools, Floats
from geocluster.errors import ROWS, InputError

WKT_START = (
    r"(?i)^\s*(SRID=\d+;)?((MULTI)?(POINT|LINE(STRING|ARRING)|POLYGON)|GEOMETRYCOLLECTION)"
    r"\s*[ZM]*\s*(\(|EMPTY)"
)
UNIT_SIGN = r"[%\p{Sc}]"
_MISSING = r"^(|-+|\.|\?|NA|N/A|N\.A\.|NAN|NAT|NULL|NONE|<NA>|\\N|#N/A|#(VALUE|REF|NUM|NULL|DIV/0)!|#NAME\?)$"
_SAMPLE_ROWS = 50
_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(E[+-]?\d+)?|INF|INFINITY)$"
_WITH_POINT = r"^[+-]?(([1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|\d+)(\.\d*)?|\.\d+)(E[+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?([1-9]\d{0,2}([. ']\d{3})+|\d+)(,\d+)?(E[+-]?\d+)?$"
_PART = r"\d+(?:\.\d*)?"
_HEMISPHERE = "NORTH|SOUTH|EAST|WEST|[NSEW]|北緯|南緯|東経|西経"
_ANGLE = (
    rf"^(?P<before>{_HEMISPHERE})? ?(?P<sign>[+-])? ?(?P<degrees>{_PART})"
    rf"(?: ?°|(?: ?[°:] ?| )(?P<minutes>{_PART})(?: ?'|(?: ?[':] ?| )(?P<seconds>{_PART})(?: ?\")?)?)?"
    rf" ?(?P<after>{_HEMISPHERE})?$"
)
_LETTERS = {"lat": "^(N|S|北|南)", "lon": "^(E|W|東|西)"}
_NAMES = {"lat": "a latitude", "lon": "a longitude"}
_PAIR_FORMS = (
    r"^(?P<first>[^;/|]+?) ?[;/|] ?(?P<second>[^;/|]+)$",
    r"^(?P<first>[^,]+?) ?, ?(?P<second>[^,]+)$",
    r"^(?P<first>[^ ]+?),? (?P<second>[^ ]+)$",
    r"^(?P<first>\d.*[NSEW]),? ?(?P<second>\d.*[NSEW])$",
    r"^(?P<first>[NSEW].*?),? (?P<second>[NSEW].*)$",
)


class Unreadable(NamedTuple):
    """The cells of a column that couldn't be read, what is wrong with them, and the first one."""

    flags: Bools
    problem: str
    example: str

    def error(self) -> InputError:
        """The error that names these cells."""
        return InputError(
            f"{self.problem} in {ROWS}, such as {self.example}.", rows=np.flatnonzero(self.flags)
        )


def is_text(values: pa.Array) -> bool:
    """Whether a column holds strings."""
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def matches(text: pa.Array, pattern: str) -> Bools:
    """Which cells match a regular expression. Nulls don't."""
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def sample_filled(values: pa.Array) -> pa.Array:
    """The first few cells that hold something, from which to tell what a column is."""
    filled = values.drop_null()[: 20 * _SAMPLE_ROWS]
    return filled.filter(matches(filled, r"\S"))[:_SAMPLE_ROWS]


def mostly_match(text: pa.Array, pattern: str) -> bool:
    """Whether most of a sample of the filled cells match a regular expression."""
    sample = sample_filled(text)
    return bool(2 * matches(sample, pattern).sum() > len(sample))


def blank_missing(text: pa.Array) -> pa.Array:
    """The cells without the space around them, and with null for the words that mean "missing"."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(matches(text, f"(?i){_MISSING}"), None, text)


def report_unreadable(
    values: pa.Array, flags: Bools, problem: str, unreadable: list[Unreadable] | None
) -> None:
    """Add the flagged cells to `unreadable`, or raise for them if there is no such list."""
    if not flags.any():
        return
    cell = values[flags.argmax()].as_py()
    found = Unreadable(flags, problem, repr((cell.hex() if isinstance(cell, bytes) else str(cell))[:60]))
    if unreadable is None:
        raise found.error()
    unreadable.append(found)


def parse_numbers(
    values: pa.Array, column: str, decimal_mark: str | None = None, unreadable: list[Unreadable] | None = None
) -> Floats:
    """Read a column as floats, with NaN for missing values.

    The column's own values settle what a comma means. `decimal_mark`, the table's, settles `1,234`.
    Text that is no number is an error, unless there is a list `unreadable` to note it in.

    >>> parse_numbers(pa.array(["1.234,5", "−2", "n/a"]), "sales").tolist()
    [1234.5, -2.0, nan]
    >>> parse_numbers(pa.array(["$1,234.50", "($2)"]), "sales").tolist()
    [1234.5, -2.0]
    """
    if not (decimal_mark == "," and is_text(values)) and (numbers := _cast(values, column)) is not None:
        return numbers
    text = _without_sign(_tidy(values))
    point, comma = matches(text, _WITH_POINT), matches(text, _WITH_COMMA)
    only_point, only_comma = point & ~comma, comma & ~point
    if only_point.any() or only_comma.any():
        decimal_mark = "," if only_comma.sum() > only_point.sum() else "."
    elif decimal_mark is None and (unsure := point & matches(text, ",")).any():
        raise InputError(
            f"In column {column!r}, the comma in {text[unsure.argmax()].as_py()!r} could mark decimals or "
            f"thousands, in {ROWS}. Save the numbers with a decimal point.",
            rows=np.flatnonzero(unsure),
        )
    if decimal_mark == ",":
        digits, readable = _replace(text, ("[. ']", ""), (",", ".")), comma
    else:
        digits, readable = _replace(text, ("[, ']", "")), point | matches(text, _PLAIN)
    problem = f"Column {column!r} has text that isn't a number"
    report_unreadable(values, ~readable & np.asarray(text.is_valid()), problem, unreadable)
    return _floats(pc.if_else(readable, digits, None))


def parse_angles(
    values: pa.Array, column: str, axis: str, unreadable: list[Unreadable] | None = None
) -> Floats:
    """Read a column of latitudes (`axis` "lat") or longitudes ("lon") as degrees, with NaN for missing.

    Text that is no such angle is an error, unless there is a list `unreadable` to note it in.

    >>> parse_angles(pa.array(["33.9 S", "35°40′12″N", "−0,5", ""]), "lat", "lat").round(6).tolist()
    [-33.9, 35.67, -0.5, nan]
    """
    if (numbers := _cast(values, column)) is not None:
        return numbers
    text = _replace(_tidy(values), (",", "."))
    plain = matches(text, _PLAIN)
    degrees = _floats(pc.if_else(plain, text, None)).copy()
    spelled = ~plain & np.asarray(text.is_valid())
    degrees[spelled] = _sexagesimal(text.filter(spelled), axis)
    problem = f"Column {column!r} has text that isn't {_NAMES[axis]}"
    report_unreadable(values, spelled & np.isnan(degrees), problem, unreadable)
    return degrees


def split_pair_text(values: pa.Array) -> tuple[pa.Array, pa.Array, Bools]:
    """Split cells like "35.7, 139.7" in two. Also returns which filled cells are no pair of angles."""
    text = _tidy(_replace(values, (r"^\s*[(\[]|[)\]]\s*$", "")))
    halves = [pa.nulls(len(text), text.type)] * 2
    for form in _PAIR_FORMS:
        found = pc.extract_regex(text, form)
        parts = [pc.struct_field(found, index) for index in (0, 1)]
        fits = np.logical_and(*(matches(_replace(part, (",", ".")), f"{_ANGLE}|{_PLAIN}") for part in parts))
        halves = [pc.coalesce(h, pc.if_else(fits, p, None)) for h, p in zip(halves, parts, strict=True)]
    return halves[0], halves[1], np.asarray(pc.and_(text.is_valid(), halves[0].is_null()))


def is_number_or_coordinate(text: pa.Array) -> Bools:
    """Which cells are a number, an angle with a degree sign or hemisphere, or a pair of coordinates."""
    tidy = _tidy(text)
    number = matches(tidy, f"{_WITH_POINT}|{_WITH_COMMA}")
    angle = matches(_replace(tidy, (",", ".")), _ANGLE) & matches(tidy, "[°:NSEW]")
    pair = ~split_pair_text(text)[2] & matches(tidy, "[.,°]")
    return number | angle | pair


def with_decimal_points(text: pa.Array) -> pa.Array:
    """Respell a column of a decimal-comma table with points, if all of it is numbers."""
    for cells in (text[:100], text):
        tidy = _tidy(cells)
        if not matches(tidy.drop_null(), _WITH_COMMA).all():
            return text
    return pc.if_else(matches(tidy, "[.,]"), _replace(tidy, ("[. ']", ""), (",", ".")), text)


def _without_sign(text: pa.Array) -> pa.Array:
    """Drop a per cent or currency sign, if all the figures have the same one and so are on one scale."""
    if not matches(text, UNIT_SIGN).any():
        return text
    figures = text.filter(matches(text, r"\d"))
    signs = pc.unique(pc.struct_field(pc.extract_regex(figures, f"(?P<sign>{UNIT_SIGN})"), 0))
    return _tidy(_replace(text, (f" ?{UNIT_SIGN} ?", ""))) if len(signs) == 1 else text


def _cast(values: pa.Array, column: str) -> Floats | None:
    """The quick way, for numbers and for text that needs no tidying."""
    try:
        return _floats(values)
    except pa.ArrowException:
        if is_text(values):
            return None
        raise InputError(f"Column {column!r} holds {values.type}, not numbers.") from None


def _floats(values: pa.Array) -> Floats:
    return pc.cast(values, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _replace(text: pa.Array, *rules: tuple[str, str]) -> pa.Array:
    for pattern, replacement in rules:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _tidy(values: pa.Array) -> pa.Array:
    """One spelling for each symbol, in upper case, with null for the words that mean "missing"."""
    text = _replace(values, ("[º˚度]", "°"), ("[′’‘´分]", "'"), ("[″”“秒]|''", '"'))
    text = _replace(
        pc.utf8_normalize(text, "NFKC"),
        (r"[−‐‑‒–—]", "-"),
        (r"[\s\p{Cf}]+", " "),
        (r"^[ ']+| $", ""),
        (r"(\d) ?d ?(\d+) ?m ?([\d.,]+) ?s", "\\1°\\2'\\3\""),
        (r"^\((\d[\d., ]*)\)$|^(\d[\d., ]*)-$", r"-\1\2"),
    )
    text = pc.utf8_upper(text)
    return pc.if_else(matches(text, _MISSING), None, text)


def _sexagesimal(text: pa.Array, axis: str) -> Floats:
    """Degrees, minutes, seconds and hemisphere. NaN where they make no angle on this axis."""
    found = pc.extract_regex(text, _ANGLE)
    before, sign, *parts, after = (pc.struct_field(found, index) for index in range(6))
    degrees, minutes, seconds = (_floats(pc.if_else(pc.equal(part, ""), None, part)) for part in parts)
    wrong = (minutes >= 60) | (seconds > 60) | (matches(before, ".") & matches(after, "."))
    wrong |= ((degrees > np.floor(degrees)) & (minutes >= 0)) | (
        (minutes > np.floor(minutes)) & (seconds >= 0)
    )
    negative = matches(sign, "-")
    for letter in (before, after):
        wrong |= matches(letter, ".") & ~matches(letter, _LETTERS[axis])
        negative = negative | matches(letter, "^(S|W|南|西)")
    size = degrees + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600
    return np.where(wrong, np.nan, np.where(negative, -size, size))
