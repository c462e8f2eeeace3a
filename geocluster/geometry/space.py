"""A space says what distance is, which centre is nearest and where a group's centre lies.

Points and centres are float arrays with one *column* each. Their first `n_axes` rows are Cartesian
coordinates for the kernels; a space may keep more rows for itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.inputs import read_lonlat
from geocluster.errors import InputError
from geocluster.geometry.centers.tangent_steps import TangentSteps, tangent_steps
from geocluster.geometry.groups import Groups
from geocluster.geometry.numbers import read_numbers
from geocluster.threads import CHUNK_ROWS, Outcome, Task, chunks, map_threads, use_threads


@dataclass
class Proposal:
    """What an M-step finds. Each array has one entry, or column, per cluster."""

    centers: Floats  # The centres should go here.
    shift: Floats  # This is how far they would move, or slightly more where one step may fall short.
    objective: Floats  # This is Σ w·d^power at the present centres.
    radius: Floats  # This is the RMS distance of the members from the present centres.
    ambiguous: Bools  # This centre may be only a local minimum, which a thorough step would leave.

    @classmethod
    def blank(cls, centers: Floats) -> Self:
        """A proposal to leave `centers` where they are."""
        k = centers.shape[1]
        return cls(centers.copy(), np.zeros(k), np.zeros(k), np.zeros(k), np.zeros(k, dtype=bool))

    def update(self, clusters: Ints | slice, other: "Proposal") -> None:
        """Take over `other`, which describes just `clusters`."""
        for name, values in vars(other).items():
            getattr(self, name)[..., clusters] = values


class Space(ABC):
    """What the alternating loop needs to know about distance."""

    n_axes: int
    geographic = False  # Points are made from longitudes and latitudes.
    in_metres = False  # Distances are metres on the Earth.
    follows_chords = False  # Distance grows with the chord (the straight line), so a tree can rule pairs out.
    continuous = True  # A centre may lie between the values in the data.
    symmetric = True  # The distance from a to b is that from b to a.
    thread_safe = True  # Several threads may measure at once.
    costly = False  # Each distance is a call to Python, so it pays to measure a pair only once.
    tabulated = False  # Distances are looked up in a matrix, and a point is a row number.
    all_pairs_rows: float = 20_000  # Up to this many rows, measuring every pair takes only seconds.

    @property
    @abstractmethod
    def builtin(self) -> "SmoothSpace":
        """The space with the same points and a built-in distance. For a smooth space, that is itself."""

    @abstractmethod
    def embed(self, *columns: Floats) -> Floats:
        """Make points from one array per coordinate; for a geographic space, longitude and latitude."""

    @abstractmethod
    def coordinates(self, points: Floats) -> Floats:
        """Undo `embed`, giving one row per point."""

    @abstractmethod
    def from_axes(self, axes: Floats) -> Floats:
        """Make the points of this space that are closest to the given Cartesian positions."""

    @abstractmethod
    def distances(self, first: Floats, second: Floats) -> Floats:
        """The defining distance between matching columns. A single column is repeated."""

    @abstractmethod
    def table(self, first: Floats, second: Floats) -> Floats:
        """The distance from each of `first`, a row each, to each of `second`."""

    @abstractmethod
    def nearest(self, points: Floats, centers: Floats) -> Ints:
        """Label each point with its nearest centre, as int32."""

    @abstractmethod
    def recenter(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        """Propose, for each group and its column of `centers`, a centre with no greater Σ w·d^power."""

    def read(self, rows: Any, order: str | None = None, *, learn: bool = False) -> Floats:
        """Check the user's rows, and make points of them. With `learn`, the space may adapt to them."""
        if self.geographic:
            return self.embed(*read_lonlat(rows, order=order))
        if (numbers := read_numbers(rows)).shape[1] != self.n_axes:
            raise InputError(f"These rows have {numbers.shape[1]} columns, but the data has {self.n_axes}.")
        return self.embed(*numbers.T)

    def rows(self, points: Floats, order: str | None = None) -> Floats:
        """Undo `read`. Places are (lon, lat) unless `order` says otherwise."""
        rows = self.coordinates(points)
        return rows[:, ::-1].copy() if self.geographic and order == "latlon" else rows

    def approximate(self) -> "Space":
        """Return a quicker version of this space, with no promise of accuracy, for work on summaries."""
        return self

    def map(self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
        """Run work that measures distances, on several threads only if the space is thread-safe."""
        with use_threads(None if self.thread_safe else 1):
            return map_threads(work, tasks)

    def pair_lengths(self, first: Floats, first_rows: Ints, second: Floats, second_rows: Ints) -> Floats:
        """The defining distance between the listed columns of `first` and of `second`."""
        return self.distances(first.take(first_rows, axis=1), second.take(second_rows, axis=1))

    def chord_bracket(self, length: Floats | float) -> tuple[Floats, Floats]:
        """Return two chords: a pair within the first is within `length`, and one past the second is not."""
        length = np.asarray(length)
        if self.follows_chords:
            return length * (1 - 1e-13), length * (1 + 1e-13)
        return np.zeros_like(length), np.full_like(length, np.inf)

    def chord_to_length(self, chords: Floats) -> Floats:
        """An estimate of distance that keeps the order of the chords."""
        return chords

    def lengths(self, points: Floats, centers: Floats, labels: Ints) -> Floats:
        """Each point's distance from its own centre."""
        return self.distances(points, centers[:, labels])

    def negligible_shift(self, proposal: Proposal) -> Floats:
        """A centre whose proposed shift is no longer than this has converged."""
        return 1e-11 * proposal.radius + self.resolution(proposal.centers)

    def last_shift(self, radius: Floats) -> Floats | float:
        """A step to a cluster's mean that is shorter than this is accurate enough to be the last."""
        return 0.0

    def resolution(self, centers: Floats) -> Floats | float:
        """The shortest move of each centre that is more than rounding."""
        return 1e-15 * np.abs(centers).max(axis=0)


class SmoothSpace(Space):
    """A space with tangent planes, whose distances follow straight lines between its Cartesian axes.

    Its curvature is nowhere negative. Unrolling a cluster into its centre's tangent plane then never
    shortens a distance, so the plane's mean or median is always a step downhill.
    """

    follows_chords = True
    inverse_semi_axes: Floats  # Points satisfy |axes · inverse_semi_axes| = 1. In flat space it is zero.

    @abstractmethod
    def offsets(self, points: Floats, rows: Ints, centers: Floats, owners: Ints) -> Floats:
        """The vector from centre `owners[i]` to point `rows[i]` in its tangent plane, a column each."""

    @abstractmethod
    def move(self, centers: Floats, steps: Floats) -> Floats:
        """Follow a vector in each centre's tangent plane."""

    @property
    def builtin(self) -> "SmoothSpace":
        return self

    def approximate(self) -> "SmoothSpace":
        return self

    def table(self, first: Floats, second: Floats) -> Floats:
        from scipy.spatial.distance import cdist  # It is slow to load, and most fits don't need it.

        return cdist(np.ascontiguousarray(first.T), np.ascontiguousarray(second.T))

    def lengths(self, points: Floats, centers: Floats, labels: Ints) -> Floats:
        lengths = np.empty(len(labels))

        def measure(chunk: slice) -> None:
            rows = np.arange(chunk.start, chunk.stop, dtype=np.int32)
            offsets = self.offsets(points, rows, centers, labels[chunk].astype(np.int32))
            lengths[chunk] = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))

        map_threads(measure, chunks(len(labels)))
        return lengths

    def recenter(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        if groups.bounds[-1] <= CHUNK_ROWS:
            return self.recenter_batch(
                points, weights, groups, np.ascontiguousarray(centers), power, thorough
            )
        proposal = Proposal.blank(centers)

        def solve(batch: slice) -> None:
            some_centers = np.ascontiguousarray(centers[:, batch])
            found = self.recenter_batch(points, weights, groups.part(batch), some_centers, power, thorough)
            proposal.update(batch, found)

        cuts = np.flatnonzero(np.diff(groups.bounds[:-1] // CHUNK_ROWS)) + 1
        map_threads(solve, [slice(*ends) for ends in pairwise([0, *cuts, len(groups)])])
        return proposal

    def recenter_batch(
        self, points: Floats, weights: Floats, groups: Groups, centers: Floats, power: int, thorough: bool
    ) -> Proposal:
        """Do the work of `recenter` for as many groups as one thread takes at a time."""
        offsets = self.offsets(points, groups.rows, centers, groups.owners())
        return self.follow(tangent_steps(offsets, weights, groups, power), points, centers)

    def follow(self, steps: TangentSteps, points: Floats, centers: Floats) -> Proposal:
        """Propose the centres that `steps` lead to. One that lands on a point takes its very coordinates."""
        moved = self.move(centers, steps.vectors)
        shift = np.sqrt(np.einsum("ij,ij->j", steps.vectors, steps.vectors))
        proposal = Proposal(moved, shift, steps.objective, steps.radius, np.zeros(len(shift), dtype=bool))
        if (landed := steps.landing_row >= 0).any():
            moved[:, landed] = points[:, steps.landing_row[landed]]
            # A sum of distances has a kink at each point, so even a tiny move onto one isn't convergence.
            arriving = landed & (moved[: self.n_axes] != centers[: self.n_axes]).any(axis=0)
            shift[arriving] = np.maximum(shift, 2 * self.negligible_shift(proposal))[arriving]
        return proposal
