"""The data on a static map: areas, lines, points, and labelled centres."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from geocluster.arrays import Floats, Ints
from geocluster.maps import style
from geocluster.maps.colors import ink_on
from geocluster.maps.content import DrawnOverlay, MapContent
from geocluster.maps.options import is_set
from geocluster.maps.static.lettering import draw_labels, in_points
from geocluster.maps.static.looks import Look, looks_of
from geocluster.maps.static.paths import draw_fills, draw_hatching, draw_lines
from geocluster.sphere.parts import Geometries

CENTER_SYMBOL: dict[str, Any] = {"marker": "X", "ls": "none", "mfc": style.INK, "mec": "white"}
EXISTING_SYMBOL: dict[str, Any] = {**CENTER_SYMBOL, "marker": "s"}
REJECTED_SYMBOL: dict[str, Any] = {"marker": "D", "ls": "none", "mfc": "white", "mec": style.TOWN, "mew": 0.7}

_MOST_EDGED_POINTS = 3_000
_EDGE_PT, _LEAST_EDGED_PT = 0.35, 3.0
_LEAST_SHAPE_PT = 2.8  # A smaller marker has no shape to speak of.
_N_EXACT = 1_000
_SIZE_STEP_PT = 0.2  # This is about half a pixel at the usual resolution.


def draw_data(ax: Axes, content: MapContent) -> None:
    """Draw everything that the scene and its options ask for, but the centres."""
    options, classes = content.options, content.shading.classes
    looks = looks_of(content.shading, options.is_grey)
    # A cluster's own areas and lines are tinted only where its rows have its colour too.
    is_tinted = content.shows_clusters and not options.is_grey
    colors = np.array(content.colors if is_tinted else [style.TOWN] * len(content.colors))
    has_territories, is_outlined = is_set(options.territories), content.is_choropleth or not is_tinted
    if has_territories and not is_outlined:
        areas = content.territories
        # Where the edges are mostly coast, a full line would turn fjords and islands into blots.
        edge_pt = 0.22 if len(areas.fills) > 3 * len(colors) + 30 else 0.45
        draw_fills(ax, "territories", areas.fills, colors[areas.cluster], alpha=0.22, zorder=style.Z_AREAS)
        draw_lines(ax, "territories edges", areas.edges, style.MUTED, lw=edge_pt, zorder=style.Z_AREAS)
    for each in content.overlays:
        if not each.overlay.is_above:
            _draw_overlay(ax, content, each, style.Z_AREAS)
    if len(content.shape_rows):
        areas, rows = content.polygon_shapes
        _fill(ax, "shapes", areas.fills, classes[rows], looks, area_opacity(content), style.Z_AREAS)
        edge_pt = float(np.clip(6 / np.sqrt(1 + len(areas.fills)), 0.03, 0.5)) * _symbol_scale(ax) ** 2
        edge = "white" if is_tinted else style.NOISE
        draw_lines(ax, "shapes edges", areas.edges, edge, lw=edge_pt, zorder=style.Z_AREAS)
        lines, rows = content.line_shapes()
        width_pt = style.marker_diameter_pt(1 + len(lines)) / 3.5
        _stroke(ax, "lines", lines, classes[rows], looks, width_pt, style.Z_LINES)
    if has_territories and is_outlined:
        borders, width_pt = content.territories.edges, 0.6 if is_tinted else 1.2 * _symbol_scale(ax)
        if not is_tinted:  # The white casing keeps a border clear over dark fills.
            draw_lines(ax, "territories casing", borders, "white", lw=2 * width_pt, zorder=style.Z_AREAS)
        draw_lines(ax, "territories edges", borders, style.TOWN, lw=width_pt, zorder=style.Z_AREAS)
    if content.scene.network is not None:
        roads = content.network()
        width_pt = float(np.clip(3 * max(len(roads), 1) ** -0.22, 0.12, 0.7))
        draw_lines(ax, "network", roads, style.ROAD, lw=width_pt, zorder=style.Z_AREAS)
    if is_set(options.hulls):
        areas = content.hulls
        if is_tinted:
            draw_fills(ax, "hulls", areas.fills, colors[areas.cluster], alpha=0.14, zorder=style.Z_AREAS)
        draw_lines(ax, "hulls edges", areas.edges, colors[areas.cluster], lw=0.8, zorder=style.Z_AREAS)
    if options.spokes:
        lines, cluster = content.spokes()
        width_pt = style.marker_diameter_pt(1 + len(lines)) / 10
        draw_lines(ax, "spokes", lines, colors[cluster], lw=width_pt, alpha=0.6, zorder=style.Z_LINES)
    draw_points(ax, content)
    for each in content.overlays:
        if each.overlay.is_above:
            _draw_overlay(ax, content, each, style.Z_POINTS)


def area_opacity(content: MapContent) -> float:
    """How solid the rows' polygons are. They are paler under markers."""
    if content.shows_clusters and not content.options.is_grey:
        return 0.45 if content.sizes_rows else 0.85
    return 1.0


