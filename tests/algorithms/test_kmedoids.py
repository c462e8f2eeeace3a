import pickle
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from support.contract import WGS84, awkward_jobs, distance_table, scatter, whole_globe
from support.estimators import failed_checks

import geocluster as geo
from geocluster.algorithms.kmedoids import method as engine
from geocluster.geometry.distance.metric_space import FunctionSpace
from geocluster.geometry.space import Space


def least_after_a_swap(table, weights, medoids):
    rests = (table[:, np.delete(medoids, slot)].min(axis=1, initial=np.inf) for slot in range(len(medoids)))
    return min((weights @ np.minimum(table, rest[:, None])).min() for rest in rests)


def drive_times(n, seed=0):
    rng = np.random.default_rng(seed)
    places = rng.random((n, 2))
    return cdist(places, places) * rng.uniform(1, 2, (n, n))


@settings(max_examples=25)
@given(awkward_jobs())
def test_the_contract_holds_and_no_swap_helps(job):
    lonlat, weights, k = job
    model = geo.KMedoids(k, order="lonlat").fit(lonlat, sample_weight=weights)
    _, first, place = np.unique(lonlat, axis=0, return_index=True, return_inverse=True)
    table, medoids = distance_table(lonlat, lonlat[first]), place[model.medoid_indices_]
    own = table[np.arange(len(lonlat)), medoids[model.labels_]]
    assert (own <= table[:, medoids].min(axis=1) + 1e-6).all()
    assert model.inertia_ == pytest.approx(weights @ own, rel=1e-9)
    assert model.inertia_ <= least_after_a_swap(table, weights, medoids) * (1 + 1e-5)
    assert model.labels_[model.medoid_indices_].tolist() == list(range(k))
    assert (np.diff(np.bincount(model.labels_, weights)) <= 0).all()
    assert np.max(geo.distance(model.cluster_centers_, lonlat[model.medoid_indices_], order="lonlat")) < 1e-8


@pytest.mark.parametrize("k", [1, 2, 25])
def test_plain_swaps_end_where_no_swap_helps(k):
    lonlat = scatter(np.random.default_rng(k), (180, 80), 3e6, 300)
    model = geo.KMedoids(k, order="lonlat", effort="none", init="random").fit(lonlat)
    least = least_after_a_swap(distance_table(lonlat, lonlat), np.ones(300), model.medoid_indices_)
    assert model.inertia_ == pytest.approx(least, rel=1e-5)
    assert (np.diff(model.history_) <= 0).all()
    assert model.history_[-1] == model.inertia_ == pytest.approx(-model.score(lonlat))
    assert model.center_path_.shape == (model.n_iter_ + 1, k, 2)


@pytest.mark.parametrize("seed", range(5))
def test_asymmetric_times_reach_the_best_of_all_choices(seed):
    times, weights = drive_times(18, seed), np.arange(1, 19)
    model = geo.KMedoids(4, metric="precomputed").fit(times, sample_weight=weights)
    least = min(weights @ times[:, rows].min(axis=1) for rows in combinations(range(18), 4))
    assert model.inertia_ == pytest.approx(least)
    assert model.score(times, sample_weight=weights) == pytest.approx(-least)
    np.testing.assert_array_equal(model.predict(times[:5]), model.labels_[:5])
    np.testing.assert_array_equal(model.transform(times), times[:, model.medoid_indices_])


def test_a_model_does_not_keep_its_matrix():
    model = geo.KMedoids(3, metric="precomputed").fit(drive_times(200).astype(np.float32))
    assert len(pickle.dumps(model)) < 10_000


@pytest.mark.parametrize(
    "metric", ["euclidean", "cityblock", geo.vectorized(lambda a, b: np.hypot(*(a - b).T))]
)
def test_a_start_from_a_summary_is_about_as_good(metric, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(300, 2))
    model = geo.KMedoids(6, metric=metric, fixed_centers=[(1, 1)])
    least = clone(model).fit(rows).inertia_
    monkeypatch.setattr(engine, "_SEARCH_ROWS", 100)
    monkeypatch.setattr(Space, "all_pairs_rows", 100)
    monkeypatch.setattr(
        FunctionSpace, "all_pairs_rows", property(lambda _: 100, lambda *_: None), raising=False
    )
    assert model.fit(rows).inertia_ < 1.02 * least


def test_many_points_need_no_matrix_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(Space, "all_pairs_rows", 1000)
    lonlat = whole_globe(np.random.default_rng(0), 9000)
    threaded = geo.KMedoids(4, order="lonlat", n_jobs=2).fit(lonlat)
    tracemalloc.start()
    serial = geo.KMedoids(4, order="lonlat", n_jobs=1).fit(lonlat)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(serial.medoid_indices_, threaded.medoid_indices_)
    assert peak_bytes < 9000**2 / 4
    assert serial.inertia_ < 1.002 * geo.KMedians(4, order="lonlat").fit(lonlat).inertia_


