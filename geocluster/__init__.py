"""Geodesic clustering of latitude/longitude data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geocluster.errors import InputError as InputError

# Each name is imported on first use: numba, scikit-learn and cartopy take seconds to load.
_HOMES = {
    "InputError": "errors",
    "distance": "geometry.measures",
    "mean_center": "geometry.measures",
    "median_center": "geometry.measures",
    "vectorized": "geometry.metrics",
    "KMeans": "algorithms.kmeans",
    "KMedians": "algorithms.kmeans",
    "KMedoids": "algorithms.kmedoids",
    "FuzzyCMeans": "algorithms.fuzzy",
    "SpectralClustering": "algorithms.spectral",
    "DBSCAN": "algorithms.dbscan",
    "HDBSCAN": "algorithms.hdbscan",
    "silhouette_samples": "algorithms.silhouette",
    "silhouette_score": "algorithms.silhouette",
    "cluster": "clustering",
    "choose_k": "clustering",
    "ClusterResult": "clustering",
}
__all__ = [*_HOMES, "datasets"]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("geocluster.datasets")
    if name == "__version__":
        return import_module("importlib.metadata").version("geocluster")
    if name in _HOMES:
        return getattr(import_module(f"geocluster.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'geocluster' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
