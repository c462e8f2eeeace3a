"""Keep PROJ from downloading datum grids, which conda's build does by default."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from pyproj.network import is_network_enabled, set_network_enabled

_SWITCHING = threading.Lock()


@contextmanager
def proj_offline() -> Iterator[None]:
    """Turn PROJ's network off for the calling thread alone, until the block ends.

    Both make and use a transformer inside the block, because pyproj makes it anew on each thread.
    """
    with _SWITCHING:
        was_enabled = is_network_enabled()
    if was_enabled:
        _set_for_this_thread(enabled=False)
    try:
        yield
    finally:
        if was_enabled:
            _set_for_this_thread(enabled=True)


def _set_for_this_thread(*, enabled: bool) -> None:
    # pyproj's switch also sets the default for new threads. Only a new thread can read that default, and
    # only another thread can put it back without switching this one again.
    with _SWITCHING, ThreadPoolExecutor(1) as other_thread:
        default = other_thread.submit(is_network_enabled).result()
        set_network_enabled(enabled)
        other_thread.submit(set_network_enabled, default).result()
