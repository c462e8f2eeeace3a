"""Open an interactive map in the browser, and read it."""

from contextlib import contextmanager
from io import BytesIO

import numpy as np
from matplotlib.colors import to_hex
from PIL import Image

from support.web import serve

DRAWN = "#map[aria-busy=false]:not(:has(.leaflet-zoom-anim))"
LOOK_AT = "async ([x, y, zoom]) => void (await shownPage).map.setView([y, x], zoom, {animate: false})"


@contextmanager
def opened(browser, html, headers=None, width=900):
    """The page in a tab, and the addresses that it asked for. A script error fails the test."""
    requests, errors = [], []
    with serve(html, headers) as address, browser.new_page(viewport={"width": width, "height": 600}) as tab:
        tab.on("request", lambda request: requests.append(request.url.removeprefix(address)))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto(address, timeout=120_000)
        tab.wait_for_selector(DRAWN, timeout=120_000)
        yield tab, requests
    assert not errors


def colors_at(tab, places, hidden=None):
    """The colours at some places of the window, once the elements that match `hidden` are out of the way."""
    pixels = np.asarray(Image.open(BytesIO(tab.screenshot(style=hidden and hidden + "{visibility: hidden}"))))
    return [to_hex(pixels[int(y), int(x), :3] / 255) for x, y in places]


def tooltip(tab):
    cells = tab.locator(".tooltip:visible td").all_text_contents()
    return list(zip(cells[::2], cells[1::2], strict=True))


def tooltip_at(tab, place):
    tab.mouse.move(*place)
    return tooltip(tab)


def map_middle(tab):
    box = tab.locator("#map").bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
