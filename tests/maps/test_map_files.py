import os
import re
import subprocess
import sys
import warnings
from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image
from support.installed import require_font_with, require_poppler
from support.scenes import scatter, scene_of
from support.web import serve

import geocluster as geo
from geocluster.errors import InputError
from geocluster.maps import map_png, save_map

TOWN = scene_of(scatter((10, 50), 3e3, 30))


def test_formats_sizes_and_no_global_state(tmp_path):
    settings = dict(matplotlib.rcParams)
    save_map(TOWN, tmp_path / "map.PNG", dpi=50, size=(8, 5))
    save_map(TOWN, tmp_path / "map.pdf", size=(8, 5))
    with Image.open(tmp_path / "map.PNG") as image:
        assert image.size == (400, 250)
    assert b"/MediaBox [ 0 0 576 360 ]" in (tmp_path / "map.pdf").read_bytes()
    assert dict(matplotlib.rcParams) == settings and not pyplot.get_fignums()
    assert len(list(tmp_path.iterdir())) == 2


def test_dense_points_keep_a_vector_file_small(tmp_path):
    save_map(scene_of(scatter((10, 50), 3e3, 20_000), 2), tmp_path / "map.svg", dpi=100)
    assert (tmp_path / "map.svg").stat().st_size < 600_000


def test_text_stays_text(tmp_path):
    title, name = r"$5 to $\oops{ <b>{{ 1+1 }}</b>", "_$a^$"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save_map(scene_of(scatter((0, 0), 1e3, 9), 1, names=[name]), tmp_path / "map.svg", title=title)
    svg = (tmp_path / "map.svg").read_text(encoding="utf-8")
    assert r">$5 to $\oops{ &lt;b&gt;{{ 1+1 }}&lt;/b&gt;<" in svg and f">{name} (9)<" in svg


def test_japanese_is_drawn_with_an_installed_font():
    require_font_with("避")
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of each glyph that it lacks.
        first, second = (
            np.asarray(Image.open(BytesIO(map_png(TOWN, title=title)))) for title in ("避難所", "七尾市")
        )
    assert (first != second).any()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("map.jpg", {}, r"\.png, \.tif, \.tiff, \.svg, \.pdf, \.html"),
        ("nowhere/map.png", {}, "doesn't exist"),
        ("map.png", {"dpi": 0}, "dpi"),
        ("map.png", {"dpi": 1e5}, "pixels"),
        ("map.png", {"size": (800, 600)}, "inches"),
        ("map.png", {"size": 5}, "inches"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, name, options, message):
    (tmp_path / "map.png").write_text("old")
    with pytest.raises(InputError, match=message):
        save_map(TOWN, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


NAD27_MAP = """
import sys
from pyproj import Transformer
from geocluster.maps import Scene, map_png

map_png(Scene([(-100, 38), (-98, 40)], [0, 1], []), projection="EPSG:26714", territories=True)
print("drawn", flush=True)
sys.stdin.readline()
Transformer.from_crs(4326, 26714, always_xy=True).transform(-100, 38)
"""


def test_a_map_on_another_datum_downloads_no_grid(tmp_path):
    requests = []
    with serve(requests=requests) as address:
        settings = {"PROJ_NETWORK": "ON", "PROJ_NETWORK_ENDPOINT": address, "no_proxy": "127.0.0.1"}
        settings["PROJ_USER_WRITABLE_DIRECTORY"] = str(tmp_path)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", NAD27_MAP], env=os.environ | settings, **pipes) as run:
            assert run.stdout.readline() == "drawn\n"
            assert requests == []
            run.communicate("\n")
    assert requests  # The user's own conversion still asks for the grid.


def poppler(program, *arguments):
    require_poppler()
    return subprocess.run([program, *arguments], capture_output=True, check=True).stdout.decode()


def test_a_pdf_has_real_text_in_truetype_fonts_and_an_image_for_dense_points(tmp_path):
    scene = scene_of(scatter((10, 50), 3e3, 6_000), 2)
    with matplotlib.rc_context({"pdf.fonttype": 3}):
        save_map(scene, path := tmp_path / "map.pdf", title="Łódź Москва", dpi=50)
    lines = poppler("pdftotext", path, "-").splitlines()
    assert lines.count("Łódź Москва") == lines.count("1 km") == 1  # The scale's halo is not text.
    assert all("CID TrueType" in font for font in poppler("pdffonts", path).splitlines()[2:])
    assert " image " in poppler("pdfimages", "-list", path) and path.stat().st_size < 100_000


def test_a_reports_text_mixes_scripts_in_their_own_order_and_is_never_markup(tmp_path):
    require_font_with("避")
    title, subtitle = "Sales Продажи 売上 المبيعات", "#panic() $a$ *b* = c // d \\ " + "W" * 70
    result = geo.cluster(pd.DataFrame(TOWN.coordinates, columns=["lon", "lat"]), k=1)
    result.save_report(path := tmp_path / "report.pdf", title=title, subtitle=subtitle)
    page = poppler("pdftotext", "-bbox", "-l", "1", path, "-")
    words = re.findall(r'xMin="(.+?)" yMin=".+?" xMax="(.+?)" yMax=".+?">(.+?)<', page)
    shown = "".join(filter(str.isprintable, "".join(word for *_, word in words)))
    # Poppler lists the letters as they stand from left to right, so Arabic comes out reversed.
    assert "SalesПродажи売上" + "المبيعات"[::-1] + subtitle.replace(" ", "") in shown
    assert max(float(right) for _, right, _ in words) < 551
