"""Write a .shp and the sidecars that must stay in step with it."""

import zipfile
from pathlib import Path

import numpy as np
import shapely

from geocluster.errors import InputError
from geocluster.geometry.features import Features
from geocluster.geometry.wkb import TYPE_NAMES
from geocluster.layers.contents import SHAPEFILE_NAME_BYTES, Contents, distinct_names
from geocluster.layers.readers.shapefile import SIDECARS, sidecar
from geocluster.layers.writers import dbf, gdal
from geocluster.layers.writers.refusals import refuse_nul, refuse_values, require_geometry
from geocluster.staging import staged

_INDEXES = (".qix", ".sbn", ".sbx", ".qpj")  # They describe the old file, so they go with it.
_POINT, _MULTIPOINT = 1, 4


def sidecars(path: Path) -> list[Path]:
    """The files that writing `path` replaces or removes."""
    return [sidecar(path, ending) for ending in (*SIDECARS, *_INDEXES)]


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
