"""`geocluster map`."""

from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags_for, given
from geocluster.cli.outputs import check_outputs
from geocluster.keywords import MapFile, Reading, take
from geocluster.options import declared
from geocluster.run_options import RUN_OPTIONS

# As in `run`, --centers is a file.
_DRAWING = {name.replace("centers", "draw_centers"): meaning for name, meaning in declared(MapFile).items()}
_FLAGS = [
    flag(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="The map: .png, .tif, .svg, .pdf or .html. {COL} writes a series.",
    ),
    shared.OVERWRITE,
    flag("--column", metavar="COL", help="The column of clusters; geocluster's last by default."),
    flag("--centers", metavar="FILE", help="The centres to mark; else they are worked out from the layer."),
    *flags_for(RUN_OPTIONS, ["weight"]),
    *flags_for(_DRAWING),
    *shared.DISTANCE,
    *shared.READING,
]


@click.command("map", cls=shared.Command, params=[*_FLAGS])
@click.argument("source", metavar="CLUSTERED")
def redraw(source: str, output: str, overwrite: bool, **options: Any) -> None:
    """Draw the map of a bundle or a clustered layer, without fitting again."""
    options = given(options)
    check_outputs({"map": output}, source, options, overwrite=overwrite)

    from geocluster.results.bundle.loading import load
    from geocluster.workflow.export import save_map_or_series

    told = take(options, ("column", "centers", "weight", "metric", "ellipsoid", "nodata"))
    result = load(source, **told, **take(options, Reading))
    save_map_or_series(result, output, {name.removeprefix("draw_"): value for name, value in options.items()})
