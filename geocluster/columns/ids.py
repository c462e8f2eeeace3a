"""Match the ids in a table to those of a layer, however each format typed them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from geocluster.arrays import Ints
from geocluster.coordinates.tables.columns import list_names
from geocluster.errors import InputError, name_rows
from geocluster.notices import notice

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d{1,2})?")


def id_text(value: Any) -> str:
    """An id as text, which is empty if it is missing.

    >>> [id_text(value) for value in (7, 7.0, " 7", "07.00", None)]
    ['7', '7', '7', '07', '']
    """
    text = value.strip() if isinstance(value, str) else "" if pd.isna(value) is True else str(value)
    return whole[1] if "." in text and (whole := _WHOLE_NUMBER.fullmatch(text)) else text


class LayerIds:
    """The ids of a layer's rows. `noun` is what messages call one of them: "row" or "site"."""

    def __init__(self, values: Iterable[Any], noun: str) -> None:
        self.texts, self.noun = [id_text(value) for value in values], noun
        self._positions = {text: position for position, text in enumerate(self.texts)}
        if "" in self._positions:
            raise InputError(f"The {noun}s have no id in {self._rows_with('')}.", keyword="id")
        if len(self._positions) < len(self.texts):
            repeated = next(text for at, text in enumerate(self.texts) if self._positions[text] != at)
            raise InputError(
                f"The {noun}s have the id {repeated[:60]!r} in {self._rows_with(repeated)}. "
                "Each needs an id of its own.",
                keyword="id",
            )

    def __len__(self) -> int:
        return len(self.texts)

    def find(self, names: Sequence[str], *, may_repeat: bool = False) -> Ints:
        """The position of each of a table's ids, or -1. They are spelled as by `id_text`.

        An id that isn't found as it is may match by its value as a number or in another letter case, but
        only with an id that nothing else in the table matches, unless ids `may_repeat` there.
        """
        positions = np.array([self._positions.get(name, -1) for name in names], dtype=np.intp)
        strays, spare = defaultdict(list), defaultdict(list)
        for at in np.flatnonzero(positions < 0).tolist():
            strays[_loosely(names[at])].append(at)
        for position in self._absent(positions[: 0 if may_repeat else None]) if strays else ():
            spare[_loosely(self.texts[position])].append(position)
        for key in filter(spare.__contains__, strays):
            spellings = list(dict.fromkeys(names[at] for at in strays[key]))
            if (len(spellings) > 1 and not may_repeat) or len(spare[key]) > 1:
                raise InputError(
                    f"The table's {list_names(spellings)} and the {self.noun}s' "
                    f"{list_names([self.texts[at] for at in spare[key]])} could match in several ways. "
                    "Spell the ids alike in both, and save them as text."
                )
            positions[strays[key]] = spare[key][0]
        return positions

    def report(self, names: Sequence[str], positions: Ints) -> None:
        """Tell of the ids that only the table has, or only the layer. It is an error if none matches."""
        if (positions < 0).all():
            raise InputError(
                f"No id in the table matches a {self.noun}. The table has {list_names(names[:3])}, and the "
                f"{self.noun}s have {list_names(self.texts[:3])}."
            )
        if unknown := list(dict.fromkeys(names[at] for at in np.flatnonzero(positions < 0).tolist())):
            notice(
                f"No {self.noun} has these ids in the table of costs, which are left out: "
                f"{list_names(unknown)}."
            )
        if absent := [self.texts[at] for at in self._absent(positions)]:
            notice(
                f"The table of costs lacks these {self.noun}s, so they have no route: {list_names(absent)}."
            )

    def _absent(self, positions: Ints) -> Ints:
        return np.flatnonzero(np.bincount(positions[positions >= 0], minlength=len(self)) == 0)

    def _rows_with(self, wanted: str) -> str:
        return name_rows([at for at, text in enumerate(self.texts) if text == wanted])


def fit_better_swapped(
    rows: LayerIds, sites: LayerIds, row_names: Sequence[str], site_names: Sequence[str]
) -> bool:
    """Whether a table's ids for rows are really those of sites, and the other way round."""

    def share_found(ids: LayerIds, names: Sequence[str]) -> float:
        return float((ids.find(names) >= 0).mean())

    as_given = share_found(rows, row_names) * share_found(sites, site_names)
    return as_given < 1 and share_found(rows, site_names) * share_found(sites, row_names) > max(as_given, 0.9)


def _loosely(text: str) -> Decimal | str:
    text = normalize("NFKC", text)  # An accent may be a character of its own, and a digit may be full-width.
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text.casefold()
