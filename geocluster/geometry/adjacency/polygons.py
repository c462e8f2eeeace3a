"""Which polygons touch.

Most layers repeat each shared edge vertex for vertex, and sorting finds those. Only the edges that are left
are compared by distance, which forgives unshared vertices, slivers and overlaps.
"""

import numpy as np
import shapely
from scipy.sparse import coo_array, csr_array

from geocluster.arrays import Bools, Floats, Ints
from geocluster.coordinates.paths import Paths
from geocluster.geometry.adjacency.delaunay import to_axes
from geocluster.geometry.adjacency.pairs import components, to_graph, to_pairs
from geocluster.geometry.adjacency.streets import facing_pairs
from geocluster.sphere.parts import Geometries, repaired
from geocluster.threads import chunks

_SLIVER = 0.005  # A gap of up to this share of the narrower polygon's width is a fault of drawing.
_LEAST_BORDER = 4  # Contact for no more than this many slivers' widths is a corner.


def touching_shapes(shapes: Geometries, on_earth: bool, queen: bool) -> Ints:
    """The pairs that share an edge, or with `queen` a corner, a column each.

    Polygons that overlap count too, as do blocks that face each other across a street.
    A line or a point touches whatever it intersects.
    """
    n, areas = len(shapes), shapely.area(shapes)
    slivers = _SLIVER * 4 * areas / np.where(areas > 0, shapely.length(shapes), 1)
    vertices, owners, keys, starts = _edges(shapes, on_earth)
    pairs, is_shared = _sharing(keys[starts] + keys[starts + 1], owners[starts], n)
    starts = starts[~is_shared]
    edges = np.stack([vertices[starts], vertices[starts + 1]], axis=1)
    beside, is_outline = _alongside(edges, owners[starts], slivers, on_earth, queen)
    found = [pairs, beside]
    if queen:
        found.append(_sharing(keys, owners, n)[0])
    pairs = np.hstack(found)
    loose = np.union1d(owners[starts], np.flatnonzero(areas == 0))
    pairs = np.hstack([pairs, _overlapping(shapes, loose, to_graph(pairs, n), slivers, queen)])
    if not (groups := components(pairs, n)).any() or not is_outline.any():
        return pairs
    facing = facing_pairs(edges[is_outline], owners[starts[is_outline]], groups, areas, on_earth)
    return np.hstack([pairs, facing])


def shared_lengths(shapes: Geometries, on_earth: bool) -> csr_array:
    """The length of the edges that each two polygons share vertex for vertex, in the units of `to_axes`."""
    vertices, owners, keys, starts = _edges(shapes, on_earth)
    axes, edges = (
        to_axes(vertices, on_earth),
        np.unique(keys[starts] + keys[starts + 1], return_inverse=True)[1],
    )
    roots = np.linalg.norm(axes[starts + 1] - axes[starts], axis=1) ** 0.5
    held = csr_array((roots, (edges, owners[starts])), (len(starts), len(shapes)))
    return csr_array(held.T @ held)


def _edges(shapes: Geometries, on_earth: bool) -> tuple[Floats, Ints, np.ndarray, Ints]:
    """The polygons' vertices, with the owner and the key of each, and those at which an edge starts."""
    rings = Paths.of_shapes(np.where(shapely.area(shapes) > 0, shapes, np.array(None)))
    keys = _keys(rings.xy, on_earth)
    starts = np.delete(np.arange(len(keys)), rings.starts[1:] - 1)  # No edge starts at a ring's last vertex.
    return rings.xy, rings.vertex_rows, keys, starts[keys[starts] != keys[starts + 1]]


def _keys(vertices: Floats, on_earth: bool) -> np.ndarray:
    """A 64-bit hash of each vertex, which sorts far faster than its coordinates. A pole is one vertex."""
    x, y = vertices.T + 0.0  # This turns -0.0 into 0.0.
    if on_earth:
        x = np.where(np.abs(y) == 90, 0, x)
    keys = np.zeros(len(x), dtype=np.uint64)
    for column in (x, y):
        keys += column.view(np.uint64)
        for _ in range(3):
            keys ^= keys >> np.uint64(31)
            keys *= np.uint64(0x9E3779B97F4A7C15)
    return keys ^ (keys >> np.uint64(31))


