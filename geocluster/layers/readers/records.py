"""Columns from features that each list their own attributes, as in GeoJSON, KML and GPX."""

from collections.abc import Iterable, Iterator
from typing import Any

from geocluster.memory import require_memory


def lists_by_name(
    records: list[dict[str, Any]], first: Iterable[str] = ()
) -> Iterator[tuple[str, list[Any]]]:
    """Each attribute's values, None where a feature lacks it: those in `first`, then as they appear."""
    names = dict.fromkeys(first)
    for record in records:
        names.update(record)
    "".join(names).encode()  # JSON can spell half of a character, which no file could be written with.
    require_memory(
        8 * len(names) * len(records),
        f"A table of {len(records):,} features with {len(names):,} different attributes",
        "Keep only the attributes that you need.",
    )
    for name in names:
        yield name, [record.get(name) for record in records]
