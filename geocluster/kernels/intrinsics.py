"""Single instructions that kernels use in their innermost loops, and that numba doesn't offer."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic


def _extreme(instruction: str) -> Callable[..., Any]:
    def extreme(typing_context: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            double = ir.DoubleType()
            shape = ir.FunctionType(double, [double, double])
            function = builder.module.declare_intrinsic(instruction, [double], shape)
            return builder.call(function, values, fastmath=("nnan", "nsz"))

        return numba.float64(numba.float64, numba.float64), emit

    return intrinsic(extreme)


def _last_bits_compiled(typing_context: Any, value: Any, mask: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept = builder.and_(builder.bitcast(values[0], ir.IntType(64)), builder.not_(values[1]))
        return builder.bitcast(builder.or_(kept, values[2]), ir.DoubleType())

    return numba.float64(numba.float64, numba.int64, numba.int64), emit


def _last_bits_in_python(value: float, mask: int, bits: int) -> float:
    return (np.float64(value).view(np.int64) & ~mask | bits).view(np.float64)


IS_COMPILED = not vars(numba.config)["DISABLE_JIT"]
# These take floats that aren't NaN. A running min or max keeps a loop from using SIMD, and these don't.
lesser: Any = _extreme("llvm.minnum") if IS_COMPILED else min
greater: Any = _extreme("llvm.maxnum") if IS_COMPILED else max
# With a centre's number in the last bits of each squared distance, the least of them names its centre.
with_last_bits: Any = intrinsic(_last_bits_compiled) if IS_COMPILED else _last_bits_in_python
