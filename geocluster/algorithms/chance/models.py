"""How cases would fall by chance: the scan's Poisson, Bernoulli and space-time permutation models."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from geocluster.algorithms.chance.untested import NothingToTestError
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints, sums_by
from geocluster.errors import ROWS, InputError, option
from geocluster.notices import notice

_MOST_COUNTED = 10**9 - 1  # NumPy's hypergeometric draws go no higher.


class Counts(NamedTuple):
    """Each row's cases, and those at risk: its population, its cases and controls, or else its cases."""

    model: str
    cases: Floats
    at_risk: Floats


class NullModel(NamedTuple):
    """The tables have a row for each place, and a column for each step of time."""

    cases: Floats
    baseline: Floats  # Cases are expected in proportion to this.
    deal: Callable[[np.random.Generator, int], Ints]  # It gives so many random tables of cases.


def read_counts(sample: Sample) -> Counts:
    """Choose the model by what was given. A row's weight counts as that many copies of it."""
    weights = sample.weights * sample.weight_unit
    given = {name: values * weights for name, values in (sample.rows.tested or {}).items()}
    cases = given.get("cases", weights)
    model = "poisson" if "population" in given else "bernoulli" if "controls" in given else "permutation"
    counted = cases + given.get("controls", 0)
    if model != "poisson" and len(faulty := np.flatnonzero((cases % 1 != 0) | (counted % 1 != 0))):
        raise InputError(
            f"Without {option('population')}, counts must be whole numbers. They aren't in {ROWS}.",
            rows=faulty,
        )
    if counted.sum() > _MOST_COUNTED:
        raise InputError(
            f"A scan is limited to {_MOST_COUNTED:,} cases and controls; got {counted.sum():,.0f}."
        )
    if cases.sum() < 2:
        raise NothingToTestError("there are fewer than two cases" if cases.any() else "there are no cases")
    if model == "bernoulli" and not given["controls"].any():
        raise NothingToTestError("there are no controls")
    return Counts(model, cases, given.get("population", counted))


def null_model(counts: Counts, places: Ints, steps: Ints, times: Ints | None) -> NullModel:
    """The model for rows with these places, steps and times. Every deal has as many cases as the data."""
    shape, n_cases = (places.max() + 1, steps.max() + 1), round(counts.cases.sum())

    def table(values: Floats) -> Floats:
        return sums_by(places * shape[1] + steps, values, shape[0] * shape[1]).reshape(shape)

    cases, baseline = table(counts.cases), table(counts.at_risk)
    if counts.model == "bernoulli":
        people = baseline.astype(np.int64).ravel()
        # NumPy's method "count" is the quicker one for few cases, but it lists every person.
        are_few = n_cases < baseline.size and people.sum() < 100 * baseline.size
        way: Literal["count", "marginals"] = "count" if are_few else "marginals"
        return NullModel(
            cases, baseline, lambda rng, n: rng.multivariate_hypergeometric(people, n_cases, n, way)
        )
    if counts.model == "permutation":
        from scipy.stats import random_table  # It is slow to load.

        if np.count_nonzero(cases.sum(axis=0)) < 2:
            raise NothingToTestError("all the cases fall in one step of time")
        margins = cases.sum(axis=1), cases.sum(axis=0)
        return NullModel(
            cases, np.outer(*margins), lambda rng, n: random_table.rvs(*margins, size=n, random_state=rng)
        )
    if times is not None:
        # A table of cases often has no row for a time with none, but the people were still there.
        moments, firsts, of_rows = np.unique(times, return_index=True, return_inverse=True)
        is_first = np.zeros(len(places))
        is_first[np.unique(places * len(moments) + of_rows, return_index=True)[1]] = 1
        n_present = table(is_first)
        if (n_absent := np.bincount(steps[firsts]) - n_present).any():
            notice(
                "Where a place has no row for some time, it counts as having its mean population and no case."
            )
            baseline = baseline + n_absent * (baseline.sum(axis=1) / n_present.sum(axis=1))[:, np.newaxis]
    shares = baseline.ravel() / baseline.sum()
    return NullModel(cases, baseline, lambda rng, n: rng.multinomial(n_cases, shares, n))
