"""Which ways of an OpenStreetMap extract one may drive, cycle or walk, in which direction and how fast."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pyproj import Geod

from geocluster.errors import InputError, option
from geocluster.roads.reading.extract import AREA_TAGS, Tags, read_ways
from geocluster.roads.reading.speeds import read_speed_kmh
from geocluster.roads.routing.graph import WALKING_KMH, Roads, build_graph

_CREDIT = "© OpenStreetMap contributors"
_CYCLING_KMH, _FERRY_KMH = 15.0, 10.0
_FAST_ROADS = {"motorway": 100, "motorway_link": 60}
_ROADS = {"trunk": 80, "primary": 60, "secondary": 50, "tertiary": 40, "service": 15, "living_street": 10}
_ROADS |= {"trunk_link": 50, "primary_link": 40, "secondary_link": 40, "tertiary_link": 30}
_ROADS |= dict.fromkeys(("unclassified", "residential", "road"), 30)
_SHARED_PATHS = ("track", "path", "cycleway")
_FOOTPATHS = ("footway", "pedestrian", "bridleway", "steps", "corridor", "platform", "pier", "elevator")
_ALLOWED = {"yes", "designated", "permissive", "destination", "official", "dismount"}
_BARRED = {"no", "private", "permit", "agricultural", "forestry", "delivery", "emergency", "military"}
_BARRED |= {"bus", "psv", "use_sidepath"}
_OPEN_TO_CARS = {"no", "entrance", "gate", "lift_gate", "swing_gate", "sliding_gate", "sally_port", "arch"}
_OPEN_TO_CARS |= {"toll_booth", "border_control", "cattle_grid", "height_restrictor", "kerb"}
_CLOSED_TO_ALL = {"yes", "wall", "fence"}
_ONEWAY_AGAINST = {"forward": ("-1", "reverse"), "backward": ("yes", "true", "1")}
_CYCLE_LANES = ("cycleway", "cycleway:left", "cycleway:right")
# These tags give a class to a way that is no highway.
_OTHER_CLASSES = {
    ("route", "ferry"): "ferry",
    ("route", "shuttle_train"): "ferry",
    ("man_made", "pier"): "pier",
}
_OTHER_CLASSES |= {("railway", "platform"): "platform", ("public_transport", "platform"): "platform"}
_KEYS = ("junction", "motorroad", "tunnel", "bridge", "duration", "foot", "bicycle", *_CYCLE_LANES)
_DURATION = re.compile(r"(?:(\d+):)?(\d+)(?::(\d+))?|pt(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?")


class _Profile(NamedTuple):
    """The rules for one mode of travel, which follow those of the router OSRM."""

    speeds_kmh: dict[str, float]  # The classes of way that are open unless a tag bars them.
    by_permission: tuple[str, ...]  # The classes that are open only where a tag allows this mode by name.
    own_keys: tuple[str, ...]  # The keys of access that name this mode. The first overrules the others.
    general_keys: tuple[str, ...]
    oneway_keys: tuple[str, ...]
    closing_tags: dict[str, str]


_IMPASSABLE = {"impassable": "yes", "status": "impassable"}
_IMPASSABLE_ON_WHEELS = _IMPASSABLE | {"smoothness": "impassable"}
PROFILES = {
    "drive": _Profile(
        {**_FAST_ROADS, **_ROADS},
        ("track", "pedestrian", "busway"),
        ("motorcar", "motor_vehicle"),
        ("vehicle", "access"),
        ("oneway:motorcar", "oneway:motor_vehicle", "oneway"),
        _IMPASSABLE_ON_WHEELS | AREA_TAGS | {"oneway": "reversible", "service": "emergency_access"},
    ),
    "bike": _Profile(
        dict.fromkeys((*_ROADS, *_SHARED_PATHS), _CYCLING_KMH),
        (*_FOOTPATHS, *_FAST_ROADS, "busway"),
        ("bicycle",),
        ("vehicle", "access"),
        ("oneway:bicycle", "oneway"),
        _IMPASSABLE_ON_WHEELS,
    ),
    "walk": _Profile(
        dict.fromkeys((*_ROADS, *_SHARED_PATHS, *_FOOTPATHS), WALKING_KMH),
        (*_FAST_ROADS, "busway"),
        ("foot",),
        ("access",),
        ("oneway:foot",),
        _IMPASSABLE,
    ),
}


class _Passage(NamedTuple):
    """What a way's tags mean for one mode of travel. A speed of 0 closes that direction."""

    forward_kmh: float
    backward_kmh: float
    has_frontage: bool
    ferry_hours: float  # It is 0 for a road, and for a ferry that doesn't say.


