"""The scan's circles: around each place, the others in the order of their distance."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from geocluster.arrays import Bools, Floats, Ints
from geocluster.geometry.neighbours.lists import SAME_LENGTH
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import core_chords

_MARGIN = 1.01  # No place that is nearer than another has a chord this much longer.
_SAMPLED_PLACES = 200
_FAR = 1e100


class Nested(NamedTuple):
    """Circles that lie within one another. Each array has a row for each centre."""

    places: Ints  # The nearest comes first.
    closes: Bools  # A circle within the limits ends with this place. Places at one distance enter together.
    chords: Floats


class Circles:
    """Circles around the places, which hold up to `max_share` of those at risk, and reach `max_radius`."""

    def __init__(self, places: Places, at_risk: Floats, max_share: float, max_radius: float | None) -> None:
        self._places, self._at_risk, self._radius = places, at_risk, max_radius
        self._most_at_risk = max_share * at_risk.sum() * (1 + 1e-12)
        self._bracket = (_FAR, _FAR) if max_radius is None else places.space.chord_bracket(max_radius)
        filled = core_chords(replace(places, weights=at_risk), places.points, self._most_at_risk * (1 + 1e-9))
        self._reach = np.minimum(_MARGIN * filled, self._bracket[1])

    def mean_size(self) -> float:
        """About how many places the largest circle around a place holds."""
        some, axes = slice(None, None, 1 + len(self._reach) // _SAMPLED_PLACES), self._places.tree.axes
        return self._places.index.query_ball_point(axes[some], self._reach[some], return_length=True).mean()

    def stop_at(self, places: Ints) -> None:
        """From now on, spend no time on circles that reach past any of these places."""
        axes = self._places.tree.axes
        self._reach = np.minimum(self._reach, _MARGIN * KDTree(axes[places]).query(axes)[0])

    def around(self, centers: slice) -> Nested:
        """The circles around some places, which should lie near one another."""
        axes, reach = self._places.tree.axes, self._reach[centers] * (1 + SAME_LENGTH)
        widest = (reach + cdist(axes[centers][:1], axes[centers])[0]).max()
        near = np.array(self._places.index.query_ball_point(axes[centers.start], widest))
        chords = cdist(axes[centers], axes[near])
        order = chords.argsort(axis=1)[:, : (chords <= reach[:, np.newaxis]).sum(axis=1).max()]
        nested = Nested(near[order], np.full(order.shape, True), np.take_along_axis(chords, order, 1))
        is_within = nested.chords <= reach[:, np.newaxis]
        self._settle_close_calls(nested, centers, is_within)
        nested.closes[:] &= is_within & (self._at_risk[nested.places].cumsum(axis=1) <= self._most_at_risk)
        return nested

    def _settle_close_calls(self, nested: Nested, centers: slice, is_within: Bools) -> None:
        """Where chords can't tell the order of two places, or one from the radius, measure them."""
        (places, closes, chords), space = nested, self._places.space
        longest = chords.max(where=is_within, initial=0) or 1.0
        low, high = space.chord_bracket(space.chord_to_length(np.array([0, longest])))
        # The doubt about a chord grows at least as its cube.
        growth = 1.5 * (high[1] - min(low[1], longest)) / longest**3
        doubt = (growth * chords * chords + SAME_LENGTH) * chords + high[0]
        follows = np.zeros_like(closes)
        follows[:, 1:] = (np.diff(chords) <= doubt[:, 1:]) & is_within[:, 1:]
        is_doubtful = follows | np.roll(follows, -1) | ((chords >= self._bracket[0]) & is_within)
        at = rows, _ = np.nonzero(is_doubtful)
        lengths = self._places.lengths(self._places.points, centers.start + rows, places[at])
        run = np.cumsum(~follows[at])
        order = np.lexsort((lengths, run))
        places[at], lengths = places[at][order], lengths[order]
        is_last = (np.diff(run, append=-1) != 0) | (np.diff(lengths, append=0) > SAME_LENGTH * lengths)
        closes[at] = is_last & (lengths <= (self._radius or np.inf))
