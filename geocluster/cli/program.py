"""The `geocluster` program: its commands, and how failures become a line and an exit code."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from geocluster.cli.assign import assign
from geocluster.cli.choose_k import choose_k
from geocluster.cli.demo import demo
from geocluster.cli.redraw import redraw
from geocluster.cli.run import run
from geocluster.errors import InputError

_BAD_INPUT, _FAILED, _INTERRUPTED = 2, 1, 130


@click.group(
    commands=[run, choose_k, assign, redraw, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="geocluster", message="geocluster %(version)s")
def program() -> None:
    """Cluster places by true distance on the Earth, from a layer to a clustered layer and a map.

    \b
    geocluster demo
    geocluster run stores.shp -k 8 -o clustered.gpkg --map map.png
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line, and exit: 0 on success, 2 on bad input or usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack the letters of a group's name.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            sys.exit(program.main(arguments, prog_name="geocluster", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(_BAD_INPUT)
    except click.ClickException as error:
        _fail(error.format_message(), _BAD_INPUT)
    except InputError as error:
        _fail(str(error), _BAD_INPUT)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted.", _INTERRUPTED)
    except MemoryError:
        _fail("out of memory.", _FAILED)
    except OSError as error:
        _fail(str(error), _FAILED)


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"geocluster: {' '.join(message.splitlines())}", err=True)
    sys.exit(code)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)