def test_fixed_centres_stay_and_the_rest_are_the_best_rows():
    lonlat = scatter(np.random.default_rng(0), (180, 0), 1e6, 20)
    sites = np.array([(0, 0), lonlat[7], (179, 1)])
    model = geo.KMedoids(5, order="lonlat", fixed_centers=sites).fit(lonlat)
    table, to_sites = distance_table(lonlat, lonlat), distance_table(lonlat, sites).min(axis=1)
    least = min(np.minimum(to_sites, table[:, rows].min(axis=1)).sum() for rows in combinations(range(20), 2))
    assert model.inertia_ == pytest.approx(least)
    np.testing.assert_array_equal(model.cluster_centers_[:3], sites)
    assert model.medoid_indices_[:3].tolist() == [-1, 7, -1]
    assert model.set_params(n_clusters=3).fit(lonlat).inertia_ == pytest.approx(to_sites.sum())


def test_fixed_rows_of_a_matrix():
    times = drive_times(30)
    model = geo.KMedoids(3, metric="precomputed", fixed_centers=[9, 2]).fit(times)
    best = np.minimum(times, times[:, [9, 2]].min(axis=1, keepdims=True)).sum(axis=0).argmin()
    assert model.medoid_indices_.tolist() == [9, 2, best]
    with pytest.raises(geo.InputError, match="row numbers, from 0 to 29"):
        model.set_params(fixed_centers=[30]).fit(times)


def test_a_function_is_called_about_once_for_each_pair():
    lonlat, calls = scatter(np.random.default_rng(0), (0, 90), 1e6, 60), []

    def geodesic(a, b):
        calls.append(1)
        return WGS84.inv(*a, *b)[2]

    model = geo.KMedoids(3, metric=geodesic, order="lonlat").fit(lonlat)
    assert model.inertia_ == pytest.approx(geo.KMedoids(3, order="lonlat").fit(lonlat).inertia_)
    assert len(calls) <= 60 * (60 + 3)


@pytest.mark.parametrize("form", [lambda frame: frame, lambda frame: frame.to_numpy().tolist()])
def test_categories_of_any_type(form):
    shops = pd.DataFrame(
        {
            "kind": pd.Categorical(["cafe", "cafe", "cafe", "bar", "depot", "depot", "depot"]),
            "floors": pd.array([1, 1, 2, 1, None, None, 3], dtype="Int64"),
            "area": ["north", "south", "north", "north", None, "east", "east"],
        }
    )
    model = geo.KMedoids(2, metric="hamming").fit(form(shops))
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, 1]
    assert model.medoid_indices_.tolist() == [0, 5]
    assert model.cluster_centers_[0].tolist() == ["cafe", 1, "north"]
    assert model.inertia_ == pytest.approx(5 / 3)
    new = pd.DataFrame([("kiosk", np.nan, "east")], columns=shops.columns)
    np.testing.assert_allclose(model.transform(form(new)), [[1, 1 / 3]])


def test_rows_without_weight_are_labelled_but_never_centres():
    model = geo.KMedoids(1, metric="euclidean").fit(
        [(0, 0), (2, 0), (1, 2), (1, 1)], sample_weight=[1, 1, 1, 0]
    )
    assert model.medoid_indices_[0] != 3
    assert len(model.labels_) == 4


def test_too_few_places_are_counted():
    with pytest.raises(geo.InputError, match="2 distinct places"):
        geo.KMedoids(3, order="lonlat").fit([(180, 0), (-180, 0), (0, 90), (50, 90)])
    with pytest.raises(geo.InputError, match="2 distinct places"):
        geo.KMedoids(3, metric="precomputed").fit(cdist(*[[[0], [0], [1], [1]]] * 2))


def test_running_out_of_sweeps_warns():
    rows = np.random.default_rng(0).random((300, 2))
    with pytest.warns(ConvergenceWarning):
        geo.KMedoids(9, metric="euclidean", init=np.zeros((9, 2)), effort="none", max_iter=1).fit(rows)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.zeros((3, 2)), "must be square"),
        ([[0, 1], [np.inf, 0]], "from row 1 to row 0.*no route"),
        ([[0, -1], [1, 0]], "from row 0 to row 1"),
        ([[0, None], [1, 0]], "from row 0 to row 1"),
        ([["0", "far"], ["1", "0"]], "table of numbers"),
        ([[1, 0.2], [0.2, 1]], "not similarities"),
        (sparse.eye(3), "can't be sparse"),
        (pd.DataFrame([[1, 0], [0, 1]], index=["a", "b"], columns=["b", "a"]), "different orders"),
    ],
)
def test_bad_matrices_are_refused(matrix, message):
    with pytest.raises(geo.InputError, match=message):
        geo.KMedoids(1, metric="precomputed").fit(matrix)


def test_a_search_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: pd.Series({"available": 1000}))
    with pytest.raises(geo.InputError, match=r'GB of memory.*effort="none"'):
        geo.KMedoids(2, metric="cityblock").fit(np.arange(100.0)[:, None])


def test_weights_act_as_copies_in_any_order():
    rng = np.random.default_rng(0)
    lonlat, weights = scatter(rng, (180, 70), 2e6, 60), rng.integers(4, size=60)
    weighted = geo.KMedoids(5, order="lonlat").fit(lonlat, sample_weight=weights)
    copied = geo.KMedoids(5, order="lonlat").fit(rng.permutation(lonlat.repeat(weights, axis=0)))
    np.testing.assert_allclose(weighted.cluster_centers_, copied.cluster_centers_)


def test_scikit_learns_checks():
    assert failed_checks(geo.KMedoids(3, metric="euclidean", effort="none")) == {}
