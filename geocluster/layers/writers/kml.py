"""Write KML: a placemark for each row, with its attributes as typed extended data."""

import re
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geocluster.coordinates.features import Features
from geocluster.coordinates.tables.columns import matching_columns
from geocluster.coordinates.wkb import run_together
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.layers.writers.geometry import lonlat_features
from geocluster.layers.writers.refusals import (
    is_source,
    refuse_characters,
    refuse_replacing,
    require_geometry,
    require_lonlat,
)
from geocluster.layers.writers.text import as_bytes, enclosed, float_text, join, xml_escaped
from geocluster.staging import staged
from geocluster.threads import chunks

_Type = shapely.GeometryType
_PATH_TAGS = {_Type.POINT: "Point", _Type.LINESTRING: "LineString", _Type.LINEARRING: "LinearRing"}
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_ROWS_PER_BLOCK = 20_000
# Comments and CDATA are matched only so that the tags inside them are skipped.
_FEATURE_TAG = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:\]\]>|\Z)|(/?)(?:\w+:)?"
    rb"(Placemark|Folder|Document|NetworkLink|GroundOverlay|ScreenOverlay|PhotoOverlay|Tour)[\s/>])",
    re.DOTALL,
)


def check(contents: Contents) -> None:
    """Refuse geometry and characters that KML can't hold."""
    require_lonlat(contents, "KML")
    refuse_characters(contents, _NOT_IN_XML, "control characters", "KML")


def check_existing(path: Path, contents: Contents | None) -> None:
    """Refuse to replace features that aren't placemarks, or several folders unless the layer has them all."""
    if not path.exists():
        return
    n_placemarks = folder = 0
    filled = set()
    # Without its NUL bytes, UTF-16 spells the tags as every other encoding does.
    for closing, tag in _FEATURE_TAG.findall(path.read_bytes().replace(b"\0", b"")):
        if tag in (b"Folder", b"Document"):
            folder += 1
        elif tag == b"Placemark":
            n_placemarks += not closing
            filled.add(folder)
        elif tag:
            refuse_replacing(path, "overlays, tours or network links")
    if len(filled) > 1 and not (contents and is_source(path, contents) and len(contents) == n_placemarks):
        refuse_replacing(path, "other folders of placemarks")


def write(contents: Contents, path: Path) -> None:
    """Write the layer. A `name` column also labels the placemarks."""
    features = lonlat_features(require_geometry(contents, "KML"))
    columns = {name: column.scalars() for name, column in contents.beside_geometry().items()}
    texts = {name: column.text() for name, column in columns.items()}
    elements = dict(zip(["name"], matching_columns(list(columns), "name"), strict=False))
    # Viewers render a description as HTML, so only one that came from KML goes back there.
    if "description" in columns and contents.source and contents.source.suffix.lower() in (".kml", ".kmz"):
        elements["description"] = "description"
    fields = {name: quoteattr(name) for name in columns if name != elements.get("description")}

    head = [
        '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">',
        f'<Document><name>{escape(path.stem)}</name>\n<Schema name="layer" id="layer">',
        *(
            f'<SimpleField name={quoted} type="{_type_name(columns[name])}"/>'
            for name, quoted in fields.items()
        ),
        "</Schema>\n",
    ]
    with staged(path) as draft, draft.open("wb") as file:
        file.write("\n".join(head).encode())
        for block in chunks(len(contents), _ROWS_PER_BLOCK):
            cells = {name: xml_escaped(text[block]) for name, text in texts.items()}
            placemarks = join(
                "<Placemark>",
                *(_element(tag, cells[name]) for tag, name in elements.items()),
                '<ExtendedData><SchemaData schemaUrl="#layer">',
                *(
                    enclosed(f"<SimpleData name={fields[name]}>", cells[name], "</SimpleData>")
                    for name in fields
                ),
                "</SchemaData></ExtendedData>",
                _geometry(features.take(np.arange(block.start, block.stop))),
                "</Placemark>\n",
            )
            file.write(as_bytes(placemarks))
        file.write(b"</Document>\n</kml>\n")


def _element(tag: str, content: pa.Array) -> pa.Array:
    return join(f"<{tag}>", content, f"</{tag}>")


def _type_name(column: Column) -> str:
    """KML's integers have 32 bits. Larger ones are declared as text, so that no reader cuts them."""
    values = column.values
    if pa.types.is_integer(values.type):
        extremes = pc.min_max(values).as_py().values()
        return "int" if all(abs(each or 0) < 2**31 for each in extremes) else "string"
    if pa.types.is_boolean(values.type):
        return "bool"
    return "double" if pa.types.is_floating(values.type) else "string"


def _geometry(features: Features) -> pa.Array:
    if features.are_flat_points and features.xy is not None:
        lon, lat = map(float_text, features.xy)
        return enclosed("<Point><coordinates>", lon, ",", lat, "</coordinates></Point>")
    return _shapes(features.shapes)


def _shapes(shapes: np.ndarray) -> pa.Array:
    """Each shape's element. One that is missing or empty has none."""
    kinds = np.where(shapely.is_empty(shapes), _Type.MISSING, shapely.get_type_id(shapes))
    groups = {kind: np.flatnonzero(kinds == kind) for kind in np.unique(kinds)}
    texts = [_shapes_alike(kind, shapes[rows]) for kind, rows in groups.items()]
    return pa.concat_arrays(texts).take(np.argsort(np.concatenate(list(groups.values()))))


def _shapes_alike(kind: int, shapes: np.ndarray) -> pa.Array:
    if kind == _Type.MISSING:
        return pa.repeat(pa.scalar("", pa.large_string()), len(shapes))
    if kind == _Type.POLYGON:
        rings, owner = shapely.get_rings(shapes, return_index=True)
        sides = pa.array(["innerBoundaryIs>", "outerBoundaryIs>"], pa.large_string())
        sides = sides.take(np.diff(owner, prepend=-1))
        boundaries = join("<", sides, _shapes(rings), "</", sides)
        return _element("Polygon", run_together(boundaries, np.bincount(owner)))
    if kind in _PATH_TAGS:
        vertices, owner = shapely.get_coordinates(shapes, include_z=True, return_index=True)
        lon, lat, height = map(float_text, vertices.T)
        positions = join(lon, ",", lat, enclosed(",", height), " ")
        text = pc.ascii_rtrim(run_together(positions, np.bincount(owner)), " ")
        return _element(_PATH_TAGS[kind], _element("coordinates", text))
    parts, owner = shapely.get_parts(shapes, return_index=True)
    return _element("MultiGeometry", run_together(_shapes(parts), np.bincount(owner)))
