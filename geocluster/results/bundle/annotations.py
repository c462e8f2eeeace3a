"""The columns that a user adds to a bundle's centres and polygons, which outlive their being drawn again."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from geocluster.layers.opening import open_table
from geocluster.results.bundle.record import SHAPE_LAYERS, Record, table_columns
from geocluster.results.clustered import Clustered

if TYPE_CHECKING:
    from pandas import DataFrame

_OF_POLYGONS = ("area_km2", "share", "pieces", "compactness")


def read_annotations(path: Any, record: Record, clusters: Clustered) -> dict[str, "DataFrame"]:
    """For each layer that has any, the user's columns by cluster number."""
    found = {}
    for layer, names in table_columns(Path(path).expanduser(), SHAPE_LAYERS).items():
        # A record from 0.2.0 doesn't list our columns.
        ours = record.layers.get(layer) or [*clusters.table, *_OF_POLYGONS]
        if "cluster" in names and (added := [name for name in names if name not in ours]):
            frame = open_table(path, layer=layer, locate=False, keep_zeros=True).to_frame()
            # A territory that was cut in two has two rows, and the first value of each column counts.
            frame = frame.groupby("cluster")[added].first()
            # A new cluster will leave a gap, which mustn't turn whole numbers or booleans into floats.
            found[layer] = frame.assign(**frame.select_dtypes(["integer", "bool"]).convert_dtypes())
    return found
