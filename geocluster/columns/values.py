"""One rule for the columns of attributes, weights, stats and costs: what is a number, and what is missing."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geocluster.arrays import Bools, Floats
from geocluster.columns.no_data import codes_in, no_data_codes
from geocluster.coordinates.tables.text import Unreadable, blank_missing, is_text, matches, parse_numbers
from geocluster.errors import name_rows, option
from geocluster.notices import notice

# Statistical tables put a mark such as (X), [c], .., * or N in place of a figure that is withheld.
_SYMBOL = r"^[^\pL\pN]*\pL?[^\pL\pN]*$"
# They flag a figure with a footnote, with Eurostat's letters (12.5 bp) or with Statistics Canada's E.
_FLAG = r"[*†‡]+| ?\[\w{1,2}\]| \(?[bdeprsu]{1,3}\)?| ?E"
_MARKED = rf"^[<>≤≥~]=? ?|(\+|{_FLAG})$"  # A figure may also be a bound, as 250,000+ and <5 are.
_ROUND_BOUND = r",\d00[+-]$"  # No decimal fraction would be written so.
_BOTTOM_CODE = r"^\p{Sc}?[\d,]*00-$"
_NUMBER = (
    r"^[\s(<>=≤≥~+\-−\p{Sc}']*[.,]?\pN[\pN\s\p{Zs}.,'’]*([eE][-+]?\d+)?"
    rf"[\s)%\p{{Sc}}+\-]*({_FLAG})?$"
)
_CODE = r"^(0\d+|\d{16,})$"  # As numbers, these would lose their first or last digits.
_MOST_GARBLED_SHARE = 0.1
_SAMPLE_ROWS = 2000
_FIGURES_PER_WORD = 5


def holds_categories(column: pa.Array) -> bool:
    """Whether a column holds words, yes and no, or codes such as 01234, and so no quantities.

    >>> [holds_categories(pa.array(cells)) for cells in (["$5", "(X)", "*"], ["A", "B", "3"], ["01", "10"])]
    [False, True, True]
    """
    if not is_text(column):
        return pa.types.is_boolean(column.type) or pa.types.is_dictionary(column.type)
    cells = blank_missing(column).drop_null()
    sample = cells.take(np.arange(0, len(cells), 1 + len(cells) // _SAMPLE_ROWS))
    numbers, marks = matches(sample, _NUMBER), matches(sample, _SYMBOL) & ~matches(sample, r"^\pL$")
    return not _are_figures(sample, numbers, ~numbers & ~marks) or bool(matches(cells, _CODE).any())


def read_values(column: pa.Array, name: str, decimal_mark: str | None = None, nodata: Any = None) -> Floats:
    """A column of quantities as floats, with NaN for an empty cell, a no-data code or a stray word.

    >>> read_values(pa.array(["82,930.5", "250,000+", "(X)", "-666666666"]), "income").tolist()
    [82930.5, 250000.0, nan, nan]
    """
    return without_codes(read_figures(column, name, decimal_mark), f"Column {name!r}", nodata)


def read_figures(column: pa.Array, name: str, decimal_mark: str | None = None) -> Floats:
    """`read_values` for a part of a column or of a table, whose codes only the whole can tell."""
    unreadable: list[Unreadable] = []
    if decimal_mark is None and is_text(column) and matches(column, _ROUND_BOUND).any():
        decimal_mark = "."
    values = parse_numbers(column, name, decimal_mark, unreadable)
    if not is_text(column) or not (unreadable or (values < 0).any()):
        return values
    unreadable.clear()
    cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(column), _MARKED, "")
    values = _with_bottom_code(parse_numbers(cells, name, decimal_mark, unreadable), cells)
    for found in unreadable:
        numbers = np.isfinite(values)
        words, garbled = found.flags & ~matches(cells, _SYMBOL), found.flags & matches(cells, r"\pN")
        # Many cells with digits may be numbers in a spelling that isn't known, and mustn't be lost.
        is_garbled = garbled.sum() > _MOST_GARBLED_SHARE * (numbers | garbled).sum()
        if is_garbled or not _are_figures(cells, numbers, words):
            raise found.error()
        rows = name_rows(np.flatnonzero(found.flags))
        notice(f"{found.problem}, such as {found.example}. It counts as missing in {rows}.")
    return values


def without_codes(values: Floats, what: str, nodata: Any = None) -> Floats:
    """`values`, with NaN for each no-data code. A notice that begins with `what` tells of them."""
    if not (codes := no_data_codes(values, nodata)) or not (is_code := np.isin(values, codes)).any():
        return values
    told = codes_in(what, np.unique(values[is_code]).tolist())
    remedy = f"To keep every number, set {option('nodata')} to False (none)."
    notice(f"{told} Values that are missing for that reason: {is_code.sum():,}. {remedy}")
    return np.where(is_code, np.nan, values)


def _are_figures(cells: pa.Array, numbers: Bools, words: Bools) -> bool:
    """Whether the numbers are more than the words, or far more varied, as where most are "Suppressed"."""
    if numbers.sum() > words.sum():
        return True
    return len(cells.filter(numbers).unique()) > _FIGURES_PER_WORD * len(cells.filter(words).unique())


def _with_bottom_code(values: Floats, cells: pa.Array) -> Floats:
    """The US census writes "2,500-" for 2,500 or less, where an account would mean -2,500."""
    is_marked = matches(cells, _BOTTOM_CODE)
    marked, others = -values[is_marked], values[~is_marked]
    is_floor = len(marked) and np.ptp(marked) == 0 and not (others < marked[0]).any()
    return np.abs(values) if is_floor else values
