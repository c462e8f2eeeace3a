"""`geocluster assign`."""

from dataclasses import replace
from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags_for, given
from geocluster.cli.outputs import check_outputs
from geocluster.errors import InputError
from geocluster.keywords import Reading, take
from geocluster.methods.base import Method
from geocluster.run_options import RUN_OPTIONS

_FLAGS = [
    flag(
        "--to",
        required=True,
        metavar="CENTERS",
        help="Centres, territories, any sites, a bundle or a clustered layer.",
    ),
    flag(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="The layer to write; - is CSV to standard output.",
    ),
    shared.OVERWRITE,
    *flags_for(RUN_OPTIONS, ["output_layer", "column"]),
    shared.VERBATIM,
    flag("--by", metavar="COL", help="Keep each row to the centres with its value in this column."),
    *shared.DISTANCE,
    *shared.READING,
]


@click.command(params=[*_FLAGS])
@click.argument("source", metavar="INPUT")
def assign(
    source: str,
    to: str,
    output: str,
    output_layer: str | None,
    overwrite: bool,
    column: str | None,
    verbatim: bool,
    by: str | None,
    **options: Any,
) -> None:
    """Give each row its nearest centre, or the territory that holds it, and the distance to the centre.

    Nothing is fitted, and no limit on size, weight or radius applies.
    """
    check_outputs({"output": output}, source, {"to": to, "output_layer": output_layer}, overwrite=overwrite)

    from geocluster.inputs.opening import open_alike, open_rows
    from geocluster.layers import check_output, write_layer
    from geocluster.results.assignment import assign_rows
    from geocluster.results.bundle.record import stored_text
    from geocluster.results.plain_layers import read_centers

    options = given(options)
    reading = take(options, Reading)
    if stored_text(to) is None:
        rows = open_rows(source, reading, method := Method(**options))
        fitted, outcome = read_centers(rows, to, method, by)
    else:
        from geocluster.results.bundle.loading import load

        result = load(to, **options)
        fitted, outcome = result._rows, result._outcome
        if by is not None and outcome.by is None:
            raise InputError("--by needs a bundle that was clustered group by group.")
        rows, outcome = open_alike(fitted, source, reading), replace(outcome, by=by or outcome.by)
    check_output(output, rows.layer, layer=output_layer)
    assigned = assign_rows(rows, fitted, outcome, column or "cluster")
    write_layer(assigned, output, layer=output_layer, verbatim=verbatim)
