"""A table of polars, pyarrow, DuckDB or any other library that offers Arrow's stream interface."""

import json
from typing import Any

import pyarrow as pa

from geocluster.errors import InputError


class ArrowColumns:
    """The table's columns, each as one plain Arrow array."""

    def __init__(self, data: Any) -> None:
        try:
            self.table = pa.RecordBatchReader.from_stream(data).read_all()
        except pa.ArrowException as error:
            raise InputError(f"Can't read this {type(data).__name__} as a table: {error}") from None
        self.names: list[str] = self.table.column_names

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str) -> pa.Array:
        """The column called `name`."""
        values = self.table.column(self.names.index(name)).combine_chunks()
        values = getattr(values, "storage", values)
        if pa.types.is_dictionary(values.type):
            return _without_views(values.dictionary).take(values.indices)
        return _without_views(values)

    def crs_of(self, name: str) -> Any:
        """The CRS that a GeoArrow column declares, or None."""
        field = self.table.schema.field(self.names.index(name))
        if isinstance(field.type, pa.ExtensionType):
            declared = field.type.__arrow_ext_serialize__()
        else:
            declared = (field.metadata or {}).get(b"ARROW:extension:metadata", b"")
        return json.loads(declared).get("crs") if declared.startswith(b"{") else None


def _without_views(values: pa.Array) -> pa.Array:
    """polars keeps text and bytes as views, which few of Arrow's functions take."""
    if pa.types.is_string_view(values.type):
        return values.cast(pa.large_string())
    return values.cast(pa.large_binary()) if pa.types.is_binary_view(values.type) else values
