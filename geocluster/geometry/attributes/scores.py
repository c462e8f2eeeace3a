"""Turn columns of attributes into z-scores, and z-scores back into the columns' own units.

A column of floats has NaN where a value is missing. Any other column of objects is a category, with None.
Like points, scores have one array column for each row of the data.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import ROWS, InputError, option
from geocluster.geometry.attributes.scales import Logarithm, Ranks, fit_scale
from geocluster.geometry.weights import rescaled
from geocluster.memory import require_memory
from geocluster.notices import notice

Columns = Mapping[str, np.ndarray]

_MOST_CATEGORIES = 300  # This leaves room for every country.
_ID_SHARE = 0.9  # A column with this many distinct values for each row looks like ids.
_FEWEST_ID_NUMBERS = 10  # Fewer whole numbers may well be consecutive by chance.
_LARGEST_SCORE = 1e100  # Only a row that was not fitted can get so far, and its square must stay finite.


@dataclass(frozen=True)
class Number:
    """A numeric attribute. Its mean and standard deviation are in `unit`, which keeps squares in range."""

    name: str
    unit: float
    mean: float
    deviation: float  # It is 0 for a constant, which then has no score.
    scale: Ranks | Logarithm | None = None  # Values are put on this first.

    @property
    def score_names(self) -> list[str]:
        return [self.name] if self.deviation else []

    def encode(self, column: np.ndarray, scores: Floats) -> None:
        """Fill in the rows of `scores` that belong to this attribute."""
        if not _is_numeric(column):
            raise InputError(f"The attribute {self.name!r} held numbers when it was fitted, but not now.")
        with np.errstate(over="ignore"):
            values = _finite(self.name, column) / self.unit
            scores[0] = ((self.scale.apply(values) if self.scale else values) - self.mean) / self.deviation
        scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE, out=scores)

    def decode(self, scores: Floats) -> dict[str, np.ndarray]:
        values = self.mean + self.deviation * scores.sum(axis=0)
        return {self.name: (self.scale.undo(values) if self.scale else values) * self.unit}


@dataclass(frozen=True)
class Category:
    """An attribute with an indicator for each value. Their variances add up to 1, as one number's does."""

    name: str
    values: list[Any]
    shares: list[float]  # Each is one value's share of the weight.

    @property
    def score_names(self) -> list[str]:
        return [f"{self.name}={value}" for value in self.values] if len(self.values) > 1 else []

    @property
    def deviation(self) -> float:
        # The variance is the chance that two rows differ. This form is accurate if one value dominates.
        shares = np.array(self.shares)
        return float(np.sqrt(2 * shares[1:] @ np.cumsum(shares)[:-1]))

    def encode(self, column: np.ndarray, scores: Floats) -> None:
        """A value that was never fitted sets no indicator, so it is equally far from all that were."""
        codes, values = _factorise(column)
        known = {_spelling(value): code for code, value in enumerate(self.values)}
        codes = np.array([*(known.get(_spelling(value), -1) for value in values), -1])[codes]
        for code, share in enumerate(self.shares):
            scores[code] = ((codes == code) - share) / self.deviation

    def decode(self, scores: Floats) -> dict[str, np.ndarray]:
        shares = np.array(self.shares)[:, None] + (self.deviation * scores if len(scores) else 0)
        shares = np.broadcast_to(shares, (len(shares), scores.shape[1])).round(12)  # Ties must stay ties.
        values = np.array([*self.values, None], dtype=object)
        commonest = values[np.where(np.isnan(shares[0]), -1, shares.argmax(axis=0))]
        return {self.name: commonest, f"{self.name}_share": shares.max(axis=0)}


