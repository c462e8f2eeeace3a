"""`geocluster map`."""

from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags, given, take
from geocluster.cli.outputs import check_outputs


@click.command("map")
@click.argument("source", metavar="CLUSTERED")
@click.option("-o", "--output", required=True, metavar="FILE", help="The map: .png, .svg, .pdf or .html.")
@flags(
    [
        shared.OVERWRITE,
        flag("--column", metavar="COL", help="The column of cluster numbers; geocluster's last by default."),
        flag(
            "--centers", metavar="FILE", help="The centres to mark; else they are worked out from the layer."
        ),
        shared.WEIGHT,
        flag("--hulls", is_flag=True, help="Draw each cluster's hull."),
        flag("--territories", is_flag=True, help="Draw the region nearest to each centre."),
    ],
    shared.SHAPES,
    shared.DRAWING,
    shared.DISTANCE,
    shared.READING,
)
def redraw(source: str, output: str, overwrite: bool, **options: Any) -> None:
    """Draw the map of a clustered layer, without fitting again."""
    options = given(options)
    check_outputs({"map": output}, source, options, overwrite=overwrite)

    from geocluster.clustering.rows import Reading
    from geocluster.clustering.saved import Centers, read_cluster_map

    reading, options = Reading.split(options)
    model = Centers(**take(options, ("metric", "ellipsoid")))
    stored = take(options, ("column", "centers", "weight"))
    read_cluster_map(source, reading, model, **stored).save(output, **options)
