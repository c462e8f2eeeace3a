"""Clusters' names, and the user's own figures for each."""

import json

import geopandas
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from support.command_line import DATA, geocluster, shops, succeed
from support.extracts import write_osm

import geocluster as geo
from geocluster.errors import InputError
from geocluster.maps import cluster_colors


def test_names_reach_the_layer_the_table_the_polygons_and_new_rows():
    table, names = shops(), ["=1+1", "<b>$x$", "Ås"]
    table.loc[0, "lat"] = np.nan
    result = geo.cluster(table, 3, method="fuzzy", names=names)
    assert list(result.layer)[-4:] == ["cluster", "dist_m", "membership", "cluster_name"]
    assert result.layer.cluster_name[1:].tolist() == [names[label] for label in result.labels[1:]]
    assert pd.isna(result.layer.cluster_name[0])
    for frame in (result.centers, result.hulls(), result.territories()):
        assert frame["name"].tolist() == names == result.names
    assert result.assign(table[1:]).cluster_name.tolist() == result.layer.cluster_name[1:].tolist()
    assert repr(result).splitlines()[1].split()[:2] == ["cluster", "name"]


def test_a_column_names_each_cluster_by_its_heaviest_row():
    table = shops().assign(
        sales=np.random.default_rng(0).permutation(30) + 1, shop=[f"s{n}" for n in range(30)]
    )
    result = geo.cluster(table, 3, weight="sales", names="shop")
    assert result.names == table.shop[table.sales.groupby(result.labels).idxmax()].tolist()
    plain = geo.cluster(table, 3, names="shop")
    assert plain.names == table.shop[plain.layer.groupby("cluster").dist_m.idxmin()].tolist()
    assert sorted(geo.cluster(table[:12], 2, names="town").names) == ["Suva", "Suva (2)"]


@pytest.mark.parametrize("options", [{"k": 2}, {"k": 2, "method": "kmedians", "balanced": True}], ids=str)
def test_a_site_lends_its_own_name(options):
    depots = pd.DataFrame({"town": ["Bergen depot"], "lat": [60.4], "lon": [5.3]})
    assert geo.cluster(shops()[:22], fixed_centers=depots, names="town", **options).names == [
        "Bergen depot",
        "Suva",
    ]
    assert (
        geo.cluster(shops(), 1, method="sites", candidates=depots, names="town").centers["name"][0]
        == "Bergen depot"
    )


def test_clusters_are_named_after_their_best_known_towns():
    cities = geopandas.read_file(DATA / "world_cities.shp")
    result = geo.cluster(cities[cities.country.isin(["FR", "JP", "EG"])], 3, names=True)
    assert sorted(result.names) == ["Cairo", "Paris", "Tokyo"]
    # Tijuana is larger than any town among these, and lies just across the border.
    border = pd.DataFrame({"lat": [32.58, 32.6, 32.56], "lon": [-117.08, -117.05, -117.03]})
    assert "Tijuana" not in geo.cluster(border, 1, names=True).names
    assert geo.cluster([(-24.2, 133.88)], 1, order="latlon", names=True).names[0] == "S of Alice Springs"


def test_a_cluster_takes_a_towns_name_only_if_the_town_is_in_it():
    # Newark is just north of the first, and New York is in the second.
    boxes = [shapely.box(-74.25, 40.5, -74.05, 40.64), shapely.box(-74.02, 40.7, -73.92, 40.87)]
    boroughs = gpd.GeoDataFrame({"BoroName": ["Staten Island", "Manhattan"]}, geometry=boxes, crs=4326)
    assert sorted(geo.cluster(boroughs, 2, names=True).names) == ["New York", "Staten Island"]
    assert sorted(geo.cluster(boroughs.geometry, 2, names=True).names) == ["15 km S of Newark", "New York"]


def test_at_city_scale_clusters_are_named_after_districts_but_never_after_people(tmp_path):
    homes = pd.DataFrame({"lat": 60.172, "lon": [24.92, 24.921, 24.95, 24.951], "name": [*"ABCD"]})
    sides = ["Central Helsinki (E)", "Central Helsinki (W)"]
    assert sorted(geo.cluster(homes, 2, names=True).names) == sides
    wards = homes.assign(ward_code=["W1", "W1", "W2", "W2"], Ward=["Töölö", "Töölö", "Kluuvi", None])
    assert sorted(geo.cluster(wards, 2, names=True).names) == ["Kluuvi", "Töölö"]
    nodes = {1: (24.9205, 60.172), 2: (24.9505, 60.172), 3: (24.95, 60.172)}
    tags = {1: "place=quarter name=Kamppi", 2: "place=quarter name=Aleksi", 3: "place=suburb name=Kluuvi"}
    extract = write_osm(tmp_path / "city.osm", nodes, [([1, 3, 2], "highway=residential")], node_tags=tags)
    for options in ({"names": extract}, {"names": True, "method": "sites", "network": extract}):
        result = geo.cluster(homes, 2, **options)
        assert sorted(result.names) == ["Kamppi", "Kluuvi"] and str(tmp_path) not in str(result._outcome.call)
    with pytest.raises(geo.InputError, match=r"names.*doesn't exist"):
        geo.cluster(homes, 2, names="gone.osm.pbf")


