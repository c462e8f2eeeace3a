"""How many clusters each group of `by` gets, where they differ."""

import heapq
from dataclasses import dataclass
from typing import Any, Self

from geocluster.coordinates.tables.columns import list_names
from geocluster.errors import InputError, option
from geocluster.inputs.grouping import Grouping, spelling
from geocluster.options import check_count


@dataclass(frozen=True)
class Quota:
    """`stated` has each group's own k, by its folded name. Without it, `most` is the total to share out."""

    most: int
    stated: dict[str, int] | None = None

    @classmethod
    def read(cls, k: Any, total_k: Any, by: Any) -> Self | None:
        """None if all groups have the same k."""
        if total_k is None and not hasattr(k, "items"):
            return None
        if by is None:
            raise InputError(f"A k for each group, or {option('total_k')}, needs {option('by')}.")
        if total_k is None:
            stated = {_folded(key): check_count(each, "n_clusters") for key, each in k.items()}
            return cls(max(stated.values(), default=1), stated)
        if k is not None:
            raise InputError(f"Give k (-k) or {option('total_k')}, but not both.")
        return cls(check_count(total_k, "total_k"))

    def counts(self, grouping: Grouping, loads: list[float], fewest: list[int], most: list[int]) -> list[int]:
        """Each group's k. A total goes by Huntington and Hill's rule, within each group's bounds."""
        if self.stated is not None:
            keys = [*map(_folded, grouping.keys)]
            if lacking := [str(key) for key in grouping.keys if _folded(key) not in self.stated]:
                raise InputError(
                    f"k has no number for these values of {grouping.name!r}: {list_names(lacking)}."
                )
            if unknown := sorted(self.stated.keys() - {*keys}):
                raise InputError(
                    f"k names groups that {grouping.name!r} doesn't have: {list_names(unknown)}."
                )
            return [self.stated[key] for key in keys]
        if not sum(fewest) <= self.most <= sum(most):
            raise InputError(
                f"{option('total_k')} is {self.most:,}, but the {len(loads):,} groups need at least "
                f"{sum(fewest):,} clusters, and can have at most {sum(most):,}."
            )
        counts = list(fewest)

        def claim(group: int) -> tuple[bool, float, int]:
            return (
                counts[group] >= most[group],
                -loads[group] / (counts[group] * (counts[group] + 1)) ** 0.5,
                group,
            )

        heapq.heapify(claims := [*map(claim, range(len(counts)))])
        for _ in range(self.most - sum(fewest)):
            counts[group := claims[0][2]] += 1
            heapq.heapreplace(claims, claim(group))
        return counts


def _folded(key: Any) -> str:
    return (spelling(key) or "").strip().casefold()