def read_extract(source: Any, travel: str, speed_kmh: float | None, two_way: bool, geod: Geod) -> Roads:
    """The ways that are open to one mode of `travel`. A `speed_kmh` applies to all but ferries."""
    profile = PROFILES[travel]
    directed = (*profile.own_keys, *profile.general_keys, "maxspeed")
    keys = [key + suffix for key in directed for suffix in ("", ":forward", ":backward")]
    keys += [*_KEYS, *profile.oneway_keys, *profile.closing_tags]
    wanted = [*_OTHER_CLASSES, *(("highway", kind) for kind in (*profile.speeds_kmh, *profile.by_permission))]
    ways = read_ways(source, wanted, keys, partial(_passage, travel, speed_kmh))
    lines, nodes, line = ways.unbroken(np.ones(len(ways.meanings), dtype=bool))
    if not len(lines):
        raise InputError(f"{Path(source).name} has no ways that are open to {option('travel')} {travel!r}.")
    passages = np.array(ways.meanings, dtype=np.float64)[ways.feature_of_way].T
    speeds_kmh, has_frontage, ferry_hours = passages[:2], passages[2] > 0, passages[3]
    for ferry in np.flatnonzero(ferry_hours):
        route = ways.lonlat[slice(*ways.way_of_node.searchsorted([ferry, ferry + 1]))]
        if (length_m := geod.line_length(*route.T)) > 0:  # It is NaN if the extract cuts the route short.
            speeds_kmh[:, ferry] *= length_m / 1000 / ferry_hours[ferry] / _FERRY_KMH
    if two_way:
        speeds_kmh = np.where(speeds_kmh > 0, speeds_kmh, speeds_kmh[::-1])

    way, node_ids = ways.way_of_node[nodes], ways.node_ids[nodes]
    speeds_kmh = speeds_kmh[:, way[line.searchsorted(np.arange(len(lines)))]]
    graph, vertices = build_graph(ways.lonlat[nodes], node_ids, line, speeds_kmh, geod)
    # Each segment that ends at a barrier gets a vertex of its own there, so that no route passes through.
    blocking = [node_id for node_id, tags in ways.barriers.items() if _blocks(travel, tags)]
    is_blocked = np.isin(graph.ends, vertices[np.isin(node_ids, blocking)])
    ends, lonlat = graph.ends.copy(), np.vstack([graph.lonlat, graph.lonlat[graph.ends[is_blocked]]])
    ends[is_blocked] = np.arange(len(graph.lonlat), len(lonlat))
    return Roads(replace(graph, lonlat=lonlat, ends=ends), lines, has_frontage[way[graph.starts]], _CREDIT)


def _passage(travel: str, speed_kmh: float | None, tags: Tags) -> _Passage | None:
    others = (name for (key, value), name in _OTHER_CLASSES.items() if tags.get(key) == value)
    kind = tags.get("highway") or next(others, "")
    if not any(is_open := [_is_open(travel, tags, kind, direction) for direction in _ONEWAY_AGAINST]):
        return None
    if kind == "ferry":
        return _Passage(_FERRY_KMH * is_open[0], _FERRY_KMH * is_open[1], False, _hours(tags))
    forward, backward = (speed_kmh or _speed_kmh(travel, tags, kind, each) for each in _ONEWAY_AGAINST)
    # Motorways, platforms, tunnels and bridges are reached only from their ends.
    is_fenced = kind in (*_FAST_ROADS, "platform") or tags.get("motorroad") == "yes"
    is_tunnel = tags.get("tunnel", "no") not in ("no", "building_passage")
    is_bridge = tags.get("bridge", "no") not in ("no", "boardwalk")
    return _Passage(forward * is_open[0], backward * is_open[1], not (is_fenced or is_tunnel or is_bridge), 0)


