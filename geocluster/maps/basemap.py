"""What lies under the data: Natural Earth at a scale that suits the view, streets, or the user's layer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import shapely
from scipy.spatial import KDTree

from geocluster.arrays import Bools, Floats
from geocluster.maps import streets
from geocluster.maps.content import MapContent
from geocluster.maps.labels import LabelPlacer
from geocluster.maps.options import is_set
from geocluster.maps.style import BORDER, COAST, LAND, RIVER, SEA, STATE, TOWN_DOT_PT
from geocluster.maps.text import text_size_pt
from geocluster.maps.view import LEAST_COAST_SPAN_DEG, View
from geocluster.shapes.clipping import layer_in_degrees
from geocluster.shapes.natural_earth import attribute, natural_earth
from geocluster.sphere.curves import METRES_PER_DEGREE
from geocluster.sphere.parts import Geometries, single_parts
from geocluster.sphere.seams import true_edges

_NEUTRAL_SEA = "#eef0f1"  # Under territories, a blue sea would pass for one of them.
WIDEST_TOWNS_DEG, _WIDEST_OF_ONE_TOWN_DEG = 100, 3
_NARROWEST_TOWNS_DEG = 0.12  # A town's point may be two kilometres off, which a closer view would show.
_AREA_PER_TOWN_PT2 = 11_000
_NEAR_DATA_PT = 25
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


def choose_basemap(content: MapContent, size_pt: float = 500) -> Basemap:
    """The background for a scene that isn't planar, on a map whose longer side is about `size_pt`."""
    options, view = content.options, content.view
    if isinstance(options.basemap, streets.Streets):
        return _street_map(content, size_pt)
    if is_set(options.basemap) and options.basemap is not True:
        return _own_layer(layer_in_degrees(options.basemap, "basemap"), view)
    if not is_set(options.basemap) or is_set(options.tiles) or not content.scene.on_earth:
        return Basemap("white")
    if view.span_deg < LEAST_COAST_SPAN_DEG:
        return Basemap(LAND)
    return _natural_earth(content)


def _street_map(content: MapContent, size_pt: float) -> Basemap:
    """An extract's features. A view too wide for streets has its main roads over Natural Earth."""
    view = content.view
    under = Basemap(streets.BACKGROUND) if view.span_deg < LEAST_COAST_SPAN_DEG else _natural_earth(content)
    metres_per_pt = view.span_deg * METRES_PER_DEGREE / size_pt
    layers = [
        BasemapLayer(
            theme.name,
            view.project(shapely.simplify(features, view.span_deg / 5_000)),
            1 if theme.width_m else 2,
            theme.color,
            theme.width_pt(metres_per_pt),
        )
        for theme, features in content.options.basemap.shown_in(view)
        if len(features)
    ]
    return Basemap(
        under.color, under.layers + layers, ", ".join(filter(None, [under.credit, streets.CREDIT]))
    )


def _natural_earth(content: MapContent) -> Basemap:
    view, sea = content.view, _NEUTRAL_SEA if is_set(content.options.territories) else SEA
    detail = view.detail
    land, lakes = natural_earth("land", detail), natural_earth("lakes", detail)
    land, lakes = (polygons[shapely.intersects(view.window, polygons)] for polygons in (land, lakes))
    width_pt = {"fine": 0.5, "medium": 0.4, "coarse": 0.3}[detail]
    layers = [
        BasemapLayer("land", view.project(land), 2, LAND),
        BasemapLayer("rivers", _lines_for_scale("rivers", view), 1, RIVER, 0.9 * width_pt),
        BasemapLayer("states", _lines_for_scale("states", view), 1, STATE, 0.8 * width_pt),
        BasemapLayer("borders", view.project(natural_earth("borders", detail)), 1, BORDER, 1.4 * width_pt),
        BasemapLayer("lakes", view.project(lakes), 2, sea),
        BasemapLayer("shores", view.project(true_edges(lakes)), 1, COAST, 0.6 * width_pt),
        BasemapLayer("coast", view.project(true_edges(land)), 1, COAST, width_pt),
    ]
    return Basemap(sea, layers, "Natural Earth")


def _lines_for_scale(theme: Literal["states", "rivers"], view: View) -> Geometries:
    """The lines that are important enough for a view this wide, with no more detail than it shows."""
    wanted = attribute(theme, "widest_deg") > view.span_deg
    if not wanted.any():
        return np.empty(0, dtype=object)
    lines = natural_earth(theme)[wanted]
    lines = lines[shapely.intersects(view.window, lines)]
    return view.project(shapely.simplify(lines, view.span_deg / 3_000, preserve_topology=False))


