"""One attribute column, and the forms that it takes in formats with fewer types."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, auto
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.coordinates.tables.text import is_text, matches
from geocluster.errors import InputError

_INTEGER = r"^(0|-?[1-9]\d*)$"
# Programs print floats as `1.2e4` or `1e-05`. Text such as `12e3` is more likely a code.
_DECIMAL = r"^-?((0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d{1,3})?)?|\d[eE][-+]\d{1,3})$"
_SPARE_ZEROS = r"(?:\.0+|(\.(?:\d{3})+?)(?:000)*)($|[+-])"  # These end a time's fraction of a second.
# A float keeps at least seven decimals of a smaller number, so only larger ones are checked for lost digits.
_LARGE_NUMBER = 1e9
_TYPE_OF_TEXT = (
    (_INTEGER, pa.int64()),
    (_DECIMAL, pa.float64()),
    (r"(?i)^(true|false)$", pa.bool_()),
    (r"^[1-9]\d{3}-\d\d-\d\d$", pa.date32()),
)
# polars exports views, even inside lists, and few of Arrow's functions take them.
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_FINER_THAN_PYTHON = {pa.time64("ns"): pa.large_string()}


class Kind(Enum):
    """What a column of text stands for."""

    PLAIN = auto()
    UNTYPED = auto()  # The file had no types, so the text stays as it is until a format needs a type.
    DATETIME = auto()  # Times are held as ISO 8601 text, so that each keeps its own offset.
    JSON = auto()  # Objects and values of mixed types are held as JSON text.


@dataclass(frozen=True)
class Column:
    """The values of one attribute, and what they stand for."""

    values: pa.Array
    kind: Kind = Kind.PLAIN
    is_coordinate: bool = False  # Among coordinates, `35.1` and `35.10` are one number and not two codes.
    was_guarded: bool = False  # Its CSV file had an apostrophe before each cell that looks like a formula.
    categories: pa.Array | None = None  # A column that was declared a category has its possible values here.
    is_ordered: bool = False  # The categories are ranks, from the lowest to the highest.

    @classmethod
    def from_arrow(cls, values: pa.Array | pa.ChunkedArray, kind: Kind = Kind.PLAIN) -> "Column":
        """Wrap values from a library, without their chunks and encodings."""
        if isinstance(values.type, pa.JsonType):
            return cls.from_arrow(values.cast(values.type.storage_type), Kind.JSON)
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        if pa.types.is_run_end_encoded(values.type):
            return cls.from_arrow(pc.run_end_decode(values), kind)
        if pa.types.is_dictionary(values.type):
            known = cls.from_arrow(values.dictionary, kind)
            column = replace(known, values=known.values.take(values.indices))
            return column.as_category(known.values, is_ordered=values.type.ordered)
        is_words = is_text(values) or pa.types.is_null(values.type)
        return cls(values.cast(pa.large_string()) if is_words else _recast(values, _WITHOUT_VIEWS), kind)

    @classmethod
    def from_objects(cls, objects: list[Any]) -> "Column":
        """Give Python values their common type. Those with none are kept exactly, as JSON."""
        types = set(map(type, objects)) - {type(None)}
        if types & {list, dict}:
            check_nesting(objects)
        if types == {list}:
            types = {type(item) for items in objects for item in items or ()} - {type(None)} or {dict}
        if (len(types) <= 1 or types == {int, float}) and not types & {list, dict}:
            try:
                return cls.from_arrow(pa.array(objects))
            except (pa.ArrowException, OverflowError):
                pass  # Integers that are too large for Arrow are kept as JSON.
        return cls(_text_array([None if each is None else to_json(each) for each in objects]), Kind.JSON)

    def as_category(self, categories: pa.Array | None = None, *, is_ordered: bool = False) -> "Column":
        """The column, declared to hold labels even if they look like numbers. Lists and objects can't be."""
        if self.kind is Kind.JSON or pa.types.is_nested(self.values.type):
            return self
        if categories is None:
            categories = self.values.unique().sort()
        known = categories.unique()
        known = known.filter(pc.invert(known.is_null(nan_is_null=True)))
        kind = Kind.PLAIN if self.kind is Kind.UNTYPED else self.kind
        return replace(self, kind=kind, categories=known, is_ordered=is_ordered)

    def typed(self) -> "Column":
        """Give untyped text the type that holds all of it without loss. `01234` and `NA` stay text."""
        if self.kind is not Kind.UNTYPED:
            return self
        trimmed = pc.utf8_trim_whitespace(self.values)
        filled = trimmed.drop_null()
        for pattern, arrow_type in _TYPE_OF_TEXT:
            if len(filled) and matches(filled[:100], pattern).all() and matches(filled, pattern).all():
                try:
                    values = trimmed.cast(arrow_type)
                except pa.ArrowInvalid:
                    break
                rounded = arrow_type == pa.float64() and not self.is_coordinate
                if not rounded or _keeps_identity(filled, values.drop_null().to_numpy()):
                    return Column(values)
        return Column(self.values)

    def native(self) -> pa.Array:
        """The values in Arrow's own types. Times with differing offsets have none, and stay text."""
        if self.categories is not None and self.kind is Kind.PLAIN:
            codes = pc.index_in(self.values, self.categories)
            return pa.DictionaryArray.from_arrays(codes, self.categories, ordered=self.is_ordered)
        if self.kind is Kind.DATETIME:
            offsets = pc.extract_regex(self.values.drop_null(), r"(?P<offset>Z|[+-]\d\d:\d\d|)$")
            if len(zones := pc.struct_field(offsets, 0).unique().to_pylist()) == 1:
                try:
                    return self.values.cast(pa.timestamp("us", zones[0].replace("Z", "UTC") or None))
                except pa.ArrowInvalid:
                    pass  # GDAL lets through days such as 30 February.
        return self.text() if self.kind is Kind.JSON else self.typed().values

    def scalars(self) -> "Column":
        """The column as booleans, integers, floats, dates or text: what every typed format has."""
        column = self.typed()
        values, types = column.values, pa.types
        if types.is_timestamp(values.type):
            return Column(self.text(), Kind.DATETIME)
        if types.is_integer(values.type):
            fits = values.type != pa.uint64() or (pc.max(values).as_py() or 0) < 2**63
            signed = values.type if types.is_signed_integer(values.type) else pa.int64()
            return Column(values.cast(signed)) if fits else Column(self.text())
        if types.is_decimal(values.type):
            digits = pc.replace_substring_regex(self.text(), r"^[-0.]+|\.|0+$", "")
            fits = not matches(digits, r"\d{16}").any()  # A float keeps 15 significant digits.
            return Column(self.text().cast(pa.float64()) if fits else self.text())
        if types.is_date(values.type):
            has_odd_year = matches(self.text(), r"^(-|0000|\d{5})").any()
            return Column(self.text() if has_odd_year else values.cast(pa.date32()))
        if types.is_float16(values.type):
            return Column(values.cast(pa.float32()))
        if types.is_nested(values.type):
            return Column(self.text(), Kind.JSON)
        if types.is_floating(values.type) or types.is_boolean(values.type) or is_text(values):
            return column
        return Column(self.text())

    def objects(self) -> list[Any]:
        """The values as Python objects, with JSON decoded."""
        objects = _recast(self.typed().values, _FINER_THAN_PYTHON).to_pylist()
        return [_from_json(each) for each in objects] if self.kind is Kind.JSON else objects

    def text(self) -> pa.Array:
        """The values as text that loses nothing: ISO dates, JSON lists, shortest exact floats, hex bytes."""
        values, types = self.values, pa.types
        if self.kind is Kind.JSON and matches(values, '^"').any():
            return _text_array([_as_text(each) for each in self.objects()])
        if types.is_timestamp(values.type) or types.is_time(values.type):
            times = values.cast(pa.string()) if types.is_time(values.type) else _iso_times(values)
            return pc.replace_substring_regex(times, _SPARE_ZEROS, r"\1\2").cast(pa.large_string())
        plain = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal, types.is_date)
        if is_text(values) or any(test(values.type) for test in plain):
            return values.cast(pa.large_string())
        return _text_array([_as_text(each) for each in self.objects()])


