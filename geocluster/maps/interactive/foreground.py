"""The data on the interactive page: areas, lines, points and centres."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.maps import style
from geocluster.maps.content import Areas, MapContent
from geocluster.maps.interactive.layers import (
    CROSS,
    DIAMOND,
    PIXELS_PER_POINT,
    SQUARE,
    PageLayer,
    Symbol,
    markers,
    paths,
)
from geocluster.maps.interactive.lettering import first_window
from geocluster.maps.interactive.tooltips import Tooltips, center_tooltips, row_tooltips
from geocluster.maps.options import is_set
from geocluster.maps.scene import EXISTING, NETWORK, REJECTED

POINTS, FEATURES, TERRITORIES, HULLS, SPOKES = "Points", "Features", "Territories", "Hulls", "Spokes"

_ZOOMED_MARKER_PX = 8.0


def data_layers(content: MapContent) -> Iterator[PageLayer]:
    """Everything that the scene and its options ask for, from the bottom up."""
    options, tooltips = content.options, row_tooltips(content.scene, content.options.tooltip)
    if is_set(options.territories) and not content.is_choropleth:
        yield from _outlined(TERRITORIES, content.territories, 0.22, Symbol(style.MUTED, size_px=0.5))
    if len(content.shape_rows):
        yield from _shapes(content, tooltips)
    if is_set(options.territories) and content.is_choropleth:
        yield paths("lines", TERRITORIES, Symbol(style.TOWN), content.territories.edges)
    if content.scene.network is not None:
        yield paths("lines", NETWORK, Symbol(style.ROAD, size_px=0.7), content.network())
    if is_set(options.hulls):
        yield from _outlined(HULLS, content.hulls, 0.14, Symbol(size_px=1.2))
    if options.spokes:
        lines, cluster = content.spokes()
        yield paths("lines", SPOKES, Symbol(opacity=0.6, size_px=0.6), lines, cluster=cluster)
    if len(content.point_rows):
        yield _points(content, tooltips)
    yield from _sites(content)


def _outlined(entry: str, areas: Areas, opacity: float, outline: Symbol) -> Iterator[PageLayer]:
    yield paths("areas", entry, Symbol(opacity=opacity), areas.fills, cluster=areas.cluster, tooltips=[])
    yield paths("lines", entry, outline, areas.edges, cluster=areas.cluster)


def _of_rows(content: MapContent, tooltips: Tooltips, rows: Ints) -> dict[str, Any]:
    lines = [(title, texts[rows]) for title, texts in tooltips]
    return {"cluster": content.scene.labels[rows].clip(-1), "tooltips": lines}


def _shapes(content: MapContent, tooltips: Tooltips) -> Iterator[PageLayer]:
    polygons, rows = content.polygon_shapes
    symbol = Symbol(opacity=0.45 if content.options.size_by_weight else 0.85, edge="white", edge_px=0.7)
    yield paths("areas", FEATURES, symbol, polygons.fills, **_of_rows(content, tooltips, rows))
    lines, rows = content.line_shapes()
    symbol = Symbol(size_px=0.5 + style.marker_diameter_pt(1 + len(lines)) / 3)
    yield replace(paths("lines", FEATURES, symbol, lines, **_of_rows(content, tooltips, rows)), grows_to_px=3)


def _points(content: MapContent, tooltips: Tooltips) -> PageLayer:
    scene, rows = content.scene, content.point_rows
    symbol = Symbol(
        size_px=1 + PIXELS_PER_POINT * style.marker_diameter_pt(len(rows)), edge="white", edge_px=0.6
    )
    sizes_px, order = None, np.argsort(scene.labels[rows].clip(-1), kind="stable")
    if content.options.size_by_weight and scene.weights is not None:
        sizes_px = weight_sizes_px(content, scene.weights[rows])
        order = np.lexsort((-sizes_px, scene.labels[rows] >= 0))
        symbol, sizes_px = replace(symbol, opacity=0.85, size_px=float(sizes_px.min())), sizes_px[order]
    layer = markers(
        POINTS, symbol, content.points[order], sizes_px=sizes_px, **_of_rows(content, tooltips, rows[order])
    )
    return replace(layer, grows_to_px=_ZOOMED_MARKER_PX if sizes_px is None else _ZOOMED_MARKER_PX / 2)


def weight_sizes_px(content: MapContent, weights: Floats) -> Floats:
    """The sizes of the markers for these weights. A page is larger than a figure, and so are they."""
    return 1.3 * PIXELS_PER_POINT * content.diameters_pt(weights)


def _sites(content: MapContent) -> Iterator[PageLayer]:
    scene = content.scene
    if len(content.rejected):
        size_px = 2 + PIXELS_PER_POINT * style.rejected_size_pt(len(content.rejected))
        symbol = Symbol("white", size_px=size_px, edge=style.TOWN, edge_px=1, shape=DIAMOND)
        yield replace(markers(REJECTED, symbol, content.rejected), grows_to_px=9)
    size_px = 2 + PIXELS_PER_POINT * style.center_size_pt(len(scene.centered))
    is_tinted = content.is_tinted(first_window(content)[1], size_px / PIXELS_PER_POINT)
    for name, members in scene.center_groups:
        plain = Symbol(
            style.INK, size_px=size_px, edge="white", edge_px=1, shape=SQUARE if name == EXISTING else CROSS
        )
        tinted = replace(plain, color=None, edge=style.INK)
        for symbol, chosen in ((plain, members[~is_tinted[members]]), (tinted, members[is_tinted[members]])):
            clusters = scene.centered[chosen]
            tooltips = center_tooltips(scene, clusters)
            layer = markers(name, symbol, content.centers[chosen], cluster=clusters, tooltips=tooltips)
            yield replace(layer, grows_to_px=14)
