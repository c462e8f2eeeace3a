"""The options that static and interactive maps share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from geocluster.errors import InputError, option
from geocluster.maps.scene import Scene


@dataclass(frozen=True)
class MapOptions:
    """How to draw a scene. docs/maps.md has the values of each option. Layers are given as GeoDataFrames."""

    projection: Any = None
    title: str | None = None
    legend: bool = True
    hulls: Any = False
    territories: Any = False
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
    options = MapOptions(**{"title": scene.title, **chosen})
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
