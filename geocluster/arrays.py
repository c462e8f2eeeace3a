"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def sums_by(groups: Ints, values: Floats, n_groups: int = 0) -> Floats:
    """The sum of the `values` in each group. NumPy's own types take these sums for whole numbers."""
    return np.asarray(np.bincount(groups, values, n_groups), dtype=np.float64)
