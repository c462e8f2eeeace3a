"""Lay a report out as one HTML file, which has no script and loads nothing."""

from base64 import b64encode
from html import escape
from math import ceil

from matplotlib.text import Text

from geocluster.maps.figures import figure_bytes
from geocluster.maps.style import INK, MUTED
from geocluster.results.report.document import (
    ACCENT,
    CELL_PT,
    RULE,
    SHADE,
    Bar,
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
_LEAST_TEXT_PX = 10
_PHONE_PX, _MARGINS_PX, _PAGE_PX = 358, 48, 864  # A phone has this much room, and a desktop that much.
_CELL_PX = 13
_WRAPPED_PT = 72  # A column of text can be wrapped to this width before its table has to scroll.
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
.table {{ margin: 1em 0; container-type: inline-size }}
.table > div {{ overflow-x: auto }}
/* The hint has a height only where the table needs more room than it has. */
.hint {{ height: clamp(0px, (var(--needs) - 100cqw) * 99, 1.6em); margin: 0; overflow: hidden;
  font-size: .85em; font-weight: 600; text-align: right; color: {ACCENT} }}
table {{ width: 100%; min-width: var(--needs); border-spacing: 0; font-size: {_CELL_PX}px;
  font-variant-numeric: tabular-nums }}
th, td {{ padding: .35em .5em; border-bottom: 1px solid {RULE}; text-align: right }}
th {{ vertical-align: bottom; line-height: 1.25; border-color: {INK} }}
td {{ white-space: nowrap }}
.text {{ text-align: left; white-space: normal; overflow-wrap: anywhere }}
.wide {{ width: 55% }}
.bars {{ position: relative; padding: 0; border-left: .5em solid transparent }}
.bars i {{ position: absolute; top: calc(50% - .5em); height: 1em; min-width: 2px }}
.bars .mark {{ top: 0; height: 100%; min-width: 1px; margin-left: -1px; background: {INK} }}
.name {{ display: flex; align-items: baseline }}
tr > :first-child {{ position: sticky; left: 0; padding-left: 0; background: white }}
.swatch {{ display: inline-block; flex: none; width: .8em; height: .8em; margin-right: .45em;
  border-radius: 2px }}
.pictures {{ display: grid; gap: 1em; margin: 1em 0;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, var(--least)), 1fr)) }}
figure {{ margin: 0 }}
img {{ display: block; width: 100%; max-width: var(--most); margin: 0 auto }}
figcaption {{ margin-top: .3em; font-size: .9em; line-height: 1.3 }}
small {{ display: block }}
@media screen and (max-width: 36rem) {{
  h1 {{ font-size: 1.5em }}
  .bars {{ width: 30% }}
}}
@media print {{
  body {{ max-width: none; padding: 0; font-size: 9.5pt }}
  h2, h2 + p {{ break-after: avoid }}
  tr, figure, code {{ break-inside: avoid }}
  .table > div {{ overflow: visible }}
  table {{ min-width: 0; font-size: {CELL_PT}pt }}
  .hint {{ display: none }}
  .pictures {{ grid-template-columns: repeat(var(--columns), 1fr) }}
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
            return _table(columns)
        case Pictures(pictures, per_row):
            figures = "\n".join(_figure(picture, block.width_pt) for picture in pictures)
            # A column is never narrower than on a desktop, where the pictures' text is large enough.
            sizes = f"--columns: {per_row}; --least: {_PAGE_PX // per_row - 16}px"
            return f'<div class="pictures" style="{sizes}">{figures}</div>'


def _table(columns: list[TableColumn]) -> str:
    head, *rows = (f"<tr>{''.join(row)}</tr>\n" for row in zip(*map(_cells, columns), strict=True))
    widths_pt = [each.width_pt if each.is_number else min(each.width_pt, _WRAPPED_PT) for each in columns]
    return (
        f'<div class="table" style="--needs: {sum(widths_pt) * _CELL_PX / CELL_PT:.0f}px">'
        '<p class="hint" aria-hidden="true">Scroll sideways for more columns →</p>'
        f'<div tabindex="0"><table><thead>{head}</thead><tbody>{"".join(rows)}</tbody></table></div></div>'
    )


def _cells(column: TableColumn) -> list[str]:
    """The heading and the cells. `bdi` keeps right-to-left text from reordering what is beside it."""
    kinds = {"text": not column.is_number, "wide": column.stretches, "bars": column.bars is not None}
    kind = f' class="{" ".join(name for name in kinds if kinds[name])}"' * any(kinds.values())
    texts = [escape(cell) if column.is_number else f"<bdi>{escape(cell)}</bdi>" for cell in column.cells]
    if column.swatches:
        pairs = zip(column.swatches, texts, strict=True)
        texts = [f'<div class="name">{_swatch(color)}{text}</div>' for color, text in pairs]
    if column.bars:
        mark = "" if column.mark is None else f'<i class="mark" style="left: {column.mark:.2%}"></i>'
        texts = [_bar(bar) + mark for bar in column.bars]
    fills = [f' style="background: {fill}"' for fill in column.fills] if column.fills else [""] * len(texts)
    cells = (f"<td{kind}{fill}>{text}</td>" for fill, text in zip(fills, texts, strict=True))
    least = (
        "" if column.is_number else f' style="min-width: {min(column.width_pt, _WRAPPED_PT) / CELL_PT:.1f}em"'
    )
    return [f'<th scope="col"{kind}{least}><bdi>{escape(column.heading)}</bdi></th>', *cells]


def _bar(bar: Bar) -> str:
    return f'<i style="left: {bar.start:.2%}; width: {bar.end - bar.start:.2%}; background: {bar.color}"></i>'


def _swatch(color: str) -> str:
    return f'<span class="swatch" style="background: {color}"></span>'


def _figure(picture: Picture, room_pt: float) -> str:
    """A picture whose text would be too small on a phone is drawn a second time, narrower."""
    title, caption, narrow = escape(picture.title), "", ""
    source, width_pt, least_px = _image(picture, room_pt)
    if least_px > _PHONE_PX:
        narrow_source, *_ = _image(picture, width_pt * _PHONE_PX / least_px)
        narrow = (
            f'<source media="screen and (max-width: {least_px + _MARGINS_PX}px)" srcset="{narrow_source}">'
        )
    if picture.color:
        caption = f"<b><bdi>{title}</bdi></b><small>{escape(picture.caption)}</small>"
        caption = f"<figcaption>{_swatch(picture.color)}{caption}</figcaption>"
    image = f'<img alt="{title}" style="--most: {max(1.8 * width_pt, _PHONE_PX):.0f}px" src="{source}">'
    return f"<figure><picture>{narrow}{image}</picture>{caption}</figure>"


def _image(picture: Picture, room_pt: float) -> tuple[str, float, int]:
    """The picture as an address, its width, and the fewest pixels at which its smallest text is legible."""
    figure, box_in = picture.drawn(room_pt)
    image = b64encode(figure_bytes(figure, "png", dpi=_DPI, bbox_inches=box_in)).decode()
    sizes_pt = [float(text.get_fontsize()) for text in figure.findobj(Text) if text.get_text()]
    width_pt = 72 * box_in.width
    return (
        f"data:image/png;base64,{image}",
        width_pt,
        ceil(width_pt * _LEAST_TEXT_PX / min(sizes_pt, default=99)),
    )
