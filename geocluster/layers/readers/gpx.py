"""Read the waypoints, track points or route points of a GPX file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from geocluster.geometry.crs import WGS84
from geocluster.layers.contents import Contents, Request, choose_layer
from geocluster.layers.readers import markup
from geocluster.layers.readers.nested_geometry import features_from_nested
from geocluster.layers.readers.records import lists_by_name

_TEXT_FIELDS = {"name", "cmt", "desc", "src", "sym", "type", "track", "route"}
_Feature = tuple[dict[str, Any], dict[str, Any]]


def read(path: Path, request: Request) -> Contents:
    """Read the one kind of point that the file has, or the layer asked for. Whole lines must be asked for."""
    root = markup.parse(path.read_bytes(), "gpx", request.encoding, path.name)
    layers = {
        "waypoints": (_point(point, {}) for point in root.findall("wpt")),
        "track_points": _track_points(root),
        "route_points": _route_points(root),
        "tracks": (_track(track) for track in root.findall("trk")),
        "routes": (
            (_attributes(route), {"type": "LineString", "coordinates": _positions(route, "rtept")})
            for route in root.findall("rte")
        ),
    }
    searches = {"waypoints": "wpt", "track_points": "trk/trkseg/trkpt", "route_points": "rte/rtept"}
    likely = [name for name, search in searches.items() if root.find(search) is not None]
    name = choose_layer(list(layers), likely, request.layer)
    features = list(layers[name])
    columns = {
        field: markup.text_column(values, is_text=field in _TEXT_FIELDS)
        for field, values in lists_by_name([attributes for attributes, _ in features])
    }
    geometry = features_from_nested([geometry for _, geometry in features], WGS84)
    return Contents(columns, len(features), geometry, layer_name=name)


def _track_points(root: Element) -> Iterator[_Feature]:
    for number, track in enumerate(root.findall("trk")):
        name = track.findtext("name") or str(number)
        for segment_number, segment in enumerate(track.findall("trkseg")):
            for point in segment.findall("trkpt"):
                yield _point(point, {"track": name, "segment": str(segment_number)})


def _route_points(root: Element) -> Iterator[_Feature]:
    for number, route in enumerate(root.findall("rte")):
        name = route.findtext("name") or str(number)
        for point in route.findall("rtept"):
            yield _point(point, {"route": name})


def _track(track: Element) -> _Feature:
    lines = [_positions(segment, "trkpt") for segment in track.findall("trkseg")]
    return _attributes(track), {"type": "MultiLineString", "coordinates": [line for line in lines if line]}


def _point(point: Element, parent: dict[str, str]) -> _Feature:
    return parent | _attributes(point), {"type": "Point", "coordinates": [point.get("lon"), point.get("lat")]}


def _positions(line: Element, tag: str) -> list[list[str | None]]:
    return [[point.get("lon"), point.get("lat")] for point in line.findall(tag)]


def _attributes(element: Element) -> dict[str, Any]:
    """The texts under `element`, extensions such as heart rate included."""
    found: dict[str, Any] = {}
    for child in element:
        if child.tag == "link":
            found.setdefault("link", child.get("href"))
        elif child.tag not in ("trkseg", "rtept"):
            for leaf in child.iter():
                if text := (leaf.text or "").strip():
                    found[leaf.tag if leaf.tag not in found else f"{child.tag}_{leaf.tag}"] = text
    return found
