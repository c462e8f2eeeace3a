"""Figures that are made only to be saved. Nothing here touches pyplot, so it needs no display."""

from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

# Publishers reject matplotlib's usual Type 3 fonts, and editors can't edit them.
PDF_FONTS: dict[Any, Any] = {"pdf.fonttype": 42, "pdf.use14corefonts": False}

# With no date in it, the same drawing gives the same file.
_METADATA = {"pdf": {"Creator": "geocluster", "CreationDate": None}, "svg": {"Date": None}}


def offscreen_figure(**settings: Any) -> Figure:
    """A figure to save. Without a canvas of its own, it would make a new one for each text it measures."""
    return FigureCanvasAgg(Figure(**settings)).figure


def figure_bytes(figure: Figure, extension: str, **settings: Any) -> bytes:
    """Any figure as a "png", "pdf" or "svg" file, with the `settings` of its `savefig`."""
    with rc_context(PDF_FONTS):
        figure.savefig(file := BytesIO(), format=extension, metadata=_METADATA.get(extension), **settings)
    return file.getvalue()
