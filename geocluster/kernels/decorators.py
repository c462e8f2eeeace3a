"""The decorators for compiled kernels.

A kernel can't make an array, so its caller passes in any that it needs. It may call kernels of any file.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.cpu import CPUTargetOptions

from geocluster.kernels.intrinsics import IS_COMPILED
from geocluster.notices import notice

Kernel = Callable[..., Any]
# numba compiles a kernel again for each type of integer that it is given, and a literal is a type of its own.
as_index: Any = np.int64

_REORDER = ("reassoc", "contract", "nsz")
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
if hasattr(CPUTargetOptions, "_nrt"):
    _OPTIONS["_nrt"] = False  # A kernel then can't allocate, and in return counts no references to arrays.


def _compile_lazily(function: Kernel, *, is_called_from_python: bool = True, **options: Any) -> Kernel:
    if not IS_COMPILED:  # Machine code overflows and divides by zero without a warning.
        return np.errstate(all="ignore")(function)
    options |= _OPTIONS | {"no_cpython_wrapper": not is_called_from_python}
    compiled = numba.njit(**options)(function)
    # Other kernels are cached as part of their callers.
    if is_called_from_python and "_nrt" in _OPTIONS and (kept := _disk_cache(function)):
        compiled._cache = kept  # This is where numba's cache=True puts its own.
    return compiled


def _disk_cache(function: Kernel) -> object | None:
    """None if no folder is writable or numba has changed. Each process then compiles for itself."""
    with suppress(RuntimeError, OSError, ImportError, AttributeError):
        from geocluster.kernels.disk_cache import KernelCache

        return KernelCache(function, repr((_OPTIONS, _REORDER)))
    return None


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on its first call, cache it on disk, and run it without the GIL."""
    return _compile_lazily(function)


def vector_kernel(function: Kernel) -> Kernel:
    """A kernel whose sums may be reordered and fused, which lets its loops use SIMD. NaN stays NaN."""
    return _compile_lazily(function, fastmath=set(_REORDER))


def inner_kernel(function: Kernel) -> Kernel:
    """A vector kernel that only other kernels call. It is compiled once, and LLVM inlines it into each."""
    return _compile_lazily(function, is_called_from_python=False, fastmath=set(_REORDER), forceinline=True)


def exact_inner_kernel(function: Kernel) -> Kernel:
    """An inner kernel whose sums keep their order."""
    return _compile_lazily(function, is_called_from_python=False, fastmath=False, forceinline=True)


def inline_kernel(function: Kernel) -> Kernel:
    """A scalar function that is pasted into the kernels that call it."""
    return _compile_lazily(function, inline="always")


def can_keep_kernels() -> bool:
    """Whether any folder can be written, so that kernels outlast this process."""
    return _disk_cache(can_keep_kernels) is not None


@cache
def _announce_compilation() -> None:
    notice("Compiling geocluster's kernels for this machine. This takes some seconds, on first use only.")


class _CompilationListener(event.Listener):
    def on_start(self, event: event.Event) -> None:
        # Every package's compilations come here, and a jitclass's constructor has no module.
        function = getattr(event.data["dispatcher"], "py_func", None)
        if str(getattr(function, "__module__", None)).startswith("geocluster."):
            _announce_compilation()

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationListener())
