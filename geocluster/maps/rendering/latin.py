"""Set Latin text in matplotlib's usual font, letter by letter.

Such text needs no shaping, so each letter is read from the font only once. The font is a copy with just
these letters, which a PDF embeds in a fraction of the time. Any other text is left to matplotlib.
"""

from functools import cache
from itertools import accumulate
from pathlib import Path as FilePath
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib import get_data_path
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.ft2font import FT2Font, Kerning, LoadFlags
from matplotlib.path import Path
from matplotlib.textpath import TextPath

from geocluster.arrays import Floats

FONTS, WHOLE_FONTS = FilePath(__file__).with_name("fonts"), FilePath(get_data_path(), "fonts", "ttf")
FONT_NAMES = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")
LETTERS = frozenset(filter(str.isprintable, map(chr, range(0x180)))) | frozenset("–—‘’“”•…€−")

_EM = 2_048


class _Glyph(NamedTuple):
    """A letter's outline and measurements, in ems."""

    vertices: Floats
    codes: np.ndarray
    advance: float
    bottom: float
    top: float


class LatinFont:
    """One weight of the font."""

    def __init__(self, file: FilePath) -> None:
        self.file, self._face = file, FT2Font(str(file))
        self._face.set_size(_EM, 72)
        self._glyph, self._kerning = cache(self._read_glyph), cache(self._read_kerning)

    def _read_glyph(self, letter: str) -> _Glyph:
        face = FT2Font(str(self.file))  # A face holds one glyph at a time, so threads can't share it.
        face.set_size(_EM, 72)
        glyph = face.load_char(ord(letter), LoadFlags.NO_HINTING)
        vertices, codes = face.get_path()
        bottom, top = (y / 64 / _EM for y in glyph.bbox[1::2])
        return _Glyph(vertices / _EM, codes, glyph.linearHoriAdvance / 65_536 / _EM, bottom, top)

    def _read_kerning(self, left: str, right: str) -> float:
        index = self._face.get_char_index
        return self._face.get_kerning(index(ord(left)), index(ord(right)), Kerning.UNFITTED) / 64 / _EM

    def _starts(self, text: str) -> list[float]:
        """Where each letter starts, and last where the text ends."""
        steps = (
            self._glyph(a).advance + self._kerning(a, b) for a, b in zip(text, text[1:] + " ", strict=True)
        )
        return list(accumulate(steps, initial=0.0))

    def measure(self, text: str, size: float) -> tuple[float, float, float]:
        """The width, the height and the descent."""
        glyphs = [*map(self._glyph, text)]
        bottom, top = min(glyph.bottom for glyph in glyphs), max(glyph.top for glyph in glyphs)
        return self._starts(text)[-1] * size, (top - bottom) * size, -bottom * size

    def outline(self, text: str, size: float) -> Path:
        """The letters' outlines, from the start of the baseline."""
        glyphs = [*map(self._glyph, text)]
        vertices = np.concatenate([glyph.vertices for glyph in glyphs])
        vertices[:, 0] += np.repeat(self._starts(text)[:-1], [len(glyph.codes) for glyph in glyphs])
        return Path(vertices * size, np.concatenate([glyph.codes for glyph in glyphs]))


def latin_font(text: str, font: FontProperties) -> LatinFont | None:
    """The stand-in for this font, if there is one and it has all the letters."""
    return _stand_in(font.get_file() or findfont(font)) if text and LETTERS.issuperset(text) else None


@cache
def _stand_in(file: str) -> LatinFont | None:
    name = FilePath(file).name
    return LatinFont(FONTS / name) if name in FONT_NAMES else None


def outline_pt(text: str, font: FontProperties) -> Path:
    """The outline of any line of text, in points from the start of its baseline."""
    if latin := latin_font(text, font):
        return latin.outline(text, font.get_size_in_points())
    return TextPath((0, 0), text.replace("$", r"\$"), prop=font)


class MeasuresLatin(RendererBase):
    """A renderer that measures Latin text from its letters."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        if ismath or not (latin := latin_font(s, prop)):
            return super().get_text_width_height_descent(s, prop, ismath)
        return latin.measure(s, self.size_of(prop))

    def size_of(self, font: FontProperties) -> float:
        """The font's size in this renderer's units."""
        return cast(float, self.points_to_pixels(font.get_size_in_points()))
