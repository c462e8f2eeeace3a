"""Find the rows of a JSON file, and the locations in records that aren't GeoJSON features."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from geocluster.coordinates.tables.columns import coordinate_pairs, is_location_name, matching_columns
from geocluster.layers.column import Column, Kind, check_nesting, to_json
from geocluster.layers.contents import ReadRequest, choose_layer, free_name
from geocluster.layers.readers.nested_geometry import is_geometry
from geocluster.layers.readers.records import lists_by_name
from geocluster.notices import notice

Record = dict[str, Any]
Keys = tuple[str, ...]  # These keys lead from a record down to an object nested in it.


class RecordList(NamedTuple):
    """A list inside an envelope, and the object that holds it."""

    records: list[Any]
    holder: Record


def list_in_envelope(envelope: Record, request: ReadRequest) -> RecordList | None:
    """The list of records that an API has wrapped in an object. None if the object is itself a record."""
    lists = dict(_lists(envelope, ""))
    likely = [name for name, each in lists.items() if _location_paths(each.records, request.columns)]
    if not lists or (
        not likely and request.layer is None and () in _location_paths([envelope], request.columns)
    ):
        return None
    name = choose_layer(list(lists), likely or list(lists), request.layer, "list")
    if len(lists) > 1 and request.layer is None:
        notice(f"Rows come from the list {name!r}, the only one with locations.")
    return lists[name]


def record_columns(records: list[Record], wanted: Sequence[str]) -> dict[str, Column]:
    """A column for each member. An object that holds the location gives `location.lat` and the like."""
    flattened = {keys[:end] for keys in _location_paths(records, wanted) for end in range(1, len(keys) + 1)}
    members = list(_members(records, (), flattened))
    own_names = [keys[0] for keys, _ in members if len(keys) == 1]
    columns: dict[str, Column] = {}
    for keys, values in members:
        name = ".".join(keys)
        if len(keys) > 1 and (name in own_names or name in columns):
            name = free_name(name, [*own_names, *columns])
        if is_location_name(keys[-1]) and _is_pair(next(filter(None, values), None)):
            # As JSON text, `[35.7, 139.7]` is a pair like those in any table's cells.
            check_nesting(values)
            texts = [None if each in (None, []) else to_json(each) for each in values]
            columns[name] = Column(Column.from_objects(texts).values, Kind.JSON)
        else:
            columns[name] = Column.from_objects(values)
    return columns


def _lists(holder: Record, prefix: str) -> Iterator[tuple[str, RecordList]]:
    for key, value in holder.items():
        if isinstance(value, dict):
            yield from _lists(value, f"{prefix}{key}.")
        elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
            yield prefix + key, RecordList(value, holder)


def _location_paths(records: list[Any], wanted: Sequence[str]) -> list[Keys]:
    """The keys of the objects that hold the `wanted` columns, or else of the outermost with a location."""
    if wanted:
        return [
            keys
            for level in _levels(records)
            for keys, example in level.items()
            if any(matching_columns([".".join((*keys, key)) for key in example], name) for name in wanted)
        ]
    for test in (_names_location, _may_name_location):
        for level in _levels(records):
            if found := [keys for keys, example in level.items() if test(example)]:
                return found
    return []


def _levels(records: list[Any]) -> Iterator[dict[Keys, Record]]:
    """For each depth of nesting, the objects at that depth, with one example value for each member."""
    level: dict[Keys, list[Record]] = {(): [each for each in records if isinstance(each, dict)]}
    while level:
        examples: dict[Keys, Record] = {keys: {} for keys in level}
        deeper: dict[Keys, list[Record]] = {}
        for keys, objects in level.items():
            for key, value in (item for each in objects for item in each.items() if item[1] is not None):
                examples[keys].setdefault(key, value)
                if isinstance(value, dict) and not is_geometry(value):
                    deeper.setdefault((*keys, key), []).append(value)
        yield examples
        level = deeper


def _names_location(example: Record) -> bool:
    named = any(pair.kind != "xy" for pair in coordinate_pairs(list(example)))
    return named or any(map(is_geometry, example.values()))


def _may_name_location(example: Record) -> bool:
    whole = (key for key, value in example.items() if isinstance(value, str) or _is_pair(value))
    return bool(coordinate_pairs(list(example))) or any(map(is_location_name, whole))


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(type(each) in (int, float) for each in value)


def _members(records: list[Record], keys: Keys, flattened: set[Keys]) -> Iterable[tuple[Keys, list[Any]]]:
    for key, values in lists_by_name(records):
        if (inner := (*keys, key)) in flattened:
            # A record with no location may have "" or "unknown" in the object's place, and that is kept.
            others = [None if isinstance(each, dict) else each for each in values]
            if any(each is not None for each in others):
                yield inner, others
            yield from _members([each if isinstance(each, dict) else {} for each in values], inner, flattened)
        else:
            yield (*keys, key), values
