"""The space of place × attributes, in which rows are close if they are both near and alike."""

from numbers import Real
from typing import Any, Self

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.attributes.scores import variance
from geocluster.geometry.groups import Groups
from geocluster.geometry.measures import group_centers
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.two_nearest import two_nearest
from geocluster.geometry.numbers import read_numbers
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Proposal, SmoothSpace
from geocluster.geometry.weights import rescaled
from geocluster.kernels.decorators import kernel
from geocluster.threads import CHUNK_ROWS, chunks, map_threads

# With a share of 0, place or attributes keep this scale, so that centres still have a mean of each.
_LEAST_SCALE = 2.0**-40
_SUMMARY_CELLS = 4096
_TABLE_ERROR = 3e-5  # A table of distances can't rank two that differ by less than this share.


class ProductSpace(SmoothSpace):
    """Squared distance is (place_scale · d)² + (score_scale · |Δz|)², where d is measured in `place`.

    A point has the place's axes and the z-scores, each scaled, and then the place's other rows.
    """

    def __init__(self, place: SmoothSpace, n_scores: int, place_scale: float, score_scale: float) -> None:
        self.place, self.n_scores = place, n_scores
        self.place_scale, self.score_scale = place_scale, score_scale
        self.n_axes = place.n_axes + n_scores
        self.inverse_semi_axes = np.append(place.inverse_semi_axes / place_scale, np.zeros(n_scores))
        self._score_rows, self._flat = slice(place.n_axes, self.n_axes), Plane(n_scores)

    @classmethod
    def fit(cls, place: SmoothSpace, places: Floats, scores: Floats, weights: Floats, share: float) -> Self:
        """The space in which attributes make up `share` of the sum of squares of all rows about their mean.

        That sum equals the places' own, so distances are comparable with those in `place`.
        """
        if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise InputError(
                f"{option('attribute_share')} must be from 0 (only place) to 1 (only attributes); "
                f"got {share!r}."
            )
        rows = np.flatnonzero(weights)
        scores, weights = scores.take(rows, axis=1), rescaled(weights[rows])
        place_variance = _place_variance(place, places.take(rows, axis=1), weights)
        score_variance = variance(scores, weights)
        if not np.ptp(scores, axis=1).any():
            score_variance, share = 1.0, 0
        if not place_variance:
            place_variance, share = score_variance, 1
        place_scale, score_scale = np.maximum(np.sqrt([1 - float(share), float(share)]), _LEAST_SCALE)
        score_scale *= np.sqrt(place_variance / score_variance)
        return cls(place, len(scores), float(place_scale), float(score_scale))

    def join(self, places: Floats, scores: Floats) -> Floats:
        """Make points from points of `place` and their z-scores."""
        return self._join(places, scores * self.score_scale)

    def split(self, points: Floats) -> tuple[Floats, Floats]:
        """Undo `join`."""
        return self._places(points), points[self._score_rows] / self.score_scale

    def embed(self, *columns: Floats) -> Floats:
        """Make points from the place's coordinates, followed by the z-scores."""
        return self.join(self.place.embed(*columns[: -self.n_scores]), np.array(columns[-self.n_scores :]))

    def coordinates(self, points: Floats) -> Floats:
        places, scores = self.split(points)
        return np.hstack([self.place.coordinates(places), scores.T])

    def read(self, rows: Any, order: str | None = None, *, learn: bool = False) -> Floats:
        numbers, width = read_numbers(rows), 2 if self.place.geographic else self.place.n_axes
        if numbers.shape[1] != width + self.n_scores:
            raise InputError(
                f"These rows have {numbers.shape[1]} columns, but a place and its attributes "
                f"need {width + self.n_scores}."
            )
        return self.join(self.place.read(numbers[:, :width], order or "lonlat"), numbers[:, width:].T)

    def rows(self, points: Floats, order: str | None = None) -> Floats:
        places, scores = self.split(points)
        return np.hstack([self.place.rows(places, order), scores.T])

    def from_axes(self, axes: Floats) -> Floats:
        places = self.place.from_axes(axes[: self.place.n_axes] / self.place_scale)
        return self._join(places, axes[self._score_rows])

    def approximate(self) -> SmoothSpace:
        return _ApproximateProduct(
            self.place.approximate(), self.n_scores, self.place_scale, self.score_scale
        )

    def distances(self, first: Floats, second: Floats) -> Floats:
        apart = self.place.distances(self._places(first), self._places(second))
        unlike = self._flat.distances(first[self._score_rows], second[self._score_rows])
        return np.hypot(self.place_scale * apart, unlike)

    def table(self, first: Floats, second: Floats) -> Floats:
        table = self._flat.table(first[self._score_rows], second[self._score_rows]) ** 2
        table += (self.place_scale * self.place.table(self._places(first), self._places(second))) ** 2
        return np.sqrt(table, out=table)

    def chord_bracket(self, length: Floats | float) -> tuple[Floats, Floats]:
        # A chord bounds the distance only from below, since its share on the curved surface isn't known.
        possible = super().chord_bracket(length)[1]
        return np.zeros_like(possible), possible

    def negligible_shift(self, proposal: Proposal) -> Floats:
        # Place and attributes have rounding errors of different sizes, so `recenter_batch` allows for each.
        return 1e-11 * proposal.radius

    def offsets(self, points: Floats, rows: Ints, centers: Floats, owners: Ints) -> Floats:
        each = np.arange(len(rows), dtype=np.int32)
        along = self.place.offsets(self._places(points, rows), each, self._places(centers), owners)
        offsets = np.empty((len(along) + self.n_scores, len(rows)))
        np.multiply(along, self.place_scale, out=offsets[: len(along)])
        scores, own_scores = (np.ascontiguousarray(some[self._score_rows]) for some in (points, centers))
        _subtract(scores, rows, own_scores, owners, offsets[len(along) :])
        return offsets

    def move(self, centers: Floats, steps: Floats) -> Floats:
        places = self.place.move(self._places(centers), steps[: -self.n_scores] / self.place_scale)
        return self._join(places, centers[self._score_rows] + steps[-self.n_scores :])

    def nearest(self, points: Floats, centers: Floats) -> Ints:
        labels, n_curved = np.empty(points.shape[1], dtype=np.int32), self.place.n_axes

        def label(chunk: slice) -> None:
            some = points[:, chunk]
            (found, _), (_, runner_up) = two_nearest(some, centers, self.inverse_semi_axes)
            # The winner is certain if its place is near enough to beat the runner-up's lower bound.
            squares = (some[: self.n_axes] - centers[: self.n_axes].take(found, axis=1)) ** 2
            room = np.clip(runner_up * (1 - 1e-14) - squares[n_curved:].sum(axis=0), 0, 1e300)
            sure = self.place_scale * self.place.chord_bracket(np.sqrt(room) / self.place_scale)[0]
            close_calls = np.flatnonzero(np.sqrt(squares[:n_curved].sum(axis=0)) >= sure)
            for part in chunks(len(close_calls), 1 + 8 * CHUNK_ROWS // centers.shape[1]):
                found[close_calls[part]] = self._settle(some.take(close_calls[part], axis=1), centers)
            labels[chunk] = found

        map_threads(label, chunks(len(labels), CHUNK_ROWS // 4))
        return labels

    def recenter_batch(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        if power != 2:
            return super().recenter_batch(points, weights, groups, centers, power, thorough)
        # A sum of squares is the sum of its two parts', so each part has its own mean.
        members = Groups(np.arange(len(groups.rows), dtype=np.int32), groups.bounds)
        places, own_weights = self._places(points, groups.rows), weights.take(groups.rows)
        near = self.place.recenter_batch(places, own_weights, members, self._places(centers), 2, thorough)
        scores = self._score_rows
        alike = self._flat.recenter_batch(points[scores], weights, groups, centers[scores], 2, thorough)
        radius = np.hypot(self.place_scale * near.radius, alike.radius)
        # Each part's shift is measured against its own radius, so that even one with no share converges.
        shift = radius * np.maximum(_relative_shift(self.place, near), _relative_shift(self._flat, alike))
        objective = self.place_scale**2 * near.objective + alike.objective
        return Proposal(self._join(near.centers, alike.centers), shift, objective, radius, near.ambiguous)

    def _settle(self, points: Floats, centers: Floats) -> Ints:
        """Find the nearest centres by a table, and by the defining distance where that is too close."""
        table = self.table(points, centers)
        is_rival = table <= (1 + _TABLE_ERROR) * table.min(axis=1, keepdims=True)
        point, rival = np.nonzero(is_rival & (is_rival.sum(axis=1, keepdims=True) > 1))
        table[~is_rival] = np.inf
        table[point, rival] = self.pair_lengths(points, point, centers, rival)
        return table.argmin(axis=1)

    def _places(self, points: Floats, rows: Ints | None = None) -> Floats:
        parts = points[: self.place.n_axes], points[self.n_axes :]
        places = np.vstack(parts if rows is None else [part.take(rows, axis=1) for part in parts])
        places[: self.place.n_axes] /= self.place_scale
        return np.ascontiguousarray(places)

    def _join(self, places: Floats, scaled_scores: Floats) -> Floats:
        axes, others = np.split(places, [self.place.n_axes])
        return np.ascontiguousarray(np.vstack([self.place_scale * axes, scaled_scores, others]))


class _ApproximateProduct(ProductSpace):
    """A product that settles no close call, and takes plain steps in the tangent plane."""

    def nearest(self, points: Floats, centers: Floats) -> Ints:
        return two_nearest(points, centers, self.inverse_semi_axes)[0][0]

    negligible_shift = SmoothSpace.negligible_shift
    recenter_batch = SmoothSpace.recenter_batch


@kernel
def _subtract(points: Floats, rows: Ints, centers: Floats, owners: Ints, offsets: Floats) -> None:
    for axis in range(len(offsets)):
        for i in range(len(rows)):
            offsets[axis, i] = points[axis, np.uint32(rows[i])] - centers[axis, np.uint32(owners[i])]


def _relative_shift(space: SmoothSpace, proposal: Proposal) -> Floats:
    moving = (proposal.shift > space.negligible_shift(proposal)) & (proposal.radius > 0)
    return np.divide(proposal.shift, proposal.radius, out=np.zeros(len(moving)), where=moving)


def _place_variance(space: SmoothSpace, points: Floats, weights: Floats) -> float:
    """The mean squared distance from the mean of `points`, which are reordered."""
    cells = Cells(points, weights.copy(), space.n_axes)
    if not cells.scatter.any():
        return 0.0
    summary, summary_weights = points, weights
    if len(weights) > _SUMMARY_CELLS:
        # The sum of squares has no slope at the mean, so a summary's slightly wrong mean hardly changes it.
        cells.grow(_SUMMARY_CELLS, power=2)
        summary, summary_weights = space.from_axes(cells.means), cells.weights
    mean = group_centers(space, summary, summary_weights, Groups.whole(len(summary_weights)), 2)
    lengths = space.lengths(points, mean, np.zeros(len(weights), dtype=np.int32))
    return float(np.average(lengths**2, weights=cells.point_weights))
