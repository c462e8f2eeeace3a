import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from sklearn.exceptions import ConvergenceWarning
from support.contract import WGS84, assert_contract, awkward_jobs, distance_table, polar, scatter, whole_globe

import geocluster as geo
from geocluster.geometry.distance.ellipsoid import Ellipsoid

both = pytest.mark.parametrize("estimator", [geo.KMeans, geo.KMedians])

SIXTEEN = np.array(
    [(lat, lon) for lat in (-85, 85) for lon in (-135, -45, 45, 135)]
    + [(lat, lon) for lons in ((-10, 10), (-170, 170)) for lon in lons for lat in (-10, 10)]
)


@pytest.mark.parametrize(
    ("estimator", "least"), [(geo.KMeans, 2.2091513096e13), (geo.KMedians, 16_988_517.503)]
)
def test_sixteen_points_are_solved_for_every_random_state(estimator, least):
    for state in range(100):
        model = estimator(4, order="latlon", random_state=state).fit(SIXTEEN)
        groups = model.labels_.reshape(4, 4)
        assert (groups == groups[:, :1]).all()
        found = model.cluster_centers_[groups[:, 0], ::-1]
        assert np.diag(distance_table(found, [(0, -90), (0, 90), (0, 0), (180, 0)])).max() < 1e-3
        assert model.inertia_ == pytest.approx(least, rel=1e-10)


@both
@settings(max_examples=120)
@given(job=awkward_jobs(), effort=st.sampled_from(["none", "normal"]), tol=st.sampled_from([0, 0, 1e-4]))
def test_contract_on_awkward_data(estimator, job, effort, tol):
    lonlat, weights, k = job
    model = estimator(k, order="lonlat", effort=effort, tol=tol).fit(lonlat, sample_weight=weights)
    assert_contract(model, lonlat, weights)


@both
@pytest.mark.parametrize(
    ("origin", "spread_m", "k", "tol"),
    [((180, 0), 2e6, 12, 0), ((0, 90), 3e4, 9, 1e-4), ((180, -40), 1, 5, 0), ((20, -90), 2e7, 3, 0)],
)
def test_contract_on_data_large_enough_for_every_fast_path(estimator, origin, spread_m, k, tol):
    rng = np.random.default_rng(0)
    lonlat = scatter(rng, origin, spread_m, 30_000).repeat(rng.integers(1, 3, 30_000), axis=0)
    weights = rng.integers(0, 4, len(lonlat)).astype(float)
    model = estimator(k, order="lonlat", tol=tol).fit(lonlat, sample_weight=weights)
    assert_contract(model, lonlat, weights)


def test_even_points_meet_the_contract_in_few_passes():
    lonlat = whole_globe(np.random.default_rng(0), 40_000)
    model = geo.KMeans(6, order="lonlat").fit(lonlat)
    assert_contract(model, lonlat)
    assert model.n_iter_ < 10


@both
@given(seed=st.integers(0, 2**32), n=st.sampled_from([3, 4, 7, 20, 60]))
def test_one_centre_for_the_whole_globe_is_the_global_optimum(estimator, seed, n):
    rng = np.random.default_rng(seed)
    lonlat = whole_globe(rng, n)
    model = estimator(1, order="lonlat").fit(lonlat)
    rivals = np.vstack([whole_globe(rng, 1500), lonlat])
    assert model.inertia_ <= (distance_table(rivals, lonlat) ** model.power).sum(axis=1).min() * (1 + 1e-9)
    assert_contract(model.set_params(tol=0), lonlat)


@both
@given(job=awkward_jobs())
def test_history_is_pyprojs_objective_along_the_path(estimator, job):
    lonlat, weights, k = job
    model = estimator(k, order="lonlat", effort="none").fit(lonlat, sample_weight=weights)
    expected = [weights @ distance_table(lonlat, at).min(axis=1) ** model.power for at in model.center_path_]
    np.testing.assert_allclose(model.history_, expected[1:], rtol=1e-7)
    assert model.inertia_ <= expected[0] * (1 + 1e-9)


@both
@pytest.mark.parametrize("effort", ["none", "normal"])
@given(seed=st.integers(0, 2**32))
@settings(max_examples=15)
def test_a_whole_weight_acts_as_copies_in_any_row_order(estimator, effort, seed):
    rng = np.random.default_rng(seed)
    lonlat, copies = scatter(rng, (180, 70), 3e6, 80), rng.integers(0, 4, 80)
    weighted = estimator(5, order="lonlat", effort=effort).fit(lonlat, sample_weight=copies)
    repeated = estimator(5, order="lonlat", effort=effort).fit(rng.permutation(lonlat.repeat(copies, axis=0)))
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-9)
    assert (weighted.labels_ == repeated.predict(lonlat)).all()


@pytest.mark.parametrize("n_places", [200, 3000])
def test_copies_change_neither_the_search_nor_its_budget(n_places):
    rng = np.random.default_rng(0)
    lonlat, copies = whole_globe(rng, n_places), rng.integers(1, 40_000 // n_places, n_places)
    weighted = geo.KMeans(15, order="lonlat").fit(lonlat, sample_weight=copies)
    repeated = geo.KMeans(15, order="lonlat").fit(rng.permutation(lonlat.repeat(copies, axis=0)))
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-9)


