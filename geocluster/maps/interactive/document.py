"""A pan-and-zoom map as one self-contained page."""

from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Unpack

from geocluster.keywords import Drawing
from geocluster.maps.interactive.page import build_page
from geocluster.maps.options import read_options
from geocluster.maps.scene import Scene
from geocluster.staging import staged


@dataclass(frozen=True)
class InteractiveMap:
    """A web page that holds its own scripts and basemap. As a notebook cell's value, it shows itself."""

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page."""
        with staged(Path(path).expanduser()) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        frame = 'title="Map of clusters" style="width:100%;height:600px;border:none"'
        return f'<div><iframe {frame} srcdoc="{escape(self.html)}"></iframe></div>'


def explore(scene: Scene, **options: Unpack[Drawing]) -> InteractiveMap:
    """A map with tooltips and layer toggles. It takes the same options as `draw_map`."""
    return InteractiveMap(build_page(scene, read_options(scene, options, interactive=True)))
