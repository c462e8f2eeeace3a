"""Neighbours that are known already, from a table, a network or shapes. They answer as `Balls` do."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from geocluster.arrays import Bools, Floats, Ints
from geocluster.errors import option
from geocluster.memory import require_memory
from geocluster.sphere.curves import runs

_BYTES_PER_PAIR = 50  # This is the peak, while the pairs are listed.


@dataclass(frozen=True)
class ListedNeighbours:
    """Each row's place, and which places are neighbours. Each is its own."""

    of_rows: Ints
    links: sparse.csr_array

    @classmethod
    def within(cls, lengths: Any, radius: float, of_rows: Ints | None = None) -> Self:
        """Link the places that a square table, dense or sparse, puts within `radius` in either direction."""
        if sparse.issparse(lengths):
            links = sparse.csr_array((lengths.data <= radius, lengths.indices, lengths.indptr), lengths.shape)
        else:
            require_pairs(int(np.count_nonzero(is_near := lengths <= radius)))
            links = sparse.csr_array(is_near)
        links = links + links.T + sparse.eye_array(n := links.shape[0], dtype=bool, format="csr")
        return cls(np.arange(n) if of_rows is None else of_rows, links)

    def in_time(self, times: Ints, window: int) -> Self:
        """Split each place by the rows' `times`, and keep the links that span no more than `window`."""
        moments, ranks = np.unique(times, return_inverse=True)
        keys, of_rows = np.unique(self.of_rows.astype(np.int64) * len(moments) + ranks, return_inverse=True)
        places, ranks = np.divmod(keys, len(moments))
        require_pairs(np.diff(self.links.indptr)[places].sum())
        around = self.links[places].tocoo()
        # The keys are sorted by place and then time, so the neighbours at one place are a run of them.
        starts, stops = (
            keys.searchsorted(around.col * np.int64(len(moments)) + ends[ranks][around.row])
            for ends in (
                moments.searchsorted(moments - window),
                moments.searchsorted(moments + window, "right"),
            )
        )
        require_pairs((stops - starts).sum())
        run, rank = runs(stops - starts)
        pairs = np.ones(len(run), dtype=bool), (around.row[run], starts[run] + rank)
        return type(self)(of_rows, sparse.csr_array(pairs, (len(keys),) * 2))

    def weigh_at_least(self, weights: Floats, enough: float) -> Bools:
        """Whether each place's neighbours weigh `enough`."""
        return self.links @ weights >= enough

    def greatest(self, values: Floats, asking: Ints) -> Floats:
        """The greatest of the places' `values` among the neighbours of each place `asking`."""
        links = self.links[asking]
        return np.maximum.reduceat(values[links.indices], links.indptr[:-1])

    def components(self, is_member: Bools) -> Ints:
        """The connected component of each member, or else -1."""
        found = np.full(len(is_member), -1)
        found[is_member] = connected_components(self.links[is_member][:, is_member], directed=False)[1]
        return found


def require_pairs(n_pairs: float) -> None:
    """Refuse more pairs of neighbours than fit in memory."""
    what = f"A list of about {n_pairs:,.0f} pairs of neighbours"
    require_memory(_BYTES_PER_PAIR * float(n_pairs), what, f"Lower {option('eps')}.")
