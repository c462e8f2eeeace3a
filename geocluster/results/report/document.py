"""What a report is made of, whatever its format. Lengths are in typographic points."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from geocluster.errors import InputError, option
from geocluster.maps.text import printable, text_size_pt

WIDTH_PT = 504.0  # An A4 page has this much between margins of 16 mm.
CELL_PT, CELL_GAP_PT, SWATCH_PT, PICTURE_GAP_PT = 8.0, 10.0, 11.0, 12.0
ACCENT, BAR, RULE, SHADE = "#1b4f72", "#7fa9c7", "#d5d9dd", "#f3f5f7"

_WIDEST_CELL_PT, _LEAST_BAR_PT = 130.0, 40.0


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    """A note is set smaller than other text."""

    text: str
    is_note: bool = False


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class KeyFigures:
    """A few numbers to see at a glance, by what they measure."""

    values: dict[str, str]


@dataclass(frozen=True)
class Bar:
    """It runs between two shares of its cell's width."""

    start: float
    end: float
    color: str


@dataclass(frozen=True)
class TableColumn:
    """Cells of text, perhaps with a colour beside or behind them; or `bars`, crossed by a line at `mark`."""

    heading: str
    cells: list[str]
    is_number: bool = True
    swatches: list[str] | None = None
    fills: list[str] | None = None
    bars: list[Bar] | None = None
    mark: float | None = None
    is_prose: bool = False

    @property
    def stretches(self) -> bool:
        """Whether the column takes all the room that the others leave."""
        return self.is_prose or self.bars is not None

    @cached_property
    def width_pt(self) -> float:
        """The room that the column needs. Headings and long text wrap."""
        if self.bars is not None:
            return _LEAST_BAR_PT + CELL_GAP_PT
        words = (text_size_pt(word, CELL_PT, "bold")[0] for word in self.heading.split())
        cells = (text_size_pt(cell, CELL_PT)[0] for cell in set(self.cells))
        least_pt = text_size_pt(self.heading, CELL_PT, "bold")[0] / 3
        text_pt = min(max([least_pt, *words, *cells]), _WIDEST_CELL_PT)
        return text_pt + CELL_GAP_PT + SWATCH_PT * bool(self.swatches)


@dataclass(frozen=True)
class PrintedTable:
    columns: list[TableColumn]

    def split(self) -> list["PrintedTable"]:
        """Tables that each fit across a page, and each begin with the first column."""
        first, *others = self.columns
        groups = [self.columns]
        for most in range(len(others), 0, -1):
            step = ceil(len(others) / ceil(len(others) / most))  # The tables are about equally wide.
            groups = [[first, *others[start : start + step]] for start in range(0, len(others), step)]
            if all(sum(column.width_pt for column in group) <= WIDTH_PT + CELL_GAP_PT for group in groups):
                break
        return [PrintedTable(group) for group in groups]


@dataclass(frozen=True)
class Picture:
    """A map, which `draw` makes for a width in inches.

    `title` is shown with a swatch of `color`, and otherwise only read aloud.
    """

    draw: Callable[[float], Figure]
    title: str
    color: str | None = None
    caption: str = ""

    def drawn(self, width_pt: float) -> tuple[Figure, Bbox]:
        """The figure with its layout settled, and the part of it that is drawn on, in inches."""
        figure = self.draw(width_pt / 72)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine("none")
        return figure, figure.get_tightbbox().padded(0.02)


@dataclass(frozen=True)
class Pictures:
    pictures: list[Picture]
    per_row: int = 1

    @property
    def width_pt(self) -> float:
        """The room for each picture on a page."""
        return (WIDTH_PT - PICTURE_GAP_PT * (self.per_row - 1)) / self.per_row


Block = Heading | Paragraph | Code | KeyFigures | PrintedTable | Pictures


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: list[Block]


def paragraphs(notes: object) -> list[Block]:
    """The option `notes`: text in which an empty line starts a paragraph, or a list of paragraphs."""
    texts: list[Any] = [*notes] if isinstance(notes, list | tuple) else [notes]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{option('notes')} must be text; got {notes!r:.60}.")
    parts = re.split(r"\n\s*\n", printable("\n\n".join(texts)))
    return [Paragraph(part.strip().replace("\n", " ")) for part in parts if part.strip()]


def plain(value: object, most_letters: int = 200) -> str:
    """Users' text on one line, and cut short if need be.

    >>> plain("North\\nEast"), plain("Llanfairpwllgwyngyll", 9)
    ('North East', 'Llanfair…')
    """
    text = printable(value).replace("\n", " ")
    return text if len(text) <= most_letters else text[: most_letters - 1].rstrip() + "…"
