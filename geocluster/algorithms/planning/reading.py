"""Read today's plan, the locks and the groups that stay together, from columns or from values."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geocluster.algorithms.current_plan import CurrentPlan, Pins
from geocluster.arrays import Ints
from geocluster.coordinates.tables.columns import find_column, list_names
from geocluster.coordinates.tables.locating import Columns
from geocluster.errors import ROWS, InputError, concerning, option
from geocluster.geometry.weights import aligned
from geocluster.methods.base import Method
from geocluster.notices import notice

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.0+)?")  # A code with a leading zero is a name.
_YES, _NO = ("true", "yes", "y", "x"), ("false", "no", "n", "")
_STAY = -2  # This stands for a row's current cluster, whichever that is.


def read_plan(
    method: Method, data: Any, table: Columns | None, known: Pins | None
) -> tuple[CurrentPlan | None, Pins | None]:
    """What the method's options say, for the user's `data` and its `table` of columns, if it has one.

    Rows that are `known` to stay together still do.
    """
    current, pins = method.current, known or Pins()
    if not isinstance(current, CurrentPlan | None):
        current = _read_current(_read_cells(current, "current", data, table))
    if current is not None and method.retire is not None:
        current = replace(current, retired=_read_retired(method.retire, current))
    if method.locked is not None:
        pins = replace(
            _read_locks(_read_cells(method.locked, "locked", data, table), current), together=pins.together
        )
    if method.together is not None:
        pins = pins.with_together(_sorted_codes(_read_cells(method.together, "together", data, table))[0])
    return current, pins


def as_texts(values: Iterable[Any]) -> list[str]:
    """Each value as trimmed text, the same whichever type a format gave it. A missing one is empty.

    >>> as_texts([7, 7.0, " Erin ", None, float("nan"), True])
    ['7', '7', 'Erin', '', '', 'True']
    """
    cells = np.fromiter(values, dtype=object)
    cells[pd.isna(cells)] = ""
    return [
        str(int(each) if isinstance(each, float) and each.is_integer() else each).strip() for each in cells
    ]


def folded(text: str) -> str:
    """What is left of a name without its case and its spaces."""
    return "".join(text.split()).casefold()


def merge_spellings(texts: list[str]) -> list[str]:
    """Give names that differ only in case or spaces their commonest spelling, with a notice."""
    usual = dict[str, str]()
    merged = {text: usual.setdefault(folded(text), text) for text, _ in Counter(texts).most_common()}
    if changed := [f"{text!r} as {other!r}" for text, other in merged.items() if text != other]:
        listed = ", ".join(changed[:5]) + ", ..." * (len(changed) > 5)
        notice(f"Names that differ only in case or spaces are taken as one: {listed}.")
    return [merged[text] for text in texts]


def find_clusters(texts: Iterable[str], names: Mapping[int, str]) -> dict[str, int]:
    """The cluster that each text names or numbers, for those that do. A negative number means none."""
    by_name = {name: number for number, name in names.items()}
    by_folded = {folded(name): number for name, number in by_name.items()}
    found = {text: by_name.get(text, by_folded.get(folded(text), _as_number(text))) for text in {*texts}}
    return {text: number for text, number in found.items() if number is not None}


def name_new_clusters(texts: Iterable[str], taken: Iterable[int]) -> dict[int, str]:
    """Give each name a number, after all that are `taken`."""
    return dict(enumerate(sorted({*texts}), start=max([-1, *taken]) + 1))


def _as_number(text: str) -> int | None:
    return max(int(float(text)), -1) if _NUMBER.fullmatch(text) else None


def _read_cells(given: Any, keyword: str, data: Any, table: Columns | None) -> list[str]:
    n_rows = len(data if table is None else table)
    with concerning(keyword):
        if isinstance(given, str) and table is not None:
            values = table.column(find_column(table.names, given)).to_pylist()
        elif isinstance(given, str):
            raise InputError(f"{given!r} names a column, so give a table.")
        else:
            given = aligned(given, data, "values")
            values = np.array(given.tolist() if np.ma.isMaskedArray(given) else given, dtype=object)
            if values.shape != (n_rows,):
                raise InputError(f"give a column's name, or a value for each of the {n_rows:,} rows.")
    return merge_spellings(as_texts(values))


def _sorted_codes(texts: list[str]) -> tuple[Ints, dict[int, str]]:
    names = name_new_clusters({*texts} - {""}, ())
    codes = {name: code for code, name in names.items()}
    return np.array([codes.get(text, -1) for text in texts]), names


def _read_current(texts: list[str]) -> CurrentPlan:
    numbers = find_clusters(texts, {}) | {"": -1}
    is_named = bool({*texts} - {*numbers})
    plan = (
        CurrentPlan(*_sorted_codes(texts)) if is_named else CurrentPlan(np.array([*map(numbers.get, texts)]))
    )
    if plan.numbers.max() < 0:
        raise InputError(f"{option('current')} gives no row a cluster.", keyword="current")
    return plan


def _read_retired(given: Any, current: CurrentPlan) -> tuple[int, ...]:
    texts = as_texts(given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
    found, known = find_clusters(texts, current.names), {*current.numbers.tolist(), *current.names} - {-1}
    for text in texts:
        if found.get(text) not in known:
            titles = list_names([current.names.get(number, str(number)) for number in sorted(known)])
            raise InputError(
                f"In {option('retire')}: there is no cluster {text!r}, only {titles}.", keyword="retire"
            )
    return tuple(sorted({*found.values()}))


def _read_locks(texts: list[str], current: CurrentPlan | None) -> Pins:
    distinct, today = {*texts}, np.full(len(texts), -1) if current is None else current.numbers
    names = current.names if current else {}
    flags = {text: _STAY if folded(text) in _YES else -1 for text in distinct if folded(text) in _YES + _NO}
    found = flags | find_clusters(distinct, names)
    # Many formats have no booleans, and nobody means to lock every row into clusters 0 and 1.
    if current and (distinct == {"0", "1"} or (distinct == {"", "1"} and not (today == 1).any())):
        found |= {"0": -1, "1": _STAY}
    elif current and distinct == {"", "1"}:
        notice(f"A 1 in {option('locked')} puts a row in cluster 1. To keep it where it is, write True.")
    new = name_new_clusters(distinct - {*found}, [*found.values(), *names, int(today.max())])
    found |= {name: number for number, name in new.items()}
    locked = np.array([found[text] for text in texts])
    if current is None and (locked == _STAY).any():
        raise InputError(
            f"{option('locked')} keeps {ROWS} in place, which needs {option('current')}.",
            rows=np.flatnonzero(locked == _STAY),
            keyword="locked",
        )
    return Pins(np.where(locked == _STAY, today, locked), names=new)
