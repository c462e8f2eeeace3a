"""Hot and cold spots, by Gi* (Ord and Getis, 1995) or by local Moran's I (Anselin, 1995).

Both ask whether the values around a row add up to more, or less, than shuffled values would.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from scipy.special import betainc

from geocluster.algorithms.chance.neighbourhoods import Neighbourhoods, find_neighbourhoods
from geocluster.algorithms.chance.permutations import LocalSums, Significance, permutation_p_values
from geocluster.algorithms.chance.untested import NothingToTestError
from geocluster.algorithms.estimator import Columns, Fit, by_falling_weight
from geocluster.algorithms.rows import Footprints
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.seeding import make_rng
from geocluster.arrays import Floats, Ints, sums_by
from geocluster.errors import InputError, option
from geocluster.geometry.measures import cluster_means
from geocluster.methods.chance import HotSpotsMethod
from geocluster.notices import notice

_KINDS = {"gi": ("hot", "cold"), "moran": ("high-high", "high-low", "low-high", "low-low")}
_NEIGHBOURS_OF_ROWS = 30  # With 8, a faint hot spot is seldom found.
_NEIGHBOURS_OF_CELLS = 18  # These are the two rings around a cell.
_FEWEST_UNITS = 4
_LEAST_SHARE = 0.25  # An event in a sliver of a cell would otherwise count for very much.


class _Units(NamedTuple):
    """What is tested: rows, or cells of events."""

    points: Floats
    footprints: Footprints
    of_rows: Ints  # This is each row's unit, or -1.
    scores: Floats  # These are shuffled. Where there is no pattern, they are alike in mean and variance.
    observed: Floats
    expected: Floats | None = None


def fit(method: HotSpotsMethod, sample: Sample) -> Fit:
    """Test each row, or each cell of events, and join significant neighbours of one kind."""
    try:
        if method.value is None:
            return _fit_events(method, sample)
        return _fit_units(method, sample, units := _row_units(sample), units.of_rows, _NEIGHBOURS_OF_ROWS)
    except NothingToTestError as reason:
        columns = _blank_columns(method, len(sample.weights))
        return reason.fit(sample, columns, {"spot": columns["spot"][:0]})


def _row_units(sample: Sample) -> _Units:
    """Values stand as they are. Counts among a population become Pearson's residuals."""
    if sample.is_weighted:
        raise InputError(
            f"{option('weight')} is for events, and can't be combined with {option('value')}. "
            f"To test a rate, give {option('population')}."
        )
    assert sample.rows.tested is not None
    values, population = sample.rows.tested["value"], sample.rows.tested.get("population")
    if population is None:
        return _Units(sample.points, sample.rows.footprints, np.arange(len(values)), values, values)
    if not values.any():
        raise NothingToTestError("there are no cases")
    members = np.flatnonzero(population)
    counts, expected = values[members], values.sum() * population[members] / population.sum()
    if np.allclose(counts, expected, rtol=1e-9, atol=0):
        raise NothingToTestError("the rate is the same everywhere")
    of_rows = np.where(population > 0, np.cumsum(population > 0) - 1, -1)
    scores, footprints = (counts - expected) / np.sqrt(expected), sample.rows.footprints.take(members)
    return _Units(sample.points[:, members], footprints, of_rows, scores, counts, expected)


def _fit_events(method: HotSpotsMethod, sample: Sample) -> Fit:
    """Test the cells, and give each event the result of its own."""
    from geopandas import GeoDataFrame  # It is slow to load, and other fits don't need it.

    from geocluster.algorithms.chance.events import count_events

    side_m, bounds, shares, of_rows = count_events(method, sample)
    counts = sums_by(of_rows + 1, sample.weights, len(shares) + 1)[1:] * sample.weight_unit
    expected = counts.sum() * shares / shares.sum()
    scores = (counts - expected) / np.sqrt(shares.clip(_LEAST_SHARE))
    points = sample.space.embed(*(bounds[:2] + bounds[2:]) / 2)
    units = _Units(points, Footprints(), of_rows, scores, counts, expected)
    found = _fit_units(method, sample, units, np.arange(len(shares)), _NEIGHBOURS_OF_CELLS)
    table = {"cluster": found.labels, "count": counts if sample.is_weighted else counts.astype(np.int64)}
    cells = GeoDataFrame(
        {**table, "expected": expected, **found.row_columns}, geometry=shapely.box(*bounds), crs=4326
    )
    return replace(
        found,
        labels=np.append(found.labels, -1)[of_rows],
        row_columns=_spread(method, found.row_columns, of_rows),
        details={"cells": cells},
        test={**found.test, "cell_m": side_m, "area_km2": shares.sum() * side_m**2 / 1e6},
    )


