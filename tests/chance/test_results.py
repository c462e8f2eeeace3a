"""Tested clusters through the printout, the maps, the report, the bundle and the command line."""

import json
import re

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from support.chance import city, disc, metres_from
from support.command_line import geocluster, succeed

import geocluster as geo


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    rows = city(rng, 500, 100, 1200)
    is_inside = metres_from(rows, 179.999, -17.02) < 1500
    return rows.assign(ill=rng.poisson(2 + 3 * is_inside), people=1000, side=np.arange(600) % 2, same=1)


JOBS = {
    "events": lambda rows: {"method": "hotspots"},
    "groups": lambda rows: {"method": "hotspots", "by": "side", "correction": None},
    "rates": lambda rows: {"method": "hotspots", "value": rows.ill, "population": "people"},
    "scan": lambda rows: {"method": "scan", "cases": rows.ill > 3, "controls": rows.ill <= 3},
    "no spot": lambda rows: {"method": "hotspots", "value": "side"},
    "no circle": lambda rows: {"method": "scan", "cases": "side", "population": "people"},
    "untested": lambda rows: {"method": "hotspots", "value": "same", "statistic": "moran"},
}


@pytest.mark.parametrize("job", JOBS)
def test_a_bundle_keeps_the_whole_result(job, rows, tmp_path):
    result = geo.cluster(rows, **JOBS[job](rows))
    assert (result.n_clusters > 0) == (job in ("events", "groups", "rates", "scan"))
    result.save_bundle(tmp_path / "result.gpkg")
    loaded = geo.load(tmp_path / "result.gpkg")
    assert repr(loaded) == repr(result) and (loaded.labels == result.labels).all()
    assert json.dumps(loaded.summary()["tests"]) == json.dumps(result.summary()["tests"])
    assert len(loaded.hulls()) == (loaded.centers.n > 0).sum()
    assert (loaded.assign(rows).cluster == result.labels).all()
    if job in ("events", "groups"):
        pd.testing.assert_frame_equal(*(each.cells().drop(columns="spot") for each in (loaded, result)))


@pytest.mark.parametrize(
    ("job", "words"),
    [
        ("events", "cells of equal area"),
        ("scan", "dealt out at random 999 times"),
        ("no spot", "finds no hot spot"),
    ],
)
def test_the_report_says_what_was_tested(job, words, rows, tmp_path):
    result = geo.cluster(rows, **JOBS[job](rows))
    result.save_report(tmp_path / "report.html", basemap=False)
    text = (tmp_path / "report.html").read_text("utf-8")
    assert words in text and "What chance alone would give" in text
    result.save_map(tmp_path / "map.html", basemap=False)
    assert "Not significant" in (tmp_path / "map.html").read_text("utf-8")


def test_hot_is_red_and_cold_is_blue(rows):
    shading = geo.cluster(rows, method="hotspots", value="lat").scene.shading
    red, _, blue = np.array([[*bytes.fromhex(shading.palette[each][1:])] for each in shading.classes]).T
    assert (red > blue)[rows.lat > -16.95].all() and (red < blue)[rows.lat < -17.07].all()


def test_a_circle_holds_its_rows(rows):
    result = geo.cluster(rows, **JOBS["scan"](rows))
    circle = result.circles().iloc[0]
    assert result.layer[result.labels == 0].intersects(circle.geometry).all()
    assert circle.area_km2 == pytest.approx(np.pi * (circle.radius_m / 1000) ** 2, rel=0.01)


def test_an_edit_ends_the_claim_to_have_been_tested(rows):
    result = geo.cluster(rows, method="hotspots", value="ill")
    result.layer["note"] = "seen"
    assert "The test finds" in repr(result)
    result.layer.loc[599, "ill"] = 0
    assert "The test finds" not in repr(result) and "edited" in repr(result)
    assert result.scene.shading is None


def test_the_command_line(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.assign(is_ill=rows.ill > 3, is_well=np.where(rows.ill > 3, "no", "Yes")).to_csv(
        "in.csv", index=False
    )
    geopandas.GeoSeries([shapely.box(179.9, -17.1, 180.1, -16.9)], crs=4326).to_file("area.gpkg")
    succeed(
        "run in.csv --method hotspots --area area.gpkg --cell 1km --correction none "
        "-o out.shp --cells cells.gpkg"
    )
    assert {"z_score", "p_value", "spot"} <= {*geopandas.read_file("out.shp")}
    assert geopandas.read_file("cells.gpkg")["count"].sum() == 600
    printed = succeed(
        "run in.csv --method scan --cases is_ill --controls is_well --circles circles.geojson"
    ).out
    assert "The test finds 1 hot spot" in printed and len(geopandas.read_file("circles.geojson")) == 1
    assert "(--cells) is for" in geocluster("run in.csv -k 2 --cells other.gpkg").err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "hotspots", "value": "same"}, "the same everywhere"),
        ({"method": "hotspots", "value": "same", "population": "people"}, "the same everywhere"),
        ({"method": "hotspots", "value": "ill", "radius": "1m"}, "by radius="),
        ({"method": "scan", "cases": np.zeros(600), "population": "people"}, "there are no cases"),
        ({"method": "scan", "cases": "same", "population": "side"}, "cases but no population"),
        ({"method": "scan", "time": "same"}, "one step of time"),
    ],
)
def test_what_cant_be_tested_gets_a_notice(options, words, rows, caplog):
    assert geo.cluster(rows, **options).n_clusters == 0 and words in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "scan", "cases": "lat", "population": "people"}, "negative"),
        ({"method": "scan", "cases": "ill"}, "A scan needs"),
        ({"method": "scan", "cases": "ill", "controls": "ill", "population": "people"}, "Give one of them"),
        ({"method": "scan", "cases": np.full(600, 0.5), "controls": "ill"}, "whole numbers"),
        ({"method": "scan", "cases": "ill", "controls": "side", "recent": True}, "needs time="),
        ({"method": "scan", "cases": "ill", "controls": "side", "alpha": 1e-4}, "permutations="),
        ({"method": "hotspots", "alpha": 5}, "alpha="),
        ({"method": "hotspots", "cell": "1m"}, "too small"),
        ({"method": "hotspots", "correction": "holm"}, "correction="),
        ({"method": "hotspots", "k": 3}, "takes no k"),
        ({"method": "hotspots", "population": "people"}, "needs value="),
        ({"method": "hotspots", "value": "ill", "weight": "people"}, "weight="),
        ({"method": "hotspots", "value": "ill", "cell": "1km"}, "Give one of them"),
    ],
)
def test_refusals_name_the_cause(options, words, rows):
    with pytest.raises(geo.InputError, match=words):
        geo.cluster(rows, **options)


@pytest.mark.parametrize(("n", "eps"), [(5000, "170m"), (60_000, "45m")])
def test_dbscan_says_how_many_clusters_chance_gives(n, eps):
    result = geo.cluster(disc(np.random.default_rng(0), n, 10_000), method="dbscan", eps=eps)
    stated = re.search(r"would give about ([\d,]+) clusters", printed := repr(result))[1]
    assert int(stated.replace(",", "")) == pytest.approx(result.n_clusters, rel=0.25)
    assert "hot spot" not in printed
