"""Take today's plan or a likeness from an earlier result, and keep its numbers, names and colours."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from geocluster.algorithms.current_plan import CurrentPlan, Pins, known_names, number_new_clusters
from geocluster.arrays import Ints
from geocluster.coordinates.inputs import is_path
from geocluster.coordinates.tables.columns import list_names, matching_columns
from geocluster.errors import InputError, concerning, name_rows, option
from geocluster.inputs.grouping import Grouping
from geocluster.inputs.layer_rows import LayerRows
from geocluster.inputs.sites import Sites
from geocluster.methods.base import Method
from geocluster.notices import notice
from geocluster.results.bundle.loading import load
from geocluster.results.cluster_map import ClusterMap, is_drawable
from geocluster.results.columns import blanked
from geocluster.results.kept_colors import with_free_colors
from geocluster.results.naming import distinct
from geocluster.results.outcome import PREVIOUS, Outcome, describe
from geocluster.results.result import ClusterResult


def open_earlier(given: Any, keyword: str) -> ClusterMap:
    """The clusters of a result, a bundle or a clustered layer."""
    with concerning(keyword):
        return (given if isinstance(given, ClusterResult) else load(given))._map


def _identities(earlier: ClusterMap) -> tuple[dict[int, str], dict[int, str]]:
    """The names and the colours of some clusters, by number. Either may be empty."""
    known, colors = (
        earlier.outcome.cluster_numbers.tolist(),
        earlier.colors() if is_drawable(earlier.rows) else (),
    )
    return dict(zip(known, earlier.outcome.names or (), strict=False)), dict(zip(known, colors, strict=False))


def with_file_as_path(method: Method, rows: LayerRows) -> Method:
    """The method, with a file's name in `current` as a Path, so that text there always names a column."""
    given = method.current
    is_file = (
        is_path(given) and Path(given).suffix and not matching_columns(rows.layer.column_names, str(given))
    )
    return method.with_options(current=Path(given)) if is_file else method


def with_earlier_result(method: Method, rows: LayerRows) -> Method:
    """The method, with a result or a file in `current` read as a plan for these rows."""
    if not isinstance(given := with_file_as_path(method, rows).current, ClusterResult | Path):
        return method
    from geocluster.results.matching import match_rows  # It loads much of SciPy.

    earlier = open_earlier(given, "current")
    with concerning("current"):
        matches = match_rows(rows, earlier.rows)
        numbers = np.append(earlier.row_numbers, -1)[matches]
        if numbers.max() < 0:
            raise InputError("none of its clustered rows is at the place of one of these.")
    if len(unmatched := np.flatnonzero(rows.located & (matches < 0))):
        notice(f"{option('current')} has no row at the place of {name_rows(unmatched)}, so those are free.")
    return method.with_options(current=CurrentPlan(numbers, *_identities(earlier)))


def with_homes(rows: LayerRows, sites: Sites, method: Method) -> tuple[LayerRows, Sites]:
    """Learn each fixed centre's cluster from a column of theirs, and leave out those that are retired."""
    if (fixed := sites.fixed) is None or not method.keeps_numbers():
        return rows, sites
    from geocluster.algorithms.planning.reading import as_texts, find_clusters, name_new_clusters

    current, pins, layer = rows.current, rows.pins or Pins(), fixed.rows.layer
    names = known_names(current, pins)
    if current is None and not names:
        return replace(rows, pins=replace(pins, homes=np.arange(len(layer)))), sites
    columns = {name: as_texts(layer.values(name).tolist()) for name in layer.column_names}
    # Any column may hold the names, but numbers count only under the plan's own heading.
    headings = [each for each in (method.current, "cluster") if isinstance(each, str)]
    chosen = [name for each in headings for name in matching_columns([*columns], each)]
    chosen += [
        name for name, texts in columns.items() if {*texts} & {*names.values()} - {*find_clusters(texts, {})}
    ]
    if not chosen:
        return rows, sites
    found = find_clusters(texts := columns[chosen[0]], names) | {"": -1}
    in_use = [
        int(each.max()) for each in (current.numbers if current else None, pins.locked) if each is not None
    ]
    taken = [*found.values(), *names, *in_use]
    new = name_new_clusters({*texts} - {*found}, taken)
    found |= {name: number for number, name in new.items()}
    homes = np.array([found[text] for text in texts])
    if twice := [text for at, text in enumerate(texts) if homes[at] >= 0 and homes[at] in homes[:at]]:
        raise InputError(
            f"{option('fixed_centers')} has several sites for {list_names(twice)}. Keep one each."
        )
    if (is_retired := np.isin(homes, current.retired if current else ())).any():
        notice(f"The fixed centres of retired clusters are left out: {is_retired.sum():,}.")
        sites = Sites(replace(fixed, members=np.flatnonzero(~is_retired)))
    return replace(rows, pins=replace(pins, homes=homes, names={**pins.names, **new})), sites


