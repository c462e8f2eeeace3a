import shutil
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_hex
from PIL import Image
from playwright.sync_api import sync_playwright
from support.scenes import scatter, scene_of
from support.web import QUARTER_COLORS, serve

from geocluster.errors import InputError
from geocluster.maps import Scene, explore, save_map
from geocluster.maps.colors import cluster_colors
from geocluster.maps.interactive import page

MARKUP = ["<img src=x>", "{% a", "{{ 1+1 }}", "</script>", "@x $y", "$$a^2$$"]
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]

SCREEN_PLACES = """() => {
    const plot = Bokeh.index.roots[0], box = plot.el.getBoundingClientRect();
    return plot.model.renderers.filter(r => r.name == "points").flatMap(({data_source: {data}}) =>
        Array.from(data.x, (x, i) =>
            [box.x + plot.frame.x_scale.compute(x), box.y + plot.frame.y_scale.compute(data.y[i])]));
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not installed, or not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def opened(browser, html, headers=None):
    """The page in a tab, and the addresses that it asked for. A script error fails the test."""
    requests, errors = [], []
    with serve(html, headers) as address, browser.new_page(viewport={"width": 900, "height": 600}) as tab:
        tab.on("request", lambda request: requests.append(request.url.removeprefix(address)))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto(address, timeout=120_000)
        tab.wait_for_function("window.Bokeh?.documents[0]?.is_idle", timeout=120_000)
        yield tab, requests
    assert not errors


def colors_at(tab, places):
    pixels = np.asarray(Image.open(BytesIO(tab.screenshot())))
    return [to_hex(pixels[int(y), int(x), :3] / 255) for x, y in places]


def test_points_tooltips_and_switches_work_offline(browser, tmp_path):
    attributes = pd.DataFrame({text: [text] * 3 for text in MARKUP})
    title = " ".join(MARKUP)
    scene = Scene(
        [(179, -17), (180, -18), (-179, -17)], [0, 1, -1], [], attributes=attributes, names=[MARKUP[0], title]
    )
    save_map(scene, tmp_path / "map.html", title=title, hulls=True)
    with opened(browser, (tmp_path / "map.html").read_text(encoding="utf-8")) as (tab, requests):
        noise, first, second = places = tab.evaluate(SCREEN_PLACES)
        assert colors_at(tab, [first, second, noise]) == cluster_colors(scene)
        assert np.diff([first[0], second[0], noise[0]]) == pytest.approx(
            [(noise[0] - first[0]) / 2] * 2, rel=0.01
        )

        tab.mouse.move(*first)
        tab.locator(".bk-tooltip-row-value").first.wait_for()
        values, names = (
            tab.locator(f".bk-tooltip-row-{part}").all_text_contents() for part in ("value", "label")
        )
        assert [text.strip() for text in values] == [MARKUP[0], *MARKUP]
        assert [text.strip(": ") for text in names] == ["Cluster", *MARKUP]
        assert tab.locator("img").count() == 0 and tab.title() == title

        tab.get_by_text(f"{title} (1)").click()
        tab.wait_for_function("Bokeh.index.roots[0].model.renderers.some(r => !r.visible)")
        assert colors_at(tab, places)[2] != cluster_colors(scene)[1]

        tab.mouse.move(*second)
        tab.mouse.wheel(0, -300)
        tab.wait_for_function(f"({SCREEN_PLACES})()[0][0] > {noise[0] + 10}")
        assert [url for url in requests if not url.startswith("data:")] == ["/"]


def test_tiles_line_up_across_180(browser):
    scene = Scene([(179.5, 0.5), (-179, -1)], [0, 1], [])
    with (
        serve() as tiles,
        opened(browser, explore(scene, tiles=tiles + "/tiles/{z}/{x}/{y}").html) as (tab, _),
    ):
        tab.wait_for_load_state("networkidle")
        start, end = np.array(tab.evaluate(SCREEN_PLACES))
        expected = [to_hex(np.divide(QUARTER_COLORS[quarter], 255)) for quarter in [(1, 0), (0, 1)]]
        assert colors_at(tab, [start + share * (end - start) for share in (0.31, 0.36)]) == expected


def test_a_page_sends_its_origin_for_tiles_even_where_its_host_sends_none(browser):
    requests, scene = [], Scene([(10, 5), (11, 6)], [0, 1], [])
    with serve(requests=requests) as tiles:
        html = explore(scene, tiles=tiles + "/tiles/{z}/{x}/{y}").html
        with opened(browser, html, {"Referrer-Policy": "no-referrer"}) as (tab, _):
            tab.wait_for_load_state("networkidle")
            assert {request["Referer"] for request in requests} == {tab.url}


def test_every_kind_of_layer_reaches_the_page():
    shapes = [shapely.box(0, 0, 0.1, 0.1), shapely.LineString([(0, 0.2), (0.1, 0.2)]), shapely.Point(0.2, 0)]
    scene = scene_of([(0.05, 0.05), (0.05, 0.2), (0.2, 0)], 2, shapes=shapes)
    shown = explore(scene, territories="data", spokes=True)
    assert all(name in shown.html for name in ("MultiPolygons", "Territories", "Spokes", "Centres"))
    assert shown._repr_html_().count("<") == 4
    assert "Scatter" in explore(Scene([(500, 0), (0, 900)], [0, 0], [(250, 450)], planar=True)).html


def test_too_many_points_are_refused(monkeypatch):
    monkeypatch.setattr(page, "MOST_ROWS", 5)
    with pytest.raises(InputError, match="up to 5 points, and there are 6"):
        explore(scene_of(scatter((0, 0), 1e3, 6)))
