"""Write a report to a file."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import matplotlib.style

from geocluster.errors import InputError
from geocluster.keywords import REPORT_OPTIONS, PathName
from geocluster.memory import collector_paused
from geocluster.notices import without_repeats
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.report.as_html import html_bytes
from geocluster.results.report.as_pdf import pdf_bytes
from geocluster.results.report.contents import gather
from geocluster.results.report.document import Document, PrintedTable
from geocluster.staging import check_target, staged

_FORMATS = {".html": html_bytes, ".pdf": pdf_bytes}


def check_report(given: PathName, *, overwrite: bool = True) -> Path:
    """Refuse a path that can't take a report, before any time is spent on it."""
    if (path := Path(given).expanduser()).suffix.lower() not in _FORMATS:
        raise InputError(f"Can't write a report to {path}: its name must end in {' or '.join(_FORMATS)}.")
    check_target(path, overwrite=overwrite)
    return path


def save_report(clusters: ClusterMap, path: PathName, options: dict[str, Any]) -> None:
    """Write the report of one result."""
    given = given_options(options)
    save_document(path, lambda: gather(clusters, given))


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse an option that a report doesn't have, and leave out those that are None."""
    for name in options:
        if name not in REPORT_OPTIONS:
            raise InputError(f"A report has no option {name!r}. Its options are {', '.join(REPORT_OPTIONS)}.")
    return {name: value for name, value in options.items() if value is not None}


@collector_paused()
def save_document(path: PathName, make: Callable[[], Document]) -> None:
    """Write the document that `make` gives as HTML or as PDF, by the path's extension."""
    path = check_report(path)
    # The user's own style may be a dark one. Without hinting, text is as wide at one resolution as at any.
    with matplotlib.style.context(["default", {"text.hinting": "no_hinting"}]), without_repeats():
        document = make()
        parts = (block.split() if isinstance(block, PrintedTable) else [block] for block in document.blocks)
        with staged(path) as draft:  # Setting a PDF takes scratch files, and so may find the disk full too.
            draft.write_bytes(_FORMATS[path.suffix.lower()](replace(document, blocks=[*chain(*parts)])))
