"""Zip files, which include KMZ files and workbooks, within a limit on what they unpack to."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from geocluster.errors import InputError

MAX_UNPACKED_BYTES = 8 * 10**9
MAX_UNPACKED_XML_BYTES = 2 * 10**9


@contextmanager
def opened(path: Path, *, xml: bool = False) -> Iterator[zipfile.ZipFile]:
    """Open a zip, refusing one past the limit. XML is parsed in memory, so its limit is lower."""
    limit = MAX_UNPACKED_XML_BYTES if xml else MAX_UNPACKED_BYTES
    with zipfile.ZipFile(path) as archive:
        # zipfile reads no more of a member than the size that it declares.
        size = sum(member.file_size for member in archive.infolist())
        if size > limit:
            raise InputError(f"{path.name} unpacks to {size / 1e9:,.1f} GB. The limit is {limit / 1e9:g} GB.")
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{path.name} is protected by a password. Unpack it first.")
        yield archive


def file_names(archive: zipfile.ZipFile) -> list[str]:
    """The files in a zip, without the hidden copies that macOS adds."""
    return [_tidy(member.filename) for member in archive.infolist() if _is_content(member)]


def extract(archive: zipfile.ZipFile, name: str, target: Path) -> None:
    """Unpack the file that `file_names` calls `name`."""
    member = next(member for member in archive.infolist() if _tidy(member.filename) == name)
    with archive.open(member) as packed, target.open("wb") as unpacked:
        shutil.copyfileobj(packed, unpacked)


def _tidy(name: str) -> str:
    return str(PurePosixPath(name.replace("\\", "/")))


def _is_content(member: zipfile.ZipInfo) -> bool:
    name = PurePosixPath(_tidy(member.filename)).name
    return bool(name) and not member.is_dir() and not name.startswith(".")
