"""Refuse a job that can't fit in memory before it allocates, and pause the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from geocluster.errors import InputError


def require_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Raise if `what` needs more memory than is free, naming its size and the `alternative`."""
    free_bytes = min(psutil.virtual_memory().available, *_room_under_caps())
    if n_bytes > free_bytes:
        raise InputError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory, and {free_bytes / 1e9:,.1f} GB is free. "
            f"{alternative}"
        )


def _room_under_caps() -> Iterator[float]:
    """The bytes left under `ulimit -v`, and under each control group, as containers and job queues set."""
    yield float("inf")
    if not psutil.LINUX:
        return
    used = (process := psutil.Process()).memory_info()
    if (cap_bytes := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        yield max(cap_bytes - used.vms, 0)
    for path in _cap_files():
        with suppress(OSError, ValueError):  # A group with no cap says "max".
            yield max(int(path.read_text()) - used.rss, 0)


@cache
def _cap_files() -> list[Path]:
    """Where versions 2 and 1 of Linux's control groups state the caps on this process and its parents."""
    paths = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
                groups = Path(group.lstrip("/"), name).parents
                paths += [Path("/sys/fs/cgroup", controller, each, name) for each in groups]
    return [path for path in paths if path.exists()]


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
