"""The time that a job may spend on a better answer, and how its fits share that.

Nobody notices a wait of a quarter of a second. So every search does the least work that its size calls for,
and may then go on for about that long. A job of many fits, such as one for each group or for each k, shares
the extra time out. Work is counted, never timed, so that results repeat on any machine and any thread count.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from geocluster.options import check_choice

_HALF_BUDGET_ROWS = 20_000  # Reading, fitting and writing this many takes about half of the time.

_share: ContextVar[float] = ContextVar("budget_share", default=1.0)


@contextmanager
def share_budget(share: float, n_rows: int = 0) -> Iterator[None]:
    """Give each fit in the block this share of the caller's budget, less what a job of `n_rows` takes anyway.

    >>> with share_budget(1 / 2), share_budget(1 / 5):
    ...     budget_share()
    0.1
    """
    token = _share.set(_share.get() * share * _time_left(n_rows))
    try:
        yield
    finally:
        _share.reset(token)


def budget_share() -> float:
    """The share of the budget that the current fit may spend. Read it before handing work to threads."""
    return _share.get()


def _time_left(n_rows: int) -> float:
    return 1 / (1 + (n_rows / _HALF_BUDGET_ROWS) ** 3)


class SearchSize(NamedTuple):
    """What a value of `effort` stands for."""

    n_starts: int
    n_rounds: int  # With none, there is only the textbook iteration.
    cells_per_cluster: int
    least_cells: int
    least_work: float  # This multiplies the work that the job's size calls for.
    budgets: float  # A search may then go on for this many quarters of a second.

    @staticmethod
    def of(effort: str) -> "SearchSize":
        return _SEARCH_SIZES[check_choice(effort, "effort", _SEARCH_SIZES)]

    def budgets_left(self, n_places: int) -> float:
        """The current fit's share of the `budgets`, less what a job of its size spends in any case."""
        return self.budgets * budget_share() * _time_left(n_places)


_SEARCH_SIZES = {
    "none": SearchSize(1, 0, cells_per_cluster=16, least_cells=4096, least_work=0, budgets=0),
    "normal": SearchSize(2, 12, cells_per_cluster=30, least_cells=2048, least_work=1, budgets=1),
    "high": SearchSize(16, 24, cells_per_cluster=60, least_cells=6144, least_work=30, budgets=8),
}
