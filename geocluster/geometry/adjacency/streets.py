"""Which polygons face each other across a street.

Each gap is shared out by the Voronoi cells of points along the outlines, and polygons face each other where
their cells meet. This is the morphological tessellation of Fleischmann and others (2020).
"""

import numpy as np
from scipy.sparse import coo_array

from geocluster.arrays import Floats, Ints
from geocluster.geometry.adjacency.delaunay import to_axes, triangulate
from geocluster.sphere.curves import METRES_PER_DEGREE, runs
from geocluster.threads import chunks

# A street is up to half as wide as the narrower block beside it. Between houses it may be wider than that.
_STREET_PER_BLOCK, _STREET_M = 0.5, 80.0
_ENCLOSED = 0.55  # Streets run along this share of a block's outline. An island faces the shore with less.
_POINTS = 8  # Each polygon gets this many, and as many again for each mean length of outline.


def facing_pairs(edges: Floats, owners: Ints, groups: Ints, areas: Floats, on_earth: bool) -> Ints:
    """The pairs of rows in different `groups` that face each other, a column each.

    `edges` are the groups' outlines, in the shape (edges, 2 ends, 2), and `owners` are their rows.
    """
    places, rows, steps, stretch = _points_along(edges, owners, len(groups), on_earth)
    outlines = np.bincount(groups[rows], steps[rows], groups.max() + 1)
    widths = 4 * np.bincount(groups, areas * stretch) / np.where(outlines > 0, outlines, 1)
    streets = np.maximum(_STREET_PER_BLOCK * widths, on_earth * _STREET_M / METRES_PER_DEGREE)

    borders = _cell_borders(places, rows, groups, streets, on_earth)
    pairs, lengths = np.array(borders.coords), borders.data
    faced = np.bincount(groups[pairs].ravel(), np.tile(lengths, 2), len(outlines))
    is_block = faced > _ENCLOSED * outlines
    # The cells of blocks that lie diagonally across a junction meet for less than a step.
    return pairs[:, is_block[groups[pairs]].any(axis=0) & (lengths > steps[pairs].mean(axis=0))]


def _points_along(
    edges: Floats, owners: Ints, n_rows: int, on_earth: bool
) -> tuple[Floats, Ints, Floats, Floats]:
    """Evenly spaced points and their rows; then each row's spacing, and the true length of its unit of x."""
    order = np.argsort(owners, kind="stable")
    starts, moves, owners = edges[order, 0], edges[order, 1] - edges[order, 0], owners[order]
    stretch = np.ones(n_rows)
    if on_earth:
        stretch[owners] = np.cos(np.radians(starts[:, 1]))
    lengths = np.hypot(moves[:, 0] * stretch[owners], moves[:, 1])
    totals = np.bincount(owners, lengths, n_rows)
    counts = np.rint(_POINTS * ((totals > 0) + totals / totals[totals > 0].mean())).astype(np.intp)
    steps, (rows, ranks) = totals / counts.clip(1), runs(counts)
    along = (totals.cumsum() - totals)[rows] + (ranks + 0.5) * steps[rows]
    # A fractional index holds both the edge and the share of the way along it.
    index = np.interp(along, np.append(0, lengths.cumsum()), np.arange(len(lengths) + 1))
    edge = index.astype(np.intp).clip(max=len(lengths) - 1)
    return starts[edge] + (index - edge)[:, np.newaxis] * moves[edge], rows, steps, stretch


def _cell_borders(places: Floats, rows: Ints, groups: Ints, streets: Floats, on_earth: bool) -> coo_array:
    """How long the border is between the cells of each two rows, within half a street of both."""
    axes = to_axes(places, on_earth)
    corners, twins, _ = triangulate(axes, on_earth)
    corners, axes = corners.ravel(), np.degrees(axes) if on_earth else axes
    group_of = np.append(groups[rows], [-1] * 3)  # The triangulation's frame is in no group.
    ends, lengths = [], []
    for chunk in chunks(len(twins)):
        first, second = group_of[corners[chunk]], group_of[corners[twins[chunk]]]
        edge = chunk.start + np.flatnonzero((first >= 0) & (first < second))
        a, b = corners[edge], corners[twins[edge]]
        street = np.minimum(streets[group_of[a]], streets[group_of[b]])
        gap = np.linalg.norm(axes[a] - axes[b], axis=1)
        reach = np.sqrt((street**2 - gap**2).clip(0)) / 2
        # A border joins two circumcentres, each half the gap times a cotangent from the middle of the gap.
        length = np.zeros(len(edge))
        for side in (edge, twins[edge]):
            apex = corners[side - side % 3 + (side + 2) % 3]
            offset = gap / 2 * _cotangents(axes[a], axes[b], axes.take(apex, axis=0, mode="clip"))
            length += np.where(apex < len(axes), offset.clip(-reach, reach), reach)
        ends.append(np.sort(rows[np.array([a, b])[:, length > 0]], axis=0))
        lengths.append(length[length > 0])
    borders = coo_array((np.concatenate(lengths), tuple(np.hstack(ends))), (len(groups),) * 2)
    return borders.tocsr().tocoo()  # This sums the lengths of each pair.


def _cotangents(a: Floats, b: Floats, apex: Floats) -> Floats:
    to_a, to_b = a - apex, b - apex
    return np.einsum("ij,ij->i", to_a, to_b) / np.linalg.norm(np.cross(to_a, to_b), axis=1).clip(1e-100)
