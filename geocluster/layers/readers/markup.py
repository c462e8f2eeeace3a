"""XML for KML and GPX. The parser follows no link and loads no outside entity."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyarrow as pa

from geocluster.errors import InputError, option
from geocluster.layers.column import Column, Kind
from geocluster.layers.readers.decoding import read_text


def parse(data: bytes, root_tag: str, encoding: str | None, file_name: str) -> Element:
    """The document's root, with namespaces taken off every tag."""
    try:
        root = ElementTree.fromstring(
            data.lstrip() if encoding is None else read_text(data, encoding, file_name)
        )
    except InputError:
        raise
    except (LookupError, ValueError):
        raise InputError(
            f"{file_name} is in an encoding that must be named with {option('encoding')}."
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in root_tag.split("|"):
        raise InputError(
            f"{file_name} isn't {root_tag.split('|')[0].upper()}: it starts with <{root.tag[:40]}>."
        )
    return root


def text_column(values: list[Any], *, is_text: bool) -> Column:
    """A column of element texts, which take a type when written unless they are declared to be text."""
    return Column(pa.array(values, pa.large_string()), Kind.PLAIN if is_text else Kind.UNTYPED)
