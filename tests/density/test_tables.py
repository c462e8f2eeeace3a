import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, neighbors
from support.command_line import succeed
from support.graphs import brute_dbscan, brute_hdbscan, same_partition
from support.sites import river_town

import geocluster as geo


def blobs(n=120, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 2)) + 7 * rng.integers(3, size=(n, 1))


def as_sparse(table, most):
    near = np.nonzero(table <= most)
    return sparse.coo_array((table[near], near), table.shape)


@given(st.integers(0, 99), st.sampled_from([1, 3, 8]), st.booleans())
def test_dbscan_is_scikit_learns(seed, min_samples, is_sparse):
    rows = blobs(seed=seed).round(1 if seed % 2 else 0)  # Some rows repeat, and so have a stored 0.
    table, weights = cdist(rows, rows), 1 + np.random.default_rng(seed).integers(3, size=len(rows))
    given_table = as_sparse(table, 1.5) if is_sparse else np.where(table > 3, np.inf, table)
    model = geo.DBSCAN(1, min_samples, metric="precomputed").fit(given_table, sample_weight=weights)
    expected = brute_dbscan(table, 1, min_samples, weights)
    assert same_partition(model.labels_, expected.labels_)
    assert model.core_sample_indices_.tolist() == expected.core_sample_indices_.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_hdbscan_is_the_definition_and_what_coordinates_give(seed):
    rows, weights = blobs(60, seed).round(seed), np.random.default_rng(seed).integers(4, size=60)
    table, model = cdist(rows, rows), geo.HDBSCAN(6, 4, metric="precomputed")
    assert same_partition(model.fit_predict(table), brute_hdbscan(table, 6, 4))
    expected = geo.HDBSCAN(6, 4, metric="euclidean").fit(rows, sample_weight=weights)
    for given_table in (table, as_sparse(table, 12), sparse.triu(as_sparse(table, 12), 1)):
        model.fit(given_table, sample_weight=weights)
        assert same_partition(model.labels_[weights > 0], expected.labels_[weights > 0])
        np.testing.assert_allclose(model.probabilities_[weights > 0], expected.probabilities_[weights > 0])


def test_hdbscan_takes_a_graph_in_pieces_with_strays():
    rows = np.vstack([np.arange(20)[:, None] * 0.1, 50 + np.arange(15)[:, None] * 0.1, [[99], [99.1]]])
    model = geo.HDBSCAN(10, 3, metric="precomputed").fit(
        neighbors.radius_neighbors_graph(rows, 1, mode="distance")
    )
    assert model.labels_.tolist() == [0] * 20 + [1] * 15 + [-1] * 2 and not model.probabilities_[-2:].any()


@pytest.mark.parametrize(
    "options", [{"method": "dbscan", "eps": 1.2}, {"method": "dbscan", "eps": "auto"}, {"method": "hdbscan"}]
)
def test_a_long_table_reaches_the_bundle_and_the_report(options, tmp_path):
    rows = blobs()
    layer, table = (
        pd.DataFrame({"lat": rows[:, 0], "lon": rows[:, 1], "code": 100 + np.arange(120)}),
        cdist(rows, rows),
    )
    pairs = sparse.triu(as_sparse(table, 4), 1)
    long = pd.DataFrame({"a": 100 + pairs.row, "b": 100 + pairs.col, "cost": pairs.data})
    result = geo.cluster(layer, matrix=long, matrix_columns=["a", "b", "cost"], id="code", **options)
    assert result.n_clusters == 3 and result.summary()["noise"] == (result.layer.cluster == -1).sum()
    result.save_bundle(tmp_path / "out.gpkg")
    for each in (result, loaded := geo.load(tmp_path / "out.gpkg")):
        assert each.assign(layer).cluster.tolist() == each.labels.tolist() == result.labels.tolist()
    loaded.layer["cluster"] = loaded.layer.cluster.replace(2, 1)
    assert loaded.n_clusters == 2


def test_the_command_line_takes_a_bare_table(tmp_path):
    sparse.save_npz(tmp_path / "near.npz", as_sparse(table := cdist(blobs(), blobs()), 1))
    succeed(
        f"run {tmp_path}/near.npz --method dbscan --metric precomputed --eps 0.7 "
        f"-o {tmp_path}/out.csv --bundle {tmp_path}/out.gpkg"
    )
    expected = cluster.DBSCAN(0.7, metric="precomputed").fit_predict(table)
    assert same_partition(pd.read_csv(tmp_path / "out.csv").cluster.to_numpy(), expected)
    assert same_partition(geo.load(tmp_path / "out.gpkg").labels, expected)


@pytest.mark.parametrize(
    ("table", "message"),
    [(np.ones((2, 3)), "square"), (-np.ones((2, 2)), "negative"), (np.eye(2), "not similarities")],
)
def test_bad_tables(table, message):
    with pytest.raises(geo.InputError, match=message):
        geo.HDBSCAN(metric="precomputed").fit(table)


@pytest.mark.parametrize(("eps", "speed"), [("170m", None), ("2.04min", 5)])
def test_time_along_a_network(eps, speed, tmp_path):
    road_m, homes = river_town(town := tmp_path / "town.gpkg"), np.arange(10).repeat(8)
    days = np.random.default_rng(0).integers(40, size=len(homes))
    events = gpd.read_file(town, layer="homes").iloc[homes].assign(day=days)
    result = geo.cluster(
        events, method="dbscan", eps=eps, min_samples=4, network=town, speed=speed, time="day", eps_time=2
    )
    table = np.where(np.abs(days[:, None] - days) <= 2, road_m[homes][:, homes], 999)
    assert result.n_clusters > 3 and same_partition(result.labels, brute_dbscan(table, 170, 4).labels_)
    assert result.assign(events).cluster.tolist() == result.labels.tolist()
    assert (result.assign(events.assign(day=days + 99)).cluster == -1).all()
