import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, diags_array, kronsum
from sklearn.cluster import AgglomerativeClustering
from support.contiguity import (
    connected_partitions,
    count_pieces,
    dissolve_to_one_polygon_each,
    fit,
    patchwork,
)

from geocluster.algorithms.regions import max_p
from geocluster.algorithms.regions.merging import LinkedRows, merge
from geocluster.errors import InputError
from geocluster.geometry.adjacency.pairs import to_pairs
from geocluster.methods.regions import RegionsMethod


def regions(values, k, weights=None, places=None, shapes=None, graph=None, **options):
    method = RegionsMethod(k, metric="euclidean", **options)
    return fit(method, values, weights, places=places, shapes=shapes, adjacency=graph)


def squares(values, labels):
    return sum(
        ((values[labels == each] - values[labels == each].mean(axis=0)) ** 2).sum() for each in set(labels)
    )


def chain(n):
    return csr_array(diags_array([np.ones(n - 1)] * 2, offsets=[1, -1]))


def tiny_graph(rng, n):
    links = rng.random((n, n)) < rng.choice([0, 0.1, 0.25])
    links[np.arange(1, n), rng.integers(np.arange(1, n))] = True
    np.fill_diagonal(links, False)
    return csr_array(links | links.T)


def smooth_field(n):
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 10, (n, 2))
    return np.sin(places @ rng.normal(0, 0.5, (2, 3))) + rng.normal(0, 0.4, (n, 3)), places


@pytest.mark.parametrize("seed", range(6))
def test_tiny_graphs_get_what_exhaustive_search_finds(seed):
    rng = np.random.default_rng(seed)
    graph, values, weights = tiny_graph(rng, 8), rng.normal(size=(8, 2)), rng.uniform(1, 4, 8)
    ways, k, floor = connected_partitions(graph), 2 + seed % 3, weights.sum() / rng.uniform(2.5, 5)
    least = min(squares(values, way) for way in ways if way.max() + 1 == k)
    assert regions(values, k, graph=graph).descent.objective == pytest.approx(least)

    allowed = [way for way in ways if np.bincount(way, weights).min() >= floor]
    fewer, least = min((-way.max() - 1, squares(values, way)) for way in allowed)
    found = regions(values, None, weights, graph=graph, min_weight=floor)
    assert (found.n_clusters, found.descent.objective) == (-fewer, pytest.approx(least))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([None, 1, 2, 4]), st.sampled_from(["none", "normal"]))
def test_regions_of_awkward_polygons_are_whole_and_meet_their_floors(seed, k, effort):
    rng = np.random.default_rng(seed)
    shapes, places = patchwork(rng, 9)
    values, weights = rng.integers(3, size=(len(shapes), 2)).astype(float), rng.integers(5, size=len(shapes))
    found = regions(values, k, weights, places, shapes, min_size=3, min_weight=6, effort=effort)
    assert k in (None, found.labels.max() + 1)
    assert dissolve_to_one_polygon_each(shapes, found.labels)
    assert np.bincount(found.labels).min() >= 3
    assert np.bincount(found.labels, weights).min() >= 6


@pytest.mark.parametrize("seed", range(10))
def test_a_few_rows_merge_as_in_wards_method(seed):
    rng = np.random.default_rng(seed)
    graph, values, k = tiny_graph(rng, 9), rng.normal(size=(9, 3)), 2 + seed % 5
    ours = merge(LinkedRows(graph, to_pairs(graph), values, np.empty((9, 0)), np.empty(0)), None, k, rng)
    ward = AgglomerativeClustering(k, connectivity=graph).fit_predict(values)
    assert ((ours[:, None] == ours) == (ward[:, None] == ward)).all()


def test_regions_beat_wards_method_and_repeat():
    values, places = smooth_field(1500)
    found = regions(values, 12, places=places)
    graph = found.details["adjacency"]
    ward = AgglomerativeClustering(12, connectivity=graph).fit_predict(values)
    assert (count_pieces(graph, found.labels) == 1).all()
    assert found.descent.objective == pytest.approx(squares(values, found.labels))
    assert found.descent.objective < 0.95 * squares(values, ward)
    assert np.allclose(found.centers.T, [values[found.labels == each].mean(axis=0) for each in range(12)])
    assert (regions(values, 12, places=places, n_jobs=1).labels == found.labels).all()


def test_weights_count_only_toward_a_floor():
    values, places = smooth_field(60)
    weights = np.random.default_rng(0).integers(9, size=60) * 1e200
    plain, weighted = (regions(values, 4, each, places) for each in (None, weights))
    assert weighted.descent.objective == pytest.approx(plain.descent.objective)


def test_a_grid_is_tiled_with_as_many_regions_as_fit():
    places = np.column_stack(np.divmod(np.arange(144.0), 12))
    found = regions(np.zeros((144, 1)), None, places=places, min_size=6)
    assert np.bincount(found.labels).tolist() == [6] * 24


def test_duplicates_and_rows_in_a_line():
    values = np.repeat([0.0, 5, 0], 4)[:, None]
    for places in (np.zeros((12, 2)), np.arange(12.0).repeat(2).reshape(12, 2)):
        assert regions(values, 3, places=places).descent.objective == 0


@pytest.mark.parametrize(
    ("k", "options", "message"),
    [
        (None, {}, "or a floor"),
        (7, {}, "7 clusters can't be made from 6 rows"),
        (None, {"min_size": 7}, "impossible.*min_size"),
        (None, {"min_weight": 100}, "impossible.*min_weight"),
        (3, {"min_weight": 4}, "impossible"),
        (2, {"min_weight": 4}, "only 1 .* in one piece"),
        (2, {"graph": None}, "no places"),
    ],
)
def test_what_cant_be_done_is_refused(k, options, message):
    with pytest.raises(InputError, match=message):
        regions(np.arange(6.0)[:, None], k, [1, 1, 1, 9, 1, 1], **{"graph": chain(6)} | options)


def test_max_p_by_zones_keeps_floors_and_pieces_and_wastes_little(monkeypatch):
    monkeypatch.setattr(max_p, "_ZONE_REGIONS", 20)
    graph, values = csr_array(kronsum(chain(30), chain(30))), np.random.default_rng(0).random((900, 2))
    labels = regions(values, None, graph=graph, min_size=6).labels
    assert np.bincount(labels).min() >= 6 and set(count_pieces(graph, labels)) == {1}
    assert labels.max() + 1 >= 0.96 * 900 / 6
