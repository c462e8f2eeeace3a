"""The elements of a static map besides its data: frame, basemap, graticule, titles, credit and scale bar."""

from itertools import product
from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from geocluster.arrays import Floats
from geocluster.maps import style
from geocluster.maps.basemap import choose_basemap
from geocluster.maps.content import MapContent
from geocluster.maps.graticule import graticule
from geocluster.maps.labels import readable_length
from geocluster.maps.options import LEGEND_CORNERS, is_set
from geocluster.maps.static.paths import draw_fills, draw_lines
from geocluster.maps.text import annotate, set_title, text_size_pt, wrapped
from geocluster.maps.tiles import read_tiles, tile_image
from geocluster.maps.view import View

_POINTS_PER_GRID_LINE = 80
_CREDIT_PT = 6.0
_AZIMUTHAL = "Lambert azimuthal equal-area projection"
_PROJECTION_NAMES = {"world": "Equal Earth projection", "local": _AZIMUTHAL, "polar": _AZIMUTHAL}


def draw_frame(ax: Any, view: View) -> None:
    """Set the extent in projected units: cartopy's `set_extent` fails at the poles and across 180°."""
    west, south, east, north = view.outline.bounds
    ax.set_xlim(west, east)
    ax.set_ylim(south, north)
    if view.kind == "polar":
        ax.set_boundary(Path(shapely.get_coordinates(view.outline), closed=True), transform=ax.transData)
    ax.spines["geo"].set(edgecolor=style.MUTED, linewidth=0.6)


def draw_basemap(ax: Any, content: MapContent) -> str:
    """Draw what lies under the data, and return whom to credit for it."""
    basemap, view = choose_basemap(content, max(ax.bbox.size) * 72 / ax.figure.dpi), content.view
    ax.set_facecolor(basemap.color)
    if is_set(content.options.tiles):
        tiles = read_tiles(content.options.tiles)
        west, south, east, north = view.outline.bounds
        # Cartopy's own imshow would warp the image a second time.
        Axes.imshow(ax, tile_image(tiles, view), extent=(west, east, south, north), origin="lower", zorder=0)
    # A world map's layers already end at its oval, and clipping to that is slow. With tiles, they are
    # clipped all the same, because they aren't drawn anew if the user narrows the extent.
    is_clipped = view.kind != "world" or is_set(content.options.tiles)
    for layer in basemap.layers:
        settings: dict[str, Any] = {"zorder": style.Z_BASEMAP, "clip_on": is_clipped}
        if layer.dimension:
            draw = draw_fills if layer.dimension == 2 else draw_lines
            draw(ax, layer.name, layer.geometries, layer.color, lw=layer.width_pt, **settings)
        else:
            xy = shapely.get_coordinates(layer.geometries)
            settings.update(gid=layer.name, transform=ax.transData)
            ax.plot(*xy.T, "s", ms=layer.width_pt, mew=0, color=layer.color, **settings)
    return basemap.credit


def draw_graticule(ax: Axes, content: MapContent, width_pt: float, *, is_labelled: bool) -> None:
    """Draw meridians and parallels, and label those that have room, on a map about `width_pt` wide."""
    view = content.view
    points_per_unit = width_pt / view.extent[0]
    lines, labels = graticule(view, view.extent.max() * points_per_unit / _POINTS_PER_GRID_LINE)
    draw_lines(ax, "graticule", lines, style.GRID, lw=0.35, alpha=0.4, zorder=style.Z_GRID)
    size_pt = content.font_pt(style.SMALL_PT if width_pt > 200 else _CREDIT_PT)
    taken: list[tuple[Floats, Floats]] = []
    for label in labels if is_labelled else ():
        half = np.array([0.31 * len(label.text), 0.5]) * size_pt
        offset = label.outward * (3 + half) / (np.abs(label.outward).max() or 1) ** 0.5
        middle = label.xy * points_per_unit + offset
        if any((np.abs(middle - other) < half + other_half + 1).all() for other, other_half in taken):
            continue
        taken.append((middle, half))
        annotate(ax, label.text, label.xy, offset, size_pt, gid="graticule label", zorder=style.Z_LINES)


