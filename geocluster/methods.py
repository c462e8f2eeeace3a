"""The table of methods. Keywords, flags, help, refusals and the estimators' signatures all come from it.

Each class with a `name` is a row, and an instance of it holds the options of one fit. Nothing heavy is
imported here, so that the command line starts quickly.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias, TypedDict, cast

from geocluster.errors import InputError, option
from geocluster.options import (
    Option,
    check_choice,
    check_count,
    check_needs,
    declared,
    name_or_names,
    number_or_text,
    split_names,
    time_columns,
    word,
)

AUTO = "auto"
Length: TypeAlias = float | str  # Metres, or text with a unit.
Metric: TypeAlias = str | Callable[..., Any]
Order: TypeAlias = Literal["latlon", "lonlat"]
Effort: TypeAlias = Literal["none", "normal", "high"]

METHODS: dict[str, type["Method"]] = {}


def _word_or_file(text: str) -> str:
    return text if "." in text else text.lower()


def _named_numbers(text: str) -> dict[str, float]:
    try:
        return {
            name.strip(): float(most) for name, most in (pair.rsplit("=", 1) for pair in split_names(text))
        }
    except ValueError:
        raise ValueError(f"{text!r} isn't a list of columns and their limits, such as kg=900,m3=8.") from None


def _codes(text: str) -> list[float] | bool:
    return text.lower() != "none" and [float(code) for code in split_names(text)]


def _file_or_rows(text: str) -> str | list[int]:
    return [int(row) for row in text.split(",")] if re.fullmatch(r"\d+(, ?\d+)*", text) else text


_K = "How many clusters, counting any fixed ones."
_SEED = Option("The seed; 0 by default.", "N", int)
_TOL = "Stop once no centre would move by this share of its cluster's RMS radius."
_ATTRIBUTES = Option("Columns to cluster by, as well as by place.", names="columns")
_SHARE = Option(
    "How much the attributes count, from 0 (only place) to 1 (only attributes).", needs=("attributes",)
)
_ADJACENCY = Option(
    "Which polygons touch: rook (they share an edge) or queen (a corner will do).", "RULE", word
)
_MAX_WEIGHT = Option(
    "The most weight in a cluster, or a column of the sites that says.", "X|COL", number_or_text
)
_TIME = Option(
    "The column that says when each row happened, or a date's and a clock's.",
    "COL[,COL]",
    name_or_names,
    names="columns",
    needs=("eps_time",),
)
_EPS_TIME = Option("How close in time neighbours are, such as 30d or 2h.", "DURATION", needs=("time",))
_TIME_FORMAT = Option("How times are written, such as %d/%m/%Y.", "FORMAT", needs=("time",))
_NODATA = Option(
    "Numbers that mean a value is missing, beside well-known ones such as -9999. False (none) keeps all.",
    "X,Y,...",
    _codes,
)
_FIXED = Option(
    "Existing sites, which stay put and come first. With a matrix, row numbers.",
    parse=_file_or_rows,
    names="input",
)


@dataclass(eq=False, repr=False, kw_only=True)
class Method:
    """What every method has. The class variables say what a method can do."""

    name: ClassVar[str] = "an earlier run"  # A saved file doesn't say which method made it.
    module: ClassVar[str]  # It lies in `geocluster.algorithms`, and has a function `fit(method, sample)`.
    power: ClassVar[int] = 0  # The method minimises Σ w·d^power, or has no objective if this is 0.
    matrix_of: ClassVar[Literal["distances", "similarities", "costs"] | None] = None  # What `matrix=` holds.
    on_dask: ClassVar[bool] = False
    on_network: ClassVar[bool] = False  # It can measure along roads.
    weighs_rows: ClassVar[bool] = True  # Weights count in the objective, and not only toward limits.
    usual_share: ClassVar[float] = 0.5  # This is how much any attributes count by default.
    chooses_k: ClassVar[bool] = False  # It has its own way to read k="auto".
    chooses_sites: ClassVar[bool] = False  # Its centres are chosen among candidates.
    centers_are_rows: ClassVar[bool] = False
    finds_density: ClassVar[bool] = False  # It leaves the rows outside its dense clusters as noise.

    # Code that serves every method reads these options, which are None for a method that doesn't take them.
    init = fixed_centers = candidates = random_state = goal = cast(Any, None)
    attributes = attribute_share = adjacency = contiguous = balanced = capacities = cast(Any, None)
    max_weight = radius = eps = time = eps_time = time_format = cast(Any, None)

    metric: Annotated[
        Metric,
        Option("geodesic (default), haversine, euclidean, one of SciPy's names or a function.", "NAME", word),
    ] = "geodesic"
    order: Annotated[Order | None, "The order of coordinates that have no names."] = None
    ellipsoid: Annotated[Any, Option("WGS84 (default), or another that pyproj knows.", "NAME", str)] = "WGS84"
    n_jobs: Annotated[int | None, "How many threads; all cores by default. Results don't change."] = None
    nodata: Annotated[Any, _NODATA] = None

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        if "name" in vars(cls):
            METHODS[cls.name] = cls

    @property
    def k(self) -> Any:
        """`n_clusters`, or None. scikit-learn takes any estimator with that name to have the option."""
        return getattr(self, "n_clusters", None)

    @property
    def by_table(self) -> bool:
        """Whether the fit is given a table, in place of coordinates."""
        return self.metric == "precomputed"

    @property
    def table(self) -> str | None:
        """What that table holds, if there is one."""
        return self.matrix_of if self.by_table else None

    def options(self) -> dict[str, Any]:
        """The value of each option."""
        return {keyword: getattr(self, keyword) for keyword in declared(type(self))}

    def with_options(self, **changes: Any) -> Self:
        """A copy with some options changed. It has its own random generator, so fits don't share draws."""
        options = self.options()
        if "random_state" in options:
            options["random_state"] = deepcopy(options["random_state"])
        return type(self)(**options | changes)

    def check(self) -> None:
        """Refuse a value that isn't among its option's choices, and options that don't go together."""
        self._check_partners()
        for keyword, meaning in declared(type(self)).items():
            if (value := getattr(self, keyword)) is not getattr(type(self), keyword) and meaning.choices:
                check_choice(value, keyword, meaning.choices)

    def check_distributable(self, *, fitting: bool = True) -> None:
        """Refuse, by name, what needs all the rows at once and so can't run on Dask."""
        if self.metric not in (known := ("geodesic", "haversine", "euclidean")):
            given = repr(self.metric) if isinstance(self.metric, str) else "a function"
            raise InputError(
                f"{option('metric')} can be distributed only as {', '.join(map(repr, known))}; got {given}."
            )
        if self.attribute_names():
            raise InputError(f"{option('attributes')} can't be distributed.")
        if not fitting:
            return
        for what in [f"Method {self.name!r}"] * (not self.on_dask) + [*map(option, self.limits())]:
            raise InputError(f"{what} can't be distributed. If the data fits in memory, cluster it there.")
        if (k := self.k) is None or isinstance(k, str):
            raise InputError(f"k={k!r} can't be distributed. Give a number, chosen on a sample if need be.")

    def limits(self) -> list[str]:
        """The limits on clusters that are set."""
        return []

    def keeps_order(self) -> bool:
        """Whether clusters keep the numbers that the fit gave them, because each has a limit of its own."""
        return False

    def is_contiguous(self) -> bool:
        """Whether each cluster must be in one piece."""
        return bool(self.contiguous)

    def uses_adjacency(self) -> bool:
        """Whether the fit needs to know which rows touch."""
        return self.is_contiguous()

    def columns_read(self) -> list[str]:
        """The columns that the options name, beside the coordinates."""
        return [*self.attribute_names(), *(self.capacities or ()), *time_columns(self.time)]

    def attribute_names(self) -> list[str]:
        """The columns to cluster by, as well as by place."""
        given = self.attributes
        if given is None or isinstance(given, str):
            return [given] if given else []
        if getattr(given, "ndim", 1) != 1 or not isinstance(given, Collection) or not len(given):
            raise InputError(
                f"{option('attributes')} must be a list of columns' names.", keyword="attributes"
            )
        return list(dict.fromkeys(map(str, given)))

    def _check_partners(self) -> None:
        """Refuse an option that would do nothing by itself, or that can't be combined with another."""
        given = {keyword for keyword, value in self.options().items() if value is not None}
        check_needs(declared(type(self)), given)
        for keyword in ("fixed_centers", "max_radius") if "attributes" in given else ():
            if keyword in given:
                raise InputError(f"{option(keyword)} can't be combined with {option('attributes')}.")
        if "adjacency" in given and not self.uses_adjacency():
            raise InputError(
                f"{option('adjacency')} is for clusters in one piece. Set {option('contiguous')}."
            )
        if "capacities" in given and not (isinstance(limits := self.capacities, Mapping) and limits):
            example = "{'kg': 900, 'm3': 8}"
            raise InputError(
                f"{option('capacities')} gives columns' limits, as in {example}; got {limits!r}."
            )

    def limits_decide_k(self) -> bool:
        """Whether, with no k, the options ask for as few clusters as will do."""
        return bool({"max_radius", "max_size", "max_weight", "capacities"} & {*self.limits()})


