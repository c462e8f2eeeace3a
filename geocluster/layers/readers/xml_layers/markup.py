"""Columns from the texts and attributes of XML elements."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyarrow as pa

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.layers.column import Column, Kind, nested_too_deeply
from geocluster.layers.contents import free_name
from geocluster.layers.readers.records import lists_by_name

_Values = TypeVar("_Values")


def values_by_path(elements: Sequence[Element] | Element, above: str = "", depth: int = 0) -> dict[str, Any]:
    """The texts and attributes in and under `elements`, by paths such as `link/@href`.

    A tag that is repeated gives lists, with an item for each of its elements.
    """
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    values: dict[str, Any] = {}
    seen, parents = set(), []
    for element in elements:
        if (path := above + element.tag) in seen:
            return _with_repeats(elements, above, depth)
        seen.add(path)
        if len(element):
            parents.append(element)
        if (text := element.text) and (text := text.strip()):
            values[path] = text
        for name, value in element.items():
            if not name.startswith(("xmlns", "xsi:")):
                values[f"{path}/@{name.rpartition(':')[2]}"] = value
    for parent in parents:
        values |= values_by_path(parent, f"{above}{parent.tag}/", depth + 1)
    return values


def _with_repeats(elements: Sequence[Element] | Element, above: str, depth: int) -> dict[str, Any]:
    by_tag: dict[str, list[dict[str, Any]]] = {}
    for element in elements:
        by_tag.setdefault(element.tag, []).append(values_by_path([element], above, depth))
    values: dict[str, Any] = {}
    for records in by_tag.values():
        values.update(records[0] if len(records) == 1 else lists_by_name(records))
    return values


def inner_text(element: Element | None) -> str | None:
    """An element's text, with any markup that was left unescaped inside it."""
    if element is None:
        return None
    if not len(element):
        return element.text or None
    return (element.text or "") + "".join(ElementTree.tostring(each, encoding="unicode") for each in element)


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
