"""The row of the table for regions that are alike and in one piece."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from geocluster.methods.base import (
    ADJACENCY,
    ATTRIBUTES,
    MISSING,
    SCALE,
    SEED,
    SHARE,
    Effort,
    Method,
    Missing,
    Scale,
)


@dataclass(eq=False, repr=False)
class RegionsMethod(Method):
    name, module, power = "regions", "regions.method", 2
    weighs_rows, usual_share = False, 1.0

    n_clusters: Annotated[int | None, "How many regions. With none, as many as can meet a floor."] = 8
    _: KW_ONLY
    attributes: Annotated[Any, ATTRIBUTES] = None
    attribute_share: Annotated[float | None, SHARE] = None
    scale: Annotated[Scale | None, SCALE] = None
    missing: Annotated[Missing | None, MISSING] = None
    adjacency: Annotated[Any, ADJACENCY] = None
    min_size: Annotated[int | None, "The fewest rows in a cluster."] = None
    min_weight: Annotated[float | None, "The least weight in a cluster."] = None
    effort: Annotated[Effort, "How hard to search."] = "normal"
    random_state: Annotated[Any, SEED] = 0

    def limits(self) -> list[str]:
        return [name for name in ("min_size", "min_weight") if getattr(self, name) is not None]

    def limits_decide_k(self) -> bool:
        return bool(self.limits())

    def is_contiguous(self) -> bool:
        return True
