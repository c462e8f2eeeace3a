"""Each cluster's size, weight and spread. The totals of separate batches of rows add up."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.geometry.weights import rescaled

METRES, OWN_UNITS = "dist_m", "dist"
_SPREAD_COLUMNS = {METRES: ("mean_m", "max_m"), OWN_UNITS: ("mean_dist", "max_dist")}


@dataclass(frozen=True, eq=False)
class Totals:
    """Each array has an entry for each cluster. `spreads` has the weighted mean and the greatest distance."""

    n_rows: int
    n_left_out: int  # These rows have no location, or no cluster for another reason than being noise.
    sizes: Ints
    weights: Floats
    spreads: dict[str, tuple[Floats, Floats]]

    @classmethod
    def of(
        cls, k: int, labels: Ints, weights: Floats | None, measures: Mapping[str, Floats], n_left_out: int
    ) -> "Totals":
        """Add up some rows. Those that were left out have the label -1, as noise does."""
        slots, weights = labels + 1, np.ones(len(labels)) if weights is None else weights

        def add(values: Floats | None) -> np.ndarray:
            return np.bincount(slots, values, k + 1)[1:]

        shares, spreads = rescaled(weights), {}
        for name in _SPREAD_COLUMNS:
            if (lengths := measures.get(name)) is not None:
                longest, masses = np.zeros(k + 1), add(shares)
                with np.errstate(invalid="ignore"):  # A row that was moved by hand has no known cost.
                    np.maximum.at(longest, slots, np.where(slots, lengths, 0))
                spreads[name] = add(lengths * shares) / np.where(masses > 0, masses, 1), longest[1:]
        return cls(len(labels), n_left_out, add(None), add(weights), spreads)

    def __add__(self, other: "Totals") -> "Totals":
        weights, spreads = self.weights + other.weights, {}
        share = other.weights / np.where(weights > 0, weights, 1)
        for name, (mean, longest) in self.spreads.items():
            other_mean, other_longest = other.spreads[name]
            spreads[name] = mean + share * (other_mean - mean), np.maximum(longest, other_longest)
        n_rows, n_left_out = self.n_rows + other.n_rows, self.n_left_out + other.n_left_out
        return Totals(n_rows, n_left_out, self.sizes + other.sizes, weights, spreads)

    @property
    def n_noise(self) -> int:
        """How many rows were fitted, and are in no cluster."""
        return self.n_rows - self.n_left_out - int(self.sizes.sum())

    def columns(self) -> dict[str, np.ndarray]:
        """The totals as they stand in the table of clusters."""
        columns: dict[str, np.ndarray] = {"n": self.sizes, "weight": self.weights}
        for name, (mean, longest) in self.spreads.items():
            mean_name, max_name = _SPREAD_COLUMNS[name]
            columns[mean_name] = np.where(self.weights > 0, mean, np.nan)
            columns[max_name] = np.where(self.sizes > 0, longest, np.nan)
        return columns
