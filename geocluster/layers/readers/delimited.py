"""Read CSV and other delimited text. The header gives the separator, and every cell stays as typed."""

import csv
import io
import re
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from geocluster.errors import InputError
from geocluster.geometry.text import matches
from geocluster.layers.column import Column, Kind
from geocluster.layers.contents import Contents, Request
from geocluster.layers.readers.decoding import read_text
from geocluster.layers.readers.header import (
    ROWS_SEARCHED,
    Header,
    find_header,
    rows_around_header,
    tidy_table,
)
from geocluster.notices import notice

_SEPARATORS = "\t;|, "  # A space stands for any run of white space.
_HEAD_CHARACTERS = 1_000_000
_LONGEST_CELL = 2**31 - 1


class _Layout(NamedTuple):
    separator: str
    rows: list[list[str]]
    lines_read: list[int]  # Before each row, and after the last: a quoted cell may span lines.
    header: Header


def read(path: Path, request: Request) -> Contents:
    """Read a table of text."""
    text = read_text(path.read_bytes(), request.encoding, path.name)
    if re.match(r"\s*(<[?!a-z]|[\[{]\s*[{\"])", text[:1000]):
        raise InputError(f"{path.name} holds HTML, XML or JSON, not a table. Check its extension.")
    separators, first_line = _SEPARATORS, 1
    if declared := re.match(r'(?i)"?sep=(.)"?[,;\t ]*(\r\n|\r|\n)', text):
        separators, first_line, text = declared[1], 2, text[declared.end() :]
    csv.field_size_limit(_LONGEST_CELL)  # A polygon's WKT can be megabytes long.
    lines = list(islice(io.StringIO(text[:_HEAD_CHARACTERS], newline=""), ROWS_SEARCHED))
    layouts = [layout for each in separators if (layout := _try_separator(lines, each, request))]
    if not layouts:
        raise InputError(f"{path.name} is empty.")
    separator, rows, lines_read, header = min(layouts, key=_misfit)

    header_lines = lines[lines_read[header.row] : lines_read[header.row + 1]]
    if len(header_lines) > 1 and "".join(header_lines).count('"') % 2:
        raise _bad_quote(first_line + lines_read[header.row], path.name)
    skipped = lines_read[rows_around_header(rows, header, path.name)]
    body = text[sum(map(len, lines[:skipped])) :]
    width = len(rows[header.row])
    padded = separator == " " or 0 < header_lines[0].count(separator) == header_lines[0].count(
        separator + " "
    )
    cells = None if padded else _parse_regular(body, separator, width)
    if cells is None:
        cells = _parse_irregular(body, separator, width, first_line + skipped, path.name)
    size = [str(len(cells[0]) - 1), str(width)]
    if header.names is None and [each[0].as_py() for each in cells] == size:
        notice(f"The first line of {path.name} gives the table's size, so it is left out.")
        cells = [each[1:] for each in cells]
    return tidy_table(header.names, [Column.from_arrow(each, Kind.UNTYPED) for each in cells])


def _reader(lines: list[str] | io.StringIO, separator: str, *, strict: bool) -> Any:
    if separator == " ":
        spaced = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(spaced, delimiter=" ", skipinitialspace=True, strict=strict)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _try_separator(lines: list[str], separator: str, request: Request) -> _Layout | None:
    reader = _reader(lines, separator, strict=False)
    rows, lines_read = [], [0]
    for row in reader:
        rows.append(row)
        lines_read.append(reader.line_num)
    if separator == " ":
        rows = [row[1:] if row[:1] == ["#"] else row for row in rows]  # As numpy.savetxt writes a header.
    header = find_header(rows, request.columns)
    if header is None or (separator == " " and re.search(r"[;|]|\D,|,\D|,$", " ".join(rows[header.row]))):
        return None
    return _Layout(separator, rows, lines_read, header)


def _misfit(layout: _Layout) -> tuple[bool, int, bool]:
    """Orders the readings of a file, best first. Ties go to the earlier separator."""
    first, *below = (row for row in layout.rows[layout.header.row :] if any(row))
    ragged = sum(any(row[len(first) :]) or 2 * len(row) <= len(first) for row in below) > len(below) / 2
    one_column = len(first) == 1
    splits_better = one_column and bool(re.search(r"[\t;|,]", first[0]))
    return (
        splits_better,
        2 * layout.header.evidence + ragged + 4 * (ragged and layout.separator == " "),
        one_column,
    )


def _parse_regular(body: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """The quick way, for rows of one width with well-formed quotes. None for any other."""
    data = body.encode()
    quoted = b'"' in data
    end = f"{re.escape(separator)}\\r\\n"
    cell = f'("([^"]|"")*"|[^"{end}][^{end}]*|)'
    if quoted and not matches(pa.array([data], pa.large_binary()), f"^({cell}[{end}])*{cell}$")[0]:
        return None
    names = [str(position) for position in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).columns
    except pa.ArrowInvalid:
        return None


def _parse_irregular(
    body: str, separator: str, width: int, first_line: int, file_name: str
) -> list[pa.Array]:
    reader = _reader(io.StringIO(body, newline=""), separator, strict=True)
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
