"""Call HiGHS, SciPy's solver of integer programs, and keep its chatter off standard output.

Even when silenced, HiGHS writes a debugging line from C++ to file descriptor 1, which would spoil piped JSON
or CSV. All threads share that descriptor, so what they write during a solve is held and then passed on.
"""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from scipy.optimize import OptimizeResult, milp

_CHATTER = re.compile(rb"Highs\w+::.*\n")
_lock, _redirection, _solving = threading.Lock(), ExitStack(), set[int]()


def quiet_milp(*arguments: Any, **options: Any) -> OptimizeResult:
    """Run `scipy.optimize.milp`. Solves that overlap in several threads share one redirection."""
    try:
        with _lock, suppress(OSError):  # A windowed program has no standard output to guard.
            _solving.add(threading.get_ident())
            if len(_solving) == 1:
                _redirection.enter_context(_filtered_output())
        return milp(*arguments, **options)
    finally:
        with _lock:
            _solving.discard(threading.get_ident())
            if not _solving:
                _redirection.close()


@contextmanager
def _filtered_output() -> Iterator[None]:
    with os.fdopen(os.dup(1), "wb") as output, tempfile.TemporaryFile() as held:
        try:
            os.dup2(held.fileno(), 1)
            yield
        finally:
            os.dup2(output.fileno(), 1)
            held.seek(0)
            output.write(_CHATTER.sub(b"", held.read()))
