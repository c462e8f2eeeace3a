"""`geocluster assign`."""

from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, given
from geocluster.cli.outputs import check_outputs
from geocluster.keywords import Reading, take
from geocluster.methods import Method

_FLAGS = [
    flag(
        "--to",
        required=True,
        metavar="CENTERS",
        help="Centres, territories, any sites, or a clustered layer.",
    ),
    flag(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="The layer to write; - is CSV to standard output.",
    ),
    shared.OVERWRITE,
    shared.COLUMN,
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
    overwrite: bool,
    column: str | None,
    verbatim: bool,
    by: str | None,
    **options: Any,
) -> None:
    """Give each row its nearest centre, or the territory that holds it, and the distance to the centre.

    Nothing is fitted, and no limit on size, weight or radius applies.
    """
    check_outputs({"output": output}, source, {"to": to}, overwrite=overwrite)

    from geocluster.clustering.opening import open_rows
    from geocluster.clustering.result.assignment import assign_rows
    from geocluster.clustering.result.saved import read_centers
    from geocluster.layers import check_output, write_layer

    options = given(options)
    reading, method = take(options, Reading), Method(**options)
    rows = open_rows(source, reading, method)
    check_output(output, rows.layer)
    write_layer(
        assign_rows(rows, *read_centers(rows, to, method, by), column or "cluster"), output, verbatim=verbatim
    )
