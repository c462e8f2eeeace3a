"""Locks, homes, groups, limits and pieces hold together, by checks that share no code with the fit."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from support.contract import step_to_mean_m
from support.replanning import grid, mosaic, on_the_map, pieces

import geocluster as geo
from geocluster.errors import InputError

N = 90


def scenario(seed, west, k):
    """A layer, and a plan that meets every tie that is drawn from it, so the job is possible."""
    (shapes, borders), rng = mosaic(N, seed, west), np.random.default_rng(seed)
    layer = gpd.GeoDataFrame(
        {"sales": rng.integers(0, 20, N), "visits": rng.uniform(1, 2, N)}, geometry=on_the_map(shapes)
    )
    witness = geo.cluster(layer, k, weight="sales", balanced=0.05, contiguous=True, effort="none").labels
    layer["today"] = geo.cluster(layer, k, contiguous=True, effort="none").labels
    layer["locked"] = np.where(rng.random(N) < 0.06, witness, -1)
    first, second = borders.nonzero()
    layer["together"] = np.nan
    for link in rng.choice(np.flatnonzero(witness[first] == witness[second]), 8):
        layer.loc[[first[link], second[link]], "together"] = link
    homes = np.array([rng.choice(np.flatnonzero(witness == each)) for each in range(k)])
    return layer, borders, witness, homes


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.integers(0, 999),
    st.sampled_from([0, 178]),
    st.integers(2, 5),
    st.sets(st.sampled_from(["current", "locked", "together", "homes", "measures", "max_size"]), min_size=1),
    st.sampled_from([True, False, None]),
    st.sampled_from(["kmeans", "kmedians"]),
)
def test_every_tie_and_limit_holds(seed, west, k, wanted, contiguous, method):
    layer, borders, witness, homes = scenario(seed, west, k)
    visits = np.bincount(witness, layer.visits)
    tolerances = {"sales": 0.1, "visits": np.abs(visits / visits.mean() - 1).max() + 0.1}
    options = {name: name for name in wanted & {"locked", "together"}}
    if "current" in wanted:  # Today's clusters take the numbers of the witness's that they overlap most.
        overlap = np.histogram2d(layer.today, witness, k)[0]
        options["current"] = linear_sum_assignment(overlap, maximize=True)[1][layer.today]
    if "homes" in wanted:
        places = shapely.point_on_surface(layer.geometry.values[homes])
        options["fixed_centers"] = gpd.GeoDataFrame({"cluster": range(k)}, geometry=places, crs=4326)
    if "max_size" in wanted:
        options["max_size"] = int(np.bincount(witness).max()) + 2
    balanced = tolerances if "measures" in wanted else 0.1
    labels = geo.cluster(
        layer, k, method=method, weight="sales", balanced=balanced, contiguous=contiguous, **options
    ).labels

    assert sorted({*labels}) == [*range(k)]
    for name in tolerances if "measures" in wanted else ["sales"]:
        loads = np.bincount(labels, layer[name])
        assert np.abs(loads / loads.mean() - 1).max() <= tolerances[name] + 1e-9
    assert np.bincount(labels).max() <= options.get("max_size", N)
    if "locked" in wanted:
        assert ((labels == layer.locked) | (layer.locked < 0)).all()
    if "together" in wanted:
        assert (layer.assign(found=labels).groupby("together").found.nunique() == 1).all()
    if "homes" in wanted:
        assert labels[homes].tolist() == [*range(k)]
    if contiguous:
        assert pieces(borders, labels) == [1] * k


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from([(180, 0), (0, 89)]), st.sampled_from([True, False, None]))
def test_points_keep_their_ties_and_get_true_centres(seed, middle, contiguous):
    rng, geod, n = np.random.default_rng(seed), pyproj.Geod(ellps="WGS84"), 150
    bearings = rng.uniform(0, 360, n + 3)
    places = np.column_stack(
        geod.fwd(*np.tile(middle, (n + 3, 1)).T, bearings, 3e5 * rng.random(n + 3) ** 0.5)[:2]
    )
    lonlat, sites, weights = places[:n], places[n:], rng.lognormal(0, 0.5, n)
    today, chains = (bearings[:n] // 120).astype(int), np.full(n, None)
    # Pairs that lie far apart can cut one another off, so in one piece each row is tied to its nearest.
    for row in range(3):
        ranked = geod.inv(*np.tile(lonlat[row], (n, 1)).T, *lonlat.T)[2].argsort()
        chains[[row, ranked[1 if contiguous else n // 2]]] = row
    homes = [geod.inv(*np.tile(site, (n, 1)).T, *lonlat.T)[2].argmin() for site in sites[:2]]
    model = geo.KMeans(
        4, order="lonlat", current=today, together=chains, fixed_centers=sites[:2], balanced=0.1
    )
    labels = model.set_params(contiguous=contiguous).fit_predict(lonlat, sample_weight=weights)
    loads = np.bincount(labels, weights)
    assert np.abs(loads / loads.mean() - 1).max() <= 0.1 + 1e-9
    assert all(len({*labels[chains == row]}) <= 1 for row in range(3))
    assert sorted(model.clusters_) == [0, 1, 2, 3]
    assert homes[0] == homes[1] or labels[homes].tolist() == [0, 1]
    assert not contiguous or pieces(model.adjacency_, labels) == [1] * 4
    for cluster in (2, 3):
        members = labels == cluster
        assert step_to_mean_m(lonlat[members], weights[members], model.cluster_centers_[cluster]) < 1e-3


def locks(layer, **rows):
    found = np.full(len(layer), None)
    for name, own in rows.items():
        found[own] = name
    return found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            lambda g: {"locked": g.rep == "Ann", "balanced": 0.05},
            "impossible: cluster 'Ann' has a weight of 48 locked",
        ),
        (
            lambda g: {"locked": g.rep != "Di", "min_weight": 35},
            "impossible: .* to fill cluster 'Bo', cluster 'Cy'",
        ),
        (
            lambda g: {"locked": g.index == 63, "retire": "Di"},
            "impossible: .* row 63 .* 'Di', which is retired",
        ),
        (lambda g: {"locked": g.y.isin([0, 7]), "together": "x"}, r"impossible: 2 rows \(0, 7;.*'Ann'.*'Bo'"),
        (lambda g: {"together": g.x // 4, "max_weight": 60}, "impossible: 32 rows .* must stay together"),
        (lambda g: {"locked": locks(g, Anne=5)}, "impossible: .* row 5 .* 'Anne', for which k = 4"),
        (
            lambda g: {"balanced": 0.05, "max_moved": 0.01},
            "impossible: at least 7.08% of the weight must move",
        ),
        (lambda g: {"retire": "Di", "max_moved": 0.2}, "impossible: at least 22.22%"),
        (
            lambda g: {"locked": locks(g, Ann=[0, 63], Bo=[1, 8]), "contiguous": True},
            "No clustering .* one piece.* cluster 'Ann'",
        ),
    ],
)
def test_ties_that_cannot_hold_are_named(options, message):
    with pytest.raises(InputError, match=message):
        geo.cluster(layer := grid(), current="rep", weight="sales", **options(layer))


def test_a_distant_lock_gets_a_corridor_only_if_one_piece_is_required():
    layer = grid(16)
    options = {"current": "rep", "locked": locks(layer, Ann=255)}
    alone, joined = geo.cluster(layer, **options), geo.cluster(layer, contiguous=True, **options)
    assert np.flatnonzero(alone.layer.cluster_name != layer.rep).tolist() == [255]
    assert alone.centers.pieces.tolist() == [2, 1, 1, 1]
    assert {each.geom_type for each in joined.layer.dissolve("cluster").geometry} == {"Polygon"}
    assert joined.labels[255] == 0 and (joined.layer.cluster_name != layer.rep).sum() <= 20


def test_crowded_homes_each_lie_in_their_own_territory(caplog):
    layer, places = grid(12), [(0.5, 0.5), (2.5, 0.5), (0.5, 2.5), (3.5, 3.5)]
    options = {"order": "lonlat", "weight": "sales", "balanced": 0.05}
    result = geo.cluster(layer, fixed_centers=places, **options)
    assert result.labels[[0, 24, 2, 39]].tolist() == [0, 1, 2, 3] and result.centers.pieces.max() == 1
    assert geo.cluster(layer, fixed_centers=[(5.5, 5.5), (5.9, 5.9)], **options).labels[65] == 0
    assert "outside their own territories" in caplog.text


def test_a_home_that_its_site_cannot_hold_gives_way(caplog):
    layer = grid(4).assign(sales=[9] + [1] * 15)
    options = {"order": "lonlat", "weight": "sales", "contiguous": True, "max_weight": [5, 30]}
    assert geo.cluster(layer, fixed_centers=[(0.5, 0.5), (3.5, 3.5)], **options).labels[0] == 1
    assert "each fixed centre in its own territory" in caplog.text


def test_locks_name_and_number_the_clusters_of_a_fresh_fit():
    layer = grid()
    assert geo.KMeans(4, locked=np.where(layer.index == 0, 2, -1)).fit(layer).labels_[[0, 9]].tolist() == [
        2,
        2,
    ]
    named = geo.cluster(layer, 3, locked=locks(layer, West=0, East=63), balanced=True)
    assert named.names == ["East", "West", "2"] and named.labels[[63, 0]].tolist() == [0, 1]


def test_a_second_measure_that_takes_tentacles_is_told_with_a_tolerance_that_would_not(caplog):
    layer = grid(16)
    layer["visits"] = 1 + 20.0 * (np.hypot(layer.x - 2, layer.y - 2) < 4)
    result = geo.cluster(layer, 4, balanced={"sales": 0.05, "visits": 0.1})
    for name, tolerance in (("sales", 0.05), ("visits", 0.1)):
        loads = layer[name].groupby(result.labels).sum()
        assert np.abs(loads / loads.mean() - 1).max() <= tolerance and f"Totals of {name!r}" in repr(result)
        assert result.centers[name].tolist() == loads.tolist()
    assert "takes tentacles" in caplog.text
    advice = eval(caplog.text.partition("balanced=")[2].partition(" avoids")[0])
    caplog.clear()
    geo.cluster(layer, 4, balanced=advice)
    assert "tentacles" not in caplog.text