@dataclass(eq=False, repr=False)
class Iterative(Method):
    """A method that moves centres from `init` until they settle."""

    n_clusters: Annotated[int | None, _K] = 8
    _: KW_ONLY
    init: Annotated[
        Any, Option("k-means++, random, or the centres to start from.", "HOW", _word_or_file, names="input")
    ] = "k-means++"
    effort: Annotated[Effort, "How hard to search. With none, it is the textbook iteration."] = "normal"
    max_iter: Annotated[int, "The most iterations on the full data."] = 1000
    random_state: Annotated[Any, _SEED] = 0
    attributes: Annotated[Any, _ATTRIBUTES] = None
    attribute_share: Annotated[float | None, _SHARE] = None


@dataclass(eq=False, repr=False, kw_only=True)
class Bounded(Method):
    """A method that takes existing sites, and bounds on what each cluster holds and reaches."""

    fixed_centers: Annotated[Any, _FIXED] = None
    min_size: Annotated[int | None, "The fewest rows in a cluster."] = None
    max_size: Annotated[int | None, "The most rows in a cluster."] = None
    min_weight: Annotated[float | None, "The least weight in a cluster."] = None
    max_weight: Annotated[Any, _MAX_WEIGHT] = None
    capacities: Annotated[
        Mapping[str, float] | None,
        Option("The most of each of several columns in a cluster.", "A=X,B=Y", _named_numbers),
    ] = None
    max_radius: Annotated[Length | None, "The farthest that a row may be from its centre, such as 25km."] = (
        None
    )

    def limits(self) -> list[str]:
        bounds = ("min_size", "max_size", "min_weight", "max_weight", "capacities", "max_radius")
        return [name for name in bounds if getattr(self, name) is not None]


