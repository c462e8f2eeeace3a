"""Run tasks on several threads. Callers fix the tasks, so results don't depend on the thread count."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import TypeVar

from geocluster.errors import InputError, option

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

CHUNK_ROWS = 32_768

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # It is slow to load, and a job of one chunk never asks.

    return cpu_count()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_usable_cores(), thread_name_prefix="geocluster")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits the pool but not its threads.


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Limit the enclosed work to `n_jobs` threads. None sets no new limit; -1 is all, -2 all but one."""
    if n_jobs is None:
        yield
        return
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"{option('n_jobs')} must be a number of threads, or -1 for all; got {n_jobs!r}.")
    token = _thread_limit.set(n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs))
    try:
        yield
    finally:
        _thread_limit.reset(token)


def thread_count() -> int:
    """How many threads the current work may use."""
    return _thread_limit.get() or _usable_cores()


def chunks(n_rows: int, size: int = CHUNK_ROWS) -> list[slice]:
    """Cut `n_rows` into consecutive slices."""
    if 0 < n_rows <= size:
        return [slice(0, n_rows)]
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def map_threads(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """Return ``[work(task) for task in tasks]``. An error or Ctrl-C drops the tasks not yet started."""
    tasks = list(tasks)
    if len(tasks) < 2 or (n_helpers := min(thread_count(), len(tasks)) - 1) < 1:
        return [work(task) for task in tasks]
    waiting = deque(enumerate(tasks))
    outcomes: dict[int, Outcome] = {}

    def drain() -> None:
        with use_threads(1):
            try:
                while True:
                    try:
                        index, task = waiting.popleft()
                    except IndexError:
                        return
                    outcomes[index] = work(task)
            finally:
                waiting.clear()

    # The caller works too, so a pool that is busy with another fit can't hold this one up.
    helpers = [_pool().submit(drain) for _ in range(n_helpers)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [outcomes[index] for index in range(len(outcomes))]
