"""The data on a static map: areas, lines, points, and labelled centres."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from geocluster.arrays import Floats, Ints
from geocluster.maps import style
from geocluster.maps.options import is_set
from geocluster.maps.sheet import Areas, Sheet
from geocluster.maps.static.paths import draw_paths
from geocluster.maps.static.surround import annotate

CENTER_SYMBOL: dict[str, Any] = {"marker": "X", "ls": "none", "mfc": style.INK, "mec": "white"}

_MOST_LABELLED_CENTERS = 300
_MOST_EDGED_POINTS = 3_000
# A label may stand on these sides of its point, in the order that cartographers prefer.
_LABEL_SIDES = np.array([(1, 0.6), (-1, 0.6), (1, -0.6), (-1, -0.6), (0, 1), (0, -1)])


def draw_data(ax: Axes, sheet: Sheet) -> None:
    """Draw everything that the scene and its options ask for, but the centres."""
    options, colors = sheet.options, sheet.colors
    if is_set(options.territories):
        areas = sheet.territories
        # Where the edges are mostly coast, a full line would turn fjords and islands into blots.
        edge_pt = 0.22 if len(areas.fills) > 3 * len(colors) + 30 else 0.45
        _draw_areas(ax, areas, colors, "territories", 0.22, style.MUTED, edge_pt)
    if len(sheet.shape_rows):
        polygons = sheet.polygon_shapes[0]
        edge_pt = float(np.clip(6 / np.sqrt(1 + len(polygons.fills)), 0.03, 0.5))
        _draw_areas(
            ax, polygons, colors, "shapes", 0.45 if options.size_by_weight else 0.85, "white", edge_pt
        )
        lines, rows = sheet.line_shapes()
        width_pt = style.marker_diameter_pt(1 + len(lines)) / 3.5
        cluster = sheet.scene.labels[rows].clip(-1)
        draw_paths(
            ax, lines, colors, cluster, filled=False, linewidths=width_pt, zorder=style.Z_LINES, gid="lines"
        )
    if is_set(options.hulls):
        _draw_areas(ax, sheet.hulls, colors, "hulls", 0.14, None, 0.8)
    if options.spokes:
        lines, cluster = sheet.spokes()
        width_pt = style.marker_diameter_pt(1 + len(lines)) / 10
        settings = {"linewidths": width_pt, "alpha": 0.6, "zorder": style.Z_LINES, "gid": "spokes"}
        draw_paths(ax, lines, colors, cluster, filled=False, **settings)
    draw_points(ax, sheet)


def _draw_areas(
    ax: Axes, areas: Areas, colors: list[str], name: str, opacity: float, edge: str | None, edge_pt: float
) -> None:
    draw_paths(
        ax, areas.fills, colors, areas.cluster, filled=True, alpha=opacity, zorder=style.Z_AREAS, gid=name
    )
    settings: dict[str, Any] = {
        "filled": False,
        "linewidths": edge_pt,
        "zorder": style.Z_AREAS,
        "gid": f"{name} edges",
    }
    draw_paths(ax, areas.edges, [edge] if edge else colors, None if edge else areas.cluster, **settings)


def draw_points(ax: Axes, sheet: Sheet, *, opacity: float = 1.0) -> None:
    """Draw a marker for each point, with noise underneath."""
    xy, scene = sheet.points, sheet.scene
    if not len(xy):
        return
    labels = scene.labels[sheet.point_rows].clip(-1)
    settings: dict[str, Any] = {
        "transform": ax.transData,
        "zorder": style.Z_POINTS,
        "in_layout": False,
        "gid": "points",
        "snap": False,
    }
    settings.update(rasterized=len(xy) > style.MOST_VECTOR_SYMBOLS, clip_on=not _shows_everything(sheet))
    edge_pt = 0.35 if len(xy) <= _MOST_EDGED_POINTS else 0.0
    if sheet.options.size_by_weight and scene.weights is not None:
        diameters_pt = sheet.diameters_pt(scene.weights[sheet.point_rows])
        order = np.lexsort((-diameters_pt, labels >= 0))
        settings.update(
            edgecolors="white", linewidths=np.where(diameters_pt[order] > 3, 0.35, 0), alpha=0.85 * opacity
        )
        ax.scatter(
            xy[order, 0],
            xy[order, 1],
            s=diameters_pt[order] ** 2,
            c=to_rgba_array(sheet.colors)[labels[order]],
            **settings,
        )
        return
    # A line of markers in one colour is stamped from one image, several times faster than a scatter.
    diameter_pt = style.marker_diameter_pt(len(xy)) * _symbol_scale(ax)
    for color in dict.fromkeys([style.NOISE, *sheet.colors]):
        members = np.equal(sheet.colors, color)[labels]
        size_pt = diameter_pt * (0.7 if color == style.NOISE else 1)
        if members.any():
            ax.plot(
                *xy[members].T,
                "o",
                color=color,
                ms=size_pt,
                mec="white",
                mew=edge_pt,
                alpha=opacity,
                **settings,
            )


def _symbol_scale(ax: Axes) -> float:
    """The factor by which symbols shrink on a small panel."""
    return float(np.clip(np.sqrt(max(ax.bbox.size) / ax.figure.dpi / 6), 0.7, 1))


def draw_centers(ax: Axes, sheet: Sheet) -> None:
    """Mark each centre with a cross, and label those that have room. Call it once the layout is settled."""
    scene = sheet.scene
    shown = np.full(len(sheet.centers), True) if scene.planar else sheet.view.holds(sheet.centers)
    xy, clusters = sheet.centers[shown], scene.centered[shown]
    size_pt = style.center_size_pt(len(xy)) * _symbol_scale(ax)
    settings: dict[str, Any] = {
        "transform": ax.transData,
        "zorder": style.Z_CENTERS,
        "in_layout": False,
        "gid": "centers",
    }
    settings.update(CENTER_SYMBOL, ms=size_pt, mew=size_pt / 12, clip_on=not _shows_everything(sheet))
    ax.plot(*xy.T, **settings)
    # A cross that hides its whole cluster takes the cluster's colour.
    covering = np.flatnonzero(_reach_pt(ax, sheet)[clusters] < size_pt / 2)
    colors = np.array(sheet.colors)[clusters[covering]]
    for color in np.unique(colors):
        tinted = {**settings, "mfc": color, "mec": style.INK, "gid": "tinted centers"}
        ax.plot(*xy[covering[colors == color]].T, **tinted)
    if 0 < len(xy) <= _MOST_LABELLED_CENTERS:
        _label_centers(ax, sheet, xy, clusters, size_pt)


def _shows_everything(sheet: Sheet) -> bool:
    """On a world map, symbols at the poles and at 180° lie on the frame, and must not be cut in half."""
    return not sheet.scene.planar and sheet.view.kind == "world"


def _reach_pt(ax: Axes, sheet: Sheet) -> Floats:
    """How far each cluster's markers lie from its centre; infinite if it has none."""
    scene = sheet.scene
    sample = slice(None, None, 1 + len(sheet.points) // 50_000)
    labels = scene.labels[sheet.point_rows[sample]].clip(-1)
    centers = np.full((len(scene.centers) + 1, 2), np.nan)
    centers[scene.centered] = ax.transData.transform(sheet.centers)
    reach = np.full(len(centers), -1.0)
    np.fmax.at(reach, labels, np.hypot(*(ax.transData.transform(sheet.points[sample]) - centers[labels]).T))
    return np.where(reach < 0, np.inf, reach * 72 / ax.figure.dpi)


def _label_centers(ax: Axes, sheet: Sheet, xy: Floats, clusters: Ints, cross_pt: float) -> None:
    """Give each label, in cluster order, its best side that is clear of crosses, labels and the frame."""
    size_pt = float(np.clip(cross_pt * 1.05, 5.5, 9.0))
    to_points = 72 / ax.figure.dpi
    at = ax.transData.transform(xy) * to_points
    middles, halves = at, np.full_like(at, 0.38 * cross_pt)
    clearance_pt = 0.0 if len(xy) < 60 else 5.0  # Where many clusters crowd, labels would bury the points.
    low, high = ax.bbox.get_points() * to_points
    for index, cluster in enumerate(clusters):
        name = sheet.scene.name(cluster)
        half = np.array([sum(0.35 if letter.isascii() else 0.5 for letter in name), 0.45]) * size_pt
        reach = half + 0.45 * cross_pt
        trials = at[index] + _LABEL_SIDES * reach
        clashes = (np.abs(trials[:, np.newaxis] - middles) < half + halves + clearance_pt).all(axis=2)
        free = ~np.delete(clashes, index, axis=1).any(axis=1)
        free &= ((trials - half > low) & (trials + half < high)).all(axis=1)
        if free.any():
            middles, halves = np.vstack([middles, trials[free.argmax()]]), np.vstack([halves, half])
            settings = {"color": style.INK, "weight": "bold", "zorder": style.Z_LABELS, "in_layout": False}
            settings.update(path_effects=style.halo(size_pt / 3.2), gid="center label")
            annotate(ax, name, xy[index], middles[-1] - at[index], size_pt, **settings)
