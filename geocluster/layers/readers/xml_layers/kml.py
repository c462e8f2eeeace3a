"""Read the placemarks of a KML or KMZ file, from all its folders, in document order."""

import re
from itertools import compress, takewhile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.crs import WGS84
from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, ReadRequest, choose_layer, free_name
from geocluster.layers.readers import archives
from geocluster.layers.readers.nested_geometry import GrowingGeometry
from geocluster.layers.readers.records import GrowingTable
from geocluster.layers.readers.xml_layers import kml_data, kml_geometry, markup
from geocluster.layers.readers.xml_layers.parsing import Container, FeatureStream
from geocluster.notices import notice

_CONTAINERS = ("kml", "Document", "Folder")
_MEMBERS = {tag: {"Document", "Folder", "Placemark"} for tag in _CONTAINERS}
_TEXT_TAGS = {tag: tag for tag in ("name", "description", "address", "phoneNumber")} | {"Snippet": "snippet"}
_TIME_TAGS = ("TimeStamp", "TimeSpan")
_TIME_FIELDS = {"when": "timestamp", "begin": "begin", "end": "end"}
_OVERLAY_TAGS = {"GroundOverlay", "PhotoOverlay"}
_DISPLAY_TAGS = {"Style", "StyleMap", "LookAt", "Camera", "Region", "displayName", *_OVERLAY_TAGS}


def read(path: Path, request: ReadRequest) -> Contents:
    """Read every placemark, or those in the folder that `layer` names."""
    source = _document(path), request.encoding, path.name
    wanted = None
    if request.layer is not None:
        batches = FeatureStream(_CONTAINERS, _MEMBERS).batches(*source)
        wanted = iter(_in_folder([folder for batch in batches for folder in batch.values()], request.layer))
    stream, rows = FeatureStream(_CONTAINERS, _MEMBERS), _Placemarks()
    for batch in stream.batches(*source):
        rows.add(batch if wanted is None else dict(compress(batch.items(), wanted)))
    del source
    tags = set(stream.names.values())
    if "NetworkLink" in tags:
        notice(f"{path.name} has network links. They are not followed, so their placemarks are left out.")
    if left_out := sorted(_DISPLAY_TAGS & tags):
        notice(f"The display settings in {path.name} are left out: {', '.join(left_out)}.")

    fields = (field for each in stream.containers for field in each.details.iter("SimpleField"))
    extended = kml_data.typed_columns(
        dict(rows.extended.pop_columns()), len(rows.folders), fields, rows.untyped
    )
    # Exports often repeat a placemark's name in its extended data, and one copy is enough.
    columns: dict[str, Column] = {}
    for name, column in rows.own_columns().items():
        repeats = (each for other, each in extended.items() if other.casefold() == name.casefold())
        if not any(each.text().fill_null("").equals(column.text().fill_null("")) for each in repeats):
            columns[free_name(name, [*extended, *columns])] = column
    unread = "styles or other display settings" if left_out else None
    geometry, id_column = rows.geometry.features(WGS84), "id" if "id" in columns else None
    return Contents(columns | extended, len(rows.folders), geometry, id_column=id_column, unread=unread)


def _document(path: Path) -> bytes:
    if path.suffix.lower() != ".kmz":
        return path.read_bytes()
    with archives.opened(path, xml=True) as archive:
        names = [name for name in archive.namelist() if re.search(r"(?i)(^|/)[^./][^/]*\.kml$", name)]
        if not names:
            raise InputError(f"{path.name} holds no .kml document.")
        return archive.read(min(names, key=lambda name: (name.lower() != "doc.kml", name.count("/"))))


