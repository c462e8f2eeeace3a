"""The extended data of KML placemarks, and the types that schemas give it."""

from collections.abc import Collection, Iterable
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from geocluster.layers.column import Column
from geocluster.layers.contents import free_name
from geocluster.layers.readers.xml_layers import markup

_TEXT_TYPES = {"string", "wstring", "xsd:string"}


def extended_data(placemark: Element, untyped: set[str]) -> dict[str, str | None]:
    """A placemark's values by name. The names of those that belong to no schema are added to `untyped`."""
    values: dict[str, str | None] = {}
    for field in (*placemark.iter("SimpleData"), *placemark.iter("Data")):
        name = field.get("name", "")
        if field.tag == "Data":
            untyped.add(name)
            value = markup.inner_text(field.find("value"))
        else:
            value = markup.inner_text(field) if len(field) else field.text or ""
        if values.setdefault(name, value) != value:  # A name that comes again with another value is numbered.
            values[free_name(name, values)] = value
    return values


def typed_columns(
    texts: dict[str, Any], n_rows: int, fields: Iterable[Element], untyped: Collection[str]
) -> dict[str, Column]:
    """A column for each name, starting with those that the schemas' `fields` declare."""
    declared: dict[str, set[str]] = {}
    for field in fields:
        declared.setdefault(field.get("name", ""), set()).add(field.get("type", "string"))
    texts = dict.fromkeys(declared, pa.nulls(n_rows, pa.large_string())) | texts
    return {
        name: _typed(values, declared.get(name, set()) | ({""} if name in untyped else set()))
        for name, values in texts.items()
    }


def _typed(values: pa.Array, types: set[str]) -> Column:
    """Where a name has several `types`, text wins, and otherwise the values decide."""
    if types & _TEXT_TYPES:
        return markup.text_column(values, is_text=True)
    for old, new in {"": None, **({"1": "true", "0": "false"} if types == {"bool"} else {})}.items():
        values = pc.if_else(pc.equal(values, old), pa.scalar(new, values.type), values)
    if types in ({"double"}, {"float"}):
        try:
            return Column(values.cast("float64"))
        except ValueError:
            pass  # The file's schema is wrong, so its text stays as it is.
    return markup.text_column(values, is_text=False)
