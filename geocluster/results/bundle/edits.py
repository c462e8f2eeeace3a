"""Follow a user's edits to a result's layer, as loading follows those to a bundle."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from geocluster.arrays import Floats, Ints
from geocluster.coordinates.features import Features
from geocluster.coordinates.inputs import is_frame, is_geo_object
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.errors import InputError
from geocluster.layers.edits import is_unedited
from geocluster.layers.frames import series_values
from geocluster.notices import notice
from geocluster.results.bundle.recording import record_of, unnamed_columns
from geocluster.results.bundle.restoring import restore
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.outcome import Outcome
from geocluster.results.spot_shapes import has_cells, numbered_cells, with_cells


class Followed(NamedTuple):
    """The clusters of an edited layer."""

    clusters: ClusterMap  # These are the fit's own, with its history, for as long as they still hold.
    aligned: ClusterMap | InputError  # These line up with the layer's rows, unless it can't be followed.


class EditFollower:
    """Works the clusters out again whenever a column that they rest on has changed."""

    def __init__(self, fitted: ClusterMap) -> None:
        self._fitted, self._followed, self._seen = fitted, Followed(fitted, fitted), None

    def follow(self, frame: Any) -> Followed:
        """The clusters for `frame`, which is the fitted layer as it is now, or None if nobody has had it."""
        if frame is None or self._fitted.outcome.totals is not None:  # Dask gives only a sample of the rows.
            return self._followed
        if not is_frame(frame):
            raise InputError(f"The result's layer must be a DataFrame; got a {type(frame).__name__}.")
        used = self._used_columns(frame)
        if is_unedited(self._before if self._seen is None else self._seen, used):
            return self._followed
        try:
            self._followed = self._worked_out(frame)
        except InputError as error:
            notice(f"The layer's edits can't be followed, so the clusters stay those of the fit. {error}")
            self._followed = Followed(self._fitted, error)
        self._seen = used.copy()
        return self._followed

    @cached_property
    def _before(self) -> Any:
        return self._used_columns(self._fitted.rows.layer.to_frame())

    def _used_columns(self, frame: Any) -> Any:
        """The part of a frame that the clusters rest on, with our own columns."""
        rows, outcome = self._fitted.rows, self._fitted.outcome
        names = [*self._fitted.stored.values(), *outcome.method.columns_read(), *outcome.stats, outcome.by]
        names += [rows.weight_name, *rows.layer.compared_columns, rows.reading.get("lat")]
        names += [rows.reading.get("lon"), *outcome.sites.columns]
        names += [frame.geometry.name] if _has_geometry(frame) else []
        wanted = {str(name).strip().casefold() for name in names if name is not None}
        return frame.loc[:, [str(name).strip().casefold() in wanted for name in frame.columns]]

    def _worked_out(self, after: Any) -> Followed:
        fitted, before, features = self._fitted, self._before, self._fitted.rows.layer.features
        if fitted.column not in after:
            raise InputError(f"The layer has no column {fitted.column!r}.")
        dropped = {*fitted.rows.layer.column_names} - {*map(str, after.columns)}
        if (sites := fitted.outcome.sites).rejected is None and dropped & sites.columns.keys():
            # The sites are rows of the layer, so a column that was dropped mustn't live on in the centres.
            sites = replace(
                sites, columns={name: each for name, each in sites.columns.items() if name not in dropped}
            )
            fitted = replace(fitted, outcome=replace(fitted.outcome, sites=sites))
        if _has_geometry(before) and before.geometry.name in after and not _has_geometry(after):
            after = after.set_geometry(before.geometry.name)
        crs = after.crs if _has_geometry(after) and not fitted.rows.compares_geometry else None
        if crs and _has_geometry(before) and before.crs not in (None, crs):
            features = Features.from_geo_object(before := before.to_crs(crs))  # The rows haven't moved.
        before = before.assign(
            **{name: series_values(each) for name, each in unnamed_columns(fitted).values()}
        )
        origins = _origins(before, after, fitted.rows.layer.compared_columns)
        if origins is not None:
            renumbered = _renumbered(fitted.outcome, origins, after[fitted.column])
            fitted = fitted if renumbered is fitted.outcome else fitted.with_outcome(renumbered)
            after = _with_dropped(after, before.iloc[origins])
        elif lacking := [name for name, _ in unnamed_columns(fitted).values() if name not in after]:
            raise InputError(
                f"The values that were given for {lacking[0].lower()} no longer line up with the layer's "
                "rows. Give them as a column to edit the rows too."
            )
        # Where a row's place tells which it is, its cost needn't, and the user is free to round that.
        old, hashes_costs = fitted.outcome, features is None
        record = record_of(fitted, features, old.colors, hashes_costs=hashes_costs)
        record.edited = False
        now = _unnamed_as_in(fitted, restore(after, record, hashes_costs=hashes_costs))
        stats = {
            name: ways
            for name, ways in old.stats.items()
            if matching_columns(now.rows.layer.column_names, name)
        }
        new = replace(now.outcome, stats=stats, costs=old.costs, annotations=old.annotations)
        new = with_cells(new, numbered_cells(old)) if has_cells(old) else new
        aligned = replace(now, outcome=replace(new, edited=new.edited or old.edited))
        return Followed(aligned if new.edited or not _are_alike(aligned, fitted) else fitted, aligned)


def with_our_columns(frame: Any, clusters: ClusterMap, *, adds: bool = True) -> Any:
    """A copy of `frame` in which the columns that follow from the clusters are up to date."""
    columns = clusters.outcome.columns(clusters.rows.located)
    names = {kind: name for kind, name in clusters.stored.items() if kind != "cluster"}
    return frame.assign(
        **{name: series_values(columns[kind]) for kind, name in names.items() if adds or name in frame}
    )


def _unnamed_as_in(fitted: ClusterMap, now: ClusterMap) -> ClusterMap:
    """`now` without the columns that stood in for what was given as values."""
    if not (unnamed := unnamed_columns(fitted)):
        return now
    rows = replace(now.rows, layer=now.rows.layer.without([name for name, _ in unnamed.values()]))
    parts = now.outcome.parts
    if "weight" in unnamed:
        rows = replace(rows, weight_name=None)
    if given := {keyword: getattr(fitted.outcome.method, keyword) for keyword in unnamed.keys() - {"weight"}}:
        method = now.outcome.method.with_options(**given)
        parts = [replace(part, method=method) for part in parts]
    return replace(now, rows=rows, outcome=replace(now.outcome, parts=parts))


def _has_geometry(frame: Any) -> bool:
    return is_geo_object(frame) and frame.active_geometry_name in frame


def _origins(before: Any, after: Any, compared: tuple[str, ...]) -> Ints | None:
    """Where each row stood before, by the index or else by position, provided that its coordinates agree."""
    names = [name for name in compared if name in after]
    names += [before.geometry.name] if _has_geometry(before) and before.geometry.name in after else []
    origins = before.index.get_indexer(after.index) if before.index.is_unique else np.full(len(after), -1)
    if (origins < 0).any():
        if len(after) != len(before) or not (names or after.index.equals(before.index)):
            return None
        origins = np.arange(len(after))
    return origins if is_unedited(before.iloc[origins][names].set_axis(after.index), after[names]) else None


def _with_dropped(after: Any, before: Any) -> Any:
    """The frame with the columns that it has lost, since leaving a column out of a file is no edit."""
    whole = after.assign(**{str(name): before[name].array for name in before if name not in after})
    return whole.set_geometry(before.geometry.name) if _has_geometry(before) > _has_geometry(after) else whole


def _renumbered(outcome: Outcome, origins: Ints, column: Any) -> Outcome:
    """The outcome under its new numbers, if whole clusters were renumbered, as by adding 1 to each."""
    import pandas as pd

    given: Floats = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    labels, old = outcome.labels[origins], outcome.cluster_numbers
    is_member = (labels >= 0) & (given >= 0) & (given < 2**53)
    pairs = pd.DataFrame({"label": labels[is_member], "number": given[is_member].astype(np.int64)})
    commonest = pairs.value_counts().index.to_frame(index=False).drop_duplicates("label")
    new = old.copy()
    new[commonest["label"]] = commonest["number"]
    # After a merger two clusters would share a number, and after a split the old number is still in use.
    if (new == old).all() or len({*new}) < len(new) or pairs["number"].isin(np.setdiff1d(old, new)).any():
        return outcome
    numbers = dict(zip(old.tolist(), new.tolist(), strict=True))
    annotations = {layer: frame.rename(index=numbers) for layer, frame in outcome.annotations.items()}
    return replace(outcome, numbers=new, annotations=annotations)


def _are_alike(first: ClusterMap, second: ClusterMap) -> bool:
    """Whether clusters agree in what no fingerprint covers: their order, names, stats and times."""
    import pandas as pd

    if first.outcome.titles != second.outcome.titles:
        return False
    tables = (pd.DataFrame(dict(each.requested)) for each in (first, second))
    try:
        pd.testing.assert_frame_equal(*tables, check_dtype=False, rtol=1e-9)
    except AssertionError:
        return False
    return True
