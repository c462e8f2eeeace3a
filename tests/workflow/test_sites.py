"""Choosing sites from layers, by geodesic, by a table of costs and along a network."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from support.command_line import geocluster, metres_to_centers, succeed
from support.sites import river_town

import geocluster as geo
from geocluster.errors import InputError

RNG = np.random.default_rng(1)
HOMES = pd.DataFrame(
    {
        "id": [f"0{number}" for number in range(40)],
        "people": RNG.integers(1, 50, 40),
        "lat": RNG.uniform(-17.2, -17, 40),
        "lon": (RNG.uniform(179.9, 180.1, 40) + 180) % 360 - 180,
    }
)
SITES = (
    HOMES[::5]
    .assign(id=list("ABCDEFGH"), lat=lambda rows: rows.lat + 0.01)
    .drop(columns="people")
    .reset_index(drop=True)
)
STRAIGHT_M = metres_to_centers(HOMES, SITES)
ROAD_M = STRAIGHT_M * RNG.uniform(1.1, 1.9, STRAIGHT_M.shape)
LONG = (
    pd.DataFrame(ROAD_M, HOMES.id.rename("home"), SITES.id.rename("site")).stack().rename("m").reset_index()
)
BY_TABLE = {"matrix": LONG[::-1], "matrix_columns": ["home", "site", "m"], "id": "id"}


def choose(k=3, **options):
    return geo.cluster(HOMES, k, **{"method": "sites", "candidates": SITES, "weight": "people", **options})


def best(costs, k, fixed=()):
    plans = [plan for plan in combinations(range(costs.shape[1]), k) if set(fixed) <= set(plan)]
    return min((HOMES.people @ costs[:, plan].min(axis=1), plan) for plan in plans)


@pytest.mark.parametrize(
    ("options", "costs"),
    [({}, STRAIGHT_M), ({"matrix": ROAD_M}, ROAD_M), (BY_TABLE, ROAD_M)],
    ids=["geodesic", "array", "long"],
)
def test_the_best_sites_come_with_their_own_columns_and_a_proof(options, costs):
    result, (least, plan) = choose(**options), best(costs, 3)
    centers, summary = result.centers, result.summary()
    assert sorted(centers.row) == list(plan)
    assert (
        centers[["id", "lat"]].to_numpy().tolist()
        == SITES.loc[centers.row, ["id", "lat"]].to_numpy().tolist()
    )
    assert (summary["objective"], summary["bound"], summary["gap"]) == pytest.approx((least, least, 0))
    taken = np.arange(40), centers.row.to_numpy()[result.labels]
    assert result.layer.dist_m.to_numpy() == pytest.approx(STRAIGHT_M[taken])
    assert result.layer["dist" if options else "dist_m"].to_numpy() == pytest.approx(costs[taken])
    assert "which is optimal" in repr(result)
    assert result.assign(HOMES).cluster.tolist() == result.labels.tolist()


@pytest.mark.parametrize("options", [{}, BY_TABLE], ids=["geodesic", "long"])
def test_existing_sites_stay_open_and_come_first(options):
    result = choose(fixed_centers=SITES.iloc[[6]], **options)
    assert sorted(result.centers.row) == list(best(ROAD_M if options else STRAIGHT_M, 3, [6])[1])
    assert (result.centers.id[0], result.centers.existing.tolist()) == ("G", [True, False, False])


def test_gains_are_those_of_adding_the_best_site_each_time():
    result = choose(2, **BY_TABLE)
    plan, total = list(result.centers.row), result.summary()["objective"]
    for step in result.gains().itertuples():
        totals = [HOMES.people @ ROAD_M[:, [*plan, site]].min(axis=1) for site in range(8)]
        assert (step.objective, step.gain) == pytest.approx((min(totals), total - min(totals)))
        assert (step.k, step.id) == (len(plan) + 1, SITES.id[step.row])
        plan, total = [*plan, step.row], step.objective
    assert len(plan) == 8


def test_a_radius_may_have_a_unit_only_if_the_table_is_plainly_in_metres():
    covered = max(
        HOMES.people[ROAD_M[:, plan].min(axis=1) <= 8000].sum() for plan in combinations(range(8), 2)
    )
    result = choose(2, goal="coverage", radius="8km", matrix=ROAD_M)
    assert result.summary()["objective"] == covered == HOMES.people[result.labels >= 0].sum()
    assert choose(2, goal="coverage", radius=8, matrix=ROAD_M / 1000).summary()["objective"] == covered
    with pytest.raises(InputError, match="plain number"):
        choose(2, goal="coverage", radius="8km", matrix=ROAD_M / 1000)


def test_a_row_with_no_route_is_kept_with_no_cluster(caplog):
    table = pd.concat([LONG[LONG.home != "07"], pd.DataFrame({"home": ["99"], "site": "A", "m": 1.0})])
    result = choose(**BY_TABLE | {"matrix": table})
    assert result.layer.cluster.isna().tolist() == (HOMES.id == "07").tolist()
    assert result.summary()["left_out"] == {"no route": 1}
    assert "'99'" in caplog.text
    assert "No route to a centre, and so no cluster, in row 7" in caplog.text


def test_each_group_chooses_among_its_own_candidates():
    homes, sites = (rows.assign(side=np.where(rows.lon > 0, "west", "east")) for rows in (HOMES, SITES))
    result = geo.cluster(homes, 1, method="sites", candidates=sites, by="side")
    for side, row in zip(result.centers.side, result.centers.row, strict=True):
        totals = np.where(sites.side == side, STRAIGHT_M[homes.side == side].sum(axis=0), np.inf)
        assert row == totals.argmin()
    assert geo.cluster(homes, 8, method="sites", candidates=sites, by="side").n_clusters == 8


def test_a_bare_table_of_costs_is_enough():
    result = geo.cluster(ROAD_M, 3, method="sites", metric="precomputed", weight=HOMES.people.to_numpy())
    assert sorted(result.centers.row) == list(best(ROAD_M, 3)[1])
    assert sorted(choose(candidates=None, matrix=ROAD_M).centers.row) == list(best(ROAD_M, 3)[1])


def test_a_capacity_may_be_a_column_of_the_candidates():
    sites = SITES.assign(room=np.arange(8) * 60 + 100)
    centers = choose(candidates=sites, max_weight="room").centers
    assert (centers.weight <= centers.room).all()


def test_the_command_line_chooses_along_a_network_among_the_layers_of_one_file(tmp_path):
    river_town(town := tmp_path / "town.gpkg")
    schools = f"--candidates '{town}|layername=schools'"
    command = f"run {town} --layer homes --method sites -k 2 --network {town} {schools}"
    assert sorted(each["name"] for each in json.loads(succeed(f"{command} --json").out)["clusters"]) == [
        "SE",
        "SW",
    ]
    walked = json.loads(succeed(f"{command} --speed 6 --goal coverage --radius 4min --json").out)
    assert (walked["objective"], walked["noise"]) == (6, 4)
    assert (
        "that is an input too"
        in geocluster(f"{command.replace(str(town), 'x.gpkg', 2)} -o {town} --overwrite").err
    )


def test_dbscan_and_medoids_measure_along_a_network(tmp_path):
    road_m = river_town(town := tmp_path / "town.gpkg")
    dense = geo.cluster(town, layer="homes", method="dbscan", eps="170m", min_samples=3, network=town)
    assert (
        dense.labels.tolist() == DBSCAN(170, min_samples=3, metric="precomputed").fit_predict(road_m).tolist()
    )
    medoids = geo.cluster(town, 2, layer="homes", method="kmedoids", network=town)
    least = min(road_m[:, pair].min(axis=1).sum() for pair in combinations(range(10), 2))
    assert medoids.layer.dist.sum() == pytest.approx(least)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 9}, "only 8 sites"),
        ({"k": "auto"}, "give k"),
        ({"goal": "coverage"}, "radius="),
        ({"matrix": -ROAD_M}, "negative"),
        ({"matrix": ROAD_M[:, :5]}, "5"),
        ({"matrix": LONG, "matrix_columns": ["home", "site", "m"]}, "needs id="),
        ({"speed": 30}, "needs network="),
        ({"method": "kmeans"}, "doesn't take candidates="),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        choose(**options)


@pytest.mark.parametrize("form", ["array", "long", "geodesic"])
def test_some_fixed_centres_may_be_candidates_and_others_not(form):
    homes = pd.DataFrame({"id": [*"abcd"], "lat": 10.0, "lon": [1.0, 2, 3, 4]})
    sites = homes.assign(id=[*"ABCD"], lat=10.1)
    costs = np.abs(np.subtract.outer(range(4), range(4))) + np.arange(4) / 10
    pairs = pd.DataFrame(costs, homes.id, sites.id.tolist()).stack().reset_index().set_axis([*"hsc"], axis=1)
    costing = {
        "array": {"matrix": costs},
        "long": {"matrix": pairs, "matrix_columns": [*"hsc"], "id": "id"},
        "geodesic": {},
    }[form]
    options = {"method": "sites", "candidates": sites[1:], "fixed_centers": sites.iloc[[2, 0]], **costing}
    result = geo.cluster(homes, k=4, names="id", **options)
    assert result.layer.cluster_name.tolist() == [*"ABCD"]
    assert result.centers.row[:2].tolist() == [1, -1]
    assert form == "geodesic" or result.layer.dist.tolist() == costs.diagonal().tolist()
    with pytest.raises(geo.InputError, match="only 2 sites"):
        geo.cluster(homes, k=5, **options)


def test_ids_match_however_their_accents_are_stored():
    homes, sites = pd.DataFrame({"id": ["a"]}), pd.DataFrame({"id": ["K\u00f6ln", "Bonn"]})
    trips = pd.DataFrame({"from": "a", "to": ["Ko\u0308ln", "Bonn"], "minutes": [1, 2]})
    options = {"candidates": sites, "matrix": trips, "matrix_columns": list(trips), "id": "id"}
    assert geo.cluster(homes, k=1, method="sites", **options).summary()["objective"] == 1
