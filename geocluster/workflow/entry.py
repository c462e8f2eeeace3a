"""The one call that takes a layer to its clusters."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from geocluster.keywords import FitOptions, Names, spelled_out
from geocluster.notices import progress_bar
from geocluster.results.result import ClusterResult
from geocluster.workflow.fitting import fit_task
from geocluster.workflow.task import Request, prepare


@spelled_out(FitOptions)
@progress_bar("Clustering")
def cluster(
    data: Any,
    k: int | Literal["auto"] | Mapping[Any, int] | None = None,
    *,
    method: str = "kmeans",
    by: Any = None,
    total_k: int | None = None,
    like: Any = None,
    words: Mapping[str, Any] | None = None,
    column: str = "cluster",
    names: Names = None,
    stats: Mapping[str, Any] | None = None,
    **options: Unpack[FitOptions],
) -> ClusterResult:
    """Cluster a layer by true distance on the ellipsoid. Rows with no location are kept, in no cluster.

    >>> places = [(0, 179), (0, -179), (1, 180), (50, 8)]
    >>> cluster(places, k=2, order="latlon").labels.tolist()
    [0, 0, 0, 1]

    Parameters
    ----------
    data : path, GeoDataFrame, GeoSeries, DataFrame, Arrow table or array
        It is never changed.
    k : int, "auto" or a dict of each group's own
        How many clusters. Leave it out for a method that finds them, or to get as few as the limits allow.
    method : str
        One of those in docs/methods.md.
    weight, by : a column's name, or a value for each row
        What each row counts for; and groups to cluster one by one, into `k` clusters each.
    total_k : int
        So many clusters in all, which the groups share by weight.
    like : a result or its file
        Each cluster takes the number, name and colour of the earlier one that it overlaps most.
    words : dict
        What maps and reports call things, such as `{"row": "county", "PO90": "residents"}`.
    column : str
        What to call the new column. It gets a suffix if the layer has that name.
    names : list, dict, a column's name or True
        What to call the clusters. A column gives the value at each one's site or heaviest row, and True
        the best-known town in it. "describe" names them by their attributes.
    stats : dict
        Columns and their pandas aggregations, such as `{"sales": "sum"}`, for the table of clusters.
    **options
        How to read an input that doesn't say, such as `order="latlon"` for a bare array; and the options
        that `help` lists for the method's estimator. Centres may be arrays, layers or files.
    """
    describing = {"by": by, "total_k": total_k, "like": like, "words": words, "names": names, "stats": stats}
    request = Request.check(data, k, method=method, column=column, **describing, **options)
    return fit_task(prepare(data, request))
