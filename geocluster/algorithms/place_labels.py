"""The result of a method that labels distinct places, and has no centres of its own."""

from typing import Any

from geocluster.algorithms.estimator import Fit
from geocluster.arrays import Ints
from geocluster.geometry.measures import cluster_means
from geocluster.geometry.neighbours.places import Places


def fit_of_places(places: Places, labels: Ints, weightless_labels: Ints, **details: Any) -> Fit:
    """Give each row its place's label, and each cluster its mean for a centre."""
    centers = cluster_means(places.space, places.points, places.weights, labels, int(labels.max()) + 1)
    return Fit(places.space, places.to_rows(labels, weightless_labels), centers, details=details)
