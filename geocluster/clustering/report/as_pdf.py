"""Lay a report out on A4 pages, with matplotlib's PDF writer.

Each block is cut into strips as wide as the text, and the strips are stacked onto pages. A strip's marks are
placed in points, rightward and downward from its top left corner.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import accumulate, groupby
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from geocluster.clustering.report.document import (
    ACCENT,
    CELL_GAP_PT,
    CELL_PT,
    RULE,
    SHADE,
    SWATCH_PT,
    WIDTH_PT,
    Block,
    Code,
    Column,
    Document,
    Heading,
    KeyFigures,
    Paragraph,
    Picture,
    Pictures,
    Table,
    wrap,
)
from geocluster.maps.labels import text_size_pt
from geocluster.maps.rendering.pdf import Pdf, open_pdf
from geocluster.maps.style import INK, MUTED, as_typed

_PAGE_PT = (595.276, 841.89)
_MARGIN_PT = (_PAGE_PT[0] - WIDTH_PT) / 2
_HEIGHT_PT = _PAGE_PT[1] - 2 * _MARGIN_PT - 8
_LEADING = 1.4
_MOST_UNBROKEN_ROWS = 6
_DPI = 220  # This applies to the layers that are too dense to keep as vectors.


class _Words(NamedTuple):
    """One line of text. `y` is its baseline."""

    x: float
    y: float
    text: str
    size_pt: float
    color: str
    weight: str

    def draw(self, renderer: Any) -> None:
        # This is several times quicker than a Text artist, and a long table has thousands of cells.
        (context := renderer.new_gc()).set_foreground(self.color)
        x = 0.0
        # Fonts for East Asian scripts lack many others, so each run of such letters gets its own.
        for _, letters in groupby(self.text, lambda letter: east_asian_width(letter) in "WFH"):
            run = Text(text="".join(letters), size=self.size_pt, weight=self.weight)
            font = (run if run.get_text().isascii() else as_typed(run)).get_fontproperties()
            renderer.draw_text(context, x, 0, run.get_text(), font, 0)
            x += text_size_pt(run.get_text(), self.size_pt, self.weight)[0]


class _Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    color: str

    def draw(self, renderer: Any) -> None:
        (context := renderer.new_gc()).set_linewidth(0)
        place = Affine2D().scale(self.width, -self.height)
        renderer.draw_path(context, Path.unit_rectangle(), place, to_rgba(self.color))


class _Inset(NamedTuple):
    x: float
    y: float
    picture: Picture

    def draw(self, renderer: Any) -> None:
        """Draw the picture's own figure at its place on the page, so that its text and lines stay vectors."""
        figure, box = self.picture.figure, self.picture.box_in
        figure.set_frameon(False)
        renderer.file.draw_figure(figure, _DPI, -72 * box.x0, -72 * box.y1)


_Mark = _Words | _Box | _Inset


@dataclass
class _Strip:
    """One that `leads` stays on the page of the next. A table's row repeats its `header` on a new page."""

    height: float
    marks: list[_Mark]
    leads: bool = False
    header: "_Strip | None" = None


def _draw_strips(pdf: Pdf, strips: list[_Strip]) -> None:
    top = _PAGE_PT[1] - _MARGIN_PT
    for strip in strips:
        for mark in strip.marks:
            with pdf.drawing(_MARGIN_PT + mark.x, top - mark.y) as renderer:
                mark.draw(renderer)
        top -= strip.height


def pdf_bytes(document: Document) -> bytes:
    """The file's contents."""
    strips = [*_prose(document.title, 19, ACCENT, "bold"), *_prose(document.subtitle, 11, MUTED)]
    for before, block in zip([None, *document.blocks], document.blocks, strict=False):
        own = [*_strips(block), *[_Strip(6, [])] * (not isinstance(block, Heading))]
        is_introduction = isinstance(before, Heading) and isinstance(block, Paragraph)
        if isinstance(before, Table | Code) and isinstance(
            block, Paragraph
        ):  # A note stays with its subject.
            strips[-2:] = [replace(strip, leads=True) for strip in strips[-2:]]
        strips += [replace(strip, leads=True) for strip in own] if is_introduction else own
    pages = _paginate(strips)
    with open_pdf(file := BytesIO(), Title=document.title) as pdf:
        for number, page in enumerate(pages, start=1):
            footer = [
                _lines(document.title, 0, _HEIGHT_PT + 16, 0.85 * WIDTH_PT, 7, MUTED)[0],
                *_lines(f"{number} / {len(pages)}", 0, _HEIGHT_PT + 16, WIDTH_PT, 7, MUTED, to_right=True),
            ]
            pdf.newPage(_PAGE_PT[0] / 72, _PAGE_PT[1] / 72)
            _draw_strips(pdf, page)
            _draw_strips(pdf, [_Strip(0, [*footer])])
    return file.getvalue()


def _paginate(strips: list[_Strip]) -> list[list[_Strip]]:
    pages: list[list[_Strip]] = [[]]
    group: list[_Strip] = []
    for strip in strips:
        group.append(strip)
        if strip.leads and strip is not strips[-1]:
            continue
        if sum(each.height for each in pages[-1] + group) > _HEIGHT_PT:
            if not any(each.marks for each in group):
                group = []
                continue
            pages.append([group[0].header] if group[0].header else [])
        pages[-1] += group
        group = []
    return pages