def _fit_units(method: HotSpotsMethod, sample: Sample, units: _Units, shown: Ints, n_neighbors: int) -> Fit:
    """The fit, with a label and columns for each of the units that are `shown`."""
    if len(units.scores) < _FEWEST_UNITS:
        raise NothingToTestError(f"there are fewer than {_FEWEST_UNITS} values to compare")
    if not np.ptp(units.scores):
        raise NothingToTestError("the value is the same everywhere")
    near = find_neighbourhoods(method, sample.space, units.points, units.footprints, n_neighbors)
    columns, facts = _test(method, sample, units, near)
    labels = np.full(len(units.scores), -1)
    for kind in _KINDS[method.statistic]:
        if (is_member := columns["spot"] == kind).any():
            labels[is_member] = labels.max() + 1 + near.groups(is_member)
    k = int(labels.max()) + 1
    order = by_falling_weight(np.append(labels, -1)[units.of_rows], sample.weights, k)
    labels = np.append(np.argsort(order), -1)[labels]
    return Fit(
        sample.space,
        np.append(labels, -1)[shown],
        cluster_means(sample.space, units.points, np.ones(len(labels)), labels, k),
        row_columns=_spread(method, columns, shown),
        cluster_columns=_cluster_columns(units, columns, labels, k),
        test=facts,
    )


def _test(
    method: HotSpotsMethod, sample: Sample, units: _Units, near: Neighbourhoods
) -> tuple[Columns, dict[str, float | str]]:
    """Each unit's columns, and the facts of the test. Moran's I leaves a unit out of its own sum."""
    n, is_moran = len(units.scores), method.statistic == "moran"
    z = (units.scores - units.scores.mean()) / np.ptp(units.scores)
    z /= z.std()
    n_around = near.sums(np.ones(n)).astype(np.int64) - 1
    if not len(tested := np.flatnonzero((n_around > 0) & (n_around < n - 1))):
        raise NothingToTestError(f"by {option(near.rule)}, no row has some others as neighbours but not all")
    if n_alone := int((n_around == 0).sum()):
        notice(f"Not tested, for having no neighbour: {n_alone:,}. To test all, set {option('n_neighbors')}.")

    def around(values: Floats) -> Floats:
        return (near.sums(values) - is_moran * values)[tested]

    own, sums, sizes, n_drawn_from = z[tested], around(z), n_around[tested] + 1 - is_moran, n - is_moran
    # These are the moments of a sum that is drawn without replacement.
    mean = -is_moran * own / n_drawn_from
    variance = ((n - is_moran * own**2) / n_drawn_from - mean**2).clip(1e-12)
    excess = (sums - sizes * mean) / np.sqrt(variance * sizes * (n_drawn_from - sizes) / (n_drawn_from - 1))
    floors = 1.0 * (is_moran & (own == 0))
    if method.population is not None and units.expected is not None:
        floors += _binomial_p_values(
            around(units.observed), around(units.expected), units.observed.sum(), excess
        )
    level = Significance(method.alpha, method.is_corrected)
    local = LocalSums(sums, sizes, tested if is_moran else None, floors.clip(max=1))
    p_values, n_shuffles = permutation_p_values(z, local, level, make_rng(method.random_state), sample.tick)

    columns, is_significant = _blank_columns(method, n), level.passed_by(p_values)
    kinds = np.array(_KINDS[method.statistic], dtype=object)[2 * (is_moran & (own < 0)) + (excess < 0)]
    columns["z_score"][tested] = excess * np.sign(own) if is_moran else excess
    columns["p_value"][tested], columns["spot"][tested[is_significant]] = p_values, kinds[is_significant]
    if is_moran:
        columns["moran_i"][tested] = own * sums / sizes
    return columns, {
        "tested": len(tested),
        "neighbours_by": near.rule,
        "neighbours": int(np.median(n_around[tested])),
        "permutations": n_shuffles,
        "within_alpha": int((p_values <= method.alpha).sum()),
        "significant": int(is_significant.sum()),
    }


def _binomial_p_values(counts: Floats, expected: Floats, total: float, signs: Floats) -> Floats:
    """Twice the chance of so many cases, or of so few for a negative sign, if all people ran one risk.

    Residuals of small and large populations differ in shape, so shuffling them alone gives false alarms.
    """
    counts = np.where(signs < 0, total - counts, counts).clip(1e-9, total)
    shares = np.where(signs < 0, total - expected, expected).clip(0, total) / total
    return 2 * betainc(counts, total - counts + 1, shares)


def _blank_columns(method: HotSpotsMethod, n: int) -> dict[str, np.ndarray]:
    columns = {"z_score": np.full(n, np.nan), "p_value": np.full(n, np.nan), "spot": np.full(n, None)}
    return columns | ({"moran_i": np.full(n, np.nan)} if method.statistic == "moran" else {})


def _spread(method: HotSpotsMethod, columns: Columns, units: Ints) -> Columns:
    """The values of the listed units, and blanks for -1."""
    return {name: np.append(columns[name], blank)[units] for name, blank in _blank_columns(method, 1).items()}


def _cluster_columns(units: _Units, columns: Columns, labels: Ints, k: int) -> Columns:
    """Each cluster's kind, its strongest z-score, and its mean or its count against the expected one."""
    members = np.flatnonzero(labels >= 0)
    members = members[np.argsort(-np.abs(columns["z_score"][members]))]
    peaks = members[np.unique(labels[members], return_index=True)[1]]
    found = {"spot": columns["spot"][peaks], "peak_z": columns["z_score"][peaks]}

    def totals(values: Floats) -> Floats:
        return sums_by(labels + 1, values, k + 1)[1:]

    if units.expected is None:
        return found | {"mean_value": totals(units.observed) / totals(np.ones(len(labels)))}
    observed, expected = totals(units.observed), totals(units.expected)
    return found | {"observed": observed, "expected": expected, "ratio": observed / expected}