def test_renaming_gives_a_new_result_and_keeps_edits(tmp_path):
    first = geo.cluster(shops(), 3)
    first.layer["note"] = "seen"
    second = first.rename("town").rename({"Oslo": "North", 2: "South"})
    assert (first.names, second.names) == (["0", "1", "2"], ["Suva", "North", "South"])
    assert "cluster_name" not in first.layer
    second.save(tmp_path / "out.csv")
    saved = pd.read_csv(tmp_path / "out.csv")
    assert saved.cluster_name.tolist() == shops().town.replace({"Oslo": "North", "Pole": "South"}).tolist()
    assert set(saved.note) == {"seen"}


def test_stats_are_those_of_pandas_without_the_noise():
    table = shops().assign(staff=lambda rows: rows.sales.where(rows.sales > 2) / 2)
    table.loc[0, "lat"] = 0
    stats = {"staff": ["sum", "mean"], "town": "nunique", "sales": np.ptp}
    result = geo.cluster(table, method="dbscan", eps="70km", stats=stats)
    wanted = (
        table[1:]
        .groupby(result.labels[1:])
        .agg({"staff": ["sum", "mean"], "town": ["nunique"], "sales": [np.ptp]})
    )
    for frame in (result.centers, result.hulls(), result.territories()):
        assert frame[["_".join(pair) for pair in wanted]].to_numpy() == pytest.approx(wanted.to_numpy())


def test_the_command_line_names_and_sums_up_a_table_with_decimal_commas(tmp_path):
    table = shops().assign(margin=lambda rows: rows.sales / 8)
    table.to_csv(path := tmp_path / "shops.csv", sep=";", decimal=",", index=False)
    found = json.loads(succeed(f"run {path} -k 3 --names town --stats margin=sum,margin=max --json").out)
    sums = {each["name"]: each["margin_sum"] for each in found["clusters"]}
    assert sums == table.groupby("town").margin.sum().to_dict()
    assert "Oslo" in succeed(f"run --names {path} -k 3").out
    assert "staff=sum" in geocluster(f"run {path} -k 3 --stats margin").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a"]}, "3 clusters, but 1 names="),
        ({"names": {3: "a"}}, "no cluster 3"),
        ({"names": "twon"}, "no column 'twon'"),
        ({"names": 7}, "must be a list"),
        ({"stats": ["sales"]}, "maps columns to aggregations"),
        ({"stats": {"town": "sum"}}, "text has no sum"),
        ({"stats": {"town": "mean"}}, "can't be taken"),
        ({"stats": {"sales": "total"}}, "no aggregation 'total'"),
        ({"stats": {"sales": "cumsum"}}, "one value for each cluster"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        geo.cluster(shops(), 3, **options)


def test_the_names_keep_their_column_beside_groups_that_are_called_name():
    result = geo.cluster(shops().assign(NAME="all"), k=2, by="NAME", names=["a", "b"])
    for table in (result.centers, result.territories()):
        assert table["name"].tolist() == ["a", "b"]
        assert table["NAME_1"].tolist() == ["all", "all"]
    assert "NAME_1" in str(result)


def test_clusters_that_share_a_name_are_renamed_and_coloured_together():
    result = geo.cluster(shops(), k=3, names=["East", "East", "West"])
    assert result.rename({"East": "Orient"}).names == ["Orient", "Orient", "West"]
    assert cluster_colors(result.scene, {"East": "red"})[:2] == ["#ff0000"] * 2


def test_polygons_are_named_after_a_town_inside_before_a_better_known_one_next_door():
    west_of_washington = [shapely.box(-77.15, 38.85, -77.05, 38.95), shapely.box(-77.6, 37.4, -77.15, 38.95)]
    assert geo.cluster(gpd.GeoSeries(west_of_washington, crs=4326), k=1, names=True).names == ["Richmond"]
