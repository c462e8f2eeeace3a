"""`geocluster assign` and `map`, on what `run` wrote."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import WGS84, geocluster, metres_to_centers, shops, succeed

from geocluster import ClusterResult
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.results.trilateration import recover_centers

FORMATS = ["csv", "shp", "geojson", "gpkg", "fgb", "parquet", "kml", "xlsx"]


def printed(command):
    return pd.read_csv(StringIO(succeed(f"{command} -o -").out))


@pytest.fixture
def scene_of(monkeypatch):
    """What `geocluster map` would draw."""

    def draw(arguments):
        scenes = []
        monkeypatch.setattr(ClusterResult, "save_map", lambda self, *_, **__: scenes.append(self.scene))
        succeed(f"map {arguments} -o m.png")
        return scenes[0]

    return draw


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("column", ["cluster", "zone"])
def test_our_columns_and_the_centres_are_found_again(suffix, column, scene_of):
    table = shops().assign(Cluster=7, dist_m=1.0)
    table.loc[0, "lat"] = np.nan
    table.to_csv("own.csv", index=False)
    run = f"run own.csv -k 4 --method kmedians --weight sales --column {column}"
    centers = pd.read_csv(StringIO(succeed(f"{run} -o out.{suffix} --centers -").out))
    lengths_m = metres_to_centers(shops(), centers)
    scene = scene_of(f"out.{suffix}")
    assert scene.labels.tolist() == [-1, *lengths_m.argmin(axis=1)[1:]]
    assert WGS84.inv(*scene.centers.T, centers.lon, centers.lat)[2].max() < 0.01


@pytest.mark.parametrize("suffix", FORMATS)
def test_assign_to_centres(suffix):
    clustered = printed(f"run shops.csv -k 6 --centers c.{suffix}")
    assigned = printed(f"assign shops.csv --to c.{suffix}")
    assert assigned.cluster.equals(clustered.cluster)
    np.testing.assert_allclose(assigned.dist_m, clustered.dist_m, atol=1e-3)


def test_assign_to_a_clustered_layer_or_to_groups():
    succeed("run shops.csv -k 2 --by town --weight sales -o out.csv --centers c.gpkg")
    clustered = pd.read_csv("out.csv")
    np.testing.assert_allclose(printed("assign shops.csv --to out.csv").dist_m, clustered.dist_m, atol=1e-3)
    shops().assign(town="Pole").to_csv("moved.csv", index=False)
    assert set(printed("assign moved.csv --to c.gpkg").cluster) == {2, 3}
    assert set(printed("assign moved.csv --to out.csv --by town").cluster) == {2, 3}


@pytest.mark.parametrize(
    ("names", "expected"), [("40,7,9", [9, 40]), ("north,none,east", [2, 0]), ("1,1,1", [2, 0])]
)
def test_sites_keep_their_own_numbers_or_else_their_rows(names, expected):
    sites = pd.DataFrame({"cluster": names.split(","), "lat": [60, np.nan, -17], "lon": [11, 0, 179]})
    sites.to_csv("sites.csv", index=False)
    assert printed("assign shops.csv --to sites.csv").cluster[[0, 12]].tolist() == expected


def test_a_map_of_assigned_rows_keeps_the_sites_numbers(scene_of):
    Path("sites.csv").write_text("cluster,lat,lon\n4000000,60,11\n7,-17,179\n9,70,-100\n")
    succeed("assign shops.csv --to sites.csv -o out.csv")
    scene = scene_of("out.csv --centers sites.csv")
    assert scene.names == ["7", "9", "4000000"]
    assert scene.centers.tolist() == [[179, -17], [-100, 70], [11, 60]]
    np.testing.assert_allclose(scene_of("out.csv").centers, [[179, -17], [11, 60]], atol=1e-6)


def test_planar_layers(scene_of):
    np.savetxt("plain.txt", np.random.default_rng(0).normal(size=(40, 3)))
    succeed("run plain.txt -k 3 --metric euclidean --method kmedians -o out.csv --centers c.csv")
    assigned = printed("assign plain.txt --to c.csv --metric euclidean")
    np.testing.assert_allclose(assigned, pd.read_csv("out.csv"))
    np.testing.assert_allclose(
        scene_of("out.csv --metric euclidean").centers, pd.read_csv("c.csv").iloc[:, -3:-1]
    )


@pytest.mark.parametrize("suffix", ["csv", "shp", "gpkg"])
def test_centres_on_a_local_grid(suffix):
    pd.DataFrame({"x": [900, 910, 50, 70], "y": 500}).to_csv("grid.csv", index=False)
    succeed(f"run grid.csv -k 2 --metric euclidean --centers c.{suffix}")
    assert printed(f"assign grid.csv --to c.{suffix} --metric euclidean").dist.tolist() == [5, 5, 10, 10]


def test_map_draws_any_column_of_numbers_but_wants_one():
    refused = geocluster("map shops.csv -o m.svg")
    assert refused.code == 2
    assert "--column" in refused.err
    finished = succeed("map shops.csv -o m.svg --column sales --hulls --title 'From $1 to $9' --basemap none")
    assert "the mean stands in" in finished.err
    assert "From $1 to $9" in Path("m.svg").read_text()


@given(st.integers(0, 10**6), st.sampled_from([10.0, 1e4, 5e6]), st.sampled_from([-90, 0, 62, 90]))
def test_a_centre_is_found_from_distances(seed, reach_m, latitude):
    rng, n = np.random.default_rng(seed), 100
    lengths_m = rng.uniform(0, reach_m, n)
    rows = np.column_stack(WGS84.fwd([180] * n, [latitude] * n, rng.uniform(0, 150, n), lengths_m)[:2])
    centers, found = recover_centers(Ellipsoid(WGS84), rows, np.zeros(n, int), lengths_m, rows[:1])
    assert found.all()
    assert WGS84.inv(*centers[0], 180, latitude)[2] < 1e-3


def test_a_bundle_is_drawn_and_assigned_to(scene_of):
    run = "run shops.csv -k 2 --by town --weight sales --balanced --names town"
    clustered = printed(f"{run} --bundle plan.gpkg --colors tab10 --concave --clip land")
    scene = scene_of("plan.gpkg")
    assert (scene.labels.tolist(), scene.weight_name) == (clustered.cluster.tolist(), "sales")
    pd.testing.assert_frame_equal(printed("assign shops.csv --to plan.gpkg"), clustered)
    for command, cause in [
        (f"{run} --bundle plan.gpkg", "--overwrite"),
        (f"{run} --bundle plan.shp", ".gpkg"),
        ("map plan.gpkg -o m.png --weight lat", "records its own weight"),
    ]:
        assert cause in geocluster(command).err


def test_the_output_s_layer_is_named():
    succeed("run shops.csv -k 2 -o book.xlsx --output-layer Two --centers c.csv")
    succeed("assign shops.csv --to c.csv -o book.xlsx --output-layer Again --overwrite")
    assert pyogrio.list_layers("book.xlsx")[:, 0].tolist() == ["Two", "Again"]
    assert "several layers" in geocluster("run shops.csv -k 2 -o a.csv --output-layer Two").err
