"""What all the rows of the table of methods have, and the options that several share."""

import re
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Final, Literal, Self, TypeAlias, cast

from geocluster.errors import InputError, option
from geocluster.options import (
    Option,
    check_choice,
    check_needs,
    declared,
    number_or_text,
    split_names,
    time_columns,
    word,
)

AUTO: Final = "auto"
Length: TypeAlias = float | str  # Metres, or text with a unit.
Metric: TypeAlias = str | Callable[..., Any]
Order: TypeAlias = Literal["latlon", "lonlat"]
Effort: TypeAlias = Literal["none", "normal", "high"]
Scale: TypeAlias = Literal["zscore", "rank", "log"]
Missing: TypeAlias = Literal["drop", "neighbours"]

METHODS: dict[str, type["Method"]] = {}


def named_numbers(text: str) -> dict[str, float]:
    """Columns with a number each, typed as kg=900,m3=8."""
    try:
        return {
            name.strip(): float(most) for name, most in (pair.rsplit("=", 1) for pair in split_names(text))
        }
    except ValueError:
        raise ValueError(f"{text!r} isn't a list of columns and their limits, such as kg=900,m3=8.") from None


def _tolerances(text: str) -> float | str | dict[str, float]:
    """What was typed for `balanced`: one share, or one for each of some columns."""
    return named_numbers(text) if "=" in text else number_or_text(text)


def _codes(text: str) -> list[float] | bool:
    return text.lower() != "none" and [float(code) for code in split_names(text)]


def _file_or_rows(text: str) -> str | list[int]:
    return [int(row) for row in text.split(",")] if re.fullmatch(r"\d+(, ?\d+)*", text) else text


K_HELP = "How many clusters, counting any fixed ones."
SEED = Option("The seed; 0 by default.", "N", int)
ATTRIBUTES = Option("Columns to cluster by, as well as by place.", names="columns")
SHARE = Option(
    "How much the attributes count, from 0 (only place) to 1 (only attributes).", needs=("attributes",)
)
SCALE = Option("How attributes are standardised; rank and log draw in long tails.", needs=("attributes",))
MISSING = Option(
    "Drop a row that lacks an attribute, or estimate it from its neighbours.", needs=("attributes",)
)
ADJACENCY = Option(
    "Which polygons touch: rook (they share an edge) or queen (a corner will do).", "RULE", word
)
_MAX_WEIGHT = Option(
    "The most weight in a cluster, or a column of the sites that says.", "X|COL", number_or_text
)
TIME_FORMAT = Option("How times are written, such as %d/%m/%Y.", "FORMAT", needs=("time",))
_NODATA = Option(
    "Numbers that mean a value is missing, beside well-known ones such as -9999. False (none) keeps all.",
    "X,Y,...",
    _codes,
)
FIXED = Option(
    "Existing sites, which stay put and come first. With a matrix, row numbers.",
    parse=_file_or_rows,
    names="input",
)


