"""The data on a static map: areas, lines, points, and labelled centres."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from geocluster.arrays import Floats, Ints
from geocluster.maps import style
from geocluster.maps.content import Areas, MapContent
from geocluster.maps.options import is_set
from geocluster.maps.static.lettering import draw_labels, in_points
from geocluster.maps.static.paths import draw_fills, draw_lines

CENTER_SYMBOL: dict[str, Any] = {"marker": "X", "ls": "none", "mfc": style.INK, "mec": "white"}
EXISTING_SYMBOL: dict[str, Any] = {**CENTER_SYMBOL, "marker": "s"}
REJECTED_SYMBOL: dict[str, Any] = {"marker": "D", "ls": "none", "mfc": "white", "mec": style.TOWN, "mew": 0.7}

_MOST_EDGED_POINTS = 3_000
_EDGE_PT, _LEAST_EDGED_PT = 0.35, 3.0
_N_EXACT = 1_000
_SIZE_STEP_PT = 0.2  # This is about half a pixel at the usual resolution.


def draw_data(ax: Axes, content: MapContent) -> None:
    """Draw everything that the scene and its options ask for, but the centres."""
    options, colors = content.options, np.array(content.colors)
    has_territories = is_set(options.territories)
    if has_territories and not content.is_choropleth:
        areas = content.territories
        # Where the edges are mostly coast, a full line would turn fjords and islands into blots.
        edge_pt = 0.22 if len(areas.fills) > 3 * len(colors) + 30 else 0.45
        _draw_areas(ax, "territories", areas, colors, 0.22, style.MUTED, edge_pt)
    if len(content.shape_rows):
        areas, opacity = content.polygon_shapes[0], 0.45 if options.size_by_weight else 0.85
        edge_pt = float(np.clip(6 / np.sqrt(1 + len(areas.fills)), 0.03, 0.5))
        _draw_areas(ax, "shapes", areas, colors, opacity, "white", edge_pt)
        lines, rows = content.line_shapes()
        width_pt = style.marker_diameter_pt(1 + len(lines)) / 3.5
        cluster = content.scene.labels[rows].clip(-1)
        draw_lines(ax, "lines", lines, colors[cluster], lw=width_pt, zorder=style.Z_LINES)
    if has_territories and content.is_choropleth:
        borders = content.territories.edges
        draw_lines(ax, "territories edges", borders, style.TOWN, lw=0.6, zorder=style.Z_AREAS)
    if content.scene.network is not None:
        roads = content.network()
        width_pt = float(np.clip(3 * max(len(roads), 1) ** -0.22, 0.12, 0.7))
        draw_lines(ax, "network", roads, style.ROAD, lw=width_pt, zorder=style.Z_AREAS)
    if is_set(options.hulls):
        areas = content.hulls
        _draw_areas(ax, "hulls", areas, colors, 0.14, colors[areas.cluster], 0.8)
    if options.spokes:
        lines, cluster = content.spokes()
        width_pt = style.marker_diameter_pt(1 + len(lines)) / 10
        draw_lines(ax, "spokes", lines, colors[cluster], lw=width_pt, alpha=0.6, zorder=style.Z_LINES)
    draw_points(ax, content)


def _draw_areas(
    ax: Axes, name: str, areas: Areas, colors: np.ndarray, opacity: float, edge: ArrayLike, edge_pt: float
) -> None:
    draw_fills(ax, name, areas.fills, colors[areas.cluster], alpha=opacity, zorder=style.Z_AREAS)
    draw_lines(ax, f"{name} edges", areas.edges, edge, lw=edge_pt, zorder=style.Z_AREAS)


def draw_points(ax: Axes, content: MapContent, *, opacity: float = 1.0) -> None:
    """Draw a marker for each point, with noise underneath."""
    xy, scene = content.points, content.scene
    if not len(xy):
        return
    labels = scene.labels[content.point_rows].clip(-1)
    settings: dict[str, Any] = {
        "transform": ax.transData,
        "zorder": style.Z_POINTS,
        "in_layout": False,
        "gid": "points",
        "snap": False,
    }
    settings.update(rasterized=len(xy) > style.MOST_VECTOR_SYMBOLS, clip_on=not _shows_everything(content))
    if not content.options.size_by_weight or scene.weights is None:
        diameter_pt = style.marker_diameter_pt(len(xy)) * _symbol_scale(ax)
        # Where points crowd, as they soon do on a small panel, their white edges would wash them out.
        is_edged = len(xy) <= _MOST_EDGED_POINTS * min(_size_share(ax), 1) ** 2
        settings.update(alpha=opacity, mew=_EDGE_PT * is_edged)
        _stamp(ax, xy, labels, content.colors, (diameter_pt, 0.7 * diameter_pt), settings)
        return
    diameters_pt = content.diameters_pt(scene.weights[content.point_rows])
    settings["alpha"] = 0.85 * opacity
    # Large markers go under small ones. A scatter of exact sizes is slow, so on a dense map all but the
    # largest are rounded to steps, and drawn a size at a time.
    n_exact = len(xy) if len(xy) <= style.MOST_VECTOR_SYMBOLS else _N_EXACT
    by_size = np.argpartition(-diameters_pt, n_exact - 1)
    exact, rest = np.sort(by_size[:n_exact]), by_size[n_exact:]
    exact = exact[np.lexsort((-diameters_pt[exact], labels[exact] >= 0))]
    edges: dict[str, Any] = {
        "ec": "white",
        "lw": np.where(diameters_pt[exact] > _LEAST_EDGED_PT, _EDGE_PT, 0),
    }
    colors = to_rgba_array(content.colors)[labels[exact]]
    ax.scatter(xy[exact, 0], xy[exact, 1], diameters_pt[exact] ** 2, colors, **edges, **settings)
    steps = np.round(diameters_pt[rest] / _SIZE_STEP_PT).astype(np.int16)
    for step, members in sorted(pd.Series(steps).groupby(steps).indices.items(), reverse=True):
        size_pt, rows = step * _SIZE_STEP_PT, rest[members]
        edged = {**settings, "mew": _EDGE_PT if size_pt > _LEAST_EDGED_PT else 0.0}
        _stamp(ax, xy[rows], labels[rows], content.colors, (size_pt, size_pt), edged)


def _stamp(
    ax: Axes, xy: Floats, labels: Ints, colors: list[str], sizes_pt: tuple[float, float], settings: Any
) -> None:
    """Draw markers of one size for clusters and another for noise, which goes underneath.

    Each colour is one Line2D, whose marker matplotlib renders once and copies: far faster than a scatter.
    """
    of_cluster, palette = pd.factorize(np.array([colors[-1], *colors[:-1]]))
    for at, members in sorted(pd.Series(labels).groupby(of_cluster[labels + 1]).indices.items()):
        marker: dict[str, Any] = {"marker": "o", "ms": sizes_pt[not at], "mec": "white", "ls": "none"}
        x, y = xy[members].T
        ax.add_artist(Line2D(x, y, color=palette[at], **marker, **settings))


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
    shown &= scene.is_marked
    settings: dict[str, Any] = {"transform": ax.transData, "zorder": style.Z_CENTERS, "in_layout": False}
    settings["clip_on"] = not _shows_everything(content)
    if len(content.rejected):
        rejected_pt = style.rejected_size_pt(len(content.rejected))
        symbol = {**settings, **REJECTED_SYMBOL, "mew": rejected_pt / 7, "zorder": style.Z_CENTERS - 0.1}
        ax.plot(*content.rejected.T, ms=rejected_pt, gid="rejected", **symbol)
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
    for color in np.unique(colors):
        tinted = {**settings, "mfc": color, "mec": style.INK, "gid": "tinted centers"}
        ax.plot(*xy[is_tinted][colors == color].T, **tinted)
    draw_labels(ax, content, shown, size_pt)


def _shows_everything(content: MapContent) -> bool:
    """On a world map, symbols at the poles and at 180° lie on the frame, and must not be cut in half."""
    return not content.scene.planar and content.view.kind == "world"
