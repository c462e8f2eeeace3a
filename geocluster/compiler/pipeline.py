"""numba's compiler, without the work that kernels don't need.

numba optimises each function alone and then twice with its module. It also makes machine code for an inner
kernel, although every caller gets a copy of its own to optimise.
"""

import gc
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes, WithLifting

# These serve array expressions, closures and `with`, which kernels don't have.
_UNUSED_PASSES = NopythonRewrites, InlineClosureLikes, WithLifting


class KernelCompiler(Compiler):
    """Fewer passes, into a leaner library of code."""

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0] not in _UNUSED_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        library = _InnerLibrary if state.flags.no_cpython_wrapper else _Library
        state.library = library(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # Searching the compiler's many objects for garbage takes a tenth of its time.
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _Library(JITCodeLibrary):
    """Code that is optimised once, when it is complete."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        builder = binding.create_pass_builder(self.codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _InnerLibrary(_Library):
    """Code that is only ever copied into its callers."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # This keeps the copy for callers.
        # numba still looks up the variables that hold the kernel's environment.
        kept = [str(each) for each in self._final_module.global_variables if "NumbaEnv" in each.name]
        self._final_module = binding.parse_assembly("\n".join(kept))
