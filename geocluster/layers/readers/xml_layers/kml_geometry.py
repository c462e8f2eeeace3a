"""The geometry of a KML placemark, and the values that it holds beside its coordinates."""

from itertools import zip_longest
from typing import Any
from xml.etree.ElementTree import Element

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.layers.column import nested_too_deeply
from geocluster.layers.contents import free_name
from geocluster.layers.readers.records import lists_by_name
from geocluster.layers.readers.xml_layers import markup

GEOMETRY_TAGS = {
    "Point",
    "LineString",
    "LinearRing",
    "Polygon",
    "MultiGeometry",
    "Track",
    "MultiTrack",
    "Model",
}
_COORDINATE_TAGS = {"coordinates", "outerBoundaryIs", "innerBoundaryIs", "Location", "ExtendedData"}
_TRACK_TAGS = {"when", "coord", "angles"}
_HAS_POSITION = "has_position"  # This list is added if some of a track's samples have no coordinates.


def read_geometry(placemark: Element) -> dict[str, Any] | None:
    """A placemark's geometry, in GeoJSON's form."""
    return _geometry(_parts(placemark), 0)


def _parts(element: Element) -> list[Element]:
    return [child for child in element if child.tag in GEOMETRY_TAGS]


def _geometry(parts: list[Element], depth: int) -> dict[str, Any] | None:
    if not parts:
        return None
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    if len(parts) > 1:
        return _collection(parts, depth)
    element = parts[0]
    if element.tag == "Point":
        if len(positions := _positions(element)) > 1 and min(map(len, positions)) > 1:
            return {"type": "MultiPoint", "coordinates": positions}
        return {"type": "Point", "coordinates": next(iter(positions), [])}
    if element.tag == "Model":
        x, y, z = (element.findtext(f"Location/{axis}") for axis in ("longitude", "latitude", "altitude"))
        return {"type": "Point", "coordinates": [x, y, z] if z else [x, y]}
    if element.tag == "Track":
        return {
            "type": "LineString",
            "coordinates": [text.split() for each in element.findall("coord") if (text := _text(each))],
        }
    if element.tag == "Polygon":
        rings = element.findall("outerBoundaryIs/LinearRing") + element.findall("innerBoundaryIs/LinearRing")
        return {"type": "Polygon", "coordinates": [_positions(ring) for ring in rings]}
    if element.tag in ("LineString", "LinearRing"):
        return {"type": "LineString", "coordinates": _positions(element)}
    return _collection(_parts(element), depth)


def _collection(parts: list[Element], depth: int) -> dict[str, Any]:
    members = [member for part in parts if (member := _geometry([part], depth + 1))]
    kinds = {member["type"] for member in members}
    if len(kinds) == 1 and kinds <= {"Point", "LineString", "Polygon"}:
        return {"type": f"Multi{kinds.pop()}", "coordinates": [member["coordinates"] for member in members]}
    return {"type": "GeometryCollection", "geometries": members}


def _positions(element: Element) -> list[list[str]]:
    text = " ".join((element.findtext("coordinates") or "").split()).replace(", ", ",").replace(" ,", ",")
    return [position.rstrip(",").split(",") for position in text.split()]


def geometry_values(placemark: Element) -> dict[str, Any]:
    """What the geometry holds beside coordinates. A value on which its parts differ is a list of theirs."""
    parts = [each for outer in _parts(placemark) for each in _with_members(outer, 0)]
    skipped = _COORDINATE_TAGS | GEOMETRY_TAGS | _TRACK_TAGS
    by_part = [markup.values_by_path([each for each in part if each.tag not in skipped]) for part in parts]
    if len(parts) == 1 and parts[0].tag != "Track":
        return by_part[0]
    shared: dict[str, Any] = {}  # A MultiTrack's own values apply to all its tracks.
    for part, each in zip(parts, by_part, strict=True):
        shared.update(each if _parts(part) else {})
    by_part = [shared | each for part, each in zip(parts, by_part, strict=True) if not _parts(part)]
    values = {
        name: each[0] if each.count(each[0]) == len(each) else each for name, each in lists_by_name(by_part)
    }
    return values | _track_lists([part for part in parts if part.tag == "Track"])


def _with_members(geometry: Element, depth: int) -> list[Element]:
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    return [geometry, *(each for part in _parts(geometry) for each in _with_members(part, depth + 1))]


def _track_lists(tracks: list[Element]) -> dict[str, list[Any]]:
    """A list for each of the tracks' series, such as times and heart rates, with an item per sample."""
    samples: list[dict[str, Any]] = []
    for track in tracks:
        series = {tag: track.findall(tag) for tag in ("when", "angles")}
        for array in track.iter("SimpleArrayData"):
            series[free_name(array.get("name") or "value", series)] = array.findall("value")
        for position, *values in zip_longest(track.findall("coord"), *series.values()):
            sample = {name: text for name, each in zip(series, values, strict=True) if (text := _text(each))}
            samples.append(sample | {_HAS_POSITION: "true" if _text(position) else "false"})
    # `markup.named_columns` would take a slash for a separator between tags.
    lists = {name.replace("/", "_"): values for name, values in lists_by_name(samples)}
    return {name: values for name, values in lists.items() if name != _HAS_POSITION or "false" in values}


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()
