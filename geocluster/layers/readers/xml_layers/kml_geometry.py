"""The geometry of a KML placemark, and the values that it holds beside its coordinates."""

import re
from collections.abc import Iterable
from itertools import islice, zip_longest
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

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
_MULTI_TAGS = ("MultiGeometry", "MultiTrack")
_BOUNDARIES = ("outerBoundaryIs", "innerBoundaryIs")
_COORDINATE_TAGS = {"coordinates", *_BOUNDARIES, "Location", "ExtendedData"}
_TRACK_TAGS = {"when", "coord", "angles"}
_HAS_POSITION = "has_position"  # This list is added if some of a track's samples have no coordinates.


def _parts(element: Element) -> list[Element]:
    return [child for child in element if child.tag in GEOMETRY_TAGS]


def read_geometry(parts: list[Element], depth: int = 0) -> dict[str, Any] | None:
    """The geometry that a placemark's `parts` make, in GeoJSON's form but with KML's text for paths."""
    if not parts:
        return None
    if depth > MAX_NESTING:
        raise nested_too_deeply()
    if len(parts) > 1:
        return _collection(parts, depth)
    element = parts[0]
    if element.tag == "Point":
        if len(positions := _coordinates(element).split()) > 1:
            positions = re.sub(r" ?, ?", ",", " ".join(positions)).split()
            if len(positions) > 1 and all("," in each.rstrip(",") for each in positions):
                return {"type": "MultiPoint", "coordinates": positions}
        return {"type": "Point", "coordinates": positions[0] if positions else ""}
    if element.tag == "Model":
        x, y, z = (element.findtext(f"Location/{axis}") for axis in ("longitude", "latitude", "altitude"))
        return {"type": "Point", "coordinates": _position([x, y, z] if z else [x, y])}
    if element.tag == "Track":
        samples = (text.split() for each in element.findall("coord") if (text := _text(each)))
        return {"type": "LineString", "coordinates": " ".join(map(_position, samples))}
    if element.tag == "Polygon":
        rings = [ring for side in _BOUNDARIES for ring in markup.grandchildren(element, side, "LinearRing")]
        return {"type": "Polygon", "coordinates": list(map(_coordinates, rings))}
    if element.tag in ("LineString", "LinearRing"):
        return {"type": "LineString", "coordinates": _coordinates(element)}
    return _collection(_parts(element), depth)


def _collection(parts: list[Element], depth: int) -> dict[str, Any]:
    members = [member for part in parts if (member := read_geometry([part], depth + 1))]
    kinds = {member["type"] for member in members}
    if len(kinds) == 1 and kinds <= {"Point", "LineString", "Polygon"}:
        return {"type": f"Multi{kinds.pop()}", "coordinates": [member["coordinates"] for member in members]}
    return {"type": "GeometryCollection", "geometries": members}


def _coordinates(element: Element) -> str:
    return element.findtext("coordinates", "").strip()


def _position(numbers: Iterable[str | None]) -> str:
    """Numbers as `coordinates` spells them. A decimal comma stays malformed, and never makes two numbers."""
    texts = ("nan" if each is None else each.strip() for each in numbers)
    return ",".join(each if "," not in each and len(each.split()) == 1 else "?" for each in texts)


def split_coordinates(texts: list[str | None], depth: int) -> pa.Array:
    """Positions such as `1,2` (`depth` 1) or paths such as `1,2 3,4` (2), as lists of their numbers."""
    values = pa.array(texts, pa.large_string())
    if depth == 1:
        return pc.split_pattern(pc.ascii_rtrim(values, ","), ",")
    paths = pc.utf8_split_whitespace(values)
    if pc.any(pc.or_(pc.starts_with(paths.values, ","), pc.ends_with(paths.values, ","))).as_py():
        paths = pc.utf8_split_whitespace(pc.replace_substring_regex(values, r"[\s\pZ]*,[\s\pZ]*", ","))
    return pa.ListArray.from_arrays(paths.offsets, pc.split_pattern(pc.ascii_rtrim(paths.values, ","), ","))


def geometry_values(placemarks: list[list[Element]]) -> dict[str, list[Any]]:
    """What each placemark's parts hold beside coordinates, by its path."""
    compound = {*_MULTI_TAGS, "Track"}
    is_simple = all(len(each) == 1 and each[0].tag not in compound for each in placemarks)
    if not is_simple:
        placemarks = [[each for part in parts for each in _with_members(part, 0)] for parts in placemarks]
    parts = [part for each in placemarks for part in each]
    children = markup.children_by_tag(parts, _COORDINATE_TAGS | GEOMETRY_TAGS | _TRACK_TAGS)
    columns = markup.values_by_path(children, len(parts))
    if is_simple or not (columns or any(part.tag == "Track" for part in parts)):
        return columns
    by_part = (
        {path: values[row] for path, values in columns.items() if values[row] is not None}
        for row in range(len(parts))
    )
    return dict(lists_by_name([_merged(each, list(islice(by_part, len(each)))) for each in placemarks]))


def _merged(parts: list[Element], by_part: list[dict[str, Any]]) -> dict[str, Any]:
    """The values of one placemark's parts. One on which they differ is a list of theirs."""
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
