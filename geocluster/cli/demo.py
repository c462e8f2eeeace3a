"""`geocluster demo`."""

from pathlib import Path

import click


@click.command()
@click.option("-o", "--output", default="geocluster-demo", metavar="DIR", help="The folder for its files.")
@click.option("--overwrite", is_flag=True, help="Replace files of the same names that the demo didn't write.")
def demo(output: str, overwrite: bool) -> None:
    """Cluster 16 points that planar k-means gets wrong, and draw both results.

    The files go in the folder geocluster-demo. It needs no data and no network.
    """
    from geocluster.workflow.demo import run_demo

    click.echo(run_demo(Path(output).expanduser(), overwrite=overwrite))
