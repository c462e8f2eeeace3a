"""`cluster()` and its result: layers, estimators, shapes and maps, joined."""

from geocluster.clustering.choice import choose_k
from geocluster.clustering.entry import cluster
from geocluster.clustering.result import ClusterResult

__all__ = ["ClusterResult", "choose_k", "cluster"]
