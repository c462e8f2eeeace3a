import numpy as np
import pytest
from scipy.sparse import csr_array

from geocluster.algorithms.solvers.dominance import maximal_sets


@pytest.mark.parametrize("n_elements", [1, 7, 900])
def test_the_maximal_sets_are_those_of_brute_force(n_elements):
    rng = np.random.default_rng(n_elements)
    parents = rng.random((10, n_elements)) < 0.7
    table = parents[rng.integers(10, size=150)] & (rng.random((150, n_elements)) > 2 / (2 + n_elements))
    table = np.vstack([np.zeros(n_elements, dtype=bool), table, table[::7], parents[:5]])
    sets = [frozenset(np.flatnonzero(row)) for row in table]
    expected = [
        i for i, own in enumerate(sets) if own not in sets[:i] and not any(own < each for each in sets)
    ]
    assert maximal_sets(csr_array(table)).tolist() == expected
