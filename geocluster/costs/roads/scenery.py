"""The streets, buildings, water and green areas of an OpenStreetMap extract, for the background of a map."""

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geocluster.costs.roads.extract import open_extract
from geocluster.notices import notice
from geocluster.sphere.parts import Geometries, repaired, single_parts
from geocluster.sphere.seams import cut_at_seams

Tags = Mapping[str, tuple[str, ...]]  # A key with no values stands for any value but "no".

_LINES: dict[str, Tags] = {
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
_AREAS: dict[str, Tags] = {
    "water": {"natural": ("water",), "waterway": ("riverbank", "dock"), "landuse": ("reservoir", "basin")},
    "green": {
        "natural": ("wood", "scrub", "heath", "grassland"),
        "landuse": ("forest", "grass", "meadow", "village_green", "recreation_ground", "cemetery"),
        "leisure": ("park", "garden", "golf_course", "pitch", "common"),
    },
    "buildings": {"building": ()},
}
_KEYS = sorted({"tunnel", *(key for tags in (_LINES | _AREAS).values() for key in tags)})
_OFFSHORE_DEG = 1e-8
_LEAST_SEAWARD_SHARE = 0.8


def read_scenery(source: Any, region: shapely.Geometry, themes: Collection[str]) -> dict[str, Geometries]:
    """The single lines or polygons of each theme that reach into `region`, all in WGS84 degrees."""
    found = {}
    with open_extract(source, _KEYS, _area_tags()) as select, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # GDAL warns of each ring that the extract's edge cuts open.
        for layer, dimension, table in (("lines", 1, _LINES), ("multipolygons", 2, _AREAS)):
            if wanted := {theme: tags for theme, tags in table.items() if theme in themes}:
                where = " OR ".join(map(_where, wanted.values()))
                shapes, values = select(layer, where, bbox=region.bounds)
                shapes = cut_at_seams(shapes)
                shown = values["tunnel"].isin(("", "no")).to_numpy() & shapely.intersects(region, shapes)
                for theme, tags in wanted.items():
                    found[theme] = single_parts(repaired(shapes[shown & _has(values, tags)]), dimension)[0]
    if not any(map(len, found.values())):
        notice(f"{Path(source).name} has no roads or water to draw where the map is.")
    if len(coast := found.get("sea", np.empty(0))):
        lines = np.concatenate([found[theme] for theme in _LINES if theme in found])
        found["sea"] = np.concatenate([_sea(coast, part, lines) for part in shapely.get_parts(region)])
    return found


def _where(tags: Tags) -> str:
    return " OR ".join(
        f"{key} IN ({', '.join(map(repr, values))})" if values else f"{key} IS NOT NULL"
        for key, values in tags.items()
    )


def _has(table: pd.DataFrame, tags: Tags) -> np.ndarray:
    matches = [table[key].isin(tags[key]) if tags[key] else ~table[key].isin(("", "no")) for key in tags]
    return np.any(matches, axis=0)


def _area_tags() -> list[str]:
    """The tags that make a closed way an area. An island's coastline and a ring of canal stay lines."""
    return [
        tag
        for tags in _AREAS.values()
        for key, values in tags.items()
        for tag in [f"{key}={value}" for value in values] or [key]
    ]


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
