"""Find the header among the first rows of a text file or a sheet, and tidy the table under it."""

import re
from collections.abc import Sequence
from enum import IntEnum
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from geocluster.geometry.columns import coordinate_pairs, is_location_name, matching_columns
from geocluster.geometry.text import WKT_START, is_text
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.notices import notice

ROWS_SEARCHED = 200
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_COORDINATE = re.compile(r"[-+−NSEW]? ?\d+([.,]\d+|°[\d.,'\"′″ ]*) ?°? ?[NSEW]?")
_WHOLE_LOCATION = re.compile(WKT_START + r".*|\(?-?\d+\.\d+[,; ] ?-?\d+\.\d+\)?", re.DOTALL)


class Evidence(IntEnum):
    """Why a row is taken for the start of the table, strongest first."""

    COORDINATE_NAMES = 0
    LOCATION_NAME = 1
    ALL_NUMBERS = 2
    WIDTH = 3


class Header(NamedTuple):
    """Where the table starts. `names` is None if that row is data already."""

    evidence: Evidence
    row: int
    names: list[str] | None


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> Header | None:
    """The header is the row that names the coordinates, or else the first one as wide as the table."""
    filled = {at: cells for at, row in enumerate(rows) if (cells := [c.strip() for c in row if c.strip()])}
    if not filled:
        return None
    first_data = next((at for at, cells in filled.items() if _is_data(cells)), None)
    above = {at: cells for at, cells in filled.items() if first_data is None or at < first_data}
    width = median_low([len(cells) for at, cells in filled.items() if at >= (first_data or 0)])

    for at, cells in filled.items():
        if wanted:
            is_header = all(matching_columns(cells, name) for name in wanted)
        else:  # Below a row of numbers, "x" and "y" are more likely values than names.
            is_header = any(at in above or pair.kind != "xy" for pair in coordinate_pairs(cells))
        if is_header:
            return Header(Evidence.COORDINATE_NAMES, at, list(rows[at]))
    wide = [at for at, cells in above.items() if len(cells) >= width - (not rows[at][0].strip())]
    for at in wide:
        if any(map(is_location_name, filled[at])):
            return Header(Evidence.LOCATION_NAME, at, list(rows[at]))
    if first_data is not None and _numbers_its_columns(list(filled.values())):
        return Header(Evidence.ALL_NUMBERS, first_data, list(rows[first_data]))
    if first_data is not None:
        # A comment or a sentence above bare numbers is no header.
        wide = [at for at in wide if len(rows[at]) <= len(rows[first_data]) + (not rows[at][-1].strip())]
        numbers_only = width > 1 and all(map(_NUMBER.fullmatch, filled[first_data]))
        evidence = Evidence.ALL_NUMBERS if numbers_only else Evidence.WIDTH
        return Header(evidence, wide[0], list(rows[wide[0]])) if wide else Header(evidence, first_data, None)
    at = wide[0] if wide else min(filled)
    return Header(Evidence.WIDTH, at, list(rows[at]))


def rows_around_header(rows: Sequence[Sequence[str]], header: Header, file_name: str) -> int:
    """The row where the data starts. Titles above the header and `#` lines under it are left out."""
    start = header.row + (header.names is not None)
    for row in rows[start:]:
        if not (row and re.match(r"#[A-Za-z ]", row[0]) and not re.search(r"\d", "".join(row))):
            break
        start += 1
    left_out = sum(any(map(str.strip, row)) for row in rows[:start]) - (header.names is not None)
    if left_out:
        notice(f"Lines above the data in {file_name} are left out as titles or notes: {left_out}.")
    return start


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
