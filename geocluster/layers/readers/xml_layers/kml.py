"""Read the placemarks of a KML or KMZ file, from all its folders, in document order."""

import re
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.crs import WGS84
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, Request, choose_layer, free_name
from geocluster.layers.readers import archives
from geocluster.layers.readers.nested_geometry import GrowingGeometry
from geocluster.layers.readers.records import GrowingTable
from geocluster.layers.readers.xml_layers import markup
from geocluster.layers.readers.xml_layers.kml_data import Schemas, extended_data
from geocluster.layers.readers.xml_layers.kml_folders import TIME_TAGS, Folders
from geocluster.layers.readers.xml_layers.kml_geometry import (
    GEOMETRY_TAGS,
    geometry_values,
    read_geometry,
    split_coordinates,
)
from geocluster.layers.readers.xml_layers.parsing import Batch, Container, Grammar, in_batches
from geocluster.notices import notice

_CONTAINERS = ("kml", "Document", "Folder")
_GRAMMAR = Grammar(_CONTAINERS, {tag: {"Document", "Folder", "Placemark"} for tag in _CONTAINERS})
_OWN_FIELDS = {
    "name": "name",
    "description": "description",
    "address": "address",
    "phoneNumber": "phoneNumber",
    "snippet": "Snippet",
}
_TIME_FIELDS = {
    "timestamp": ("TimeStamp", "when"),
    "begin": ("TimeSpan", "begin"),
    "end": ("TimeSpan", "end"),
}
_DISPLAY_TAGS = {
    "Style",
    "StyleMap",
    "LookAt",
    "Camera",
    "Region",
    "GroundOverlay",
    "PhotoOverlay",
    "displayName",
}
_LEFT_OUT = {*_DISPLAY_TAGS, "NetworkLink"}
_READ_SEPARATELY = {*_OWN_FIELDS.values(), *TIME_TAGS, *GEOMETRY_TAGS, *_DISPLAY_TAGS}


def read(path: Path, request: Request) -> Contents:
    """Read every placemark, or those in the folder that `layer` names."""
    data = _document(path)
    wanted = None
    if request.layer is not None:
        wanted = _rows_in_folder(in_batches(data, _GRAMMAR, request.encoding, path.name), request.layer)
    placemarks, folders, schemas, tags = _Placemarks(), Folders(), Schemas(), set[str]()
    for batch in in_batches(data, _GRAMMAR, request.encoding, path.name):
        if wanted is not None:
            kept = [next(wanted) for _ in batch.features]
            batch.features, batch.owners = [*compress(batch.features, kept)], [*compress(batch.owners, kept)]
        for each in (placemarks, folders, schemas):
            each.add(batch)
        tags |= {each.tag for tag in (batch.tags & _LEFT_OUT) - tags for each in batch.everything.iter(tag)}
    del data
    if "NetworkLink" in tags:
        notice(f"{path.name} has network links. They are not followed, so their placemarks are left out.")
    if left_out := sorted(_DISPLAY_TAGS & tags):
        notice(f"The display settings in {path.name} are left out: {', '.join(left_out)}.")

    extended = schemas.typed(dict(placemarks.extended.pop_columns()), len(placemarks.owners))
    # Exports often repeat a placemark's name in its extended data, and one copy is enough.
    columns: dict[str, Column] = {}
    for name, column in placemarks.own_columns(folders).items():
        repeats = (each for other, each in extended.items() if other.casefold() == name.casefold())
        if not any(each.text().fill_null("").equals(column.text().fill_null("")) for each in repeats):
            columns[free_name(name, [*extended, *columns])] = column
    geometry, id_column = placemarks.geometry.features(WGS84), "id" if "id" in columns else None
    return Contents(columns | extended, len(placemarks.owners), geometry, id_column=id_column)


def _document(path: Path) -> bytes:
    if path.suffix.lower() != ".kmz":
        return path.read_bytes()
    with archives.opened(path, xml=True) as archive:
        names = [name for name in archive.namelist() if re.search(r"(?i)(^|/)[^./][^/]*\.kml$", name)]
        if not names:
            raise InputError(f"{path.name} holds no .kml document.")
        return archive.read(min(names, key=lambda name: (name.lower() != "doc.kml", name.count("/"))))


