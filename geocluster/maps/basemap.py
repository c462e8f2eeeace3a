"""What lies under the data: Natural Earth at a scale that suits the view, or the user's own layer."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from geocluster.maps.options import is_set
from geocluster.maps.sheet import Sheet
from geocluster.maps.style import BORDER, COAST, LAND, SEA
from geocluster.maps.view import LEAST_COAST_SPAN_DEG, View
from geocluster.shapes.clipping import layer_in_degrees
from geocluster.shapes.natural_earth import natural_earth
from geocluster.sphere.parts import Geometries, single_parts
from geocluster.sphere.seams import true_edges

_NEUTRAL_SEA = "#eef0f1"  # Under territories, a blue sea would pass for one of them.
_OWN_FILL, _OWN_LINE = "#f1eee6", "#bdb7aa"


@dataclass(frozen=True)
class BasemapLayer:
    """Projected geometries of one dimension, and their symbol. Polygons are filled, with no outline."""

    name: str
    geometries: Geometries
    dimension: int
    color: str
    width_pt: float = 0.0


@dataclass(frozen=True)
class Basemap:
    """A background colour, the layers over it from the bottom up, and whom to credit."""

    color: str
    layers: list[BasemapLayer] = field(default_factory=list)
    credit: str = ""


def choose_basemap(sheet: Sheet) -> Basemap:
    """The background for a scene that isn't planar."""
    options, view = sheet.options, sheet.view
    if is_set(options.basemap) and options.basemap is not True:
        return _own_layer(layer_in_degrees(options.basemap, "basemap"), view)
    if not is_set(options.basemap) or is_set(options.tiles) or not sheet.scene.on_earth:
        return Basemap("white")
    if view.span_deg < LEAST_COAST_SPAN_DEG:
        return Basemap(LAND)
    detail = view.detail
    sea = _NEUTRAL_SEA if is_set(options.territories) else SEA
    land, lakes = natural_earth("land", detail), natural_earth("lakes", detail)
    land, lakes = (polygons[shapely.intersects(view.window, polygons)] for polygons in (land, lakes))
    width_pt = {"fine": 0.5, "medium": 0.4, "coarse": 0.3}[detail]
    layers = [
        BasemapLayer("land", view.project(land), 2, LAND),
        BasemapLayer("borders", view.project(natural_earth("borders", detail)), 1, BORDER, 1.3 * width_pt),
        BasemapLayer("lakes", view.project(lakes), 2, sea),
        BasemapLayer("shores", view.project(true_edges(lakes)), 1, COAST, 0.6 * width_pt),
        BasemapLayer("coast", view.project(true_edges(land)), 1, COAST, width_pt),
    ]
    return Basemap(sea, layers, "Natural Earth")


def _own_layer(geometries: Geometries, view: View) -> Basemap:
    points, lines, polygons = (single_parts(geometries, dimension)[0] for dimension in range(3))
    layers = [
        BasemapLayer("basemap polygons", view.project(polygons), 2, _OWN_FILL),
        BasemapLayer(
            "basemap lines", view.project(np.concatenate([true_edges(polygons), lines])), 1, _OWN_LINE, 0.5
        ),
        BasemapLayer("basemap points", view.project(points), 0, _OWN_LINE, 3.0),
    ]
    return Basemap("white", layers)
