"""numba's cache of compiled kernels, made safe against damaged files and folders that can't be written."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(FunctionCache):
    """A cache in which whatever can't be loaded is compiled again, and saved again if it can be."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load machine code. numba would first load its whole compiler, which doubles a small job's time."""
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """Each file ends with a checksum, because garbled machine code would load and then crash or miscount."""

    def __init__(self, folder: str, name: str, source_stamp: Any) -> None:
        super().__init__(folder, name, source_stamp)
        # numba's own class then takes these files for another version's, and doesn't load them.
        self._version: str = f"{self._version} with checksums"

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # The index is written first, so after a failed write it can name another signature's file.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def _load_index(self) -> Any:
        return super()._load_index() if self._is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if self._is_intact(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[BytesIO]:
        yield (body := BytesIO())
        with super()._open_for_write(filepath) as file:
            file.write(body.getvalue() + self._checksum(body.getvalue()))  # pickle ignores what follows it.

    def _is_intact(self, path: str) -> bool:
        try:
            stored = Path(path).read_bytes()
        except OSError:
            return False
        return stored[-_CHECKSUM_BYTES:] == self._checksum(stored[:-_CHECKSUM_BYTES])

    def _checksum(self, body: bytes) -> bytes:
        """It covers the versions too, so that a file compiled from older source never passes."""
        return hashlib.sha256(repr((self._version, self._source_stamp)).encode() + body).digest()
