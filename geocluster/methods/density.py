"""The methods that find dense clusters, and leave other rows as noise."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from geocluster.methods.base import TIME_FORMAT, Length, Method
from geocluster.options import (
    Option,
    name_or_names,
)

_TIME = Option(
    "The column that says when each row happened, or a date's and a clock's.",
    "COL[,COL]",
    name_or_names,
    names="columns",
    needs=("eps_time",),
)
_EPS_TIME = Option("How close in time neighbours are, such as 30d or 2h.", "DURATION", needs=("time",))


@dataclass(eq=False, repr=False)
class DbscanMethod(Method):
    name, module, on_network, finds_density = "dbscan", "density.dbscan", True, True
    noun = "dense cluster"

    eps: Annotated[Length | None, "The radius of a neighbourhood, such as 500m."] = None
    min_samples: Annotated[float, "The rows, or the weight, that make a neighbourhood dense."] = 5
    _: KW_ONLY
    time: Annotated[Any, _TIME] = None
    eps_time: Annotated[Any, _EPS_TIME] = None
    time_format: Annotated[str | None, TIME_FORMAT] = None


@dataclass(eq=False, repr=False)
class HdbscanMethod(Method):
    name, module, finds_density = "hdbscan", "density.hdbscan", True
    noun = "dense cluster"

    min_cluster_size: Annotated[float, "The fewest rows, or the least weight, in a cluster."] = 5
    min_samples: Annotated[float | None, "Density is judged by the radius that holds this many."] = None
    _: KW_ONLY
    cluster_selection_method: Annotated[Literal["eom", "leaf"], "Keep lasting or small clusters."] = "eom"
    cluster_selection_epsilon: Annotated[Length | None, "Don't separate clusters nearer than this."] = None
