"""Stops along a track, which are the stay points of Li and others (2008), and the places that they share."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from geocluster.algorithms.estimator import Fit, by_falling_weight, member_weights
from geocluster.algorithms.place_labels import fit_of_rows
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import option
from geocluster.geometry.neighbours.balls import Balls
from geocluster.geometry.space import Space
from geocluster.geometry.units import read_duration, read_length
from geocluster.kernels.chords import square_to_point
from geocluster.kernels.decorators import kernel
from geocluster.methods.base import Method
from geocluster.methods.density import StopsMethod
from geocluster.notices import notice

if TYPE_CHECKING:
    from geocluster.columns.times.rows import Times

_NEVER = np.iinfo(np.int64).max


def fit(method: StopsMethod, sample: Sample) -> Fit:
    """Cut the track into runs of fixes, and keep those that last long enough."""
    space, times = sample.space, sample.rows.times
    assert times is not None
    radius = read_length(method.radius, "radius", space.in_metres)
    least = read_duration(method.min_duration, "min_duration", times.steps_per_unit)
    order, runs = np.argsort(times.values, kind="stable"), np.empty(len(times.values), dtype=np.intp)
    clock = times.values[order]
    is_first = _find_runs(space, sample.points.take(order, axis=1), radius, is_silent(method, times, clock))
    if (is_first[1:] & (np.diff(clock) == 0)).any():
        notice(
            "Some fixes with the same time lie apart, and are taken in the input's order. If there are "
            f"several tracks, set {option('by')}. If the clock has a column of its own, add it to "
            f"{option('time')}."
        )
    runs[order] = is_first.cumsum() - 1
    starts, ends = _periods(method, times, runs, int(is_first.sum()))
    is_stop = ends - starts >= least
    if not is_stop.any():
        notice(f"{sample.whose}No stop: no stay within {option('radius')} lasts {option('min_duration')}.")
    starts, ends, labels = starts[is_stop], ends[is_stop], np.where(is_stop, is_stop.cumsum() - 1, -1)[runs]
    found = fit_of_rows(replace(sample, weights=member_weights(sample.weights, labels)), labels)
    durations = (ends - starts) / steps_per_unit(times)
    details = {"start": times.decode(starts), "end": times.decode(ends)}
    details["place"] = share_places(method, space, found.centers, durations)
    return replace(found, cluster_columns={"duration": durations}, details=details)


def is_silent(method: Method, times: "Times", clock: Ints) -> Bools:
    """Whether each of some rising times is the last, or is followed by a silence of over `max_gap`."""
    given = method.options()["max_gap"]
    longest = _NEVER if given is None else read_duration(given, "max_gap", times.steps_per_unit)
    return np.append(np.diff(clock) > longest, True)


def mend_durations(method: Method, times: "Times", labels: Ints, known: Floats) -> Floats:
    """The durations of stops that may have been edited, where those `known` are missing or impossible.

    One that is known is kept where it can be, since the fix that ended it may have been dropped as noise.
    """
    starts, ends = _periods(method, times, labels, len(known))
    lasts, clock = (
        np.full(len(known) + 1, -_NEVER),
        np.append(np.sort(times.values[~times.missing]), _NEVER // 2),
    )
    np.maximum.at(lasts, labels[~times.missing], times.values[~times.missing])
    following = clock[clock.searchsorted(lasts[:-1], "right")]
    least, usual, most = ((each - starts) / steps_per_unit(times) for each in (lasts[:-1], ends, following))
    return np.where(starts <= ends, np.where(np.isnan(known), usual, known.clip(least, most)), np.nan)


def share_places(method: Method, space: Space, centers: Floats | None, durations: Floats) -> Ints:
    """Each stop's place, which those within the radius share. Places are numbered by falling total time."""
    if centers is None or not len(durations):
        return np.empty(0, dtype=np.intp)
    balls = Balls(space, centers, read_length(method.radius, "radius", space.in_metres))
    shared = balls.components(np.ones(balls.of_rows.max() + 1, dtype=bool))[balls.of_rows]
    _, first_stops, places = np.unique(shared, return_index=True, return_inverse=True)
    places = first_stops.argsort().argsort()[places]
    return by_falling_weight(places, np.nan_to_num(durations), len(first_stops)).argsort()[places]


def steps_per_unit(times: "Times") -> float:
    """How many steps of the times make a unit of duration: a second, or the unit of plain numbers."""
    return times.steps_per_unit or 1e6


def _periods(method: Method, times: "Times", labels: Ints, k: int) -> tuple[Ints, Ints]:
    """When each run starts, and when the fix after it comes. Before a silence, it ends at its last fix."""
    order = np.argsort(times.values, kind="stable")
    order = order[~times.missing[order]]
    clock, starts, ends = times.values[order], np.full(k + 1, _NEVER), np.full(k + 1, -_NEVER)
    np.minimum.at(starts, labels[order], clock)
    np.maximum.at(ends, labels[order], np.where(is_silent(method, times, clock), clock, np.roll(clock, -1)))
    return starts[:k], ends[:k]


def _find_runs(space: Space, points: Floats, radius: float, is_last: Bools) -> Bools:
    """Which of the fixes start a run. One does after each that `is_last`, and where it leaves the radius."""
    sure, possible = (min(float(chord), 1e150) ** 2 for chord in space.chord_bracket(radius))
    axes, is_first = points[: space.n_axes].T.copy(), np.roll(is_last, 1)
    first, fix = _follow(axes, sure, possible, 0, 0, is_first)
    while fix < len(axes):
        is_first[fix] = space.distances(points[:, [fix]], points[:, [first]])[0] > radius
        first, fix = _follow(axes, sure, possible, fix if is_first[fix] else first, fix + 1, is_first)
    return is_first


@kernel
def _follow(
    axes: Floats, sure: float, possible: float, first: int, start: int, is_first: Bools
) -> tuple[int, int]:
    """Mark the fixes that start runs, up to one that no chord decides. Return its run's first, and it."""
    for fix in range(start, len(axes)):
        square = square_to_point(axes, first, axes, fix)
        if is_first[fix] or square > possible:
            first, is_first[fix] = fix, True
        elif square > sure:
            return first, fix
    return first, len(axes)
