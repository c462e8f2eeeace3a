"""Compiled kernels on disk, so that only the first process waits for the compiler.

numba's own cache won't do. It misses a change to a kernel or a constant in another file, it fails on a
damaged file, and it loads the whole compiler first, which doubles a small job's time.
"""

import hashlib
import inspect
import pickle
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache:
    """A file for each signature of a kernel. Whatever can't be loaded is compiled and saved again."""

    def __init__(self, function: Any, options: str) -> None:
        self._function, self._format = function, CompileResultCacheImpl(function)
        self._settings = f"{numba.__version__} {options}".encode()
        self.cache_path = self._format.locator.get_cache_path()
        self._stem = self._format.filename_base

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, or None if its file is missing, damaged or made from other source."""
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
            checksum, body = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == self._checksum(body):
                return self._format.rebuild(context, pickle.loads(body))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep the compiled kernel, if there is room for it."""
        if not self._format.check_cachable(compiled):
            return
        body, path = dumps(self._format.reduce(compiled)), self._path(signature, compiled.codegen)
        staged = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
        with suppress(OSError):
            try:
                staged.write_bytes(self._checksum(body) + body)
                staged.replace(path)
            finally:
                staged.unlink(missing_ok=True)

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        return Path(self.cache_path, f"{self._stem}.{variant[:16]}.kernel")

    def _checksum(self, body: bytes) -> bytes:
        """It covers the source too, so that a stale file fails the same test as a damaged one."""
        source = sorted(set(_ingredients(self._function)))
        return hashlib.sha256(b"".join([self._settings, *source, body])).digest()


def _ingredients(kernel: Any) -> Iterator[bytes]:
    """What goes into a kernel's machine code: its file, its constants, and the same for all that it calls."""
    functions = [kernel]
    for function in functions:
        yield _file_hash(function)
        for name in function.__globals__.keys() & function.__code__.co_names:
            value = function.__globals__[name]
            if (callee := getattr(value, "py_func", None)) is not None:
                functions += [callee] * (callee not in functions)
            elif not (callable(value) or inspect.ismodule(value)):
                yield pickle.dumps((function.__qualname__, name, value))
            elif (module := inspect.getmodule(value)) and module.__name__.startswith("geocluster."):
                yield _file_hash(module)


def _file_hash(code: Any) -> bytes:
    return hashlib.sha256(Path(inspect.getfile(code)).read_bytes()).digest()
