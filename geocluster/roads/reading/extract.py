"""Read the ways of an OpenStreetMap extract with pyosmium, in whatever order the file has them."""

import bz2
import gzip
from array import array
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import osmium
import pandas as pd
import shapely
from osmium.filter import IdFilter, InvertFilter, KeyFilter, TagFilter
from osmium.osm import NODE, RELATION, WAY

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.inputs import is_path
from geocluster.errors import InputError
from geocluster.sphere.parts import Geometries

Tags = dict[str, str]
TagPairs = Collection[tuple[str, str]]  # An empty value stands for any.

AREA_TAGS = {"area": "yes", "type": "multipolygon"}
_FORMATS: dict[str, Callable[..., Any]] = {"pbf": open, "osm": open, "osm.gz": gzip.open, "osm.bz2": bz2.open}
_STEPS_PER_DEGREE = 1e7
_DISTRICTS = ("town", "borough", "suburb", "village", "quarter", "neighbourhood", "hamlet")


class Ways(NamedTuple):
    """The nodes of some ways, one way after another. A feature is a way, or a multipolygon of several."""

    meanings: list[Any]  # What each feature's tags mean to the caller.
    feature_of_way: Ints
    way_of_node: Ints
    node_ids: Ints
    lonlat: Floats  # It is NaN for a node that the extract leaves out.
    barriers: dict[int, Tags]  # The tags of each node that is a barrier, by its id.

    def unbroken(self, features: Bools) -> tuple[Geometries, Ints, Ints]:
        """The stretches of `features` that miss no node, their nodes' positions, and each node's stretch."""
        is_kept = self._placed(features)
        goes_on = np.append((np.diff(self.way_of_node) == 0) & is_kept[:-1] & is_kept[1:], False)
        nodes = np.flatnonzero(goes_on | np.roll(goes_on, 1))
        line = np.cumsum(~goes_on[nodes - 1]) - 1
        return shapely.linestrings(self.lonlat[nodes], indices=line), nodes, line

    def areas(self, features: Bools) -> Geometries:
        """The polygons that these `features` enclose. Where nodes are missing, the outline cuts across."""
        is_kept = self._placed(features)
        nodes = np.flatnonzero(is_kept & (np.bincount(self.way_of_node, is_kept) > 1)[self.way_of_node])
        ways, line = np.unique(self.way_of_node[nodes], return_inverse=True)
        outlines = shapely.linestrings(self.lonlat[nodes], indices=line)
        # Most areas are one closed way, and the rest are pieced together.
        first, last = self.way_of_node.searchsorted(ways), self.way_of_node.searchsorted(ways, "right") - 1
        owners = self.feature_of_way[ways]
        is_ring = (self.node_ids[first] == self.node_ids[last]) & (np.bincount(line) > 2)
        is_ring &= np.bincount(owners)[owners] == 1
        ring = np.cumsum(is_ring)[line[is_ring[line]]] - 1
        polygons = shapely.polygons(shapely.linearrings(self.lonlat[nodes[is_ring[line]]], indices=ring))
        pieces = pd.Series(outlines[~is_ring]).groupby(owners[~is_ring])
        return np.append(polygons, [shapely.build_area(shapely.multilinestrings(each)) for _, each in pieces])

    def _placed(self, features: Bools) -> Bools:
        return features[self.feature_of_way][self.way_of_node] & ~np.isnan(self.lonlat[:, 0])


def is_extract(source: Any) -> bool:
    """Whether `source` is the path of an .osm.pbf, .osm, .osm.gz or .osm.bz2 file."""
    return is_path(source) and _format(source) is not None


def require_extract(source: Any) -> Path:
    """The extract's path, which must be that of a file."""
    if not (path := Path(source).expanduser()).is_file():
        raise InputError(f"{source} doesn't exist as a local file.")
    return path.absolute()  # libosmium would download a relative path that looks like a URL.


def read_ways(source: Any, wanted: TagPairs, keys: Collection[str], interpret: Callable[[Tags], Any]) -> Ways:
    """The features that have one of the `wanted` tags, and for whose tags `interpret` doesn't give None.

    It is shown only the wanted keys and the other `keys`, with their values in lower case.
    """
    path, shown = require_extract(source), {*keys, *(key for key, _ in wanted)}
    meaning = cache(lambda tags: interpret({key: value.strip().lower() for key, value in tags}))

    def meaning_of(tags: Any) -> Any:
        # Reading past the last tag would raise an exception in C++, which takes longer than all the rest.
        return meaning(tuple([tag for tag in islice(tags, len(tags)) if tag[0] in shown]))

    with _blaming(path):
        return _read(path, wanted, meaning_of)


