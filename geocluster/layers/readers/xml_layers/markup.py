"""Parse the XML of KML and GPX files. The parser follows no link and loads no outside entity."""

import re
from collections.abc import Iterable
from typing import Any, NoReturn
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import pyarrow as pa

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.errors import InputError, option
from geocluster.layers.column import Column, Kind, nested_too_deeply
from geocluster.layers.contents import free_name
from geocluster.layers.readers.decoding import read_text
from geocluster.layers.readers.records import lists_by_name


def parse(data: bytes, root_tag: str, encoding: str | None, file_name: str) -> Element:
    """The document's root, with prefixes taken off every tag."""
    # ElementTree's own parser refuses a prefix that was never declared, and ArcGIS writes those.
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.ExternalEntityRefHandler = parser.SkippedEntityHandler = _refuse_entity
    document = data.lstrip() if encoding is None else read_text(data, encoding, file_name)
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        raise ValueError(error) from error
    except (LookupError, ValueError):
        raise InputError(
            f"{file_name} is in an encoding that must be named with {option('encoding')}."
        ) from None
    root = builder.close()
    for element in root.iter():
        element.tag = element.tag.rpartition(":")[2]
    if root.tag not in root_tag.split("|"):
        raise InputError(
            f"{file_name} isn't {root_tag.split('|')[0].upper()}: it starts with <{root.tag[:40]}>."
        )
    return root


def _refuse_entity(*_: object) -> NoReturn:
    raise expat.ExpatError("it uses an entity from outside the file")


def inner_text(element: Element | None) -> str | None:
    """An element's text, with any markup that was left unescaped inside it."""
    if element is None:
        return None
    markup = (ElementTree.tostring(child, encoding="unicode") for child in element)
    return ((element.text or "") + "".join(markup) if len(element) else element.text) or None


def values_by_path(elements: Iterable[Element], above: str = "", depth: int = 0) -> dict[str, Any]:
    """Every text and attribute in and under `elements`, by its path. A repeated tag gives lists."""
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    by_tag: dict[str, list[dict[str, Any]]] = {}
    for element in elements:
        path = above + element.tag
        found = values_by_path(element, f"{path}/", depth + 1) if len(element) else {}
        if element.text and (text := element.text.strip()):
            found[path] = text
        for name, value in element.items():
            if not name.startswith(("xmlns", "xsi:")):
                found[f"{path}/@{name.rpartition(':')[2]}"] = value
        by_tag.setdefault(element.tag, []).append(found)
    merged: dict[str, Any] = {}
    for repeats in by_tag.values():
        merged.update(repeats[0] if len(repeats) == 1 else lists_by_name(repeats))
    return merged


def named_columns(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """The values at each path, named after its last tag. If that is taken, the first tag is put in front."""
    values = dict(lists_by_name(records))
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


def text_column(values: list[Any], *, is_text: bool) -> Column:
    """A column of element texts, which take a type when written unless they are declared to be text.

    If any row has a list of texts, every row has a list.
    """
    if list not in set(map(type, values)):
        return Column(pa.array(values, pa.large_string()), Kind.PLAIN if is_text else Kind.UNTYPED)
    lists = [[each] if isinstance(each, str) else each for each in values]
    items = [item for each in lists for item in each or ()]
    if list in set(map(type, items)):
        return Column.from_objects(lists)
    typed = iter(text_column(items, is_text=is_text).objects())
    return Column.from_objects([None if each is None else [next(typed) for _ in each] for each in lists])
