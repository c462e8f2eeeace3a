"""What a pass learns about given centres: exact sums for each cluster, and cells fitted to its borders.

A cell holds members of one cluster in one direction from its centre. Towards a border, cells are ever
thinner slices along it; towards the centre, ever smaller rings. So they show which members a small
move would lose, and where a median lies. A cell's key depends on the centres alone, so the sums add up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from geocluster.arrays import Floats, Ints
from geocluster.geometry.neighbours.cells import Cells
from geocluster.geometry.neighbours.nearest import neighbouring_centers
from geocluster.geometry.space import SmoothSpace
from geocluster.kernels.decorators import kernel

_LABEL_SHIFT, _SECTOR_SHIFT, _RIVAL_SHIFT = 32, 22, 16  # A key's last 16 bits are its slice or ring.
_N_RIVALS = 48
_SECTORS_PER_LAYER = 8
# A member's margin is its distance from the nearest border, as a share of its distance from the centre.
_WIDEST_MARGIN, _THINNEST_MARGIN = 0.5, 2.0**-12
_FLAT_RADIANS = 0.05  # Closer in than this, a mean doesn't depend on how the members are spread.
_TINY_CLUSTER = 2e9  # This many times the space's resolution is about 40 m on the Earth.
_SORTING_CELLS = 256


class Members(NamedTuple):
    """One real member of each cluster, and its distance from the centre; NaN for an empty cluster."""

    points: Floats
    lengths: Floats


class PassSums(NamedTuple):
    """Sums over members. Offsets are vectors in the tangent plane of the member's centre."""

    keys: Ints  # The cells' keys rise, so they come cluster by cluster.
    cell_sums: Floats  # Each cell's column has Σ w, then Σ w·offset.
    cluster_sums: Floats  # Each cluster's column has Σ w, Σ w·d, Σ w·d², then Σ w·offset/d.
    closest: Members
    farthest: Members
    fingerprint: int  # It changes when any label does.

    @property
    def cell_labels(self) -> Ints:
        return (self.keys >> _LABEL_SHIFT).astype(np.int32)

    @property
    def weights(self) -> Floats:
        return self.cluster_sums[0]

    @property
    def radius(self) -> Floats:
        """Each cluster's RMS distance."""
        return np.sqrt(self.cluster_sums[2] / np.where(self.weights > 0, self.weights, 1))

    @property
    def pulls(self) -> Floats:
        """The steepest descent of each cluster's sum of distances, a column each."""
        return self.cluster_sums[3:]

    def objective(self, power: int) -> Floats:
        """Each cluster's Σ w·d^power."""
        return self.cluster_sums[power]


def label_and_sort(space: SmoothSpace, centers: Floats, points: Floats, weights: Floats) -> tuple[Ints, Ints]:
    """Put `points` and `weights` in spatial order, where kernels are quickest. Give labels and old rows."""
    cells = Cells(points, weights, space.n_axes)
    cells.grow(max(_SORTING_CELLS, centers.shape[1]), power=2)
    return space.nearest(points, centers), cells.order


def sum_points(space: SmoothSpace, centers: Floats, power: int, points: Floats, weights: Floats) -> PassSums:
    """Assign `points` to `centers`, and sum them up."""
    k = centers.shape[1]
    labels, _ = label_and_sort(space, centers, points, weights)
    offsets = space.offsets(points, np.arange(len(labels), dtype=np.int32), centers, labels)
    lengths = np.sqrt(np.einsum("ij,ij->j", offsets, offsets))
    resolution = np.broadcast_to(space.resolution(centers), k)
    on_center = lengths <= resolution[labels]
    offsets[:, on_center] = 0
    totals, squares = np.bincount(labels, weights, k), np.bincount(labels, weights * lengths**2, k)
    # In a tiny cluster the kernels' rounding would show in the objective.
    if (tiny := np.flatnonzero((squares < totals * (_TINY_CLUSTER * resolution) ** 2)[labels])).size:
        lengths[tiny] = space.distances(points[:, tiny], centers[:, labels[tiny]])
        squares = np.bincount(labels, weights * lengths**2, k)
    moments = offsets * weights
    pulls = [np.bincount(labels, moment / np.where(lengths > 0, lengths, 1), k) for moment in moments]
    keys = _cell_keys(space, centers, power, points, labels, offsets)
    places = np.bitwise_xor.reduce(points[: space.n_axes].view(np.uint64))
    return PassSums(
        *_sum_by_key(keys, [weights, *moments]),
        np.array([totals, np.bincount(labels, weights * lengths, k), squares, *pulls]),
        _pick(np.fmin, points, lengths, labels, k),
        _pick(np.fmax, points, lengths, labels, k),
        int(((places | 1) * labels.astype(np.uint64)).sum()),
    )


