import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from support.contract import WGS84, awkward_jobs, distance_table, whole_globe

from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.metrics import flat_space
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import core_chords, nearest_places, pairs_within
from geocluster.geometry.neighbours.spanning import spanning_links
from geocluster.geometry.plane import Plane

EARTH = Ellipsoid(WGS84)


def on_earth(lonlat):
    places = Places.gather(EARTH, EARTH.embed(*np.array(lonlat, dtype=float).T), np.ones(len(lonlat)))
    return places, distance_table(*[EARTH.coordinates(places.points)] * 2)


def in_space(rows, metric, weights):
    space = flat_space(metric, rows.shape[1])
    places = Places.gather(space, space.read(rows), weights)
    return places, cdist(places.points.T, places.points.T, metric)


def test_a_pole_is_one_place_and_so_is_180():
    places, _ = on_earth([(180, 5), (0, 90), (-180, 5), (77, 90), (0, 0), (360, 0), (0, -90)])
    assert sorted(places.weights) == [1, 2, 2, 2]
    assert places.first_rows[places.of_rows].tolist() == [0, 1, 0, 1, 4, 4, 6]


@pytest.mark.parametrize("geod", [WGS84, Geod(a=3396190, b=3376200), Geod(a=6e6, f=0), Geod(a=6e7, f=0.1)])
def test_chords_bracket_geodesics_of_every_length(geod):
    rng, space = np.random.default_rng(0), Ellipsoid(geod)
    starts = whole_globe(rng, 30_000)
    shares = np.concatenate(
        [10 ** rng.uniform(-9, 0, 10_000), rng.random(10_000), rng.uniform(0.97, 1, 10_000)]
    )
    ends = geod.fwd(*starts.T, rng.uniform(0, 360, 30_000), shares * np.pi * geod.a)[:2]
    chords = np.linalg.norm((space.embed(*starts.T) - space.embed(*ends))[:3], axis=0)
    sure, possible = space.chord_bracket(geod.inv(*starts.T, *ends)[2])
    assert (sure <= chords).all() and (chords <= possible).all()


@given(awkward_jobs())
def test_nearest_places_are_pyprojs(job):
    places, table = on_earth(job[0])
    k = min(job[2], len(places))
    found, lengths = nearest_places(places, places.points, k)
    np.testing.assert_allclose(lengths, np.sort(table)[:, :k], rtol=0, atol=1e-8)
    np.testing.assert_allclose(lengths, np.take_along_axis(table, found, 1), rtol=0, atol=1e-8)


def test_the_nearest_place_may_have_the_longest_chord():
    # A meridian curves more than the equator, so its chords are shorter.
    azimuths, lengths = [90, *np.linspace(-20, 20, 30)], [5e6, *[5e6 + 50] * 30]
    places, _ = on_earth(np.column_stack(WGS84.fwd([0] * 31, [0] * 31, azimuths, lengths)[:2]))
    origin = EARTH.embed(np.zeros(1), np.zeros(1))
    assert np.linalg.norm((places.points - origin)[:3], axis=0).argmax() == places.of_rows[0]
    assert nearest_places(places, origin, 1)[0].item() == places.of_rows[0]


@given(awkward_jobs(), st.floats(0, 1))
def test_pairs_within_a_radius_are_pyprojs(job, share):
    places, table = on_earth(job[0])
    radius = np.quantile(table, share, method="nearest")
    first, second, _ = pairs_within(places, radius)
    assert sorted(zip(first, second, strict=True)) == list(
        zip(*np.nonzero(np.triu(table <= radius, 1)), strict=True)
    )


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("n_axes", [1, 2, 6])
def test_searches_in_flat_space(metric, n_axes):
    rng = np.random.default_rng(n_axes)
    places, table = in_space(rng.normal(size=(300, n_axes)).round(1), metric, rng.integers(1, 4, 300) * 1.0)
    np.testing.assert_allclose(nearest_places(places, places.points, 7)[1], np.sort(table)[:, :7])
    assert len(pairs_within(places, 0.777)[0]) == np.triu(table <= 0.777, 1).sum()

    cores = core_chords(places, places.points, 9)
    np.testing.assert_allclose(cores, np.sort(table.repeat(places.weights.astype(int), axis=1))[:, 8])

    links = spanning_links(places, np.arange(len(places)), cores)
    reach = np.maximum(table, np.maximum.outer(cores, cores))
    np.testing.assert_allclose(links.lengths, reach[links.first, links.second])
    found = np.zeros_like(table)
    found[links.first, links.second] = links.lengths
    assert connected_components(found)[0] == 1
    assert minimum_spanning_tree(found).sum() == pytest.approx(minimum_spanning_tree(reach).sum())


def test_a_tree_may_be_as_deep_as_the_points_are_many():
    rows = 3.0 ** np.arange(200)[:, None]
    places, _ = in_space(rows, "euclidean", np.ones(200))
    links = spanning_links(places, np.arange(200), np.zeros(200))
    np.testing.assert_allclose(np.sort(links.lengths), np.diff(rows[:, 0]))


@pytest.mark.parametrize(("n_axes", "share"), [(1, 0.3), (2, 0.2), (2, 1), (4, 0.5)])
def test_core_distances_for_a_large_weight_are_brute_force(n_axes, share):
    rng = np.random.default_rng(n_axes)
    points, weights = rng.integers(900, size=(n_axes, 1500)).astype(float), rng.integers(1, 9, 1500) / 10
    queries, wanted = np.hstack([points, 3000 * rng.normal(size=(n_axes, 20))]), share * weights.sum()
    table = cdist(queries.T, points.T)
    enough = np.cumsum(weights[table.argsort(axis=1)], axis=1) >= wanted * (1 - 1e-12)
    expected = np.sort(table, axis=1)[np.arange(len(table)), enough.argmax(axis=1)]
    found = core_chords(Places.gather(Plane(n_axes), points, weights), queries, wanted)
    np.testing.assert_allclose(found, expected, rtol=1e-14)


@pytest.mark.parametrize("wanted", [0.1, 1, 7.3])
def test_the_places_own_core_distances_are_brute_force(wanted):
    rng = np.random.default_rng(0)
    points = np.round(rng.normal(size=(3, 900)) * 10.0 ** rng.integers(4, size=900))
    places = Places.gather(Plane(3), points, rng.integers(1, 9, 900) / 10)
    table = cdist(places.points.T, places.points.T)
    enough = np.cumsum(places.weights[table.argsort(axis=1)], axis=1) >= wanted * (1 - 1e-12)
    expected = np.sort(table, axis=1)[np.arange(len(table)), enough.argmax(axis=1)]
    np.testing.assert_allclose(core_chords(places, places.points, wanted), expected, rtol=1e-14)
