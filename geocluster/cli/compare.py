"""`geocluster compare`."""

from pathlib import Path
from typing import Any

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag, flags_for, given
from geocluster.cli.outputs import check_outputs, print_json
from geocluster.cli.redraw import LOADING, drawing_table, drawn
from geocluster.keywords import REPORT_OPTIONS, MapFile, ReportFile, take
from geocluster.options import split_names
from geocluster.staging import together

_FLAGS = [
    flag(
        "--titles", type=split_names, metavar="A,B,...", help="What to call each; its file's name by default."
    ),
    flag("--report", metavar="FILE", help="Write a review for a client: .html or .pdf."),
    flag("--map", metavar="FILE", help="Write the maps side by side: .png, .tif, .svg or .pdf."),
    shared.OVERWRITE,
    shared.JSON,
    *flags_for(LOADING | drawing_table(MapFile) | drawing_table(ReportFile)),
]


@click.command(cls=shared.Command, params=[*_FLAGS])
@click.argument("sources", metavar="CLUSTERED...", nargs=-1, required=True)
def compare(
    sources: tuple[str, ...], titles: list[str] | None, overwrite: bool, as_json: bool, **options: Any
) -> None:
    """Compare bundles or clustered layers of the same rows. Moves are counted from the first.

    The flags for reading, such as --column and --weight, are for those that aren't bundles.
    """
    outputs = take(options := given(options), ("report", "map"))
    if titles is not None and len({*titles}) != len(sources):
        raise click.UsageError(f"--titles needs {len(sources)} different titles, one for each file.")
    for source in sources:
        check_outputs(outputs, source, options, overwrite=overwrite)

    from geocluster.results import comparison
    from geocluster.results.bundle.loading import load
    from geocluster.results.bundle.record import stored_text
    from geocluster.results.display import records
    from geocluster.results.naming import distinct

    reading = take(options, [*LOADING])
    results = [load(source, **({} if stored_text(source) else reading)) for source in sources]
    titles = titles or distinct([Path(source).stem for source in sources])
    found, drawing = comparison.compare(dict(zip(titles, results, strict=True))), drawn(options)
    with together():
        if "map" in outputs:
            found.save_map(outputs["map"], **take(dict(drawing), MapFile))
        if "report" in outputs:
            found.save_report(outputs["report"], **take(drawing, REPORT_OPTIONS))
    if as_json:
        print_json({"scenarios": records(dict(found.table.reset_index().items()))})
    else:
        click.echo(repr(found))