def merge_sums(parts: Sequence[PassSums]) -> PassSums:
    """Add up the sums of separate sets of points."""
    k = len(parts[0].weights)
    labels = np.tile(np.arange(k), len(parts))

    def pick(extreme: np.ufunc, candidates: Sequence[Members]) -> Members:
        points, lengths = map(np.hstack, zip(*candidates, strict=True))
        return _pick(extreme, points, lengths, labels, k)

    keys, cell_sums, cluster_sums, closest, farthest, fingerprints = zip(*parts, strict=True)
    return PassSums(
        *_sum_by_key(np.hstack(keys), list(np.hstack(cell_sums))),
        np.sum(cluster_sums, axis=0),
        pick(np.fmin, closest),
        pick(np.fmax, farthest),
        sum(fingerprints) % 2**64,
    )


def _sum_by_key(keys: Ints, columns: list[Floats]) -> tuple[Ints, Floats]:
    cells, distinct = pd.factorize(keys, sort=True)
    return distinct, np.array([np.bincount(cells, column) for column in columns])


def _pick(extreme: np.ufunc, points: Floats, lengths: Floats, labels: Ints, k: int) -> Members:
    found = np.full(k, np.nan)
    extreme.at(found, labels, lengths)
    ties = np.flatnonzero(lengths == found[labels])
    clusters, first = np.unique(labels[ties], return_index=True)
    members = np.full((len(points), k), np.nan)
    members[:, clusters] = points[:, ties[first]]
    return Members(members, found)


def _cell_keys(
    space: SmoothSpace, centers: Floats, power: int, points: Floats, labels: Ints, offsets: Floats
) -> Ints:
    # Smaller cells save passes. They shrink as k falls, so that their total changes little with k.
    per_halving = float(np.clip(85 / np.sqrt(centers.shape[1]), 1, 16))
    n_sectors = round(_SECTORS_PER_LAYER * per_halving)
    curvature = max(float(space.inverse_semi_axes[0]), 1e-300)
    innermost = 1e-300 if power == 1 else _FLAT_RADIANS / curvature
    keys = np.empty(len(labels), dtype=np.int64)
    center_rows = np.ascontiguousarray(centers[: space.n_axes].T)
    chords, rivals = neighbouring_centers(center_rows, _N_RIVALS)
    _fill_keys(points, labels, offsets, center_rows, chords, rivals, n_sectors, per_halving, innermost, keys)
    return keys


@kernel
def _fill_keys(
    points: Floats,
    labels: Ints,
    offsets: Floats,
    centers: Floats,
    chords: Floats,
    rivals: Ints,
    n_sectors: int,
    per_halving: float,
    innermost: float,
    keys: Ints,
) -> None:
    for i in range(len(labels)):
        own, square = labels[i], 0.0
        for axis in range(centers.shape[1]):
            square += (points[axis, i] - centers[own, axis]) ** 2
        length = np.sqrt(square)
        margin, nearest_rival = _WIDEST_MARGIN * length, 0
        for rank in range(1, rivals.shape[1]):
            if chords[own, rank] > 2 * (length + margin):
                break
            rival_square = 0.0
            for axis in range(centers.shape[1]):
                rival_square += (points[axis, i] - centers[rivals[own, rank], axis]) ** 2
            if chords[own, rank] > 0 and rival_square - square < 2 * chords[own, rank] * margin:
                margin, nearest_rival = (rival_square - square) / (2 * chords[own, rank]), rank

        east, north = offsets[0, i], offsets[1, i] if len(offsets) > 1 else 0.0
        # This pseudo-angle rises with the true one, and needs no arctangent.
        turn = 0.25 * (1 + north / (abs(east) + abs(north) + 1e-300))
        sector = int(n_sectors * (turn if east >= 0 else 1 - turn))
        if nearest_rival:
            depth = max(margin / max(length, 1e-300), _THINNEST_MARGIN)
        else:
            depth = 0.0
            for axis in range(len(offsets)):
                depth += offsets[axis, i] ** 2
            depth = max(np.sqrt(depth), innermost)
        layer = int(2**15 + per_halving * np.log2(depth))
        keys[i] = (
            np.int64(own) << _LABEL_SHIFT | sector << _SECTOR_SHIFT | nearest_rival << _RIVAL_SHIFT | layer
        )