def has_own_towns(content: MapContent) -> bool:
    """Whether the map names towns unasked. Tiles and the user's own basemap have theirs."""
    options = content.options
    is_ours = options.basemap is True or isinstance(options.basemap, streets.Streets)
    is_wide = content.view.span_deg >= _NARROWEST_TOWNS_DEG
    return is_ours and is_wide and not is_set(options.tiles) and content.scene.on_earth


def ranked_towns(content: MapContent, to_points: Callable[[Floats], Floats]) -> tuple[np.ndarray, Floats]:
    """The names and the (x, y) of the towns on the map, with those that a reader wants most first."""
    view = content.view.surroundings or content.view
    lonlat = attribute("towns", "lonlat").astype(np.float64)
    near = np.flatnonzero(shapely.intersects_xy(view.window, *lonlat.T))
    xy = view.to_xy(lonlat[near])
    shown = view.holds(xy)
    names, xy, at = attribute("towns", "names")[near[shown]], xy[shown], to_points(xy[shown])
    data = to_points(content.sample[0])
    # A reader looks for the towns among the data, so those elsewhere must be far better known.
    is_far = KDTree(data).query(at, distance_upper_bound=_NEAR_DATA_PT)[0] > _NEAR_DATA_PT
    ranks = np.arange(1, len(at) + 1) * np.where(is_far, 6, 1)
    # A town that a cluster is named after comes first, unless a site beside it already bears that name.
    scene = content.scene
    is_namesake = _are_namesakes(content, names, xy) & ~is_far
    ranks = np.where(is_namesake, ranks / 30, ranks)
    if content.view.span_deg < _WIDEST_OF_ONE_TOWN_DEG and len(at) and len(data):
        ranks[np.bincount(KDTree(at).query(data)[1]).argmax()] = 0  # This town is the map's subject.
    order = np.argsort(ranks, kind="stable")
    sites = zip(scene.centered[scene.is_at_place], to_points(content.centers[scene.is_at_place]), strict=True)
    for cluster, site in sites if is_namesake.any() else ():
        is_apart = np.hypot(*(at[order] - site).T) > _NEAR_DATA_PT
        order = order[(names[order] != scene.name(cluster)) | is_apart]
    return names[order], xy[order]


def place_towns(
    content: MapContent, placer: LabelPlacer, to_points: Callable[[Floats], Floats], size_pt: float
) -> list[tuple[str, Floats, Floats]]:
    """The best-known towns that have room: each one's name, its (x, y), and the offset of its label.

    `to_points` takes projected places to the placer's own coordinates.
    """
    if (n_wanted := content.options.places) is None:
        n_wanted = has_own_towns(content) and content.view.span_deg < WIDEST_TOWNS_DEG
    if n_wanted is True:
        n_wanted = max(1, int(placer.frame.area / _AREA_PER_TOWN_PT2))
    if not n_wanted:
        return []
    names, xy = ranked_towns(content, to_points)
    at, spacing_pt = to_points(xy), 0.3 * np.sqrt(placer.frame.area / n_wanted)
    is_small = content.view.span_deg < _WIDEST_OF_ONE_TOWN_DEG
    placed: dict[int, Floats] = {}
    for town, name in enumerate(names[: 4 * n_wanted]):
        if len(placed) < n_wanted and (np.hypot(*(at[list(placed)] - at[town]).T) > spacing_pt).all():
            # A small map's own town is named even if its dot is crowded, and its name has to stand off.
            is_subject = is_small and not town
            for gap_pt in TOWN_DOT_PT * np.array([1, 2, 4, 7] if is_subject else [1]):
                offset = placer.place(at[town], text_size_pt(name, size_pt), gap_pt, 1.5, dot=not is_subject)
                if offset is not None:
                    placed[town] = offset
                    break
    return [(str(names[town]), xy[town], offset) for town, offset in placed.items()]


def _are_namesakes(content: MapContent, names: np.ndarray, xy: Floats) -> Bools:
    """Which towns have the name of the cluster that they are in."""
    scene = content.scene
    if scene.names is None or not len(content.sample[0]):
        return np.zeros(len(names), dtype=bool)
    places, rows = content.sample
    clusters = scene.labels[rows[KDTree(places).query(xy)[1]]]
    return names == np.array(scene.names, dtype=str)[clusters]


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
