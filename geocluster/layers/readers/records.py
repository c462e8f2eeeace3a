"""Columns from features that each list their own attributes, as in GeoJSON, KML and GPX."""

from collections.abc import Iterable, Iterator
from typing import Any

from geocluster.layers.column import Column
from geocluster.layers.contents import free_name
from geocluster.memory import require_memory


def lists_by_name(
    records: list[dict[str, Any]], first: Iterable[str] = ()
) -> Iterator[tuple[str, list[Any]]]:
    """Each attribute's name and values, with None where a feature lacks it. The names in `first` lead."""
    names = dict.fromkeys(first)
    for record in records:
        names.update(record)
    "".join(names).encode()  # This raises on half a surrogate pair, which JSON can spell but UTF-8 can't.
    require_memory(
        8 * len(names) * len(records),
        f"A table of {len(records):,} features with {len(names):,} different attributes",
        "Keep only the attributes that you need.",
    )
    for name in names:
        yield name, [record.get(name) for record in records]


def columns_with_ids(records: list[dict[str, Any]], ids: list[Any]) -> tuple[dict[str, Column], str | None]:
    """A column for each attribute, after one for the features' `ids` if they have any, and its name."""
    columns = {name: Column.from_objects(values) for name, values in lists_by_name(records)}
    if all(each is None for each in ids):
        return columns, None
    id_column = free_name("id", columns)
    return {id_column: Column.from_objects(ids)} | columns, id_column
