"""The streets, buildings, water and green areas of an OpenStreetMap extract, for the background of a map."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from geocluster.arrays import Bools
from geocluster.notices import notice
from geocluster.roads.reading.extract import AREA_TAGS, Tags, Ways, read_ways
from geocluster.sphere.parts import Geometries, repaired, single_parts
from geocluster.sphere.seams import cut_at_seams

_Selector = Mapping[str, tuple[str, ...]]  # A key with no values stands for any value but "no".

_LINES: dict[str, _Selector] = {
    "highways": {"highway": ("motorway", "trunk")},
    "main roads": {"highway": ("primary", "secondary", "motorway_link", "trunk_link")},
    "side roads": {"highway": ("tertiary", "primary_link", "secondary_link", "tertiary_link")},
    "streets": {"highway": ("residential", "unclassified", "living_street", "road", "pedestrian", "busway")},
    "paths": {"highway": ("service", "track", "path", "cycleway", "footway", "bridleway", "steps")},
    "railways": {"railway": ("rail", "light_rail", "narrow_gauge")},
    "rivers": {"waterway": ("river", "canal")},
    "streams": {"waterway": ("stream",)},
    "sea": {"natural": ("coastline",)},
}
_AREAS: dict[str, _Selector] = {
    "water": {"natural": ("water",), "waterway": ("riverbank", "dock"), "landuse": ("reservoir", "basin")},
    "green": {
        "natural": ("wood", "scrub", "heath", "grassland"),
        "landuse": ("forest", "grass", "meadow", "village_green", "recreation_ground", "cemetery"),
        "leisure": ("park", "garden", "golf_course", "pitch", "common"),
    },
    "buildings": {"building": ()},
}
_OFFSHORE_DEG = 1e-8
_LEAST_SEAWARD_SHARE = 0.8


def read_scenery(source: Any, region: shapely.Geometry, themes: Collection[str]) -> dict[str, Geometries]:
    """The single lines or polygons of each theme that reach into `region`, all in WGS84 degrees."""
    wanted = {
        theme: {(key, value) for key, values in selector.items() for value in values or [""]}
        for theme, selector in (_LINES | _AREAS).items()
        if theme in themes
    }

    def themes_of(tags: Tags) -> list[str] | None:
        pairs = {*tags.items(), *((key, "") for key, value in tags.items() if value != "no")}
        drawn = _AREAS if pairs & AREA_TAGS.items() else wanted
        matching = [theme for theme in wanted if theme in drawn and pairs & wanted[theme]]
        return matching if matching and ("tunnel", "") not in pairs else None

    ways = read_ways(source, set().union(*wanted.values()), ["tunnel", *AREA_TAGS], themes_of)
    is_near, found = _near(ways, region), {}
    for theme in wanted:
        is_chosen = is_near & np.array([theme in meaning for meaning in ways.meanings], dtype=bool)
        shapes = cut_at_seams(ways.unbroken(is_chosen)[0] if theme in _LINES else ways.areas(is_chosen))
        shapes = repaired(shapes[shapely.intersects(region, shapes)])
        found[theme] = single_parts(shapes, 1 if theme in _LINES else 2)[0]
    if not any(map(len, found.values())):
        notice(f"{Path(source).name} has no roads or water to draw where the map is.")
    if len(coast := found.get("sea", np.empty(0))):
        lines = np.concatenate([found[theme] for theme in _LINES if theme in found])
        found["sea"] = np.concatenate([_sea(coast, part, lines) for part in shapely.get_parts(region)])
    return found


def _near(ways: Ways, region: shapely.Geometry) -> Bools:
    """Flag the features whose boxes overlap the region's: they have a node inward of each of its edges."""
    feature, corners = ways.feature_of_way[ways.way_of_node], np.reshape(region.bounds, (2, 2))
    sides = [*(ways.lonlat >= corners[0]).T, *(ways.lonlat <= corners[1]).T]
    return np.all([np.bincount(feature, side, len(ways.meanings)) for side in sides], axis=0)


def _sea(coast: Geometries, region: shapely.Polygon, lines: Geometries) -> Geometries:
    """The parts of `region` that lie to the right of the coastline, where OpenStreetMap has the sea.

    Where the extract ends inside the region, so does the sea: at the box around all its `lines`.
    """
    coast = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(coast), directed=True))
    ends = shapely.get_parts(shapely.boundary(coast))
    if shapely.contains(region, ends).any():
        region = region.intersection(shapely.box(*shapely.total_bounds(lines)))
    # Each loose end runs on to just past the nearest edge, so that rounding leaves no gap there.
    ties = shapely.shortest_line(ends[shapely.intersects(region, ends)], region.buffer(1e-7).boundary)
    outlines = shapely.get_parts(shapely.union_all([*coast, *ties, region.boundary]))
    faces = shapely.get_parts(shapely.polygonize(outlines))
    faces = faces[shapely.within(shapely.point_on_surface(faces), region)]
    lonlat, line = shapely.get_coordinates(coast, return_index=True)
    step = np.diff(lonlat, axis=0)
    is_edge = (np.diff(line) == 0) & step.any(axis=1)
    middles, step = (lonlat[:-1] + step / 2)[is_edge], step[is_edge]
    rightward = step[:, ::-1] * [1, -1] * _OFFSHORE_DEG / np.hypot(*step.T)[:, None]
    n_right, n_left = (
        np.bincount(shapely.STRtree(shapely.points(side)).query(faces, "contains")[0], minlength=len(faces))
        for side in (middles + rightward, middles - rightward)
    )
    # A face on both sides of the coast has leaked through a gap in it, and is better left as land.
    return faces[n_right > _LEAST_SEAWARD_SHARE * (n_right + n_left)]
