"""Programs and fonts that some tests need, and that Python doesn't bring.

A test skips without them. With GEOCLUSTER_TEST_ALL=1 in the environment, it fails instead.
"""

import os
import shutil

import pytest
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font


def _require(found, what):
    if not found:
        stop = pytest.fail if os.environ.get("GEOCLUSTER_TEST_ALL") == "1" else pytest.skip
        stop(f"{what} is not installed.")
    return found


def require_browser():
    """The path of Chromium or Chrome."""
    paths = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    return _require(next(filter(None, paths), None), "Chromium")


def require_poppler():
    _require(all(map(shutil.which, ["pdftotext", "pdftoppm", "pdffonts", "pdfimages"])), "Poppler")


def require_font_with(letters):
    fonts = [FT2Font(path) for path in font_manager.findSystemFonts() if "emoji" not in path.lower()]
    for letter in letters:
        _require(any(font.get_char_index(ord(letter)) for font in fonts), f"A font with {letter}")


def require_qgis():
    """The path of qgis_process, which has QGIS's own Python beside it."""
    return _require(shutil.which("qgis_process"), "QGIS")
