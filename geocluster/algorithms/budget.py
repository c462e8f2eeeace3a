"""The time that a job may spend on a better answer, and how its fits share that.

Nobody notices a wait of a quarter of a second. So every search does the least work that its size calls for,
and may then go on for about that long. A job of many fits, such as one for each group or for each k, shares
the extra time out. Work is counted, never timed, so that results repeat on any machine and any thread count.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_share: ContextVar[float] = ContextVar("budget_share", default=1.0)


@contextmanager
def share_budget(share: float) -> Iterator[None]:
    """Give each fit in the block this share of the caller's own budget.

    >>> with share_budget(1 / 2), share_budget(1 / 5):
    ...     budget_share()
    0.1
    """
    token = _share.set(_share.get() * share)
    try:
        yield
    finally:
        _share.reset(token)


def budget_share() -> float:
    """The share of the budget that the current fit may spend. Read it before handing work to threads."""
    return _share.get()
