"""Which of an Arrow table's columns are geometry, as GeoArrow's fields and GeoParquet's metadata say."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from pyproj import CRS

from geocluster.coordinates.crs import WGS84, read_crs
from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import is_wkt_name
from geocluster.coordinates.tables.geometry_cells import read_geometry_cells
from geocluster.coordinates.wkb import TYPE_NAMES
from geocluster.errors import InputError, option
from geocluster.layers.column import Column

DEFAULT_CRS = "OGC:CRS84"
_NAME, _DETAILS = b"ARROW:extension:name", b"ARROW:extension:metadata"
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())


@dataclass(frozen=True)
class Declaration:
    """What a table says about one column of geometry. `crs` is as it was spelled."""

    encoding: str
    crs: Any
    spherical_edges: bool

    def read_crs(self) -> CRS | None:
        """The CRS. A bare number is an SRID, and an SRID of 0 means that none is known."""
        spelled = self.crs.removeprefix("srid:") if isinstance(self.crs, str) else self.crs
        crs = WGS84 if spelled == DEFAULT_CRS else None if spelled in ("0", "") else read_crs(spelled)
        try:
            if crs is not None:
                crs.to_json_dict()  # PROJ takes some damaged PROJJSON that it can't write out again.
        except ValueError:
            raise InputError(f"The geometry's CRS is damaged. Set {option('crs')}.") from None
        return crs

    def decode(self, name: str, values: pa.ChunkedArray, crs: CRS | None) -> Features:
        """The geometry in the column `name`, taken to be in `crs`."""
        array = pa.concat_arrays(values.chunks or [pa.array([], values.type)])
        array = getattr(array, "storage", array)
        try:
            if self.encoding != "wkb":
                shapes = (
                    _from_wkt(name, array) if self.encoding == "wkt" else _from_lists(array, self.encoding)
                )
                return Features(crs, shapes=shapes, spherical_edges=self.spherical_edges)
            features = Features(crs, wkb=array.cast(pa.large_binary()), spherical_edges=self.spherical_edges)
            codes = features.type_codes
            if all(code % 1000 in TYPE_NAMES and code < 4000 for code in codes):
                return features
        except InputError:
            raise
        except (
            pa.ArrowException,
            shapely.errors.ShapelyError,
            AssertionError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ):
            pass  # geopandas doesn't check that a column's type fits its encoding.
        raise InputError(f"Column {name!r} doesn't hold geometry that can be read as {self.encoding[:40]!r}.")


def declared_geometry(schema: pa.Schema) -> dict[str, Declaration]:
    """The columns of geometry, the primary one first. With none declared, bytes named like `geom` are."""
    try:
        found = {field.name: details for field in schema if (details := _field_details(field)) is not None}
        if b"geo" in (schema.metadata or {}):
            geo = json.loads(schema.metadata[b"geo"])
            # Selecting some of a table's columns leaves the others in its metadata.
            listed = {
                name: {"crs": DEFAULT_CRS} | found.get(name, {}) | geo["columns"][name]
                for name in (geo["primary_column"], *geo["columns"])
                if name in schema.names
            }
            found = listed | {name: details for name, details in found.items() if name not in listed}
        if not found:
            usual = [field.name for field in schema if field.type in _BINARY and is_wkt_name(field.name)]
            found = {name: {} for name in usual[:1]}
        declared = {
            name: Declaration(
                details.get("encoding", "wkb").lower(),
                details.get("crs"),
                details.get("edges") not in (None, "planar"),
            )
            for name, details in found.items()
        }
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"The geometry metadata is malformed ({str(error)[:100]!r}).") from None
    for name in declared:
        if schema.names.count(name) > 1:
            raise InputError(f"Several columns are called {name!r}, and one is geometry. Rename the others.")
    return declared


def as_wkb_field(field: pa.Field, crs: Any, edges: str) -> pa.Field:
    """`field`, marked as GeoArrow's well-known binary."""
    details = json.dumps({"crs": crs, "edges": edges})
    storage = getattr(field.type, "storage_type", field.type)
    return field.with_type(storage).with_metadata({_NAME: b"geoarrow.wkb", _DETAILS: details})


def geoparquet_column(features: Features) -> dict[str, Any]:
    """GeoParquet's description of `features` as a column of WKB."""
    types = [TYPE_NAMES[code % 1000] + ("", " Z", " M", " ZM")[code // 1000] for code in features.type_codes]
    crs = None if features.crs is None else features.crs.to_json_dict()
    edges = {"edges": "spherical"} if features.spherical_edges else {}
    return {"encoding": "WKB", "geometry_types": types, "crs": crs} | edges


def geoparquet_metadata(columns: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """GeoParquet 1.1's metadata for described columns, the primary one first."""
    return {"version": "1.1.0", "primary_column": next(iter(columns)), "columns": dict(columns)}


def _field_details(field: pa.Field) -> dict[str, Any] | None:
    metadata = field.metadata or {}
    name, details = metadata.get(_NAME, b"").decode(), metadata.get(_DETAILS)
    if isinstance(field.type, pa.ExtensionType):  # Another package has registered GeoArrow's types.
        name, details = field.type.extension_name, field.type.__arrow_ext_serialize__()
    family, _, encoding = name.partition(".")
    if family not in ("geoarrow", "ogc") or encoding == "box":
        return None
    return json.loads(details or "{}") | {"encoding": encoding}


def _from_wkt(name: str, values: pa.Array) -> np.ndarray:
    if values.null_count == len(values):
        return np.full(len(values), None)
    return read_geometry_cells(Column.from_arrow(values).values, name, None).shapes


def _from_lists(values: pa.Array, encoding: str) -> np.ndarray:
    import geopandas

    field = pa.field("geometry", values.type, metadata={_NAME: f"geoarrow.{encoding}"})
    with np.errstate(invalid="ignore"):
        return geopandas.GeoDataFrame.from_arrow(pa.table([values], pa.schema([field]))).geometry.to_numpy()
