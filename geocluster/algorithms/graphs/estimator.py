"""What the estimators share whose clusters come from links between neighbours, not from centres."""

from contextlib import suppress
from typing import Any

import numpy as np

from geocluster.algorithms.estimator import SpatialClusterer, by_falling_weight
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.ellipsoid import Ellipsoid
from geocluster.geometry.groups import Groups
from geocluster.geometry.measures import group_centers
from geocluster.geometry.places import Places
from geocluster.geometry.units import to_metres
from geocluster.geometry.weights import read_weights


class GraphClusterer(SpatialClusterer):
    """A clusterer that labels the distinct places, and describes each cluster by its mean afterwards."""

    def _read_places(self, X: Any, sample_weight: Any) -> tuple[Places, Floats]:
        """Return the places with weight, and the points of the rows that have none."""
        points = self._read_training_points(X)
        weights = read_weights(sample_weight, points.shape[1], X)
        return Places.gather(self.space_, points, weights), points.compress(weights == 0, axis=1)

    def _read_length(self, length: Any, keyword: str) -> float:
        """Read the option `keyword`. A unit is taken only where distances are known to be metres."""
        if isinstance(self.space_, Ellipsoid):
            return to_metres(length, keyword)
        with suppress(TypeError, ValueError):
            if 0 < float(length) < np.inf:
                return float(length)
        raise InputError(
            f"With this metric, {option(keyword)} must be a positive number with no unit, on the scale of "
            f"the metric's own distances; got {length!r}."
        )

    def _set_clusters(self, places: Places, labels: Ints, weightless_labels: Ints) -> None:
        """Set `labels_` and `cluster_centers_`, from clusters numbered in any order and noise at -1."""
        k = int(labels.max()) + 1
        # Noise is shifted to 0, where it stays put as a fixed centre would.
        shifted, old_numbers = by_falling_weight(labels + 1, places.weights, k + 1, n_fixed=1)
        self.labels_ = to_rows(places, shifted, np.argsort(old_numbers)[weightless_labels + 1]) - 1
        centers = places.points[:, :0]
        if k:
            groups = Groups.of_clusters(shifted.astype(np.int32), np.bincount(shifted), np.arange(1, k + 1))
            centers = group_centers(self.space_, places.points, places.weights, groups, power=2)
        self.cluster_centers_ = self._in_order(centers)


def to_rows(places: Places, values: Any, weightless_values: Any) -> Any:
    """Spread the places' `values` over their rows, and `weightless_values` over the rows with no weight."""
    spread = values[places.of_rows]
    spread[places.of_rows < 0] = weightless_values
    return spread
