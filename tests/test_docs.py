"""The manual's Python examples run, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pytest
from pyproj import Geod

import geocluster as geo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M) for page in PAGES
}


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES[page]], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    if any("dask" in example for example in EXAMPLES[page]):
        pytest.importorskip("dask")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "__main__"}
    for number, example in enumerate(EXAMPLES[page], start=1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), namespace)
        plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    links = re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text("utf-8"))
    assert [link for link in links if link[1] not in anchors(page.parent / (link[0] or page.name))] == []


def test_the_recipes_do_what_they_say(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {"geo": geo, "np": np, "world": gpd.read_file("data/world_cities.shp")}
    names["counties"] = gpd.read_file("data/georgia_counties.geojson")
    for example in EXAMPLES[ROOT / "docs" / "methods.md"][-2:]:
        exec(example, names)
    every, kept = names["world"].cx[-11:30, 42:62].get_coordinates(), names["thinned"].get_coordinates()
    pairs = np.broadcast_arrays(*every.to_numpy().T[:, :, None], *kept.to_numpy().T[:, None])
    n_near = (Geod(ellps="WGS84").inv(*pairs)[2] <= 50_000).sum(axis=1)
    assert n_near.min() == 1 == n_near[every.index.isin(kept.index)].max()
    assert np.ptp(np.bincount(names["folds"])) <= 1 and len(names["scores"]) == 5