def column_from_array(values: Any) -> Column:
    """Wrap a numpy array. Masked values and NaN become null."""
    mask = np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else None
    return Column.from_arrow(pa.array(np.ma.getdata(values), mask=mask, from_pandas=True))


def to_json(value: Any) -> str:
    """JSON text, with dates and other values that JSON lacks as strings."""
    return json.dumps(value, ensure_ascii=False, default=_as_text)


def check_nesting(objects: list[Any]) -> None:
    """Refuse lists and objects nested past the limit."""
    for _ in range(MAX_NESTING + 1):
        objects = [
            inner
            for each in objects
            if isinstance(each, list | dict)
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
        if not objects:
            return
    raise nested_too_deeply()


def nested_too_deeply() -> InputError:
    """The error for input past the nesting limit."""
    return InputError(f"The input is nested more than {MAX_NESTING} levels deep, which is the limit.")


def _recast(values: pa.Array, swaps: Mapping[pa.DataType, pa.DataType]) -> pa.Array:
    """`values`, with some types swapped for others at any depth."""
    if (wanted := _swapped(values.type, swaps)) == values.type:
        return values
    # Arrow's cast of a list view gives wrong offsets, so those go through Python.
    return pa.array(values.to_pylist(), wanted) if "list_view" in str(values.type) else values.cast(wanted)


def _swapped(own: pa.DataType, swaps: Mapping[pa.DataType, pa.DataType]) -> pa.DataType:
    types = pa.types
    if isinstance(own, pa.BaseExtensionType) or types.is_union(own) or types.is_run_end_encoded(own):
        return own
    if types.is_dictionary(own):
        return pa.dictionary(own.index_type, _swapped(own.value_type, swaps), own.ordered)
    inner = [field.with_type(_swapped(field.type, swaps)) for field in map(own.field, range(own.num_fields))]
    if not inner:
        return swaps.get(own, own)
    if types.is_struct(own):
        return pa.struct(inner)
    if types.is_map(own):
        return pa.map_(*inner[0].type, keys_sorted=own.keys_sorted)
    if types.is_list(own) or types.is_fixed_size_list(own):
        return pa.list_(inner[0], getattr(own, "list_size", -1))
    return pa.large_list(inner[0])


def _keeps_identity(text: pa.Array, numbers: np.ndarray) -> bool:
    """Whether, as floats, no two values merge, none overflows or vanishes, and none loses digits."""
    sizes = np.abs(numbers)
    if np.isinf(sizes).any() or matches(text.filter(sizes < sys.float_info.min), "^[-0.]*[1-9]").any():
        return False
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(numbers.view(np.int64))))
    if n_distinct < len(text) and n_distinct < pc.count_distinct(text).as_py():
        return False
    long = (sizes >= _LARGE_NUMBER) & (pc.binary_length(text).to_numpy() > sys.float_info.dig + 1)
    return all(map(_is_printed_float, text.filter(long).to_pylist()))


