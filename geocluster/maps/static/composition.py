"""Draw a scene with cartopy, on a figure shaped to fit it or on the user's own axes."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np
from cartopy.mpl.geoaxes import GeoAxes
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.keywords import Drawing
from geocluster.maps import style
from geocluster.maps.options import read_options
from geocluster.maps.scene import Scene
from geocluster.maps.sheet import Sheet
from geocluster.maps.static import surround, symbols
from geocluster.maps.static.legend import Legend, make_legend

Size = tuple[float, float]

_LARGEST_MAP_IN = (9.0, 6.0)
_PLANAR_ASPECT = 1.3
_WIDE_ASPECT = 1.5
_MOST_LEGEND_SHARES = (0.5, 0.33)  # The legend may take this much of its panel's width and height.
_LEAST_WIDTH_FOR_SCALE_PT = 140


def draw_map(scene: Scene, ax: Axes | None = None, **options: Unpack[Drawing]) -> Axes:
    """Draw the scene and return its axes. See `MapOptions` for the options.

    With no `ax`, the map is on a new pyplot figure. Cartopy axes keep their projection, and their extent if
    one was set. Empty ordinary axes are replaced by cartopy's, in the same place.
    """
    sheet, ax = prepare(scene, ax, options)
    return compose(sheet, ax if ax is not None else new_axes(sheet, pyplot_figure))


def pyplot_figure(**settings: Any) -> Figure:
    """A figure that shows in a notebook, or on `plt.show()`."""
    from matplotlib import pyplot

    return pyplot.figure(**settings)


def prepare(
    scene: Scene, ax: Any, options: Mapping[str, Any], extra_places: Floats | None = None
) -> tuple[Sheet, Any]:
    """The sheet to draw, and the user's axes (if any) made fit for it."""
    is_geo = isinstance(ax, GeoAxes)
    if is_geo:
        if scene.planar:
            raise InputError("This data is planar, so it needs ordinary axes, not cartopy's.")
        if options.get("projection") is not None:
            raise InputError(
                f"These axes already have a projection. Leave out {option('projection')}, or ax=."
            )
        options = {**options, "projection": ax.projection}
    framed_axes = ax if is_geo and not ax.get_autoscale_on() else None
    sheet = Sheet(scene, read_options(scene, options), framed_axes, extra_places)
    if ax is None or is_geo or scene.planar:
        return sheet, ax
    if ax.has_data():
        raise InputError(
            "These axes hold a drawing but have no projection. Make them with projection=, from cartopy."
        )
    projection, figure, place = sheet.view.projection, ax.figure, ax.get_subplotspec()
    made = (
        figure.add_subplot(place, projection=projection)
        if place
        else figure.add_axes(ax.get_position(), projection=projection)
    )
    ax.remove()
    return sheet, made


def new_axes(sheet: Sheet, make_figure: Callable[..., Figure], size: Size | None = None) -> Axes:
    """Axes on a new figure of `size` inches, or of a size that suits the map and its legend."""
    if size is None:
        aspect = _aspect(sheet)
        width_in = min(_LARGEST_MAP_IN[0], _LARGEST_MAP_IN[1] * aspect)
        map_pt = np.array([width_in, width_in / aspect]) * 72
        margins_pt = np.array(
            [50 + (0.55 * map_pt[1] if sheet.insets else 0), 42 + (24 if sheet.options.title else 0)]
        )
        size = tuple((map_pt + margins_pt + _legend(sheet, None).room_pt(map_pt)) / 72)
    figure = make_figure(figsize=size, layout="compressed", facecolor="white")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.1)  # type: ignore[union-attr, call-arg]
    return add_axes(figure, sheet, 111)


def add_axes(figure: Figure, sheet: Sheet, place: Any) -> Axes:
    """Axes in the sheet's projection, at a place in the figure's grid."""
    return figure.add_subplot(place, projection=None if sheet.scene.planar else sheet.view.projection)


