"""Estimate the attributes that a row lacks from the nearest places that have them."""

from dataclasses import dataclass

import numpy as np

from geocluster.arrays import Floats
from geocluster.geometry.attributes.scores import Scaler, mean_scores
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import nearest_places
from geocluster.geometry.space import Space

_N_NEAREST = 6  # About this many areas of a map touch each one.


@dataclass(frozen=True, eq=False)
class Donors:
    """The fitted rows, whose `scores` are NaN where they have gaps themselves."""

    scaler: Scaler
    space: Space
    points: Floats
    scores: Floats
    weights: Floats

    def fill(self, points: Floats, scores: Floats) -> Floats:
        """The `scores` of the rows at `points`, with each gap given the mean score of the nearest places."""
        scores = scores.copy()
        for own, known in zip(self.scaler.split(scores), self.scaler.split(self.scores), strict=True):
            if (gaps := np.isnan(own).any(axis=0)).any():
                weights = np.where(np.isnan(known[0]), 0, self.weights)
                places = Places.gather(self.space, self.points, weights)
                asking = points.compress(gaps, axis=1)
                nearest = nearest_places(places, asking, min(_N_NEAREST, len(places)))[0]
                means = mean_scores(known, weights, places.of_rows, len(places))
                own[:, gaps] = sum(means[:, each] for each in nearest.T) / nearest.shape[1]
        return scores
