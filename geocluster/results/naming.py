"""What clusters are called: by the user's list, by a column, or after the best-known place in each."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from geocluster.coordinates.tables.columns import find_column, list_names, matching_columns
from geocluster.errors import InputError, concerning, option
from geocluster.inputs.grouping import spelling
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.sites import Sites
from geocluster.results.outcome import Outcome
from geocluster.results.totals import METRES, OWN_UNITS
from geocluster.results.traits import descriptions
from geocluster.roads.reading.extract import is_extract, require_extract
from geocluster.words import Words


def check_names(given: Any, rows: LayerRows, sites: Sites) -> None:
    """Refuse, before the fit, what can't name these rows' clusters."""
    if is_extract(given):
        with concerning("names"):
            require_extract(given)
        given = True
    if _describes(given, rows):
        if rows.attributes is None:
            raise InputError(f"Clusters can be described only by their {option('attributes')}.")
    elif isinstance(given, str) and not any(each.has_column(given) for each in sites.lists):
        with concerning("names"):
            find_column(rows.layer.column_names, given)
    elif given is True and rows.places is None:
        raise InputError(f"These rows are no places, so give {option('names')} a column or a list.")
    elif (
        not isinstance(given, bool | Iterable | None)
        or isinstance(given, set)
        or getattr(given, "ndim", 1) != 1
    ):
        raise InputError(
            f"{option('names')} must be a list, a dict, a column's name or True; got {given!r:.60}."
        )


def name_clusters(given: Any, rows: LayerRows, outcome: Outcome) -> list[str] | None:
    """A name for each cluster. One that `given` leaves unnamed keeps the name or number that it has."""
    if given is None or given is False:
        return None
    if given is True or is_extract(given):
        from geocluster.results.place_naming import name_after_places

        found = distinct(name_after_places(rows, outcome, None if given is True else given))
    elif _describes(given, rows):
        found = distinct(descriptions(outcome, Words.of(outcome.words)))
    elif isinstance(given, str):
        found = distinct(_from_column(given, rows, outcome))
    elif hasattr(given, "items"):
        found = _from_mapping(dict(given.items()), outcome)
    elif len(found := [_text(each) for each in given]) != outcome.n_clusters:
        raise InputError(
            f"There are {outcome.n_clusters:,} clusters, but {len(found):,} {option('names')}. Give one for "
            "each, or a dict from some of their numbers to names."
        )
    return [new or old for new, old in zip(found, outcome.titles, strict=True)]


def _describes(given: Any, rows: LayerRows) -> bool:
    """Whether the names are to come from the attributes. A column of that name comes first."""
    return (
        isinstance(given, str)
        and given == "describe"
        and not matching_columns(rows.layer.column_names, given)
    )


def _text(value: Any) -> str:
    import pandas as pd

    return "" if pd.isna(value) is True else (spelling(value) or "").strip()


def distinct(names: list[str]) -> list[str]:
    """Tell apart clusters that would share a name.

    >>> distinct(["Texas", "Ohio", "Texas", "", "", "Ohio", "Ohio (2)"])
    ['Texas', 'Ohio', 'Texas (2)', '', '', 'Ohio (3)', 'Ohio (2)']
    """
    seen, taken, found = Counter[str](), set(names), []
    for name in names:
        seen[name] += bool(name)
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        found.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    return found


def _from_mapping(given: Mapping[Any, Any], outcome: Outcome) -> list[str]:
    """A key is a cluster's number, or the name that it has now."""
    found, numbers = [""] * outcome.n_clusters, [str(number) for number in outcome.cluster_numbers]
    by_number, by_name = {number: [at] for at, number in enumerate(numbers)}, dict[str, list[int]]()
    for at, title in enumerate(outcome.titles):
        by_name.setdefault(title, []).append(at)
    by_name = by_number | by_name
    for key, name in given.items():
        if (clusters := (by_name if isinstance(key, str) else by_number).get(_text(key))) is None:
            raise InputError(
                f"In {option('names')}: there is no cluster {key!r}, only {list_names(numbers)}."
            )
        for at in clusters:
            found[at] = _text(name)
    return found


def _from_column(column: str, rows: LayerRows, outcome: Outcome) -> list[str]:
    """A site's own value, if the cluster has a site with one. Otherwise that of its heaviest row."""
    columns = outcome.sites.columns
    own = [columns[name] for name in matching_columns([*columns], column)]
    found = [*map(_text, own[0])] if own else [""] * outcome.n_clusters
    if own and not matching_columns(rows.layer.column_names, column):
        return found
    with concerning("names"):
        values, labels = rows.layer.values(column), outcome.labels
    members = np.flatnonzero((labels >= 0) & (values != None) & (values.astype(object) != ""))  # noqa: E711
    # Of equally heavy rows, the nearest to the centre speaks for the cluster.
    keys = [outcome.row_columns[name] for name in (METRES, OWN_UNITS) if name in outcome.row_columns]
    keys += [] if rows.weights is None else [-rows.weights]
    members = members[np.lexsort([key[members] for key in (*keys, labels)])]
    for cluster, first in zip(*np.unique(labels[members], return_index=True), strict=True):
        found[cluster] = found[cluster] or _text(values[members[first]])
    return found