def compose(sheet: Sheet, ax: Any, overlay: Callable[[Axes, Sheet], None] = symbols.draw_data) -> Axes:
    """Draw a whole map on prepared axes."""
    draw_panel(sheet, ax, overlay, credited=True)
    style.set_title(ax, sheet.options.title, pad_pt=sheet.title_pad_pt)
    _legend(sheet, ax).draw(ax, _size_pt(ax), gap_beside_pt=30 if sheet.is_round else 10)
    panels = [(ax, sheet)]
    for index, inset in enumerate([] if _has_neighbour(ax) else sheet.insets):
        bottom = 0.3 if len(sheet.insets) == 1 else (0.57, 0.03)[index]
        panel = ax.inset_axes((1.05, bottom, 0.4 / _aspect(sheet), 0.4), projection=inset.view.projection)
        draw_panel(inset, panel, overlay, credited=False)
        panels.append((panel, inset))
    finish(panels)
    return ax


def draw_panel(sheet: Sheet, ax: Any, overlay: Callable[[Axes, Sheet], None], *, credited: bool) -> None:
    """Draw a map but for its title, legend and centres."""
    if sheet.scene.planar:
        overlay(ax, sheet)
        ax.update_datalim(sheet.centers)
        # Distances only look true at equal scales, but a long thin cloud would then be a line.
        spread = np.ptp(sheet.points, axis=0)
        if spread.max() < 10 * spread.min():
            ax.set_aspect("equal", adjustable="datalim")
        ax.tick_params(labelsize=style.SMALL_PT, colors=style.MUTED)
        return
    view = sheet.view
    limits = ax.get_xlim(), ax.get_ylim()
    credit = surround.draw_basemap(ax, sheet)
    if sheet.framed_axes is None:
        surround.draw_neatline(ax, view)
    else:
        ax.set(xlim=limits[0], ylim=limits[1])
    surround.draw_graticule(ax, view, _size_pt(ax)[0])
    overlay(ax, sheet)
    if _size_pt(ax)[0] > _LEAST_WIDTH_FOR_SCALE_PT:
        surround.draw_scale_bar(ax, sheet)
    if credited:
        surround.draw_credit(ax, view, credit, _size_pt(ax)[0])


def finish(panels: list[tuple[Any, Sheet]]) -> None:
    """Lay the figure out, and then add the centres, whose labels are placed by where things really are."""
    figure = panels[0][0].get_figure(root=True)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    for ax, sheet in panels:
        _size_pt(ax)
        symbols.draw_centers(ax, sheet)


def _aspect(sheet: Sheet) -> float:
    return _PLANAR_ASPECT if sheet.scene.planar else float(np.divide(*sheet.view.extent))


def _legend(sheet: Sheet, ax: Any) -> Legend:
    # A legend beside one of several panels would run into the next.
    below = _aspect(sheet) > _WIDE_ASPECT or (ax is not None and _has_neighbour(ax))
    if ax is None:
        return make_legend(sheet, [], below=below)
    others = ax.get_legend_handles_labels()[0]
    legend = make_legend(sheet, others, below=below)
    place = ax.get_subplotspec()
    n_cells = place.get_gridspec().get_geometry()[::-1] if place else (1, 1)
    cell_pt = np.divide(ax.figure.bbox.size, n_cells) * 72 / ax.figure.dpi
    fits = (legend.room_pt(_size_pt(ax)) <= cell_pt * _MOST_LEGEND_SHARES).all()
    return legend if fits else make_legend(sheet, others, below=True, listed=False)


def _has_neighbour(ax: Axes) -> bool:
    place = ax.get_subplotspec()
    return place is not None and place.get_gridspec().ncols > 1


def _size_pt(ax: Any) -> Floats:
    locate = ax.get_axes_locator()
    ax.apply_aspect(locate and locate(ax, None))
    return np.asarray(ax.bbox.size) * 72 / ax.figure.dpi
