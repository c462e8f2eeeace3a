"""Write beside the target and rename, so that a failed write leaves the previous file as it was."""

import errno
import os
import shutil
import signal
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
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
class _Transaction:
    """Drafts that wait to be moved into place together, with their scratch folders and locks."""

    moves: list[_Move] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    locked: set[Path] = field(default_factory=set)
    releases: ExitStack = field(default_factory=ExitStack)


LOCK_WAIT_SECONDS = 60.0
_TRANSACTION: ContextVar[_Transaction | None] = ContextVar("transaction", default=None)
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


def together() -> AbstractContextManager[object]:
    """Hold back everything that is staged in this block, and move all of it into place at the end or none."""
    return _new_transaction() if _TRANSACTION.get() is None else nullcontext()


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
    with _transaction_for(path) as transaction:
        with plain_errors(path):
            # On Windows, files that are moved out of a folder from tempfile stay private to their owner.
            folder = _followed(path).parent / f".geocluster-{os.urandom(6).hex()}"
            transaction.folders.append(folder)
            for each in (folder, folder / "new", folder / "old"):
                each.mkdir()
            yield folder / "new" / path.name
        waiting = {str(move.target).casefold() for move in transaction.moves}
        for each in (path, *sidecars):
            if str(_followed(each)).casefold() in waiting:
                raise InputError(f"Two outputs can't both be {each}. Choose another name.")
        transaction.moves += [
            _Move(each, _followed(each), folder / "new" / each.name, folder / "old" / each.name)
            for each in (*sidecars, path)
        ]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers from `path` until what is staged in this block is in place.

    Two that each copy a file to add a layer would otherwise lose one of the layers. The system releases
    the lock of a process that is killed.
    """
    from filelock import FileLock, Timeout

    check_target(path)
    target = _followed(path)
    # A checksum keeps the name short, however long the target's is.
    lock_path = target.with_name(f".geocluster-{zlib.crc32(os.fsencode(target.name.casefold())):08x}.lock")
    with _transaction_for(path) as transaction:
        if lock_path not in transaction.locked:
            with plain_errors(path):
                try:
                    # Any user may have to take over the file that a killed process left.
                    transaction.releases.enter_context(FileLock(lock_path, LOCK_WAIT_SECONDS, mode=0o666))
                except Timeout:
                    raise InputError(f"Can't write {path}: another run is still writing it.") from None
            transaction.locked.add(lock_path)
            transaction.releases.callback(_remove_lock, lock_path)
        yield


def _remove_lock(path: Path) -> None:
    """Remove a lock's file while the lock is still held. Windows forbids that, and there filelock does it."""
    with suppress(OSError):
        path.unlink()


def _transaction_for(path: Path) -> AbstractContextManager[_Transaction]:
    """The open transaction, or a new one for a file inside a draft, which must be there before it moves."""
    transaction = _TRANSACTION.get()
    if transaction is None or any(map(_followed(path).is_relative_to, transaction.folders)):
        return _new_transaction()
    return nullcontext(transaction)


@contextmanager
def _new_transaction() -> Iterator[_Transaction]:
    token = _TRANSACTION.set(transaction := _Transaction())
    try:
        yield transaction
        with _signals_deferred():
            _commit(transaction)
    finally:
        _TRANSACTION.reset(token)
        for folder in transaction.folders:
            shutil.rmtree(folder, ignore_errors=True)
        transaction.releases.close()


def _commit(transaction: _Transaction) -> None:
    """Move the drafts into place, and undo every step if one fails."""
    for move in transaction.moves:
        with plain_errors(move.path):
            if move.draft.exists() and move.target.exists():
                shutil.copymode(move.target, move.draft)
    try:
        with ExitStack() as undo:
            (_replace if _OVERWRITE.get() else _create)(transaction.moves, undo)
            undo.pop_all()
    except OSError as error:
        kept = [str(move.backup) for move in transaction.moves if move.backup.exists()]
        if kept:
            transaction.folders.clear()  # They hold the only copies of the previous files.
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
    """Reserve every name with an empty file, which only one process can create, and then fill them.

    All processes reserve in sorted order, so two that want the same names can't both be refused.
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
                # A folder needn't be reserved, because neither step can replace one that holds files.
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
    """Put off Ctrl-C and SIGTERM until the block ends. Python allows that only on the main thread."""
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
