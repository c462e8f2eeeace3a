"""How each class is drawn: by colour or, in greyscale, by tone, shape and pattern."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from geocluster.maps import style
from geocluster.maps.colors import PALETTE
from geocluster.maps.themes import Shading

# Eight shapes or patterns in three tones give 24 pairs before one repeats.
_MARKERS = ("o", "^", "s", "v", "D", "P", "*", "<")
_HATCHES = ("/////", "....", "\\\\\\\\\\", "xxxx", "-----", "|||||", "oo", "++++")
_MARKER_TONES, _AREA_TONES = ("#000000", "#ffffff", "#808080"), ("#ffffff", "#d9d9d9", "#adadad")
_DASHES = ("-", (0, (3, 2)), (0, (0.1, 2)), (0, (5, 2, 0.1, 2)), (0, (8, 3)))
_LUMA = (0.299, 0.587, 0.114)
_PAINTS = {
    Text: ("color",),
    Line2D: ("color", "markerfacecolor", "markeredgecolor"),
    Patch: ("facecolor", "edgecolor"),
    Collection: ("facecolor", "edgecolor"),
}


class Look(NamedTuple):
    """The colours of a class's markers, areas and lines, and what else tells it from the others."""

    color: str
    fill: str
    line: str
    edge: str = "white"
    marker: str = "o"
    hatch: str | None = None
    dashes: Any = "-"


def looks_of(shading: Shading, is_grey: bool) -> list[Look]:
    """A look for each class, and last for the class -1."""
    colors, missing = list(shading.colors), shading.missing_color
    if is_grey and shading.is_ramp and len(colors) > 1:
        colors = [to_hex((tone,) * 3) for tone in np.linspace(0.94, 0.2, len(colors))]
    if not is_grey or shading.is_ramp:
        edge = style.MUTED if shading.is_ramp else "white"  # Pale markers would be lost on pale land.
        blank = Look(missing, "#ffffff", missing, missing, "x", "xxxx", _DASHES[2])
        last = blank if is_grey else Look(missing, missing, missing)
        return [*(Look(color, color, color, edge) for color in colors), last]
    # Our own palette's colours mean nothing, and some are as dark as noise. Any others keep their tone.
    is_arbitrary, found = set(colors) <= set(PALETTE), []
    for at, color in enumerate(colors):
        if len(colors) > len(_MARKERS) * len(_MARKER_TONES):  # Neighbours have different colours.
            at = PALETTE.index(color) if is_arbitrary else at
        tone, fill = (_MARKER_TONES[at % 3], _AREA_TONES[at % 3]) if is_arbitrary else (color, color)
        line = ("#000000", "#707070")[at % 2] if is_arbitrary else color
        edge = "white" if tone == "#000000" else "black"
        found.append(Look(tone, fill, line, edge, _MARKERS[at % 8], _HATCHES[at % 8], _DASHES[at % 5]))
    return [*found, Look("#b0b0b0", "#e6e6e6", "#c0c0c0", "none")]


def grey_out(ax: Axes) -> None:
    """Give everything on the axes, such as the basemap and the text, the grey that is as light as it is."""
    for artist in ax.findobj():
        if isinstance(artist, AxesImage):
            pixels = np.array(artist.get_array())
            pixels[..., :3] = (pixels[..., :3] @ _LUMA)[..., np.newaxis]
            artist.set_data(pixels)
        for name in next((names for kind, names in _PAINTS.items() if isinstance(artist, kind)), ()):
            if len(rgba := to_rgba_array(getattr(artist, f"get_{name}")()).copy()):
                rgba[:, :3] = (rgba[:, :3] @ _LUMA).clip(0, 1)[:, np.newaxis]
                artist.set(**{name: rgba if isinstance(artist, Collection) else tuple(rgba[0])})