class _Placemarks:
    """The rows read so far. Their values are KML's own fields, extended data, and any other elements."""

    def __init__(self) -> None:
        self.folders: list[Container] = []
        self.untyped: set[str] = set()
        self.geometry = GrowingGeometry(kml_geometry.split_coordinates)
        self._fields, self.extended, self._others = GrowingTable(), GrowingTable(), GrowingTable()

    def add(self, batch: dict[Element, Container]) -> None:
        self.folders += batch.values()
        self.extended.add([kml_data.extended_data(each, self.untyped) for each in batch])
        rows = list(map(_read_placemark, batch))
        self._fields.add([fields for fields, _, _ in rows])
        self.geometry.add([geometry for _, geometry, _ in rows])
        self._others.add([others for _, _, others in rows])

    def own_columns(self) -> dict[str, Column]:
        """All the columns but those of the extended data."""
        texts: dict[str, Any] = dict(self._fields.pop_columns())
        numbers = {folder: number for number, folder in enumerate(dict.fromkeys(self.folders))}
        which = pa.array(map(numbers.get, self.folders), pa.int64())
        # A folder's time applies to the placemarks that have none of their own.
        has_time = texts.get("has_time", pa.nulls(len(which))).is_valid()
        inherited = list(map(_folder_times, numbers))
        for name in _TIME_FIELDS.values():
            times = pa.array([each.get(name) for each in inherited], pa.large_string())
            texts[name] = pc.if_else(has_time, texts.get(name), times.take(which))
        order = ("id", *_TEXT_TAGS.values(), *_TIME_FIELDS.values())
        texts = {name: texts[name] for name in order if name in texts}
        for name, values in _folder_columns(list(map(_folder_path, numbers))).items():
            texts[name] = pa.array(values, pa.large_string()).take(which)
        own = {name: Column(each) for name, each in texts.items() if pc.max(pc.binary_length(each)).as_py()}
        for name, each in markup.named_columns(dict(self._others.pop_columns())).items():
            own[free_name(name, own)] = markup.text_column(each, is_text=False)
        return own


def _read_placemark(placemark: Element) -> tuple[dict[str, Any], dict[str, Any] | None, dict[str, Any]]:
    """KML's own fields, the geometry, and whatever else a placemark holds, such as its author."""
    fields: dict[str, Any] = {"id": placemark.get("id")}
    parts, others = [], []
    for child in placemark:
        if (tag := child.tag) in kml_geometry.GEOMETRY_TAGS:
            parts.append(child)
        elif tag in _TEXT_TAGS:
            fields.setdefault(_TEXT_TAGS[tag], markup.inner_text(child))
        elif tag == "ExtendedData":
            others += [each for each in child if each.tag not in ("Data", "SchemaData")]
        elif tag in _TIME_TAGS:
            fields |= _times(child)
        elif tag not in _DISPLAY_TAGS:
            others.append(child)
    geometry = kml_geometry.read_geometry(parts)
    if len(parts) != 1 or parts[0].tag in kml_geometry.COMPOUND_TAGS:
        return fields, geometry, markup.values_by_path(others) | kml_geometry.geometry_values(parts)
    for child in parts[0]:
        if child.tag not in kml_geometry.READ_SEPARATELY:
            others.append(child)
    return fields, geometry, markup.values_by_path(others)


def _times(element: Element) -> dict[str, Any]:
    times = {_TIME_FIELDS[each.tag]: markup.inner_text(each) for each in element if each.tag in _TIME_FIELDS}
    return times | {"has_time": True}


def _folder_times(folder: Container | None) -> dict[str, Any]:
    """The times of `folder`, or of the nearest one around it that has any."""
    if folder is None:
        return {}
    found = (each for tag in _TIME_TAGS for each in folder.details.findall(tag))
    return {name: time for each in found for name, time in _times(each).items()} or _folder_times(
        folder.parent
    )


def _folder_path(folder: Container) -> tuple[str, ...]:
    """The names of `folder` and of those around it, outermost first. The root's name doesn't count."""
    if folder.parent is None:
        return ()
    return (*_folder_path(folder.parent), *filter(None, [folder.details.findtext("name", "").strip()]))


def _in_folder(folders: list[Container], layer: str) -> list[bool]:
    """Which of `folders` are called `layer`, or lie in one that is."""
    paths = {folder: _folder_path(folder) for folder in dict.fromkeys(folders)}
    names = list(dict.fromkeys(name for path in paths.values() for name in path))
    wanted = choose_layer(names, names, layer, "folder")
    return [wanted in paths[folder] for folder in folders]


def _folder_columns(paths: list[tuple[str, ...]]) -> dict[str, list[str | None]]:
    """Each folder's name, and also its whole path if the outer folders add information."""
    if len(distinct := set(paths)) < 2:
        return {}
    columns = {"folder": [path[-1] if path else None for path in paths]}
    n_shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*distinct, strict=False))))
    outermost = {path[n_shared : n_shared + 1] for path in distinct}
    if min(len(outermost), len(set(columns["folder"]))) < len(distinct):
        columns["folder_path"] = ["/".join(path[n_shared:]) or None for path in paths]
    return columns
