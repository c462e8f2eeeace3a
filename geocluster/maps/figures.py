"""Figures that are made only to be saved. Nothing here touches pyplot, so it needs no display."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from PIL import Image

from geocluster.maps.fonts import is_truetype

# Publishers reject matplotlib's usual Type 3 fonts, and editors can't edit them.
PDF_FONTS: dict[Any, Any] = {"pdf.fonttype": 42, "pdf.use14corefonts": False}

# With no date in it, the same drawing gives the same file.
_METADATA = {"pdf": {"Creator": "geocluster", "CreationDate": None}, "svg": {"Date": None}}


def offscreen_figure(**settings: Any) -> Figure:
    """A figure to save. Without a canvas of its own, it would make a new one for each text it measures."""
    return FigureCanvasAgg(Figure(**settings)).figure


def figure_bytes(figure: Figure, extension: str, **settings: Any) -> bytes:
    """Any figure as a "png", "tif", "pdf" or "svg" file, with the `settings` of its `savefig`."""
    if extension == "pdf" and not is_truetype(findfont(FontProperties())):
        for text in figure.findobj(lambda artist: isinstance(artist, Text) and not artist.get_path_effects()):
            text.set_path_effects([Normal()])  # This outlines the text that matplotlib wrote, such as ticks.
    with rc_context(PDF_FONTS):
        figure.savefig(file := BytesIO(), format=extension, metadata=_METADATA.get(extension), **settings)
    return _for_print(file) if extension.startswith("tif") else file.getvalue()


def _for_print(tiff: BytesIO) -> bytes:
    """A TIFF as journals want it: compressed without loss, with no alpha, and one channel if grey."""
    with Image.open(tiff) as drawn:
        image, dpi = drawn.convert("RGB"), drawn.info["dpi"]
    pixels = np.asarray(image)
    if (pixels == pixels[..., :1]).all():
        image = image.convert("L")
    image.save(file := BytesIO(), "TIFF", compression="tiff_lzw", dpi=dpi)
    return file.getvalue()
