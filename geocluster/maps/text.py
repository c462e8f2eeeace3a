"""Users' text, measured and drawn exactly as it was typed, in any script."""

import html
import re
import textwrap
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.text import Text
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from geocluster.arrays import Floats
from geocluster.maps.style import INK, MUTED, TITLE_PT

# XML and UTF-8 can't hold control characters, halves of surrogate pairs or noncharacters. The marks that
# override the direction of writing would also reverse what follows a name, such as its total.
_UNPRINTABLE = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    r"""The text with its line breaks, and with a space for each character that no file should hold.

    >>> printable("North\x0bEast\r\nA\tB")
    'North East\nA B'
    """
    return _UNPRINTABLE.sub(" ", str(text).replace("\r\n", "\n"))


def html_text(text: object) -> str:
    """The text, made safe to put in an HTML element or attribute."""
    return html.escape(printable(text))


def as_typed(text: Text) -> Text:
    """Turn off TeX and mathtext, and switch to an installed font that has the letters, if need be."""
    # Matplotlib's own wrapping measures text between dollar signs as mathtext, whatever `parse_math` says.
    text.set(text=printable(text.get_text()), parse_math=False, usetex=False, wrap=False)
    letters = frozenset(letter for letter in text.get_text() if letter.isprintable())
    font = text.get_fontproperties()
    if not _covers(font_manager.findfont(font), letters) and (path := _font_with(letters)):
        (font := font.copy()).set_file(path)
        text.set_fontproperties(font)
    return text


@cache
def _font_with(letters: frozenset[str]) -> str | None:
    """The plainest installed font that has all these letters."""

    def rank(path: str) -> tuple[Any, ...]:
        name = Path(path).stem.lower()
        is_plain = not any(word in name for word in ("bold", "italic", "oblique", "light", "thin", "mono"))
        return not is_plain, "serif" in name or "mincho" in name, name

    # The files are searched because matplotlib's list of fonts misses any installed since it was made.
    paths = sorted(font_manager.findSystemFonts(), key=rank)
    return next((path for path in paths if _covers(path, letters)), None)


@cache
def _covers(path: str, letters: frozenset[str]) -> bool:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return False
    return font.scalable and all(font.get_char_index(ord(letter)) for letter in letters)


@cache
def _letter_width_em(letter: str, font_path: str) -> float:
    font = FT2Font(font_path)
    if not font.get_char_index(ord(letter)):
        return 1.0  # Another font will draw it, and such letters are mostly square.
    return font.load_char(ord(letter), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM


def text_size_pt(text: str, size_pt: float, weight: str = "normal") -> Floats:
    """The width and height of a label in matplotlib's current font."""
    path = font_manager.findfont(font_manager.FontProperties(weight=weight))
    lines = printable(text).split("\n")
    width_em = max(sum(_letter_width_em(letter, path) for letter in line) for line in lines)
    return np.array([width_em, 1.2 * len(lines) - 0.1]) * size_pt


def wrapped(text: object, size_pt: float, width_pt: float) -> str:
    """The text, with each line that is wider than `width_pt` broken into lines that fit."""

    def fitted(line: str) -> str:
        broken, n_letters = line, len(line)
        while n_letters > 10 and (excess := text_size_pt(broken, size_pt)[0] / max(width_pt, 1)) > 1:
            n_letters = max(10, min(n_letters - 1, int(1.1 * n_letters / excess)))
            broken = textwrap.fill(line, n_letters)
        return broken

    return "\n".join(map(fitted, printable(text).split("\n")))


def set_title(
    ax: Axes, title: str | None, size_pt: float = TITLE_PT, pad_pt: float = 9.0, width_pt: float = 0
) -> None:
    """Title the axes, in lines no wider than `width_pt`, or by default than the axes."""
    if title:
        lines = wrapped(title, size_pt, width_pt or ax.bbox.width * 72 / ax.figure.dpi)
        as_typed(ax.set_title(lines, fontsize=size_pt, color=INK, pad=pad_pt))


def name_ticks(axis: Axis, positions: ArrayLike, names: Iterable[object], **settings: Any) -> None:
    """Label the ticks at these positions. An axis sets its labels anew at each drawing, from this list."""
    for tick in axis.set_ticks(positions, [*map(printable, names)], **settings):
        as_typed(tick.label1)
        as_typed(tick.label2)


def annotate(
    ax: Axes, text: str, xy: Any, offset_pt: Any, size_pt: float, halo_pt: float = 0, **settings: Any
) -> None:
    """Write text, centred unless `settings` says otherwise, at an offset from a place."""
    origin, (x_pt, y_pt) = settings.pop("transform", ax.transData), offset_pt
    place = offset_copy(origin, ax.get_figure(root=True), x_pt, y_pt, units="points")
    settings = {"ha": "center", "va": "center", "color": MUTED, "clip_on": False, **settings}
    settings.update(x=xy[0], y=xy[1], text=text, size=size_pt, transform=place)
    if halo_pt:
        # A path effect turns text into outlines, so the halo is a copy under the text, which stays real.
        stroke = patheffects.Stroke(linewidth=halo_pt, joinstyle="round")
        halo = {**settings, "color": "white", "path_effects": [stroke], "gid": "halo"}
        ax.add_artist(as_typed(Text(**halo)))
    ax.add_artist(as_typed(Text(**settings)))
