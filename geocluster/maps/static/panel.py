"""One frame of a static map, which follows the extent that the user sets on it later."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from geocluster.arrays import Floats
from geocluster.maps import style
from geocluster.maps.content import MapContent
from geocluster.maps.framing import view_of_axes
from geocluster.maps.options import is_set
from geocluster.maps.static import elements, symbols
from geocluster.maps.static.looks import grey_out

_LEAST_WIDTH_FOR_SCALE_PT, _LEAST_WIDTH_FOR_DEGREES_PT = 100, 70


class Panel:
    """A map with no title, legend or credit. `overlay` draws the data, and `finish` adds the centres.

    Of several panels in one view, only one `has_scales`: the degrees along its frame, and the scale bar.
    """

    def __init__(
        self,
        ax: Any,
        content: MapContent,
        overlay: Callable[[Axes, MapContent], None],
        *,
        has_scales: bool = True,
    ) -> None:
        self.ax, self.content, self.credit, self._has_scales = ax, content, "", has_scales
        self._data: list[Artist] = []
        self._of_extent: list[Artist] = []  # These artists depend on the extent.
        if content.scene.planar:
            overlay(ax, content)
            ax.update_datalim(content.places)
            ax.autoscale_view()
            if not content.is_stretched:
                ax.set_aspect("equal", adjustable="datalim")
            ax.tick_params(labelsize=content.font_pt(style.SMALL_PT), colors=style.MUTED)
            ax.tick_params(labelleft=has_scales, labelbottom=has_scales)
            return
        limits = ax.get_xlim(), ax.get_ylim()
        with self._collecting([] if is_set(content.options.tiles) else self._of_extent):
            self.credit = elements.draw_basemap(ax, content)
        if content.framed_axes is None:
            elements.draw_frame(ax, content.view)
        else:
            ax.set(xlim=limits[0], ylim=limits[1])
        with self._collecting(self._data):
            overlay(ax, content)
        with self._collecting(self._of_extent):
            self._draw_scales(content)

    @contextmanager
    def _collecting(self, artists: list[Artist]) -> Iterator[None]:
        before = set(self.ax.get_children())
        yield
        artists.extend(artist for artist in self.ax.get_children() if artist not in before)

    def _draw_scales(self, content: MapContent) -> None:
        width_pt = size_pt(self.ax)[0]
        # A round map's degrees stand all round it, where its neighbours are.
        is_labelled = self._has_scales and not (content.is_round and content.options.panels)
        is_labelled &= width_pt > _LEAST_WIDTH_FOR_DEGREES_PT
        elements.draw_graticule(self.ax, content, width_pt, is_labelled=is_labelled)
        if self._has_scales and width_pt > _LEAST_WIDTH_FOR_SCALE_PT:
            elements.draw_scale_bar(self.ax, content)

    def draw_centers(self) -> None:
        """Add the centres and the labels, and from then on follow the axes' extent."""
        size_pt(self.ax)
        with self._collecting(self._of_extent):
            symbols.draw_centers(self.ax, self.content)
        if self.content.options.is_grey:
            grey_out(self.ax)
        if not self.content.scene.planar:
            self._limits = self.ax.viewLim.bounds
            for event in ("xlim_changed", "ylim_changed"):
                # The lambda keeps this panel alive. Matplotlib would hold a bound method only weakly.
                self.ax.callbacks.connect(event, lambda _: self._follow_extent())

    def _follow_extent(self) -> None:
        if self._limits == self.ax.viewLim.bounds:
            return
        self._limits, present = self.ax.viewLim.bounds, set(self.ax.get_children())
        for artist in present.intersection(self._of_extent):
            artist.remove()
        self._of_extent.clear()
        for artist in self._data:
            artist.set_clip_on(True)
        view = view_of_axes(self.ax, self.content.view)
        if not view.outline.area:
            return
        content = copy(self.content)  # The projection is the same, so what is projected already still holds.
        content.view = view
        with self._collecting(self._of_extent):
            if not is_set(content.options.tiles):  # A change of extent downloads nothing.
                elements.draw_basemap(self.ax, content)
            self._draw_scales(content)
            symbols.draw_centers(self.ax, content)
        if content.options.is_grey:
            grey_out(self.ax)


def finish(panels: list[Panel]) -> None:
    """Lay the figure out, and then add the centres, whose labels are placed by where things really are."""
    figure = panels[0].ax.get_figure(root=True)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    for panel in panels:
        panel.draw_centers()


def size_pt(ax: Any) -> Floats:
    """The width and height of the axes, once they have their aspect."""
    locate = ax.get_axes_locator()
    ax.apply_aspect(locate and locate(ax, None))
    return np.asarray(ax.bbox.size) * 72 / ax.figure.dpi
