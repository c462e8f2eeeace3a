"""Read a layer through GDAL, as an Arrow table.

GDAL picks a driver by a file's first bytes, and some drivers fetch URLs. So each caller first checks that
the file starts as its format does, or else runs GDAL with no other drivers.
"""

import re
import shutil
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from geocluster.coordinates import wkb
from geocluster.coordinates.crs import read_crs
from geocluster.coordinates.features import Features
from geocluster.coordinates.world_map import from_clockwise_shells
from geocluster.errors import InputError
from geocluster.layers.column import Column, Kind
from geocluster.layers.contents import Contents, ReadRequest, choose_layer, free_name
from geocluster.layers.readers.decoding import choose_encoding, decode
from geocluster.layers.readers.gdal_layers import calls
from geocluster.layers.signatures import file_header
from geocluster.notices import notice

OGR_DATETIME = {b"GDAL:OGR:type": b"DateTime"}
_UNNAMED_IDS = "OGC_FID"  # GDAL gives this name to the row numbers of a format that stores no ids.
_DEFAULT_IDS = (_UNNAMED_IDS, "fid", "ogc_fid", "_rowid_")
_CONFIGURING = threading.RLock()
_HARMLESS_WARNINGS = (
    "Measured (M)",
    "'crs' was not provided",
    "Non-conformant content",
    "Registering non-standard",
)


def require_signature(path: Path, signatures: tuple[bytes, ...], file_format: str) -> None:
    """Refuse a file that doesn't start as `file_format` does."""
    if not file_header(path).startswith(signatures):
        raise InputError(f"{path.name} isn't {file_format}, whatever its extension says.")


@contextmanager
def configured(**options: str) -> Iterator[None]:
    """Set GDAL's options for this block. They are the whole process's, so threads take turns."""
    import pyogrio

    with _CONFIGURING:
        previous = {name: pyogrio.get_gdal_config_option(name) for name in options}
        pyogrio.set_gdal_config_options(options)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(previous)


@contextmanager
def session(path: Path, sidecars: tuple[Path, ...] = (), *, copy: bool = False) -> Iterator[Path]:
    """Yield a name for `path` that GDAL takes literally, and pass GDAL's warnings on as notices.

    pyogrio reads `!` and `;` in a path as parts of a URI, so such a file is worked on in a scratch folder.
    With `copy`, every file is.
    """
    from pyogrio.util import vsi_path

    path = path.absolute()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if vsi_path(path) == str(path) and not copy:
            yield path
        else:
            with tempfile.TemporaryDirectory() as folder:
                stand_in = Path(folder) / re.sub(r"[!;?#\s]", "_", path.name)
                for each in filter(Path.exists, (path, *sidecars)):
                    (shutil.copytree if each.is_dir() else shutil.copyfile)(
                        each, stand_in.with_suffix(each.suffix)
                    )
                yield stand_in
    for message in dict.fromkeys(" ".join(str(each.message).split()) for each in caught[:5]):
        if not any(start in message for start in _HARMLESS_WARNINGS):
            notice(f"{path.name}: {message}")


def _run_here(call: Callable[..., Any], path: Path, **options: Any) -> Any:
    return call(path, **options)


def read_chosen_layer(
    path: Path, request: ReadRequest, run: Callable[..., Any] = _run_here, *, stores_ids: bool = True
) -> Contents:
    """Read the one layer that has features, or the one asked for. Ids of 1, 2, 3... are dropped."""
    layers = run(calls.list_layers, path)
    layers.pop("layer_styles", None)  # QGIS keeps its symbols there.
    filled = list(layers)
    if len(layers) > 1 and request.layer is None:
        filled = [name for name in layers if run(calls.count_rows, path, layer=name)]
    name = choose_layer(list(layers), [each for each in filled if layers[each]] or filled, request.layer)
    contents = read(path, ids=True, run=run, text_encoding=request.encoding, layer=name)
    (id_column, ids), *others = contents.columns.items()
    counts_rows = id_column in _DEFAULT_IDS and np.array_equal(ids.values, np.arange(1, len(contents) + 1))
    if counts_rows or (id_column == _UNNAMED_IDS and not stores_ids):
        return replace(contents, columns=dict(others), id_column=None, layer_name=name)
    return replace(contents, layer_name=name)


