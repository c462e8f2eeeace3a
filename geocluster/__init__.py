"""Geodesic clustering of latitude/longitude data."""

from importlib import import_module
from typing import TYPE_CHECKING

# Type checkers and editors read these imports. At run time each name is imported on first use instead,
# because numba, scikit-learn and cartopy take seconds to load.
if TYPE_CHECKING:
    from geocluster import datasets
    from geocluster.algorithms.scores.silhouette import silhouette_samples, silhouette_score
    from geocluster.errors import InputError
    from geocluster.estimators import (
        DBSCAN,
        HDBSCAN,
        FuzzyCMeans,
        HotSpots,
        KMeans,
        KMedians,
        KMedoids,
        Regions,
        Scan,
        SiteSelection,
        SpectralClustering,
        Stops,
    )
    from geocluster.geometry.measures import distance, mean_center, median_center
    from geocluster.geometry.metrics import vectorized
    from geocluster.results.bundle.loading import load
    from geocluster.results.comparison import Comparison, compare
    from geocluster.results.result import ClusterResult
    from geocluster.workflow.choice import choose_k
    from geocluster.workflow.entry import cluster

    __version__: str
else:
    _HOMES = {
        "algorithms.scores.silhouette": "silhouette_samples silhouette_score",
        "results.bundle.loading": "load",
        "results.comparison": "compare Comparison",
        "workflow.choice": "choose_k",
        "workflow.entry": "cluster",
        "results.result": "ClusterResult",
        "errors": "InputError",
        "geometry.measures": "distance mean_center median_center",
        "geometry.metrics": "vectorized",
    }

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("geocluster")
        if name not in __all__:
            raise AttributeError(f"module 'geocluster' has no attribute {name!r}")
        if name == "datasets":
            return import_module("geocluster.datasets")
        home = next((home for home, names in _HOMES.items() if name in names.split()), "estimators")
        return getattr(import_module(f"geocluster.{home}"), name)

    def __dir__() -> list[str]:
        return sorted(__all__)


__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "ClusterResult",
    "Comparison",
    "FuzzyCMeans",
    "HotSpots",
    "InputError",
    "KMeans",
    "KMedians",
    "KMedoids",
    "Regions",
    "Scan",
    "SiteSelection",
    "SpectralClustering",
    "Stops",
    "choose_k",
    "cluster",
    "compare",
    "datasets",
    "distance",
    "load",
    "mean_center",
    "median_center",
    "silhouette_samples",
    "silhouette_score",
    "vectorized",
]
