"""Files that a release stored open whole in every later one. `fixtures/format_1` is from 0.1.0."""

from pathlib import Path

import geopandas
import pandas as pd
import pytest
from matplotlib.image import imread
from support.command_line import DATA, succeed

from geocluster.layers import open_layer

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"
AIRPORTS = DATA / "pacific_polar_airports.geojson"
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
