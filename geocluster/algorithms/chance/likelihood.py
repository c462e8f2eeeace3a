"""The scan's kernels: the log-likelihood ratio of every cylinder, in the data and in random deals."""

from typing import NamedTuple

import numpy as np

from geocluster.algorithms.chance.circles import Nested
from geocluster.arrays import Floats, Ints
from geocluster.kernels.decorators import inline_kernel, kernel

_FEWEST_CASES = 2 - 1e-9


class Overall(NamedTuple):
    """The totals that a cylinder's counts are compared with."""

    cases: float
    baseline: float
    has_controls: bool  # The baseline is then the cases and the controls together.


@inline_kernel
def _divergence(count: float, expected: float, total: float) -> float:
    """The log-likelihood ratio of `count` inside and the rest of `total` outside."""
    inside = count * np.log(count / expected) if count > 0 else 0.0
    rest = total - count
    return inside + (rest * np.log(rest / (total - expected)) if rest > 1e-12 * total else 0.0)


@inline_kernel
def _llr(cases: float, baseline: float, overall: Overall) -> float:
    """Kulldorff's statistic. It is 0 unless there are more cases than expected, and for NaN."""
    expected = overall.cases * baseline / overall.baseline
    if not (cases >= _FEWEST_CASES and cases > expected * (1 + 1e-10)):
        return 0.0
    llr = _divergence(cases, expected, overall.cases)
    if overall.has_controls:
        llr += _divergence(baseline - cases, baseline - expected, overall.baseline - overall.cases)
    return llr


@kernel
def best_cylinders(
    nested: Nested,
    cases: Floats,
    baseline: Floats,
    earliest: Ints,
    overall: Overall,
    held: Floats,
    best: Floats,
) -> None:
    """Put in `best` each centre's greatest ratio, with its last place's rank, its first step and its last."""
    for center in range(len(best)):
        held[:] = 0
        for rank in range(nested.places.shape[1]):
            for step in range(len(earliest)):
                held[0, step] += cases[nested.places[center, rank], step]
                held[1, step] += baseline[nested.places[center, rank], step]
            for last in range(len(earliest) * nested.closes[center, rank]):
                inside = base = 0.0
                for first in range(last, earliest[last] - 1, -1):
                    inside, base = inside + held[0, first], base + held[1, first]
                    llr = _llr(inside, base, overall)
                    if llr > best[center, 0] * (1 + 1e-12):
                        best[center, 0], best[center, 1], best[center, 2], best[center, 3] = (
                            llr,
                            rank,
                            first,
                            last,
                        )


@kernel
def raise_maxima(
    nested: Nested,
    deals: Ints,
    baseline: Floats,
    earliest: Ints,
    overall: Overall,
    held: Ints,
    bases: Floats,
    maxima: Floats,
) -> None:
    """Raise each deal's greatest ratio. Deals lie along the last axis, so that SIMD takes them side by side.

    `held` has a row for each step, and one more to add them up in.
    """
    inside, n_deals = held[-1], len(maxima)
    for center in range(len(nested.places)):
        held[:], bases[:], lowest, n_places = 0, 0, np.inf, 0
        for deal in range(n_deals):
            lowest = min(lowest, maxima[deal])
        for rank in range(nested.places.shape[1]):
            n_places = rank + 1 if nested.closes[center, rank] else n_places
        for rank in range(n_places):
            place = nested.places[center, rank]
            for step in range(len(earliest)):
                bases[step] += baseline[place, step]
                row, added = held[step], deals[place, step]
                for deal in range(n_deals):
                    row[deal] += np.int32(added[deal])
            for last in range(len(earliest) * nested.closes[center, rank]):
                base = 0.0
                for first in range(last, earliest[last] - 1, -1):
                    base += bases[first]
                    row, kept, top = held[first], np.int32(0 if first == last else -1), np.int32(0)
                    for deal in range(n_deals):
                        count = np.int32((inside[deal] & kept) + row[deal])
                        inside[deal], top = count, max(top, count)
                    greatest = _llr(top, base, overall)
                    if greatest > lowest:
                        _raise_beaten(inside, top, greatest, base, overall, maxima)


@inline_kernel
def _raise_beaten(
    inside: Ints, top: int, greatest: float, base: float, overall: Overall, maxima: Floats
) -> None:
    """The ratio is convex in the count, so a line to the `top` one bounds it and spares most logarithms."""
    expected = overall.cases * base / overall.baseline
    slope, may_rise = greatest / (top - expected) * (1 + 1e-9), False
    for deal in range(len(maxima)):
        may_rise |= (inside[deal] - expected) * slope > maxima[deal]
    for deal in range(len(maxima) * may_rise):
        if (inside[deal] - expected) * slope > maxima[deal]:
            maxima[deal] = max(maxima[deal], _llr(inside[deal], base, overall))