def _draw_overlay(ax: Axes, content: MapContent, drawn: DrawnOverlay, zorder: float) -> None:
    (overlay, shading, areas, lines, (xy, classes), _), name = drawn, drawn.overlay.name or "overlay"
    looks, colors = looks_of(shading, content.options.is_grey), np.array(shading.palette)
    if overlay.opacity:
        _fill(ax, name, areas.fills, areas.cluster, looks, overlay.opacity, zorder)
    if overlay.hatch:
        for color in np.unique(colors[areas.cluster]):
            draw_hatching(
                ax, areas.fills[colors[areas.cluster] == color], overlay.hatch, color, zorder=zorder
            )
    if overlay.line_pt:
        _stroke(ax, f"{name} edges", areas.edges, areas.cluster, looks, overlay.line_pt, zorder)
        _stroke(ax, name, *lines, looks, overlay.line_pt, zorder)
    if len(xy):
        ring_pt = style.marker_diameter_pt(content.n_markers) * _symbol_scale(ax) + 1
        rings: dict[str, Any] = {
            "fc": "none",
            "ec": colors[classes],
            "lw": min(0.8, ring_pt / 6),
            "gid": name,
        }
        ax.scatter(
            xy[:, 0], xy[:, 1], ring_pt**2, transform=ax.transData, zorder=zorder, in_layout=False, **rings
        )


def _fill(
    ax: Axes, name: str, polygons: Geometries, classes: Ints, looks: list[Look], opacity: float, zorder: float
) -> None:
    draw_fills(
        ax, name, polygons, np.array([look.fill for look in looks])[classes], alpha=opacity, zorder=zorder
    )
    for look, members in _by_look(classes, looks):
        if look.hatch:
            draw_hatching(ax, polygons[members], look.hatch, ink_on(look.fill), zorder=zorder)


def _stroke(
    ax: Axes, name: str, lines: Geometries, classes: Ints, looks: list[Look], width_pt: float, zorder: float
) -> None:
    for look, members in _by_look(classes, looks):
        draw_lines(ax, name, lines[members], look.line, lw=width_pt, linestyle=[look.dashes], zorder=zorder)


def _by_look(classes: Ints, looks: list[Look]) -> list[tuple[Look, Ints]]:
    """The members of each distinct look, beginning with those of the class -1, which go underneath."""
    of_class, distinct = pd.factorize(pd.Series([looks[-1], *looks[:-1]]))
    groups = pd.Series(classes).groupby(of_class[classes + 1]).indices
    return [(distinct[at], groups[at]) for at in sorted(groups)]