def _strips(block: Block) -> Iterator[_Strip]:
    match block:
        case Heading(text):
            words = _lines(text, 0, 12, WIDTH_PT, 12.5, ACCENT, "bold")
            yield _Strip(39, [*words, _Box(0, 32, WIDTH_PT, 0.6, RULE)], leads=True)
        case Paragraph(text, is_note):
            yield from _prose(text, *((7.5, MUTED) if is_note else (9.0, INK)))
        case Code(text):
            for row, line in enumerate(wrap(text, 8, WIDTH_PT - 16)):
                shade = _Box(0, 0, WIDTH_PT, 15.3, SHADE)
                yield _Strip(15, [shade, *_lines(line, 8, 2, WIDTH_PT, 8)], row < _MOST_UNBROKEN_ROWS)
        case KeyFigures(values):
            step, marks = (WIDTH_PT + 6) / len(values), []
            for at, (name, value) in enumerate(values.items()):
                names = _lines(name, at * step + 8, 31, step - 20, 7.5, MUTED)
                marks += [*_lines(value, at * step + 8, 9, WIDTH_PT, 14, ACCENT, "bold"), *names]
            bottom = max(mark.y for mark in marks) + 8
            boxes = [_Box(at * step, 4, step - 6, bottom - 4, SHADE) for at in range(len(values))]
            yield _Strip(bottom + 4, [*boxes, *marks])
        case Table(columns):
            yield from _table(columns)
        case Pictures(pictures, per_row):
            for start in range(0, len(pictures), per_row):
                yield _pictures(pictures[start : start + per_row], per_row)


def _lines(
    text: str,
    x: float,
    y: float,
    width_pt: float,
    size_pt: float,
    color: str = INK,
    weight: str = "normal",
    *,
    to_right: bool = False,
) -> list[_Words]:
    """Text wrapped in a box whose top left corner is (x, y)."""
    return [
        _Words(
            x + (width_pt - text_size_pt(line, size_pt, weight)[0] if to_right else 0),
            y + size_pt * (1 + _LEADING * row),
            line,
            size_pt,
            color,
            weight,
        )
        for row, line in enumerate(wrap(text, size_pt, width_pt, weight))
    ]


def _prose(text: str, size_pt: float, color: str, weight: str = "normal") -> list[_Strip]:
    lines = _lines(text, 0, 0, WIDTH_PT, size_pt, color, weight)
    return [_Strip(size_pt * _LEADING * len(lines), [*lines])] if text else []


def _table(columns: list[Column]) -> Iterator[_Strip]:
    spare = (WIDTH_PT + CELL_GAP_PT - sum(column.width_pt for column in columns)) / len(columns)
    widths = [column.width_pt + spare for column in columns]
    n_rows, header = len(columns[0].cells), None
    n_kept = n_rows if n_rows <= _MOST_UNBROKEN_ROWS else 3  # This many rows stay with the headings.
    for row in range(-1, n_rows):
        cells: list[list[_Words]] = []
        swatches: list[_Box] = []
        for column, x, width in zip(columns, accumulate(widths, initial=0.0), widths, strict=False):
            indent = SWATCH_PT if column.swatches and header else 0
            if column.swatches and header:
                swatches.append(_Box(x, 4, 7, 7, column.swatches[row]))
            text, weight = (column.cells[row], "normal") if header else (column.heading, "bold")
            room = width - indent - CELL_GAP_PT
            cells.append(_lines(text, x + indent, 2.4, room, CELL_PT, INK, weight, to_right=column.is_number))
        bottom = max(cell[-1].y for cell in cells)
        # Headings stand on their rule, and other cells hang from the one above.
        words = [
            line if header else line._replace(y=line.y + bottom - cell[-1].y)
            for cell in cells
            for line in cell
        ]
        rule = _Box(0, bottom + 4, WIDTH_PT, *((0.4, RULE) if header else (0.7, INK)))
        strip = _Strip(bottom + 4.6, [*swatches, *words, rule], row < n_kept - 1 or row == n_rows - 2, header)
        header = header or strip
        yield strip


def _pictures(pictures: list[Picture], per_row: int) -> _Strip:
    step, height = WIDTH_PT / per_row, 72 * max(picture.box_in.height for picture in pictures)
    marks: list[_Mark] = []
    for at, picture in enumerate(pictures):
        spare = step - 72 * picture.box_in.width
        x = at * step + spare * (at / (per_row - 1) if picture.color else 0.5)
        marks.append(_Inset(x, 2, picture))
        if picture.color:
            title = _lines(picture.title, x + SWATCH_PT, height + 5, step - spare - SWATCH_PT, 8, INK, "bold")
            caption = _lines(picture.caption, x, title[-1].y + 3, step - spare, 7.5, MUTED)
            marks += [_Box(x, height + 6.5, 7, 7, picture.color), *title, *caption]
    return _Strip(max(height, *(mark.y + 6 for mark in marks)) + 4, marks)
