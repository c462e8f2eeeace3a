"""Text with a white edge, which stays real text. Matplotlib's path effects would turn it into outlines."""

from dataclasses import dataclass
from typing import Any

from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from geocluster.maps.rendering.latin import outline_pt


class Label(Text):
    """Text whose letters have a halo that is `halo_pt` wide, if that isn't 0."""

    def __init__(self, xy: Any, text: str, halo_pt: float, **settings: Any) -> None:
        super().__init__(xy[0], xy[1], text, **settings)
        self.halo_pt = halo_pt

    def draw(self, renderer: Any) -> None:
        haloing: Any = _Haloing(renderer, self.halo_pt)
        super().draw(haloing if self.halo_pt else renderer)


@dataclass(eq=False)
class _Haloing:
    """A renderer that strokes each line of text in white before it writes it."""

    renderer: Any
    halo_pt: float

    def __getattr__(self, name: str) -> Any:
        return getattr(self.renderer, name)

    def draw_text(self, gc: Any, x: float, y: float, text: str, font: Any, angle: float, **rest: Any) -> None:
        renderer = self.renderer
        (pen := renderer.new_gc()).copy_properties(gc)
        pen.set_foreground("white")
        pen.set_linewidth(self.halo_pt)
        pen.set_joinstyle("round")
        pen.set_snap(False)
        rise = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
        place = Affine2D().scale(renderer.points_to_pixels(1)).rotate_deg(angle).translate(x, rise)
        renderer.draw_path(pen, outline_pt(text, font), place, (1, 1, 1))
        pen.restore()
        renderer.draw_text(gc, x, y, text, font, angle, **rest)
