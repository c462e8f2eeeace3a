"""Installed fonts for the letters that matplotlib's own font lacks."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from fontTools.ttLib import TTFont
from matplotlib import font_manager, get_data_path
from matplotlib.font_manager import FontEntry, FontProperties
from matplotlib.ft2font import FT2Font

_BOX = "□"
_ODD_FACES = ("italic", "oblique", "light", "thin", "black", "mono", "condensed", "display")


class Typeset(NamedTuple):
    """Text with a box for each `lost` letter, its fonts, and whether a PDF can embed them all."""

    text: str
    font: FontProperties
    lost: str
    is_truetype: bool


def typeset(text: str, font: FontProperties) -> Typeset:
    """Add to `font` the families that `text` needs. Matplotlib tries them in turn for each letter."""
    own = [font_manager.findfont(_in_family(font, [family])) for family in font.get_family()]
    letters = frozenset(each for each in text if unicodedata.category(each) not in ("Cc", "Cf", "Zs"))
    used: list[str] = []
    for path in own:
        used += [path] * bool(letters & _letters_of(path))
        letters -= _letters_of(path)
    if not letters:
        return Typeset(text, font, "", all(map(is_truetype, used)))
    weight = font.get_weight()
    paths, lost = _fonts_for(letters, weight == "bold")
    if lost:
        boxed = typeset(text.translate(dict.fromkeys(map(ord, lost), _BOX)), font)
        return boxed._replace(lost=lost)
    font = _in_family(font, [*font.get_family(), *(_registered(path, weight) for path in paths)])
    return Typeset(text, font, "", all(map(is_truetype, [*used, *paths])))


def _in_family(font: FontProperties, families: list[str]) -> FontProperties:
    (font := font.copy()).set_family(families)
    return font


@lru_cache(maxsize=4_096)
def _fonts_for(letters: frozenset[str], is_bold: bool) -> tuple[list[str], str]:
    """The files that have these letters, with one for each script if possible, and the letters in none."""
    scripts, paths, lost = defaultdict[str, set[str]](set), dict[str, None](), ""
    for letter in sorted(letters):
        scripts[unicodedata.name(letter, "").partition(" ")[0]].add(letter)

    def having(wanted: set[str]) -> Iterator[str]:
        return (path for path in [*paths, *_installed(is_bold)] if wanted <= _letters_of(path))

    for script in scripts.values():
        for wanted in [script] if any(having(script)) else [{letter} for letter in sorted(script)]:
            if path := next(having(wanted), None):
                paths[path] = None
            else:
                lost += "".join(wanted)
    return [*paths], lost


@cache
def _installed(is_bold: bool) -> list[str]:
    """The font files, best first: upright, TrueType, of the right weight, and with no serifs."""

    def rank(path: str) -> tuple[bool | str, ...]:
        name = Path(path).name.lower()
        is_odd, is_sans = any(face in name for face in _ODD_FACES), "sans" in name or "gothic" in name
        return is_odd, not name.endswith(".ttf"), ("bold" in name) != is_bold, not is_sans, name

    # The files are searched because matplotlib's list of fonts misses any installed since it was made.
    paths = [path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower()]
    dejavu = Path(get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf" if is_bold else "DejaVuSans.ttf")
    return [str(dejavu), *sorted(paths, key=rank)]


@cache
def _letters_of(path: str) -> frozenset[str]:
    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(map(chr, font.get_charmap()) if font.scalable else ())


@cache
def is_truetype(path: str) -> bool:
    """Whether a font has TrueType outlines. Matplotlib embeds CFF ones as an invalid Type 42 font."""
    with TTFont(path, fontNumber=0, lazy=True) as font:
        return "glyf" in font


@cache
def _registered(path: str, weight: str | int) -> str:
    """A family name that leads matplotlib to this very file, and to no warning about its weight."""
    name = f"{Path(path).stem} (fallback)"
    font_manager.fontManager.ttflist.append(FontEntry(fname=path, name=name, weight=weight, size="scalable"))
    return name
