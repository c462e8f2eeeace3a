"""The checks on a command's output paths, made before any work."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from geocluster.cli.flags import spelled
from geocluster.errors import InputError
from geocluster.keywords import LAYER_MARK
from geocluster.run_options import RUN_OPTIONS
from geocluster.staging import check_target, overwriting

STANDARD_OUTPUT = "-"
_FILE_OPTIONS = [
    "to",
    "centers",
    *(name for name, meaning in RUN_OPTIONS.items() if meaning.names == "input"),
]


def check_outputs(
    outputs: Mapping[str, str], source: str, options: Mapping[str, Any], *, overwrite: bool
) -> None:
    """Refuse a path that is taken, unwritable, given twice, or one of the files that the command reads.

    Without `overwrite`, a file that appears later in the command isn't replaced either.
    """
    click.get_current_context().with_resource(overwriting(overwrite))
    inputs = [source, *(options[name] for name in _FILE_OPTIONS if isinstance(options.get(name), str))]
    inputs = [path.partition(LAYER_MARK)[0] for path in inputs]
    claimed = {_identity(path): "an input" for path in inputs if Path(path).expanduser().exists()}
    for name, path in outputs.items():
        if (owner := claimed.setdefault(_identity(path), spelled(name))) != spelled(name):
            raise InputError(f"{spelled(name)} can't be {path}: that is {owner} too. Choose another name.")
        _check_format(name, path, options.get("output_layer") if name == "output" else None, overwrite)


def print_json(summary: Mapping[str, Any]) -> None:
    """Print a summary to standard output."""
    click.echo(json.dumps(summary, indent=2))


def _check_format(name: str, path: str, layer: str | None, overwrite: bool) -> None:
    if name in ("map", "plot"):
        from geocluster.maps import check_figure_path, check_map_path

        check_target((check_map_path if name == "map" else check_figure_path)(path), overwrite=overwrite)
    elif name == "bundle":
        from geocluster.results.bundle.saving import check_bundle

        check_bundle(path, overwrite=overwrite)
    elif name == "report":
        from geocluster.results.report.saving import check_report

        check_report(path, overwrite=overwrite)
    else:
        from geocluster.layers import check_output

        check_output(path, layer=layer, overwrite=overwrite)


def _identity(path: str) -> object:
    """What two names for one file share, through links and on disks that ignore letter case."""
    real = Path(os.path.realpath(Path(path).expanduser()))
    with suppress(OSError):
        if (status := real.stat()).st_ino:  # Some network drives give every file the number 0.
            return status.st_dev, status.st_ino
    return str(real).casefold()
