"""The error for bad input, and the phrases that its messages share."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geocluster.arrays import Ints

# In a message, this stands for the error's rows. Users' text is quoted with repr, so it never holds one.
ROWS = "\0"
_ROWS_NAMED = 5


class InputError(ValueError):
    """The data or the options can't be used. The message names the cause and the remedy.

    `rows` are the positions of the rows at fault, and `keyword` is the option at fault, where there are such.

    >>> error = InputError(f"The weight is negative in {ROWS}.", rows=[3])
    >>> error.rows, str(error)
    ([3], 'The weight is negative in row 3 (counting from 0).')
    """

    def __init__(self, message: str = "", *, rows: Collection[int] = (), keyword: str | None = None) -> None:
        super().__init__(message)
        self.rows, self.keyword = rows, keyword

    def __str__(self) -> str:
        return self.args[0].replace(ROWS, name_rows(self.rows))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


@contextmanager
def prefixed(where: str, keyword: str | None = None) -> Iterator[None]:
    """Begin the message of any `InputError` from the block with `where`, and blame the option `keyword`."""
    try:
        yield
    except InputError as error:
        error.args, error.keyword = (f"{where}: {error.args[0]}",), keyword or error.keyword
        raise


def concerning(keyword: str) -> AbstractContextManager[None]:
    """Say that any `InputError` from the block is about what was given for the option `keyword`."""
    return prefixed(f"In {option(keyword)}", keyword)


@contextmanager
def rows_from(members: "Sequence[int] | Ints | slice") -> Iterator[None]:
    """The block works on the rows `members` of the input. Make its errors name the input's own rows."""
    try:
        yield
    except InputError as error:
        if not isinstance(members, slice) and error.keyword is None:
            error.rows = [int(members[row]) for row in error.rows]
        raise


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
