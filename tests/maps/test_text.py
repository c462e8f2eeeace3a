import re
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.installed import require_font_with, require_poppler

from geocluster.maps import Scene, fonts, save_map
from geocluster.maps.figures import offscreen_figure
from geocluster.maps.text import as_typed, printable, text_size_pt, wrapped


def letters(text):
    return re.sub(r"[\s\u200e\u200f]", "", text)


@given(st.text(max_size=200), st.integers(100, 500))
def test_wrapped_text_fits_and_loses_no_letter(text, width_pt):
    lines = wrapped(text, 8, width_pt).split("\n")
    assert letters("".join(lines)) == letters(printable(text))
    assert all(text_size_pt(line, 8)[0] <= width_pt for line in lines)


def ink(text, **settings):
    """The columns of pixels that a text covers, and how dark each is."""
    figure = offscreen_figure(figsize=(8, 1))
    as_typed(figure.text(0, 0.3, text, size=20, **settings))
    figure.canvas.draw()  # A letter that is in no font would raise a warning, and so an error.
    return np.trim_zeros((255 - np.asarray(figure.canvas.buffer_rgba())[..., 0].astype(int)).sum(axis=0))


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_each_script_of_a_label_finds_its_own_font(weight, caplog):
    require_font_with("東กहि")
    words = ["東京", "2018", "กรุงเทพ", "Москва", "दिल्ली", "القاهرة"]
    together = ink(" ".join(words), weight=weight)
    assert together.sum() == pytest.approx(sum(ink(word, weight=weight).sum() for word in words), rel=0.02)
    assert len(together) * 0.72 == pytest.approx(text_size_pt(" ".join(words), 20, weight)[0], rel=0.04)
    assert not caplog.records


def test_letters_that_no_font_has_are_told_of_once(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(fonts, "_installed", lambda _: [])
    scene = Scene([(0, 0), (0.1, 0)], [0, 1], [], names=["\U00017000 A", "B \U00017001"])
    save_map(scene, tmp_path / "map.pdf", title="\U00017002")
    assert [record.message[:17] for record in caplog.records] == ["No installed font"]


def test_a_wrapped_line_keeps_the_direction_of_its_paragraph():
    assert wrapped("Sales in all of القاهرة and Giza", 10, 85).split("\n")[1] == "\u200eالقاهرة and Giza"
    assert wrapped("Sales in all of Cairo and Giza", 10, 85).isascii()


def test_a_font_with_cff_outlines_is_never_embedded_in_a_pdf(tmp_path):
    require_font_with("서")
    require_poppler()
    scene = Scene([(0, 0), (0.1, 0)], [0, 1], [], names=["서울", "Москва"])
    save_map(scene, path := tmp_path / "map.pdf", title="서울 2018")
    drawing = subprocess.run(["pdftoppm", "-r", "20", path], capture_output=True, check=True)
    listing = subprocess.run(["pdffonts", path], capture_output=True, check=True, text=True)
    assert not drawing.stderr and not listing.stderr
    assert all("CID TrueType" in font for font in listing.stdout.splitlines()[2:])
