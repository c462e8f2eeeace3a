"""The rows of each cluster, listed one cluster after another."""

from dataclasses import dataclass

import numpy as np

from geocluster.arrays import Ints
from geocluster.kernels.decorators import kernel


@dataclass(frozen=True)
class Groups:
    """Group `j` holds `rows[bounds[j]:bounds[j + 1]]`."""

    rows: Ints  # The kernels are compiled for int32 here, and for int64 in `bounds`.
    bounds: Ints

    @classmethod
    def whole(cls, n_rows: int) -> "Groups":
        """One group of all the rows."""
        return cls(np.arange(n_rows, dtype=np.int32), np.array([0, n_rows]))

    @classmethod
    def of_clusters(cls, labels: Ints, sizes: Ints, clusters: Ints) -> "Groups":
        """A group for each of `clusters`. `sizes` counts the rows of every label."""
        bounds, cursors = np.zeros(len(clusters) + 1, dtype=np.int64), np.full(len(sizes), -1)
        bounds[1:] = sizes[clusters].cumsum()
        cursors[clusters] = bounds[:-1]
        rows = np.empty(bounds[-1], dtype=np.int32)
        _sort_rows(labels, cursors, rows)
        return cls(rows, bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def part(self, groups: slice) -> "Groups":
        """A run of consecutive groups."""
        bounds = self.bounds[groups.start : groups.stop + 1]
        return Groups(self.rows[bounds[0] : bounds[-1]], bounds - bounds[0])

    def owners(self) -> Ints:
        """The group of each entry of `rows`."""
        return np.arange(len(self), dtype=np.int32).repeat(self.bounds[1:] - self.bounds[:-1])


@kernel
def _sort_rows(labels: Ints, cursors: Ints, rows: Ints) -> None:
    """Do a counting sort. `cursors` says where each label's next row goes, or -1 to leave those rows out."""
    # Points in spatial order give long runs of one label, so its cursor is stored only when a run ends.
    label = labels[0]
    cursor = cursors[label]
    for row in range(len(labels)):
        if labels[row] != label:
            cursors[label] = cursor
            label = labels[row]
            cursor = cursors[label]
        if cursor >= 0:
            rows[cursor] = row
            cursor += 1