@dataclass(eq=False, repr=False, kw_only=True)
class Method:
    """What every method has. The class variables say what a method can do."""

    name: ClassVar[str] = "an earlier run"  # A saved file doesn't say which method made it.
    module: ClassVar[str]  # It lies in `geocluster.algorithms`, and has a function `fit(method, sample)`.
    noun: ClassVar[str] = ""  # Readers call one of its clusters this, whatever the options.
    power: ClassVar[int] = 0  # The method minimises Σ w·d^power, or has no objective if this is 0.
    # This is what `matrix=` holds. A table of neighbours may leave out the distances that are long.
    matrix_of: ClassVar[Literal["distances", "similarities", "costs", "neighbours"] | None] = None
    on_dask: ClassVar[bool] = False
    on_network: ClassVar[bool] = False  # It can measure along roads.
    weighs_rows: ClassVar[bool] = True  # Weights count in the objective, and not only toward limits.
    usual_share: ClassVar[float] = 0.5  # This is how much any attributes count by default.
    chooses_k: ClassVar[bool] = False  # It has its own way to read k="auto".
    chooses_sites: ClassVar[bool] = False  # Its centres are chosen among candidates.
    centers_are_rows: ClassVar[bool] = False
    tests_chance: ClassVar[bool] = False  # Its clusters are those that chance would seldom give.
    finds_density: ClassVar[bool] = False  # It leaves the rows outside its dense clusters as noise.
    finds_stops: ClassVar[bool] = False  # Its rows are the fixes of a track.

    # Code that serves every method reads these options, which are None for a method that doesn't take them.
    init = fixed_centers = candidates = random_state = goal = cast(Any, None)
    attributes = attribute_share = adjacency = contiguous = balanced = capacities = cast(Any, None)
    current = retire = max_moved = locked = together = scale = missing = cast(Any, None)
    max_weight = radius = eps = time = eps_time = time_format = between = area = cast(Any, None)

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
    def k(self) -> int | Literal["auto"] | None:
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

    @property
    def leaves_noise(self) -> bool:
        """Whether rows are in no cluster unless they stand out."""
        return self.finds_density or self.finds_stops or self.tests_chance

    @property
    def chooses_eps(self) -> bool:
        """Whether `eps` is to be read from the data."""
        return isinstance(self.eps, str) and self.eps.strip().lower() == AUTO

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
        """Whether clusters stay in the order of the fit, because their limits or its details refer to it."""
        return False

    def has_given_start(self) -> bool:
        """Whether `init` is centres. A word with no extension is a way to seed."""
        return self.init is not None and not (isinstance(self.init, str) and "." not in self.init)

    def keeps_numbers(self) -> bool:
        """Whether users know some of the clusters already, from today's plan or from locks."""
        return self.current is not None or self.locked is not None

    def is_contiguous(self) -> bool:
        """Whether each cluster must be in one piece."""
        return bool(self.contiguous)

    def uses_adjacency(self) -> bool:
        """Whether the fit needs to know which rows touch."""
        return self.is_contiguous()

    def measures_shapes(self) -> bool:
        """Whether the fit needs the whole of each line and polygon."""
        return False

    def columns_read(self) -> list[str]:
        """The columns that the options name, beside the coordinates."""
        ties = [each for each in (self.current, self.locked, self.together) if isinstance(each, str)]
        return [*self.attribute_names(), *self.load_names(), *time_columns(self.time), *ties]

    def measures(self) -> dict[str, Any]:
        """The columns that `balanced` names, each with its tolerance."""
        return (
            {str(name): each for name, each in self.balanced.items()}
            if isinstance(self.balanced, Mapping)
            else {}
        )

    def load_names(self) -> list[str]:
        """The columns whose total in each cluster has a limit."""
        return list(dict.fromkeys([*(self.capacities or ()), *self.measures()]))

    def tested(self) -> dict[str, Any]:
        """The columns or values that are tested against chance, by keyword."""
        return {}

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


@dataclass(eq=False, repr=False, kw_only=True)
class Bounded(Method):
    """A method that takes existing sites, and bounds on what each cluster holds and reaches."""

    fixed_centers: Annotated[Any, FIXED] = None
    min_size: Annotated[int | None, "The fewest rows in a cluster."] = None
    max_size: Annotated[int | None, "The most rows in a cluster."] = None
    min_weight: Annotated[float | None, "The least weight in a cluster."] = None
    max_weight: Annotated[Any, _MAX_WEIGHT] = None
    capacities: Annotated[
        Mapping[str, float] | None,
        Option("The most of each of several columns in a cluster.", "A=X,B=Y", named_numbers),
    ] = None
    max_radius: Annotated[Length | None, "The farthest that a row may be from its centre, such as 25km."] = (
        None
    )
    balanced: Annotated[
        bool | float | Mapping[str, float],
        Option(
            "Make sizes or weights even: as far as whole rows allow, to a share such as 0.05, or to a share "
            "for each of several columns.",
            "[X|A=X,B=Y]",
            _tolerances,
            True,
        ),
    ] = False
    contiguous: Annotated[bool | None, "Keep each cluster in one piece. Balanced fits try to by default."] = (
        None
    )
    adjacency: Annotated[Any, ADJACENCY] = None

    def limits(self) -> list[str]:
        switches = [name for name in ("balanced", "contiguous") if getattr(self, name)]
        # A share of 0, or no columns, must be refused and not ignored.
        if not self.balanced and type(self.balanced) in (int, float, dict):
            switches.append("balanced")
        bounds = ("min_size", "max_size", "min_weight", "max_weight", "capacities", "max_radius")
        return switches + [name for name in bounds if getattr(self, name) is not None]

    def uses_adjacency(self) -> bool:
        if self.contiguous is None:
            # Attributes are meant to mix places up.
            return (bool(self.balanced) or self.current is not None) and self.attributes is None
        return bool(self.contiguous)

    def check(self) -> None:
        super().check()
        if self.contiguous not in (True, False, None):
            raise InputError(f"{option('contiguous')} must be True or False; got {self.contiguous!r}.")
