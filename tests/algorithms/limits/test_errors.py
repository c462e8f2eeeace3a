"""Limits that can't be met, or can't be read, get a message that says why."""

import dask.array
import numpy as np
import pytest
from support.contract import WGS84, scatter

from geocluster import InputError, KMeans

PLACES = scatter(np.random.default_rng(0), (180, 0), 1e6, 3000)
LINE = np.column_stack([np.arange(6.0), np.zeros(6)])


def refusal(k, lonlat=PLACES, weights=None, **options):
    with pytest.raises(InputError) as caught:
        KMeans(k, order="lonlat", **options).fit(lonlat, sample_weight=weights)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("k", "options", "reason"),
    [
        (3, {"max_size": 10}, "3 clusters of at most 10 can't hold 3,000 rows"),
        (4, {"min_size": 800}, "would need 3,200 rows, and there are 3,000"),
        (None, {"min_size": 1600, "max_size": 1700}, "would need 3,200 rows"),
        (4, {"min_size": 9, "max_size": 8}, "is 9, above"),
        (2, {"max_weight": 1000}, "hold a weight of 3,000"),
        (2, {"max_radius": "10km"}, "at least 3 rows are over twice that apart"),
        (None, {"max_radius": "1km", "min_size": 5}, "asks for 5 rows in a cluster, but as few as 1"),
        (3, {"max_radius": "1km", "balanced": True}, "asks for 1,000 rows"),
        (7, {"lonlat": LINE, "balanced": True}, "7 clusters can't be made from 6 rows"),
        (None, {"lonlat": LINE, "weights": [1, 1, 9, 1, 1, 1], "max_weight": 8}, "up to 9 in row 2 "),
        (5, {"lonlat": LINE, "weights": [6, 6, 6, 6, 6, 7], "max_weight": 10}, "k to at least 6"),
        (3, {"lonlat": LINE, "weights": [1, 2, 9, 2, 2, 2], "max_weight": 9, "min_size": 2}, "10 or more"),
        (1, {"lonlat": LINE, "fixed_centers": [(0, 0)], "max_radius": "500km"}, "556,597.5 m from row 5 "),
        (
            2,
            {"lonlat": LINE, "fixed_centers": [(2, 0), (50, 0)], "max_radius": "500km", "max_size": 4},
            "a cluster has 6 rows",
        ),
    ],
)
def test_impossible_limits_say_which_and_by_how_much(k, options, reason):
    message = refusal(k, **options)
    assert message.startswith("The limits are impossible")
    assert reason in message


def ring(n, radius_m):
    return np.column_stack(WGS84.fwd([0] * n, [90] * n, list(range(0, 360, 360 // n)), [radius_m] * n)[:2])


def test_one_cluster_is_told_the_radius_that_it_needs():
    assert "smallest circle has a radius of 1,000 m" in refusal(1, ring(3, 1000), max_radius=900)


def test_a_failed_search_is_not_called_impossible():
    message = refusal(2, ring(36, 1000), max_radius=950)
    assert "was found, though one may exist: it took 3 clusters" in message
    assert "impossible" not in message


@pytest.mark.parametrize(
    ("k", "options", "named"),
    [
        (None, {}, "Give the number of clusters"),
        (None, {"balanced": True}, "Give the number of clusters"),
        (None, {"max_size": 2, "init": LINE[:3]}, "init="),
        (2, {"balanced": "yes"}, "balanced="),
        (2, {"max_size": 2.5}, "max_size="),
        (2, {"max_size": 0}, "max_size="),
        (2, {"min_size": -1}, "min_size="),
        (2, {"max_weight": float("nan")}, "max_weight="),
        (2, {"max_weight": 0}, "max_weight="),
        (2, {"max_radius": "far"}, "max_radius="),
        (2, {"max_radius": 0}, "max_radius="),
        (2, {"max_radius": "2km", "metric": "euclidean"}, "data's own units"),
        (2, {"max_radius": 2, "metric": "cityblock"}, "metric="),
    ],
)
def test_bad_options_are_named(k, options, named):
    assert named in refusal(k, LINE, **options)


def test_too_few_places_for_k():
    assert "2 distinct places" in refusal(3, LINE[[0, 0, 1, 1]], max_radius="5km")


def test_a_dask_collection_is_refused_rather_than_fitted_without_its_limits():
    assert "max_size=" in refusal(2, dask.array.from_array(LINE), max_size=3)


def test_rows_that_the_search_cannot_pack_are_not_called_impossible():
    # Each cluster holds only 10 of these even weights, but counting doesn't show it.
    weights = np.tile([2, 4], 30)
    message = refusal(17, PLACES[:60], weights, max_weight=11, effort="none")
    assert message.startswith("No clustering within the limits was found")
    assert "a weight of 12, and max_weight= (--max-weight) is 11" in message


def test_trying_every_assignment_proves_nothing_while_centres_could_move():
    # Split rows fit each pair of places, and whole rows don't.
    lonlat, weights = np.array([(0, 0), (0, 0), (0, 0), (9, 0)]), [4, 4, 3, 1]
    assert "though one may exist" in refusal(3, lonlat, weights, max_weight=6, max_radius="5km")