def read(
    path: Path,
    *,
    ids: bool = False,
    run: Callable[..., Any] = _run_here,
    text_encoding: str | None = None,
    **options: Any,
) -> Contents:
    """Read one layer. With `ids`, the feature ids come first among the columns."""
    meta, table = run(calls.read_table, path, ids=ids, **options)
    table = _with_valid_text(table, text_encoding, path.name)
    fields = dict(enumerate(table.schema))
    features = curves = None
    if meta["geometry_type"] is not None:
        # Geometry follows the attributes. `meta` describes the first, and any others stay as WKB columns.
        position = next((at for at, field in fields.items() if _is_geometry(field)), len(fields) - 1)
        del fields[position]
        geometry = _plain(table.column(position)).values
        features = Features(read_crs(meta["crs"]), wkb=geometry)
        if not set(features.type_codes % 1000) <= wkb.TYPE_NAMES.keys():
            notice(f"{path.name} has curves. Any output but a GeoPackage gets straight segments for them.")
            curves = geometry
            straight = run(calls.read_straightened, path, layer=options.get("layer"))
            features = Features(features.crs, shapes=shapely.from_wkb(straight))
    id_column = meta["fid_column"] if ids else None
    columns: dict[str, Column] = {}
    for position, field in fields.items():
        kind = Kind.DATETIME if OGR_DATETIME.items() <= (field.metadata or {}).items() else Kind.PLAIN
        column = _plain(table.column(position), kind)
        known_ids = columns.get(field.name) if field.name == id_column else None
        if known_ids is not None and known_ids.values.to_pylist() == column.values.to_pylist():
            continue  # Some drivers list the ids among the attributes too.
        columns[free_name(field.name, columns) if field.name in columns else field.name] = column
    return Contents(
        columns, len(table), features, curves, id_column, geometry_name=meta["geometry_name"] or None
    )


def with_esri_winding(contents: Contents) -> Contents:
    """Rewind Esri's clockwise exterior rings. Winding tells which way round the globe a wide box goes."""
    if contents.features is None:
        return contents
    return replace(contents, features=from_clockwise_shells(contents.features))


def _is_geometry(field: pa.Field) -> bool:
    name = getattr(field.type, "extension_name", "").encode()
    return (name or (field.metadata or {}).get(b"ARROW:extension:name", b"")).endswith(b".wkb")


def _plain(values: pa.ChunkedArray, kind: Kind = Kind.PLAIN) -> Column:
    """A column without the extension type that another library may have registered for WKB."""
    column = Column.from_arrow(values, kind)
    return replace(column, values=getattr(column.values, "storage", column.values))


def _with_valid_text(table: pa.Table, given: str | None, file_name: str) -> pa.Table:
    """Decode the text that GDAL passes on as it is, from files that don't say what encoding they have."""
    undecoded = {}
    for position, values in enumerate(table.columns):
        try:
            values.validate(full=True)
        except pa.ArrowInvalid:
            if not pa.types.is_string(values.type):
                raise
            cells = values.cast(pa.binary())
            cells.validate(full=True)
            undecoded[position] = cells.to_pylist()
    if undecoded:
        text = b" ".join(cell for cells in undecoded.values() for cell in cells if cell)
        encoding = choose_encoding(text, given, file_name)
        for position, cells in undecoded.items():
            texts = [None if cell is None else decode(cell, encoding, file_name) for cell in cells]
            table = table.set_column(position, table.field(position), pa.array(texts, pa.string()))
    return table