@both
@pytest.mark.parametrize(
    ("options", "geod"),
    [
        ({"ellipsoid": "clrk66"}, Geod(ellps="clrk66")),
        ({"ellipsoid": Geod(a=7e7, f=1 / 15)}, Geod(a=7e7, f=1 / 15)),
        ({"metric": "haversine"}, Geod(a=6371008.771415059, f=0)),
    ],
)
def test_contract_on_other_ellipsoids(estimator, options, geod):
    lonlat = whole_globe(np.random.default_rng(1), 2500)
    assert_contract(estimator(6, order="lonlat", tol=0, **options).fit(lonlat), lonlat, geod=geod)


def test_fixed_centres_come_first_in_their_given_order_however_light():
    lonlat = [(0, 0)] * 5 + [(50, 0)] * 2 + [(100, 0)]
    model = geo.KMeans(3, order="lonlat", fixed_centers=[(100, 0), (50, 0)]).fit(lonlat)
    assert model.labels_.tolist() == [2] * 5 + [1, 1, 0]


def test_two_points_across_the_antimeridian():
    model = geo.KMeans(1, order="lonlat").fit([(179.649556, 0), (-176.131694, 0)])
    assert model.cluster_centers_[0, 0] == pytest.approx(-178.241069, abs=1e-8)


def test_a_median_takes_the_very_coordinates_of_a_dominant_row():
    lonlat = scatter(np.random.default_rng(2), (180, 60), 1e6, 50)
    model = geo.KMedians(1, order="lonlat").fit(lonlat, sample_weight=[49] + [1] * 49)
    assert model.cluster_centers_[0].tolist() == lonlat[0].tolist()


@both
@pytest.mark.parametrize("lonlat", [[(0, 90), (0, -90)], [(0, 0), (180, 0)], [(30, 40), (-150, -40)]])
def test_antipodes(estimator, lonlat):
    model = estimator(1, order="lonlat", tol=0).fit(lonlat)
    half_meridian_m = WGS84.inv(0, 90, 0, -90)[2]
    assert model.inertia_ == pytest.approx(2 * (half_meridian_m / 2) ** model.power, rel=1e-9)


@pytest.mark.parametrize(
    "lonlat",
    [[(0, 0), (90, 0), (180, 0), (-90, 0), (0, 90), (0, -90)], [(lon, 0) for lon in range(-180, 180)]],
    ids=["axes", "equator"],
)
def test_a_median_that_only_the_flattening_decides_is_found_in_few_steps(lonlat, monkeypatch):
    move, moves = Ellipsoid.move, []
    monkeypatch.setattr(Ellipsoid, "move", lambda *arguments: moves.append(1) or move(*arguments))
    model = geo.KMedians(1, order="lonlat").fit(lonlat)
    # Each pair of antipodes is at least half a meridian from any centre, and just that from a pole.
    assert model.inertia_ == pytest.approx(len(lonlat) / 2 * WGS84.inv(0, 90, 0, -90)[2], rel=1e-11)
    assert len(moves) < 200


@both
def test_collinear_points(estimator):
    for n in (2, 4, 5, 30):
        lonlat = np.array(WGS84.npts(170, 20, -150, 45, n))
        assert_contract(estimator(1, order="lonlat", tol=0).fit(lonlat), lonlat)


@both
def test_empty_clusters_are_refilled(estimator):
    lonlat = scatter(np.random.default_rng(3), (180, 0), 1e5, 60)
    model = estimator(6, order="lonlat", init=[(0, 0)] * 6, effort="none", tol=0).fit(lonlat)
    assert_contract(model, lonlat)


@both
def test_as_many_clusters_as_places(estimator):
    lonlat = scatter(np.random.default_rng(4), (0, 90), 1e4, 40).repeat(3, axis=0)
    model = estimator(40, order="lonlat").fit(lonlat)
    assert np.bincount(model.labels_).tolist() == [3] * 40
    assert polar(lonlat[:3], model.cluster_centers_[model.labels_[0]])[1].max() < 1e-6


@both
def test_the_antimeridian_and_a_pole_are_one_place_each(estimator):
    lonlat = [(180, 10), (-180, 10), (0, 90), (77, 90), (350, 5), (-10, 5), (1, 1)]
    with pytest.raises(ValueError, match="4 clusters: the data has 3 distinct places"):
        estimator(4, order="lonlat").fit(lonlat, sample_weight=[1, 1, 1, 1, 1, 1, 0])


@both
def test_running_out_of_iterations_warns_and_still_labels_by_nearest(estimator):
    lonlat = whole_globe(np.random.default_rng(5), 500)
    with pytest.warns(ConvergenceWarning):
        model = estimator(10, order="lonlat", effort="none", max_iter=2).fit(lonlat)
    assert model.n_iter_ == 2
    assert (model.labels_ == distance_table(lonlat, model.cluster_centers_).argmin(axis=1)).all()
