"""Write one layer through GDAL."""

import re
import shutil
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from geocluster.coordinates import wkb
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.text import matches
from geocluster.layers.column import Column, Kind
from geocluster.layers.readers.gdal_layers.gdal import OGR_DATETIME, session


def write(
    draft: Path,
    columns: dict[str, Column],
    features: Features | None,
    geometry_name: str,
    *,
    is_whole: Callable[[Path], bool] | None = None,
    **options: Any,
) -> None:
    """Write one layer to a staged file.

    On a full disk GDAL can stop short and report success. So it writes to memory and Python writes the
    file, unless the caller has a test of what is on the disk, `is_whole`.
    """
    import pyogrio

    fields = [_field(name, column) for name, column in columns.items()]
    if features is not None:
        fields.append((pa.field(geometry_name, features.wkb.type), features.wkb))
        crs = features.crs
        options = {"geometry_type": geometry_type(features)} | options
        options |= {"geometry_name": geometry_name, "crs": None if crs is None else crs.to_wkt()}
    table = pa.table([values for _, values in fields], pa.schema([field for field, _ in fields]))
    memory = BytesIO()
    with session(draft) as path:
        try:
            pyogrio.write_arrow(table, path if is_whole else memory, **options)
        except RuntimeError as error:
            # GDAL quotes a whole SQL statement before the reason why it failed.
            cause = " ".join(str(error).split()).rpartition(" failed: ")[2]
            # SQLite can report a later step that failed only because the disk had filled up.
            hint = ". The disk may be full" if is_whole and not re.search("full|space", cause) else ""
            raise OSError(cause.rstrip(".") + hint) from error
        if is_whole is None:
            draft.write_bytes(memory.getbuffer())
            return
        if not is_whole(path):
            raise OSError("only part of it could be written. The disk may be full")
        if path != draft.absolute():
            for each in list(path.parent.iterdir()):
                shutil.move(each, draft.with_suffix(each.suffix))


def geometry_type(features: Features) -> str:
    """pyogrio's name for the one type of all the features, or "Unknown"."""
    if len(features.type_codes) != 1 or features.type_codes[0] % 1000 not in wkb.TYPE_NAMES:
        return "Unknown"
    dimensions, code = divmod(int(features.type_codes[0]), 1000)
    return type_name(code, has_z=dimensions in (1, 3), has_m=dimensions >= 2)


def type_name(code: int, *, has_z: bool, has_m: bool) -> str:
    """pyogrio's name for a geometry type."""
    name = wkb.TYPE_NAMES[code]
    if not has_m:
        return f"{name} Z" if has_z else name
    return f"Measured 3D {name}" if has_z else "PointM" if name == "Point" else f"Measured {name}"


def _field(name: str, column: Column) -> tuple[pa.Field, pa.Array]:
    if pa.types.is_binary(column.values.type) or pa.types.is_large_binary(column.values.type):
        return pa.field(name, column.values.type), column.values
    column = column.scalars()
    values, metadata = column.values, None
    if column.kind is Kind.DATETIME:
        # GDAL keeps years of four digits, milliseconds and quarter-hour offsets. Other times stay text.
        if not matches(values, r"^-|^\d{5}|\.\d{4}|[+-]\d\d:(\d[1-46-9]|[03]5|[14]0|[25]\d)$").any():
            metadata = OGR_DATETIME
    elif column.kind is Kind.JSON and matches(values.drop_null(), r"^[\[{]").all():
        metadata = {b"ARROW:extension:name": b"arrow.json"}
    elif column.kind is Kind.JSON:
        values = column.text()
    return pa.field(name, values.type, metadata=metadata), values