def read_districts(source: Any) -> tuple[Floats, np.ndarray]:
    """The (lon, lat) and the name of each town, suburb and neighbourhood, with the larger kinds first."""
    path, is_district = require_extract(source), TagFilter(*(("place", kind) for kind in _DISTRICTS))
    with _blaming(path):
        found = sorted(
            (_DISTRICTS.index(node.tags["place"]), node.tags["name"], node.lon, node.lat)
            for node in _scan(path, NODE, is_district, KeyFilter("name"))
        )
    return np.reshape([each[2:] for each in found], (-1, 2)), np.array([each[1] for each in found], dtype=str)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, OSError, EOFError, SyntaxError, osmium.InvalidLocationError) as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(
            f"{path.name} is damaged, cut short or not an OpenStreetMap extract: {cause}."
        ) from error


def _read(path: Path, wanted: TagPairs, interpret: Callable[[Any], Any]) -> Ways:
    deleted = _deleted_in_editor(path)
    places = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    places.ignore_errors()
    meanings: list[Any] = []
    barriers: dict[int, Tags] = {}
    multipolygons_of: dict[int, list[int]] = {}

    def new_features(item: Any, kind: str) -> list[int]:
        if not item.visible or (kind, item.id) in deleted or (meaning := interpret(item.tags)) is None:
            return []
        meanings.append(meaning)
        return [len(meanings) - 1]

    # Ways need their nodes and their multipolygons, which may come later in the file, so they are read last.
    filters: list[Any] = [KeyFilter(key) for key, value in wanted if not value]
    filters.append(TagFilter(*wanted))
    is_barrier = KeyFilter("barrier").enable_for(NODE)  # type: ignore[func-returns-value]
    for item in _scan(path, NODE | RELATION, places, is_barrier, _any_of(*filters).enable_for(RELATION)):
        if item.is_node():
            barriers[item.id] = {key: value.strip().lower() for key, value in item.tags}
        elif item.tags.get("type") == "multipolygon" and (features := new_features(item, "relation")):
            for way_id in {member.ref for member in item.members if member.type == "w"}:
                multipolygons_of.setdefault(way_id, []).extend(features)

    feature_of_way, counts, nodes = array("q"), array("q"), array("q")
    # A multipolygon's ways needn't have tags. IdFilter is a bitmap, so it can't hold negative or huge ids.
    can_filter = all(0 <= way_id < 2**32 for way_id in multipolygons_of)
    is_wanted = [_any_of(*filters, IdFilter(multipolygons_of))] if can_filter else []
    for way in _scan(path, WAY, *is_wanted, places):
        for feature in multipolygons_of.pop(way.id, []) + new_features(way, "way"):
            feature_of_way.append(feature)
            counts.append(len(way.nodes))
            for node in map(way.nodes.__getitem__, range(counts[-1])):
                nodes.extend((node.ref, node.location.x, node.location.y))

    way_of_node = np.repeat(np.arange(len(counts)), counts)
    table = np.array(nodes).reshape(-1, 3)
    lonlat = _complete(path, table[:, 0], table[:, 1:] / _STEPS_PER_DEGREE)
    # A multipolygon that lacks some of its ways has no known outline.
    lacking = [feature for features in multipolygons_of.values() for feature in features]
    lonlat[np.isin(feature_of_way, lacking)[way_of_node]] = np.nan
    return Ways(meanings, np.array(feature_of_way), way_of_node, table[:, 0], lonlat, barriers)


def _complete(path: Path, node_ids: Ints, lonlat: Floats) -> Floats:
    """Fill in the places that pyosmium's index can't give, and set those that the file lacks to NaN.

    An editor gives new nodes negative ids, and Overpass's `out geom` puts the places in the ways themselves.
    """
    lonlat[is_missing := np.abs(lonlat[:, 1]) > 90] = np.nan
    if (node_ids[is_missing] < 0).any() or 2 * is_missing.sum() > len(node_ids):
        found: dict[int, tuple[float, float]] = {}
        for item in _scan(path, NODE | WAY):
            pairs = [(item.id, item)] if item.is_node() else [(node.ref, node) for node in item.nodes]
            found |= {node_id: (node.lon, node.lat) for node_id, node in pairs if node.location.valid()}
        lonlat[is_missing] = [found.get(node_id, (np.nan, np.nan)) for node_id in node_ids[is_missing]]
    return lonlat


def _any_of(*filters: Any) -> Any:
    """A filter that passes what any of `filters` does. A chain of them passes only what all do."""
    return InvertFilter(*map(InvertFilter, filters))


def _scan(path: Path, kinds: Any, *filters: Any) -> Iterator[Any]:
    with osmium.io.Reader(osmium.io.File(str(path), _format(path) or ""), kinds) as reader:
        yield from osmium.OsmFileIterator(reader, *filters)


def _deleted_in_editor(path: Path) -> set[tuple[str, int]]:
    """The objects that JOSM keeps in its XML with action="delete", an attribute that pyosmium ignores."""
    with _FORMATS[name := _format(path) or ""](path, "rb") as file:
        if name == "pbf" or not any(b"action=" in line for line in file):
            return set()
        file.seek(0)
        elements = (element for _, element in ElementTree.iterparse(file))
        return {(each.tag, int(each.get("id", 0))) for each in elements if each.get("action") == "delete"}


def _format(source: Any) -> str | None:
    return next((name for name in _FORMATS if Path(source).name.lower().endswith(f".{name}")), None)
