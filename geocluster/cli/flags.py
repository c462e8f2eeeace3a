"""The flags that commands share. Each has its keyword's name, and is passed on only if it was given."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

Flag = Callable[[Any], Any]


def flag(*names: str, help: str, **settings: Any) -> Flag:
    """An option that is None unless it is given."""
    return click.option(*names, default=None, help=help, **settings)


def flags(*groups: Iterable[Flag]) -> Flag:
    """Add groups of options to a command, in the order that its help lists them."""

    def decorate(command: Any) -> Any:
        for each in reversed([each for group in groups for each in group]):
            command = each(command)
        return command

    return decorate


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}


def take(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Remove the options called `names`, and return them."""
    return {name: options.pop(name) for name in names if name in options}


def spelled(keyword: str) -> str:
    """A keyword's flag."""
    return "--" + keyword.replace("_", "-")


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _word(text: str) -> str:
    return text.lower().replace("-", "_").replace("normalised", "normalized")


def _word_or_file(text: str) -> str:
    return text if "." in text else text.lower()


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _file_or_rows(text: str) -> str | list[int]:
    """With a matrix, existing sites are row numbers."""
    return [int(row) for row in text.split(",")] if re.fullmatch(r"\d+(, ?\d+)*", text) else text


def _inches(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, text.lower().replace(",", "x").replace("×", "x").split("x"))
    except ValueError:
        raise ValueError(f"{text!r} isn't a width and a height in inches, such as 8x5.") from None
    return width, height


def _concavity(text: str) -> float | str | bool:
    return True if text == "default" else _number_or_text(text)


def _tiles(text: str) -> str | bool:
    return True if text == "default" else text


def _basemap(text: str) -> str | bool:
    return False if text.lower() == "none" else text


def _choice(*choices: str) -> click.Choice:
    return click.Choice(choices, case_sensitive=False)


_LENGTH: dict[str, Any] = {"type": _number_or_text, "metavar": "LENGTH"}
_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_NUMBER: dict[str, Any] = {"type": float, "metavar": "X"}

