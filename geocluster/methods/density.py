"""The methods that find dense clusters or stops, and leave other rows as noise."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from geocluster.errors import InputError, option
from geocluster.methods.base import TIME_FORMAT, Length, Method
from geocluster.options import Option, name_or_names

TIME = Option(
    "The column that says when each row happened, or a date's and a clock's.",
    "COL[,COL]",
    name_or_names,
    names="columns",
)
_BETWEEN = "Measure between the centres of lines and polygons (default), or between their edges."
_MIN_DURATION = Option("The least time that makes a stop; 5min by default.", "DURATION")
_MAX_GAP = Option("A longer silence ends a stop. By default, silence counts as staying.", "DURATION")
_EPS_TIME = Option("How close in time neighbours are, such as 30d or 2h.", "DURATION", needs=("time",))


@dataclass(eq=False, repr=False)
class DbscanMethod(Method):
    name, module, on_network, finds_density = "dbscan", "density.dbscan", True, True
    matrix_of = "neighbours"
    noun = "dense cluster"

    eps: Annotated[Length | None, "The radius of a neighbourhood, such as 500m, or auto."] = None
    min_samples: Annotated[float, "The rows, or the weight, that make a neighbourhood dense."] = 5
    _: KW_ONLY
    between: Annotated[Literal["centers", "edges"] | None, _BETWEEN] = None
    time: Annotated[Any, TIME._replace(needs=("eps_time",))] = None
    eps_time: Annotated[Any, _EPS_TIME] = None
    time_format: Annotated[str | None, TIME_FORMAT] = None

    def measures_shapes(self) -> bool:
        return self.between != "centers" and self.metric in ("geodesic", "haversine", "euclidean")

    def check(self) -> None:
        super().check()
        if self.eps is None:
            raise InputError(
                f"DBSCAN needs {option('eps')}, the radius of a neighbourhood, such as '500m' or 'auto'."
            )
        if self.chooses_eps and self.time is not None:
            raise InputError(f"With {option('time')}, give {option('eps')} as a length, and not as 'auto'.")
        if self.between == "edges" and not self.measures_shapes():
            raise InputError(
                f"{option('between')} 'edges' takes no {option('matrix')}, and no {option('metric')} but "
                "'geodesic', 'haversine' or 'euclidean'."
            )


@dataclass(eq=False, repr=False)
class HdbscanMethod(Method):
    name, module, finds_density, matrix_of = "hdbscan", "density.hdbscan", True, "neighbours"
    noun = "dense cluster"

    min_cluster_size: Annotated[float, "The fewest rows, or the least weight, in a cluster."] = 5
    min_samples: Annotated[float | None, "Density is judged by the radius that holds this many."] = None
    _: KW_ONLY
    cluster_selection_method: Annotated[Literal["eom", "leaf"], "Keep lasting or small clusters."] = "eom"
    cluster_selection_epsilon: Annotated[Length | None, "Don't separate clusters nearer than this."] = None


@dataclass(eq=False, repr=False)
class StopsMethod(Method):
    name, module, finds_stops = "stops", "density.stops", True
    noun = "stop"

    radius: Annotated[Length, "How far a fix may be from its stop's first; 100m by default."] = "100m"
    min_duration: Annotated[Any, _MIN_DURATION] = "5min"
    _: KW_ONLY
    time: Annotated[Any, TIME] = None
    time_format: Annotated[str | None, TIME_FORMAT] = None
    max_gap: Annotated[Any, _MAX_GAP] = None

    def keeps_order(self) -> bool:
        return True

    def check(self) -> None:
        super().check()
        if self.time is None:
            raise InputError(
                f"Method 'stops' needs {option('time')}, the column that says when each fix was taken."
            )
