"""Spaces that know nothing of their distance but its values: a user's function, or one of SciPy's."""

from collections.abc import Callable
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.centers.numeric_center import CenterSearch
from geocluster.geometry.groups import Groups
from geocluster.geometry.numbers import read_numbers
from geocluster.geometry.plane import Plane
from geocluster.geometry.space import Proposal, SmoothSpace, Space
from geocluster.threads import chunks

CONTINUOUS_METRICS = (
    "braycurtis",
    "canberra",
    "chebyshev",
    "cityblock",
    "correlation",
    "cosine",
    "jensenshannon",
    "mahalanobis",
    "minkowski",
    "seuclidean",
    "sqeuclidean",
)
DISCRETE_METRICS = ("dice", "hamming", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")

_NORM_ORDERS = {"cityblock": 1, "minkowski": 2, "chebyshev": np.inf}
_PAIRS_AT_ONCE = 2**17
_STALLING_GAIN = 1e-4  # A quick step that gains less than this share may be stuck at a kink.


class MetricSpace(Space):
    """Any distance, from a point to a centre. It need not be symmetric, nor zero from a place to itself.

    Points are stored, and centres move, as in the `builtin` space.
    """

    def __init__(self, builtin: SmoothSpace) -> None:
        self._builtin, self.n_axes, self.geographic = builtin, builtin.n_axes, builtin.geographic
        self._ever_thorough = True

    @property
    def builtin(self) -> SmoothSpace:
        return self._builtin

    def embed(self, *columns: Floats) -> Floats:
        return self.builtin.embed(*columns)

    def coordinates(self, points: Floats) -> Floats:
        return self.builtin.coordinates(points)

    def from_axes(self, axes: Floats) -> Floats:
        return self.builtin.from_axes(axes)

    def resolution(self, centers: Floats) -> Floats | float:
        return self.builtin.resolution(centers)

    def approximate(self) -> Self:
        """Return a copy that takes only quick steps, for work on summaries."""
        quick = copy(self)
        quick._ever_thorough = False
        return quick

    def distances(self, first: Floats, second: Floats) -> Floats:
        if 1 in (first.shape[1], second.shape[1]):
            return self.table(first, second).ravel()
        runs = chunks(first.shape[1], 32)
        return np.concatenate([self.table(first[:, run], second[:, run]).diagonal() for run in runs])

    def lengths(self, points: Floats, centers: Floats, labels: Ints) -> Floats:
        """A point off its centre gets at least a tiny length, so that it can refill an empty cluster."""
        own = centers[:, labels]
        apart = (points[: self.n_axes] != own[: self.n_axes]).any(axis=0)
        return np.maximum(self.distances(points, own), apart * np.finfo(float).tiny)

    def trial_distances(self, points: Floats, center: Floats) -> Floats:
        """Measure the distances to a candidate centre, which need not be in the data."""
        return self.distances(points, center)

    def nearest(self, points: Floats, centers: Floats) -> Ints:
        """A point on a centre always joins it. So an empty cluster can be refilled with any metric."""
        labels = np.empty(points.shape[1], dtype=np.int32)
        for chunk in chunks(len(labels), 1 + _PAIRS_AT_ONCE // centers.shape[1]):
            some = points[:, chunk]
            table = self.table(some, centers)
            point, center = np.nonzero(some[0, :, None] == centers[0])
            for axis in range(1, self.n_axes):
                same = some[axis, point] == centers[axis, center]
                point, center = point[same], center[same]
            table[point, center] = -1
            labels[chunk] = table.argmin(axis=1)
        return labels

    def recenter(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        """Shifts and radii are in the builtin space's units."""
        proposal = Proposal.blank(centers)
        for group in range(len(groups)):
            rows = groups.part(slice(group, group + 1)).rows
            search = CenterSearch(
                self.builtin, self.trial_distances, points[:, rows], weights[rows], centers[:, [group]], power
            )
            if self.continuous:
                search.search_anywhere(thorough)
            else:
                search.search_data_values()
            proposal.update(slice(group, group + 1), search.proposal())
            stalling = search.least > search.present * (1 - _STALLING_GAIN)
            proposal.ambiguous[group] = stalling and self.continuous and self._ever_thorough and not thorough
        return proposal

    def _refuse_pair(self, value: Any, first: Floats, second: Floats) -> InputError:
        return InputError(
            f"The distance from {tuple(first.tolist())} to {tuple(second.tolist())} is {value!r}. "
            f"{option('metric')} must give one finite number, zero or more, for every pair."
        )


class FunctionSpace(MetricSpace):
    """The user's `function` of a row and a centre or, with `whole_arrays`, of two arrays of them."""

    costly, symmetric, thread_safe = True, False, False

    def __init__(
        self, builtin: SmoothSpace, function: Callable[..., Any], whole_arrays: bool, order: str | None = None
    ) -> None:
        super().__init__(builtin)
        self.function, self.whole_arrays, self.order = function, whole_arrays, order
        self.all_pairs_rows = 3000 if whole_arrays else 1000

    def distances(self, first: Floats, second: Floats) -> Floats:
        first, second = np.broadcast_arrays(first, second)
        lengths = np.empty(first.shape[1])
        for chunk in chunks(len(lengths)):
            lengths[chunk] = self._call(
                self.rows(first[:, chunk], self.order), self.rows(second[:, chunk], self.order)
            )
        return lengths

    def table(self, first: Floats, second: Floats) -> Floats:
        origins, targets = self.rows(first, self.order), self.rows(second, self.order)
        table = np.empty((len(origins), len(targets)))
        for chunk in chunks(len(origins), 1 + _PAIRS_AT_ONCE // len(targets)):
            some = origins[chunk]
            lengths = self._call(some.repeat(len(targets), axis=0), np.tile(targets, (len(some), 1)))
            table[chunk] = lengths.reshape(len(some), -1)
        return table

    def _call(self, origins: Floats, targets: Floats) -> Floats:
        values = (
            self.function(origins, targets) if self.whole_arrays else [*map(self.function, origins, targets)]
        )
        try:
            lengths = np.asarray(values, dtype=np.float64).reshape(len(origins))
        except (TypeError, ValueError):
            if self.whole_arrays:
                raise InputError(
                    f"A vectorized metric must return one number for each pair of rows. Given two arrays of "
                    f"shape {origins.shape}, it returned {type(values).__name__} of shape "
                    f"{getattr(values, 'shape', 'unknown')}."
                ) from None
            pair = next((i for i, value in enumerate(values) if not isinstance(value, float | int)), 0)
            raise self._refuse_pair(values[pair], origins[pair], targets[pair]) from None
        if not all_distances(lengths):
            pair = first_fault(lengths)[0]
            raise self._refuse_pair(float(lengths[pair]), origins[pair], targets[pair])
        return lengths


class ScipySpace(MetricSpace):
    """One of the metrics of `scipy.spatial.distance`, by name."""

    def __init__(self, name: str, n_axes: int) -> None:
        super().__init__(Plane(n_axes))
        self.name, self.continuous = name, name in CONTINUOUS_METRICS
        self._scales: dict[str, Floats] | None = None

    def read(self, rows: Any, order: str | None = None, *, learn: bool = False) -> Floats:
        points = super().read(rows)
        if self._scales is None:
            self._calibrate(read_numbers(rows))
        return points

    def pair_lengths(self, first: Floats, first_rows: Ints, second: Floats, second_rows: Ints) -> Floats:
        if self.name in _NORM_ORDERS:
            gaps = first.take(first_rows, axis=1) - second.take(second_rows, axis=1)
            return np.linalg.norm(gaps, _NORM_ORDERS[self.name], axis=0)
        # SciPy is quick only from one point to many, and the pairs come in such runs.
        lengths, starts = np.empty(len(first_rows)), np.flatnonzero(np.diff(first_rows, prepend=-1))
        for start, stop in pairwise([*starts, len(lengths)]):
            origin, targets = first[:, [first_rows[start]]], second.take(second_rows[start:stop], axis=1)
            lengths[start:stop] = self.distances(origin, targets)
        return lengths

    def chord_bracket(self, length: Floats | float) -> tuple[Floats, Floats]:
        if self.name not in _NORM_ORDERS:
            return super().chord_bracket(length)
        # At a given length, chords are extreme along an axis and along a diagonal.
        diagonal = self.n_axes ** (0.5 - 1 / _NORM_ORDERS[self.name])
        sure, possible = self.builtin.chord_bracket(length)
        return sure * min(diagonal, 1), possible * max(diagonal, 1)

    def _calibrate(self, rows: Floats) -> None:
        """Take the variances from the first rows seen. SciPy would take new ones at every call."""
        self._scales = {}
        if self.name not in ("seuclidean", "mahalanobis"):
            return
        if not np.ptp(rows, axis=0).all():
            raise InputError(f"The {self.name} distance divides by each column's variance, and one is zero.")
        if self.name == "seuclidean":
            self._scales = {"V": rows.var(axis=0, ddof=1)}
        elif np.linalg.matrix_rank(np.atleast_2d(np.corrcoef(rows.T))) < self.n_axes:
            raise InputError("The mahalanobis distance needs columns that don't follow from one another.")
        else:
            self._scales = {"VI": np.linalg.inv(np.atleast_2d(np.cov(rows.T)))}

    def table(self, first: Floats, second: Floats) -> Floats:
        table = self._unchecked_table(first, second)
        if not all_distances(table):
            row, column = first_fault(table)
            raise self._refuse_pair(float(table[row, column]), first[:, row], second[:, column])
        return table

    def trial_distances(self, points: Floats, center: Floats) -> Floats:
        """A search may stray to where the metric is undefined, through no fault of the data."""
        lengths = self._unchecked_table(points, center)[:, 0]
        return np.where(lengths >= 0, lengths, np.inf)

    def _unchecked_table(self, first: Floats, second: Floats) -> Floats:
        from scipy.spatial.distance import cdist  # It is slow to load, and most fits don't need it.

        rows = [np.ascontiguousarray(points.T) for points in (first, second)]
        if not self.continuous and self.name != "hamming":
            rows = [values != 0 for values in rows]
        return cdist(*rows, self.name, **(self._scales or {}))


def all_distances(values: Floats) -> bool:
    """Whether every value is finite and not negative."""
    return bool(values.min() >= 0 and values.max() < np.inf)


def first_fault(values: Floats) -> tuple[int, ...]:
    """The index of the first value that is no distance."""
    return tuple(map(int, np.unravel_index(np.argmin((values >= 0) & (values < np.inf)), values.shape)))