@dataclass(frozen=True)
class Scaler:
    """The means and deviations of fitted attributes, which give any rows their z-scores.

    >>> columns = {"sales": np.array([10.0, 30, np.nan]), "kind": np.array(["bar", "inn", "inn"], object)}
    >>> scaler = Scaler.fit(columns)
    >>> scaler.score_names, scaler.encode(columns)[0].tolist()
    (['sales', 'kind=bar', 'kind=inn'], [-1.0, 1.0, nan])
    """

    attributes: list[Number | Category]

    @classmethod
    def fit(
        cls, columns: Columns, weights: Floats | None = None, k: int = 1, scale: str | None = None
    ) -> Self:
        """Learn from the rows that have weight and no missing value.

        Up to `k` rows need nothing to tell them apart, since each can have a cluster of its own.
        """
        if not columns:
            raise InputError(f"{option('attributes')} must name at least one column.")
        counted = ~missing_rows(columns)
        weights = np.ones(len(counted)) if weights is None else rescaled(weights)
        counted &= weights > 0
        if not counted.any():
            empty = [repr(name) for name, column in columns.items() if _is_missing(column).all()]
            cause = f" There is none at all for {', '.join(empty)}." if empty else ""
            raise InputError(f"No row with weight has a value for every attribute.{cause}")
        shares = weights[counted] / weights[counted].sum()
        found = [
            _fit_number(name, _finite(name, column), counted, shares, scale)
            if _is_numeric(column)
            else _fit_category(name, column[counted], shares)
            for name, column in columns.items()
        ]
        scaler = cls([attribute for attribute in found if attribute])
        if scaler.attributes and len(shares) <= k:
            return scaler
        constant = [repr(attribute.name) for attribute in scaler.attributes if not attribute.score_names]
        if not scaler.score_names:
            raise InputError(
                f"Nothing in {option('attributes')} can tell clusters apart: each of "
                f"{', '.join(map(repr, columns))} is constant or holds ids. Choose other columns."
            )
        for name in constant:
            notice(f"The attribute {name} is constant, so it counts for nothing.")
        return scaler

    @property
    def names(self) -> list[str]:
        """The attributes that vary, or else all of them."""
        varying = [each for each in self.attributes if each.score_names]
        return [each.name for each in varying or self.attributes]

    @property
    def score_names(self) -> list[str]:
        """What each row of scores stands for."""
        return [name for attribute in self.attributes for name in attribute.score_names]

    def encode(self, columns: Columns) -> Floats:
        """Return the z-scores, or 0 if nothing varies. A missing value gets NaN."""
        if absent := [repr(name) for name in self.names if name not in columns]:
            raise InputError(f"These rows lack the fitted attribute {', '.join(absent)}.")
        n_scores, n_rows = len(self.score_names), len(columns[self.names[0]])
        require_memory(
            4 * 8 * n_scores * n_rows,  # A fit holds a few copies.
            f"Clustering {n_rows:,} rows by {n_scores:,} numbers and category values",
            "Use fewer attributes, or merge the rare values of a category.",
        )
        scores = np.zeros((max(n_scores, 1), n_rows))
        for attribute, own in zip(self.attributes, self.split(scores), strict=True):
            if len(own):
                attribute.encode(columns[attribute.name], own)
                own[:, _is_missing(columns[attribute.name])] = np.nan
        return scores

    def decode(self, scores: Floats) -> dict[str, np.ndarray]:
        """Turn mean scores into each number's mean, and each category's commonest value and its share."""
        parts = zip(self.attributes, self.split(scores), strict=True)
        return {name: values for attribute, own in parts for name, values in attribute.decode(own).items()}

    def split(self, scores: Floats) -> list[Floats]:
        """The rows of `scores` that belong to each attribute."""
        return np.split(scores, np.cumsum([len(each.score_names) for each in self.attributes]))[:-1]


def missing_rows(columns: Columns) -> Bools:
    """Whether each row lacks a value in any of the columns. Blank text counts as missing."""
    return np.logical_or.reduce([_is_missing(column) for column in columns.values()])


def with_idle_gaps_filled(column: np.ndarray) -> np.ndarray:
    """Fill the gaps of a column that counts for nothing, so that its rows aren't left out on its account."""
    if not (gaps := _is_missing(column)).any() or gaps.all():
        return column
    _, values = _factorise(column[~gaps])
    if (n_values := len({*map(_spelling, values)})) == 1:
        return np.where(gaps, column[~gaps][0], column)
    if not _is_numeric(column) and _are_ids(n_values, int((~gaps).sum())):
        return np.where(gaps, [f"row {row}" for row in range(len(column))], column)
    return column


def mean_scores(scores: Floats, weights: Floats, labels: Ints, k: int) -> Floats:
    """Each cluster's weighted mean scores. Rows labelled -1 are left out, and an empty cluster gets NaN."""
    bins, weights = labels + 1, rescaled(weights)
    totals = np.bincount(bins, weights, k + 1)[1:]
    sums = np.array([np.bincount(bins, weights * row, k + 1)[1:] for row in scores])
    return sums / np.where(totals > 0, totals, np.nan)


