"""What `compare()` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from geocluster.coordinates.inputs import is_path
from geocluster.errors import InputError, option, prefixed
from geocluster.keywords import MapFile, PathName, ReportFile, spelled_out
from geocluster.notices import progress_bar, without_repeats
from geocluster.results.bundle.loading import load
from geocluster.results.display import html_report, text_table
from geocluster.results.naming import distinct
from geocluster.results.result import ClusterResult
from geocluster.results.scenarios import Scenarios
from geocluster.results.wording import check_wording
from geocluster.words import read_words

if TYPE_CHECKING:
    from pandas import DataFrame

    from geocluster.maps import Scene

_MOST_RESULTS = 12


@progress_bar("Comparing")
def compare(results: Mapping[Any, Any] | Iterable[Any]) -> "Comparison":
    """Set two or more results for the same rows side by side. Moves are counted from the first.

    `results` is a dict by title, or a list. Each is a result, a bundle or a clustered layer.

    >>> import pandas as pd
    >>> shops = pd.DataFrame({"lat": 0, "lon": [177, 178, 179, -179], "old": [*"aaab"], "new": [*"aabb"]})
    >>> found = compare({"Today": load(shops, "old"), "Even": load(shops, "new")})
    >>> found.table[["spread", "moved"]].to_numpy().tolist()
    [[0.5, 0.0], [0.0, 0.25]]
    """
    if isinstance(results, Mapping):
        titles, given = [*map(str, results)], [*results.values()]
    else:
        given = [*results] if isinstance(results, list | tuple) else [results]
        titles = [Path(each).stem if is_path(each) else f"Plan {at}" for at, each in enumerate(given, 1)]
    if not 2 <= len(given) <= _MOST_RESULTS:
        raise InputError(
            f"Give from 2 to {_MOST_RESULTS} results to compare, as a dict or a list; got {len(given)}."
        )
    opened = {}
    for title, each in zip(distinct(titles), given, strict=True):
        with prefixed(f"In {title!r}"):
            opened[title] = (each if isinstance(each, ClusterResult) else load(each))._map
    return Comparison(Scenarios.of(opened))


class Comparison:
    """Scenarios for the same rows: their figures, their maps and a review of them."""

    def __init__(self, scenarios: Scenarios) -> None:
        self._scenarios = scenarios

    @property
    def table(self) -> "DataFrame":
        """A row for each scenario: its evenness, its travel, its pieces and what it moves."""
        import pandas as pd

        return pd.DataFrame(self._scenarios.table).set_index("scenario")

    @spelled_out(MapFile)
    @progress_bar("Drawing")
    def save_map(self, path: PathName, **options: Unpack[MapFile]) -> None:
        """Write the maps side by side, in one extent and one set of colours, as PNG, TIFF, SVG or PDF."""
        from geocluster.maps import save_panels

        with without_repeats():
            save_panels(_panels(*self._worded(options)), path)

    @spelled_out(ReportFile)
    @progress_bar("Writing the report")
    def save_report(self, path: PathName, **options: Unpack[ReportFile]) -> None:
        """Write a review of the scenarios for a client, as one HTML or PDF file."""
        from geocluster.results.report.review import review
        from geocluster.results.report.saving import given_options, save_document

        scenarios, given = self._worded(given_options(options))
        save_document(path, lambda: review(scenarios, given, _panels))

    def __repr__(self) -> str:
        return text_table(self._scenarios.table)

    def _repr_html_(self) -> str:
        return html_report(f"{len(self._scenarios.each)} scenarios", self._scenarios.table, None)

    def _worded(self, given: Any) -> tuple[Scenarios, dict[str, Any]]:
        """The scenarios in the reader's words, and the other options."""
        options = {name: value for name, value in given.items() if value is not None}
        words, results = options.pop("words", None), self._scenarios.each.values()
        columns = [name for each in results for name in each.clusters.rows.layer.column_names]
        check_wording(words, options.pop("id", None), columns, ())
        return replace(self._scenarios, said=read_words(words)), options


def _panels(scenarios: Scenarios, given: dict[str, Any]) -> dict[str, tuple["Scene", dict[str, Any]]]:
    """Each scenario's scene and options. Moves are marked against the first."""
    from geocluster.results.overlays import moved_rows

    if (colors := given.get("colors")) is not None and not hasattr(colors, "items"):
        raise InputError(f"For several results, give {option('colors')} as a dict of the clusters' names.")
    panels = {}
    for title, scenario in scenarios.each.items():
        clusters, own = scenario.clusters, {"labels": True, **given, "moves": False}
        if colors is not None:
            own["colors"] = {name: colors[name] for name in colors if str(name) in clusters.outcome.titles}
        options = clusters.options(**own)
        if given.get("moves", True):
            options["overlays"] += moved_rows(scenarios.base.rows, scenarios.moved(scenario))
        panels[title] = replace(clusters.scene(), words=scenarios.words), options
    return panels
