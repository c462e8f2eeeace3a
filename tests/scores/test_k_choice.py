import geopandas
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from sklearn import metrics
from sklearn.datasets import make_blobs, make_circles
from support.command_line import DATA
from support.contract import whole_globe

import geocluster as geo
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.scores import k_choice
from geocluster.geometry.space import Space
from geocluster.notices import notice

BLOBS, BLOB_LABELS = make_blobs(150, centers=3, cluster_std=0.5, random_state=0)
FLAT = geo.KMeans(metric="euclidean")
NOISE = {
    "box": lambda rng, n: rng.random((n, 2)),
    "strip": lambda rng, n: rng.random((n, 2)) * [100, 1],
    "blob": lambda rng, n: rng.normal(size=(n, 2)),
    "long blob": lambda rng, n: rng.normal(size=(n, 2)) * [8, 1],
    "cube": lambda rng, n: rng.random((n, 3)),
}


def compare_k(method, rows, ks=None, weights=None):
    return k_choice.compare_k(method, Sample.read(method, rows, weights), ks)


def auto(method, rows, weights=None):
    return k_choice.fit_best_k(method, Sample.read(method, rows, weights))[0]


def planted(k, size, seed=0, spread=1.0):
    """Clusters at random nodes of a grid whose step is 15."""
    rng, side = np.random.default_rng(seed), int(np.sqrt(k)) + 2
    centers = 15 * np.column_stack(np.divmod(rng.permutation(side**2)[:k], side))
    sizes, spreads = np.broadcast_to(size, k), np.broadcast_to(spread, k)
    return np.vstack([rng.normal(c, s, (n, 2)) for c, n, s in zip(centers, sizes, spreads, strict=True)])


@pytest.mark.parametrize(("n", "weighted"), [(50, False), (50, True), (300, True), (3000, False)])
@pytest.mark.parametrize("shape", NOISE)
def test_noise_has_no_natural_clusters(shape, n, weighted):
    rng = np.random.default_rng(0)
    choice = compare_k(FLAT, NOISE[shape](rng, n), range(2, 6), rng.pareto(1, n) if weighted else None)
    assert (choice.clear, choice.elbow) == (False, None)
    assert choice.best == choice.ks[choice.silhouettes.argmax()]
    assert choice.reason.startswith("The data has no natural clusters")


def test_the_whole_sphere_has_no_natural_clusters():
    choice = compare_k(geo.KMeans(order="lonlat"), whole_globe(np.random.default_rng(0), 300), [4, 6, 12])
    assert (choice.clear, choice.elbow, choice.ks.tolist()) == (False, None, [4, 6, 12])


@settings(max_examples=12)
@given(st.integers(2, 40), st.integers(4, 12), st.integers(0, 999))
def test_planted_clusters_are_counted(k, size, seed):
    choice = auto(FLAT, planted(k, size, seed))
    assert choice.clear
    assert f"{k} natural clusters" in choice.reason


@pytest.mark.parametrize("origin", [(180, 0), (0, 90)])
def test_a_hundred_clusters_across_180_degrees_and_a_pole(origin):
    east_m, north_m = 1000 * (planted(100, 12) - 80).T
    starts = np.tile(origin, (len(east_m), 1)).T
    lon, lat, _ = Geod(ellps="WGS84").fwd(
        *starts, np.degrees(np.arctan2(east_m, north_m)), np.hypot(east_m, north_m)
    )
    assert auto(geo.KMeans(order="lonlat"), np.column_stack([lon, lat])).best == 100


def test_the_default_range_reaches_past_the_natural_k():
    choice = compare_k(FLAT, planted(33, 10))
    assert (choice.best, choice.elbow, choice.clear) == (33, 33, True)
    assert choice.ks.tolist() == [*range(2, 21), 25, *range(30, 36)]


def test_a_range_is_kept_as_given():
    choice = compare_k(FLAT, planted(33, 10), range(4, 60, 8))
    assert (choice.ks.tolist(), choice.best, choice.clear) == ([*range(4, 60, 8)], 36, True)
    assert "k = 33 was not among those compared" in choice.reason


def test_a_range_past_the_scan_is_judged_by_its_own_fits():
    choice = compare_k(FLAT, planted(170, 16, spread=0.3), range(150, 200, 10))
    assert (choice.best, choice.elbow, choice.clear) == (170, 170, True)


