"""The attributes' side of a fit by place and attributes together."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.attributes.product import ProductSpace
from geocluster.geometry.attributes.scores import Columns, Number, Scaler, explained_share, mean_scores
from geocluster.geometry.space import Space
from geocluster.methods.base import Method

if TYPE_CHECKING:
    from geocluster.geometry.attributes.gaps import Donors


@dataclass(frozen=True, eq=False)
class Scores:
    """The rows' z-scores, how they were made, and the space in which they count together with place."""

    scaler: Scaler
    space: ProductSpace
    values: Floats
    weights: Floats  # These are all 1 for a method whose weights count only toward its limits.
    attributes: Columns
    donors: "Donors | None"  # These rows fill the gaps of others.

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
        values, donors = (scaler := Scaler.fit(attributes, weights, k, method.scale)).encode(attributes), None
        if method.missing == "neighbours":
            from geocluster.geometry.attributes.gaps import Donors  # It loads much of SciPy.

            donors = Donors(scaler, place.builtin, points.copy(), values, weights)
            values = donors.fill(points, values)
        share = method.attribute_share
        space = ProductSpace.fit(
            place.builtin, points, values, weights, method.usual_share if share is None else share
        )
        return cls(scaler, space, values, weights, attributes, donors)

    def profile(self, labels: Ints, centers: Floats, weights: Floats) -> "Profiles":
        """Describe the clusters around `centers`, which are points of `space`, with means by `weights`."""
        k, explained = centers.shape[1], explained_share(self.values, self.weights, labels)
        means = self.scaler.decode(scores := mean_scores(self.values, weights, labels, k))
        # The mean of a rank or of an estimate isn't that of the column, which is what a table must show.
        for each in self.scaler.attributes:
            if isinstance(each, Number) and (each.scale or self.donors):
                is_known = ~np.isnan(column := self.attributes[each.name])
                means[each.name] = mean_scores(np.nan_to_num(column)[None], weights * is_known, labels, k)[0]
        total = float(self.weights.sum())
        return Profiles(self.scaler, self.space, centers, scores, means, explained, total, self.donors)


@dataclass(frozen=True, eq=False)
class Profiles:
    """The clusters' attributes. `explained` is the share of their variance that lies between clusters."""

    scaler: Scaler
    space: ProductSpace
    centers: Floats
    mean_scores: Floats  # It has a row for each of `scaler.score_names`, and a column for each cluster.
    means: dict[str, np.ndarray]  # A number has its mean, and a category its commonest value and its share.
    explained: float
    total_weight: float
    donors: "Donors | None"

    @property
    def names(self) -> list[str]:
        """The attributes that count."""
        return self.scaler.names

    def reordered(self, order: Ints) -> "Profiles":
        """The same clusters in another `order`."""
        return replace(
            self,
            centers=self.centers.take(order, axis=1),
            mean_scores=self.mean_scores[:, order],
            means={name: values[order] for name, values in self.means.items()},
        )

    def points(self, places: Floats, attributes: Columns) -> Floats:
        """Make points of `space` from more rows. A missing value that isn't filled gets NaN."""
        scores = self.scaler.encode(attributes)
        return self.space.join(places, self.donors.fill(places, scores) if self.donors else scores)
