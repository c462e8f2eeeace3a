"""Site selection names what it can't do."""

import numpy as np
import pytest
from support.sites import Case, as_sparse

import geocluster as geo

COSTS = np.array([[np.inf] * 3, [1, 5, 9], [6, 2, 9], [9, 7, 3], [4, 4, 4]])


@pytest.mark.parametrize(
    ("k", "options", "message"),
    [
        (4, {}, "k is 4, but there are only 3 sites"),
        (None, {}, "Give the number of sites, k, or a limit"),
        (2, {"goal": "coverage"}, "needs radius="),
        (2, {"radius": 3}, "is for the goal 'coverage'"),
        (2, {"goal": "coverage", "radius": "3km"}, "with no unit"),
        (2, {"max_weight": [1, 2]}, "has 2 values, but there are 0 fixed centres and 3 candidates"),
        (3, {"max_radius": 3.5}, r"nearest site is up to 4 from row 4 "),
        (None, {"max_radius": 3.5}, r"nearest site is up to 4 from row 4 "),
        (2, {"max_radius": 4}, "impossible: no choice of 2 sites keeps to the max_radius"),
        (1, {"max_size": 3}, "can't hold 4 rows"),
        (3, {"max_weight": 4.5}, r"up to 5 in row 4 "),
        (None, {"max_size": 1}, "impossible: no choice of the sites"),
    ],
)
def test_bad_options_are_refused(k, options, message):
    with pytest.raises(geo.InputError, match=message):
        Case(COSTS, k, np.arange(1.0, 6), options=options).fit()


@pytest.mark.parametrize("form", [np.asarray, as_sparse, np.float32])
def test_bad_costs_are_refused(form):
    with pytest.raises(geo.InputError, match="negative or missing in row 2 "):
        Case(np.where(COSTS == 2, -2, COSTS), 1).fit(form)
    with pytest.raises(geo.InputError, match="No site has a route"):
        Case(COSTS, 1, np.array([1.0, 0, 0, 0, 0])).fit(form)
