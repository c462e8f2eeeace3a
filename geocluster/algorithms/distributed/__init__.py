"""K-means and k-medians on a Dask frame, in a few passes over its partitions."""

from geocluster.algorithms.distributed.fit import check_distributable, fit_partitioned, predict_partitioned

__all__ = ["check_distributable", "fit_partitioned", "predict_partitioned"]