def _sharing(keys: np.ndarray, owners: Ints, n_rows: int) -> tuple[Ints, Bools]:
    """The pairs of owners that have a key in common, and which of the keys have several owners."""
    distinct, numbers = np.unique(keys, return_inverse=True)
    held = coo_array((np.ones(len(keys), dtype=bool), (numbers, owners)), (len(distinct), n_rows)).tocsr()
    return to_pairs(csr_array(held.T @ held)), np.diff(held.indptr)[numbers] > 1


def _alongside(
    edges: Floats, owners: Ints, slivers: Floats, on_earth: bool, queen: bool
) -> tuple[Ints, Bools]:
    """The pairs of owners whose `edges` run within a sliver of each other, and which edges mostly don't."""
    unmatched = np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1) / 2
    # An edge along -180° gets a copy along 180°, where its neighbour is.
    western = np.flatnonzero(on_earth & (edges[:, :, 0].min(axis=1) <= slivers[owners] - 180))
    originals = np.append(np.arange(len(edges)), western)
    edges, owners = np.vstack([edges, edges[western] + [360, 0]]), owners[originals]
    margins = slivers[owners, None] / 2
    boxes = shapely.box(*(edges.min(axis=1) - margins).T, *(edges.max(axis=1) + margins).T)
    tree, ends, lengths = shapely.STRtree(boxes), [np.empty((2, 0), dtype=np.intp)], [np.empty(0)]
    for chunk in chunks(len(edges)):
        near = tree.query(boxes[chunk])
        near[0] += chunk.start
        near = near[:, owners[near[0]] < owners[near[1]]]
        widths = slivers[owners[near]].min(axis=0)
        runs = _length_beside(edges[near[0]], edges[near[1]], widths, overhang=queen) / widths
        np.subtract.at(unmatched, originals[near].ravel(), np.tile(runs * widths, 2))
        ends.append(owners[near[:, runs > 0]])
        lengths.append(runs[runs > 0])
    borders = coo_array((np.concatenate(lengths), tuple(np.hstack(ends))), (len(slivers),) * 2)
    borders.sum_duplicates()
    return np.array(borders.coords)[:, borders.data > (0 if queen else _LEAST_BORDER)], unmatched > 0


def _length_beside(first: Floats, second: Floats, widths: Floats, overhang: bool) -> Floats:
    """How far each of the edges `second` runs along the matching `first`, within `widths` of it.

    With `overhang`, it is the length of `second` that is that near, past the ends of `first` too.
    """
    origin, tip, start, stop = (
        edge[:, end, 0] + 1j * edge[:, end, 1] for edge in (first, second) for end in (0, 1)
    )
    length = np.abs(tip - origin)
    # Turn the plane so that the first edge runs along the real axis from 0. The second is then clipped to a
    # rectangle around it, by Liang and Barsky's method.
    turn = np.conj(tip - origin) / np.where(length > 0, length, 1)
    start, step = (start - origin) * turn, (stop - start) * turn
    enter, leave, past = np.zeros(len(length)), np.ones(len(length)), widths * overhang
    for at, pace, low, high in (
        (start.real, step.real, -past, length + past),
        (start.imag, step.imag, -widths, widths),
    ):
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            to_low, to_high = (low - at) / pace, (high - at) / pace
        enter, leave = (
            np.fmax(enter, np.minimum(to_low, to_high)),
            np.fmin(leave, np.maximum(to_low, to_high)),
        )
    return np.maximum(leave - enter, 0) * np.abs(step if overhang else step.real)


def _overlapping(shapes: Geometries, rows: Ints, known: csr_array, slivers: Floats, queen: bool) -> Ints:
    """The pairs not yet `known` in which one of `rows` intersects a shape, at more than a corner for rook."""
    pairs = shapely.STRtree(shapes).query(shapes[rows], predicate="intersects")
    pairs[0] = rows[pairs[0]]
    pairs = to_pairs(to_graph(pairs, len(shapes)) > known)
    if queen:
        return pairs
    corner, bounds = _LEAST_BORDER * slivers[pairs].min(axis=0), shapely.bounds(shapes[pairs])
    common = bounds[..., 2:].min(axis=0) - bounds[..., :2].max(axis=0)
    kept = corner == 0
    doubtful = np.flatnonzero(~kept & (common.prod(axis=1) > corner**2))
    involved, ends = np.unique(pairs[:, doubtful].ravel(), return_inverse=True)
    overlaps = shapely.intersection(*repaired(shapes[involved])[ends.reshape(2, -1)])
    kept[doubtful] = shapely.area(overlaps) > corner[doubtful] ** 2
    return pairs[:, kept]
