"""The columns that a map is coloured, sized or split by: those of the rows, or else of the clusters."""

from typing import TYPE_CHECKING, Any

import numpy as np

from geocluster.algorithms.rows import is_category
from geocluster.coordinates.tables.columns import find_column, matching_columns
from geocluster.coordinates.tables.locating import FrameColumns
from geocluster.errors import InputError, concerning
from geocluster.geometry.weights import aligned
from geocluster.results.clustered import Clustered

if TYPE_CHECKING:
    from geocluster.maps.themes import Variable

VARIABLES = ("color_by", "size_by", "panels")

_QUANTITIES = ("integer", "floating", "mixed-integer-float", "decimal", "string")


def with_variables(clusters: Clustered, options: dict[str, Any], frame: Any = None) -> dict[str, Any]:
    """The map options, with their columns read. `frame` is the layer, if the user may have edited it."""
    from geocluster.maps.themes import Variable

    options = {name: value for name, value in options.items() if value is not None or name not in VARIABLES}
    for keyword in VARIABLES:
        if not isinstance(options.get(keyword), Variable | None):
            frame = clusters.rows.layer.to_frame() if frame is None else frame
            with concerning(keyword):
                options[keyword] = _variable(clusters, options[keyword], frame, keyword != "panels")
    return options


def _variable(clusters: Clustered, given: Any, frame: Any, wants_numbers: bool) -> "Variable":
    import pandas as pd

    from geocluster.columns.values import read_values
    from geocluster.maps.themes import Variable

    table, of_clusters, rows = FrameColumns(frame), False, clusters.rows
    if np.ndim(given):
        if np.shape(given) != (len(frame),):
            raise InputError(f"Give a column's name, or one value for each of the {len(frame):,} rows.")
        values = pd.Series(aligned(given, frame, "values"))
        table = FrameColumns(values.to_frame(given := str(values.name or "Value")))
    elif not matching_columns(table.names, str(given)):
        of_clusters, own = True, FrameColumns(clusters.centers)
        find_column([*dict.fromkeys(table.names + own.names)], given)  # A refusal lists both kinds.
        table = own
    name = find_column(table.names, given)
    values = table.series(table.names.index(name))
    if values.isna().all():
        raise InputError(f"Column {name!r} is empty.")
    if name == clusters.column and wants_numbers:
        values = pd.Series(np.array([*clusters.outcome.titles, None])[clusters.outcome.labels])
    elif wants_numbers and values.dtype.kind == "m":
        name, values = f"{name} (hours)", values / pd.Timedelta(hours=1)
    elif wants_numbers and pd.api.types.infer_dtype(values) in _QUANTITIES and not is_category(table, name):
        values = read_values(table.column(name), name, rows.layer.decimal_mark, rows.nodata)
    return Variable(name, values, of_clusters)
