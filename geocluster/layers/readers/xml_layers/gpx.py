"""Read the waypoints, track points or route points of a GPX file."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import pyarrow as pa

from geocluster.coordinates.crs import WGS84
from geocluster.errors import option
from geocluster.layers.contents import Contents, Request, choose_layer, free_name
from geocluster.layers.readers.nested_geometry import GrowingGeometry, nested_type
from geocluster.layers.readers.records import GrowingTable, lists_by_name
from geocluster.layers.readers.xml_layers import markup
from geocluster.layers.readers.xml_layers.parsing import Container, Grammar, in_batches
from geocluster.notices import notice

_GRAMMAR = Grammar(
    ("gpx",), {"gpx": {"wpt", "trk", "rte"}, "trk": {"trkseg"}, "trkseg": {"trkpt"}, "rte": {"rtept"}}
)
_POINT_LAYERS = {"wpt": "waypoints", "trkpt": "track_points", "rtept": "route_points"}
_LINE_LAYERS = {"tracks": "track_points", "routes": "route_points"}
_LAYERS = [*_POINT_LAYERS.values(), *_LINE_LAYERS]
_NOUNS = {"trk": "track", "trkseg": "segment", "rte": "route"}
_TEXT_FIELD = re.compile(r"((track|route)_)?(name|cmt|desc|src|sym|type|link|link_text)|track|route")
_PARTS = ("trkseg", "trkpt", "rtept")
_Details = dict[Container, Element]  # Each element holds what the file says of a track, segment or route.


def read(path: Path, request: Request) -> Contents:
    """Read the one kind of point that the file has, or the layer asked for. Whole lines must be asked for."""
    name = None if request.layer is None else choose_layer(_LAYERS, [], request.layer)
    layers: dict[str, _Points | _Lines] = {each: _Points() for each in _POINT_LAYERS.values()}
    if name is not None:
        layers = {_LINE_LAYERS[name]: _Lines(name)} if name in _LINE_LAYERS else {name: layers[name]}
    details: _Details = {}
    for batch in in_batches(path.read_bytes(), _GRAMMAR, request.encoding, path.name):
        details |= {container: Element("") for container in batch.containers}
        for container, element in batch.details:
            details[container].append(element)
        kinds = [_POINT_LAYERS[each.tag] for each in batch.features]
        for kind in layers.keys() & kinds:
            own = [each == kind for each in kinds]
            layers[kind].add(list(compress(batch.features, own)), list(compress(batch.owners, own)))
    name = name or choose_layer(_LAYERS, [each for each, points in layers.items() if points.owners], None)
    values, geometry = layers[_LINE_LAYERS.get(name, name)].finish(details)
    columns = {
        field: markup.text_column(each, is_text=bool(_TEXT_FIELD.fullmatch(field)))
        for field, each in markup.named_columns(values).items()
    }
    features = geometry.features(WGS84)
    return Contents(columns, len(features.wkb), features, layer_name=name)


class _Points:
    """A row for each point."""

    def __init__(self) -> None:
        self.owners: list[Container] = []
        self._values, self._geometry = GrowingTable(), GrowingGeometry(_as_lists)

    def add(self, points: list[Element], owners: list[Container]) -> None:
        self.owners += owners
        self._values.add(_attributes(points).items(), len(points))
        self._geometry.add([{"type": "Point", "coordinates": each} for each in _positions(points)])

    def finish(self, details: _Details) -> tuple[dict[str, Any], GrowingGeometry]:
        """The points' values by path, after those of their track or route, and their geometry."""
        own = dict(self._values.pop_columns())
        numbers = {owner: number for number, owner in enumerate(dict.fromkeys(self.owners))}
        which = pa.array(list(map(numbers.__getitem__, self.owners)), pa.int64())
        values = {}
        for name, each in lists_by_name([_inherited(owner, details) for owner in numbers]):
            is_plain = list not in set(map(type, each))
            values[free_name(name, own) if name in own else name] = (
                pa.array(each, pa.large_string()).take(which)
                if is_plain
                else [each[number] for number in which.to_pylist()]
            )
        return values | own, self._geometry


class _Lines:
    """A row for each track or route."""

    def __init__(self, name: str) -> None:
        self.owners: dict[Container, list[list[str | None]]] = defaultdict(list)
        self._name, self._points_have_values = name, False

    def add(self, points: list[Element], owners: list[Container]) -> None:
        self._points_have_values |= any(map(len, points))
        for owner, position in zip(owners, _positions(points), strict=True):
            self.owners[owner].append(position)

    def finish(self, details: _Details) -> tuple[dict[str, Any], GrowingGeometry]:
        """The lines' values by path, and their geometry."""
        if self._points_have_values:
            notice(
                f"Whole {self._name} leave out their points' own values, such as times and heights. "
                f"To keep them, set {option('layer')} to {_LINE_LAYERS[self._name]!r}."
            )
        is_route = self._name == "routes"
        lines = [each for each in details if each.tag == ("rte" if is_route else "trk")]
        coordinates: dict[Any, list[Any]] = self.owners if is_route else defaultdict(list)
        for segment, positions in () if is_route else self.owners.items():
            coordinates[segment.parent].append(positions)
        kind, geometry = "LineString" if is_route else "MultiLineString", GrowingGeometry(_as_lists)
        geometry.add([{"type": kind, "coordinates": coordinates[line]} for line in lines])
        return _attributes([details[line] for line in lines]), geometry


def _positions(points: Iterable[Element]) -> list[list[str | None]]:
    return [[point.get("lon"), point.get("lat")] for point in points]


def _as_lists(items: list[Any], depth: int) -> pa.Array:
    return pa.array(items, nested_type(pa.string(), depth))


def _attributes(elements: list[Element]) -> dict[str, list[Any]]:
    """The values under each element, extensions such as heart rate included."""
    return markup.values_by_path(markup.children_by_tag(elements, _PARTS), len(elements))


def _inherited(line: Container, details: _Details) -> dict[str, Any]:
    """What the file says about a route, or a segment and its track, for each of its points."""
    if line.parent is None:
        return {}
    values = {name: only for name, (only,) in markup.named_columns(_attributes([details[line]])).items()}
    noun, name = _NOUNS[line.tag], values.pop("name", str(line.number))
    own = {noun: name} | {f"{noun}_{field}": value for field, value in values.items()}
    return _inherited(line.parent, details) | own
