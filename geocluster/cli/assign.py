"""`geocluster assign`."""

from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags, given
from geocluster.cli.outputs import check_outputs


@click.command()
@click.argument("source", metavar="INPUT")
@click.option(
    "--to", required=True, metavar="CENTERS", help="Centres, any layer of sites, or a clustered layer."
)
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="The layer to write; - is CSV to standard output."
)
@flags(
    [
        shared.OVERWRITE,
        shared.COLUMN,
        shared.VERBATIM,
        flag("--by", metavar="COL", help="Keep each row to the centres with its value in this column."),
    ],
    shared.DISTANCE,
    shared.READING,
)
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
    """Give each row its nearest centre, and the distance to it.

    Nothing is fitted, and no limit on size, weight or radius applies.
    """
    check_outputs({"output": output}, source, {"to": to}, overwrite=overwrite)

    from geocluster.clustering.opening import open_rows
    from geocluster.clustering.rows import Reading
    from geocluster.clustering.saved import Centers, assign_to
    from geocluster.layers import check_output, write_layer

    reading, distance = Reading.split(given(options))
    model = Centers(**distance)
    rows = open_rows(source, reading, model.metric)
    check_output(output, rows.layer)
    write_layer(assign_to(rows, to, model, by=by, column=column or "cluster"), output, verbatim=verbatim)
