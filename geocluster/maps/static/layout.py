"""A figure of one map, or of a grid of maps in one view, that fills the size it is given."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.keywords import Drawing, figure_size
from geocluster.maps import style
from geocluster.maps.content import MapContent
from geocluster.maps.figures import offscreen_figure
from geocluster.maps.options import LEGEND_CORNERS
from geocluster.maps.scene import Scene
from geocluster.maps.series import split
from geocluster.maps.static import composition
from geocluster.maps.static.legend import Legend, legend_keys
from geocluster.maps.static.panel import Panel, size_pt
from geocluster.maps.static.symbols import draw_data
from geocluster.maps.text import annotate, text_size_pt, wrapped

MOST_PANELS = 60

_PAD_PT, _PANEL_GAP_PT = 3.0, 5.0
_GRID_WIDTH_PT, _LARGEST_PANEL_PT = 720.0, 330.0
_LEAST_LABELLED_PT = 180.0
_LEAST_MAP_PT = 30.0
_LEAST_MAP_SHARE = 0.6  # A list of clusters that would leave the map less of its width is left out.


class PanelGrid(NamedTuple):
    """Maps of one `aspect` in rows and columns, each under a heading of `heading_pt`."""

    n_rows: int
    n_columns: int
    aspect: float
    heading_pt: float = 0.0

    def panel_pt(self, width_pt: float) -> Floats:
        """The width and height of one map, in a grid of this width."""
        return (width_pt - (self.n_columns - 1) * _PANEL_GAP_PT) / self.n_columns / np.array([1, self.aspect])

    def size_pt(self, width_pt: float) -> Floats:
        """The width and height of the whole grid."""
        return np.array([width_pt, self.n_rows * (self.panel_pt(width_pt)[1] + self.heading_pt)])

    def width_within(self, room_pt: Floats) -> float:
        """The width of the largest grid that fits in this room."""
        panel_pt = (room_pt[1] / self.n_rows - self.heading_pt) * self.aspect
        return float(min(room_pt[0], self.n_columns * (panel_pt + _PANEL_GAP_PT) - _PANEL_GAP_PT))

    def bounds(self, position: int, width_pt: float) -> Floats:
        """The left, bottom, width and height of a map, as shares of the grid."""
        (row, column), panel_pt = divmod(position, self.n_columns), self.panel_pt(width_pt)
        corner_pt = (panel_pt + (_PANEL_GAP_PT, self.heading_pt)) * (column, self.n_rows - 1 - row)  # noqa: RUF005
        return np.ravel([corner_pt, panel_pt] / self.size_pt(width_pt))


def draw_map(scene: Scene, ax: Axes | None = None, **options: Unpack[Drawing]) -> Axes:
    """Draw the scene and return its axes. The options are those of `ClusterResult.plot`.

    With no `ax`, the map is on a new pyplot figure. Cartopy axes keep their projection, and their extent if
    one was set. Empty ordinary axes become cartopy's. `panels` are the `child_axes` of the axes returned.
    """
    content, ax = composition.prepare(scene, ax, options)
    if content.options.panels:
        return map_figure(content, make_figure=composition.pyplot_figure).axes[0]
    return composition.compose(content, ax or composition.new_axes(content, composition.pyplot_figure))


def map_figure(
    content: MapContent, size: Any = None, make_figure: Callable[..., Figure] = offscreen_figure
) -> Figure:
    """The map, or its `panels`, on a figure of the option `size`."""
    parts = split(content, MOST_PANELS) if content.options.panels else {}
    return lay_out([content], parts, size, make_figure)


def panel_figure(
    maps: Mapping[str, tuple[Scene, Mapping[str, Any]]], make_figure: Callable[..., Figure] = offscreen_figure
) -> Figure:
    """Several scenes, each with its options, side by side in one view. The first's serve the figure."""
    contents, sizes = [], []
    for scene, options in maps.values():
        sizes.append(options.get("size"))
        contents.append(composition.prepare(scene, None, _drawing(options))[0])
    for keyword in ("panels", "color_by", "size_by"):
        if (variable := getattr(contents[0].options, keyword)) and (
            keyword == "panels" or variable.of_clusters
        ):
            raise InputError(f"Maps of several results can't share {option(keyword)} {variable.title!r}.")
    first = replace(contents[0], extra_places=np.vstack([content.places for content in contents]))
    for content in contents:
        vars(content).update(
            {name: getattr(first, name) for name in ("places", "view")[: 2 - first.scene.planar]}
        )
    parts = {title: lambda content=content: content for title, content in zip(maps, contents, strict=True)}
    return lay_out(contents, parts, sizes[0], make_figure)


