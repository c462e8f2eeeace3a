"""What the user is told while a job runs. All of it goes to standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from tqdm import tqdm

_QUIET_SECONDS = 2.0


def notice(message: str) -> None:
    """Report something that was decided for the user. The ``geocluster`` logger can silence it."""
    logging.getLogger("geocluster").warning(message)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Give each notice of the enclosed work only once."""
    logger = logging.getLogger("geocluster")
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        n_seen = len(seen)
        seen.add(record.getMessage())
        return len(seen) > n_seen

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def progress_bar(description: str, total: int | None = None, unit: str = "step") -> tqdm:
    """A bar that appears once a job has proved slow, and only where a person is watching."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not watched:
        return _hidden_bar()
    return tqdm(desc=description, total=total, unit=f" {unit}", delay=_QUIET_SECONDS, leave=False)


@cache
def _hidden_bar() -> tqdm:
    return tqdm(disable=True)
