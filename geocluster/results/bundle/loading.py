"""The one call that takes a bundle, or any clustered layer, to a result."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Unpack

from geocluster.errors import InputError, option
from geocluster.keywords import Names, Reading, spelled_out, take
from geocluster.layers import open_layer
from geocluster.methods.base import Method, Metric
from geocluster.notices import progress_bar
from geocluster.results.bundle.annotations import read_annotations
from geocluster.results.bundle.record import CELLS, CLUSTERS, blaming, read_record, stored_text, table_columns
from geocluster.results.bundle.restoring import restore
from geocluster.results.plain_layers import read_clustered
from geocluster.results.result import ClusterResult
from geocluster.results.spot_shapes import with_cells
from geocluster.results.stats import check_stats


@spelled_out(Reading)
@progress_bar("Reading")
def load(
    source: Any,
    column: str | None = None,
    *,
    weight: Any = None,
    centers: Any = None,
    metric: Metric | None = None,
    ellipsoid: Any = None,
    nodata: Any = None,
    names: Names = None,
    stats: Mapping[str, Any] | None = None,
    words: Mapping[str, Any] | None = None,
    id: Any = None,
    **reading: Unpack[Reading],
) -> ClusterResult:
    """A result from clusters that exist, with no fitting. It follows any edits to their labels.

    >>> import pandas as pd
    >>> table = {"lat": [0, 2, 50], "lon": [179, -179, 8], "region": ["Pacific", "Pacific", "Europe"]}
    >>> result = load(pd.DataFrame(table), "region")
    >>> result.labels.tolist(), result.names
    ([1, 1, 0], ['Europe', 'Pacific'])

    Parameters
    ----------
    source : path, frame, table or ClusterResult
        A bundle; any layer with a column of clusters; or a result whose `layer` was edited.
    column : str
        The column of clusters, as numbers or as names. By default it is the one that geocluster added.
    names, stats, words, id
        As for `cluster`. They add to any names and figures that the source has.
    weight, centers, metric, ellipsoid, nodata, **reading
        What a bundle records and a plain layer doesn't: the weights, a layer of the centres, the distance,
        and how to read it. With `layer=`, a bundle's layer is read as a plain one.
    """
    given = {"weight": weight, "centers": centers, "metric": metric, "ellipsoid": ellipsoid, "nodata": nodata}
    given = {keyword: value for keyword, value in (given | reading).items() if value is not None}
    if isinstance(source, ClusterResult):
        if given or column not in (None, source.column):
            raise InputError("A result needs no options. To read its layer in another way, load its `layer`.")
        result = source._with(source._aligned())
    elif "layer" not in given and (text := stored_text(source)) is not None:
        result = _load_bundle(source, text, column, [*given])
    else:
        method = Method(**take(given, ("metric", "ellipsoid", "nodata")))
        result = ClusterResult(read_clustered(source, reading, method, column, centers, weight))
    if stats is not None:
        check_stats(stats, result._rows)
        outcome = replace(result._outcome, stats={**result._outcome.stats, **stats})
        result = result._with(replace(result._map, outcome=outcome))
    if words is not None or id is not None:
        result = result._with(result._map.worded(words, id))
    return result if names is None else result.rename(names)


def _load_bundle(path: Any, text: str, column: str | None, given: list[str]) -> ClusterResult:
    record = read_record(text, name := Path(path).name)
    own = record.columns.get("cluster", "")
    for keyword in given + ["column"] * (str(column or own).casefold() != own.casefold()):
        raise InputError(
            f"{name} is a bundle, which records its own {option(keyword)}. To read its rows as a plain "
            f"layer, also set layer={CLUSTERS!r} (--layer)."
        )
    with blaming(name):
        if not record.layers:
            record.categories += _categories_in_centers(path)
        clusters = restore(path, record, CLUSTERS)
        outcome = replace(clusters.outcome, annotations=read_annotations(path, record, clusters))
        if CELLS in record.layers and "cluster" in table_columns(Path(path).expanduser(), [CELLS])[CELLS]:
            outcome = with_cells(outcome, open_layer(path, layer=CELLS).to_frame())
        result = ClusterResult(replace(clusters, outcome=outcome))
        result.summary()  # Some faults of a record show only in the table.
    return result


def _categories_in_centers(path: Any) -> list[str]:
    """Release 0.2.0 listed no categories, but among the centres' columns each is followed by its share."""
    columns = table_columns(Path(path).expanduser(), (CLUSTERS, "centers"))
    return [
        name
        for name, following in pairwise(columns["centers"])
        if following == f"{name}_share" and following not in columns[CLUSTERS]
    ]
