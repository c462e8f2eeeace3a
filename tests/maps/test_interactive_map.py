import json
import re

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_hex
from pyproj import Transformer
from support.extracts import write_extract
from support.pages import DRAWN, LOOK_AT, colors_at, map_middle, opened, tooltip_at
from support.scenes import WGS84, scatter, scene_of
from support.web import QUARTER_COLORS, serve

import geocluster as geo
from geocluster.errors import InputError
from geocluster.maps import Scene, explore, save_map
from geocluster.maps.colors import cluster_colors
from geocluster.maps.interactive import page
from geocluster.maps.streets import THEMES
from geocluster.maps.style import INK

MARKUP = ["<img src=x>", "{% a", "{{ 1+1 }}", "</script><b>", "<!--<script>", "@x $y", "$$a^2$$"]

SCREEN_PLACES = """async () => {
    const {map, layers} = await shownPage, box = map.getContainer().getBoundingClientRect();
    const {x, y} = layers.find(layer => layer.entry == "Points");
    return Array.from(x, (_, i) => map.latLngToContainerPoint([y[i], x[i]])).map(
        at => [box.x + at.x, box.y + at.y]);
}"""


def layers_of(shown):
    return json.loads(re.search(r'application/json">(.*?)</script>', shown.html)[1])["layers"]


def test_points_tooltips_and_switches_work_offline(browser, tmp_path):
    attributes = pd.DataFrame({text: [text] * 3 for text in MARKUP})
    title = " ".join(MARKUP)
    places, names = [(179, -17), (180, -18), (-179, -17)], [MARKUP[0], title]
    scene = Scene(
        places, [0, 1, -1], [(179, -18)], [1] * 3, attributes=attributes, names=names, weight_name=title
    )
    save_map(scene, tmp_path / "map.html", title=title, subtitle=title, credit=title, hulls=True)
    with opened(browser, (tmp_path / "map.html").read_text(encoding="utf-8")) as (tab, requests):
        noise, first, second = places = tab.evaluate(SCREEN_PLACES)
        assert colors_at(tab, [first, second, noise]) == cluster_colors(scene)
        assert np.diff([first[0], second[0], noise[0]]) == pytest.approx(
            [(noise[0] - first[0]) / 2] * 2, rel=0.01
        )

        assert tooltip_at(tab, first) == [("Cluster", MARKUP[0]), *zip(MARKUP, MARKUP, strict=True)]
        assert tab.locator("h1, header p, footer p").all_text_contents()[:3] == [title] * 3
        assert tab.locator(".name").first.text_content() == MARKUP[0]
        assert tab.locator("img, b").count() == 0 and tab.title() == title

        tab.get_by_text(f"{title} (1)").click()
        tab.wait_for_selector(DRAWN)
        assert colors_at(tab, places)[2] != cluster_colors(scene)[1] and not tooltip_at(tab, second)

        tab.mouse.move(*first)
        tab.mouse.wheel(0, -300)
        tab.wait_for_selector(".name", state="detached")
        tab.wait_for_selector(DRAWN)
        assert tab.evaluate(SCREEN_PLACES)[0][0] > noise[0] + 10
        tab.get_by_title("Show the whole map").click()
        assert tab.evaluate(SCREEN_PLACES) == places
        assert requests == ["/"]


def test_a_packed_world_is_right_to_the_street(browser):
    rng, row = np.random.default_rng(0), 777
    lonlat = rng.uniform((-180, -80), (180, 80), (1_500, 2))
    lonlat[row] = 174.776236, -41.286461
    columns = {"id": 2**60 + np.arange(1_500), "name": [f"Ōtaki {i}" for i in range(1_500)]}
    columns |= {"single": np.full(1_500, 0.1, np.float32), "sum": 0.1 + 0.2, "none": np.nan}
    scene = Scene(lonlat, rng.integers(3, size=1_500), [], attributes=pd.DataFrame(columns))
    x, y = Transformer.from_crs(4326, 8857, always_xy=True).transform(*lonlat[row])
    with opened(browser, explore(scene, projection="world", basemap=False).html) as (tab, _):
        tab.evaluate(LOOK_AT, [x, y, 18])  # A pixel is then about 0.2 m.
        tab.wait_for_selector(DRAWN)
        assert colors_at(tab, [map_middle(tab)]) == [cluster_colors(scene)[scene.labels[row]]]
        values = [value for _, value in tooltip_at(tab, map_middle(tab))]
        assert values == [str(scene.labels[row]), str(2**60 + row), "Ōtaki 777", "0.1", "0.3", ""]