@dataclass(eq=False, repr=False, kw_only=True)
class Limited(Bounded, Iterative):
    """The options of k-means and k-medians, whose clusters can be held to limits."""

    module, on_dask = "kmeans.method", True

    n_init: Annotated[int | None, "How many independent starts; 1, 2 or 16 as the effort rises."] = None
    tol: Annotated[float, _TOL] = 1e-4
    balanced: Annotated[
        bool | float,
        Option(
            "Make sizes or weights even: as far as whole rows allow, or to a share such as 0.05.",
            "[X]",
            number_or_text,
            True,
        ),
    ] = False
    contiguous: Annotated[bool | None, "Keep each cluster in one piece. Balanced fits try to by default."] = (
        None
    )
    adjacency: Annotated[Any, _ADJACENCY] = None

    def limits(self) -> list[str]:
        switches = [name for name in ("balanced", "contiguous") if getattr(self, name)]
        # A share of 0 must be refused, not ignored.
        if not self.balanced and type(self.balanced) in (int, float):
            switches.append("balanced")
        return switches + super().limits()

    def keeps_order(self) -> bool:
        return isinstance(self.max_weight, Collection) and bool(getattr(self.max_weight, "ndim", 1))

    def uses_adjacency(self) -> bool:
        if self.contiguous is None:
            return bool(self.balanced) and self.attributes is None  # Attributes are meant to mix places up.
        return bool(self.contiguous)


