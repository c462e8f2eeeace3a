"""Find the header among the first rows of a text file or a sheet, and tidy the table under it."""

import re
from collections.abc import Sequence
from enum import IntEnum
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from geocluster.coordinates.tables.columns import coordinate_pairs, is_location_name, matching_columns
from geocluster.coordinates.tables.text import WKT_START, is_text
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.notices import notice

ROWS_SEARCHED = 200
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_COORDINATE = re.compile(r"[-+−NSEW]? ?\d+([.,]\d+|°[\d.,'\"′″ ]*) ?°? ?[NSEW]?")
_NO_VALUE = re.compile(r"(?i)-*|\?|#?n/?a|nan|null|none|\\N")
_NO_UNIT = re.compile(r"\s*([-–—−=]+|\[[-–—−]?\]|\([-–—−]?\))?\s*")
_UNIT = re.compile(
    r"(?i)(?:[\W_]|deg(?:rees?|r[eé]s)?|grad(?:os|i)?|graus|град(?:усы)?|度|decimal|dd|dms|wgs ?84|north|east"
    r"|met(?:er|re)s|feet|ft|float(?:32|64)?|double|real|number|numeric|[mne])++"
)
_WHOLE_LOCATION = re.compile(WKT_START + r".*|\(?-?\d+\.\d+[,; ] ?-?\d+\.\d+\)?", re.DOTALL)


class HeaderEvidence(IntEnum):
    """Why a row is taken for the start of the table, strongest first."""

    COORDINATE_NAMES = 0
    LOCATION_NAME = 1
    ALL_NUMBERS = 2
    WIDTH = 3


class Header(NamedTuple):
    """Where the table starts. `names` is None if that row is data already."""

    evidence: HeaderEvidence
    row: int
    names: list[str] | None
    coordinate_positions: tuple[int, ...] = ()


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header | None:
    """The header is the row that names the coordinates, or else the first one as wide as the table."""
    filled = {at: cells for at, row in enumerate(rows) if (cells := [c.strip() for c in row if c.strip()])}
    if not filled:
        return None
    first_data = next((at for at, cells in filled.items() if _is_data(cells)), None)
    numbered = _numbered_positions(wanted)
    first_placed = first_data
    if first_data is not None:
        first_data = _first_record(rows, first_data, numbered)
    above = {at: cells for at, cells in filled.items() if first_data is None or at < first_data}
    width = median_low([len(cells) for at, cells in filled.items() if at >= (first_data or 0)])

    for at, cells in filled.items():
        if wanted:
            is_header = all(matching_columns(cells, name) for name in wanted)
        else:  # Below a row of numbers, "x" and "y" are more likely values than names.
            is_header = any(at in above or pair.kind != "xy" for pair in coordinate_pairs(cells))
        if is_header:
            return _named_header(rows, at, wanted)
    wide = [at for at, cells in above.items() if len(cells) >= width - (not rows[at][0].strip())]
    for at in wide:  # These rows are as wide as the table, but for an index column with no name.
        if any(map(is_location_name, filled[at])):
            return Header(HeaderEvidence.LOCATION_NAME, at, list(rows[at]))
    if first_data is not None and first_data == first_placed and _numbers_its_columns(list(filled.values())):
        return Header(HeaderEvidence.ALL_NUMBERS, first_data, list(rows[first_data]))
    if first_data is not None:
        # A line with more cells than the data below it is a comment, not a header.
        wide = [at for at in wide if len(rows[at]) <= len(rows[first_data]) + (not rows[at][-1].strip())]
        numbers_only = width > 1 and all(map(_NUMBER.fullmatch, filled[first_placed or first_data]))
        evidence = HeaderEvidence.ALL_NUMBERS if numbers_only else HeaderEvidence.WIDTH
        return Header(evidence, wide[0], list(rows[wide[0]])) if wide else Header(evidence, first_data, None)
    at = wide[0] if wide else min(filled)
    return Header(HeaderEvidence.WIDTH, at, list(rows[at]))


def _numbered_positions(wanted: Sequence[str]) -> list[int]:
    """The positions of the columns that are asked for as `column_3` and the like."""
    return [
        int(found[1]) - 1 for name in wanted if (found := re.fullmatch(r"(?i)column_([1-9]\d{0,5})", name))
    ]


def first_data_row(rows: Sequence[Sequence[str]], header: Header, file_name: str) -> tuple[int, str | None]:
    """The row where the data starts, and words for the titles, notes or units before it, if any."""
    start = header.row + (header.names is not None)
    for row in rows[start:]:
        is_note = row and re.match(r"#[A-Za-z ]", row[0]) and not re.search(r"\d", "".join(row))
        has_no_units = header.names is not None and _is_all_dashes(row)
        if not (is_note or has_no_units or _continues_header(row, header.coordinate_positions)):
            break
        start += 1
    left_out = sum(any(map(str.strip, row)) for row in rows[:start]) - (header.names is not None)
    if left_out:
        notice(f"Lines above the data in {file_name} are left out as titles, units or notes: {left_out}.")
    return start, "titles, units or notes" if left_out else None