def test_polygons_keep_their_holes_and_lines_have_tooltips(browser):
    ring = shapely.box(-3, -3, 3, 3).difference(shapely.box(-1, -1, 1, 1))
    shapes = [shapely.MultiPolygon([shapely.box(4, -1, 6, 1), ring]), shapely.LineString([(-5, -3), (-5, 3)])]
    scene = Scene([(2, 0), (-5, 0)], [0, 1], [], shapes=shapes)
    html = explore(scene, projection="PlateCarree", basemap=False, colors=["black", "red"]).html
    with opened(browser, html) as (tab, _):
        # At zoom 6 the ring is far larger than the window, and none of its vertices is in view.
        for lon, zoom, cluster in [(0, 0, None), (5, 0, "0"), (-5, 1, "1"), (0, 6, None), (2, 6, "0")]:
            tab.evaluate(LOOK_AT, [lon, 0, zoom])
            tab.wait_for_selector(DRAWN)
            assert (colors_at(tab, [map_middle(tab)]) == ["#ffffff"]) == (cluster is None)
            assert dict(tooltip_at(tab, map_middle(tab))).get("Cluster") == cluster


def test_a_phone_shows_the_whole_map_with_names_apart_and_a_true_scale(browser):
    lonlat = np.array([(7, 51), (14, 51), (10, 48), (10, 54)])
    scene = Scene(lonlat, range(4), lonlat, names=["West", "East", "South", "North"])
    with opened(browser, explore(scene, title="Germany").html, width=380) as (tab, _):
        places, frame = tab.evaluate(SCREEN_PLACES), tab.locator("#map").bounding_box()
        assert frame["width"] == 380 and frame["height"] > 300
        assert all(0 < x < 380 and 0 < y - frame["y"] < frame["height"] for x, y in places)
        boxes = [label.bounding_box() for label in tab.locator(".name, .town").all()]
        boxes = [shapely.box(b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]) for b in boxes]
        assert len(boxes) > 6 and shapely.union_all(boxes).area > 0.98 * shapely.area(boxes).sum()
        bar = tab.locator(".leaflet-control-scale-line")
        km_per_px = float(bar.text_content().removesuffix(" km")) / bar.bounding_box()["width"]
        apart_km = WGS84.inv(*lonlat[0], *lonlat[1])[2] / 1000
        assert km_per_px * (places[1][0] - places[0][0]) == pytest.approx(apart_km, rel=0.02)


def test_a_cross_that_hides_its_cluster_shows_its_colour():
    scene = Scene([(0, 0), (0, 0.001), (9, 0), (9, 4)], [0, 0, 1, 1], [(0, 0.0005), (9, 2)])
    crosses = [layer for layer in layers_of(explore(scene, basemap=False)) if layer["entry"] == "Centre"]
    assert [(layer["cluster"], layer["color"]) for layer in crosses] == [([1], INK), ([0], None)]


def test_planar_data_has_axes(browser):
    with opened(browser, explore(Scene([(500, 0.25), (0, 0.75)], [0, 1], [], planar=True)).html) as (tab, _):
        first, _ = tab.evaluate(SCREEN_PLACES)
        assert tooltip_at(tab, first) == [("Cluster", "0"), ("x", "500"), ("y", "0.25")]
        tick = tab.locator(".axes .left").get_by_text("500", exact=True)
        assert tick.bounding_box()["x"] == pytest.approx(first[0], abs=1.5)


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
    assert {(layer["entry"], layer["kind"]) for layer in layers_of(shown)} == {
        *[("Features", "areas"), ("Features", "lines"), ("Territories", "areas"), ("Territories", "lines")],
        *[("Spokes", "lines"), ("Points", "markers"), ("Centre", "markers")],
    }
    assert shown._repr_html_().count("<") == 4


def test_an_extract_is_drawn_and_credited(tmp_path):
    extract = write_extract(tmp_path / "town.osm", [([(9.9, 50.005), (10.1, 50.005)], "highway=primary")])
    shown = geo.cluster(pd.DataFrame({"lon": [10, 10.02], "lat": [50, 50.01]}), k=1).explore(basemap=extract)
    lines = [layer["color"] for layer in layers_of(shown) if layer["kind"] == "lines"]
    assert lines == [theme.color for theme in THEMES if theme.name == "main roads"]
    assert "Basemap: © OpenStreetMap contributors" in shown.html


def test_too_many_points_are_refused(monkeypatch):
    monkeypatch.setattr(page, "MOST_ROWS", 5)
    with pytest.raises(InputError, match="up to 5 points, and there are 6"):
        explore(scene_of(scatter((0, 0), 1e3, 6)))
