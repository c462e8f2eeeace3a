"""Lay a report out as one HTML file, which has no script and loads nothing."""

from base64 import b64encode
from html import escape

from geocluster.maps.figures import figure_bytes
from geocluster.maps.style import INK, MUTED
from geocluster.results.report.document import (
    ACCENT,
    RULE,
    SHADE,
    WIDTH_PT,
    Block,
    Code,
    Document,
    Heading,
    KeyFigures,
    Paragraph,
    Picture,
    Pictures,
    PrintedTable,
    TableColumn,
)

_DPI = 192
_STYLE = f"""
@page {{ size: A4; margin: 16mm }}
* {{ box-sizing: border-box; print-color-adjust: exact }}
body {{ max-width: 56rem; margin: 0 auto; padding: 2rem 1rem; color: {INK}; background: white;
  font: 1rem/1.5 system-ui, sans-serif }}
h1, h2, p, dt, code, figcaption {{ overflow-wrap: anywhere }}
h1 {{ margin: 0; font-size: 1.9em; line-height: 1.2; color: {ACCENT} }}
h2 {{ margin: 1.8em 0 .5em; padding-bottom: .2em; border-bottom: 1px solid {RULE}; font-size: 1.25em;
  color: {ACCENT} }}
header p {{ margin: .3em 0 0; font-size: 1.1em; color: {MUTED} }}
.note, dt, small {{ font-size: .85em; color: {MUTED} }}
dl {{ display: flex; flex-wrap: wrap; gap: .5em; margin: 1.3em 0 }}
dl div {{ flex: 1 1 8em; display: flex; flex-direction: column-reverse; justify-content: flex-end;
  padding: .6em .8em; background: {SHADE} }}
dd {{ margin: 0; font-size: 1.4em; font-weight: 600; color: {ACCENT} }}
code {{ display: block; padding: .7em; background: {SHADE}; font-size: .85em }}
.table {{ margin: 1em 0; overflow-x: auto }}
table {{ width: 100%; border-spacing: 0; font-size: .875em; font-variant-numeric: tabular-nums }}
th, td {{ padding: .3em .6em; border-bottom: 1px solid {RULE}; text-align: right }}
th {{ vertical-align: bottom; line-height: 1.25; border-color: {INK} }}
td {{ white-space: nowrap }}
.text {{ text-align: left; white-space: normal }}
td bdi, th bdi {{ display: inline-block; max-width: min(14em, 36vw); overflow-wrap: break-word;
  vertical-align: top }}
td bdi {{ width: max-content }}
tr > :first-child {{ position: sticky; left: 0; padding-left: 0; background: white }}
td:first-child {{ white-space: nowrap }}
td:first-child bdi {{ white-space: normal }}
.swatch {{ display: inline-block; width: .8em; height: .8em; margin-right: .45em; border-radius: 2px }}
.pictures {{ display: grid; grid-template-columns: repeat(var(--columns), minmax(0, 1fr)); gap: 1em;
  margin: 1em 0 }}
figure {{ margin: 0 }}
img {{ display: block; width: var(--width); margin: 0 auto }}
figcaption {{ margin-top: .3em; font-size: .9em; line-height: 1.3 }}
small {{ display: block }}
@media screen and (max-width: 36rem) {{
  h1 {{ font-size: 1.5em }}
  img {{ width: 100% }}
  table {{ font-size: .8em }}
  .pictures {{ grid-template-columns: repeat(max(1, var(--columns) - 1), minmax(0, 1fr)) }}
}}
@media print {{
  body {{ max-width: none; padding: 0; font-size: 9.5pt }}
  h2, h2 + p {{ break-after: avoid }}
  tr, figure, code {{ break-inside: avoid }}
  .table {{ overflow: visible }}
}}
"""


def html_bytes(document: Document) -> bytes:
    """The file's contents."""
    title, subtitle = escape(document.title), escape(document.subtitle)
    lines = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,">',  # Without an icon, a browser asks the server for one.
        f"<title>{title}</title><style>{_STYLE}</style></head><body>",
        f'<header><h1 dir="auto">{title}</h1>{f"<p dir=auto>{subtitle}</p>" * bool(subtitle)}</header><main>',
        *map(_block, document.blocks),
        "</main></body></html>\n",
    ]
    return "\n".join(lines).encode()


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"<h2>{escape(text)}</h2>"
        case Paragraph(text, is_note):
            return f"<p{' class=note' * is_note}>{escape(text)}</p>"
        case Code(text):
            return f"<code>{escape(text)}</code>"
        case KeyFigures(values):
            items = (f"<div><dt>{escape(name)}</dt><dd>{escape(values[name])}</dd></div>" for name in values)
            return f"<dl>{''.join(items)}</dl>"
        case PrintedTable(columns):
            head, *rows = (f"<tr>{''.join(row)}</tr>\n" for row in zip(*map(_cells, columns), strict=True))
            return (
                f'<div class="table"><table><thead>{head}</thead><tbody>{"".join(rows)}</tbody></table></div>'
            )
        case Pictures(pictures, per_row):
            figures = "\n".join(_figure(picture, WIDTH_PT / per_row) for picture in pictures)
            return f'<div class="pictures" style="--columns: {per_row}">{figures}</div>'


def _cells(column: TableColumn) -> list[str]:
    """The heading and the cells. `bdi` keeps right-to-left text from reordering what is beside it."""
    kind = "" if column.is_number else ' class="text"'
    texts = [escape(cell) if column.is_number else f"<bdi>{escape(cell)}</bdi>" for cell in column.cells]
    swatches = map(_swatch, column.swatches) if column.swatches else [""] * len(texts)
    cells = (f"<td{kind}>{swatch}{text}</td>" for swatch, text in zip(swatches, texts, strict=True))
    return [f'<th scope="col"{kind}><bdi>{escape(column.heading)}</bdi></th>', *cells]


def _swatch(color: str) -> str:
    return f'<span class="swatch" style="background: {color}"></span>'


def _figure(picture: Picture, room_pt: float) -> str:
    title, caption = escape(picture.title), ""
    image = figure_bytes(picture.figure, "png", dpi=_DPI, bbox_inches=picture.box_in)
    width = 1 if picture.color else min(1, 72 * picture.box_in.width / room_pt)
    if picture.color:
        caption = f"<b><bdi>{title}</bdi></b><small>{escape(picture.caption)}</small>"
        caption = f"<figcaption>{_swatch(picture.color)}{caption}</figcaption>"
    source = f"data:image/png;base64,{b64encode(image).decode()}"
    return f'<figure><img alt="{title}" style="--width: {width:.0%}" src="{source}">{caption}</figure>'