def _is_printed_float(text: str) -> bool:
    """Whether `text` is a float printed in its shortest form, or rounded to as many digits as it has."""
    number, typed = float(text), Decimal(text)
    return typed in (Decimal(repr(number)), Decimal(f"{number:.{len(typed.as_tuple().digits) - 1}e}"))


def _iso_times(times: pa.Array) -> pa.Array:
    """ISO 8601 text. pandas gives the offsets, since pyarrow before 24 finds no time zones on Windows."""
    clock, offsets = times.cast(pa.timestamp(times.type.unit)), ""
    if times.type.tz:
        # Python's calendar has the years 1 to 9999, and an offset mustn't lead out of it.
        seconds = clock.cast(pa.timestamp("s"), safe=False).cast(pa.int64()).fill_null(0).to_numpy()
        moments = pa.array(seconds.clip(-62_135_500_000, 253_402_200_000), pa.timestamp("s", times.type.tz))
        local = moments.to_pandas().dt.tz_localize(None).to_numpy().astype("M8[s]").astype(np.int64)
        minutes = (local - moments.cast(pa.int64()).to_numpy()) // 60
        clock = pc.add(clock, pa.array(60 * minutes, pa.duration("s")))
        distinct, which = np.unique(minutes, return_inverse=True)
        spelled = [f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in distinct]
        offsets = pa.array(spelled, pa.string()).take(which)
    text = pc.replace_substring(clock.cast(pa.string()), " ", "T")
    if pc.any(pc.starts_with(text, "<")).as_py():  # Arrow prints a placeholder past the year 32767.
        text = pc.if_else(text.is_valid(), clock.to_numpy(zero_copy_only=False).astype(str), None)
    return pc.binary_join_element_wise(text, offsets, "")


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, list | tuple | dict | bool):
        return to_json(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _from_json(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        return text  # A GeoPackage may declare JSON and hold anything.


def _text_array(texts: list[str | None]) -> pa.Array:
    return pa.array(texts, pa.large_string())
