"""Change some of the files in a zip, and keep every byte of the others."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from geocluster.errors import InputError
from geocluster.layers.readers import archives

COMPRESSION = 3  # The usual level of 6 takes three times as long, to save a tenth.


@contextmanager
def opened_to_change(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip whose files are to be kept. One that can't be read is refused."""
    try:
        with archives.opened(path) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, SyntaxError, ValueError):
        raise cant_add(path, "it is damaged, protected by a password, or in a form that is unknown") from None


def cant_add(path: Path, why: str) -> InputError:
    """The error for a file that can't gain a layer without risk to what it holds."""
    return InputError(f"Can't write a layer into {path.name}: {why}. Choose another name.")


def member_name(member: zipfile.ZipInfo, path: Path) -> str:
    """A file's name. zipfile would garble one that is in a Windows code page as it wrote it again."""
    is_utf8 = member.flag_bits & archives.UTF8_NAME
    try:
        return member.filename if is_utf8 else member.filename.encode("cp437").decode()
    except UnicodeError:
        raise cant_add(path, "the names of its files aren't in UTF-8, and would change") from None


def rewrite(path: Path, draft: Path, changes: Mapping[str, bytes | None]) -> None:
    """Copy the zip at `path` to `draft`, but add, replace or (for None) remove the files in `changes`."""
    with opened_to_change(path) as old, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as new:
        new.comment, waiting = old.comment, dict(changes)
        for member in old.infolist():
            kept = zipfile.ZipInfo(member_name(member, path), member.date_time)
            for fact in ("compress_type", "comment", "create_system", "external_attr", "file_size"):
                setattr(kept, fact, getattr(member, fact))
            if kept.filename not in changes:
                with old.open(member) as source, new.open(kept, "w") as target:
                    shutil.copyfileobj(source, target)
            elif (data := waiting.pop(kept.filename, None)) is not None:
                new.writestr(kept, data, compresslevel=COMPRESSION)
        for name, data in waiting.items():
            if data is not None:
                new.writestr(name, data, compresslevel=COMPRESSION)
