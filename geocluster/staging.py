"""Write beside the target and rename, so that a failed write leaves the previous file as it was."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same name as `path`, and move it into place on success."""
    with tempfile.TemporaryDirectory(prefix=".geocluster-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)
