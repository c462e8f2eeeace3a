"""The result of a method that labels distinct places, and has no centres of its own."""

from typing import Any

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Ints
from geocluster.geometry.measures import cluster_means
from geocluster.geometry.neighbours.places import Places


def fit_of_places(places: Places, labels: Ints, weightless_labels: Ints, **details: Any) -> Fit:
    """Give each row its place's label, and each cluster its mean for a centre."""
    # A plain mean needs no numerical search. Where rows can't be averaged, the space finds a typical one.
    space = places.space.builtin if places.space.continuous else places.space
    centers = cluster_means(space, places.points, places.weights, labels, int(labels.max()) + 1)
    return Fit(places.space, places.to_rows(labels, weightless_labels), centers, details=details)
