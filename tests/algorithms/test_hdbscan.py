import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from support.contract import ORIGINS, WGS84, distance_table, scatter, whole_globe
from support.estimators import failed_checks
from support.graphs import brute_hdbscan, same_partition

from geocluster import HDBSCAN, InputError
from geocluster.geometry.distance.ellipsoid import Ellipsoid

SEEDS = st.integers(0, 2**32)


@settings(max_examples=25)
@given(SEEDS, st.sampled_from(ORIGINS), st.sampled_from([1, 1e3, 3e5]), st.integers(2, 6), st.integers(1, 6))
def test_it_follows_the_definition_on_pyproj_distances(seed, origin, spread_m, size, samples):
    lonlat = scatter(np.random.default_rng(seed), origin, spread_m, 30)
    labels = HDBSCAN(size, samples, order="lonlat").fit_predict(lonlat)
    table = distance_table(lonlat, lonlat)
    assert same_partition(labels, brute_hdbscan(np.maximum(table, table.T), size, samples))


@settings(max_examples=25)
@given(
    SEEDS, st.sampled_from(["euclidean", "cityblock"]), st.sampled_from(["eom", "leaf"]), st.integers(2, 8)
)
def test_ties_and_weights_follow_the_definition(seed, metric, method, size):
    rng = np.random.default_rng(seed)
    rows, weights, samples = rng.integers(14, size=(35, 2)), rng.integers(0, 4, 35), int(rng.integers(1, 8))
    model = HDBSCAN(size, samples, metric=metric, cluster_selection_method=method)
    labels = model.fit_predict(rows, sample_weight=weights).repeat(weights)
    copies = rows.repeat(weights, axis=0)
    assert same_partition(
        labels, brute_hdbscan(cdist(copies, copies, metric), size, samples, method == "leaf")
    )
    assert labels.tolist() == model.fit_predict(copies).tolist()


@pytest.fixture(scope="module")
def towns():
    rng = np.random.default_rng(0)
    spots = scatter(rng, (180, -17), 3e5, 12)
    return np.vstack(
        [scatter(rng, (180, -17), 4e5, 100), *(scatter(rng, at, rng.uniform(2e3, 2e4), 50) for at in spots)]
    )


@pytest.mark.parametrize("options", [{}, {"cluster_selection_method": "leaf"}])
def test_with_no_ties_it_is_scikit_learns(towns, options):
    model = HDBSCAN(15, 1, order="lonlat", **options).fit(towns)
    table = distance_table(towns, towns)
    peer = cluster.HDBSCAN(15, 1, metric="precomputed", copy=True, **options).fit(table)
    assert model.labels_.max() > 2 and same_partition(model.labels_, peer.labels_)
    np.testing.assert_allclose(model.probabilities_, peer.probabilities_, atol=1e-4)


@pytest.mark.parametrize(("gap", "n_clusters"), [("700m", 4), ("1km", 3), ("3km", 2), ("900km", 2)])
def test_clusters_nearer_than_epsilon_stay_together(gap, n_clusters):
    # Four rows of points 10 m apart, with gaps of about 0.8, 2 and 96 km.
    east_m = (np.array([0, 900, 3000, 99_000])[:, None] + np.arange(0, 100, 10)).ravel()
    lonlat = np.column_stack([east_m / 111_319.5, np.zeros(40)])
    labels = HDBSCAN(6, 2, cluster_selection_epsilon=gap, order="lonlat").fit_predict(lonlat)
    assert same_partition(labels, np.maximum(np.arange(4), 4 - n_clusters).repeat(10))


def test_by_default_it_is_close_to_scikit_learns(towns):
    peer = cluster.HDBSCAN(25, metric="precomputed", copy=True).fit_predict(distance_table(towns, towns))
    assert adjusted_rand_score(HDBSCAN(25, order="lonlat").fit_predict(towns), peer) > 0.98


def test_neither_row_order_nor_threads_change_anything():
    rng = np.random.default_rng(0)
    lonlat, order = whole_globe(rng, 9000).round(), rng.permutation(9000)
    one = HDBSCAN(10, order="lonlat", n_jobs=1).fit(lonlat)
    two = HDBSCAN(10, order="lonlat", n_jobs=2).fit(lonlat[order])
    assert np.array_equal(one.labels_[order], two.labels_) and one.labels_.max() > 1
    assert (np.diff(np.bincount(one.labels_ + 1)[1:]) <= 0).all()


def test_rows_with_no_weight_take_the_cluster_that_they_lie_in():
    rows, weights = [[0], [1], [2], [10], [11], [12], [1.5], [13], [-99]], [1, 1, 1, 2, 1, 1, 0, 0, 0]
    model = HDBSCAN(3, metric="euclidean").fit(rows, sample_weight=weights)
    assert model.labels_.tolist() == [1, 1, 1, 0, 0, 0, 1, 0, -1]
    assert model.cluster_centers_[:, 0] == pytest.approx([10.75, 1])


def test_repeated_rows_leave_the_others_a_strength():
    model = HDBSCAN(3, metric="euclidean").fit([[0], [0], [0], [1], [2], [50], [51], [52]])
    assert model.probabilities_[:5] == pytest.approx([1, 1, 1, 1, 0.5])


@pytest.mark.parametrize("lonlat", [[(0, 0)], [(0, 0), (1, 1)], [(0, 90), (9, 90)] * 20])
def test_too_little_to_split_is_all_noise(lonlat):
    model = HDBSCAN(order="lonlat").fit(lonlat)
    assert (model.labels_ == -1).all() and model.cluster_centers_.shape == (0, 2)


@pytest.mark.parametrize(
    ("length_m", "gap_m"), [(1e4, 3e-5), (1e5, 0.021), (1e6, 21), (3e6, 580), (1e7, 29e3)]
)
def test_chords_rank_pairs_rightly_beyond_the_documented_gap(length_m, gap_m):
    earth = Ellipsoid(WGS84)
    assert earth.chord_bracket(length_m)[1] < earth.chord_bracket(length_m + gap_m)[0]


@pytest.mark.parametrize(
    "options",
    [
        {"min_cluster_size": 1},
        {"min_samples": 0},
        {"cluster_selection_method": "x"},
        {"cluster_selection_epsilon": -1},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        HDBSCAN(order="lonlat", **options).fit([(0, 0), (1, 1)])


def test_the_estimator_protocol():
    assert failed_checks(HDBSCAN(metric="euclidean")) == {}
