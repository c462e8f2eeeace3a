"""Tables of costs that are made from lists of pairs. A cost of 0 is a cost, so it is always stored."""

import numpy as np
from scipy import sparse

from geocluster.arrays import Floats, Ints


def sparse_table(rows: Ints, sites: Ints, costs: Floats, shape: tuple[int, int]) -> sparse.csr_array:
    """The table of the pairs that have a route. They are distinct, and in order of row and then site."""
    has_route = costs < np.inf
    index_type = sparse.get_index_dtype(maxval=max(len(costs), *shape))
    starts = np.append(0, np.bincount(rows[has_route], minlength=shape[0]).cumsum()).astype(index_type)
    return sparse.csr_array((costs[has_route], sites[has_route].astype(index_type), starts), shape=shape)


def least_of_pairs(costs: sparse.csr_array) -> sparse.csr_array:
    """Make a square table symmetric, with the lesser cost of the two directions, or the only one."""
    # SciPy drops zeros from its results, so it adds the costs' positions, counted from 1. The real part
    # holds one direction's, and the imaginary part the other's.
    positions = sparse.csr_array((np.arange(1, costs.nnz + 1), costs.indices, costs.indptr), costs.shape)
    both = positions + 1j * positions.T
    both.sort_indices()
    padded = np.append(np.inf, costs.data)
    least = np.minimum(padded[both.data.real.astype(np.intp)], padded[both.data.imag.astype(np.intp)])
    return sparse.csr_array((least, both.indices, both.indptr), shape=costs.shape)
