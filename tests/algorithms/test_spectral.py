from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from support.contract import WGS84, awkward_jobs, distance_table, scatter, step_to_mean_m
from support.estimators import failed_checks
from support.graphs import geodesic, same_partition
from threadpoolctl import threadpool_limits

from geocluster import InputError, SpectralClustering, vectorized

LAPLACIANS = ["random_walk", "symmetric", "unnormalized"]


def flat(k, **options):
    return SpectralClustering(k, metric="euclidean", **options)


def from_matrix(k, **options):
    return SpectralClustering(k, metric="precomputed", **options)


def groups(centers, size=20, spread=0.5):
    truth = np.arange(len(centers)).repeat(size)
    return np.random.default_rng(0).normal(np.array(centers, dtype=float)[truth], spread), truth


def rings(origin, n=150):
    rng, truth = np.random.default_rng(0), np.arange(2).repeat(n)
    azimuths = np.tile(np.linspace(0, 360, n, endpoint=False), 2) + rng.uniform(-1, 1, 2 * n)
    lengths_m = rng.normal(np.array([1e5, 2e5])[truth], 3e3)
    return np.column_stack(WGS84.fwd(*np.tile(origin, (2 * n, 1)).T, azimuths, lengths_m)[:2]), truth


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("source", ["points", "dense", "sparse"])
def test_three_groups_give_three_zero_eigenvalues(source, laplacian):
    data, truth = groups([(3, 3), (0, 0), (-3, -3)])
    make = flat if source == "points" else from_matrix
    if source != "points":
        data = np.exp(-cdist(data, data, "sqeuclidean"))
        data[data < 0.5] = 0
        data = sparse.csr_matrix(data) if source == "sparse" else data
    five = make(5, laplacian=laplacian).fit(data)
    assert five.eigenvalues_[:3].tolist() == [0, 0, 0] and (five.eigenvalues_[3:] > 1e-3).all()
    assert five.n_connected_components_ == 3 and five.eigenvectors_.shape == (60, 5)
    assert hasattr(five, "cluster_centers_") == (source == "points")
    for k in 3, "auto":
        assert same_partition(make(k, laplacian=laplacian).fit_predict(data), truth)


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("origin", [(0, 90), (0, -90), (180, -17)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"graph": "mutual_knn"},
        {"radius": "40km"},
        {"radius": "150km", "kernel_scale": "25km"},
        {"n_neighbors": 70, "assign": "kmedoids"},
    ],
)
def test_concentric_rings(origin, laplacian, options):
    lonlat, truth = rings(origin)
    model = SpectralClustering(2, laplacian=laplacian, order="lonlat", **options).fit(lonlat)
    assert same_partition(model.labels_, truth)


@pytest.mark.parametrize("graph", ["knn", "mutual_knn", "radius"])
def test_the_graph_is_pyprojs(graph):
    lonlat = scatter(np.random.default_rng(0), (180, 70), 8e6, 120)
    table = distance_table(lonlat, lonlat)
    near = table <= (2e6 if graph == "radius" else np.sort(table)[:, [6]])
    near = (near & near.T if graph == "mutual_knn" else near | near.T) & (table > 0)
    options = {"radius": "2000km"} if graph == "radius" else {"n_neighbors": 6}
    model = SpectralClustering(2, graph=graph, kernel_scale="900km", order="lonlat", **options).fit(lonlat)
    np.testing.assert_allclose(model.affinity_matrix_.toarray(), near * np.exp(-((table / 9e5) ** 2)))
    assert model.kernel_scale_ == 9e5


def test_the_default_scale_is_the_local_spacing():
    rows = np.random.default_rng(0).random((100, 2))
    model, table = flat(2).fit(rows), cdist(rows, rows)
    assert model.n_neighbors_ == 5
    np.testing.assert_allclose(model.kernel_scale_, np.sort(table)[:, 1:6].mean(axis=1))
    links = model.affinity_matrix_.tocoo()
    sigma = (model.kernel_scale_[links.row] + model.kernel_scale_[links.col]) / 2
    np.testing.assert_allclose(links.data, np.exp(-((table[links.row, links.col] / sigma) ** 2)))


@pytest.fixture
def one_blas_thread():
    with threadpool_limits(1):
        yield


def solver_jobs():
    """One for each route to the eigenvalues, and a ring, whose eigenvalues come in equal pairs."""
    rng, turns = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 450, endpoint=False)
    return {
        "small": (rng.random((90, 2)), {}),
        "sparse": (rng.random((450, 2)), {}),
        "dense": (rng.random((450, 2)), {"radius": 2, "kernel_scale": 0.2}),
        "well-knit": (rng.random((900, 30)), {"n_neighbors": 3}),
        "ring": (np.column_stack([np.cos(turns), np.sin(turns)]), {"n_neighbors": 4}),
    }


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("job", solver_jobs())
@pytest.mark.usefixtures("one_blas_thread")
def test_eigenpairs_are_lapacks(job, laplacian):
    rows, options = solver_jobs()[job]
    model = flat(4, laplacian=laplacian, **options).fit(rows)
    similarities = model.affinity_matrix_.toarray()
    degrees = similarities.sum(axis=1)
    left, right = np.diag(degrees) - similarities, np.eye(len(rows))
    if laplacian == "random_walk":
        right = np.diag(degrees)
    elif laplacian == "symmetric":
        left = left / np.sqrt(np.outer(degrees, degrees))
        np.testing.assert_allclose(np.linalg.norm(model.embedding_, axis=1), 1)
    expected = linalg.eigh(left, right, eigvals_only=True, subset_by_index=(0, 8))
    np.testing.assert_allclose(model.spectrum_, expected, atol=1e-10)
    vectors = model.eigenvectors_
    np.testing.assert_allclose(left @ vectors, right @ vectors * model.eigenvalues_, atol=1e-7)
    np.testing.assert_allclose(vectors.T @ right @ vectors, np.eye(4), atol=1e-7)


