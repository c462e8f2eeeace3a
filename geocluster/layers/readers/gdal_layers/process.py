"""Run GDAL in a process of its own, with one format's drivers and no network.

GDAL picks a driver by a file's contents, and some drivers open whatever a file names. pyogrio can't
limit the choice, and switching drivers off here would switch them off for the user's own code too.
A driver that crashes or loops on a damaged file then ends only that process.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from geocluster.layers.readers.gdal_layers import calls

SECONDS_ALLOWED = 30.0
_MORE_SECONDS_PER_BYTE = 10 / 1e6
# curl refuses a proxy of an unknown scheme before it connects to anything.
_NO_NETWORK = {
    "GDAL_HTTP_PROXY": "offline://127.0.0.1",
    "GDAL_HTTPS_PROXY": "offline://127.0.0.1",
    "PROJ_NETWORK": "OFF",
}


@contextmanager
def confined(
    drivers: Collection[str], settings: dict[str, str], n_bytes: int
) -> Iterator[Callable[..., Any]]:
    """Yield a function that runs a function of `calls` in a new process. `n_bytes` sets its time limit."""
    import pyogrio

    seconds = SECONDS_ALLOWED + n_bytes * _MORE_SECONDS_PER_BYTE
    with tempfile.TemporaryDirectory() as scratch:
        environment = {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
        environment |= settings | _NO_NETWORK
        environment |= {
            "GDAL_SKIP": ",".join(pyogrio.list_drivers().keys() - set(drivers)),
            "CPL_TMPDIR": scratch,
            "PYTHONPATH": os.pathsep.join(str(Path(each).absolute()) for each in sys.path if each),
        }
        with subprocess.Popen(
            [sys.executable, "-P", calls.__file__, str(seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=scratch,
            env=environment,
        ) as process:
            questions, answers = process.stdin, process.stdout
            assert questions is not None and answers is not None

            def run(call: Callable[..., Any], path: Path, **options: Any) -> Any:
                try:
                    pickle.dump((call.__name__, path, options), questions)
                    questions.flush()
                    result, problem, messages = pickle.load(answers)
                except (OSError, EOFError, pickle.UnpicklingError):
                    raise ValueError(
                        f"GDAL crashed on it, or wasn't done in {seconds:,.0f} seconds"
                    ) from None
                for message in messages:
                    warnings.warn(message, stacklevel=1)
                if problem is not None:
                    # GDAL's advice to name a driver is of no use here.
                    unknown = "not recognized as" in problem
                    raise ValueError("GDAL finds no layer in it" if unknown else problem)
                return result

            try:
                yield run
            finally:
                process.kill()
                with suppress(OSError):
                    questions.close()
