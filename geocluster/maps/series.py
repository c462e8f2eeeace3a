"""A map for each value of a column: which rows each shows, and what its file is called."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from geocluster.errors import InputError, concerning, option
from geocluster.maps.categories import categories
from geocluster.maps.content import MapContent
from geocluster.maps.text import printable

_BLANK = "No value"
_LONGEST_NAME_BYTES = 100
# Windows keeps these names for devices.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def split(content: MapContent, most: int) -> dict[str, Callable[[], MapContent]]:
    """For each value of the option `panels`, in order, a function that gives its map's content."""
    scene, variable = content.scene, content.options.panels
    assert variable is not None
    with concerning("panels"):
        codes, names, _ = categories(variable.values)
    if variable.of_clusters:
        codes = np.append(codes, -1)[scene.labels.clip(-1)]
    codes = np.where(codes < 0, names.index(_BLANK) if _BLANK in names else len(names), codes)
    groups, names = pd.Series(scene.located).groupby(codes[scene.located]).indices, [*names, _BLANK]
    if len(groups) > most:
        raise InputError(
            f"{variable.title!r} has {len(groups):,} values, and the limit is {most:,} maps. "
            f"Give {option('panels')} a column with fewer, or write a file for each with save_maps."
        )
    content.n_markers = max(map(len, groups.values()))
    # With `by`, each group has clusters of its own.
    n_pairs = len(np.unique(scene.labels[scene.clustered] * len(names) + codes[scene.clustered]))
    part = partial(content.part, has_own_clusters=len(groups) < n_pairs == np.count_nonzero(scene.sizes))
    return {names[code]: partial(part, scene.located[groups[code]]) for code in sorted(groups)}


def series_columns(pattern: str | PathLike[str]) -> set[str]:
    """The columns that a file's name holds in braces."""
    return {*re.findall(r"\{([^{}]+)\}", Path(pattern).name)}


def series_column(pattern: str | PathLike[str]) -> str:
    """The one column that the name of a series of files holds in braces."""
    if len(names := series_columns(pattern)) != 1:
        raise InputError(
            f'The files\' name must hold one column in braces, as "{{Month}}.png" does; got {pattern}.'
        )
    return names.pop()


def file_names(values: Iterable[str]) -> list[str]:
    """Each value as part of a file's name: safe on any system, and unlike the others in any letter case.

    >>> file_names(["2018/01", "2018:01", "..", "Nul", "São Paulo"])
    ['2018-01', '2018-01-2', '_', '_Nul', 'São Paulo']
    """
    taken: dict[str, str] = {}
    for value in values:
        safe = re.sub(r'[\\/:*?"<>|\n]', "-", unicodedata.normalize("NFC", printable(value)))
        safe = safe.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(". ")
        name = safe = f"_{safe}" if not safe or _RESERVED.match(safe) else safe
        count = 1
        while name.casefold() in taken:
            name = f"{safe}-{(count := count + 1)}"
        taken[name.casefold()] = name
    return [*taken.values()]
