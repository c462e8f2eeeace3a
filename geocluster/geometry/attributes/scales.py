"""Scales that draw in a skewed attribute's long tail before it is standardised."""

from dataclasses import dataclass

import numpy as np

from geocluster.arrays import Floats
from geocluster.errors import option
from geocluster.notices import notice


@dataclass(frozen=True, eq=False)
class Ranks:
    """Each distinct value's weighted mid-rank, from 0 to 1. Other values are interpolated."""

    values: Floats
    ranks: Floats

    def apply(self, values: Floats) -> Floats:
        return np.interp(values, self.values, self.ranks)

    def undo(self, ranks: Floats) -> Floats:
        return np.interp(ranks, self.ranks, self.values)


@dataclass(frozen=True)
class Logarithm:
    """log(x + shift). A new value that has no logarithm counts as the `least` that was fitted."""

    shift: float
    least: float

    def apply(self, values: Floats) -> Floats:
        return np.log(np.where(values + self.shift <= 0, self.least, values) + self.shift)

    def undo(self, logarithms: Floats) -> Floats:
        return np.exp(logarithms) - self.shift


def fit_scale(scale: str | None, name: str, values: Floats, shares: Floats) -> Ranks | Logarithm | None:
    """The `scale` for values that vary, or None for the plain one."""
    if scale == "rank":
        distinct, positions = np.unique(values, return_inverse=True)
        tied = np.bincount(positions, shares)
        return Ranks(distinct, np.cumsum(tied) - tied / 2)
    if scale != "log":
        return None
    if (least := float(values.min())) < 0:
        notice(
            f"The attribute {name!r} has negative values, which have no logarithm, so it keeps its plain "
            f"z-scores. With {option('scale')} set to 'rank', any values will do."
        )
        return None
    # For counts this is log(1 + x), and unlike that it gives the same scores in any unit.
    return Logarithm(0.0 if least else float(values[values > 0].min()), least)