def tidy_table(names: Sequence[str] | None, columns: Sequence[Column]) -> Contents:
    """Name every column once, and drop empty rows and the empty columns that have no name."""
    names = [name.strip() for name in names or ()]
    names += [""] * (len(columns) - len(names))
    empty = np.ones(len(columns[0].values) if columns else 0, bool)
    for column in columns:
        if empty.any():
            empty[empty] = _blank(Column(column.values.filter(empty)))
    table: dict[str, Column] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True), start=1):
        if name or not _blank(column).all():
            name = name or f"column_{position}"
            while name in table:
                name = f"{name} ({position})"
            table[name] = Column(column.values.filter(~empty), column.kind) if empty.any() else column
    return Contents(table, int((~empty).sum()))


def _named_header(rows: Sequence[Sequence[str]], at: int, wanted: Sequence[str]) -> Header:
    """The header that names the coordinates in row `at`. It may be two rows tall."""
    cells = [cell.strip() for cell in rows[at]]
    named = {found for name in wanted for found in matching_columns(cells, name)}
    named = named or {name for pair in coordinate_pairs(cells) for name in (pair.x, pair.y)}
    positions = tuple(position for position, cell in enumerate(cells) if cell in named)
    if at + 1 < len(rows) and _cells_at(rows[at + 1], positions) == _cells_at(cells, positions):
        at += 1  # The coordinates' names span both rows, and the lower row names the other columns.
    names = list(rows[at])
    upper = _cells_at(rows[at - 1] if at else [], range(len(names)))
    if sum(map(bool, upper)) > 1 and not any(map(_NUMBER.fullmatch, upper)):
        names = [name if name.strip() else over for name, over in zip(names, upper, strict=True)]
    return Header(HeaderEvidence.COORDINATE_NAMES, at, names, positions)


def _is_all_dashes(row: Sequence[str]) -> bool:
    """Whether a row says only that no column has a unit, or is a rule under the header."""
    return any(map(str.strip, row)) and all(map(_NO_UNIT.fullmatch, row))


def _continues_header(row: Sequence[str], coordinate_positions: Sequence[int]) -> bool:
    """Whether a row has units, or their names in another language, where the coordinates belong."""
    cells = [cell for cell in _cells_at(row, coordinate_positions) if not _NO_VALUE.fullmatch(cell)]
    if not cells or len(cells) < min(2, len(coordinate_positions)):
        return False
    are_units = all(_UNIT.fullmatch(cell) and re.search(r"[\w°]", cell) for cell in cells)
    are_names = any(map(is_location_name, cells)) or bool(coordinate_pairs(cells))
    return (are_units or are_names) and not any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def _first_record(rows: Sequence[Sequence[str]], first_placed: int, numbered: Sequence[int]) -> int:
    """The first row of data. Rows with no location may come before the first that has one."""
    placed = [cell.strip() for cell in rows[first_placed]]
    positions = numbered or [at for at, cell in enumerate(placed) if _COORDINATE.fullmatch(cell)]
    if len(positions) < 2:
        return first_placed
    first = first_placed
    for at in reversed(range(first_placed)):
        if not (filled := [cell for cell in rows[at] if cell.strip()]):
            continue
        values = [cell for cell in _cells_at(rows[at], positions) if not _NO_VALUE.fullmatch(cell)]
        # A row of whole numbers may be a header of years, so it isn't taken for data.
        numbers = all(map(_NUMBER.fullmatch, values)) and (
            numbered or any(map(_COORDINATE.fullmatch, values))
        )
        only_a_label = len(placed) == len(positions) + 1
        is_title = len(filled) == 1 and not (only_a_label and _alike(rows[at][0], placed[0]))
        if (values and not numbers) or is_title or len(rows[at]) != len(placed):
            break
        first = at
    return first


def _alike(cell: str, other: str) -> bool:
    """Whether both cells are numbers, or neither is."""
    return bool(_NUMBER.fullmatch(cell.strip())) == bool(_NUMBER.fullmatch(other))


def _cells_at(row: Sequence[str], positions: Sequence[int]) -> list[str]:
    return [row[position].strip() if position < len(row) else "" for position in positions]


def _blank(column: Column) -> np.ndarray:
    values = column.values
    if not is_text(values):
        return np.asarray(values.is_null())
    return np.asarray(pc.or_(pc.utf8_is_space(values), pc.equal(values, "")).fill_null(True))


def _numbers_its_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is the `0,1` that pandas writes for unnamed columns, above rows of decimals."""
    first, *below = rows
    decimals = (all(map(_COORDINATE.fullmatch, row[-len(first) :])) for row in below)
    return len(first) > 1 and first == list(map(str, range(len(first)))) and bool(below) and all(decimals)


def _is_data(cells: Sequence[str]) -> bool:
    return (
        sum(bool(_COORDINATE.fullmatch(cell)) for cell in cells) >= 2
        or any(map(_WHOLE_LOCATION.fullmatch, cells))
        or (len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)))
    )
