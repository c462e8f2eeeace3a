"""`geocluster run`."""

import math
from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags, given, spelled, take
from geocluster.cli.outputs import STANDARD_OUTPUT, check_outputs, print_json
from geocluster.errors import InputError

_OUTPUTS = ("output", "centers", "hulls", "territories", "map")
_DASK = ("scheduler", "dashboard", "workers", "memory_limit")
_DRAWN = (*shared.DRAWING_NAMES, "draw_hulls", "draw_territories")
# A flag that would do nothing is refused, with one of the flags that would give it a use.
_NEEDS = {
    **dict.fromkeys(_DRAWN, ("map",)),
    **dict.fromkeys(_DASK[1:], ("scheduler",)),
    "size_by_weight": ("weight",),
    "concave": ("hulls", "draw_hulls"),
    "clip": ("territories", "draw_territories"),
}


def _read_k(text: str) -> int | str:
    if text.lower() == "auto":
        return "auto"
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{text!r} isn't a whole number or auto.") from None


@click.command()
@click.argument("source", metavar="INPUT")
@flags(
    [
        flag("-k", "--k", type=_read_k, metavar="N|auto", help="How many clusters."),
        flag(
            "-o", "--output", metavar="FILE", help="Write the clustered layer; - is CSV to standard output."
        ),
        flag("--centers", metavar="FILE", help="Write the centres."),
        flag("--hulls", metavar="FILE", help="Write each cluster's hull."),
        flag("--territories", metavar="FILE", help="Write the region nearest to each centre."),
        flag("--map", metavar="FILE", help="Write the map: .png, .svg, .pdf or .html."),
        shared.OVERWRITE,
        shared.JSON,
        shared.COLUMN,
        shared.VERBATIM,
        flag("--by", metavar="COL", help="Cluster each group of this column on its own."),
    ],
    shared.FITTING,
    shared.READING,
    shared.SHAPES,
    [
        flag("--draw-hulls", is_flag=True, help="Draw the hulls on the map."),
        flag("--draw-territories", is_flag=True, help="Draw the territories on the map."),
    ],
    shared.DRAWING,
    [
        flag("--scheduler", metavar="WHERE", help="Run on Dask: local, or a scheduler's address."),
        flag("--workers", type=int, metavar="N", help="How many processes a local Dask cluster has."),
        flag("--memory-limit", metavar="SIZE", help="The memory of each, such as 2GB."),
        flag("--dashboard", is_flag=True, help="Serve a local Dask cluster's dashboard, on loopback."),
    ],
)
def run(source: str, overwrite: bool, as_json: bool, verbatim: bool, **options: Any) -> None:
    """Cluster a layer, and write it with its centres, polygons and map.

    Each file's extension picks its format. A table of the clusters is printed too.
    """
    options = given(options)
    present = {*options, "map"} if "scheduler" in options else {*options}  # A run on Dask always draws a map.
    for name in options:
        if name in _NEEDS and not any(partner in present for partner in _NEEDS[name]):
            raise InputError(f"{spelled(name)} needs {' or '.join(map(spelled, _NEEDS[name]))}.")
    if "scheduler" in options:
        _run_on_dask(source, options, overwrite=overwrite, as_json=as_json)
        return
    outputs = take(options, _OUTPUTS)
    streams = STANDARD_OUTPUT in outputs.values()
    if as_json and streams:
        raise InputError("--json and a layer can't both go to standard output. Write the layer to a file.")
    check_outputs(outputs, source, options, overwrite=overwrite)

    from geocluster.clustering.export import Export
    from geocluster.clustering.fitting import fit_task
    from geocluster.clustering.result import ClusterResult
    from geocluster.clustering.rows import Reading
    from geocluster.clustering.task import prepare

    export = Export(outputs, take(options, _DRAWN), verbatim=verbatim, **take(options, ("concave", "clip")))
    reading, options = Reading.split(options)
    task = prepare(source, options.pop("k", None), reading, **options)
    export = export.checked(task)
    result = ClusterResult(task, fit_task(task))
    export.write(result)
    if as_json:
        print_json(result.summary())
    elif not streams:
        click.echo(repr(result))


def _run_on_dask(source: str, options: dict[str, Any], *, overwrite: bool, as_json: bool) -> None:
    from geocluster.clustering.display import headline, text_table
    from geocluster.clustering.partitioned import run_partitioned

    summary = run_partitioned(
        source,
        output=options.pop("output", None),
        map_path=options.pop("map", None),
        overwrite=overwrite,
        **options,
    )
    if as_json:
        print_json(summary)
    else:
        clusters = summary["clusters"]
        click.echo(headline(summary["method"], summary["rows"], summary["k"], summary["unlocated"]))
        click.echo(
            text_table(
                {
                    name: [math.nan if each[name] is None else each[name] for each in clusters]
                    for name in clusters[0]
                }
            )
        )
