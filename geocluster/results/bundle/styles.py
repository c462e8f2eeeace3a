"""QGIS styles that colour a layer by cluster. Users' text goes into them only as text."""

import re
import sqlite3
from collections.abc import Collection, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from geocluster.layers.writers.gdal_layers.geopackage import STYLES, Written

_STYLE_NAME = "geocluster"
_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_INK, _WHITE = "28,31,35,255", "255,255,255,255"
# A point, a line and a polygon have the dimensions 0, 1 and 2. These are QGIS's words for each.
_SYMBOLS = ("marker", "line", "fill")
_COLUMNS = (
    "id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256), "
    "f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT, "
    "useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), "
    "update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))"
)


class LegendEntry(NamedTuple):
    """One entry of the legend. With no `number`, it takes the rows that no other entry does."""

    number: int | None
    label: str
    color: str


def layer_style(
    role: str,
    column: str,
    categories: Sequence[LegendEntry],
    dimensions: Collection[int],
    *,
    marker_mm: float = 2.0,
    labelled_by: str | None = None,
) -> str:
    """The QML for one of a bundle's layers, whose name is its `role` and whose shapes have `dimensions`."""
    root = Element("qgis", version="3.28", styleCategories="Symbology|Labeling")
    # A quoted name is only ever a column. QGIS would take any other text for an expression.
    field = '"{}"'.format(_NOT_IN_XML.sub(" ", column).replace('"', '""'))
    kinds, is_mixed = sorted(dimensions) or [0], len(dimensions) > 1
    # A category has one kind of symbol, so a mixed layer gets rules instead, with a symbol for each kind.
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer" if is_mixed else "categorizedSymbol")
    renderer.set("attr", column if re.fullmatch(r"[A-Za-z_]\w*", column, re.ASCII) else field)
    entries = SubElement(renderer, "rules" if is_mixed else "categories")
    SubElement(renderer, "symbols")
    if 2 in kinds and role == "clusters":  # Polygons with no cluster are drawn first, so that they hide none.
        renderer.set("enableorderby", "1")
        SubElement(SubElement(renderer, "orderby"), "orderByClause", asc="1", nullsFirst="1").text = field
    symbols: list[str] = []
    for number, label, color in categories:
        names = [str(len(symbols) + at) for at in range(len(kinds))]
        for name, kind in zip(names, kinds, strict=True):
            symbols.append(_symbol(name, kind, *_look(role, color, kind, marker_mm)))
        # A legend evaluates what stands between [% and %], so an invisible joiner parts the two signs.
        entry = {"label": _NOT_IN_XML.sub(" ", label).replace("[%", "[\u2060%"), "symbol": names[0]}
        if is_mixed:
            rule = SubElement(
                entries, "rule", entry, filter="ELSE" if number is None else f"{field} = {number}"
            )
            rule.extend(Element("rule", entry | {"symbol": name}) for name in names[1:])
        elif number is None:
            SubElement(entries, "category", entry, value="", type="string", render="true")
        else:
            SubElement(entries, "category", entry, value=str(number), type="qlonglong", render="true")
    if labelled_by is not None:
        root.set("labelsEnabled", "1")
        settings = SubElement(SubElement(root, "labeling", type="simple"), "settings")
        font = {"fontSize": "10", "fontWeight": "75", "textColor": _INK, "allowHtml": "0"}
        text_style = SubElement(settings, "text-style", font, fieldName=labelled_by, isExpression="0")
        SubElement(text_style, "text-buffer", bufferDraw="1", bufferSize="1", bufferColor=_WHITE)
        SubElement(settings, "placement", placement="6", dist="2.5", distUnits="MM")
    return tostring(root, encoding="unicode").replace("<symbols />", f"<symbols>{''.join(symbols)}</symbols>")


def write_styles(database: sqlite3.Connection, styles: dict[Written, str]) -> None:
    """Make each style its layer's default. The user's own styles are kept."""
    database.execute(f"CREATE TABLE IF NOT EXISTS {STYLES} ({_COLUMNS})")
    database.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id) "
        "VALUES (:name, 'attributes', :name, 0)",
        {"name": STYLES},
    )
    for layer, qml in styles.items():
        database.execute(
            f"DELETE FROM {STYLES} WHERE f_table_name = ? AND styleName = ?", [layer.name, _STYLE_NAME]
        )
        database.execute(f"UPDATE {STYLES} SET useAsDefault = 0 WHERE f_table_name = ?", [layer.name])
        database.execute(
            f"INSERT INTO {STYLES} (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, "
            "styleName, styleQML, useAsDefault) VALUES ('', '', ?, ?, ?, ?, 1)",
            [*layer, _STYLE_NAME, qml],
        )


def _symbol(name: str, dimension: int, layer_class: str, settings: dict[str, str]) -> str:
    """A symbol holds none of the user's text, so it is spelled out, which is far quicker than a tree."""
    options = (f'<Option name="{key}" value="{value}" type="QString" />' for key, value in settings.items())
    return (
        f'<symbol name="{name}" type="{_SYMBOLS[dimension]}" alpha="1">'
        f'<layer class="{layer_class}" enabled="1"><Option type="Map">{"".join(options)}</Option></layer>'
        "</symbol>"
    )


def _look(role: str, color: str, dimension: int, marker_mm: float) -> tuple[str, dict[str, str]]:
    """The class of a symbol's layer, and its settings. Sizes are in millimetres."""
    rgb = ",".join(map(str, bytes.fromhex(color[1:7])))
    opaque = f"{rgb},255"
    if role == "centers":
        ring = {"outline_color": _INK, "outline_width": "0.4"}
        return "SimpleMarker", {"name": "diamond", "size": f"{marker_mm:.2f}", "color": opaque, **ring}
    if dimension == 0:
        ring = {"outline_color": _WHITE, "outline_style": "solid" if marker_mm > 1.2 else "no"}
        return "SimpleMarker", {"name": "circle", "size": f"{marker_mm:.2f}", "color": opaque, **ring}
    if dimension == 1:
        return "SimpleLine", {"line_color": opaque, "line_width": "0.5"}
    fills = {
        "clusters": {"color": opaque, "outline_color": _WHITE, "outline_width": "0.1"},
        "territories": {"color": f"{rgb},60", "outline_color": opaque, "outline_width": "0.3"},
        "hulls": {"color": opaque, "style": "no", "outline_color": opaque, "outline_width": "0.4"},
    }
    return "SimpleFill", fills[role]
