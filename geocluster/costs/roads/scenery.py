"""The streets, water and green areas of an OpenStreetMap extract, for the background of a map."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from geocluster.costs.roads.extract import open_extract
from geocluster.costs.roads.travel import MODES, where_highway_is
from geocluster.sphere.parts import Geometries, repaired, single_parts
from geocluster.sphere.seams import cut_at_seams

_KEYS = ("highway", "waterway", "natural", "landuse", "leisure", "tunnel")
_WATER = {"natural": ("water",), "waterway": ("riverbank", "dock"), "landuse": ("reservoir", "basin")}
_GREEN = {
    "natural": ("wood", "scrub", "heath", "grassland"),
    "landuse": ("forest", "grass", "meadow", "village_green", "recreation_ground", "cemetery", "allotments"),
    "leisure": ("park", "garden", "golf_course", "pitch", "common"),
}
_WATERWAYS = ("river", "canal", "stream")
_OFFSHORE_DEG = 1e-8


class Scenery(NamedTuple):
    """Single lines and polygons in WGS84 degrees."""

    streets: Geometries
    street_classes: np.ndarray  # Each street's highway tag, such as "primary" or "footway".
    waterways: Geometries  # Rivers, canals and streams, as lines.
    water: Geometries
    green: Geometries


def read_scenery(source: Any, bounds: tuple[float, float, float, float]) -> Scenery:
    """What lies within (west, south, east, north), cut off there. Across 180°, west is greater than east."""
    west, south, east, north = bounds
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    boxes = [shapely.box(left, south, right, north) for left, right in spans]
    near = {"bbox": tuple(shapely.total_bounds(boxes))}
    classes = sorted({name for mode in MODES.values() for name in (*mode.speeds_kmh, *mode.by_permission)})
    with open_extract(source, _KEYS, _area_tags()) as select:
        wanted = f"{where_highway_is(classes)} OR waterway IS NOT NULL OR natural = 'coastline'"
        lines, line_tags = select("lines", wanted, **near)
        areas, area_tags = select(
            "multipolygons", " OR ".join(f"{key} IS NOT NULL" for key in _WATER | _GREEN), **near
        )

    def within_boxes(shapes: Geometries, dimension: int) -> tuple[Geometries, np.ndarray]:
        shapes = repaired(cut_at_seams(shapes))
        parts, owner = single_parts(shapely.intersection(shapes[:, None], boxes).ravel(), dimension)
        return parts, owner // len(boxes)

    def areas_with(tags: dict[str, Any]) -> Geometries:
        return within_boxes(areas[area_tags.isin(tags).any(axis=1).to_numpy()], 2)[0]

    is_street = line_tags["highway"].isin(classes).to_numpy()
    streets, owner = within_boxes(lines[is_street], 1)
    is_waterway = (line_tags["waterway"].isin(_WATERWAYS) & line_tags["tunnel"].isin(("", "no"))).to_numpy()
    coast = lines[(line_tags["natural"] == "coastline").to_numpy()]
    return Scenery(
        streets,
        line_tags["highway"].to_numpy(dtype=object)[is_street][owner],
        within_boxes(lines[is_waterway], 1)[0],
        np.concatenate([areas_with(_WATER), *(_sea(cut_at_seams(coast), box) for box in boxes)]),
        areas_with(_GREEN),
    )


def _area_tags() -> list[str]:
    """The tags that make a closed way an area. An island's coastline and a ring of canal stay lines."""
    return [f"{key}={value}" for tags in (_WATER, _GREEN) for key, values in tags.items() for value in values]


def _sea(coast: Geometries, box: shapely.Polygon) -> Geometries:
    """The parts of `box` that lie to the right of the coastline, where OpenStreetMap has the sea.

    A coastline that ends inside the box encloses nothing, so it gives no sea.
    """
    outlines = shapely.get_parts(shapely.union_all([*coast, box.boundary]))
    faces = shapely.get_parts(shapely.polygonize(outlines))
    faces = faces[shapely.within(shapely.point_on_surface(faces), box)]
    lonlat, line = shapely.get_coordinates(single_parts(coast, 1)[0], return_index=True)
    step = np.diff(lonlat, axis=0)
    is_edge = (np.diff(line) == 0) & step.any(axis=1)
    middles, step = (lonlat[:-1] + step / 2)[is_edge], step[is_edge]
    rightward = step[:, ::-1] * [1, -1] * _OFFSHORE_DEG / np.hypot(*step.T)[:, None]
    n_right, n_left = (
        np.bincount(shapely.STRtree(shapely.points(side)).query(faces, "contains")[0], minlength=len(faces))
        for side in (middles + rightward, middles - rightward)
    )
    return faces[n_right > n_left]
