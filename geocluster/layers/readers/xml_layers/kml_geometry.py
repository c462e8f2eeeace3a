"""The geometry of a KML placemark, and the values that it holds beside its coordinates."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.nesting import MAX_NESTING
from geocluster.layers.column import nested_too_deeply
from geocluster.layers.contents import free_name
from geocluster.layers.readers.records import lists_by_name
from geocluster.layers.readers.xml_layers import markup

COMPOUND_TAGS = ("MultiGeometry", "MultiTrack", "Track")
GEOMETRY_TAGS = {"Point", "LineString", "LinearRing", "Polygon", "Model", *COMPOUND_TAGS}
_BOUNDARIES = ("outerBoundaryIs", "innerBoundaryIs")
READ_SEPARATELY = {
    "coordinates",
    "Location",
    "ExtendedData",
    "when",
    "coord",
    "angles",
    *_BOUNDARIES,
    *GEOMETRY_TAGS,
}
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
        rings = [ring for side in _BOUNDARIES for each in element.findall(side) for ring in _parts(each)]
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


def geometry_values(parts: list[Element]) -> dict[str, Any]:
    """What a placemark's parts hold beside coordinates. A value on which they differ is a list of theirs."""
    found = _with_members(parts)
    # The values of a MultiTrack or a MultiGeometry apply to all of its members.
    shared = {path: value for each in found if _parts(each) for path, value in _own_values(each).items()}
    by_part = lists_by_name([shared | _own_values(each) for each in found if not _parts(each)])
    values = {path: each[0] if each.count(each[0]) == len(each) else each for path, each in by_part}
    return values | _track_lists([each for each in found if each.tag == "Track"])


def _with_members(parts: list[Element]) -> list[Element]:
    return [each for part in parts for each in (part, *_with_members(_parts(part)))]


def _own_values(part: Element) -> dict[str, Any]:
    return markup.values_by_path([child for child in part if child.tag not in READ_SEPARATELY])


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