def explained_share(scores: Floats, weights: Floats, labels: Ints) -> float:
    """The share of the scores' sum of squares that lies between clusters. Rows labelled -1 are left out.

    >>> explained_share(np.array([[0.0, 2, 4, 6]]), np.ones(4), np.array([0, 0, 1, 1]))
    0.8
    """
    if not (counted := (labels >= 0) & (weights > 0)).all():
        scores, weights, labels = scores.compress(counted, axis=1), weights[counted], labels[counted]
    if not len(labels) or not np.ptp(scores, axis=1).any():
        return 0.0
    totals = np.bincount(labels, weights := rescaled(weights)).astype(np.float64)
    means = mean_scores(scores, weights, labels, len(totals)).compress(totals > 0, axis=1)
    return min(1.0, variance(means, totals[totals > 0]) / variance(scores, weights))


def variance(scores: Floats, weights: Floats) -> float:
    """The weighted mean of |z − mean|², over the columns of `scores`."""
    shares = weights / weights.sum()
    apart = scores - np.einsum("ij,j->i", scores, shares)[:, None]
    return float(np.einsum("ij,ij,j->", apart, apart, shares))


def _fit_number(name: str, column: Floats, counted: Bools, shares: Floats, scale: str | None) -> Number:
    values = column[counted]
    low, high = float(values.min()), float(values.max())
    unit = float(np.ldexp(1.0, np.frexp(max(-low, high))[1] - 1))
    if high / unit - low / unit <= 1e-15:  # They differ by rounding at most, as 0.1 + 0.2 does from 0.3.
        return Number(name, unit, low / unit, 0.0)
    is_short_range = len(values) >= _FEWEST_ID_NUMBERS and _ID_SHARE * (high - low) < len(column)
    if is_short_range and (values == values.round()).all() and np.diff(np.sort(values)).all():
        notice(
            f"The attribute {name!r} just counts the rows, as ids do. Unless it is a rank, "
            f"leave it out of {option('attributes')}."
        )
    values = values / unit
    if fitted := fit_scale(scale, name, values, shares):
        values = fitted.apply(values)
    mean = float(values[0] + (shares * (values - values[0])).sum())
    return Number(name, unit, mean, float(np.sqrt((shares * (values - mean) ** 2).sum())), fitted)


def _fit_category(name: str, column: np.ndarray, shares: Floats) -> Category | None:
    codes, values = _factorise(column)
    spellings, first, merged = np.unique(
        np.array([_spelling(value) for value in values], dtype=object), return_index=True, return_inverse=True
    )
    if _are_ids(len(spellings), len(column)):
        notice(
            f"The attribute {name!r} has {len(spellings):,} different values in {len(column):,} rows, "
            "as ids do, so it counts for nothing."
        )
        return None
    if len(spellings) > _MOST_CATEGORIES:
        raise InputError(
            f"The attribute {name!r} has {len(spellings):,} different values, and a category may have "
            f"{_MOST_CATEGORIES}. If they are ids, leave it out of {option('attributes')}; "
            "otherwise merge the rare values."
        )
    if len({spelling.casefold() for spelling in spellings}) < len(spellings):
        notice(f"Some values of the attribute {name!r} differ only in letter case. They count as different.")
    kept = [values[i] if isinstance(values[i], bool) else _spelling(values[i]) for i in first]
    return Category(name, kept, np.bincount(merged[codes], shares).tolist())


def _are_ids(n_distinct: int, n_rows: int) -> bool:
    return n_distinct > max(2, _ID_SHARE * n_rows)


def _is_numeric(column: np.ndarray) -> bool:
    return column.dtype.kind in "fiu"


def _finite(name: str, column: np.ndarray) -> Floats:
    if (infinite := np.isinf(column)).any():
        raise InputError(
            f"The attribute {name!r} is infinite in {ROWS}. Mend such values, or leave them empty.",
            rows=np.flatnonzero(infinite),
        )
    return column.astype(np.float64, copy=False)


def _is_missing(column: np.ndarray) -> Bools:
    if _is_numeric(column):
        return np.isnan(column)
    codes, values = _factorise(column)
    return np.array([*(not _spelling(value) for value in values), True])[codes]


def _factorise(column: np.ndarray) -> tuple[Ints, list[Any]]:
    """Return each row's position among the distinct values, or -1 if it has none, and those values."""
    import pandas as pd  # It is slow to load, and numeric attributes don't need it.

    codes, values = pd.factorize(column)
    return codes, values.tolist()


def _spelling(value: object) -> str:
    """The text by which a value is known, so that 7, 7.0 and " 7" are one category."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return normalize("NFC", text).strip()
