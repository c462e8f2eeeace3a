"""Refuse a job that can't fit in memory before it allocates."""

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
