import socket

import matplotlib
import pytest
from matplotlib import pyplot
from playwright.sync_api import sync_playwright
from support.installed import require_browser

from geocluster.maps import tile_cache

matplotlib.use("agg")

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
    path = require_browser()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(autouse=True)
def no_network_and_no_leftover_figures(monkeypatch):
    """Only the tests' own server on localhost can be looked up."""
    look_up = socket.getaddrinfo

    def only_localhost(host, *arguments, **keywords):
        if host != "127.0.0.1":
            pytest.fail(f"The map tried to reach {host}.")
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", only_localhost)
    yield
    pyplot.close("all")


@pytest.fixture(autouse=True)
def tile_folder(monkeypatch, tmp_path_factory):
    """Each test has a cache of tiles to itself."""
    folder = tmp_path_factory.mktemp("cache") / "tiles"
    monkeypatch.setattr(tile_cache, "cache_folder", lambda: folder)
    return folder
