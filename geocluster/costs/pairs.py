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
