"""The labels, `territories()` and `assign` agree, whatever made the clusters."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from support.command_line import WGS84, shops, succeed

import geocluster as geo
from geocluster.errors import InputError


def stops(lon=179.5, lat=-17, n=160):
    rng = np.random.default_rng(3)
    x, y, _ = WGS84.fwd(np.full(n, lon), np.full(n, lat), rng.uniform(0, 360, n), 2e5 * rng.random(n))
    table = {
        "kg": rng.lognormal(3, 1, n).round() + 1,
        "m3": rng.integers(1, 9, n),
        "team": rng.choice(["a", "b"], n),
    }
    return geopandas.GeoDataFrame(table, geometry=geopandas.points_from_xy(x, y), crs=4326)


def tracts():
    """Ten by eight squares across 180°, with a lake, and an island."""
    cells = [(x, y) for x in range(10) for y in range(8) if (x, y) not in [(4, 3), (5, 3)]] + [(11, 2)]
    wests = [(175 + x + 180) % 360 - 180 for x, _ in cells]
    shapes = [shapely.box(west, y, west + 1, y + 1) for west, (_, y) in zip(wests, cells, strict=True)]
    people = np.random.default_rng(0).integers(50, 400, len(cells))
    return geopandas.GeoDataFrame({"people": people}, geometry=shapes, crs=4326)


FITS = {
    "plain": {"k": 5},
    "balanced": {"k": 5, "weight": "kg", "balanced": True},
    "in pieces": {"k": 5, "weight": "kg", "balanced": True, "contiguous": False},
    "vans": {"capacities": {"kg": 1500, "m3": 200}},
    "groups": {"k": 2, "by": "team"},
    "attributes": {"k": 4, "attributes": ["m3"]},
    "regions": {"k": 4, "method": "regions", "attributes": ["m3"]},
    "fuzzy": {"k": 3, "method": "fuzzy"},
    "spectral": {"k": 3, "method": "spectral"},
    "dbscan": {"method": "dbscan", "eps": "25km"},
    "coverage": {"k": 3, "method": "sites", "goal": "coverage", "radius": "60km"},
}


@pytest.mark.parametrize("middle", [(179.5, -17), (20, 89.5)], ids=["180", "pole"])
@pytest.mark.parametrize("name", FITS)
def test_each_row_lies_in_its_territory_and_is_assigned_to_it(name, middle):
    layer = stops(*middle)
    result = geo.cluster(layer, **FITS[name])
    polygons, members = result.territories().set_index("cluster").geometry, result.labels >= 0
    assert shapely.intersects(polygons[result.labels[members]].array, layer.geometry[members].array).all()
    assert shapely.is_valid(polygons.array).all()
    assert result.assign(layer).cluster.tolist() == result.labels.tolist()


def test_new_rows_go_to_the_territory_that_holds_them():
    result, new = geo.cluster(stops(), **FITS["balanced"]), stops(179.7, -17.2, 400)
    holders = geopandas.sjoin(new, result.territories()).cluster.sort_index()
    assert result.assign(new).cluster.tolist() == holders.tolist()


def test_polygons_are_dissolved_into_even_territories_in_one_piece(caplog):
    layer = tracts()
    result = geo.cluster(layer, k=4, weight="people", balanced=True)
    table, loads = result.territories(), layer.people.groupby(result.labels).sum().to_numpy()
    assert table.weight.tolist() == loads.tolist()
    assert table.share.to_numpy() == pytest.approx(loads / loads.mean())
    assert np.abs(table.share - 1).max() < 0.02
    assert table.pieces.tolist() == result.centers.pieces.tolist() == [1] * 4
    assert table.geom_equals(layer.dissolve(result.labels).geometry).all()
    assert table.compactness.between(0.2, 0.8).all()
    assert "island" in caplog.text
    assert "linked across water or other gaps: 1. The map shows 5 pieces in all." in repr(result)


def test_the_printed_claim_about_loads_is_true_and_tight():
    result = geo.cluster(stops(), k=5, weight="kg", balanced=0.05)
    claimed = float(repr(result).split("Loads are within ")[1].split("%")[0]) / 100
    actual = np.abs(result.centers.weight / result.centers.weight.mean() - 1).max()
    assert actual <= claimed <= min(0.05, 1.1 * actual)


def test_centres_hold_the_totals_of_each_capacity():
    layer = stops()
    result = geo.cluster(layer, capacities={"KG": 1500, "m3": 200})
    totals = layer.groupby(result.labels)[["kg", "m3"]].sum()
    assert result.centers[["kg", "m3"]].to_numpy().tolist() == totals.to_numpy().tolist()
    assert (totals.max() <= [1500, 200]).all()


def test_clusters_with_a_capacity_each_keep_its_order():
    result = geo.cluster(stops(), max_weight=[10, 120, 35])
    assert (result.centers.weight <= [10, 120, 35]).all()
    with pytest.raises(InputError, match="share above 0"):
        geo.cluster(stops(), 3, balanced=0.0)


def test_each_depot_has_its_own_capacity():
    layer = stops()
    depots = pd.DataFrame({"lat": [-17, -17.1], "lon": [179.5, 179.6], "room": [1000, 1e5]})
    result = geo.cluster(layer, weight="kg", fixed_centers=depots, max_weight="room")
    assert result.n_clusters == 2
    assert 900 < layer.kg[result.labels == 0].sum() <= 1000
    with pytest.raises(InputError, match="'room' is empty in row 1"):
        geo.cluster(layer, weight="kg", fixed_centers=depots.assign(room=[1, None]), max_weight="room")


@pytest.mark.parametrize("layer", [stops(), tracts()], ids=["points", "polygons"])
def test_the_command_line_assigns_to_a_file_of_territories(layer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer.rename(columns={"people": "kg"}).to_file("in.gpkg")
    succeed("run --balanced in.gpkg -k 4 --weight kg -o out.gpkg --territories areas.gpkg")
    succeed("assign in.gpkg --to areas.gpkg -o again.gpkg")
    first, again = geopandas.read_file("out.gpkg"), geopandas.read_file("again.gpkg")
    assert again.cluster.tolist() == first.cluster.tolist()
    assert again.dist_m.to_numpy() == pytest.approx(first.dist_m.to_numpy())


def test_the_column_of_capacities_that_is_at_fault_is_named():
    with pytest.raises(geo.InputError, match="'m3' is missing"):
        geo.cluster(shops().assign(m3=np.nan), capacities={"sales": 1e6, "m3": 8})


def test_a_file_of_territories_has_no_groups(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shops().to_csv("shops.csv", index=False)
    succeed("run shops.csv -k 2 --territories zones.gpkg")
    assert "area_km2" not in succeed("assign shops.csv --to zones.gpkg -o out.csv").err
