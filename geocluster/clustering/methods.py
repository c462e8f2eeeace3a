"""From a method's name and the user's options to an estimator."""

import inspect
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import geocluster
from geocluster.algorithms.estimator import LIMITS_THAT_SET_K, check_choice, check_count
from geocluster.errors import InputError, option

METHODS = {
    "kmeans": "KMeans",
    "kmedians": "KMedians",
    "kmedoids": "KMedoids",
    "fuzzy": "FuzzyCMeans",
    "spectral": "SpectralClustering",
    "dbscan": "DBSCAN",
    "hdbscan": "HDBSCAN",
}
AUTO = "auto"


def read_method(method: Any) -> str:
    """The method's name, however it was spelled.

    >>> read_method("K-Means")
    'kmeans'
    """
    return check_choice(str(method).lower().replace("-", "").replace("_", ""), "method", METHODS)


def make_estimator(method: str, k: Any, options: Mapping[str, Any]) -> Any:
    """The estimator, unfitted. An option that it doesn't take is refused by name."""
    parameters = _parameters(method)
    for keyword in options:
        if keyword == "n_clusters":
            raise InputError("Give the number of clusters as k, not as n_clusters.")
        if keyword not in parameters:
            raise _not_taken(method, keyword)
    if "n_clusters" in parameters:
        options = {**options, "n_clusters": _read_k(method, k, options)}
    elif k is not None:
        raise InputError(f"Method {method!r} finds the number of clusters itself, so it takes no k (-k).")
    return getattr(geocluster, METHODS[method])(**options)


def has_limit_that_sets_k(options: Mapping[str, Any]) -> bool:
    """Whether, with no k, the options ask for as few clusters as will do."""
    return any(options.get(keyword) is not None for keyword in LIMITS_THAT_SET_K)


def _read_k(method: str, k: Any, options: Mapping[str, Any]) -> int | str | None:
    if isinstance(k, str) and k.lower() == AUTO:
        return AUTO
    if k is not None:
        return check_count(k, "n_clusters")
    if not has_limit_that_sets_k(options) and options.get("fixed_centers") is None:
        raise InputError(f"Method {method!r} needs k (-k): a number of clusters, or 'auto'.")
    return None


def _parameters(method: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(getattr(geocluster, METHODS[method])).parameters


def _not_taken(method: str, keyword: str) -> InputError:
    if takers := [other for other in METHODS if keyword in _parameters(other)]:
        return InputError(
            f"Method {method!r} doesn't take {option(keyword)}. It is for: {', '.join(takers)}."
        )
    known = [*_parameters(method), "weight", "column", "columns", "encoding", "layer", "method"]
    hint = "".join(f" Did you mean {close}=?" for close in get_close_matches(keyword, known, n=1))
    return InputError(f"There is no option {keyword}=.{hint}")