def test_unequal_sizes_and_spreads():
    assert auto(FLAT, planted(5, [400, 200, 40, 30, 20], spread=[1, 1.5, 0.3, 0.5, 1])).best == 5
    assert auto(FLAT, planted(2, [600, 8])).best == 2


def test_background_noise_gets_no_clusters_of_its_own():
    rows = np.vstack([planted(7, 50), np.random.default_rng(0).uniform(-10, 55, (18, 2))])
    assert compare_k(FLAT, rows, range(2, 13)).best == auto(FLAT, rows).best == 7


def test_nested_clusters_are_named_at_both_levels():
    choice = auto(FLAT, np.vstack([planted(4, 15) + corner for corner in ([0, 0], [400, 0], [0, 400])]))
    assert choice.best == 3
    assert "3 or 12 natural clusters" in choice.reason


def test_repeated_rows_are_not_clusters_unless_there_is_nothing_else():
    rows = planted(4, 4).repeat(20, axis=0)
    assert compare_k(FLAT, rows).best == auto(FLAT, rows).best == 4
    assert not auto(FLAT, np.random.default_rng(0).random((50, 2)).repeat(20, axis=0)).clear
    assert auto(FLAT, np.array([[0, 0], [1, 0], [0, 1]]).repeat(20, axis=0)).best == 3


def test_clusters_may_lie_in_the_weights_alone():
    grid = np.mgrid[:24, :24].reshape(2, -1).T
    weights = sum(np.exp(-((grid - peak) ** 2).sum(axis=1) / 4) for peak in ([5, 5], [18, 6], [11, 18]))
    assert auto(FLAT, grid, weights).best == 3


def test_heavy_rows_do_not_hide_clusters():
    assert auto(FLAT, planted(5, 30), np.random.default_rng(0).pareto(0.7, 150)).best == 5


def test_one_stray_row_is_not_a_cluster():
    assert not auto(FLAT, np.vstack([np.random.default_rng(0).normal(size=(60, 2)), [[90, 0]]])).clear


def test_a_natural_cluster_may_miss_the_silhouettes_sample(monkeypatch):
    monkeypatch.setattr(k_choice, "_QUICK_SILHOUETTE_ROWS", 5)
    choice = auto(FLAT, np.vstack([planted(1, 500), planted(1, 4) + 500]))
    assert (choice.best, choice.reason) == (2, "The data has 2 natural clusters. The elbow agrees.")


@pytest.mark.parametrize(
    "method",
    [
        geo.KMedians(metric="euclidean"),
        geo.KMedoids(metric="cityblock"),
        geo.FuzzyCMeans(metric="euclidean"),
        geo.KMeans(metric="euclidean", max_size=14),
        geo.KMeans(metric="euclidean", fixed_centers=planted(6, 1, spread=0)[:2]),
    ],
)
def test_every_method_finds_the_clusters(method):
    choice = auto(method, planted(6, 10))
    assert (choice.best, choice.elbow, choice.clear) == (6, 6, True)


def test_a_notice_of_every_fit_is_given_once(caplog, monkeypatch):
    estimate = k_choice.estimate
    monkeypatch.setattr(k_choice, "estimate", lambda *job: notice("Islands.") or estimate(*job))
    compare_k(FLAT, BLOBS, [2, 3, 4])
    notice("Islands.")
    assert caplog.messages == ["Islands."] * 2


def test_clusters_of_many_scales_are_natural_without_a_bend():
    airports = geopandas.read_file(DATA / "pacific_polar_airports.geojson").geometry
    pacific = airports[(airports.y.abs() < 60) & (airports.x.abs() > 130)]
    choice = compare_k(geo.KMeans(), pacific, range(7, 12))
    assert choice.clear
    assert choice.best == choice.ks[choice.silhouettes.argmax()] == auto(geo.KMeans(), pacific).best


def test_a_matrix_of_distances():
    assert auto(geo.KMedoids(metric="precomputed"), metrics.pairwise_distances(planted(24, 6))).best == 24


def test_rings_are_natural_clusters():
    rings, _ = make_circles(400, noise=0.03, factor=0.4, random_state=0)
    choice = compare_k(geo.SpectralClustering(metric="euclidean"), rings, range(2, 8))
    assert (choice.best, choice.elbow, choice.clear) == (2, None, True)


