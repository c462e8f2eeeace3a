"""The methods that move centres until they settle."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from geocluster.methods.base import ADJACENCY, ATTRIBUTES, FIXED, K_HELP, SEED, SHARE, Bounded, Effort, Method
from geocluster.options import (
    Option,
    number_or_text,
)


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
    adjacency: Annotated[Any, ADJACENCY] = None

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

    fixed_centers: Annotated[Any, FIXED] = None


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyMethod(Iterative):
    name, module, power = "fuzzy", "fuzzy", 2

    fuzziness: Annotated[float, "Above 1. Near 1 the result is that of k-means; more is softer."] = 2.0
    tol: Annotated[float, _TOL] = 1e-4
