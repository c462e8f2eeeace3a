"""What a client does with a page, in Chromium, on a phone and on a desktop."""

import subprocess

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image, ImageColor
from pyproj import Transformer
from support.command_line import DATA
from support.extracts import write_extract
from support.installed import require_poppler
from support.pages import DRAWN, LOOK_AT, colors_at, map_middle, opened, tooltip, tooltip_at
from support.scenes import WGS84

import geocluster as geo
from geocluster.maps import Scene, cluster_colors, explore

both_widths = pytest.mark.parametrize("width", [390, 1280])
IN_WINDOW = """async (places) => {
    const {map} = await shownPage, box = map.getContainer().getBoundingClientRect();
    return places.map(([x, y]) => map.latLngToContainerPoint([y, x])).map(at => [box.x + at.x, box.y + at.y]);
}"""


@pytest.fixture(scope="module")
def plan():
    options = {"weight": "population", "balanced": True, "names": True, "id": "name"}
    return geo.cluster(
        DATA / "georgia_counties.geojson", 6, words={"row": "county", "name": "county"}, **options
    )


@pytest.fixture(scope="module")
def html(plan):
    return plan.explore(territories=True, projection="PlateCarree", basemap=False).html


def in_window(tab, geometries):
    """Shapes of a page in Plate Carrée, in the window's pixels."""
    return shapely.transform(
        np.asarray(geometries), lambda xy: np.array(tab.evaluate(IN_WINDOW, xy.tolist()))
    )


