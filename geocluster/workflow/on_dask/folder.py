"""The folder that a run on Dask writes. It appears whole, and replaces only an earlier run's files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from geocluster.coordinates.tables.columns import list_names
from geocluster.errors import InputError, option
from geocluster.staging import name_taken, overwriting, plain_errors, staged_unchecked, together

MANIFEST = "_geocluster.json"
_OWN_FILES = {"centers": "_centers.geojson", "map": "_map.png"}  # Readers of Parquet folders skip such names.


def plan_paths(given: Mapping[str, str], inputs: Sequence[str]) -> tuple[Path, dict[str, Path]]:
    """The output folder, and the files for the centres and the map, which by default lie in it.

    Nothing that is read may be written over, or be taken for input by the next run.
    """
    if (output := given.get("output", "-")) == "-":
        raise InputError(f"With {option('scheduler')}, name a folder to write with {option('output')}.")
    if Path(output).suffix.lower() in (".csv", ".shp", ".gpkg", ".geojson", ".fgb", ".kml", ".xlsx", ".zip"):
        raise InputError(f"With {option('scheduler')} the output is a folder of Parquet files, not {output}.")
    folder = _full(output)
    files = {name: _full(given.get(name, folder / default)) for name, default in _OWN_FILES.items()}
    for read, written in product(map(_full, inputs), (folder, *files.values())):
        if read.is_relative_to(written) or written.is_relative_to(read):
            raise InputError(f"Can't write {written}: it overlaps the input {read}. Choose another name.")
    for file in files.values():
        if file.is_relative_to(folder) and not (file.parent == folder and file.name.startswith("_")):
            raise InputError(
                f"Readers of {folder} would take {file.name} for data. Write it elsewhere, or as "
                f"{folder / ('_' + file.name.lstrip('_'))}."
            )
    return folder, files


def check_folder(folder: Path, *, overwrite: bool) -> None:
    """Refuse a place that can't take the folder, or that holds anything we can't safely replace."""
    with plain_errors(folder):
        if not folder.parent.is_dir():
            raise InputError(f"Can't write {folder}: the folder {folder.parent} doesn't exist.")
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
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


def _full(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _files(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)
