"""The one call that takes a layer to its clusters."""

from typing import Any

from geocluster.clustering.fitting import fit_task
from geocluster.clustering.result import ClusterResult
from geocluster.clustering.rows import Reading
from geocluster.clustering.task import prepare


def cluster(
    data: Any,
    k: int | str | None = None,
    *,
    method: str = "kmeans",
    weight: Any = None,
    by: Any = None,
    order: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    crs: Any = None,
    layer: str | None = None,
    encoding: str | None = None,
    keep_zeros: bool = False,
    columns: Any = None,
    column: str = "cluster",
    matrix: Any = None,
    **options: Any,
) -> ClusterResult:
    """Cluster a layer by true distance on the ellipsoid. Rows with no location are kept, in no cluster.

    >>> places = [(0, 179), (0, -179), (1, 180), (50, 8)]
    >>> cluster(places, k=2, order="latlon").labels.tolist()
    [0, 0, 0, 1]

    Parameters
    ----------
    data : path, GeoDataFrame, GeoSeries, DataFrame or array
        It is never changed.
    k : int or "auto"
        How many clusters. Leave it out for dbscan and hdbscan, or to get as few as `max_radius`,
        `max_size` or `max_weight` allows.
    method : {"kmeans", "kmedians", "kmedoids", "fuzzy", "spectral", "dbscan", "hdbscan"}
    weight, by : a column's name, or a value for each row
        What each row counts for; and groups to cluster one by one, into `k` clusters each.
    order : {"latlon", "lonlat"}
        The columns of a bare array.
    lat, lon, crs, layer, encoding
        How to read an input that doesn't say.
    keep_zeros : bool
        Take rows at exactly (0, 0) for places, not for placeholders.
    columns : list of names
        The columns to cluster by, with a planar metric such as "euclidean".
    column : str
        What to call the new column. It gets a suffix if the layer has that name.
    matrix : array, sparse matrix or path
        Distances (kmedoids) or similarities (spectral) between the rows of `data`.
    **options
        For the method's estimator. `fixed_centers` and `init` may be arrays, layers or files.
    """
    reading = Reading(order, lat, lon, crs, layer, encoding, columns, keep_zeros)
    task = prepare(
        data, k, reading, method=method, weight=weight, by=by, column=column, matrix=matrix, **options
    )
    return ClusterResult(task, fit_task(task))
