"""`geocluster map` and `geocluster report`, which show clusters that exist."""

from typing import TYPE_CHECKING, Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags_for, given
from geocluster.cli.outputs import check_outputs
from geocluster.keywords import MapFile, Reading, ReportFile, take
from geocluster.notices import progress_bar
from geocluster.options import Option, declared
from geocluster.run_options import RUN_OPTIONS

if TYPE_CHECKING:
    from geocluster.results.result import ClusterResult

LOADING = {
    "column": Option("The column of clusters; geocluster's last by default.", names="column"),
    "centers": Option("The centres to mark; else they are worked out from the layer.", names="input"),
    **{name: RUN_OPTIONS[name] for name in ("weight", "metric", "ellipsoid", "nodata")},
    **declared(Reading),
}


def drawing_table(options: type) -> dict[str, Option]:
    """The options of a map or a report. As in `run`, --centers is a file."""
    return {name.replace("centers", "draw_centers"): meaning for name, meaning in declared(options).items()}


def drawn(options: dict[str, Any]) -> dict[str, Any]:
    """The flags of such a table, as keywords."""
    return {name.removeprefix("draw_"): value for name, value in options.items()}


REPORT_TABLE = LOADING | drawing_table(ReportFile)


def _flags(table: dict[str, Option], output_help: str) -> list[click.Parameter]:
    output = flag("-o", "--output", required=True, metavar="FILE", help=output_help)
    return [output, shared.OVERWRITE, *flags_for(table)]


def _load(source: str, outputs: dict[str, str], options: dict[str, Any], overwrite: bool) -> "ClusterResult":
    """Check the outputs, and read the source by those of the `options` that are for that."""
    check_outputs(outputs, source, options, overwrite=overwrite)

    from geocluster.results.bundle.loading import load

    return load(source, **take(options, [*LOADING]))


_MAP_HELP = "The map: .png, .tif, .svg, .pdf or .html. {COL} writes a series."


@click.command("map", cls=shared.Command, params=_flags(LOADING | drawing_table(MapFile), _MAP_HELP))
@click.argument("source", metavar="CLUSTERED")
@progress_bar("Drawing")
def redraw(source: str, output: str, overwrite: bool, **options: Any) -> None:
    """Draw the map of a bundle or a clustered layer, without fitting again."""
    result = _load(source, {"map": output}, options := given(options), overwrite)

    from geocluster.workflow.export import save_map_or_series

    save_map_or_series(result, output, drawn(options))


@click.command(cls=shared.Command, params=_flags(REPORT_TABLE, "The report: .pdf or .html."))
@click.argument("source", metavar="CLUSTERED")
@progress_bar("Writing the report")
def report(source: str, output: str, overwrite: bool, **options: Any) -> None:
    """Write a report for a client on a bundle or a clustered layer, without fitting again."""
    result = _load(source, {"report": output}, options := given(options), overwrite)
    result.save_report(output, **drawn(options))
