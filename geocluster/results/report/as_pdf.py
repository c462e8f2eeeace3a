"""Set a report on A4 pages with Typst, which shapes and orders any mix of scripts.

`pages.typ` has the layout. Users' text reaches it only as JSON, so it is never read as Typst's markup.
"""

import json
import shutil
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typst
from matplotlib import get_data_path, rc_context
from matplotlib.backends.backend_pdf import PdfPages

from geocluster.maps.figures import PDF_FONTS
from geocluster.maps.style import INK, MUTED
from geocluster.results.report.document import (
    ACCENT,
    CELL_GAP_PT,
    CELL_PT,
    PICTURE_GAP_PT,
    RULE,
    SHADE,
    SWATCH_PT,
    WIDTH_PT,
    Document,
    Picture,
    Pictures,
    TableColumn,
)

_STYLE = {
    "colors": {"accent": ACCENT, "rule": RULE, "shade": SHADE, "ink": INK, "muted": MUTED},
    "lengths": {
        "width": WIDTH_PT,
        "cell": CELL_PT,
        "gap": CELL_GAP_PT,
        "swatch": SWATCH_PT,
        "gutter": PICTURE_GAP_PT,
    },
}
_DPI = 220  # This applies to the layers that are too dense to keep as vectors.


def pdf_bytes(document: Document) -> bytes:
    """The file's contents."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        # The maps are the pages of one file, so that they share their embedded fonts.
        with rc_context(PDF_FONTS), PdfPages(folder / "pictures.pdf") as pictures:
            parts = json.dumps(document, default=lambda part: _as_json(part, pictures))
        # The text is in the font of the maps, and columns are measured in it, so it must be at hand.
        for font in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
            shutil.copyfile(Path(get_data_path(), "fonts", "ttf", font), folder / font)
        layout = Path(shutil.copyfile(Path(__file__).with_name("pages.typ"), folder / "pages.typ"))
        inputs = {"report": parts, "style": json.dumps(_STYLE)}
        return typst.compile(layout, font_paths=[folder], sys_inputs=inputs, pdf_tags=False)


def _as_json(part: Any, pictures: PdfPages) -> dict[str, Any]:
    """A part of the document as its kind and its fields. Pictures are saved, and give their pages."""
    values = {
        "kind": type(part).__name__,
        **{field.name: getattr(part, field.name) for field in fields(part)},
    }
    if isinstance(part, TableColumn):
        values.update(width_pt=part.width_pt, stretches=part.stretches)
    if isinstance(part, Pictures):
        values["pictures"] = [_saved(each, part.width_pt, pictures) for each in part.pictures]
    return values


def _saved(picture: Picture, room_pt: float, pages: PdfPages) -> dict[str, Any]:
    figure, box_in = picture.drawn(room_pt)
    pages.savefig(figure, dpi=_DPI, bbox_inches=box_in, facecolor="none")
    facts = {"title": picture.title, "color": picture.color, "caption": picture.caption}
    return facts | {"page": pages.get_pagecount(), "width_pt": min(72 * box_in.width, room_pt)}
