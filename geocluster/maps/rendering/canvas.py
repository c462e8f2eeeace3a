"""The matplotlib backend that our figures are laid out on and saved by."""

from functools import cache
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.offsetbox import OffsetBox
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from geocluster.maps.rendering.latin import MeasuresLatin, latin_font
from geocluster.maps.rendering.png import write_png


class _Renderer(MeasuresLatin, RendererAgg):
    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath or not (latin := latin_font(s, prop)):
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        gc.set_linewidth(0)
        gc.set_snap(False)
        outline = latin.outline(s, self.size_of(prop))
        self.draw_path(gc, outline, Affine2D().rotate_deg(angle).translate(x, self.height - y), gc.get_rgb())


class FigureCanvas(FigureCanvasAgg):
    """Matplotlib finds a backend's canvas by this name."""

    _size: tuple[float, ...] = ()

    def get_renderer(self) -> RendererAgg:
        size = (*self.get_width_height(physical=True), self.figure.dpi)
        if size != self._size:
            self._size, self.renderer = size, _Renderer(*size)
        return self.renderer

    def print_png(self, file: BinaryIO, **_: Any) -> None:  # type: ignore[override]
        self.draw()
        write_png(file, np.asarray(self.buffer_rgba()), self.figure.dpi)

    def print_pdf(self, file: BinaryIO, bbox_inches_restore: Any = None, **_: Any) -> None:
        from geocluster.maps.rendering.pdf import open_pdf

        with open_pdf(file) as pdf:
            pdf.newPage(*self.figure.get_size_inches())
            pdf.draw_figure(self.figure, self.figure.dpi, bbox_inches_restore=bbox_inches_restore)


def offscreen_figure(**settings: Any) -> Figure:
    """A figure to save. Without a canvas of its own, it would make a new one for each text it measures."""
    return FigureCanvas(Figure(**settings)).figure


def measure_once(artist: Any) -> None:
    """Have finished text, or a legend, keep its font and its size, if its figure is only to be saved.

    Matplotlib would look both up several times for each drawing, in case they had been edited.
    """
    if not isinstance(artist.figure.canvas, FigureCanvas):
        return
    for part in artist.findobj(lambda part: isinstance(part, Text | OffsetBox)):
        if isinstance(part, OffsetBox):
            part.get_bbox = cache(part.get_bbox)  # type: ignore[method-assign]
        else:
            font = part.get_fontproperties().copy()  # Matplotlib's cache of fonts holds the original.
            font.set_file(findfont(part.get_fontproperties()))
            part.set_fontproperties(font)
            part._get_layout = cache(part._get_layout)


def figure_bytes(figure: Figure, extension: str, **settings: Any) -> bytes:
    """Any figure as a "png", "pdf" or "svg" file, with the `settings` of its `savefig`."""
    if extension == "svg":
        settings["metadata"] = {"Date": None}
    elif not isinstance(figure.canvas, FigureCanvas):
        settings["backend"] = f"module://{__name__}"
    figure.savefig(file := BytesIO(), format=extension, **settings)
    return file.getvalue()
