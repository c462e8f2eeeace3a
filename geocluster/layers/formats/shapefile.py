"""Shapefile: a .shp and the sidecars that must stay in step with it."""

import codecs
import re
import struct
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely

from geocluster.errors import InputError
from geocluster.geometry.features import Features
from geocluster.geometry.text import is_text
from geocluster.geometry.wkb import TYPE_NAMES
from geocluster.layers.column import Column
from geocluster.layers.contents import SHAPEFILE_NAME_BYTES, Contents, Request, distinct_names
from geocluster.layers.formats import dbf, gdal
from geocluster.layers.formats.decoding import choose_encoding, decode
from geocluster.layers.formats.refusals import refuse_nul, refuse_values, require_geometry
from geocluster.staging import staged

_WRITTEN = (".shx", ".dbf", ".prj", ".cpg")
_INDEXES = (".qix", ".sbn", ".sbx", ".qpj")  # They describe the old file, so they go with it.
_POINT, _MULTIPOINT = 1, 4
_BYTE_FOR_BYTE = "ISO-8859-1"


def read(path: Path, request: Request) -> Contents:
    """Read a shapefile, refusing one with a part missing or cut short."""
    gdal.require_signature(path, (b"\0\0\x27\x0a",), "a shapefile")
    parts = {ending: _sidecar(path, ending) for ending in _WRITTEN}
    for ending, role in ((".shx", "index"), (".dbf", "attributes")):
        if not parts[ending].exists():
            raise InputError(f"{parts[ending].name} is missing. It holds the {role} of {path.name}.")
    for part in (path, parts[".shx"]):
        with part.open("rb") as file:
            if 2 * struct.unpack(">I", file.read(28).ljust(28, b"\xff")[24:])[0] > part.stat().st_size:
                raise InputError(f"{part.name} is cut short.")
    n_records, text = dbf.inspect(parts[".dbf"])
    if n_records != (n_shapes := (parts[".shx"].stat().st_size - 100) // 8):
        raise InputError(
            f"{path.name} has {n_shapes:,} shapes, but {parts['.dbf'].name} has {n_records:,} rows."
        )

    with gdal.session(path, tuple(parts.values())) as readable:
        declared = request.encoding or _declared_encoding(readable, parts[".cpg"])
        contents = gdal.read(readable, encoding=_BYTE_FOR_BYTE, ADJUST_TYPE="YES")
    encoding = choose_encoding(text, declared, parts[".dbf"].name)
    if text.isascii():
        return contents

    def recoded(value: str) -> str:
        return decode(value.encode(_BYTE_FOR_BYTE), encoding, parts[".dbf"].name)

    columns = {}
    for name, column in contents.columns.items():
        if is_text(column.values):
            coded = column.values.dictionary_encode()
            words = pa.array(map(recoded, coded.dictionary.to_pylist()), pa.large_string())
            column = Column(words.take(coded.indices), column.kind)
        # Other programs cut a name at 10 bytes, even inside a character.
        columns[name.encode(_BYTE_FOR_BYTE).decode(encoding, "ignore")] = column
    if len(columns) < len(contents.columns):
        raise InputError(f"The column names in {parts['.dbf'].name} aren't valid {encoding}.")
    return replace(contents, columns=columns)


def sidecars(path: Path) -> list[Path]:
    """The files that writing `path` replaces or removes."""
    return [_sidecar(path, ending) for ending in (*_WRITTEN, *_INDEXES)]


def check(contents: Contents) -> None:
    """Refuse what a shapefile would cut or lose."""
    features = require_geometry(contents, "a shapefile").without_blanks()
    codes = set(features.type_codes % 1000)
    if len({(code - 1) % 3 for code in codes}) > 1 or max(codes, default=0) == max(TYPE_NAMES):
        raise InputError(
            f"A shapefile holds only points, only lines or only polygons, and this layer has "
            f"{', '.join(TYPE_NAMES[code] for code in sorted(codes))}. Write .gpkg or .geojson instead."
        )
    if (features.type_codes // 1000 % 2).any():
        vertices, rows = shapely.get_coordinates(features.shapes, include_z=True, return_index=True)
        unknown = np.bincount(rows, np.isnan(vertices[:, 2]), len(contents)) > 0
        refuse_values(unknown, "geometry", "a missing height", "a shapefile with heights")
    refuse_nul(contents, "a shapefile")
    dbf.check(contents.beside_geometry(), len(contents))


def write(contents: Contents, path: Path) -> None:
    """Write the .shp and its sidecars, which replace the old set together."""
    targets = sidecars(path)
    with staged(path, targets) as draft:
        written = _write_parts(contents, draft.parent)
        for target in (path, *targets):
            if target.suffix.lower() in written:
                written[target.suffix.lower()].replace(draft.with_name(target.name))


def write_zipped(contents: Contents, path: Path) -> None:
    """Write a zip that holds one shapefile."""
    with staged(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for ending, part in _write_parts(contents, draft.parent).items():
            archive.write(part, path.stem.removesuffix(".shp") + ending)


def _write_parts(contents: Contents, scratch: Path) -> dict[str, Path]:
    (folder := scratch / "parts").mkdir()
    path = folder / "layer.shp"
    features = require_geometry(contents, "a shapefile").without_blanks()
    dimensions, codes = np.divmod(features.type_codes, 1000)
    if {_POINT, _MULTIPOINT} <= set(codes):
        shapes = features.shapes.copy()
        single = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
        shapes[single] = shapely.multipoints(shapes[single, np.newaxis])
        features = Features(features.crs, shapes=shapes)
    geometry_type = gdal.type_name(
        int(codes.max(initial=_POINT)),
        has_z=bool((dimensions % 2).any()),
        has_m=bool((dimensions >= 2).any()),
    )
    gdal.write(
        path, {}, features, "geometry", driver="ESRI Shapefile", geometry_type=geometry_type, encoding="UTF-8"
    )
    if columns := distinct_names(contents.beside_geometry(), SHAPEFILE_NAME_BYTES):
        dbf.write(columns, len(contents), path.with_suffix(".dbf"))
    return {part.suffix: part for part in folder.iterdir()}


def _sidecar(path: Path, ending: str) -> Path:
    """The sidecar that exists, in either letter case, or else the one in the case of `path`."""
    spellings = (ending.upper(), ending) if path.suffix.isupper() else (ending, ending.upper())
    candidates = [path.with_suffix(spelling) for spelling in spellings]
    return next(filter(Path.exists, candidates), candidates[0])


def _declared_encoding(path: Path, cpg: Path) -> str | None:
    """What the .cpg or the .dbf's language byte says. Programs write Latin-1 in that byte regardless."""
    import pyogrio

    if cpg.exists():
        name = cpg.read_text("ascii", "ignore").strip()[:40]
    else:
        name = re.sub(f"{_BYTE_FOR_BYTE}|UTF-8", "", pyogrio.read_info(path)["encoding"])
    name = re.sub(r"^8859-?", "iso8859-", name)
    name = re.sub(r"(?i)^(?:ANSI|OEM)? ?(\d+)$", r"cp\1", name)
    try:
        return codecs.lookup(name).name.replace("shift_jis", "cp932")
    except (LookupError, ValueError):
        return None
