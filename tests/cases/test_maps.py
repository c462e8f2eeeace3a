"""Users' text is drawn as typed in valid files, and a network is credited wherever it is drawn."""

import re
import subprocess
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import pyplot
from support.installed import require_poppler
from support.scenes import scatter, scene_of

import geocluster as geo
from geocluster import maps
from geocluster.maps.streets import Streets

OSM = "© OpenStreetMap contributors"
DOLLARS = "Sales of $1M (+5%) to $2M"
TYPED_AND_SHOWN = [
    (DOLLARS, DOLLARS),
    (r"\$a_b^$ {x} & <i> -- 5%", r"\$a_b^$ {x} & <i> -- 5%"),
    ("A\0B\x0bC\x1bD\tE\x85F\ud83dG\uffffH\u202eI", "A B C D E F G H I"),
]
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e\uffff]")


@pytest.fixture(autouse=True)
def no_leftover_figures():
    yield
    pyplot.close("all")


def lines_of(path):
    """The lines of text in a file, which must be valid. Matplotlib's SVG has each in a comment."""
    if path.suffix == ".pdf":
        require_poppler()
        read = subprocess.run(["pdftotext", "-raw", path, "-"], capture_output=True, check=True)
        assert not read.stderr
        return read.stdout.decode().splitlines()
    text = path.read_text("utf-8")
    assert not UNPRINTABLE.search(text)
    if path.suffix == ".svg":
        ElementTree.fromstring(text)
    text = re.sub(r"<(script|style).*?</\1>", "", text, flags=re.S)
    lines = re.findall(r"<!-- (.*?) -->" if path.suffix == ".svg" else r">([^<]+)<", text)
    return [unescape(line).replace("- -", "--") for line in lines]


def count(text, lines):
    return sum(text in line for line in lines)


def rows_with(weight_name):
    lon, lat = scatter((10, 50), 3e3, 20).T
    return pd.DataFrame({"lon": lon, "lat": lat, weight_name: np.arange(1, 21)})


@pytest.mark.parametrize("extension", ["svg", "pdf", "html"])
@pytest.mark.parametrize(("typed", "shown"), TYPED_AND_SHOWN, ids=["dollars", "markup", "controls"])
def test_every_text_on_a_map_is_as_typed(tmp_path, extension, typed, shown):
    scene = scene_of(scatter((10, 50), 3e3, 20), 2, weights=np.ones(20))
    scene = replace(scene, names=[f"N {typed}", "B"], weight_name=f"W {typed}")
    options = {"title": f"T {typed}", "subtitle": f"S {typed}", "credit": f"C {typed}"}
    maps.save_map(scene, path := tmp_path / f"map.{extension}", **options)
    assert all(count(f"{letter} {shown}", lines_of(path)) for letter in "NWTSC")


@pytest.mark.parametrize(("typed", "shown"), TYPED_AND_SHOWN, ids=["dollars", "markup", "controls"])
def test_every_text_on_a_chart_is_as_typed(tmp_path, typed, shown):
    scene, two = scene_of(scatter((10, 50), 3e3, 9), 1), [typed, "B"]
    charts = [
        (maps.plot_history([2, 1], objective=typed, title=typed), 2),
        (maps.plot_profiles([[1], [-1]], [[typed], [2]], [typed], names=two, title=typed), 4),
        (maps.plot_timeline([1, 2], [0, 1], names=two, title=typed), 2),
        (maps.plot_gains([1, 2], [2, 1], objective=typed, names=two, title=typed), 3),
        (maps.plot_center_paths(scene, [scene.centers] * 2, step=[0, 1], title=typed), 1),
    ]
    for chart, n_uses in charts:
        maps.save_figure(chart, path := tmp_path / "chart.svg")
        assert " ".join(lines_of(path)).count(shown) == n_uses


@pytest.mark.parametrize("extension", ["pdf", "html"])
def test_a_report_has_dollars_as_typed_and_no_control_characters(tmp_path, extension):
    result = geo.cluster(rows_with(DOLLARS), k=2, weight=DOLLARS, names=["A\x0bB\x1bC", "$1 (5%) $2"])
    result.save_report(path := tmp_path / f"report.{extension}", title=f"T {DOLLARS}", credit="D\0E")
    assert all(count(text, lines_of(path)) for text in [f"T {DOLLARS}", "A B C", "$1 (5%) $2", "D E"])


def test_a_result_saves_a_png_whose_title_has_dollars(tmp_path):
    result = geo.cluster(rows_with("sales"), k=2)
    result.save_map(tmp_path / "map.png", title=DOLLARS, dpi=30)
    assert result.plot(title=DOLLARS).get_title() == DOLLARS


@pytest.mark.parametrize("extension", ["svg", "pdf", "html"])
@pytest.mark.parametrize("basemap", [True, False, Streets(lambda *_: {})], ids=["usual", "none", "streets"])
def test_a_network_is_credited_once(tmp_path, extension, basemap):
    places = scatter((10, 50), 3e3, 9)
    scene = scene_of(places, 2, network=[shapely.LineString(places)], network_credit=OSM)
    maps.save_map(scene, path := tmp_path / f"map.{extension}", basemap=basemap, credit="Our survey")
    assert " ".join(lines_of(path)).count(OSM) == count("Our survey", lines_of(path)) == 1


def test_figures_of_several_maps_credit_the_network_and_the_streets(tmp_path):
    places = scatter((10, 50), 3e3, 9)
    scene = scene_of(places, 2, network=[shapely.LineString(places)], network_credit=OSM)
    steps = {"paths": [scene.centers] * 2, "step": [0, 1], "basemap": Streets(lambda *_: {})}
    for figure in maps.plot_comparison({"A": scene}), maps.plot_center_paths(scene_of(places, 2), **steps):
        maps.save_figure(figure, path := tmp_path / "maps.svg")
        assert " ".join(lines_of(path)).count(OSM) == 1


@pytest.mark.parametrize("tiles", [False, "https://tiles.invalid/{z}/{x}/{y}"])
def test_a_page_holds_no_row_outside_its_extent(tiles):
    places = np.array([(10, 50), (10.1, 50.1), (10.3, 50), (10.31, 50.1), (30, 10)])
    shapes = [shapely.Point(places[0]), *shapely.buffer(shapely.points(places[1:3]), 0.01), None, None]
    table = pd.DataFrame({"owner": ["Shown A", "Shown B", "Private C", "Private D", "Private E"]})
    scene = maps.Scene(places, [0, 0, 1, 1, 2], places[::2], shapes=shapes, attributes=table)
    page = maps.explore(scene, extent=(9.9, 49.9, 10.2, 50.2), tiles=tiles).html
    assert "Shown A" in page and "Shown B" in page and "Private" not in page
    assert '"10.3"' not in page and '"10.3"' in maps.explore(scene).html  # A centre's tooltip has its place.


def test_a_vector_file_hides_no_row_beyond_its_frame(tmp_path):
    def n_symbols(places):
        scene = maps.Scene(places, [0] * len(places), [])
        maps.save_map(scene, tmp_path / "map.svg", extent=(10, 50, 10.2, 50.2), legend=False)
        return (tmp_path / "map.svg").read_text("utf-8").count("<use ")

    inside = [(10.1, 50.1), (10.15, 50.1)]
    assert n_symbols([*inside, (9.998, 50.1), (10.1, 49.998)]) == n_symbols(inside) > n_symbols(inside[:1])
