"""Read the waypoints, track points or route points of a GPX file, or its whole tracks or routes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa

from geocluster.coordinates.crs import WGS84
from geocluster.errors import option
from geocluster.layers.contents import Contents, ReadRequest, choose_layer, free_name
from geocluster.layers.readers.nested_geometry import GrowingGeometry, nested_type
from geocluster.layers.readers.records import GrowingTable, lists_by_name
from geocluster.layers.readers.xml_layers import markup
from geocluster.layers.readers.xml_layers.parsing import Container, FeatureStream
from geocluster.notices import notice

_MEMBERS = {"gpx": {"wpt", "trk", "rte"}, "trk": {"trkseg"}, "trkseg": {"trkpt"}, "rte": {"rtept"}}
_POINT_TAGS = {"waypoints": "wpt", "track_points": "trkpt", "route_points": "rtept"}
_LINE_LAYERS = {"tracks": "track_points", "routes": "route_points"}
_LAYERS = [*_POINT_TAGS, *_LINE_LAYERS]
_NOUNS = {"trk": "track", "trkseg": "segment", "rte": "route"}
_TEXT_FIELD = re.compile(r"((track|route)_)?(name|cmt|desc|src|sym|type|link|link_text)|track|route")
_Batches = Iterable[dict[Element, Container]]


def read(path: Path, request: ReadRequest) -> Contents:
    """Read the one kind of point that the file has, or the layer asked for. Whole lines must be asked for."""
    name = None if request.layer is None else choose_layer(_LAYERS, [], request.layer)
    stream = FeatureStream(("gpx",), _MEMBERS)
    batches = stream.batches(path.read_bytes(), request.encoding, path.name)
    if name in _LINE_LAYERS:
        values, geometry = _read_lines(batches, stream, name)
    else:
        name, values, geometry = _read_points(batches, name)
    columns = {
        field: markup.text_column(each, is_text=bool(_TEXT_FIELD.fullmatch(field)))
        for field, each in markup.named_columns(values).items()
    }
    features = geometry.features(WGS84)
    return Contents(columns, len(features.wkb), features, layer_name=name)


def _read_points(batches: _Batches, name: str | None) -> tuple[str, dict[str, Any], GrowingGeometry]:
    """The layer's name, its points' values by path after those of their track or route, and their places."""
    table, geometry, owners = GrowingTable(), GrowingGeometry(_as_lists), list[Container]()
    for batch in batches:
        # With no name, every kind of point is read. If there are several kinds, that is refused below.
        points = [each for each in batch if name is None or each.tag == _POINT_TAGS[name]]
        owners += map(batch.__getitem__, points)
        table.add(list(map(markup.values_by_path, points)))
        geometry.add([{"type": "Point", "coordinates": _position(each)} for each in points])
    numbers = {owner: number for number, owner in enumerate(dict.fromkeys(owners))}
    found = [
        each for each, tag in _POINT_TAGS.items() if any(tag in _MEMBERS[owner.tag] for owner in numbers)
    ]
    name = name or choose_layer(_LAYERS, found, None)
    own, inherited = dict(table.pop_columns()), {}
    which = np.fromiter(map(numbers.get, owners), np.intp, len(owners))
    for field, values in lists_by_name(list(map(_inherited, numbers))):
        repeated = (
            [values[at] for at in which]
            if list in map(type, values)
            else pa.array(values, pa.large_string()).take(which)
        )
        inherited[free_name(field, own) if field in own else field] = repeated
    return name, inherited | own, geometry


def _read_lines(
    batches: _Batches, stream: FeatureStream, name: str
) -> tuple[dict[str, Any], GrowingGeometry]:
    """The values of each track or route by path, and their geometry."""
    paths: dict[Any, list[Any]] = defaultdict(list)
    points_have_values = False
    for batch in batches:
        for point, owner in batch.items():
            if point.tag == _POINT_TAGS[_LINE_LAYERS[name]]:
                paths[owner].append(_position(point))
                points_have_values |= len(point) > 0
    if points_have_values:
        notice(
            f"Whole {name} leave out their points' own values, such as times and heights. "
            f"To keep them, set {option('layer')} to {_LINE_LAYERS[name]!r}."
        )
    for segment in [each for each in paths if each.tag == "trkseg"]:
        paths[segment.parent].append(paths[segment])
    tag, kind = ("rte", "LineString") if name == "routes" else ("trk", "MultiLineString")
    lines, geometry = [each for each in stream.containers if each.tag == tag], GrowingGeometry(_as_lists)
    geometry.add([{"type": kind, "coordinates": paths[line]} for line in lines])
    return dict(lists_by_name([markup.values_by_path(line.details) for line in lines])), geometry


def _position(point: Element) -> list[str | None]:
    return [point.get("lon"), point.get("lat")]


def _as_lists(items: list[Any], depth: int) -> pa.Array:
    return pa.array(items, nested_type(pa.string(), depth))


def _inherited(line: Container) -> dict[str, Any]:
    """What the file says about a route, or a segment and its track, for each of its points."""
    if line.parent is None:
        return {}
    values = markup.named_columns(markup.values_by_path(line.details))
    noun, name = _NOUNS[line.tag], values.pop("name", str(line.number))
    return (
        _inherited(line.parent) | {noun: name} | {f"{noun}_{field}": each for field, each in values.items()}
    )
