"""`geocluster run`."""

from importlib.util import find_spec
from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags_for, given, spelled
from geocluster.cli.outputs import STANDARD_OUTPUT, check_outputs, print_json
from geocluster.errors import InputError, missing_extra, option
from geocluster.keywords import take
from geocluster.options import check_needs, split_names
from geocluster.run_options import DRAWING_OPTIONS, RUN_OPTIONS, OnDask, OutputFiles


def _read_k(text: str) -> int | str | dict[str, int]:
    if text.lower() == "auto":
        return "auto"
    try:
        if "=" in text:
            return {group: int(k) for group, k in (pair.rsplit("=", 1) for pair in split_names(text))}
        return int(text)
    except ValueError:
        raise ValueError(f"{text!r} isn't a whole number, auto or a list such as North=3,South=4.") from None


_FLAGS = [
    flag(
        "-k",
        "--k",
        type=_read_k,
        metavar="N|auto|A=N,B=N",
        help="How many clusters, or how many in each group.",
    ),
    shared.OVERWRITE,
    shared.JSON,
    shared.VERBATIM,
    *flags_for(RUN_OPTIONS),
]


@click.command(cls=shared.Command, params=[*_FLAGS])
@click.argument("source", metavar="INPUT")
def run(source: str, overwrite: bool, as_json: bool, verbatim: bool, **options: Any) -> None:
    """Cluster a layer, and write it with its centres, polygons and map.

    Each file's extension picks its format. A table of the clusters is printed too.
    """
    options = given(options)
    present = {*options, "map"} if "scheduler" in options else {*options}  # A run on Dask always draws a map.
    check_needs(RUN_OPTIONS, present, spelled)
    outputs, on_dask = take(options, OutputFiles), take(options, OnDask)
    streams = STANDARD_OUTPUT in outputs.values()
    if as_json and streams:
        raise InputError("--json and a layer can't both go to standard output. Write the layer to a file.")
    if not on_dask:
        check_outputs(outputs, source, options, overwrite=overwrite)
    elif not (find_spec("dask") and find_spec("distributed")):
        raise missing_extra("dask", option("scheduler"))

    from geocluster.workflow import export, task

    shaping = take(options, ("concave", "clip", "limits", "output_layer"))
    files = export.Export(outputs, take(options, [*DRAWING_OPTIONS]), verbatim=verbatim, **shaping)
    request = task.Request.check(source, options.pop("k", None), **options)
    if on_dask:
        from geocluster.workflow.on_dask.steps import run_on_dask

        result = run_on_dask(source, request, files, overwrite=overwrite, **on_dask)
    else:
        result = export.run(source, request, files)
    if as_json:
        print_json(result.summary())
    elif not streams:
        click.echo(repr(result))