def _drawing(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in ("size", "dpi")}


def lay_out(
    contents: list[MapContent],
    parts: Mapping[str, Callable[[], MapContent]],
    size: Any,
    make_figure: Callable[..., Figure],
    like: Figure | None = None,
) -> Figure:
    """Draw the titled `parts`, or with none the first of the `contents`, under the legend of them all.

    A single part has no heading. A figure that is `like` another has its size and its frame.
    """
    content, figure = contents[0], make_figure(layout="none", facecolor="white")
    room_pt = 72 * np.array([*([] if size is None else figure_size(size)), np.inf, np.inf][:2])
    grid = _choose_grid(max(len(parts), 1), content.aspect, room_pt)
    width_pt = _usual_width_pt(grid) if size is None else grid.width_within(room_pt - 30)
    for each in contents:
        each.width_pt = min(room_pt[0], _GRID_WIDTH_PT)
        each.symbol_scale = float(np.clip(np.sqrt(grid.panel_pt(width_pt).max() / 432), 0.5, 1))
    headings = [wrapped(title, content.text_pt, grid.panel_pt(width_pt)[0]) for title in parts]
    if len(parts) > 1 or not content.options.panels:
        heights_pt = [text_size_pt(text, content.text_pt)[1] + content.text_pt for text in headings]
        grid = grid._replace(heading_pt=max(heights_pt, default=0))
    legend, width_pt = _choose_legend(contents, grid, room_pt, width_pt)

    drawn = [part() for part in parts.values()] or [content]
    projection = None if content.scene.planar else content.view.projection
    figure.set_size_inches(*grid.size_pt(width_pt) / 72)
    ax = figure.add_axes((0, 0, 1, 1), projection=None if grid.heading_pt else projection)
    if grid.heading_pt:
        ax.set_axis_off()
        panels = [
            _draw_panel(
                ax.inset_axes(tuple(grid.bounds(at, width_pt)), projection=projection),
                each,
                heading,
                at,
                grid,
            )
            for at, (each, heading) in enumerate(zip(drawn, headings, strict=True))
        ]
    else:
        panels = [Panel(ax, drawn[0], draw_data), *composition.draw_insets(ax, drawn[0], draw_data)]
    aspect = float(np.divide(*grid.size_pt(width_pt)))
    # The captions may be wider than a map that is held in by the figure's height.
    beside_pt = composition.overhang_pt(ax)[::2].sum() + legend.room_pt[0] + 2 * _PAD_PT
    across_pt = max(width_pt, 200) if size is None else room_pt[0] - beside_pt
    legend = replace(legend, map_pt=np.array([across_pt, width_pt / aspect])) if legend.is_wide else legend
    composition.draw_captions(ax, content, panels[0].credit, legend, across_pt)
    if like is None:
        _fit(figure, ax, aspect, room_pt)
    else:
        figure.set_size_inches(*like.get_size_inches())
        ax.set_position(like.axes[0].get_position(original=True))
    for panel in panels:
        panel.draw_centers()
    return figure


