"""Run geocluster's command line in its own environment, with its messages in the log."""

from __future__ import annotations

import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsSettings

SETTING = "GEOCLUSTER_PYTHON"

# With QGIS's values of these, the program would load QGIS's libraries and data in place of its own.
_OF_QGIS = ("PYTHON", "PROJ_", "GDAL_", "OGR_", "GEOTIFF_", "QT_", "DYLD_")
_PROGRESS = re.compile(r"progress: (\d+)/(\d+|None) (.*)")
_POLL_SECONDS = 0.1
_STOP_SECONDS, _STOP_WRITING_SECONDS = 2, 60
_STEPS_TO_HALF = 30
_REMEDY = (
    "Install geocluster again and run `geocluster qgis-plugin` for a new plug-in, or give the folder of "
    "its Python environment under Settings > Options > Processing > Providers > geocluster."
)


def _program() -> tuple[list[str], dict[str, str]]:
    """The command that starts geocluster, and its environment variables."""
    own = json.loads(Path(__file__).with_name("environment.json").read_text(encoding="utf-8"))
    chosen = str(QgsSettings().value(f"Processing/Configuration/{SETTING}") or "").strip(' "')
    place = Path(chosen or own["python"]).expanduser()
    paths = [place, *(place / each for each in ("bin/python", "Scripts/python.exe", "python.exe"))]
    if (found := next((path for path in paths if path.is_file()), None)) is None:
        raise QgsProcessingException(f"There is no Python environment at {place}. {_REMEDY}")
    variables = {name: value for name, value in os.environ.items() if not name.upper().startswith(_OF_QGIS)}
    variables.update({} if chosen else own["variables"], PYTHONIOENCODING="utf-8", PYTHONSAFEPATH="1")
    return [str(found)] + ["-m", "geocluster"] * (found.stem != "geocluster"), variables


def run(
    arguments: list[str], outputs: list[Path], scratch: Path, feedback: Any, reword: Callable[[str], str]
) -> bool:
    """Run a command, and say whether it finished. It is False if the user cancelled it."""
    program, variables = _program()
    stop, printed, told = scratch / "stop", scratch / "out.txt", scratch / "err.txt"
    variables.update(GEOCLUSTER_PROGRESS="1", GEOCLUSTER_STOP_FILE=str(stop))
    # Files can be read without blocking on every system, and pipes can't.
    with printed.open("wb") as out, told.open("wb") as err, told.open("rb") as news:
        try:
            child = subprocess.Popen(
                program + arguments,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise QgsProcessingException(f"Can't start {program[0]}: {error.strerror}. {_REMEDY}") from None
        log = Log(feedback, reword)
        while child.poll() is None and not feedback.isCanceled():
            time.sleep(_POLL_SECONDS)
            log.add(news.read())
        if child.poll() is None:
            _stop(child, stop, outputs)
        log.add(news.read() + b"\n")
    if child.returncode and feedback.isCanceled():
        return False
    if "No module named geocluster" in log.last:
        raise QgsProcessingException(f"geocluster isn't installed for {program[0]}. {_REMEDY}")
    if child.returncode:
        raise QgsProcessingException(
            log.error or f"geocluster ended with code {child.returncode}. {log.last}"
        )
    for line in printed.read_text(encoding="utf-8", errors="replace").splitlines():
        # The log would close up a table's runs of plain spaces.
        feedback.pushConsoleInfo(re.sub(r"  +", lambda run: "\N{NO-BREAK SPACE}" * len(run[0]), reword(line)))
    return True


def _stop(child: subprocess.Popen[bytes], stop: Path, outputs: list[Path]) -> None:
    """Ask the job to stop, so that it removes its drafts. One that is busy and has none is killed."""
    stop.touch()
    start = time.monotonic()
    while child.poll() is None:
        is_writing = any(next(path.parent.glob(".geocluster-*"), None) for path in outputs)
        if time.monotonic() - start > (_STOP_WRITING_SECONDS if is_writing else _STOP_SECONDS):
            child.kill()
        time.sleep(_POLL_SECONDS)


class Log:
    """Sorts the lines of standard error into progress, notices and the error."""

    def __init__(self, feedback: Any, reword: Callable[[str], str]) -> None:
        self.feedback, self.reword = feedback, reword
        self.unfinished = b""
        self.last = self.error = ""
        self.stages: set[str] = set()

    def add(self, news: bytes) -> None:
        *lines, self.unfinished = re.split(rb"[\r\n]", self.unfinished + news)
        for line in filter(None, (each.decode("utf-8", "replace").strip() for each in lines)):
            if progress := _PROGRESS.fullmatch(line):
                self._advance(int(progress[1]), progress[2], progress[3])
            elif line.startswith("geocluster: "):
                self.error = self.reword(line.partition(" ")[2])
            else:
                self.last = line
                self.feedback.pushWarning(self.reword(line))

    def _advance(self, n_done: int, total: str, stage: str) -> None:
        if stage not in self.stages:
            self.feedback.setProgressText(stage)
        self.stages.add(stage)
        # A search doesn't know how many steps it will take, so its bar slows down as it goes.
        share = n_done / (n_done + _STEPS_TO_HALF if total == "None" else int(total) or 1)
        self.feedback.setProgress(max(self.feedback.progress(), 10 + 80 * share))
