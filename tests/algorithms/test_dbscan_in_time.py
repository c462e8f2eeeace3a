import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from support.contract import awkward_jobs, distance_table, scatter
from support.graphs import brute_dbscan, same_partition

from geocluster import InputError
from geocluster.algorithms.estimator import estimate
from geocluster.algorithms.rows import Rows
from geocluster.algorithms.sample import Sample
from geocluster.columns.times.rows import Times
from geocluster.methods.density import DbscanMethod


def fit(rows, times, eps, window_us, min_samples=5, weights=None, **options):
    eps_time = None if window_us is None else np.timedelta64(int(window_us), "us")
    eps = eps if options else f"{eps}m"
    method = DbscanMethod(eps, min_samples, time=times, eps_time=eps_time, **(options or {"order": "lonlat"}))
    parts = Rows(times=None if times is None else Times(times, np.zeros(len(times), dtype=bool)))
    return estimate(method, Sample.read(method, rows, weights, parts))


def assert_is_brute_force(found, table, times, eps, window_us, min_samples, weights=None):
    is_near = (table <= eps) & (np.abs(times[:, None] - times) <= window_us)
    expected = brute_dbscan(np.where(is_near, 0, 2), 1, min_samples, weights)
    assert same_partition(found.labels, expected.labels_)
    return expected


@given(awkward_jobs(), st.floats(0, 1), st.floats(0, 1), st.sampled_from([0, 1, 3, 10, 10**15]))
def test_it_is_brute_force_to_the_microsecond_in_any_year(job, reach, density, window_us):
    lonlat, weights, _ = job
    rng, table = np.random.default_rng(len(lonlat)), distance_table(lonlat, lonlat)
    times = rng.integers(20, size=len(lonlat)) + rng.choice([-(2**56), 2**57], len(lonlat))
    eps = max(np.quantile(table, reach**3, method="nearest") + 1e-7, 1e-3)
    is_near = (table <= eps) & (np.abs(times[:, None] - times) <= window_us)
    min_samples = 1.01 * np.quantile(is_near @ weights, density)
    found = fit(lonlat, times, eps, window_us, min_samples, weights)
    assert_is_brute_force(found, table, times, eps, window_us, min_samples, weights)


@pytest.mark.parametrize(
    ("metric", "eps"),
    [("euclidean", 2), ("cityblock", 2), ("chebyshev", 1), ("minkowski", 2), ("canberra", 0.3)],
)
def test_every_metric_on_a_lattice_full_of_ties(metric, eps):
    rng = np.random.default_rng(0)
    rows, times = 1 + rng.integers(9, size=(500, 3)), rng.integers(40, size=500)
    found = fit(rows, times, eps, 4, 6, metric=metric)
    expected = assert_is_brute_force(found, cdist(rows, rows, metric), times, eps, 4, 6)
    assert expected.labels_.max() > 0 and expected.labels_.min() < 0


def test_a_row_with_no_weight_joins_the_cluster_of_its_own_time():
    times = np.array([0, 100, 101, 50])
    labels = fit([(0, 0)] * 4, times, 1, 5, weights=[6, 5, 0, 0]).labels
    assert labels.tolist() == [0, 1, 1, -1]


def test_memory_and_labels_depend_on_neither_the_window_nor_threads():
    rng = np.random.default_rng(0)
    lonlat, times = scatter(rng, (180, 50), 1e5, 20_000), rng.integers(10**6, size=20_000)
    one, two = (fit(lonlat, times, 3000, 10**4, order="lonlat", n_jobs=n).labels for n in (1, 2))
    assert one.max() > 5 and np.array_equal(one, two)

    def peak(eps, window_us):
        tracemalloc.start()
        fit(lonlat, times, eps, window_us, order="lonlat", n_jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1e5, 5 * 10**5) < 1.5 * peak(3000, 10**5)


def test_the_notice_says_whether_time_or_place_is_to_blame(caplog):
    times = np.arange(6) * 100
    assert fit([(0, 0)] * 6, times, 10, 50).labels.max() == -1
    assert "over a longer time" in caplog.text and "appear at" not in caplog.text
    assert fit([(lon, 0) for lon in range(6)], times, 10, 50).labels.max() == -1
    assert "By place alone, clusters appear at eps=230km" in caplog.text


@pytest.mark.parametrize(("times", "window_us"), [(None, 5), (np.zeros(1, dtype=int), None)])
def test_times_and_a_window_go_together(times, window_us):
    with pytest.raises(InputError, match=r"time.* needs .*time="):
        fit([(0, 0)], times, 1, window_us)