class KMeansMethod(Limited):
    name, power = "kmeans", 2


class KMediansMethod(Limited):
    name, power = "kmedians", 1


@dataclass(eq=False, repr=False, kw_only=True)
class KMedoidsMethod(Iterative):
    name, module, power, matrix_of = "kmedoids", "kmedoids.method", 1, "distances"
    on_network = centers_are_rows = True

    fixed_centers: Annotated[Any, _FIXED] = None


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyMethod(Iterative):
    name, module, power = "fuzzy", "fuzzy", 2

    fuzziness: Annotated[float, "Above 1. Near 1 the result is that of k-means; more is softer."] = 2.0
    tol: Annotated[float, _TOL] = 1e-4


@dataclass(eq=False, repr=False)
class SpectralMethod(Method):
    name, module, matrix_of, chooses_k = "spectral", "spectral.method", "similarities", True

    n_clusters: Annotated[int | str, "How many clusters, or auto to judge by the eigenvalues."] = 8
    _: KW_ONLY
    graph: Annotated[Literal["knn", "mutual_knn", "radius"] | None, "Which places are linked."] = None
    n_neighbors: Annotated[int | None, "How many neighbours a place has; about ln n by default."] = None
    radius: Annotated[Length | None, "Link the places that are this close."] = None
    kernel_scale: Annotated[Length | None, "The distance at which similarity falls to 1/e."] = None
    laplacian: Annotated[
        Literal["random_walk", "symmetric", "unnormalized"], "How the graph is normalised."
    ] = "random_walk"
    assign: Annotated[Literal["kmeans", "kmedoids"], "What clusters the embedding."] = "kmeans"
    random_state: Annotated[Any, _SEED] = 0


@dataclass(eq=False, repr=False)
class DbscanMethod(Method):
    name, module, on_network, finds_density = "dbscan", "density.dbscan", True, True

    eps: Annotated[Length | None, "The radius of a neighbourhood, such as 500m."] = None
    min_samples: Annotated[float, "The rows, or the weight, that make a neighbourhood dense."] = 5
    _: KW_ONLY
    time: Annotated[Any, _TIME] = None
    eps_time: Annotated[Any, _EPS_TIME] = None
    time_format: Annotated[str | None, _TIME_FORMAT] = None


@dataclass(eq=False, repr=False)
class HdbscanMethod(Method):
    name, module, finds_density = "hdbscan", "density.hdbscan", True

    min_cluster_size: Annotated[float, "The fewest rows, or the least weight, in a cluster."] = 5
    min_samples: Annotated[float | None, "Density is judged by the radius that holds this many."] = None
    _: KW_ONLY
    cluster_selection_method: Annotated[Literal["eom", "leaf"], "Keep lasting or small clusters."] = "eom"
    cluster_selection_epsilon: Annotated[Length | None, "Don't separate clusters nearer than this."] = None


@dataclass(eq=False, repr=False)
class RegionsMethod(Method):
    name, module, power = "regions", "regions.method", 2
    weighs_rows, usual_share = False, 1.0

    n_clusters: Annotated[int | None, "How many regions. With none, as many as can meet a floor."] = 8
    _: KW_ONLY
    attributes: Annotated[Any, _ATTRIBUTES] = None
    attribute_share: Annotated[float | None, _SHARE] = None
    adjacency: Annotated[Any, _ADJACENCY] = None
    min_size: Annotated[int | None, "The fewest rows in a cluster."] = None
    min_weight: Annotated[float | None, "The least weight in a cluster."] = None
    effort: Annotated[Effort, "How hard to search."] = "normal"
    random_state: Annotated[Any, _SEED] = 0

    def limits(self) -> list[str]:
        return [name for name in ("min_size", "min_weight") if getattr(self, name) is not None]

    def limits_decide_k(self) -> bool:
        return bool(self.limits())

    def is_contiguous(self) -> bool:
        return True


