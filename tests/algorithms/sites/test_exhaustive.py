"""Site selection against trying every plan."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sites import as_sparse, chosen_columns, random_case

from geocluster.algorithms.limits.rules import Impossible, NotFound
from geocluster.algorithms.sites import capacitated, uncapacitated
from geocluster.algorithms.sites.problem import EFFORTS

GOALS = ["travel", "coverage", "farthest"]
CEILINGS = ["max_radius", "max_size", "max_weight", "each_weight", "capacities", "several"]
seeds = st.integers(0, 2**32)


def check_is_optimal(case, form=np.asarray):
    if (best := case.best()) is None:
        with pytest.raises(Impossible):
            case.fit(form)
        return
    fit = case.fit(form)
    sites = chosen_columns(fit)
    assert case.ranks(sites, fit.labels) == [pytest.approx(best)]
    assert fit.objective == pytest.approx(abs(best[1]) if case.k else best[0])
    assert (fit.bound, fit.gap) == (fit.objective, 0)
    assert sites[: case.n_fixed].tolist() == list(range(case.n_fixed))
    assert len(set(sites)) == len(sites)
    assert fit.center_rows.tolist() == np.maximum(sites - case.n_fixed, -1).tolist()


def check_bound_holds(case):
    if (best := case.best()) is None:
        return
    try:
        fit = case.fit(effort="none")
    except NotFound:
        return
    optimum = abs(best[1]) if case.k else best[0]
    assert case.ranks(chosen_columns(fit), fit.labels)
    if case.k and case.options["goal"] == "coverage":
        assert fit.objective <= optimum <= fit.bound * (1 + 1e-9)
    else:
        assert fit.bound <= optimum * (1 + 1e-9)
    assert fit.gap > 0 or fit.objective == pytest.approx(optimum)


@pytest.mark.parametrize("goal", GOALS)
@settings(max_examples=40)
@given(seeds, st.sampled_from([np.asarray, as_sparse]))
def test_each_goal_is_met_and_proven(goal, seed, form):
    check_is_optimal(random_case(seed, goal), form)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("limit", [*CEILINGS, "min_size", "min_weight"])
@settings(max_examples=6)
@given(seeds)
def test_each_limit_is_met_at_the_least_cost(goal, limit, seed):
    check_is_optimal(random_case(seed, goal, limit))


@pytest.mark.parametrize("limit", CEILINGS)
@settings(max_examples=8)
@given(seeds, st.sampled_from(GOALS))
def test_with_no_k_the_fewest_sites_are_opened(limit, seed, goal):
    check_is_optimal(random_case(seed, goal, limit, fewest=True))


@pytest.mark.parametrize("goal", GOALS)
@settings(max_examples=30)
@given(seeds, st.sampled_from([None, None, *CEILINGS]), st.booleans())
def test_the_bound_never_passes_the_optimum_however_little_the_effort(goal, seed, limit, fewest):
    check_bound_holds(random_case(seed, goal, limit, fewest and limit is not None))


def check_bound_holds_by_the_large_route(case):
    with (
        patch.dict(EFFORTS, none=EFFORTS["normal"]._replace(held_links=9, patience=2)),
        patch.multiple(capacitated, _MOST_SEARCH_ROWS=2, _SUMMARY_ROWS=3, _SUMMARY_ROWS_PER_SITE=1),
        patch.multiple(uncapacitated, _SUMMARY_ROWS_PER_SITE=1),
    ):
        check_bound_holds(case)


@pytest.mark.parametrize("goal", GOALS)
@settings(max_examples=20)
@given(seeds, st.sampled_from([None, None, None, "min_size", *CEILINGS]))
def test_the_bound_never_passes_the_optimum_when_rows_are_summarised(goal, seed, limit):
    check_bound_holds_by_the_large_route(random_case(seed, goal, limit))
