"""Columns from the texts and attributes of XML elements, many elements at a time."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import chain, repeat
from typing import Any, NamedTuple, TypeVar
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.layers.column import Column, Kind, nested_too_deeply
from geocluster.layers.contents import free_name

_Values = TypeVar("_Values")


class Children(NamedTuple):
    """Elements of one tag or name, and the row that each belongs to."""

    elements: list[Element]
    rows: list[int]


def children_by_tag(
    parents: list[Element], skipped: Collection[str] = (), rows: list[int] | None = None
) -> dict[str, Children]:
    """The children of `parents`, which are a row each unless their `rows` are given."""
    children = [child for parent in parents for child in parent]
    return grouped(children, [child.tag for child in children], list(map(len, parents)), skipped, rows)


def grouped(
    elements: list[Element],
    keys: list[str],
    counts: list[int],
    skipped: Collection[str] = (),
    rows: list[int] | None = None,
) -> dict[str, Children]:
    """`elements` by their keys. Each row has the next `counts` of them."""
    if not (wanted := [key for key in dict.fromkeys(keys) if key not in skipped]):
        return {}
    numbers = {key: number for number, key in enumerate(wanted)}
    codes = np.fromiter(map(numbers.get, keys, repeat(len(numbers))), np.int64, len(keys))
    owners = np.repeat(np.arange(len(counts)) if rows is None else rows, counts)
    objects = np.fromiter(elements, object, len(elements))
    groups = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum())
    return {
        key: Children(objects[group].tolist(), owners[group].tolist())
        for key, group in zip(numbers, groups, strict=False)
    }


def values_by_path(
    children: Mapping[str, Children], n_rows: int, above: str = "", depth: int = 0
) -> dict[str, list[Any]]:
    """Each row's texts and attributes in and under `children`, by their path. A repeated tag gives lists."""
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    columns: dict[str, list[Any]] = {}
    for tag, (elements, rows) in children.items():
        path, found = above + tag, {}
        if any(map(len, elements)):
            found = values_by_path(children_by_tag(elements), len(elements), f"{path}/", depth + 1)
        if any(texts := [(each.text or "").strip() or None for each in elements]):
            found[path] = texts
        for name in dict.fromkeys(chain.from_iterable(filter(None, map(Element.keys, elements)))):
            if not name.startswith(("xmlns", "xsi:")):
                key = f"{path}/@{name.rpartition(':')[2]}"
                found[key] = overlaid([each.get(name) for each in elements], found.get(key))
        columns |= found if rows == list(range(n_rows)) else _by_row(found, rows, n_rows)
    return in_order_of_appearance(columns)


def _by_row(found: dict[str, list[Any]], rows: list[int], n_rows: int) -> dict[str, list[Any]]:
    positions = defaultdict(list)
    for position, row in enumerate(rows):
        positions[row].append(position)
    columns = {}
    for path, values in found.items():
        columns[path] = column = [None] * n_rows
        for row, own in positions.items():
            if len(own) == 1:
                column[row] = values[own[0]]
            elif (repeats := [values[each] for each in own]).count(None) < len(own):
                column[row] = repeats  # type: ignore[call-overload]
    return columns


def overlaid(values: list[Any], beneath: list[Any] | None) -> list[Any]:
    """`values`, with those `beneath` wherever one is None."""
    if beneath is None:
        return values
    return [other if each is None else each for each, other in zip(values, beneath, strict=True)]


def in_order_of_appearance(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """`columns`, sorted by the first row in which each has a value."""
    first = {
        path: next(row for row, each in enumerate(values) if each is not None)
        for path, values in columns.items()
    }
    return {path: columns[path] for path in sorted(first, key=first.__getitem__)}


def inner_text(element: Element | None) -> str | None:
    """An element's text, with any markup that was left unescaped inside it."""
    if element is None:
        return None
    if not len(element):
        return element.text or None
    return (element.text or "") + "".join(ElementTree.tostring(each, encoding="unicode") for each in element)


def grandchildren(element: Element, outer: str, inner: str) -> list[Element]:
    """What `findall("outer/inner")` gives, several times as fast."""
    return [each for child in element.findall(outer) for each in child.findall(inner)]


def named_columns(values: Mapping[str, _Values]) -> dict[str, _Values]:
    """The values at each path, named after its last tag. If that is taken, the first tag is put in front."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for path in sorted(values, key=lambda each: each.count("/")):
        # `link/@href` becomes `link`. Attributes and a link's other parts keep their tag as a prefix.
        spelled = re.sub(r"\blink/(?=text$|type$)", "link_", path.removesuffix("/@href"))
        tags = spelled.replace("/@", "_").split("/")
        name = tags[-1] if tags[-1] not in taken else f"{tags[0]}_{tags[-1]}"
        names[path] = name if name not in taken else free_name(name, taken)
        taken.add(names[path])
    return {names[path]: each for path, each in values.items()}


def text_column(values: pa.Array | list[Any], *, is_text: bool) -> Column:
    """A column of element texts, which take a type when written unless they are declared to be text.

    If any row has a list of texts, every row has a list.
    """
    if isinstance(values, pa.Array) or list not in set(map(type, values)):
        return Column(pa.array(values, pa.large_string()), Kind.PLAIN if is_text else Kind.UNTYPED)
    lists = [[each] if isinstance(each, str) else each for each in values]
    items = [item for each in lists for item in each or ()]
    if list in set(map(type, items)):
        return Column.from_objects(lists)
    typed = iter(text_column(items, is_text=is_text).objects())
    return Column.from_objects([None if each is None else [next(typed) for _ in each] for each in lists])
