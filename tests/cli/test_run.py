"""`geocluster run`, `choose-k` and `demo`."""

import inspect
import json
from io import StringIO
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
from support.command_line import geocluster, metres_to_centers, shops, succeed

import geocluster as geo
from geocluster.cli.program import program
from geocluster.maps import MapOptions
from geocluster.methods import METHODS

PNG = b"\x89PNG"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_run_writes_everything():
    finished = succeed(
        "run shops.csv -k 3 --weight sales -o out.gpkg --centers c.geojson --hulls h.shp --concave "
        "--territories t.gpkg --clip data --map m.png --draw-hulls --draw-territories "
        "--dpi 40 --size 5x4 --basemap none --json"
    )
    expected = geo.cluster(shops(), k=3, weight="sales")
    assert geopandas.read_file("out.gpkg").cluster.tolist() == expected.labels.tolist()
    np.testing.assert_allclose(geopandas.read_file("c.geojson").geometry.y, expected.centers.lat)
    assert len(geopandas.read_file("h.shp")) == len(geopandas.read_file("t.gpkg")) == 3
    assert Path("m.png").read_bytes()[16:24] == (200).to_bytes(4) + (160).to_bytes(4)
    summary = json.loads(finished.out)
    assert summary["objective"] == pytest.approx(expected.model.inertia_)
    assert [cluster["n"] for cluster in summary["clusters"]] == expected.centers.n.tolist()


def test_standard_output_holds_only_the_csv():
    Path("shops.csv").write_text(Path("shops.csv").read_text() + "Nowhere,1,,\n")
    finished = succeed("run shops.csv -k 3 -o -")
    table = pd.read_csv(StringIO(finished.out))
    assert list(table) == ["town", "sales", "lat", "lon", "cluster", "dist_m"]
    assert table.cluster.isna().tolist() == [False] * 30 + [True]
    assert "No location, and so no cluster, in row 30" in finished.err


@pytest.mark.parametrize(
    "options",
    [
        "-k auto",
        "-k 3 --method K-Medians --effort high --tol 0 --n-init 2",
        "-k 3 --method fuzzy --fuzziness 1.5",
        "-k 3 --method spectral --radius 70km --kernel-scale 30000 --laplacian Random-Walk",
        "--method dbscan --eps '40 mi' --min-samples 3",
        "--method hdbscan --min-cluster-size 7",
        "--max-radius 40km",
        "-k 1 --by town",
        "-k 3 --method kmedoids --matrix m.npy --fixed-centers 0,12",
        "-k 3 --metric cityblock --columns lat",
    ],
)
def test_flags_reach_the_estimators(options):
    np.save("m.npy", metres_to_centers(shops(), shops()))
    summary = json.loads(succeed(f"run shops.csv {options} --json").out)
    assert sorted(cluster["n"] for cluster in summary["clusters"]) == [8, 10, 12]


@pytest.mark.parametrize("suffix", ["csv", "shp", "geojson", "gpkg", "fgb", "parquet", "kml", "xlsx"])
def test_all_noise_writes_empty_centres_and_hulls(suffix):
    succeed(f"run shops.csv --method dbscan --eps 1m --centers c.{suffix} --hulls h.{suffix}")
    assert Path(f"c.{suffix}").exists() and Path(f"h.{suffix}").exists()


def test_each_keyword_has_a_flag():
    flags = {parameter.name for parameter in program.commands["run"].params}
    takers = [geo.cluster, MapOptions, *METHODS.values()]
    keywords = {name for taker in takers for name in inspect.signature(taker).parameters}
    assert keywords - flags == {"data", "options", "n_clusters", "overlays"}
    assert all(method in succeed("run --help").out for method in METHODS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 3 -o taken.csv", "--overwrite"),
        ("-k 3 --map taken.png", "--overwrite"),
        ("-k 3 -o a.csv --centers ./a.csv", "--output too"),
        ("-k 3 -o shops.csv --overwrite", "an input"),
        ("-k 3 -o link.csv --overwrite", "an input"),
        ("-k 3 --fixed-centers taken.csv --centers taken.csv --overwrite", "an input"),
        ("-k 3 -o a.docx", "extension"),
        ("-k 3 -o a.csv --map m.jpg", ".png"),
        ("-k 3 -o a.csv --hulls nowhere/h.shp", "doesn't exist"),
        ("-k 3 -o - --json", "standard output"),
        ("-k 3 -o - --centers -", "--output too"),
        ("-k 3 -o a.csv --title Shops", "needs --map"),
        ("-k 3 --territories t.gpkg --clip missing.shp", "--clip"),
        ("-k 3 --map m.png --basemap missing.shp", "--basemap"),
        ("-k 3 --eps 5km", "doesn't take eps"),
        ("-k three", "whole number"),
        ("-k 3 --wieght sales", "--weight"),
        ("-k 3 --weight town", "'town'"),
        ("-k 3 --workers 2", "needs --scheduler"),
    ],
)
def test_bad_usage_is_refused_before_fitting(options, message, folder, monkeypatch):
    Path("taken.csv").write_text("lat,lon\n1,2\n")
    Path("taken.png").write_bytes(PNG)
    Path("link.csv").symlink_to("shops.csv")
    monkeypatch.setattr(
        "geocluster.algorithms.kmeans.method.fit", lambda *_, **__: pytest.fail("It began to fit.")
    )
    before = files(folder)
    finished = geocluster(f"run shops.csv {options}")
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err
    assert finished.err.count("\n") == 1
    assert files(folder) == before


@pytest.mark.parametrize("options", ["-k 31", "-k 3 --projection flat", "-k 3 --hulls h.gpkg --concave 7"])
def test_a_late_refusal_writes_nothing(options, folder):
    assert geocluster(f"run shops.csv {options} -o a.csv --centers c.csv --map m.png").code == 2
    assert list(files(folder)) == ["shops.csv"]


@pytest.mark.parametrize(
    ("output", "message"), [("--hulls h.gpkg", "places on the Earth"), ("--centers c.geojson", "no geometry")]
)
def test_rows_that_are_nowhere_have_no_polygons_or_points(output, message):
    shops()[["sales"]].to_csv("sales.csv", index=False)
    assert message in geocluster(f"run sales.csv -k 3 --metric euclidean {output}").err
    succeed(f"run shops.csv -k 3 --metric euclidean --columns sales {output}")


def test_overwrite_replaces():
    Path("a.csv").write_text("old")
    succeed("run shops.csv -k 3 -o a.csv --overwrite")
    assert len(pd.read_csv("a.csv")) == 30


def test_choose_k():
    summary = json.loads(succeed("choose-k shops.csv --range 2:5 --plot k.png --dpi 30 --json").out)
    assert summary["best"] == 3
    assert [row["k"] for row in summary["table"]] == [2, 3, 4, 5]
    assert Path("k.png").read_bytes().startswith(PNG)
    assert geocluster("choose-k shops.csv --range 5:2").code == 2


def test_the_demo_runs_twice_but_spares_a_file_that_was_changed(folder):
    assert "finds 4 of the 4 groups" in succeed("demo").out
    assert Path("geocluster-demo/sixteen_points.png").read_bytes().startswith(PNG)
    layer = Path("geocluster-demo/sixteen_points.geojson")
    layer.unlink()
    succeed("demo")
    assert geopandas.read_file(layer).groupby("group").cluster.nunique().tolist() == [1] * 4
    layer.write_text("mine")
    assert geocluster("demo").code == 2
    assert layer.read_text() == "mine"
