import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from support.contiguity import (
    connected_partitions,
    count_pieces,
    dissolve_to_one_polygon_each,
    fit,
    patchwork,
)
from support.contract import awkward_jobs, distance_table, least_sum_nearby_m, step_to_mean_m

from geocluster.errors import InputError
from geocluster.methods.centers import KMeansMethod, KMediansMethod


def territories(lonlat, k, weights=None, kind=KMeansMethod, shapes=None, graph=None, amounts=None, **options):
    method = kind(k, order="lonlat", **options)
    return fit(
        method, lonlat, weights, places=lonlat, on_earth=True, shapes=shapes, adjacency=graph, amounts=amounts
    )


def horseshoe(n=1200):
    """Two arms across 180°, so close that compact clusters would take a piece of each."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform((-0.5, 0), (0.5, 4), (n, 2)).T
    lonlat = np.column_stack([x % 360 - 180, y])[(np.abs(x) > 0.15) | (y < 0.4)]
    return lonlat, rng.lognormal(0, 1, len(lonlat))


def star(n):
    links = np.zeros((n, n), dtype=bool)
    links[0, 1:] = links[1:, 0] = True
    return csr_array(links)


def assert_whole(found):
    assert (count_pieces(found.details["adjacency"], found.labels) == 1).all()
    assert (found.cluster_columns["pieces"] == 1).all()


def own_lengths(found, lonlat):
    return distance_table(lonlat, found.space.rows(found.centers))[np.arange(len(lonlat)), found.labels]


@pytest.mark.parametrize("kind", [KMeansMethod, KMediansMethod])
def test_balanced_territories_are_whole_and_even_with_true_centres(kind):
    lonlat, weights = horseshoe()
    found = territories(lonlat, 5, weights, kind, balanced=True)
    free = territories(lonlat, 5, weights, kind, balanced=True, contiguous=False)
    assert count_pieces(found.details["adjacency"], free.labels).max() > 1
    assert_whole(found)
    loads, lengths = np.bincount(found.labels, weights), own_lengths(found, lonlat)
    assert np.abs(loads / loads.mean() - 1).max() < 0.005
    assert found.descent.objective == pytest.approx(weights @ lengths**kind.power, rel=1e-9)
    assert (np.diff(found.descent.history) <= 0).all()
    for cluster, center in enumerate(found.space.rows(found.centers)):
        members = found.labels == cluster
        if kind.power == 2:
            assert step_to_mean_m(lonlat[members], weights[members], center) < 1e-3
        else:
            least = least_sum_nearby_m(lonlat[members], weights[members], center)
            assert weights[members] @ lengths[members] <= least * (1 + 1e-9)
    assert (territories(lonlat, 5, weights, kind, balanced=True, n_jobs=1).labels == found.labels).all()


def test_other_fits_have_no_such_rule_unless_asked():
    lonlat, _ = horseshoe()
    found = territories(lonlat, 4, contiguous=True)
    assert_whole(found)
    assert count_pieces(found.details["adjacency"], territories(lonlat, 4).labels).max() > 1
    assert not fit(KMeansMethod(4, metric="euclidean", balanced=True), np.eye(8)).details


def test_every_other_limit_still_holds():
    lonlat, weights = horseshoe()
    volumes, sites = weights[None, ::-1].copy(), [(179.7, 3.5), (-179.7, 3.5)]
    limits = {
        "min_size": 100,
        "max_size": 170,
        "max_weight": 280,
        "capacities": {"m3": 280},
        "max_radius": 85e3,
    }
    found = territories(lonlat, 6, weights, amounts=volumes, fixed_centers=sites, contiguous=True, **limits)
    assert_whole(found)
    sizes = np.bincount(found.labels)
    assert 100 <= sizes.min() <= sizes.max() <= 170
    assert max(np.bincount(found.labels, each).max() for each in (weights, volumes[0])) <= 280
    assert own_lengths(found, lonlat).max() <= 85e3
    assert np.allclose(found.space.rows(found.centers)[:2], sites)


def test_a_tolerance_is_kept():
    lonlat, weights = horseshoe()
    found = territories(lonlat, 5, weights, balanced=0.05)
    assert_whole(found)
    assert np.abs(np.bincount(found.labels, weights) / (weights.sum() / 5) - 1).max() <= 0.05 + 1e-12


def test_limits_come_before_one_piece_unless_that_is_required():
    lonlat = np.random.default_rng(0).uniform(0, 1, (6, 2))
    found = territories(lonlat, 2, graph=star(6), balanced=True)
    assert np.bincount(found.labels).tolist() == [3, 3]
    assert sorted(found.cluster_columns["pieces"]) == sorted(count_pieces(star(6), found.labels)) == [1, 3]
    with pytest.raises(InputError, match=r"in one piece.*sizes run from 1 to 5"):
        territories(lonlat, 2, graph=star(6), balanced=True, contiguous=True)
    assert territories(lonlat, None, graph=star(6), max_size=3, contiguous=True).n_clusters == 4


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 5), st.booleans())
def test_territories_of_awkward_polygons_dissolve_to_one_polygon(seed, k, is_weighted):
    rng = np.random.default_rng(seed)
    shapes, lonlat = patchwork(rng, 10)
    weights = rng.integers(20, size=len(shapes)) if is_weighted else np.ones(len(shapes))
    found = territories(lonlat, k, weights, shapes=shapes, balanced=True, contiguous=True)
    assert dissolve_to_one_polygon_each(shapes, found.labels)
    assert np.ptp(np.bincount(found.labels, weights, k)) <= weights.max()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(awkward_jobs())
def test_awkward_points_keep_the_guarantee_and_count_their_pieces(job):
    lonlat, weights, k = job
    found = territories(lonlat, k, weights, balanced=True)
    assert np.ptp(np.bincount(found.labels, weights, k)) <= weights.max() * (1 + 1e-9)
    assert sorted(found.cluster_columns["pieces"]) == sorted(
        count_pieces(found.details["adjacency"], found.labels)
    )


@pytest.mark.parametrize("seed", range(8))
def test_one_piece_is_found_whenever_exhaustive_search_finds_it(seed):
    rng, k = np.random.default_rng(seed), 2 + seed % 3
    lonlat, weights = rng.uniform(0, 1, (8, 2)), rng.uniform(1, 4, 8)
    if seed % 2:
        lonlat[:, 1] = 0
    found = territories(lonlat, k, weights, balanced=True)
    ways = connected_partitions(found.details["adjacency"])
    spread = min(np.ptp(np.bincount(way, weights)) for way in ways if way.max() + 1 == k)
    assert (found.cluster_columns["pieces"].max() == 1) == (spread <= weights.max())


def test_rows_with_no_places_need_a_graph():
    with pytest.raises(InputError, match="no places"):
        fit(KMeansMethod(2, metric="euclidean", contiguous=True), np.eye(4))


def test_rows_that_share_a_place_all_touch():
    lonlat = np.random.default_rng(0).permutation(np.repeat([(0, 0), (1, 0), (0.5, 0.7)], 200, axis=0))
    found, free = (territories(lonlat, 7, balanced=True, contiguous=each) for each in (None, False))
    assert_whole(found)
    assert (found.labels == free.labels).all()


def test_territories_are_whole_by_any_metric():
    lonlat, weights = horseshoe(300)
    rows = np.column_stack([lonlat[:, 0] % 360 - 180, lonlat[:, 1]])
    graph = territories(lonlat, 2, contiguous=True).details["adjacency"]
    free, found = (
        fit(
            KMediansMethod(5, metric="cityblock", balanced=0.05, contiguous=each),
            rows,
            weights,
            adjacency=graph,
        )
        for each in (False, True)
    )
    assert count_pieces(graph, free.labels).max() > 1
    assert_whole(found)
    assert np.abs(np.bincount(found.labels, weights) / (weights.sum() / 5) - 1).max() <= 0.05
    assert found.objective == pytest.approx(
        weights @ np.abs(rows - found.centers.T[found.labels]).sum(axis=1)
    )
