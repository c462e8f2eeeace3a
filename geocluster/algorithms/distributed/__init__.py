"""k-means and k-medians on Dask, in a few passes over the partitions."""