def _rows_in_folder(batches: Iterator[Batch], layer: str) -> Iterator[bool]:
    """For each placemark, whether it lies in a folder called `layer`."""
    folders, owners = Folders(), []
    for batch in batches:
        folders.add(batch)
        owners += batch.owners
    paths = {owner: folders.path(owner) for owner in dict.fromkeys(owners)}
    names = list(dict.fromkeys(name for path in paths.values() for name in path))
    wanted = choose_layer(names, names, layer, "folder")
    return (wanted in paths[owner] for owner in owners)


class _Placemarks:
    """The rows read so far."""

    def __init__(self) -> None:
        self.owners: list[Container] = []
        self.extended, self.geometry = GrowingTable(), GrowingGeometry(split_coordinates)
        self._fields, self._others = GrowingTable(), GrowingTable()

    def add(self, batch: Batch) -> None:
        placemarks, n_rows = batch.features, len(batch.features)
        self.owners += batch.owners
        self._fields.add(_own_fields(placemarks, batch.tags).items(), n_rows)
        self.extended.add(extended_data(placemarks, batch.tags).items(), n_rows)
        parts = [[child for child in each if child.tag in GEOMETRY_TAGS] for each in placemarks]
        self.geometry.add(list(map(read_geometry, parts)))
        others = _other_values(placemarks)
        for path, values in geometry_values(parts).items():
            others[path] = markup.overlaid(values, others.get(path))
        self._others.add(markup.in_order_of_appearance(others).items(), n_rows)

    def own_columns(self, folders: Folders) -> dict[str, Column]:
        """All the columns but those of the extended data."""
        texts: dict[str, Any] = dict(self._fields.pop_columns())
        numbers = {owner: number for number, owner in enumerate(dict.fromkeys(self.owners))}
        which = np.fromiter(map(numbers.__getitem__, self.owners), np.int64, len(self.owners))
        has_time = texts.get("has_time", pa.nulls(len(which))).is_valid()
        # A folder's time applies to placemarks that have none of their own.
        for name, values in _times([folders.times(owner) for owner in numbers]).items():
            inherited = pa.array(values, pa.large_string()).take(which)
            texts[name] = pc.if_else(has_time, texts.get(name), inherited)
        texts = {name: texts[name] for name in ("id", *_OWN_FIELDS, *_TIME_FIELDS) if name in texts}
        texts |= {name: values.take(which) for name, values in folders.columns(list(numbers)).items()}
        own = {
            name: Column(values) for name, values in texts.items() if pc.max(pc.binary_length(values)).as_py()
        }
        for name, each in markup.named_columns(dict(self._others.pop_columns())).items():
            own[free_name(name, own)] = markup.text_column(each, is_text=False)
        return own


def _own_fields(placemarks: list[Element], tags: set[str]) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {"id": [each.get("id") for each in placemarks]}
    for name, tag in _OWN_FIELDS.items():
        if tag in tags:
            fields[name] = [markup.inner_text(each.find(tag)) for each in placemarks]
    if tags.intersection(TIME_TAGS):
        fields |= _times(placemarks)
        fields["has_time"] = [
            None if each.find("TimeStamp") is None and each.find("TimeSpan") is None else True
            for each in placemarks
        ]
    return fields


def _times(elements: list[Element]) -> dict[str, list[str | None]]:
    times = {}
    for name, tags in _TIME_FIELDS.items():
        if any(each.find(tags[0]) is not None for each in elements):
            found = (markup.grandchildren(each, *tags) for each in elements)
            times[name] = [markup.inner_text(each[0]) if each else None for each in found]
    return times


def _other_values(placemarks: list[Element]) -> dict[str, list[Any]]:
    """Whatever else a placemark holds, such as its author, and extended data in a schema of its own."""
    children = markup.children_by_tag(placemarks, _READ_SEPARATELY)
    if data := children.pop("ExtendedData", None):
        for tag, custom in markup.children_by_tag(data.elements, ("Data", "SchemaData"), data.rows).items():
            elements, rows = children.get(tag, ([], []))
            children[tag] = markup.Children(elements + custom.elements, rows + custom.rows)
    return markup.values_by_path(children, len(placemarks))
