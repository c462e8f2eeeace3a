"""The interactive map: its size, the time to write it beside folium's, and its speed in headless Chromium.

python -m benchmarks.page [--points N] [--polygons N]

A drag step lasts from a move of the pointer until the second frame after it. A blank page shows the floor.
Each page is dragged half a window and back, at the first view and again after zooming in twice.
"""

import argparse
import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import shapely
from playwright.sync_api import sync_playwright

import geocluster as geo
from benchmarks import workloads
from benchmarks.measure import print_header, print_row, timed

N_CLUSTERS = 12
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
WINDOW = {"width": 1280, "height": 800}
DRAG = [(500 + 20 * step, 300 + 8 * step) for step in (*range(1, 31), *range(29, -1, -1))]
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def jobs(n_points, n_polygons):
    """Yield each page's name, its result, and the map's options."""

    def fit(geometry, **options):
        sales = np.random.default_rng(0).lognormal(8, 1, len(geometry)).round(2)
        layer = geopandas.GeoDataFrame({"sales": sales}, geometry=geometry, crs=4326)
        return geo.cluster(layer, k=N_CLUSTERS, **options)

    for name, lonlat in (("world", workloads.places(n_points)), ("one city", workloads.city(n_points))):
        points, name = shapely.points(lonlat), f"{n_points:,} points, {name}"
        yield name, fit(points), {}
        yield f"{name}, sized by weight", fit(points, weight="sales"), {"size_by_weight": True}
    yield f"{n_polygons:,} polygons", fit(workloads.cells(n_polygons)[0]), {}


def folium_page(result, path):
    """The same rows and tooltips. This page fetches its scripts and basemap when it is opened."""
    result.layer[["cluster", "dist_m", "geometry"]].explore("cluster", categorical=True).save(path)


def wait_until_drawn(tab):
    tab.wait_for_selector("#map[aria-busy=false]:not(:has(.leaflet-zoom-anim))", timeout=120_000)


def drag_steps(tab):
    """The seconds that each step of a drag takes."""

    def step(place):
        tab.mouse.move(*place)
        tab.evaluate(TWO_FRAMES)

    tab.mouse.move(*DRAG[-1])
    tab.mouse.down()
    seconds = [timed(partial(step, place))[0] for place in DRAG]
    tab.mouse.up()
    return seconds


def drag_cells(steps_s):
    return [f"{1000 * seconds:.0f} ms" for seconds in (statistics.median(steps_s), max(steps_s))]


def zoom_in(tab):
    tab.get_by_role("button", name="Zoom in").dispatch_event("click")
    tab.evaluate(TWO_FRAMES)
    wait_until_drawn(tab)


def use(browser, path):
    """The seconds to open the page, to finish a zoom, and for each step of the drags."""
    with browser.new_page(viewport=WINDOW) as tab:
        open_s, _ = timed(lambda: (tab.goto(path.as_uri()), wait_until_drawn(tab)))
        steps_s = drag_steps(tab)
        zoom_s, _ = timed(partial(zoom_in, tab), repeats=2)
        return open_s, zoom_s, steps_s + drag_steps(tab)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--polygons", type=int, default=50_000)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        ours, theirs = Path(folder) / "ours.html", Path(folder) / "folium.html"
        for _, result, options in jobs(100, 100):
            result.save_map(ours, **options)
            folium_page(result, theirs)
        titles = ["Size", "Written in", "folium", "Times as fast", "Opens in", "Zoom"]
        print_header("Page", *titles, "Drag step: median", "Slowest")
        for name, result, options in jobs(sizes.points, sizes.polygons):
            ours_s, _ = timed(partial(result.save_map, ours, **options), repeats=3)
            peer_s, _ = timed(partial(folium_page, result, theirs))
            open_s, zoom_s, steps_s = use(browser, ours)
            print_row(
                name,
                f"{ours.stat().st_size / 1e6:.1f} MB",
                f"{ours_s:.2f} s",
                f"{peer_s:.1f} s, {theirs.stat().st_size / 1e6:.0f} MB",
                f"{peer_s / ours_s:.1f}",
                *(f"{seconds:.1f} s" for seconds in (open_s, zoom_s)),
                *drag_cells(steps_s),
            )
        with browser.new_page(viewport=WINDOW) as blank:
            print_row("A blank page", *[""] * len(titles), *drag_cells(drag_steps(blank) + drag_steps(blank)))
    print("\nThe targets for 100,000 points are at most 5 MB, and a drag step under 100 ms.")


if __name__ == "__main__":
    main()