def draw_titles(ax: Axes, content: MapContent, width_pt: float, above_pt: float = 0) -> None:
    """Put the title and the subtitle at least `above_pt` over the map, in lines no wider than `width_pt`."""
    pad_pt = max(content.title_pad_pt, above_pt + 7)
    if content.options.subtitle:
        text = wrapped(content.options.subtitle, content.text_pt, width_pt)
        settings: dict[str, Any] = {"transform": ax.transAxes, "va": "bottom", "gid": "subtitle"}
        annotate(ax, text, (0.5, 1), (0, pad_pt - 3), content.text_pt, **settings)
        pad_pt += text_size_pt(text, content.text_pt)[1] + 4
    set_title(ax, content.options.title, content.font_pt(style.TITLE_PT), pad_pt, width_pt)


def draw_credit(ax: Axes, content: MapContent, basemap: str, width_pt: float) -> float:
    """Name the sources and, if there is room, the projection. Return how far below the frame that reaches."""
    projection = "" if content.scene.planar else _PROJECTION_NAMES.get(content.view.kind)
    sources = " · ".join(filter(None, [projection if width_pt > 230 else "", *content.credits(basemap)]))
    size_pt, drop_pt = content.font_pt(_CREDIT_PT), content.font_pt(20 if content.is_round else 17)
    text = wrapped("\n".join(map(str, filter(None, [content.options.credit, sources]))), size_pt, width_pt)
    settings: dict[str, Any] = {"transform": ax.transAxes, "ha": "right", "va": "top", "gid": "credit"}
    annotate(ax, text, (1, 0), (0, -drop_pt), size_pt, **settings)
    return drop_pt + text_size_pt(text, size_pt)[1] * bool(text)


def draw_scale_bar(ax: Axes, content: MapContent) -> None:
    """Draw a scale bar in the corner with the least data, unless no one scale is true."""
    view = content.view
    metres_per_unit = view.true_scale(content.scene.geod)
    if metres_per_unit is None or not (view.is_rectangle or view.kind == "polar"):
        return
    longest_m = view.extent[0] * metres_per_unit * (0.22 if view.is_rectangle else 0.17)
    decade = 10 ** np.floor(np.log10(longest_m))
    length_m = max(step * decade for step in (1, 2, 5) if step * decade <= longest_m)
    length = length_m / metres_per_unit
    inset = 0.03 * view.extent.max()
    west, south, east, north = view.outline.bounds
    x, y = west, south - inset / 2  # A round map leaves this corner empty.
    if view.is_rectangle:
        corners = [*product((west + inset, east - inset - length), (south + inset, north - 2 * inset))]
        if content.options.legend in LEGEND_CORNERS:
            del corners[
                ("lower left", "upper left", "lower right", "upper right").index(content.options.legend)
            ]
        borders = shapely.get_coordinates(content.polygon_shapes[0].edges)
        data = np.vstack([content.sample[0], content.rejected, content.centers, borders])
        data = data if content.options.panels else np.vstack([data, content.points])
        middle, half = np.array([length, inset]) / 2, ((length + inset) / 2, inset)
        x, y = min(corners, key=lambda at: ((np.abs(data - at - middle) < half).all(axis=1).sum(), at[1]))
    settings: dict[str, Any] = {"color": style.INK, "zorder": style.Z_LABELS}
    ends = [x, x, x + length, x + length], [y + inset / 4, y, y, y + inset / 4]
    line = ax.plot(*ends, lw=0.9, transform=ax.transData, clip_on=False, gid="scale bar", **settings)[0]
    line.set_path_effects([withStroke(linewidth=2.2, foreground="white", joinstyle="round")])
    # The text starts at the bar's outer end. Centred, it could stick out of a small map's frame.
    side, end, shift_pt = ("left", x, 3) if x < (west + east) / 2 else ("right", x + length, -3)
    settings.update(ha=side, va="bottom", gid="scale")
    annotate(
        ax,
        readable_length(length_m),
        (end, y),
        (shift_pt, 3),
        content.font_pt(style.SMALL_PT),
        2.2,
        **settings,
    )
