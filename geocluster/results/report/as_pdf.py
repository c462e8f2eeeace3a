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
    RULE,
    SHADE,
    SWATCH_PT,
    WIDTH_PT,
    Document,
    Picture,
    TableColumn,
)

_STYLE = {
    "colors": {"accent": ACCENT, "rule": RULE, "shade": SHADE, "ink": INK, "muted": MUTED},
    "lengths": {"width": WIDTH_PT, "cell": CELL_PT, "gap": CELL_GAP_PT, "swatch": SWATCH_PT},
}
_DPI = 220  # This applies to the layers that are too dense to keep as vectors.


def pdf_bytes(document: Document) -> bytes:
    """The file's contents."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        # The maps and charts are the pages of one file, so that they share their embedded fonts.
        with rc_context(PDF_FONTS), PdfPages(folder / "pictures.pdf") as pictures:
            parts = json.dumps(document, default=lambda part: _as_json(part, pictures))
        # The text is in the font of the charts, and columns are measured in it, so it must be at hand.
        for font in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
            shutil.copyfile(Path(get_data_path(), "fonts", "ttf", font), folder / font)
        layout = Path(shutil.copyfile(Path(__file__).with_name("pages.typ"), folder / "pages.typ"))
        inputs = {"report": parts, "style": json.dumps(_STYLE)}
        return typst.compile(layout, font_paths=[folder], sys_inputs=inputs, pdf_tags=False)


def _as_json(part: Any, pictures: PdfPages) -> dict[str, Any]:
    """A part of the document as its kind and its fields. A picture is saved, and gives its page's number."""
    values = {
        "kind": type(part).__name__,
        **{field.name: getattr(part, field.name) for field in fields(part)},
    }
    if isinstance(part, TableColumn):
        values["width_pt"] = part.width_pt
    if isinstance(part, Picture):
        pictures.savefig(values.pop("figure"), dpi=_DPI, bbox_inches=part.box_in, facecolor="none")
        values.update(page=pictures.get_pagecount(), width_pt=72 * part.box_in.width)
    return values
