import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from support.contract import WGS84, awkward_jobs, distance_table, scatter, step_to_mean_m, whole_globe

import geocluster as geo
from geocluster.geometry.distance.ellipsoid import Ellipsoid
from geocluster.geometry.distance.series import PROBES
from geocluster.geometry.groups import Groups
from geocluster.geometry.measures import group_centers
from geocluster.geometry.plane import Plane
from geocluster.geometry.units import to_metres

LENGTHS_M = [1, 1e3, 1e5, 1e6, 5e6, 1e7, 1.4e7, 1.7e7, 1.99e7]


def pairs(geod, length_m, n=3000):
    """Origins all over, the poles included, and places `length_m` from them at known azimuths."""
    rng = np.random.default_rng(0)
    origins, azimuth = whole_globe(rng, n), rng.uniform(-180, 180, n)
    origins[:20, 1], origins[20:40, 1] = 90, -90
    return origins, np.column_stack(geod.fwd(*origins.T, azimuth, np.full(n, length_m))[:2])


def test_earth_centred_coordinates_match_proj():
    lonlat = whole_globe(np.random.default_rng(0), 2000) * [2, 1]
    expected = Transformer.from_crs(4979, 4978, always_xy=True).transform(*lonlat.T, np.zeros(2000))
    np.testing.assert_allclose(Ellipsoid(WGS84).embed(*lonlat.T)[:3], expected, rtol=0, atol=2e-8)


@pytest.mark.parametrize("geod", [WGS84, Geod(ellps="clrk80"), Geod(ellps="sphere")])
@pytest.mark.parametrize("length_m", LENGTHS_M)
def test_offsets_match_pyproj_with_and_without_its_correction(geod, length_m):
    space, (origins, targets) = Ellipsoid(geod), pairs(geod, length_m)
    azimuth, _, length = geod.inv(*origins.T, *targets.T)
    expected = length * np.array([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))])
    rows = np.arange(len(origins), dtype=np.int32)
    for offsets in (space.offsets, space.approximate().offsets):
        found = offsets(space.embed(*targets.T), rows, space.embed(*origins.T), rows)
        assert np.hypot(*(found - expected)).max() < 1e-8 + 3e-11 * length_m


@pytest.mark.parametrize("geod", [WGS84, Geod(a=6378137, f=0.1)])
@pytest.mark.parametrize("length_m", LENGTHS_M[1:])
def test_equal_geodesics_have_chords_within_each_others_margin(geod, length_m):
    space, (origins, targets) = Ellipsoid(geod), pairs(geod, length_m)
    squares = ((space.embed(*origins.T) - space.embed(*targets.T))[:3] ** 2).sum(axis=0)
    assert np.sqrt(squares.max()) <= np.sqrt(space.chord_margin.reach(squares).min()) + 1e-7


@pytest.mark.parametrize("length_m", LENGTHS_M)
def test_a_lead_of_ten_micrometres_decides_the_nearest_centre(length_m):
    space, rng = Ellipsoid(WGS84), np.random.default_rng(1)
    for point in whole_globe(rng, 20):
        lengths_m = length_m + 1e-5 * rng.permutation(6)
        centers = WGS84.fwd(*np.tile(point, (6, 1)).T, rng.uniform(0, 360, 6), lengths_m)[:2]
        label = space.nearest(space.embed(*point[:, None]), space.embed(*centers))
        assert label.tolist() == [lengths_m.argmin()]


@given(seed=st.integers(0, 2**32), n_axes=st.integers(1, 6), k=st.sampled_from([1, 3, 90]))
def test_nearest_in_the_plane_matches_brute_force(seed, n_axes, k):
    rng = np.random.default_rng(seed)
    rows, centers = rng.normal(size=(2500, n_axes)).cumsum(axis=0), rng.normal(0, 30, (k, n_axes))
    space = Plane(n_axes)
    assert (
        space.nearest(space.embed(*rows.T), space.embed(*centers.T)) == cdist(rows, centers).argmin(1)
    ).all()


