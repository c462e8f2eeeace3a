"""Read the waypoints, track points or route points of a GPX file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from geocluster.coordinates.crs import WGS84
from geocluster.errors import option
from geocluster.layers.contents import Contents, Request, choose_layer
from geocluster.layers.readers.nested_geometry import features_from_nested
from geocluster.layers.readers.xml_layers import markup
from geocluster.notices import notice

_TEXT_FIELD = re.compile(r"((track|route)_)?(name|cmt|desc|src|sym|type|link|link_text)|track|route")
_PARTS = ("trkseg", "trkpt", "rtept")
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
    points = {"tracks": "track_points", "routes": "route_points"}.get(name)
    if points and root.find(f"{searches[points]}/*") is not None:
        notice(
            f"Whole {name} leave out their points' own values, such as times and heights. "
            f"To keep them, set {option('layer')} to {points!r}."
        )
    columns = {
        field: markup.text_column(values, is_text=bool(_TEXT_FIELD.fullmatch(field)))
        for field, values in markup.named_columns([attributes for attributes, _ in features]).items()
    }
    geometry = features_from_nested([geometry for _, geometry in features], WGS84)
    return Contents(columns, len(features), geometry, layer_name=name)


def _track_points(root: Element) -> Iterator[_Feature]:
    for number, track in enumerate(root.findall("trk")):
        about_track = _inherited(track, "track", number)
        for segment_number, segment in enumerate(track.findall("trkseg")):
            about = about_track | _inherited(segment, "segment", segment_number)
            for point in segment.findall("trkpt"):
                yield _point(point, about)


def _route_points(root: Element) -> Iterator[_Feature]:
    for number, route in enumerate(root.findall("rte")):
        about = _inherited(route, "route", number)
        for point in route.findall("rtept"):
            yield _point(point, about)


def _track(track: Element) -> _Feature:
    lines = [_positions(segment, "trkpt") for segment in track.findall("trkseg")]
    return _attributes(track), {"type": "MultiLineString", "coordinates": [line for line in lines if line]}


def _point(point: Element, parent: dict[str, Any]) -> _Feature:
    return parent | _attributes(point), {"type": "Point", "coordinates": [point.get("lon"), point.get("lat")]}


def _positions(line: Element, tag: str) -> list[list[str | None]]:
    return [[point.get("lon"), point.get("lat")] for point in line.findall(tag)]


def _attributes(element: Element) -> dict[str, Any]:
    """The values under `element`, extensions such as heart rate included."""
    return markup.values_by_path([child for child in element if child.tag not in _PARTS])


def _inherited(line: Element, noun: str, number: int) -> dict[str, Any]:
    """What the file says about a track, segment or route, for each of its points."""
    values = {name: only for name, (only,) in markup.named_columns([_attributes(line)]).items()}
    name = values.pop("name", str(number))
    return {noun: name} | {f"{noun}_{field}": value for field, value in values.items()}
