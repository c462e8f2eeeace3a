"""Read CSV and other delimited text. The header gives the separator, and every cell stays as typed."""

import codecs
import csv
import io
import mmap
import re
from dataclasses import replace
from itertools import islice, starmap, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geocluster.coordinates.tables.text import matches
from geocluster.errors import InputError
from geocluster.layers.column import Column, Kind
from geocluster.layers.contents import Contents, ReadRequest
from geocluster.layers.formula_guard import unguarded
from geocluster.layers.readers.decoding import read_text
from geocluster.layers.readers.tables.header import (
    ROWS_SEARCHED,
    Header,
    find_header,
    first_data_row,
    tidy_table,
)
from geocluster.notices import notice

MAX_LINE_BYTES = 250_000_000
MAX_COLUMNS = 50_000
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_OFTEN_UNQUOTED = "\t|"  # Databases export with these separators, and treat a quote as any other character.
_SEPARATORS = "\t;|, "  # A space stands for any run of white space.
_HEAD_CHARACTERS = 1_000_000
_LONGEST_CELL = 2**31 - 1


class _Split(NamedTuple):
    """The first lines of a file, as one separator splits them."""

    separator: str
    rows: list[list[str]]
    lines_read: list[int]  # Each row starts after this many lines, since a quoted cell may span several.
    header: Header


def read(path: Path, request: ReadRequest) -> Contents:
    """Read a table of text."""
    _check_line_lengths(path)
    with path.open("rb") as file:
        has_mark = file.peek(3).startswith(_BYTE_ORDER_MARKS)
        text = read_text(file.read(), request.encoding, path.name)
    if re.match(r"\s*(<[?!a-z]|[\[{]\s*[{\"])", text[:1000]):
        raise InputError(f"{path.name} holds HTML, XML or JSON, not a table. Check its extension.")
    separators, first_line = _SEPARATORS, 1
    if declared := re.match(r'(?i)"?sep=(.)"?[,;\t ]*(\r\n|\r|\n)', text):
        separators, first_line, text = declared[1], 2, text[declared.end() :]
    csv.field_size_limit(_LONGEST_CELL)  # A polygon's WKT can be megabytes long.
    lines = list(islice(io.StringIO(text[:_HEAD_CHARACTERS], newline=""), ROWS_SEARCHED))
    if (split := _likeliest_split(lines, separators, request)) is None:
        raise InputError(f"{path.name} is empty.")
    separator, rows, lines_read, header = split

    header_lines = lines[lines_read[header.row] : lines_read[header.row + 1]]
    if (width := len(rows[header.row])) > MAX_COLUMNS:
        raise InputError(f"{path.name} has more than {MAX_COLUMNS:,} columns, which is the limit.")
    if len(header_lines) > 1 and "".join(header_lines).count('"') % 2:
        raise _bad_quote(first_line + lines_read[header.row], path.name)
    first_row, unread = first_data_row(rows, header, path.name)
    skipped = lines_read[first_row]
    body = text[sum(map(len, lines[:skipped])) :]
    top_line = header_lines[0]
    padded = separator == " " or 0 < top_line.count(separator) == top_line.count(separator + " ")
    quoted = _has_quoted_cells(body, separator, width)
    cells = None if padded else _parse_regular(body, separator, width, quoted)
    if cells is None:
        cells = _parse_irregular(body, separator, width, quoted, first_line + skipped, path.name)
    # Benchmark files often start with their numbers of rows and columns.
    size = [str(len(cells[0]) - 1), str(width)]
    if header.names is None and [each[0].as_py() for each in cells] == size:
        notice(f"The first line of {path.name} gives the table's size, so it is left out.")
        cells = [each[1:] for each in cells]
    contents = tidy_table(header.names, [Column.from_arrow(each, Kind.UNTYPED) for each in cells])
    columns = dict(starmap(unguarded, contents.columns.items()))
    return replace(contents, columns=columns, byte_order_mark=has_mark, unread=unread)