@given(
    seed=st.integers(0, 2**32),
    n_axes=st.sampled_from([1, 2, 3, 20]),
    squeeze=st.sampled_from([1, 1e-3, 1e-9]),
    twin_gap=st.sampled_from([0, 1e-14, 1e-10, 1e-6]),
)
def test_planar_medians_resist_a_general_optimiser(seed, n_axes, squeeze, twin_gap):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rng.integers(2, 25), n_axes)) * [1, *[squeeze] * (n_axes - 1)]
    rows = np.vstack([rows, rows[0] + twin_gap])
    weights = rng.lognormal(size=len(rows))
    space = Plane(n_axes)
    median = group_centers(space, space.embed(*rows.T), weights, Groups.whole(len(rows)), 1)[:, 0]

    def total(at):
        return weights @ np.linalg.norm(rows - at, axis=1)

    rivals = [*rows, minimize(total, rows.mean(axis=0), tol=1e-12).x]
    assert total(median) <= min(map(total, rivals)) * (1 + 1e-9)


@given(job=awkward_jobs())
def test_mean_and_median_centres(job):
    lonlat, weights, _ = job
    assert step_to_mean_m(lonlat, weights, geo.mean_center(lonlat, weights, order="lonlat")) < 1e-3
    median = geo.median_center(lonlat[:, ::-1], weights, order="latlon")[::-1]
    totals = weights @ distance_table(lonlat, [median, *lonlat[:30]])
    assert totals[0] <= totals.min() * (1 + 1e-9)


def test_distances_and_centres_are_on_the_given_ellipsoid():
    geod, pair = Geod(a=7e7, f=1 / 15), [(170, 10), (-150, 70)]
    options = {"order": "lonlat", "ellipsoid": geod}
    assert geo.distance(*pair, **options) == pytest.approx(geod.inv(*pair[0], *pair[1])[2], rel=1e-12)
    np.testing.assert_allclose(
        geo.mean_center(pair, **options), geod.npts(*pair[0], *pair[1], 1)[0], atol=1e-8
    )


def test_distance_pairs_rows_or_repeats_one():
    lonlat = scatter(np.random.default_rng(2), (180, 80), 3e6, 5)
    table = distance_table(lonlat, lonlat)
    np.testing.assert_allclose(geo.distance(lonlat, lonlat[0], order="lonlat"), table[:, 0])
    np.testing.assert_allclose(geo.distance(lonlat[:-1], lonlat[1:], order="lonlat"), np.diag(table, 1))
    assert isinstance(geo.distance(lonlat[0], lonlat[1], order="lonlat"), float)
    with pytest.raises(geo.InputError, match="pair 5 places with 2"):
        geo.distance(lonlat, lonlat[:2], order="lonlat")


@pytest.mark.parametrize(
    ("text", "metres"),
    [
        ("25km", 25e3),
        (" 2.5  KM ", 2500),
        ("1e3", 1000),
        ("2 nautical miles", 3704),
        (7, 7),
        ("1mm", 0.001),
        ("1cm", 0.01),
        ("1m", 1),
        ("1ft", 0.3048),
        ("1yd", 0.9144),
        ("1mi", 1609.344),
        ("1nmi", 1852),
    ],
)
def test_lengths(text, metres):
    assert to_metres(text, "eps") == metres


@pytest.mark.parametrize("text", ["1,500 m", "-3km", 0, "5 parsecs", "km", float("nan"), None, "1e999"])
def test_bad_lengths_are_named(text):
    with pytest.raises(geo.InputError, match=r"eps= \(--eps\) must be a positive length"):
        to_metres(text, "eps")


def test_pyproj_corrects_each_run_whatever_lies_beside_its_probe():
    space, lonlat = Ellipsoid(WGS84), whole_globe(np.random.default_rng(3), 5000)
    rows, owners = np.arange(5000, dtype=np.int32), np.zeros(5000, dtype=np.int32)
    offsets = space.offsets(space.embed(*lonlat.T), rows, space.embed(*lonlat[:1].T), owners)
    errors_m = np.abs(np.hypot(*offsets) - distance_table(lonlat, lonlat[:1])[:, 0])
    assert errors_m.max() < 3e-4
    assert errors_m[PROBES].max() < 1e-7
