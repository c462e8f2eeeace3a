"""How far the clusters of a method that leaves noise reach. A new row beyond that is noise too."""

from contextlib import suppress

import numpy as np

from geocluster.algorithms.density.stops import steps_per_unit
from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.features import Features
from geocluster.errors import InputError
from geocluster.geometry.neighbours.balls import Balls
from geocluster.geometry.units import read_duration, read_length
from geocluster.inputs.layer_rows import LayerRows
from geocluster.results.outcome import Outcome, lengths_to
from geocluster.results.spot_shapes import has_cells, has_circles
from geocluster.results.stops import stop_durations

_ROUNDING = 1e-9


def stated_reach(outcome: Outcome, keyword: str, clusters: Ints | slice = slice(None)) -> float | None:
    """DBSCAN's "eps", or the "radius" of coverage or stops, if it limits straight distance and no other cost.

    Of an `eps` that was chosen for each group, it is the longest that is known for the `clusters`.
    """
    options = outcome.method.options()
    if keyword == "radius" and options.get("goal") != "coverage" and not outcome.method.finds_stops:
        return None
    is_own_cost = outcome.keeps_costs or callable(outcome.method.metric)
    if options.get(keyword) is None or (outcome.costs.unit != "m" if outcome.costs else is_own_cost):
        return None
    if keyword == "eps" and outcome.method.chooses_eps:
        return float(np.nan_to_num(chosen_eps(outcome)[clusters]).max(initial=0)) or None
    with suppress(ValueError):  # A plain number was checked at the fit, by the rules of its own release.
        return float(options[keyword])
    return read_length(options[keyword], keyword, in_metres=True)


def chosen_eps(outcome: Outcome) -> Floats:
    """The length that `eps="auto"` chose for each cluster, or NaN for one that was edited."""
    columns = outcome.cluster_columns
    return np.array(columns.get("eps_m", columns.get("eps", [None] * outcome.n_clusters)), dtype=float)


def beyond_reach(rows: LayerRows, labels: Ints, fitted: LayerRows, outcome: Outcome) -> Bools:
    """Which `rows` are farther from their centres than the radius, and than any of the `fitted` members."""
    method, has_noise = outcome.method, (outcome.labels[outcome.fitted(fitted.located)] < 0).any()
    is_unknown_density = not hasattr(method, "module") and has_noise
    leaves_noise = method.leaves_noise or method.goal == "coverage" or is_unknown_density
    if (
        not leaves_noise
        or stated_reach(outcome, "eps") is not None
        or has_cells(outcome)
        or has_circles(outcome)
    ):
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
    found = np.full(len(members), -1)
    if not len(known := known[outcome.labels[known] >= 0]):
        return found
    space, labels = outcome.straight_space(fitted), outcome.labels[known]
    eps = stated_reach(outcome, "eps", labels) or eps
    times, old_times, window = _on_one_clock(rows, members, fitted, known, outcome)
    if outcome.method.between == "edges" and (old := fitted.take(known).outlines) is not None:
        from geocluster.geometry.neighbours.between_shapes import shapes_within  # It loads much of SciPy.

        new = (
            rows.layer.features.take(members)
            if rows.layer.features
            else Features(old.crs, xy=tuple(rows.compared(members).T))
        )
        table = shapes_within(space, [old, new], eps)[: len(known), len(known) :].tocoo()
        pairs = np.argsort(-table.data, kind="stable")
        pairs = pairs[np.abs(times[table.col[pairs]] - old_times[table.row[pairs]]) <= window]
        found[table.col[pairs]] = labels[table.row[pairs]]  # The nearest is written last.
        return found
    points, queries = (space.embed(*each.T) for each in (fitted.compared(known), rows.compared(members)))
    if rows.times is None or fitted.times is None:
        from geocluster.geometry.neighbours.places import Places  # These load much of SciPy.
        from geocluster.geometry.neighbours.queries import nearest_places

        places = Places.gather(space, points, np.ones(len(known)))
        nearest, lengths = nearest_places(places, queries, 1)
        return np.where(lengths[:, 0] <= eps, labels[places.first_rows[nearest[:, 0]]], -1)
    balls = Balls(space, np.hstack([points, queries]), eps, np.append(old_times, times), window)
    ranks = np.zeros(balls.of_rows.max() + 1)
    np.maximum.at(ranks, balls.of_rows[: len(known)], outcome.n_clusters - labels)
    ranks = balls.greatest(ranks, balls.of_rows[len(known) :])
    return np.where(ranks > 0, outcome.n_clusters - ranks.astype(np.intp), -1)


def label_by_period(rows: LayerRows, members: Ints, fitted: LayerRows, known: Ints, outcome: Outcome) -> Ints:
    """For each of the `members`, the nearest cluster of the `known` rows whose period holds its time, or -1.

    A stop's period is its duration, and any other cluster's reaches `eps_time` past its first and last row.
    """
    assert fitted.times is not None
    known = known[(outcome.labels[known] >= 0) & ~fitted.times.missing[known]]
    times, old_times, window = _on_one_clock(rows, members, fitted, known, outcome)
    labels, (starts, ends) = outcome.labels[known], np.outer([1, -1], np.full(outcome.n_clusters, 2**62))
    np.minimum.at(starts, labels, old_times)
    np.maximum.at(ends, labels, old_times)
    if outcome.method.finds_stops:
        ends = starts + np.round(
            np.nan_to_num(stop_durations(outcome)) * steps_per_unit(fitted.times)
        ).astype(np.int64)
    space, order = outcome.straight_space(fitted), np.argsort(times)
    axes, centers = (
        space.embed(*rows.compared(members[order]).T)[: space.n_axes],
        outcome.straight_centers(fitted),
    )
    found, least, times = np.full(len(members), -1), np.full(len(members), np.inf), times[order]
    for cluster in np.unique(labels):
        during = slice(
            times.searchsorted(starts[cluster] - window), times.searchsorted(ends[cluster] + window, "right")
        )
        squares = ((axes[:, during] - centers[: space.n_axes, [cluster]]) ** 2).sum(axis=0)
        found[order[during][squares < least[during]]] = cluster
        least[during] = np.minimum(least[during], squares)
    return found


def _on_one_clock(
    rows: LayerRows, members: Ints, fitted: LayerRows, known: Ints, outcome: Outcome
) -> tuple[Ints, Ints, int]:
    """The times of the `members` and of the `known` rows, and `eps_time`. With no times, all are 0."""
    old, new, eps_time = fitted.times, rows.times, outcome.method.eps_time
    if old is None or new is None:
        return np.zeros_like(members), np.zeros_like(known), 0
    if (old.steps_per_unit is None) != (new.steps_per_unit is None):
        raise InputError("The times of these rows and of the fit must both be dates, or both plain numbers.")
    times = new.values[members]
    if old.steps_per_unit:  # Plain numbers are counted in steps that suit their own column.
        times = np.round(new.decode(times) * old.steps_per_unit).clip(-(2**62), 2**62).astype(np.int64)
    return (
        times,
        old.values[known],
        0 if eps_time is None else read_duration(eps_time, "eps_time", old.steps_per_unit),
    )
