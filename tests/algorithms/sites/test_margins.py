"""What further sites would gain, against trying them all."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sites import chosen_columns, random_case


def outcome(case, sites):
    """Return the weight served, the goal's measure, and travel."""
    paid = case.costs[:, sites].min(axis=1, initial=np.inf)
    served = paid <= case.options.get("radius", 1e300)
    weight, travel = case.weights[served].sum(), case.weights[served] @ paid[served]
    measures = {"travel": travel, "coverage": weight, "farthest": paid[served].max(initial=0)}
    return weight, measures[case.options["goal"]], travel


@pytest.mark.parametrize("goal", ["travel", "coverage", "farthest"])
@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_additions_are_greedy(goal, seed):
    case = random_case(seed, goal)
    fit = case.fit(effort="none")
    sites, sign = chosen_columns(fit).tolist(), 1 if goal == "coverage" else -1

    def rank(site):
        weight, measure, travel = outcome(case, [*sites, site])
        return -weight, -sign * measure, travel

    for candidate, objective, gain, weight in zip(*fit.additions.values(), strict=True):
        closed, before = set(range(case.costs.shape[1])) - set(sites), outcome(case, sites)[1]
        assert rank(candidate + case.n_fixed) == pytest.approx(min(map(rank, closed)))
        sites.append(candidate + case.n_fixed)
        assert (weight, objective) == pytest.approx(outcome(case, sites)[:2])
        assert gain == pytest.approx(sign * (objective - before), abs=1e-6)
    assert sorted(sites) == list(range(case.costs.shape[1]))
