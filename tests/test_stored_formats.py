"""Files that a release stored open whole in every later one.

The layers in `fixtures/format_1` are from 0.1.0, and its `bundles` and `looser_rules` are from 0.2.0.
`fixtures/bundle_1.gpkg` is one more bundle of format 1: three weighted, named sites for every 20th airport.
"""

import json
import shutil
from pathlib import Path

import geopandas
import pandas as pd
import pytest
from matplotlib.image import imread
from support.command_line import DATA, succeed

import geocluster as geo
from geocluster.layers import open_layer

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"
AIRPORTS = DATA / "pacific_polar_airports.geojson"
BUNDLES = json.loads((FORMAT_1 / "bundles" / "expected.json").read_text("utf-8"))
LAYERS = {
    "kmeans.gpkg": ("kmeans_centers.geojson", ["cluster", "dist_m"]),
    "kmedians.shp": ("kmedians_centers.csv", ["cluster", "dist_m"]),
    "fuzzy_zone.csv": ("fuzzy_zone_centers.geojson", ["zone", "dist_m", "membership"]),
    "dbscan.parquet": ("dbscan_centers.gpkg", ["cluster", "dist_m"]),
    "by_country.geojson": ("by_country_centers.geojson", ["cluster", "dist_m"]),
}


@pytest.mark.parametrize("expected", sorted((FORMAT_1 / "expected").iterdir()), ids=lambda path: path.stem)
def test_assigning_gives_what_the_release_gave(expected, tmp_path):
    succeed(f"assign {AIRPORTS} --to {FORMAT_1 / expected.stem} -o {tmp_path / 'out.csv'}")
    found, wanted = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(expected)
    assert found.cluster.tolist() == wanted.cluster.tolist()
    assert found.dist_m.to_numpy() == pytest.approx(wanted.dist_m.to_numpy(), abs=1e-3)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_and_its_centres_open_whole(name):
    centers_name, stored = LAYERS[name]
    layer, centers = (open_layer(FORMAT_1 / each).to_frame() for each in (name, centers_name))
    airports = geopandas.read_file(AIRPORTS)
    assert layer["name"].tolist() == airports["name"].tolist()
    assert layer.geom_equals_exact(airports.geometry, 1e-9).all()
    assert [column for column in layer if column in stored] == stored
    members = layer[layer[stored[0]] >= 0].groupby(stored[0]).dist_m
    assert centers.cluster.tolist() == list(members.groups)
    assert centers.n.tolist() == members.size().tolist()
    assert centers.max_m.to_numpy() == pytest.approx(members.max().to_numpy())


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_drawn_with_the_centres_of_its_fit(name, tmp_path):
    recovered, given = tmp_path / "recovered.png", tmp_path / "given.png"
    succeed(f"map {FORMAT_1 / name} -o {recovered} --dpi 40")
    succeed(f"map {FORMAT_1 / name} -o {given} --dpi 40 --centers {FORMAT_1 / LAYERS[name][0]}")
    assert imread(recovered).std() > 0.02
    assert abs(imread(recovered) - imread(given)).mean() < 1e-3


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_loads_with_the_table_of_its_fit(name):
    centers_name, stored = LAYERS[name]
    result, centers = geo.load(FORMAT_1 / name), open_layer(FORMAT_1 / centers_name).to_frame()
    written = open_layer(FORMAT_1 / name).to_frame()
    pd.testing.assert_frame_equal(result.layer[stored], written[stored], check_dtype=False, check_exact=True)
    for column in ("cluster", "n", "mean_m", "max_m"):
        assert result.centers[column].to_numpy() == pytest.approx(centers[column].to_numpy(), abs=1e-3)
    assert geo.distance(result.centers, centers).max() < 0.01


@pytest.mark.parametrize("name", BUNDLES)
def test_a_released_bundle_loads_whole_and_unedited(name, caplog):
    result, expected = geo.load(path := FORMAT_1 / "bundles" / f"{name}.gpkg"), BUNDLES[name]
    assert (result.labels.tolist(), result.names) == (expected["labels"], expected["names"])
    assert result.method == expected["method"]
    for axis in ("lon", "lat"):
        assert result.centers[axis].tolist() == pytest.approx(expected[axis], abs=1e-7)
    for frame, columns in ((result.layer, "columns"), (result.centers, "center_columns")):
        assert [each for each in frame if each in expected[columns]] == expected[columns]
    for frame, layer in ((result.layer, "clusters"), (result.centers, "centers")):
        stored = geopandas.read_file(path, layer=layer).select_dtypes("number")
        pd.testing.assert_frame_equal(frame[stored.columns], stored, check_dtype=False)
    assert "edited" not in caplog.text + repr(result)


@pytest.mark.parametrize("path", sorted((FORMAT_1 / "looser_rules").iterdir()), ids=lambda path: path.stem)
def test_a_bundle_of_rows_that_are_now_read_otherwise_loads_whole(path, caplog, tmp_path):
    result, stored = geo.load(path), geopandas.read_file(path, layer="clusters")
    assert result.labels.tolist() == stored.cluster.fillna(-1).tolist()
    centers = geopandas.read_file(path, layer="centers").select_dtypes("number")
    pd.testing.assert_frame_equal(result.centers[centers.columns], centers, check_dtype=False)
    result.layer = result.layer[::-1]
    result.save_bundle(tmp_path / "again.gpkg")
    again = geo.load(tmp_path / "again.gpkg")
    pd.testing.assert_frame_equal(again.centers[centers.columns], centers, check_dtype=False)
    assert "edited" not in caplog.text + repr(result) + repr(again)


@pytest.mark.parametrize("name", BUNDLES)
def test_a_released_bundle_keeps_a_column_that_was_added_to_its_territories(name, tmp_path):
    path = shutil.copyfile(FORMAT_1 / "bundles" / f"{name}.gpkg", tmp_path / "plan.gpkg")
    territories = geopandas.read_file(path, layer="territories").assign(rep="Ann")
    territories.to_file(path, layer="territories")
    geo.load(path).save_bundle(path)
    again = geopandas.read_file(path, layer="territories")
    assert ([*again.columns], {*again.rep}) == ([*territories.columns.drop("geometry"), "geometry"], {"Ann"})


def test_a_bundle_of_format_1(tmp_path, caplog):
    result = geo.load(path := shutil.copy(FORMAT_1.with_name("bundle_1.gpkg"), tmp_path))
    assert not caplog.text
    layer, centers = (geopandas.read_file(path, layer=name) for name in ("clusters", "centers"))
    assert layer["name"].tolist() == geopandas.read_file(AIRPORTS)["name"][::20].tolist()
    pd.testing.assert_frame_equal(result.layer, layer, check_like=True, check_dtype=False)
    pd.testing.assert_frame_equal(result.centers, centers, check_dtype=False)
    assert (result.method, result.names, result.summary()["gap"]) == ("sites", ["West", "East", "北"], 0)
    result.rename({"北": "North"}).save_map(tmp_path / "map.svg", basemap=False)
    assert "#123456" in (tmp_path / "map.svg").read_text()

    layer.assign(cluster=layer.cluster.mask(layer.index == 0, (layer.cluster + 1) % 3)).to_file(
        path, layer="clusters"
    )
    assert geo.load(path).layer["dist"].isna().tolist() == [True] + [False] * (len(layer) - 1)
