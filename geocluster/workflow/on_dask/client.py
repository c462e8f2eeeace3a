"""Connect to the user's Dask scheduler, or start a private one on this machine."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from dask.utils import parse_bytes
from distributed import Client, KilledWorker, LocalCluster
from joblib import cpu_count

from geocluster.errors import InputError, option
from geocluster.notices import notice
from geocluster.options import check_count

_LOOPBACK = "127.0.0.1"
# Dask has glibc give freed memory back at once. Faulting it in again would take a third of a pass.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": 2**26, "MALLOC_MMAP_THRESHOLD_": 2**25}
_LEAST_WORKER_BYTES = 10**9  # A worker peaks near 700 MB, and Dask pauses it at 80% of its limit.


@contextmanager
def connect(
    scheduler: str, *, workers: int | None = None, memory_limit: str | None = None, dashboard: bool = False
) -> Iterator[Client]:
    """Make `scheduler`, which is "local" or an address, the one that Dask uses within the block."""
    with ExitStack() as stack:
        if scheduler.lower() == "local":
            target = stack.enter_context(_local_cluster(workers, memory_limit, dashboard))
            if dashboard:
                notice(f"The dashboard is at {target.dashboard_link}")
        else:
            target = scheduler
            local_only = {"workers": workers, "memory_limit": memory_limit, "dashboard": dashboard}
            for keyword, value in local_only.items():
                if value:
                    raise InputError(
                        f"{option(keyword)} is for a local cluster, not for the one at {scheduler}."
                    )
            if ":" not in scheduler:
                raise InputError(
                    f"{option('scheduler')} must be 'local' or like tcp://host:8786; got {scheduler!r}."
                )
        try:
            client = stack.enter_context(Client(target))
        except (OSError, ValueError) as error:
            raise InputError(f"Can't reach a Dask scheduler at {scheduler}: {error}") from None
        if not client.nthreads():
            notice(f"The scheduler at {scheduler} has no workers yet. The run waits for one.")
        try:
            yield client
        except KilledWorker:
            raise InputError(
                "Workers died again and again on the same task, most likely for lack of memory. "
                f"Raise {option('memory_limit')}, or use fewer workers."
            ) from None


def _local_cluster(workers: int | None, memory_limit: str | None, dashboard: bool) -> LocalCluster:
    n_workers = cpu_count() if workers is None else check_count(workers, "workers")
    with dask.config.set({f"distributed.nanny.pre-spawn-environ.{name}": n for name, n in _MALLOC.items()}):
        return LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit="auto" if memory_limit is None else _read_memory_limit(memory_limit),
            host=_LOOPBACK,
            # Even with no dashboard the scheduler serves HTTP, by default on every interface.
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": dashboard},
            silence_logs=logging.CRITICAL,  # A task's error reaches the user anyway, without the traceback.
        )


def _read_memory_limit(text: str) -> int:
    try:
        n_bytes = parse_bytes(text)
    except ValueError:
        n_bytes = 0
    if n_bytes < _LEAST_WORKER_BYTES:
        raise InputError(
            f"{option('memory_limit')} must be a size from {_LEAST_WORKER_BYTES // 10**9}GB up, such as 2GB; "
            f"got {text!r}."
        )
    return n_bytes
