"""What the user is told while a job runs. All of it goes to standard error."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event, Thread

from tqdm import tqdm

_QUIET_SECONDS, _REDRAW_SECONDS = 1.0, 0.25


def notice(message: str) -> None:
    """Report something that was decided for the user. The ``geocluster`` logger can silence it."""
    with tqdm.external_write_mode(sys.stderr):  # The line of progress makes way.
        logging.getLogger("geocluster").warning(message)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Give each notice of the enclosed work only once."""
    logger = logging.getLogger("geocluster")
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        n_seen = len(seen)
        seen.add(record.getMessage())
        return len(seen) > n_seen

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


@contextmanager
def silenced() -> Iterator[None]:
    """Give no notice of the enclosed work, which isn't on the user's data."""
    logger, refuse = logging.getLogger("geocluster"), logging.Filter("none")
    logger.addFilter(refuse)
    try:
        yield
    finally:
        logger.removeFilter(refuse)


@dataclass(eq=False)
class Progress:
    """How far one stage of a job has come."""

    description: str
    total: int | None
    unit: str
    n_done: int = 0
    start_s: float = field(default_factory=time.monotonic)

    def update(self, n_done: int = 1) -> None:
        self.n_done += n_done

    def __str__(self) -> str:
        elapsed_s = time.monotonic() - self.start_s
        if not self.total and not self.n_done:
            return f"{self.description} [{tqdm.format_interval(elapsed_s)}]"
        return tqdm.format_meter(self.n_done, self.total, elapsed_s, prefix=self.description, unit=self.unit)


_stages: list[Progress] = []  # These are under way, with the outermost first.


@contextmanager
def progress_bar(description: str, total: int | None = None, unit: str = "step") -> Iterator[Progress]:
    """A stage of a job, as a block or a decorator. One that counts no steps shows the time that has passed.

    All of a job's stages share one line. It appears once the job has proved slow, where someone is watching.
    """
    stage, ended = Progress(description, total, f" {unit}"), Event()
    in_terminal = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    show = _print_lines if os.environ.get("GEOCLUSTER_PROGRESS") else _redraw_line if in_terminal else None
    # A thread of its own keeps the line moving while a kernel or a library has the job's.
    painter = Thread(target=show, args=[ended], daemon=True) if show and not _stages else None
    _stages.append(stage)
    try:
        if painter:
            painter.start()
        yield stage
    finally:
        _stages.remove(stage)
        ended.set()
        if painter and painter.is_alive():
            painter.join()


def _most_telling(ended: Event) -> Iterator[Progress]:
    """At each redrawing: the outermost stage that knows its total, or else the innermost."""
    while not ended.wait(_REDRAW_SECONDS):
        if stages := _stages.copy():
            yield next((stage for stage in stages if stage.total), stages[-1])


def _redraw_line(ended: Event) -> None:
    start_s, line = time.monotonic(), None
    for stage in _most_telling(ended):
        if line is not None:
            line.set_description_str(str(stage))
        elif time.monotonic() - start_s >= _QUIET_SECONDS:
            line = tqdm(desc=str(stage), bar_format="{desc}", leave=False, disable=False)
    if line is not None:
        line.close()


def _print_lines(ended: Event) -> None:
    """For a program that runs this one, such as the QGIS plug-in."""
    for stage in _most_telling(ended):
        sys.stderr.write(f"progress: {stage.n_done}/{stage.total} {stage.description}\n")
