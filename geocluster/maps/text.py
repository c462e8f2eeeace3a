"""Users' text, measured and drawn exactly as it was typed, in any script."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, cast
from weakref import WeakSet

import numpy as np
from matplotlib import font_manager, patheffects
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from geocluster.arrays import Floats
from geocluster.maps.fonts import typeset
from geocluster.maps.style import INK, MUTED, TITLE_PT
from geocluster.notices import notice

# XML and UTF-8 can't hold control characters, halves of surrogate pairs or noncharacters. The marks that
# override the direction of writing would also reverse what follows a name, such as its total.
_UNPRINTABLE = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_DIRECTION_MARKS = {"L": "\u200e", "R": "\u200f", "AL": "\u200f"}
_NARROWEST_EM = 5
_FIGURES_WITH_BOXES = WeakSet[Any]()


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
    """Turn off TeX and mathtext, and take from installed fonts any letters that the text's own font lacks."""
    shown, font, lost, is_truetype = typeset(printable(text.get_text()), text.get_fontproperties())
    # Matplotlib's own wrapping measures text between dollar signs as mathtext, whatever `parse_math` says.
    text.set(text=shown, fontproperties=font, parse_math=False, usetex=False, wrap=False)
    if not is_truetype and not text.get_path_effects():
        text.set_path_effects([patheffects.Normal()])  # Any path effect turns text into outlines.
    if lost and (figure := text.get_figure(root=True) or text) not in _FIGURES_WITH_BOXES:
        _FIGURES_WITH_BOXES.add(figure)
        notice(
            f"No installed font has some letters, such as {lost[0]!r} (U+{ord(lost[0]):04X}), so they are "
            "drawn as boxes. Install a font for that script, such as one of the Noto family."
        )
    return text


def text_size_pt(text: str, size_pt: float, weight: str = "normal") -> Floats:
    """The width and height of a label in matplotlib's current font."""
    font = FontProperties(weight=weight, size=1)
    path = font_manager.findfont(font)
    widths, heights = zip(*(_line_em(line, font, path) for line in printable(text).split("\n")), strict=True)
    return np.array([max(widths), sum(heights) + 0.2 * len(heights) * (len(heights) > 1)]) * size_pt


@lru_cache(maxsize=20_000)
def _line_em(line: str, font: FontProperties, path: str) -> tuple[float, float]:
    """A line's width and height, once it is shaped. It is at least as high as the font at `path` asks."""
    shown, font, *_ = typeset(line, font)
    width, height, descent = text_to_path.get_text_width_height_descent(shown, font, ismath=False)
    face = font_manager.get_font(path)
    table: Any = face.get_sfnt_table("OS/2") or {}
    least_ascent = table.get("sTypoAscender", face.ascender) / face.units_per_EM
    least_descent = -table.get("sTypoDescender", face.descender) / face.units_per_EM
    return width, max(height - descent, least_ascent) + max(descent, least_descent)


def wrapped(text: object, size_pt: float, width_pt: float, weight: str = "normal") -> str:
    """The text, with each line that is wider than `width_pt` broken into lines that fit."""

    def fits(line: str) -> bool:
        return bool(text_size_pt(line, size_pt, weight)[0] <= max(width_pt, _NARROWEST_EM * size_pt))

    def broken(paragraph: str) -> str:
        lines = [""]
        for word in re.findall(r"\s*\S+", paragraph):
            for piece in [word] if fits(word.lstrip()) else _letters(word):
                if lines[-1] and not fits(lines[-1] + piece):
                    lines.append("")
                lines[-1] += piece if lines[-1] else piece.lstrip()
        # Matplotlib takes each line's direction from its first letter, which would reorder a mixed one.
        marks = [*filter(None, (_DIRECTION_MARKS.get(unicodedata.bidirectional(each)) for each in paragraph))]
        return f"\n{marks[0] if _DIRECTION_MARKS['R'] in marks else ''}".join(lines)

    return "\n".join(line if fits(line) else broken(line) for line in printable(text).split("\n"))


def _letters(word: str) -> Iterator[str]:
    """Each letter, with the accents and vowel signs that belong to it."""
    starts = [at for at, each in enumerate(word) if not at or unicodedata.category(each)[0] != "M"]
    return (word[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))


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
        as_typed(cast(Text, ax.add_artist(Text(**halo))))
    as_typed(cast(Text, ax.add_artist(Text(**settings))))
