"""Put one map together on its axes, with its titles, credit, legend and insets."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from cartopy.crs import Projection
from cartopy.mpl.geoaxes import GeoAxes
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.maps.content import MapContent
from geocluster.maps.options import read_options
from geocluster.maps.scene import Scene
from geocluster.maps.static import elements, symbols
from geocluster.maps.static.legend import Legend, legend_keys
from geocluster.maps.static.looks import grey_out
from geocluster.maps.static.panel import Panel, finish, size_pt
from geocluster.maps.style import MOST_LISTED_CLUSTERS

Size = tuple[float, float]

_LARGEST_MAP_IN = (9.0, 6.0)
_WIDE_ASPECT = 1.5
_LEAST_INSET_PT = 50
_MOST_LEGEND_SHARES = (0.33, 0.33)  # The legend may take this much of its panel's width and height.


def pyplot_figure(**settings: Any) -> Figure:
    """A figure that shows in a notebook, or on `plt.show()`."""
    from matplotlib import pyplot

    return pyplot.figure(**settings)


def prepare(
    scene: Scene, ax: Any, options: Mapping[str, Any], extra_places: Floats | None = None
) -> tuple[MapContent, Any]:
    """The content to draw, and the user's axes (if any) made fit for it."""
    is_geo = isinstance(ax, GeoAxes)
    if is_geo:
        if scene.planar:
            raise InputError("This data is planar, so it needs ordinary axes, not cartopy's.")
        if options.get("projection") is not None:
            raise InputError(
                f"These axes already have a projection. Leave out {option('projection')}, or ax=."
            )
        options = {**options, "projection": ax.projection}
    framed_axes = ax if is_geo and not ax.get_autoscale_on() and options.get("extent") is None else None
    content = MapContent(scene, read_options(scene, options), framed_axes, extra_places)
    if ax is not None and content.options.panels:
        raise InputError(f"{option('panels')} needs a figure of its own. Leave out ax=.")
    if ax is None or is_geo or scene.planar:
        return content, ax
    if ax.has_data():
        raise InputError(
            "These axes hold a drawing but have no projection. Make them with projection=, from cartopy."
        )
    _give_projection(ax, content.view.projection)
    return content, ax


def _give_projection(ax: Any, projection: Projection) -> None:
    """Turn empty axes into cartopy's in place, so that the user's own reference to them stays good."""
    figure, place, title = ax.figure, ax.get_subplotspec() or ax.get_position(), ax.get_title()
    ax.remove()
    vars(ax).clear()
    ax.__class__ = GeoAxes
    GeoAxes.__init__(ax, figure, place, projection=projection)
    figure.add_axes(ax)
    ax.set_title(title)


def new_axes(content: MapContent, make_figure: Callable[..., Figure], size: Size | None = None) -> Axes:
    """Axes on a new figure of `size` inches, or of a size that suits the map and its legend."""
    if size is None:
        map_pt, options = usual_map_pt(content.aspect), content.options
        text_pt = 24 * bool(options.title) + 14 * bool(options.subtitle) + 8 * bool(options.credit)
        margins_pt = np.array([50 + inset_room_pt(content, map_pt), 42 + text_pt])
        legend = Legend(legend_keys([content]), legend_place(content), content.text_pt, map_pt)
        size = tuple((map_pt + margins_pt + legend.room_pt) / 72)
    figure = make_figure(figsize=size, layout="compressed", facecolor="white")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.1)  # type: ignore[union-attr, call-arg]
    return add_axes(figure, content, 111)


def usual_map_pt(aspect: float) -> Floats:
    """The width and height of a map whose size isn't given."""
    return 72 * min(_LARGEST_MAP_IN[0], _LARGEST_MAP_IN[1] * aspect) / np.array([1, aspect])


def add_axes(figure: Figure, content: MapContent, place: Any) -> Axes:
    """Axes in the content's projection, at a place in the figure's grid."""
    return figure.add_subplot(place, projection=None if content.scene.planar else content.view.projection)


