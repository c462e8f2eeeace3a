"""Write KML: a placemark for each row, with its attributes as typed extended data."""

import re
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geocluster.coordinates.tables.columns import matching_columns
from geocluster.layers.column import Column
from geocluster.layers.contents import Contents
from geocluster.layers.writers.geometry import lonlat_shapes
from geocluster.layers.writers.refusals import (
    is_source,
    refuse_characters,
    refuse_replacing,
    require_geometry,
    require_lonlat,
)
from geocluster.staging import staged

_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_ROWS_PER_BLOCK = 50_000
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
    shapes = lonlat_shapes(require_geometry(contents, "KML"))
    columns = {name: column.scalars() for name, column in contents.beside_geometry().items()}
    texts = {name: column.text() for name, column in columns.items()}
    elements = dict(zip(["name"], matching_columns(list(columns), "name"), strict=False))
    # Viewers render a description as HTML, so only one that came from KML goes back there.
    if "description" in columns and contents.source and contents.source.suffix.lower() in (".kml", ".kmz"):
        elements["description"] = "description"
    fields = {name: quoteattr(name) for name in columns if name != elements.get("description")}

    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">\n')
        file.write(f'<Document><name>{escape(path.stem)}</name>\n<Schema name="layer" id="layer">\n')
        for name, quoted in fields.items():
            file.write(f'<SimpleField name={quoted} type="{_type_name(columns[name])}"/>\n')
        file.write("</Schema>\n")
        for start in range(0, len(shapes), _ROWS_PER_BLOCK):
            block = slice(start, start + _ROWS_PER_BLOCK)
            cells = {name: _escaped(text[block]) for name, text in texts.items()}
            for row, shape in enumerate(shapes[block]):
                own = "".join(f"<{tag}>{cells[name][row] or ''}</{tag}>" for tag, name in elements.items())
                data = "".join(
                    f"<SimpleData name={quoted}>{cell}</SimpleData>"
                    for name, quoted in fields.items()
                    if (cell := cells[name][row]) is not None
                )
                file.write(
                    f'<Placemark>{own}<ExtendedData><SchemaData schemaUrl="#layer">{data}</SchemaData>'
                    f"</ExtendedData>{_geometry(shape)}</Placemark>\n"
                )
        file.write("</Document>\n</kml>\n")


def _escaped(text: pa.Array) -> list[str | None]:
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\r", "&#13;")):
        text = pc.replace_substring(text, character, entity)
    return text.to_pylist()


def _type_name(column: Column) -> str:
    """KML's integers have 32 bits. Larger ones are declared as text, so that no reader cuts them."""
    values = column.values
    if pa.types.is_integer(values.type):
        extremes = pc.min_max(values).as_py().values()
        return "int" if all(abs(each or 0) < 2**31 for each in extremes) else "string"
    if pa.types.is_boolean(values.type):
        return "bool"
    return "double" if pa.types.is_floating(values.type) else "string"


def _geometry(shape: shapely.Geometry | None) -> str:
    if shape is None or shape.is_empty:
        return ""
    if isinstance(shape, shapely.Polygon):
        holes = "".join(f"<innerBoundaryIs>{_geometry(ring)}</innerBoundaryIs>" for ring in shape.interiors)
        return f"<Polygon><outerBoundaryIs>{_geometry(shape.exterior)}</outerBoundaryIs>{holes}</Polygon>"
    if hasattr(shape, "geoms"):
        return f"<MultiGeometry>{''.join(map(_geometry, shape.geoms))}</MultiGeometry>"
    vertices = shapely.get_coordinates(shape, include_z=shape.has_z).tolist()
    text = " ".join(",".join(map(repr, vertex)) for vertex in vertices)
    return f"<{shape.geom_type}><coordinates>{text}</coordinates></{shape.geom_type}>"