def _check_line_lengths(path: Path) -> None:
    """Refuse a line past the limit, before the file is loaded."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = 0
        while len(data) - start > MAX_LINE_BYTES:
            # The last line break within reach shows that all the lines before it are short enough.
            start = 1 + max(data.rfind(end, start, start + MAX_LINE_BYTES + 1) for end in (b"\n", b"\r"))
            if not start:
                raise InputError(
                    f"{path.name} has a line longer than {MAX_LINE_BYTES / 1e6:g} MB, which is the limit. "
                    "Check that it is a table."
                )


def _has_quoted_cells(text: str, separator: str, width: int) -> bool:
    """Whether quotes enclose cells, as spreadsheets write them, or are text such as inch and ditto marks."""
    if '"' not in text:
        return False
    if separator not in _OFTEN_UNQUOTED or _is_well_quoted(
        data := text.encode(), separator, plain_cells=True
    ):
        return True
    # A quoted cell may span lines, and then a line holds only part of a row. So quotes are plain text if
    # every line that has one is a full row or, where the quotes don't pair up, more than half of one.
    fewest_cells = width if _is_well_quoted(data, separator) else (width + 3) // 2
    return width == 1 or not all(
        line.count(separator) + 1 >= fewest_cells and line.rstrip(separator).count(separator) < width
        for line in re.split(r"[\r\n]", text)
        if '"' in line
    )


def _is_well_quoted(data: bytes, separator: str, *, plain_cells: bool = False) -> bool:
    """Whether each quote that opens a cell also ends it. Plain cells hold no separator or line break."""
    end = rf"\x{{{ord(separator):x}}}\r\n"
    cell = f'("([^"{end if plain_cells else ""}]|"")*"|[^"{end}][^{end}]*|)'
    return bool(matches(pa.array([data], pa.large_binary()), f"^({cell}[{end}])*{cell}$")[0])


def _reader(lines: list[str] | io.StringIO, separator: str, *, quoted: bool, strict: bool) -> Any:
    spaced = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(
        spaced if separator == " " else lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )


def _likeliest_split(lines: list[str], separators: str, request: ReadRequest) -> _Split | None:
    head = "".join(lines)
    # A separator that isn't there gives one column, which is tried once, with the first such separator.
    absent = [each for each in separators if each not in head and each != " "]
    splits = (_try_separator(lines, each, request) for each in separators if each not in absent[1:])
    return min(filter(None, splits), key=_rank, default=None)


def _try_separator(lines: list[str], separator: str, request: ReadRequest) -> _Split | None:
    width = 1 + next((line.count(separator) for line in lines if separator in line), 0)
    quoted = _has_quoted_cells("".join(lines), separator, width)
    reader = _reader(lines, separator, quoted=quoted, strict=False)
    rows, lines_read = [], [0]
    for row in reader:
        rows.append(row)
        lines_read.append(reader.line_num)
    if separator == " ":  # numpy.savetxt starts its header with "# ".
        rows = [row[1:] if row[:1] == ["#"] else row for row in rows]
    header = find_header(rows, request.columns)
    if header is None or (separator == " " and re.search(r"[;|]|\D,|,\D|,$", " ".join(rows[header.row]))):
        return None
    return _Split(separator, rows, lines_read, header)


def _rank(split: _Split) -> tuple[bool, int, bool]:
    """A sort key that puts the likeliest separator first. Ties go to the earlier one in `_SEPARATORS`."""
    first, *below = (row for row in split.rows[split.header.row :] if any(row))
    # Rows are ragged if most are longer than the header, or no more than half as long.
    ragged = sum(any(row[len(first) :]) or 2 * len(row) <= len(first) for row in below) > len(below) / 2
    one_column = len(first) == 1
    splits_better = one_column and bool(re.search(r"[\t;|,]", first[0]))
    return (
        splits_better,
        2 * split.header.evidence + ragged + 4 * (ragged and split.separator == " "),
        one_column,
    )


def _parse_regular(body: str, separator: str, width: int, quoted: bool) -> list[pa.ChunkedArray] | None:
    """Parse quickly with Arrow. Returns None unless the rows have one width and well-formed quotes."""
    data = body.encode()
    if quoted and not _is_well_quoted(data, separator):
        return None
    names = [str(position) for position in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 23),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).columns
    except pa.ArrowInvalid:
        return None


def _parse_irregular(
    body: str, separator: str, width: int, quoted: bool, first_line: int, file_name: str
) -> list[pa.Array]:
    reader = _reader(io.StringIO(body, newline=""), separator, quoted=quoted, strict=True)
    rows, short_lines, line = [], [], first_line
    try:
        for row in reader:
            if len(row) > width and any(map(str.strip, row[width:])):
                raise InputError(
                    f"Line {line:,} of {file_name} has {len(row)} cells, but the table has {width} columns. "
                    f"A value that holds {separator!r} needs quotes around it."
                )
            if len(row) >= width:
                rows.append(row[:width])
            elif any(map(str.strip, row)):
                rows.append(row)
                short_lines.append(line)
            line = first_line + reader.line_num
    except csv.Error:
        raise _bad_quote(line, file_name) from None
    if rows and 1 < len(rows[-1]) < width and len(short_lines) == 1 and not body.endswith(("\n", "\r")):
        raise InputError(f"{file_name} is cut short: it ends in the middle of line {short_lines[0]:,}.")
    if short_lines:
        notice(
            f"{len(short_lines):,} of the rows in {file_name} (first on line {short_lines[0]:,}) have too "
            "few cells. Their last columns are taken to be empty."
        )
    columns = [pa.array(cells[1:], pa.large_string()) for cells in zip_longest([""] * width, *rows)]
    return [pc.if_else(pc.equal(cells, ""), None, cells) for cells in columns]


def _bad_quote(line: int, file_name: str) -> InputError:
    return InputError(
        f"Line {line:,} of {file_name} has a quote that isn't closed, or text after a closing quote."
    )