def compose(
    content: MapContent, ax: Any, overlay: Callable[[Axes, MapContent], None] = symbols.draw_data
) -> Axes:
    """Draw a whole map on prepared axes."""
    content.width_pt = _cell_pt(ax)[0]
    panels = [Panel(ax, content, overlay)]
    panels += [] if _has_neighbour(ax) else draw_insets(ax, content, overlay)
    legend, map_pt = _legend(content, ax), size_pt(ax)
    # The titles are centred on the map, so they can't use the room of a legend or an inset beside it.
    beside_pt = legend.room_pt[0] + inset_room_pt(content, map_pt)
    draw_captions(
        ax, content, panels[0].credit, legend, min(content.width_pt - beside_pt - 30, 1.5 * map_pt[0])
    )
    finish(panels)
    return ax


def draw_insets(ax: Any, content: MapContent, overlay: Callable[[Axes, MapContent], None]) -> list[Panel]:
    """Draw the polar views that a world map needs beside it, if they would be large enough to read."""
    panels = []
    for index, inset in enumerate(content.insets if inset_room_pt(content, size_pt(ax)) else ()):
        bottom = 0.3 if len(content.insets) == 1 else (0.57, 0.03)[index]
        axes = ax.inset_axes((1.05, bottom, 0.4 / content.aspect, 0.4), projection=inset.view.projection)
        panels.append(Panel(axes, inset, overlay))
    return panels


def inset_room_pt(content: MapContent, map_pt: Floats) -> float:
    """How much width the polar views add to a map of this size."""
    return 0.55 * map_pt[1] if 0.4 * map_pt[1] >= _LEAST_INSET_PT and content.insets else 0


def draw_captions(ax: Axes, content: MapContent, basemap: str, legend: Legend, title_pt: float) -> None:
    """Add the credit, the legend and the titles, each clear of what already stands outside the frame."""
    left_pt, _, right_pt, above_pt = overhang_pt(ax)
    below_pt = elements.draw_credit(ax, content, basemap, max(size_pt(ax)[0], min(title_pt, 150)))
    gaps_pt = {"left": left_pt + 8, "right": right_pt + 10, "above": above_pt + 4}
    legend.draw(ax, gaps_pt.get(legend.place, below_pt + 4))
    elements.draw_titles(ax, content, title_pt, overhang_pt(ax)[3])
    if content.options.is_grey:
        grey_out(ax)


def overhang_pt(ax: Axes) -> Floats:
    """How far what is drawn reaches beyond the frame: to the left, below, to the right and above."""
    drawn = ax.get_tightbbox()
    assert drawn is not None
    return np.subtract(drawn.extents, ax.bbox.extents) * [-1, -1, 1, 1] * 72 / ax.figure.dpi


def legend_place(content: MapContent, *, is_narrow: bool = False) -> str:
    """Where the options put the legend, or else beside a map that has room for a list."""
    if isinstance(content.options.legend, str):
        return content.options.legend
    is_counted = content.shows_clusters and len(content.scene.present) > MOST_LISTED_CLUSTERS
    return "below" if is_narrow or is_counted or content.aspect > _WIDE_ASPECT else "right"


def _legend(content: MapContent, ax: Any) -> Legend:
    """The legend that leaves the map most of its cell. One beside a panel would run into the next."""
    others = ax.get_legend_handles_labels()[0]
    for is_narrow, listed in ((_has_neighbour(ax), True), (True, True), (True, False)):
        keys = legend_keys([content], listed=listed, others=others)
        legend = Legend(keys, legend_place(content, is_narrow=is_narrow), content.text_pt, size_pt(ax))
        if (legend.room_pt <= _cell_pt(ax) * _MOST_LEGEND_SHARES).all():
            break
    return legend


def _cell_pt(ax: Axes) -> Floats:
    """The width and height of the axes' share of the figure."""
    place = ax.get_subplotspec()
    n_cells = place.get_gridspec().get_geometry()[::-1] if place else (1, 1)
    return np.divide(ax.figure.bbox.size, n_cells) * 72 / ax.figure.dpi


def _has_neighbour(ax: Axes) -> bool:
    place = ax.get_subplotspec()
    return place is not None and place.get_gridspec().ncols > 1
