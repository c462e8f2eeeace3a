"""Fixed centres with no k, no other candidates, or none in a group."""

import numpy as np
import pandas as pd
import pytest

import geocluster as geo

HOMES = pd.DataFrame({"lat": 50 + 0.01 * np.arange(12), "lon": 8.0, "ward": [*"aaaaaabbbbbb"]})
SCHOOLS = pd.DataFrame({"lat": [50.0, 50.11], "lon": 8.001, "seats": [4, 8], "ward": ["a", "a"]})


@pytest.mark.parametrize("method", ["kmeans", "sites"])
def test_a_notice_counts_the_clusters_that_limits_add(method, caplog):
    assert geo.cluster(HOMES, method=method, fixed_centers=SCHOOLS, max_size=6).n_clusters == 2
    assert "added" not in caplog.text
    assert geo.cluster(HOMES, method=method, fixed_centers=SCHOOLS, max_size=3).n_clusters == 4
    assert "more than the 2 fixed centres, so clusters were added: 2." in caplog.text


@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize("more", [{}, {"candidates": SCHOOLS}, {"matrix": np.abs(np.c_[0:12] - [0, 11])}])
def test_fixed_sites_alone_take_their_own_capacities(k, more):
    zones = geo.cluster(HOMES, k, method="sites", fixed_centers=SCHOOLS, max_weight="seats", **more)
    assert zones.labels.tolist() == [0] * 4 + [1] * 8
    assert zones.centers.seats.tolist() == [4, 8]


def test_fixed_sites_that_are_too_small_are_refused():
    with pytest.raises(geo.InputError, match="impossible"):
        geo.cluster(HOMES, method="sites", fixed_centers=SCHOOLS.assign(seats=5), max_weight="seats")


@pytest.mark.parametrize("goal", [{}, {"goal": "farthest"}, {"goal": "coverage", "radius": "9km"}])
def test_every_candidate_may_be_fixed(goal):
    result = geo.cluster(HOMES, method="sites", candidates=SCHOOLS, fixed_centers=SCHOOLS, **goal)
    assert result.labels.tolist() == [0] * 6 + [1] * 6
    assert result.gains().empty


def test_a_group_with_no_candidates_is_named():
    with pytest.raises(geo.InputError, match=r"candidates.* has 'b' in 'ward'"):
        geo.cluster(HOMES, 1, method="sites", candidates=SCHOOLS, by="ward")
