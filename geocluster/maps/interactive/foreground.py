"""The data on the interactive page: areas, lines, points and centres."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from geocluster.arrays import Floats, Ints
from geocluster.maps import style
from geocluster.maps.content import Areas, DrawnOverlay, MapContent
from geocluster.maps.interactive.layers import (
    CIRCLE,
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
from geocluster.maps.interactive.tooltips import Told, Tooltips
from geocluster.maps.options import is_set
from geocluster.maps.scene import EXISTING, NETWORK, REJECTED
from geocluster.maps.themes import Shading, Sizing
from geocluster.words import capitalized

POINTS, FEATURES, TERRITORIES, HULLS, SPOKES = "Points", "Features", "Territories", "Hulls", "Spokes"

_ZOOMED_MARKER_PX = 8.0


def data_layers(content: MapContent, told: Told) -> Iterator[PageLayer]:
    """Everything that the scene and its options ask for, from the bottom up."""
    options, tooltips = content.options, told.rows()
    has_territories = is_set(options.territories)
    is_outlined = content.is_choropleth or not content.shows_clusters
    if has_territories and not is_outlined:
        fills, edges = _outlined(TERRITORIES, content.territories, 0.22, Symbol(style.MUTED, size_px=0.5))
        yield from (replace(fills, role="territories"), edges)
    for each in content.overlays:
        yield from () if each.overlay.is_above else _overlay(content, each)
    if len(content.shape_rows):
        yield from _shapes(content, tooltips)
    if has_territories and is_outlined:
        borders, cluster = content.territories.edges, content.territories.cluster
        if not content.shows_clusters:  # The white casing keeps a border clear over dark fills.
            yield paths("lines", TERRITORIES, Symbol("white", size_px=3), borders, cluster=cluster)
        yield paths("lines", TERRITORIES, Symbol(style.TOWN, size_px=1.2), borders, cluster=cluster)
    if content.scene.network is not None:
        yield paths("lines", NETWORK, Symbol(style.ROAD, size_px=0.7), content.network())
    if is_set(options.hulls):
        yield from _outlined(HULLS, content.hulls, 0.14, Symbol(size_px=1.2))
    if options.spokes:
        lines, cluster = content.spokes()
        yield paths("lines", SPOKES, Symbol(opacity=0.6, size_px=0.6), lines, cluster=cluster)
    if len(content.point_rows):
        yield _points(content, tooltips)
    for each in content.overlays:
        yield from _overlay(content, each) if each.overlay.is_above else ()
    yield from _sites(content, told)


def _outlined(entry: str, areas: Areas, opacity: float, outline: Symbol) -> Iterator[PageLayer]:
    yield paths("areas", entry, Symbol(opacity=opacity), areas.fills, cluster=areas.cluster, tooltips=[])
    yield paths("lines", entry, outline, areas.edges, cluster=areas.cluster)


def _overlay(content: MapContent, drawn: DrawnOverlay) -> Iterator[PageLayer]:
    overlay, shading, areas, (lines, of_lines), (xy, of_points), area_shapes = drawn
    entry, palette = overlay.name or shading.title, _palette(shading)

    def colored(classes: Ints) -> dict[str, Any]:
        is_clusters = overlay.clusters is not None and content.shows_clusters
        return {"cluster": classes} if is_clusters else {"classes": classes, "palette": palette}

    if overlay.opacity or overlay.hatch:
        fill = Symbol(opacity=overlay.opacity or 0.7, is_hatched=bool(overlay.hatch))
        fields = colored(areas.cluster)
        if overlay.clusters is not None:  # The areas then stand for their clusters.
            fields |= {"cluster": overlay.clusters[area_shapes], "role": "territories", "tooltips": []}
        yield paths("areas", entry, fill, areas.fills, **fields)
    if overlay.line_pt:
        stroke = Symbol(size_px=PIXELS_PER_POINT * overlay.line_pt)
        yield paths("lines", entry, stroke, areas.edges, **colored(areas.cluster))
        yield paths("lines", entry, stroke, lines, **colored(of_lines))
    ring = Symbol(size_px=_marker_px(content) + 2, edge_px=0.5, shape=CIRCLE, is_hollow=True)
    yield replace(markers(entry, ring, xy, **colored(of_points)), grows_to_px=_ZOOMED_MARKER_PX + 3)


def _palette(shading: Shading) -> list[str]:
    return [*map(to_hex, shading.palette)]


def _of_rows(content: MapContent, tooltips: Tooltips, rows: Ints) -> dict[str, Any]:
    lines, shading = [(title, texts[rows]) for title, texts in tooltips], content.shading
    colors = (
        {} if content.shows_clusters else {"classes": shading.classes[rows], "palette": _palette(shading)}
    )
    return {"cluster": content.scene.labels[rows].clip(-1), "tooltips": lines, "role": "rows", **colors}


def _shapes(content: MapContent, tooltips: Tooltips) -> Iterator[PageLayer]:
    polygons, rows = content.polygon_shapes
    opacity = 1.0 if not content.shows_clusters else 0.45 if content.sizes_rows else 0.85
    symbol = Symbol(opacity=opacity, edge="white", edge_px=0.7)
    yield paths("areas", FEATURES, symbol, polygons.fills, row=rows, **_of_rows(content, tooltips, rows))
    lines, rows = content.line_shapes()
    symbol = Symbol(size_px=0.5 + style.marker_diameter_pt(1 + len(lines)) / 3)
    yield paths(
        "lines", FEATURES, symbol, lines, row=rows, grows_to_px=3, **_of_rows(content, tooltips, rows)
    )


def _marker_px(content: MapContent) -> float:
    return 1 + PIXELS_PER_POINT * style.marker_diameter_pt(content.n_markers)


def _points(content: MapContent, tooltips: Tooltips) -> PageLayer:
    rows, symbol = content.point_rows, Symbol(size_px=_marker_px(content), edge="white", edge_px=0.6)
    classes = content.shading.classes[rows]
    sizes_px, order = None, np.argsort(classes, kind="stable")
    if content.sizing is not None and content.sizes_rows:
        sizes_px = value_sizes_px(content.sizing, content.sizing.values[rows])
        order = np.lexsort((-sizes_px, classes >= 0))
        symbol, sizes_px = replace(symbol, opacity=0.85, size_px=float(sizes_px.min())), sizes_px[order]
    layer = markers(
        POINTS, symbol, content.points[order], sizes_px=sizes_px, **_of_rows(content, tooltips, rows[order])
    )
    return replace(layer, grows_to_px=_ZOOMED_MARKER_PX if sizes_px is None else _ZOOMED_MARKER_PX / 2)


def value_sizes_px(sizing: Sizing, values: Floats) -> Floats:
    """The sizes of the markers for these values. A page is larger than a figure, and so are they."""
    return 1.3 * PIXELS_PER_POINT * sizing.diameters_pt(values)


def _sites(content: MapContent, told: Told) -> Iterator[PageLayer]:
    scene, sizing = content.scene, content.sizing
    if scene.rejected is not None and len(scene.rejected):
        size_px = 2 + PIXELS_PER_POINT * style.rejected_size_pt(len(content.rejected))
        symbol = Symbol("white", size_px=size_px, edge=style.TOWN, edge_px=1, shape=DIAMOND)
        lines = told.rejected(scene.rejected)
        yield markers(REJECTED, symbol, content.rejected, tooltips=lines, role="sites", grows_to_px=9)

    def centers(entry: str, symbol: Symbol, chosen: Ints, **fields: Any) -> PageLayer:
        clusters = scene.centered[chosen]
        fields |= {"cluster": clusters, "tooltips": told.centers(clusters), "role": "sites"}
        return markers(entry, symbol, content.centers[chosen], **fields)

    if sizing is not None and sizing.of_clusters:
        sizes_px = value_sizes_px(sizing, sizing.values[scene.centered])
        order, disc = np.argsort(-sizes_px), Symbol(opacity=0.85, edge="white", edge_px=0.7, shape=CIRCLE)
        yield centers(capitalized(scene.words.cluster.one), disc, order, sizes_px=sizes_px[order])
        return
    size_px = 2 + PIXELS_PER_POINT * style.center_size_pt(len(scene.centered))
    is_tinted = content.is_tinted(first_window(content), size_px / PIXELS_PER_POINT)
    for name, members in scene.center_groups:
        plain = Symbol(
            style.INK, size_px=size_px, edge="white", edge_px=1, shape=SQUARE if name == EXISTING else CROSS
        )
        tinted = replace(plain, color=None, edge=style.INK)
        for symbol, chosen in ((plain, members[~is_tinted[members]]), (tinted, members[is_tinted[members]])):
            yield centers(name, symbol, chosen, grows_to_px=14)
