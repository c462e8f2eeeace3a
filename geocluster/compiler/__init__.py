"""The one decorator for compiled kernels.

A kernel calls only kernels of its own file, because numba's cache misses edits to a callee elsewhere.
It can't make an array, so its caller passes in any that it needs.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic

from geocluster.compiler.disk_cache import KernelCache
from geocluster.compiler.pipeline import KernelCompiler
from geocluster.notices import notice

Kernel = Callable[..., Any]
# numba compiles a kernel again for each type of integer that it is given, and a literal is a type of its own.
as_index: Any = np.int64

_REORDER = {"reassoc", "contract", "nsz"}
_OPTIONS: dict[str, Any] = {
    "pipeline_class": KernelCompiler,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,  # A kernel then can't allocate, and in return it counts no references to its arrays.
}


def _compile_lazily(function: Kernel, *, is_called_from_python: bool = True, **options: Any) -> Kernel:
    options |= _OPTIONS | {"no_cpython_wrapper": not is_called_from_python}
    compiled = numba.njit(**options)(function)
    if is_called_from_python:  # Other kernels are cached as part of their callers.
        with suppress(RuntimeError, OSError):  # If no folder is writable, each process compiles for itself.
            compiled._cache = KernelCache(function)  # numba's cache=True does this, with its own class.
    return compiled


def kernel(function: Kernel) -> Kernel:
    """Compile `function` on its first call, cache it on disk, and run it without the GIL."""
    return _compile_lazily(function)


def vector_kernel(function: Kernel) -> Kernel:
    """A kernel whose sums may be reordered and fused, which lets its loops use SIMD. NaN stays NaN."""
    return _compile_lazily(function, fastmath=_REORDER)


def inner_kernel(function: Kernel) -> Kernel:
    """A vector kernel that only other kernels call. Having no entry from Python, it compiles sooner."""
    return _compile_lazily(function, is_called_from_python=False, fastmath=_REORDER)


def exact_inner_kernel(function: Kernel) -> Kernel:
    """An inner kernel whose sums keep their order."""
    return _compile_lazily(function, is_called_from_python=False, fastmath=False)


def inline_kernel(function: Kernel) -> Kernel:
    """A scalar function that is pasted into the kernels that call it."""
    return _compile_lazily(function, inline="always")


def can_keep_kernels() -> bool:
    """Whether any folder can be written, so that kernels outlast this process."""
    try:
        KernelCache(can_keep_kernels)
    except (RuntimeError, OSError):
        return False
    return True


def _extreme(instruction: str) -> Kernel:
    def extreme(typing_context: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            double = ir.DoubleType()
            shape = ir.FunctionType(double, [double, double])
            function = builder.module.declare_intrinsic(instruction, [double], shape)
            return builder.call(function, values, fastmath=("nnan", "nsz"))

        return numba.float64(numba.float64, numba.float64), emit

    return intrinsic(extreme)


# For kernels, on floats that aren't NaN. A running min or max keeps a loop from using SIMD; these don't.
lesser, greater = _extreme("llvm.minnum"), _extreme("llvm.maxnum")


def _with_last_bits(typing_context: Any, value: Any, mask: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = builder.and_(builder.bitcast(values[0], ir.IntType(64)), builder.not_(values[1]))
        return builder.bitcast(builder.or_(kept, values[2]), ir.DoubleType())

    return numba.float64(numba.float64, numba.int64, numba.int64), emit


# With a centre's number in the last bits of each square, the least of several squares names its centre.
with_last_bits: Kernel = intrinsic(_with_last_bits)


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