@dataclass(eq=False, repr=False)
class SitesMethod(Bounded):
    name, module, power, matrix_of = "sites", "sites.method", 1, "costs"
    on_network = chooses_sites = True

    n_clusters: Annotated[int | None, _K] = 8
    _: KW_ONLY
    candidates: Annotated[Any, Option("The sites to choose from; by default, the rows.", names="input")] = (
        None
    )
    goal: Annotated[Literal["travel", "coverage", "farthest"], "What the choice of sites is best at."] = (
        "travel"
    )
    radius: Annotated[Length | None, "How far a site reaches, for the goal of coverage."] = None
    effort: Annotated[Effort, "How hard to search."] = "normal"
    random_state: Annotated[Any, _SEED] = 0


class MethodOptions(TypedDict, total=False):
    """The options above once more, in the only form that editors can complete as `**options`."""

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
    balanced: bool | float
    contiguous: bool | None
    adjacency: Any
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
    candidates: Any
    goal: Literal["travel", "coverage", "farthest"]


def find_method(name: Any) -> type[Method]:
    """The row of the table, however its name was spelled.

    >>> find_method("K-Means").name
    'kmeans'
    """
    return METHODS[check_choice(word(str(name)).replace("_", ""), "method", METHODS)]


def methods_that(can: Callable[[type[Method]], object]) -> str:
    """The names of the methods that pass a test, for a message."""
    return ", ".join(name for name, row in METHODS.items() if can(row))


def choose_method(name: Any, k: Any, options: Mapping[str, Any], other_keywords: list[str]) -> Method:
    """The method with these options. One that it doesn't take is refused by name."""
    row = find_method(name)
    for keyword in options:
        if keyword == "n_clusters":
            raise InputError("Give the number of clusters as k, not as n_clusters.")
        if keyword not in declared(row):
            raise _not_taken(row, keyword, other_keywords)
    if "n_clusters" in declared(row):
        options = {**options, "n_clusters": AUTO if str(k).lower() == AUTO else k}
    elif k is not None:
        raise InputError(f"Method {row.name!r} finds the number of clusters itself, so it takes no k (-k).")
    method = row(**options)
    method.check()
    if k is not None and str(k).lower() != AUTO:
        check_count(k, "n_clusters")
    if (
        k is None
        and "n_clusters" in options
        and not method.limits_decide_k()
        and options.get("fixed_centers") is None
    ):
        deciding = [each for each in declared(row) if row(**cast(Any, {each: 1})).limits_decide_k()]
        instead = f" Or set a limit that decides it: {', '.join(map(option, deciding))}." * bool(deciding)
        raise InputError(f"Method {row.name!r} needs k (-k): a number of clusters, or 'auto'.{instead}")
    if not (isinstance(method.metric, str) or callable(method.metric)):
        raise InputError(f"{option('metric')} is a name or a function. A matrix goes in {option('matrix')}.")
    if method.by_table and not row.matrix_of:
        able = methods_that(lambda other: other.matrix_of)
        raise InputError(f"Method {row.name!r} can't work from a matrix. These can: {able}.")
    return method


def _not_taken(row: type[Method], keyword: str, other_keywords: list[str]) -> InputError:
    if takers := methods_that(lambda other: keyword in declared(other)):
        return InputError(
            f"Method {row.name!r} doesn't take {option(keyword)}. It is for: {takers}.", keyword=keyword
        )
    close = get_close_matches(keyword, [*declared(row), *other_keywords], n=1)
    return InputError(
        f"There is no option {keyword}=." + "".join(f" Did you mean {each}=?" for each in close)
    )
