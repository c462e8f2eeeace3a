"""The accuracy contract, checked with plain pyproj, and the data that strains it."""

import numpy as np
from hypothesis import strategies as st
from pyproj import Geod

WGS84 = Geod(ellps="WGS84")
ORIGINS = [(180, 0), (-179.99999, 52), (0, 90), (33, -90), (100, 89.9999), (-70, -88), (0, 0), (139.7, 35.7)]


def polar(lonlat, center, geod=WGS84):
    """Azimuths in radians and lengths in metres, from `center` to each (lon, lat)."""
    lon, lat = np.asarray(lonlat, dtype=float).T.tolist()
    azimuth, _, length = geod.inv([center[0]] * len(lon), [center[1]] * len(lon), lon, lat)
    return np.radians(azimuth), np.array(length)


def distance_table(lonlat, centers, geod=WGS84):
    return np.column_stack([polar(lonlat, center, geod)[1] for center in centers])


def scatter(rng, origin, spread_m, n):
    """`n` places within `spread_m` of `origin`, in a few clumps."""
    clump = rng.integers(5, size=n)
    azimuth, length = rng.uniform(0, 360, 5)[clump], rng.uniform(0, 0.6 * spread_m, 5)[clump]
    lon, lat, _ = WGS84.fwd([origin[0]] * n, [origin[1]] * n, azimuth.tolist(), length.tolist())
    azimuth, length = rng.uniform(0, 360, n), rng.uniform(0, 0.4 * spread_m, n)
    return np.column_stack(WGS84.fwd(lon, lat, azimuth.tolist(), length.tolist())[:2])


def whole_globe(rng, n):
    return np.column_stack([rng.uniform(-180, 180, n), np.degrees(np.arcsin(rng.uniform(-1, 1, n)))])


@st.composite
def awkward_jobs(draw):
    """(lonlat, weights, k): at 180° or a pole, from a metre to the globe, with duplicates and heavy rows."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    origin = draw(st.sampled_from(ORIGINS))
    n_places = draw(st.sampled_from([1, 2, 3, 5, 12, 40, 150]))
    places = scatter(rng, origin, draw(st.sampled_from([1, 30, 1e3, 1e5, 2e6, 8e6, 2e7])), n_places)
    if draw(st.booleans()):
        places[0] = origin
    if draw(st.booleans()):
        places[:, 0] %= 360
    lonlat = places.repeat(rng.integers(1, draw(st.sampled_from([2, 4, 30])), n_places), axis=0)
    weights = {
        "equal": np.ones(len(lonlat)),
        "whole": rng.integers(1, 6, len(lonlat)).astype(float),
        "skewed": rng.lognormal(0, 3, len(lonlat)),
    }[draw(st.sampled_from(["equal", "whole", "skewed"]))]
    return lonlat, weights, draw(st.integers(1, min(n_places, 7)))


def step_to_mean_m(lonlat, weights, center, geod=WGS84):
    """How far the textbook iteration takes `center` on its way to the Fréchet mean."""
    at = center
    for _ in range(200):
        azimuth, length = polar(lonlat, at, geod)
        east, north = (np.average(length * f(azimuth), weights=weights) for f in (np.sin, np.cos))
        at = geod.fwd(at[0], at[1], np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2]
        if np.hypot(east, north) < 1e-6:
            break
    return geod.inv(*center, *at)[2]


def least_sum_nearby_m(lonlat, weights, center, geod=WGS84):
    """The least sum of distances found on the closest members, or by a compass search from `center`."""

    def total(at):
        return polar(lonlat, at, geod)[1] @ weights

    azimuth, length = polar(lonlat, center, geod)
    pull = np.degrees(np.arctan2(*((weights * (length > 0)) @ f(azimuth) for f in (np.sin, np.cos))))
    at, least, stride = center, total(center), length.max() / 8
    while stride > 1e-8 * length.max():
        trials = [geod.fwd(*at, pull + turn, stride)[:2] for turn in (0, 90, 180, 270)]
        totals = [total(trial) for trial in trials]
        if min(totals) < least * (1 - 1e-11):
            at, least = trials[np.argmin(totals)], min(totals)
        else:
            stride /= 8
    return min(least, *(total(member) for member in lonlat[np.argsort(length)[:5]]))


def assert_contract(model, lonlat, weights=None, geod=WGS84):
    """`model` was fitted to `lonlat` with order="lonlat"."""
    weights = np.ones(len(lonlat)) if weights is None else weights
    centers, labels = model.cluster_centers_, model.labels_
    table = distance_table(lonlat, centers, geod)
    own = table[np.arange(len(lonlat)), labels]
    assert (own <= table.min(axis=1) + 1e-6).all()
    assert np.isclose(model.inertia_, weights @ own**model.power, rtol=1e-9, atol=0)
    assert model.history_[-1] == model.inertia_
    assert (np.diff(model.history_) <= 0).all()
    totals = np.bincount(labels, weights, model.n_clusters)
    assert totals.min() > 0
    assert (np.diff(totals) <= 0).all()
    assert (np.abs(centers) <= [180, 90]).all()

    for cluster, center in enumerate(centers):
        members = (labels == cluster) & (weights > 0)
        places, weight = lonlat[members], weights[members]
        allowed_m = model.tol * np.sqrt(np.average(own[members] ** 2, weights=weight))
        if model.power == 2:
            assert step_to_mean_m(places, weight, center, geod) <= max(1e-3, allowed_m)
        else:
            least_m = least_sum_nearby_m(places, weight, center, geod)
            rounding_m = 4e-9 * weight.sum()  # pyproj's own, and the spacing of floats near 180°.
            assert weight @ own[members] <= least_m * (1 + max(1e-9, model.tol)) + rounding_m
