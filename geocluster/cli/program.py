"""The `geocluster` program: its commands, and how failures become a line and an exit code."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from geocluster.cli.assign import assign
from geocluster.cli.choose_k import choose_k
from geocluster.cli.compare import compare
from geocluster.cli.compiling import compile_kernels
from geocluster.cli.demo import demo
from geocluster.cli.qgis.command import qgis_plugin
from geocluster.cli.redraw import redraw, report
from geocluster.cli.run import run
from geocluster.cli.stopping import watch_stop_file
from geocluster.errors import InputError

_BAD_INPUT, _FAILED, _INTERRUPTED = 2, 1, 130
_OBJECTS_PER_COLLECTION = 500_000


@click.group(
    commands=[run, choose_k, assign, redraw, report, compare, demo, qgis_plugin, compile_kernels],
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
    _prepare_standard_output()
    if arguments is None:
        _collect_garbage_seldom()
        watch_stop_file()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            # On Windows, click would expand *, ~ and %NAME% in every argument, even in a title.
            code = program.main(arguments, "geocluster", standalone_mode=False, windows_expand_args=False)
            sys.exit(code or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(_BAD_INPUT)
    except click.ClickException as error:
        _fail(error.format_message(), _BAD_INPUT)
    except InputError as error:
        _fail(str(error), _BAD_INPUT)
    except (click.Abort, KeyboardInterrupt) as error:
        if isinstance(error.__cause__, EOFError):  # click takes this for Ctrl-D at a prompt.
            _fail(f"a file ended too soon: {error.__cause__}", _FAILED)
        _fail("interrupted.", _INTERRUPTED)
    except MemoryError:
        _fail("out of memory.", _FAILED)
    except OSError as error:
        _drop_unwritten_output()
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror}." if error.strerror else str(error), _FAILED)


def _collect_garbage_seldom() -> None:
    """The libraries' objects are never garbage. Searching them as they load and at exit slows small jobs."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def _prepare_standard_output() -> None:
    if not isinstance(stream := sys.stdout, io.TextIOWrapper):
        return
    if stream is sys.__stdout__ and isinstance(stream.buffer, io.FileIO):
        # With `python -u`, text that only partly fits on the disk would be cut short with no error.
        file = io.FileIO(stream.fileno(), "w", closefd=False)
        sys.stdout = stream = io.TextIOWrapper(io.BufferedWriter(file), stream.encoding)
    stream.reconfigure(errors="backslashreplace")  # A console may lack the letters of a group's name.


def _drop_unwritten_output() -> None:
    """Python flushes standard output as it exits, and would report a full disk a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str, code: int) -> NoReturn:
    click.echo(f"geocluster: {' '.join(message.splitlines())}", err=True)
    sys.exit(code)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)
