"""Pick the writer for a file by its extension, and refuse early what it couldn't write whole."""

import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from geocluster.errors import InputError
from geocluster.layers.contents import Contents
from geocluster.layers.layer import Layer
from geocluster.layers.readers.json_layers.geojson import LINE_DELIMITED
from geocluster.layers.writers import geojson, kml, parquet
from geocluster.layers.writers.gdal_layers import flatgeobuf, geopackage, shapefile
from geocluster.layers.writers.geometry import with_straight_edges
from geocluster.layers.writers.refusals import is_source, refuse_replacing
from geocluster.layers.writers.tables import csv, workbook
from geocluster.staging import check_target, locked, plain_errors

STANDARD_OUTPUT = "-"
_NOT_IN_NAMES = r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]"
_PARQUET = (".parquet", ".geoparquet")
_TEXT = (".csv", ".tsv")


class _Format(NamedTuple):
    """A format's writer, and its checks of the layer and of the file that is there already."""

    write: Callable[..., None]
    check: Callable[[Contents], None] = lambda _: None
    check_existing: Callable[..., None] = lambda *_: None


_FORMATS = {
    ".shp": _Format(shapefile.write, shapefile.check),
    ".zip": _Format(shapefile.write_zipped, shapefile.check, shapefile.check_existing_zip),
    **dict.fromkeys((".geojson", ".json"), _Format(geojson.write, geojson.check, geojson.check_existing)),
    **dict.fromkeys(LINE_DELIMITED, _Format(geojson.write, geojson.check)),
    ".gpkg": _Format(geopackage.write, geopackage.check, geopackage.check_existing),
    ".fgb": _Format(flatgeobuf.write, flatgeobuf.check),
    **dict.fromkeys(_PARQUET, _Format(parquet.write)),
    ".kml": _Format(kml.write, kml.check, kml.check_existing),
    ".xlsx": _Format(workbook.write, workbook.check, workbook.check_existing),
    **dict.fromkeys(_TEXT, _Format(csv.write)),
}
_WITH_LAYERS = (".gpkg", ".xlsx", ".zip")  # Their `write` and `check_existing` also take a layer's name.


def check_output(
    path: str | os.PathLike[str],
    rows: Layer | None = None,
    *,
    layer: str | None = None,
    overwrite: bool = True,
) -> None:
    """Raise now whatever `write_layer` would refuse later: the path, or values that its format can't hold."""
    _check(path, None if rows is None else _as_written(rows, path), layer, overwrite)


def _as_written(rows: Layer, path: str | os.PathLike[str]) -> Contents:
    """What the file will hold. A table that took its shapes from boundaries goes back to being one."""
    contents = rows.contents()
    if contents.join is None or Path(path).suffix.lower() not in (*_TEXT, ".xlsx", ""):
        return contents
    from geocluster.layers.boundaries import as_own_table  # It loads pandas.

    return as_own_table(contents)


def _check(
    path: str | os.PathLike[str], contents: Contents | None, layer: str | None, overwrite: bool
) -> None:
    if layer is not None:
        _check_layer_name(Path(path), layer)
    if os.fspath(path) == STANDARD_OUTPUT:
        return
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        known = ", ".join(_FORMATS)
        raise InputError(f"{path.name or path} has no extension that geocluster writes layers to: {known}.")
    for each in (path, *(shapefile.sidecars(path) if suffix == ".shp" else ())):
        check_target(each, overwrite=overwrite)
    with plain_errors(path):
        _FORMATS[suffix].check_existing(path, contents, *filter(None, [layer]))
    if contents is not None:
        if contents.unread and layer is None and is_source(path, contents):
            refuse_replacing(path, contents.unread, has_layers=suffix in _WITH_LAYERS)
        _FORMATS[suffix].check(contents)


def _check_layer_name(path: Path, layer: str) -> None:
    if path.suffix.lower() not in _WITH_LAYERS:
        raise InputError(
            f"layer= (--output-layer) is for files that hold several layers: {', '.join(_WITH_LAYERS)}. "
            f"{path.name} holds one.",
            keyword="layer",
        )
    if not isinstance(layer, str) or not layer.strip() or re.search(_NOT_IN_NAMES, layer):
        raise InputError(f"layer= (--output-layer) must be a name; got {layer!r}.", keyword="layer")


def write_layer(
    rows: Layer, path: str | os.PathLike[str], *, layer: str | None = None, verbatim: bool = False
) -> None:
    """Write `rows` in the format that the extension names, or as CSV to standard output for "-".

    `layer` names a GeoPackage's layer, a workbook's sheet or a zip's shapefile, and the others are kept.
    A failed write leaves the previous file as it was. With `verbatim`, CSV text that a spreadsheet would
    run as a formula gets no leading apostrophe.
    """
    contents, is_piped = _as_written(rows, path), os.fspath(path) == STANDARD_OUTPUT
    path, suffix = Path(path).expanduser(), Path(path).suffix.lower()
    # The check is under the lock too, or another writer could add a layer that this one then replaces.
    with locked(path) if suffix in _WITH_LAYERS else nullcontext():
        _check(path, contents, layer, overwrite=True)
        if suffix not in _PARQUET:
            contents = with_straight_edges(contents)
        if is_piped:
            csv.write_to_standard_output(contents, verbatim=verbatim)
        elif suffix in _TEXT:
            csv.write(contents, path, verbatim=verbatim)
        else:
            _FORMATS[suffix].write(contents, path, *filter(None, [layer]))
