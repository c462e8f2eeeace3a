"""The keywords that belong to no one method: how to read an input, and how to draw a map.

Editors complete them from these classes, and the command line makes its flags from them.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, TypeVar, cast

from geocluster.methods.base import Length, Order
from geocluster.methods.completion import MethodOptions
from geocluster.options import Option, declared, name_or_names, number_or_text, split_names

LAYER_MARK = "|layername="  # As in QGIS, a path may end with this and the name of one of its layers.
PathName: TypeAlias = str | PathLike[str]
Names: TypeAlias = Sequence[str] | Mapping[Any, str] | str | bool | None
Function = TypeVar("Function", bound=Callable[..., object])


def _inches(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, text.lower().replace(",", "x").replace("×", "x").split("x"))
    except ValueError:
        raise ValueError(f"{text!r} isn't a width and a height in inches, such as 8x5.") from None
    return width, height


def _stats(text: str) -> dict[str, list[str]]:
    stats: dict[str, list[str]] = {}
    for column, _, way in (pair.rpartition("=") for pair in split_names(text)):
        if not column:
            raise ValueError(
                f"{text!r} isn't a list of columns and aggregations, such as staff=sum,age=mean."
            )
        stats.setdefault(column.strip(), []).append(way)
    return stats


def _name_or_none(text: str) -> str | bool:
    return False if text.lower() == "none" else text


_of_network = partial(Option, needs=("network",))


class Reading(TypedDict, total=False):
    """How to read an input that doesn't say."""

    lat: Annotated[str | None, Option("The column of latitudes, or of y.", names="column")]
    lon: Annotated[str | None, Option("The column of longitudes, or of x.", names="column")]
    order: Annotated[Order | None, "The order of coordinates that have no names."]
    crs: Annotated[Any, Option("The input's CRS, such as EPSG:27700, if it has none or a wrong one.", "CRS")]
    layer: Annotated[str | None, "The layer or sheet, in a file that has several."]
    encoding: Annotated[str | None, "The encoding of the input's text, such as cp932."]
    keep_zeros: Annotated[
        bool, "Take rows at (0, 0), (-1, -1) and the like for places, not for placeholders."
    ]
    columns: Annotated[Sequence[str] | None, Option("What a planar metric compares.", names="columns")]


class Costing(TypedDict, total=False):
    """Where costs come from, if not from the straight distance."""

    matrix: Annotated[
        Any, Option("Costs (sites, kmedoids) or similarities (spectral), in a table.", names="input")
    ]
    matrix_columns: Annotated[
        Sequence[str] | None,
        Option(
            "The row's id, the site's id and the cost, in a long table.",
            "A,B,C",
            split_names,
            needs=("matrix",),
        ),
    ]
    id: Annotated[
        str | Sequence[str] | None,
        Option("The column of ids that the table uses.", "COL[,COL]", names="columns", needs=("matrix",)),
    ]
    network: Annotated[
        Any, Option("Measure along these lines, or this OpenStreetMap extract.", names="input")
    ]
    speed: Annotated[
        float | str | None,
        _of_network("Make costs minutes, at this many km/h or by a column.", "X|COL", number_or_text),
    ]
    oneway: Annotated[
        str | bool | None,
        _of_network("The network's column of one-way streets, or none.", "COL", _name_or_none),
    ]
    snap: Annotated[
        Length | None, _of_network("Join a line's loose end to another line this near; 0.5m by default.")
    ]
    network_crs: Annotated[Any, _of_network("The network's CRS, if it has none or a wrong one.", "CRS")]
    travel: Annotated[
        Literal["drive", "bike", "walk"] | None,
        _of_network("Which ways of an extract to take; drive by default."),
    ]


class FitOptions(Reading, Costing, MethodOptions, total=False):
    """What `cluster` and `choose_k` take, beside the input and k."""

    weight: Annotated[Any, Option("The column that says what each row counts for.", names="column")]


class Describing(TypedDict, total=False):
    """What `cluster` takes beside those: the groups, and what the result says of its clusters."""

    by: Annotated[Any, Option("Cluster each group of this column on its own.", names="column")]
    column: Annotated[str, "What to call the new column; cluster by default."]
    names: Annotated[
        Names,
        Option(
            "Name clusters by a column or a list; alone, after towns.", "[COL|A,B,...]", name_or_names, True
        ),
    ]
    stats: Annotated[
        Mapping[str, Any] | None, Option("Add these to the table of clusters.", "A=sum,B=mean", _stats)
    ]


class Drawing(TypedDict, total=False):
    """How to draw a map. docs/maps.md has the values that each option takes."""

    title: Annotated[str | None, Option("The map's title.", "TEXT")]
    projection: Annotated[Any, "world, pacific, arctic, antarctic, local, a cartopy name or a CRS."]
    legend: Annotated[bool, "Whether the map has a legend."]
    hulls: Annotated[Any, Option("Draw each cluster's hull.", is_switch=True)]
    concave: Annotated[
        bool | float, Option("Make hulls concave; 0 is tightest.", "[0..1]", number_or_text, True)
    ]
    territories: Annotated[Any, Option("Draw each cluster's territory.", is_switch=True)]
    clip: Annotated[
        Any, Option("Clip territories to land, countries, data or a file of polygons.", "WHAT", names="input")
    ]
    spokes: Annotated[bool, "Join each point to its centre."]
    size_by_weight: Annotated[bool, "Make each marker's area follow its weight."]
    basemap: Annotated[
        Any, Option("A background layer or .osm.pbf extract, or none.", parse=_name_or_none, names="input")
    ]
    tiles: Annotated[Any, Option("Download web tiles; OpenStreetMap's by default.", "[URL]", str, True)]
    tooltip: Annotated[Sequence[str] | None, Option("More columns to show in an HTML map.", names="columns")]
    colors: Annotated[Any, Option("The clusters' colours, or a colormap's name.", "A,B,...", str)]
    extent: Annotated[Any, Option("What to show: west,south,east,north or a country.", "WHAT", names="input")]
    subtitle: Annotated[str | None, Option("A line under the title.", "TEXT")]
    credit: Annotated[str | None, Option("A line under the map, such as the data's source.", "TEXT")]
    places: Annotated[bool | int | None, Option("How many towns to label; 0 for none.", "N", int)]


class MapFile(Drawing, total=False):
    """How to draw a map that is saved."""

    size: Annotated[tuple[float, float] | None, Option("The size in inches, such as 8x5.", "WxH", _inches)]
    dpi: Annotated[float | None, "The picture's dots per inch."]


REPORT_OPTIONS = [name for name in Drawing.__annotations__ if name != "tooltip"]


def take(options: dict[str, Any], keywords: type | Sequence[str]) -> Any:
    """Remove from `options` those that are listed or that a class declares, and return them."""
    wanted = declared(keywords) if isinstance(keywords, type) else keywords
    return {keyword: options.pop(keyword) for keyword in wanted if keyword in options}


def spelled_out(owner: type) -> Callable[[Function], Function]:
    """List the keywords of `owner` in a function's signature, where `help` and notebooks look for them."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, rest = signature.parameters.values()
        more = [inspect.Parameter(name, rest.KEYWORD_ONLY, default=...) for name in owner.__annotations__]
        cast(Any, function).__signature__ = signature.replace(parameters=[*named, *more, rest])
        return function

    return decorate