def _choose_grid(n_maps: int, aspect: float, room_pt: Floats) -> PanelGrid:
    """The grid whose shape is nearest to the figure's, or suits its width, with few cells to spare."""
    wanted = room_pt[0] / room_pt[1] if np.isfinite(room_pt[1]) else np.clip(room_pt[0] / 360, 0.7, 1.7)

    def misfit(grid: PanelGrid) -> float:
        spare = 1 - n_maps / (grid.n_rows * grid.n_columns)
        return abs(np.log(grid.n_columns * aspect / grid.n_rows / wanted)) + 5 * spare

    return min((PanelGrid(-(-n_maps // n), n, aspect) for n in range(1, n_maps + 1)), key=misfit)


def _usual_width_pt(grid: PanelGrid) -> float:
    if grid.n_rows * grid.n_columns == 1:
        return float(composition.usual_map_pt(grid.aspect)[0])
    return min(_GRID_WIDTH_PT, grid.n_columns * _LARGEST_PANEL_PT * min(grid.aspect, 1.1))


def _choose_legend(
    contents: list[MapContent], grid: PanelGrid, room_pt: Floats, width_pt: float
) -> tuple[Legend, float]:
    """The legend that leaves the maps largest, and about how wide their grid then is."""
    content, options, is_free = contents[0], contents[0].options, np.isinf(room_pt[0])
    if grid.heading_pt and options.legend in LEGEND_CORNERS:
        raise InputError(f"With panels, {option('legend')} must be right, left, below or above.")
    place = composition.legend_place(content, is_narrow=bool(grid.heading_pt) or not is_free)
    places = [place, "right"] if options.legend is True and np.isfinite(room_pt[1]) else [place]
    inset_pt = 0 if grid.heading_pt else composition.inset_room_pt(content, grid.size_pt(width_pt))
    lines = 3.5 + 2.2 * bool(options.title) + 1.5 * bool(options.subtitle) + bool(options.credit)
    bare_pt = room_pt - (4 * content.text_pt + 0.75 * inset_pt, lines * content.text_pt)
    for listed in (True, False):
        keys = legend_keys(contents, listed=listed)
        map_pt = grid.size_pt(width_pt)
        wide_pt = map_pt if is_free else np.array([bare_pt[0], map_pt[1]])
        legends = [Legend(keys, each, content.text_pt, wide_pt) for each in places]
        widths_pt = [width_pt if is_free else grid.width_within(bare_pt - each.room_pt) for each in legends]
        if max(widths_pt) >= _LEAST_MAP_SHARE * min(width_pt, grid.width_within(bare_pt)):
            break
    if grid.panel_pt(max(widths_pt))[0] < _LEAST_MAP_PT:
        raise _too_small()
    return legends[int(np.argmax(widths_pt))], max(widths_pt)


def _too_small() -> InputError:
    return InputError(f"The figure has no room for a map beside its text. Give a larger {option('size')}.")


def _draw_panel(ax: Any, content: MapContent, heading: str, position: int, grid: PanelGrid) -> Panel:
    """One map of a grid. That at the lower left has the scales for all."""
    if content.options.labels is None and size_pt(ax).max() < _LEAST_LABELLED_PT:
        content.options = replace(content.options, labels=False)  # The names would bury so small a map.
    settings: dict[str, Any] = {
        "transform": ax.transAxes,
        "va": "bottom",
        "color": style.INK,
        "gid": "heading",
    }
    annotate(ax, heading, (0.5, 1), (0, 2), content.text_pt, **settings)
    return Panel(ax, content, draw_data, has_scales=position == (grid.n_rows - 1) * grid.n_columns)


def _fit(figure: Figure, ax: Axes, aspect: float, room_pt: Floats) -> None:
    """Make the map as large as its captions allow, and give the figure any side that is left open."""
    width_pt = size_pt(ax)[0]
    for _ in range(8):  # A caption that is wider than the map overhangs it by more as the map shrinks.
        before_pt, after_pt = np.reshape(composition.overhang_pt(ax), (2, 2)) + _PAD_PT
        last_pt, most_pt = width_pt, ((room_pt - before_pt - after_pt) * (1, aspect)).min()
        if (width_pt := most_pt if np.isfinite(most_pt) else width_pt) < _LEAST_MAP_PT:
            raise _too_small()
        map_pt = np.array([width_pt, width_pt / aspect])
        used_pt = before_pt + map_pt + after_pt
        figure_pt = np.where(np.isfinite(room_pt), room_pt, used_pt)
        figure.set_size_inches(*figure_pt / 72)
        ax.set_position(tuple(np.ravel([before_pt + (figure_pt - used_pt) / 2, map_pt] / figure_pt)))
        if abs(width_pt - last_pt) < 0.5:
            break
