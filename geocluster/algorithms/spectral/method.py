"""Spectral clustering: embed a graph by its Laplacian's eigenvectors, and cluster the embedding."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from geocluster.algorithms.estimator import Fit
from geocluster.algorithms.partition import too_few_places
from geocluster.algorithms.place_labels import fit_of_places
from geocluster.algorithms.sample import Sample
from geocluster.algorithms.spectral.assigning import assign_labels
from geocluster.algorithms.spectral.joining import join_most_similar, join_nearest
from geocluster.algorithms.spectral.laplacian import (
    indicators,
    require_room,
    smallest_eigenpairs,
)
from geocluster.algorithms.spectral.similarity import neighbour_graph, radius_graph, significant_links
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.neighbours.places import Places
from geocluster.geometry.neighbours.queries import nearest_places
from geocluster.geometry.units import read_length
from geocluster.methods.base import AUTO
from geocluster.methods.spectral import SpectralMethod
from geocluster.notices import notice
from geocluster.options import check_count

if TYPE_CHECKING:
    from geocluster.geometry.distance.matrix_space import MatrixSpace

_MOST_BY_EIGENGAP = 20
_SPARE_EIGENVALUES = 5
_LEAST_SHARE = (
    1e-30  # Lighter weights are raised to this share of the heaviest, so that products stay above 0.
)


def fit(method: SpectralMethod, sample: Sample) -> Fit:
    """Cut the user's graph of similarities, or one that links each place to its neighbours."""
    k = None if method.n_clusters == AUTO else check_count(method.n_clusters, "n_clusters")
    if method.by_table:
        return _fit_similarities(method, sample, cast("MatrixSpace", sample.space).matrix, k)
    places = Places.gather(sample.space, sample.points, sample.weights)
    if k and k > len(places):
        raise too_few_places(k, len(places), len(places.of_rows))
    similarities, n_neighbors, scales = _link_places(method, places, k)
    nearest = nearest_places(places, sample.weightless, 1)[0][:, 0]
    nodes = places.to_rows(np.arange(len(places)), nearest)
    graph = _Graph(similarities, places.weights, sample.weight_unit, nodes, partial(join_nearest, places))
    labels, details = _cut(method, graph, k)
    details["kernel_scale"] = scales[nodes] if method.kernel_scale is None else float(scales[0])
    details |= {"affinity_matrix": _between_rows(places, similarities), "n_neighbors": n_neighbors}
    return fit_of_places(places, labels, labels[nearest], **details)


class _Graph(NamedTuple):
    similarities: csr_array
    weights: Floats
    weight_unit: float
    nodes: Ints  # This is the node that stands for each row.
    join: Callable[[Ints, int], Ints]  # It makes k groups of more connected components than that.


def _link_places(
    method: SpectralMethod, places: Places, k: int | None
) -> tuple[csr_array, int | None, Floats]:
    """Return the similarities, the number of neighbours if that is what links, and each place's scale."""
    kind, in_metres = method.graph or ("knn" if method.radius is None else "radius"), places.space.in_metres
    _refuse_options(method, ["n_neighbors" if kind == "radius" else "radius"], f"graph={kind!r}")
    scale = (
        None if method.kernel_scale is None else read_length(method.kernel_scale, "kernel_scale", in_metres)
    )
    if kind != "radius":
        count = None if method.n_neighbors is None else check_count(method.n_neighbors, "n_neighbors")
        return neighbour_graph(places, count, kind == "mutual_knn", scale, k)
    if method.radius is None:
        raise InputError(f"graph='radius' needs {option('radius')}, such as '5km'.")
    similarities, scales = radius_graph(places, read_length(method.radius, "radius", in_metres), scale)
    return similarities, None, scales