def test_the_winner_is_fitted_once_and_as_if_k_were_given(monkeypatch):
    fitted, estimate = [], k_choice.estimate
    monkeypatch.setattr(k_choice, "estimate", lambda *job: fitted.append(job[0].n_clusters) or estimate(*job))
    _, fit = k_choice.fit_best_k(FLAT, Sample.read(FLAT, BLOBS))
    assert fitted == [3]
    assert fit.labels.tolist() == geo.KMeans(3, metric="euclidean").fit_predict(BLOBS).tolist()


def test_three_blobs_give_three():
    choice = compare_k(geo.KMeans(metric="euclidean"), BLOBS, range(1, 9))
    assert (choice.best, choice.elbow, choice.sample_size) == (3, 3, None)
    assert choice.reason == (
        "The data has 3 natural clusters. k = 3 has the highest mean silhouette (0.71). The elbow agrees."
    )
    assert np.isnan(choice.silhouettes[0])
    for k in (3, 5):
        model = geo.KMeans(k, metric="euclidean").fit(BLOBS)
        assert choice.objectives[k - 1] == pytest.approx(model.inertia_, rel=1e-12)
        assert choice.silhouettes[k - 1] == pytest.approx(metrics.silhouette_score(BLOBS, model.labels_))
    expected = metrics.silhouette_samples(BLOBS, choice.silhouette_labels)
    np.testing.assert_allclose(choice.silhouette_values, expected)


@pytest.mark.parametrize("estimator", [geo.KMedians(), geo.KMedoids(effort="none")])
def test_k_past_the_distinct_places_is_skipped(estimator, caplog):
    layer = geo.datasets.sixteen_points()
    choice = compare_k(estimator, geopandas.GeoSeries([*layer.geometry], crs=4326), [3, 4, 5, 16, 17, 99])
    assert (choice.ks.tolist(), choice.best) == ([3, 4, 5, 16], 4)
    assert "Skipped k above 16" in caplog.text


def test_k_below_the_fixed_centres_is_skipped(caplog):
    choice = compare_k(geo.KMeans(metric="euclidean", fixed_centers=BLOBS[:3]), BLOBS, range(2, 5))
    assert choice.ks.tolist() == [3, 4]
    assert "Skipped k = 2" in caplog.text


def test_weights_count_whatever_their_unit():
    weights = np.random.default_rng(0).uniform(0.5, 9, 150) * (np.arange(150) > 9)
    small, large = (compare_k(geo.KMeans(metric="euclidean"), BLOBS, [3], weights * s) for s in (1e-3, 1e6))
    labels, weights, table = small.silhouette_labels, weights[10:], metrics.pairwise_distances(BLOBS[10:])
    expected = []
    for row, own in enumerate(labels):
        others = weights * (np.arange(140) != row)
        means = np.bincount(labels, others * table[row]) / np.bincount(labels, others)
        expected.append(1 - means[own] / np.delete(means, own).min())
    assert small.silhouettes[0] == pytest.approx(np.average(expected, weights=weights))
    assert large.silhouettes == pytest.approx(small.silhouettes)


def test_many_rows_are_sampled(monkeypatch):
    monkeypatch.setattr(Space, "all_pairs_rows", 60)
    choice = compare_k(geo.KMeans(metric="euclidean"), BLOBS, [2, 3])
    assert (choice.best, choice.sample_size, len(choice.silhouette_values)) == (3, 60, 60)
    assert "a sample of 60 rows" in choice.reason


def test_a_method_with_no_objective_has_no_elbow():
    choice = compare_k(geo.SpectralClustering(metric="euclidean"), BLOBS, range(2, 6))
    assert (choice.best, choice.elbow) == (3, None)
    assert np.isnan(choice.objectives).all()


@pytest.mark.parametrize(
    ("ks", "options", "message"),
    [
        ([1], {}, "2 or more"),
        (5, {}, "such as range"),
        ([2, 2.5], {}, "whole number"),
        ([151], {}, "150 distinct places"),
        ([2, 3], {"effort": "huge"}, "effort"),
        ([2, 3], {"metric": "precomputed"}, "use KMedoids"),
    ],
)
def test_bad_comparisons_are_refused(ks, options, message):
    with pytest.raises(geo.InputError, match=message):
        compare_k(geo.KMeans(**{"metric": "euclidean", **options}), BLOBS, ks)
