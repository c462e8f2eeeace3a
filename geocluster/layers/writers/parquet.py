"""Write GeoParquet, whose columns keep their Arrow types exactly."""

import json
from pathlib import Path

import pyarrow as pa

from geocluster.geometry.wkb import TYPE_NAMES
from geocluster.layers.column import Kind
from geocluster.layers.contents import Contents, free_name
from geocluster.staging import staged


def write(contents: Contents, path: Path) -> None:
    """Write GeoParquet 1.1, or plain Parquet for rows with no geometry."""
    import pyarrow.parquet as pq

    columns = {
        name: pa.ExtensionArray.from_storage(pa.json_(column.values.type), column.values)
        if column.kind is Kind.JSON
        else column.native()
        for name, column in contents.beside_geometry().items()
    }
    metadata = {}
    if (features := contents.features) is not None:
        name = free_name("geometry", columns)
        columns[name] = features.wkb
        types = [
            TYPE_NAMES[code % 1000] + ("", " Z", " M", " ZM")[code // 1000] for code in features.type_codes
        ]
        crs = None if features.crs is None else features.crs.to_json_dict()
        details = {"encoding": "WKB", "geometry_types": types, "crs": crs}
        metadata["geo"] = json.dumps({"version": "1.1.0", "primary_column": name, "columns": {name: details}})
    with staged(path) as draft, draft.open("wb") as file:
        pq.write_table(pa.table(columns, metadata=metadata), file)
