"""Which ways of an OpenStreetMap extract one may drive, cycle or walk, in which direction and how fast."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geocluster.arrays import Bools, Floats
from geocluster.costs.roads.extract import open_extract
from geocluster.costs.roads.lines import WALKING_KMH, Roads
from geocluster.errors import InputError, option

_CREDIT = "© OpenStreetMap contributors"
_KMH_PER_MPH = 1.609344
_CYCLING_KMH = 15.0
_FAST_ROADS = {"motorway": 100, "motorway_link": 60}
_ROADS = {
    "trunk": 80,
    "trunk_link": 50,
    "primary": 60,
    "primary_link": 40,
    "secondary": 50,
    "secondary_link": 40,
    "tertiary": 40,
    "tertiary_link": 30,
    "unclassified": 30,
    "residential": 30,
    "road": 30,
    "service": 15,
    "living_street": 10,
}
_SHARED_PATHS = ("track", "path", "cycleway")
_FOOTPATHS = ("footway", "pedestrian", "bridleway", "steps", "corridor", "platform", "elevator")
_ALLOWED = ("yes", "designated", "permissive", "destination", "official")
_BARRED = (
    *("no", "private", "permit", "agricultural", "forestry", "delivery", "emergency", "military"),
    *("bus", "psv", "use_sidepath"),
)
_YES, _REVERSE = ("yes", "true", "1"), ("-1", "reverse")
_CYCLE_LANES = ("cycleway", "cycleway:left", "cycleway:right")


class _Mode(NamedTuple):
    speeds_kmh: dict[str, float]  # The classes of way that are open unless a tag bars them.
    by_permission: tuple[str, ...]  # The classes that are open only where a tag allows this mode by name.
    access_keys: tuple[str, ...]  # The most specific comes first, and overrules the others.
    oneway_keys: tuple[str, ...]


MODES = {
    "drive": _Mode(
        {**_FAST_ROADS, **_ROADS},
        ("track", "pedestrian", "busway"),
        ("motorcar", "motor_vehicle", "vehicle", "access"),
        ("oneway:motorcar", "oneway:motor_vehicle", "oneway"),
    ),
    "bike": _Mode(
        dict.fromkeys((*_ROADS, *_SHARED_PATHS), _CYCLING_KMH),
        (*_FOOTPATHS, *_FAST_ROADS, "busway"),
        ("bicycle", "vehicle", "access"),
        ("oneway:bicycle", "oneway"),
    ),
    "walk": _Mode(
        dict.fromkeys((*_ROADS, *_SHARED_PATHS, *_FOOTPATHS), WALKING_KMH),
        (*_FAST_ROADS, "busway"),
        ("foot", "access"),
        ("oneway:foot",),
    ),
}
_KEYS = ("highway", "area", "junction", "motorroad", "maxspeed", "tunnel", "bridge", *_CYCLE_LANES)


def read_ways(source: Any, travel: str) -> Roads:
    """The ways that are open to one mode of `travel`."""
    mode = MODES[travel]
    with open_extract(source, [*_KEYS, *mode.access_keys, *mode.oneway_keys]) as select:
        lines, tags = select("lines", where_highway_is([*mode.speeds_kmh, *mode.by_permission]))
    is_open = _is_open(tags, travel)
    if not is_open.any():
        raise InputError(f"{Path(source).name} has no ways that are open to {option('travel')} {travel!r}.")
    lines, tags = lines[is_open], tags[is_open]
    return Roads(lines, *_directions(tags, travel), _speeds_kmh(tags, travel), _has_frontage(tags), _CREDIT)


def where_highway_is(classes: list[str]) -> str:
    """GDAL's filter for these classes of way."""
    return f"highway IN ({', '.join(map(repr, classes))})"


def _first_given(tags: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    """Each way's value for the first of `keys` that it has."""
    values = tags[keys[0]]
    for key in keys[1:]:
        values = values.where(values != "", tags[key])
    return values


def _is_open(tags: pd.DataFrame, travel: str) -> Bools:
    mode = MODES[travel]
    access = _first_given(tags, mode.access_keys)
    # A value may be a list, such as "agricultural;forestry".
    barred = [value for value in access.unique() if {*value.replace(";", " ").split()} <= {*_BARRED}]
    is_barred = access.isin(barred) & (access != "")
    by_name = _first_given(tags, tuple(key for key in mode.access_keys if key not in ("vehicle", "access")))
    is_usual = tags["highway"].isin(mode.speeds_kmh) & ((tags["motorroad"] != "yes") | (travel == "drive"))
    is_allowed = by_name.isin((*_ALLOWED, "dismount"))
    return ((is_usual | is_allowed) & ~is_barred & (tags["area"] != "yes")).to_numpy()


def _has_frontage(tags: pd.DataFrame) -> Bools:
    """Motorways, tunnels and bridges are reached only from their ends."""
    is_fast = tags["highway"].isin(_FAST_ROADS) | (tags["motorroad"] == "yes")
    is_level = tags["tunnel"].isin(("", "no", "building_passage")) & tags["bridge"].isin(
        ("", "no", "boardwalk")
    )
    return (is_level & ~is_fast).to_numpy()


def _directions(tags: pd.DataFrame, travel: str) -> tuple[Bools, Bools]:
    keys = MODES[travel].oneway_keys
    oneway = _first_given(tags, keys)
    if travel != "walk":
        implied = tags["junction"].isin(("roundabout", "circular")) | (tags["highway"] == "motorway")
        oneway = oneway.mask(implied & (oneway == ""), "yes")
    if travel == "bike":
        contraflow = np.logical_or.reduce([tags[key].str.startswith("opposite") for key in _CYCLE_LANES])
        oneway = oneway.mask(contraflow & (tags[keys[0]] == ""), "no")
    return ~oneway.isin(_REVERSE).to_numpy(), ~oneway.isin(_YES).to_numpy()


def _speeds_kmh(tags: pd.DataFrame, travel: str) -> Floats:
    usual = MODES[travel].speeds_kmh
    speed_kmh = tags["highway"].map(usual).fillna(min(usual.values())).to_numpy(dtype=np.float64)
    if travel == "walk":
        return speed_kmh
    posted = tags["maxspeed"].str.extract(r"^(\d+(?:\.\d+)?) ?(mph|km/?h|kph)?(?:$| ?;)")
    limit_kmh = posted[0].astype(float).to_numpy() * np.where(posted[1].isin(["mph"]), _KMH_PER_MPH, 1)
    limit_kmh = np.where(tags["maxspeed"] == "walk", WALKING_KMH, limit_kmh)
    if travel == "bike":
        is_pushed = (tags["bicycle"] == "dismount") | (tags["highway"] == "steps")
        limit_kmh = np.where(is_pushed, WALKING_KMH, np.minimum(limit_kmh, speed_kmh))
    return np.where(limit_kmh > 0, limit_kmh, speed_kmh)
