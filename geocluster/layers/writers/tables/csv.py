"""Write CSV and TSV in UTF-8, a column at a time."""

import codecs
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.coordinates.tables.text import is_text, matches
from geocluster.errors import option
from geocluster.layers.contents import Contents
from geocluster.layers.formula_guard import needs_guard
from geocluster.layers.writers.tables.tabular import table_columns
from geocluster.layers.writers.text import as_bytes, join
from geocluster.notices import notice
from geocluster.staging import staged
from geocluster.threads import chunks

_ROWS_PER_BLOCK = 200_000
# Other separators are quoted too: a spreadsheet set to split on them must not start a new cell there.
_NEEDS_QUOTES = '",;\t\r\n'


def write(contents: Contents, path: Path, *, verbatim: bool) -> None:
    """Write a .csv or .tsv file. Excel on Windows reads it as UTF-8 only if it has a byte-order mark."""
    with staged(path) as draft, draft.open("wb") as file:
        file.write(codecs.BOM_UTF8 * contents.byte_order_mark)
        file.writelines(_blocks(contents, "\t" if path.suffix.lower() == ".tsv" else ",", verbatim))


def write_to_standard_output(contents: Contents, *, verbatim: bool) -> None:
    """Write CSV to standard output, in UTF-8 whatever the locale. A pipe gets no byte-order mark."""
    try:
        sys.stdout.flush()
        if contents.byte_order_mark and _output_starts_a_file():
            _print(codecs.BOM_UTF8)
        for block in _blocks(contents, ",", verbatim):
            _print(block)
        sys.stdout.flush()
    except OSError as error:
        error.filename = "standard output"
        raise


def _output_starts_a_file() -> bool:
    try:
        status = os.fstat(sys.stdout.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0


def _print(block: bytes) -> None:
    if not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(block.decode())
        return
    rest = memoryview(block)
    while rest:  # An unbuffered stream takes what fits, and reports a full disk only at the next write.
        rest = rest[sys.stdout.buffer.write(rest) :]


def _blocks(contents: Contents, separator: str, verbatim: bool) -> Iterator[bytes]:
    texts, n_guarded = [], 0
    for name, column in table_columns(contents).items():
        text = pa.concat_arrays([pa.array([name], pa.large_string()), column.text()])
        if column.was_guarded or not verbatim:
            # Only the name of a column of numbers can look like a formula.
            risky = needs_guard(text if is_text(column.values) else text[:1])
            if risky.any():
                text = pc.if_else(np.pad(risky, (0, len(text) - len(risky))), join("'", text), text)
                n_guarded += 0 if column.was_guarded else risky.sum()
        texts.append(_quoted(text))
    if n_guarded:
        notice(
            f"Cells that a spreadsheet would run as formulas got a leading apostrophe: {n_guarded:,}. "
            f"To write them as they are, set {option('verbatim')}."
        )
    for block in chunks(1 + len(contents), _ROWS_PER_BLOCK):
        *cells, last = (text[block] for text in texts)
        yield as_bytes(join(*cells, join(last, "\n"), separator=separator))


def _quoted(text: pa.Array) -> pa.Array:
    everything = as_bytes(text)
    if not any(character.encode() in everything for character in _NEEDS_QUOTES):
        return text
    quoted = join('"', pc.replace_substring(text, '"', '""'), '"')
    return pc.if_else(matches(text, f"[{_NEEDS_QUOTES}]"), quoted, text)
