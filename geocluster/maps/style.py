"""The look that all figures share, and text that is drawn exactly as typed."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

SEA = "#e3edf3"
LAND = "#faf8f2"
COAST = "#a3b3be"
BORDER = "#b5ada0"
STATE = "#d5cfc4"
RIVER = "#b4cfe2"
ROAD = "#9aa0a6"
TOWN = "#3c434a"
GRID = "#8595a1"
INK = "#1c1f23"
MUTED = "#5b636b"
NOISE = "#a6a6a6"

SMALL_PT = 7.5
TEXT_PT = 8.5
TITLE_PT = 12.0
TOWN_PT = 7.0
TOWN_DOT_PT = 3.0

MOST_LISTED_CLUSTERS = 24

# Beyond this many symbols, a vector file holds them as one image, to stay small and quick to open.
MOST_VECTOR_SYMBOLS = 5_000
MOST_VECTOR_VERTICES = 100_000

# The layers are listed from the bottom up. Matplotlib draws the frame at 2.5.
Z_BASEMAP, Z_GRID, Z_AREAS, Z_LINES, Z_POINTS, Z_CENTERS, Z_LABELS = 0.5, 0.8, 1.0, 1.5, 3.0, 4.0, 5.0


def marker_diameter_pt(n_points: int) -> float:
    """The more points there are, the smaller each is drawn."""
    return float(np.clip(14 * n_points**-0.2, 0.8, 7.0))


def center_size_pt(n_centers: int) -> float:
    """The size of a centre's cross."""
    return float(np.clip(15 * max(n_centers, 1) ** -0.22, 3.0, 9.0))


def rejected_size_pt(n_sites: int) -> float:
    """The size of the symbol for a site that wasn't chosen."""
    return float(np.clip(9 * n_sites**-0.22, 1.5, 5.0))


def halo(width_pt: float = 2.0) -> list[patheffects.AbstractPathEffect]:
    """A white edge that keeps a symbol or a label legible over anything."""
    return [patheffects.withStroke(linewidth=width_pt, foreground="white", joinstyle="round")]


def set_title(ax: Axes, title: str | None, size_pt: float = TITLE_PT, pad_pt: float = 9.0) -> None:
    """Title the axes with the user's words."""
    if title:
        as_typed(ax.set_title(str(title), fontsize=size_pt, color=INK, pad=pad_pt, wrap=True))


def as_typed(text: Text) -> Text:
    """Turn off TeX and mathtext, and switch to an installed font that has the letters, if need be."""
    text.set(parse_math=False, usetex=False)
    letters = frozenset(letter for letter in text.get_text() if letter.isprintable())
    if not _covers(font_manager.findfont(text.get_fontproperties()), letters) and (
        path := _font_with(letters)
    ):
        font = text.get_fontproperties().copy()
        font.set_file(path)
        text.set_fontproperties(font)
    return text


@cache
def _font_with(letters: frozenset[str]) -> str | None:
    # The files are searched because matplotlib's list of fonts misses any installed since it was made.
    def rank(path: str) -> tuple[Any, ...]:
        name = Path(path).stem.lower()
        is_plain = not any(word in name for word in ("bold", "italic", "oblique", "light", "thin", "mono"))
        return not is_plain, "serif" in name or "mincho" in name, name

    return next(
        (path for path in sorted(font_manager.findSystemFonts(), key=rank) if _covers(path, letters)), None
    )


@cache
def _covers(path: str, letters: frozenset[str]) -> bool:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return False
    return font.scalable and all(font.get_char_index(ord(letter)) for letter in letters)
