"""The similarity graph of spectral clustering: from places, or from the user's matrix."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, issparse
from scipy.sparse.csgraph import connected_components

from geocluster.arrays import Floats, Ints
from geocluster.errors import ROWS, InputError, option
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import BYTES_PER_LINK, nearest_places, pairs_within
from geocluster.memory import require_memory

_GROWTH = 1.5
_MOST_RAISES = 4
_ISLANDS_SHARE = 0.01  # This share of the places may lie on remote islands, with no more neighbours sought.
_UNDERFLOW = 1e-200  # A similarity below this share of the greatest is 0.
_NEGLIGIBLE = 1e-12  # A link with a smaller share of its ends' degrees is lost in rounding.


class NearestPlaces(NamedTuple):
    """Each place's nearest other places, nearest first."""

    places: Ints
    lengths: Floats

    @classmethod
    def find(cls, places: Places, k: int) -> "NearestPlaces":
        n, k = len(places), min(k, len(places) - 1)
        require_memory(
            2 * BYTES_PER_LINK * n * k,
            f"A graph of {k:,} neighbours for each of {n:,} places",
            f"Lower {option('n_neighbors')}.",
        )
        found, lengths = nearest_places(places, places.points, k + 1)
        # A metric may put other places at distance 0, so a place need not head its own list.
        others = found != np.arange(n)[:, None]
        others[others.all(axis=1), -1] = False
        return cls(found[others].reshape(n, k), lengths[others].reshape(n, k))

    def graph(self, values: Floats, mutual: bool) -> csr_array:
        """A symmetric matrix with one of `values` for each link."""
        one_way = self._one_way(values)
        return one_way.minimum(one_way.T) if mutual else one_way.maximum(one_way.T)

    def component_sizes(self, mutual: bool) -> Ints:
        ones = np.ones(self.places.shape)
        links = self.graph(ones, mutual) if mutual else self._one_way(ones)
        return np.bincount(connected_components(links, directed=False)[1])

    def _one_way(self, values: Floats) -> csr_array:
        n, k = self.places.shape
        return csr_array((values.ravel(), (np.arange(n).repeat(k), self.places.ravel())), shape=(n, n))


def usual_neighbours(n_places: int) -> int:
    """Return ceil(ln n), as von Luxburg's tutorial (2007) suggests."""
    return max(1, int(np.ceil(np.log(n_places))))


def neighbour_graph(
    places: Places, n_neighbors: int | None, mutual: bool, scale: float | None, k: int | None
) -> tuple[csr_array, int, Floats]:
    """Return the similarities of nearest neighbours, how many each place has, and each place's scale.

    The usual number is raised while it leaves tiny components, or many places outside the `k` largest.
    With no `k`, it is raised while that changes the number of components.
    """
    # On the Earth, the quick lengths are right to ten digits, which is plenty for a similarity.
    places, usual = replace(places, space=places.space.approximate()), usual_neighbours(len(places))
    neighbours = NearestPlaces.find(places, n_neighbors or usual)
    for _ in range(0 if n_neighbors else _MOST_RAISES):
        sizes = neighbours.component_sizes(mutual)
        has_tiny_parts = sizes.min() < usual
        spare = np.sort(sizes)[: -(k or 1)].sum()
        if not has_tiny_parts and spare <= (_ISLANDS_SHARE * len(places) if k else 0):
            break
        more = NearestPlaces.find(places, int(np.ceil(_GROWTH * neighbours.places.shape[1])))
        if k is None and not has_tiny_parts and len(more.component_sizes(mutual)) == len(sizes):
            break
        neighbours = more
    scales = _scales(neighbours, scale)
    values = _similarities(neighbours.lengths, scales[:, None], scales[neighbours.places])
    return neighbours.graph(values, mutual), neighbours.places.shape[1], scales


def radius_graph(places: Places, radius: float, scale: float | None) -> tuple[csr_array, Floats]:
    """Return the similarities of the places within `radius` of each other, and each place's scale."""
    first, second, lengths = pairs_within(places, radius)
    scales = _scales(NearestPlaces.find(places, usual_neighbours(len(places))), scale)
    values = _similarities(lengths, scales[first], scales[second])
    upper = csr_array((values, (first, second)), shape=(len(places),) * 2)
    return upper + upper.T, scales


def read_similarities(matrix: Any) -> csr_array:
    """Check the user's matrix, dense or sparse."""
    matrix = matrix if issparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"A similarity matrix must be square, and of numbers; "
            f"this one is {matrix.dtype} of shape {matrix.shape}."
        )
    n_links = matrix.nnz if issparse(matrix) else int(np.count_nonzero(matrix))
    require_memory(
        BYTES_PER_LINK * n_links,
        f"A similarity matrix with {n_links:,} entries above 0",
        "Set the weak similarities to 0, or pass the places themselves.",
    )
    graph = csr_array(matrix, dtype=np.float64, copy=True)
    graph.sum_duplicates()
    for faulty, fault in ((~np.isfinite(graph.data), "NaN or infinite"), (graph.data < 0, "negative")):
        if faulty.any():
            rows = np.unique(_rows(graph)[faulty]).tolist()
            raise InputError(f"A similarity is {fault} in {ROWS}. Use 0 for no link.", rows=rows)
    gaps = abs(graph - graph.T).tocoo()
    if gaps.nnz and gaps.data.max() > 1e-6 * graph.data.max():
        row, column = (int(each[gaps.data.argmax()]) for each in gaps.coords)
        raise InputError(
            f"A similarity matrix must be symmetric, but [{row}, {column}] is {graph[row, column]:g} and "
            f"[{column}, {row}] is {graph[column, row]:g}. (S + S.T) / 2 is a symmetric one."
        )
    return graph / 2 + graph.T / 2


def significant_links(graph: csr_array) -> csr_array:
    """Drop the diagonal, and the links lost in rounding at both ends, which no eigensolver could see."""
    links = graph - diags_array(graph.diagonal())
    degrees = links.sum(axis=1)
    least = _NEGLIGIBLE * np.minimum(degrees[_rows(links)], degrees[links.indices])
    links.data[links.data < np.maximum(least, _UNDERFLOW * links.data.max(initial=0))] = 0
    links.eliminate_zeros()
    return links


def _rows(graph: csr_array) -> Ints:
    return np.arange(graph.shape[0]).repeat(np.diff(graph.indptr))


def _scales(neighbours: NearestPlaces, scale: float | None) -> Floats:
    """The user's σ for every place; else each one's own (Zelnik-Manor and Perona 2004), as density varies."""
    n, k = neighbours.lengths.shape
    if scale is not None or k == 0:
        return np.full(n, scale or 1.0)
    return neighbours.lengths[:, : usual_neighbours(n)].mean(axis=1)


def _similarities(lengths: Floats, first_scales: Floats, second_scales: Floats) -> Floats:
    sigma = np.maximum((first_scales + second_scales) / 2, lengths / 100)  # exp(-100²) is 0 already.
    return np.exp(-(np.divide(lengths, sigma, out=np.zeros(lengths.shape), where=lengths > 0) ** 2))
