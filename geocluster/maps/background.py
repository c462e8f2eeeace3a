"""What lies under the data: Natural Earth at a scale that suits the view, or the user's own layer."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from geocluster.maps.content import Content
from geocluster.maps.options import is_set
from geocluster.maps.style import BORDER, COAST, LAND, SEA
from geocluster.maps.view import LEAST_COAST_SPAN_DEG, View
from geocluster.shapes.clipping import layer_in_degrees
from geocluster.shapes.natural_earth import natural_earth
from geocluster.sphere.parts import Geometries, single_parts
from geocluster.sphere.seams import true_edges

_NEUTRAL_SEA = "#eef0f1"  # Under territories, a blue sea would pass for one of them.
_OWN_FILL, _OWN_LINE = "#f1eee6", "#bdb7aa"


@dataclass(frozen=True)
class Stroke:
    """Projected geometries of one dimension, and their look. Polygons are filled, with no edge."""

    name: str
    geometries: Geometries
    dimension: int
    color: str
    width_pt: float = 0.0


@dataclass(frozen=True)
class Background:
    """A ground colour, what is drawn on it from the bottom up, and whom to credit."""

    color: str
    strokes: list[Stroke] = field(default_factory=list)
    credit: str = ""


def choose_background(content: Content) -> Background:
    """The background for a scene that isn't planar."""
    options, view = content.options, content.view
    if is_set(options.basemap) and options.basemap is not True:
        return _own_layer(layer_in_degrees(options.basemap, "basemap"), view)
    if not is_set(options.basemap) or is_set(options.tiles) or not content.scene.on_earth:
        return Background("white")
    if view.span_deg < LEAST_COAST_SPAN_DEG:
        return Background(LAND)
    detail = view.detail
    sea = _NEUTRAL_SEA if is_set(options.territories) else SEA
    land, lakes = natural_earth("land", detail), natural_earth("lakes", detail)
    land, lakes = (polygons[shapely.intersects(view.window, polygons)] for polygons in (land, lakes))
    width_pt = {"fine": 0.5, "medium": 0.4, "coarse": 0.3}[detail]
    strokes = [
        Stroke("land", view.project(land), 2, LAND),
        Stroke("borders", view.project(natural_earth("borders", detail)), 1, BORDER, 1.3 * width_pt),
        Stroke("lakes", view.project(lakes), 2, sea),
        Stroke("shores", view.project(true_edges(lakes)), 1, COAST, 0.6 * width_pt),
        Stroke("coast", view.project(true_edges(land)), 1, COAST, width_pt),
    ]
    return Background(sea, strokes, "Natural Earth")


def _own_layer(geometries: Geometries, view: View) -> Background:
    points, lines, polygons = (single_parts(geometries, dimension)[0] for dimension in range(3))
    strokes = [
        Stroke("basemap polygons", view.project(polygons), 2, _OWN_FILL),
        Stroke(
            "basemap lines", view.project(np.concatenate([true_edges(polygons), lines])), 1, _OWN_LINE, 0.5
        ),
        Stroke("basemap points", view.project(points), 0, _OWN_LINE, 3.0),
    ]
    return Background("white", strokes)
