"""The keywords that belong to no one method: how to read an input, and how to draw a map.

Editors complete them from these classes, and the command line makes its flags from them.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, TypeVar, cast

from geocluster.errors import InputError, option
from geocluster.methods.base import Length, Order
from geocluster.methods.completion import MethodOptions
from geocluster.options import Option, declared, name_or_names, number_or_text, split_names
from geocluster.words import parse_words

LAYER_MARK = "|layername="  # As in QGIS, a path may end with this and the name of one of its layers.
PathName: TypeAlias = str | PathLike[str]
Names: TypeAlias = Sequence[str] | Mapping[Any, str] | str | bool | None
FigureSize: TypeAlias = str | tuple[float, float]
Function = TypeVar("Function", bound=Callable[..., object])

_PER_INCH = {"mm": 25.4, "cm": 2.54, "in": 1, "inch": 1, "inches": 1, '"': 1, "pt": 72}


def figure_size(size: Any) -> list[float]:
    """The option `size` in inches: a width, and then any height. Two sides with no unit are inches.

    >>> figure_size("127mm"), figure_size("8x5"), figure_size("144 x 216 pt"), figure_size(("3in", "254mm"))
    ([5.0], [8.0, 5.0], [2.0, 3.0], [3.0, 10.0])
    """
    text = (
        size if isinstance(size, str) else "x".join(map(str, size)) if hasattr(size, "__iter__") else ""
    ).lower()
    side = r'\s*(\d+\.?\d*|\.\d+)\s*(mm|cm|inches|inch|in|"|pt)?\s*'
    found = re.fullmatch(f"{side}(?:[x×,]{side})?", text)
    width, unit, height, last_unit = found.groups() if found else [None] * 4
    if not (unit or height):
        raise InputError(
            f"{option('size')} must be a width with its unit, such as 89mm, "
            f"or a width and a height in inches, such as 8x5; got {size!r}."
        )
    sides = [(width, unit or last_unit), (height, last_unit or unit)]
    inches = [float(length) / _PER_INCH[unit or "in"] for length, unit in sides if length]
    if not 1.5 <= min(inches) <= max(inches) <= 200:
        raise InputError(f"Each side of {option('size')} must be 1.5 to 200 inches; got {size!r}.")
    return inches


def _size(text: str) -> str:
    figure_size(text)
    return text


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


_ID = Option(
    "The column that names rows in reports, pages and costs; then any other of the sites.",
    "COL[,COL]",
    names="columns",
)
_WORDS = Option("What rows, clusters and columns are called.", "row=shop,A=B,...", parse_words)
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
    boundaries: Annotated[
        Any, Option("A layer that gives a table of codes its shapes.", names="input", needs=("on",))
    ]
    on: Annotated[
        str | Sequence[str] | None,
        Option(
            "The column of codes, or the table's and the layer's.",
            "COL[,COL]",
            split_names,
            needs=("boundaries",),
        ),
    ]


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
        _ID,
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
    total_k: Annotated[
        int | None, Option("Share this many clusters among the groups, by weight.", needs=("by",))
    ]
    like: Annotated[Any, Option("An earlier result, whose numbers, names and colours to use.", names="input")]
    words: Annotated[Mapping[str, Any] | None, _WORDS]
    column: Annotated[str, "What to call the new column; cluster by default."]
    names: Annotated[
        Names,
        Option(
            "Name clusters after towns; or by a column, a list or describe.",
            "[COL|A,B,...]",
            name_or_names,
            True,
        ),
    ]
    stats: Annotated[
        Mapping[str, Any] | None, Option("Add these to the table of clusters.", "A=sum,B=mean", _stats)
    ]


class Drawing(TypedDict, total=False):
    """How to draw a map. docs/maps.md has the values that each option takes."""

    title: Annotated[str | None, Option("The map's title.", "TEXT")]
    projection: Annotated[Any, "world, pacific, arctic, antarctic, local, a cartopy name or a CRS."]
    legend: Annotated[
        bool | str,
        Option(
            "Where the legend goes: right, left, below, above or a corner.", "[WHERE]", _name_or_none, True
        ),
    ]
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
    labels: Annotated[bool | None, "Whether the clusters' names are on the map."]
    centers: Annotated[bool, "Whether the centres and sites are on the map."]
    rejected: Annotated[bool | None, "Whether the sites that weren't chosen are on the map."]
    style: Annotated[Literal["colour", "greyscale"], "In greyscale, clusters differ by shape or hatching."]
    color_by: Annotated[Any, Option("Colour by a column of the rows or of the clusters.", names="column")]
    size_by: Annotated[
        Any,
        Option("Size markers by a column of the rows, or centres by one of the clusters.", names="column"),
    ]
    panels: Annotated[Any, Option("Draw a small map for each value of this column.", names="column")]
    service_areas: Annotated[
        Any, Option("Draw the areas within these limits, such as 5min,10min.", "A,B,...", split_names)
    ]
    moves: Annotated[bool, "Whether the rows that left today's plan are marked."]
    words: Annotated[Mapping[str, Any] | None, _WORDS]
    id: Annotated[str | Sequence[str] | None, _ID]


class ReportText(TypedDict, total=False):
    """What a report takes beside the options of its map."""

    notes: Annotated[
        str | Sequence[str] | None, Option("Your own text, which opens the report.", "TEXT", str)
    ]
    sections: Annotated[
        str | Sequence[str] | None, Option("Which sections the report has, in order.", "A,B,...", split_names)
    ]


class ReportFile(Drawing, ReportText, total=False):
    """How to write a report."""


class MapFile(Drawing, total=False):
    """How to draw a map that is saved."""

    size: Annotated[FigureSize | None, Option("A width such as 89mm, or inches such as 8x5.", "W[xH]", _size)]
    dpi: Annotated[float | None, "The picture's dots per inch."]


REPORT_OPTIONS = [name for name in ReportFile.__annotations__ if name not in ("tooltip", "panels")]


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
