"""What surrounds the data on a static map: frame, background, graticule, scale bar and credit."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.path import Path
from pyproj import Geod

from geocluster.arrays import Floats
from geocluster.maps import style
from geocluster.maps.background import choose_background
from geocluster.maps.content import Content
from geocluster.maps.graticule import graticule
from geocluster.maps.options import is_set
from geocluster.maps.painting import paint
from geocluster.maps.tiles import read_tiles, tile_image
from geocluster.maps.view import View
from geocluster.sphere.curves import geod_inverse
from geocluster.sphere.parts import single_parts

_WORST_SCALE_ERROR = 0.05
_POINTS_PER_GRID_LINE = 80


def frame(ax: Any, view: View) -> None:
    """Set the extent in projected units: cartopy's `set_extent` fails at the poles and across 180°."""
    west, south, east, north = view.outline.bounds
    ax.set_xlim(west, east)
    ax.set_ylim(south, north)
    if view.kind == "polar":
        ax.set_boundary(Path(shapely.get_coordinates(view.outline), closed=True), transform=ax.transData)
    ax.spines["geo"].set(edgecolor=style.MUTED, linewidth=0.6)


def draw_background(ax: Any, content: Content) -> str:
    """Draw what lies under the data, and return whom to credit for it."""
    background, view = choose_background(content), content.view
    ax.set_facecolor(background.color)
    credit = background.credit
    if is_set(content.options.tiles):
        tiles = read_tiles(content.options.tiles)
        west, south, east, north = view.outline.bounds
        # Axes.imshow, since cartopy's own would warp the image a second time.
        Axes.imshow(ax, tile_image(tiles, view), extent=(west, east, south, north), origin="lower", zorder=0)
        credit = tiles.credit
    for stroke in background.strokes:
        look: dict[str, Any] = {"zorder": style.Z_BASEMAP, "gid": stroke.name}
        if stroke.dimension:
            paint(
                ax,
                stroke.geometries,
                [stroke.color],
                filled=stroke.dimension == 2,
                linewidths=stroke.width_pt,
                **look,
            )
        else:
            xy = shapely.get_coordinates(single_parts(stroke.geometries, 0)[0])
            ax.plot(*xy.T, "s", ms=stroke.width_pt, mew=0, color=stroke.color, transform=ax.transData, **look)
    return credit


def draw_graticule(ax: Axes, view: View, width_pt: float) -> None:
    """Draw meridians and parallels, and label those that have room, on a map about `width_pt` wide."""
    points_per_unit = width_pt / view.extent[0]
    lines, labels = graticule(view, view.extent.max() * points_per_unit / _POINTS_PER_GRID_LINE)
    paint(
        ax,
        lines,
        [style.GRID],
        filled=False,
        linewidths=0.35,
        alpha=0.4,
        zorder=style.Z_GRID,
        gid="graticule",
    )
    size_pt = style.SMALL_PT if width_pt > 250 else 6.0
    taken: list[tuple[Floats, Floats]] = []
    for label in labels:
        half = np.array([0.31 * len(label.text), 0.5]) * size_pt
        offset = label.outward * (3 + half) / (np.abs(label.outward).max() or 1) ** 0.5
        middle = label.xy * points_per_unit + offset
        if any((np.abs(middle - other) < half + other_half + 1).all() for other, other_half in taken):
            continue
        taken.append((middle, half))
        note(ax, label.text, label.xy, offset, size_pt, gid="graticule label", zorder=style.Z_LINES)


def note(ax: Axes, text: str, xy: Any, offset_pt: Any, size_pt: float, **look: Any) -> Any:
    """Write text, centred unless `look` says otherwise, at an offset from a place."""
    look = {"ha": "center", "va": "center", "color": style.MUTED, "xycoords": ax.transData, **look}
    look.update(fontsize=size_pt, textcoords="offset points", annotation_clip=False)
    return style.as_typed(ax.annotate(text, tuple(xy), xytext=tuple(offset_pt), **look))


def draw_credit(ax: Axes, view: View, credit: str, width_pt: float) -> None:
    """Name the basemap's source and, if there is room, the projection, under the right-hand corner."""
    names = {"world": "Equal Earth projection", "custom": ""}
    words = [names.get(view.kind, "Lambert azimuthal equal-area projection"), credit and f"Basemap: {credit}"]
    drop_pt = {"polar": 20}.get(view.kind, 17)
    text = " · ".join(filter(None, words if width_pt > 230 else words[1:]))
    note(ax, text, (1, 0), (0, -drop_pt), 6.0, xycoords=ax.transAxes, ha="right", va="top", gid="credit")


def true_scale(view: View, geod: Geod) -> float | None:
    """Metres on the ground per projected unit, if that is nearly the same all over and in all directions."""
    xy = view.grid(12)
    step = view.extent.max() / 1_000
    here = view.to_lonlat(xy)
    ways = step * np.exp(1j * np.radians([0, 45, 90, 135]))
    scales = np.array(
        [geod_inverse(geod, here, view.to_lonlat(xy + np.array([way.real, way.imag])))[2] for way in ways]
    )
    typical = np.median(scales)
    return float(typical / step) if np.abs(scales / typical - 1).max() <= _WORST_SCALE_ERROR else None


def draw_scale_bar(ax: Axes, content: Content) -> None:
    """Draw a scale bar in the corner with the least data, unless no one scale is true."""
    view = content.view
    metres_per_unit = true_scale(view, content.scene.geod)
    if metres_per_unit is None or not (view.is_rectangle or view.kind == "polar"):
        return
    longest_m = view.extent[0] * metres_per_unit * (0.22 if view.is_rectangle else 0.17)
    decade = 10 ** np.floor(np.log10(longest_m))
    length_m = max(step * decade for step in (1, 2, 5) if step * decade <= longest_m)
    length = length_m / metres_per_unit
    inset = 0.03 * view.extent.max()
    west, south, east, north = view.outline.bounds
    x, y = west, south - inset / 2
    if view.is_rectangle:
        corners = [
            (x, y) for y in (south + inset, north - 2 * inset) for x in (west + inset, east - inset - length)
        ]
        data = np.vstack(
            [content.points, content.centers, shapely.get_coordinates(content.polygon_shapes[0].edges)]
        )
        covered = [
            (
                (np.abs(data[:, 0] - x - length / 2) < (length + inset) / 2)
                & (np.abs(data[:, 1] - y - inset / 2) < inset)
            ).sum()
            for x, y in corners
        ]
        x, y = corners[int(np.argmin(covered))]
    look: dict[str, Any] = {"color": style.INK, "zorder": style.Z_LABELS, "path_effects": style.halo(2.2)}
    ends_x, ends_y = [x, x, x + length, x + length], [y + inset / 4, y, y, y + inset / 4]
    ax.plot(ends_x, ends_y, lw=0.9, transform=ax.transData, clip_on=False, gid="scale bar", **look)
    text = f"{length_m / 1000:,g} km" if length_m >= 1000 else f"{length_m:g} m"
    note(ax, text, (x + length / 2, y), (0, 3), style.SMALL_PT, va="bottom", gid="scale", **look)
