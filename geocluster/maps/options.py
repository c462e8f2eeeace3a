"""The options that static and interactive maps share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from geocluster.errors import InputError, option
from geocluster.maps.scene import Scene
from geocluster.maps.themes import Overlay, Variable
from geocluster.options import check_choice
from geocluster.words import capitalized

LEGEND_SIDES = ("right", "left", "below", "above")
LEGEND_CORNERS = ("upper left", "upper right", "lower left", "lower right")

_SPELLINGS = {"grayscale": "greyscale", "color": "colour", "bottom": "below", "top": "above"}


@dataclass(frozen=True)
class MapOptions:
    """How to draw a scene. docs/maps.md has the values of each option. Layers are given as GeoDataFrames."""

    projection: Any = None
    title: str | None = None
    legend: bool | str = True
    hulls: Any = False
    territories: Any = None
    spokes: bool = False
    size_by_weight: bool = False
    basemap: Any = True
    tiles: Any = False
    tooltip: Any = None
    colors: Any = None
    extent: Any = None
    subtitle: str | None = None
    credit: str | None = None
    places: bool | int | None = None
    labels: bool | None = None
    centers: bool = True
    rejected: bool | None = None
    style: str = "colour"
    color_by: Variable | None = None
    size_by: Variable | None = None
    panels: Variable | None = None
    overlays: Sequence[Overlay] = ()

    @property
    def is_grey(self) -> bool:
        """Whether the map has no colour."""
        return self.style == "greyscale"


def is_set(value: Any) -> bool:
    """Whether an option is switched on. A GeoDataFrame has no truth value of its own."""
    return value is not None and value is not False


def read_options(scene: Scene, given: Mapping[str, Any], *, interactive: bool = False) -> MapOptions:
    """Check the options against the scene. None stands for the default."""
    known = [field.name for field in fields(MapOptions)]
    for name in given:
        if name not in known:
            raise InputError(f"A map has no option {name!r}. Its options are {', '.join(known)}.")
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name, choices in (("legend", LEGEND_SIDES + LEGEND_CORNERS), ("style", ("colour", "greyscale"))):
        if isinstance(chosen.get(name), str) or (name == "style" and name in chosen):
            typed = re.sub("[-_]", " ", str(chosen[name]).lower())
            chosen[name] = check_choice(_SPELLINGS.get(typed, typed), name, choices)
    for name in chosen.keys() & {"color_by", "size_by", "panels"}:
        chosen[name] = _read_variable(scene, chosen[name], name)
    options = MapOptions(**{"title": scene.title, **chosen})
    is_recolored = options.is_grey or options.color_by or scene.shading
    if options.territories is None and is_recolored and scene.is_choropleth and len(scene.clustered):
        options = replace(options, territories=True)  # Colour no longer shows where the clusters end.
    on_paper = {"style": options.is_grey, "panels": options.panels, "legend": isinstance(options.legend, str)}
    for name in filter(on_paper.get, on_paper) if interactive else ():
        raise InputError(f"This value of {option(name)} is for a picture, and not for an interactive map.")
    if options.size_by and options.size_by_weight:
        raise InputError(f"Give {option('size_by')} or {option('size_by_weight')}, but not both.")
    if options.size_by and options.size_by.of_clusters and not options.centers:
        raise InputError(f"{option('size_by')} would size the centres, which {option('centers')} leaves out.")
    if is_set(options.tooltip) and not interactive:
        raise InputError(
            f"{option('tooltip')} is for an interactive map. Save the map as .html, or leave it out."
        )
    if options.size_by_weight and scene.weights is None:
        raise InputError(
            f"{option('size_by_weight')} needs weights. Name their column with {option('weight')}."
        )
    if not isinstance(options.places, Integral | None) or (options.places or 0) < 0:
        raise InputError(
            f"{option('places')} must be True, False or a number of towns; got {options.places!r}."
        )
    if scene.planar:
        for name in ("projection", "hulls", "territories", "tiles", "extent", "places"):
            if is_set(getattr(options, name)):
                raise InputError(f"{option(name)} needs longitudes and latitudes, and this data is planar.")
    return options


def _read_variable(scene: Scene, given: Any, keyword: str) -> Variable:
    if not isinstance(given, Variable):
        given = Variable(str(getattr(given, "name", None) or "Value"), given)
    n_wanted = len(scene.centers if given.of_clusters else scene.labels)
    if np.shape(given.values) != (n_wanted,):
        raise InputError(f"{option(keyword)} must be a column, or a value for each of {n_wanted:,} rows.")
    return replace(given, title=capitalized(scene.words.column(given.title)))
