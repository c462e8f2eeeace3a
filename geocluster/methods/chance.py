"""The methods that test their clusters against chance. Only these find hot spots."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real
from typing import Annotated, Any, Literal

from geocluster.errors import InputError, option
from geocluster.methods.base import ADJACENCY, SEED, TIME_FORMAT, Length, Method
from geocluster.methods.density import TIME
from geocluster.options import Option, check_choice, check_count, word

_column = partial(Option, names="column")
_of_time = partial(Option, metavar="DURATION", needs=("time",))
_ALPHA = Option("How rarely chance may give what is reported; 0.05 by default.")
_CORRECTION = Option("Allow for making many tests: fdr (default), or none.", "[fdr|none]", word)
_AREA = Option("Polygons where events could have happened; the events' outline by default.", names="input")


class ChanceMethod(Method):
    """A method whose clusters are significant at the level `alpha`."""

    tests_chance, noun = True, "hot spot"

    def keeps_order(self) -> bool:
        return True

    def tested(self) -> dict[str, Any]:
        given = {name: getattr(self, name, None) for name in ("value", "cases", "controls", "population")}
        return {name: each for name, each in given.items() if each is not None}

    def columns_read(self) -> list[str]:
        return [*super().columns_read(), *(each for each in self.tested().values() if isinstance(each, str))]

    def check(self) -> None:
        super().check()
        check_choice(self.metric, "metric", ("geodesic", "haversine", "euclidean"))
        for keyword, share in self.options().items():
            if keyword in ("alpha", "max_share") and not (isinstance(share, Real) and 0 < float(share) <= 1):
                raise InputError(
                    f"{option(keyword)} is a share above 0 and up to 1, such as 0.05; got {share!r}.",
                    keyword=keyword,
                )

    def _allow_one_of(self, *keywords: str) -> None:
        if len(given := [option(each) for each in keywords if getattr(self, each) is not None]) > 1:
            raise InputError(f"{given[0]} can't be combined with {given[1]}. Give one of them.")


@dataclass(eq=False, repr=False)
class HotSpotsMethod(ChanceMethod):
    name, module = "hotspots", "chance.hot_spots"

    value: Annotated[Any, _column("The column to test. Without it, the rows are events.")] = None
    _: KW_ONLY
    population: Annotated[Any, _column("The population that the value is a count among.")] = None
    statistic: Annotated[Literal["gi", "moran"], "Getis and Ord's Gi*, or local Moran's I."] = "gi"
    adjacency: Annotated[Any, ADJACENCY] = None
    radius: Annotated[Length | None, "Neighbours are the rows this close."] = None
    n_neighbors: Annotated[int | None, "Neighbours are this many nearest rows; up to 30 by default."] = None
    cell: Annotated[Length | None, "The side of the cells that events are counted in, such as 250m."] = None
    area: Annotated[Any, _AREA] = None
    alpha: Annotated[float, _ALPHA] = 0.05
    correction: Annotated[str | None, _CORRECTION] = "fdr"
    random_state: Annotated[Any, SEED] = 0

    @property
    def is_corrected(self) -> bool:
        """Whether `alpha` is the false discovery rate, and not the level of each test."""
        return str(self.correction).lower() == "fdr"

    def uses_adjacency(self) -> bool:
        return self.value is not None and self.radius is None and self.n_neighbors is None

    def check(self) -> None:
        self._allow_one_of("adjacency", "radius", "n_neighbors")
        self._allow_one_of("value", "cell")
        self._allow_one_of("value", "area")
        for keyword in ("population", "adjacency") if self.value is None else ():
            if getattr(self, keyword) is not None:
                raise InputError(f"{option(keyword)} needs {option('value')}.", keyword=keyword)
        check_choice(str(self.correction).lower(), "correction", ("fdr", "none"))
        super().check()


@dataclass(eq=False, repr=False)
class ScanMethod(ChanceMethod):
    name, module = "scan", "chance.scan"

    cases: Annotated[Any, _column("How many cases each row has. With time alone, one each.")] = None
    _: KW_ONLY
    population: Annotated[Any, _column("How many people are at risk in each row.")] = None
    controls: Annotated[Any, _column("How many controls each row has, to compare the cases with.")] = None
    time: Annotated[Any, TIME] = None
    time_step: Annotated[Any, _of_time("Count cases in periods this long, such as 7d.")] = None
    time_format: Annotated[str | None, TIME_FORMAT] = None
    recent: Annotated[bool | None, Option("Seek only clusters that last to the end.", needs=("time",))] = None
    max_share: Annotated[float, "The greatest share of the population in a circle; half by default."] = 0.5
    max_radius: Annotated[Length | None, "The greatest radius of a circle, such as 3km."] = None
    max_duration: Annotated[Any, _of_time("The longest that a cluster lasts, such as 28d.")] = None
    alpha: Annotated[float, _ALPHA] = 0.05
    permutations: Annotated[int, "How many times the cases are dealt out at random; 999 by default."] = 999
    random_state: Annotated[Any, SEED] = 0

    def check(self) -> None:
        self._allow_one_of("population", "controls")
        super().check()
        if self.time is None if self.tested().keys() <= {"cases"} else self.cases is None:
            raise InputError(
                f"A scan needs {option('cases')} with {option('population')} or {option('controls')}, "
                f"or else {option('time')}."
            )
        if self.alpha * (1 + check_count(self.permutations, "permutations")) < 1 - 1e-9:
            raise InputError(
                f"No p-value can be as low as {option('alpha')} with so few {option('permutations')}. "
                f"Set that to {round(10 / self.alpha) - 1:,}."
            )
