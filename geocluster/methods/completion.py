"""The methods' options once more, in the only form that editors can complete as `**options`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from geocluster.methods.base import Effort, Length, Metric


class MethodOptions(TypedDict, total=False):
    """A test says when an option of the table is missing here."""

    metric: Metric
    ellipsoid: Any
    n_jobs: int | None
    nodata: float | Sequence[float] | None
    random_state: Any
    init: Any
    n_init: int | None
    effort: Effort
    max_iter: int
    tol: float
    fixed_centers: Any
    attributes: str | Sequence[str] | None
    attribute_share: float | None
    scale: Literal["zscore", "rank", "log"] | None
    missing: Literal["drop", "neighbours"] | None
    balanced: bool | float | Mapping[str, float]
    contiguous: bool | None
    adjacency: Any
    current: Any
    retire: Any
    max_moved: float | None
    locked: Any
    together: Any
    min_size: int | None
    max_size: int | None
    min_weight: float | None
    max_weight: Any
    capacities: Mapping[str, float] | None
    max_radius: Length | None
    fuzziness: float
    graph: Literal["knn", "mutual_knn", "radius"] | None
    n_neighbors: int | None
    radius: Length | None
    kernel_scale: Length | None
    laplacian: Literal["random_walk", "symmetric", "unnormalized"]
    assign: Literal["kmeans", "kmedoids"]
    eps: Length | None
    min_samples: float | None
    min_cluster_size: float
    cluster_selection_method: Literal["eom", "leaf"]
    cluster_selection_epsilon: Length | None
    time: Any
    eps_time: Any
    time_format: str | None
    between: Literal["centers", "edges"] | None
    min_duration: Any
    max_gap: Any
    value: Any
    cases: Any
    controls: Any
    population: Any
    statistic: Literal["gi", "moran"]
    cell: Length | None
    area: Any
    alpha: float
    correction: str | None
    permutations: int
    max_share: float
    time_step: Any
    max_duration: Any
    recent: bool | None
    candidates: Any
    goal: Literal["travel", "coverage", "farthest"]
