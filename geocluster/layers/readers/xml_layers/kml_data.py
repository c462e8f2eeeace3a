"""The extended data of KML placemarks, and the types that schemas give it."""

from collections import Counter, defaultdict
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from geocluster.layers.column import Column
from geocluster.layers.readers.xml_layers import markup
from geocluster.layers.readers.xml_layers.parsing import Batch

_TEXT_TYPES = ("string", "wstring", "xsd:string")


def extended_data(placemarks: list[Element], tags: set[str]) -> dict[str, list[str | None]]:
    """The placemarks' values by name. A name that one of them repeats with another value gets a number."""
    by_row = [[*each.iter("SimpleData")] for each in placemarks]
    if "Data" in tags:
        by_row = [[*typed, *each.iter("Data")] for typed, each in zip(by_row, placemarks, strict=True)]
    fields = [field for own in by_row for field in own]
    by_name = markup.grouped(fields, [each.get("name", "") for each in fields], list(map(len, by_row)))
    columns: dict[str, list[str | None]] = defaultdict(lambda: [None] * len(placemarks))
    for name, (elements, rows) in by_name.items():
        values = [_value(each) if len(each) or each.tag == "Data" else each.text or "" for each in elements]
        if name not in columns and rows == list(range(len(placemarks))):
            columns[name] = values
            continue
        first: dict[int, str | None] = {}
        repeats: Counter[int] = Counter()
        for row, value in zip(rows, values, strict=True):
            if first.setdefault(row, value) == value:
                columns[name][row] = value
            else:
                repeats[row] += 1
                columns[f"{name}_{repeats[row]}"][row] = value
    return columns


def _value(field: Element) -> str | None:
    return markup.inner_text(field.find("value") if field.tag == "Data" else field)


class Schemas:
    """The types that the file declares for its extended data."""

    def __init__(self) -> None:
        self._declared: dict[str, set[str]] = defaultdict(set)
        self._untyped: set[str] = set()

    def add(self, batch: Batch) -> None:
        if "SimpleField" in batch.tags:
            for field in batch.everything.iter("SimpleField"):
                self._declared[field.get("name", "")].add(field.get("type", "string"))
        if "Data" in batch.tags:
            self._untyped |= {each.get("name", "") for each in batch.everything.iter("Data")}

    def typed(self, texts: dict[str, Any], n_rows: int) -> dict[str, Column]:
        """A column for each field, the declared ones first."""
        texts = dict.fromkeys(self._declared, pa.nulls(n_rows, pa.large_string())) | texts
        return {name: _typed(values, self._type(name)) for name, values in texts.items()}

    def _type(self, name: str) -> str | None:
        """Where schemas disagree, text wins, and otherwise the values decide."""
        types = self._declared.get(name, set())
        if types.intersection(_TEXT_TYPES):
            return "string"
        return next(iter(types)) if len(types) == 1 and name not in self._untyped else None


def _typed(values: pa.Array, declared: str | None) -> Column:
    if declared in _TEXT_TYPES:
        return markup.text_column(values, is_text=True)
    for old, new in {"": None, **({"1": "true", "0": "false"} if declared == "bool" else {})}.items():
        values = pc.if_else(pc.equal(values, old), pa.scalar(new, values.type), values)
    if declared in ("double", "float"):
        try:
            return Column(values.cast("float64"))
        except ValueError:
            pass  # The file's schema is wrong, so its text stays as it is.
    return markup.text_column(values, is_text=False)
