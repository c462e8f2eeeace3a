"""Read the placemarks of a KML or KMZ file, from all its folders, in document order."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from geocluster.coordinates.crs import WGS84
from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.errors import InputError
from geocluster.layers.column import Column, nested_too_deeply
from geocluster.layers.contents import Contents, Request, choose_layer, free_name
from geocluster.layers.readers import archives
from geocluster.layers.readers.nested_geometry import features_from_nested
from geocluster.layers.readers.records import lists_by_name
from geocluster.layers.readers.xml_layers import markup
from geocluster.layers.readers.xml_layers.kml_geometry import GEOMETRY_TAGS, geometry_values, read_geometry
from geocluster.notices import notice

_OWN_FIELDS = {
    "name": "name",
    "description": "description",
    "address": "address",
    "phoneNumber": "phoneNumber",
    "snippet": "Snippet",
    "timestamp": "TimeStamp/when",
    "begin": "TimeSpan/begin",
    "end": "TimeSpan/end",
}
_TIMES = ("TimeStamp", "TimeSpan")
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
_READ_SEPARATELY = {*_OWN_FIELDS.values(), *_TIMES, *GEOMETRY_TAGS, *_DISPLAY_TAGS, "ExtendedData"}
_TEXT_TYPES = ("string", "wstring", "xsd:string")


def read(path: Path, request: Request) -> Contents:
    """Read every placemark, or those in the folder that `layer` names."""
    root = markup.parse(_document(path), "kml|Document|Folder", request.encoding, path.name)
    tags = {element.tag for element in root.iter()}
    if "NetworkLink" in tags:
        notice(f"{path.name} has network links. They are not followed, so their placemarks are left out.")
    found = list(_placemarks(root, (), 0))
    if request.layer is not None:
        names = list(dict.fromkeys(name for folders, _ in found for name in folders))
        wanted = choose_layer(names, names, request.layer, "folder")
        found = [(folders, placemark) for folders, placemark in found if wanted in folders]
    placemarks = [placemark for _, placemark in found]
    if left_out := sorted(_DISPLAY_TAGS & tags):
        notice(f"The display settings in {path.name} are left out: {', '.join(left_out)}.")

    types = _declared_types(root)
    extended = {
        name: _typed(values, types.get(name))
        for name, values in lists_by_name([_extended_data(placemark) for placemark in placemarks], types)
    }
    texts: dict[str, list[Any]] = {"id": [placemark.get("id") for placemark in placemarks]}
    texts |= {
        name: [markup.inner_text(each.find(search)) for each in placemarks]
        for name, search in _OWN_FIELDS.items()
        if search.partition("/")[0] in tags
    }
    texts |= _folder_columns([folders for folders, _ in found])
    own = {name: markup.text_column(values, is_text=True) for name, values in texts.items() if any(values)}
    others = [_other_values(each) | geometry_values(each) for each in placemarks]
    for name, values in markup.named_columns(others).items():
        own[free_name(name, own)] = markup.text_column(values, is_text=False)
    # Exports often repeat a placemark's name in its extended data, and one copy is enough.
    columns: dict[str, Column] = {}
    for name, column in own.items():
        repeats = (each for other, each in extended.items() if other.casefold() == name.casefold())
        if not any(_texts(each) == _texts(column) for each in repeats):
            columns[free_name(name, [*extended, *columns])] = column
    geometry = features_from_nested([read_geometry(each) for each in placemarks], WGS84)
    return Contents(
        columns | extended, len(placemarks), geometry, id_column="id" if "id" in columns else None
    )


def _document(path: Path) -> bytes:
    if path.suffix.lower() != ".kmz":
        return path.read_bytes()
    with archives.opened(path, xml=True) as archive:
        names = [name for name in archive.namelist() if re.search(r"(?i)(^|/)[^./][^/]*\.kml$", name)]
        if not names:
            raise InputError(f"{path.name} holds no .kml document.")
        return archive.read(min(names, key=lambda name: (name.lower() != "doc.kml", name.count("/"))))


def _placemarks(
    parent: Element, folders: tuple[str, ...], depth: int
) -> Iterator[tuple[tuple[str, ...], Element]]:
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    times = [child for child in parent if child.tag in _TIMES]
    for child in parent:
        if times and not any(each.tag in _TIMES for each in child) and child.tag not in _TIMES:
            child.extend(times)  # A folder's time applies to children that have none of their own.
        if child.tag == "Placemark":
            yield folders, child
        elif child.tag in ("Folder", "Document"):
            name = (child.findtext("name") or "").strip()
            yield from _placemarks(child, (*folders, name) if name else folders, depth + 1)


def _folder_columns(paths: list[tuple[str, ...]]) -> dict[str, list[str | None]]:
    """Each placemark's folder, and also its whole path if the outer folders add information."""
    distinct = set(paths)
    if len(distinct) < 2:
        return {}
    columns = {"folder": [path[-1] if path else None for path in paths]}
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*distinct, strict=False))))
    outermost = {path[shared : shared + 1] for path in distinct}
    if min(len(outermost), len(set(columns["folder"]))) < len(distinct):
        columns["folder_path"] = ["/".join(path[shared:]) or None for path in paths]
    return columns


def _declared_types(root: Element) -> dict[str, str | None]:
    """Each field's type. Where schemas disagree, text wins, and otherwise the values decide."""
    declared: dict[str, set[str]] = {}
    for field in root.iter("SimpleField"):
        declared.setdefault(field.get("name", ""), set()).add(field.get("type", "string"))
    for untyped in root.iter("Data"):
        declared.get(untyped.get("name", ""), set()).add("")
    return {
        name: "string" if types.intersection(_TEXT_TYPES) else types.pop() if len(types) == 1 else None
        for name, types in declared.items()
    }


def _extended_data(placemark: Element) -> dict[str, str | None]:
    values = [(each, markup.inner_text(each) or "") for each in placemark.iter("SimpleData")]
    untyped = [(each, markup.inner_text(each.find("value"))) for each in placemark.iter("Data")]
    found: dict[str, str | None] = {}
    repeats: Counter[str] = Counter()
    for element, value in (*values, *untyped):
        name = element.get("name", "")
        if found.setdefault(name, value) != value:
            repeats[name] += 1
            found[f"{name}_{repeats[name]}"] = value
    return found


def _other_values(placemark: Element) -> dict[str, Any]:
    """Whatever else a placemark holds, such as its author, and extended data in a schema of its own."""
    custom = (each for data in placemark.findall("ExtendedData") for each in data)
    return markup.values_by_path(
        [each for each in placemark if each.tag not in _READ_SEPARATELY]
        + [each for each in custom if each.tag not in ("Data", "SchemaData")]
    )


def _texts(column: Column) -> list[str | None]:
    return [text or None for text in column.text().to_pylist()]


def _typed(values: list[str | None], declared: str | None) -> Column:
    if declared in _TEXT_TYPES:
        return markup.text_column(values, is_text=True)
    spellings = {"1": "true", "0": "false"} if declared == "bool" else {}
    column = markup.text_column(
        [spellings.get(value, value) if value else None for value in values], is_text=False
    )
    if declared in ("double", "float"):
        try:
            return Column(column.values.cast("float64"))
        except ValueError:
            pass  # The file's schema is wrong, so its text stays as it is.
    return column