def _is_open(travel: str, tags: Tags, kind: str, direction: str) -> bool:
    profile = PROFILES[travel]
    own = _first_given(tags, profile.own_keys, direction)
    if (
        any(tags.get(key) == value for key, value in profile.closing_tags.items())
        or _bars(own or _first_given(tags, profile.general_keys, direction))
        or _oneway(travel, tags, kind) in _ONEWAY_AGAINST[direction]
    ):
        return False
    if own in _ALLOWED:
        return kind in (*profile.speeds_kmh, *profile.by_permission, "ferry")
    if kind == "ferry":  # One that is tagged for passengers, and not for vehicles, takes no cars.
        is_for_passengers = _first_given(tags, ("foot", "bicycle")) in _ALLOWED
        return travel != "drive" or tags.get("vehicle") in _ALLOWED or not is_for_passengers
    return kind in profile.speeds_kmh and (travel == "drive" or tags.get("motorroad") != "yes")


def _oneway(travel: str, tags: Tags, kind: str) -> str:
    has_contraflow = any(tags.get(key, "").startswith("opposite") for key in _CYCLE_LANES)
    if travel == "bike" and has_contraflow:
        return tags.get("oneway:bicycle", "no")
    is_implied = travel != "walk" and (
        kind == "motorway" or tags.get("junction") in ("roundabout", "circular")
    )
    return _first_given(tags, PROFILES[travel].oneway_keys) or ("yes" if is_implied else "no")


def _speed_kmh(travel: str, tags: Tags, kind: str, direction: str) -> float:
    usual = PROFILES[travel].speeds_kmh
    usual_kmh = usual.get(kind, min(usual.values()))
    if travel == "walk" or (travel == "bike" and (kind == "steps" or tags.get("bicycle") == "dismount")):
        return WALKING_KMH
    limit_kmh = read_speed_kmh(_first_given(tags, ("maxspeed",), direction))
    return limit_kmh if limit_kmh < (usual_kmh if travel == "bike" else np.inf) else usual_kmh


def _blocks(travel: str, tags: Tags) -> bool:
    """Whether a node that is tagged as a barrier stops this mode of travel."""
    access = _first_given(tags, (*PROFILES[travel].own_keys, *PROFILES[travel].general_keys))
    if access in _ALLOWED or _bars(access):
        return _bars(access)
    stops_cars = tags["barrier"] not in _OPEN_TO_CARS and tags.get("bollard") != "rising"
    return tags.get("locked") == "yes" or (
        stops_cars if travel == "drive" else tags["barrier"] in _CLOSED_TO_ALL
    )


def _bars(access: str) -> bool:
    """A value of access may be a list, such as "agricultural;forestry"."""
    return bool(access) and set(access.replace(";", " ").split()) <= _BARRED


def _first_given(tags: Tags, keys: tuple[str, ...], direction: str = "") -> str:
    """The value of the first of `keys` that is there. A key such as maxspeed:forward overrules maxspeed."""
    return next(filter(None, (tags.get(f"{key}:{direction}") or tags.get(key) for key in keys)), "")


def _hours(tags: Tags) -> float:
    """The duration of a crossing, which is minutes, hh:mm, hh:mm:ss or ISO 8601. It is 0 if unknown."""
    match = _DURATION.fullmatch(tags.get("duration", ""))
    return sum(int(part or 0) / 60 ** (i % 3) for i, part in enumerate(match.groups())) if match else 0
