"""The one decorator for compiled kernels.

A kernel calls only kernels of its own file, because numba's cache misses edits to a callee elsewhere.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
from numba.core import event

from geocluster.notices import notice

Kernel = Callable[..., Any]


def _compile_lazily(function: Kernel, **options: Any) -> Kernel:
    jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return jit()(function)


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on its first call, cache it on disk, and run it without the GIL."""
    return _compile_lazily(function)


def vector_kernel(function: Kernel) -> Kernel:
    """A kernel whose sums may be reordered and fused, which lets its loops use SIMD. NaN stays NaN."""
    return _compile_lazily(function, fastmath={"reassoc", "contract", "nsz"})


def inline_kernel(function: Kernel) -> Kernel:
    """A scalar function that is pasted into the kernels that call it."""
    return _compile_lazily(function, inline="always")


@cache
def _announce_compilation() -> None:
    notice("Compiling geocluster's kernels for this machine. This takes some seconds, on first use only.")


class _CompilationListener(event.Listener):
    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"].py_func.__module__.startswith("geocluster."):
            _announce_compilation()

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationListener())
