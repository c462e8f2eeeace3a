"""The command line. Commands import the rest of the package only when they run, so `--help` is quick."""

from geocluster.cli.program import main

__all__ = ["main"]
