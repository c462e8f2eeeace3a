"""How often shuffled values give a neighbourhood's sum: the one test under Gi* and local Moran's I.

A sum of k shuffled values has the same distribution wherever it lies, so each shuffle serves every row.
That makes millions of them cheap, as the correction for many tests needs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.kernels.decorators import kernel
from geocluster.kernels.random_numbers import draw_below, random_state
from geocluster.threads import chunks, map_threads

_FIRST_ROUND, _GROWTH = 20_000, 3
_LEAST_LIMIT, _GREATEST_LIMIT = 200_000, 10**8
_ENOUGH_HITS = 100  # A p-value is then known to within about 10%.
_LEAST_TASK = 10_000
_ROUNDING = 1e-13


class Significance(NamedTuple):
    """Which p-values are significant."""

    alpha: float
    is_corrected: bool

    def passed_by(self, p_values: Floats) -> Bools:
        """Those within `alpha` or, if corrected, those that Benjamini and Hochberg's rule keeps.

        >>> Significance(0.05, True).passed_by(np.array([0.9, 0.02, 0.04, 0.024])).tolist()
        [False, True, False, True]
        """
        if not self.is_corrected:
            return p_values <= self.alpha
        ranked = np.sort(p_values[p_values <= self.alpha])
        is_kept = ranked <= self.alpha * np.arange(1, len(ranked) + 1) / len(p_values)
        return p_values <= ranked[is_kept].max(initial=-1)


class LocalSums(NamedTuple):
    """The sums to test, and how many values each has."""

    sums: Floats
    sizes: Ints
    own_rows: Ints | None  # If given, each sum's own row stays where it is, and only the others are shuffled.
    floors: Floats  # No p-value is reported as less than these.


def permutation_p_values(
    values: Floats,
    local: LocalSums,
    level: Significance,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> tuple[Floats, int]:
    """Two-sided p-values, with ties counted in both tails, and the most shuffles that any took.

    As in Besag and Clifford's sequential test, a row drops out once shuffles have matched it often enough.
    """
    n_tests, n_done = len(local.sums), 0
    # With this many, four rows that no shuffle matches pass the correction, whatever the others do.
    limit = int(np.clip(n_tests / (2 * level.alpha), _LEAST_LIMIT, _GREATEST_LIMIT))
    tallies, p_values = np.zeros((3, n_tests), dtype=np.int64), np.ones(n_tests)
    pending = np.lexsort((local.sums, local.sizes))
    while n_done < limit:
        n_more = min(_GROWTH * n_done or _FIRST_ROUND, limit - n_done)
        tallies[:, pending] += _tally(values, local, pending, n_more, rng, tick)
        n_done += n_more
        n_shuffles, n_hits = tallies[0, pending], tallies[1:, pending].min(axis=0)
        found = np.minimum(2 * (n_hits + 1) / (n_shuffles + 1), 1)
        p_values[pending] = np.maximum(found, local.floors[pending])
        pending = pending[(n_hits < _ENOUGH_HITS) & (found > local.floors[pending])]
        if level.passed_by(p_values)[pending].all():
            break
    return p_values, n_done


def _tally(
    values: Floats,
    local: LocalSums,
    tests: Ints,
    n_shuffles: int,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> Ints:
    """For `tests` in order of size and sum: the shuffles that count, those as high, and those as low."""
    sums, sizes = local.sums[tests], local.sizes[tests]
    starts = np.flatnonzero(np.diff(sizes, prepend=-1, append=-1))
    rounding = _ROUNDING * np.abs(values).max()
    owners = np.full(0 if local.own_rows is None else len(values), -1, dtype=np.int32)
    if local.own_rows is not None:
        owners[local.own_rows[tests]] = np.arange(len(tests))

    def shuffle(task: tuple[slice, np.ndarray]) -> Ints:
        (part, state), changes = task, np.zeros((3, len(tests) + 1), dtype=np.int32)
        decks, running = (values.copy(), owners.copy()), np.zeros(sizes[-1] + 1)
        _shuffle(*decks, sums, sizes, starts, rounding, part.stop - part.start, state, running, changes)
        tick()
        return changes

    parts = chunks(n_shuffles, max(_LEAST_TASK, len(values) // 4))
    return np.sum(map_threads(shuffle, [(part, random_state(rng)) for part in parts]), 0).cumsum(1)[:, :-1]


@kernel
def _shuffle(
    deck: Floats,
    owners: Ints,
    sums: Floats,
    sizes: Ints,
    starts: Ints,
    rounding: float,
    n_shuffles: int,
    state: np.ndarray,
    running: Floats,
    changes: Ints,
) -> None:
    """Deal from `deck` by Fisher and Yates's method. `changes` gets the tallies' steps from test to test."""
    changes[0, 0] = n_shuffles
    for _ in range(n_shuffles):
        total = 0.0
        for at in range(sizes[-1]):
            other = at + draw_below(state, len(deck) - at)
            deck[at], deck[other] = deck[other], deck[at]
            if len(owners):
                owners[at], owners[other] = owners[other], owners[at]
            total += deck[at]
            running[at + 1] = total
        for group in range(len(starts) - 1):
            start, stop = starts[group], starts[group + 1]
            total, slack = running[sizes[start]], rounding * sizes[start]
            changes[1, start] += 1
            changes[1, start + np.searchsorted(sums[start:stop], total + slack)] -= 1
            changes[2, start + np.searchsorted(sums[start:stop], total - slack)] += 1
            changes[2, stop] -= 1
        # A deal that holds a test's own row doesn't count for that test.
        for at in range(min(sizes[-1], len(owners))):
            test = owners[at]
            if test >= 0 and at < sizes[test]:
                total, slack = running[sizes[test]], rounding * sizes[test]
                for kind, counted in enumerate(
                    (True, sums[test] < total + slack, sums[test] >= total - slack)
                ):
                    changes[kind, test] -= counted
                    changes[kind, test + 1] += counted
