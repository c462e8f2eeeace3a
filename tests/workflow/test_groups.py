"""`by=`: each group is clustered as it would be alone."""

import numpy as np
import pandas as pd
import pytest
from support.command_line import metres_to_centers, shops

import geocluster as geo
from geocluster.errors import InputError


def test_each_group_is_clustered_as_if_alone_with_numbers_of_its_own():
    table = shops().sample(frac=1, random_state=0)
    result = geo.cluster(table, k=2, by="town", weight="sales")
    assert result.centers.town.tolist() == ["Oslo", "Oslo", "Pole", "Pole", "Suva", "Suva"]
    for position, (town, rows) in enumerate(table.groupby("town")):
        alone = geo.cluster(rows, k=2, weight="sales")
        assert result.layer.cluster[rows.index].tolist() == (alone.labels + 2 * position).tolist()
        np.testing.assert_allclose(result.layer.dist_m[rows.index], alone.layer.dist_m)
        assert result.model[town].inertia_ == alone.model.inertia_


def test_noise_stays_noise_in_every_group():
    table = shops()
    table.loc[[0, 29], "lat"] = 0
    labels = geo.cluster(table, method="dbscan", eps="60km", by="town").labels
    assert labels.tolist() == [-1] + [2] * 11 + [0] * 10 + [1] * 7 + [-1]


@pytest.mark.parametrize(("k", "expected"), [(3, 2), ("auto", 1)])
def test_small_groups_and_rows_with_no_group_are_clustered_too(k, expected, caplog):
    table = shops()[:14]
    table.loc[12:, "town"] = None
    centers = geo.cluster(table, k=k, by="town").centers
    assert centers.town.isna().sum() == expected
    assert centers.n.sum() == 14
    assert "a group of their own" in caplog.text
    assert "too few distinct places" in caplog.text


def test_groups_may_be_values_or_have_one_of_our_names():
    table = shops().assign(n=np.arange(30) % 2)
    named, given = (geo.cluster(table, k=3, by=by) for by in ("n", table.n.to_numpy()))
    assert named.labels.tolist() == given.labels.tolist()
    assert named.centers.n_1.tolist() == given.centers.group.tolist() == [0, 0, 0, 1, 1, 1]
    assert named.centers.n.sum() == 30


def test_new_rows_keep_to_their_own_group(caplog):
    result = geo.cluster(shops(), k=2, by="town")
    new = pd.DataFrame({"town": ["Suva", "Oslo", "Lima"], "lat": 60.0, "lon": 11.0})
    lengths_m = metres_to_centers(new, result.centers)[0]
    assigned = result.assign(new).cluster
    assert assigned[:2].tolist() == [4 + lengths_m[4:].argmin(), lengths_m.argmin()]
    assert assigned.isna().tolist() == [False, False, True]
    assert "same group for row 2" in caplog.text
    assert result.assign(new.drop(columns="town")).cluster.tolist() == [lengths_m.argmin()] * 3


def test_fixed_centres_go_to_their_own_groups():
    sites = pd.DataFrame({"town": ["Suva"], "lat": -17.0, "lon": 179.0})
    centers = geo.cluster(shops(), k=2, by="town", fixed_centers=sites).centers
    assert centers.index[centers.lon == 179].tolist() == [4]
    with pytest.raises(InputError, match="needs a column 'town'"):
        geo.cluster(shops(), k=2, by="town", fixed_centers=sites.drop(columns="town"))


def test_an_error_names_its_group():
    with pytest.raises(InputError, match="Where 'town' is 'Suva'"):
        geo.cluster(shops(), k=2, by="town", max_size=5)
