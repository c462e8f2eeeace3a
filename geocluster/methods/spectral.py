"""Spectral clustering's row of the table."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from geocluster.methods.base import SEED, Length, Method


@dataclass(eq=False, repr=False)
class SpectralMethod(Method):
    name, module, matrix_of, chooses_k = "spectral", "spectral.method", "similarities", True

    n_clusters: Annotated[int | str, "How many clusters, or auto to judge by the eigenvalues."] = 8
    _: KW_ONLY
    graph: Annotated[Literal["knn", "mutual_knn", "radius"] | None, "Which places are linked."] = None
    n_neighbors: Annotated[int | None, "How many neighbours a place has; about ln n by default."] = None
    radius: Annotated[Length | None, "Link the places that are this close."] = None
    kernel_scale: Annotated[Length | None, "The distance at which similarity falls to 1/e."] = None
    laplacian: Annotated[
        Literal["random_walk", "symmetric", "unnormalized"], "How the graph is normalised."
    ] = "random_walk"
    assign: Annotated[Literal["kmeans", "kmedoids"], "What clusters the embedding."] = "kmeans"
    random_state: Annotated[Any, SEED] = 0
