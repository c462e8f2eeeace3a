"""`geocluster compile`."""

import click


@click.command("compile")
def compile_kernels() -> None:
    """Compile every method for this machine now, so that no later job waits for it.

    Run it once after installing, such as when building an image. NUMBA_CACHE_DIR sets where the code is kept.
    """
    from geocluster.kernels.decorators import can_keep_kernels

    if not can_keep_kernels():
        raise OSError("No folder can keep the compiled code. Set NUMBA_CACHE_DIR to one that can be written.")
    from geocluster.workflow.precompile import precompile

    precompile(lambda topic: click.echo(f"Compiling {topic}.", err=True))
