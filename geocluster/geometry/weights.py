"""The check on weights."""

from typing import Any

import numpy as np

from geocluster.arrays import Floats
from geocluster.errors import InputError, name_rows


def read_weights(weights: Any, n_rows: int) -> Floats:
    """Return a new array of one finite, non-negative weight per row. None gives every row weight 1."""
    if weights is None:
        return np.ones(n_rows)
    try:
        if hasattr(weights, "to_numpy") and hasattr(weights, "isna"):
            weights = weights.to_numpy(dtype=np.float64, na_value=np.nan)
        values = np.array(np.ma.filled(np.ma.asarray(weights, dtype=np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"Weights must be numbers: {error}.") from None
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.shape != (n_rows,):
        raise InputError(f"Expected one weight for each of {n_rows:,} rows, got shape {values.shape}.")
    for faulty, fault in ((~np.isfinite(values), "missing or infinite"), (values < 0, "negative")):
        if faulty.any():
            raise InputError(
                f"The weight is {fault} in {name_rows(np.flatnonzero(faulty))}. "
                "Drop such rows, or give them weight 0."
            )
    if not values.any():
        raise InputError("Every weight is zero, so there is nothing to cluster.")
    return values
