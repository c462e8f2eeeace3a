"""Weights: lining them up with their rows, checking them, and keeping sums of them in range."""

import sys
from typing import Any, TypeVar

import numpy as np

from geocluster.arrays import Floats
from geocluster.errors import ROWS, InputError, option

Values = TypeVar("Values")

_ORDINARY = 2.0**64  # Weights within this factor of 1 are used as they are.
_EXTREME = 2.0**400  # The product of two such weights and a squared distance is still a float.


def aligned(values: Values, data: Any, what: str) -> Values:
    """Put `values` in the order of `data`'s rows. Between pandas objects, the index matches them up."""
    pandas = sys.modules.get("pandas")
    if not (
        pandas and isinstance(values, pandas.Series) and isinstance(data, pandas.Series | pandas.DataFrame)
    ):
        return values
    if values.index.equals(data.index):
        return values
    if len(values) == len(data) and values.index.is_unique and data.index.is_unique:
        positions = values.index.to_flat_index().get_indexer(data.index.to_flat_index())
        if (positions >= 0).all():
            return values.iloc[positions]
    raise InputError(
        f"The index of the {what} doesn't match the rows' index. Give each row's label once or, to go by "
        "position, pass .to_numpy()."
    )


def as_weights(weights: Any, n_rows: int) -> Floats:
    """Return a new array of one number for each row, with NaN where it is missing."""
    try:
        if hasattr(weights, "to_numpy") and hasattr(weights, "isna"):
            weights = weights.to_numpy(dtype=np.float64, na_value=np.nan)
        values = np.array(np.ma.filled(np.ma.asarray(weights, dtype=np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"Weights must be numbers: {error}.") from None
    if values.ndim and values.shape != (n_rows,):
        raise InputError(f"Expected one weight for each of {n_rows:,} rows, got shape {values.shape}.")
    return values if values.ndim else np.full(n_rows, values)


def read_weights(weights: Any, n_rows: int, data: Any = None) -> Floats:
    """Return a new array of one finite, non-negative weight for each row of `data`. None gives all 1."""
    if weights is None:
        return np.ones(n_rows)
    values = as_weights(aligned(weights, data, "weights"), n_rows)
    for faulty, fault in ((~np.isfinite(values), "missing or infinite"), (values < 0, "negative")):
        if faulty.any():
            raise InputError(
                f"The weight is {fault} in {ROWS}. Drop such rows, or give them weight 0."
                + f" If that is a code for no data, name it with {option('nodata')}." * (fault == "negative"),
                rows=np.flatnonzero(faulty),
            )
    if not values.any():
        raise InputError("Every weight is zero, so there is nothing to cluster.")
    return values


def weight_unit(weights: Floats) -> float:
    """What to divide weights by so that sums of their products neither overflow nor vanish.

    It is a power of 4, so neither the division nor a square root of it rounds.

    >>> weight_unit(np.array([0, 3, 8e9])), weight_unit(np.array([4.0**200])) == 4.0**200
    (1.0, True)
    """
    heaviest = weights.max(initial=0)
    lightest = weights.min(where=weights > 0, initial=heaviest)
    if heaviest == 0 or 1 / _ORDINARY < lightest <= heaviest < _ORDINARY:
        return 1.0
    middle = max(np.sqrt(lightest) * np.sqrt(heaviest), heaviest / _EXTREME)
    return float(np.ldexp(1.0, 2 * ((np.frexp(middle)[1] - 1) // 2)))


def in_unit(weights: Floats, unit: float) -> Floats:
    """The weights divided by `unit`. None that was positive becomes zero."""
    return weights if unit == 1 else np.where(weights > 0, np.maximum(weights / unit, _EXTREME**-2), 0)


def rescaled(weights: Floats) -> Floats:
    """The weights in their `weight_unit`, for a result that depends only on their ratios."""
    return in_unit(weights, weight_unit(weights))
