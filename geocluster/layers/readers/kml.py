"""Read the placemarks of a KML or KMZ file, from all its folders, in document order."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from geocluster.errors import InputError
from geocluster.geometry.crs import WGS84
from geocluster.layers.column import MAX_NESTING, Column, nested_too_deeply
from geocluster.layers.contents import Contents, Request, choose_layer, free_name
from geocluster.layers.readers import archives, markup
from geocluster.layers.readers.nested_geometry import features_from_nested
from geocluster.layers.readers.records import lists_by_name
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
_GEOMETRY_TAGS = {
    "Point",
    "LineString",
    "LinearRing",
    "Polygon",
    "MultiGeometry",
    "Track",
    "MultiTrack",
    "Model",
}


def read(path: Path, request: Request) -> Contents:
    """Read every placemark, or those in the folder that `layer` names."""
    root = markup.parse(_document(path), "kml|Document|Folder", request.encoding, path.name)
    if root.find(".//NetworkLink") is not None:
        notice(f"{path.name} has network links. They are not followed, so their placemarks are left out.")
    found = list(_placemarks(root, (), 0))
    if request.layer is not None:
        names = list(dict.fromkeys(name for folders, _ in found for name in folders))
        wanted = choose_layer(names, names, request.layer, "folder")
        found = [(folders, placemark) for folders, placemark in found if wanted in folders]
    placemarks = [placemark for _, placemark in found]

    types = {field.get("name", ""): field.get("type", "string") for field in root.iter("SimpleField")}
    extended = {
        name: _typed(values, types.get(name))
        for name, values in lists_by_name([_extended_data(placemark) for placemark in placemarks], types)
    }
    own: dict[str, list[Any]] = {"id": [placemark.get("id") for placemark in placemarks]}
    own |= {
        name: [each.findtext(search) or None for each in placemarks] for name, search in _OWN_FIELDS.items()
    }
    if len({folders for folders, _ in found}) > 1:
        own["folder"] = [folders[-1] if folders else None for folders, _ in found]
    columns = {}
    for name, values in own.items():
        repeats = (each for other, each in extended.items() if other.casefold() == name.casefold())
        if any(values) and not any(
            [v or None for v in each.text().to_pylist()] == values for each in repeats
        ):
            columns[free_name(name, extended)] = markup.text_column(values, is_text=True)
    geometry = features_from_nested([_geometry(_parts(each), 0) for each in placemarks], WGS84)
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
    for child in parent:
        if child.tag == "Placemark":
            yield folders, child
        elif child.tag in ("Folder", "Document"):
            name = (child.findtext("name") or "").strip()
            yield from _placemarks(child, (*folders, name) if name else folders, depth + 1)


def _extended_data(placemark: Element) -> dict[str, str | None]:
    declared = {each.get("name", ""): each.text or "" for each in placemark.iter("SimpleData")}
    return declared | {
        each.get("name", ""): each.findtext("value") or None for each in placemark.iter("Data")
    }


def _typed(values: list[str | None], declared: str | None) -> Column:
    if declared in ("string", "wstring", "xsd:string"):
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


def _parts(element: Element) -> list[Element]:
    return [child for child in element if child.tag in _GEOMETRY_TAGS]


def _geometry(parts: list[Element], depth: int) -> dict[str, Any] | None:
    """The first of `parts` in GeoJSON's form."""
    if not parts:
        return None
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    element = parts[0]
    if element.tag == "Point":
        return {"type": "Point", "coordinates": next(iter(_positions(element)), [])}
    if element.tag == "Model":
        return {
            "type": "Point",
            "coordinates": [element.findtext(f"Location/{a}") for a in ("longitude", "latitude")],
        }
    if element.tag == "Track":
        return {
            "type": "LineString",
            "coordinates": [(c.text or "").split() for c in element.findall("coord")],
        }
    if element.tag == "Polygon":
        rings = element.findall("outerBoundaryIs/LinearRing") + element.findall("innerBoundaryIs/LinearRing")
        return {"type": "Polygon", "coordinates": [_positions(ring) for ring in rings]}
    if element.tag in ("LineString", "LinearRing"):
        return {"type": "LineString", "coordinates": _positions(element)}
    members = [member for part in _parts(element) if (member := _geometry([part], depth + 1))]
    kinds = {member["type"] for member in members}
    if len(kinds) == 1 and kinds <= {"Point", "LineString", "Polygon"}:
        return {"type": f"Multi{kinds.pop()}", "coordinates": [member["coordinates"] for member in members]}
    return {"type": "GeometryCollection", "geometries": members}


def _positions(element: Element) -> list[list[str]]:
    text = " ".join((element.findtext("coordinates") or "").split()).replace(", ", ",").replace(" ,", ",")
    return [position.rstrip(",").split(",") for position in text.split()]
