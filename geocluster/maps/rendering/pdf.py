"""Write figures and text to PDF pages."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_pdf import Op, PdfFile, RendererPdf
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform

from geocluster.arrays import Bools, Floats
from geocluster.maps.rendering.latin import MeasuresLatin, latin_font
from geocluster.maps.rendering.png import deflated_rows

_DECIMALS = 2  # A hundredth of a point is 3.5 µm. Matplotlib's six decimals would nearly double the file.
_MOST_EXACT_VERTICES = 30


class _Renderer(MeasuresLatin, RendererPdf):
    def draw_text(self, gc: Any, x: float, y: float, s: str, prop: Any, *rest: Any, **named: Any) -> None:
        if latin := latin_font(s, prop):
            (prop := prop.copy()).set_file(latin.file)
        super().draw_text(gc, x, y, s, prop, *rest, **named)

    def draw_path(self, gc: Any, path: Path, transform: Any, rgbFace: Any = None) -> None:
        if len(path) > _MOST_EXACT_VERTICES:
            path = Path(transform.transform(path.vertices).round(_DECIMALS), path.codes)
            transform = IdentityTransform()
        super().draw_path(gc, path, transform, rgbFace)

    def draw_markers(
        self, gc: Any, marker_path: Path, marker_trans: Any, path: Path, trans: Any, rgbFace: Any = None
    ) -> None:
        """Write all the places at once."""
        if len(path) < 2:
            super().draw_markers(gc, marker_path, marker_trans, path, trans, rgbFace)
            return
        self.check_gc(gc, rgbFace)
        symbol = self._symbol(
            gc, marker_path, marker_trans, gc.fill(rgbFace), gc.stroke() * gc.get_linewidth()
        )
        xy = trans.transform(path.vertices)
        places = xy[self._is_near_page(xy)].tolist()
        self.file.write("".join(f"q 1 0 0 1 {x:.2f} {y:.2f} cm {symbol} Do Q\n" for x, y in places).encode())

    def draw_path_collection(self, *given: Any, **named: Any) -> None:
        """Write a scatter of one symbol in many sizes as one object, which is scaled at each place."""
        gc, master, paths, matrices, offsets, to_page, faces, edges, widths_pt, dashes, *_ = given
        if not (
            len(paths) == len(edges) == 1 < len(offsets) == len(matrices) == len(faces) == len(widths_pt)
            and isinstance(master, IdentityTransform)
            and (matrices[:, :2, :2] == matrices[:, :1, :1] * np.eye(2)).all()
            and np.ptp(faces[:, 3]) == 0
            and not (gc.get_hatch() or any(pattern for _, pattern in dashes))
        ):
            super().draw_path_collection(*given, **named)
            return
        xy = to_page.transform(np.ma.filled(offsets, np.nan))
        shown = self._is_near_page(xy) & (matrices[:, 0, 0] > 0)
        scales = matrices[shown, 0, 0]
        widths = np.asarray(widths_pt)[shown] / scales
        gc.set_foreground(tuple(edges[0]))
        self.check_gc(gc, tuple(faces[0]))
        bare, edged = (
            self._symbol(gc, paths[0], master, True, width) for width in (0, widths.max(initial=0))
        )
        lines = (
            f"q {scale:.3f} 0 0 {scale:.3f} {x:.2f} {y:.2f} cm {red:.3f} {green:.3f} {blue:.3f} rg "
            f"{width:.4f} w {edged if width else bare} Do Q\n"
            for scale, width, x, y, red, green, blue in np.c_[
                scales, widths, xy[shown], faces[shown, :3]
            ].tolist()
        )
        self.file.write("".join(lines).encode())

    def _symbol(self, gc: Any, path: Path, transform: Any, is_filled: bool, edge_width: float) -> str:
        """The name under which the file keeps a shape."""
        style = is_filled, edge_width > 0, edge_width, gc.get_joinstyle(), gc.get_capstyle()
        return self.file.markerObject(path, transform, *style).pdfRepr().decode()

    def _is_near_page(self, xy: Floats) -> Bools:
        """Which places are within an inch of the page, so that their symbols may show."""
        return np.all((xy > -72) & (xy < 72 * np.add((self.width, self.height), 1)), axis=1)

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        # The image is a view of the whole figure's pixels, which the file would keep until it closes.
        super().draw_image(gc, x, y, im.copy(), transform)


class Pdf(PdfFile):
    """An open file. `newPage` starts a page, whose size is in inches."""

    @contextmanager
    def drawing(self, x_pt: float = 0, y_pt: float = 0, dpi: float = 72) -> Iterator[RendererPdf]:
        """A renderer whose origin is at this place on the page. `dpi` is that of its images."""
        self.output(Op.gsave, 1, 0, 0, 1, x_pt, y_pt, Op.concat_matrix)
        yield (renderer := _Renderer(self, dpi, self.height, self.width))
        renderer.finalize()
        self.output(Op.grestore)

    def draw_figure(
        self, figure: Figure, dpi: float, x_pt: float = 0, y_pt: float = 0, bbox_inches_restore: Any = None
    ) -> None:
        """Put a figure's lower left corner here. Layers too dense to keep as vectors are drawn at `dpi`."""
        figure.dpi = 72
        with self.drawing(x_pt, y_pt, dpi) as renderer:
            width_in, height_in = figure.get_size_inches()
            mixed: Any = MixedModeRenderer(
                figure, width_in, height_in, dpi, renderer, None, bbox_inches_restore
            )
            figure.draw(mixed)

    def _writePng(self, img: Any) -> Any:
        packed = None if img.mode == "P" else deflated_rows(np.asarray(img))
        return super()._writePng(img) if packed is None else (packed, 8, None)


@contextmanager
def open_pdf(file: BinaryIO, **about: str) -> Iterator[Pdf]:
    """A PDF with no date, so that the same drawing is the same file."""
    # Publishers reject matplotlib's usual Type 3 fonts, and editors can't edit them.
    with (
        rc_context({"pdf.fonttype": 42, "pdf.use14corefonts": False, "pdf.compression": 4}),
        closing(Pdf(file, {**about, "Creator": "geocluster", "CreationDate": None})) as pdf,
    ):
        yield pdf
        pdf.finalize()