def tags(tab):
    boxes = {" ".join(tag.text_content().split()): tag.bounding_box() for tag in tab.locator(".name").all()}
    return {
        name: shapely.box(b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"])
        for name, b in boxes.items()
    }


def find(tab, text):
    tab.get_by_role("searchbox").fill(text)
    tab.keyboard.press("Enter")
    tab.wait_for_selector(DRAWN)


@both_widths
def test_a_county_is_found_by_name_and_a_territory_is_isolated(browser, plan, html, width):
    layer, totals = plan.layer.set_index("name"), plan.layer.groupby("cluster_name").population.sum()
    with opened(browser, html, width=width) as (tab, _):
        for name, total in totals.items():
            assert tab.get_by_text(f"{name} ({total:,})").count() == 1
        assert tab.get_by_text(f"Total: {totals.sum():,}").count() == 1

        territories = in_window(tab, layer.dissolve("cluster").geometry)
        tab.get_by_role("button", name=f"Show only {plan.names[5]}").click()
        tab.wait_for_selector(DRAWN)
        assert [*tags(tab)] == [plan.names[5]]
        edges = shapely.points(shapely.get_coordinates(territories[:5])[::5])
        far = shapely.get_coordinates(
            edges[shapely.distance(edges, territories[5] | tags(tab)[plan.names[5]]) > 9]
        )
        shown = colors_at(tab, far, "#map :is(.leaflet-control, .leader)")
        assert len(far) > 50 and set(shown) == {"#ffffff"}
        tab.get_by_role("button", name="Show all").click()
        assert {*tags(tab)} == {*plan.names}

        find(tab, "clay")  # Clayton begins so too.
        assert tooltip(tab)[:2] == [("County", "Clay"), ("Territory", layer.cluster_name["Clay"])]
        assert in_window(tab, [layer.geometry["Clay"]])[0].contains(shapely.Point(map_middle(tab)))
        find(tab, str(layer.population["Clay"]))
        assert tab.get_by_text("Nothing has that name").is_visible()


@both_widths
def test_each_territory_in_view_has_its_name_and_on_no_other(browser, plan, html, width):
    shapes = plan.layer.dissolve("cluster").geometry
    with opened(browser, html, width=width) as (tab, _):
        for zoom, least_area in [(0, 0), (1, 9_000), (3, 9_000), (6, 9_000)]:
            if zoom:
                tab.evaluate(LOOK_AT, [-83.9, 33.4, zoom])
            frame, found = tab.locator("#map").bounding_box(), tags(tab)
            window = shapely.box(0, frame["y"], frame["width"], frame["y"] + frame["height"])
            for name, territory in zip(plan.names, in_window(tab, shapes), strict=True):
                assert name in found or (territory & window).area <= least_area
                assert all(
                    (box & territory).area < 0.05 * box.area for other, box in found.items() if other != name
                )
            assert found and all(window.contains(box) for box in found.values())


@both_widths
def test_the_whole_map_is_printed(browser, plan, html, width, tmp_path):
    require_poppler()
    with opened(browser, html, width=width) as (tab, _):
        before = tags(tab)
        tab.pdf(path=tmp_path / "page.pdf", format="A4")
        tab.wait_for_selector(DRAWN)
        assert tags(tab) == before
    subprocess.run(
        ["pdftoppm", "-r", "96", "-png", "-singlefile", "page.pdf", "page"], cwd=tmp_path, check=True
    )
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"), dtype=float)
    fills = 0.85 * np.array([*map(ImageColor.getrgb, cluster_colors(plan.scene)[:-1])]) + 0.15 * 255
    counts = np.array([(np.abs(pixels - fill).max(axis=2) < 4).sum() for fill in fills])
    areas = shapely.area(plan.layer.dissolve("cluster").geometry.to_numpy())
    assert counts.sum() > 120_000 and counts / counts.sum() == pytest.approx(areas / areas.sum(), abs=0.015)


def test_the_keyboard_reaches_tooltips(browser, plan, html):
    with opened(browser, html) as (tab, _):
        tab.keyboard.press("Tab")
        assert tab.get_by_text("Arrow keys move the map").is_visible()
        read = []
        for key in ("Enter", "Enter", "Enter", "Shift+Enter"):
            tab.keyboard.press(key)
            read.append(tuple(tooltip(tab)))
        assert len({*read}) == 3 and read[3] == read[1] and dict(read[0])["County"] in {*plan.layer.name}
        tab.keyboard.press("Escape")
        assert not tooltip(tab)


@both_widths
def test_a_site_that_was_not_chosen_has_its_own_name_and_a_walk_its_unit(browser, width, tmp_path):
    street = [(10 + step / 100, 50 + step / 400) for step in range(5)]
    extract = write_extract(tmp_path / "town.osm", [(street, "highway=residential")])
    homes = geopandas.GeoSeries.from_xy(*np.transpose(street), crs=4326)
    schools = geopandas.GeoDataFrame(
        {"school": ["École", "Park"], "head": ["Secret", "Private"]}, geometry=[*homes[[0, 2]]], crs=4326
    )
    result = geo.cluster(
        homes, 1, method="sites", candidates=schools, network=extract, travel="walk", names="school"
    )
    assert "Secret" in result.explore(tooltip="head", basemap=False).html
    if width > 390:
        result.save_bundle(tmp_path / "plan.gpkg")
        result = geo.load(tmp_path / "plan.gpkg")
        assert b"Secret" not in (tmp_path / "plan.gpkg").read_bytes()
    html = result.explore(projection="PlateCarree", basemap=False).html
    assert "Secret" not in html and "Private" not in html
    with opened(browser, html, width=width) as (tab, _):
        places = tab.evaluate(IN_WINDOW, street)
        assert tooltip_at(tab, places[0])[0] == ("Site not chosen", "École")
        assert tooltip_at(tab, places[2])[0] == ("Chosen site", "Park")
        assert dict(tooltip_at(tab, places[3]))["Walk"] == f"{WGS84.inv(*street[2], *street[3])[2]:.0f} m"
        find(tab, "ecole")
        assert tooltip(tab)[0] == ("Site not chosen", "École")


@both_widths
def test_a_world_map_names_places_and_has_a_true_scale_once_zoomed_in(browser, width):
    lonlat = np.random.default_rng(0).uniform((-180, -70), (180, 70), (300, 2))
    scene = Scene(
        lonlat, lonlat[:, 0] > 0, [], names=["West", "East"], attributes=pd.DataFrame(index=range(300))
    )
    ends = np.array([(10, 60), (11, 60)])
    xy = np.column_stack(Transformer.from_crs(4326, 8857, always_xy=True).transform(*ends.T))
    with opened(browser, explore(scene, projection="world").html, width=width) as (tab, _):
        tab.evaluate(LOOK_AT, [*xy[0], 4])
        assert "Oslo" in tab.locator(".town").all_text_contents()
        bar, (start, end) = tab.locator(".leaflet-control-scale-line"), tab.evaluate(IN_WINDOW, xy.tolist())
        km_per_px = float(bar.text_content().removesuffix(" km")) / bar.bounding_box()["width"]
        assert km_per_px * (end[0] - start[0]) == pytest.approx(WGS84.inv(*ends.ravel())[2] / 1000, rel=0.04)
        find(tab, "sao paulo")
        assert "São Paulo" in tab.locator(".town").all_text_contents()


SMALLEST_TEXT_PX = """() => Math.min(...[...document.body.querySelectorAll("*")]
    .filter(each => [...each.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim()))
    .map(each => parseFloat(getComputedStyle(each).fontSize)))"""


@pytest.mark.parametrize(
    "options",
    [
        {"k": 3, "weight": "population", "balanced": True},
        {"k": 3, "method": "sites", "weight": "population"},
        {"k": 3, "attributes": ["poverty", "rural", "elderly", "graduates"]},
        {"method": "hotspots", "value": "poverty"},
    ],
    ids=["territories", "sites", "typology", "hot spots"],
)
def test_a_report_has_no_small_text_and_fits_the_window(browser, options, tmp_path):
    geo.cluster(DATA / "georgia_counties.geojson", **options).save_report(tmp_path / "report.html")
    for width in (390, 1280):
        with browser.new_page(viewport={"width": width, "height": 700}) as tab:
            tab.set_content((tmp_path / "report.html").read_text("utf-8"))
            assert tab.evaluate(SMALLEST_TEXT_PX) >= 10
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
