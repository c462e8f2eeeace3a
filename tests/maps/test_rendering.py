"""Our PNG and PDF writers draw what matplotlib's own do."""

import shutil
import subprocess
from io import BytesIO

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from PIL import Image
from scipy.ndimage import uniform_filter

from geocluster.maps.rendering.canvas import figure_bytes, offscreen_figure
from geocluster.maps.rendering.latin import LETTERS, latin_font
from geocluster.maps.rendering.png import write_png
from geocluster.maps.static.surround import annotate

needs_poppler = pytest.mark.skipif(not shutil.which("pdftoppm"), reason="Poppler isn't installed.")


@pytest.fixture(autouse=True)
def settings_of_a_saved_map():
    with rc_context({"text.hinting": "no_hinting", "pdf.fonttype": 42}):
        yield


def sampler():
    figure, rng = Figure((4, 3)), np.random.default_rng(0)
    ax = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1))
    ax.set_axis_off()
    for row, text in enumerate(["AVATAR Töwn, 12°", "Łódź (1,234)", "Москва", "$x^2$", " "]):
        ax.text(0.03, 0.9 - 0.1 * row, text, size=13, weight="bold" if row == 1 else None, color="navy")
    ax.text(0.03, 0.03, "Tilted", size=13, rotation=60, alpha=0.6)
    x, y = 0.5 + 0.6 * rng.random(40), rng.random(40)
    areas_pt2 = np.append(400 * rng.random(39), 0)
    ax.scatter(x, y, areas_pt2, rng.random((40, 3)), ec="black", lw=2 * (y > 0.5), alpha=0.8)
    ax.plot(np.append(x[1:] - 0.3, np.nan), y / 2, "s", ms=6, mfc="gold", mec="red")
    ax.plot(y, x / 4, "x", ms=8)
    ax.plot(np.linspace(0, 1, 99), 0.3 + np.sin(np.linspace(0, 9, 99)) / 9)
    ax.fill([0.2, 0.4, 0.3], [0.4, 0.4, 0.7], color="green", alpha=0.5, rasterized=True)
    return figure


def usual_bytes(figure, extension):
    figure.savefig(file := BytesIO(), format=extension, dpi=300)
    return file.getvalue()


def poppler(program, pdf, *flags):
    return subprocess.run([program, *flags], input=pdf, capture_output=True, check=True).stdout


def pixels(image):
    return np.asarray(Image.open(BytesIO(image)).convert("RGB"), float)


@pytest.mark.parametrize("extension", ["png", pytest.param("pdf", marks=needs_poppler)])
def test_a_figure_looks_as_matplotlib_draws_it(extension):
    files = figure_bytes(sampler(), extension, dpi=300), usual_bytes(sampler(), extension)
    ours, usual = (
        pixels(file if extension == "png" else poppler("pdftoppm", file, "-r", "300", "-")) for file in files
    )
    # Letters may be placed a fraction of a pixel apart, which a slight blur forgives.
    assert np.abs(uniform_filter(ours - usual, (15, 15, 1))).max() < 40


@needs_poppler
def test_text_with_a_halo_is_in_the_pdf_once():
    ax = offscreen_figure().add_subplot(xticks=[], yticks=[])
    annotate(ax, "Łódź office\nМосква $5 $6", (0.5, 0.5), (0, 0), 9, halo_pt=2)
    text = poppler("pdftotext", figure_bytes(ax.figure, "pdf"), "-", "-").decode()
    assert text.replace("ﬃ", "ffi").split() == ["Łódź", "office", "Москва", "$5", "$6"]


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_each_latin_letter_measures_as_in_the_whole_font(weight):
    font, renderer = FontProperties(size=500, weight=weight), RendererAgg(1, 1, 72)
    for text in [*LETTERS - {" "}, "AVATAR To, Wy."]:
        expected = renderer.get_text_width_height_descent(text, font, False)
        assert latin_font(text, font).measure(text, 500) == pytest.approx(expected, abs=0.6), text
    assert latin_font("abc", FontProperties(family="serif")) is None


@pytest.mark.parametrize("n_colors", [1, 256], ids=["flat", "photograph"])
def test_a_png_keeps_its_pixels_and_resolution(n_colors):
    rgba = np.random.default_rng(0).integers(n_colors, size=(70, 90, 4), dtype=np.uint8)
    rgba[5:20, 30:] = 10, 20, 30, 40
    write_png(file := BytesIO(), rgba, 250)
    image = Image.open(file)
    assert (np.asarray(image) == rgba).all() and image.info["dpi"] == pytest.approx((250, 250), abs=0.02)
