"""Unpack gzip, bzip2 and zip files, KMZ and workbooks among them, within a limit on their unpacked size."""

import bz2
import gzip
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from geocluster.errors import InputError
from geocluster.layers.readers.decoding import choose_encoding

MAX_UNPACKED_BYTES = 8 * 10**9
MAX_UNPACKED_XML_BYTES = 2 * 10**9
_ENCRYPTED, UTF8_NAME = 1, 1 << 11


@contextmanager
def opened(path: Path, *, xml: bool = False) -> Iterator[zipfile.ZipFile]:
    """Open a zip, refusing one past the limit. XML is parsed in memory, so its limit is lower."""
    limit = MAX_UNPACKED_XML_BYTES if xml else MAX_UNPACKED_BYTES
    with zipfile.ZipFile(path) as archive:
        # zipfile reads no more of a member than the size that it declares.
        size = sum(member.file_size for member in archive.infolist())
        if size > limit:
            raise InputError(f"{path.name} unpacks to {size / 1e9:,.1f} GB. The limit is {limit / 1e9:g} GB.")
        if any(member.flag_bits & _ENCRYPTED for member in archive.infolist()):
            raise InputError(f"{path.name} is protected by a password. Unpack it first.")
        yield archive


def files(archive: zipfile.ZipFile, encoding: str | None = None) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """The files in a zip by name, without the hidden copies that macOS adds.

    Windows writes names in its own code page and doesn't say which. zipfile takes those for CP437.
    """
    members = archive.infolist()
    names = [member.orig_filename for member in members]
    undecoded = {
        at: name.encode("cp437")
        for at, name in enumerate(names)
        if not name.isascii() and not members[at].flag_bits & UTF8_NAME
    }
    if undecoded:
        with suppress(InputError, UnicodeError):  # A garbled name is no reason to refuse the data.
            text = b"\n".join(undecoded.values())
            chosen = choose_encoding(
                text, encoding, f"The list of files in {Path(archive.filename or '').name}"
            )
            names = [
                undecoded[at].decode(chosen) if at in undecoded else name for at, name in enumerate(names)
            ]
    paths = {
        PurePosixPath(name.replace("\\", "/")): member
        for name, member in zip(names, members, strict=True)
        if not name.endswith(("/", "\\"))
    }
    return {path: member for path, member in paths.items() if path.name and not path.name.startswith(".")}


def extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    """Unpack one file."""
    with archive.open(member) as packed, target.open("wb") as unpacked:
        shutil.copyfileobj(packed, unpacked)


def decompress(path: Path, target: Path) -> None:
    """Unpack a gzip or bzip2 file. It declares no size to rely on, so the bytes are counted as they come."""
    with (
        (bz2.open if path.suffix.lower() == ".bz2" else gzip.open)(path) as packed,
        target.open("wb") as unpacked,
    ):
        while block := packed.read(1 << 20):
            if unpacked.tell() + len(block) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path.name} unpacks to too much. The limit is {MAX_UNPACKED_BYTES / 1e9:g} GB."
                )
            unpacked.write(block)
