"""Refuse a job that can't fit in memory before it allocates, and pause the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from geocluster.errors import InputError


def require_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Raise if `what` needs more memory than is free, naming its size and the `alternative`."""
    free_bytes = psutil.virtual_memory().available
    if n_bytes > free_bytes:
        raise InputError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {free_bytes / 1e9:,.1f} GB is free. "
            f"{alternative}"
        )


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and keeps them, where searching for cycles would only waste time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
