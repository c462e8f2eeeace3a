"""How an option is declared, and the checks on its value.

An option is a field annotated with its type and its help, or an `Option`. Its flag and its documentation
come from that.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cache
from math import inf
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from geocluster.errors import InputError, option

_MOST_TIME_COLUMNS = 6  # These are the year, month, day, hour, minute and second.


class Option(NamedTuple):
    """What an option means, in enough detail to make a flag or a field of a dialog from it."""

    help: str
    metavar: str | None = None  # A flag's value is called this, if its type and `names` don't say.
    parse: Callable[[str], Any] | None = None
    is_switch: bool = False  # Given with no value, the flag means True.
    names: Literal["column", "columns", "input", "output"] | None = None  # The last two are files.
    needs: tuple[str, ...] = ()  # It would do nothing without one of these other options.
    types: tuple[Any, ...] = ()  # `declared` fills this in.

    @property
    def choices(self) -> tuple[str, ...]:
        """The words that the option must be one of, if it has such a list."""
        return get_args(self.types[0]) if self.types and get_origin(self.types[0]) is Literal else ()


def _declared(owner: type) -> dict[str, Option]:
    found = {}
    for keyword, hint in get_type_hints(owner, include_extras=True).items():
        if get_origin(hint) is Annotated:
            base, meaning = get_args(hint)
            meaning = Option(meaning) if isinstance(meaning, str) else meaning
            types = get_args(base) if get_origin(base) in (Union, UnionType) else (base,)
            found[keyword] = meaning._replace(types=tuple(each for each in types if each is not NoneType))
    return found


# This gives the options of a dataclass or a TypedDict, by keyword.
declared: Callable[[type], dict[str, Option]] = cache(_declared)


def check_needs(
    options: Mapping[str, Option], given: Collection[str], spell: Callable[[str], str] = option
) -> None:
    """Refuse an option that would do nothing, and name those that would give it a use."""
    for keyword, meaning in options.items():
        if keyword in given and meaning.needs and not any(other in given for other in meaning.needs):
            partners = " or ".join(map(spell, meaning.needs))
            raise InputError(f"{spell(keyword)} needs {partners}.", keyword=keyword)


def split_names(text: str) -> list[str]:
    """The names in a list that was typed with commas."""
    return [name.strip() for name in text.split(",")]


def name_or_names(text: str) -> str | list[str]:
    """One name, or a list of them if there are commas."""
    return split_names(text) if "," in text else text


def number_or_text(text: str) -> float | str:
    """A number if `text` is one, as a length with no unit is."""
    try:
        return float(text)
    except ValueError:
        return text


def word(text: str) -> str:
    """A word as it is spelled in Python, however it was typed.

    >>> word("Mutual-KNN"), word("unnormalised")
    ('mutual_knn', 'unnormalized')
    """
    return text.lower().replace("-", "_").replace("normalised", "normalized")


def time_columns(given: Any) -> list[str]:
    """The columns that `given` names, which are none if it holds a time for each row.

    A list of up to six strings names columns if each has a letter and, unlike a date, under three digits.

    >>> time_columns("when"), time_columns(["Date", "Time (24h)"]), time_columns(["1 May 24", "3 May 24"])
    (['when'], ['Date', 'Time (24h)'], [])
    """
    if isinstance(given, str):
        return [given]
    if not isinstance(given, list | tuple) or len(given) > _MOST_TIME_COLUMNS:
        return []
    are_names = all(
        isinstance(name, str) and any(map(str.isalpha, name)) and sum(map(str.isdigit, name)) < 3
        for name in given
    )
    return list(given) if are_names else []


def check_count(value: Any, keyword: str, least: int = 1, most: float = inf) -> int:
    """Return the option `keyword` as a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        name = "The number of clusters, k," if keyword == "n_clusters" else option(keyword)
        raise InputError(
            f"{name} must be a whole number of at least {least}; got {value!r}.", keyword=keyword
        )
    if int(value) > most:
        raise InputError(f"{option(keyword)} is limited to {most:,}; got {int(value):,}.", keyword=keyword)
    return int(value)


def check_number(value: Any, keyword: str, least: float = 0) -> float:
    """Return the option `keyword` as a finite number."""
    if not isinstance(value, Real) or not least <= float(value) < inf:
        raise InputError(
            f"{option(keyword)} must be a number of at least {least}; got {value!r}.", keyword=keyword
        )
    return float(value)


def check_choice(value: Any, keyword: str, choices: Collection[str]) -> str:
    """Return the option `keyword`, which must be one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{option(keyword)} must be one of {listed}; got {value!r}.", keyword=keyword)
    return value
