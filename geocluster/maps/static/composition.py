"""Draw a scene with cartopy, on a figure shaped to fit it or on the user's own axes."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np
from cartopy.crs import Projection
from cartopy.mpl.geoaxes import GeoAxes
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.keywords import Drawing
from geocluster.maps.content import MapContent
from geocluster.maps.options import read_options
from geocluster.maps.scene import Scene
from geocluster.maps.static import elements, symbols
from geocluster.maps.static.legend import Legend, make_legend
from geocluster.maps.static.panel import Panel, finish, size_pt

Size = tuple[float, float]

_LARGEST_MAP_IN = (9.0, 6.0)
_WIDE_ASPECT = 1.5
_MOST_LEGEND_SHARES = (0.5, 0.33)  # The legend may take this much of its panel's width and height.


def draw_map(scene: Scene, ax: Axes | None = None, **options: Unpack[Drawing]) -> Axes:
    """Draw the scene and return its axes. The options are those of `ClusterResult.plot`.

    With no `ax`, the map is on a new pyplot figure. Cartopy axes keep their projection, and their extent if
    one was set. Empty ordinary axes become cartopy's.
    """
    content, ax = prepare(scene, ax, options)
    return compose(content, ax if ax is not None else new_axes(content, pyplot_figure))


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
        aspect = content.aspect
        width_in = min(_LARGEST_MAP_IN[0], _LARGEST_MAP_IN[1] * aspect)
        map_pt = np.array([width_in, width_in / aspect]) * 72
        options = content.options
        text_pt = 24 * bool(options.title) + 14 * bool(options.subtitle) + 8 * bool(options.credit)
        margins_pt = np.array([50 + _inset_room_pt(content, map_pt), 42 + text_pt])
        size = tuple((map_pt + margins_pt + _legend(content, None).room_pt(map_pt)) / 72)
    figure = make_figure(figsize=size, layout="compressed", facecolor="white")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.1)  # type: ignore[union-attr, call-arg]
    return add_axes(figure, content, 111)


def add_axes(figure: Figure, content: MapContent, place: Any) -> Axes:
    """Axes in the content's projection, at a place in the figure's grid."""
    return figure.add_subplot(place, projection=None if content.scene.planar else content.view.projection)


def compose(
    content: MapContent, ax: Any, overlay: Callable[[Axes, MapContent], None] = symbols.draw_data
) -> Axes:
    """Draw a whole map on prepared axes."""
    panel = Panel(ax, content, overlay)
    width_pt = size_pt(ax)[0]
    credit_pt = elements.draw_credit(ax, content, panel.credit, width_pt)
    legend = _legend(content, ax)
    # The titles are centred on the map, so they can't use the room of a legend or an inset beside it.
    beside_pt = legend.room_pt(size_pt(ax))[0] + _inset_room_pt(content, size_pt(ax))
    elements.draw_titles(ax, content, min(_cell_pt(ax)[0] - beside_pt - 30, 1.5 * width_pt))
    legend.draw(ax, size_pt(ax), 30 if content.is_round else 10, credit_pt + 4)
    panels = [panel]
    for index, inset in enumerate([] if _has_neighbour(ax) else content.insets):
        bottom = 0.3 if len(content.insets) == 1 else (0.57, 0.03)[index]
        axes = ax.inset_axes((1.05, bottom, 0.4 / content.aspect, 0.4), projection=inset.view.projection)
        panels.append(Panel(axes, inset, overlay))
    finish(panels)
    return ax


def _legend(content: MapContent, ax: Any) -> Legend:
    # A legend beside one of several panels would run into the next.
    below = content.aspect > _WIDE_ASPECT or (ax is not None and _has_neighbour(ax))
    if ax is None:
        return make_legend(content, [], below=below)
    others = ax.get_legend_handles_labels()[0]
    legend = make_legend(content, others, below=below)
    fits = (legend.room_pt(size_pt(ax)) <= _cell_pt(ax) * _MOST_LEGEND_SHARES).all()
    return legend if fits else make_legend(content, others, below=True, listed=False)


def _inset_room_pt(content: MapContent, map_pt: Floats) -> float:
    return 0.55 * map_pt[1] if content.insets else 0


def _cell_pt(ax: Axes) -> Floats:
    """The width and height of the axes' share of the figure."""
    place = ax.get_subplotspec()
    n_cells = place.get_gridspec().get_geometry()[::-1] if place else (1, 1)
    return np.divide(ax.figure.bbox.size, n_cells) * 72 / ax.figure.dpi


def _has_neighbour(ax: Axes) -> bool:
    place = ax.get_subplotspec()
    return place is not None and place.get_gridspec().ncols > 1
