"""The row of the table for choosing sites among candidates."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from geocluster.errors import InputError, option
from geocluster.methods.base import K_HELP, SEED, Bounded, Effort, Length
from geocluster.options import (
    Option,
)


@dataclass(eq=False, repr=False)
class SitesMethod(Bounded):
    name, module, power, matrix_of = "sites", "sites.method", 1, "costs"
    on_network = chooses_sites = True
    noun = "site"

    n_clusters: Annotated[int | None, K_HELP] = 8
    _: KW_ONLY
    candidates: Annotated[Any, Option("The sites to choose from; by default, the rows.", names="input")] = (
        None
    )
    goal: Annotated[Literal["travel", "coverage", "farthest"], "What the choice of sites is best at."] = (
        "travel"
    )
    radius: Annotated[Length | None, "How far a site reaches, for the goal of coverage."] = None
    effort: Annotated[Effort, "How hard to search."] = "normal"
    random_state: Annotated[Any, SEED] = 0

    def check(self) -> None:
        super().check()
        if self.balanced and self.goal == "coverage":
            raise InputError(f"The goal 'coverage' leaves rows out, so it can't take {option('balanced')}.")
