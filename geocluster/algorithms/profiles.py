"""The attributes' side of a fit by place and attributes together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.attributes.product import ProductSpace
from geocluster.geometry.attributes.scores import Columns, Scaler, explained_share, mean_scores
from geocluster.geometry.space import Space
from geocluster.methods.base import Method


@dataclass(frozen=True, eq=False)
class Scores:
    """The rows' z-scores, how they were made, and the space in which they count together with place."""

    scaler: Scaler
    space: ProductSpace
    values: Floats
    weights: Floats  # These are all 1 for a method whose weights count only toward its limits.

    @classmethod
    def fit(
        cls, method: Method, place: Space, points: Floats, weights: Floats, attributes: Columns, k: int
    ) -> Self:
        """Standardise the `attributes` of the rows at `points`, which are to form `k` clusters."""
        if not place.follows_chords:
            raise InputError(
                f"{option('attributes')} needs {option('metric')} to be geodesic, haversine or euclidean."
            )
        weights = weights if method.weighs_rows else np.ones(len(weights))
        values = (scaler := Scaler.fit(attributes, weights, k)).encode(attributes)
        share = method.attribute_share
        space = ProductSpace.fit(
            place.builtin, points, values, weights, method.usual_share if share is None else share
        )
        return cls(scaler, space, values, weights)

    def profile(self, labels: Ints, centers: Floats) -> "Profiles":
        """Describe the clusters around `centers`, which are points of `space`."""
        means = mean_scores(self.values, self.weights, labels, centers.shape[1])
        explained = explained_share(self.values, self.weights, labels)
        return Profiles(self.scaler, self.space, centers, means, explained, float(self.weights.sum()))


@dataclass(frozen=True, eq=False)
class Profiles:
    """The clusters' attributes. `explained` is the share of their variance that lies between clusters."""

    scaler: Scaler
    space: ProductSpace
    centers: Floats
    mean_scores: Floats  # It has a row for each of `scaler.score_names`, and a column for each cluster.
    explained: float
    total_weight: float

    @property
    def names(self) -> list[str]:
        """The attributes that count."""
        return self.scaler.names

    def means(self) -> dict[str, np.ndarray]:
        """Each number's mean in its own units, and each category's commonest value and its share."""
        return self.scaler.decode(self.mean_scores)

    def points(self, places: Floats, attributes: Columns) -> Floats:
        """Make points of `space` from more rows. Those with a missing value get NaN."""
        return self.space.join(places, self.scaler.encode(attributes))
