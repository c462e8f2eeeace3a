"""The one call that takes a bundle, or any clustered layer, to a result."""

from pathlib import Path
from typing import Any, Unpack

from geocluster.clustering.bundle.plain_layers import read_result
from geocluster.clustering.bundle.record import CLUSTERS, blaming, read_record, stored_text
from geocluster.clustering.bundle.restoring import restore
from geocluster.clustering.bundle.saving import follow_edits
from geocluster.clustering.result.result import ClusterResult
from geocluster.errors import InputError, option
from geocluster.keywords import Reading, spelled_out
from geocluster.methods import Method, Metric


@spelled_out(Reading)
def load(
    source: Any,
    column: str | None = None,
    *,
    weight: Any = None,
    centers: Any = None,
    metric: Metric | None = None,
    ellipsoid: Any = None,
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
    weight, centers, metric, ellipsoid, **reading
        What a bundle records and a plain layer doesn't: the weights, a layer of the centres, the distance,
        and how to read it. With `layer=`, a bundle's layer is read as a plain one.
    """
    given = {"weight": weight, "centers": centers, "metric": metric, "ellipsoid": ellipsoid, **reading}
    given = {keyword: value for keyword, value in given.items() if value is not None}
    if isinstance(source, ClusterResult):
        if given or column not in (None, source.column):
            raise InputError("A result needs no options. To read its layer in another way, load its `layer`.")
        return follow_edits(source)[0]
    if "layer" not in given and (text := stored_text(source)) is not None:
        record = read_record(text, name := Path(source).name)
        own = record["columns"].get("cluster", "")
        for keyword in [*given, *["column"] * (str(column or own).casefold() != own.casefold())]:
            raise InputError(
                f"{name} is a bundle, which records its own {option(keyword)}. To read its rows as a plain "
                f"layer, also set layer={CLUSTERS!r} (--layer)."
            )
        with blaming(name):
            repr(result := restore(source, record, CLUSTERS))  # Some faults show only in the table.
        return result
    method = Method(**{keyword: given[keyword] for keyword in ("metric", "ellipsoid") if keyword in given})
    return read_result(source, reading, method, column=column, centers=centers, weight=weight)