def _fit_similarities(method: SpectralMethod, sample: Sample, given: csr_array, k: int | None) -> Fit:
    _refuse_options(method, ["graph", "n_neighbors", "radius", "kernel_scale"], "metric='precomputed'")
    counted, weightless = np.flatnonzero(sample.weights), np.flatnonzero(sample.weights == 0)
    if k and k > len(counted):
        raise too_few_places(k, len(counted), len(sample.weights))
    # A row with no weight follows the row that it is most like, if there is one.
    similarities, to_counted, nodes = given, given[weightless][:, counted], np.cumsum(sample.weights > 0) - 1
    if len(weightless):
        similarities, nodes[weightless] = given[counted][:, counted], to_counted.argmax(axis=1)
    join = partial(join_most_similar, similarities)
    labels, details = _cut(
        method, _Graph(similarities, sample.weights[counted], sample.weight_unit, nodes, join), k
    )
    labels = labels[nodes]
    labels[weightless[to_counted.sum(axis=1) == 0]] = -1
    return Fit(sample.space.builtin, labels, None, details=details | {"affinity_matrix": given})


def _refuse_options(method: SpectralMethod, keywords: list[str], setting: str) -> None:
    for keyword in keywords:
        if method.options()[keyword] is not None:
            raise InputError(f"{option(keyword)} has no meaning with {setting}. Leave it out.")


def _cut(method: SpectralMethod, graph: _Graph, k: int | None) -> tuple[Ints, dict[str, Any]]:
    """Label the graph's nodes. Also give the eigenvalues and the other details of the fit."""
    weights, links = graph.weights, significant_links(graph.similarities)
    n_parts, parts = connected_components(links, directed=False)
    shares = np.maximum(weights / weights.max(), _LEAST_SHARE)
    # Each copy of a row is linked to every copy of its neighbours, and to its own by the diagonal.
    links.data *= shares.repeat(np.diff(links.indptr)) * shares[links.indices]
    copies = np.maximum(weights * graph.weight_unit, 1)
    degrees = links.sum(axis=1) + graph.similarities.diagonal() * shares**2 * (1 - 1 / copies)
    masses = shares if method.laplacian == "unnormalized" else np.where(degrees > 0, degrees, shares)
    if k is None and n_parts > 1:
        k = n_parts
    count = min(k + _SPARE_EIGENVALUES if k else _MOST_BY_EIGENGAP + 1, len(weights))
    require_room(len(graph.nodes), count)
    if k and n_parts > k:
        notice(f"The graph is in {n_parts:,} pieces. The nearest were joined to make {k:,} clusters.")
        parts = graph.join(parts, k)
        spectrum, vectors = np.zeros(min(count, n_parts)), indicators(parts, masses)
    else:
        spectrum, vectors = smallest_eigenpairs(links, masses, parts, count)
        spectrum *= weights.max() * graph.weight_unit if method.laplacian == "unnormalized" else 1
    k = k or _widest_gap(spectrum)
    embedding = vectors = vectors[:, :k]
    if method.laplacian == "symmetric":
        embedding = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors = vectors * np.sqrt(masses / shares)[:, None]
    if n_parts < k:
        parts = assign_labels(method, embedding, shares)
    details = {"n_clusters": k, "n_connected_components": n_parts, "spectrum": spectrum}
    details |= {"eigenvalues": spectrum[:k].copy(), "eigenvectors": vectors[graph.nodes]}
    return parts, details | {"embedding": embedding[graph.nodes]}


def _widest_gap(values: Floats) -> int:
    """The k of at least 2 after which the eigenvalues rise most."""
    # Plain gaps widen with k even where there are no clusters. Cube roots level them out.
    return 1 if len(values) < 3 else 2 + int(np.diff(np.cbrt(values[1:])).argmax())


def _between_rows(places: Places, similarities: csr_array) -> csr_array:
    """The similarities at each place's first row, and 1 between that and its other rows."""
    links, rows = similarities.tocoo(), np.flatnonzero(places.of_rows >= 0)
    copies = np.setdiff1d(rows, places.first_rows, assume_unique=True)
    originals = places.first_rows[places.of_rows[copies]]
    first = np.concatenate([places.first_rows[links.coords[0]], copies, originals])
    second = np.concatenate([places.first_rows[links.coords[1]], originals, copies])
    values = np.append(links.data, np.ones(2 * len(copies)))
    return csr_array((values, (first, second)), shape=(len(places.of_rows),) * 2)
