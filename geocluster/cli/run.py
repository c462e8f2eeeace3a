"""`geocluster run`."""

from importlib.util import find_spec
from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags_for, given, spelled
from geocluster.cli.outputs import STANDARD_OUTPUT, check_outputs, print_json
from geocluster.errors import InputError, missing_extra, option
from geocluster.keywords import REPORT_OPTIONS, MapFile, take
from geocluster.options import Option, declared, names

_OUTPUTS = ("output", "centers", "hulls", "territories", "bundle", "map", "report")
_DASK = ("scheduler", "dashboard", "workers", "memory_limit")
_SHAPING = ("concave", "clip")
# Here --hulls and --territories name files, so other flags draw them.
_DRAWING = [name for name in declared(MapFile) if name not in (*_OUTPUTS, *_SHAPING)]
_DRAWN = (*_DRAWING, "draw_hulls", "draw_territories")
# A flag that would do nothing is refused, with one of the flags that would give it a use.
_NEEDS = {
    **dict.fromkeys(_DRAWN, ("map", "report")),
    **{name: ("map",) for name in _DRAWING if name not in REPORT_OPTIONS},
    **dict.fromkeys(_DASK[1:], ("scheduler",)),
    "size_by_weight": ("weight",),
    "concave": ("hulls", "draw_hulls", "bundle"),
    "clip": ("territories", "draw_territories", "bundle", "report"),
    "colors": ("map", "bundle", "report"),
    "output_layer": ("output",),
}


def _read_k(text: str) -> int | str:
    if text.lower() == "auto":
        return "auto"
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{text!r} isn't a whole number or auto.") from None


def _read_names(text: str) -> str | list[str]:
    return names(text) if "," in text else text


def _read_stats(text: str) -> dict[str, list[str]]:
    stats: dict[str, list[str]] = {}
    for column, _, way in (pair.rpartition("=") for pair in names(text)):
        if not column:
            raise ValueError(
                f"{text!r} isn't a list of columns and aggregations, such as staff=sum,age=mean."
            )
        stats.setdefault(column.strip(), []).append(way)
    return stats


_DESCRIBING = {
    "names": Option(
        "Name clusters by a column or a list; alone, after towns.", "[COL|A,B,...]", _read_names, True
    ),
    "stats": Option("Add these to the table of clusters.", "A=sum,B=mean", _read_stats),
}
_FLAGS = [
    flag("-k", "--k", type=_read_k, metavar="N|auto", help="How many clusters."),
    flag("-o", "--output", metavar="FILE", help="Write the clustered layer; - is CSV to standard output."),
    shared.OUTPUT_LAYER,
    flag("--centers", metavar="FILE", help="Write the centres."),
    flag("--hulls", metavar="FILE", help="Write each cluster's hull."),
    flag("--territories", metavar="FILE", help="Write each cluster's territory."),
    flag("--bundle", metavar="FILE", help="Write one GeoPackage of them all, styled for QGIS."),
    flag("--map", metavar="FILE", help="Write the map: .png, .svg, .pdf or .html."),
    flag("--report", metavar="FILE", help="Write a report for a client: .html or .pdf."),
    shared.OVERWRITE,
    shared.JSON,
    shared.COLUMN,
    shared.VERBATIM,
    flag("--by", metavar="COL", help="Cluster each group of this column on its own."),
    *flags_for(_DESCRIBING),
    *shared.FITTING,
    *shared.READING,
    *flags_for(declared(MapFile), _SHAPING),
    flag("--draw-hulls", is_flag=True, help="Draw the hulls on the map."),
    flag("--draw-territories", is_flag=True, help="Draw the territories on the map."),
    *flags_for(declared(MapFile), _DRAWING),
    flag("--scheduler", metavar="WHERE", help="Run on Dask: local, or a scheduler's address."),
    flag("--workers", type=int, metavar="N", help="How many processes a local Dask cluster has."),
    flag("--memory-limit", metavar="SIZE", help="The memory of each, such as 2GB."),
    flag("--dashboard", is_flag=True, help="Serve a local Dask cluster's dashboard, on loopback."),
]


@click.command(cls=shared.Command, params=[*_FLAGS])
@click.argument("source", metavar="INPUT")
def run(source: str, overwrite: bool, as_json: bool, verbatim: bool, **options: Any) -> None:
    """Cluster a layer, and write it with its centres, polygons and map.

    Each file's extension picks its format. A table of the clusters is printed too.
    """
    options = given(options)
    present = {*options, "map"} if "scheduler" in options else {*options}  # A run on Dask always draws a map.
    for name in options:
        if name in _NEEDS and not any(partner in present for partner in _NEEDS[name]):
            raise InputError(f"{spelled(name)} needs {' or '.join(map(spelled, _NEEDS[name]))}.")
    outputs, on_dask = take(options, _OUTPUTS), take(options, _DASK)
    streams = STANDARD_OUTPUT in outputs.values()
    if as_json and streams:
        raise InputError("--json and a layer can't both go to standard output. Write the layer to a file.")
    if not on_dask:
        check_outputs(outputs, source, options, overwrite=overwrite)
    elif not (find_spec("dask") and find_spec("distributed")):
        raise missing_extra("dask", option("scheduler"))

    from geocluster.clustering import export, task

    files = export.Export(
        outputs, take(options, _DRAWN), verbatim=verbatim, **take(options, (*_SHAPING, "output_layer"))
    )
    request = task.Request.check(source, options.pop("k", None), **options)
    if on_dask:
        from geocluster.clustering.on_dask.steps import run_on_dask

        result = run_on_dask(source, request, files, overwrite=overwrite, **on_dask)
    else:
        result = export.run(source, request, files)
    if as_json:
        print_json(result.summary())
    elif not streams:
        click.echo(repr(result))
