"""The table of methods. Keywords, flags, help, refusals and the estimators' signatures all come from it.

Each class with a `name` in this folder is a row, and an instance of it holds the options of one fit.
Nothing heavy is imported here, so that the command line starts quickly.
"""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, cast

from geocluster.errors import InputError, option
from geocluster.methods import centers, chance, density, regions, sites, spectral  # noqa: F401 (Each adds its rows.)
from geocluster.methods.base import AUTO, METHODS, Method
from geocluster.options import Option as Option
from geocluster.options import (
    check_choice,
    check_count,
    declared,
    word,
)
from geocluster.options import check_needs as check_needs
from geocluster.options import name_or_names as name_or_names
from geocluster.options import number_or_text as number_or_text
from geocluster.options import split_names as split_names
from geocluster.options import time_columns as time_columns


def find_method(name: Any) -> type[Method]:
    """The row of the table, however its name was spelled.

    >>> find_method("K-Means").name
    'kmeans'
    """
    return METHODS[check_choice(word(str(name)).replace("_", ""), "method", METHODS)]


def methods_that(can: Callable[[type[Method]], object]) -> str:
    """The names of the methods that pass a test, for a message."""
    return ", ".join(name for name, row in METHODS.items() if can(row))


def choose_method(name: Any, k: Any, options: Mapping[str, Any], other_keywords: list[str]) -> Method:
    """The method with these options. One that it doesn't take is refused by name."""
    row = find_method(name)
    for keyword in options:
        if keyword == "n_clusters":
            raise InputError("Give the number of clusters as k, not as n_clusters.")
        if keyword not in declared(row):
            raise _not_taken(row, keyword, other_keywords)
    if "n_clusters" in declared(row):
        options = {**options, "n_clusters": AUTO if str(k).lower() == AUTO else k}
    elif k is not None:
        raise InputError(f"Method {row.name!r} finds the number of clusters itself, so it takes no k (-k).")
    method = row(**options)
    method.check()
    if k is not None and str(k).lower() != AUTO:
        check_count(k, "n_clusters")
    if (
        k is None
        and "n_clusters" in options
        and not method.limits_decide_k()
        and method.fixed_centers is None
        and method.current is None
    ):
        deciding = [each for each in declared(row) if row(**cast(Any, {each: 1})).limits_decide_k()]
        instead = f" Or set a limit that decides it: {', '.join(map(option, deciding))}." * bool(deciding)
        raise InputError(f"Method {row.name!r} needs k (-k): a number of clusters, or 'auto'.{instead}")
    if not (isinstance(method.metric, str) or callable(method.metric)):
        raise InputError(f"{option('metric')} is a name or a function. A matrix goes in {option('matrix')}.")
    if method.by_table and not row.matrix_of:
        able = methods_that(lambda other: other.matrix_of)
        raise InputError(f"Method {row.name!r} can't work from a matrix. These can: {able}.")
    return method


def _not_taken(row: type[Method], keyword: str, other_keywords: list[str]) -> InputError:
    if takers := methods_that(lambda other: keyword in declared(other)):
        return InputError(
            f"Method {row.name!r} doesn't take {option(keyword)}. It is for: {takers}.", keyword=keyword
        )
    close = get_close_matches(keyword, [*declared(row), *other_keywords], n=1)
    return InputError(
        f"There is no option {keyword}=." + "".join(f" Did you mean {each}=?" for each in close)
    )
