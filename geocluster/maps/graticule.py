"""Meridians and parallels, and where their labels go."""

from dataclasses import dataclass

import numpy as np
import shapely

from geocluster.arrays import Floats
from geocluster.maps.view import View
from geocluster.sphere.longitudes import wrap_longitudes
from geocluster.sphere.parts import Geometries, single_parts

_STEPS_DEG = (*(step * 10.0**power for power in range(-9, 1) for step in (1, 2, 5)), 10, 15, 20, 30, 60)


@dataclass(frozen=True)
class GridLabel:
    """Text at a place on the map. It sits on the `outward` side, or on the place if that is zero."""

    text: str
    xy: Floats
    outward: Floats


def graticule(view: View, n_across: float) -> tuple[Geometries, list[GridLabel]]:
    """Projected lines, about `n_across` of them over the longer side, and their labels."""
    west, south, east, north = view.bounds_deg
    is_round, is_whole = east - west >= 360, north - south >= 180
    n_lon, n_lat = np.maximum(n_across * view.extent / view.extent.max(), 3)
    lon_step = 60 if is_whole else (30 if n_across > 2 else 90) if is_round else _step(east - west, n_lon)
    lat_step = 30 if is_whole else _step(north - south, n_lat / 1.5 if is_round else n_lat)
    lons = _multiples(west, east, lon_step)[: -1 if is_round else None]
    lats = _multiples(south, north, lat_step)
    lats = lats[np.abs(lats) < 90 - lat_step / 2]
    # Meridians stop short of a pole in view, where they would run together into a blot.
    top = 90 - lat_step / 3 if is_round and not is_whole else 90
    meridians = [shapely.LineString([(lon, -top), (lon, top)]) for lon in wrap_longitudes(lons)]
    parallels = [shapely.LineString([(-180, lat), (180, lat)]) for lat in lats]
    lines = view.project(np.array(meridians + parallels, dtype=object))

    lon_texts = [_degrees(lon, lon_step, "EW") for lon in wrap_longitudes(lons)]
    lat_texts = [_degrees(lat, lat_step, "NS") for lat in lats]
    around = is_round and not is_whole
    labels = _edge_labels(view, lines[: len(lons)], lon_texts, None if around else 1)
    if not around:
        return lines, labels + _edge_labels(view, lines[len(lons) :], lat_texts, 0)
    inside = view.to_xy(np.column_stack([np.full(len(lats), 165.0 if north == 90 else 75.0), lats]))
    clear_of_rim = shapely.contains_xy(view.outline.buffer(-0.03 * view.extent.max()), *inside.T)
    return lines, labels + [
        GridLabel(lat_texts[i], inside[i], np.zeros(2)) for i in np.flatnonzero(clear_of_rim)
    ]


def _step(span_deg: float, n_lines: float) -> float:
    return min(_STEPS_DEG, key=lambda step: abs(np.log(step * n_lines / span_deg)))


def _multiples(low: float, high: float, step: float) -> Floats:
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


def _degrees(value: float, step: float, sides: str) -> str:
    digits = max(0, -int(np.floor(np.log10(step) + 1e-9)))
    if round(abs(value), digits) in (0, 180):
        return f"{abs(value):.0f}°"
    return f"{abs(value):.{digits}f}°{sides[int(value < 0)]}"


def _edge_labels(view: View, lines: Geometries, texts: list[str], axis: int | None) -> list[GridLabel]:
    """Label each line where it meets the frame: on the left (axis 0), at the bottom (1), or anywhere."""
    size = view.extent.max()
    rim = shapely.orient_polygons(view.outline.buffer(-size * 1e-4)).exterior
    meetings, line = single_parts(shapely.intersection(lines, rim), 0)
    along = shapely.line_locate_point(rim, meetings)
    ahead, behind = (
        shapely.get_coordinates(shapely.line_interpolate_point(rim, (along + way * size * 1e-4) % rim.length))
        for way in (1, -1)
    )
    outward = (ahead - behind)[:, ::-1] * [1, -1]
    outward /= np.hypot(*outward.T)[:, np.newaxis]
    xy = shapely.get_coordinates(meetings)
    # On an oval, meridians that meet in a point, or run along the frame, have no room for labels.
    crowded = (np.abs(xy[:, np.newaxis] - xy).max(axis=2) < size / 25).sum(axis=1) > 1
    on_side = True if axis is None else outward[:, axis] < (-0.3, -0.9)[axis]
    return [GridLabel(texts[line[i]], xy[i], outward[i]) for i in np.flatnonzero(on_side & ~crowded)]
