"""The result of a method that labels rows or distinct places, and has no centres of its own."""

from typing import Any

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Floats, Ints
from geocluster.geometry.measures import cluster_means
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.space import Space


def fit_of_places(places: Places, labels: Ints, weightless_labels: Ints, **details: Any) -> Fit:
    """Give each row its place's label, and each cluster its mean for a centre."""
    centers = _means(places.space, places.points, places.weights, labels)
    return Fit(places.space, places.to_rows(labels, weightless_labels), centers, details=details)


def fit_of_rows(sample: Sample, labels: Ints, **details: Any) -> Fit:
    """Give each cluster its mean for a centre. The rows of a table have none."""
    space = sample.space
    centers = None if space.tabulated else _means(space, sample.points, sample.weights, labels)
    return Fit(space, labels, centers, details=details)


def _means(space: Space, points: Floats, weights: Floats, labels: Ints) -> Floats:
    # A plain mean needs no numerical search. Where rows can't be averaged, the space finds a typical one.
    space = space.builtin if space.continuous else space
    return cluster_means(space, points, weights, labels, int(labels.max()) + 1)
