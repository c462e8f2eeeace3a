"""Which sections a report has, and in what order. A new one is a function, and a row of `SECTIONS`."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from geocluster.errors import InputError, option
from geocluster.keywords import LAYER_MARK
from geocluster.notices import notice
from geocluster.options import check_choice, split_names, word
from geocluster.results.cluster_map import ClusterMap
from geocluster.results.report import changes, hot_spots, measures, overview, sites, tables, typology, visits
from geocluster.results.report.document import (
    Block,
    Document,
    Heading,
    KeyFigures,
    Paragraph,
    Picture,
    Pictures,
    paragraphs,
    plain,
)
from geocluster.results.report.provenance import provenance
from geocluster.results.report.subject import Subject, number
from geocluster.results.significance import count_spots
from geocluster.words import capitalized

About = TypeVar("About")

_MOST_SMALL_MAPS = 24
_MOST_LISTED_EARLY = 50  # A longer table goes last, so that it buries nothing.
_LONGEST_TEXT = 1_000


def _findings(subject: Subject) -> list[Block]:
    figures, sentences = OPENINGS.get(subject.noun, typology.typology_opening)(subject)
    return [KeyFigures(figures), Paragraph(" ".join([*sentences, *overview.reworded_findings(subject)]))]


def _map(subject: Subject) -> list[Block]:
    title = f"Map of {subject.words.cluster.count(subject.outcome.n_clusters)}"
    return [Pictures([Picture(subject.atlas.overview, title)])] if subject.atlas else []


def _small_maps(subject: Subject) -> list[Block]:
    if subject.outcome.n_clusters < 2 or not (atlas := subject.atlas):
        return []
    scene, totals, words, pictures = atlas.content.scene, subject.totals, subject.words, []
    labels = scene.labels[scene.located]
    for cluster in subject.heaviest(_MOST_SMALL_MAPS):
        if len(members := scene.located[labels == cluster]):
            facts = [words.row.count(totals.sizes[cluster])]
            facts += [f"{subject.load_name}: {number(totals.weights[cluster])}"] * subject.is_weighted
            draw = partial(atlas.close_up, cluster, members)
            pictures.append(
                Picture(draw, subject.title(cluster), subject.swatches[cluster], " · ".join(facts))
            )
    note = [subject.selection(_MOST_SMALL_MAPS), "Each map has its own scale.", *atlas.content.credits("")]
    heading = Heading(f"Each {words.cluster.one}")
    return [heading, Paragraph(" ".join(note).strip(), is_note=True), Pictures(pictures, per_row=3)]


# These kinds of job open in their own way, and the others as a typology does.
OPENINGS: dict[str, Callable[[Subject], overview.Opening]] = {
    "site": sites.sites_opening,
    "dense cluster": overview.dense_opening,
    "hot spot": hot_spots.opening,
    "spot": hot_spots.opening,
    "place": visits.opening,
}
# Each gives nothing for a job that it doesn't belong to.
SECTIONS: dict[str, Callable[[Subject], list[Block]]] = {
    "findings": _findings,
    "map": _map,
    "tested": hot_spots.tested_section,
    "moves": changes.moves_section,
    "profiles": typology.profiles,
    "evenness": measures.evenness,
    "capacity": sites.capacity,
    "distances": measures.distances,
    "gains": sites.gains,
    "timeline": measures.timeline,
    "table": tables.cluster_section,
    "stops": visits.stops_section,
    "small_maps": _small_maps,
    "left_out": tables.left_out_section,
    "method": provenance,
}


def gather(clusters: ClusterMap, options: dict[str, Any]) -> Document:
    """The whole report. `options` are those of `save_report`, less any that are None."""
    title, subtitle = (plain(options.pop(name, ""), _LONGEST_TEXT // 3) for name in ("title", "subtitle"))
    notes, asked = (
        paragraphs(options.pop("notes", "")),
        section_names(SECTIONS, options.pop("sections", None)),
    )
    subject = Subject.of(
        clusters, options | {"credit": plain(options.get("credit", ""), _LONGEST_TEXT)}, asked
    )
    sections = dict(SECTIONS)
    if subject.outcome.n_clusters > _MOST_LISTED_EARLY:
        sections["table"] = sections.pop("table")
    blocks = [*notes, *chosen_blocks(sections, subject, asked or None)]
    _notice_codes(subject)
    return Document(title or _title(subject), subtitle or ("" if title else _source(subject)), blocks)


def section_names(sections: Mapping[str, Any], given: Any) -> tuple[str, ...]:
    """Check the option `sections`."""
    names = split_names(given) if isinstance(given, str) else given
    if names is not None and not (isinstance(names, list | tuple) and names):
        raise InputError(
            f"{option('sections')} is a list of some of {', '.join(sections)}; got {given!r:.60}."
        )
    return tuple(dict.fromkeys(check_choice(word(str(name)), "sections", sections) for name in names or ()))


def chosen_blocks(
    sections: Mapping[str, Callable[[About], list[Block]]], subject: About, given: Any
) -> list[Block]:
    """The sections that are `given`, in that order, or else all that belong to the subject."""
    asked = section_names(sections, given)
    found = {name: sections[name](subject) for name in asked or sections}
    if empty := [name for name in asked if not found[name]]:
        notice(f"This result has nothing for these of {option('sections')}: {', '.join(empty)}.")
    return [block for blocks in found.values() for block in blocks]


def _title(subject: Subject) -> str:
    words, link = (
        subject.words,
        {"site": "for", "territory": "for", "type": "of", "region": "of"}.get(subject.noun, "among"),
    )
    found = (
        count_spots(subject.outcome)
        if subject.noun == "spot"
        else words.cluster.count(subject.outcome.n_clusters)
    )
    return capitalized(f"{found} {link} {words.row.count(len(subject.rows))}")


def _source(subject: Subject) -> str:
    """The input's name as it is spelled, since no rule can tell that "usgs" is an acronym."""
    source = subject.outcome.call.source if subject.outcome.call else "<"
    return "" if source.startswith("<") else f"From {plain(source.replace(LAYER_MARK, ', layer '))}"


def _notice_codes(subject: Subject) -> None:
    """Tell the analyst of names such as PO90, which a client won't know."""
    outcome = subject.outcome
    shown = [subject.rows.weight_name, outcome.by, *outcome.method.attribute_names(), *outcome.stats]
    names = [str(name) for name in dict.fromkeys(shown) if str(name).casefold() not in subject.words.columns]
    if codes := [name for name in names if re.search(r"[A-Za-z]\d", name)]:
        notice(
            f"The report shows the names {', '.join(codes)}. To give it plain ones, set {option('words')}."
        )
