"""Which rows of a sample touch, and along how much of a border."""

import numpy as np
from scipy.sparse import csr_array

from geocluster.algorithms.rows import Footprints
from geocluster.algorithms.sample import Sample
from geocluster.arrays import Ints
from geocluster.errors import InputError, option
from geocluster.geometry.adjacency.delaunay import to_axes
from geocluster.geometry.adjacency.graph import Adjacency, find_adjacency
from geocluster.geometry.adjacency.polygons import shared_lengths

_SIDE = 3**-0.5  # A hexagon's side is this share of the way to its neighbour's middle.
_SHORTEST = 0.01  # No border counts as less than this share of the mean, so that rows at one place touch.


def check_has_graph(sample: Sample) -> None:
    """Refuse a sample whose clusters can't be kept in one piece."""
    if not sample.rows.footprints.tell_neighbours:
        raise InputError(
            f"These rows have no places, so nothing says which of them touch. Give {option('adjacency')} as "
            "a matrix or a libpysal graph."
        )


def sample_adjacency(sample: Sample, rule: object, labels: Ints | None = None) -> Adjacency:
    """The connected graph of the rows. `rule` is the option `adjacency`; `labels` are the clusters so far."""
    check_has_graph(sample)
    places, on_earth, shapes, given = sample.rows.footprints
    places = sample.points[: sample.space.n_axes].T if places is None else places
    return find_adjacency(places, on_earth, shapes, rule if isinstance(rule, str) else None, given, labels)


def with_lengths(graph: csr_array, footprints: Footprints) -> csr_array:
    """The graph with the length of each border, as a share of their mean.

    Where no shared edges give it, it is estimated from the distance between the two rows.
    """
    places, on_earth, shapes, _ = footprints
    first, lengths = np.arange(graph.shape[0]).repeat(np.diff(graph.indptr)), np.zeros(graph.nnz)
    if shapes is not None and graph.nnz:
        lengths = shared_lengths(shapes, on_earth)[first, graph.indices]
    if places is not None:
        axes, unknown = to_axes(places, on_earth), lengths == 0
        lengths[unknown] = _SIDE * np.linalg.norm(axes[first[unknown]] - axes[graph.indices[unknown]], axis=1)
    lengths = np.maximum(lengths / lengths.mean(), _SHORTEST) if lengths.any() else np.ones(graph.nnz)
    return csr_array((lengths, graph.indices, graph.indptr), graph.shape)


def border_length(graph: csr_array, labels: Ints) -> float:
    """The sum of the graph's entries along the borders between clusters."""
    return float(graph.data[labels.repeat(np.diff(graph.indptr)) != labels[graph.indices]].sum() / 2)


def merged_graph(graph: csr_array, groups: Ints | None) -> csr_array:
    """The graph of the groups of rows, if there are any, with the sums of the entries between them."""
    if groups is None:
        return graph
    ends = np.array([groups.repeat(np.diff(graph.indptr)), groups[graph.indices]], dtype=np.int32)
    between = ends[0] != ends[1]
    return csr_array((graph.data[between], tuple(ends[:, between])), (groups.max() + 1,) * 2)
