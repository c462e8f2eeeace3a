"""How far the clusters of a method that leaves noise reach. A new row beyond that is noise too."""

from contextlib import suppress

import numpy as np

from geocluster.arrays import Bools, Ints
from geocluster.errors import InputError
from geocluster.geometry.units import read_duration, read_length
from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.outcome import Outcome, lengths_to

_ROUNDING = 1e-9


def stated_reach(outcome: Outcome, keyword: str) -> float | None:
    """DBSCAN's "eps" or coverage's "radius", if it limits the straight distance and not some other cost."""
    options = outcome.method.options()
    if keyword == "radius" and options.get("goal") != "coverage":
        return None
    is_own_cost = outcome.keeps_costs or callable(outcome.method.metric)
    if options.get(keyword) is None or (outcome.costs.unit != "m" if outcome.costs else is_own_cost):
        return None
    with suppress(ValueError):  # A plain number was checked at the fit, by the rules of its own release.
        return float(options[keyword])
    return read_length(options[keyword], keyword, in_metres=True)


def beyond_reach(rows: LayerRows, labels: Ints, fitted: LayerRows, outcome: Outcome) -> Bools:
    """Which `rows` are farther from their centres than the radius, and than any of the `fitted` members."""
    method, has_noise = outcome.method, (outcome.labels[outcome.fitted(fitted.located)] < 0).any()
    is_unknown_density = not hasattr(method, "module") and has_noise
    leaves_noise = method.finds_density or method.goal == "coverage" or is_unknown_density
    if not leaves_noise or stated_reach(outcome, "eps") is not None:
        return np.zeros(len(rows), dtype=bool)
    space, centers = outcome.straight_space(fitted), outcome.straight_centers(fitted)
    reach = np.full(outcome.n_clusters + 1, stated_reach(outcome, "radius") or 0.0)
    np.fmax.at(reach, outcome.labels, lengths_to(space, fitted.compared(), centers, outcome.labels))
    return lengths_to(space, rows.compared(), centers, labels) > reach[labels.clip(-1)] * (1 + _ROUNDING)


def label_within_eps(
    rows: LayerRows, members: Ints, fitted: LayerRows, known: Ints, outcome: Outcome, eps: float
) -> Ints:
    """For each of the `members`, the cluster of a `known` row within `eps` and `eps_time`, or else -1.

    That row is the nearest or, among rows with times, one of the heaviest cluster in reach.
    """
    from geocluster.geometry.neighbours.balls import Balls  # These load much of SciPy.
    from geocluster.geometry.neighbours.places import Places
    from geocluster.geometry.neighbours.queries import nearest_places

    if not len(known := known[outcome.labels[known] >= 0]):
        return np.full(len(members), -1)
    space, labels, ones = outcome.straight_space(fitted), outcome.labels[known], np.ones(len(known))
    points, queries = (space.embed(*each.T) for each in (fitted.compared(known), rows.compared(members)))
    old, new, eps_time = fitted.times, rows.times, outcome.method.eps_time
    if old is None or new is None or eps_time is None:
        places = Places.gather(space, points, ones)
        found, lengths = nearest_places(places, queries, 1)
        return np.where(lengths[:, 0] <= eps, labels[places.first_rows[found[:, 0]]], -1)
    if (old.steps_per_unit is None) != (new.steps_per_unit is None):
        raise InputError("The times of these rows and of the fit must both be dates, or both plain numbers.")
    window, times = read_duration(eps_time, "eps_time", old.steps_per_unit), new.values[members]
    if old.steps_per_unit:  # Plain numbers are counted in steps that suit their own column.
        times = np.round(new.decode(times) * old.steps_per_unit).clip(-(2**62), 2**62).astype(np.int64)
    places = Places.gather(space, points, ones, old.values[known], eps / max(window, 1))
    balls = Balls(space, places.points, places.tree, eps, old.values[known][places.first_rows], window)
    ranks = balls.greatest(queries, (outcome.n_clusters - labels[places.first_rows]).astype(float), times)
    return np.where(ranks > 0, outcome.n_clusters - ranks.astype(np.intp), -1)
