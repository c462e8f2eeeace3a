"""The distinct values of a column, in the order that a reader expects."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from geocluster.arrays import Ints
from geocluster.columns.times.text import UNKNOWN, read_text
from geocluster.errors import InputError

# A word may be cut short, as "Jan" and "Tues" are.
_SEQUENCES = (
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
    "spring summer autumn fall winter",
    "very_low low small medium moderate high large very_high",
)


class Categories(NamedTuple):
    """`codes` has each row's position in `names`, or -1. `is_ordered` is false for mere spelling."""

    codes: Ints
    names: list[str]
    is_ordered: bool


def categories(values: Any) -> Categories:
    """Numbers and dates in rising order, months and days as in a calendar, and other text as in an index.

    >>> categories(["Mar", "Jan", None, "Feb"])
    Categories(codes=array([ 2,  0, -1,  1]), names=['Jan', 'Feb', 'Mar'], is_ordered=True)
    >>> categories(["Zone 10", "zone 9"]).names
    ['zone 9', 'Zone 10']
    """
    try:
        codes, distinct = pd.factorize(pd.Series(values))
    except TypeError:
        raise InputError("Lists and objects can't be told apart on a map.") from None
    texts = [text.strip() for text in distinct.astype(str)]
    if distinct.dtype.kind == "f":
        texts = [f"{value:.12g}" for value in distinct]
    ranks = _ranks(distinct[[*map(bool, texts)]], filled := [*filter(None, texts)])
    keys = [*map(_index_key, filled)] if ranks is None else ranks
    names = [*dict.fromkeys(filled[at] for at in sorted(range(len(filled)), key=keys.__getitem__))]
    positions = np.append(pd.Index(names).get_indexer(pd.Index(texts)), -1)
    return Categories(positions[codes], names, ranks is not None)


def _ranks(distinct: Any, texts: list[str]) -> Any:
    """What to sort the values by, if they have an order of their own."""
    if getattr(distinct, "ordered", False):
        return distinct.codes
    if distinct.dtype.kind in "iufmM":
        return distinct
    with suppress(ValueError):
        return [*map(float, texts)]
    stems = [text.casefold().rstrip(".").replace(" ", "_") for text in texts]
    for sequence in _SEQUENCES:
        ranks = [f" {sequence}".find(f" {stem}") for stem in stems]
        if min(ranks) >= 0 and min(map(len, stems)) > 2:
            return ranks
    with suppress(InputError):
        if ((times := read_text(pa.array(texts), None)["local"]) != UNKNOWN).all():
            return times
    return None


def _index_key(text: str) -> list[Any]:
    parts = re.split(r"(\d{1,18})", text.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]
