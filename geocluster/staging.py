"""Write beside the target and rename, so that a failed write leaves the previous file as it was."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from geocluster.errors import InputError, option


def check_target(path: Path, *, overwrite: bool = True) -> None:
    """Refuse a path that can't be written, or that is taken and may not be replaced."""
    with plain_errors(path):
        target = _followed(path)
        if not target.parent.is_dir():
            raise InputError(f"Can't write {path}: the folder {target.parent} doesn't exist.")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise InputError(f"Can't write {path}: the folder {target.parent} isn't writable.")
        if not target.exists():
            return
        if not target.is_file():
            raise InputError(f"Can't write {path}: it is a folder or a device, not a file.")
        if not overwrite:
            raise InputError(f"{path} exists already. Choose another name, or set {option('overwrite')}.")
        if not os.access(target, os.W_OK):
            raise InputError(f"Can't write {path}: it is read-only.")


@contextmanager
def staged(path: Path, sidecars: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same name as `path`, and move it into place on success.

    Each of `sidecars` is replaced by its namesake beside the scratch path, or removed if it has none.
    A file that is replaced keeps its permissions, and a symbolic link is written through.
    """
    for each in (path, *sidecars):
        check_target(each)
    with (
        plain_errors(path),
        tempfile.TemporaryDirectory(prefix=".geocluster-", dir=_followed(path).parent) as folder,
    ):
        draft = Path(folder) / path.name
        yield draft
        moves = [(draft.with_name(each.name), _followed(each)) for each in (*sidecars, path)]
        for new, target in moves:
            if new.exists() and target.exists():
                shutil.copymode(target, new)
        if sidecars:
            replace_together(moves, Path(tempfile.mkdtemp(dir=folder)))
        else:
            draft.replace(_followed(path))


def replace_together(moves: list[tuple[Path, Path]], previous: Path) -> None:
    """Swap a set of files, putting the old ones back on failure. Old and new never stand side by side."""
    done: list[tuple[Path, Path]] = []
    with _signals_deferred():
        try:
            for new, target in reversed(moves):
                if target.exists():
                    done.append((target, target.replace(previous / new.name)))
            for new, target in moves:
                if new.exists():
                    done.append((new, new.replace(target)))
        except OSError:
            for origin, moved in reversed(done):
                moved.replace(origin)
            raise


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Hold Ctrl-C and a polite kill until the block ends. Only the main thread can."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    held = [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) is not None]
    caught: list[int] = []
    handlers = {each: signal.signal(each, lambda n, _: caught.append(n)) for each in held if on_main_thread}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in caught:
            signal.raise_signal(number)


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror or error}.") from error


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path))
