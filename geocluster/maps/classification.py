"""Turn a variable into classes with colours, or into sizes, each with its key."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from geocluster.arrays import Floats
from geocluster.errors import InputError, option
from geocluster.maps.categories import Categories, categories
from geocluster.maps.colors import PALETTE, class_colors
from geocluster.maps.labels import readable
from geocluster.maps.style import marker_diameter_pt
from geocluster.maps.themes import Shading, Sizing, Variable

_MOST_STEPS = 7  # A reader can't match more shades or sizes than this to a key.
_N_CLASSES = 5
_LEAST_SIGNED_SHARE = 0.1
_LARGEST_PT = 22.0


def shade(variable: Variable, colors: Any = None) -> Shading:
    """Numbers fall in quantiles with round limits, and categories get a colour each, unless `colors` says."""
    numbers, n_negative = _numbers(variable.values), 0
    if numbers is not None and len(np.unique(numbers[~np.isnan(numbers)])) > _MOST_STEPS:
        found, n_negative = _quantile_classes(numbers)
    else:
        found = _few_enough(categories(variable.values))
    n_classes, usual = len(found.names), [*PALETTE]
    if n_negative:
        ramp = np.append(np.linspace(0.1, 0.4, n_negative), np.linspace(0.6, 0.9, n_classes - n_negative))
        usual = [*map(to_hex, colormaps["RdBu_r"](ramp))]
    elif found.is_ordered:
        usual = [*map(to_hex, colormaps["YlOrRd"](np.linspace(0.1, 0.95, n_classes)))]
    chosen = class_colors(colors, found.names, usual[:n_classes])
    is_ramp = found.is_ordered and not n_negative and n_classes <= _MOST_STEPS and colors is None
    return Shading(variable.title, found.codes, found.names, chosen, is_ramp=is_ramp)


def _numbers(values: Any) -> Floats | None:
    """The values as finite floats or NaN, if they are numbers."""
    series = pd.Series(values).infer_objects()
    if series.dtype.kind not in "iuf":
        return None
    numbers = series.to_numpy(np.float64, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _few_enough(found: Categories) -> Categories:
    """No more categories than colours: ordered ones are joined in runs, and otherwise the rarest are."""
    codes, names, is_ordered = found
    if len(names) <= len(PALETTE):
        return found
    if is_ordered:
        runs = np.array_split(np.arange(len(names)), _N_CLASSES)
        joined = np.repeat(np.arange(_N_CLASSES), [*map(len, runs)])
        names = [f"{names[run[0]]} to {names[run[-1]]}" for run in runs]
    else:
        kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: len(PALETTE) - 1])
        joined = np.full(len(names), len(kept))
        joined[kept] = np.arange(len(kept))
        names = [*(names[at] for at in kept), f"{len(names) - len(kept):,} others"]
    return Categories(np.append(joined, -1)[codes], names, is_ordered)


def _quantile_classes(numbers: Floats) -> tuple[Categories, int]:
    """Classes that each hold their lower limit and, if they are split at zero, how many lie below it."""
    known = numbers[~np.isnan(numbers)]
    low, high = known.min(), known.max()
    is_signed = min((known < 0).mean(), (known > 0).mean()) > _LEAST_SIGNED_SHARE
    if is_signed:
        cuts = np.append(np.outer([-1, 1], np.quantile(np.abs(known), [1 / 3, 2 / 3])), 0)
    elif (known == low).mean() > 1 / _N_CLASSES:  # A common least value, such as 0, is a class of its own.
        cuts = np.quantile(known[known > low], np.linspace(0, 1, _N_CLASSES)[:-1])
    else:
        cuts = np.quantile(known, np.linspace(0, 1, _N_CLASSES + 1))
    limits = np.unique([low, *cuts.clip(low, high), high])
    # Each limit is rounded by less than a quarter of the way to its neighbours.
    steps, are_whole = 10 ** np.floor(np.log10(np.diff(limits) / 2)), not (known % 1).any()
    steps = np.array([steps[0] / 10, *np.minimum(steps[:-1], steps[1:]), steps[-1] / 10]).clip(are_whole)
    counts = (limits / steps).round(6)
    counts = np.array([np.floor(counts[0]), *counts[1:-1].round(), np.ceil(counts[-1])])
    limits = np.unique([float(f"{limit:.14g}") for limit in counts * steps])
    codes = np.where(np.isnan(numbers), -1, np.searchsorted(limits[1:-1], numbers, "right"))
    names = []
    for at, (start, end) in enumerate(pairwise(limits)):
        held, last = np.unique(numbers[codes == at]), end - (are_whole and end < limits[-1])
        names.append(_figure(held[0]) if len(held) == 1 else f"{_figure(start)} to {_figure(last)}")
    return Categories(codes, names, True), int((limits < 0).sum()) * is_signed


def _figure(number: float) -> str:
    """A number in a key, made short only where that loses nothing. A year has no comma.

    >>> [_figure(each) for each in (2016.0, 0.25, 1_200_000.0, 100_005.0)]
    ['2016', '0.25', '1.2M', '100,005']
    """
    if abs(number) < 10_000:
        return f"{number:z.10g}"
    return readable(number) if float(f"{number:.3g}") == number else f"{number:,.12g}"


def size(variable: Variable, n_symbols: int, scale: float, *, from_zero: bool = False) -> Sizing:
    """Areas in proportion to the values or, where that would hide their differences, spread over their range.

    `scale` shrinks the symbols for a small map.
    """
    values, key = _numbers(variable.values), None
    if values is None:
        codes, names, _ = categories(variable.values)
        if len(names) > _MOST_STEPS:
            raise InputError(
                f"{option('size_by')} takes numbers, or up to {_MOST_STEPS} categories. "
                f"{variable.title!r} has {len(names):,}."
            )
        values = np.where(codes < 0, np.nan, (codes + 1.0) ** 2)
        key = {name: (at + 1.0) ** 2 for at, name in enumerate(names)}
    known = np.zeros(1) if np.isnan(values).all() else values[~np.isnan(values)]
    low, high = known.min(), known.max()
    if from_zero or 0 <= low <= high / 3 or low == high:
        zero, greatest = 0.0, high if high > 0 else 1.0
        rounds = np.outer(10 ** (np.floor(np.log10(greatest)) - np.arange(3)), [5, 2, 1]).ravel()
        rounds = rounds[rounds <= high][:5:2][::-1] if high > 0 else rounds[:0]
        rounds = rounds[rounds >= low / 3]
    else:
        zero, greatest = low - (high - low) / 30, high
        rounds = np.asarray(MaxNLocator(4, steps=[1, 2, 5], min_n_ticks=3).tick_values(low, high))
        rounds = rounds[(rounds >= low) & (rounds <= high)]
    usual_pt = marker_diameter_pt(n_symbols) * (1.5 if variable.of_clusters else 1)
    # The symbols' total area is kept near that of a plain map, so that they don't bury it.
    mean_share = np.mean((known - zero) / (greatest - zero))
    largest_pt = min(_LARGEST_PT, 1.5 * usual_pt / np.sqrt(mean_share)) * scale if mean_share > 0 else 0.0
    least_pt = 3.0 if variable.of_clusters else min(1.5, usual_pt / 2)
    key = key or {_figure(float(f"{value:.12g}")): value for value in rounds}
    return Sizing(variable.title, values, variable.of_clusters, zero, greatest, largest_pt, least_pt, key)
