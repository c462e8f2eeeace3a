"""The methods that move centres until they settle."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from geocluster.errors import InputError, option
from geocluster.methods.base import (
    ATTRIBUTES,
    AUTO,
    FIXED,
    K_HELP,
    MISSING,
    SCALE,
    SEED,
    SHARE,
    Bounded,
    Effort,
    Method,
    Missing,
    Scale,
)
from geocluster.options import Option, check_number, split_names


def _word_or_file(text: str) -> str:
    return text if "." in text else text.lower()


_TOL = "Stop once no centre would move by this share of its cluster's RMS radius."


@dataclass(eq=False, repr=False)
class Iterative(Method):
    """A method that moves centres from `init` until they settle."""

    n_clusters: Annotated[int | None, K_HELP] = 8
    _: KW_ONLY
    init: Annotated[
        Any, Option("k-means++, random, or the centres to start from.", "HOW", _word_or_file, names="input")
    ] = "k-means++"
    effort: Annotated[Effort, "How hard to search. With none, it is the textbook iteration."] = "normal"
    max_iter: Annotated[int, "The most iterations on the full data."] = 1000
    random_state: Annotated[Any, SEED] = 0
    attributes: Annotated[Any, ATTRIBUTES] = None
    attribute_share: Annotated[float | None, SHARE] = None
    scale: Annotated[Scale | None, SCALE] = None
    missing: Annotated[Missing | None, MISSING] = None


@dataclass(eq=False, repr=False, kw_only=True)
class Limited(Bounded, Iterative):
    """The options of k-means and k-medians, whose clusters can be held to limits."""

    module, on_dask = "kmeans.method", True

    n_init: Annotated[int | None, "How many independent starts; 1, 2 or 16 as the effort rises."] = None
    tol: Annotated[float, _TOL] = 1e-4
    current: Annotated[
        Any, Option("Today's plan, to change as little as the limits allow.", "COL|FILE", names="input")
    ] = None
    retire: Annotated[
        Any, Option("Today's clusters to share out.", "A,B,...", split_names, needs=("current",))
    ] = None
    max_moved: Annotated[
        float | None,
        Option("Let this share of the weight move, to make clusters compact.", needs=("current",)),
    ] = None
    locked: Annotated[
        Any, Option("True keeps a row where it is; a name or number puts it in that cluster.", names="column")
    ] = None
    together: Annotated[Any, Option("Rows with the same value stay in one cluster.", names="column")] = None

    def check(self) -> None:
        super().check()
        if self.max_moved is not None and check_number(self.max_moved, "max_moved") > 1:
            raise InputError(
                f"{option('max_moved')} is a share from 0 to 1, such as 0.1; got {self.max_moved!r}.",
                keyword="max_moved",
            )
        clashes = {
            "a choice of k": self.k == AUTO and self.keeps_numbers(),
            f"centres given as {option('init')}": self.current is not None and self.has_given_start(),
            option("max_radius"): self.max_radius is not None,
            option("attributes"): self.attributes is not None,
        }
        for tie in self._ties():
            for other in (name for name, is_given in clashes.items() if is_given):
                raise InputError(f"{option(tie)} can't be combined with {other}.", keyword=tie)

    def _ties(self) -> list[str]:
        return [name for name in ("current", "locked", "together") if getattr(self, name) is not None]

    def limits(self) -> list[str]:
        return self._ties() + super().limits()

    def keeps_order(self) -> bool:
        return isinstance(self.max_weight, Collection) and bool(getattr(self.max_weight, "ndim", 1))


class KMeansMethod(Limited):
    name, power = "kmeans", 2


class KMediansMethod(Limited):
    name, power = "kmedians", 1


@dataclass(eq=False, repr=False, kw_only=True)
class KMedoidsMethod(Iterative):
    name, module, power, matrix_of = "kmedoids", "kmedoids.method", 1, "distances"
    on_network = centers_are_rows = True

    fixed_centers: Annotated[Any, FIXED] = None


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyMethod(Iterative):
    name, module, power = "fuzzy", "fuzzy", 2

    fuzziness: Annotated[float, "Above 1. Near 1 the result is that of k-means; more is softer."] = 2.0
    tol: Annotated[float, _TOL] = 1e-4