@pytest.mark.parametrize("k", [3, 5, 7])
def test_auto_takes_the_eigengap_of_a_connected_graph(k):
    rows, _ = groups([(5 * (i % 3), 5 * (i // 3)) for i in range(k)], size=100, spread=1)
    model = flat("auto").fit(rows)
    assert (model.n_connected_components_, model.n_clusters_, len(model.cluster_centers_)) == (1, k, k)


def test_neighbours_are_raised_where_the_graph_would_shatter():
    # Tight sixes along two long lines: five neighbours never leave the six.
    rows, sixes = groups([(x, y) for y in (0, 30) for x in range(10)], size=6, spread=0.05)
    assert flat(2, n_neighbors=5).fit(rows).n_connected_components_ == 20
    model = flat(2).fit(rows)
    assert model.n_neighbors_ > 5 and same_partition(model.labels_, sixes // 10)


def test_a_small_island_is_joined_without_raising_the_neighbours():
    rows, truth = groups([(0, 0), (20, 0)], size=600)
    model = flat(2).fit([*rows, *groups([(26, 0)], size=10, spread=0.1)[0]])
    assert (model.n_neighbors_, model.n_connected_components_) == (8, 3)
    assert same_partition(model.labels_, np.append(truth, [1] * 10))


@pytest.mark.parametrize("options", [{}, {"n_neighbors": 4}, {"radius": "20km"}, {"kernel_scale": "1mm"}])
def test_spare_components_join_their_nearest(options):
    rows, truth = groups([(178, 0), (-178, 0), (170, 0), (0, 0), (5, 0), (90, 0)], size=30, spread=0.02)
    model = SpectralClustering(3, order="lonlat", **options).fit(rows)
    assert model.n_connected_components_ > 3 and not model.eigenvalues_.any()
    assert model.labels_.tolist() == np.array([0, 0, 0, 1, 1, 2])[truth].tolist()


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("options", [{"radius": 2}, {"graph": "mutual_knn"}, {}, {"kernel_scale": 1}])
def test_an_outlier_does_not_use_up_a_cluster(metric, options):
    rows, truth = groups([(0, 0), (8, 0)], size=40)
    labels = SpectralClustering(2, metric=metric, **options).fit_predict([*rows, (-19, 0)])
    assert same_partition(labels, np.append(truth, 0))


def test_a_barely_linked_outlier_follows_its_neighbours():
    rows, truth = groups([(0, 0), (3, 0)], size=40)
    model = flat(2, radius=99, kernel_scale=1).fit([*rows, (-16, 0)])
    assert model.n_connected_components_ == 1 and same_partition(model.labels_, np.append(truth, 0))


def test_faint_similarities_say_which_components_to_join():
    rows, truth = groups([(0, 0), (9, 0), (25, 0), (34, 0)], spread=0.3)
    similarities = np.exp(-cdist(rows, rows, "sqeuclidean"))
    assert same_partition(from_matrix(2).fit_predict(similarities), truth // 2)
    with pytest.raises(InputError, match="4 groups with no similarity"):
        from_matrix(2).fit(similarities * (similarities > 1e-6))


@settings(max_examples=25)
@given(awkward_jobs(), st.sampled_from(LAPLACIANS), st.sampled_from(["knn", "mutual_knn"]))
def test_awkward_places_give_k_clusters_and_their_means(job, laplacian, graph):
    lonlat, weights, k = job
    model = SpectralClustering(k, laplacian=laplacian, graph=graph, order="lonlat")
    totals = np.bincount(model.fit_predict(lonlat, sample_weight=weights), weights)
    assert len(totals) == k and totals.all() and (np.diff(totals) <= 1e-9 * totals[0]).all()
    assert len(np.unique(np.column_stack([lonlat, model.labels_]), axis=0)) == len(np.unique(lonlat, axis=0))
    assert (
        step_to_mean_m(lonlat[model.labels_ == 0], weights[model.labels_ == 0], model.cluster_centers_[0])
        < 1e-3
    )


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("make", [flat, from_matrix])
def test_weights_are_copies(make, laplacian):
    rows, truth = groups([(0, 0), (2.5, 0), (0, 3)])
    weights = np.random.default_rng(0).integers(0, 4, 60)
    data, copies = rows, rows.repeat(weights, axis=0)
    if make is from_matrix:
        data, copies = (np.exp(-cdist(each, each, "sqeuclidean")) for each in (data, copies))
    weighted = make(3, laplacian=laplacian).fit(data, sample_weight=weights)
    repeated = make(3, laplacian=laplacian).fit(copies)
    np.testing.assert_allclose(weighted.eigenvalues_, repeated.eigenvalues_, atol=1e-12)
    assert weighted.labels_.repeat(weights).tolist() == repeated.labels_.tolist()
    assert same_partition(weighted.labels_[weights == 0], truth[weights == 0])


@pytest.mark.parametrize("weights", [1e-200, 1e200, [1e-300, 1e-300, *[1] * 58]])
def test_the_scale_of_the_weights_is_of_no_account(weights):
    rows, truth = groups([(0, 0), (3, 0), (6, 0)])
    assert same_partition(flat(3, n_neighbors=25).fit_predict(rows, sample_weight=weights), truth)


def test_duplicates_cost_one_link_each():
    rows = np.array([(0, 0), (0, 1), (9, 9), (9, 8)]).repeat(5000, axis=0)
    model = flat(2).fit(rows)
    assert same_partition(model.labels_, rows[:, 0]) and model.affinity_matrix_.nnz < 2.1 * len(rows)


def test_a_function_gives_the_built_in_result():
    lonlat = scatter(np.random.default_rng(0), (180, 0), 1e5, 100)
    own = SpectralClustering(3, metric=vectorized(geodesic), order="lonlat").fit(lonlat)
    built_in = SpectralClustering(3, order="lonlat").fit(lonlat)
    np.testing.assert_allclose(own.spectrum_, built_in.spectrum_)
    assert own.labels_.tolist() == built_in.labels_.tolist()


def test_neither_row_order_nor_threads_change_anything():
    rng = np.random.default_rng(0)
    lonlat, order = scatter(rng, (0, 90), 1e6, 8000), rng.permutation(8000)
    one = SpectralClustering(6, order="lonlat", n_jobs=1).fit(lonlat)
    two = SpectralClustering(6, order="lonlat", n_jobs=2).fit(lonlat[order])
    assert np.array_equal(one.labels_[order], two.labels_) and np.array_equal(one.spectrum_, two.spectrum_)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0, 1], [0, 1, 1]], r"square.*of shape \(2, 3\)"),
        ([[1, 0.5], [0.2, 1]], r"symmetric, but \[0, 1\] is 0.5 and \[1, 0\] is 0.2"),
        ([[1, 0], [0, np.nan]], "NaN or infinite in row 1"),
        ([[1, -1], [-1, 1]], "negative in 2 rows"),
    ],
)
def test_bad_matrices(form, matrix, message):
    with pytest.raises(InputError, match=message):
        from_matrix(2).fit(form(matrix))


@pytest.mark.parametrize(
    ("model", "data", "alternative"),
    [
        (flat(2, radius=1e6), np.arange(2000)[:, None], "Lower radius="),
        (flat(2, n_neighbors=1999), np.arange(2000)[:, None], "Lower n_neighbors="),
        (flat(1500), np.arange(2000)[:, None], "fewer clusters"),
        (from_matrix(2), np.broadcast_to(1.0, (2000, 2000)), "weak similarities to 0"),
    ],
)
def test_a_job_too_big_for_memory_is_refused(monkeypatch, model, data, alternative):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e8))
    with pytest.raises(InputError, match=r"needs \d\.\d GB") as caught:
        model.fit(data)
    assert alternative in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 4}, "3 distinct places"),
        ({"n_clusters": 0}, "whole number"),
        ({"graph": "radius"}, "needs radius="),
        ({"graph": "knn", "radius": 5}, "radius=.* no meaning"),
        ({"graph": "full"}, "graph="),
        ({"n_neighbors": 0}, "n_neighbors="),
        ({"kernel_scale": "wide"}, "kernel_scale="),
        ({"laplacian": "x"}, "laplacian="),
        ({"assign": "x"}, "assign="),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        SpectralClustering(**{"n_clusters": 2, "order": "lonlat", **options}).fit(
            [(0, 0), (1, 1), (2, 2), (0, 0)]
        )


def test_similarities_have_no_scale():
    with pytest.raises(InputError, match=r"kernel_scale=.* no meaning"):
        SpectralClustering(2, metric="precomputed", kernel_scale=1).fit(np.ones((4, 4)))


def test_the_estimator_protocol():
    assert failed_checks(flat(3)) == {}


def test_many_towns_on_one_ring_road_each_become_a_cluster():
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 400, endpoint=False)
    road = 100 * np.column_stack([np.cos(angles), np.sin(angles)])
    homes = rng.normal(road[::10].repeat(30, axis=0), 0.5)
    model = SpectralClustering(40, metric="euclidean", kernel_scale=2).fit(np.vstack([homes, road]))
    by_town = model.labels_[: len(homes)].reshape(40, 30)
    assert model.n_connected_components_ == 1
    assert (by_town == by_town[:, :1]).all() and len(set(by_town[:, 0])) == 40
