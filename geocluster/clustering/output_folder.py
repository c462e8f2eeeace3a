"""The folder that a partitioned run writes. It appears whole, and replaces only an earlier run's files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geocluster.errors import InputError, option
from geocluster.geometry.columns import list_names
from geocluster.staging import name_taken, overwriting, plain_errors, staged_unchecked, together

MANIFEST = "_geocluster.json"


def check_folder(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place that can't take the folder, or that holds anything we can't safely replace."""
    with plain_errors(folder):
        if not folder.parent.is_dir():
            raise InputError(f"Can't write {folder}: the folder {folder.parent} doesn't exist.")
        if folder.is_dir() and not any(folder.iterdir()):
            return
        if not folder.exists():
            return
        if not folder.is_dir():
            raise InputError(
                f"Can't write {folder}: with {option('scheduler')} it must be a folder, and it is a file."
            )
        try:
            ours = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            ours = set()
        if others := [name for name in _files(folder) if name not in ours]:
            raise InputError(
                f"{folder} holds files that geocluster didn't write there ({list_names(others)}), so it is "
                "never replaced. Choose another name, or move them."
            )
        if not overwrite:
            raise name_taken(folder)


@contextmanager
def staged_folder(folder: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield an empty draft, which takes the folder's place on success. Its parent is for scratch files.

    Files that are staged elsewhere in the block appear together with the folder.
    """
    check_folder(folder, overwrite=overwrite)
    with overwriting(overwrite), together(), staged_unchecked(folder) as place:
        # The draft has a fixed name while it is filled, so that no scratch file beside it can take it.
        (draft := place.parent.with_name("draft")).mkdir()
        yield draft
        check_folder(folder, overwrite=overwrite)  # A long run gives time for files to be put there.
        draft.rename(place)


def write_manifest(draft: Path, summary: dict[str, Any]) -> None:
    """Record the run's summary, and which files are its own."""
    (draft / MANIFEST).write_text(json.dumps(summary | {"files": _files(draft)}, indent=1), encoding="utf-8")


def _files(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)
