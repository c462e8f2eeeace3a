"""`geocluster choose-k`."""

import re
from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags_for, given
from geocluster.cli.outputs import check_outputs, print_json
from geocluster.keywords import MapFile, take
from geocluster.options import declared
from geocluster.run_options import FIT_OPTIONS


def _read_range(text: str) -> range:
    match = re.fullmatch(r"(\d+) ?(?::|-|\.\.) ?(\d+)(?::([1-9]\d*))?", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"{text!r} isn't a first and a last k, such as 2:20, or with a step, 10:100:10.")
    return range(int(match[1]), int(match[2]) + 1, int(match[3] or 1))


_FLAGS = [
    flag(
        "--range",
        "ks",
        type=_read_range,
        metavar="A:B[:STEP]",
        help="The k to try, ends included. By default 2:20, and on to any natural k up to 150.",
    ),
    flag("--plot", metavar="FILE", help="Write the elbow and silhouette plots: .png, .svg or .pdf."),
    *flags_for(declared(MapFile), ["dpi"]),
    shared.OVERWRITE,
    shared.JSON,
    *flags_for(FIT_OPTIONS),
]


@click.command("choose-k", cls=shared.Command, params=[*_FLAGS])
@click.argument("source", metavar="INPUT")
def choose_k(
    source: str, ks: range | None, dpi: float | None, overwrite: bool, as_json: bool, **options: Any
) -> None:
    """Say whether there are natural clusters, and recommend a number."""
    options = given(options)
    outputs = take(options, ["plot"])
    check_outputs(outputs, source, options, overwrite=overwrite)

    from geocluster.workflow import choice

    comparison = choice.choose_k(source, ks, **options)
    if outputs:
        comparison.save_plot(outputs["plot"], dpi=dpi)
    if as_json:
        print_json(comparison.summary())
    else:
        click.echo(repr(comparison))
