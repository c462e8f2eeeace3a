"""Refuse to write what a format would cut or lose, and name a format that wouldn't."""

from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa
import shapely

from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.text import is_text, matches
from geocluster.errors import InputError, name_rows, option
from geocluster.layers.contents import Contents


def refuse_values(
    flags: pa.Array | np.ndarray, column: str, what: str, file_format: str, instead: str = ".gpkg or .parquet"
) -> None:
    """Raise if any row is flagged."""
    rows = np.flatnonzero(flags if isinstance(flags, np.ndarray) else np.asarray(flags.fill_null(False)))
    if len(rows):
        raise InputError(
            f"Column {column!r} has {what} in {name_rows(rows)}, which {file_format} can't hold. "
            f"Write {instead} instead."
        )


def refuse_characters(contents: Contents, pattern: str, what: str, file_format: str) -> None:
    """Raise if any text or column name matches `pattern`."""
    names = pa.array(contents.names, pa.string())
    if bad_names := names.filter(matches(names, pattern)).to_pylist():
        raise InputError(
            f"The name of column {bad_names[0][:60]!r} has {what}, which {file_format} can't hold. "
            "Write .parquet or .geojson instead."
        )
    for name in contents.columns:
        if is_text(values := contents.column(name)):
            refuse_values(matches(values, pattern), name, what, file_format, ".parquet or .geojson")


def refuse_nul(contents: Contents, file_format: str) -> None:
    """Refuse text that GDAL would cut at a NUL. Trailing NULs are only padding, and may go."""
    refuse_characters(contents, r"\x00[^\x00]", "a NUL character inside its text", file_format)


def refuse_replacing(path: Path, what: str, *, has_layers: bool = False) -> NoReturn:
    """Raise because the file at `path` holds more than the one layer that would replace it."""
    instead = ", or keep them with layer= (--output-layer)" if has_layers else ""
    raise InputError(
        f"{path.name} holds {what}, and saving over it would delete them. Choose another name{instead}."
    )


def is_source(path: Path, contents: Contents | None) -> bool:
    """Whether `contents` were read from `path`."""
    return contents is not None and contents.source == path.resolve()


def require_geometry(contents: Contents, file_format: str) -> Features:
    """The features, which `file_format` can't do without."""
    if contents.features is None:
        raise InputError(
            f"These rows have no geometry, which {file_format} needs. Write .csv or .parquet instead."
        )
    return contents.features


def require_lonlat(contents: Contents, file_format: str) -> None:
    """Raise unless the geometry can be written as longitude, latitude and height."""
    features = require_geometry(contents, file_format)
    if not contents.on_earth:
        raise InputError(
            f"These coordinates have no CRS, and {file_format} holds only longitude and latitude. "
            f"Set {option('crs')}, or write .gpkg or .csv instead."
        )
    if (features.type_codes >= 2000).any():
        vertices, rows = shapely.get_coordinates(features.shapes, include_m=True, return_index=True)
        is_measure = vertices[:, 2] > -1e38  # A shapefile marks a missing measure with a lower value.
        measured = np.bincount(rows, is_measure, len(contents)) > 0
        refuse_values(measured, "geometry", "measures (M)", file_format)
    features.in_wgs84()  # This raises if the coordinates can't be converted.