def draw_points(ax: Axes, content: MapContent, *, opacity: float = 1.0) -> None:
    """Draw a marker for each point, with noise underneath."""
    xy, is_grey = content.points, content.options.is_grey
    if not len(xy):
        return
    classes, looks = content.shading.classes[content.point_rows], looks_of(content.shading, is_grey)
    settings: dict[str, Any] = {
        "transform": ax.transData,
        "zorder": style.Z_POINTS,
        "in_layout": False,
        "gid": "points",
        "snap": False,
    }
    settings.update(rasterized=len(xy) > style.MOST_VECTOR_SYMBOLS, clip_on=not _shows_everything(content))
    if content.sizing is None or not content.sizes_rows:
        diameter_pt = style.marker_diameter_pt(content.n_markers) * _symbol_scale(ax)
        sizes_pt = max(diameter_pt, _LEAST_SHAPE_PT * is_grey), (0.55 if is_grey else 0.7) * diameter_pt
        # Where points crowd, as they soon do on a small panel, their edges would wash them out.
        is_edged = is_grey or content.n_markers <= _MOST_EDGED_POINTS * min(_size_share(ax), 1) ** 2
        _stamp(ax, xy, classes, looks, sizes_pt, {**settings, "alpha": opacity, "mew": _EDGE_PT * is_edged})
        return
    diameters_pt = content.sizing.diameters_pt(content.sizing.values[content.point_rows])
    settings["alpha"] = opacity if is_grey else 0.85 * opacity
    # Large markers go under small ones. A scatter of exact sizes is slow, so on a dense map all but the
    # largest are rounded to steps, and drawn a size at a time.
    n_exact = len(xy) if len(xy) <= style.MOST_VECTOR_SYMBOLS else _N_EXACT
    by_size = np.argpartition(-diameters_pt, n_exact - 1)
    exact, rest = np.sort(by_size[:n_exact]), by_size[n_exact:]
    exact = exact[np.lexsort((-diameters_pt[exact], classes[exact] >= 0))]
    least_edged_pt = 0 if is_grey else _LEAST_EDGED_PT
    edges_pt = np.where(diameters_pt[exact] > least_edged_pt, _EDGE_PT, 0)
    _scatter(
        ax, xy[exact], diameters_pt[exact], [looks[each] for each in classes[exact]], lw=edges_pt, **settings
    )
    steps = np.round(diameters_pt[rest] / _SIZE_STEP_PT).astype(np.int16)
    for step, members in sorted(pd.Series(steps).groupby(steps).indices.items(), reverse=True):
        size_pt, rows = step * _SIZE_STEP_PT, rest[members]
        edged = {**settings, "mew": _EDGE_PT if size_pt > least_edged_pt else 0.0}
        _stamp(ax, xy[rows], classes[rows], looks, (size_pt, size_pt), edged)


def _scatter(ax: Axes, xy: Floats, diameters_pt: Floats, looks: list[Look], **settings: Any) -> None:
    """Draw markers in this order, each with its own size and look."""
    colors, edges = ([getattr(look, name) for look in looks] for name in ("color", "edge"))
    markers = ax.scatter(
        xy[:, 0], xy[:, 1], diameters_pt**2, fc=to_rgba_array(colors), ec=to_rgba_array(edges), **settings
    )
    if (shapes := {look.marker for look in looks}) - {"o"}:
        styles = {shape: MarkerStyle(shape) for shape in shapes}
        paths = {shape: each.get_path().transformed(each.get_transform()) for shape, each in styles.items()}
        markers.set_paths([paths[look.marker] for look in looks])


def _stamp(
    ax: Axes, xy: Floats, classes: Ints, looks: list[Look], sizes_pt: tuple[float, float], settings: Any
) -> None:
    """Draw markers of one size for the classes and another for noise, which goes underneath.

    Each look is one Line2D, whose marker matplotlib renders once and copies: far faster than a scatter.
    """
    for look, members in _by_look(classes, looks):
        marker: dict[str, Any] = {"marker": look.marker, "ms": sizes_pt[look == looks[-1]], "mec": look.edge}
        ax.add_artist(
            Line2D(xy[members, 0], xy[members, 1], color=look.color, ls="none", **marker, **settings)
        )


