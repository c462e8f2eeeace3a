"""Arrow tables in and out of GDAL, for shapefile, GeoPackage and FlatGeobuf.

GDAL picks a driver by a file's first bytes, and some drivers fetch URLs. So each caller first checks that
the file starts as its format does.
"""

import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import shapely

from geocluster.errors import InputError
from geocluster.geometry import wkb
from geocluster.geometry.crs import read_crs
from geocluster.geometry.features import Features
from geocluster.layers.column import Column, Kind
from geocluster.layers.contents import Contents, free_name
from geocluster.notices import notice

OGR_DATETIME = {b"GDAL:OGR:type": b"DateTime"}
_HARMLESS = ("Measured (M)", "'crs' was not provided", "Non-conformant content", "Registering non-standard")


def require_signature(path: Path, signatures: tuple[bytes, ...], file_format: str) -> None:
    """Refuse a file that doesn't start as `file_format` does."""
    with path.open("rb") as file:
        if not file.read(16).startswith(signatures):
            raise InputError(f"{path.name} isn't {file_format}, whatever its extension says.")


@contextmanager
def session(path: Path, sidecars: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield a name for `path` that GDAL takes literally, and pass GDAL's warnings on as notices.

    pyogrio reads `!` and `;` in a path as parts of a URI, so such a file is worked on in a scratch folder.
    """
    from pyogrio.util import vsi_path

    path = path.absolute()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if vsi_path(path) == str(path):
            yield path
        else:
            with tempfile.TemporaryDirectory() as folder:
                stand_in = Path(folder) / f"layer{path.suffix}"
                for each in filter(Path.exists, (path, *sidecars)):
                    shutil.copy(each, stand_in.with_suffix(each.suffix))
                yield stand_in
    for message in dict.fromkeys(" ".join(str(each.message).split()) for each in caught[:5]):
        if not any(start in message for start in _HARMLESS):
            notice(f"{path.name}: {message}")


def read(path: Path, *, ids: bool = False, **options: Any) -> Contents:
    """Read one layer. With `ids`, the feature ids come first among the columns."""
    import pyogrio

    meta, table = pyogrio.read_arrow(path, datetime_as_string=True, return_fids=ids, **options)
    table.validate(full=True)
    features = curves = None
    if meta["geometry_type"] is not None:
        geometry = Column.from_arrow(table.column(table.num_columns - 1)).values
        geometry = getattr(geometry, "storage", geometry)
        features = Features(read_crs(meta["crs"]), wkb=geometry)
        if not set(features.type_codes % 1000) <= wkb.TYPE_NAMES.keys():
            notice(f"{path.name} has curves. Any output but a GeoPackage gets straight segments for them.")
            curves = geometry
            straight = pyogrio.raw.read(path, columns=[], layer=options.get("layer"))[2]
            features = Features(features.crs, shapes=shapely.from_wkb(straight))
    columns: dict[str, Column] = {}
    for position, field in enumerate(list(table.schema)[: table.num_columns - (features is not None)]):
        kind = Kind.DATETIME if OGR_DATETIME.items() <= (field.metadata or {}).items() else Kind.PLAIN
        name = free_name(field.name, columns) if field.name in columns else field.name
        columns[name] = Column.from_arrow(table.column(position), kind)
    id_column = meta["fid_column"] if ids else None
    return Contents(
        columns, len(table), features, curves, id_column, geometry_name=meta["geometry_name"] or None
    )
