"""A polygon that covers others, such as a town in a layer of its own tracts."""

from pathlib import Path

import geopandas as gpd
import pytest

import geocluster as geo

TOWN = gpd.read_file(Path(__file__).parents[1] / "fixtures" / "cases" / "parent_polygon.geojson")
IS_TOWN = ~TOWN.name.str.startswith("tract")


@pytest.mark.parametrize("crs", [4326, 32633])
def test_it_is_left_out_where_adjacency_is_used(crs, caplog):
    metric = "geodesic" if crs == 4326 else "euclidean"
    result = geo.cluster(TOWN.to_crs(crs), 4, weight="pop", balanced=True, metric=metric)
    assert result.centers.weight.tolist() == [900] * 4
    assert result.layer.cluster.isna().tolist() == IS_TOWN.tolist()
    assert result.summary()["left_out"] == {"covers others": 1}
    assert "covers others" in caplog.text


def test_it_hides_no_cluster_on_the_map(tmp_path):
    for name, layer in ("with", TOWN), ("without", TOWN[~IS_TOWN]):
        geo.cluster(layer, 4, weight="pop", balanced=True).save_map(tmp_path / f"{name}.png")
    assert (tmp_path / "with.png").read_bytes() == (tmp_path / "without.png").read_bytes()


def test_a_bundle_remembers_why(tmp_path):
    result = geo.cluster(TOWN, 4, weight="pop", balanced=True)
    result.save_bundle(tmp_path / "plan.gpkg")
    assert geo.load(tmp_path / "plan.gpkg").summary()["left_out"] == {"covers others": 1}


def test_it_stays_in_a_group_of_its_own_and_in_other_fits():
    assert geo.cluster(TOWN, 4, balanced=True, by=IS_TOWN).labels.min() == 0
    assert geo.cluster(TOWN, 4).labels.min() == 0


def test_an_estimator_refuses_it():
    with pytest.raises(geo.InputError, match="covers others") as raised:
        geo.Regions(2, attributes="rate").fit(TOWN)
    assert list(raised.value.rows) == TOWN.index[IS_TOWN].tolist()
