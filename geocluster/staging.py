"""Write beside the target and rename, so that a failed write leaves the previous file as it was."""

import errno
import os
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from geocluster.errors import InputError, option


class _Move(NamedTuple):
    """A draft and where it goes. If the draft doesn't exist, the target is only removed."""

    path: Path  # This is the name that the user knows, and `target` is where its links lead.
    target: Path
    draft: Path
    backup: Path


@dataclass
class _Batch:
    """The drafts that wait to be moved into place together, and the scratch folders that hold them."""

    moves: list[_Move] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)


_BATCH: ContextVar[_Batch | None] = ContextVar("batch", default=None)
_OVERWRITE = ContextVar("overwrite", default=True)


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
            raise name_taken(path)
        if not os.access(target, os.W_OK):
            raise InputError(f"Can't write {path}: it is read-only.")


def name_taken(path: Path) -> InputError:
    """The error for a path that exists and may not be replaced."""
    return InputError(f"{path} exists already. Choose another name, or set {option('overwrite')}.")


@contextmanager
def overwriting(allowed: bool) -> Iterator[None]:
    """Say whether what is staged in this block may replace anything, even a file that has just appeared."""
    token = _OVERWRITE.set(allowed)
    try:
        yield
    finally:
        _OVERWRITE.reset(token)


@contextmanager
def together() -> Iterator[None]:
    """Hold back everything that is staged in this block, and move all of it into place at the end or none."""
    with ExitStack() as stack:
        if _BATCH.get() is None:
            stack.enter_context(_new_batch())
        yield


@contextmanager
def staged(path: Path, sidecars: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same name as `path`, and move it into place on success.

    Each of `sidecars` is replaced by its namesake beside the scratch path, or removed if it has none.
    A file that is replaced keeps its permissions, and a symbolic link is written through.
    """
    for each in (path, *sidecars):
        check_target(each)
    with staged_unchecked(path, sidecars) as draft:
        yield draft


@contextmanager
def staged_unchecked(path: Path, sidecars: Sequence[Path] = ()) -> Iterator[Path]:
    """As `staged`, for a caller that checks `path` itself. The draft may be made a folder."""
    with ExitStack() as stack:
        batch = _BATCH.get()
        # A file inside another draft doesn't wait, because it must be there when that draft is moved.
        if batch is None or any(map(_followed(path).is_relative_to, batch.folders)):
            batch = stack.enter_context(_new_batch())
        with plain_errors(path):
            # On Windows, files that are moved out of a folder from tempfile stay private to their owner.
            folder = _followed(path).parent / f".geocluster-{os.urandom(6).hex()}"
            batch.folders.append(folder)
            for each in (folder, folder / "new", folder / "old"):
                each.mkdir()
            yield folder / "new" / path.name
        waiting = {str(move.target).casefold() for move in batch.moves}
        for each in (path, *sidecars):
            if str(_followed(each)).casefold() in waiting:
                raise InputError(f"Two outputs can't both be {each}. Choose another name.")
        batch.moves += [
            _Move(each, _followed(each), folder / "new" / each.name, folder / "old" / each.name)
            for each in (*sidecars, path)
        ]


@contextmanager
def _new_batch() -> Iterator[_Batch]:
    token = _BATCH.set(batch := _Batch())
    try:
        yield batch
        with _signals_deferred():
            _commit(batch)
    finally:
        _BATCH.reset(token)
        for folder in batch.folders:
            shutil.rmtree(folder, ignore_errors=True)


def _commit(batch: _Batch) -> None:
    """Move the drafts into place, and undo every step if one fails."""
    for move in batch.moves:
        with plain_errors(move.path):
            if move.draft.exists() and move.target.exists():
                shutil.copymode(move.target, move.draft)
    try:
        with ExitStack() as undo:
            (_replace if _OVERWRITE.get() else _create)(batch.moves, undo)
            undo.pop_all()
    except OSError as error:
        kept = [str(move.backup) for move in batch.moves if move.backup.exists()]
        if kept:
            batch.folders.clear()  # They hold the only copies of the previous files.
        remedy = f" The previous files are now {', '.join(kept)}." if kept else ""
        raise InputError(f"A write failed, and so did undoing it: {error}.{remedy}") from error


def _replace(moves: list[_Move], undo: ExitStack) -> None:
    """Set all the old files aside first, so that old and new never stand side by side."""
    # A single file needs no backup, because one rename replaces it.
    if len(moves) > 1 or any(move.draft.is_dir() for move in moves):
        for move in reversed(moves):
            with plain_errors(move.path):
                if move.target.exists():
                    move.target.replace(move.backup)
                    undo.callback(move.backup.replace, move.target)
    for move in moves:
        with plain_errors(move.path):
            if move.draft.exists():
                move.draft.replace(move.target)
                undo.callback(move.target.replace, move.draft)


def _create(moves: list[_Move], undo: ExitStack) -> None:
    """Claim every name with an empty file, which only one process can create, and then fill them.

    All processes claim in sorted order, so two that want the same names can't both be refused.
    """
    for move in sorted(moves, key=lambda move: str(move.target).casefold()):
        with _refusing_taken(move.path):
            if move.draft.is_file():
                move.target.touch(exist_ok=False)
                undo.callback(move.target.unlink)
            elif not move.draft.exists() and move.target.exists():
                raise name_taken(move.path)
    for move in moves:
        with _refusing_taken(move.path):
            if move.draft.is_file():
                move.draft.replace(move.target)
            elif move.draft.is_dir():
                # A folder needs no claim: neither of these steps can remove one that holds files.
                with suppress(FileNotFoundError):
                    move.target.rmdir()
                    undo.callback(move.target.mkdir, exist_ok=True)
                move.draft.rename(move.target)
                undo.callback(move.target.rename, move.draft)


@contextmanager
def _refusing_taken(path: Path) -> Iterator[None]:
    with plain_errors(path):
        try:
            yield
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTEMPTY):
                raise name_taken(path) from None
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
    """Turn a failure of the file system into one line that names `path`."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"Can't write {path}: {cause}.") from error


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path))