def check_groups(rows: LayerRows, grouping: Grouping | None) -> None:
    """Refuse a cluster, or rows that stay together, that `by` would part."""
    if grouping is None or rows.pins is None:
        return
    current, groups = rows.current, np.full(len(rows), -1)
    for at, members in enumerate(grouping.members):
        groups[members] = at
    numbers = [] if rows.pins.locked is None else [rows.pins.locked]
    if current is not None:
        numbers.append(np.where(np.isin(current.numbers, current.retired), -1, current.numbers))
    ties = {
        "the same cluster": [np.array(numbers)] if numbers else [],
        "rows that stay together": rows.pins.together,
    }
    for what, codes in ((what, np.atleast_2d(codes)) for what, each in ties.items() for codes in each):
        is_tied = (codes >= 0) & (groups >= 0)
        pairs = np.unique([codes[is_tied], np.broadcast_to(groups, codes.shape)[is_tied]], axis=1)
        for at in np.flatnonzero(np.diff(pairs[0]) == 0)[:1]:
            first, second = (grouping.keys[group] for group in pairs[1, at : at + 2])
            parted = np.flatnonzero((codes == pairs[0, at]).any(axis=0) & (groups == pairs[1, at + 1]))
            raise InputError(
                f"With {option('by')}, no cluster may span groups, but {first!r} and {second!r} have {what}. "
                f"Those in {second!r} are {name_rows(parted)}."
            )


def with_kept_numbers(outcome: Outcome, rows: LayerRows) -> Outcome:
    """Give the clusters the numbers and names that they have today, or that locks give them."""
    if not (kept := [part.fit.numbers for part in outcome.parts if part.fit.numbers is not None]):
        return outcome
    current, numbers = rows.current, number_new_clusters(np.concatenate(kept), rows.current)
    outcome = _known_as(outcome, numbers, known_names(current, rows.pins), current.colors if current else {})
    if current is None:
        return outcome
    today = {
        number: current.names.get(number, str(number))
        for number in np.setdiff1d(current.numbers, -1).tolist()
    }
    columns = {
        **outcome.row_columns,
        PREVIOUS: blanked(current.numbers.astype(np.int64), current.numbers < 0),
    }
    return replace(outcome, row_columns=columns, earlier_names=today)


def with_likeness(outcome: Outcome, rows: LayerRows, earlier: ClusterMap) -> Outcome:
    """Give each cluster the number, the name and the colour of the `earlier` one that it overlaps most."""
    from geocluster.results.matching import labels_nearby, match_clusters  # It loads much of SciPy.

    with concerning("like"):
        nearby = labels_nearby(rows, outcome, earlier)
    known = earlier.outcome.cluster_numbers
    numbers = np.append(known, -1)[match_clusters(outcome.labels, nearby, rows.weights, outcome.n_clusters)]
    if len(numbers) and numbers.max() < 0:
        notice(f"No cluster overlaps any of those in {option('like')}, so all are new.")
    numbers[numbers < 0] = (
        max([-1, *known, *earlier.outcome.earlier_names]) + 1 + np.arange((numbers < 0).sum())
    )
    outcome, numbers = _in_order_of(outcome, rows, numbers)
    before = {
        **earlier.outcome.earlier_names,
        **dict(zip(known.tolist(), earlier.outcome.titles, strict=True)),
    }
    return replace(_known_as(outcome, numbers, *_identities(earlier)), earlier_names=before)


def _in_order_of(outcome: Outcome, rows: LayerRows, numbers: Ints) -> tuple[Outcome, Ints]:
    """Sort each group's clusters by their `numbers`, but for those whose order has a meaning."""
    if outcome.method.keeps_order():
        return outcome, numbers
    parts, ordered = [], []
    for part, own in zip(outcome.parts, np.split(numbers, np.cumsum(outcome.counts)[:-1]), strict=True):
        n_fixed = part.sites.n_fixed
        order = np.append(np.arange(n_fixed), n_fixed + np.argsort(own[n_fixed:]))
        parts.append(replace(part, fit=part.fit.reordered(order)))
        ordered.append(own[order])
    return describe(rows, parts, outcome.by, outcome.costs), np.concatenate(ordered)


def kept_names(outcome: Outcome, names: list[str] | None, given: Any) -> list[str] | None:
    """Names that were found for the clusters, as after towns, go only to those that have none to keep."""
    if outcome.names is None or names is None or not (given is True or isinstance(given, str)):
        return names
    pairs = zip(outcome.cluster_numbers, outcome.names, names, strict=True)
    return distinct([new if old == str(number) else old for number, old, new in pairs])


def _known_as(
    outcome: Outcome, numbers: Ints, names: Mapping[int, str], colors: Mapping[int, str]
) -> Outcome:
    return replace(
        outcome,
        numbers=None if np.array_equal(numbers, np.arange(len(numbers))) else numbers,
        names=[names.get(number, str(number)) for number in numbers.tolist()] if names else None,
        colors=with_free_colors([*map(colors.get, numbers.tolist())], colors.values()),
    )
