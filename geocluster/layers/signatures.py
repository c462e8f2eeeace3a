"""The bytes that files start with, by which a format is known whatever the file is called."""

from pathlib import Path

GZIP = b"\x1f\x8b\x08"
ZIP = b"PK\x03\x04"
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # Microsoft's container holds an .xls, or an .xlsx with a password.
SQLITE = b"SQLite format 3\0"


def file_header(path: Path) -> bytes:
    """A file's first 100 bytes."""
    with path.open("rb") as file:
        return file.read(100)
