"""Flat space with any number of axes."""

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.nearest import ChordMargin, nearest_by_chord
from geocluster.geometry.space import SmoothSpace


class Plane(SmoothSpace):
    """Euclidean distance, in the units of the data."""

    def __init__(self, n_axes: int) -> None:
        self.n_axes = n_axes
        self.inverse_semi_axes = np.zeros(n_axes)

    def embed(self, *columns: Floats) -> Floats:
        return np.array(columns, dtype=np.float64)

    def coordinates(self, points: Floats) -> Floats:
        return points.T.copy()

    def from_axes(self, axes: Floats) -> Floats:
        return np.array(axes, order="C")

    def distances(self, first: Floats, second: Floats) -> Floats:
        return np.linalg.norm(first - second, axis=0)

    def nearest(self, points: Floats, centers: Floats) -> Ints:
        return nearest_by_chord(points, centers, self.n_axes, ChordMargin())

    def offsets(self, points: Floats, rows: Ints, centers: Floats, owners: Ints) -> Floats:
        offsets = points.take(rows, axis=1)
        offsets -= centers.take(owners, axis=1)
        return offsets

    def move(self, centers: Floats, steps: Floats) -> Floats:
        return centers + steps
