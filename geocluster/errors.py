"""The error for bad input, and the phrases that its messages share."""

from collections.abc import Collection
from itertools import islice

_ROWS_NAMED = 5


class InputError(ValueError):
    """The data or the options can't be used. The message names the cause and the remedy."""


def name_rows(rows: Collection[int]) -> str:
    """Name rows by their position, counted from 0.

    >>> name_rows([3])
    'row 3 (counting from 0)'
    >>> name_rows(range(1200))
    '1,200 rows (0, 1, 2, 3, 4, ...; counting from 0)'
    """
    listed = ", ".join(str(row) for row in islice(rows, _ROWS_NAMED))
    if len(rows) == 1:
        return f"row {listed} (counting from 0)"
    more = ", ..." if len(rows) > _ROWS_NAMED else ""
    return f"{len(rows):,} rows ({listed}{more}; counting from 0)"


def option(keyword: str) -> str:
    """Name an option for both Python and the command line.

    >>> option("max_size")
    'max_size= (--max-size)'
    """
    return f"{keyword}= (--{keyword.replace('_', '-')})"


def missing_extra(extra: str, purpose: str) -> InputError:
    """The error to raise when `purpose` needs an optional dependency."""
    return InputError(
        f'{purpose} needs the {extra} extra. In your clone of geocluster, run: pip install ".[{extra}]"'
    )
