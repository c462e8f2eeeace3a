"""The estimator `SpectralClustering`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from geocluster.algorithms.estimator import by_falling_weight, check_choice, check_count
from geocluster.algorithms.graphs.estimator import GraphClusterer, to_rows
from geocluster.algorithms.graphs.joining import join_most_similar, join_nearest
from geocluster.algorithms.graphs.laplacian import indicators, require_room, smallest_eigenpairs
from geocluster.algorithms.graphs.similarity import (
    firm_links,
    neighbour_graph,
    radius_graph,
    read_similarities,
)
from geocluster.algorithms.kmeans import KMeans
from geocluster.algorithms.partition import too_few_places
from geocluster.arrays import Floats, Ints
from geocluster.errors import InputError, option
from geocluster.geometry.coordinates import refuse_partitioned
from geocluster.geometry.neighbours import nearest_places
from geocluster.geometry.places import Places
from geocluster.geometry.weights import read_weights
from geocluster.notices import notice
from geocluster.threads import use_threads

_MOST_BY_EIGENGAP = 20
_SPARE_EIGENVALUES = 5
_LEAST_SHARE = 1e-30


class SpectralClustering(GraphClusterer):
    """Clusters of any shape, by cutting a graph of neighbours where its links are weak.

    >>> rings = [(lat, lon) for lat in (89.8, 88) for lon in range(0, 360, 9)]
    >>> labels = SpectralClustering(2, order="latlon").fit_predict(rings)
    >>> len(set(labels[:40])), len(set(labels[40:])), len(set(labels))
    (1, 1, 2)

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes the number of connected components or, if that is 1, the widest eigengap up to 20.
    graph : {"knn", "mutual_knn", "radius"}, optional
        Link two places if either is among the other's nearest, if both are, or if they are within
        `radius`. The default is "knn", or "radius" if a radius is given.
    n_neighbors : int, optional
        By default ceil(ln n) for n distinct places, raised where that would shatter the graph.
    radius : float or str, optional
        Metres, or text such as "5km".
    kernel_scale : float or str, optional
        σ in the similarity exp(-(d/σ)²). By default it follows the local spacing of the places.
    laplacian : {"random_walk", "symmetric", "unnormalized"}
        Shi and Malik's; Ng, Jordan and Weiss's, with rows scaled to unit length; or D − W itself.
    assign : {"kmeans", "kmedoids"}
        What clusters the embedding.
    metric, order, ellipsoid, random_state, n_jobs
        As for `KMeans`. With metric="precomputed", `X` is a symmetric matrix of similarities.

    Attributes
    ----------
    labels_ : each row's cluster, numbered from 0 by falling weight.
    cluster_centers_ : each cluster's weighted mean, unless the metric is "precomputed".
    n_clusters_, n_connected_components_ : how many clusters, and how many pieces the graph has.
    eigenvalues_, eigenvectors_ : the k smallest eigenvalues, and a column for each.
    spectrum_ : those eigenvalues and the next few, to judge the gap by.
    embedding_ : the rows that were clustered.
    affinity_matrix_ : the similarities of the rows, sparse. A repeated row is linked only to its first copy.
    n_neighbors_, kernel_scale_ : the number of neighbours used, if any, and σ: one, or by default each row's.
    """

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        graph: str | None = None,
        n_neighbors: int | None = None,
        radius: float | str | None = None,
        kernel_scale: float | str | None = None,
        laplacian: str = "random_walk",
        assign: str = "kmeans",
        metric: Any = "geodesic",
        order: str | None = None,
        ellipsoid: Any = "WGS84",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.graph = graph
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.kernel_scale = kernel_scale
        self.laplacian = laplacian
        self.assign = assign
        self.metric = metric
        self.order = order
        self.ellipsoid = ellipsoid
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. An integer weight acts as that many copies of its row."""
        k = None if self.n_clusters == "auto" else check_count(self.n_clusters, "n_clusters")
        check_choice(self.laplacian, "laplacian", ["random_walk", "symmetric", "unnormalized"])
        check_choice(self.assign, "assign", ["kmeans", "kmedoids"])
        with use_threads(self.n_jobs):
            (self._fit_matrix if self.metric == "precomputed" else self._fit_places)(X, sample_weight, k)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.sparse = self.metric == "precomputed"
        return tags

    def _fit_places(self, X: Any, sample_weight: Any, k: int | None) -> None:
        places, weightless = self._read_places(X, sample_weight)
        if k and k > len(places):
            raise too_few_places(k, len(places), len(places.of_rows))
        similarities, scales = self._link_places(places, k)
        nearest = nearest_places(places, weightless, 1)[0][:, 0]
        nodes = to_rows(places, np.arange(len(places)), nearest)
        labels = self._cut(similarities, places.weights, k, nodes, partial(join_nearest, places))
        self._set_clusters(places, labels, labels[nearest])
        self.affinity_matrix_ = _between_rows(places, similarities)
        self.kernel_scale_ = scales[nodes] if self.kernel_scale is None else float(scales[0])

    def _link_places(self, places: Places, k: int | None) -> tuple[csr_array, Floats]:
        kind = self.graph if self.graph is not None else "knn" if self.radius is None else "radius"
        check_choice(kind, "graph", ["knn", "mutual_knn", "radius"])
        self._refuse_options(["n_neighbors" if kind == "radius" else "radius"], f"graph={kind!r}")
        scale = None if self.kernel_scale is None else self._read_length(self.kernel_scale, "kernel_scale")
        self.n_neighbors_: int | None = None
        if kind == "radius":
            if self.radius is None:
                raise InputError(f"graph='radius' needs {option('radius')}, such as '5km'.")
            return radius_graph(places, self._read_length(self.radius, "radius"), scale)
        count = None if self.n_neighbors is None else check_count(self.n_neighbors, "n_neighbors")
        similarities, self.n_neighbors_, scales = neighbour_graph(
            places, count, kind == "mutual_knn", scale, k
        )
        return similarities, scales

    def _fit_matrix(self, X: Any, sample_weight: Any, k: int | None) -> None:
        refuse_partitioned(X, type(self).__name__)
        self._refuse_options(["graph", "n_neighbors", "radius", "kernel_scale"], "metric='precomputed'")
        self.affinity_matrix_ = read_similarities(
            validate_data(self, X, accept_sparse=["csr", "csc", "coo"], ensure_all_finite=False)
        )
        weights = read_weights(sample_weight, self.affinity_matrix_.shape[0], X)
        counted = np.flatnonzero(weights)
        if k and k > len(counted):
            raise too_few_places(k, len(counted), len(weights))
        similarities, weightless = self.affinity_matrix_, np.flatnonzero(weights == 0)
        likenesses = similarities[weightless][:, counted]
        # A row with no weight follows the row that it is most like, if there is one.
        nodes = np.cumsum(weights > 0) - 1
        if len(weightless):
            similarities, nodes[weightless] = similarities[counted][:, counted], likenesses.argmax(axis=1)
        labels = self._cut(similarities, weights[counted], k, nodes, partial(join_most_similar, similarities))
        self.labels_ = by_falling_weight(labels, weights[counted], self.n_clusters_)[0][nodes]
        self.labels_[weightless[likenesses.sum(axis=1) == 0]] = -1

    def _refuse_options(self, keywords: list[str], setting: str) -> None:
        for keyword in keywords:
            if getattr(self, keyword) is not None:
                raise InputError(f"{option(keyword)} has no meaning with {setting}. Leave it out.")

    def _cut(
        self,
        similarities: csr_array,
        weights: Floats,
        k: int | None,
        nodes: Ints,
        join: Callable[[Ints, int], Ints],
    ) -> Ints:
        """Label the graph's nodes, and set the spectral attributes. `nodes` gives each row's node."""
        links = firm_links(similarities)
        n_parts, parts = connected_components(links, directed=False)
        self.n_connected_components_ = n_parts
        shares = np.maximum(weights / weights.max(), _LEAST_SHARE)  # Products of these stay in range.
        # Each copy of a row is linked to every copy of its neighbours, and to its own by the diagonal.
        links.data *= shares.repeat(np.diff(links.indptr)) * shares[links.indices]
        degrees = links.sum(axis=1) + similarities.diagonal() * shares**2 * (1 - 1 / np.maximum(weights, 1))
        masses = shares if self.laplacian == "unnormalized" else np.where(degrees > 0, degrees, shares)
        if k is None and n_parts > 1:
            k = n_parts
        count = min(k + _SPARE_EIGENVALUES if k else _MOST_BY_EIGENGAP + 1, len(weights))
        require_room(len(nodes), count)
        if k and n_parts > k:
            notice(f"The graph is in {n_parts:,} pieces. The nearest were joined to make {k:,} clusters.")
            self.spectrum_ = np.zeros(min(count, n_parts))
            parts = join(parts, k)
            vectors = indicators(parts, masses)
        else:
            self.spectrum_, vectors = smallest_eigenpairs(links, masses, parts, count)
            self.spectrum_ *= weights.max() if self.laplacian == "unnormalized" else 1
        self.n_clusters_ = k = k or _widest_gap(self.spectrum_)
        embedding = vectors = vectors[:, :k]
        if self.laplacian == "symmetric":
            embedding = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            vectors = vectors * np.sqrt(masses / shares)[:, None]
        self.eigenvalues_ = self.spectrum_[:k].copy()
        self.eigenvectors_, self.embedding_ = vectors[nodes], embedding[nodes]
        return parts if n_parts >= k else self._label_embedding(embedding, shares)

    def _label_embedding(self, embedding: Floats, weights: Floats) -> Ints:
        estimator: Any = KMeans
        if self.assign == "kmedoids":
            from geocluster.algorithms.kmedoids import KMedoids as estimator
        model = estimator(self.n_clusters_, metric="euclidean", random_state=self.random_state)
        return model.fit(embedding, sample_weight=weights).labels_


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