def _size_share(ax: Axes) -> float:
    """The panel's longer side, as a share of a usual map's."""
    return max(ax.bbox.size) / ax.figure.dpi / 6


def _symbol_scale(ax: Axes) -> float:
    """The factor by which symbols shrink on a small panel."""
    return float(np.clip(np.sqrt(_size_share(ax)), 0.7, 1))


def draw_centers(ax: Axes, content: MapContent) -> None:
    """Mark the centres and sites, and label what has room. Call it once the layout is settled."""
    scene = content.scene
    shown = np.full(len(content.centers), True) if scene.planar else content.view.holds(content.centers)
    size_pt = style.center_size_pt(shown.sum()) * _symbol_scale(ax)
    settings: dict[str, Any] = {"transform": ax.transData, "zorder": style.Z_CENTERS, "in_layout": False}
    settings["clip_on"] = not _shows_everything(content)
    if len(content.rejected):
        rejected_pt = style.rejected_size_pt(len(content.rejected))
        symbol = {**settings, **REJECTED_SYMBOL, "mew": rejected_pt / 7, "zorder": style.Z_CENTERS - 0.1}
        ax.plot(*content.rejected.T, ms=rejected_pt, gid="rejected", **symbol)
    if content.sizing is not None and content.sizing.of_clusters:
        diameters_pt = content.sizing.diameters_pt(content.sizing.values[scene.centered])
        order = np.flatnonzero(shown)[np.argsort(-diameters_pt[shown], kind="stable")]
        looks = _center_looks(content, scene.centered[order])
        _scatter(ax, content.centers[order], diameters_pt[order], looks, lw=0.7, gid="centers", **settings)
        draw_labels(ax, content, np.where(shown, diameters_pt, 0))
        return
    shown &= scene.is_marked
    settings["mew"], is_existing = size_pt / 12, np.isin(scene.centered, scene.existing)
    ax.plot(
        *content.centers[shown & is_existing].T,
        ms=0.85 * size_pt,
        gid="existing",
        **settings,
        **EXISTING_SYMBOL,
    )
    xy, clusters = content.centers[shown & ~is_existing], scene.centered[shown & ~is_existing]
    settings.update(CENTER_SYMBOL, ms=size_pt, gid="centers")
    ax.plot(*xy.T, **settings)
    is_tinted = content.is_tinted(partial(in_points, ax), size_pt)[shown & ~is_existing]
    colors = np.array(content.colors)[clusters[is_tinted]]
    for color in () if content.options.is_grey else np.unique(colors):
        tinted = {**settings, "mfc": color, "mec": style.INK, "gid": "tinted centers"}
        ax.plot(*xy[is_tinted][colors == color].T, **tinted)
    draw_labels(ax, content, shown * 0.85 * size_pt)


def _center_looks(content: MapContent, clusters: Ints) -> list[Look]:
    """A centre that is sized has the colour of its rows if they share one, and is otherwise hollow."""
    scene, variable = content.scene, content.options.color_by
    looks = [*looks_of(content.shading, content.options.is_grey)[:-1], Look("none", "none", "none")]
    classes = np.arange(len(scene.centers)) if content.shows_clusters else np.full(len(scene.centers), -1)
    if content.hides_rows:  # The centres then stand for the rows.
        classes = np.arange(len(scene.centers))
    elif variable is not None and variable.of_clusters:
        classes[scene.labels[scene.labels >= 0]] = content.shading.classes[scene.labels >= 0]
    markers = np.where(np.isin(clusters, scene.existing), "s", "o")
    return [
        looks[at]._replace(edge=style.INK, marker=each)
        for at, each in zip(classes[clusters], markers, strict=True)
    ]


def _shows_everything(content: MapContent) -> bool:
    """On a world map, symbols at the poles and at 180° lie on the frame, and must not be cut in half."""
    return not content.scene.planar and content.view.kind == "world"