READING = [
    flag("--lat", metavar="COL", help="The column of latitudes, or of y."),
    flag("--lon", metavar="COL", help="The column of longitudes, or of x."),
    flag("--order", type=_choice("latlon", "lonlat"), help="The order of coordinates that have no names."),
    flag("--crs", metavar="CRS", help="The input's CRS, such as EPSG:27700, if it has none or a wrong one."),
    flag("--layer", metavar="NAME", help="The layer or sheet, in a file that has several."),
    flag("--encoding", metavar="NAME", help="The encoding of the input's text, such as cp932."),
    flag("--keep-zeros", is_flag=True, help="Take rows at exactly (0, 0) for places, not for placeholders."),
    flag("--columns", type=_names, metavar="A,B,...", help="The columns that a planar metric compares."),
]
DISTANCE = [
    flag(
        "--metric",
        type=_word,
        metavar="NAME",
        help="geodesic (default), haversine, euclidean, or a SciPy name.",
    ),
    flag("--ellipsoid", metavar="NAME", help="WGS84 (default), or another that pyproj knows."),
]
WEIGHT = flag("--weight", metavar="COL", help="The column that says what each row counts for.")
FITTING = [
    flag(
        "--method",
        metavar="NAME",
        help="kmeans (default), kmedians, kmedoids, fuzzy, spectral, dbscan, hdbscan.",
    ),
    WEIGHT,
    *DISTANCE,
    flag(
        "--matrix", metavar="FILE", help="Distances (kmedoids) or similarities (spectral) between the rows."
    ),
    flag(
        "--fixed-centers",
        type=_file_or_rows,
        metavar="FILE",
        help="Existing sites, which stay put. k counts them.",
    ),
    flag("--balanced", is_flag=True, help="Make sizes, or weights, as even as whole rows allow."),
    flag("--min-size", **_COUNT, help="The fewest rows in a cluster."),
    flag("--max-size", **_COUNT, help="The most rows in a cluster."),
    flag("--max-weight", **_NUMBER, help="The most weight in a cluster."),
    flag("--max-radius", **_LENGTH, help="The farthest that a row may be from its centre, such as 25km."),
    flag(
        "--init", type=_word_or_file, metavar="HOW", help="k-means++, random, or a file of starting centres."
    ),
    flag("--n-init", **_COUNT, help="How many independent starts."),
    flag("--effort", type=_choice("none", "normal", "high"), help="How hard to search."),
    flag("--max-iter", **_COUNT, help="The most iterations."),
    flag("--tol", **_NUMBER, help="Stop once centres move less than this share of their radius."),
    flag("--fuzziness", **_NUMBER, help="fuzzy: above 1; more is softer."),
    flag("--graph", type=_word, metavar="KIND", help="spectral: knn, mutual_knn or radius."),
    flag("--n-neighbors", **_COUNT, help="spectral: how many neighbours each row has."),
    flag("--radius", **_LENGTH, help="spectral: join rows that are this close."),
    flag("--kernel-scale", **_LENGTH, help="spectral: the distance at which similarity falls to 1/e."),
    flag("--laplacian", type=_word, metavar="KIND", help="spectral: random_walk, symmetric or unnormalized."),
    flag("--assign", type=_word, metavar="HOW", help="spectral: kmeans or kmedoids, on the embedding."),
    flag("--eps", **_LENGTH, help="dbscan: the reach of a neighbourhood, such as 500m."),
    flag(
        "--min-samples",
        **_NUMBER,
        help="dbscan, hdbscan: the rows, or weight, that make a neighbourhood dense.",
    ),
    flag("--min-cluster-size", **_NUMBER, help="hdbscan: the fewest rows, or least weight, in a cluster."),
    flag(
        "--cluster-selection-method", type=_choice("eom", "leaf"), help="hdbscan: lasting or small clusters."
    ),
    flag("--cluster-selection-epsilon", **_LENGTH, help="hdbscan: don't separate clusters nearer than this."),
    flag("--random-state", **_COUNT, help="The seed; 0 by default."),
    flag("--n-jobs", **_COUNT, help="How many threads; all cores by default."),
]
SHAPES = [
    flag(
        "--concave",
        is_flag=False,
        flag_value="default",
        type=_concavity,
        metavar="[0..1]",
        help="Make hulls concave; 0 is tightest.",
    ),
    flag("--clip", metavar="WHAT", help="Clip territories to land, to data, or to a file of polygons."),
]
DPI = flag("--dpi", **_NUMBER, help="The picture's dots per inch.")
DRAWING = [
    flag("--title", metavar="TEXT", help="The map's title."),
    flag(
        "--projection",
        metavar="NAME",
        help="world, pacific, arctic, antarctic, local, a cartopy name or a CRS.",
    ),
    flag("--legend/--no-legend", help="Whether the map has a legend."),
    flag("--spokes", is_flag=True, help="Join each point to its centre."),
    flag("--size-by-weight", is_flag=True, help="Make each marker's area follow its weight."),
    flag("--basemap", type=_basemap, metavar="FILE", help="Your own background layer, or none."),
    flag(
        "--tiles",
        is_flag=False,
        flag_value="default",
        type=_tiles,
        metavar="[URL]",
        help="Download web tiles; OpenStreetMap's by default.",
    ),
    flag("--size", type=_inches, metavar="WxH", help="The figure's size in inches, such as 8x5."),
    DPI,
]
DRAWING_NAMES = (
    "title",
    "projection",
    "legend",
    "spokes",
    "size_by_weight",
    "basemap",
    "tiles",
    "size",
    "dpi",
)
COLUMN = flag("--column", metavar="NAME", help="What to call the new column; cluster by default.")
VERBATIM = click.option(
    "--verbatim", is_flag=True, help="In CSV, don't guard text that looks like a formula."
)
OVERWRITE = click.option("--overwrite", is_flag=True, help="Replace output files that exist.")
JSON = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
