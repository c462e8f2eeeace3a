"""`geocluster qgis-plugin`."""

import json
import os
import sys
from pathlib import Path

import click

from geocluster.cli import flags as shared
from geocluster.cli.flags import flag
from geocluster.errors import InputError
from geocluster.staging import check_target, overwriting, staged

# A folder called geocluster would hide the package itself from QGIS's Python console.
FOLDER = "geocluster_qgis"
# The plug-in drops QGIS's own values of these, and sets the ones that this environment works with.
_KEPT_VARIABLES = ("PYTHONPATH", "PROJ_DATA", "GDAL_DATA", "NUMBA_CACHE_DIR")
_METADATA = """[general]
name=geocluster
version={version}
description=Geodesic clusters, even territories, sites and hot spots, in the Processing toolbox
about=The tools run the geocluster program in a Python environment of its own.
author=The geocluster project
category=Vector
qgisMinimumVersion=3.34
qgisMaximumVersion=4.99
hasProcessingProvider=yes
"""
_FLAGS = [
    flag("-o", "--output", metavar="FILE", help="The file to write; geocluster.zip by default."),
    shared.OVERWRITE,
]


@click.command("qgis-plugin", params=[*_FLAGS])
def qgis_plugin(output: str | None, overwrite: bool) -> None:
    """Write a plug-in that puts every method in QGIS's Processing toolbox.

    It runs this installation of geocluster, and installs nothing into QGIS's own Python.
    """
    from importlib.metadata import version
    from zipfile import ZIP_DEFLATED, ZipFile

    from geocluster.cli.qgis.tools import describe_tools

    if (path := Path(output or "geocluster.zip").expanduser()).suffix.lower() != ".zip":
        raise InputError(f"QGIS installs a plug-in from a file whose name ends in .zip; got {path.name}.")
    check_target(path, overwrite=overwrite)
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    sources = Path(__file__).with_name("plugin").glob("*.py")
    files = {
        **{source.name: source.read_text(encoding="utf-8") for source in sorted(sources)},
        "__init__.py": "from .provider import classFactory\n",
        "metadata.txt": _METADATA.format(version=version("geocluster")),
        "environment.json": json.dumps({"python": sys.executable, "variables": variables}),
        "tools.json": json.dumps(describe_tools()),
    }
    with overwriting(overwrite), staged(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(f"{FOLDER}/{name}", text)
    click.echo(
        f"Wrote {path.absolute()}\nIn QGIS, choose Plugins > Manage and Install Plugins > Install from ZIP."
    )
