"""Write FlatGeobuf, with no spatial index, which would reorder the rows."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from geocluster.errors import InputError
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents, distinct_names, free_name
from geocluster.layers.writers.gdal_layers import gdal
from geocluster.layers.writers.refusals import refuse_nul, require_geometry
from geocluster.staging import staged


def check(contents: Contents) -> None:
    """Refuse what FlatGeobuf can't hold."""
    codes = require_geometry(contents, "FlatGeobuf").without_blanks().type_codes
    if len(codes) > 1 and (codes >= 1000).any():
        raise InputError(
            "FlatGeobuf can't be written with heights or measures on a mix of geometry types. "
            "Write .gpkg or .parquet instead."
        )
    refuse_nul(contents, "FlatGeobuf")


def write(contents: Contents, path: Path) -> None:
    """Write the layer. Empty geometry becomes null, and dates ISO text: the format has neither."""
    features = require_geometry(contents, "FlatGeobuf").without_blanks()
    columns = {name: column.typed() for name, column in distinct_names(contents.beside_geometry()).items()}
    columns = {
        name: Column(column.text()) if pa.types.is_date(column.values.type) else column
        for name, column in columns.items()
    }
    with staged(path) as draft:
        options: dict[str, Any] = {"layer": path.stem, "layer_options": {"SPATIAL_INDEX": "NO"}}
        gdal.write(draft, columns, features, free_name("geometry", columns), driver="FlatGeobuf", **options)
