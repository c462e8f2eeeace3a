"""Columns from features that each list their own attributes, as in GeoJSON, KML and GPX."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from geocluster.layers.column import Column
from geocluster.layers.contents import free_name
from geocluster.memory import require_memory

_ARROW_TYPES = {str: pa.large_string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


class GrowingTable:
    """Records, turned into columns a batch at a time. A name that a record lacks is None in its row."""

    def __init__(self) -> None:
        self._n_stored = 0
        self._pieces: dict[str, dict[int, pa.Array | list[Any]]] = {}  # Each is filed under its first row.
        self._waiting: list[dict[str, Any]] = []
        self._waiting_names: dict[str, None] = {}

    def add(self, records: list[dict[str, Any]]) -> None:
        """Append a row for each record."""
        self._waiting += records
        self._waiting_names.update(dict.fromkeys(chain.from_iterable(records)))
        # With more names than rows, the pieces of the columns would take more room than the records do.
        if len(self._waiting_names) < len(self._waiting):
            self._store()

    def pop_columns(self) -> Iterator[tuple[str, pa.Array | list[Any]]]:
        """Each name with its values: an array if they are all of one plain type, or else a list."""
        self._store()
        for name in list(self._pieces):
            yield name, _joined(self._pieces.pop(name), self._n_stored)

    def _store(self) -> None:
        _check_names(list(self._pieces | self._waiting_names), self._n_stored + len(self._waiting))
        for name, values in _lists(self._waiting, self._waiting_names):
            self._pieces.setdefault(name, {})[self._n_stored] = _packed(values)
        self._n_stored += len(self._waiting)
        self._waiting, self._waiting_names = [], {}


class GrowingRecords:
    """Features' attributes and ids, added a batch at a time."""

    def __init__(self) -> None:
        self._attributes, self._ids = GrowingTable(), list[Any]()

    def add(self, records: list[dict[str, Any]], ids: list[Any] | None = None) -> None:
        """Append a row for each record."""
        self._attributes.add(records)
        self._ids += ids or [None] * len(records)

    def pop_columns(self) -> tuple[dict[str, Column], str | None]:
        """A column for each attribute, after one for the ids if any feature has one, and its name."""
        columns = {name: _column(values) for name, values in self._attributes.pop_columns()}
        if self._ids.count(None) == len(self._ids):
            return columns, None
        id_column = free_name("id", columns)
        return {id_column: Column.from_objects(self._ids)} | columns, id_column


def lists_by_name(records: list[dict[str, Any]]) -> Iterator[tuple[str, list[Any]]]:
    """Each attribute's name and values, with None where a feature lacks it."""
    names = dict.fromkeys(chain.from_iterable(records))
    _check_names(list(names), len(records))
    return _lists(records, names)


def _lists(records: list[dict[str, Any]], names: Iterable[str]) -> Iterator[tuple[str, list[Any]]]:
    for name in names:
        yield name, list(map(dict.get, records, repeat(name)))


def _check_names(names: list[str], n_rows: int) -> None:
    "".join(names).encode()  # This raises on half a surrogate pair, which JSON can spell but UTF-8 can't.
    if (n_bytes := 8 * len(names) * n_rows) > 1e8:  # Asking the system takes longer than a batch does.
        require_memory(
            n_bytes,
            f"A table of {n_rows:,} features with {len(names):,} different attributes",
            "Keep only the attributes that you need.",
        )


def _packed(values: list[Any]) -> pa.Array | list[Any]:
    """`values` as an array, which is smaller, if that gives the same values back."""
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pa.nulls(len(values))
    if len(types) == 1 and (arrow_type := _ARROW_TYPES.get(types.pop())):
        with suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(values, arrow_type)
    return values


def _joined(pieces: Mapping[int, pa.Array | list[Any]], n_rows: int) -> pa.Array | list[Any]:
    in_order: list[Any] = []
    end = 0
    for start, piece in (*pieces.items(), (n_rows, pa.nulls(0))):
        in_order += [pa.nulls(start - end), piece]
        end = start + len(piece)
    types = {getattr(piece, "type", list) for piece in in_order} - {pa.null()} or {pa.large_string()}
    if len(types) == 1 and (arrow_type := types.pop()) is not list:
        return pa.concat_arrays([piece.cast(arrow_type) for piece in in_order])
    return [each for piece in in_order for each in (piece if isinstance(piece, list) else piece.to_pylist())]


def _column(values: pa.Array | list[Any]) -> Column:
    return Column.from_objects(values) if isinstance(values, list) else Column(values)
