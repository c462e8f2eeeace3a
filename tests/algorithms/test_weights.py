"""Weights go with their own rows, and their unit never matters."""

import json

import numpy as np
import pandas as pd
import pytest
from support.command_line import WGS84, shops

import geocluster as geo

UNITS = [1e-300, 1e-170, 0.37, 1e160, 1e300]


def scattered(n=120):
    rng = np.random.default_rng(4)
    return pd.DataFrame({"lat": rng.uniform(40, 55, n), "lon": rng.uniform(170, 190, n)}), rng.integers(
        1, 9, n
    )


def metres_apart(first, second):
    return np.max(WGS84.inv(first.lon, first.lat, second.lon, second.lat)[2])


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("options", "in_weight"),
    [
        ({"k": 3}, {}),
        ({"k": 3, "method": "kmedians"}, {}),
        ({"k": 3, "method": "kmedoids"}, {}),
        ({"k": 3, "method": "fuzzy"}, {}),
        ({"k": 3, "method": "spectral"}, {}),
        ({"k": "auto"}, {}),
        ({"k": 3, "balanced": True}, {}),
        ({"k": 3}, {"max_weight": 200.5}),
        ({"max_radius": "600km", "method": "kmedians"}, {}),
        ({"method": "dbscan", "eps": "150km"}, {"min_samples": 24.5}),
        ({"method": "hdbscan"}, {"min_cluster_size": 30.5}),
    ],
    ids=str,
)
def test_the_unit_of_weight_never_matters(options, in_weight, unit):
    rows, weights = scattered(40 if options.get("k") == "auto" else 120)
    plain = geo.cluster(rows, weight=weights, **options, **in_weight)
    limits = {name: value * unit for name, value in in_weight.items()}
    scaled = geo.cluster(rows, weight=weights * unit, **options, **limits)
    assert plain.n_clusters > 1
    assert scaled.labels.tolist() == plain.labels.tolist()
    assert metres_apart(scaled.centers, plain.centers) < 0.01
    assert scaled.centers.weight.to_numpy() / unit == pytest.approx(plain.centers.weight)
    assert scaled.centers.mean_m.to_numpy() == pytest.approx(plain.centers.mean_m)
    json.dumps(scaled.summary(), allow_nan=False)
    if plain.summary()["objective"] and unit < 1e200:
        assert scaled.summary()["objective"] / unit == pytest.approx(plain.summary()["objective"])


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("center", [geo.mean_center, geo.median_center])
def test_nor_does_it_for_one_centre(center, unit):
    rows, weights = scattered()
    assert center(rows, weights * unit) == pytest.approx(center(rows, weights), abs=1e-8)


@pytest.mark.parametrize("unit", [1e-170, 1e300])
def test_nor_on_dask(unit):
    dd = pytest.importorskip("dask.dataframe")
    rows, weights = scattered()
    plain, scaled = (
        geo.KMedians(3).fit(dd.from_pandas(rows.assign(w=weights * each), 3), sample_weight="w")
        for each in (1, unit)
    )
    assert scaled.cluster_centers_ == pytest.approx(plain.cluster_centers_, abs=1e-4)


@pytest.mark.parametrize("method", ["kmeans", "kmedians"])
@pytest.mark.parametrize("heavy", [1e30, 1e300])
def test_one_vast_weight_leaves_the_other_clusters_their_own_centres(method, heavy):
    rows = shops()
    result = geo.cluster(rows, 3, weight=np.append(heavy, rows.sales[1:]), method=method)
    assert result.layer.dist_m[0] < 1e-3
    for _, members in result.layer.groupby("cluster"):
        if members.index[0] != 0:
            center = (geo.mean_center if method == "kmeans" else geo.median_center)(members, members.sales)
            assert members.dist_m.to_numpy() == pytest.approx(geo.distance(members, center, order="lonlat"))


def test_a_limit_is_reported_in_the_users_unit():
    with pytest.raises(geo.InputError, match=r"is 5e\+200, but the weight is up to 8e\+200"):
        geo.cluster(scattered()[0], 3, weight=scattered()[1] * 1e200, max_weight=5e200)


FRAME = pd.DataFrame({"lat": [0.5, 10.5, 20.5], "lon": [1.0, 1, 1]}, index=[5, 6, 7])
LAST_ROW = pd.Series([100, 0, 0], index=[7, 6, 5])


def test_a_series_goes_by_its_index():
    assert geo.cluster(FRAME, 1, weight=LAST_ROW).centers.lat[0] == pytest.approx(20.5)
    assert geo.mean_center(FRAME, LAST_ROW)[1] == pytest.approx(20.5)
    for model in (geo.KMeans(1), geo.KMedoids(1), geo.FuzzyCMeans(1), geo.DBSCAN("1km", 50)):
        assert model.fit(FRAME, sample_weight=LAST_ROW).cluster_centers_[0, 1] == pytest.approx(20.5)
    groups = pd.Series(["b", "a", "a"], index=[7, 6, 5])
    assert geo.cluster(FRAME, 1, by=groups).labels.tolist() == [0, 0, 1]
    assert geo.silhouette_samples(FRAME, groups)[2] == 0


@pytest.mark.parametrize("index", [[0, 1, 2], [5, 6, 6], [5, 6], [5, 6, 7, 8], list("567")])
@pytest.mark.parametrize("keyword", ["weight", "by"])
def test_an_index_that_does_not_match_is_refused(keyword, index):
    with pytest.raises(geo.InputError, match=r"index of the .* doesn't match"):
        geo.cluster(FRAME, 1, **{keyword: pd.Series(1, index=index)})


def test_repeated_labels_in_the_same_order_match():
    frame = FRAME.set_axis([5, 5, 7])
    assert geo.cluster(frame, 1, weight=pd.Series([0, 1, 0], frame.index)).centers.lat[0] == 10.5
