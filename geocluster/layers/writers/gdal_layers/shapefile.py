"""Write a shapefile: the .shp and its sidecar files."""

import glob
import re
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import list_names
from geocluster.coordinates.wkb import TYPE_NAMES
from geocluster.errors import InputError
from geocluster.layers.contents import SHAPEFILE_NAME_BYTES, Contents, distinct_names
from geocluster.layers.readers.gdal_layers.dbf import HEADER
from geocluster.layers.readers.gdal_layers.shapefile import SIDECARS, sidecar
from geocluster.layers.writers import archives
from geocluster.layers.writers.gdal_layers import dbf, gdal
from geocluster.layers.writers.refusals import (
    is_source,
    refuse_nul,
    refuse_replacing,
    refuse_values,
    require_geometry,
)
from geocluster.staging import staged

# Spatial and attribute indexes describe the old file and hold its values, so they are removed with it.
_INDEXES = (".qix", ".sbn", ".sbx", ".fbn", ".fbx", ".qpj", ".ain", ".aih", ".ixs", ".mxs", ".idm")
_POINT, _MULTIPOINT = 1, 4
_HEADER_BYTES, _INDEX_RECORD_BYTES = 100, 8


def sidecars(path: Path) -> list[Path]:
    """The files that writing `path` replaces or removes."""
    own = [sidecar(path, ending) for ending in SIDECARS]
    beside = [each.name for each in path.parent.glob(f"{glob.escape(path.stem)}.*")]
    found = map(path.with_name, _parts_among(beside, path.stem))
    return own + [each for each in found if each.suffix.lower() not in (".shp", *SIDECARS)]


def _parts_among(files: list[str], stem: str) -> list[str]:
    """Those of `files` that make up the shapefile `stem`, or index it."""
    folded = {each.casefold() for each in files}
    # MapInfo has an .ind too. A shapefile's comes with an .idm.
    endings = (".shp", *SIDECARS, *_INDEXES, *[".ind"] * (f"{stem}.idm".casefold() in folded))
    pattern = rf"{re.escape(stem)}({'|'.join(map(re.escape, endings))}|(\.\w+)?\.atx)"
    return [each for each in files if re.fullmatch(pattern, each, re.I)]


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
    if features.crs is not None and not _fits_prj(features.crs):
        raise InputError("A shapefile's .prj can't describe this layer's CRS. Write .gpkg instead.")
    refuse_nul(contents, "a shapefile")
    dbf.check(contents.beside_geometry(), len(contents))


def _fits_prj(crs: CRS) -> bool:
    try:
        return not crs.is_geocentric and bool(crs.to_wkt("WKT1_ESRI"))
    except CRSError:
        return False


def check_existing_zip(path: Path, contents: Contents | None, name: str | None = None) -> None:
    """Refuse a zip that can't take the shapefile `name` or, with no name, that holds any other file."""
    if name is not None:
        if re.search(r'[<>:"/\\|?*]|^\.', name):
            raise InputError(f"A shapefile can't be called {name!r}, which some systems forbid for a file.")
        if path.exists():
            _namesakes(path, name)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            names = [each.replace("\\", "/") for each in archive.namelist()]
    except (FileNotFoundError, zipfile.BadZipFile):
        return
    # macOS adds hidden files of its own to a zip.
    files = [each for each in names if not re.search(r"^__MACOSX/|(/|\.DS_Store)$", each)]
    stems = [each[:-4] for each in files if each.lower().endswith(".shp")]
    if len(stems) != 1 or not is_source(path, contents):
        stems = _stems_called(files, _zipped_name(path))
    if others := sorted(set(files) - set(_parts_among(files, stems[0]) if stems else ())):
        refuse_replacing(path, f"other files ({list_names(others)})", has_layers=True)


def write(contents: Contents, path: Path) -> None:
    """Write the .shp and its sidecars, which replace the old set together."""
    targets = sidecars(path)
    with staged(path, targets) as draft:
        written = _write_parts(contents, draft.parent)
        for target in (path, *targets):
            if target.suffix.lower() in written:
                written[target.suffix.lower()].replace(draft.with_name(target.name))


def write_zipped(contents: Contents, path: Path, name: str | None = None) -> None:
    """Write a zip that holds one shapefile. With a `name`, the zip's other files are kept."""
    with staged(path) as draft:
        parts = _write_parts(contents, draft.parent)
        if name is not None and path.exists():
            stem, old = _namesakes(path, name)
            new = {stem + ending: part.read_bytes() for ending, part in parts.items()}
            archives.rewrite(path, draft, {**dict.fromkeys(old), **new})
            return
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for ending, part in parts.items():
                archive.write(part, (name or _zipped_name(path)) + ending)


def _namesakes(path: Path, name: str) -> tuple[str, list[str]]:
    """Where the shapefile `name` goes in a zip, and the files that it replaces, in whichever folder."""
    with archives.opened_to_change(path) as archive:
        files = [archives.member_name(member, path) for member in archive.infolist()]
    if len(stems := _stems_called(files, name)) > 1:
        raise archives.cant_add(path, f"it has several shapefiles of that name ({list_names(stems)})")
    stem = stems[0] if stems else name
    if (old := _parts_among(files, stem)) and not stems:
        raise archives.cant_add(path, f"{list_names(old)} would be lost")
    return stem, old


def _stems_called(files: list[str], name: str) -> list[str]:
    return [each[:-4] for each in files if re.search(rf"(^|[/\\]){re.escape(name)}\.shp$", each, re.I)]


def _zipped_name(path: Path) -> str:
    return path.stem.removesuffix(".shp")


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
    options = {"driver": "ESRI Shapefile", "geometry_type": geometry_type, "encoding": "UTF-8"}
    columns = distinct_names(contents.beside_geometry(), SHAPEFILE_NAME_BYTES)
    is_whole = partial(_is_whole, n_rows=len(contents), has_crs=features.crs is not None)
    gdal.write(path, {}, features, "geometry", is_whole=is_whole, **options)
    if columns:
        dbf.write(columns, len(contents), path.with_suffix(".dbf"))
    return {part.suffix: part for part in folder.iterdir()}


def _is_whole(path: Path, n_rows: int, has_crs: bool) -> bool:
    """Whether every part that GDAL wrote is as long as the headers and the index say."""
    index, table = path.with_suffix(".shx").read_bytes(), path.with_suffix(".dbf").read_bytes()
    if len(index) != _HEADER_BYTES + _INDEX_RECORD_BYTES * n_rows or len(table) < HEADER.size:
        return False
    # Lengths are counted in 16-bit words, and leave out the four words that start each record.
    lengths = np.frombuffer(index, ">u4", offset=_HEADER_BYTES)[1::2]
    *_, n_records, header_bytes, record_bytes = HEADER.unpack_from(table)
    prj = path.with_suffix(".prj")
    wkt = prj.read_bytes() if prj.exists() else b""
    return (
        path.stat().st_size == _HEADER_BYTES + 2 * (int(lengths.sum(dtype=np.int64)) + 4 * n_rows)
        and n_records == n_rows
        and len(table) >= header_bytes + record_bytes * n_rows
        and path.with_suffix(".cpg").read_bytes() == b"UTF-8"
        and (not has_crs or wkt.count(b"[") == wkt.count(b"]") > 0)
    )
